//! Puts a gate's new rows together with the committed rows that stay.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::Schema;
use tablegate_append::{Action, Change, Ledger, Role, RowKeys, TableFiles};
use tablegate_connectors::FileTable;
use tablegate_core::names::{Match, fold, resolve};
use tablegate_core::{Code, Result, Warning};
use tablegate_gating::{KeyRule, Rows};
use tablegate_sql::{Batches, Read, Resources};
use tablegate_store::Transaction;
use tablegate_store::internal::keep_bounds;

use super::by_file;
use super::dilution::{ByFile, Provenance};
use crate::plan::{BoundTable, Context, Intake};
use crate::run::staged::StagedTables;

/// Under `on_rejected: keep_old`, the segment of quarantined rows whose key still has its old rows in
/// the table. A table with `replace_by` has no files whose names it could be taken for.
pub(super) const SUPERSEDES: &str = "supersedes";

pub(super) struct Merge<'m, 'a> {
    pub(super) tables: &'m mut StagedTables<'a>,
    pub(super) bound: &'m BoundTable,
    pub(super) change: &'m Change,
    /// Where the new rows are staged.
    pub(super) transaction: &'m Transaction,
    /// Whether the table takes its input files one by one.
    pub(super) is_by_file: bool,
}

impl Merge<'_, '_> {
    /// Makes each of `written`, whose new rows are staged in the transaction, whole and readable.
    pub(super) fn merge_committed(mut self, written: &[&str]) -> Result<Vec<Warning>> {
        let Self { bound, change, transaction, .. } = self;
        let mut warnings = Vec::new();
        let (context, main) = (self.tables.context, bound.gate.table());
        let staged = written.iter().filter_map(|&name| {
            Some((name, TableFiles::of(transaction.store(), &transaction.table(name)?)))
        });
        let staged: Vec<_> = staged.collect();
        let has_rows = |name: &str| context.model.tables[name].role.has_rows();
        let keys = replacing_keys(context, bound)?;
        let all_new =
            Vec::from_iter(staged.iter().filter(|(name, _)| has_rows(name)).map(|(_, rows)| rows));
        let accepted = staged.iter().find(|(name, _)| *name == main).map(|(_, rows)| rows);
        let keeps_old = context.model.tables[main].write_mode.keeps_old;
        for (name, new) in &staged {
            let declared = &context.model.tables[*name];
            let is_as_committed = context.columns(name).is_as_committed(&new.schema);
            let action =
                change.action(declared.role, declared.write_mode.appends(), is_as_committed);
            let committed = context.committed(name);
            let files =
                change.segments.get(*name).map(|it| ByFile::Staged(new.clone(), it.clone()));
            match (&action, &committed) {
                (Action::Keep, Some(committed)) => {
                    transaction.unstage(name);
                    self.tables.register_unchanged(name, committed)?;
                    continue;
                }
                (Action::Keep | Action::Replace, _) => {
                    self.tables.provenance.insert(
                        (*name).to_owned(),
                        Provenance { appended: None, files, traced: None },
                    );
                    self.tables.workers.session.register(name, new.relation())?;
                    continue;
                }
                (Action::Restart | Action::Append, _) => {}
            }
            if committed.is_some()
                && context.ledger(name).is_none()
                && Ledger::stored(&context.base, name)?.is_none()
            {
                let message =
                    "it was replaced at each run until now, so appending starts from no rows";
                warnings.push(Warning::coded(Code::ModeChanged, message).on_table(*name));
            }
            let schema = context.columns(name).schema_after(&new.schema)?;
            if action == Action::Append {
                context.columns(name).check_values(&schema)?;
            }
            let earlier = self.tables.appended(name)?.filter(|_| action == Action::Append);
            let (mut content, mut ledger) = earlier
                .unwrap_or_else(|| (TableFiles::empty(schema.clone()), self.tables.new_ledger()));
            content.schema = schema;
            let replacing =
                if keeps_old && *name == main { Vec::from_iter(accepted) } else { all_new.clone() };
            let stays = self.stays(
                &content,
                &ledger,
                keys.as_ref().filter(|_| has_rows(name)),
                &replacing,
            )?;
            self.tables.drop_rows(name, &mut content, &mut ledger, &stays, transaction)?;
            match change.segments.get(*name) {
                Some(segments) => ledger.segments.extend(segments),
                None if keeps_old
                    && declared.role == Role::Quarantine
                    && let Some(keys) = &keys =>
                {
                    let supersedes = keys.lacking(new, keys.of(accepted), context.resources())?;
                    supersedes
                        .iter()
                        .for_each(|bit| ledger.segments.push(bit.then_some(SUPERSEDES), 1));
                }
                None => ledger.segments.push(None, new.rows()),
            }
            let mut added = TableFiles::empty(content.schema.clone());
            added.extend(new.clone());
            let appended = Some((content.clone(), added));
            content.extend(new.clone());
            // Rows that `replace_by` swaps for the same rows are not new to anything downstream.
            if let Some(committed) = committed
                .filter(|_| keys.is_some() && !change.afresh && context.ledger(name).is_some())
                && committed.has_same_rows(&content, context.resources())?
            {
                transaction.unstage(name);
                self.tables.register_unchanged(name, &committed)?;
                if *name == main
                    && change.consumed.is_some()
                    && let Some((content, mut ledger)) = self.tables.appended(name)?
                {
                    change.advance(&mut ledger);
                    self.tables.appended.insert(main.to_owned(), (content, ledger));
                }
                continue;
            }
            ledger.quarantine = declared.role == Role::Quarantine;
            if *name == main {
                if !(self.is_by_file && ledger.files.is_empty() && change.taken.is_empty()) {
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
            self.tables
                .provenance
                .insert((*name).to_owned(), Provenance { appended, files, traced: None });
            self.tables.put(name, content, ledger)?;
        }
        self.prune_retired_quarantines(keys.as_ref(), &all_new).map(|()| warnings)
    }

    /// A bit for each committed row: whether it stays beside the new rows.
    fn stays(
        &self,
        content: &TableFiles,
        ledger: &Ledger,
        keys: Option<&RowKeys>,
        new: &[&TableFiles],
    ) -> Result<BooleanBuffer> {
        let resources = self.tables.context.resources();
        match (keys, &self.change.stale) {
            (Some(_), Some(stale)) => stale.spares(content, resources),
            (Some(keys), None) => keys.lacking(content, keys.of(new.iter().copied()), resources),
            (None, _) => Ok(self.change.spares(&ledger.segments)),
        }
    }

    /// A quarantine that no filter writes any more is still replayed, so it must lose the same rows
    /// as its table.
    fn prune_retired_quarantines(
        &mut self,
        keys: Option<&RowKeys>,
        new: &[&TableFiles],
    ) -> Result<()> {
        let (change, transaction, main) = (self.change, self.transaction, self.bound.gate.table());
        let context = self.tables.context;
        let mut retired = context.quarantines(main);
        retired.retain(|name| {
            self.tables.context.kind.commits()
                && !change.idle
                && !context.model.tables.contains_key(*name)
        });
        for name in retired {
            let Some((mut content, mut ledger)) = self.tables.appended(name)? else { continue };
            let stays = match change.afresh {
                true => ledger.segments.mask(|_| false),
                false => self.stays(&content, &ledger, keys, new)?,
            };
            if stays.count_set_bits() < stays.len() {
                self.tables.drop_rows(name, &mut content, &mut ledger, &stays, transaction)?;
                self.tables.put(name, content, ledger)?;
            }
        }
        Ok(())
    }
}

/// The columns of `replace_by`, if the table has any.
pub(super) fn replacing_keys(context: &Context<'_>, bound: &BoundTable) -> Result<Option<RowKeys>> {
    let fields = bound.input.schema.fields();
    let field =
        |column: &String| match resolve(column, fields.iter().map(|field| field.name().as_str())) {
            Match::One(at) => Some(Arc::clone(&fields[at])),
            _ => None,
        };
    let fields: Vec<_> = context.model.tables[bound.gate.table()]
        .write_mode
        .replace_by
        .iter()
        .filter_map(field)
        .collect();
    (!fields.is_empty()).then(|| RowKeys::new(Arc::new(Schema::new(fields)))).transpose()
}

/// Has the files of an appended table keep the bounds of each column that rows are looked up by.
pub(super) fn keep_key_bounds(
    context: &Context<'_>,
    bound: &BoundTable,
    transaction: &Transaction,
) {
    let (tables, main) = (&context.model.tables, bound.gate.table());
    let readers = tables
        .values()
        .map(|it| &it.write_mode)
        .filter(|it| it.incremental.as_deref() == Some(main));
    let replacing = readers.chain([&tables[main].write_mode]).flat_map(|it| &it.replace_by);
    let unique = bound.gate.keys().filter(|key| key.target.is_none()).flat_map(KeyRule::columns);
    let wanted: HashSet<_> =
        replacing.map(|it| fold(it)).chain(unique.map(|(_, it)| fold(it.name()))).collect();
    let names = bound.input.schema.fields().iter().map(|field| field.name());
    for output in bound.outputs().filter(|it| tables[it.table()].write_mode.appends()) {
        keep_bounds(
            transaction,
            output.table(),
            names.clone().filter(|it| wanted.contains(&fold(it))).cloned(),
        );
    }
}

/// The key's columns in a table's input.
pub(super) fn keys_in(
    files: &FileTable,
    keys: &RowKeys,
    bound: &BoundTable,
    resources: &Resources,
) -> Result<Batches> {
    let columns =
        keys.schema.fields().iter().filter_map(|it| bound.input.schema.index_of(it.name()).ok());
    let input = bound.input.narrowed(&Vec::from_iter(columns));
    let reads = Read::split(files, &resources.scan().projection(input.read()), 1)?;
    Ok(input.after_read().apply(Box::new(reads.into_iter().flat_map(|read| read.batches()))))
}

/// The committed rows that will stay beside these new rows, with the columns that must be unique.
pub(super) fn committed_keys(
    tables: &StagedTables<'_>,
    bound: &BoundTable,
    rows: &Rows,
    intake: Option<&Intake>,
    change: &Change,
) -> Result<Option<TableFiles>> {
    let (context, table) = (tables.context, bound.gate.table());
    let resources = context.resources();
    let unique = bound.gate.keys().filter(|key| key.target.is_none());
    let fields: BTreeMap<_, _> = unique.flat_map(KeyRule::columns).collect();
    if fields.is_empty() {
        return Ok(None);
    }
    let Some((mut content, ledger)) = tables.appended(table)? else { return Ok(None) };
    let stays = match (rows, replacing_keys(context, bound)?, intake) {
        _ if let Some(stale) = &change.stale => stale.spares(&content, resources)?,
        (Rows::Files(files), Some(keys), _) => {
            keys.lacking(&content, keys_in(files, &keys, bound, resources)?, resources)?
        }
        (Rows::Files(files), None, Some(intake)) => {
            let taken = &intake.arrivals[..by_file::parts(context, table, files, intake).0.len()];
            let gone: Vec<_> = taken.iter().filter_map(|it| it.replaces.as_deref()).collect();
            ledger.segments.mask(|file| file.is_none_or(|file| !gone.contains(&file)))
        }
        _ => ledger.segments.mask(|_| true),
    };
    content.schema = Schema::new(Vec::from_iter(fields.into_values())).into();
    content.retain(&stays, table, &*tables.workers.scratch.transaction()?, resources)?;
    Ok(Some(content))
}
