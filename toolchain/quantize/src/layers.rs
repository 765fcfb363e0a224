//! The integer nodes for each form. Each function gives the result, or `None` if the ranges rule the form out.

use tinsmith_graph::formula::{Formula, Scalar, Term};
use tinsmith_graph::{Composite, Element, Node, Op, Rounding, TensorType, ValueId};
use tinsmith_integer::{self as integer, Destination};
use tinsmith_optimize::formulas::sample;

use super::convert::Converter;
use super::elementwise::{Addition, Pattern};
use super::encoding::Encoding;
use super::forms::Form;
use super::{arithmetic, linear};

/// A constant of up to this many elements gets 16 bits in a formula. A larger one, such as an embedding, gets what the
/// activations have.
const SMALL_CONSTANT: usize = 1024;

/// A softmax whose measured scale is this many times finer than the kernel's is worth requantizing to it.
const FINER: f32 = 8.0;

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
            Form::Addition(addition) => self.addition(node, addition),
            Form::Composite => self.composite(node),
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

    fn addition(&mut self, node: &Node, Addition { operands: [a, b], clamp }: &Addition) -> Option<ValueId> {
        let ([(left, _), (right, _)], output) =
            ([self.operand(a.id)?, self.operand(b.id)?], self.measured(node.outputs[0])?);
        let to = Destination::new(&output.ty(&[]), Rounding::Twice).bounded(*clamp);
        self.compose(node, |composer| {
            let operands = [composer.reshape(left, a.shape.clone())?, composer.reshape(right, b.shape.clone())?];
            integer::addition(composer, operands, to)
        })
    }

    fn composite(&mut self, node: &Node) -> Option<ValueId> {
        let Op::Composite(composite) = &node.op else { return None };
        let ((input, _), measured) = (self.operand(node.inputs[0])?, self.measured(node.outputs[0])?);
        let is_flat = |ty: &TensorType| {
            matches!(composite, Composite::Softmax { .. }) && Encoding::of(ty).scale > FINER * measured.scale
        };
        let cheapest = integer::cheapest_result(composite, &self.graph[input].ty).filter(|ty| !is_flat(ty));
        let output = cheapest.unwrap_or_else(|| measured.ty(&[]));
        let to = Destination::new(&output, Rounding::Twice);
        self.compose(node, |composer| integer::composite(composer, composite, input, to))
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
