//! Google Cloud Storage and Azure, on the servers that `.ci/buckets` starts, and Delta in any bucket.

use std::env;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::sandbox::{Ran, Sandbox};

/// A URL with nothing below it on each of the two, once it is sure that no client can go elsewhere.
fn fresh_prefixes() -> [String; 2] {
    for name in ["GOOGLE_BASE_URL", "AZURE_STORAGE_CONNECTION_STRING"] {
        assert!(
            env::var(name).is_ok_and(|it| it.contains("http://127.0.0.1:")),
            "source .ci/buckets"
        );
    }
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos();
    ["gs", "az"].map(|scheme| format!("{scheme}://tests/{time}"))
}

#[test]
#[ignore = "needs servers: source .ci/buckets"]
fn a_project_lives_wholly_on_google_and_on_azure() {
    fresh_prefixes().iter().for_each(|at| crate::s3::live_wholly_at(at));
}

#[test]
#[ignore = "needs servers: source .ci/buckets"]
fn eight_writers_race_on_google_and_on_azure() {
    fresh_prefixes().iter().for_each(|at| crate::durability::races(at));
}

#[test]
#[ignore = "needs servers: source .ci/buckets"]
fn a_large_object_goes_up_in_parts_and_comes_back_whole() {
    for at in fresh_prefixes() {
        let rows = "SELECT value AS n, md5(value::TEXT) AS a FROM generate_series(1, 250000)";
        let subscribers = format!("subscribers: {{s: {{table: t, path: {at}/t.csv}}}}");
        Sandbox::new(&format!("tables: {{t: {{sql: '{rows}'}}}}\n{subscribers}")).run("run", 0);
        let back = Sandbox::new(&format!("tables: {{t: {{source: {at}/t.csv}}}}"));
        back.run("run", 0);
        assert_eq!(back.rows("SELECT count(DISTINCT n) FROM t"), "250000");
    }
}

#[test]
#[ignore = "needs servers: source .ci/buckets"]
fn a_server_that_ignores_preconditions_holds_no_store() {
    let at = fresh_prefixes()[0].replace("tests", "careless");
    Sandbox::new(&format!("store: {at}\ntables: {{t: {{sql: SELECT 1 AS n}}}}"))
        .run("run", 3)
        .says(&["ignores"]);
}

#[test]
fn with_no_credentials_nothing_is_asked_of_any_server() {
    for (scheme, named) in
        [("gs", "GOOGLE_APPLICATION_CREDENTIALS"), ("az", "AZURE_STORAGE_ACCOUNT_KEY")]
    {
        let sandbox = Sandbox::new(&format!("tables: {{t: {{source: {scheme}://tests/t.csv}}}}"));
        let mut command = sandbox.command(["run"]);
        // Were the refusal to fail, the requests would still stay on this machine.
        let nowhere = "http://127.0.0.1:9";
        command.env_clear().env("HOME", sandbox.root()).env("GOOGLE_BASE_URL", nowhere);
        command.envs(["GCE_METADATA_HOST", "GCE_METADATA_IP"].map(|name| (name, "127.0.0.1:9")));
        command.env("AZURE_STORAGE_ENDPOINT", nowhere).env("IDENTITY_ENDPOINT", nowhere);
        Ran::of(command.output().unwrap(), 3).says(&["needs credentials", named]);
    }
}

#[cfg(feature = "delta")]
mod delta {
    use super::*;
    use crate::s3::{answer, fresh_prefix, put, through_proxy};

    fn appending_to(table: &str) -> Sandbox {
        Sandbox::new(&format!(
            "tables: {{t: {{source: in/*.csv, mode: append}}}}
subscribers: {{lake: {{table: t, path: '{table}', format: delta, mode: append}}}}"
        ))
    }

    fn count_and_sum(table: &str) -> String {
        let back =
            Sandbox::new(&format!("tables: {{t: {{source: {{path: '{table}', format: delta}}}}}}"));
        back.run("run", 0);
        back.rows("SELECT count(*), sum(n) FROM t")
    }

    #[test]
    #[ignore = "needs servers: source .ci/minio and .ci/buckets"]
    fn a_table_grows_and_is_replaced_in_each_kind_of_bucket() {
        for at in fresh_prefixes().into_iter().chain([fresh_prefix()]) {
            let table = format!("{at}/lake ü/t");
            let sandbox = appending_to(&table);
            for night in 1..=3 {
                sandbox.write(&format!("in/{night}.csv"), format!("n\n{night}\n")).run("run", 0);
            }
            sandbox.run("run", 0);
            assert_eq!(count_and_sum(&table), "3,6");

            let stranger = appending_to(&table);
            stranger.write("in/1.csv", "n\n9\n").run("run", 4).says(&["foreign_destination"]);
            stranger.run("run --resend lake", 0);
            assert_eq!(count_and_sum(&table), "1,9");

            put(format!("{at}/taken/notes.txt"), "keep");
            let other = appending_to(&format!("{at}/taken"));
            other.write("in/1.csv", "n\n1\n").run("run", 4).says(&["other files"]);
        }
        let careless = appending_to(&fresh_prefixes()[0].replace("tests", "careless"));
        careless.write("in/1.csv", "n\n1\n").run("run", 4).says(&["ignores"]);
    }

    #[test]
    #[ignore = "needs MinIO: source .ci/minio"]
    fn a_commit_whose_answer_is_lost_keeps_its_files() {
        let table = fresh_prefix();
        let (sandbox, mut lost) = (appending_to(&table), 0);
        through_proxy(sandbox.write("in/1.csv", "n\n7\n"), "run", 0, |head, reply| {
            let is_commit = head.starts_with("PUT") && head.contains("0.json") && lost == 0;
            lost += usize::from(is_commit);
            if is_commit { answer("503 Slow Down") } else { reply }
        });
        assert_eq!((lost, count_and_sum(&table).as_str()), (1, "1,7"));
    }
}
