//! Where a classifier meets a schema.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::Array;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use chrono_tz::Tz;
use tablegate_core::reading::{Certainty, Reading, ValueKind};
use tablegate_core::{Code, Error, Result};

use crate::bound::{About, ColumnEvaluator, Evaluator};
use crate::dictionary::Dictionaries;
use crate::family::{Family, Logic, Rule};
use crate::kernel::Kernel;
use crate::kind::{Kind, value_type};
use crate::nested::element_type;
use crate::text::{Needs, TextReader, reading};
use crate::{BoundVerdict, Classifier, Column, ColumnPath, OnProblem, Registry, row};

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
    /// `satisfies`, `is_unique` and `references` need a query engine, and are an error.
    pub fn bind(&self, schema: &Schema, registry: &Registry) -> Result<Binding> {
        self.validate()?;
        let family = match self.rule.logic() {
            Logic::Column(family) => family,
            Logic::Row(rule) => return row::bind(self, rule, schema, registry),
        };
        if let Rule::Custom(call) = &self.rule {
            registry.get(&call.name)?;
        }
        let mut binder = Binder {
            classifier: self,
            family,
            schema,
            registry,
            about: self.about(family.describe()),
            kernels: HashMap::new(),
            binding: Binding::default(),
        };
        match &self.shared.columns.0 {
            Some(columns) => Error::all(columns.iter().filter_map(|c| binder.named(c).err()))?,
            None => binder.all_that_fit()?,
        }
        Ok(binder.binding)
    }

    /// Binds `is_unique` or `references`, and gives `None` for any other rule. The verdict judges
    /// the codes that the engine supplies, in place of a column.
    #[doc(hidden)]
    pub fn bind_key(&self, schema: &Schema) -> Option<Result<Binding>> {
        let rule = self.row_rule().filter(|rule| rule.call().is_none())?;
        Some(row::bind_key(self, rule, schema))
    }

    pub(crate) fn about(&self, settings: String) -> Arc<About> {
        Arc::new(About {
            classifier: self.name().to_owned(),
            settings,
            tags: self.tags().to_vec(),
            prefix_len: self.prefix().len(),
            fails_on_wrong_value: self.shared.on_wrong_value == OnProblem::Fail,
        })
    }

    /// What a name leads to, or why it is skipped.
    pub(crate) fn find(
        &self,
        schema: &Schema,
        column: &str,
    ) -> Result<Result<ColumnPath, Skipped>> {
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

    pub(crate) fn wrong_type(&self, field: &Field, takes: &str) -> Skipped {
        let found = value_type(field.data_type());
        let inside = match found {
            DataType::Struct(_) => format!("; name a field, as in `{}.field`", field.name()),
            list if element_type(list).is_some() => {
                format!("; `{}[]` is each of its elements", field.name())
            }
            _ => String::new(),
        };
        let found = type_name(found);
        let why = format!("the column is {found}, and the rule takes {takes}{inside}");
        self.skip(field.name(), &why, self.shared.on_wrong_type)
    }

    pub(crate) fn skip(&self, column: &str, why: &str, choice: OnProblem) -> Skipped {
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
    family: &'a dyn Family,
    schema: &'a Schema,
    registry: &'a Registry,
    about: Arc<About>,
    /// Columns of one type share a compiled pattern, a hashed set or a scale's edges.
    kernels: HashMap<DataType, Option<Arc<Kernel>>>,
    binding: Binding,
}

impl Binder<'_> {
    fn all_that_fit(&mut self) -> Result<()> {
        let family = self.family;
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
                classifier.wrong_type(field, self.family.takes())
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
            column_name: column.name.clone(),
            caveat: kernel
                .caveat
                .as_ref()
                .map(|why| format!("`{rule}` can evaluate no cell of `{}`: {why}", column.name)),
            about: Arc::clone(&self.about),
            evaluator: Evaluator::Column(Box::new(ColumnEvaluator {
                path: (!path.is_whole()).then(|| path.clone()),
                value_type: value_type.clone(),
                reader,
                kernel,
                dictionaries: Dictionaries::default(),
            })),
        });
        Ok(true)
    }

    /// How the rule gets the values that a text column spells, or `None` if it has no use for them.
    fn reader(&mut self, reading: Reading) -> Result<Option<TextReader>> {
        let family = self.family;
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
        let kernel = self.family.kernel(value_type, self.registry)?;
        let kernel = kernel.map(|k| Arc::new(if rule.is_negated() { k.negated() } else { k }));
        self.kernels.insert(value_type.clone(), kernel.clone());
        Ok(kernel)
    }
}

/// A type as messages call it.
pub(crate) fn type_name(data_type: &DataType) -> String {
    if data_type.is_string() { "text".to_owned() } else { data_type.to_string() }
}

/// The same values in another layout.
pub(crate) fn convert(array: &dyn Array, layout: &DataType) -> Result<Arc<dyn Array>> {
    cast(array, layout).map_err(|error| {
        Error::compute(format!("{} cannot be read as {layout}", array.data_type()))
            .with_detail(error)
    })
}
