//! Who is told of which failure.

use std::collections::BTreeMap;

use tablegate_core::{
    Alert, Code, ExpectationResult, Failure, Report, Sample, Status, Warning, names,
};
use tablegate_metaflags::{Catalog, Object};
use tablegate_report::send_alert;

use crate::Project;
use crate::plan::Context;

/// One alert for each owner of a failed check, of input that was set aside, or of a warning
/// that failed the run. The report is masked already.
pub(super) fn of(context: &Context<'_>, report: &Report, catalog: &Catalog) -> Vec<Alert> {
    let of_rows = report.tables.iter().flat_map(|(table, gated)| {
        gated.failures.iter().map(move |failure| {
            let mut failure = failure.clone();
            failure.message = format!("{table}: {}", failure.message);
            (table, failure)
        })
    });
    let results = report.expectations.iter().zip(context.expectations());
    let failed = results.filter(|(result, _)| result.status == Status::Failed);
    let of_tables =
        failed.map(|(result, expectation)| (&expectation.tables[0], as_failure(result)));

    let alarming = report.warnings.iter().filter(|warning| {
        report.failed_on.contains(&warning.code) || tells_of_lost_input(context, warning)
    });
    let of_warnings = alarming.filter_map(|warning| {
        let mut failure = Failure::default();
        failure.message = warning.to_string();
        failure.columns.extend(warning.column.clone());
        Some((warning.table.as_ref()?, failure))
    });

    let mut alerts = BTreeMap::<&str, Alert>::new();
    for (table, mut failure) in of_rows.chain(of_tables).chain(of_warnings) {
        failure.table = Some(table.clone());
        let columns = failure.columns.iter().filter_map(|column| catalog.child(table, column));
        let mut judged: Vec<_> = columns.collect();
        if judged.is_empty() {
            judged.extend(catalog.get(table));
        }
        let mut by_owner = BTreeMap::<&str, Vec<Object<'_>>>::new();
        for object in judged {
            object
                .owner()
                .into_iter()
                .for_each(|owner| by_owner.entry(owner).or_default().push(object));
        }
        if let Some(owner) = context.model.datasets.get(table).and_then(|it| it.owner.as_deref()) {
            by_owner.entry(owner).or_default();
        }
        for (owner, objects) in by_owner {
            let alert = alerts.entry(owner).or_default();
            owner.clone_into(&mut alert.owner);
            alert.failures.push(failure.clone());
            let affected =
                objects.iter().flat_map(|object| catalog.downstream(object.id()).objects());
            let affected = affected.filter(|it| it.top().name() != table);
            let owners = affected
                .map(|it| (it.name().to_owned(), it.owner().unwrap_or_default().to_owned()));
            alert.downstream_owners.extend(owners);
        }
    }
    let sorted = |mut alert: Alert| {
        alert.downstream_owners.sort_keys();
        alert.downstream = alert.downstream_owners.keys().cloned().collect();
        alert
    };
    alerts.into_values().map(sorted).collect()
}

/// A stream tries a refused file again with each batch, and tells its owner only once.
fn tells_of_lost_input(context: &Context<'_>, warning: &Warning) -> bool {
    match (warning.code, context.kind.batch()) {
        (Code::RefusedFile, Some(batch)) => batch.memory.alerted.lock().insert(warning.to_string()),
        (code, _) => matches!(code, Code::RefusedFile | Code::BadRecords),
    }
}

fn as_failure(result: &ExpectationResult) -> Failure {
    let mut failure = Failure::default();
    failure.message = format!("{}: {} {}", result.table, result.title(), result.verdict());
    failure.columns.clone_from(&result.columns);
    (failure.segment, failure.segment_rows) = (result.segment.clone(), result.segment_rows);
    // A field inside a column may have an owner of its own.
    let is_field = |path: &String| result.columns.iter().any(|it| names::is_within(path, it));
    failure.columns.extend(result.column.clone().filter(is_field));
    let rows = result.examples.iter().map(|example| vec![Some(example.clone())]).collect();
    failure.sample =
        Sample::new(vec![result.column.clone().unwrap_or_else(|| "example".into())], rows);
    failure
}

pub(super) fn send(project: &Project, report: &mut Report) {
    for at in 0..report.alerts.len() {
        let alert = &report.alerts[at];
        let stated = project.alerts.iter().flat_map(|it| it.send(project.folder(), report, alert));
        let added = project.alert_channels.iter().map(|it| send_alert(&**it, report, alert));
        report.alerts[at].deliveries = stated.chain(added).collect();
    }
}
