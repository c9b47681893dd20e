//! Totals of one verdict column.

use arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};
use tablegate_core::VerdictReport;
use tablegate_core::verdict::{MAX_BIN, NAN, NULL, OVERFLOW, UNDERFLOW};

use crate::Verdicts;
use crate::verdicts::Form;

/// How many rows got each verdict. Counts merge across batches, threads and machines.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    total: u64,
    passed: u64,
    nulls: u64,
    nans: u64,
    wrong_values: u64,
    underflow: u64,
    overflow: u64,
    /// From bin 0 to the last that holds a row.
    bins: Vec<u64>,
}

impl Counts {
    /// Counts one more batch.
    pub fn add(&mut self, verdicts: &Verdicts) {
        self.total += verdicts.len() as u64;
        match &verdicts.0 {
            Form::Boolean(bitmaps) => {
                let count = |bits: Option<&BooleanBuffer>| {
                    bits.map_or(0, |bits| bits.count_set_bits() as u64)
                };
                self.passed += count(Some(&bitmaps.pass));
                self.nulls += count(bitmaps.nulls.as_ref());
                self.nans += count(bitmaps.nans.as_ref());
                self.wrong_values += count(bitmaps.wrong.as_ref());
            }
            Form::Bins(codes, wrong) => {
                self.wrong_values += wrong.as_ref().map_or(0, |rows| rows.count_set_bits() as u64);
                let mut tally = [0_u64; 256];
                codes.iter().for_each(|&code| tally[usize::from(code)] += 1);
                self.nulls += tally[usize::from(NULL)];
                self.nans += tally[usize::from(NAN)];
                self.underflow += tally[usize::from(UNDERFLOW)];
                self.overflow += tally[usize::from(OVERFLOW)];
                self.add_bins(&tally[..=usize::from(MAX_BIN)]);
            }
        }
    }

    /// Adds the counts of other rows of the same verdict column.
    pub fn merge(&mut self, other: &Self) {
        self.total += other.total;
        self.passed += other.passed;
        self.nulls += other.nulls;
        self.nans += other.nans;
        self.wrong_values += other.wrong_values;
        self.underflow += other.underflow;
        self.overflow += other.overflow;
        self.add_bins(&other.bins);
    }

    /// The cells that could not be evaluated. They are among the nulls.
    pub fn wrong_values(&self) -> u64 {
        self.wrong_values
    }

    fn add_bins(&mut self, bins: &[u64]) {
        let used = bins.iter().rposition(|&rows| rows > 0).map_or(0, |last| last + 1);
        self.bins.resize(used.max(self.bins.len()), 0);
        self.bins.iter_mut().zip(bins).for_each(|(sum, rows)| *sum += rows);
    }

    /// The counts that apply to a categorizer with these edges, or else to a boolean classifier.
    pub(crate) fn report(&self, bin_edges: Option<&[f64]>) -> VerdictReport {
        let mut report = VerdictReport::default();
        report.total = self.total;
        report.nulls = self.nulls;
        report.nans = self.nans;
        if let Some(edges) = bin_edges {
            let mut bins = self.bins.clone();
            bins.resize(edges.len(), 0);
            report.underflow = Some(self.underflow);
            report.overflow = Some(self.overflow);
            report.bin_counts = Some(bins);
            report.bin_edges = Some(edges.to_vec());
        } else {
            report.passed = Some(self.passed);
            report.failed = Some(self.total.saturating_sub(self.passed + self.nulls + self.nans));
        }
        report
    }
}
