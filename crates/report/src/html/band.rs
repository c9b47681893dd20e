//! An anomalous metric's history, with the band that it left.

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::NaiveDate;
use tablegate_core::Anomaly;

/// The top and the bottom of the plot, in pixels.
const PLOT: (f64, f64) = (8.0, 88.0);
/// Values that span more than this factor are drawn on a log scale.
const WIDEST_LINEAR: f64 = 20.0;

#[derive(Template)]
#[template(path = "band.html", whitespace = "suppress")]
pub(super) struct BandChart {
    title: String,
    note: String,
    /// The top of the band and its height, in pixels.
    band: (f64, f64),
    /// Each batch at a percentage of the width and a pixel of the height, with its tip. The anomaly is last.
    points: Vec<(f64, f64, String)>,
    days: [NaiveDate; 2],
}

impl HtmlSafe for BandChart {}

impl BandChart {
    pub(super) fn new(anomaly: &Anomaly, today: NaiveDate) -> Option<Self> {
        let (value, low, high, first) =
            (anomaly.value?, anomaly.low?, anomaly.high?, anomaly.history.first()?.0);
        let batches = || anomaly.history.iter().copied().chain([(today, value)]);
        let values = || batches().map(|it| it.1).chain([low, high]);
        let (least, most) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
        let is_log = least > 0.0 && most > WIDEST_LINEAR * least;
        let scaled = |value: f64| if is_log { value.ln() } else { value };
        let y = |value| {
            PLOT.1
                - (PLOT.1 - PLOT.0) * (scaled(value) - scaled(least))
                    / (scaled(most) - scaled(least))
        };
        let step = 96.0 / anomaly.history.len() as f64;
        let point = |((day, value), at): (_, u32)| {
            (2.0 + step * f64::from(at), y(value), format!("{day}: {}", anomaly.format(value)))
        };
        let [value, least, most] = [value, low, high].map(|it| anomaly.format(it));
        Some(Self {
            title: anomaly.title(),
            note: format!(
                "{value}; the band is {least} to {most}{}",
                if is_log { ", on a log scale" } else { "" }
            ),
            band: (y(high), (y(low) - y(high)).max(1.0)),
            points: batches().zip(0..).map(point).collect(),
            days: [first, today],
        })
    }
}
