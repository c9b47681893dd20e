//! Delivers rows in one commit.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use deltalake::DeltaTableError;
use deltalake::kernel::engine::arrow_conversion::TryIntoArrow;
use deltalake::kernel::{Action, Add, EagerSnapshot};
use deltalake::protocol::{DeltaOperation, SaveMode};
use deltalake::writer::{DeltaWriter, RecordBatchWriter};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use tablegate_connector_api::convert::{cast_exactly, in_column};
use tablegate_connector_api::{Batches, DeliveryRequest, Runtime, Start};
use tablegate_core::{Code, Error, Result};

use super::bucket::MARKER;
use super::{Access, LOG_FOLDER, Place, commit, failure, layout, place, plain, position, runtime};

const ATTEMPTS: usize = 10;
const FILE_BYTES: u64 = 128 << 20;
const ROW_GROUP_BYTES: usize = 32 << 20;
/// The longest name of a folder that common file systems allow.
const NAME_BYTES: usize = 255;

pub(crate) fn deliver(path: &str, delivery: &DeliveryRequest<'_>, append: bool) -> Result<()> {
    let place = place(path, delivery.base())?;
    claim(&*place)?;
    let table = Destination { runtime: runtime()?, access: place.access()?, place };
    for _ in 0..ATTEMPTS {
        if table.attempt(delivery, append)? {
            return Ok(());
        }
    }
    Err(Error::input(format!("other writers committed first, {ATTEMPTS} times")))
}

/// Makes the folder a table's, unless it has other files: Delta's `VACUUM` would remove those. Its
/// mark comes first, so that the files of a first delivery that failed are known as ours.
fn claim(place: &dyn Place) -> Result<()> {
    let names = place.names()?;
    let has_files = names.iter().any(|name| !name.starts_with(['.', '_']) && name != "lost+found");
    if has_files && !names.iter().any(|name| name == LOG_FOLDER || name == MARKER) {
        return Err(Error::input(
            "its folder has other files, which Delta's `VACUUM` would remove",
        )
        .with_code(Code::ForeignDestination)
        .with_help("give the table a new or empty folder"));
    }
    place.prepare()
}

struct Destination {
    runtime: Runtime,
    access: Access,
    place: Arc<dyn Place>,
}

impl Destination {
    /// False if another writer took the next version, which may have moved the position.
    fn attempt(&self, delivery: &DeliveryRequest<'_>, append: bool) -> Result<bool> {
        let log = &self.access.log;
        let table = match self.runtime.block_on(EagerSnapshot::try_new(&**log, None)) {
            Err(DeltaTableError::NotATable(_)) => None,
            table => Some(table.map_err(failure)?),
        };
        let table = table.as_ref();
        let Some(start) = self.start(delivery, table.filter(|_| append))? else { return Ok(true) };
        let is_outgrown = table.is_some_and(|table| layout::is_outgrown(delivery.schema(), table));
        let start = if is_outgrown { Start::Afresh } else { start };
        table.map_or(Ok(()), commit::check_features)?;

        let columns = layout::columns(delivery.schema(), table, start)?;
        let mut actions = layout::actions(&columns, table)?;
        let partitions = table.map_or(&[][..], |table| table.metadata().partition_columns());
        let mode = if start == Start::Afresh { SaveMode::Overwrite } else { SaveMode::Append };
        let partition_by = Some(partitions.to_vec());
        let operation = DeltaOperation::Write { mode, partition_by, predicate: None };
        let removals = match table.filter(|_| start == Start::Afresh) {
            Some(table) => commit::removals(&self.runtime, log, table)?,
            None => Vec::new(),
        };

        let schema: Schema = (&columns).try_into_arrow().map_err(plain)?;
        let batches = delivery.rows(start)?;
        let (files, rows) = self.write_files(Arc::new(schema), partitions, batches)?;
        let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        self.place.sync(&paths)?;
        actions.extend(files.into_iter().map(Action::Add));
        actions.extend(position::actions(delivery, start.offset() + rows));

        let version = table.map_or(0, |table| table.version() + 1);
        if !self.runtime.block_on(commit::commit(log, version, operation, actions, &removals))? {
            return self.place.remove(&paths).map(|()| false);
        }
        self.place.sync(&[format!("{LOG_FOLDER}/{version:020}.json")])?;
        if let Some(table) = table {
            // The rows have arrived. A checkpoint only speeds up readers, and the next makes up for it.
            let _ = self.runtime.block_on(Box::pin(commit::checkpoint(log, table, version)));
        }
        Ok(true)
    }

    /// Where writing begins, if there is anything to write. `appended` is the table, if it exists
    /// and is appended to.
    fn start(
        &self,
        delivery: &DeliveryRequest<'_>,
        appended: Option<&EagerSnapshot>,
    ) -> Result<Option<Start>> {
        let Some(table) = appended else { return Ok(Some(Start::Afresh)) };
        let held = position::held(table, &*self.access.log);
        let held = self.runtime.block_on(held)?;
        let start = delivery.start(held, || {
            let mut files = table.try_log_data().map_err(failure)?.into_iter();
            Ok(files.any(|file| file.num_records() != Some(0)))
        })?;
        // A position that can expire is written again, even with no new rows.
        let renewed =
            held.filter(|held| held.rows() == delivery.target().rows() && position::expires(table));
        Ok(start.or(renewed.map(|held| Start::After(held.rows()))))
    }

    /// The rows are fetched outside the runtime, as their maker may block on its own.
    fn write_files(
        &self,
        schema: SchemaRef,
        partitions: &[String],
        batches: Batches,
    ) -> Result<(Vec<Add>, u64)> {
        let url = &self.access.for_writer;
        let writer =
            RecordBatchWriter::try_new(url, schema.clone(), Some(partitions.to_vec()), None);
        let mut writer = writer
            .map_err(failure)?
            .with_target_file_size(FILE_BYTES)
            .with_writer_properties(properties(&schema));
        let mut rows = 0;
        for batch in batches {
            let batch = conformed(&batch?, &schema, partitions)?;
            rows += batch.num_rows() as u64;
            self.runtime.block_on(writer.write(batch)).map_err(failure)?;
        }
        Ok((self.runtime.block_on(writer.flush()).map_err(failure)?, rows))
    }
}

/// The batch with the table's columns. Those that it lacks are null.
fn conformed(
    batch: &RecordBatch,
    schema: &SchemaRef,
    partitions: &[String],
) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| {
        let Some(array) = batch.column_by_name(field.name()) else {
            return Ok(new_null_array(field.data_type(), batch.num_rows()));
        };
        let array = cast_exactly(array, field.data_type()).map_err(in_column(field.name()))?;
        let texts = array.as_string_opt::<i32>().filter(|_| partitions.contains(field.name()));
        for text in texts.into_iter().flatten().flatten() {
            check_partition(field.name(), text).map_err(in_column(field.name()))?;
        }
        Ok(array)
    });
    RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?).map_err(plain)
}

/// Refuses text that cannot be a partition's value, which is part of the name of its folder.
fn check_partition(column: &str, text: &str) -> Result<()> {
    if text.is_empty() {
        return Err(Error::input("Delta would read empty text in a partition column as null"));
    }
    let escaped =
        |byte: u8| if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) { 1 } else { 3 };
    if column.len() + "=".len() + text.bytes().map(escaped).sum::<usize>() > NAME_BYTES {
        let message =
            format!("a value is too long for a partition's folder, of {NAME_BYTES} bytes");
        return Err(Error::input(message).with_help("partition the table by a shorter column"));
    }
    Ok(())
}

/// Readers skip files by their bounds. Those of floats leave NaN out, and the log would round those
/// of decimals and timestamps, so only exact ones are written.
fn properties(schema: &Schema) -> WriterProperties {
    let none = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .set_statistics_enabled(EnabledStatistics::None);
    let exact = schema.fields().iter().filter(|field| {
        field.data_type().is_integer()
            || matches!(field.data_type(), DataType::Utf8 | DataType::Date32)
    });
    let with = |all: WriterPropertiesBuilder, name: &str| {
        all.set_column_statistics_enabled(name.into(), EnabledStatistics::Chunk)
    };
    exact.map(|field| field.name().as_str()).fold(none, with).build()
}
