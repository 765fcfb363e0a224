//! Traces numbers through a graph's copies, offsets and scales, one scalar step at a time.

use std::collections::{HashMap, HashSet};

use tinsmith_graph::formula::{BinaryOp, Formula, Register, Step, Term, UnaryOp};
use tinsmith_graph::{Element, Graph, Node, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::evaluate;

use super::encodings::{Access, moves};

/// A tensor, or a register of the formula that gives a tensor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub tensor: ValueId,
    pub register: Option<Register>,
}

impl From<ValueId> for Place {
    fn from(tensor: ValueId) -> Self {
        Self { tensor, register: None }
    }
}

/// The register that a number is offset or scaled by.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub register: Register,
    pub is_constant: bool,
    /// Whether it is subtracted from the number, or divides it.
    pub is_inverse: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Effect {
    /// The number is moved, converted, rounded or clamped. `in_order` says whether every element keeps its position.
    Keep {
        in_order: bool,
    },
    Offset(Operand),
    Scale(Operand),
}

#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    /// The number flows from the first place to the second.
    ends: [Place; 2],
    pub effect: Effect,
    /// The element type of the second place.
    pub element: Element,
    pub node: &'a Node,
}

impl Link<'_> {
    /// The end that a search for readers, or for writers, comes to.
    pub fn far_end(&self, access: Access) -> Place {
        self.ends[usize::from(access == Access::Read)]
    }
}

/// The links between a graph's variables. An operation with any other effect has no link, so a search stops there.
pub(super) struct Arithmetic<'a> {
    graph: &'a Graph,
    onward: HashMap<Place, Vec<Link<'a>>>,
    back: HashMap<Place, Vec<Link<'a>>>,
    /// Each carried output, and the input that it becomes in the next run.
    carries: Vec<[Place; 2]>,
}

impl<'a> Arithmetic<'a> {
    /// Each of `pairs` is a carried output and its input.
    pub fn new(graph: &'a Graph, pairs: &[[ValueId; 2]]) -> Self {
        let carries = pairs.iter().map(|pair| pair.map(Place::from)).collect();
        let mut arithmetic = Self { graph, onward: HashMap::new(), back: HashMap::new(), carries };
        for node in graph.body.all_nodes() {
            match formula_of(node) {
                Some(formula) => arithmetic.add_formula(node, formula),
                None => arithmetic.add_operator(node),
            }
        }
        arithmetic
    }

    /// The nearest offsets and scales among a place's readers or writers. Each comes with whether every element keeps
    /// its position on the way there.
    pub fn next_steps(&self, from: Place, access: Access) -> Vec<(Link<'a>, bool)> {
        let copies = self.copies(from, access).into_iter();
        let links =
            copies.flat_map(|(place, in_order)| self.links(place, access).iter().map(move |&link| (link, in_order)));
        links.filter(|(link, _)| !matches!(link.effect, Effect::Keep { .. })).collect()
    }

    /// A place, and all the places that its numbers are copied from.
    pub fn sources(&self, place: Place) -> HashSet<Place> {
        self.copies(place, Access::Write).into_iter().map(|(source, _)| source).collect()
    }

    /// The places that hold the same numbers as this one, and whether every element keeps its position there.
    fn copies(&self, from: Place, access: Access) -> Vec<(Place, bool)> {
        let (mut seen, mut pending, mut copies) = (HashSet::new(), vec![(from, true)], Vec::new());
        let far = usize::from(access == Access::Read);
        while let Some((place, in_order)) = pending.pop() {
            if !seen.insert((place, in_order)) {
                continue;
            }
            copies.push((place, in_order));
            pending.extend(self.carries.iter().filter(|ends| ends[1 - far] == place).map(|ends| (ends[far], in_order)));
            for link in self.links(place, access) {
                if let Effect::Keep { in_order: keeps_order } = link.effect {
                    pending.push((link.far_end(access), in_order && keeps_order));
                }
            }
        }
        copies
    }

    fn links(&self, place: Place, access: Access) -> &[Link<'a>] {
        let links = if access == Access::Read { &self.onward } else { &self.back };
        links.get(&place).map_or(&[], Vec::as_slice)
    }

    /// The numbers in a constant register of a node's formula: one for all of its result's elements, or one for each.
    pub fn numbers(&self, node: &Node, register: Register) -> Vec<f64> {
        let formula = formula_of(node).expect("only a formula has registers");
        let is_constant = self.constant_registers(node, formula);
        let blank = |step: &Step| Step::Compute(step.element(), Term::Literal(0));
        let steps =
            formula.steps.iter().zip(is_constant).map(|(step, keeps)| if keeps { step.clone() } else { blank(step) });
        let alone = Op::Formula(Formula { steps: steps.collect(), results: vec![register] });
        let unread = || Tensor::from_integers(TensorType::plain(Element::I32, []), [0]);
        let operands = Vec::from_iter(node.inputs.iter().map(|&id| self.graph.constant(id).unwrap_or_else(unread)));
        let domain =
            if let Op::Update(update) = &node.op { &update.domain } else { &self.graph[node.outputs[0]].ty.shape };
        let (step, one) = (&formula.steps[register.0], vec![1; domain.len()]);
        let shape = if matches!(step, Step::Compute(_, Term::Literal(_))) { one } else { domain.clone() };
        let tensor = evaluate(&alone, &operands, &TensorType::plain(step.element(), shape));
        let numbers: Vec<f64> = if step.element().is_float() {
            tensor.floats().map(f64::from).collect()
        } else {
            tensor.integers().map(|number| number as f64).collect()
        };
        if numbers.iter().all(|&number| number == numbers[0]) { vec![numbers[0]] } else { numbers }
    }

    fn link(&mut self, link: Link<'a>) {
        self.onward.entry(link.ends[0]).or_default().push(link);
        self.back.entry(link.ends[1]).or_default().push(link);
    }

    fn add_operator(&mut self, node: &'a Node) {
        let effect = Effect::Keep { in_order: matches!(node.op, Op::Reshape | Op::If { .. } | Op::While { .. }) };
        for [from, to] in moves(node) {
            if self.graph.constant(from).is_none() {
                self.link(Link { ends: [from.into(), to.into()], effect, element: self.graph[to].ty.element, node });
            }
        }
    }

    fn add_formula(&mut self, node: &'a Node, formula: &Formula) {
        let (graph, tensor, is_constant) = (self.graph, node.outputs[0], self.constant_registers(node, formula));
        let (result, is_update) = (&graph[tensor].ty, matches!(node.op, Op::Update(_)));
        let place = |register| Place { tensor, register: Some(register) };
        let mut link = |from, to, effect, element| self.link(Link { ends: [from, to], effect, element, node });
        for (at, step) in formula.steps.iter().enumerate().filter(|&(at, _)| !is_constant[at]) {
            let (to, element) = (place(Register(at)), step.element());
            let arguments = effects(formula, step, &is_constant).into_iter().filter(|(from, _)| !is_constant[from.0]);
            arguments.for_each(|(from, effect)| link(place(from), to, effect, element));
            if let Step::Compute(_, Term::Read(operand, coordinates)) = step {
                let source = node.inputs[*operand];
                let in_order = !is_update && is_elementwise(formula, coordinates, &graph[source].ty, result);
                link(source.into(), to, Effect::Keep { in_order }, element);
            }
        }
        let value = formula.results[usize::from(is_update)];
        link(place(value), tensor.into(), Effect::Keep { in_order: !is_update }, result.element);
        if is_update {
            link(node.inputs[0].into(), tensor.into(), Effect::Keep { in_order: true }, result.element);
        }
    }

    /// For each register, whether it depends only on constants and on the position in the result.
    fn constant_registers(&self, node: &Node, formula: &Formula) -> Vec<bool> {
        let mut is_constant: Vec<bool> = Vec::new();
        for step in &formula.steps {
            is_constant.push(match step {
                Step::Compute(_, Term::Read(operand, _)) if self.graph.constant(node.inputs[*operand]).is_none() => {
                    false
                }
                Step::Compute(_, term) => term.arguments().iter().all(|argument| is_constant[argument.0]),
                Step::Loop { .. } | Step::Carry { .. } => false,
            });
        }
        is_constant
    }
}

fn formula_of(node: &Node) -> Option<&Formula> {
    match &node.op {
        Op::Formula(formula) => Some(formula),
        Op::Update(update) => Some(&update.formula),
        _ => None,
    }
}

/// Whether a read takes each element of its operand to the same position in the result.
fn is_elementwise(formula: &Formula, coordinates: &[Register], operand: &TensorType, result: &TensorType) -> bool {
    let skipped = result.shape.len().saturating_sub(operand.shape.len());
    let is_own = |(axis, at): (usize, &Register)| {
        operand.shape[axis] == 1 || formula.steps[at.0] == Step::Compute(Element::I32, Term::Index(skipped + axis))
    };
    operand.element_count() == result.element_count() && coordinates.iter().enumerate().all(is_own)
}

/// What a step does to each of its arguments.
fn effects(formula: &Formula, step: &Step, is_constant: &[bool]) -> Vec<(Register, Effect)> {
    use BinaryOp::{Add, Div, Max, Min, Mul, Sub};
    use UnaryOp::{Abs, Bits, Ceil, Convert, Floor, RoundAway, RoundEven};
    let keep = |registers: &[Register]| registers.iter().map(|&each| (each, Effect::Keep { in_order: true })).collect();
    let term_of =
        |register: Register| if let Step::Compute(_, term) = &formula.steps[register.0] { Some(term) } else { None };
    let term = match step {
        Step::Compute(_, term) => term,
        Step::Carry { initial, next, .. } => return keep(&[*initial, *next]),
        Step::Loop { .. } => return Vec::new(),
    };
    let by = |register: Register, is_inverse| Operand { register, is_constant: is_constant[register.0], is_inverse };
    match *term {
        Term::Unary(Convert | Floor | Ceil | RoundEven | RoundAway, a) => keep(&[a]),
        Term::Select([_, a, b]) | Term::Binary(Min | Max, [a, b]) => keep(&[a, b]),
        // StableHLO's maximum and minimum correct the sign of a zero in these ways.
        Term::Unary(Abs, a) if matches!(term_of(a), Some(Term::Binary(Max, _))) => keep(&[a]),
        Term::Unary(Bits, masked)
            if let Some(&Term::Binary(BinaryOp::And | BinaryOp::Or, [bits, _])) = term_of(masked)
                && let Some(&Term::Unary(Bits, chosen)) = term_of(bits)
                && let Some(Term::Select(_)) = term_of(chosen) =>
        {
            keep(&[chosen])
        }
        Term::Binary(Add, [a, b]) => vec![(a, Effect::Offset(by(b, false))), (b, Effect::Offset(by(a, false)))],
        Term::Binary(Sub, [a, b]) => vec![(a, Effect::Offset(by(b, true)))],
        Term::Binary(Mul, [a, b]) => vec![(a, Effect::Scale(by(b, false))), (b, Effect::Scale(by(a, false)))],
        Term::Binary(Div, [a, b]) => vec![(a, Effect::Scale(by(b, true)))],
        _ => Vec::new(),
    }
}
