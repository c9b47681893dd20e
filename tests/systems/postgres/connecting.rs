//! The settings that libpq has. Each run is given the address of the test server.

use std::net::TcpListener;

use super::{Database, reading};
use crate::sandbox::Ran;

const WHO: &str = "SELECT current_database() AS name, current_setting('application_name') AS app";

impl Database {
    fn port(&self) -> &str {
        self.url.rsplit([':', '/']).nth(1).unwrap()
    }

    /// Runs with these variables and no others, and with the sandbox as its home.
    #[track_caller]
    fn run_with(&self, url: &str, variables: &[(&str, &str)], status: i32) -> Ran {
        let mut command = self.sandbox.project(&reading(WHO)).command(["run"]);
        command.env_clear().env("HOME", self.sandbox.root()).env("PG_URL", url);
        let ran = Ran::of(command.envs(variables.iter().copied()).output().unwrap(), status);
        assert!(!ran.all().contains(self.password()), "{}", ran.all());
        ran
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn variables_and_a_service_give_what_the_url_leaves_out() {
    let db = Database::new("");
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", db.port()),
        ("PGUSER", "tablegate"),
        ("PGPASSWORD", db.password()),
        ("PGDATABASE", db.name()),
        ("PGAPPNAME", "variable"),
    ];
    db.sandbox.write(".pg_service.conf", "[a]\napplication_name=a\n# b\n[b]\napplication_name=b\n");
    for (url, database, application) in [
        ("postgres://", db.name(), "variable"),
        ("postgres://127.0.0.1/postgres?application_name=url", "postgres", "url"),
        ("postgres://?service=a", db.name(), "a"),
    ] {
        db.run_with(url, &variables, 0);
        assert_eq!(db.sandbox.rows("SELECT * FROM t"), format!("{database},{application}"));
    }
    db.run_with(&db.url, &[("PGSSLMODE", "verify-full")], 3).says(&["UnknownIssuer"]);
    db.run_with(&db.url, &[("PGSERVICE", "c")], 2).says(&["no service file"]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs a Postgres server"]
fn the_password_file_is_used_if_it_is_private() {
    use std::os::unix::fs::PermissionsExt;

    let db = Database::new("");
    let url = db.url.replace(&format!(":{}", db.password()), "");
    let (port, password) = (db.port(), db.password());
    let lines = format!(
        "# *:*:*:*:no\n*:*:other:*:no\n127.0.0.1:{port}:*:tablegate:\\{password}\n*:*:*:*:no\n"
    );
    for (file, variables) in [(".pgpass", &[][..]), ("other", &[("PGPASSFILE", "other")])] {
        let path = db.sandbox.write(file, &lines).path(file);
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
        db.run_with(&url, variables, 3).says(&["chmod 600"]);
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        db.run_with(&url, variables, 0);
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn a_silent_host_and_one_of_the_wrong_kind_are_passed_over() {
    let (db, silent) = (Database::new(""), TcpListener::bind("127.0.0.1:0").unwrap());
    let both = db.url.replace('@', &format!("@{},", silent.local_addr().unwrap()));
    db.run_with(&format!("{both}?connect_timeout=2&target_session_attrs=primary"), &[], 0);
    for (kind, status) in
        [("read-write", 0), ("prefer-standby", 0), ("standby", 3), ("read-only", 3)]
    {
        db.run_with(&db.url, &[("PGTARGETSESSIONATTRS", kind)], status);
    }
}
