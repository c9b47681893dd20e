//! What a subscriber may remove from a database, and what it must leave.

use super::{Database, TO_OUT, writing};

const APPENDING: &str = "tables: {t: {source: in/*.csv, mode: append}}
subscribers: {s: {table: t, url: '${PG_URL}', to_table: out, mode: append}}";

#[test]
#[ignore = "needs a Postgres server"]
fn replacing_empties_no_other_table() {
    let db = Database::new(
        "CREATE TABLE out (id bigint); CREATE TABLE heir () INHERITS (out);
        CREATE TABLE other () INHERITS (heir); INSERT INTO other VALUES (1)",
    );
    let project = writing("SELECT 2 AS id");
    db.run(&project, 4).says(&["which inherits from it"]);
    assert_eq!(db.sql("DELETE FROM other RETURNING id"), "1");
    for _ in 0..2 {
        db.run(&project, 0);
    }

    db.sql(
        "DROP TABLE out CASCADE; CREATE TABLE out (id bigint PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE part PARTITION OF out DEFAULT; INSERT INTO out VALUES (1)",
    );
    db.run(&project, 0);
    db.sql("CREATE TABLE other (id bigint REFERENCES part ON DELETE CASCADE); INSERT INTO other VALUES (2)");
    db.run(&project, 4).says(&["would change `other`, by a foreign key"]);
    assert_eq!([db.sql("TABLE out"), db.sql("TABLE other")], ["2", "2"]);
}

#[test]
#[ignore = "needs a Postgres server"]
fn a_first_delivery_deletes_nothing() {
    let db = Database::new("CREATE PUBLICATION everything FOR ALL TABLES");
    db.sandbox.write("in/1.csv", "id\n1\n");
    db.run(APPENDING, 0);
    db.sandbox.write("in/2.csv", "id\n2\n");
    db.run(APPENDING, 0);
    assert_eq!(db.sql("TABLE out"), "1 2");

    for privileges in ["INSERT ON out", "INSERT, SELECT ON out"] {
        let db =
            Database::new("CREATE TABLE out (id bigint); GRANT CREATE ON SCHEMA public TO PUBLIC");
        let url = db.role(privileges);
        for id in [1, 2] {
            db.sandbox.write(&format!("in/{id}.csv"), format!("id\n{id}\n"));
            db.run_at(&url, APPENDING, 0);
        }
        db.command(&url, "run --store scratch", 4).says(&["--resend s"]);
        assert_eq!(db.sql("TABLE out"), "1 2");
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn rows_that_outlive_their_delete_are_refused() {
    let db = Database::new(
        "CREATE TABLE out (id bigint, gone boolean); INSERT INTO out VALUES (1);
        CREATE FUNCTION hide() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN UPDATE out SET gone = true WHERE id = OLD.id; RETURN NULL; END';
        CREATE TRIGGER soft BEFORE DELETE ON out FOR EACH ROW EXECUTE FUNCTION hide()",
    );
    let urls = [db.url.clone(), db.role("INSERT, DELETE, UPDATE ON out")];
    db.sql("ALTER FUNCTION hide SECURITY DEFINER");
    for change in
        ["", "DROP TRIGGER soft ON out; CREATE RULE keep AS ON DELETE TO out DO INSTEAD NOTHING"]
    {
        db.sql(change);
        for url in &urls {
            db.run_at(url, &writing("SELECT 1 AS id"), 4).says(&["keeps its old rows"]);
            assert_eq!(db.sql("TABLE out"), "1|");
        }
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn readers_go_on_while_rows_with_a_new_column_are_loaded() {
    let db = Database::new(
        "CREATE TABLE out AS SELECT 1::bigint AS id;
        CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
        CREATE TRIGGER slow BEFORE INSERT ON out FOR EACH ROW EXECUTE FUNCTION wait()",
    );
    let read = "SET lock_timeout = '5s'; CREATE TABLE seen AS SELECT id FROM out";
    db.meanwhile(read, || db.run(&writing("SELECT 2 AS id, 'a' AS note"), 0));
    assert_eq!([db.sql("TABLE seen"), db.sql("TABLE out")], ["1", "2|a"]);
}

#[test]
#[ignore = "needs a Postgres server"]
fn only_the_store_that_wrote_a_position_goes_on_from_it() {
    let db = Database::new("");
    db.sandbox.write("in/1.csv", "id\n1\n");
    db.run(APPENDING, 0);
    std::fs::remove_file(db.sandbox.path("in/1.csv")).unwrap();
    db.sandbox.write("in/2.csv", "id\n2\n");
    db.command(&db.url, "run --store scratch --format json", 4).says(&["\"foreign_destination\""]);
    db.run(APPENDING, 0);
    assert_eq!(db.sql("TABLE out"), "1 2");

    db.command(&db.url, "run --store scratch --resend s", 0);
    db.run(APPENDING, 4).says(&["another store", "tablegate run --resend s"]);
    assert_eq!(db.sql("TABLE out"), "2");
    db.command(&db.url, "run --resend s", 0);
    assert_eq!(db.sql("TABLE out"), "1 2");
}

#[test]
#[ignore = "needs a Postgres server"]
fn a_table_under_two_spellings_is_not_overwritten() {
    let db = Database::new("CREATE TABLE out AS SELECT generate_series(1, 2) AS id");
    let project = |table: &str| {
        format!(
            "tables:\n  raw: {{source: {{url: '${{PG_URL}}', table: {table}}}}}
  t: {{sql: SELECT * FROM raw WHERE id = 1}}\n{TO_OUT}"
        )
    };
    db.run(&project("out"), 2).says(&["`s` would write where `raw` has its rows"]);
    db.run(&project("public.OUT"), 4).says(&["`s` would write where `raw` has its rows"]);
    assert_eq!(db.sql("TABLE out"), "1 2");

    db.sql("CREATE SCHEMA raw; CREATE TABLE raw.out AS TABLE out");
    db.run(&project("raw.out"), 0);
    let two = "tables: {t: {sql: SELECT 3 AS id}, u: {sql: SELECT 4 AS id}}
subscribers:
  first: {table: t, url: '${PG_URL}', to_table: out}
  second: {table: u, url: '${PG_URL}', to_table: public.out}";
    db.run(two, 4).says(&["`second` would write where `first` has its rows"]);
    assert_eq!(db.sql("TABLE out"), "3");
}
