//! The integer nodes for each form. Each function gives the result, or `None` if the ranges rule the form out.

use tinsmith_graph::formula::{Formula, Scalar, Term};
use tinsmith_graph::limits::MAX_SUMMED_ELEMENTS;
use tinsmith_graph::{Element, Node, Op, Pool, Reduce, ReduceKind, Slice, TensorType, ValueId};
use tinsmith_optimize::formulas::sample;
use tinsmith_reference::{fixed, scales};

use super::convert::Converter;
use super::encoding::Encoding;
use super::forms::Form;
use super::patterns::{Addition, Pattern, Softmax};
use super::reductions::{Pooling, Sum};
use super::{arithmetic, linear};

/// A constant of up to this many elements gets 16 bits in a formula. A larger one, such as an embedding, gets what the
/// activations have.
const SMALL_CONSTANT: usize = 1024;

/// A table for int16 has an entry at every `2^SEGMENT_BITS` steps, and is interpolated linearly between them.
pub(super) const SEGMENT_BITS: i32 = 7;

impl Converter<'_> {
    pub(super) fn layer(&mut self, node: &Node, form: &Form) -> Option<ValueId> {
        let result = *node.outputs.first()?;
        match form {
            Form::Move => {
                let input = self.twin(node.inputs[0])?;
                Some(self.apply(node.op.clone(), &[input], self.encoding(input).ty(self.shape(result))))
            }
            Form::Concat => self.concat(node),
            Form::Linear => self.linear(node),
            Form::Addition(addition) => self.addition(addition, result),
            Form::Sum(sum) => self.sum(sum, node.inputs[0], result),
            Form::Pooling(pooling) => self.pool(pooling, node.inputs[0], result),
            Form::Softmax(softmax) => self.softmax(softmax, result),
            Form::Function(function) => self.table(function, node.inputs[0], result),
            Form::Arithmetic => self.arithmetic(Pattern::new(self.original, node)?),
            Form::Fragile | Form::Float => None,
        }
    }

    fn operand(&mut self, id: ValueId) -> Option<(ValueId, Encoding)> {
        self.integers(id, self.element).map(|twin| (twin, self.encoding(twin)))
    }

    fn measured(&self, result: ValueId) -> Option<Encoding> {
        self.ranges.encoding(result, self.element)
    }

    fn concat(&mut self, node: &Node) -> Option<ValueId> {
        node.inputs.iter().find_map(|&part| self.twin(part))?;
        let output = self.measured(node.outputs[0])?;
        let parts: Vec<ValueId> = node.inputs.iter().map(|&part| self.encoded(part, output)).collect::<Option<_>>()?;
        Some(self.apply(node.op.clone(), &parts, output.ty(self.shape(node.outputs[0]))))
    }

    fn linear(&mut self, node: &Node) -> Option<ValueId> {
        let ((input, encoding), result) = (self.operand(node.inputs[0])?, node.outputs[0]);
        let layer =
            linear::quantize(self.original, node, encoding, self.measured(result)?, self.ranges.input_means(result))?;
        let [weights, bias] = [layer.weights, layer.bias].map(|tensor| self.graph.add_constant(tensor));
        Some(self.apply(layer.op, &[input, weights, bias], layer.output.ty(self.shape(result))))
    }

    fn addition(&mut self, Addition { operands: [a, b], clamp }: &Addition, result: ValueId) -> Option<ValueId> {
        let ([(left, first), (right, second)], output) =
            ([self.operand(a.id)?, self.operand(b.id)?], self.measured(result)?);
        let add = scales::add([first.scale, second.scale], output.scale, output.clamp(*clamp))?;
        let inputs = [self.reshape(left, &a.shape), self.reshape(right, &b.shape)];
        Some(self.apply(Op::Add(add), &inputs, output.ty(self.shape(result))))
    }

    fn sum(&mut self, Sum { corner, axes, shape, factor }: &Sum, operand: ValueId, result: ValueId) -> Option<ValueId> {
        (axes.iter().map(|&axis| corner[axis]).product::<usize>() <= MAX_SUMMED_ELEMENTS).then_some(())?;
        let ((mut input, encoding), output) = (self.operand(operand)?, self.measured(result)?);
        if corner != self.shape(operand) {
            let slice = Slice { starts: vec![0; corner.len()], steps: vec![1; corner.len()] };
            input = self.apply(Op::Slice(slice), &[input], encoding.ty(corner));
        }
        // An output scale finer than the accumulator's adds no precision, and could overflow.
        let step = encoding.scale * factor;
        let output = Encoding { scale: output.scale.max(step), ..output };
        let kind = ReduceKind::Sum(fixed::multiplier(f64::from(step) / f64::from(output.scale))?);
        let sum = self.apply(Op::Reduce(Reduce { kind, axes: axes.clone() }), &[input], output.ty(shape));
        Some(self.reshape(sum, self.shape(result)))
    }

    fn pool(
        &mut self,
        &Pooling { kind, window, shapes, clamp }: &Pooling,
        operand: ValueId,
        result: ValueId,
    ) -> Option<ValueId> {
        (window.rows.size * window.columns.size <= MAX_SUMMED_ELEMENTS).then_some(())?;
        let (input, encoding) = self.operand(operand)?;
        let (image, pool) = (self.reshape(input, &shapes[0]), Pool { kind, window, clamp: encoding.clamp(clamp) });
        let pooled = self.apply(Op::Pool(pool), &[image], encoding.ty(&shapes[1]));
        Some(self.reshape(pooled, self.shape(result)))
    }

    fn softmax(&mut self, &Softmax { input, beta }: &Softmax, result: ValueId) -> Option<ValueId> {
        let (input, encoding) = self.operand(input)?;
        let output = TensorType::quantized(Element::I8, self.shape(result), 1.0 / 256.0, i8::MIN.into());
        let rows = self.reshape(input, &output.shape);
        Some(self.apply(Op::Softmax(scales::softmax(encoding.scale, beta)?), &[rows], output))
    }

    fn table(&mut self, function: &Formula, operand: ValueId, result: ValueId) -> Option<ValueId> {
        let ((input, encoding), output) = (self.operand(operand)?, self.measured(result)?);
        let ty = output.ty(self.shape(result));
        let mut table = |points: Vec<i32>| {
            let reals = points.into_iter().map(|stored| encoding.decode(stored)).collect();
            self.graph.add_constant(output.encode_all(&sample(function, reals)))
        };
        if self.element == Element::I8 {
            let table = table((0..=u8::MAX).map(|bits| bits.cast_signed().into()).collect());
            return Some(self.apply(Op::Lookup, &[input, table], ty));
        }
        let lowest = i32::from(i16::MIN);
        let table = table((lowest..=-lowest).step_by(1 << SEGMENT_BITS).collect());
        let position = self.graph.source(input).read(&Scalar::indices(&ty.shape)).to(Element::I32) - lowest;
        let entry = |ahead: i32| self.graph.source(table).read(&[(&position >> SEGMENT_BITS) + ahead]).to(Element::I32);
        let rise = (entry(1) - entry(0)) * (&position & ((1 << SEGMENT_BITS) - 1));
        Some(self.formula(&(entry(0) + rise.rounding_shift(SEGMENT_BITS)).to(Element::I16), ty))
    }

    fn arithmetic(&mut self, pattern: Pattern) -> Option<ValueId> {
        // A formula that only selects elements of an operand keeps that operand's encoding.
        let picked =
            if let Some(&Term::Read(operand, _)) = pattern.term(pattern.result()) { Some(operand) } else { None };
        let operand = |&id: &ValueId| {
            let value = &self.original[id];
            let is_small = value.constant.is_some() && value.ty.element_count() <= SMALL_CONSTANT && picked.is_none();
            let element = if is_small { Element::I16 } else { self.element };
            let id = if value.ty.element == Element::F32 { self.integers(id, element)? } else { id };
            Some(self.graph.source(id))
        };
        let operands: Vec<_> = pattern.node.inputs.iter().map(operand).collect::<Option<_>>()?;
        let kept = picked.map(|operand| Encoding::of(&operands[operand].ty));
        let output = kept.or_else(|| self.measured(pattern.node.outputs[0]))?;
        let stored = arithmetic::translate(pattern, &operands)?.store(output)?;
        Some(self.formula(&stored, output.ty(pattern.shape())))
    }
}
