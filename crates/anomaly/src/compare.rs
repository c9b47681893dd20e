//! Holds a batch's profile against those of earlier batches.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::NaiveDate;
use tablegate_core::{Anomaly, Metrics, Profile, Segment};

use crate::band::{Band, Critical, Point, median};
use crate::metric::{
    DISTINCT_SHARE, FREQUENT_VALUES, GEOMETRIC_MEAN, NULL_SHARE, ROW_COUNT, Scale, rounded,
};

/// Segments are many and small, so they must change more than a whole column: three times the least
/// change, and a quarter more than their history allows.
const SEGMENT_CAUTION: (f64, f64) = (3.0, 1.25);
/// A counter of days goes up this far over a weekend.
const LONGEST_STEP: f64 = 3.0;
const MOST_HISTORIES: usize = 12;

#[derive(Debug, Default)]
pub struct Comparison {
    /// The worst first.
    pub anomalies: Vec<Anomaly>,
    /// The columns that too few of the earlier batches have.
    pub new_columns: Vec<String>,
}

struct Found {
    anomaly: Anomaly,
    /// How many times the band's reach it lies from the centre.
    severity: f64,
    /// How much of the change it accounts for, which is greatest in the segment that holds it.
    explained: f64,
}

/// `earlier` is oldest first. A metric is compared if `min_runs` of them have it. At most the share
/// `false_alarms` of ordinary batches has any anomaly.
pub fn compare(
    (day, profile): (NaiveDate, &Profile),
    earlier: &[(NaiveDate, &Profile)],
    min_runs: usize,
    false_alarms: f64,
) -> Comparison {
    let mut past = HashMap::<_, Vec<_>>::new();
    for (day, part) in earlier.iter().flat_map(|(day, it)| it.parts.iter().map(|part| (*day, part)))
    {
        past.entry((&part.column, &part.segment)).or_default().push((day, part));
    }
    let chance =
        false_alarms / profile.parts.iter().map(|it| it.values.len()).sum::<usize>().max(1) as f64;
    let (mut comparison, mut criticals, mut found) =
        (Comparison::default(), HashMap::new(), BTreeMap::<_, Found>::new());
    let last = earlier.last().map_or(&[][..], |(_, it)| &it.parts);
    let counters = BTreeSet::from_iter(
        profile.parts.iter().filter(|part| counts_on(part, last)).map(|part| &part.column),
    );
    for part in &profile.parts {
        let past = past.get(&(&part.column, &part.segment)).map_or(&[][..], Vec::as_slice);
        for metric in part
            .values
            .keys()
            .filter(|it| it.ends_with("_share") || !counters.contains(&part.column))
        {
            let past = Vec::from_iter(
                past.iter().copied().filter(|(_, it)| it.values.contains_key(metric)),
            );
            if past.len() < min_runs {
                comparison.new_columns.extend(
                    part.column.clone().filter(|_| metric == NULL_SHARE && part.segment.is_none()),
                );
                continue;
            }
            let critical =
                *criticals.entry(past.len()).or_insert_with(|| Critical::new(chance, past.len()));
            if let Some(own) = judge(metric, (day, part), &past, critical)
                && found
                    .get(&(&part.column, metric))
                    .is_none_or(|other| other.explained < own.explained)
            {
                found.insert((&part.column, metric), own);
            }
        }
    }
    comparison.anomalies = worst_first(found.into_values().collect());
    comparison
}

/// Whether a column has one whole number in each batch, which has just gone up by a step or begun
/// again, as a month does. Its history may be too short to have seen that happen.
fn counts_on(now: &Metrics, last: &[Metrics]) -> bool {
    let only_value = |metrics: &Metrics| {
        let &(value, _, deviation) =
            metrics.values.get(GEOMETRIC_MEAN).filter(|_| metrics.segment.is_none())?;
        (deviation < 1e-4 && value.fract() == 0.0).then_some(value)
    };
    let before = || only_value(last.iter().find(|it| it.column == now.column)?);
    let steps = only_value(now).and_then(|now| Some((before()?, now)));
    steps.is_some_and(|(before, now)| {
        (1.0..=LONGEST_STEP).contains(&(now - before))
            || now <= LONGEST_STEP && (4.0..=366.0).contains(&before)
    })
}

/// The columns by their worst anomaly. Within one, an anomaly that says where the change lies comes first.
fn worst_first(mut found: Vec<Found>) -> Vec<Anomaly> {
    found.sort_by(|a, b| b.severity.total_cmp(&a.severity));
    let mut ranks = HashMap::new();
    for (at, it) in found.iter().enumerate() {
        ranks.entry(it.anomaly.column.clone()).or_insert(at);
    }
    let mut anomalies = Vec::from_iter(found.into_iter().map(|it| it.anomaly));
    anomalies.sort_by_key(|it| {
        (ranks[&it.column], it.segment.is_none() || it.metric == FREQUENT_VALUES)
    });
    anomalies.iter_mut().skip(MOST_HISTORIES).for_each(|it| it.history.clear());
    anomalies
}

fn judge(
    metric: &str,
    now: (NaiveDate, &Metrics),
    past: &[(NaiveDate, &Metrics)],
    critical: Critical,
) -> Option<Found> {
    let ((scale, least_change), part) = (Scale::of(metric), now.1);
    let usual = (metric == FREQUENT_VALUES).then(|| usual_shares(past));
    let point = |(day, metrics): (NaiveDate, &Metrics)| {
        let (value, count, deviation) = metrics.values[metric];
        let value =
            usual.as_ref().map_or(value, |usual| drift(metrics, usual).map_or(0.0, |it| it.0));
        // A row count is itself the size of its sample.
        let (count, deviation) =
            if metric == ROW_COUNT { (1.0, value.powf(-0.5)) } else { (count as f64, deviation) };
        Point { day, value: scale.apply(value), count, deviation }
    };
    let (now, earlier) = (point(now), Vec::from_iter(past.iter().copied().map(point)));
    let (times, caution) = if part.segment.is_some() { SEGMENT_CAUTION } else { (1.0, 1.0) };
    let mut band = Band::new(&earlier, now, critical, times * least_change, caution);
    if metric == DISTINCT_SHARE {
        // Values repeat more in a larger batch, and the more so the more of them repeat already.
        let ratio = now.count / band.usual_count;
        let slack = ratio
            .ln()
            .abs()
            .min(((-band.centre).exp() - 1.0) * (ratio - 1.0).max(ratio.ln().abs()));
        (band.below, band.above) =
            (band.below + slack, (band.above + slack).min(-band.centre + f64::EPSILON));
    } else if usual.is_some() {
        band.below = band.centre + f64::EPSILON;
    }
    let change = now.value - band.centre;
    let severity = change.abs() / if change < 0.0 { band.below } else { band.above };
    (severity > 1.0 + 1e-9).then(|| {
        let shown = |value| rounded(scale.invert(value));
        let drifted = usual.as_ref().and_then(|usual| drift(part, usual)).zip(part.column.clone());
        let mut anomaly = Anomaly::default();
        (anomaly.column, anomaly.metric) = (part.column.clone(), metric.to_owned());
        anomaly.segment = part
            .segment
            .clone()
            .or(drifted.map(|((_, value), column)| Segment::from([(column, value)])));
        anomaly.value = Some(shown(now.value));
        anomaly.low = Some(if usual.is_some() { 0.0 } else { shown(band.centre - band.below) });
        anomaly.high = Some(shown(band.centre + band.above));
        anomaly.history = earlier.iter().map(|it| (it.day, shown(it.value))).collect();
        Found { anomaly, severity, explained: change * change * now.count }
    })
}

/// The median share of each text that was frequent in any batch.
fn usual_shares<'a>(past: &[(NaiveDate, &'a Metrics)]) -> BTreeMap<&'a String, f64> {
    let texts = BTreeSet::from_iter(past.iter().flat_map(|(_, it)| it.frequent.keys()));
    let usual =
        |text| median(past.iter().map(|(_, it)| it.frequent.get(text).copied().unwrap_or(0.0)));
    texts.into_iter().map(|text| (text, usual(text))).filter(|(_, share)| *share > 0.0).collect()
}

/// The greatest difference between a text's share and its usual one, and that text.
fn drift(metrics: &Metrics, usual: &BTreeMap<&String, f64>) -> Option<(f64, String)> {
    let texts = metrics.frequent.keys().chain(usual.keys().copied());
    let change =
        |text| (metrics.frequent.get(text).unwrap_or(&0.0) - usual.get(text).unwrap_or(&0.0)).abs();
    texts
        .map(|text| (change(text), text))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(change, text)| (change, text.clone()))
}
