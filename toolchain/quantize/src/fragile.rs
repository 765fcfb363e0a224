//! Finds the fragile layers: those whose ranges show that an integer form would ruin them.
//!
//! It serves only where nothing is searched for: under a forced precision, and with ranges that hold no choices.

use std::collections::HashSet;

use tinsmith_graph::formula::{Formula, Step, Term, UnaryOp};
use tinsmith_graph::{Clamp, Composite, Element, Graph, Node, Op, Resize, Tensor, ValueId};
use tinsmith_optimize::formulas::sample;
use tinsmith_reference::evaluate;

use super::encoding::Encoding;
use super::forms::Form;
use super::ranges::Ranges;
use super::survey::Survey;
use super::tables::SEGMENT_BITS;
use super::webs::is_view;

/// A quantization step of this size in the argument of `exp` already causes an error of up to 13%.
const COARSEST_EXPONENT: f32 = 0.25;

/// A tensor that is encoded for a range this many times as wide as its own keeps only five of its eight bits.
const FAR_APART: f32 = 8.0;

/// The largest fraction of a function's output range that one quantization step of its operand may span.
const STEEPEST: f32 = 0.25;

/// The int8 softmax has steps of 1/256, so in a longer row than this the mean probability is under two steps.
const LONGEST_FLAT_ROW: usize = 128;

/// The results of the fragile layers, for activations of type `element`.
pub(super) fn find(survey: &Survey, element: Element) -> HashSet<ValueId> {
    let (nodes, judge) = (&survey.graph.body.nodes, Judge { graph: survey.graph, ranges: &survey.ranges, element });
    let forms = Vec::from_iter(nodes.iter().map(|node| survey.layers[survey.layer_of(node)?].form(element)));
    let (masked, raw, mut fragile) = (judge.masked(&forms), judge.raw(), HashSet::new());
    // `used` has the tensors that a later layer computes with, and `exact` those that it needs unrounded.
    let (mut used, mut exact) = (HashSet::<ValueId>::new(), HashSet::<ValueId>::new());
    for (node, form) in nodes.iter().zip(forms).rev() {
        let Some(&result) = node.outputs.first() else { continue };
        let (only_moves, is_used) = (is_view(node) || form.is_some_and(Form::only_moves), used.contains(&result));
        let needs_exact = match form {
            _ if exact.contains(&result) && (only_moves || raw.contains(&result)) => true,
            Some(Form::Function(function)) => judge.is_steep(node, function),
            Some(Form::Arithmetic) => raw.contains(&result) && judge.magnifies(node),
            _ => false,
        };
        let is_ruined = match form {
            Some(Form::Composite) => judge.is_flat_softmax(node, is_used),
            Some(Form::Function(function)) => element == Element::I16 && judge.bends(node, function),
            _ => false,
        };
        let meets_mask = node.inputs.iter().any(|id| masked.contains(id));
        let is_needed = exact.contains(&result) || masked.contains(&result);
        fragile.extend((needs_exact || is_ruined || meets_mask || is_needed).then_some(result));
        exact.extend(node.inputs.iter().filter(|_| needs_exact));
        used.extend(node.inputs.iter().filter(|_| is_used || !only_moves));
    }
    fragile
}

struct Judge<'a> {
    graph: &'a Graph,
    ranges: &'a Ranges<'a>,
    element: Element,
}

impl Judge<'_> {
    /// The tensors that lead to a softmax, and whose range a mask has stretched far below the values that matter.
    fn masked(&self, forms: &[Option<&Form>]) -> HashSet<ValueId> {
        let is_stretched = |&id: &ValueId| {
            self.ranges.extremes(id).is_some_and(|ends @ [low, high]| {
                -low > FAR_APART * high
                    && Encoding::covering(self.element, ends).is_none_or(|own| own.scale > COARSEST_EXPONENT)
            })
        };
        let is_exp = |step: &Step| matches!(step, Step::Compute(_, Term::Unary(UnaryOp::Exp, _)));
        let mut masked = HashSet::new();
        for (node, form) in self.graph.body.nodes.iter().zip(forms).rev() {
            let leads_there = match (&node.op, form) {
                (_, Some(Form::Linear)) => false,
                _ if node.outputs.iter().any(|id| masked.contains(id)) => true,
                (_, Some(Form::Function(_))) => false,
                (Op::Composite(Composite::Softmax { .. } | Composite::LogSoftmax { .. }), _) => true,
                (Op::Formula(formula), _) => formula.steps.iter().any(is_exp),
                _ => false,
            };
            masked.extend(node.inputs.iter().copied().filter(|id| leads_there && is_stretched(id)));
        }
        masked
    }

    /// The graph's inputs, and the tensors derived from them only by data movement and elementwise arithmetic.
    fn raw(&self) -> HashSet<ValueId> {
        let mut raw: HashSet<ValueId> = self.graph.body.inputs.iter().copied().collect();
        for node in &self.graph.body.nodes {
            let is_elementwise = match &node.op {
                Op::Formula(formula) => formula.loop_count() == 0,
                Op::Composite(composite) => {
                    matches!(composite, Composite::Resize(Resize::Nearest(_) | Resize::Repeat(_)))
                }
                op => matches!(op, Op::Reshape | Op::Pad(_) | Op::Slice(_) | Op::Transpose(_) | Op::Concat(_)),
            };
            if is_elementwise && node.inputs.iter().all(|&id| raw.contains(&id) || self.graph[id].constant.is_some()) {
                raw.extend(&node.outputs);
            }
        }
        raw
    }

    /// Whether one int8 step of an operand moves the result by many steps, as when features of very different scales
    /// are normalised. The constants of such a layer are too far apart for 16 bits as well.
    fn magnifies(&self, node: &Node) -> bool {
        let result = node.outputs[0];
        let after = |steps: f32| {
            let operand = |&id: &ValueId| {
                self.graph.constant(id).or_else(|| {
                    let (ty, step) = (&self.graph[id].ty, self.ranges.encoding(id, Element::I8)?.scale);
                    Some(Tensor::from_floats(ty.clone(), vec![steps * step; ty.element_count()]))
                })
            };
            let operands: Vec<Tensor> = node.inputs.iter().map(operand).collect::<Option<_>>()?;
            Some(evaluate(&node.op, &operands, &self.graph[result].ty))
        };
        let (Some(from), Some(to), Some(output)) = (after(1.0), after(2.0), self.ranges.encoding(result, Element::I8))
        else {
            return false;
        };
        from.floats().zip(to.floats()).any(|(from, to)| (to - from).abs() > FAR_APART * output.scale)
    }

    /// Whether rounding the operand loses much of the result, as near the pole of a logarithm. A step function loses
    /// nothing.
    fn is_steep(&self, node: &Node, function: &Formula) -> bool {
        self.any_span(node, function, 1, |[from, middle, to], share| {
            middle != from && middle != to && (share(to) - share(from)).abs() > STEEPEST
        })
    }

    /// Whether the linear interpolation of an int16 table errs by more than one int8 step.
    fn bends(&self, node: &Node, function: &Formula) -> bool {
        self.any_span(node, function, 1 << SEGMENT_BITS, |[from, middle, to], share| {
            (share(from).midpoint(share(to)) - share(middle)).abs() > 1.0 / 256.0
        })
    }

    /// Whether `test` holds for any span of the operand's range, each `steps` quantization steps wide. `test` gets the
    /// function's values at the span's start, middle and end, and a function that normalises a value by the result's
    /// range.
    fn any_span(
        &self,
        node: &Node,
        function: &Formula,
        steps: usize,
        test: impl Fn([f32; 3], &dyn Fn(f32) -> f32) -> bool,
    ) -> bool {
        let (operand, Clamp { min, max }) = (node.inputs[0], Clamp::of(self.element));
        let (Some(input), Some([least, most]), Some([low, high])) = (
            self.ranges.encoding(operand, self.element),
            self.ranges.extremes(operand),
            self.ranges.extremes(node.outputs[0]),
        ) else {
            return false;
        };
        let width = input.scale * steps as f32;
        let starts = (min..max).step_by(steps).map(|stored| input.decode(stored));
        let seen = starts.filter(|&start| start + width > least && start < most);
        let points: Vec<f32> = seen.flat_map(|start| [start, start + width / 2.0, start + width]).collect();
        if points.is_empty() {
            return false;
        }
        let results = sample(function, points);
        let share = |result: f32| result.clamp(low, high) / (high - low);
        low < high && Vec::from_iter(results.floats()).as_chunks().0.iter().any(|&span| test(span, &share))
    }

    /// Whether a node is a softmax whose probabilities are too small for int8. A graph output with a clear winner may
    /// lose the small ones.
    fn is_flat_softmax(&self, node: &Node, is_used: bool) -> bool {
        let (Op::Composite(Composite::Softmax { axes, .. }), result) = (&node.op, node.outputs[0]) else {
            return false;
        };
        axes.iter().map(|&axis| self.graph[result].ty.shape[axis]).product::<usize>() > LONGEST_FLAT_ROW
            && (is_used || self.ranges.extremes(result).is_some_and(|[_, high]| high < 0.5))
    }
}
