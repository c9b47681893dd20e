//! Sums up one batch of rows, in memory that does not grow with their number.

use std::collections::BTreeMap;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_datafusion_err};
use serde::{Deserialize, Serialize};
use tablegate_core::{Metrics, Profile};

use crate::column::ColumnSummary;
use crate::groups::{Groups, hashes, value_type};
use crate::metric::{GEOMETRIC_MEAN, NULL_SHARE, ROW_COUNT, record, record_share};
use crate::sketch::{Distinct, Moments};

/// A column with more values than this in a batch does not divide it into segments.
const MOST_VALUES: usize = 64;
const MOST_DIMENSIONS: usize = 16;
/// Wide tables get fewer dimensions and segments, so that the work for a row stays bounded.
const MOST_PAIRS: usize = 1200;
const MOST_SEGMENTS: usize = 48;
const FEWEST_SEGMENT_ROWS: u64 = 20;
/// A larger segment is hardly other than the whole.
const LARGEST_SEGMENT: f64 = 0.95;

#[derive(Debug, Serialize, Deserialize)]
pub struct Profiler {
    rows: u64,
    distinct_rows: Distinct,
    columns: Vec<ColumnSummary>,
    dimensions: Vec<Dimension>,
}

/// A column whose values divide the batch into segments.
#[derive(Debug, Serialize, Deserialize)]
struct Dimension {
    column: usize,
    is_integer: bool,
    /// It is `None` once there have been too many.
    segments: Option<BTreeMap<String, SegmentSummary>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct SegmentSummary {
    rows: u64,
    /// The nulls of each column, and the moments of its numbers' sizes.
    columns: Vec<(u64, Moments)>,
}

impl Dimension {
    fn merge(&mut self, found: impl IntoIterator<Item = (String, SegmentSummary)>) {
        let Some(segments) = &mut self.segments else { return };
        for (value, other) in found {
            let own = segments
                .entry(value)
                .or_insert_with(|| SegmentSummary::new(0, other.columns.len()));
            own.rows += other.rows;
            for ((nulls, sizes), other) in own.columns.iter_mut().zip(&other.columns) {
                *nulls += other.0;
                sizes.merge(&other.1);
            }
        }
        self.segments.take_if(|segments| segments.len() > MOST_VALUES);
    }
}

impl SegmentSummary {
    fn new(rows: u64, columns: usize) -> Self {
        Self { rows, columns: vec![Default::default(); columns] }
    }
}

impl Profiler {
    pub fn new(types: &[DataType]) -> Self {
        let dimensions = types.iter().map(value_type).enumerate();
        let dimensions = dimensions
            .filter(|(_, it)| it.is_string() || it.is_integer() || **it == DataType::Boolean);
        let dimensions = dimensions.map(|(column, it)| Dimension {
            column,
            is_integer: it.is_integer(),
            segments: Some(BTreeMap::new()),
        });
        let mut dimensions: Vec<_> = dimensions.collect();
        // An integer is more often a quantity than a category.
        dimensions.sort_by_key(|it| it.is_integer);
        dimensions.truncate((MOST_PAIRS / types.len().max(1)).clamp(2, MOST_DIMENSIONS));
        Self {
            rows: 0,
            distinct_rows: Distinct::default(),
            columns: types.iter().map(ColumnSummary::new).collect(),
            dimensions,
        }
    }

    /// Adds rows, as one array for each column.
    pub fn add(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let rows = hashes(arrays)?;
        self.rows += rows.len() as u64;
        rows.into_iter().for_each(|hash| self.distinct_rows.0.update(hash));

        let mut divided = Vec::new();
        for dimension in self.dimensions.iter_mut().filter(|it| it.segments.is_some()) {
            let groups = Groups::of(&arrays[dimension.column])?;
            if dimension.segments.take_if(|_| groups.all.len() > MOST_VALUES).is_none() {
                let segments = Vec::from_iter(
                    groups.all.iter().map(|it| SegmentSummary::new(it.rows, arrays.len())),
                );
                divided.push((dimension, groups, segments));
            }
        }
        for (column, (summary, array)) in self.columns.iter_mut().zip(arrays).enumerate() {
            let sizes = match divided.iter().find(|(dimension, ..)| dimension.column == column) {
                Some((_, groups, _)) => summary.add(array, groups)?,
                None => summary.add(array, &Groups::of(array)?)?,
            };
            let nulls =
                array.logical_nulls().map(|valid| Vec::from_iter((!valid.inner()).set_indices()));
            for (_, groups, segments) in &mut divided {
                for at in nulls.iter().flatten().filter_map(|&row| groups.of_rows[row]) {
                    segments[at as usize].columns[column].0 += 1;
                }
                for (&size, at) in sizes.iter().zip(&groups.of_rows) {
                    if let Some(at) = at.filter(|_| !size.is_nan()) {
                        segments[at as usize].columns[column].1.add(size, 1);
                    }
                }
            }
        }
        for (dimension, groups, segments) in divided {
            dimension.merge(groups.labels(&arrays[dimension.column])?.into_iter().zip(segments));
        }
        Ok(())
    }

    /// Adds the rows of a profiler of the same columns.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.rows += other.rows;
        for (own, other) in self.dimensions.iter_mut().zip(other.dimensions) {
            match other.segments {
                Some(segments) => own.merge(segments),
                None => own.segments = None,
            }
        }
        self.columns
            .iter_mut()
            .zip(&other.columns)
            .try_for_each(|(own, other)| own.merge(other))?;
        self.distinct_rows.merge(&other.distinct_rows)
    }

    /// Its state, for another process of the same release.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        postcard::to_stdvec(self)
            .map_err(|it| exec_datafusion_err!("a profile cannot be sent: {it}"))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes)
            .map_err(|it| exec_datafusion_err!("a profile cannot be read: {it}"))
    }

    /// The metrics, with the columns under these names.
    pub fn profile(&self, names: &[String]) -> Profile {
        let (mut profile, mut of_rows) = (Profile::default(), Metrics::default());
        profile.rows = self.rows;
        record(&mut of_rows, ROW_COUNT, self.rows as f64, self.rows, 1.0);
        self.distinct_rows.record(&mut of_rows, self.rows);
        profile.parts.push(of_rows);
        for (name, summary) in names.iter().zip(&self.columns) {
            let mut metrics = summary.metrics();
            metrics.column = Some(name.clone());
            profile.parts.push(metrics);
        }

        let segments = self
            .dimensions
            .iter()
            .flat_map(|by| by.segments.iter().flatten().map(move |(value, it)| (by, value, it)));
        let is_telling = |rows| {
            rows >= FEWEST_SEGMENT_ROWS && (rows as f64) < LARGEST_SEGMENT * self.rows as f64
        };
        let mut segments: Vec<_> = segments.filter(|(.., it)| is_telling(it.rows)).collect();
        segments.sort_by_key(|(by, _, it)| (by.is_integer, std::cmp::Reverse(it.rows)));
        segments.truncate((MOST_PAIRS / names.len().max(1)).clamp(8, MOST_SEGMENTS));
        for (by, value, segment) in segments {
            let others =
                names.iter().zip(&segment.columns).filter(|(name, _)| **name != names[by.column]);
            for (name, (nulls, sizes)) in others {
                let mut metrics = Metrics::default();
                metrics.column = Some(name.clone());
                metrics.segment = Some([(names[by.column].clone(), value.clone())].into());
                record_share(&mut metrics, NULL_SHARE, *nulls, segment.rows);
                sizes.record(&mut metrics, GEOMETRIC_MEAN);
                profile.parts.push(metrics);
            }
        }
        profile
    }
}
