//! The settings and the functions that all the processes of a cluster share.

use ballista_core::config::{
    BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS, BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK,
};
use ballista_core::extension::SessionConfigExt;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::{SessionConfig, SessionContext};
use tablegate_core::Result;
use tablegate_runtime::Runtime;
use tablegate_runtime::parallel::all_threads;
use tablegate_sql::register_functions;

use crate::errors::cluster_error;

/// Begins each executor's id and each plan node of ours.
pub(crate) const STAMP: &str = concat!("tablegate_", env!("CARGO_PKG_VERSION"), "_");
/// A plan lists every file of a table.
pub(crate) const MESSAGE_BYTES: u32 = 1 << 30;
pub(crate) const HEARTBEAT_SECONDS: u64 = 2;

/// The version in something that begins as [`STAMP`] does.
pub(crate) fn version_in(stamped: &str) -> Option<&str> {
    Some(stamped.strip_prefix("tablegate_")?.split_once('_')?.0)
}

pub(crate) fn configure(config: SessionConfig) -> SessionConfig {
    config
        .upgrade_for_ballista()
        // Adaptive planning starts from a logical plan, and queries arrive planned.
        .with_ballista_adaptive_query_planner(false)
        .with_ballista_grpc_client_max_message_size(MESSAGE_BYTES as usize)
        .with_repartition_file_scans(false)
        .set_u64(BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
        .set_u64(BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS, 500)
}

pub(crate) fn default_config() -> SessionConfig {
    configure(SessionConfig::new())
}

/// With DataFusion's functions and ours.
pub(crate) fn state(builder: SessionStateBuilder) -> SessionState {
    let context = SessionContext::from(builder.with_default_features().build());
    register_functions(&context);
    context.register_udf(crate::faithful::one_row());
    context.state()
}

/// For a server. Decoding a plan recurses.
pub(crate) fn runtime() -> Result<Runtime> {
    Runtime::start(all_threads()).map_err(|cause| cluster_error(cause.message().to_owned()))
}
