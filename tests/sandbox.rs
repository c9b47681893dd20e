//! A folder in which to run the command.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Sandbox(TempDir);

/// What a command printed.
pub(crate) struct Ran {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    /// A folder whose `tablegate.yaml` is an owner followed by `project`.
    pub(crate) fn new(project: &str) -> Self {
        let sandbox = Self::empty();
        sandbox.project(project);
        sandbox
    }

    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn project(&self, project: &str) -> &Self {
        self.write("tablegate.yaml", format!("owner: data@example.com\n{}", project.trim_start()))
    }

    pub(crate) fn root(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file below a folder, sorted.
    pub(crate) fn files(&self, folder: &str) -> Vec<PathBuf> {
        let (mut files, mut pending) = (Vec::new(), vec![self.path(folder)]);
        while let Some(path) = pending.pop() {
            match std::fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => files.extend(path.is_file().then_some(path)),
            }
        }
        files.sort();
        files
    }

    pub(crate) fn command<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tablegate"));
        command.args(arguments).current_dir(self.root()).env_remove("CLICOLOR_FORCE");
        command
    }

    /// Runs the command on arguments that hold no spaces, and asserts its exit status.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str, status: i32) -> Ran {
        Ran::of(self.command(arguments.split(' ')).output().unwrap(), status)
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &str, status: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --format json"), status).stdout)
            .unwrap()
    }

    /// The rows of a query as CSV with no header, a space between one row and the next.
    #[track_caller]
    pub(crate) fn rows(&self, query: &str) -> String {
        let ran = Ran::of(self.command(["sql", query, "--format", "csv"]).output().unwrap(), 0);
        ran.stdout.lines().skip(1).collect::<Vec<_>>().join(" ")
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn of(output: Output, status: i32) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
        Self { stdout, stderr }
    }

    pub(crate) fn all(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }

    #[track_caller]
    pub(crate) fn says(&self, texts: &[&str]) -> &Self {
        let all = self.all();
        for text in texts {
            assert!(all.contains(text), "no {text:?} in:\n{all}");
        }
        self
    }
}

/// The same values of a strategy at every run.
pub(crate) fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}
