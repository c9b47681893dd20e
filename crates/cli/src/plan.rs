//! `validate` and `explain`.

use tablegate::{ExitStatus, Plan, PlannedExpectation, Result};

use crate::args::{Args, Format, Targets};
use crate::diagnostics;
use crate::output::{BAD, DOUBT, FAINT, GOOD, Output, STRONG, aligned, counted, printable};
use crate::report::{codes, not_checked};

fn plan(args: &Args, targets: &Targets) -> Result<Plan> {
    let plan = args.project()?.validate(&args.options_for(targets))?;
    plan.warnings.iter().for_each(diagnostics::warning);
    Ok(plan)
}

pub(crate) fn validate(args: &Args, targets: &Targets, out: &mut Output) -> Result<ExitStatus> {
    let plan = plan(args, targets)?;
    let failed = !plan.failed_on.is_empty();
    let unchecked = not_checked(plan.not_checked);
    if args.format == Format::Json {
        out.json(&plan);
    } else if failed {
        let failing = plan.warnings.iter().filter(|it| plan.failed_on.contains(&it.code));
        let (warnings, codes) = (counted(failing.count(), "warning"), codes(&plan.failed_on));
        out.line(out.paint(BAD, &format!("Failed on {warnings} ({codes}){unchecked}")));
    } else {
        let verdicts = plan.tables.iter().map(|table| table.verdicts.len()).sum();
        let parts = [
            (plan.tables.len(), "table"),
            (verdicts, "verdict column"),
            (plan.expectations.len(), "expectation"),
        ];
        let parts = parts.map(|(count, noun)| counted(count, noun)).join(", ");
        let style = if plan.not_checked == 0 { GOOD } else { DOUBT };
        out.line(out.paint(style, &format!("The project is valid: {parts}{unchecked}")));
    }
    Ok(if failed { ExitStatus::Failed } else { ExitStatus::Passed })
}

pub(crate) fn title(expectation: &PlannedExpectation) -> String {
    let column = expectation.column.as_ref().map(|column| format!(" {column}"));
    format!("{}{}", expectation.name, column.unwrap_or_default())
}

pub(crate) fn explain(args: &Args, targets: &Targets, out: &mut Output) -> Result<()> {
    let plan = plan(args, targets)?;
    if args.format == Format::Json {
        out.json(&plan);
        return Ok(());
    }
    for table in &plan.tables {
        let from = if table.inputs.is_empty() {
            String::new()
        } else {
            format!(" from {}", table.inputs.join(", "))
        };
        out.line(format!(
            "{}  {}{}",
            out.paint(STRONG, &table.name),
            table.origin,
            printable(&from)
        ));
        if table.staged {
            out.line("  staged as Parquet first: the executors cannot read it");
        }
        let verdicts = table
            .verdicts
            .iter()
            .map(|it| ["judge".into(), format!("{} as {}", it.column_name, it.name)]);
        let operators = table.operators.iter().map(|it| {
            [
                it.name.to_owned(),
                it.table.as_ref().map(|table| format!("-> {table}")).unwrap_or_default(),
            ]
        });
        for line in aligned(verdicts.chain(operators)) {
            out.line(format!("  {}", line.trim_end()));
        }
    }
    if !plan.subscribers.is_empty() {
        out.line(printable(&format!("After the commit: {}", plan.subscribers.join(", "))));
    }
    for (number, query) in (1..).zip(&plan.queries) {
        let shared = match query.expectations.len() {
            1 => String::new(),
            count => format!(": one scan shared by {count} expectations"),
        };
        out.line(format!("\n{}", out.paint(STRONG, &format!("-- Query {number}{shared}"))));
        for expectation in query.expectations.iter().map(|&at| &plan.expectations[at]) {
            out.line(
                out.paint(FAINT, &format!("--   {}: {}", expectation.table, title(expectation))),
            );
        }
        query.sql.lines().for_each(|line| out.line(printable(line)));
    }
    Ok(())
}
