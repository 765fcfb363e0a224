//! Nearest-neighbour upsampling by whole factors, of any element type.
//!
//! Keras and JAX repeat along one axis at a time: they add an axis after it, tile or broadcast that, and reshape to
//! merge the two. A run of such repeats becomes one resize, so the tensors between them are never stored.

use tinsmith_graph::{Composite, Node, Op, Resize};

use super::layout::Layout;
use super::matcher::{Expr, Matcher};
use super::replace::{Match, Operand};

pub(super) fn upsample<'a>(matcher: &'a Matcher<'a>, node: &'a Node) -> Option<Match> {
    let (Op::Reshape, &[output]) = (&node.op, &node.outputs[..]) else { return None };
    let (mut input, mut tiles) = (matcher.elements(output), Vec::new());
    // Each repeat at least halves the tensor, so there are few.
    while let Some((earlier, tile)) = before_repeat(&input, tiles.is_empty()) {
        input = earlier;
        tiles.push(tile);
    }
    (!tiles.is_empty()).then_some(())?;
    let times = matcher.shape(output).iter().zip(input.layout.shape()).map(|(to, from)| to / from).collect();
    Some(Match::composite(Composite::Resize(Resize::Repeat(times)), vec![Operand::whole(&input)?]).replacing(tiles))
}

/// If these elements repeat each element of a smaller tensor in place, returns that one's and the node that repeats
/// them. Nothing else may read what lies between, though anything may read the pattern's `is_last` result.
fn before_repeat<'a>(repeated: &Expr<'a>, is_last: bool) -> Option<(Expr<'a>, &'a Node)> {
    let (matcher, tile) = (repeated.matcher, repeated.node()?);
    let mut between = repeated.sources().skip(usize::from(is_last));
    between.all(|each| each.tensor().is_some_and(|id| matcher.uses(id) == 1)).then_some(())?;
    let (source, layout) = matcher.movement(tile).filter(|_| matches!(tile.op, Op::Formula(_)))?;
    let shape = repeated.layout.shape();
    (repeated.root().layout == Layout::row_major(&shape)).then_some(())?;

    // Each axis of the result must merge some of the tile's axes: those of the source, and then those that repeat.
    let mut axes = layout.axes.iter().filter(|axis| axis.len > 1);
    let unrepeated = |&len: &usize| {
        let (mut own, mut copies) = (1, 1);
        while own * copies < len {
            match axes.next()? {
                axis if axis.is_broadcast() => copies *= axis.len,
                axis if copies == 1 => own *= axis.len,
                _ => return None,
            }
        }
        (own * copies == len).then_some(own)
    };
    let smaller = shape.iter().map(unrepeated).collect::<Option<Vec<_>>>()?;
    (axes.next().is_none() && smaller != shape).then_some(())?;
    Some((repeated.of(source, Layout::row_major(&smaller).then(&layout.without_broadcasts())?), tile))
}
