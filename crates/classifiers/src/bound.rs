//! A rule that is ready to judge the batches of one table.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, UInt8Type};
use tablegate_core::{Error, Result, VerdictReport};

use crate::bind::convert;
use crate::dictionary::Dictionaries;
use crate::kernel::Kernel;
use crate::kind::value_type;
use crate::row::RowEvaluator;
use crate::text::TextReader;
use crate::{ColumnPath, Counts, Verdicts};

/// What the verdicts of one classifier have in common.
pub(crate) struct About {
    pub(crate) classifier: String,
    pub(crate) settings: String,
    pub(crate) tags: Vec<String>,
    pub(crate) prefix_len: usize,
    pub(crate) fails_on_wrong_value: bool,
}

/// A rule bound to one column, or to the several that it judges together. Threads can share it.
pub struct BoundVerdict {
    pub(crate) name: String,
    /// The positions of the columns that it reads: at least one.
    pub(crate) inputs: Vec<usize>,
    pub(crate) column_name: String,
    pub(crate) caveat: Option<String>,
    pub(crate) about: Arc<About>,
    pub(crate) evaluator: Evaluator,
}

pub(crate) enum Evaluator {
    Column(Box<ColumnEvaluator>),
    Row(RowEvaluator),
    /// The engine works out the verdicts on a key, and supplies their codes.
    Supplied,
}

impl BoundVerdict {
    /// The verdict column's name, with its prefix.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The verdict column's name without its prefix.
    pub fn bare_name(&self) -> &str {
        &self.name[self.about.prefix_len..]
    }

    /// The judged column's position in the schema.
    pub fn column_index(&self) -> usize {
        self.inputs[0]
    }

    /// The positions of all the columns that it reads, beginning with that one.
    pub fn column_indices(&self) -> &[usize] {
        &self.inputs
    }

    /// Whether it is one verdict on its columns together, as [`Classifier::judges_rows`] says.
    ///
    /// [`Classifier::judges_rows`]: crate::Classifier::judges_rows
    pub fn judges_rows(&self) -> bool {
        !matches!(self.evaluator, Evaluator::Column(_))
    }

    /// Whether it is a verdict on a key, whose codes the engine supplies.
    #[doc(hidden)]
    pub fn is_supplied(&self) -> bool {
        matches!(self.evaluator, Evaluator::Supplied)
    }

    /// The judged column as the table spells it, or a path into it such as `items[].qty`.
    pub fn column_name(&self) -> &str {
        &self.column_name
    }

    /// The classifier's name, such as `is_between`.
    pub fn classifier(&self) -> &str {
        &self.about.classifier
    }

    /// The rule in a few words, as warnings name it: `is_positive amount`.
    pub fn rule(&self) -> String {
        let subject = if self.judges_rows() { self.bare_name() } else { self.column_name() };
        format!("{} {subject}", self.classifier())
    }

    /// The classifier's settings in a few words, such as `0..10000`. They may be empty.
    pub fn settings(&self) -> &str {
        &self.about.settings
    }

    /// The classifier's tags.
    pub fn tags(&self) -> &[String] {
        &self.about.tags
    }

    /// A categorizer's upper edge of each bin, from bin 0.
    pub fn bin_edges(&self) -> Option<&[f64]> {
        let Evaluator::Column(column) = &self.evaluator else { return None };
        column.kernel.bin_edges.as_deref()
    }

    /// Whether a cell that cannot be evaluated stops the transaction.
    pub fn fails_on_wrong_value(&self) -> bool {
        self.about.fails_on_wrong_value
    }

    /// A warning's text, if no cell can be evaluated because the type cannot take a literal.
    pub fn caveat(&self) -> Option<&str> {
        self.caveat.as_deref()
    }

    /// Judges an array of the bound column's type, in any layout: plain, as a dictionary or in
    /// runs, and for text with any kind of offsets or views.
    ///
    /// A rule on `items[].qty` takes the array of `items`, and gives one verdict for each row.
    pub fn judge(&self, array: &dyn Array) -> Result<Verdicts> {
        self.judge_by(array, None)
    }

    /// As [`judge`](Self::judge), for a column of a batch. The files of one source may write their
    /// numbers and dates differently, and a batch's field tells how its own file does.
    pub fn judge_field(&self, field: &Field, array: &dyn Array) -> Result<Verdicts> {
        self.judge_by(array, Some(field))
    }

    /// Judges a batch that has the columns of the bound schema, in any layout. This is the only way
    /// to judge by a [`RowClassifier`](crate::RowClassifier).
    pub fn judge_batch(&self, batch: &RecordBatch) -> Result<Verdicts> {
        if self.inputs.iter().any(|&at| at >= batch.num_columns()) {
            return Err(self.blame(Error::compute("a batch lacks a column of the bound schema")));
        }
        let at = self.column_index();
        match &self.evaluator {
            Evaluator::Row(row) => row.judge(batch).map_err(|error| self.blame(error)),
            _ => self.judge_field(batch.schema_ref().field(at), batch.column(at)),
        }
    }

    fn judge_by(&self, array: &dyn Array, field: Option<&Field>) -> Result<Verdicts> {
        let verdicts = match (&self.evaluator, array.as_primitive_opt::<UInt8Type>()) {
            (Evaluator::Column(column), _) => match &column.path {
                None => column.judge(array, field),
                Some(path) => {
                    let inside = path.values(array)?;
                    column.judge(inside.values(), None).map(|it| inside.per_row(it))
                }
            },
            (Evaluator::Supplied, Some(codes)) => Ok(Verdicts::from_codes(codes.values())),
            _ => Err(Error::compute("it judges whole rows, so it needs a batch and not an array")),
        };
        verdicts.map_err(|error| self.blame(error))
    }

    fn blame(&self, error: Error) -> Error {
        error.context(format_args!("`{}` on `{}`", self.classifier(), self.column_name))
    }

    /// This verdict's row of the summary.
    pub fn report(&self, counts: &Counts) -> VerdictReport {
        let mut report = counts.report(self.bin_edges());
        report.column_name = self.column_name.clone();
        report.classifier = self.about.classifier.clone();
        report.settings = self.about.settings.clone();
        report.tags = self.about.tags.clone();
        report
    }
}

/// A kernel, and what brings a column's values to it.
pub(crate) struct ColumnEvaluator {
    /// The way to the values that it judges, if they are inside its column.
    pub(crate) path: Option<ColumnPath>,
    pub(crate) value_type: DataType,
    pub(crate) reader: Option<TextReader>,
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) dictionaries: Dictionaries,
}

impl ColumnEvaluator {
    fn judge(&self, array: &dyn Array, field: Option<&Field>) -> Result<Verdicts> {
        check_type(&self.value_type, array)?;
        match &self.reader {
            Some(reader) => reader.judge(array, field, &self.kernel),
            None => self.judge_layout(array),
        }
    }

    fn judge_layout(&self, array: &dyn Array) -> Result<Verdicts> {
        if let Some(dictionary) = array.as_any_dictionary_opt() {
            let judge_entries = |entries: &dyn Array| self.judge_layout(entries);
            self.dictionaries.judge(dictionary, self.kernel.null_code, judge_entries)
        } else if let DataType::RunEndEncoded(_, values) = array.data_type() {
            self.judge_layout(&convert(array, values.data_type())?)
        } else {
            (self.kernel.run)(array)
        }
    }
}

/// Refuses an array whose values are not of the bound type, whatever its layout.
pub(crate) fn check_type(bound: &DataType, array: &dyn Array) -> Result<()> {
    let found = value_type(array.data_type());
    if bound.equals_datatype(found) || (bound.is_string() && found.is_string()) {
        return Ok(());
    }
    Err(Error::compute(format!("the rule was bound to {bound}, but a batch holds {found}")))
}

impl fmt::Debug for BoundVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoundVerdict")
            .field("name", &self.name)
            .field("column_name", &self.column_name)
            .field("classifier", &self.about.classifier)
            .field("settings", &self.about.settings)
            .finish_non_exhaustive()
    }
}
