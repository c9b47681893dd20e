//! The words that Tablegate's crates share: names, literals, verdicts, thresholds, results and
//! errors. It knows neither Arrow nor DataFusion.

mod code;
mod comparisons;
mod error;
mod exit;
mod literal;
mod mode;
pub mod names;
mod number;
mod profile;
#[doc(hidden)]
pub mod reading;
mod results;
mod strictness;
mod threshold;
mod variables;
pub mod verdict;
mod warning;

pub use code::Code;
pub use comparisons::{Backtest, BacktestBatch, Diff, Discarded};
pub use error::{Error, ErrorKind, Place, Result};
pub use exit::ExitStatus;
pub use literal::Literal;
pub use mode::Mode;
pub use number::Number;
pub use profile::{Anomaly, Metrics, Profile, Segment};
pub use results::{
    Alert, Criticality, Delivery, DerivedTable, ErrorReport, ExpectationResult, Failure,
    KeptFailures, Outcome, Report, Sample, Status, TableReport, VerdictReport, counted, grouped,
};
pub use strictness::{FailOn, Strictness};
pub use threshold::{PercentThreshold, RowCountThreshold, Threshold};
pub use variables::{expand_variables, expand_variables_with};
pub use warning::Warning;
