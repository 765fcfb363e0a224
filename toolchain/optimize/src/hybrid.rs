//! Computes TFLite's hybrid layers in integers.
//!
//! Such a layer is imported as a float product whose input has been quantized and dequantized again. That is the form
//! which the quantizer needs. Here the int8 input goes to the tuned tiles, and the scales are applied to their sums.

use tinsmith_compose::{Composer, functions};
use tinsmith_graph::Element::{F32, I8, I32};
use tinsmith_graph::formula::{BinaryOp, Formula, Register, Step, Term, UnaryOp};
use tinsmith_graph::{Error, Finish, Graph, Node, Op, Quantization, Tensor, TensorType, ValueId};

use crate::rewrite::{Rewriter, each_node};

/// With less depth, converting a sum costs more than its products save. With more, it could overflow.
const DEPTHS: std::ops::RangeInclusive<usize> = 8..=1 << 15;

pub(crate) fn in_integers(graph: &mut Graph) {
    each_node(graph, |rewriter, node| match Hybrid::of(rewriter, &node) {
        Some(hybrid) => rewriter.replace(&node, |composer| hybrid.compose(composer, &node)),
        None => rewriter.emit(node),
    });
}

struct Hybrid {
    input: Rounded,
    /// The weights as int8, and each channel's scale.
    weights: Tensor,
    scales: Vec<f32>,
    bounds: [f32; 2],
}

/// A tensor that is `(steps - zero_point) * scale`, where `steps` is rounded away from zero and clamped to int8.
struct Rounded {
    /// Before they are rounded, `steps` are `real * inverse + zero_point`. This formula gives those three.
    steps: Formula,
    operands: Vec<ValueId>,
    shape: Vec<usize>,
    /// These have one element for each of the equal, contiguous parts of the tensor.
    zero_point: ValueId,
    scale: ValueId,
}

impl Hybrid {
    fn of(rewriter: &Rewriter, node: &Node) -> Option<Self> {
        let &Finish::Float { min, max } = node.op.finish().filter(|_| !rewriter.graph.packs_weights(node))? else {
            return None;
        };
        let input = Rounded::of(rewriter, rewriter.producer(rewriter.before_reshapes(node.inputs[0]))?)?;
        let weights = rewriter.graph.constant(node.inputs[1])?;
        let is_depthwise = matches!(&node.op, Op::Conv(conv) if conv.groups > 1 && weights.ty.shape[3] == 1);
        let parts = [input.zero_point, input.scale].map(|id| rewriter.ty(id).element_count());
        let has_whole_parts = parts == [1; 2] || parts == [rewriter.ty(node.inputs[0]).shape[0]; 2];
        (has_whole_parts && !is_depthwise && DEPTHS.contains(&node.op.depth(&weights.ty))).then_some(())?;
        let (weights, scales) = int8_weights(weights)?;
        Some(Self { input, weights, scales, bounds: [min, max] })
    }

    fn compose(self, composer: &mut Composer, node: &Node) -> Result<ValueId, Error> {
        let Rounded { steps, operands, shape, zero_point, scale } = self.input;
        let sources = Vec::from_iter(operands.iter().map(|&id| composer.source(id)));
        let is_symmetric = composer.graph().constant(zero_point).is_some_and(|all| all.floats().all(|x| x == 0.0));
        let stored = composer.tensor(&shape, |at| {
            let terms = steps.expand(at, &mut |_, operand, at| sources[operand].read(at));
            // Doubling is exact, and truncating to whole halves leaves only an integer to round.
            let scaled = &terms[0] * (&terms[1] * 2);
            let halves = if is_symmetric { scaled } else { scaled + &terms[2] * 2 }.to(I32);
            ((&halves + (&halves >> 31) + 1) >> 1).clamp(-128, 127).to(I8)
        })?;
        let shape = composer.shape(node.inputs[0]);
        let by_part = [vec![composer.ty(scale).element_count()], vec![1; shape.len() - 1]].concat();
        let (stored, weights) = (composer.reshape(stored, shape)?, composer.constant(self.weights)?);
        let (zero_point, scale) = (composer.reshape(zero_point, by_part.clone())?, composer.reshape(scale, by_part)?);

        let (layer, zero_point) = (composer.plain_layer(weights)?, composer.cast(zero_point, I32)?);
        let sums = match &node.op {
            op if is_symmetric => {
                let mut op = op.clone();
                *op.finish_mut().expect("it is a product") = layer.finish;
                composer.apply(op, &[stored, weights, layer.bias], &layer.like)?
            }
            Op::Conv(conv) => {
                let window = [conv.window.rows, conv.window.columns];
                composer.dynamic_convolve(stored, zero_point, weights, &window, conv.groups)?
            }
            _ => composer.dynamic_dense(stored, zero_point, weights)?,
        };
        let is_uniform = self.scales.iter().all(|&scale| scale == self.scales[0]);
        let scales = composer.floats(self.scales.iter().copied().take(if is_uniform { 1 } else { usize::MAX }))?;
        composer.map(&[sums, scale, scales, node.inputs[2]], |x| {
            functions::bounded(x[0].to(F32) * (&x[1] * &x[2]) + &x[3], self.bounds)
        })
    }
}

impl Rounded {
    /// Matches only the single formula that a hybrid layer's import makes, whose zero point is known to be an int8.
    fn of(rewriter: &Rewriter, node: &Node) -> Option<Self> {
        let Op::Formula(formula) = &node.op else { return None };
        let shape = &rewriter.ty(node.outputs[0]).shape;
        let term = |register: Register| match &formula.steps[register.0] {
            Step::Compute(_, term) => Some(term),
            _ => None,
        };
        let binary = |register, op| match *term(register)? {
            Term::Binary(found, arguments) if found == op => Some(arguments),
            _ => None,
        };
        let bounded = |register, op, bound: f32| {
            let [value, limit] = binary(register, op)?;
            matches!(*term(limit)?, Term::Literal(bits) if bits as u32 == bound.to_bits()).then_some(value)
        };
        let by_part = |register| {
            let Term::Read(operand, at) = term(register)? else { return None };
            let own = &rewriter.ty(node.inputs[*operand]).shape;
            let leading = own.iter().rposition(|&len| len > 1).map_or(0, |axis| axis + 1);
            let is_in_order = |axis: usize| own[axis] == 1 || term(at[axis]) == Some(&Term::Index(axis));
            (shape.starts_with(&own[..leading]) && (0..leading).all(is_in_order)).then(|| node.inputs[*operand])
        };
        let [centred, scale] = binary(formula.results[0], BinaryOp::Mul)?;
        let [steps, zero_point] = binary(centred, BinaryOp::Sub)?;
        let rounded = bounded(bounded(steps, BinaryOp::Max, -128.0)?, BinaryOp::Min, 127.0)?;
        let &Term::Unary(UnaryOp::RoundAway, shifted) = term(rounded)? else { return None };
        let [scaled, _] = binary(shifted, BinaryOp::Add).filter(|terms| terms[1] == zero_point)?;
        let [real, inverse] = binary(scaled, BinaryOp::Mul)?;
        Some(Self {
            steps: Formula { steps: formula.steps.clone(), results: vec![real, inverse, zero_point] },
            operands: node.inputs.clone(),
            shape: shape.clone(),
            zero_point: by_part(zero_point)?,
            scale: by_part(scale)?,
        })
    }
}

/// Weights as plain int8, and each channel's scale. Some operators' weights were dequantized as they were imported.
fn int8_weights(weights: Tensor) -> Option<(Tensor, Vec<f32>)> {
    let ty = TensorType::plain(I8, &weights.ty.shape[..]);
    if let Some(Quantization::PerAxis { scales, .. }) = weights.ty.quantization {
        return Some((Tensor { ty, data: weights.data }, scales));
    }
    let reals = Vec::from_iter(weights.floats());
    let rows = reals.chunks(reals.len() / ty.shape[0]);
    let scales = rows.clone().map(common_step).collect::<Option<Vec<f32>>>()?;
    let steps = rows.zip(&scales).flat_map(|(row, scale)| row.iter().map(move |real| (real / scale).round() as i8));
    Some((Tensor::from_integers(ty, steps), scales))
}

/// A scale that gives each of these numbers from an int8, but for the rounding of the product.
fn common_step(reals: &[f32]) -> Option<f32> {
    let largest = reals.iter().fold(0.0, |largest, real| real.abs().max(largest));
    let gives = |step: f32, real: f32| {
        let steps = (real / step).round().clamp(-128.0, 127.0);
        (steps * step - real).abs() <= 4.0 * f32::EPSILON * real.abs()
    };
    let candidates = (1..=128_u8).rev().map(|steps| largest / f32::from(steps));
    candidates.chain([1.0]).find(|&step| step > 0.0 && reals.iter().all(|&real| gives(step, real)))
}

#[cfg(test)]
mod tests {
    use super::common_step;

    #[test]
    fn dequantized_weights_give_their_integers_back() {
        for steps in [&[127.0, -3.0, 0.0][..], &[-128.0, 127.0], &[5.0, -7.0, 11.0], &[0.0, 0.0]] {
            let reals = Vec::from_iter(steps.iter().map(|count: &f32| count * 0.0137));
            let step = common_step(&reals).unwrap();
            for real in reals {
                assert!((f32::from((real / step).round() as i8) * step - real).abs() < 1e-6, "{steps:?}");
            }
        }
        assert_eq!(common_step(&[1.0, 0.001]), None);
        assert_eq!(common_step(&[1.0, f32::NAN]), None);
    }
}
