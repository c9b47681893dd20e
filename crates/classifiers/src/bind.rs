//! Where a classifier meets a schema.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use chrono_tz::Tz;
use tablegate_core::reading::{Certainty, Notation, Reading, ValueKind};
use tablegate_core::{Code, Error, Result, VerdictReport};

use crate::dictionary::Dictionaries;
use crate::family::Rule;
use crate::family::relational::{Relational, Test};
use crate::kernel::Kernel;
use crate::kind::{Kind, value_type};
use crate::nested::element_type;
use crate::text::{Needs, TextReader};
use crate::{Classifier, Column, ColumnPath, Counts, OnProblem, Registry, Verdicts};

/// What a classifier will judge in a table, and what it cannot.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Binding {
    /// A verdict for each column that will be judged, in the order declared.
    pub verdicts: Vec<BoundVerdict>,
    /// What will not be judged. None of it may be shown as passed.
    pub skipped: Vec<Skipped>,
}

/// A named column that is missing or of the wrong type, or a classifier that no column fits.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// The column, as the table spells it if it is there.
    pub column: Option<String>,
    /// The full name that its verdict would have had.
    pub verdict_name: Option<String>,
    /// The rule in a few words, such as `is_positive amount`.
    pub rule: String,
    /// What was skipped and why.
    pub message: String,
    /// Whether the classifier asks for the transaction to stop.
    pub fatal: bool,
}

impl Classifier {
    /// Validates the classifier, finds its columns and prepares a kernel for each.
    ///
    /// `satisfies`, `is_unique` and `references` have no kernel, and are an error.
    pub fn bind(&self, schema: &Schema, registry: &Registry) -> Result<Binding> {
        self.validate()?;
        if self.test().is_some() {
            let name = self.name();
            return Err(Error::project(format!("`{name}` needs a query engine to judge a row"))
                .with_help("run it in a `Project` of the `tablegate` crate")
                .about(name));
        }
        if let Rule::Custom(call) = &self.rule {
            registry.get(&call.name)?;
        }
        let mut binder = Binder {
            classifier: self,
            schema,
            registry,
            about: self.about(self.rule.family().describe()),
            kernels: HashMap::new(),
            binding: Binding::default(),
        };
        match &self.shared.columns.0 {
            Some(columns) => Error::all(columns.iter().filter_map(|c| binder.named(c).err()))?,
            None => binder.all_that_fit()?,
        }
        Ok(binder.binding)
    }

    /// Binds a rule that has a [`test`](Self::test) of these columns. Its one verdict judges the
    /// codes that the engine supplies, in place of a column.
    #[doc(hidden)]
    pub fn bind_supplied(&self, schema: &Schema, columns: &[&str]) -> Result<Binding> {
        let Some(rule) = self.rule.relational().filter(|_| !columns.is_empty()) else {
            return Err(self.blame(Error::project("it reads no column")));
        };
        let (mut binding, mut paths) = (Binding::default(), Vec::new());
        for &column in columns {
            let found = self.find(schema, column)?.and_then(|path| {
                let is_key = !matches!(rule.test, Test::Condition(_));
                match is_key && value_type(path.data_type()).is_nested() {
                    true => Err(self.wrong_type(path.field())),
                    false => Ok(path),
                }
            });
            match found {
                Ok(path) => paths.push(path),
                Err(skipped) => {
                    let verdict_name = Some(self.supplied_name(columns));
                    let rule = self.supplied_label(columns);
                    binding.skipped.push(Skipped { verdict_name, rule, ..skipped });
                }
            }
        }
        if binding.skipped.is_empty() {
            let names: Vec<_> = paths.iter().map(ColumnPath::name).collect();
            binding.verdicts.push(BoundVerdict {
                name: self.supplied_name(&names),
                column_name: names[0].to_owned(),
                inputs: paths.iter().map(ColumnPath::column_index).collect(),
                path: None,
                is_supplied: true,
                value_type: DataType::UInt8,
                caveat: None,
                reader: None,
                about: self.about(rule.describe_on(&names)),
                kernel: Arc::new(Relational::reader()),
                dictionaries: Dictionaries::default(),
            });
        }
        Ok(binding)
    }

    fn about(&self, settings: String) -> Arc<About> {
        Arc::new(About {
            classifier: self.name().to_owned(),
            settings,
            tags: self.tags().to_vec(),
            prefix_len: self.prefix().len(),
            fails_on_wrong_value: self.shared.on_wrong_value == OnProblem::Fail,
        })
    }

    /// What a name leads to, or why it is skipped.
    fn find(&self, schema: &Schema, column: &str) -> Result<Result<ColumnPath, Skipped>> {
        let missing = match ColumnPath::resolve(column, schema) {
            Ok(Some(path)) => return self.check_path(&path).map(|()| Ok(path)),
            Ok(None) => Error::project("the table has no such column")
                .with_nearest(column, schema.fields().iter().map(|field| field.name().as_str())),
            Err(error) if error.code() == Code::UnknownColumn => error,
            Err(ambiguous) => return Err(self.blame(ambiguous)),
        };
        let why = Vec::from_iter([missing.message()].into_iter().chain(missing.help())).join("; ");
        Ok(Err(self.skip(column, &why, self.shared.on_missing_column)))
    }

    fn wrong_type(&self, field: &Field) -> Skipped {
        let (found, takes) = (value_type(field.data_type()), self.rule.family().takes());
        let inside = match found {
            DataType::Struct(_) => format!("; name a field, as in `{}.field`", field.name()),
            list if element_type(list).is_some() => {
                format!("; `{}[]` is each of its elements", field.name())
            }
            _ => String::new(),
        };
        let found = if found.is_string() { "text".to_owned() } else { found.to_string() };
        let why = format!("the column is {found}, and the rule takes {takes}{inside}");
        self.skip(field.name(), &why, self.shared.on_wrong_type)
    }

    fn skip(&self, column: &str, why: &str, choice: OnProblem) -> Skipped {
        Skipped {
            message: format!("`{}` did not judge `{column}`: {why}", self.name()),
            verdict_name: None,
            rule: format!("{} {column}", self.name()),
            column: Some(column.to_owned()),
            fatal: choice == OnProblem::Fail,
        }
    }
}

struct Binder<'a> {
    classifier: &'a Classifier,
    schema: &'a Schema,
    registry: &'a Registry,
    about: Arc<About>,
    /// Columns of one type share a compiled pattern, a hashed set or a scale's edges.
    kernels: HashMap<DataType, Option<Arc<Kernel>>>,
    binding: Binding,
}

impl Binder<'_> {
    fn all_that_fit(&mut self) -> Result<()> {
        let family = self.classifier.rule.family();
        let mut fitting = HashMap::new();
        for (index, field) in self.schema.fields().iter().enumerate() {
            let kind = Kind::of(value_type(field.data_type()));
            let mut fits = |kind| *fitting.entry(kind).or_insert_with(|| family.fits(kind));
            let reading = reading(field).filter(|it| it.certainty == Certainty::Values);
            let reading = reading.filter(|it| it.kind.is_some_and(|kind| fits(kind.into())));
            if reading.is_some() || fits(kind) {
                self.add(&ColumnPath::whole(index, field), &field.name().into(), reading)?;
            }
        }
        if self.binding.verdicts.is_empty() {
            let message = format!("`{}` judged nothing: no column fits it", self.classifier.name());
            let rule = self.classifier.name().to_owned();
            let skipped = Skipped { column: None, verdict_name: None, rule, message, fatal: false };
            self.binding.skipped.push(skipped);
        }
        Ok(())
    }

    fn named(&mut self, column: &Column) -> Result<()> {
        let (classifier, mut column) = (self.classifier, column.clone());
        let skipped = match classifier.find(self.schema, &column.name)? {
            Ok(path) => {
                let field = path.field();
                column.name.clone_from(field.name());
                let is_strict = classifier.shared.on_wrong_type == OnProblem::Fail;
                let stops = is_strict && matches!(self.kernel(&DataType::Utf8), Ok(None));
                if self.add(&path, &column, reading(field).filter(|_| !stops))? {
                    return Ok(());
                }
                classifier.wrong_type(field)
            }
            Err(missing) => missing,
        };
        let verdict_name = Some(classifier.verdict_name(&column));
        self.binding.skipped.push(Skipped { verdict_name, ..skipped });
        Ok(())
    }

    /// Binds a column, and says whether its type is supported.
    fn add(
        &mut self,
        path: &ColumnPath,
        column: &Column,
        reading: Option<Reading>,
    ) -> Result<bool> {
        let value_type = value_type(path.data_type());
        let rule = self.classifier.name();
        let blame = |error: Error| error.context(format_args!("`{rule}` on `{}`", column.name));
        let reader = reading.map(|it| self.reader(it)).transpose().map_err(blame)?.flatten();
        let kernel =
            self.kernel(reader.as_ref().map_or(value_type, |it| &it.target)).map_err(blame)?;
        let Some(kernel) = kernel else { return Ok(false) };
        self.binding.verdicts.push(BoundVerdict {
            name: self.classifier.verdict_name(column),
            inputs: vec![path.column_index()],
            path: (!path.is_whole()).then(|| path.clone()),
            is_supplied: false,
            column_name: column.name.clone(),
            value_type: value_type.clone(),
            caveat: kernel
                .caveat
                .as_ref()
                .map(|why| format!("`{rule}` can evaluate no cell of `{}`: {why}", column.name)),
            about: Arc::clone(&self.about),
            reader,
            kernel,
            dictionaries: Dictionaries::default(),
        });
        Ok(true)
    }

    /// How the rule gets the values that a text column spells, or `None` if it has no use for them.
    fn reader(&mut self, reading: Reading) -> Result<Option<TextReader>> {
        let family = self.classifier.rule.family();
        for kind in reading.kind.map_or(ValueKind::ALL.to_vec(), |kind| vec![kind]) {
            let needs = match family.needs(kind.into(), reading.certainty) {
                Some(needs) => needs,
                None if matches!(self.kernel(&DataType::Utf8), Ok(None)) => Needs::Values,
                None => continue,
            };
            for target in needs.types(kind) {
                if self.kernel(&target)?.is_some() {
                    let (notation, zone) =
                        (reading.notation, self.registry.time_zone().unwrap_or(Tz::UTC));
                    return Ok(Some(TextReader { kind, needs, target, notation, zone }));
                }
            }
        }
        Ok(None)
    }

    fn kernel(&mut self, value_type: &DataType) -> Result<Option<Arc<Kernel>>> {
        if let Some(kernel) = self.kernels.get(value_type) {
            return Ok(kernel.clone());
        }
        let rule = &self.classifier.rule;
        let kernel = rule.family().kernel(value_type, self.registry)?;
        let kernel = kernel.map(|k| Arc::new(if rule.is_negated() { k.negated() } else { k }));
        self.kernels.insert(value_type.clone(), kernel.clone());
        Ok(kernel)
    }
}

/// What a column of text holds, if its source has told.
fn reading(field: &Field) -> Option<Reading> {
    Reading::of(field.metadata()).filter(|_| value_type(field.data_type()).is_string())
}

/// What the verdicts of one classifier have in common.
struct About {
    classifier: String,
    settings: String,
    tags: Vec<String>,
    prefix_len: usize,
    fails_on_wrong_value: bool,
}

/// A rule bound to one column. Threads can share it.
pub struct BoundVerdict {
    name: String,
    /// The positions of the columns that it reads: at least one.
    inputs: Vec<usize>,
    /// The way to the values that it judges, if they are inside its column.
    path: Option<ColumnPath>,
    is_supplied: bool,
    column_name: String,
    value_type: DataType,
    caveat: Option<String>,
    about: Arc<About>,
    reader: Option<TextReader>,
    kernel: Arc<Kernel>,
    dictionaries: Dictionaries,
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

    /// That, and the positions of the other columns that a supplied verdict is about.
    #[doc(hidden)]
    pub fn column_indices(&self) -> &[usize] {
        &self.inputs
    }

    /// Whether it comes from [`Classifier::bind_supplied`].
    #[doc(hidden)]
    pub fn is_supplied(&self) -> bool {
        self.is_supplied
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
        let subject = if self.is_supplied { self.bare_name() } else { self.column_name() };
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
        self.kernel.bin_edges.as_deref()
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
        let own = self.reader.as_ref().and_then(|reader| {
            reading(field)
                .filter(|it| it.kind == Some(reader.kind) && it.notation != Notation::Open)
        });
        self.judge_by(array, own.map(|it| it.notation).as_ref())
    }

    fn judge_by(&self, array: &dyn Array, notation: Option<&Notation>) -> Result<Verdicts> {
        let Some(path) = &self.path else { return self.judge_values(array, notation) };
        let inside = path.values(array)?;
        Ok(inside.per_row(self.judge_values(inside.values(), None)?))
    }

    fn judge_values(&self, array: &dyn Array, notation: Option<&Notation>) -> Result<Verdicts> {
        let (bound, found) = (&self.value_type, value_type(array.data_type()));
        let verdicts = if bound.equals_datatype(found) || (bound.is_string() && found.is_string()) {
            match &self.reader {
                Some(reader) => {
                    reader.judge(array, notation.unwrap_or(&reader.notation), &self.kernel)
                }
                None => self.judge_layout(array),
            }
        } else {
            Err(Error::compute(format!("the rule was bound to {bound}, but a batch holds {found}")))
        };
        verdicts.map_err(|error| {
            error.context(format_args!("`{}` on `{}`", self.classifier(), self.column_name))
        })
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

/// The same values in another layout.
pub(crate) fn convert(array: &dyn Array, layout: &DataType) -> Result<Arc<dyn Array>> {
    cast(array, layout).map_err(|error| {
        Error::compute(format!("{} cannot be read as {layout}", array.data_type()))
            .with_detail(error)
    })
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
