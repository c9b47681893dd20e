//! Hands a gate to a cluster, with a copy of any rows that its executors cannot read.

use datafusion::prelude::DataFrame;
use tablegate_core::{Error, Result};
use tablegate_operators::Manifest;
use tablegate_sql::Read;
use tablegate_store::internal::Permit;

use crate::remote::GateTask;
use crate::{BoundGate, Executor, Gating, Projection};

/// The cluster that a [`Gating`] sends its work to.
pub(crate) struct Sender<'a> {
    pub(crate) gating: &'a Gating<'a>,
    pub(crate) executor: &'a dyn Executor,
}

impl Sender<'_> {
    pub(super) fn reads(
        &self,
        reads: Vec<Read>,
        gate: &BoundGate,
        input: &Projection,
    ) -> Result<Vec<Result<Manifest>>> {
        let reads: Vec<_> =
            reads.into_iter().map(|it| self.gating.workers.portable(gate.table(), it)).collect();
        let sent: Vec<_> = reads.iter().flatten().cloned().collect();
        let task = self.task(gate, input)?;
        let mut manifests = match sent.is_empty() {
            true => Vec::new(),
            false => {
                self.gating.workers.session.block_on(self.executor.gate_files(&task, &sent))??
            }
        }
        .into_iter();
        let lost = || Err(Error::compute("the cluster gave too few results"));
        Ok(reads
            .into_iter()
            .map(|it| it.and_then(|_| manifests.next().unwrap_or_else(lost)))
            .collect())
    }

    pub(super) fn frame(
        &self,
        frame: DataFrame,
        gate: &BoundGate,
        input: &Projection,
    ) -> Result<Vec<Result<Manifest>>> {
        let (task, (plan, config)) =
            (self.task(gate, input)?, self.gating.workers.session.prepare_to_send(frame)?);
        self.gating.workers.session.block_on(self.executor.gate_query(&task, plan, &config))?
    }

    fn task(&self, gate: &BoundGate, input: &Projection) -> Result<GateTask> {
        let tables: Vec<_> = self.gating.written.iter().map(|&table| table.to_owned()).collect();
        let permit =
            (!tables.is_empty()).then(|| Permit::of(self.gating.transaction)).transpose()?;
        let written = permit.map(|permit| (tables, permit));
        Ok(GateTask { recipe: gate.recipe.clone(), input: input.clone(), written })
    }
}
