//! Times a release build against its peers, with the harness in `benches/compare`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, cargo, root, run};

const USAGE: &str = "\
usage: cargo xtask bench [--rows N] [--keys dense|sparse|text] [OPTION...]
The default is 10000000 rows with dense keys. Other options go to measure.py:
";

pub(crate) fn compare(arguments: &[String]) -> Result {
    let mut options = arguments.to_vec();
    if options.iter().any(|option| option == "--help") {
        eprintln!("{USAGE}");
        return run(script("python3".as_ref(), "measure.py").arg("--help"));
    }
    let rows = take(&mut options, "--rows")?.map_or(Ok(10_000_000_u64), |rows| rows.parse())?;
    let keys = take(&mut options, "--keys")?.unwrap_or_else(|| "dense".into());
    let target = root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let folder = target.join("bench");

    let python = environment(&folder, "requirements")?;
    let data = folder.join(format!("{keys}-{rows}"));
    if !data.exists() {
        // Under another name until it is whole.
        let partial = folder.join("partial");
        let mut generate = script(&python, "generate.py");
        run(generate.arg(rows.to_string()).arg(&partial).args(["--csv", "--keys", &keys]))?;
        fs::rename(partial, &data)?;
    }
    run(&mut cargo("build --release --package tablegate-cli --all-features"))?;

    let mut measure = script(&python, "measure.py");
    measure.arg(data).arg("--tablegate").arg(target.join("release/tablegate"));
    // On the data's disk: the system's temporary folder may be in memory, where a sync is free.
    measure.arg("--scratch").arg(&folder);
    let all_peers = !options.iter().any(|option| option == "--peers");
    for peer in ["gx", "soda"] {
        if all_peers || options.iter().any(|option| option == peer) {
            let python = environment(&folder, &format!("requirements-{peer}"))?;
            measure.arg("--python").arg(format!("{peer}={}", python.display()));
        }
    }
    run(measure.args(options))
}

/// Removes an option, and gives its value.
fn take(options: &mut Vec<String>, name: &str) -> Result<Option<String>> {
    let Some(at) = options.iter().position(|option| option == name) else { return Ok(None) };
    let value = options.drain(at..options.len().min(at + 2)).nth(1);
    Ok(Some(value.ok_or(format!("{name} needs a value"))?))
}

/// The interpreter of a virtual environment that has these requirements.
fn environment(folder: &Path, requirements: &str) -> Result<PathBuf> {
    let venv = folder.join(requirements.replace("requirements", "venv"));
    run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
    let mut install = Command::new(venv.join("bin/pip"));
    install.args(["install", "--quiet", "--requirement"]);
    run(install.arg(harness(&format!("{requirements}.txt"))))?;
    Ok(venv.join("bin/python"))
}

fn script(python: &Path, name: &str) -> Command {
    let mut command = Command::new(python);
    command.arg(harness(name));
    command
}

fn harness(file: &str) -> PathBuf {
    root().join("benches/compare").join(file)
}
