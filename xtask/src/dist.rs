//! The archive and the wheel that users download.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Result, builder, cargo, git, output, root, run, target_folder};

/// Only what git tracks of these, so that a store or an output left by a trial run stays out.
const COPIED: [&str; 4] = ["LICENSE", "README.md", "docs", "examples/flights"];

/// Files that the command prints, and the arguments that make it do so.
const GENERATED: [(&str, &[&str]); 4] = [
    ("completions/tablegate.bash", &["completions", "bash"]),
    ("completions/_tablegate", &["completions", "zsh"]),
    ("completions/tablegate.fish", &["completions", "fish"]),
    ("tablegate.schema.json", &["schema"]),
];

pub(crate) fn build() -> Result {
    // With the features that the Python package gives them, the wheel reuses all the dependencies.
    let mut build = cargo(
        "build --release --locked -p tablegate-cli -p tablegate-python --all-features --bin tablegate",
    );
    let messages = output(build.arg("--message-format=json-render-diagnostics"))?;
    let mut messages = messages.lines().filter_map(|line| line.parse::<Value>().ok());
    let binary = messages.find_map(|it| it["executable"].as_str().map(PathBuf::from));
    let binary = binary.ok_or("cargo built no program")?;
    let folder = target_folder(root())?.join("dist");
    let archive = pack(root(), &binary, &folder)?;
    eprintln!("wrote {}, and SHA256SUMS beside it", archive.display());
    // pip fetches the maturin that the package asks for.
    run(builder("python3", "-m pip wheel --no-deps ./crates/python --wheel-dir").arg(folder))
}

/// The same commit and program give the same bytes.
fn pack(root: &Path, binary: &Path, folder: &Path) -> Result<PathBuf> {
    use std::env::consts::{ARCH, EXE_SUFFIX, OS};
    let name = format!("tablegate-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let time = git(root, &["log", "-1", "--format=%ct"])?.trim().parse()?;
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    let mut add = |path: &str, mode, bytes: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(mode);
        header.set_mtime(time);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, format!("{name}/{path}"), bytes)
    };
    let read = |path: &Path| fs::read(path).map_err(|cause| format!("{}: {cause}", path.display()));

    add(&format!("tablegate{EXE_SUFFIX}"), 0o755, &read(binary)?)?;
    let tracked = git(root, &[&["ls-files", "-z", "--error-unmatch"], &COPIED[..]].concat())?;
    for path in tracked.split_terminator('\0') {
        add(path, 0o644, &read(&root.join(path))?)?;
    }
    for (path, arguments) in GENERATED {
        match output(Command::new(binary).args(arguments))? {
            text if text.is_empty() => return Err(format!("{path} would be empty").into()),
            text => add(path, 0o644, text.as_bytes())?,
        }
    }

    let (file, bytes) = (format!("{name}.tar.gz"), tar.into_inner()?.finish()?);
    let sum: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    fs::create_dir_all(folder)?;
    fs::write(folder.join(&file), bytes)?;
    fs::write(folder.join("SHA256SUMS"), format!("{sum}  {file}\n"))?;
    Ok(folder.join(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_archive_unpacks_whole_matches_its_checksum_and_is_reproducible() -> Result {
        let scratch = tempfile::tempdir()?;
        let (folder, echo) = (scratch.path().join("dist"), Path::new("/bin/echo"));
        let archive = pack(root(), echo, &folder)?;
        assert_eq!(fs::read(&archive)?, fs::read(pack(root(), echo, scratch.path())?)?);
        let inside = |program: &Path, arguments: &[&str]| {
            output(Command::new(program).args(arguments).current_dir(&folder))
        };
        let archive = archive.to_string_lossy();
        assert!(inside("sha256sum".as_ref(), &["--check", "SHA256SUMS"])?.ends_with(": OK\n"));
        assert!(!inside("tar".as_ref(), &["xvzf", &archive])?.contains(".tablegate/"));

        let unpacked = Path::new(archive.trim_end_matches(".tar.gz"));
        assert_eq!(inside(&unpacked.join("tablegate"), &["runs"])?, "runs\n");
        assert_eq!(fs::read(unpacked.join("completions/_tablegate"))?, b"completions zsh\n");
        assert_eq!(fs::read(unpacked.join("tablegate.schema.json"))?, b"schema\n");
        for file in ["LICENSE", "docs/commands.md", "examples/flights/data/flights.csv.gz"] {
            assert_eq!(fs::read(unpacked.join(file))?, fs::read(root().join(file))?);
        }
        Ok(())
    }

    #[test]
    fn a_program_that_fails_or_prints_nothing_is_not_packed() -> Result {
        let scratch = tempfile::tempdir()?;
        for program in ["/bin/false", "/bin/true"] {
            assert!(pack(root(), program.as_ref(), scratch.path()).is_err());
        }
        assert_eq!(fs::read_dir(&scratch)?.count(), 0);
        Ok(())
    }
}
