//! From a version number to the packages of all crates.

use std::fs;
use std::path::Path;

use toml_edit::{DocumentMut, Item};

use crate::{Result, api, cargo, git, items, run, workspace};

const USAGE: &str = "\
usage: cargo xtask release MAJOR.MINOR.PATCH [OPTION...]
  --baseline REV  compare the public API with this revision, and not with the last release
  --no-verify     do not build each package by itself
  --publish       upload the packages; the version must be committed already";

/// Release 0.1.0, which has no tag.
const FIRST_RELEASE: &str = "cdb3a55";

pub(crate) fn make(root: &Path, arguments: &[String]) -> Result {
    let mut arguments = arguments.iter().map(String::as_str);
    let version = arguments.next().filter(|it| numbers(it).is_some()).ok_or(USAGE)?;
    let (mut baseline, mut verify, mut publish) = (None, true, false);
    while let Some(option) = arguments.next() {
        match option {
            "--baseline" => baseline = Some(arguments.next().ok_or(USAGE)?.to_owned()),
            "--no-verify" => verify = false,
            "--publish" => publish = true,
            _ => return Err(USAGE.into()),
        }
    }

    // This comes first, so that a refused release changes no file.
    let packages = packages(root)?;
    let first = || {
        let found = git(
            root,
            &["rev-parse", "--quiet", "--verify", &format!("{FIRST_RELEASE}^{{commit}}")],
        );
        found.ok().map(|_| FIRST_RELEASE.to_owned())
    };
    match baseline.or(last_release(root, version)?).or_else(first) {
        Some(baseline) => api::check(root, &baseline, &packages)?,
        None if git(root, &["rev-parse", "--is-shallow-repository"])?.trim() == "true" => {
            return Err("a shallow clone may lack the last release: `git fetch --unshallow`".into());
        }
        None => eprintln!("no v* tag names an earlier release, so there is no API to compare with"),
    }
    set_version(root, version)?;

    // Given all at once, cargo takes them in dependency order, and builds each on the packages before.
    let mut package = cargo(if publish { "publish" } else { "package --allow-dirty" });
    package.args(["--locked", "--all-features"]).args((!verify).then_some("--no-verify"));
    run(package.args(packages.iter().flat_map(|name| ["--package", name])).current_dir(root))?;
    if !publish {
        eprintln!("packaged {} crates as {version}; nothing was published", packages.len());
    }
    Ok(())
}

fn numbers(version: &str) -> Option<[u64; 3]> {
    let number = |text: &str| text.parse().ok().filter(|number: &u64| number.to_string() == text);
    version.split('.').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Those that may be published.
fn packages(root: &Path) -> Result<Vec<String>> {
    let workspace = workspace(root)?;
    let public = items(&workspace["packages"]).filter(|package| package["publish"].is_null());
    Ok(public.filter_map(|package| package["name"].as_str().map(str::to_owned)).collect())
}

/// The tag of the highest version, which must be below this one. This commit may have its own already.
fn last_release(root: &Path, version: &str) -> Result<Option<String>> {
    let own = git(root, &["tag", "--points-at", "HEAD", "--list", &format!("v{version}")])?;
    let tags = git(root, &["tag", "--list", "v*"])?;
    let others = tags.lines().filter(|tag| *tag != own.trim());
    match others.filter_map(|tag| Some((numbers(&tag[1..])?, tag))).max() {
        Some((last, tag)) if Some(last) >= numbers(version) => {
            Err(format!("{version} does not come after the release {tag}").into())
        }
        last => Ok(last.map(|(_, tag)| tag.to_owned())),
    }
}

/// Each crate inherits its version, and those of the crates that it uses, from the root manifest.
fn set_version(root: &Path, version: &str) -> Result {
    let path = root.join("Cargo.toml");
    let mut manifest: DocumentMut = fs::read_to_string(&path)?.parse()?;
    let set = |table: &mut Item, version: &str| {
        if let Some(value) = table.get_mut("version").and_then(Item::as_value_mut) {
            let spacing = value.decor().clone();
            *value = version.into();
            *value.decor_mut() = spacing;
        }
    };
    set(&mut manifest["workspace"]["package"], version);
    let dependencies = manifest["workspace"]["dependencies"].as_table_like_mut();
    let dependencies = dependencies.into_iter().flat_map(|table| table.iter_mut());
    // The crates call items of each other that are no public interface, so they must match exactly.
    let own = dependencies.map(|(_, it)| it).filter(|it| it.get("path").is_some());
    own.for_each(|it| set(it, &format!("={version}")));
    fs::write(path, manifest.to_string())?;
    run(cargo("update --workspace").current_dir(root))?;

    let workspace = workspace(root)?;
    let mut public = items(&workspace["packages"]).filter(|it| it["publish"].is_null());
    match public.find(|package| package["version"] != version) {
        Some(package) => Err(format!("{} must inherit its version", package["name"]).into()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::{root, write};

    const MANIFEST: &str = r#"[workspace]
resolver = "3"
members = ["crates/*"]
package.version = "0.1.0" # of all
[workspace.dependencies]
scratch-low = { path = "crates/low", version = "0.1.0" }
other = { version = "0.1.0" }
"#;

    /// A committed workspace whose crates sort against their dependency order.
    fn scratch() -> Result<TempDir> {
        let folder = tempfile::tempdir()?;
        let package =
            |name| format!("[package]\nname = 'scratch-{name}'\nversion.workspace = true\n");
        let high = package("high") + "[dependencies]\nscratch-low.workspace = true";
        let files = [
            ("Cargo.toml", MANIFEST),
            ("crates/low/Cargo.toml", &package("low")),
            ("crates/low/src/lib.rs", "pub fn low() {}"),
            ("crates/high/Cargo.toml", &high),
            ("crates/high/src/lib.rs", "pub fn high() {}"),
        ];
        write(folder.path(), files)?;
        git(folder.path(), &["init", "--quiet"])?;
        commit(folder.path())?;
        Ok(folder)
    }

    fn commit(root: &Path) -> Result {
        git(root, &["add", "."])?;
        let who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        git(root, &[&who[..], &["commit", "--quiet", "--allow-empty", "-mChange"]].concat())
            .map(drop)
    }

    fn refusal(root: &Path, arguments: &str) -> String {
        let arguments: Vec<_> = arguments.split(' ').map(str::to_owned).collect();
        make(root, &arguments).expect_err("a refusal").to_string()
    }

    #[test]
    #[ignore = "cargo reads the registry's index"]
    fn a_first_release_sets_every_version_and_packages_every_crate() -> Result {
        let scratch = scratch()?;
        let root = scratch.path();
        make(root, &["1.2.3".into(), "--no-verify".into()])?;
        assert_eq!(
            fs::read_to_string(root.join("Cargo.toml"))?,
            MANIFEST.replacen("0.1.0", "1.2.3", 1).replacen("0.1.0", "=1.2.3", 1)
        );
        assert_eq!(fs::read_to_string(root.join("Cargo.lock"))?.matches("1.2.3").count(), 2);
        for name in ["low", "high"] {
            let package = format!("package/scratch-{name}-1.2.3.crate");
            assert!(crate::target_folder(root)?.join(package).exists());
        }
        Ok(())
    }

    #[test]
    fn the_baseline_is_the_highest_tag_other_than_this_commits_own() -> Result {
        let scratch = scratch()?;
        let root = scratch.path();
        assert_eq!(last_release(root, "0.1.0")?, None);
        for tag in ["v0.9.0", "v0.10.0", "vendor"] {
            git(root, &["tag", tag])?;
        }
        assert_eq!(last_release(root, "0.11.0")?.as_deref(), Some("v0.10.0"));
        assert_eq!(last_release(root, "0.10.0")?.as_deref(), Some("v0.9.0"));
        commit(root)?;
        assert!(refusal(root, "0.10.0").contains("does not come after the release v0.10.0"));
        Ok(())
    }

    #[test]
    fn a_refused_release_changes_no_file() -> Result {
        let scratch = scratch()?;
        let root = scratch.path();
        for arguments in ["1.2", "v1.2.3", "1.02.3", "1.2.3 --baseline", "1.2.3 --publsh"] {
            assert_eq!(refusal(root, arguments), USAGE);
        }
        assert!(refusal(root, "1.0.0 --baseline nowhere").contains("nowhere"));
        git(root, &["tag", "v0.1.0"])?;
        fs::remove_dir_all(root.join("crates/high"))?;
        assert!(refusal(root, "2.0.0").contains("scratch-high is in v0.1.0"));
        assert_eq!(fs::read_to_string(root.join("Cargo.toml"))?, MANIFEST);
        Ok(())
    }

    #[test]
    fn each_package_holds_its_readme_its_licence_and_all_but_its_tests() -> Result {
        let tracked = git(root(), &["ls-files", "crates"])?;
        for folder in tracked.lines().filter_map(|file| file.strip_suffix("Cargo.toml")) {
            let mut list = cargo("package --list --allow-dirty --offline");
            let listed = crate::output(list.current_dir(root().join(folder)))?;
            let own = tracked.lines().filter_map(|file| file.strip_prefix(folder));
            for file in own.filter(|it| !it.starts_with("tests/")).chain(["README.md", "LICENSE"]) {
                assert!(listed.lines().any(|line| line == file), "{folder} lacks {file}");
            }
        }
        Ok(())
    }
}
