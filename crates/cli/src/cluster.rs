//! `cluster scheduler`, `cluster executor` and `--cluster`.

use std::net::IpAddr;

use tablegate::{Code, Error, Options, Result};

use crate::args::Args;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub(crate) enum Server {
    /// Hand out the tasks of runs to executors
    Scheduler {
        /// The port to listen on; 0 picks a free one
        #[arg(long, default_value_t = 50050)]
        port: u16,
        #[command(flatten)]
        listening: Listening,
    },
    /// Read, judge and write rows for a scheduler, within --threads and --memory-limit
    Executor {
        /// The scheduler, as df://HOST:PORT
        #[arg(long, value_name = "URL")]
        scheduler: String,
        /// The port that serves its results [default: a free one]
        #[arg(long)]
        port: Option<u16>,
        /// The port that takes its tasks [default: a free one]
        #[arg(long, value_name = "PORT")]
        control_port: Option<u16>,
        #[command(flatten)]
        listening: Listening,
    },
}

#[derive(clap::Args)]
pub(crate) struct Listening {
    /// The address to listen on, with no authentication
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// The name by which other machines call this one
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct OnCluster {
    /// Do the work on the cluster whose scheduler is at df://HOST:PORT
    #[arg(long, value_name = "URL", value_parser = built::cluster)]
    cluster: Option<built::Cluster>,
}

pub(crate) use built::serve;

#[cfg(feature = "cluster")]
mod built {
    use std::io::Write;

    use tablegate::Warning;
    pub(super) use tablegate::cluster::Cluster;
    use tablegate::cluster::{Executor, Scheduler};

    use super::*;

    pub(super) fn cluster(url: &str) -> Result<Cluster, Error> {
        Cluster::new(url)
    }

    impl OnCluster {
        pub(crate) fn apply(&self, options: Options) -> Options {
            self.cluster.iter().cloned().fold(options, Options::cluster)
        }
    }

    pub(crate) fn serve(args: &Args, server: &Server, out: &mut Output) -> Result<()> {
        let (Server::Scheduler { listening, .. } | Server::Executor { listening, .. }) = server;
        let Listening { bind, host } = listening;
        if !bind.is_loopback() {
            crate::diagnostics::warning(&Warning::coded(
                Code::NoAuthentication,
                format!(
                    "listening on {bind} with no authentication: whoever can reach it can read and write what the executors can"
                ),
            ));
        }
        let mut say = |line: String| {
            out.line(line);
            let _ = out.flush();
        };
        match server {
            Server::Scheduler { port, .. } => {
                let scheduler =
                    host.iter().fold(Scheduler::new(*port).bind(*bind), Scheduler::host);
                scheduler.run(|url| say(format!("Scheduling at {url}")))
            }
            Server::Executor { scheduler, port, control_port, .. } => {
                let mut executor = Executor::new(scheduler)?.bind(*bind);
                executor = host.iter().fold(executor, Executor::host);
                executor = port.iter().copied().fold(executor, Executor::port);
                executor = control_port.iter().copied().fold(executor, Executor::control_port);
                executor = args.threads.into_iter().fold(executor, Executor::threads);
                executor = args.memory_limit.into_iter().fold(executor, Executor::memory_limit);
                executor.run(|| say(format!("Working for {scheduler}")))
            }
        }
    }
}

#[cfg(not(feature = "cluster"))]
mod built {
    use super::*;

    pub(super) type Cluster = std::convert::Infallible;

    pub(super) fn cluster(_: &str) -> Result<Cluster> {
        Err(Error::project("a cluster needs the cargo feature `cluster`, which this build lacks"))
    }

    impl OnCluster {
        pub(crate) fn apply(&self, options: Options) -> Options {
            self.cluster.map_or(options, |never| match never {})
        }
    }

    pub(crate) fn serve(_: &Args, _: &Server, _: &mut Output) -> Result<()> {
        cluster("").map(drop)
    }
}
