//! No release may break the public API of an earlier one.

use std::path::Path;

use toml_edit::DocumentMut;

use crate::{Result, cargo, git, output, run};

/// Compares each library that the revision `baseline` had with the one that is among `packages` now.
pub(crate) fn check(root: &Path, baseline: &str, packages: &[String]) -> Result {
    let released = libraries(root, baseline)?;
    if let Some(gone) = released.iter().find(|name| !packages.contains(name)) {
        return Err(format!("{gone} is in {baseline}, and this release lacks it").into());
    }
    if released.is_empty() {
        return Err(format!("{baseline} has no library to compare with").into());
    }
    output(&mut cargo("semver-checks --version")).map_err(
        |_| "the public API cannot be checked: run `cargo install --locked cargo-semver-checks`",
    )?;
    // An item that moves behind a feature is still there with all features.
    for features in ["--all-features", "--default-features"] {
        // Left to itself, the tool would allow a break in a new major version, and from 0.1 to 0.2.
        let mut compare = cargo("semver-checks --release-type minor --baseline-rev");
        compare.args([baseline, features]).current_dir(root);
        run(compare.args(released.iter().flat_map(|name| ["--package", name]))).map_err(
            |cause| {
                format!(
                    "{cause}\nthe public API breaks that of {baseline}, or could not be compared"
                )
            },
        )?;
    }
    Ok(())
}

fn libraries(root: &Path, revision: &str) -> Result<Vec<String>> {
    let files = git(root, &["ls-tree", "-r", "--name-only", revision, "crates"])?;
    let mut names = Vec::new();
    for folder in files.lines().filter_map(|file| file.strip_suffix("/src/lib.rs")) {
        let manifest = git(root, &["show", &format!("{revision}:{folder}/Cargo.toml")])?;
        let package = &manifest.parse::<DocumentMut>()?["package"];
        let is_internal = package.get("metadata").is_some_and(|it| it.get("internal").is_some());
        if !is_internal && package.get("publish").and_then(|it| it.as_bool()) != Some(false) {
            names.extend(package["name"].as_str().map(str::to_owned));
        }
    }
    Ok(names)
}
