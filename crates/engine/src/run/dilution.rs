//! Thresholds on a part of a table: the rows that a run adds, or those of one input file.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::LogicalPlan;
use tablegate_append::{Segments, TableFiles};
use tablegate_connectors::internal::Partitioned;
use tablegate_core::{Code, ExpectationResult, Result, Segment, Status, Warning};
use tablegate_evidence::explains;
use tablegate_expectations::{Evaluated, History, Suite};
use tablegate_gating::{Gating, Rows};
use tablegate_operators::{Gated, Manifest};
use tablegate_sql::{Batches, Query, Relation, Session};

use crate::model::{Model, ResolvedExpectation};
use crate::plan::{BoundTable, Context, rules};

/// The name under which a part of a table is read. No table of a project can have it.
const PART: &str = " ";
/// Each file costs a query.
const MOST_FILES_SEARCHED: usize = 64;
/// Of rejected rows that are found before they are kept.
const MOST_BYTES_AHEAD: usize = 64 << 20;

/// Where the rows of a table that this run wrote came from.
#[derive(Default)]
pub(crate) struct Provenance {
    /// For an appended table, the rows that it had and keeps, and the rows that it gains.
    pub(super) appended: Option<(TableFiles, TableFiles)>,
    pub(super) files: Option<ByFile>,
    /// The table with `_file` and `_line`, if its input files are its rows as they stand.
    pub(super) traced: Option<Relation>,
}

/// The rows that came from each input file.
pub(super) enum ByFile {
    /// No data file holds the rows of two input files.
    Staged(TableFiles, Segments),
    /// The gate changed nothing, so the input files are the rows.
    Source(Relation),
}

impl ByFile {
    fn parts(&self) -> Vec<(String, Relation)> {
        match self {
            Self::Staged(content, segments) => {
                let parts = content.split(segments).into_iter();
                parts.map(|(file, rows)| (file.to_owned(), rows.relation())).collect()
            }
            Self::Source(Relation { files, columns, schema, .. }) => {
                let part = |files| Relation {
                    files,
                    columns: columns.clone(),
                    schema: schema.clone(),
                    rows: None,
                };
                files.file_names().into_iter().zip(files.per_file().into_iter().map(part)).collect()
            }
        }
    }
}

/// A query over one appended table. A file that failed the query's gate is not taken, and comes
/// again beside the next night's, so the gate's thresholds are applied to each new file's rows too.
pub(super) struct OverNewFiles<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) query: &'a Query,
    pub(super) input: &'a str,
    pub(super) provenance: &'a Provenance,
}

impl OverNewFiles<'_> {
    pub(super) fn assess(
        &self,
        gating: &Gating<'_>,
        bound: &BoundTable,
        whole: &mut Gated,
    ) -> Result<()> {
        let Provenance { appended: Some((earlier, _)), files: Some(files), .. } = self.provenance
        else {
            return Ok(());
        };
        let has_bad_rows = whole.report.verdicts.values().any(|it| it.passed != Some(it.total));
        // A key's verdict is not that of a row by itself.
        if !has_bad_rows || !bound.gate.can_be_diluted() || bound.gate.keys().next().is_some() {
            return Ok(());
        }
        let (files, mut manifests) = (files.parts(), Vec::new());
        for (_, rows) in files.iter().filter(|_| files.len() > 1 || earlier.rows() > 0) {
            let session = gating.workers.session.only([])?;
            session.register(self.input, rows.clone())?;
            let frame = session.query(self.query)?;
            if !is_row_wise(frame.logical_plan()) {
                return Ok(());
            }
            let mut rows =
                Rows::Frame(self.context.columns(bound.gate.table()).cast(frame)?.0.into());
            manifests.push(gating.counting().rows(&mut rows, &bound.gate, &bound.input)?);
        }
        let tallies =
            files.iter().map(|(name, _)| &**name).zip(manifests.iter().map(Manifest::tally));
        bound.gate.assess_files(&tallies.collect::<Vec<_>>(), whole)
    }
}

/// Whether each row that the plan gives comes from one row that it reads.
fn is_row_wise(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Projection, Sort, SubqueryAlias, TableScan, Unnest};
    let mixes_rows = |node: &LogicalPlan| {
        Ok(match node {
            Sort(sort) => sort.fetch.is_some(),
            Filter(_) | Projection(_) | SubqueryAlias(_) | TableScan(_) | Unnest(_) => false,
            _ => true,
        })
    };
    plan.exists(mixes_rows).is_ok_and(|mixes| !mixes)
}

/// One expectation, to be evaluated on parts of its table.
pub(super) struct OnParts<'a> {
    pub(super) model: &'a Model<'a>,
    pub(super) session: &'a Session,
    pub(super) history: &'a History,
    pub(super) expectation: &'a ResolvedExpectation,
    /// `None` if the run did not write the table.
    pub(super) provenance: Option<&'a Provenance>,
}

impl OnParts<'_> {
    /// The verdict on the rows that the run adds. Their keys still meet all rows.
    pub(super) fn new_rows(&self) -> Result<Evaluated> {
        let whole = self.session.relation(&self.expectation.tables[0])?;
        let Some((earlier, added)) = self.provenance.and_then(|it| it.appended.as_ref()) else {
            return self.evaluate(Relation::empty(whole.schema));
        };
        if !self.expectation.check.expectation().compares_rows() || added.rows() == 0 {
            return self.evaluate(added.relation());
        }
        Ok(self.evaluate(whole)?.since(self.evaluate(earlier.relation())?))
    }

    /// The warning that `whole` passed only because other rows diluted the rejected ones.
    pub(super) fn dilution(&self, whole: &ExpectationResult) -> Result<Option<Warning>> {
        let is_tolerated = whole.status == Status::Passed && whole.rejected > Some(0);
        let can_be_diluted = is_tolerated && self.expectation.check.expectation().can_be_diluted();
        let Some(provenance) = self.provenance.filter(|_| can_be_diluted) else { return Ok(None) };
        let diluted = |part: &ExpectationResult, rows: &str, help: &str| {
            let message = format!(
                "`{}` passes only because of other rows: on {rows} alone it {}{help}",
                whole.title(),
                part.verdict()
            );
            let warning =
                Warning::coded(Code::Diluted, message).on_table(&self.expectation.tables[0]);
            (part.status == Status::Failed).then(|| warning.on_rule(whole.title()))
        };
        let has_grown =
            |(earlier, added): &(TableFiles, TableFiles)| earlier.rows().min(added.rows()) > 0;
        if !whole.new_rows_only && provenance.appended.as_ref().is_some_and(has_grown) {
            let added = self.new_rows()?.result;
            let warning = diluted(&added, "the new rows", "; `scope: new_rows` would stop them");
            if warning.is_some() || added.rejected == Some(0) {
                return Ok(warning.map(|warning| warning.settled_by("scope")));
            }
        }
        let files = provenance.files.as_ref().map(ByFile::parts).filter(|files| files.len() > 1);
        for (file, rows) in files.into_iter().flatten() {
            if let Some(warning) = diluted(&self.evaluate(rows)?.result, &file, "") {
                return Ok(Some(warning));
            }
        }
        Ok(None)
    }

    /// The one input file that holds nearly all the rejected rows and few of the others, with how many.
    pub(super) fn file_at_fault(
        &self,
        whole: &ExpectationResult,
    ) -> Result<Option<(Segment, [u64; 2])>> {
        let files =
            self.provenance.and_then(|it| it.files.as_ref()).map(ByFile::parts).unwrap_or_default();
        let Some(all) =
            whole.rejected.zip(whole.total).filter(|_| files.len() <= MOST_FILES_SEARCHED)
        else {
            return Ok(None);
        };
        for (file, rows) in files {
            let part = self.evaluate(rows)?.result;
            if let Some(own) = part.rejected.zip(part.total).filter(|own| explains(*own, all)) {
                return Ok(Some(([("_file".to_owned(), file)].into(), [own.0, all.0])));
            }
        }
        Ok(None)
    }

    /// The rows that it judged, with where each came from if that is known.
    pub(super) fn judged_rows(&self, result: &ExpectationResult) -> Result<Relation> {
        let is_of_added =
            result.new_rows_only && !self.expectation.check.expectation().compares_rows();
        Ok(match self.provenance {
            Some(Provenance { appended: Some((_, added)), .. }) if is_of_added => added.relation(),
            Some(Provenance { traced: Some(traced), .. })
                if self.expectation.query.is_none() && traced.files.is_portable() =>
            {
                traced.clone()
            }
            _ => self.session.relation(&self.expectation.tables[0])?,
        })
    }

    /// Those of `rows` that it rejects, if it rejects rows as such.
    pub(super) fn rejected_rows(&self, rows: Relation) -> Result<Option<Batches>> {
        let (suite, session) = self.suite(rows)?;
        let frame = session.block_on(Box::pin(suite.rejected_rows(0)))??;
        let ahead = MOST_BYTES_AHEAD.min(session.resources().pool_bytes() / 8);
        frame.map(|frame| session.prepare_here(frame)?.read_ahead(ahead)).transpose()
    }

    fn evaluate(&self, rows: Relation) -> Result<Evaluated> {
        let (suite, session) = self.suite(rows)?;
        Ok(session.block_on(Box::pin(suite.evaluate()))?.remove(0))
    }

    /// A foreign key's target and a condition's subqueries still read the whole table.
    fn suite(&self, rows: Relation) -> Result<(Suite, Session)> {
        let Self { model, expectation, .. } = self;
        let session = self.session.only(&expectation.tables)?;
        let check = if expectation.query.is_some() {
            session.register(&expectation.tables[0], rows)?;
            rules::check(expectation, &session)?
        } else {
            session.register(PART, rows)?;
            expectation.check.clone().on_rows(PART)
        };
        Ok((rules::suite(model, &[check], &session, self.history)?, session))
    }
}
