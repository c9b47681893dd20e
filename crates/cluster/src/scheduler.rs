use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::cluster::memory::{InMemoryClusterState, InMemoryJobState};
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion::execution::SessionStateBuilder;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tablegate_core::{Error, Result};

use crate::address::{Address, host_of, listen};
use crate::codec::Codec;
use crate::errors::cluster_error;
use crate::request::RequestPlanner;
use crate::session::{self, HEARTBEAT_SECONDS, MESSAGE_BYTES};

/// Ballista's scheduler, with Tablegate's plan nodes and functions. It keeps nothing on disk.
#[derive(Debug, Clone)]
pub struct Scheduler {
    port: u16,
    bind: IpAddr,
    host: Option<String>,
}

impl Scheduler {
    /// A scheduler on this port of 127.0.0.1, or for 0 on a free one.
    pub fn new(port: u16) -> Self {
        Self { port, bind: Ipv4Addr::LOCALHOST.into(), host: None }
    }

    /// Listens on this address, with no authentication.
    #[must_use]
    pub fn bind(mut self, address: IpAddr) -> Self {
        self.bind = address;
        self
    }

    /// Sets the name by which executors call it back. The default is the address that it listens
    /// on, or the machine's name if that is every address.
    #[must_use]
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.host = Some(name.into());
        self
    }

    /// Serves until the process ends. `ready` is given its `df://` URL once it listens.
    pub fn run(self, ready: impl FnOnce(&str)) -> Result<()> {
        let (listener, port) = listen(self.bind, self.port)?;
        let own = match self.bind.is_unspecified() {
            true => sysinfo::System::host_name(),
            false => Some(host_of(self.bind)),
        };
        let host = self
            .host
            .or(own)
            .ok_or_else(|| Error::project("the machine has no name; give a `host`"))?;
        let address = Address::parse(&Address { host, port }.to_string())?;
        let config = Arc::new(config(&address));
        let served = session::runtime()?.handle().block_on(async {
            let cluster = cluster(&config);
            let scheduler =
                create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config).await?;
            listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(listener)?;
            ready(&address.to_string());
            start_grpc_service_with_listener(listener, scheduler).await
        });
        served.map_err(|cause| cluster_error(format!("the scheduler stopped: {cause}")))
    }
}

fn config(address: &Address) -> SchedulerConfig {
    SchedulerConfig {
        external_host: address.host.clone(),
        bind_port: address.port,
        task_distribution: TaskDistributionPolicy::RoundRobin,
        grpc_server_max_decoding_message_size: MESSAGE_BYTES,
        grpc_server_max_encoding_message_size: MESSAGE_BYTES,
        grpc_client_max_message_size: MESSAGE_BYTES,
        executor_timeout_seconds: 5 * HEARTBEAT_SECONDS,
        expire_dead_executor_interval_seconds: 1,
        no_executors_grace_period_seconds: 0,
        finished_job_state_clean_up_interval_seconds: 300,
        // A stage is run again when a shuffle's files are lost, and may not give the same rows.
        stage_max_failures: 1,
        override_logical_codec: Some(Arc::new(Codec::default())),
        override_physical_codec: Some(Arc::new(Codec::default())),
        ..SchedulerConfig::default()
    }
}

fn cluster(config: &SchedulerConfig) -> BallistaCluster {
    let executors = Arc::new(InMemoryClusterState::default());
    let planner = Arc::new(RequestPlanner(executors.clone()));
    let session = Arc::new(move |config| {
        let builder = SessionStateBuilder::new().with_config(config);
        Ok(session::state(builder.with_query_planner(planner.clone())))
    });
    let jobs = InMemoryJobState::new(
        config.scheduler_id.clone(),
        session,
        Arc::new(session::default_config),
    );
    BallistaCluster::new(executors, Arc::new(jobs))
}
