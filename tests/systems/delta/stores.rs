//! Which store an appending subscriber's destination belongs to.

use std::fs;

use crate::sandbox::Sandbox;

const PROJECT: &str = "tables:
  t: {source: {path: in/*.csv, on_changed_file: replace}, mode: append}
  negated: {sql: SELECT -n AS n FROM t, mode: append, incremental: t}
subscribers: {s: {table: t, path: lake, format: delta, mode: append}}";

struct Shop(Sandbox);

impl Shop {
    /// The numbers 1 and 2 have been delivered, in two runs. A replacing subscriber leaves the
    /// position that release 0.1.0 leaves: it names no writer, and the store lists none.
    fn new(names_writer: bool) -> Self {
        let first =
            if names_writer { PROJECT } else { &PROJECT.replace("delta, mode: append", "delta") };
        let shop = Self(Sandbox::new(first));
        shop.file(1, 1).run("run", 0);
        shop.copy("stale");
        shop.file(2, 2).run("run", 0);
        shop.0.project(PROJECT);
        shop
    }

    fn file(&self, name: u32, value: u32) -> &Sandbox {
        self.0.write(&format!("in/{name}.csv"), format!("n\n{value}\n"))
    }

    fn copy(&self, to: &str) {
        for file in self.0.files(".tablegate") {
            let name = file.strip_prefix(self.0.path(".tablegate")).unwrap();
            self.0.write(&format!("{to}/{}", name.display()), fs::read(&file).unwrap());
        }
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.0.path(from), self.0.path(to)).unwrap();
    }

    /// Commits `change`, while the destination cannot be reached.
    fn undelivered(&self, change: impl FnOnce()) {
        self.rename("lake", "away");
        self.0.write("lake", "a file in the way");
        change();
        fs::remove_file(self.0.path("lake")).unwrap();
        self.rename("away", "lake");
    }

    fn delivered(&self) -> String {
        let reader = Sandbox::new(&super::reading(&self.0.path("lake").to_string_lossy()));
        reader.run("run", 0);
        reader.rows("SELECT n FROM t ORDER BY n")
    }

    #[track_caller]
    fn is_refused(&self, command: &str) {
        let before = self.delivered();
        let delivery = &self.0.json(command, 4)["subscribers"][0];
        assert_eq!(delivery["code"], "foreign_destination");
        assert!(delivery["error"].as_str().unwrap().contains("tablegate run --resend"));
        assert_eq!(self.delivered(), before);
    }
}

#[test]
fn another_store_is_refused_until_it_resends_on_purpose() {
    for shop in [true, false].map(Shop::new) {
        // The copy comes to as many rows as the destination has, then to more, then to a new epoch.
        for (name, value) in [(2, 7), (3, 8), (1, 9)] {
            shop.file(name, value);
            shop.is_refused("run --store stale");
        }
        shop.0.run("vacuum --retain 0s --store stale", 0);
        shop.is_refused("run --store stale");
        shop.is_refused("run --store scratch");
        fs::remove_dir_all(shop.0.path(".tablegate")).unwrap();
        shop.is_refused("run");

        shop.0.run("run --resend other", 2).says(&["no appending subscriber `other`"]);
        shop.0.run("run --resend s", 0);
        shop.file(4, 10).run("run", 0);
        assert_eq!(shop.delivered(), "7 8 9 10");
    }
}

#[test]
fn a_store_goes_on_after_it_is_moved_vacuumed_or_restored() {
    for names_writer in [true, false] {
        let shop = Shop::new(names_writer);
        shop.0.run("vacuum --retain 0s", 0);
        shop.rename(".tablegate", "moved");
        shop.file(3, 3).run("run --store moved", 0);
        assert_eq!(shop.delivered(), "1 2 3");
        assert_eq!(
            shop.0.files("lake").iter().filter(|it| it.extension().unwrap() == "parquet").count(),
            3
        );

        let shop = Shop::new(names_writer);
        shop.0.run("restore 1", 0);
        shop.0.run("vacuum --retain 0s", 0);
        shop.file(2, 5).run("run", 0);
        assert_eq!(shop.delivered(), "1 5");
    }
}

#[test]
fn a_destination_that_lags_far_behind_a_vacuumed_store_catches_up() {
    for shop in [true, false].map(Shop::new) {
        shop.undelivered(|| (3..=20).for_each(|value| drop(shop.file(1, value).run("run", 4))));
        shop.0.run("vacuum --retain 0s", 0);
        shop.0.run("run", 0);
        assert_eq!(shop.delivered(), "2 20");
    }
}

#[test]
fn a_subscriber_with_another_name_or_table_is_refused() {
    let shop = Shop::new(true);
    for changed in
        [PROJECT.replace("{s: ", "{renamed: "), PROJECT.replace("table: t,", "table: negated,")]
    {
        shop.0.project(&changed);
        shop.is_refused("run");
    }
    shop.0.run("run --resend s", 0);
    assert_eq!(shop.delivered(), "-2 -1");
}

#[test]
fn the_destination_of_a_replaced_or_external_table_follows_it() {
    for origin in ["source", "external"] {
        let shop = Shop(Sandbox::new(&format!(
            "tables: {{t: {{{origin}: in/1.csv}}}}
subscribers: {{s: {{table: t, path: lake, format: delta, mode: append}}}}"
        )));
        for value in 1..=3 {
            shop.file(1, value).run("run", 0);
            shop.0.run("vacuum --retain 0s", 0);
        }
        shop.is_refused("run --store scratch");
        assert_eq!(shop.delivered(), "3");
    }
}
