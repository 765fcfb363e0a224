//! Fuses a constant factor and a clamp into the reduction or the pool before them, whose integer form does both for free.

use tinsmith_graph::{Aggregate, Axis, Composite, Graph, Node, Op};
use tinsmith_optimize::rewrite::{Rewriter, each_node};

use super::elementwise::Pattern;

pub(super) fn absorb(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Some((producer, composite)) = absorbed(rewriter, &node) {
            let result = rewriter.graph.add_value(rewriter.ty(producer.outputs[0]).clone());
            rewriter.graph[result].name = rewriter.graph[node.outputs[0]].name.clone();
            let mut fused = node.part(Op::Composite(composite), producer.inputs.clone(), vec![result]);
            fused.absorb(&producer, producer.provenance.fused.clone());
            rewriter.emit(fused);
            (node.op, node.inputs) = (Op::Reshape, vec![result]);
        }
        rewriter.emit(node);
    });
}

/// If `node` only scales and clamps a composite's result, returns that composite's node and what does the work of both.
fn absorbed(rewriter: &Rewriter, node: &Node) -> Option<(Node, Composite)> {
    let pattern = Pattern::new(rewriter.graph, node)?;
    let (scaled, clamp) = pattern.unclamped(pattern.result());
    let (read, factor) = pattern.unscaled(scaled);
    let operand = pattern.broadcast(read).filter(|read| read.shape == pattern.shape())?.id;
    let producer = rewriter.producer(rewriter.before_reshapes(operand)).filter(|_| rewriter.has_one_reader(operand))?;
    let Op::Composite(mut composite) = producer.op.clone() else { return None };
    let count = |id| rewriter.ty(id).element_count();
    match &mut composite {
        Composite::Reduce { aggregate, .. } if clamp == Composite::UNBOUNDED => {
            *aggregate = scaled_by(*aggregate, factor, Some(count(producer.inputs[0]) / count(operand)))?;
        }
        Composite::Pool { window, aggregate, bounds } if factor == 1.0 || *bounds == Composite::UNBOUNDED => {
            let taps = (!window.iter().any(Axis::is_padded)).then(|| window.iter().map(|axis| axis.size).product());
            *aggregate = scaled_by(*aggregate, factor, taps)?;
            *bounds = bounds.map(|bound| bound.max(clamp[0]).min(clamp[1]));
        }
        _ => return None,
    }
    Some((producer.clone(), composite))
}

/// An aggregate times a factor. `count` is the number of elements in each result, if that is the same for all.
fn scaled_by(aggregate: Aggregate, factor: f32, count: Option<usize>) -> Option<Aggregate> {
    let divisor = match aggregate {
        _ if factor == 1.0 => return Some(aggregate),
        Aggregate::Sum { divisor } => divisor / factor,
        Aggregate::Mean => count? as f32 / factor,
        Aggregate::Max | Aggregate::Maximum => return None,
    };
    // The factor was rounded to float32, so a divisor this close to the count makes a mean.
    if count.is_some_and(|count| (divisor / count as f32 - 1.0).abs() <= 2.0 * f32::EPSILON) {
        return Some(Aggregate::Mean);
    }
    (divisor.is_normal() && divisor > 0.0).then_some(Aggregate::Sum { divisor })
}
