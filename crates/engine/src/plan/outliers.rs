//! One file's odd cell must not switch a rule off for every other file, and for every later run.

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tablegate_core::names::fold;
use tablegate_core::{ErrorKind, Result};
use tablegate_operators::DataQuality;

use super::Intake;
use super::intake::Opener;

fn type_of<'a>(schema: &'a Schema, folded: &str) -> Option<&'a DataType> {
    schema.fields().iter().find(|field| fold(field.name()) == folded).map(|field| field.data_type())
}
/// Sets aside each arrival that alone would make text of a column which a rule needs typed.
/// `schemas` are those of the arrivals, each by itself.
pub(super) fn set_aside(
    opener: &Opener<'_>,
    intake: &mut Intake,
    schemas: &[SchemaRef],
) -> Result<()> {
    let rules =
        opener.context.model.tables[opener.table].checks.iter().flat_map(DataQuality::classifiers);
    let named = rules.filter(|rule| !rule.judges_rows()).flat_map(|rule| {
        rule.column_names().into_iter().flatten().map(move |column| (rule, column))
    });
    let mut strict = opener.clone();
    let mut suspects = vec![false; schemas.len()];
    for (rule, column) in named {
        let folded = fold(column);
        let types: Vec<_> = schemas.iter().map(|schema| type_of(schema, &folded)).collect();
        let judges = |data_type: &DataType| {
            let schema = Schema::new(vec![Field::new(column, data_type.clone(), true)]);
            rule.bind(&schema, &opener.context.model.project.registry)
                .is_ok_and(|binding| !binding.verdicts.is_empty())
        };
        let is_text = |at: usize| types[at] == Some(&DataType::Utf8);
        let typed = (0..types.len()).filter(|&at| !is_text(at) && types[at].is_some());
        let typed: Vec<_> = typed.map(|at| intake.arrivals[at].file.clone()).collect();
        if typed.is_empty() || !(0..types.len()).any(is_text) || judges(&DataType::Utf8) {
            continue;
        }
        let together = opener
            .open(&typed)?
            .settle(opener.context.resources().thread_count(), &opener.context.resources().stop)?
            .schema();
        if let Some(agreed) = type_of(&together, &folded).filter(|agreed| judges(agreed)) {
            strict.types.retain(|(name, _)| fold(name) != folded);
            strict.types.push((column.to_owned(), agreed.clone()));
            (0..types.len()).for_each(|at| suspects[at] |= is_text(at));
        }
    }
    for (arrival, suspect) in std::mem::take(&mut intake.arrivals).into_iter().zip(suspects) {
        match suspect.then(|| strict.try_file(&arrival.file, true)) {
            Some(Err(error)) if error.kind() == ErrorKind::Input => {
                intake.bad.push((arrival.file.name().to_owned(), error))
            }
            tried => intake.arrivals.push(tried.transpose().map(|_| arrival)?),
        }
    }
    Ok(())
}
