//! Bar charts. Their coordinates are percentages, so they fit any width and their text keeps its size.

use askama::Template;
use askama::filters::HtmlSafe;
use tablegate_core::{Report, VerdictReport, grouped};

use super::state::State;
use super::text::{counted, edge};

/// The height of a bar of nothing, and the least of any other, as a share of the chart's.
const FLOORS: (f64, f64) = (0.015, 0.05);
const WIDEST_RUN: f64 = 5.0;

#[derive(Template)]
#[template(path = "chart.html", whitespace = "suppress")]
pub(super) struct Chart {
    title: String,
    note: String,
    bars: Vec<Bar>,
    /// Labels, each at a percentage of the width.
    ticks: Vec<(f64, String)>,
    /// In pixels.
    height: f64,
    /// The value that fills the height, unless a bar has a greater one.
    ceiling: f64,
    /// The most that a bar takes of the width, as a percentage.
    widest: f64,
}

impl HtmlSafe for Chart {}

pub(super) struct Bar {
    /// `None` where nothing was measured, which must not look like zero.
    value: Option<f64>,
    class: &'static str,
    tip: String,
}

/// A bar, with `x` and `width` as percentages and the others in pixels.
struct Placed<'a> {
    bar: &'a Bar,
    x: f64,
    width: f64,
    y: f64,
    height: f64,
}

impl Bar {
    pub(super) fn new(value: Option<f64>, state: State, tip: String) -> Self {
        Self { value, class: if value.is_some() { state.tone() } else { "gap" }, tip }
    }
}

impl Chart {
    /// A bar for each of `runs`, which are the last of `all`. One run makes no history.
    pub(super) fn over_runs(
        title: &str,
        note: String,
        runs: Vec<&Report>,
        all: usize,
        bars: Vec<Bar>,
    ) -> Option<Self> {
        let [first, .., last] = runs[..] else { return None };
        let part = (runs.len() < all).then(|| format!("the last {} of ", runs.len()));
        let title = format!("{title} in {}{}", part.unwrap_or_default(), counted(all, "run"));
        // A date goes under the middle of its bar, unless it would then be cut off.
        let inset = Some(50.0 / runs.len() as f64).filter(|&it| it > 10.0).unwrap_or(0.0);
        let ticks = vec![(inset, first.today.to_string()), (100.0 - inset, last.today.to_string())];
        Some(Self { title, note, bars, ticks, height: 72.0, ceiling: 0.0, widest: WIDEST_RUN })
    }

    /// Keeps small values from filling the height.
    pub(super) fn at_least(self, ceiling: f64) -> Self {
        Self { ceiling, ..self }
    }

    /// For bars whose values are [heights](State::height).
    pub(super) fn low(self) -> Self {
        Self { height: 28.0, ceiling: 1.0, ..self }
    }

    pub(super) fn histogram(verdict: &VerdictReport) -> Option<Self> {
        let (counts, edges) = verdict.bin_counts.as_ref().zip(verdict.bin_edges.as_ref())?;
        let (least, most) = (edge(*edges.first()?), edge(*edges.last()?));
        let bar = |rows: u64, class, place: String| Bar {
            value: Some(rows as f64),
            class,
            tip: format!("{place}: {}", counted(rows, "row")),
        };
        // Bin 0 holds only the minimum, and only on request.
        let first = usize::from(counts.first() == Some(&0));
        let bins = counts.iter().zip(edges).enumerate().skip(first);
        let bins =
            bins.map(|(at, (&rows, &to))| bar(rows, "bin", format!("bin {at}, to {}", edge(to))));
        let outside =
            |rows: Option<u64>, place| Some(bar(rows.filter(|&it| it > 0)?, "out", place));
        let under = outside(verdict.underflow, format!("below {least}"));
        let over = outside(verdict.overflow, format!("above {most}"));
        let before = usize::from(under.is_some()) + 1 - first;
        let bars: Vec<_> = under.into_iter().chain(bins).chain(over).collect();

        let last = edges.len() - 1;
        let mut labelled: Vec<_> = match last {
            ..=5 => (0..=last).collect(),
            _ => (0..=4).map(|quarter| last * quarter / 4).collect(),
        };
        if labelled.iter().any(|&at| edge(edges[at]).len() > 6) {
            labelled = vec![0, last];
        }
        let tick =
            |at: usize| (100.0 * (before + at) as f64 / bars.len().max(1) as f64, edge(edges[at]));
        let counts = [
            (Some(counts.iter().sum()), "in bins"),
            (verdict.underflow, "below"),
            (verdict.overflow, "above"),
            (Some(verdict.nulls), "null"),
            (Some(verdict.nans), "NaN"),
        ];
        Some(Self {
            title: format!("{} {}", verdict.column_name, verdict.settings),
            note: tally(counts).unwrap_or_else(|| "no rows".into()),
            ticks: labelled.into_iter().map(tick).collect(),
            bars,
            height: 96.0,
            ceiling: 0.0,
            widest: 100.0,
        })
    }

    fn placed(&self) -> impl Iterator<Item = Placed<'_>> {
        let ceiling = self.bars.iter().filter_map(|bar| bar.value).fold(self.ceiling, f64::max);
        let slot = 100.0 / self.bars.len() as f64;
        let width = (slot * if self.widest > WIDEST_RUN { 0.94 } else { 0.76 }).min(self.widest);
        self.bars.iter().zip(0_u32..).map(move |(bar, at)| {
            let share = match bar.value {
                None => 1.0,
                Some(0.0) => FLOORS.0,
                Some(value) => (value / ceiling).max(FLOORS.1),
            };
            let (x, height) = (slot * (f64::from(at) + 0.5) - width / 2.0, share * self.height);
            Placed { bar, x, width, y: self.height - height, height }
        })
    }

    fn alignment(x: &f64) -> &'static str {
        match x {
            ..8.0 => "start",
            92.0.. => "end",
            _ => "middle",
        }
    }
}

/// The counts that are not zero, in words.
pub(super) fn tally<const N: usize>(counts: [(Option<u64>, &str); N]) -> Option<String> {
    let said = counts.into_iter().filter_map(|(count, word)| {
        Some(format!("{} {word}", grouped(count.filter(|&count| count > 0)?)))
    });
    said.reduce(|all, next| format!("{all} · {next}"))
}
