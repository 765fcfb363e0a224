//! Calls to the firmware's own functions.

use tinsmith_graph::{External, Op};

use crate::error::Result;
use crate::stablehlo::constant::unescape;
use crate::stablehlo::importer::{Importer, Parts};
use crate::stablehlo::interleave;
use crate::stablehlo::node::Node;
use crate::stablehlo::syntax::Attribute;

pub(super) fn custom_call(importer: &mut Importer, node: &Node) -> Result<Parts> {
    for name in ["operand_layouts", "result_layouts"] {
        let layouts = if let Some(Attribute::List(layouts)) = node.attribute(name) { &layouts[..] } else { &[] };
        for layout in layouts {
            let axes = if let Attribute::Dense(axes, _) = layout { axes.words() } else { None };
            if !axes.unwrap_or_default().is_sorted_by(|a, b| a > b) {
                return Err(
                    node.error(format!("{} asks for a layout that is not row-major", node.text("call_target_name")?))
                );
            }
        }
    }
    call(importer, node, node.text("call_target_name")?, ["mhlo.backend_config", "backend_config"])
}

pub(super) fn feed(importer: &mut Importer, node: &Node) -> Result<Parts> {
    call(importer, node, node.operator().trim_start_matches("stablehlo."), ["infeed_config", "outfeed_config"])
}

/// The hook's options are the first of these attributes: a string's bytes, or a dictionary's text.
fn call(importer: &mut Importer, node: &Node, target: &str, configs: [&str; 2]) -> Result<Parts> {
    let symbol = importer.symbols.of(target);
    let options = match configs.into_iter().find_map(|name| node.attribute(name)) {
        Some(Attribute::String(text)) => unescape(text),
        other => other.and_then(Attribute::text).unwrap_or_default().into(),
    };
    let (operands, results) = (&node.operation.operands, &node.operation.results);
    let mut parts = importer.parts(operands).into_iter();
    let tensors =
        |variables: &[_]| Vec::from_iter(variables.iter().flat_map(|&variable| interleave::tensors(node.ty(variable))));
    let join = |ty| interleave::join(&mut importer.composer, ty, &mut parts);
    let inputs = tensors(operands).into_iter().map(join).collect::<Result<Parts>>()?;
    let types = tensors(results).into_iter().map(interleave::stored_type).collect();
    let outputs = importer.composer.node(Op::External(External { symbol, options }), &inputs, types)?;
    let split = tensors(results)
        .into_iter()
        .zip(outputs)
        .map(|(ty, output)| interleave::split(&mut importer.composer, ty, output));
    Ok(split.collect::<Result<Vec<_>>>()?.concat())
}
