//! Collectives and shardings, which have nothing to exchange on one device. The survey has refused any more.

use super::movement::forward;
use crate::error::Result;
use crate::stablehlo::importer::{Importer, Parts};
use crate::stablehlo::node::Node;

pub(super) fn collective(importer: &mut Importer, node: &Node) -> Result<Parts> {
    node.ignore(&["replica_groups", "channel_handle"]);
    node.ignore(match node.operator().trim_start_matches("stablehlo.") {
        "all_gather" => &["use_global_device_ids", "all_gather_dim"],
        "all_reduce" => &["use_global_device_ids"],
        "all_to_all" => &["split_dimension", "concat_dimension"],
        "reduce_scatter" => &["use_global_device_ids", "scatter_dimension"],
        _ => &[],
    });
    if node.size_or("split_count", 1)? != 1 {
        return Err(node.wrong_type("split_count", "1 on one device"));
    }
    forward(importer, node)
}

/// A device that nothing is sent to gets zeros.
pub(super) fn permute(importer: &mut Importer, node: &Node) -> Result<Parts> {
    node.ignore(&["channel_handle"]);
    let parts = forward(importer, node)?;
    if !node.integers("source_target_pairs")?.is_empty() {
        return Ok(parts);
    }
    importer.composer.types(&parts).iter().map(|ty| importer.composer.fill(ty, 0)).collect()
}

pub(super) fn reshard(importer: &mut Importer, node: &Node) -> Result<Parts> {
    node.ignore(&["sharding"]);
    forward(importer, node)
}

/// The body of a `shard_map`.
pub(super) fn manual_computation<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    node.ignore(&["in_shardings", "out_shardings", "manual_axes"]);
    importer.block(&node.regions::<1>()?[0], &importer.parts(&node.operation.operands))
}
