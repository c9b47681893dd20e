use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tablegate_classifiers::{Binding, Classifier, Registry, Skipped};
use tablegate_core::names::{self, Match};
use tablegate_core::{Code, Error, Failure, Result, Warning};

use crate::check::{find_verdict, in_scope, reads};
use crate::criteria::Question;
use crate::gate::{Rows, Selection};
use crate::summary::summary;
use crate::{Bin, Criteria, DataQuality, Gate, Operator, Output, QualityColumns};

type Bind<'a> = &'a mut dyn FnMut(&Classifier) -> Result<Binding>;

/// The verdicts of one check: those that its operators can see.
#[derive(Default)]
struct Scope<'a> {
    /// The position in the gate of the first one.
    first: usize,
    bound: Vec<(String, &'a Classifier)>,
    skipped: Vec<(String, &'a Classifier)>,
    /// Each rule that judges nothing, as warnings name it.
    idle: Vec<(String, &'a Classifier)>,
}

impl Scope<'_> {
    fn positions(&self, wanted: impl Fn(&Classifier) -> bool) -> Vec<usize> {
        let verdicts = self.bound.iter().zip(self.first..);
        verdicts.filter(|((_, classifier), _)| wanted(classifier)).map(|(_, at)| at).collect()
    }
}

impl Gate {
    /// Binds a table's checks to its schema. With no checks the gate passes every row through.
    ///
    /// Each check's operators read only its own classifiers, and all see the rows as they came.
    /// Look at the [`warnings`](Self::warnings): they tell of the columns that will not be judged.
    ///
    /// `satisfies`, `is_unique` and `references` need the engine, and are an error here.
    pub fn bind(
        table: &str,
        schema: SchemaRef,
        checks: &[DataQuality],
        registry: &Registry,
    ) -> Result<Self> {
        Self::bind_by(table, schema.clone(), checks, &mut |rule| rule.bind(&schema, registry))
    }

    /// As [`bind`](Self::bind), with the caller to bind each classifier in turn. After the table's
    /// columns, each batch must then have one of codes for each verdict on a key.
    #[doc(hidden)]
    pub fn bind_by(
        table: &str,
        schema: SchemaRef,
        checks: &[DataQuality],
        bind: Bind<'_>,
    ) -> Result<Self> {
        Error::all(checks.iter().filter_map(|check| match check.table() {
            other if other != table => {
                Some(Error::project(format!("a check on `{other}` was given for `{table}`")))
            }
            _ => check.validate().err(),
        }))?;
        let checked = Output {
            table: table.to_owned(),
            schema: schema.clone(),
            operator: None,
            rows: Rows::Kept,
            verdicts: Vec::new(),
            constants: Vec::new(),
        };
        let mut gate = Self {
            schema,
            verdicts: Vec::new(),
            selections: Vec::new(),
            outputs: vec![checked],
            warnings: Vec::new(),
            stops: Vec::new(),
            mentioned: BTreeSet::new(),
        };
        let errors: Vec<_> = checks.iter().filter_map(|c| gate.add_check(c, bind).err()).collect();
        Error::all(errors.into_iter().chain(gate.name_clashes()))?;

        let enriched = &mut gate.outputs[0].verdicts;
        enriched.sort_unstable();
        enriched.dedup();
        gate.outputs[0].schema = gate.schema_with(&gate.outputs[0].verdicts);
        Ok(gate)
    }

    fn add_check(&mut self, check: &DataQuality, bind: Bind<'_>) -> Result<()> {
        let mut scope = Scope { first: self.verdicts.len(), ..Scope::default() };
        let classifiers = check.classifiers().iter();
        Error::all(classifiers.filter_map(|c| self.add_classifier(c, bind, &mut scope).err()))?;
        Error::all(check.operators().iter().filter_map(|o| self.add_operator(o, &scope).err()))
    }

    fn add_classifier<'a>(
        &mut self,
        classifier: &'a Classifier,
        bind: Bind<'_>,
        scope: &mut Scope<'a>,
    ) -> Result<()> {
        let binding = bind(classifier)?;
        // Without its other columns, a rule on several would be skipped for another reason.
        if classifier.judges_rows() && binding.verdicts.is_empty() {
            self.mentioned.extend(0..self.schema.fields().len());
        }
        for skipped in binding.skipped {
            scope.skipped.extend(skipped.verdict_name.clone().map(|name| (name, classifier)));
            scope.idle.push((skipped.rule.clone(), classifier));
            self.add_skipped(skipped);
        }
        for verdict in binding.verdicts {
            if let Some(caveat) = verdict.caveat() {
                self.warnings.push(
                    self.warning(caveat).on_column(verdict.column_name()).on_rule(verdict.rule()),
                );
            }
            scope.bound.push((verdict.name().to_owned(), classifier));
            self.verdicts.push(verdict);
        }
        Ok(())
    }

    fn add_skipped(&mut self, skipped: Skipped) {
        let mut warning = self.warning(&skipped.message).on_rule(&skipped.rule);
        if let Some(column) = &skipped.column {
            let columns = || self.schema.fields().iter().map(|field| field.name().as_str());
            // For a missing column, the message suggests the nearest.
            let nearest = names::nearest(column, columns());
            self.mentioned.extend(match names::resolve(column, columns()) {
                Match::One(at) => Some(at),
                _ => columns().position(|name| Some(name) == nearest),
            });
            let holders = columns().enumerate().filter(|(_, it)| names::is_within(column, it));
            self.mentioned.extend(holders.map(|(at, _)| at));
            warning = warning.on_column(column);
        }
        self.warnings.push(warning);
        if skipped.fatal {
            let mut failure = Failure::default();
            failure.message = skipped.message;
            failure.columns.extend(skipped.column);
            self.stops.push(failure);
        }
    }

    fn add_operator(&mut self, operator: &Operator, scope: &Scope<'_>) -> Result<()> {
        let in_scope = scope.positions(|classifier| in_scope(operator, classifier));
        let read = match operator.criteria() {
            Some(criteria) => self.verdicts_read(operator, criteria, scope)?,
            None => in_scope.clone(),
        };
        if read.is_empty() {
            let effect = match operator.criteria() {
                Some(Criteria::AllOk(_)) => ", so it selects every row",
                Some(_) => ", so it selects no row",
                None => "",
            };
            let name = operator.name();
            let message = format!(
                "`{name}` had nothing to judge: all the verdicts that it reads were skipped{effect}"
            );
            // It is put down to a rule that was skipped, so that one fault is counted once.
            let is_read = |rule: &Classifier| match operator.criteria() {
                Some(_) => reads(operator, rule),
                None => crate::check::in_scope(operator, rule),
            };
            let cause = scope.idle.iter().find(|(_, rule)| is_read(rule));
            let rule = cause.map_or(name, |(rule, _)| rule.as_str());
            self.warnings.push(self.warning(&message).on_rule(rule));
        }
        let rows = match (operator, operator.criteria()) {
            (_, Some(criteria)) => {
                let (operator, criteria) = (operator.clone(), criteria.clone());
                self.selections.push(Selection { operator, criteria, verdicts: read.clone() });
                Rows::Selected(self.selections.len() - 1)
            }
            (Operator::Summary(_), _) => Rows::Summary,
            _ => Rows::All,
        };
        let verdicts = match operator.quality_columns() {
            QualityColumns::None => Vec::new(),
            QualityColumns::Criteria => read,
            QualityColumns::All => in_scope,
        };
        let Some(table) = operator.derived_table(self.table()) else {
            if rows == Rows::All {
                self.outputs[0].verdicts.extend(verdicts);
            }
            return Ok(());
        };
        if self.outputs.iter().any(|output| output.table == table) {
            return Err(Error::project(format!("two checks write to `{table}`"))
                .with_help("give each operator a table of its own")
                .about(table));
        }
        let schema = match rows {
            Rows::Summary => summary(&[]).map_err(|cause| self.error(cause))?.schema(),
            _ => self.schema_with(&verdicts),
        };
        self.outputs.push(Output {
            table,
            schema,
            operator: Some(operator.name()),
            rows,
            verdicts,
            constants: Vec::new(),
        });
        Ok(())
    }

    fn verdicts_read(
        &mut self,
        operator: &Operator,
        criteria: &Criteria,
        scope: &Scope<'_>,
    ) -> Result<Vec<usize>> {
        let Question::InBins { verdict, bins } = criteria.question() else {
            return Ok(scope.positions(|classifier| reads(operator, classifier)));
        };
        let found = find_verdict(operator, verdict, &[&scope.bound[..], &scope.skipped].concat())?;
        if found >= scope.bound.len() {
            return Ok(Vec::new());
        }
        let verdict = &self.verdicts[scope.first + found];
        let last = verdict.bin_edges().map_or(0, |edges| edges.len().saturating_sub(1));
        for bin in bins.iter().filter(|bin| matches!(bin, Bin::Number(n) if usize::from(*n) > last))
        {
            let (criteria, name) = (criteria.name(), verdict.name());
            let message = format!("`{criteria}` lists bin {bin}, but `{name}` ends at bin {last}");
            self.warnings.push(
                self.warning(&message).on_column(verdict.column_name()).on_rule(verdict.rule()),
            );
        }
        Ok(vec![scope.first + found])
    }

    fn name_clashes(&self) -> Vec<Error> {
        let columns: HashSet<_> = self.schema.fields().iter().map(|f| f.name().as_str()).collect();
        let mut seen = HashSet::new();
        let clashes = self.verdicts.iter().filter_map(|verdict| {
            let (table, name, column) = (self.table(), verdict.name(), verdict.column_name());
            let message = if columns.contains(name) {
                format!("the verdict `{name}` has the name of a column of `{table}`")
            } else if !seen.insert(name) {
                format!("two verdicts of `{table}` are named `{name}`")
            } else {
                return None;
            };
            if verdict.judges_rows() {
                let error = Error::project(message).with_help("give it another `name` or `prefix`");
                return Some(error.about(verdict.classifier()));
            }
            let help = format!(
                "name it with a pair, `column_names: [[{column}, another_name]]`, or set `prefix`"
            );
            Some(Error::project(message).with_help(help).about(column))
        });
        clashes.collect()
    }

    fn schema_with(&self, verdicts: &[usize]) -> SchemaRef {
        let field =
            |at: &usize| Field::new(self.verdicts[*at].name(), DataType::UInt8, false).into();
        let fields = self.schema.fields().iter().cloned().chain(verdicts.iter().map(field));
        Arc::new(Schema::new_with_metadata(
            fields.collect::<Vec<_>>(),
            self.schema.metadata().clone(),
        ))
    }

    pub(crate) fn warning(&self, message: &str) -> Warning {
        Warning::coded(Code::Unchecked, message).on_table(self.table())
    }
}
