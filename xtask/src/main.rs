//! Development tasks: `cargo xtask TASK`.

mod api;
mod bench;
mod dist;
mod layers;
mod release;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use serde_json::Value;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: cargo xtask TASK
  bench    time a release build against its peers; `bench --help` lists the options
  ci       format, layers, clippy and the tests
  dist     build the archive of the command with all features, its checksum, and the wheel
  features check that the crates build alone and with fewer features
  layers   check that each crate depends only on what it may
  release  check the public API, set the version and package the crates; `release --help` has more";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let done = match arguments.first().map(String::as_str) {
        Some("bench") => bench::compare(&arguments[1..]),
        Some("ci") => ci(),
        Some("dist") if arguments.len() == 1 => dist::build(),
        Some("features") => features(),
        Some("layers") => layers::check(),
        Some("release") => release::make(root(), &arguments[1..]),
        _ => Err(USAGE.into()),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn ci() -> Result {
    run(&mut cargo("fmt --all --check"))?;
    layers::check()?;
    run(&mut cargo("clippy --workspace --all-features --all-targets -- -D warnings"))?;
    run(&mut cargo("test --workspace --all-features"))
}

/// A build of the whole workspace switches on features that a user of one crate may not have.
fn features() -> Result {
    for name in layers::WITHOUT_DATAFUSION {
        run(&mut cargo(&format!("check --package tablegate-{name} --no-default-features")))?;
    }
    run(&mut cargo("check --package tablegate --no-default-features"))?;
    run(&mut cargo("check --package tablegate"))
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn cargo(arguments: &str) -> Command {
    builder(env!("CARGO"), arguments)
}

/// A program that builds the workspace.
fn builder(program: &str, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(root());
    // Some build scripts watch the variables that `cargo run` set for this program, and would run
    // again, with all that depends on them, at each change between xtask and plain cargo.
    let of_this_package =
        |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(of_this_package))
    {
        command.env_remove(name);
    }
    command
}

fn git(root: &Path, arguments: &[&str]) -> Result<String> {
    output(Command::new("git").args(arguments).current_dir(root))
}

/// What `cargo metadata` says of a workspace's own packages.
fn workspace(root: &Path) -> Result<Value> {
    let metadata = output(cargo("metadata --format-version 1 --no-deps").current_dir(root))?;
    Ok(serde_json::from_str(&metadata)?)
}

fn target_folder(root: &Path) -> Result<PathBuf> {
    Ok(workspace(root)?["target_directory"].as_str().ok_or("cargo names no target folder")?.into())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn run(command: &mut Command) -> Result {
    eprintln!("$ {}", shown(command));
    output(command.stdout(Stdio::inherit()).stdin(Stdio::inherit())).map(drop)
}

/// What a command prints, if it succeeds.
fn output(command: &mut Command) -> Result<String> {
    match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8(output.stdout)?),
        Ok(_) => Err(format!("failed: {}", shown(command)).into()),
        Err(cause) => Err(format!("cannot start {}: {cause}", shown(command)).into()),
    }
}

fn shown(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
fn write<'a>(root: &Path, files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result {
    for (name, text) in files {
        let path = root.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(root))?;
        std::fs::write(path, text)?;
    }
    Ok(())
}
