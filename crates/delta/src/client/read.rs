//! Streams the rows of one version.
//!
//! The kernel lists the files and says how to turn their rows into the table's. They are opened
//! here, because its own reader wraps Spark's INT96 timestamps: the year 9999 would read as 1816.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::TimeUnit::Microsecond;
use arrow::datatypes::{DataType, Field, Int32Type, Schema, SchemaRef};
use deltalake::kernel::engine::arrow_data::EngineDataArrowExt;
use deltalake::kernel::engine::arrow_utils::{fixup_parquet_read, parquet_read_plan};
use deltalake::kernel::engine::reader_options;
use deltalake::kernel::{self, Snapshot};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;
use tablegate_connector_api::convert::cast_exactly;
use tablegate_connector_api::{Batches, Runtime, SourceTable, batches};
use tablegate_core::{Error, Result};

use super::types::{bare, map_leaves};
use super::{Access, LOG_FOLDER, Place, UTC, failure, place, runtime};

const BATCH_ROWS: usize = 8192;

/// Every read of the table is of the version that is the latest now.
pub(crate) fn open(path: &str, base: &Path) -> Result<Box<dyn SourceTable>> {
    let place = place(path, base)?;
    if !place.names()?.iter().any(|name| name == LOG_FOLDER) {
        return Err(Error::input(format!("it has no `{LOG_FOLDER}`")));
    }
    let access = place.access()?;
    let runtime = Arc::new(runtime()?);
    let snapshot = runtime.block_on(Snapshot::try_new(&*access.log, None)).map_err(failure)?;
    // This refuses the table features that the kernel cannot read.
    snapshot.scan_builder().build().map_err(failure)?;
    Ok(Box::new(Table { schema: schema(&snapshot)?, runtime, place, access, snapshot }))
}

struct Table {
    /// It serves the connections that `access` has made.
    runtime: Arc<Runtime>,
    place: Arc<dyn Place>,
    access: Access,
    snapshot: Snapshot,
    schema: SchemaRef,
}

impl SourceTable for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn read(&self, _: usize) -> Result<Batches> {
        read(self)
    }
}

fn schema(snapshot: &Snapshot) -> Result<SchemaRef> {
    let is_variant =
        |it: &&kernel::StructField| matches!(it.data_type, kernel::DataType::Variant(_));
    if let Some(field) = snapshot.schema().fields().find(is_variant) {
        return Err(Error::input(format!(
            "column `{}` is a variant, which cannot be read",
            field.name
        )));
    }
    let schema = snapshot.arrow_schema();
    let fields = schema.fields().iter().map(|field| {
        let data_type = map_leaves(field.data_type(), bare, &mut |leaf| Ok(leaf.clone()))?;
        Ok(Field::new(field.name().trim(), data_type, true))
    });
    Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
}

fn read(table: &Table) -> Result<Batches> {
    let Table { access, snapshot, .. } = table;
    let (runtime, place, schema) = (table.runtime.clone(), table.place.clone(), table.schema());
    let engines = async { (access.log.engine(None), access.files.engine(None)) };
    let (log_engine, engine) = runtime.block_on(engines);
    let version = snapshot.scan_builder().build().map_err(failure)?.snapshot().clone();
    let scan = version.scan_builder().build().map_err(failure)?;
    let mut files = Vec::new();
    for part in scan.scan_metadata(&*log_engine).map_err(failure)? {
        let listed = part.and_then(|part| part.visit_scan_files(files, |all, file| all.push(file)));
        files = listed.map_err(failure)?;
    }
    files.sort_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));

    let partitions = snapshot.metadata().partition_columns();
    let logical = snapshot.schema();
    let is_partition: Vec<_> = logical.fields().map(|it| partitions.contains(&it.name)).collect();

    let (mut files, root) = (files.into_iter(), access.files.root_url().clone());
    let mut next_file = move || -> Result<Option<Batches>> {
        let _serves_the_engine = &runtime;
        let Some(file) = files.next() else { return Ok(None) };
        let physical = scan.physical_schema().clone();
        let opened = place.open(&root.join(&file.path).map_err(failure)?)?;
        let footer = footer(&opened)?;
        let (order, mask) = parquet_read_plan(&physical, &footer).map_err(failure)?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(opened, footer)
            .with_projection(mask.unwrap_or_else(ProjectionMask::all))
            .with_batch_size(BATCH_ROWS);

        let kept = file.dv_info.get_selection_vector(&*engine, &root).map_err(failure)?;
        let mut kept = kept.unwrap_or_default().into_iter();
        let transform = file.transform.map(|expression| {
            let logical = scan.logical_schema().as_ref().clone().into();
            engine.evaluation_handler().new_expression_evaluator(
                physical.clone(),
                expression,
                logical,
            )
        });
        let (transform, schema) = (transform.transpose().map_err(failure)?, schema.clone());
        let is_partition = is_partition.clone();
        Ok(Some(Box::new(reader.build().map_err(failure)?.map(move |batch| {
            let data =
                fixup_parquet_read(batch.map_err(failure)?, &order, None, None, Some(&physical));
            let data = data.map_err(failure)?;
            let mut batch = match &transform {
                Some(transform) => {
                    transform.evaluate(&data).try_into_record_batch().map_err(failure)?
                }
                None => data.into(),
            };
            // A deletion vector ends at the last deleted row.
            if kept.len() > 0 {
                let keep = (0..batch.num_rows()).map(|_| kept.next().unwrap_or(true));
                batch =
                    filter_record_batch(&batch, &BooleanArray::from_iter(keep)).map_err(failure)?;
            }
            let columns = batch.columns().iter().zip(schema.fields()).zip(&is_partition);
            let columns = columns.map(|((array, field), is_partition)| {
                let array = cast_exactly(array, field.data_type())?;
                Ok(if *is_partition { empty_as_null(array) } else { array })
            });
            RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?).map_err(failure)
        }))))
    };
    let mut current: Batches = Box::new(std::iter::empty());
    Ok(batches(move || {
        loop {
            if let Some(batch) = current.next() {
                return batch.map(Some);
            }
            let Some(next) = next_file()? else { return Ok(None) };
            current = next;
        }
    }))
}

/// The protocol says that an empty partition value is null, and the kernel reads it as empty text.
/// All the rows of a file have the same value.
fn empty_as_null(partition: ArrayRef) -> ArrayRef {
    let lengths = arrow::compute::kernels::length::length(&partition).ok();
    let lengths = lengths.as_ref().and_then(|it| it.as_primitive_opt::<Int32Type>());
    match lengths.and_then(|lengths| lengths.values().first()) {
        Some(0) => new_null_array(partition.data_type(), partition.len()),
        _ => partition,
    }
}

/// A file's footer, by which INT96 is read as microseconds.
fn footer(file: &File) -> Result<ArrowReaderMetadata> {
    let footer = ArrowReaderMetadata::load(file, reader_options()).map_err(failure)?;
    let leaves = footer.parquet_schema().columns().iter();
    let mut is_int96 = leaves.map(|leaf| leaf.physical_type() == PhysicalType::INT96);
    if !is_int96.clone().any(|it| it) {
        return Ok(footer);
    }
    let mut micros = |leaf: &DataType| match is_int96.next() {
        Some(true) => Ok(DataType::Timestamp(Microsecond, Some(UTC.into()))),
        _ => Ok(leaf.clone()),
    };
    let retyped = |field: &Field, data_type| field.clone().with_data_type(data_type);
    let fields = footer.schema().fields().iter();
    let fields =
        fields.map(|it| Ok(retyped(it, map_leaves(it.data_type(), retyped, &mut micros)?)));
    let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
    let options = ArrowReaderOptions::new().with_schema(schema);
    ArrowReaderMetadata::try_new(footer.metadata().clone(), options).map_err(failure)
}
