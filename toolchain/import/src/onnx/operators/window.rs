//! The attributes that place a window on the spatial axes.

use tinsmith_graph::Axis;

use crate::error::Result;
use crate::onnx::node::Node;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AutoPad {
    Explicit,
    Valid,
    /// If the total padding is odd, the extra element goes at the end.
    SameUpper,
    SameLower,
}

impl AutoPad {
    pub fn of(node: &Node) -> Result<Self> {
        use AutoPad::{Explicit, SameLower, SameUpper, Valid};
        // Some exporters write an empty string, which ONNX Runtime takes for the default.
        if node.attribute("auto_pad").is_some_and(|given| given.text.is_empty()) {
            return Ok(Explicit);
        }
        node.choice(
            "auto_pad",
            [("NOTSET", Explicit), ("VALID", Valid), ("SAME_UPPER", SameUpper), ("SAME_LOWER", SameLower)],
        )
    }
}

/// The sizes of an operand's axes after the first two.
pub(super) fn spatial(node: &Node, index: usize) -> Result<Vec<usize>> {
    let shape = node.input_type(index)?.shape;
    if shape.len() < 3 || shape.contains(&0) {
        return Err(
            node.error(format!("input {index} has shape {shape:?}, but must have elements, and 3 axes or more"))
        );
    }
    Ok(shape[2..].to_vec())
}

/// Reads an attribute that lists `count` numbers. `least` is both their minimum and their default.
pub(super) fn numbers(node: &Node, name: &str, count: usize, least: usize) -> Result<Vec<usize>> {
    let Some(given) = node.ints(name) else { return Ok(vec![least; count]) };
    if given.len() != count {
        return Err(node.error(format!("`{name}` is {given:?}, but must have {count} numbers")));
    }
    given.into_iter().map(|number| node.at_least(least, name, number)).collect()
}

/// A window of these sizes, with the padding that `pads` gives.
pub(super) fn explicit(node: &Node, sizes: &[usize]) -> Result<Vec<Axis>> {
    let rank = spatial(node, 0)?.len();
    if sizes.len() != rank {
        return Err(node.error(format!("a window of {sizes:?} does not suit {rank} spatial axes")));
    }
    let (strides, dilations) = (numbers(node, "strides", rank, 1)?, numbers(node, "dilations", rank, 1)?);
    let pads =
        if AutoPad::of(node)? == AutoPad::Explicit { numbers(node, "pads", 2 * rank, 0)? } else { vec![0; 2 * rank] };
    let axis = |at: usize| Axis {
        size: sizes[at],
        stride: strides[at],
        dilation: dilations[at],
        pad_before: pads[at],
        pad_after: pads[rank + at],
    };
    Ok((0..rank).map(axis).collect())
}

/// Refuses `pads` that differ from the padding that `auto_pad` gave the window.
pub(super) fn check_pads(node: &Node, window: &[Axis]) -> Result<()> {
    let (before, after) = (window.iter().map(|axis| axis.pad_before), window.iter().map(|axis| axis.pad_after));
    let own = Vec::from_iter(before.chain(after).map(|amount| amount as i64));
    match node.ints("pads") {
        Some(given) if given != own => {
            Err(node.contradiction("pads", format!("{given:?}"), format!("the padding {own:?} of `auto_pad`")))
        }
        _ => Ok(()),
    }
}

/// A window of these sizes over the first operand.
pub(super) fn window(node: &Node, sizes: &[usize]) -> Result<Vec<Axis>> {
    let auto_pad = AutoPad::of(node)?;
    let padded = |(axis, len): (Axis, usize)| match (auto_pad, axis.padded_same(len)) {
        (AutoPad::Explicit | AutoPad::Valid, _) => axis,
        (AutoPad::SameUpper, same) => same,
        (AutoPad::SameLower, same) => Axis { pad_before: same.pad_after, pad_after: same.pad_before, ..same },
    };
    Ok(explicit(node, sizes)?.into_iter().zip(spatial(node, 0)?).map(padded).collect())
}
