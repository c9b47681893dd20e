//! Files as a DataFusion table. Every query reads through this one scan, which never prunes by
//! statistics and gives the planner none for floats.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, ScalarValue, Statistics};
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan, Partitioning};
use parking_lot::Mutex;
use tablegate_connectors::internal::memory_table;
use tablegate_connectors::{Scan, ScanOptions};

use super::Relation;
use super::relation::relabel;
use crate::long_rows::{LongRows, detached};
use crate::remote::Cluster;
use crate::{Read, Resources};

#[derive(Debug)]
pub(super) struct Provider {
    table: Relation,
    /// Whether text that its files hold in small dictionaries stays in them.
    compact: bool,
    /// Found when a query first names the table, since that may take its files' footers.
    layout: OnceLock<(SchemaRef, ScanOptions)>,
    /// The bytes of a row in each set of columns that a query has read.
    measured: Mutex<BTreeMap<Vec<usize>, usize>>,
    resources: Resources,
    cluster: Option<Cluster>,
    scans: Arc<AtomicUsize>,
}

impl Provider {
    pub(super) fn new(
        table: Relation,
        compact: bool,
        resources: &Resources,
        cluster: Option<Cluster>,
        scans: Arc<AtomicUsize>,
    ) -> Self {
        Self {
            table,
            compact,
            layout: OnceLock::new(),
            measured: Mutex::default(),
            resources: resources.clone(),
            cluster,
            scans,
        }
    }

    /// About how many bytes a row has in the text, lists and structs among these columns. That is
    /// measured only under a memory limit that was given, and is 0 otherwise.
    pub(super) fn variable_bytes(&self, projection: Option<&Vec<usize>>) -> usize {
        let fields = self.table.schema.fields();
        let mut columns = projection.cloned().unwrap_or_else(|| (0..fields.len()).collect());
        columns.retain(|&at| !fields[at].data_type().is_primitive());
        if self.resources.memory_limit.is_none() || self.cluster.is_some() || columns.is_empty() {
            return 0;
        }
        *self.measured.lock().entry(columns).or_insert_with_key(|columns| {
            self.table.row_bytes(columns, self.resources.scan_by(1)).unwrap_or(0)
        })
    }

    fn layout(&self) -> &(SchemaRef, ScanOptions) {
        self.layout.get_or_init(|| {
            // A shuffle would send all of a view's buffers with each few of its rows.
            if let Some(cluster) = &self.cluster {
                return (self.table.schema.clone(), self.resources.scan_by(cluster.threads));
            }
            let options = self.resources.scan().partitions(self.resources.thread_count());
            let compact = options.clone().compact().projection(self.table.columns.clone());
            // Files that cannot be opened are an error of the scan.
            let read = (self.compact && self.table.rows.is_none())
                .then(|| self.table.files.scan(compact.clone()).ok())
                .flatten();
            let is_packed =
                |field: &FieldRef| matches!(field.data_type(), DataType::Dictionary(..));
            let read =
                read.map(|scan| scan.schema()).filter(|it| it.fields().iter().any(is_packed));
            let fields = self.table.schema.fields().iter().enumerate().map(|(at, field)| {
                let layout = match (&read, field.data_type()) {
                    (Some(read), _) => read.field(at).data_type(),
                    (None, DataType::Utf8) => &DataType::Utf8View,
                    (None, other) => other,
                };
                field.as_ref().clone().with_data_type(layout.clone())
            });
            let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
            (schema, if read.is_some() { compact } else { options.views() })
        })
    }
}

fn external(error: tablegate_core::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.layout().0)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        let exact = |count: u64| usize::try_from(count).map_or(Precision::Absent, Precision::Exact);
        if let Some(rows) = self.table.rows {
            return Some(Statistics::new_unknown(&self.schema()).with_num_rows(exact(rows)));
        }
        let known = self.table.files.statistics()?;
        let mut statistics =
            Statistics::new_unknown(&self.schema()).with_num_rows(exact(known.rows));
        let fields = self.layout().0.fields().iter().zip(&self.table.columns);
        for (column, (field, &at)) in statistics.column_statistics.iter_mut().zip(fields) {
            let bound = |value: i64| {
                let value = ScalarValue::Int64(Some(value)).cast_to(field.data_type());
                value.map_or(Precision::Absent, Precision::Exact)
            };
            column.null_count = known.columns[at].nulls.map_or(Precision::Absent, exact);
            if let Some((least, greatest)) = known.columns[at].bounds {
                (column.min_value, column.max_value) = (bound(least), bound(greatest));
            }
        }
        Some(statistics)
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.scans.fetch_add(1, Ordering::Relaxed);
        let columns =
            projection.cloned().unwrap_or_else(|| (0..self.layout().0.fields().len()).collect());
        let statistics =
            self.statistics().unwrap_or_else(|| Statistics::new_unknown(&self.schema()));
        let in_files = columns.iter().map(|&at| self.table.columns[at]).collect();
        let (files, mut options) =
            (&self.table.files, self.layout().1.clone().projection(in_files));
        let has_long_rows = session.config().get_extension::<LongRows>().is_some();
        if has_long_rows {
            options = options.batch_size(session.config().batch_size());
        }
        let schema = Arc::new(self.layout().0.project(&columns)?);
        let statistics = statistics.project(Some(&columns));
        if let Some(cluster) = &self.cluster {
            let reads = Read::split(files, &options, cluster.most_tasks()).map_err(external)?;
            return cluster.executor.scan(&reads, schema, statistics).map_err(external);
        }
        let scan = match self.table.rows.filter(|_| columns.is_empty()) {
            // A count needs no file.
            Some(rows) => {
                let count = RecordBatchOptions::new().with_row_count(Some(rows as usize));
                let batch = RecordBatch::try_new_with_options(schema.clone(), Vec::new(), &count)?;
                memory_table(schema.clone(), vec![batch]).scan(options)
            }
            None => files.scan(options),
        };
        let scan = scan.map_err(external)?;
        let source = Source { scan, schema, statistics: statistics.into(), has_long_rows };
        Ok(DataSourceExec::from_data_source(source))
    }
}

#[derive(Debug)]
struct Source {
    scan: Scan,
    schema: SchemaRef,
    statistics: Arc<Statistics>,
    has_long_rows: bool,
}

impl DataSource for Source {
    fn open(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (schema, has_long_rows) = (Arc::clone(&self.schema), self.has_long_rows);
        let batches = futures::stream::iter(self.scan.read(partition).map(move |batch| {
            let batch = batch.and_then(|batch| relabel(batch, &schema)).map_err(external)?;
            if has_long_rows { detached(batch) } else { Ok(batch) }
        }));
        Ok(Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches)))
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partitions={}", self.scan.partitions())
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.scan.partitions())
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(Arc::clone(&self.schema))
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        Ok(match partition {
            None => Arc::clone(&self.statistics),
            Some(_) => Arc::new(Statistics::new_unknown(&self.schema)),
        })
    }

    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
