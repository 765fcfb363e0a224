//! Fuses a per-channel scale and shift, and a clamp, into the float convolution or matrix product before them.
//!
//! That covers a bias, batch normalisation and ReLU. Scaling the weights instead of the sum changes a result's last
//! bits.

use tinsmith_graph::formula::{BinaryOp, Formula, Register, Scalar, Step, Term, UnaryOp};
use tinsmith_graph::{Element, Finish, Graph, Node, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::evaluate;

use super::reads_own_place;
use crate::rewrite::{Rewriter, each_node};

pub(crate) fn absorb_epilogues(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Some((mut layer, linear)) = node.inputs.iter().find_map(|&operand| absorbed(rewriter, &node, operand)) {
            let result = rewriter.graph.add_value(rewriter.ty(layer.outputs[0]).clone());
            rewriter.graph[result].name = rewriter.graph[node.outputs[0]].name.clone();
            linear.store(rewriter.graph, &mut layer);
            layer.absorb(&node, node.provenance.fused.clone());
            rewriter.emit(Node { outputs: vec![result], ..layer });
            (node.op, node.inputs) = (Op::Reshape, vec![result]);
        }
        rewriter.emit(node);
    });
}

/// One operation of an epilogue.
enum Link {
    /// The right operand is a constant, with a number for each channel.
    Binary(BinaryOp, Vec<f32>),
    Abs,
}

/// A layer's weights, bias and clamp, while an epilogue is being absorbed into them.
struct Linear {
    weights: Tensor,
    bias: Vec<f32>,
    clamp: [f32; 2],
}

impl Linear {
    /// Absorbs an operation whose right operand has a number for each channel. Returns `None` if the layer cannot.
    fn then(&mut self, op: BinaryOp, numbers: &[f32]) -> Option<()> {
        let is_open =
            self.clamp == [f32::NEG_INFINITY, f32::INFINITY] && numbers.iter().all(|number| number.is_finite());
        let is_uniform = numbers.iter().all(|&number| number == numbers[0]);
        let apply = |x: f32, number: f32| match op {
            BinaryOp::Add => x + number,
            BinaryOp::Sub => x - number,
            BinaryOp::Mul => x * number,
            _ => x / number,
        };
        match op {
            BinaryOp::Max if is_uniform => {
                self.clamp = self.clamp.map(|bound| if bound < numbers[0] { numbers[0] } else { bound })
            }
            BinaryOp::Min if is_uniform => {
                self.clamp = self.clamp.map(|bound| if numbers[0] < bound { numbers[0] } else { bound })
            }
            BinaryOp::Add | BinaryOp::Sub if is_open => {}
            BinaryOp::Mul | BinaryOp::Div
                if is_open && self.weights.ty.element == Element::F32 && !numbers.contains(&0.0) =>
            {
                let depth = self.weights.ty.element_count() / numbers.len();
                let scaled = self.weights.floats().enumerate().map(|(at, weight)| apply(weight, numbers[at / depth]));
                self.weights = Tensor::from_floats(self.weights.ty.clone(), scaled.collect::<Vec<_>>());
            }
            _ => return None,
        }
        if !matches!(op, BinaryOp::Max | BinaryOp::Min) {
            self.bias.iter_mut().zip(numbers).for_each(|(bias, &number)| *bias = apply(*bias, number));
        }
        Some(())
    }

    /// Absorbs an absolute value, which after a ReLU only turns -0 into +0. A lower bound of +0 does that too.
    fn then_abs(&mut self) -> Option<()> {
        (self.clamp[0] >= 0.0).then(|| self.clamp = self.clamp.map(f32::abs))
    }

    fn store(self, graph: &mut Graph, layer: &mut Node) {
        let bias = Tensor::from_floats(graph[layer.inputs[2]].ty.clone(), self.bias);
        layer.inputs.splice(1.., [self.weights, bias].map(|tensor| graph.add_constant(tensor)));
        *layer.op.finish_mut().expect("it is linear") = Finish::Float { min: self.clamp[0], max: self.clamp[1] };
    }
}

/// If `node` is an epilogue of the layer that produces `operand`, returns that layer and its constants after absorbing
/// it.
fn absorbed(rewriter: &Rewriter, node: &Node, operand: ValueId) -> Option<(Node, Linear)> {
    let (graph, Op::Formula(formula)) = (&*rewriter.graph, &node.op) else { return None };
    let layer = rewriter.producer(rewriter.before_reshapes(operand)).filter(|_| rewriter.has_one_reader(operand))?;
    let &Finish::Float { min, max } = layer.op.finish().filter(|_| !graph.packs_weights(layer))? else { return None };
    let (weights, bias) = (graph.constant(layer.inputs[1])?, graph.constant(layer.inputs[2])?);
    let result = &graph[node.outputs[0]].ty;
    // The channels may be followed by axes of size 1.
    let axis = result.shape.iter().rposition(|&len| len > 1).unwrap_or(0);
    if result.element != Element::F32
        || result.shape.get(axis).or(Some(&1)) != Some(&bias.ty.shape[0]) && bias.ty.shape != [1]
    {
        return None;
    }

    let channels = Channels { graph, node, formula, axis, count: bias.ty.shape[0] };
    let (mut register, mut chain) = (formula.results[0], Vec::new());
    loop {
        let (inner, link) = match formula.steps[register.0] {
            Step::Compute(_, Term::Unary(UnaryOp::Abs, inner)) => (inner, Link::Abs),
            Step::Compute(_, Term::Binary(op, [left, right])) => match channels.numbers(right) {
                Some(numbers) => (left, Link::Binary(op, numbers)),
                None if matches!(op, BinaryOp::Add | BinaryOp::Mul) => {
                    (right, Link::Binary(op, channels.numbers(left)?))
                }
                None => return None,
            },
            _ => break,
        };
        chain.push(link);
        register = inner;
    }
    let Step::Compute(_, Term::Read(read, at)) = &formula.steps[register.0] else { return None };
    (node.inputs[*read] == operand && reads_own_place(formula, &result.shape, &graph[operand].ty.shape, at))
        .then_some(())?;
    let mut linear = Linear { weights, bias: bias.floats().collect(), clamp: [min, max] };
    chain.into_iter().rev().try_for_each(|link| match link {
        Link::Binary(op, numbers) => linear.then(op, &numbers),
        Link::Abs => linear.then_abs(),
    })?;
    Some((layer.clone(), linear))
}

struct Channels<'a> {
    graph: &'a Graph,
    node: &'a Node,
    formula: &'a Formula,
    axis: usize,
    count: usize,
}

impl Channels<'_> {
    /// A register's value for each channel, if it depends only on the channel and on constants.
    fn numbers(&self, register: Register) -> Option<Vec<f32>> {
        let [channel, elsewhere] = Scalar::indices(&[2, 2]).try_into().expect("two axes");
        let index = |axis| if axis == self.axis && self.count > 1 { channel.clone() } else { elsewhere.clone() };
        let indices: Vec<Scalar> = (0..self.graph[self.node.outputs[0]].ty.shape.len()).map(index).collect();
        let part = Formula { steps: self.formula.steps.clone(), results: vec![register] };
        let results =
            part.expand(&indices, &mut |_, operand, at| self.graph.source(self.node.inputs[operand]).read(at));
        let (part, operands) = Formula::new(&results, None);
        let constants: Vec<Tensor> = operands.into_iter().map(|id| self.graph.constant(id)).collect::<Option<_>>()?;
        let is_plain = |step: &Step| !matches!(step, Step::Compute(_, Term::Index(1)) | Step::Loop { .. });
        part.steps.iter().all(is_plain).then_some(())?;
        Some(
            evaluate(&Op::Formula(part), &constants, &TensorType::plain(Element::F32, [self.count])).floats().collect(),
        )
    }
}
