//! The invariants of `docs/architecture.md` that `cargo metadata` can show.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{Result, cargo, items, output};

/// A crate may depend only on those before it.
const LAYERS: [&str; 26] = [
    "tablegate-core",
    "tablegate-runtime",
    "tablegate-cloud",
    "tablegate-yaml",
    "tablegate-classifiers",
    "tablegate-metaflags",
    "tablegate-store",
    "tablegate-operators",
    "tablegate-anomaly",
    "tablegate-expectations",
    "tablegate-connector-api",
    "tablegate-adbc",
    "tablegate-postgres",
    "tablegate-delta",
    "tablegate-connectors",
    "tablegate-report",
    "tablegate-sql",
    "tablegate-append",
    "tablegate-gating",
    "tablegate-evidence",
    "tablegate-start",
    "tablegate-engine",
    "tablegate-cluster",
    "tablegate",
    "tablegate-cli",
    "tablegate-python",
];

pub(crate) const WITHOUT_DATAFUSION: [&str; 12] = [
    "core",
    "runtime",
    "cloud",
    "yaml",
    "classifiers",
    "metaflags",
    "store",
    "operators",
    "connector-api",
    "adbc",
    "postgres",
    "report",
];

/// Families of packages, and the crates that must not reach them by any path.
const BANNED: [(&str, &[&str]); 2] =
    [("arrow", &["core", "runtime", "yaml", "metaflags"]), ("datafusion", &WITHOUT_DATAFUSION)];

/// The names of each package's dependencies, those of its tests aside.
type Graph = BTreeMap<String, BTreeSet<String>>;

pub(crate) fn check() -> Result {
    let metadata = output(&mut cargo("metadata --format-version 1 --all-features"))?;
    match faults(&graph(&serde_json::from_str(&metadata)?)).join("\n") {
        faults if faults.is_empty() => Ok(()),
        faults => Err(faults.into()),
    }
}

fn graph(metadata: &Value) -> Graph {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let names: BTreeMap<_, _> =
        items(&metadata["packages"]).map(|it| (text(&it["id"]), text(&it["name"]))).collect();
    let mut graph = Graph::new();
    for node in items(&metadata["resolve"]["nodes"]) {
        let built =
            items(&node["deps"]).filter(|it| items(&it["dep_kinds"]).any(|it| it["kind"] != "dev"));
        let built = built.map(|dependency| names[&text(&dependency["pkg"])].clone());
        graph.entry(names[&text(&node["id"])].clone()).or_default().extend(built);
    }
    graph
}

fn faults(graph: &Graph) -> Vec<String> {
    let mut faults = Vec::new();
    let is_ours = |name: &str| name.starts_with("tablegate") && name != "tablegate-benches";
    for (name, dependencies) in graph.iter().filter(|(name, _)| is_ours(name)) {
        let Some(layer) = LAYERS.iter().position(|layer| layer == name) else {
            faults.push(format!("{name} has no place in the layers"));
            continue;
        };
        let allowed: &[&str] = match name.as_str() {
            "tablegate-cli" => &["tablegate"],
            "tablegate-connector-api" => &["tablegate-core"],
            // Our own connectors have no more to work with than anyone else's, but for the
            // settings of `object_store`.
            "tablegate-adbc" | "tablegate-postgres" | "tablegate-delta" => {
                &["tablegate-core", "tablegate-connector-api", "tablegate-cloud"]
            }
            _ => &LAYERS[..layer],
        };
        let wrong = dependencies.iter().filter(|it| is_ours(it) && !allowed.contains(&it.as_str()));
        faults.extend(wrong.map(|dependency| format!("{name} may not depend on {dependency}")));
    }
    for (family, crates) in BANNED {
        for name in crates.iter().map(|name| format!("tablegate-{name}")) {
            let found = reach(graph, &name).into_iter().find(|it| it.starts_with(family));
            faults.extend(found.map(|found| format!("{name} reaches {found}")));
        }
    }
    faults
}

fn reach<'a>(graph: &'a Graph, start: &'a str) -> BTreeSet<&'a str> {
    let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(name) = pending.pop() {
        let next = graph.get(name).into_iter().flatten().map(String::as_str);
        pending.extend(next.filter(|name| reached.insert(*name)));
    }
    reached
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{root, target_folder, write};

    #[test]
    fn a_step_down_the_list_and_a_banned_package_behind_another_are_faults() {
        let edges = [
            ("tablegate-core", "tablegate-store"),
            ("tablegate-store", "helper"),
            ("helper", "datafusion-common"),
            ("tablegate-cli", "tablegate-engine"),
        ];
        let graph = edges.map(|(from, to)| (from.to_owned(), BTreeSet::from([to.to_owned()])));
        assert_eq!(
            faults(&graph.into()),
            [
                "tablegate-cli may not depend on tablegate-engine",
                "tablegate-core may not depend on tablegate-store",
                "tablegate-core reaches datafusion-common",
                "tablegate-store reaches datafusion-common",
            ]
        );
    }

    #[test]
    #[ignore = "builds Arrow again, outside the workspace"]
    fn a_crate_that_depends_only_on_the_classifiers_runs_with_no_datafusion() -> Result {
        let scratch = tempfile::tempdir()?;
        let manifest = format!(
            "[package]\nname = 'scratch'\nedition = '2024'\n[profile.dev]\ndebug = false\n\
             [dependencies]\ntablegate-classifiers.path = {:?}",
            root().join("crates/classifiers")
        );
        let program = r#"
            use tablegate_classifiers::{Classifier, IsBetween};
            fn main() {
                let [right, wrong] = [(0, 30), (30, 0)]
                    .map(|(min, max)| Classifier::from(IsBetween::new(["kg"], min..=max)));
                assert!(right.validate().is_ok() && wrong.validate().is_err());
                print!("{}", right.verdict_names().unwrap().concat());
            }"#;
        write(scratch.path(), [("Cargo.toml", &*manifest), ("src/main.rs", program)])?;
        std::fs::copy(root().join("Cargo.lock"), scratch.path().join("Cargo.lock"))?;

        let target = target_folder(root())?.join("standalone");
        let inside = |arguments| {
            output(cargo(arguments).current_dir(&scratch).env("CARGO_TARGET_DIR", &target))
        };
        let tree = inside("tree --prefix none")?;
        assert!(tree.contains("\narrow v") && !tree.contains("\ndatafusion"), "{tree}");
        assert_eq!(inside("run")?, "@td.dq.kg_is_between");
        Ok(())
    }
}
