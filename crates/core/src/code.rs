//! The stable names of warnings and errors.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, ErrorKind};

/// What carries a code, and so whether `fail_on` can name it.
#[derive(Clone, Copy, PartialEq)]
enum Carrier {
    /// A warning of a run, which `fail_on: [warning]` covers.
    Warning,
    /// A warning of a run that fails it only when `fail_on` names its code.
    Notice,
    /// An error, or a remark that comes outside a run or after its commit.
    Other,
}

macro_rules! codes {
    ($($carrier:ident { $($(#[doc = $doc:literal])+ $variant:ident = $name:literal,)+ })+) => {
        /// The stable name of a warning or an error. Wording may change between releases, and a
        /// code does not.
        ///
        /// ```
        /// use tablegate_core::Code;
        ///
        /// assert_eq!("unchecked".parse(), Ok(Code::Unchecked));
        /// assert_eq!(Code::DoubtfulInput.to_string(), "doubtful_input");
        /// ```
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($($(#[doc = $doc])+ $variant,)+)+
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$($(Self::$variant,)+)+];

            /// The name as it is written in project files, in JSON and in the terminal.
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$variant => $name,)+)+
                }
            }

            fn carrier(self) -> Carrier {
                match self {
                    $($(Self::$variant)|+ => Carrier::$carrier,)+
                }
            }
        }
    };
}

codes! {
    Warning {
        /// A rule did not judge a column or a cell that it was meant to judge.
        Unchecked = "unchecked",
        /// A file may have been misread. It is an error where no reading is safe.
        DoubtfulInput = "doubtful_input",
        /// A check on history has too little of it.
        NoHistory = "no_history",
        /// Some of a source's files lack a column, which is null in their rows.
        PartialColumn = "partial_column",
        /// A source left out a file or a sheet.
        SkippedInput = "skipped_input",
        /// `on_bad_file` set a file aside.
        RefusedFile = "refused_file",
        /// `on_bad_record` set records aside.
        BadRecords = "bad_records",
        /// An expectation whose criticality is `warning` failed. Its result tells of it.
        WarningExpectation = "warning_expectation",
        /// A table that was replaced at each run now appends, and starts from no rows.
        ModeChanged = "mode_changed",
        /// Something reads an object that is deprecated.
        Deprecated = "deprecated",
        /// The store holds a table that the project does not declare.
        UndeclaredTable = "undeclared_table",
        /// It was made with no code, by release 0.1.0 or by code outside Tablegate.
        Other = "other",
    }
    Notice {
        /// A threshold on a share holds only because of other rows than the bad ones' own.
        Diluted = "diluted",
        /// A file has the content of one that was taken under another name.
        RepeatedFile = "repeated_file",
        /// An appended table's rules or query differ from those of its last commit.
        RuleChanged = "rule_changed",
        /// A column is new, lost or wider than in the last commit.
        SchemaChanged = "schema_changed",
        /// The run would empty a table, or give up the rows that it has accumulated.
        RowsDropped = "rows_dropped",
    }
    Other {
        /// `init` or `import` made a choice that a person should review.
        NeedsReview = "needs_review",
        /// A run's record or its offending rows could not be written, or a record is damaged.
        RunNotRecorded = "run_not_recorded",
        /// A server of a cluster listens beyond this machine, with no authentication.
        NoAuthentication = "no_authentication",
        /// The project, a script or an argument is wrong.
        InvalidProject = "invalid_project",
        /// A rule or a query names a column that its table does not have.
        UnknownColumn = "unknown_column",
        /// An input is missing or cannot be read.
        UnreadableInput = "unreadable_input",
        /// A file holds nothing, not even a header.
        EmptyFile = "empty_file",
        /// A file has changed since it was taken, or while it was read.
        ChangedFile = "changed_file",
        /// The input lacks a column that its appended table has.
        LostColumn = "lost_column",
        /// A query or a function failed while it ran.
        ComputeFailed = "compute_failed",
        /// The query of an expectation could not be planned or run.
        NotEvaluated = "not_evaluated",
        /// A query needs more memory than it may use.
        OutOfMemory = "out_of_memory",
        /// The store cannot be read or written.
        StoreFailed = "store_failed",
        /// Another run committed a change to something that this run read or wrote.
        Conflict = "conflict",
        /// The run was told to stop.
        Interrupted = "interrupted",
        /// A subscriber or an alert was not delivered.
        NotDelivered = "not_delivered",
        /// A subscriber's destination holds rows or files that are not its own to replace.
        ForeignDestination = "foreign_destination",
        /// A cluster cannot be reached, has no fit executors, or lost one.
        ClusterFailed = "cluster_failed",
    }
}

impl Code {
    /// Whether a run can raise it as a warning before it commits, so that `fail_on` can name it.
    pub fn can_fail_run(self) -> bool {
        self.carrier() != Carrier::Other
    }

    /// Whether `fail_on: [warning]` covers it.
    pub(crate) fn is_plain_warning(self) -> bool {
        self.carrier() == Carrier::Warning
    }
}

#[expect(clippy::derivable_impls, reason = "the variants come from a macro")]
impl Default for Code {
    fn default() -> Self {
        Self::Other
    }
}

/// The code of an error that has no finer one.
impl From<ErrorKind> for Code {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Project => Self::InvalidProject,
            ErrorKind::Input => Self::UnreadableInput,
            ErrorKind::Compute => Self::ComputeFailed,
            ErrorKind::Store => Self::StoreFailed,
            ErrorKind::Conflict => Self::Conflict,
            ErrorKind::Interrupted => Self::Interrupted,
            ErrorKind::Delivery => Self::NotDelivered,
            ErrorKind::Cluster => Self::ClusterFailed,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Code {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|code| code.name() == name).ok_or_else(|| {
            Error::project(format!("`{name}` is not a code"))
                .with_nearest(name, Self::ALL.iter().map(|code| code.name()))
        })
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A run record of a later release may hold a code that this one does not know.
impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.parse().unwrap_or_default())
    }
}
