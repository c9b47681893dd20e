//! Binds and evaluates the rules that give one verdict on several columns.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use chrono_tz::Tz;
use serde_json::Value;
use tablegate_core::reading::ValueKind;
use tablegate_core::{Error, Result};

use crate::bind::{convert, type_name};
use crate::bound::{Evaluator, check_type};
use crate::family::{RowRule, Rule};
use crate::kind::value_type;
use crate::text::{Needs, TextReader, reading};
use crate::verdicts::Form;
use crate::{
    Binding, BoundVerdict, Classifier, ColumnPath, OnProblem, Registry, RowClassifier, RowJudge,
    Skipped, Verdicts,
};

/// Binds a rule to the row classifier that it calls.
pub(crate) fn bind(
    classifier: &Classifier,
    rule: &dyn RowRule,
    schema: &Schema,
    registry: &Registry,
) -> Result<Binding> {
    let is_custom = matches!(classifier.rule, Rule::CustomRow(_));
    let (registered, settings) = match rule.call().map(|(name, it)| (registry.get_row(name), it)) {
        Some((Ok(registered), settings)) => (registered, settings),
        Some((Err(unknown), _)) if is_custom => return Err(unknown),
        _ => {
            let name = classifier.name();
            return Err(Error::project(format!("`{name}` needs a query engine to judge a row"))
                .with_help("run it in a `Project` of the `tablegate` crate")
                .about(name));
        }
    };
    let chosen;
    let columns = match classifier.column_names() {
        Some(named) => named,
        None => {
            chosen = registered.columns(schema, &settings).map_err(|it| classifier.blame(it))?;
            chosen.iter().map(String::as_str).collect()
        }
    };
    let found = columns.iter().map(|column| classifier.find(schema, column));
    bind_found(classifier, rule, &columns, found.collect::<Result<_>>()?, |paths| {
        let reads_text = classifier.shared.on_wrong_type == OnProblem::Ignore;
        let zone = reads_text.then(|| registry.time_zone().unwrap_or(Tz::UTC));
        Ok(RowEvaluator::new(registered, &settings, paths, zone)?.map(Evaluator::Row))
    })
}

/// Binds a rule whose verdicts the engine supplies.
pub(crate) fn bind_key(
    classifier: &Classifier,
    rule: &dyn RowRule,
    schema: &Schema,
) -> Result<Binding> {
    let columns = classifier.column_names().unwrap_or_default();
    let flat = |path: ColumnPath| match value_type(path.data_type()).is_nested() {
        true => Err(classifier.wrong_type(path.field(), "types that are not nested")),
        false => Ok(path),
    };
    let found = columns.iter().map(|column| Ok(classifier.find(schema, column)?.and_then(flat)));
    let found = found.collect::<Result<_>>()?;
    bind_found(classifier, rule, &columns, found, |_| Ok(Some(Evaluator::Supplied)))
}

/// Gives the rule its verdict if every column was found and `evaluator` takes their types.
fn bind_found(
    classifier: &Classifier,
    rule: &dyn RowRule,
    columns: &[&str],
    found: Vec<Result<ColumnPath, Skipped>>,
    evaluator: impl FnOnce(&[ColumnPath]) -> Result<Option<Evaluator>>,
) -> Result<Binding> {
    if columns.is_empty() {
        let error = Error::project("it reads no column").with_help("list them in `column_names`");
        return Err(classifier.blame(error.about(classifier.name())));
    }
    let mut binding = Binding::default();
    let paths = found.into_iter().filter_map(|it| it.map_err(|it| binding.skipped.push(it)).ok());
    let paths: Vec<_> = paths.collect();
    if binding.skipped.is_empty() {
        let names: Vec<_> = paths.iter().map(ColumnPath::name).collect();
        match evaluator(&paths).map_err(|error| classifier.blame(error))? {
            Some(evaluator) => binding.verdicts.push(BoundVerdict {
                name: classifier.row_verdict_name(&names),
                inputs: paths.iter().map(ColumnPath::column_index).collect(),
                column_name: names[0].to_owned(),
                caveat: None,
                about: classifier.about(rule.describe(&names)),
                evaluator,
            }),
            None => {
                let types = paths.iter().map(|path| {
                    format!("`{}` as {}", path.name(), type_name(value_type(path.data_type())))
                });
                let why =
                    format!("the rule does not take {}", Vec::from_iter(types).join(" with "));
                binding.skipped.push(classifier.skip(
                    names[0],
                    &why,
                    classifier.shared.on_wrong_type,
                ));
            }
        }
    }
    let verdict = classifier.row_verdict_name(columns);
    for skipped in &mut binding.skipped {
        skipped.rule = format!("{} {}", classifier.name(), &verdict[classifier.prefix().len()..]);
        skipped.verdict_name = Some(verdict.clone());
    }
    Ok(binding)
}

/// A row classifier's judge, and what brings each column's values to it.
pub(crate) struct RowEvaluator {
    inputs: Vec<(ColumnPath, Option<TextReader>)>,
    takes_any_layout: bool,
    judge: RowJudge,
}

impl RowEvaluator {
    /// Offers the columns as they are. With a `zone`, it then offers the values that text spells,
    /// in each of their types in turn.
    fn new(
        classifier: &dyn RowClassifier,
        settings: &Value,
        paths: &[ColumnPath],
        zone: Option<Tz>,
    ) -> Result<Option<Self>> {
        let mut offered = None;
        // A column with no values at all may be given in any of the types.
        let types = |kind: Option<ValueKind>| {
            let kinds =
                ValueKind::ALL.into_iter().filter(move |it| kind.is_none_or(|own| own == *it));
            kinds.flat_map(|kind| Needs::Values.types(kind).into_iter().map(move |it| (kind, it)))
        };
        for tried in 0..=types(None).count() {
            let reader = |path: &ColumnPath| {
                let (reading, zone) = (reading(path.field())?, zone?);
                let (kind, target) = types(reading.kind).take(tried).last()?;
                let (needs, notation) = (Needs::Values, reading.notation);
                Some(TextReader { kind, needs, target, notation, zone })
            };
            let inputs: Vec<_> = paths.iter().map(|path| (path.clone(), reader(path))).collect();
            let fields = inputs.iter().map(|(path, reader)| {
                let given = reader.as_ref().map_or(plain_type(path), |it| &it.target);
                Field::new(path.name(), given.clone(), true)
            });
            let columns = Schema::new(Vec::from_iter(fields));
            if offered.as_ref() != Some(&columns)
                && let Some(judge) = classifier.bind(&columns, settings)?
            {
                let takes_any_layout = classifier.takes_any_layout();
                return Ok(Some(Self { inputs, takes_any_layout, judge }));
            }
            offered = Some(columns);
        }
        Ok(None)
    }

    pub(crate) fn judge(&self, batch: &RecordBatch) -> Result<Verdicts> {
        let (mut columns, mut unread) = (Vec::new(), Vec::new());
        for (path, reader) in &self.inputs {
            let at = path.column_index();
            let mut values = Arc::clone(batch.column(at));
            if !path.is_whole() {
                values = Arc::clone(path.values(&values)?.values());
            }
            if let Some(reader) = reader {
                check_type(plain_type(path), &values)?;
                let (read, wrong) = reader.read(&values, Some(batch.schema_ref().field(at)))?;
                values = read;
                unread.push(wrong);
            } else if !self.takes_any_layout {
                check_type(plain_type(path), &values)?;
                values = convert(&values, plain_type(path))?;
            }
            columns.push((path.name(), values, true));
        }
        let rows = RecordBatch::try_from_iter_with_nullable(columns)
            .map_err(|error| Error::compute("its columns make no batch").with_detail(error))?;
        let verdicts = (self.judge)(&rows)?;
        let (given, wanted) = (verdicts.len(), rows.num_rows());
        if given != wanted {
            return Err(Error::compute(format!(
                "it must give {wanted} verdicts, but gave {given}"
            )));
        }
        if matches!(verdicts.0, Form::Bins(..)) {
            return Err(Error::compute("it must pass or fail each row, but gave bins"));
        }
        Ok(unread.into_iter().fold(verdicts, Verdicts::mark_wrong))
    }
}

fn plain_type(path: &ColumnPath) -> &DataType {
    value_type(path.data_type())
}
