//! What an editor and a shell need to complete what is typed.

use clap::CommandFactory;
use clap_complete::Shell;
use tablegate::Result;

use crate::args::Args;
use crate::output::Output;

pub(crate) fn schema(out: &mut Output) -> Result<()> {
    out.line(tablegate::project_schema());
    Ok(())
}

pub(crate) fn completions(shell: Shell, out: &mut Output) -> Result<()> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "tablegate", &mut script);
    out.line(String::from_utf8_lossy(&script).trim_end());
    Ok(())
}
