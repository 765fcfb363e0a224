//! The parts of recurrent networks, unrolled or in a loop.

use rand::RngExt;
use tinsmith_graph::Element::{Bool, I8, I32};
use tinsmith_graph::formula::{Formula, Scalar, Update};
use tinsmith_graph::{Finish, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::fixed;

use super::Network;
use crate::{Activation, Style};

impl Network {
    /// Applies the weights that gave `earlier` to `x`, with other biases and multipliers and another zero point. A
    /// converter quantizes each step of an unrolled network in this way.
    pub fn product_like(&mut self, earlier: ValueId, x: ValueId) -> ValueId {
        let producer = self.graph().body.nodes.iter().find(|node| node.outputs == [earlier]);
        let mut node = producer.expect("a node gave it").clone();
        if let Some(Finish::Rescale(rescale)) = node.op.finish_mut() {
            let gain = self.random.random_range(0.6..1.0);
            for multiplier in &mut rescale.multipliers {
                let real = f64::from(multiplier.mantissa) * 2_f64.powi(multiplier.exponent - 31);
                *multiplier = fixed::multiplier(gain * real).unwrap_or(*multiplier);
            }
        }
        let bias = self.graph().constant(node.inputs[2]).expect("a bias is a constant");
        let moved = Vec::from_iter(bias.integers().map(|bias| bias ^ self.random.random_range(0..64)));
        let bias = self.add_constant(Tensor::from_integers(bias.ty, moved));
        let mut ty = self.ty(earlier).clone();
        if ty.element == I8 && ty.zero_point().abs() < 100 {
            ty = TensorType::quantized(I8, [], self.any_scale(), ty.zero_point() + self.random.random_range(-20..20));
        }
        self.apply(node.op, &[x, node.inputs[1], bias], ty)
    }

    /// Multiplies two int8 values as TFLite's `MUL` does. The axes of size 1 of `b` broadcast.
    pub fn multiply(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let (shape, zero_point) = (self.ty(a).shape.clone(), self.random.random_range(-30..30));
        let factor = |id| self.graph().source(id).read(&Scalar::indices(&shape)).to(I32) - self.ty(id).zero_point();
        let product = factor(a) * factor(b);
        let multiplier = fixed::multiplier(self.random.random_range(0.004..0.0078)).expect("it is within range");
        let like = TensorType::quantized(I8, shape, self.any_scale(), zero_point);
        self.formula((product.multiplied(multiplier) + zero_point).clamp(-128, 127).to(I8), like)
    }

    /// Runs a plain int8 recurrent cell over a sequence of three axes, and gives the state after every step. The loop
    /// may run for more or fewer `iterations` than the sequence has steps.
    pub fn scan(&mut self, sequence: ValueId, units: usize, order: ScanOrder, iterations: usize) -> ValueId {
        let (ty, scalar) = (self.ty(sequence).clone(), TensorType::plain(I32, []));
        let (steps, batch) = (ty.shape[order.time_axis], ty.shape[1 - order.time_axis]);
        let state = self.constant([batch, units]);
        let history = self.ty(state).with_shape([ty.shape[0], ty.shape[1], units]);
        let history = Tensor::from_integers(history.clone(), vec![history.zero_point(); history.element_count()]);
        let [counter, history] =
            [Tensor::from_integers(scalar.clone(), [0]), history].map(|each| self.add_constant(each));
        let carried = [counter, sequence, state, history];

        let (outer, inputs) = self.open_region(&carried);
        let goes_on = self.graph().source(inputs[0]).read(&[]).less_than(iterations);
        let goes_on = self.formula(goes_on, TensorType::plain(Bool, []));
        let condition = self.close_region(outer, vec![goes_on]);

        let (outer, inputs) = self.open_region(&carried);
        let count = self.graph().source(inputs[0]).read(&[]);
        let place = |shape: &[usize]| {
            let mut at = Scalar::indices(shape);
            at.insert(order.time_axis, if order.is_reversed { Scalar::int(steps - 1) - &count } else { count.clone() });
            at
        };
        let rows = self.graph().source(inputs[1]).read(&place(&[batch, ty.shape[2]]));
        let rows = self.formula(rows, ty.with_shape([batch, ty.shape[2]]));
        let [from_input, from_state] = [rows, inputs[2]].map(|x| self.matmul(x, units, Style::default()));
        let next = match self.random.random_bool(0.5) {
            true => self.add(from_input, from_state, Activation::Signed),
            false => self.multiply(from_input, from_state),
        };
        let next = self.apply(Op::Reshape, &[next], self.ty(state).clone());
        let value = self.graph().source(next).read(&Scalar::indices(&[batch, units]));
        let results = [vec![Scalar::of(Bool, true), value], place(&[batch, units])].concat();
        let (formula, operands) = Formula::new(&results, Some(inputs[3]));
        let update = Op::Update(Update { domain: vec![batch, units], formula });
        let recorded = self.apply(update, &operands, self.ty(history).clone());
        let count = self.formula(count + 1, scalar);
        let body = self.close_region(outer, vec![count, inputs[1], next, recorded]);
        self.node(Op::While { condition, body }, &carried, &carried)[3]
    }

    fn formula(&mut self, result: Scalar, like: TensorType) -> ValueId {
        let (formula, operands) = Formula::new(&[result], None);
        self.apply(Op::Formula(formula), &operands, like)
    }
}

/// How [`Network::scan`] walks over its sequence.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScanOrder {
    /// 0 or 1.
    pub time_axis: usize,
    pub is_reversed: bool,
}
