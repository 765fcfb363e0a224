//! The integer nodes for each form. Each function gives the result, or `None` if the ranges rule the form out.

use std::collections::BTreeSet;

use tinsmith_graph::formula::{Formula, Scalar, Step, Update};
use tinsmith_graph::{Composite, Element, Node, Op, Region, Rounding, TensorType, ValueId};
use tinsmith_integer::{self as integer, Destination};
use tinsmith_optimize::formulas::sample;

use super::convert::Converter;
use super::elementwise::{Addition, Pattern};
use super::encoding::Encoding;
use super::forms::Form;
use super::products::Product;
use super::survey::{Choice, Layer};
use super::{Precision, arithmetic, tables};

/// A constant of up to this many elements gets 16 bits in a formula. A larger one gets what the activations have.
const SMALL_CONSTANT: usize = 1024;

/// A softmax whose measured scale is this many times finer than the kernel's is worth requantizing to it.
const FINER: f32 = 8.0;

impl Converter<'_> {
    /// Adds a layer in the chosen precision. Where its form allows, it gives the `wanted` element at once, so that a
    /// wider reader gets all the bits that it computed.
    pub(super) fn layer(&mut self, layer: &Layer, choice: &Choice, wanted: Element) -> Option<()> {
        let (node, element) = (layer.node, choice.precision.arithmetic());
        if choice.precision == Precision::Float {
            self.keep(node);
            return Some(());
        }
        let result = match layer.form(element)? {
            &Form::Move(operand) => self.moved(node, operand, element),
            &Form::Scale(factor) => self.scaled(node, factor, element),
            Form::Join => self.joined(node, element),
            Form::Linear => self.linear(node, choice, wanted),
            Form::Product(product) => self.product(node, product, wanted),
            Form::Addition(addition) if wanted == Element::I8 => self.addition(node, addition),
            Form::Composite => self.composite(node, element, wanted),
            Form::Function(function) => self.table(node, function, element, wanted),
            Form::Addition(_) | Form::Arithmetic => {
                self.arithmetic(Pattern::new(self.original, node)?, element, wanted)
            }
        };
        self.define(node.outputs[0], result?);
        Some(())
    }

    /// A region that holds one layer alone. Its inputs are the layer's [`variables`](Self::variables), with the float32
    /// ones as `operands`, and its output is the layer's result as `wanted`.
    pub(super) fn alone(&mut self, layer: &Layer, choice: &Choice, [operands, wanted]: [Element; 2]) -> Option<Region> {
        let (node, result) = (layer.node, layer.node.outputs[0]);
        let inputs = self.variables(node).into_iter().map(|id| Some((id, self.type_as(id, operands)?)));
        let outer = self.open_region(inputs.collect::<Option<Vec<_>>>()?);
        self.add_for(node);
        let output = self.layer(layer, choice, wanted).and_then(|()| match wanted {
            Element::F32 => Some(self.exact(result)),
            _ => self.as_element(result, wanted),
        });
        Some(self.close_region(outer, Vec::from_iter(output))).filter(|_| output.is_some())
    }

    /// A node's operands that are not constants, each once.
    pub(super) fn variables(&self, node: &Node) -> BTreeSet<ValueId> {
        node.inputs.iter().copied().filter(|&id| self.original[id].constant.is_none()).collect()
    }

    fn measured(&self, node: &Node, element: Element) -> Option<Encoding> {
        self.ranges.encoding(node.outputs[0], element)
    }

    /// The encoding for a result that must be an integer.
    fn measured_for(&self, node: &Node, wanted: Element) -> Option<Encoding> {
        self.measured(node, if wanted == Element::F32 { Element::I16 } else { wanted })
    }

    fn moved(&mut self, node: &Node, operand: ValueId, element: Element) -> Option<ValueId> {
        let input = self.as_element(operand, element)?;
        let inputs = Vec::from_iter(node.inputs.iter().map(|&id| if id == operand { input } else { self.exact(id) }));
        Some(self.apply(retyped(&node.op, element), &inputs, self.encoding(input).ty(self.shape(node.outputs[0]))))
    }

    fn scaled(&mut self, node: &Node, factor: f32, element: Element) -> Option<ValueId> {
        let input = self.as_element(node.inputs[0], element)?;
        let output = Encoding { scale: self.encoding(input).scale * factor, ..self.encoding(input) };
        output.scale.is_normal().then(|| self.apply(Op::Reshape, &[input], output.ty(self.shape(node.outputs[0]))))
    }

    fn joined(&mut self, node: &Node, element: Element) -> Option<ValueId> {
        let output = self.measured(node, element)?;
        let part = |&id: &ValueId| match self.original[id].ty.element {
            Element::F32 => self.as_type(id, &output.ty(self.shape(id))),
            _ => self.exact(id),
        };
        let parts = Vec::from_iter(node.inputs.iter().map(part));
        Some(self.apply(retyped(&node.op, element), &parts, output.ty(self.shape(node.outputs[0]))))
    }

    fn product(&mut self, node: &Node, product: &Product, wanted: Element) -> Option<ValueId> {
        let [left, right] = product.factors;
        let factors = [self.as_element(left, Element::I8)?, self.as_element(right, Element::I8)?];
        let to = Destination::new(&self.measured_for(node, wanted)?.ty(&[]), Rounding::Twice);
        self.compose(node, |composer| product.compose(composer, factors, to))
    }

    fn addition(&mut self, node: &Node, Addition { operands: [a, b], clamp }: &Addition) -> Option<ValueId> {
        let [left, right] = [self.as_element(a.id, Element::I8)?, self.as_element(b.id, Element::I8)?];
        let to = Destination::new(&self.measured(node, Element::I8)?.ty(&[]), Rounding::Twice).bounded(*clamp);
        self.compose(node, |composer| {
            let operands = [composer.reshape(left, a.shape.clone())?, composer.reshape(right, b.shape.clone())?];
            integer::addition(composer, operands, to)
        })
    }

    fn composite(&mut self, node: &Node, element: Element, wanted: Element) -> Option<ValueId> {
        let Op::Composite(composite) = &node.op else { return None };
        let (input, measured) = (self.as_element(node.inputs[0], element)?, self.measured(node, element)?);
        let is_softmax = matches!(composite, Composite::Softmax { .. });
        let is_flat = |ty: &TensorType| is_softmax && Encoding::of(ty).scale > FINER * measured.scale;
        let output = match integer::cheapest_result(composite, &self.graph[input].ty) {
            _ if is_softmax && wanted != Element::I8 => integer::softmax_result(Element::I16),
            cheapest => cheapest.filter(|ty| !is_flat(ty)).unwrap_or_else(|| measured.ty(&[])),
        };
        let to = Destination::new(&output, Rounding::Twice);
        self.compose(node, |composer| integer::composite(composer, composite, input, to))
    }

    fn table(&mut self, node: &Node, function: &Formula, element: Element, wanted: Element) -> Option<ValueId> {
        let input = self.as_element(node.inputs[0], element)?;
        let output = self.measured_for(node, if element == Element::I8 { wanted } else { element })?;
        let (encoding, ty) = (self.encoding(input), output.ty(self.shape(node.outputs[0])));
        let argument = self.graph.source(input).read(&Scalar::indices(&ty.shape));
        let mut table = |points: Vec<i32>| {
            let reals = points.into_iter().map(|stored| encoding.decode(stored)).collect();
            self.graph.add_constant(output.encode_all(&sample(function, reals)))
        };
        let result = match [element, output.element] {
            [Element::I8, Element::I8] => {
                let table = table((0..=u8::MAX).map(|bits| bits.cast_signed().into()).collect());
                return Some(self.apply(Op::Lookup, &[input, table], ty));
            }
            [Element::I8, _] => {
                let table = table((-128..128).collect());
                self.graph.source(table).read(&[argument.to(Element::I32) + 128])
            }
            _ => {
                let table = table(tables::knots().collect());
                tables::interpolate(&self.graph.source(table), &argument).to(Element::I16)
            }
        };
        Some(self.formula(&result, ty))
    }

    fn arithmetic(&mut self, pattern: Pattern, element: Element, wanted: Element) -> Option<ValueId> {
        let operand = |&id: &ValueId| {
            let (value, first) = (&self.original[id], self.first(id));
            let is_small = value.constant.is_some() && value.ty.element_count() <= SMALL_CONSTANT;
            let id = match self.graph[first].ty.element {
                Element::F32 => self.as_element(id, if is_small { Element::I16 } else { element })?,
                // A formula reads integers of any width as they are.
                _ => first,
            };
            Some(self.graph.source(id))
        };
        let operands: Vec<_> = pattern.node.inputs.iter().map(operand).collect::<Option<_>>()?;
        let real = arithmetic::translate(pattern, &operands, &self.curve())?;
        let ty = self.type_as(pattern.node.outputs[0], wanted)?;
        let stored = if wanted == Element::F32 { real.to_float() } else { real.store(Encoding::of(&ty))? };
        Some(self.formula(&stored, ty))
    }
}

/// An operator that only moves floats, as one that moves this element.
fn retyped(op: &Op, element: Element) -> Op {
    let mut op = op.clone();
    if let Op::Formula(formula) | Op::Update(Update { formula, .. }) = &mut op {
        for step in &mut formula.steps {
            if let Step::Compute(own @ Element::F32, _) = step {
                *own = element;
            }
        }
    }
    op
}
