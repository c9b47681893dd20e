//! `report`.

use std::path::PathBuf;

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
    let project = args.project_of_store()?;
    args.reader(&project, None)?.damaged_runs()?.iter().for_each(crate::diagnostics::warning);
    let page = project.html_report(&args.options())?;
    let output = given.output.to_string_lossy();
    page.save(&given.output)
        .map_err(|cause| Error::compute(format!("cannot write {output}: {cause}")))?;
    if args.format == Format::Json {
        out.json(&json!({"output": output, "headline": page.headline}));
    } else {
        out.line(printable(&format!("Wrote {output}: {}", page.headline)));
    }
    Ok(())
}
