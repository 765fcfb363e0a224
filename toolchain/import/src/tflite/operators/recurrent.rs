//! The fused recurrent layers, whose memory is in variable tensors.

use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Clamp, Finish, Multiplier, Rounding, StateId, TensorType, ValueId};

use super::hybrid::Levels;
use super::sums::{in_scale, sum_bounds, widened};
use super::weights::{Weights, dequantized};
use crate::compose::{Composer, Layer, functions};
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::{activated, quotient, saturated_to_16_bits, stored, stored_within};
use crate::tflite::rescale::{holding, multiplied, narrowed, rescaled};
use crate::tflite::rule::{Rule, rule};
use crate::tflite::schema::ElementCode;
use crate::tflite::tables::Sigmoid;

pub(super) const RULES: &[Rule] = &[
    rule("SVDF", 5..=5, "f32 i8 i8*i16", svdf)
        .data(&[0, 1, 2])
        .note("On int8, a fused `RELU` is left to the range of the result, as in both runtimes."),
    rule("UNIDIRECTIONAL_SEQUENCE_LSTM", 20..=24, "f32 f32*i8 i8 i16*i8", lstm)
        .data(&[0, 2])
        .note("With all four gates and tanh, and no peephole, projection or layer normalisation."),
];

/// Reads a variable operand. Returns its state, and its contents in this shape.
fn memory(node: &mut Node, position: usize, shape: Vec<usize>) -> Result<(StateId, ValueId)> {
    let described = node.described(position)?;
    let state = node.variable(&described)?;
    let value = node.read_state(state)?;
    Ok((state, node.reshape(value, shape)?))
}

/// SVDF appends each filter's newest response to its earlier ones, and then sums them with a weight for each age.
fn svdf(node: &mut Node) -> Result<ValueId> {
    const RELU: i32 = 1;
    let ((input, ty), result) = (node.operand(0)?, node.result.clone());
    let (features, (time, time_ty)) = (Weights::read(node, 1, 2, 0)?, node.operand(2)?);
    let rank = usize::try_from(node.int_attribute("rank")?).unwrap_or(0);
    let (&[batch, _], &[filters, len], 1.., ..=1) = (&ty.shape[..], &time_ty.shape[..], rank, features.scales.len())
    else {
        return Err(
            node.error(format!("the input {ty}, the time weights {time_ty} and rank {rank} do not go together"))
        );
    };
    let (state, earlier) = memory(node, 4, vec![batch, filters, len])?;
    let (kept, mut layer) = (node.ty(earlier).clone(), node.plain_layer(features.value)?);
    let newest = if ty.element == F32 {
        node.dense(input, layer)?
    } else {
        let bound = sum_bounds(node, &ty, layer.weights, layer.bias).into_iter().max().unwrap_or(0);
        layer.like.element = holding(bound);
        layer.bias = node.cast(layer.bias, holding(bound))?;
        let input = widened(node, input, holding(bound))?;
        let multiplier = node.multiplier(quotient(&[node.scale(&ty)?, features.scales[0]], &[node.scale(&kept)?]))?;
        let sums = node.dense(input, layer)?;
        node.map_to(&kept, &[sums], |sum| stored(multiplied(&sum[0], bound, multiplier), &kept))?
    };
    let mut responses = node.insert_axis(newest, 2)?;
    if len > 1 {
        let later = node.slice_axis(earlier, 2, 1..len)?;
        responses = node.concat(&[later, responses], 2)?;
    }
    node.write_state(state, responses)?;

    let units = filters / rank;
    let time = node.reshape(time, vec![units, rank * len])?;
    let mut bias =
        Weights { value: time, scales: Vec::new() }.bias(node, 3, if ty.element == F32 { F32 } else { I32 })?;
    let mut rescaling = None;
    if ty.element == I8 {
        let (scale, step) = (quotient(&[node.scale(&kept)?, node.scale(&time_ty)?], &[]), node.result_scale()?);
        bias = in_scale(node, 3, bias, &[scale], step)?;
        let bound = sum_bounds(node, &kept, time, bias).into_iter().max().unwrap_or(0);
        bias = node.cast(bias, holding(bound))?;
        // LiteRT requires RELU on every integer SVDF, so the option says nothing about the model.
        let is_relu = node.int_attribute("fused_activation_function")? == RELU;
        let clamp = if is_relu { Clamp::INT8 } else { node.clamp()? };
        rescaling = Some((bound, node.multiplier(scale / f64::from(step))?, clamp));
    }
    let responses = node.reshape(responses, vec![batch, units, rank * len])?;
    let ([responses, time, bias], bounds) = ([responses, time, bias].map(|value| node.source(value)), node.bounds()?);
    node.formula(&result.with_shape([batch, units]), |at| {
        let sum = bias.read(at).reduce(rank * len, |age, sum| {
            let at = [at, std::slice::from_ref(age)].concat();
            let [response, weight] = [&responses, &time].map(|each| each.read(&at).to(bias.ty.element));
            sum + (response - kept.zero_point()) * (weight - time.ty.zero_point())
        });
        match rescaling {
            Some((bound, multiplier, clamp)) => stored_within(multiplied(&sum, bound, multiplier), &result, clamp),
            None => activated(sum, bounds),
        }
    })
}

/// The gates, in the order of their operands.
const INPUT: usize = 0;
const FORGET: usize = 1;
const CANDIDATE: usize = 2;
const OUTPUT: usize = 3;

/// The arithmetic of an integer LSTM. A gate's activation takes Q3.12 and gives Q0.15.
struct Fixed {
    sigmoid: Sigmoid,
    /// A multiplier for each gate: first for the input's sums, then for the hidden state's.
    gates: [Vec<Multiplier>; 2],
    /// The largest magnitude of the input's sums, and of the hidden state's.
    bounds: [i64; 2],
    rounding: Rounding,
    cell: CellScale,
    kept: Multiplier,
    added: Multiplier,
    hidden: Multiplier,
}

/// How the cell state is scaled to the argument of tanh, in which 1 is `3 * 4096`.
#[derive(Clone, Copy)]
enum CellScale {
    /// The scale is 2^-12 times this power of two. The runtimes assume a power of two, and converters choose one.
    Doublings(i32),
    Other(Multiplier),
}

impl CellScale {
    fn apply(self, cell: &Scalar) -> Scalar {
        match self {
            Self::Doublings(doublings) => {
                let (left, right) = (doublings.max(0), (-doublings).max(0));
                (cell * (3 << left) + (1 << right >> 1)) >> right
            }
            Self::Other(multiplier) => narrowed(multiplied(cell, 1 << 15, multiplier)),
        }
    }
}

struct Lstm {
    /// The layers for the input and for the hidden state, each with the four gates' weights concatenated.
    layers: [Layer; 2],
    fixed: Option<Fixed>,
    hybrid: Option<Levels>,
    clip: Option<Scalar>,
}

impl Lstm {
    fn new(node: &mut Node, [input, hidden, cell]: [&TensorType; 3]) -> Result<Self> {
        let sum = match input.element {
            F32 => F32,
            I8 => I32,
            _ => I64,
        };
        let (mut layers, mut scales, mut bounds) = (Vec::new(), Vec::new(), [0; 2]);
        for (side, (operand, first, biases)) in [(input, 1, Some(12)), (hidden, 5, None)].into_iter().enumerate() {
            let (mut weights, mut bias) = (Vec::new(), Vec::new());
            for gate in 0..4 {
                let mut own = Weights::read(node, first + gate, 2, 0)?;
                match own.scales[..] {
                    [] if sum == F32 => {}
                    [_, ..] if sum == F32 => own.value = dequantized(node, first + gate)?,
                    [scale] => scales.push(scale),
                    _ => return Err(node.error("integer gates need int8 weights with one scale each")),
                }
                let position = biases.map_or(usize::MAX, |first| first + gate);
                let mut own_bias = own.bias(node, position, sum)?;
                if sum != F32 {
                    let scale = quotient(&[node.scale(operand)?, own.scales[0]], &[]);
                    own_bias = in_scale(node, position, own_bias, &[scale], 1.0 / 4096.0)?;
                    bounds[side] =
                        sum_bounds(node, operand, own.value, own_bias).into_iter().fold(bounds[side], i64::max);
                }
                bias.push(own_bias);
                weights.push(own.value);
            }
            let sum = if sum == I32 { holding(bounds[side]) } else { sum };
            let bias = bias.into_iter().map(|bias| node.cast(bias, sum)).collect::<Result<Vec<_>>>()?;
            layers.push(Layer {
                weights: node.concat(&weights, 0)?,
                bias: node.concat(&bias, 0)?,
                finish: if sum == F32 { Finish::FLOAT } else { Finish::Accumulator },
                like: TensorType::plain(sum, []),
            });
        }
        let layers = layers.try_into().ok().expect("there are two");
        let (clip, levels) = (Some(node.float_attribute("cell_clip")?).filter(|&clip| clip > 0.0), Levels::of(node)?);
        if sum == F32 {
            let hybrid = (node.described(1)?.element == ElementCode::INT8).then_some(levels);
            return Ok(Self { layers, fixed: None, hybrid, clip: clip.map(Scalar::float) });
        }

        let (gate_scale, cell_scale, hidden_scale) = (2_f64.powi(-15), node.scale(cell)?, node.scale(hidden)?);
        let gates = |from: f32, weights: &[f32]| {
            weights
                .iter()
                .map(|weight| node.multiplier(f64::from(from) * f64::from(*weight) * 4096.0))
                .collect::<Result<_>>()
        };
        let gates = [gates(node.scale(input)?, &scales[..4])?, gates(hidden_scale, &scales[4..])?];
        let doublings = libm::log2f(cell_scale) + 12.0;
        if cell.element != I16 || cell.zero_point() != 0 || doublings.abs() >= 14.5 {
            let wanted = "int16 with a scale near 2^-12 and zero point 0";
            return Err(node.error(format!("the cell state is {cell}, but must be {wanted}")));
        }
        let cell = match (doublings - doublings.round()).abs() < 1e-4 {
            true => CellScale::Doublings(doublings.round() as i32),
            false => CellScale::Other(node.multiplier(f64::from(cell_scale) * 3.0 * 4096.0)?),
        };
        let rounding = if sum == I64 { Rounding::Wide } else { Rounding::Twice };
        let [kept, added, hidden] = [1.0, gate_scale / f64::from(cell_scale), gate_scale / f64::from(hidden_scale)]
            .map(|real| node.multiplier(real * gate_scale));
        let fixed = Fixed {
            sigmoid: Sigmoid::new(node)?,
            gates,
            bounds,
            rounding,
            cell,
            kept: kept?,
            added: added?,
            hidden: hidden?,
        };
        let clip = clip.map(|clip| Scalar::int((f64::from(clip) / f64::from(cell_scale)).min(32767.0) as i32));
        Ok(Self { layers, fixed: Some(fixed), hybrid: None, clip })
    }

    fn gate(&self, sums: &[Source; 2], gate: usize, at: &[Scalar]) -> Scalar {
        let sums = sums.each_ref().map(|sums| sums.read(&[at[0].clone(), Scalar::int(gate), at[1].clone()]));
        let Some(Fixed { sigmoid, gates, bounds, rounding, .. }) = &self.fixed else {
            return if gate == CANDIDATE {
                (&sums[0] + &sums[1]).tanh()
            } else {
                functions::logistic(&(&sums[0] + &sums[1]))
            };
        };
        let [a, b] = [0, 1].map(|side| {
            saturated_to_16_bits(rescaled(&sums[side], bounds[side], gates[side][gate], *rounding)).to(I32)
        });
        let x = saturated_to_16_bits(a + b) * 3;
        if gate == CANDIDATE { sigmoid.tanh(&x) } else { sigmoid.logistic(&x) }
    }

    /// The next hidden state and cell.
    fn step(&self, composer: &mut Composer, input: ValueId, hidden: ValueId, cell: ValueId) -> Result<[ValueId; 2]> {
        let (hidden_ty, cell) = (composer.ty(hidden).clone(), composer.source(cell));
        let mut sums = |value: ValueId, side: usize| -> Result<Source> {
            let value = self.hybrid.map_or(Ok(value), |levels| levels.round(composer, value, 1))?;
            let value = widened(composer, value, self.layers[side].like.element)?;
            let flat = composer.dense(value, self.layers[side].clone())?;
            let by_gate = composer.reshape(flat, vec![cell.ty.shape[0], 4, cell.ty.shape[1]])?;
            Ok(composer.source(by_gate))
        };
        let sums = [sums(input, 0)?, sums(hidden, 1)?];
        let next_cell = composer.formula(&cell.ty, |at| {
            let gate = |gate| self.gate(&sums, gate, at);
            let (kept, added) =
                (gate(FORGET) * cell.read(at).to(gate(FORGET).element()), gate(INPUT) * gate(CANDIDATE));
            let sum = match &self.fixed {
                Some(fixed) => saturated_to_16_bits(
                    saturated_to_16_bits(kept.multiplied(fixed.kept))
                        + saturated_to_16_bits(added.multiplied(fixed.added)),
                ),
                None => kept + added,
            };
            self.clip.as_ref().map_or(sum.clone(), |clip| sum.clamp(-clip, clip)).to(cell.ty.element)
        })?;
        let cell = composer.source(next_cell);
        let next_hidden = composer.formula(&hidden_ty, |at| {
            let Some(Fixed { sigmoid, cell: cell_scale, hidden, .. }) = &self.fixed else {
                return cell.read(at).tanh() * self.gate(&sums, OUTPUT, at);
            };
            let level = sigmoid.tanh(&cell_scale.apply(&cell.read(at).to(I32)));
            stored(multiplied(&(level * self.gate(&sums, OUTPUT, at)), 1 << 30, *hidden), &hidden_ty)
        })?;
        Ok([next_hidden, next_cell])
    }
}

fn lstm(node: &mut Node) -> Result<ValueId> {
    const TANH: i32 = 4;
    if [9, 10, 11, 16, 17, 20, 21, 22, 23].into_iter().any(|position| node.has_operand(position))
        || node.int_attribute("fused_activation_function")? != TANH
    {
        return Err(
            node.error("peepholes, projection, layer normalisation and activations other than tanh are not supported")
        );
    }
    let ((input, ty), units) = (node.operand(0)?, node.described(2)?.shape.first().map_or(0, |&units| units as usize));
    let (time_axis, &[_, _, depth]) = (usize::from(!node.flag_attribute("time_major")?), &ty.shape[..]) else {
        return Err(node.error(format!("the input has shape {:?}, but must have 3 axes", ty.shape)));
    };
    let (steps, batch) = (ty.shape[time_axis], ty.shape[1 - time_axis]);
    let [(hidden_state, hidden), (cell_state, cell)] =
        [memory(node, 18, vec![batch, units])?, memory(node, 19, vec![batch, units])?];
    let [hidden_ty, cell_ty] = [hidden, cell].map(|value| node.ty(value).clone());
    if node.described(18)?.element != node.described(0)?.element {
        return Err(node.error(format!("the hidden state is {hidden_ty}, but the input is {ty}")));
    }
    let layer = Lstm::new(node, [&ty, &hidden_ty, &cell_ty])?;

    let one_step = |len: usize| if time_axis == 0 { [1, batch, len] } else { [batch, 1, len] };
    let sequence = node.fill(&hidden_ty.with_shape([ty.shape[0], ty.shape[1], units]), 0)?;
    let ends = node.repeat(steps, &[input, hidden, cell, sequence], |composer, iteration, values| {
        let mut starts = vec![Scalar::int(0); 3];
        starts[time_axis] = composer.source(iteration).read(&[]);
        let row = composer.dynamic_slice(values[0], &starts, &one_step(depth))?;
        let row = composer.reshape(row, vec![batch, depth])?;
        let [hidden, cell] = layer.step(composer, row, values[1], values[2])?;
        let row = composer.reshape(hidden, one_step(units).into())?;
        Ok(vec![
            values[0],
            hidden,
            cell,
            if steps == 1 { row } else { composer.update_slice(values[3], row, &starts)? },
        ])
    })?;
    node.write_state(hidden_state, ends[1])?;
    node.write_state(cell_state, ends[2])?;
    Ok(ends[3])
}
