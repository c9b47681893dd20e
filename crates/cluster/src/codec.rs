//! Our nodes as bytes: the version's stamp, then JSON.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::stats::Precision;
use datafusion::common::{Result, Statistics, TableReference, internal_err, not_impl_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Extension, LogicalPlan};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};
use tablegate_classifiers::Registry;

use crate::errors::{cluster_error, wrap};
use crate::gate::{GateExec, Gating};
use crate::read::{ReadExec, json_error};
use crate::request::RequestNode;
use crate::session::{STAMP, version_in};

#[derive(Debug, Default)]
pub(crate) struct Codec {
    /// On an executor, the custom classifiers.
    pub(crate) registry: Registry,
    pub(crate) ballista: BallistaPhysicalExtensionCodec,
}

#[derive(Serialize, Deserialize)]
enum Node {
    Read { schema: SchemaRef, rows: Option<usize> },
    Gate(Arc<Gating>),
}

/// What follows the stamp, or `None` for a node of Ballista's.
fn body(bytes: &[u8]) -> Result<Option<&[u8]>> {
    if let Some(body) = bytes.strip_prefix(STAMP.as_bytes()) {
        return Ok(Some(body));
    }
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64)]);
    let (Some(theirs), Some(own)) = (version_in(&start), version_in(STAMP)) else {
        return Ok(None);
    };
    let error =
        cluster_error(format!("the run is of version {theirs}, and the cluster of version {own}"));
    Err(wrap(error.with_help("use one version for the run, the scheduler and the executors")))
}

impl LogicalExtensionCodec for Codec {
    fn try_encode(&self, node: &Extension, bytes: &mut Vec<u8>) -> Result<()> {
        let Some(RequestNode(json)) = node.node.as_any().downcast_ref() else {
            return not_impl_err!("{} cannot be sent", node.node.name());
        };
        bytes.extend(STAMP.as_bytes().iter().chain(json.iter()));
        Ok(())
    }

    fn try_decode(&self, bytes: &[u8], _: &[LogicalPlan], _: &TaskContext) -> Result<Extension> {
        let Some(json) = body(bytes)? else { return not_impl_err!("the node is not Tablegate's") };
        Ok(Extension { node: Arc::new(RequestNode(json.into())) })
    }

    fn try_encode_table_provider(
        &self,
        table: &TableReference,
        _: Arc<dyn TableProvider>,
        _: &mut Vec<u8>,
    ) -> Result<()> {
        not_impl_err!("{table} must be sent as a physical plan")
    }

    fn try_decode_table_provider(
        &self,
        _: &[u8],
        table: &TableReference,
        _: SchemaRef,
        _: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        not_impl_err!("{table} must be sent as a physical plan")
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let node = if let Some(read) = plan.downcast_ref::<ReadExec>() {
            Node::Read {
                schema: read.schema(),
                rows: read.statistics.num_rows.get_value().copied(),
            }
        } else if let Some(gate) = plan.downcast_ref::<GateExec>() {
            Node::Gate(Arc::clone(&gate.gating))
        } else {
            return self.ballista.try_encode(plan, bytes, converter);
        };
        bytes.extend(STAMP.as_bytes());
        serde_json::to_writer(bytes, &node).map_err(json_error)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(json) = body(bytes)? else {
            return self.ballista.try_decode(bytes, inputs, task, converter);
        };
        let [input] = inputs else { return internal_err!("the node must have one input") };
        Ok(match serde_json::from_slice(json).map_err(json_error)? {
            Node::Gate(gating) => {
                Arc::new(GateExec::new(gating, input.clone(), self.registry.clone()))
            }
            Node::Read { schema, rows } => {
                // A task has only some of the rows, and must not answer from the count of all.
                let rows = rows.map_or(Precision::Absent, Precision::Inexact);
                let statistics = Statistics::new_unknown(&schema).with_num_rows(rows);
                Arc::new(ReadExec::new(input.clone(), schema, statistics.into()))
            }
        })
    }
}
