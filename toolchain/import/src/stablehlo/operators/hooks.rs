//! Calls to the firmware's own functions.

use tinsmith_graph::{External, Op};

use crate::attributes::Refusal;
use crate::error::Result;
use crate::stablehlo::constant::unescape;
use crate::stablehlo::importer::{Importer, Parts};
use crate::stablehlo::interleave;
use crate::stablehlo::node::Node;
use crate::stablehlo::syntax::Attribute;

pub(super) fn custom_call(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let target = node.text("call_target_name")?;
    // These do not matter: a hook is always called, has one calling convention, and gets separate output buffers.
    node.ignore(&["has_side_effect", "api_version", "output_operand_aliases"]);
    // A hook cannot call the module's functions. If the user chose the hook, it is trusted to do their work itself.
    if importer.symbols.is_chosen(target) {
        node.ignore(&["called_computations"]);
    }
    for name in ["operand_layouts", "result_layouts"] {
        require_row_major(node, name, target)?;
    }
    let options = match (config(node, "mhlo.backend_config")?, config(node, "backend_config")?) {
        (only, none) | (none, only) if none.is_empty() => only,
        _ => return Err(node.error(Refusal::contradiction("backend_config", "given", "`mhlo.backend_config`"))),
    };
    call(importer, node, target, options)
}

pub(super) fn feed(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let target = node.operator().trim_start_matches("stablehlo.");
    require_row_major(node, "layout", target)?;
    call(importer, node, target, config(node, &format!("{target}_config"))?)
}

/// A layout lists a tensor's axes, from the one that varies fastest.
fn require_row_major(node: &Node, name: &str, target: &str) -> Result<()> {
    let layouts = match node.attribute(name) {
        None => return Ok(()),
        Some(Attribute::List(layouts)) => layouts,
        Some(_) => return Err(node.wrong_type(name, "a list of layouts")),
    };
    let is_row_major = |layout: &Attribute| {
        let axes = if let Attribute::Dense(axes, _) = layout { axes.words() } else { layout.words() };
        axes.is_some_and(|axes| axes.iter().rev().enumerate().all(|(at, axis)| axis.parse() == Ok(at)))
    };
    if layouts.iter().all(is_row_major) {
        return Ok(());
    }
    Err(node.error(format!("{target} asks in `{name}` for a layout that is not row-major")))
}

/// A string's bytes, or a dictionary's text.
fn config(node: &Node, name: &str) -> Result<Vec<u8>> {
    match node.attribute(name) {
        None => Ok(Vec::new()),
        Some(Attribute::String(text)) => Ok(unescape(text)),
        Some(Attribute::Dictionary(_, text)) => Ok((*text).into()),
        Some(_) => Err(node.wrong_type(name, "a string or a dictionary")),
    }
}

fn call(importer: &mut Importer, node: &Node, target: &str, options: Vec<u8>) -> Result<Parts> {
    let symbol = importer.symbols.of(target);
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
