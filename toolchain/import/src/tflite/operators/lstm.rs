//! The fused LSTM: its operands, and the runtimes' fixed-point arithmetic for the shared cell.

use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Cell, Composite, Finish, Gate, Lstm, Multiplier, Recurrent, Rounding, TensorType, ValueId};

use super::hybrid::Levels;
use super::recurrent::memory;
use super::sums::{in_scale, sum_bounds, widened};
use super::weights::{Weights, dequantized};
use crate::compose::{Composer, Layer, LstmArithmetic, RecurrentOperands};
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::{quotient, saturated_to_16_bits, stored};
use crate::tflite::rescale::{holding, multiplied, narrowed, rescaled};
use crate::tflite::schema::ElementCode;
use crate::tflite::tables::Sigmoid;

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
    hidden_type: TensorType,
    /// The greatest magnitude of the stored cell state.
    clip: Option<i32>,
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

/// The layers for the input and for the hidden state, each with the four gates' weights concatenated.
struct Layers {
    layers: [Layer; 2],
    /// For integers, the scale of each gate's weights in each layer.
    scales: [Vec<f32>; 2],
    /// For integers, the largest magnitude of each layer's sums.
    bounds: [i64; 2],
}

impl Layers {
    /// `operands` are the types of the input and of the hidden state.
    fn read(node: &mut Node, operands: [&TensorType; 2]) -> Result<Self> {
        let sum = match operands[0].element {
            F32 => F32,
            I8 => I32,
            _ => I64,
        };
        let (mut layers, mut scales, mut bounds) = (Vec::new(), [Vec::new(), Vec::new()], [0; 2]);
        for (side, (first, biases)) in [(1, Some(12)), (5, None)].into_iter().enumerate() {
            let (mut weights, mut bias) = (Vec::new(), Vec::new());
            for gate in 0..4 {
                let mut own = Weights::read(node, first + gate, 2, 0)?;
                match own.scales[..] {
                    [] if sum == F32 => {}
                    [_, ..] if sum == F32 => own.value = dequantized(node, first + gate)?,
                    [scale] => scales[side].push(scale),
                    _ => return Err(node.error("integer gates need int8 weights with one scale each")),
                }
                let position = biases.map_or(usize::MAX, |first| first + gate);
                let mut own_bias = own.bias(node, position, sum)?;
                if sum != F32 {
                    let scale = quotient(&[node.scale(operands[side])?, own.scales[0]], &[]);
                    own_bias = in_scale(node, position, own_bias, &[scale], 1.0 / 4096.0)?;
                    let own_bounds = sum_bounds(node, operands[side], own.value, own_bias);
                    bounds[side] = own_bounds.into_iter().fold(bounds[side], i64::max);
                }
                bias.push(own_bias);
                weights.push(own.value);
            }
            let sum = if sum == I32 { holding(bounds[side]) } else { sum };
            let bias = bias.into_iter().map(|bias| node.cast(bias, sum)).collect::<Result<Vec<_>>>()?;
            let weights = node.concat(&weights, 0)?;
            layers.push(Layer {
                weights,
                bias: node.concat(&bias, 0)?,
                finish: if sum == F32 { Finish::FLOAT } else { Finish::Accumulator },
                like: TensorType::plain(sum, []),
            });
        }
        Ok(Self { layers: layers.try_into().ok().expect("there are two"), scales, bounds })
    }
}

impl Fixed {
    fn new(
        node: &mut Node,
        [input, hidden, cell]: [&TensorType; 3],
        layers: &Layers,
        clip: Option<f32>,
    ) -> Result<Self> {
        let (gate_scale, cell_scale, hidden_scale) = (2_f64.powi(-15), node.scale(cell)?, node.scale(hidden)?);
        let gates = |from: f32, weights: &[f32]| {
            let multiplier = |weight: &f32| node.multiplier(f64::from(from) * f64::from(*weight) * 4096.0);
            weights.iter().map(multiplier).collect::<Result<_>>()
        };
        let gates = [gates(node.scale(input)?, &layers.scales[0])?, gates(hidden_scale, &layers.scales[1])?];
        let doublings = libm::log2f(cell_scale) + 12.0;
        if cell.element != I16 || cell.zero_point() != 0 || doublings.abs() >= 14.5 {
            let wanted = "int16 with a scale near 2^-12 and zero point 0";
            return Err(node.error(format!("the cell state is {cell}, but must be {wanted}")));
        }
        let cell = match (doublings - doublings.round()).abs() < 1e-4 {
            true => CellScale::Doublings(doublings.round() as i32),
            false => CellScale::Other(node.multiplier(f64::from(cell_scale) * 3.0 * 4096.0)?),
        };
        let [kept, added, to_hidden] = [1.0, gate_scale / f64::from(cell_scale), gate_scale / f64::from(hidden_scale)]
            .map(|real| node.multiplier(real * gate_scale));
        Ok(Self {
            sigmoid: Sigmoid::new(node)?,
            gates,
            bounds: layers.bounds,
            rounding: if input.element == I8 { Rounding::Twice } else { Rounding::Wide },
            cell,
            kept: kept?,
            added: added?,
            hidden: to_hidden?,
            hidden_type: hidden.clone(),
            clip: clip.map(|clip| (f64::from(clip) / f64::from(cell_scale)).min(32767.0) as i32),
        })
    }
}

impl LstmArithmetic for Fixed {
    fn gate(&self, gate: Gate, sums: [Scalar; 2], _: Option<Scalar>) -> Scalar {
        let position = gate.position_in(Gate::USUAL_ORDER);
        let [a, b] = [0, 1].map(|side| {
            let sum = rescaled(&sums[side], self.bounds[side], self.gates[side][position], self.rounding);
            saturated_to_16_bits(sum).to(I32)
        });
        let x = saturated_to_16_bits(a + b) * 3;
        if gate == Gate::Candidate { self.sigmoid.tanh(&x) } else { self.sigmoid.logistic(&x) }
    }

    fn cell(&self, kept: Scalar, added: Scalar) -> Scalar {
        let [kept, added] = [kept.multiplied(self.kept), added.multiplied(self.added)].map(saturated_to_16_bits);
        self.clip.into_iter().fold(saturated_to_16_bits(kept + added), |sum, clip| sum.clamp(-clip, clip)).to(I16)
    }

    fn hidden(&self, output: Scalar, cell: Scalar) -> Scalar {
        let level = self.sigmoid.tanh(&self.cell.apply(&cell.to(I32)));
        stored(multiplied(&(level * output), 1 << 30, self.hidden), &self.hidden_type)
    }
}

pub(super) fn lstm(node: &mut Node) -> Result<ValueId> {
    const TANH: i32 = 4;
    if [9, 10, 11, 16, 17, 20, 21, 22, 23].into_iter().any(|position| node.has_operand(position))
        || node.int_attribute("fused_activation_function")? != TANH
    {
        return Err(
            node.error("peepholes, projection, layer normalisation and activations other than tanh are not supported")
        );
    }
    let ((input, ty), units) = (node.operand(0)?, node.described(2)?.shape.first().map_or(0, |&units| units as usize));
    let (time_axis, [_, _, _]) = (usize::from(!node.flag_attribute("time_major")?), &ty.shape[..]) else {
        return Err(node.error(format!("the input has shape {:?}, but must have 3 axes", ty.shape)));
    };
    let batch = ty.shape[1 - time_axis];
    let [(hidden_state, hidden), (cell_state, cell)] =
        [memory(node, 18, vec![batch, units])?, memory(node, 19, vec![batch, units])?];
    let [hidden_ty, cell_ty] = [hidden, cell].map(|value| node.ty(value).clone());
    if node.described(18)?.element != node.described(0)?.element {
        return Err(node.error(format!("the hidden state is {hidden_ty}, but the input is {ty}")));
    }
    let layers = Layers::read(node, [&ty, &hidden_ty])?;
    let rows = layers.layers.each_ref().map(|layer| node.ty(layer.weights).shape[0]);
    if rows != [4 * units; 2] {
        return Err(
            node.error(format!("the gates' weights have {rows:?} rows, but must have 4 for each of {units} units"))
        );
    }
    let (cell_clip, levels) = (Some(node.float_attribute("cell_clip")?).filter(|&clip| clip > 0.0), Levels::of(node)?);
    let kind = Cell::Lstm(Lstm { gates: Gate::USUAL_ORDER, couples_gates: false, has_peepholes: false, cell_clip });
    let layer = Recurrent::new(kind, time_axis);
    let (states, peepholes, lengths) = (vec![hidden, cell], None, None);
    let operands = RecurrentOperands { sequence: input, layers: layers.layers.clone(), states, peepholes, lengths };

    let results = if ty.element != F32 {
        let fixed = Fixed::new(node, [&ty, &hidden_ty, &cell_ty], &layers, cell_clip)?;
        node.recur(&layer, operands, &fixed, &|composer: &mut Composer, value, layer| {
            let value = widened(composer, value, layer.like.element)?;
            composer.dense(value, layer)
        })
    } else if node.described(1)?.element == ElementCode::INT8 {
        node.recur(&layer, operands, &layer, &|composer: &mut Composer, value, layer| {
            let value = levels.round(composer, value, 1)?;
            composer.dense(value, layer)
        })
    } else {
        node.composite_results(Composite::Recurrent(layer), &operands.list())
    }?;
    node.write_state(hidden_state, results[1])?;
    node.write_state(cell_state, results[2])?;
    Ok(results[0])
}
