//! A custom operator that the user's own C function computes.

use tinsmith_graph::{External, Op};

use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::rule::{MANY, Rule, rule_of_many};

pub(in crate::tflite) const USERS_OWN: Rule = rule_of_many("", 0..=MANY, "", call);

/// The function sees its tensors as the file stores them, and its results have the file's shapes.
fn call(node: &mut Node) -> Result<Vec<Binding>> {
    let symbol = node.options.custom_ops[&node.operator.name].clone();
    let mut inputs = Vec::new();
    for position in 0..node.operand_count() {
        let (described, value) = (node.described(position)?, node.operand(position)?.0);
        inputs.push(node.as_stored(&described, value)?);
    }
    let types =
        (0..node.outputs.len()).map(|position| node.stored_type(&node.outputs[position], node.fixed_shape(position)?));
    let (types, options) = (types.collect::<Result<_>>()?, node.operator.custom_options()?.to_vec());
    let results = node.node(Op::External(External { symbol, options }), &inputs, types)?;
    results.into_iter().map(|result| node.signed(result).map(Binding::Value)).collect()
}
