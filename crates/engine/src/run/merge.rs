//! Puts a gate's new rows together with the committed rows that stay.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use tablegate_append::{Action, Change, Role, RowKeys, TableFiles};
use tablegate_core::names::{Match, resolve};
use tablegate_core::{Code, Result, Warning};
use tablegate_gating::{KeyRule, Rows};
use tablegate_sql::Read;
use tablegate_store::Transaction;

use super::by_file;
use super::dilution::{ByFile, Provenance};
use crate::plan::{BoundTable, Context, Intake};
use crate::run::staged::StagedTables;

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
        let has_rows = |name: &str| {
            matches!(context.model.tables[name].role, Role::Own | Role::Quarantine | Role::Copy)
        };
        let mut keys = replacing_keys(
            context,
            bound,
            staged.iter().filter(|(name, _)| has_rows(name)).map(|(_, rows)| rows),
        )?;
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
                    self.tables
                        .provenance
                        .insert((*name).to_owned(), Provenance { appended: None, files });
                    self.tables.workers.session.register(name, new.relation())?;
                    continue;
                }
                (Action::Restart | Action::Append, _) => {}
            }
            if committed.is_some() && context.ledger(name).is_none() {
                let message =
                    "it was replaced at each run until now, so appending starts from no rows";
                warnings.push(Warning::coded(Code::ModeChanged, message).on_table(*name));
            }
            let schema = context.columns(name).schema_after(&new.schema)?;
            let earlier = self.tables.appended(name)?.filter(|_| action == Action::Append);
            let (mut content, mut ledger) = earlier
                .unwrap_or_else(|| (TableFiles::empty(schema.clone()), self.tables.new_ledger()));
            content.schema = schema;
            let stays = match &mut keys {
                Some(keys) if has_rows(name) => keys.lacks(&content, context.resources())?,
                _ => change.spares(&ledger.segments),
            };
            self.tables.drop_rows(name, &mut content, &mut ledger, &stays, transaction)?;
            match change.segments.get(*name) {
                Some(segments) => ledger.segments.extend(segments),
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
                continue;
            }
            ledger.quarantine = declared.role == Role::Quarantine;
            if *name == main {
                if !self.is_by_file || !(ledger.files.is_empty() && change.taken.is_empty()) {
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
            self.tables.provenance.insert((*name).to_owned(), Provenance { appended, files });
            self.tables.put(name, content, ledger)?;
        }
        self.prune_retired_quarantines(keys).map(|()| warnings)
    }

    /// A quarantine that no filter writes any more is still replayed, so it must lose the same rows
    /// as its table.
    fn prune_retired_quarantines(&mut self, mut keys: Option<RowKeys>) -> Result<()> {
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
            let stays = match &mut keys {
                _ if change.afresh => ledger.segments.mask(|_| false),
                Some(keys) => keys.lacks(&content, context.resources())?,
                None => change.spares(&ledger.segments),
            };
            if stays.count_set_bits() < stays.len() {
                self.tables.drop_rows(name, &mut content, &mut ledger, &stays, transaction)?;
                self.tables.put(name, content, ledger)?;
            }
        }
        Ok(())
    }
}

/// The values of the `replace_by` columns in these rows.
pub(super) fn replacing_keys<'c>(
    context: &Context<'_>,
    bound: &BoundTable,
    rows: impl Iterator<Item = &'c TableFiles>,
) -> Result<Option<RowKeys>> {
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
    if fields.is_empty() {
        return Ok(None);
    }
    let mut keys = RowKeys::new(Arc::new(Schema::new(fields)))?;
    for rows in rows {
        keys.add(rows, context.resources())?;
    }
    Ok(Some(keys))
}

/// The committed rows that will stay beside these new rows, with the columns that must be unique.
pub(super) fn committed_keys(
    tables: &StagedTables<'_>,
    bound: &BoundTable,
    rows: &Rows,
    intake: Option<&Intake>,
) -> Result<Option<TableFiles>> {
    let (context, table) = (tables.context, bound.gate.table());
    let resources = context.resources();
    let unique = bound.gate.keys().filter(|key| key.target.is_none());
    let fields: BTreeMap<_, _> = unique.flat_map(KeyRule::columns).collect();
    if fields.is_empty() {
        return Ok(None);
    }
    let Some((mut content, ledger)) = tables.appended(table)? else { return Ok(None) };
    let stays = match (rows, replacing_keys(context, bound, std::iter::empty())?, intake) {
        (Rows::Files(files), Some(mut keys), _) if !context.is_replayed(table) => {
            let columns = keys.schema.fields().iter();
            let columns = columns.filter_map(|it| bound.input.schema.index_of(it.name()).ok());
            let input = bound.input.narrowed(&Vec::from_iter(columns));
            for read in Read::split(files, &resources.scan().projection(input.read()), 1)? {
                for batch in input.after_read().apply(read.batches()) {
                    keys.add_batch(&resources.keep_going().and(batch)?)?;
                }
            }
            keys.lacks(&content, resources)?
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
