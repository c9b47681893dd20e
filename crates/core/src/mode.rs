use serde::{Deserialize, Serialize};

/// What a run does with the rows that a table already has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// The run's rows take their place.
    #[default]
    Replace,
    /// The run's rows go after them.
    Append,
}
