use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fmt;

use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::prelude::{DataFrame, SessionContext};
use indexmap::IndexSet;
use tablegate_core::{
    Code, Error, ErrorKind, ExpectationResult, Number, Place, Result, Status, Warning,
};

use crate::binder::{Binder, all};
use crate::query::{self, Job, Measure, is_exhausted};
use crate::rules::rejected::Rejected;
use crate::rules::{self, Finding, Judge, Readings};
use crate::table::Tables;
use crate::{Calendar, Check, History, Query, session};

fn unplanned() -> Error {
    Error::project("it cannot be planned").with_code(Code::NotEvaluated)
}

fn unevaluated() -> Error {
    Error::compute("it could not be evaluated").with_code(Code::NotEvaluated)
}

/// What became of one check.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Evaluated {
    /// The counts and the verdict.
    pub result: ExpectationResult,
    /// Set when it passed because there was nothing to compare.
    pub warning: Option<Warning>,
    /// Why it could not be evaluated. The result has the same without the detail.
    pub error: Option<Error>,
}

impl Evaluated {
    /// From the result of a key on a whole table, that of the rows that were added to `earlier`.
    /// An added row is rejected if its key is in an earlier row or in another added one.
    #[must_use]
    pub fn since(mut self, earlier: Self) -> Self {
        let (all, old) = (&mut self.result, &earlier.result);
        let Some((rejected, total)) = all.rejected.zip(all.total) else { return self };
        let Some((old_rejected, old_total)) = old.rejected.zip(old.total) else { return earlier };
        let (rejected, total) =
            (rejected.saturating_sub(old_rejected), total.saturating_sub(old_total));
        let is_new = |example: &String| !old.examples.contains(example);
        if rejected == 0 || all.examples.iter().any(is_new) {
            all.examples.retain(|example| rejected > 0 && is_new(example));
        }
        set_counts(all, rejected, total);
        self
    }
}

/// Checks that are bound to the tables of a session.
pub struct Suite {
    state: Box<SessionState>,
    checks: Vec<Bound>,
    measures: Vec<Measure>,
    jobs: Vec<Job>,
}

struct Bound {
    result: ExpectationResult,
    place: Option<Place>,
    /// Where each of its measures is among the suite's.
    measures: Vec<usize>,
    judge: Judge,
    rejected: Option<Rejected>,
}

impl Suite {
    /// Resolves names, gives literals their types and plans the queries. It reads no rows.
    ///
    /// All that is wrong with the checks is reported together.
    pub async fn bind(
        context: &SessionContext,
        checks: &[Check],
        calendar: &Calendar,
        history: &History,
    ) -> Result<Self> {
        let state = Box::new(session::derive(context));
        let (mut measures, mut bound, mut errors) = (IndexSet::new(), Vec::new(), Vec::new());
        for check in checks {
            match Box::pin(Bound::new(context, &state, check, calendar, history, &mut measures))
                .await
            {
                Ok(check) => bound.push(check),
                Err(all) => {
                    errors.extend(all.into_iter().map(|error| error.at(check.place().cloned())))
                }
            }
        }
        let mut suite = Self {
            state,
            checks: bound,
            measures: measures.into_iter().collect(),
            jobs: Vec::new(),
        };
        errors.extend(Box::pin(suite.plan()).await);
        errors.sort_by(|a, b| {
            a.place().map(|at| (&at.file, at.line)).cmp(&b.place().map(|at| (&at.file, at.line)))
        });
        errors.dedup();
        Error::all(errors).map(|()| suite)
    }

    async fn plan(&mut self) -> Vec<Error> {
        let all: Vec<usize> = (0..self.measures.len()).collect();
        let (mut pending, mut errors) = (VecDeque::from(self.group(&all)), Vec::new());
        while let Some(mut job) = pending.pop_front() {
            match job.prepare(&self.state).await.err() {
                None => self.jobs.push(job),
                Some(_) if job.measures.len() > 1 => pending.extend(self.singly(&job)),
                Some(error) => {
                    let error = session::error(error, unplanned());
                    errors.extend(
                        self.users(&job).into_iter().map(|at| self.checks[at].blame(&error)),
                    );
                }
            }
        }
        errors
    }

    fn group(&self, measures: &[usize]) -> Vec<Job> {
        query::jobs(&self.state, &self.measures, measures, query::key_budget(&self.state))
    }

    fn singly(&self, job: &Job) -> Vec<Job> {
        job.measures.iter().flat_map(|&measure| self.group(&[measure])).collect()
    }

    fn users(&self, job: &Job) -> Vec<usize> {
        let measured: BTreeSet<&usize> = job.measures.iter().collect();
        let uses = |at: &usize| self.checks[*at].measures.iter().any(|id| measured.contains(id));
        (0..self.checks.len()).filter(uses).collect()
    }

    /// The queries that [`evaluate`](Self::evaluate) runs. If keys turn out not to fit in the
    /// memory pool, it replaces their aggregates with `GROUP BY` queries, which can spill.
    pub fn explain(&self) -> Vec<Query> {
        self.jobs
            .iter()
            .map(|job| Query { sql: job.sql.clone(), checks: self.users(job) })
            .collect()
    }

    /// For each check, the columns of the table under test that it judges.
    pub fn columns(&self) -> impl Iterator<Item = &[String]> {
        self.checks.iter().map(|check| check.result.columns.as_slice())
    }

    /// The columns of a table that its queries read or its checks judge, if that is known. A check
    /// of a schema, or one of your own, may look at others.
    pub fn columns_read(&self, table: &str) -> Option<BTreeSet<String>> {
        let scanned: Vec<_> = self.jobs.iter().map(Job::scanned).collect::<Option<_>>()?;
        let scanned = scanned.into_iter().flatten().filter(|it| it.0 == table).map(|it| it.1);
        let own = self.checks.iter().filter(|check| check.result.table == table);
        Some(scanned.chain(own.flat_map(|check| check.result.columns.clone())).collect())
    }

    /// The rows that the check at this position rejects, as a lazy frame. A repeated key gives all
    /// its rows. It is `None` for a check that rejects no rows as such, like a count or a calendar.
    pub async fn rejected_rows(&self, check: usize) -> Result<Option<DataFrame>> {
        let plan = match self.checks.get(check).and_then(|check| check.rejected.as_ref()) {
            None => return Ok(None),
            Some(Rejected::Plan(plan)) => plan.as_ref().clone(),
            Some(Rejected::Rows(rows)) => Box::pin(session::plan(&self.state, &rows.sql()))
                .await
                .map_err(|it| session::error(it, unplanned()))?,
        };
        Ok(Some(DataFrame::new(self.state.as_ref().clone(), plan)))
    }

    /// Gives a result for each check, in order. One that cannot be evaluated hides no other.
    pub async fn evaluate(&self) -> Vec<Evaluated> {
        let (mut pending, mut values) = (VecDeque::from(self.jobs.clone()), HashMap::new());
        while let Some(mut job) = pending.pop_front() {
            let mut row = Box::pin(job.run(&self.state)).await;
            if !job.holds_keys && row.as_ref().is_err_and(is_exhausted) {
                row = Box::pin(job.run(&session::frugal(&self.state))).await;
            }
            let error = match row {
                Ok(row) => {
                    values.extend(job.measures.into_iter().zip(row.into_iter().map(Ok)));
                    continue;
                }
                Err(error) => error,
            };
            let exhausted = is_exhausted(&error);
            let error = session::error(error, unevaluated());
            if exhausted && job.holds_keys {
                pending.extend(query::jobs(&self.state, &self.measures, &job.measures, 0));
            } else if job.measures.len() > 1 && error.kind() != ErrorKind::Interrupted {
                pending.extend(self.singly(&job));
            } else {
                values.extend(job.measures.into_iter().map(|id| (id, Err(error.clone()))));
            }
        }
        self.checks.iter().map(|check| check.conclude(&values)).collect()
    }
}

impl fmt::Debug for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Suite").field(&self.explain()).finish()
    }
}

impl Bound {
    async fn new(
        context: &SessionContext,
        state: &SessionState,
        check: &Check,
        calendar: &Calendar,
        history: &History,
        measures: &mut IndexSet<Measure>,
    ) -> Result<Self> {
        check.expectation.validate()?;
        let tables = Tables::find(state, check).await;
        all([Some(check.table.clone()), check.target()]
            .iter()
            .flatten()
            .map(|name| tables.get(name)))?;
        let plan = rules::sql::plan(context, check, &tables, calendar).await?;
        let mut binder = Binder { plan, ..Binder::new(check, &tables, calendar, history)? };
        let chosen = binder.choose_rows();
        let judge = check.expectation.parts().0.compile(&mut binder);
        Error::all(chosen.err().into_iter().chain(judge.as_ref().err().cloned()))?;
        let measures =
            binder.measures.into_iter().map(|measure| measures.insert_full(measure).0).collect();
        Ok(Self {
            result: binder.result,
            place: check.place().cloned(),
            measures,
            judge: judge?,
            rejected: binder.rejected,
        })
    }

    /// Says which check an error of a query belongs to. A table's own error is left as it is.
    fn blame(&self, error: &Error) -> Error {
        if error.code() != Code::NotEvaluated {
            return error.clone();
        }
        let ExpectationResult { name, table, .. } = &self.result;
        error.clone().context(format!("`{name}` on `{table}`")).at(self.place.clone())
    }

    fn conclude(&self, values: &HashMap<usize, Result<ScalarValue>>) -> Evaluated {
        let mut result = self.result.clone();
        let readings: Result<Vec<_>> = self.measures.iter().map(|id| values[id].clone()).collect();
        let finding = readings.and_then(|readings| {
            let unreadable = || unevaluated().with_detail("a query gave an unexpected type");
            (self.judge)(&Readings(readings)).ok_or_else(unreadable)
        });
        match finding {
            Ok(Finding {
                rejected,
                total,
                examples,
                warning,
                target_value,
                columns,
                anomalies,
                profile,
            }) => {
                result.columns.extend(columns);
                (result.anomalies, result.profile) = (anomalies, profile);
                result.target_value = target_value.or(result.target_value);
                set_counts(&mut result, rejected, total);
                result.examples = if rejected > 0 { examples } else { Vec::new() };
                result.judged = warning.is_none() || !result.passed;
                let warning = warning.map(|(code, why)| {
                    let warning = Warning::coded(code, format!("`{}` {why}", result.name));
                    warning.on_table(&result.table).on_rule(result.title())
                });
                Evaluated { result, warning, error: None }
            }
            Err(error) => {
                let error = self.blame(&error);
                result.status = Status::Error;
                result.error = Some(error.clone().without_detail().to_string());
                Evaluated { result, warning: None, error: Some(error) }
            }
        }
    }
}

fn set_counts(result: &mut ExpectationResult, rejected: u64, total: u64) {
    result.passed = passes(rejected, total, result.threshold);
    result.status = if result.passed { Status::Passed } else { Status::Failed };
    (result.rejected, result.total) = (Some(rejected), Some(total));
}

/// `rejected / total < threshold`, with the threshold as the decimal that was written.
fn passes(rejected: u64, total: u64, threshold: f64) -> bool {
    let Number::Finite(threshold) = threshold.into() else { return rejected == 0 };
    rejected == 0 || threshold * total > rejected
}
