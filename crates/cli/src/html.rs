//! `report`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use tablegate::{Error, Result};

use crate::args::{Args, Format};
use crate::output::{Output, printable};

#[derive(clap::Args)]
pub(crate) struct HtmlArgs {
    /// The file to write, in place of any that is there
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

pub(crate) fn report(args: &Args, given: &HtmlArgs, out: &mut Output) -> Result<()> {
    let page = args.project_of_store()?.html_report(&args.options())?;
    let output = given.output.to_string_lossy();
    replace(&given.output, &page.html)
        .map_err(|cause| Error::compute(format!("cannot write {output}: {cause}")))?;
    if args.format == Format::Json {
        out.json(&json!({"output": output, "headline": page.headline}));
    } else {
        out.line(printable(&format!("Wrote {output}: {}", page.headline)));
    }
    Ok(())
}

/// A reader of the path finds the old file or the new one, never a part of either.
fn replace(path: &Path, content: &str) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // A temporary file's own permissions would keep a web server from reading it.
    let mut staged = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    old.into_iter().try_for_each(|old| staged.as_file().set_permissions(old.permissions()))?;
    staged.write_all(content.as_bytes())?;
    staged.as_file().sync_all()?;
    Ok(staged.persist(&path).map(drop)?)
}
