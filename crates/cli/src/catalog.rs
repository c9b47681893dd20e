//! `search`, `show` and `lineage`.

use serde::Serialize;
use tablegate::metaflags::{Found, Object, Search};
use tablegate::{Plan, Report, Result};

use crate::args::{Args, Format, SearchArgs};
use crate::output::{FAINT, Output, STRONG, aligned, printable};
use crate::{plan, report};

pub(crate) fn search(args: &Args, given: &SearchArgs, out: &mut Output) -> Result<()> {
    let plan = args.project()?.describe(&args.options())?;
    let mut search = Search::new();
    (search.tags, search.owner, search.text) =
        (given.tag.clone(), given.owner.clone(), given.text.clone());
    (search.deprecated, search.deleted) = (given.deprecated, given.deleted);
    (search.unused, search.indirect) = (given.unused, given.indirect);
    let found = plan.catalog.search(&search);
    if args.format == Format::Json {
        out.json(&found);
        return Ok(());
    }
    let rows = found.iter().map(Found::object).map(|object| {
        let words = object.tags().into_iter().chain(state(object)).collect::<Vec<_>>().join(", ");
        [
            object.name().to_owned(),
            object.kind().to_string(),
            object.owner().unwrap_or("-").to_owned(),
            words,
        ]
    });
    for (line, found) in aligned(rows).iter().zip(&found) {
        out.line(line.trim_end());
        for path in found.paths().iter().filter(|_| !search.tags.is_empty()) {
            out.line(out.paint(FAINT, &format!("  └─ {path}")));
        }
    }
    if found.is_empty() {
        out.line("Nothing matches");
    }
    Ok(())
}

fn state(object: Object<'_>) -> Option<&'static str> {
    [(object.deleted(), "deleted"), (object.deprecated(), "deprecated")]
        .into_iter()
        .find(|it| it.0)
        .map(|it| it.1)
}

pub(crate) fn lineage(args: &Args, name: &str, upstream: bool, out: &mut Output) -> Result<()> {
    let catalog = args.project()?.describe(&args.options())?.catalog;
    let id = catalog.find(name)?.id();
    let lineage = if upstream { catalog.upstream(id) } else { catalog.downstream(id) };
    match args.format {
        Format::Json => out.json(&lineage.objects()),
        Format::Dot => out.line(lineage.dot().trim_end()),
        Format::Mermaid => out.line(lineage.mermaid().trim_end()),
        _ => out.line(lineage.tree().trim_end()),
    }
    Ok(())
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    object: Object<'a>,
    owner_from: Option<&'a str>,
    /// For each tag, the objects that it came by, from the one that declares it.
    paths: std::collections::BTreeMap<&'a str, Vec<&'a str>>,
    parts: Vec<&'a str>,
    checks: Vec<Checked>,
}

/// A check, and what the latest run that reached it found.
#[derive(Serialize)]
struct Checked {
    name: String,
    result: Option<String>,
    run_id: Option<String>,
}

pub(crate) fn show(args: &Args, name: &str, out: &mut Output) -> Result<()> {
    let project = args.project()?;
    let plan = project.describe(&args.options())?;
    let object = plan.catalog.find(name)?;
    let path = |tag| (tag, object.tag_path(tag).into_iter().flatten().map(Object::name).collect());
    let shown = Shown {
        object,
        owner_from: object.owner_from().map(Object::name),
        paths: object.tags().into_iter().map(path).collect(),
        parts: object.children().map(Object::own_name).collect(),
        checks: checks(object, &plan, &args.reader(&project, None)?.runs()?),
    };
    if args.format == Format::Json {
        out.json(&shown);
        return Ok(());
    }
    let kind =
        [object.kind().as_str()].into_iter().chain(state(object)).collect::<Vec<_>>().join(", ");
    out.line(format!("{}  {}", out.paint(STRONG, object.name()), printable(&kind)));
    let from = |origin: String| {
        if origin == object.name() { "declared here".into() } else { format!("from {origin}") }
    };
    let row =
        |label: &str, value: &str, origin: String| [label.to_owned(), value.to_owned(), origin];
    let owner = object
        .owner()
        .zip(shown.owner_from)
        .map(|(owner, origin)| row("owner", owner, from(origin.into())));
    let tags = shown.paths.iter().map(|(tag, path)| row("tag", tag, from(path.join(" -> "))));
    let checks = shown
        .checks
        .iter()
        .map(|it| row("check", &it.name, it.result.clone().unwrap_or("not run yet".into())));
    object
        .description()
        .into_iter()
        .for_each(|text| out.line(format!("  {}", printable(text.trim_end()))));
    for line in aligned(owner.into_iter().chain(tags).chain(checks)) {
        out.line(format!("  {}", line.trim_end()));
    }
    if !shown.parts.is_empty() {
        out.line(printable(&format!("  holds  {}", shown.parts.join(", "))));
    }
    Ok(())
}

fn checks(object: Object<'_>, plan: &Plan, runs: &[Report]) -> Vec<Checked> {
    let table = object.top().name();
    let concerns = |column: &str| object.parent().is_none() || column == object.own_name();
    let checked = |name: String, result: &dyn Fn(&Report) -> Option<String>| {
        let latest = runs.iter().rev().find_map(|run| Some((result(run)?, run.run_id.clone())));
        let (result, run_id) = latest.unzip();
        Checked { name, result, run_id }
    };
    let verdicts = plan.tables.iter().filter(|it| it.name == table).flat_map(|it| &it.verdicts);
    let verdicts =
        verdicts.filter(|it| it.columns.iter().any(|name| concerns(name))).map(|verdict| {
            checked(verdict.name.clone(), &|run| {
                Some(report::counts(run.tables.get(table)?.verdicts.get(&verdict.name)?).1)
            })
        });
    let expectations = plan.expectations.iter().filter(|it| it.table == table);
    let expectations = expectations
        .filter(|it| object.parent().is_none() || it.columns.iter().any(|name| concerns(name)));
    let expectations = expectations.enumerate().collect::<Vec<_>>();
    let results = expectations.iter().map(|&(at, planned)| {
        let title = plan::title(planned);
        // Two that differ only in settings are told apart by their order.
        let twins =
            expectations[..at].iter().filter(|(_, other)| plan::title(other) == title).count();
        checked(title, &|run| {
            let mut same = run.expectations.iter().filter(|it| {
                (&it.name, &it.table, &it.column)
                    == (&planned.name, &planned.table, &planned.column)
            });
            same.nth(twins).filter(|it| it.total.is_some()).map(|it| it.verdict())
        })
    });
    verdicts.chain(results).collect()
}
