//! Hands a gate to a cluster, with a copy of any rows that its executors cannot read.

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::prelude::DataFrame;
use tablegate_connectors::FileTable;
use tablegate_core::{Error, Result};
use tablegate_operators::Manifest;

use super::gate::Gating;
use crate::plan::{BoundGate, Projection};
use crate::remote::{Cluster, GateTask, Read};
use crate::sql::Batches;

impl Gating<'_> {
    pub(super) fn send_reads(
        &self,
        cluster: &Cluster,
        reads: Vec<Read>,
        gate: &BoundGate,
        input: &Projection,
    ) -> Result<Vec<Result<Manifest>>> {
        let reads: Vec<_> = reads.into_iter().map(|it| self.portable(gate.table(), it)).collect();
        let sent: Vec<_> = reads.iter().flatten().cloned().collect();
        let task = self.task(gate, input)?;
        let mut manifests = match sent.is_empty() {
            true => Vec::new(),
            false => self.session.block_on(cluster.executor.gate_files(&task, &sent))??,
        }
        .into_iter();
        let lost = || Err(Error::compute("the cluster gave too few results"));
        Ok(reads
            .into_iter()
            .map(|it| it.and_then(|_| manifests.next().unwrap_or_else(lost)))
            .collect())
    }

    pub(super) fn send_frame(
        &self,
        cluster: &Cluster,
        frame: DataFrame,
        gate: &BoundGate,
        input: &Projection,
    ) -> Result<Vec<Result<Manifest>>> {
        let (task, (plan, config)) =
            (self.task(gate, input)?, self.session.prepare_to_send(frame)?);
        self.session.block_on(cluster.executor.gate_query(&task, plan, &config))?
    }

    fn task(&self, gate: &BoundGate, input: &Projection) -> Result<GateTask> {
        let tables: Vec<_> = self.written.iter().map(|&table| table.to_owned()).collect();
        let permit = (!tables.is_empty()).then(|| self.transaction.permit()).transpose()?;
        let written = permit.map(|permit| (tables, permit));
        Ok(GateTask { recipe: gate.recipe.clone(), input: input.clone(), written })
    }

    pub(super) fn portable(&self, table: &str, read: Read) -> Result<Read> {
        if read.portion.is_portable() {
            return Ok(read);
        }
        let staged = self.stage(table, &read.portion.scan()?.schema(), read.batches())?;
        Ok(Read::split(&staged, &self.options.scan().compact(), 1)?.swap_remove(0))
    }

    /// Writes rows where executors can read them.
    pub(super) fn stage(
        &self,
        table: &str,
        schema: &SchemaRef,
        batches: Batches,
    ) -> Result<FileTable> {
        let scratch = self.scratch.transaction()?;
        let mut writer = scratch.staging().writer(table, schema)?;
        for batch in batches {
            writer.write(&self.options.keep_going().and(batch)?)?;
        }
        let (schema, root) = (writer.schema(), scratch.store().root());
        let paths = writer.finish()?.into_iter().map(|file| root.join(file.path()));
        Ok(FileTable::parquet(paths.collect(), schema))
    }
}
