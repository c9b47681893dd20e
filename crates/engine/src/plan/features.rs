//! A featureset as the full join of its extractors.

use std::collections::{BTreeSet, HashMap};

use datafusion::common::{Column, NullEquality};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, ident};
use tablegate_core::names::{Match, resolve};
use tablegate_core::{Error, Result};
use tablegate_gating::Rows;
use tablegate_sql::lineage::{Source, trace};
use tablegate_sql::{Query, planning_error, schema_of};

use super::StepOutput;
use super::output::Traced;
use crate::catalog::ExtractorRecord;
use crate::plan::Planner;
use crate::project::Extractor;

pub(crate) struct Features {
    pub(crate) key: String,
    /// Each extractor's name and rows, with columns named as the features are.
    pub(crate) parts: Vec<(String, DataFrame)>,
    /// The live features in the order declared.
    names: Vec<String>,
}

impl Features {
    pub(crate) fn join(&self) -> Result<DataFrame> {
        let mut frames = self.parts.iter().map(|(_, frame)| frame.clone());
        let first =
            frames.next().ok_or_else(|| Error::project("a featureset needs an extractor"))?;
        let joined = frames.try_fold(first, |left, right| self.join_two(left, right));
        joined.and_then(|frame| frame.select(self.names.iter().map(ident))).map_err(planning_error)
    }

    fn join_two(&self, left: DataFrame, right: DataFrame) -> datafusion::error::Result<DataFrame> {
        let key_of = |side: &str| Column::new(Some(side), &self.key);
        let (state, left) = left.alias("left")?.into_parts();
        let right = right.alias("right")?.into_unoptimized_plan();
        let on = (vec![key_of("left")], vec![key_of("right")]);
        let joined = LogicalPlanBuilder::new(left).join_detailed(
            right,
            JoinType::Full,
            on,
            None,
            NullEquality::NullEqualsNull,
        )?;
        let key = coalesce(vec![key_of("left").into(), key_of("right").into()]).alias(&self.key);
        let features =
            joined.schema().columns().into_iter().filter(|column| column.name != self.key);
        let columns: Vec<_> = features.map(Expr::Column).chain([key]).collect();
        Ok(DataFrame::new(state, joined.project(columns)?.build()?))
    }
}

/// What the extractors so far have made.
struct Extracted<'a> {
    table: &'a str,
    key: &'a str,
    makers: HashMap<String, &'a str>,
    direct: HashMap<String, BTreeSet<Source>>,
    key_type: Option<datafusion::arrow::datatypes::DataType>,
}

pub(super) fn plan(
    planner: &Planner<'_>,
    table: &str,
    key: &str,
    extractors: &[(&Extractor, Query)],
) -> Result<StepOutput> {
    let declared = &planner.context.model.tables[table];
    let mut extracted =
        Extracted { table, key, makers: HashMap::new(), direct: HashMap::new(), key_type: None };
    let (mut parts, mut records, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for (extractor, query) in extractors {
        match extract(planner, &mut extracted, extractor, query) {
            Ok((frame, record)) => {
                parts.push((extractor.name.clone(), frame));
                records.push(record);
            }
            Err(error) => errors.push(extractor.yaml_path.key("sql").locate(error)),
        }
    }
    Error::all(errors)?;
    let live = declared.columns.iter().filter(|feature| !feature.flags.deleted);
    Error::all(live.clone().filter(|feature| !extracted.direct.contains_key(&feature.name)).map(
        |feature| {
            Error::project(format!("no extractor returns `{table}.{}`", feature.name))
                .with_help("return it from one, or mark it `deleted: true`")
                .at(feature.yaml_path.place())
        },
    ))?;
    let names: Vec<_> = live.map(|feature| feature.name.clone()).collect();
    let direct = names.iter().filter_map(|name| extracted.direct.remove(name)).collect();
    let features = Features { key: key.to_owned(), parts, names };
    let joined = features.join().and_then(|frame| Ok((schema_of(&frame)?, frame)));
    let (schema, frame) = joined.map_err(|error| declared.yaml_path.locate(error))?;
    Ok(StepOutput {
        features: Some(features),
        lineage: Traced { direct, extractors: records, ..Traced::default() },
        ..StepOutput::new(table, schema, Rows::Frame(frame.into()))
    })
}

fn extract<'a>(
    planner: &Planner<'_>,
    extracted: &mut Extracted<'a>,
    extractor: &'a Extractor,
    query: &Query,
) -> Result<(DataFrame, ExtractorRecord)> {
    let (table, key) = (extracted.table, extracted.key);
    let (name, features) =
        (format!("{table}.{}", extractor.name), planner.context.model.tables[table].columns);
    let frame = planner.query(&name, query)?;
    let traced = trace(frame.logical_plan());
    let (mut columns, mut made) = (Vec::new(), Vec::new());
    for (column, direct) in frame.schema().columns().into_iter().zip(traced.columns) {
        let names = features.iter().map(|feature| feature.name.as_str());
        let Match::One(at) = resolve(&column.name, names.clone()) else {
            let error = Error::project(format!(
                "`{name}` returns `{}`, which is not a feature",
                column.name
            ));
            return Err(error.with_nearest(&column.name, names));
        };
        let feature = &features[at].name;
        if features[at].flags.deleted {
            continue;
        }
        if let Some(other) =
            extracted.makers.insert(feature.clone(), &extractor.name).filter(|_| feature != key)
        {
            let error =
                Error::project(format!("`{table}.{other}` and `{name}` both return `{feature}`"));
            return Err(error.with_help("a feature has exactly one extractor").about(&column.name));
        }
        extracted.direct.entry(feature.clone()).or_default().extend(direct);
        made.push(feature.clone());
        columns.push(Expr::Column(column).alias(feature));
    }
    let (frame, schema) =
        planner.context.columns(table).cast(frame.select(columns).map_err(planning_error)?)?;
    let (_, field) = schema
        .column_with_name(key)
        .ok_or_else(|| Error::project(format!("`{name}` does not return the key `{key}`")))?;
    let (first, own) =
        (extracted.key_type.get_or_insert_with(|| field.data_type().clone()), field.data_type());
    if first != own && !(first.is_integer() && own.is_integer()) {
        let error = Error::project(format!(
            "`{name}` returns the key `{key}` as {own}, and another extractor as {first}"
        ));
        return Err(error.with_help("cast it, so that the join compares like with like"));
    }
    let record = ExtractorRecord {
        name: extractor.name.clone(),
        flags: extractor.flags.clone(),
        reads: query.tables().into_iter().map(str::to_owned).collect(),
        indirect: traced.indirect,
        features: made,
    };
    Ok((frame, record))
}
