//! Turns products whose weights would be packed at run time into formulas. Those are slower, but need no packed copy of
//! the weights in RAM, and much less flash.

use tinsmith_graph::Element::{I32, I64};
use tinsmith_graph::formula::{Formula, Scalar};
use tinsmith_graph::{Element, Finish, Graph, Node, Op, Rescale, Rounding, Tensor, TensorType, ValueId};

use crate::rewrite::{Rewriter, each_node};

pub(crate) fn as_formulas(graph: &mut Graph) {
    each_node(graph, |rewriter, node| {
        let node = match &node.op {
            // Only a graph that was written by hand has such a product of floats at this point.
            Op::MatMul(Finish::Float { .. }) => node,
            Op::MatMul(finish) if rewriter.graph.packs_weights(&node) => formula(rewriter, &node, finish),
            _ => node,
        };
        rewriter.emit(node);
    });
}

fn formula(rewriter: &mut Rewriter, node: &Node, finish: &Finish) -> Node {
    let result = rewriter.ty(node.outputs[0]).clone();
    let at = Scalar::indices(&result.shape);
    let (batch, [row, channel]) = at.split_last_chunk().expect("verified");
    let sum = Scalar::int(0).reduce(node.op.depth(rewriter.ty(node.inputs[1])), |k, sum| {
        let [input, weight] = [(node.inputs[0], row), (node.inputs[1], channel)].map(|(factor, index)| {
            let stored = read(rewriter, factor, &[batch, std::slice::from_ref(index)].concat(), k);
            stored.to(I32) - rewriter.ty(factor).zero_point()
        });
        sum + input * weight
    });
    let biases = rewriter.graph.constant(node.inputs[2]).expect("verified");
    let mut element = sum + for_channel(rewriter.graph, I32, biases.integers().collect(), channel);
    if let Finish::Rescale(rescale) = finish {
        element = rescaled(rewriter.graph, &element, rescale, channel, result.zero_point()).to(result.element);
    }
    let (formula, inputs) = Formula::new(&[element], None);
    let mut replacement = node.part(Op::Formula(formula), inputs, node.outputs.clone());
    replacement.provenance.macs = Some(rewriter.graph.node_macs(node));
    replacement
}

/// Reads a factor at `[outer.., k]`. A broadcast batch is a transpose whose outer axes are then merged. Fusion cannot see
/// through that, so this reads the transpose's own operand.
fn read(rewriter: &Rewriter, factor: ValueId, outer: &[Scalar], k: &Scalar) -> Scalar {
    let made = rewriter.before_reshapes(factor);
    let [merged, split] = [factor, made].map(|id| &rewriter.ty(id).shape);
    let (source, at) = match rewriter.producer(made) {
        Some(Node { op: Op::Transpose(order), inputs, .. }) if merged != split && merged.last() == split.last() => {
            let mut rest = outer.iter().zip(merged).fold(Scalar::int(0), |flat, (index, &len)| flat * len + index);
            let mut at = vec![k.clone(); order.len()];
            for (&axis, &len) in order.iter().zip(split).rev().skip(1) {
                (at[axis], rest) = (&rest % len, &rest / len);
            }
            (inputs[0], at)
        }
        _ => (factor, [outer, std::slice::from_ref(k)].concat()),
    };
    rewriter.graph.source(source).read(&at)
}

/// One channel's number. It is a literal if every channel has the same.
fn for_channel(graph: &mut Graph, element: Element, numbers: Vec<i64>, channel: &Scalar) -> Scalar {
    if numbers.iter().all(|&number| number == numbers[0]) {
        return Scalar::of(element, numbers[0]);
    }
    let column = graph.add_constant(Tensor::from_integers(TensorType::plain(element, [numbers.len()]), numbers));
    graph.source(column).read(std::slice::from_ref(channel))
}

/// As [`Scalar::rescaled`] with a channel's own multiplier, followed by the zero point and the clamp.
fn rescaled(graph: &mut Graph, sum: &Scalar, rescale: &Rescale, channel: &Scalar, zero_point: i32) -> Scalar {
    let Rescale { multipliers, rounding, clamp } = rescale;
    let mantissa = for_channel(graph, I32, multipliers.iter().map(|each| each.mantissa.into()).collect(), channel);
    let mut of_exponent = |element, number: fn(i64) -> i64| {
        for_channel(graph, element, multipliers.iter().map(|each| number(each.exponent.into())).collect(), channel)
    };
    match rounding {
        Rounding::Twice => {
            let [left, right] = [of_exponent(I32, |bits| bits.max(0)), of_exponent(I32, |bits| -bits.min(0))];
            ((sum << left).high_multiply(mantissa).rounding_shift(right) + zero_point).clamp(clamp.min, clamp.max)
        }
        Rounding::Once => {
            let (product, shift) = (sum.to(I64) * mantissa.to(I64), of_exponent(I64, |bits| 31 - bits));
            let is_odd = (&product >> &shift) & 1;
            let steps = (product + of_exponent(I64, |bits| (1 << (30 - bits)) - 1) + is_odd) >> shift;
            steps.clamp(clamp.min - zero_point, clamp.max - zero_point).to(I32) + zero_point
        }
        Rounding::Wide => unreachable!("only an int8 input may have such weights"),
    }
}
