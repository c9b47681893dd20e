use tablegate_core::{Alert, Outcome, Report, Sample};

/// Slack cuts a long text, and nobody reads one. The report holds the rest.
const MOST_LISTED: usize = 50;
const LONGEST_SUBJECT: usize = 120;
const LONGEST_CELL: usize = 60;

/// An alert in words.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// One line, with no control characters.
    pub subject: String,
    /// What failed, the samples, and the objects downstream with their owners.
    pub text: String,
}

/// How much a message tells, for a channel that limits its length.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub(crate) longest_line: usize,
    pub(crate) has_samples: bool,
}

impl Detail {
    pub(crate) const FULL: Self = Self { longest_line: usize::MAX, has_samples: true };
}

/// Words what one owner is told about a run.
pub fn message(report: &Report, alert: &Alert) -> Message {
    message_with(report, alert, Detail::FULL)
}

pub(crate) fn message_with(report: &Report, alert: &Alert, detail: Detail) -> Message {
    let checks = match alert.failures.len() {
        1 => "1 check failed".to_owned(),
        count => format!("{count} checks failed"),
    };
    let subject = match alert.failures.first() {
        Some(first) => format!("[tablegate] {checks}: {}", first.message),
        None => format!("[tablegate] {checks}"),
    };
    let outcome = match (report.version, report.outcome) {
        (Some(version), _) => format!("Version {version} was committed."),
        (None, Outcome::Passed) => "The run passed and made no new version.".to_owned(),
        (None, _) => "Nothing was committed.".to_owned(),
    };
    let mut lines = vec![format!("{checks} on data that {} owns. {outcome}", alert.owner)];
    list(&mut lines, &alert.failures, |failure| {
        let sample = rows(&failure.sample).filter(move |_| detail.has_samples);
        [String::new(), format!("* {}", failure.message)]
            .into_iter()
            .chain(failure.whereabouts().map(|it| format!("  {it}")))
            .chain(sample)
    });
    if !alert.downstream.is_empty() {
        lines.extend([String::new(), "Downstream:".to_owned()]);
    }
    list(&mut lines, &alert.downstream, |name| match alert.downstream_owners.get(name) {
        Some(owner) => [format!("  {name} ({owner})")],
        None => [format!("  {name}")],
    });
    let started = report.started_at.format("%Y-%m-%d %H:%M:%S UTC");
    lines.extend([
        String::new(),
        format!("Run {} for {}, started {started}", report.run_id, report.today),
    ]);
    let text = lines.iter().map(|line| one_line(line, detail.longest_line) + "\n").collect();
    Message { subject: one_line(&subject, LONGEST_SUBJECT), text }
}

fn list<'a, T, I>(lines: &mut Vec<String>, items: &'a [T], describe: impl Fn(&'a T) -> I)
where
    I: IntoIterator<Item = String>,
{
    lines.extend(items.iter().take(MOST_LISTED).flat_map(describe));
    if items.len() > MOST_LISTED {
        lines.push(format!("  and {} more", items.len() - MOST_LISTED));
    }
}

/// A line for each row. Naming every cell keeps it readable in a proportional font.
fn rows(sample: &Sample) -> impl Iterator<Item = String> {
    sample.rows.iter().enumerate().map(|(at, row)| {
        let cells = sample.columns.iter().zip(row).map(|(column, cell)| {
            format!("{column}: {}", one_line(cell.as_deref().unwrap_or("null"), LONGEST_CELL))
        });
        let note = sample.note(at).map(|note| one_line(&note, usize::MAX));
        format!("    {}", Vec::from_iter(note.into_iter().chain(cells)).join(" | "))
    })
}

/// Spells out line breaks and other control characters, and cuts what is too long.
fn one_line(text: &str, longest: usize) -> String {
    let mut line = String::new();
    for (count, c) in text.chars().enumerate() {
        match c {
            _ if count == longest => return line + "...",
            _ if c.is_control() => line.extend(c.escape_debug()),
            _ => line.push(c),
        }
    }
    line
}
