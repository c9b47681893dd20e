//! Runs a featureset's extractors.

use datafusion::arrow::util::display::array_value_to_string;
use datafusion::functions_aggregate::count::count_all;
use datafusion::prelude::{DataFrame, ident, lit};
use tablegate_core::{Failure, Result, Sample};
use tablegate_gating::{Rows, Workers};
use tablegate_sql::{Session, running_error, schema_of};

use crate::plan::Features;

const SAMPLE_ROWS: usize = 5;

/// Computes each extractor once, so that the rows that are joined are those that were checked.
/// Gives a failure for each that repeats a key.
pub(super) fn extract(
    workers: Workers<'_>,
    table: &str,
    features: &mut Features,
) -> Result<Vec<Failure>> {
    let session = &workers.session.only([])?;
    let mut failures = Vec::new();
    for (extractor, frame) in &mut features.parts {
        let name = format!("{table}.{extractor}");
        let rows =
            workers.spool(&name, &mut Rows::Frame(frame.clone().into()), schema_of(frame)?)?;
        session.register(&name, rows.relation())?;
        *frame = session.frame(&name)?;
        let rows = repeated_keys(frame.clone(), &features.key, session)?;
        if !rows.is_empty() {
            let mut failure = Failure::default();
            failure.message = format!(
                "the extractor `{name}` returns a value of the key `{}` more than once",
                features.key
            );
            failure.columns = vec![features.key.clone()];
            failure.sample = Sample::new(failure.columns.clone(), rows);
            failures.push(failure);
        }
    }
    Ok(failures)
}

fn repeated_keys(
    frame: DataFrame,
    key: &str,
    session: &Session,
) -> Result<Vec<Vec<Option<String>>>> {
    let repeated = || {
        let counts =
            frame.aggregate(vec![ident(key).alias("key")], vec![count_all().alias("rows")])?;
        let repeated = counts.filter(ident("rows").gt(lit(1)))?;
        repeated.sort_by(vec![ident("key")])?.limit(0, Some(SAMPLE_ROWS))
    };
    let mut rows = Vec::new();
    for batch in session.prepare(repeated().map_err(running_error)?)?.into_batches() {
        let keys = batch?.column(0).clone();
        let text =
            |row| keys.is_valid(row).then(|| array_value_to_string(&keys, row).ok()).flatten();
        rows.extend((0..keys.len()).map(|row| vec![text(row)]));
    }
    Ok(rows)
}
