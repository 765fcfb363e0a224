//! Rewrites a dequantize or a sum that follows a gather as a formula, so that the two fuse and the gathered rows are
//! never stored.

use tinsmith_graph::formula::{Formula, Scalar};
use tinsmith_graph::{Element, Node, Op, Reduce, ReduceKind};

use crate::rewrite::Rewriter;

/// The node as a formula, if it is a dequantize or a sum of a gather's result.
pub(super) fn after_gather(rewriter: &Rewriter, node: &Node) -> Option<Node> {
    let Op::Formula(before) = &rewriter.producer(rewriter.before_reshapes(*node.inputs.first()?))?.op else {
        return None;
    };
    before.gathers().next()?;
    let (input, result) = (rewriter.graph.source(node.inputs[0]), rewriter.ty(*node.outputs.first()?));
    let mut at = Scalar::indices(&result.shape);
    let element = match &node.op {
        Op::Dequantize => input.read(&at).dequantized(&input.ty),
        Op::Reduce(Reduce { axes, kind: ReduceKind::Sum(multiplier, rounding) }) => {
            let lens: Vec<usize> = axes.iter().map(|&axis| input.ty.shape[axis]).collect();
            let offset = -i64::from(input.ty.zero_point()) * lens.iter().product::<usize>() as i64;
            let sum = Scalar::int(offset).reduce_over(&lens, |counters, sum| {
                axes.iter().zip(counters).for_each(|(&axis, counter)| at[axis] = counter.clone());
                sum + input.read(&at).to(Element::I32)
            });
            (sum.rescaled(*multiplier, *rounding) + result.zero_point()).clamp(-128, 127).to(Element::I8)
        }
        _ => return None,
    };
    let (formula, inputs) = Formula::new(&[element], None);
    Some(Node { op: Op::Formula(formula), inputs, ..node.clone() })
}
