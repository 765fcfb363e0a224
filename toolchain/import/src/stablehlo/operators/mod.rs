//! The table of operators. Each gives the parts of all its results, which the importer checks against their types.

mod control;
mod convolution;
mod devices;
mod dot;
mod elementwise;
mod hooks;
mod indexing;
mod movement;
mod reduce;
mod signal;
mod window;

use super::importer::{Importer, Parts};
use super::node::Node;
use super::scalar;
use crate::error::Result;

type Import = for<'a> fn(&mut Importer<'a>, &Node<'a>) -> Result<Parts>;

/// A row of the table. Names are in the `stablehlo` dialect unless they have a prefix.
type Row = (&'static [&'static str], Import);

/// The operators that may have side effects, and so are imported even if their results are empty.
const EFFECTFUL: &[Row] = &[
    (&["call", "func.call", "composite"], control::call),
    (&["sdy.manual_computation"], devices::manual_computation),
    (&["if"], control::branch),
    (&["case"], control::case),
    (&["while"], control::repeat),
    (&["custom_call"], hooks::custom_call),
    (&["infeed", "outfeed"], hooks::feed),
];

const PURE: &[Row] = &[
    (&["constant", "chlo.constant"], elementwise::constant),
    (&["iota"], elementwise::iota),
    (&["map"], elementwise::map_region),
    (&["replica_id", "partition_id"], elementwise::zero),
    (&["broadcast_in_dim"], movement::broadcast_in_dim),
    (&["broadcast"], movement::broadcast),
    (&["reshape"], movement::reshape),
    (&["transpose"], movement::transpose),
    (&["reverse"], movement::reverse),
    (&["slice"], movement::slice),
    (&["concatenate"], movement::concatenate),
    (&["pad"], movement::pad),
    (&["get_tuple_element"], movement::member),
    (&["tuple", "optimization_barrier", "create_token", "after_all"], movement::forward),
    (&["sdy.sharding_constraint", "sdy.reshard"], devices::reshard),
    (&["collective_permute"], devices::permute),
    (&["dynamic_slice"], indexing::dynamic_slice),
    (&["dynamic_update_slice"], indexing::dynamic_update_slice),
    (&["gather"], indexing::gather),
    (&["scatter"], indexing::scatter),
    (&["dot"], dot::dot),
    (&["dot_general"], dot::dot_general),
    (&["convolution"], convolution::convolution),
    (&["reduce"], reduce::reduce),
    (&["reduce_window"], reduce::reduce_window),
    (&["select_and_scatter"], reduce::select_and_scatter),
    (&["sort"], signal::sort),
    (&["chlo.top_k"], signal::top_k),
    (&["fft"], signal::fft),
    (COLLECTIVES, devices::collective),
];

const COLLECTIVES: &[&str] =
    &["all_gather", "all_reduce", "all_to_all", "collective_broadcast", "collective_permute", "reduce_scatter"];

fn is_among(operator: &str, names: &[&str]) -> bool {
    names.contains(&operator.strip_prefix("stablehlo.").unwrap_or(operator))
}

fn find(table: &[Row], operator: &str) -> Option<Import> {
    table.iter().find(|(names, _)| is_among(operator, names)).map(|(_, import)| *import)
}

pub(super) fn is_collective(operator: &str) -> bool {
    is_among(operator, COLLECTIVES)
}

pub(super) fn is_supported(operator: &str) -> bool {
    scalar::is_elementwise(operator) || find(EFFECTFUL, operator).or(find(PURE, operator)).is_some()
}

pub(super) fn import<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    let parts = match (find(EFFECTFUL, node.operator()), find(PURE, node.operator())) {
        (Some(import), _) => import(importer, node),
        _ if importer.part_types(&node.operation.results).is_empty() => return Ok(Vec::new()),
        (_, Some(import)) => import(importer, node),
        (None, None) => elementwise::map(importer, node),
    }?;
    node.finish()?;
    Ok(parts)
}
