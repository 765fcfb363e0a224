//! The fused recurrent layers, whose memory is in variable tensors.

use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Finish, Multiplier, StateId, TensorType, ValueId};

use super::hybrid::Levels;
use super::weights::{Weights, dequantized};
use crate::compose::{Composer, Layer, functions};
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::{Sigmoid, activated, quotient, rescaled, saturated_to_16_bits, stored};
use crate::tflite::rule::{Rule, rule};
use crate::tflite::schema::{ElementCode, Options};

pub(super) const RULES: &[Rule] = &[
    rule("SVDF", 5..=5, "f32 i8 i8*i16", svdf).data(&[0, 1, 2]),
    rule("UNIDIRECTIONAL_SEQUENCE_LSTM", 20..=24, "f32 f32*i8 i8 i16*i8", lstm)
        .data(&[0, 2])
        .note("With all four gates and tanh, and no peephole, projection or layer normalisation."),
];

/// A variable operand's state, and what it holds under a shape.
fn memory(node: &mut Node, position: usize, shape: Vec<usize>) -> Result<(StateId, ValueId)> {
    let described = node.described(position)?;
    let state = node.variable(&described)?;
    let value = node.read_state(state)?;
    Ok((state, node.reshape(value, shape)?))
}

/// Each filter's newest response joins its earlier ones, which are then weighted by their age and summed.
fn svdf(node: &mut Node) -> Result<ValueId> {
    let (options, (input, ty), result) = (node.options(Options::Svdf)?, node.operand(0)?, node.result.clone());
    let (features, (time, time_ty)) = (Weights::read(node, 1, 2, 0)?, node.operand(2)?);
    let rank = usize::try_from(options.get::<i32>(0)?).unwrap_or(0);
    let (&[batch, _], &[filters, len], 1.., ..=1) = (&ty.shape[..], &time_ty.shape[..], rank, features.scales.len())
    else {
        return Err(
            node.error(format!("the input {ty}, the time weights {time_ty} and rank {rank} do not go together"))
        );
    };
    let (state, earlier) = memory(node, 4, vec![batch, filters, len])?;
    let (kept, layer) = (node.ty(earlier).clone(), node.plain_layer(features.value)?);
    let mut newest = node.dense(input, layer)?;
    let mut multiplier = None;
    if ty.element == I8 {
        let into_memory = node.multiplier(quotient(&[node.scale(&ty)?, features.scales[0]], &[node.scale(&kept)?]))?;
        multiplier =
            Some(node.multiplier(quotient(&[node.scale(&kept)?, node.scale(&time_ty)?], &[node.result_scale()?]))?);
        // TFLite Micro adds the zero point after it has clamped.
        let centre = TensorType::plain(kept.element, []);
        newest =
            node.map_to(&kept, &[newest], |sum| stored(sum[0].multiplied(into_memory), &centre) + kept.zero_point())?;
    }
    let mut responses = node.insert_axis(newest, 2)?;
    if len > 1 {
        let later = node.slice_axis(earlier, 2, 1..len)?;
        responses = node.concat(&[later, responses], 2)?;
    }
    node.write_state(state, responses)?;

    let (units, element) = (filters / rank, if ty.element == F32 { F32 } else { I32 });
    let time = node.reshape(time, vec![units, rank * len])?;
    let bias = Weights { value: time, scales: Vec::new() }.bias(node, 3, element)?;
    let responses = node.reshape(responses, vec![batch, units, rank * len])?;
    let ([responses, time, bias], bounds) =
        ([responses, time, bias].map(|value| node.source(value)), node.bounds(options.get(1)?)?);
    node.formula(&result.with_shape([batch, units]), |at| {
        let sum = bias.read(at).fold(rank * len, |age, sum| {
            let at = [at, std::slice::from_ref(age)].concat();
            sum + (responses.read(&at).to(element) - kept.zero_point()) * time.read(&at).to(element)
        });
        // On int8, TFLite Micro applies no activation.
        multiplier
            .map_or_else(|| activated(sum.clone(), bounds), |multiplier| stored(sum.multiplied(multiplier), &result))
    })
}

/// The gates, in the order of their operands.
const INPUT: usize = 0;
const FORGET: usize = 1;
const CANDIDATE: usize = 2;
const OUTPUT: usize = 3;

/// The arithmetic of an integer LSTM. Gates are Q3.12 going in and Q0.15 coming out.
struct Fixed {
    sigmoid: Sigmoid,
    /// For the input's sums and for the hidden state's: a multiplier for each gate.
    gates: [Vec<Multiplier>; 2],
    /// The doublings from the cell's scale to Q3.12.
    cell_shift: i32,
    kept: Multiplier,
    added: Multiplier,
    hidden: Multiplier,
}

struct Lstm {
    /// For the input and for the hidden state, with the four gates one after another.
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
        let (mut layers, mut scales) = (Vec::new(), Vec::new());
        for (first, biases) in [(1, Some(12)), (5, None)] {
            let (mut weights, mut bias) = (Vec::new(), Vec::new());
            for gate in 0..4 {
                let mut own = Weights::read(node, first + gate, 2, 0)?;
                match own.scales[..] {
                    [] if sum == F32 => {}
                    [_, ..] if sum == F32 => own.value = dequantized(node, first + gate)?,
                    [scale] => scales.push(scale),
                    _ => return Err(node.error("integer gates need int8 weights with one scale each")),
                }
                bias.push(own.bias(node, biases.map_or(usize::MAX, |first| first + gate), sum)?);
                weights.push(own.value);
            }
            let finish = if sum == F32 { Finish::FLOAT } else { Finish::Accumulator };
            layers.push(Layer {
                weights: node.concat(&weights, 0)?,
                bias: node.concat(&bias, 0)?,
                finish,
                like: TensorType::plain(sum, []),
            });
        }
        let layers = layers.try_into().ok().expect("there are two");
        let clip = Some(node.options(Options::UnidirectionalSequenceLstm)?.get::<f32>(1)?).filter(|&clip| clip > 0.0);
        if sum == F32 {
            let levels = Levels::new(node.flag(Options::UnidirectionalSequenceLstm, 4)?);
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
        let cell_shift = libm::log2f(cell_scale).round() as i32 + 12;
        if cell.element != I16 || !(-14..=14).contains(&cell_shift) {
            return Err(node.error(format!("the cell state is {cell}, but must be int16 with a scale near 2^-12")));
        }
        let [kept, added, hidden] = [1.0, gate_scale / f64::from(cell_scale), gate_scale / f64::from(hidden_scale)]
            .map(|real| node.multiplier(real * gate_scale));
        let fixed =
            Fixed { sigmoid: Sigmoid::new(node)?, gates, cell_shift, kept: kept?, added: added?, hidden: hidden? };
        let clip = clip.map(|clip| Scalar::int((f64::from(clip) / f64::from(cell_scale)).min(32767.0) as i32));
        Ok(Self { layers, fixed: Some(fixed), hybrid: None, clip })
    }

    fn gate(&self, sums: &[Source; 2], gate: usize, at: &[Scalar]) -> Scalar {
        let sums = sums.each_ref().map(|sums| sums.read(&[at[0].clone(), Scalar::int(gate), at[1].clone()]));
        let Some(Fixed { sigmoid, gates, .. }) = &self.fixed else {
            return if gate == CANDIDATE {
                (&sums[0] + &sums[1]).tanh()
            } else {
                functions::logistic(&(&sums[0] + &sums[1]))
            };
        };
        let [a, b] = [0, 1].map(|side| saturated_to_16_bits(rescaled(&sums[side], gates[side][gate])));
        let x = saturated_to_16_bits(a + b) * 3;
        if gate == CANDIDATE { sigmoid.tanh(&x) } else { sigmoid.logistic(&x) }
    }

    /// The next hidden state and cell.
    fn step(&self, composer: &mut Composer, input: ValueId, hidden: ValueId, cell: ValueId) -> Result<[ValueId; 2]> {
        let (hidden_ty, cell) = (composer.ty(hidden).clone(), composer.source(cell));
        let mut sums = |value: ValueId, side: usize| -> Result<Source> {
            let value = self.hybrid.map_or(Ok(value), |levels| levels.round(composer, value, 1))?;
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
            let Some(Fixed { sigmoid, cell_shift, hidden, .. }) = &self.fixed else {
                return cell.read(at).tanh() * self.gate(&sums, OUTPUT, at);
            };
            let (left, right) = ((*cell_shift).max(0), (-cell_shift).max(0));
            let level = sigmoid.tanh(&((cell.read(at).to(I32) * (3 << left) + (1 << right >> 1)) >> right));
            stored((level * self.gate(&sums, OUTPUT, at)).multiplied(*hidden), &hidden_ty)
        })?;
        Ok([next_hidden, next_cell])
    }
}

fn lstm(node: &mut Node) -> Result<ValueId> {
    const TANH: i8 = 4;
    let options = node.options(Options::UnidirectionalSequenceLstm)?;
    if [9, 10, 11, 16, 17, 20, 21, 22, 23].into_iter().any(|position| node.has_operand(position))
        || options.get::<i8>(0)? != TANH
    {
        return Err(
            node.error("peepholes, projection, layer normalisation and activations other than tanh are not supported")
        );
    }
    let ((input, ty), units) = (node.operand(0)?, node.described(2)?.shape.first().map_or(0, |&units| units as usize));
    let (time_axis, &[_, _, depth]) = (usize::from(options.get::<u8>(3)? == 0), &ty.shape[..]) else {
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
    let ends = node.repeat(steps, &[input, hidden, cell, sequence], |composer, turn, values| {
        let mut starts = vec![Scalar::int(0); 3];
        starts[time_axis] = composer.source(turn).read(&[]);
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
