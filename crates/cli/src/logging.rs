//! The libraries' logs, on standard error.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::args::{Args, Command};

/// The two that are turned down warn of what is routine: a task with no metrics, and a shuffle
/// that spills.
const OF_SERVERS: &str = "warn,ballista_scheduler::state::execution_stage=error,\
    ballista_core::execution_plans::sort_shuffle::writer=error";

/// Shows logs for `-v` and in a cluster's servers. `RUST_LOG` then chooses which, if it is set.
pub(crate) fn start(args: &Args) {
    let usual = match args.command {
        _ if args.verbose => "tablegate=debug",
        Command::Cluster(_) => OF_SERVERS,
        _ => return,
    };
    let chosen = std::env::var("RUST_LOG").ok().and_then(|filter| filter.parse::<Targets>().ok());
    let filter = chosen.unwrap_or_else(|| usual.parse().unwrap_or_default());
    let lines = tracing_subscriber::fmt::layer().with_span_events(FmtSpan::CLOSE);
    tracing_subscriber::registry().with(lines.with_writer(anstream::stderr)).with(filter).init();
}
