use serde::{Deserialize, Serialize};
use tablegate_classifiers::Classifier;
use tablegate_core::names::{self, Match};
use tablegate_core::verdict::MAX_BIN;
use tablegate_core::{Error, Result};

use crate::criteria::Question;
use crate::{Bin, Criteria, Operator, QualityColumns};

/// A check on one table: classifiers that judge its rows, and operators that act on the verdicts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataQuality {
    table: String,
    classifiers: Vec<Classifier>,
    operators: Vec<Operator>,
}

impl DataQuality {
    /// Starts a check, which needs at least one classifier and one operator.
    pub fn on(table: impl Into<String>) -> Self {
        Self { table: table.into(), classifiers: Vec::new(), operators: Vec::new() }
    }

    /// Adds a classifier.
    #[must_use]
    pub fn classifier(mut self, classifier: impl Into<Classifier>) -> Self {
        self.classifiers.push(classifier.into());
        self
    }

    /// Adds an operator.
    #[must_use]
    pub fn operator(mut self, operator: impl Into<Operator>) -> Self {
        self.operators.push(operator.into());
        self
    }

    /// The table that it checks.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// Its classifiers, in the order declared.
    pub fn classifiers(&self) -> &[Classifier] {
        &self.classifiers
    }

    /// Its operators, in the order declared.
    pub fn operators(&self) -> &[Operator] {
        &self.operators
    }

    /// The tables that its operators write beside the checked one.
    pub fn derived_tables(&self) -> Vec<String> {
        self.operators.iter().filter_map(|operator| operator.derived_table(&self.table)).collect()
    }

    /// Finds all that is wrong with it and can be known without a schema.
    pub fn validate(&self) -> Result<()> {
        let lacks = |what: &str, example: &str| {
            Error::project(format!("the check on `{}` has no {what}", self.table))
                .with_help(format!("add one, such as `{example}`"))
        };
        let absent = [
            self.classifiers.is_empty().then(|| lacks("classifier", "is_not_null")),
            self.operators.is_empty().then(|| lacks("operator", "summary")),
        ];
        let classifiers = self.classifiers.iter().map(|classifier| classifier.validate().err());
        let operators = (0..self.operators.len()).map(|index| self.validate_operator(index).err());
        Error::all(absent.into_iter().chain(classifiers).chain(operators).flatten())
    }

    /// The part of [`validate`](Self::validate) that is about the operator at this position.
    pub fn validate_operator(&self, index: usize) -> Result<()> {
        let Some(operator) = self.operators.get(index) else { return Ok(()) };
        let threshold = operator.threshold().map_or(Ok(()), |threshold| threshold.validate());
        let results = [self.validate_scope(operator), self.validate_target(index), threshold];
        Error::all(results.into_iter().filter_map(Result::err))
    }

    fn validate_target(&self, index: usize) -> Result<()> {
        let operator = &self.operators[index];
        let Some(target) = operator.derived_table(&self.table) else {
            return match (operator, operator.quality_columns()) {
                (Operator::Filter(_), QualityColumns::Criteria | QualityColumns::All) => Err(
                    Error::project("`filter` has `include_quality_columns` and no `to_table`, so it would discard its rows")
                        .with_help("add `to_table` to keep them, or remove `include_quality_columns`")
                        .about("include_quality_columns"),
                ),
                _ => Ok(()),
            };
        };
        let earlier = self.operators[..index].iter().filter_map(|o| o.derived_table(&self.table));
        let fault = if target.trim().is_empty() {
            "a table with no name".to_owned()
        } else if target == self.table {
            format!("`{target}`, the table that it checks")
        } else if earlier.into_iter().any(|other| other == target) {
            format!("`{target}`, as another operator does")
        } else {
            return Ok(());
        };
        Err(Error::project(format!("`{}` writes to {fault}", operator.name()))
            .with_help("give it a table of its own")
            .about(target))
    }

    fn validate_scope(&self, operator: &Operator) -> Result<()> {
        if self.classifiers.is_empty() {
            return Ok(());
        }
        let known = || self.classifiers.iter().flat_map(Classifier::tags).map(String::as_str);
        let tags =
            operator.tags().iter().chain(operator.criteria().map_or(&[][..], Criteria::tags));
        Error::all(tags.filter(|tag| !known().any(|known| known == *tag)).map(|tag| {
            Error::project(format!("no classifier of `{}` has the tag `{tag}`", self.table))
                .with_help("add it to a classifier's `tags`")
                .with_nearest(tag, known())
        }))?;

        let Some(criteria) = operator.criteria() else { return Ok(()) };
        let kind = match criteria.question() {
            Question::AllOk { .. } => "boolean classifier",
            Question::InBins { verdict, bins } => {
                let bins = validate_bins(criteria, bins).err();
                Error::all(bins.into_iter().chain(self.validate_verdict(operator, verdict).err()))?;
                "categorizer"
            }
        };
        if self.classifiers.iter().any(|classifier| reads(operator, classifier)) {
            return Ok(());
        }
        let (name, operator) = (criteria.name(), operator.name());
        Err(Error::project(format!("`{name}` of `{operator}` has no {kind} in its scope"))
            .with_help(format!("it needs a {kind} that matches its own tags and its operator's"))
            .about(name))
    }

    fn validate_verdict(&self, operator: &Operator, wanted: &str) -> Result<()> {
        let mut candidates = Vec::new();
        for classifier in &self.classifiers {
            match classifier.verdict_names() {
                Some(names) => candidates.extend(names.into_iter().map(|name| (name, classifier))),
                // Only the schema can tell which verdicts this one gives.
                None if reads(operator, classifier) => return Ok(()),
                None => {}
            }
        }
        find_verdict(operator, wanted, &candidates).map(drop)
    }
}

fn validate_bins(criteria: &Criteria, bins: &[Bin]) -> Result<()> {
    let help = format!("bins are 0 to {MAX_BIN}, `none`, `nan`, `underflow` and `overflow`");
    if bins.is_empty() {
        let message = format!("`{}` lists no bin", criteria.name());
        return Err(Error::project(message).with_help(help).about("bins"));
    }
    let unknown = bins.iter().filter(|bin| matches!(bin, Bin::Number(number) if *number > MAX_BIN));
    Error::all(unknown.map(|bin| {
        Error::project(format!("there is no bin {bin}")).with_help(&help).about(bin.to_string())
    }))
}

fn carries(classifier: &Classifier, tags: &[String]) -> bool {
    tags.is_empty() || classifier.tags().iter().any(|tag| tags.contains(tag))
}

/// Whether a classifier is in an operator's scope.
pub(crate) fn in_scope(operator: &Operator, classifier: &Classifier) -> bool {
    carries(classifier, operator.tags())
}

/// Whether an operator's criteria may read a classifier's verdicts.
pub(crate) fn reads(operator: &Operator, classifier: &Classifier) -> bool {
    operator.criteria().is_some_and(|criteria| {
        in_scope(operator, classifier)
            && carries(classifier, criteria.tags())
            && classifier.is_categorizer() == matches!(criteria.question(), Question::InBins { .. })
    })
}

/// The position of the verdict that an operator's `in_bins` or `not_in_bins` names.
pub(crate) fn find_verdict(
    operator: &Operator,
    wanted: &str,
    verdicts: &[(String, &Classifier)],
) -> Result<usize> {
    let full = |at: usize| verdicts[at].0.as_str();
    let bare = |at: usize| full(at).strip_prefix(verdicts[at].1.prefix()).unwrap_or(full(at));
    let find = |among: &[usize]| match names::resolve(wanted, among.iter().map(|at| full(*at))) {
        Match::Missing => names::resolve(wanted, among.iter().map(|at| bare(*at))),
        found => found,
    };
    let (readable, others): (Vec<_>, Vec<_>) =
        (0..verdicts.len()).partition(|at| reads(operator, verdicts[*at].1));
    let error = match (find(&readable), find(&others)) {
        (Match::One(at), _) => return Ok(readable[at]),
        (Match::Ambiguous(found), _) => {
            Error::project(format!("`{wanted}` names several verdicts"))
                .with_help(format!("write one in full, such as `{}`", full(readable[found[0]])))
        }
        (_, Match::One(at)) if verdicts[others[at]].1.is_categorizer() => Error::project(format!(
            "the verdict `{wanted}` is outside the scope that the tags give"
        )),
        (_, Match::One(_)) => {
            Error::project(format!("`{wanted}` is a boolean verdict, with no bins"))
                .with_help("use `all_ok` or `any_failed`, or name a categorizer's verdict")
        }
        _ => Error::project(format!("no categorizer gives a verdict `{wanted}`"))
            .with_nearest(wanted, readable.iter().map(|at| bare(*at))),
    };
    Err(error.about(wanted))
}
