//! One job, from the driver's side. Ballista's own client gives results in the order in which tasks
//! ended, and leaves a job running that nobody waits for.

use std::collections::BTreeMap;
use std::time::Duration;

use ballista_core::client::BallistaClient;
use ballista_core::extension::SessionConfigHelperExt;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{CancelJobParams, ExecuteQueryParams, PartitionLocation};
use datafusion::arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, stream};
use tablegate_core::Error;
use tonic::transport::{Channel, Endpoint};

use crate::address::Address;
use crate::errors::{cluster_error, ours, root_cause, unwrap};
use crate::request::no_executors;
use crate::session::MESSAGE_BYTES;

/// How long a server may give no sign of life.
const PATIENCE: Duration = Duration::from_secs(5);
const FETCHES_AT_ONCE: usize = 16;

type Client = SchedulerGrpcClient<Channel>;

/// Cancels a job that has not ended.
struct Pending {
    client: Client,
    job_id: Option<String>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some(job_id), Ok(runtime)) =
            (self.job_id.take(), tokio::runtime::Handle::try_current())
        {
            let mut client = self.client.clone();
            runtime.spawn(async move { client.cancel_job(CancelJobParams { job_id }).await });
        }
    }
}

pub(crate) fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(crate) fn executor_lost() -> Error {
    cluster_error("an executor was lost while it had work of this run").with_help("run again")
}

/// The rows of each partition of the result, by its number.
pub(crate) async fn run(
    scheduler: &Address,
    query: Query,
    config: &SessionConfig,
) -> Result<BTreeMap<u32, Vec<RecordBatch>>> {
    let located = submit(scheduler, query, config).await?.into_iter();
    // A task that was run again is listed again, after the result that was lost.
    let located: BTreeMap<_, _> =
        located.map(|it| (it.partition_id.as_ref().map_or(0, |id| id.partition_id), it)).collect();
    let fetches = located.into_iter().map(|(number, location)| async move {
        let batches = fetch(location).await;
        batches.map(|it| (number, it)).map_err(|cause| external(executor_lost().with_detail(cause)))
    });
    stream::iter(fetches).buffered(FETCHES_AT_ONCE).try_collect().await
}

async fn submit(
    scheduler: &Address,
    query: Query,
    config: &SessionConfig,
) -> Result<Vec<PartitionLocation>> {
    let silent = |cause: String| external(scheduler.silent(cause));
    let refused = |status: tonic::Status| match (ours(status.message()), status.code()) {
        (Some(error), _) => external(error),
        (_, tonic::Code::InvalidArgument) => external(unsendable(status.message())),
        _ => silent(root_cause(&status)),
    };
    let client = connect(scheduler).await.map_err(|cause| silent(root_cause(&cause)))?;
    let mut pending = Pending { client, job_id: None };
    let mut request = tonic::Request::new(ExecuteQueryParams {
        session_id: "tablegate".into(),
        settings: config.to_key_value_pairs(),
        operation_id: String::new(),
        query: Some(query),
    });
    ballista_core::version::insert_version_header(request.metadata_mut());
    let mut news = pending.client.execute_query_push(request).await.map_err(refused)?.into_inner();
    while let Some(news) = news.message().await.map_err(refused)? {
        let Some(job) = news.status else { continue };
        pending.job_id = None;
        match job.status {
            Some(Status::Successful(done)) => return Ok(done.partition_location),
            Some(Status::Failed(failed)) => return Err(failure(&failed.error)),
            _ => pending.job_id = Some(job.job_id),
        }
    }
    Err(silent("it dropped the job".into()))
}

/// Ballista tells these apart only in words.
fn failure(text: &str) -> DataFusionError {
    if text.contains("all executors were lost") {
        return external(no_executors());
    }
    if text.contains("FetchFailed") || text.contains("FetchPartitionError") {
        return external(executor_lost().with_detail(text));
    }
    unwrap(text)
}

pub(crate) fn unsendable(cause: impl std::fmt::Display) -> Error {
    Error::compute("the query cannot run on a cluster")
        .with_detail(cause)
        .with_help("executors have only the built-in functions, and no recursive queries")
}

async fn connect(scheduler: &Address) -> Result<Client, tonic::transport::Error> {
    let endpoint = Endpoint::new(format!("http://{}", scheduler.authority()))?
        .connect_timeout(PATIENCE)
        .http2_keep_alive_interval(Duration::from_secs(1))
        .keep_alive_timeout(PATIENCE * 2);
    Ok(Client::new(endpoint.connect().await?)
        .max_encoding_message_size(MESSAGE_BYTES as usize)
        .max_decoding_message_size(MESSAGE_BYTES as usize))
}

async fn fetch(
    location: PartitionLocation,
) -> Result<Vec<RecordBatch>, Box<dyn std::error::Error + Send + Sync>> {
    let (layout, size) = (location.layout(), MESSAGE_BYTES as usize);
    let (executor, partition) =
        location.executor_meta.zip(location.partition_id).ok_or("a result has no place")?;
    let port = executor.port.try_into()?;
    let mut client =
        BallistaClient::try_new(&executor.host, port, size, false, None, 1, 200, 0, 0).await?;
    // In blocks, and not as Flight messages, which turn a large list into a list.
    let batches = client
        .fetch_partition(&executor.id, &partition.into(), location.file_id, layout, false)
        .await?;
    Ok(batches.try_collect().await?)
}
