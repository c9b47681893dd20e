//! Takes rows out of a quarantine for good.

use datafusion::arrow::array::BooleanBufferBuilder;
use tablegate_append::Role;
use tablegate_classifiers::builders::Satisfies;
use tablegate_core::{Discarded, Error, Result};
use tablegate_gating::Recipe;
use tablegate_operators::{AllOk, DataQuality, Filter};
use tablegate_runtime::on_own_thread;

use crate::plan::{Context, RunKind};
use crate::{Options, Project, provenance};

impl Project {
    /// Removes the rows of an appended quarantine for which a condition is true, in a commit of its
    /// own. The condition is written as that of `satisfies` is.
    pub fn discard(
        &self,
        quarantine: &str,
        condition: &str,
        options: &Options,
    ) -> Result<Discarded> {
        on_own_thread(|| {
            let (context, transaction) =
                Context::begin(self, options, &RunKind::Run, self.stamp(options))?;
            let stored = context.ledgers.keys().find(|name| *name == quarantine);
            let name =
                stored.map_or_else(|| context.model.find(quarantine), |it| Ok(it.as_str()))?;
            let is_bad_records =
                context.model.tables.get(name).is_some_and(|it| it.role == Role::BadRecords);
            let ledger =
                context.ledger(name).filter(|ledger| ledger.quarantine || is_bad_records).cloned();
            let Some((mut ledger, mut rows)) = ledger.zip(context.committed(name)) else {
                return Err(Error::project(format!("`{name}` is not a committed quarantine that is appended to"))
                    .with_help("rows can be discarded only from the `to_table` of a `filter` or of `on_bad_record`"));
            };

            let mut recipe = Recipe::new(name, rows.schema.clone(), &context.clock);
            let check = DataQuality::on(name).classifier(Satisfies::new("is_discarded", condition));
            recipe.checks.push(check.operator(Filter::new(AllOk::default())));
            let gate = recipe.bind(&self.registry)?;
            Error::all(gate.warnings().first().map(|skipped| Error::project(&skipped.message)))?;
            let mut stays = BooleanBufferBuilder::new(rows.rows() as usize);
            for batch in rows.batches() {
                stays.append_buffer(
                    gate.judge(&context.resources().keep_going().and(batch)?)?.kept_rows(),
                );
            }
            let stays = stays.finish();

            let mut discarded = Discarded::default();
            discarded.left = stays.count_set_bits() as u64;
            discarded.rows = rows.rows() - discarded.left;
            if discarded.rows > 0 {
                let run = context.clock.stamp.id();
                rows.retain(&stays, name, &transaction, context.resources())?;
                rows.stage(name, &transaction)?;
                (ledger.segments, ledger.epoch) = (ledger.segments.filter(&stays), run.to_owned());
                ledger.store(name, &transaction)?;
                provenance::record(&context.model, &[name.to_owned()], run, &transaction)?;
                discarded.version = Some(transaction.commit()?.version());
            }
            Ok(discarded)
        })
    }
}
