//! Postgres, Delta Lake, other connectors and Rust functions as sources and subscribers.

mod connectors;
#[cfg(feature = "delta")]
mod delta;
mod functions;
#[cfg(feature = "postgres")]
mod postgres;

#[test]
#[cfg(unix)]
fn a_file_subscriber_is_refused_a_source_or_the_store_by_any_spelling() {
    let sandbox = crate::sandbox::Sandbox::new("");
    sandbox.write("in/a.csv", "n\n1\n");
    std::os::unix::fs::symlink("in", sandbox.path("link")).unwrap();
    let run = |path: &str, status| {
        let subscribers = format!("subscribers: {{s: {{table: t, path: '{path}'}}}}");
        sandbox.project(&format!("tables: {{t: {{source: in}}}}\n{subscribers}"));
        let output = sandbox.command(["run"]).env("INPUT", "in").output().unwrap();
        crate::sandbox::Ran::of(output, status)
    };
    let url = format!("file://{}", sandbox.path("in/a.csv").display());
    for path in ["link/a.csv", "out/../in/b.csv", "${INPUT}/a.csv", &url] {
        run(path, 2).says(&["among the files of `t`"]);
    }
    run(".tablegate/data/a.parquet", 2).says(&["among the store's files"]);
    for path in ["in/_sent/a.csv", ".tablegate/exports/a.csv"] {
        run(path, 0);
    }
    assert_eq!(sandbox.rows("SELECT n FROM t"), "1");
}

#[cfg(not(feature = "postgres"))]
#[test]
fn postgres_names_the_feature_that_it_needs() {
    crate::sandbox::Sandbox::new("tables: {t: {source: {url: 'postgres://127.0.0.1', table: t}}}")
        .run("validate", 2)
        .says(&["--features postgres"]);
}

#[cfg(not(feature = "delta"))]
#[test]
fn delta_names_the_feature_that_it_needs() {
    crate::sandbox::Sandbox::new("tables: {t: {source: {path: t, format: delta}}}")
        .run("validate", 2)
        .says(&["--features delta"]);
}
