//! Puts a gate's new rows together with the committed rows that stay.

use std::sync::Arc;

use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::Schema;
use tablegate_core::names::{Match, resolve};
use tablegate_core::{Code, Error, Result, Warning};
use tablegate_store::Transaction;

use super::Run;
use super::dilution::{ByFile, Provenance};
use crate::append::{Action, Change, Consumed, Content, Ledger, RowKeys};
use crate::model::{Role, Step, Work};
use crate::plan::Bound;
use crate::sql::Session;

impl Run<'_> {
    pub(super) fn change_of(&self, work: &Work<'_>, table: &str) -> Change {
        let context = self.context;
        let position = self.files.polled.get(table).map(|polled| polled.to.clone());
        let nothing_new = match (work, self.files.intake(table)) {
            (Work::Publisher(_), _) => position.is_none(),
            (_, intake) => intake.is_some_and(|intake| intake.arrivals.is_empty()),
        };
        Change {
            idle: nothing_new && context.ledger(table).is_some(),
            position,
            ..Change::default()
        }
    }

    /// An appended table as this run has left it so far.
    pub(super) fn appended(&self, table: &str) -> Result<Option<(Content, Ledger)>> {
        if let Some(own) = self.appended.get(table) {
            return Ok(Some(own.clone()));
        }
        let Some((content, ledger)) = self.context.committed(table).zip(self.context.ledger(table))
        else {
            return Ok(None);
        };
        if content.rows() != ledger.segments.rows() {
            return Err(Error::store(format!(
                "`{table}` was changed by something that did not keep its positions"
            ))
            .with_help("restore an earlier version, or rebuild it with `mode: replace`"));
        }
        Ok(Some((content, ledger.clone())))
    }

    /// For an incremental query, its inputs with the rows that it has consumed left out.
    pub(super) fn unconsumed(&self, step: &Step<'_>) -> Result<Option<(Session, Change)>> {
        let context = self.context;
        let table = step.outputs.first().filter(|table| !context.is_replayed(table));
        let Some((table, Some(input))) =
            table.map(|it| (it, &context.model.tables[it].keeping.incremental))
        else {
            return Ok(None);
        };
        let (mut content, ledger) = self.appended(input)?.ok_or_else(|| {
            Error::project(format!("`{input}` was never appended to"))
                .with_help(format!("run `{input}` first"))
        })?;
        let now = Consumed { table: input.clone(), epoch: ledger.epoch, rows: content.rows() };
        let before = context.ledger(table).and_then(|ledger| ledger.consumed.as_ref());
        let (change, seen) = Change::of_incremental(before, now);
        content.retain(
            &BooleanBuffer::collect_bool(content.rows() as usize, |row| row as u64 >= seen),
            input,
            &*self.scratch.transaction()?,
            context.options,
        )?;

        let session = self.session.only(&step.inputs)?;
        session.register(input, content.relation())?;
        Ok(Some((session, change)))
    }

    /// Makes each of `written`, whose new rows are staged in `transaction`, whole and readable.
    pub(super) fn keep(
        &mut self,
        bound: &Bound,
        written: &[&str],
        change: &Change,
        transaction: &Transaction,
    ) -> Result<()> {
        let (context, main) = (self.context, bound.gate.table());
        let staged = written.iter().filter_map(|&name| {
            Some((name, Content::of(transaction.store(), &transaction.table(name)?)))
        });
        let staged: Vec<_> = staged.collect();
        let has_rows = |name: &str| {
            matches!(context.model.tables[name].role, Role::Own | Role::Quarantine | Role::Copy)
        };
        let mut keys = self.replacing_keys(
            bound,
            staged.iter().filter(|(name, _)| has_rows(name)).map(|(_, rows)| rows),
        )?;
        for (name, new) in &staged {
            let declared = &context.model.tables[*name];
            let is_as_committed = context.is_as_committed(name, &new.schema);
            let action = change.action(declared.role, declared.keeping.appends(), is_as_committed);
            let committed = context.committed(name);
            let files =
                change.segments.get(*name).map(|it| ByFile::Staged(new.clone(), it.clone()));
            match (&action, &committed) {
                (Action::Keep, Some(committed)) => {
                    transaction.unstage(name);
                    self.leave(name, committed)?;
                    continue;
                }
                (Action::Keep | Action::Replace, _) => {
                    self.provenance
                        .insert((*name).to_owned(), Provenance { appended: None, files });
                    self.session.register(name, new.relation())?;
                    continue;
                }
                (Action::Restart | Action::Append, _) => {}
            }
            if committed.is_some() && context.ledger(name).is_none() {
                let message =
                    "it was replaced at each run until now, so appending starts from no rows";
                self.report
                    .warnings
                    .push(Warning::coded(Code::ModeChanged, message).on_table(*name));
            }
            let schema = context.schema_after(name, &new.schema)?;
            let earlier = self.appended(name)?.filter(|_| action == Action::Append);
            let (mut content, mut ledger) =
                earlier.unwrap_or_else(|| (Content::empty(schema.clone()), self.new_ledger()));
            content.schema = schema;
            let stays = match &mut keys {
                Some(keys) if has_rows(name) => keys.lacks(&content, context.options)?,
                _ => change.spares(&ledger.segments),
            };
            self.drop_rows(name, &mut content, &mut ledger, &stays, transaction)?;
            match change.segments.get(*name) {
                Some(segments) => ledger.segments.extend(segments),
                None => ledger.segments.push(None, new.rows()),
            }
            let mut added = Content::empty(content.schema.clone());
            added.extend(new.clone());
            let appended = Some((content.clone(), added));
            content.extend(new.clone());
            // Rows that `replace_by` swaps for the same rows are not new to anything downstream.
            if let Some(committed) = committed
                .filter(|_| keys.is_some() && !change.afresh && context.ledger(name).is_some())
                && committed.has_same_rows(&content, context.options)?
            {
                transaction.unstage(name);
                self.leave(name, &committed)?;
                continue;
            }
            ledger.quarantine = declared.role == Role::Quarantine;
            if *name == main {
                if self.files.intake(main).is_none()
                    || !(ledger.files.is_empty() && change.taken.is_empty())
                {
                    ledger.columns = bound
                        .input
                        .schema
                        .fields()
                        .iter()
                        .map(|field| field.name().clone())
                        .collect();
                }
                change.advance(&mut ledger);
            }
            self.provenance.insert((*name).to_owned(), Provenance { appended, files });
            self.put(name, content, ledger)?;
        }
        self.prune_retired_quarantines(main, change, keys, transaction)
    }

    /// A quarantine that no filter writes any more is still replayed, so it must lose the same rows
    /// as its table.
    fn prune_retired_quarantines(
        &mut self,
        main: &str,
        change: &Change,
        mut keys: Option<RowKeys>,
        transaction: &Transaction,
    ) -> Result<()> {
        let context = self.context;
        let mut retired = context.quarantines(main);
        retired.retain(|name| {
            self.commits && !change.idle && !context.model.tables.contains_key(*name)
        });
        for name in retired {
            let Some((mut content, mut ledger)) = self.appended(name)? else { continue };
            let stays = match &mut keys {
                _ if change.afresh => ledger.segments.mask(|_| false),
                Some(keys) => keys.lacks(&content, context.options)?,
                None => change.spares(&ledger.segments),
            };
            if stays.count_set_bits() < stays.len() {
                self.drop_rows(name, &mut content, &mut ledger, &stays, transaction)?;
                self.put(name, content, ledger)?;
            }
        }
        Ok(())
    }

    /// Records the source's folder for each taken file that has come to lie in it.
    pub(super) fn relocate(&mut self, table: &str) -> Result<()> {
        let intake = self.files.intake(table).filter(|intake| !intake.relocated.is_empty());
        let (Some(intake), Some((content, mut ledger))) = (intake, self.appended(table)?) else {
            return Ok(());
        };
        for key in &intake.relocated {
            if let Some(file) = ledger.files.get_mut(key) {
                file.folder = Some(intake.folder.clone());
            }
        }
        self.appended.insert(table.to_owned(), (content, ledger));
        Ok(())
    }

    /// Lets the run read a table that it leaves as it is.
    pub(super) fn leave(&self, name: &str, committed: &Content) -> Result<()> {
        self.transaction.mark_read(name);
        self.session.register(name, committed.relation())
    }

    /// The values of the `replace_by` columns in these rows.
    pub(super) fn replacing_keys<'c>(
        &self,
        bound: &Bound,
        rows: impl Iterator<Item = &'c Content>,
    ) -> Result<Option<RowKeys>> {
        let fields = bound.input.schema.fields();
        let field = |column: &String| match resolve(
            column,
            fields.iter().map(|field| field.name().as_str()),
        ) {
            Match::One(at) => Some(Arc::clone(&fields[at])),
            _ => None,
        };
        let fields: Vec<_> = self.context.model.tables[bound.gate.table()]
            .keeping
            .replace_by
            .iter()
            .filter_map(field)
            .collect();
        if fields.is_empty() {
            return Ok(None);
        }
        let mut keys = RowKeys::new(Arc::new(Schema::new(fields)))?;
        for rows in rows {
            keys.add(rows, self.context.options)?;
        }
        Ok(Some(keys))
    }

    fn new_ledger(&self) -> Ledger {
        Ledger { epoch: self.context.stamp.id().to_owned(), ..Ledger::default() }
    }

    /// Keeps the rows whose bit is set. If any goes, positions in the table mean nothing any more.
    pub(super) fn drop_rows(
        &self,
        table: &str,
        content: &mut Content,
        ledger: &mut Ledger,
        stays: &BooleanBuffer,
        transaction: &Transaction,
    ) -> Result<()> {
        if stays.count_set_bits() < stays.len() {
            content.retain(stays, table, transaction, self.context.options)?;
            (ledger.segments, ledger.epoch) =
                (ledger.segments.filter(stays), self.new_ledger().epoch);
        }
        Ok(())
    }

    pub(super) fn put(&mut self, table: &str, content: Content, ledger: Ledger) -> Result<()> {
        if self.commits {
            content.stage(table, &self.transaction)?;
        }
        self.session.register(table, content.relation())?;
        self.appended.insert(table.to_owned(), (content, ledger));
        Ok(())
    }
}
