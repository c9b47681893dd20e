use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use datafusion::execution::SessionStateBuilder;
use tablegate_classifiers::Registry;
use tablegate_core::Result;
use tablegate_runtime::ScratchFolder;
use tablegate_sql::pool_bytes;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout_at};

use crate::address::{Address, host_of, listen};
use crate::codec::Codec;
use crate::errors::cluster_error;
use crate::session::{self, HEARTBEAT_SECONDS, MESSAGE_BYTES, STAMP};
use crate::stages::Unmetered;

/// How long it waits for a scheduler that is started at the same time.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);

/// Ballista's executor, with Tablegate's plan nodes and functions.
#[derive(Debug, Clone)]
pub struct Executor {
    scheduler: Address,
    bind: IpAddr,
    host: Option<String>,
    port: u16,
    control_port: u16,
    threads: Option<NonZeroUsize>,
    memory_limit: Option<usize>,
    registry: Registry,
}

impl Executor {
    /// An executor of the scheduler at `df://HOST:PORT`, on two free ports of 127.0.0.1.
    pub fn new(scheduler: &str) -> Result<Self> {
        Ok(Self {
            scheduler: Address::parse(scheduler)?,
            bind: Ipv4Addr::LOCALHOST.into(),
            host: None,
            port: 0,
            control_port: 0,
            threads: None,
            memory_limit: None,
            registry: Registry::default(),
        })
    }

    /// Listens on this address, with no authentication.
    #[must_use]
    pub fn bind(mut self, address: IpAddr) -> Self {
        self.bind = address;
        self
    }

    /// Sets the name by which others call it. The default is the address that it listens on, or
    /// the one that the scheduler sees if that is every address.
    #[must_use]
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.host = Some(name.into());
        self
    }

    /// Sets the port from which drivers and other executors fetch its results.
    #[must_use]
    pub fn port(mut self, port: u16) -> Self {
        self.port = port;
        self
    }

    /// Sets the port on which it takes tasks from the scheduler.
    #[must_use]
    pub fn control_port(mut self, port: u16) -> Self {
        self.control_port = port;
        self
    }

    /// Sets how many tasks it works on at once. The default is one for each core.
    #[must_use]
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Bounds its memory, as `Options::memory_limit` does a run's.
    #[must_use]
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Gives it the custom classifiers that projects name.
    #[must_use]
    pub fn registry(mut self, registry: Registry) -> Self {
        self.registry = registry;
        self
    }

    /// Works until the process gets SIGINT or SIGTERM, or fails if the scheduler goes away. `ready`
    /// is called once the scheduler has taken it on.
    pub fn run(self, ready: impl FnOnce()) -> Result<()> {
        let scheduler = self.scheduler.clone();
        let folder =
            ScratchFolder::new().map_err(|cause| cluster_error(cause.message().to_owned()))?;
        let runtime = session::runtime()?;
        runtime.handle().block_on(async {
            await_scheduler(&scheduler).await?;
            let config = Arc::new(self.config(folder.path().display().to_string())?);
            let (health, mut serving) =
                (config.health.clone(), Box::pin(start_executor_process(config)));
            let announced = async {
                while !health.is_ready() {
                    sleep(POLL).await;
                }
                ready();
                std::future::pending().await
            };
            let ended =
                tokio::select! { ended = &mut serving => ended, never = announced => never };
            ended
                .map_err(|cause| cluster_error(format!("cannot work for {scheduler}: {cause}")))?;
            match health.is_ready() {
                true => Ok(()),
                false => Err(cluster_error(format!("the scheduler at {scheduler} has gone away"))),
            }
        })
    }

    fn config(self, work_dir: String) -> Result<ExecutorProcessConfig> {
        // Ballista tells the scheduler the ports that it was given, so they cannot be 0.
        let ((_data, port), (_control, grpc_port)) =
            (listen(self.bind, self.port)?, listen(self.bind, self.control_port)?);
        let functions = BallistaFunctionRegistry::from(&session::state(SessionStateBuilder::new()));
        let own = (!self.bind.is_unspecified()).then(|| host_of(self.bind));
        let default = ExecutorProcessConfig::default();
        Ok(ExecutorProcessConfig {
            executor_id: format!("{STAMP}{}", default.executor_id),
            bind_host: host_of(self.bind),
            external_host: self.host.or(own),
            port,
            grpc_port,
            scheduler_host: self.scheduler.host,
            scheduler_port: self.scheduler.port,
            vcores: self.threads.map_or(default.vcores, usize::from),
            work_dir: Some(work_dir),
            grpc_max_decoding_message_size: MESSAGE_BYTES,
            grpc_max_encoding_message_size: MESSAGE_BYTES,
            executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
            memory_pool_size: Some(pool_bytes(self.memory_limit) as u64),
            override_execution_engine: Some(Arc::new(Unmetered)),
            override_function_registry: Some(Arc::new(functions)),
            override_config_producer: Some(Arc::new(session::default_config)),
            override_physical_codec: Some(Arc::new(Codec {
                registry: self.registry,
                ..Codec::default()
            })),
            ..default
        })
    }
}

async fn await_scheduler(scheduler: &Address) -> Result<()> {
    let (deadline, mut cause) = (Instant::now() + PATIENCE, "timed out".to_owned());
    while let Ok(connected) = timeout_at(deadline, TcpStream::connect(scheduler.authority())).await
        && Instant::now() < deadline
    {
        match connected {
            Ok(_) => return Ok(()),
            Err(error) => cause = error.to_string(),
        }
        sleep(POLL).await;
    }
    Err(scheduler.silent(cause))
}
