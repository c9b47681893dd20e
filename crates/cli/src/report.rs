//! A run's report as a person reads it: what was held back, why, and whether it was published.

use anstyle::Style;
use tablegate::{
    Code, Criticality, ExpectationResult, Failure, Outcome, Report, Status, TableReport,
    VerdictReport, grouped,
};

use crate::output::{BAD, DOUBT, FAINT, GOOD, Output, STRONG, aligned, counted, printable};

/// Past this many verdict columns, those that all passed share one line.
const MOST_VERDICTS: usize = 30;
const MOST_ANOMALIES: usize = 8;
const MOST_SAMPLE_COLUMNS: usize = 8;
const MOST_NAMES: usize = 12;

pub(crate) fn print(report: &Report, commits: bool, out: &mut Output) {
    let mut unlisted: Vec<_> = report.expectations.iter().collect();
    let mut expectations_of = |table: &str, out: &mut Output| {
        let own: Vec<_> = unlisted.extract_if(.., |result| result.table == table).collect();
        expectations(&own, out);
    };
    for (name, table) in &report.tables {
        out.line(format!(
            "{}  {}{}",
            out.paint(STRONG, name),
            flow(table),
            out.paint(DOUBT, &blame(report, name))
        ));
        for (verb, files) in
            [("took", &table.files_taken), ("replaced the rows of", &table.files_replaced)]
        {
            if !files.is_empty() && report.outcome == Outcome::Passed {
                out.line(format!("  {}", out.paint(FAINT, &format!("{verb} {}", listed(files)))));
            }
        }
        verdicts(table, out);
        table.failures.iter().for_each(|it| failure(it, out));
        expectations_of(name, out);
    }
    for name in &report.skipped {
        out.line(format!(
            "{}  {}",
            out.paint(STRONG, name),
            out.paint(
                DOUBT,
                &format!(
                    "not computed: {} failed",
                    report.causes.get(name).map_or("an input", String::as_str)
                )
            )
        ));
        expectations_of(name, out);
    }
    while let Some(&first) = unlisted.first() {
        let dataset = first.dataset.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
        out.line(out.paint(STRONG, &format!("{dataset}{}", first.table)));
        let same = |it: &mut &ExpectationResult| {
            (&it.dataset, &it.table) == (&first.dataset, &first.table)
        };
        expectations(&unlisted.extract_if(.., same).collect::<Vec<_>>(), out);
    }
    out.line("");
    for alert in &report.alerts {
        // A column is listed with its table, which speaks for it here.
        let is_part = |name: &str| {
            name.match_indices('.').any(|(at, _)| alert.downstream_owners.contains_key(&name[..at]))
        };
        let affected: Vec<_> =
            alert.downstream.iter().filter(|name| !is_part(name)).cloned().collect();
        let affects =
            if affected.is_empty() { "nothing downstream".into() } else { listed(&affected) };
        let checks = counted(alert.failures.len(), "failed check");
        out.line(printable(&format!("{} owns {checks}, affecting {affects}", alert.owner)));
    }
    for (table, kept) in &report.kept_failures {
        let cut = if kept.is_cut { ", which is the limit; there are more" } else { "" };
        let place = if commits {
            format!("`tablegate failures {table}` shows them")
        } else {
            format!("they are in {}", kept.file)
        };
        out.line(printable(&format!(
            "Kept {} of {table}{cut}; {place}",
            counted(kept.rows, "offending row")
        )));
    }
    let delivered = Vec::from_iter(
        report.subscribers.iter().filter(|it| it.delivered).map(|it| it.name.clone()),
    );
    if !delivered.is_empty() {
        out.line(printable(&format!("Delivered {}", listed(&delivered))));
    }
    if !report.stale.is_empty() {
        out.line(out.paint(DOUBT, &format!("Now stale: {}", listed(&report.stale))));
    }
    if report.outcome == Outcome::Failed && !has_failed_check(report) {
        let codes = codes(&report.failed_on);
        out.line(format!("To let this one run through, add `--allow {codes}`"));
    }
    let (style, ending) = ending(report, commits);
    let style = if style == GOOD && report.not_checked > 0 { DOUBT } else { style };
    out.line(out.paint(style.bold(), &(ending + &not_checked(report.not_checked))));
}

/// The end of a last line, which is empty if every rule was checked.
pub(crate) fn not_checked(rules: u64) -> String {
    if rules == 0 { String::new() } else { format!("; {} not checked", counted(rules, "rule")) }
}

/// Codes as `--fail-on` and `--allow` take them.
pub(crate) fn codes(codes: &[Code]) -> String {
    codes.iter().map(|code| code.name()).collect::<Vec<_>>().join(",")
}

/// Whether something other than a warning failed the run.
fn has_failed_check(report: &Report) -> bool {
    let mut failed = report.expectations.iter().filter(|it| it.status == Status::Failed);
    failed.any(|it| it.criticality == Criticality::Critical)
        || report.tables.values().any(|table| !table.failures.is_empty())
        || report.failed_on.is_empty()
}

/// What follows the counts of a table that failed first, or after another.
fn blame(report: &Report, table: &str) -> String {
    match (report.causes.get(table), report.causes.values().filter(|cause| *cause == table).count())
    {
        (Some(cause), _) => format!("   downstream of {cause}, which failed first"),
        (None, 0) => String::new(),
        (None, affected) => format!(
            "   the cause: it failed first, and {} downstream followed",
            counted(affected, "table")
        ),
    }
}

fn listed(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMES) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

fn flow(table: &TableReport) -> String {
    let routed = table.derived.iter().filter(|derived| derived.operator != "summary");
    let routed =
        routed.map(|derived| format!("{} -> {}", grouped(derived.rows), printable(&derived.table)));
    let own = match table.rows_out == table.rows_in {
        true => vec![counted(table.rows_in as usize, "row")],
        false => vec![
            format!("{} in", grouped(table.rows_in)),
            format!("{} kept", grouped(table.rows_out)),
        ],
    };
    own.into_iter().chain(routed).collect::<Vec<_>>().join("   ")
}

/// A verdict's counts in words.
pub(crate) fn counts(verdict: &VerdictReport) -> (Style, String) {
    let binned = verdict.bin_counts.as_ref().map(|bins| bins.iter().sum());
    let counts = [
        (binned, "in bins"),
        (verdict.underflow, "under"),
        (verdict.overflow, "over"),
        (verdict.failed, "failed"),
        (Some(verdict.nulls), "null"),
        (Some(verdict.nans), "NaN"),
    ];
    let said = counts
        .into_iter()
        .filter_map(|(count, word)| Some(format!("{} {word}", grouped(count.filter(|&n| n > 0)?))));
    match said.collect::<Vec<_>>().join("   ") {
        _ if verdict.total == 0 => (FAINT, "no rows".into()),
        said if said.is_empty() => (GOOD, "all passed".into()),
        said => (if binned.is_some() { Style::new() } else { DOUBT }, said),
    }
}

fn verdicts(table: &TableReport, out: &mut Output) {
    let brief = table.verdicts.len() > MOST_VERDICTS;
    let (passed, shown): (Vec<_>, Vec<_>) =
        table.verdicts.values().partition(|it| brief && it.passed == Some(it.total));
    let rules = shown
        .iter()
        .map(|it| [it.column_name.clone(), format!("{} {}", it.classifier, it.settings)]);
    for (rule, verdict) in aligned(rules).iter().zip(&shown) {
        let (style, counts) = counts(verdict);
        out.line(format!("  {rule}{}", out.paint(style, &counts)));
    }
    if !passed.is_empty() {
        out.line(format!(
            "  {}",
            out.paint(GOOD, &format!("{} all passed", counted(passed.len(), "verdict column")))
        ));
    }
}

fn failure(failure: &Failure, out: &mut Output) {
    out.line(format!("  {}", out.paint(BAD.bold(), &failure.message)));
    failure.whereabouts().into_iter().for_each(|sentence| out.line(format!("    {sentence}")));
    let columns = &failure.sample.columns;
    // The columns at fault, and as many of the first as fit beside them.
    let room = MOST_SAMPLE_COLUMNS.saturating_sub(failure.columns.len());
    let shown =
        || (0..columns.len()).filter(|&at| at < room || failure.columns.contains(&columns[at]));
    // What a row broke comes first, where a narrow terminal cannot push it out of sight.
    let notes = Vec::from_iter((0..failure.sample.rows.len()).map(|row| failure.sample.note(row)));
    let title = notes.iter().any(Option::is_some).then_some("");
    let header =
        title.into_iter().chain(shown().map(|at| columns[at].as_str())).collect::<Vec<_>>();
    let rows = failure.sample.rows.iter().zip(&notes).map(|(row, note)| {
        note.as_deref()
            .into_iter()
            .chain(shown().map(|at| row[at].as_deref().unwrap_or("null")))
            .collect()
    });
    for (at, line) in aligned([header].into_iter().chain(rows)).iter().enumerate() {
        if !failure.sample.rows.is_empty() {
            out.line(format!(
                "    {}",
                out.paint(if at == 0 { FAINT } else { Style::new() }, line.trim_end())
            ));
        }
    }
}

pub(crate) fn expectations(results: &[&ExpectationResult], out: &mut Output) {
    for (title, result) in aligned(results.iter().map(|it| [it.title()])).iter().zip(results) {
        let style = match (result.status, result.criticality) {
            (Status::Passed, _) if !result.judged => DOUBT,
            (Status::Passed, _) => GOOD,
            (Status::Skipped, _) | (Status::Failed, Criticality::Warning) => DOUBT,
            _ => BAD,
        };
        out.line(format!("  {title}{}", out.paint(style, &result.verdict())));
        let anomalies = result.anomalies.iter().take(MOST_ANOMALIES).map(ToString::to_string);
        let more = result
            .anomalies
            .len()
            .checked_sub(MOST_ANOMALIES + 1)
            .map(|more| format!("and {} more", more + 1));
        result
            .whereabouts()
            .into_iter()
            .chain(anomalies)
            .chain(more)
            .for_each(|sentence| out.line(format!("    {sentence}")));
        if result.status == Status::Failed && !result.anomalies.is_empty() {
            let hint = format!("If the change is real, run once with `--accept {}`", result.table);
            out.line(format!("    {}", out.paint(FAINT, &hint)));
        }
        if result.status == Status::Failed
            && !result.examples.is_empty()
            && result.anomalies.is_empty()
        {
            out.line(format!(
                "    {}",
                out.paint(FAINT, &format!("such as {}", result.examples.join("; ")))
            ));
        }
    }
}

fn ending(report: &Report, commits: bool) -> (Style, String) {
    let seconds = format!("in {:.1} s", report.seconds);
    match (report.outcome, report.version) {
        (Outcome::Passed, None) if !commits => {
            (GOOD, format!("Passed {seconds}; nothing was committed"))
        }
        (Outcome::Passed, version) => {
            let done = match version {
                Some(version) => format!(
                    "Committed version {version}: {} {seconds}",
                    counted(report.written.len(), "table")
                ),
                None => format!("Passed {seconds}; nothing was new"),
            };
            match report.subscribers.iter().filter(|it| !it.delivered).count() {
                0 => (GOOD, done),
                lost => (DOUBT, format!("{done}; {} not delivered", counted(lost, "subscriber"))),
            }
        }
        (Outcome::Failed, _) if has_failed_check(report) => {
            (BAD, format!("Failed {seconds}; nothing was committed"))
        }
        (Outcome::Failed, _) => {
            let codes = codes(&report.failed_on);
            (BAD, format!("Failed on warnings ({codes}) {seconds}; nothing was committed"))
        }
        (Outcome::Error, _) => (BAD, "Stopped by an error".into()),
    }
}
