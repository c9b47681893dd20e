//! What an incremental query has to compute in this run.

use datafusion::arrow::array::BooleanBufferBuilder;
use datafusion::arrow::buffer::BooleanBuffer;
use tablegate_append::{Change, Consumed, StaleGroups, TableFiles};
use tablegate_core::{Error, ErrorKind, Result};
use tablegate_sql::{Query, Session};
use twox_hash::XxHash3_128;

use super::staged::StagedTables;
use crate::model::{Step, Work};
use crate::plan::group_keys;

/// For an incremental query, its inputs without the rows that it does not need, and its change.
pub(super) fn unconsumed(
    tables: &StagedTables<'_>,
    step: &Step<'_>,
) -> Result<Option<(Session, Change)>> {
    let context = tables.context;
    let (Some(Work::Query(query)), [table]) = (&step.work, &step.outputs[..]) else {
        return Ok(None);
    };
    let write_mode = &context.model.tables[table].write_mode;
    let Some(input) = write_mode.incremental.as_ref().filter(|_| !context.is_replayed(table))
    else {
        return Ok(None);
    };
    let (mut content, ledger) = tables.appended(input)?.ok_or_else(|| {
        Error::project(format!("`{input}` was never appended to"))
            .with_help(format!("run `{input}` first"))
    })?;
    let definition = write_mode.follows_groups().then(|| {
        let types =
            content.schema.fields().iter().map(|it| format!("{} {}", it.name(), it.data_type()));
        let parts = serde_json::json!([
            query.to_string(),
            write_mode.replace_by,
            context.clock.zone.name(),
            Vec::from_iter(types)
        ]);
        format!("{:032x}", XxHash3_128::oneshot(parts.to_string().as_bytes()))
    });
    let now =
        Consumed { table: input.clone(), epoch: ledger.epoch, rows: content.rows(), definition };
    let before = context.ledger(table).and_then(|ledger| ledger.consumed.as_ref());
    let (mut change, seen) = Change::of_incremental(before, now);

    let session = tables.workers.session.only(&step.inputs)?;
    let incremental = Incremental { tables, table, input, session: &session };
    if !write_mode.follows_groups() {
        content = incremental.after(content, seen)?;
    } else if !change.idle
        && let Some(changed) = incremental.changed_rows(&content, before, &change)?
    {
        let stale = incremental.groups_of(&changed, query)?;
        stale.prune(&mut content);
        (change.afresh, change.stale) = (false, Some(stale));
    }
    session.register(input, content.relation())?;
    Ok(Some((session, change)))
}

struct Incremental<'a> {
    tables: &'a StagedTables<'a>,
    table: &'a str,
    input: &'a str,
    session: &'a Session,
}

impl Incremental<'_> {
    /// The rows that follow the first `seen`.
    fn after(&self, mut rows: TableFiles, seen: u64) -> Result<TableFiles> {
        let mut unseen = BooleanBufferBuilder::new(rows.rows() as usize);
        unseen.append_n(seen as usize, false);
        unseen.append_n((rows.rows() - seen) as usize, true);
        let (unseen, workers): (BooleanBuffer, _) = (unseen.finish(), self.tables.workers);
        rows.retain(&unseen, self.input, &*workers.scratch.transaction()?, workers.resources())?;
        Ok(rows)
    }

    /// At least the rows that the input has gained or lost since `before`, if they can be known. They
    /// cannot if it lost rows in a run that left this table out.
    fn changed_rows(
        &self,
        content: &TableFiles,
        before: Option<&Consumed>,
        change: &Change,
    ) -> Result<Option<TableFiles>> {
        let context = self.tables.context;
        let Some((before, now)) = before.zip(change.consumed.as_ref()) else { return Ok(None) };
        if !change.afresh {
            return self.after(content.clone(), before.rows).map(Some);
        }
        let Some((base, ledger)) = context.committed(self.input).zip(context.ledger(self.input))
        else {
            return Ok(None);
        };
        if !before.is_continued_by(&Consumed {
            epoch: ledger.epoch.clone(),
            rows: base.rows(),
            ..now.clone()
        }) {
            return Ok(None);
        }
        let mut changed = content.besides(&base);
        changed.extend(base.besides(content));
        changed.extend(self.after(base, before.rows)?);
        Ok(Some(changed))
    }

    fn groups_of(&self, rows: &TableFiles, query: &Query) -> Result<StaleGroups> {
        let context = self.tables.context;
        self.session.register(self.input, rows.relation())?;
        let (frame, _) = context.columns(self.table).cast(self.session.query(query)?)?;
        let keys = group_keys(
            self.table,
            &frame,
            &context.model.tables[self.table].write_mode.replace_by,
        )?;
        match StaleGroups::of(keys, self.session) {
            // A row that the query filters out need not have a key at all.
            Err(error) if error.kind() == ErrorKind::Compute => Ok(StaleGroups::default()),
            stale => stale,
        }
    }
}
