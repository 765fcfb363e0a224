//! Propagates demands backwards through a formula, an element at a time.
//!
//! The steps that depend only on indices and constants are evaluated first, which shows the element that each read
//! accesses. The demands then propagate backwards through the other steps.

use std::collections::HashSet;
use std::ops::Range;

use tinsmith_graph::formula::{BinaryOp, Formula, Register, Step, Term};
use tinsmith_graph::{Element, Node, Op};

use super::{Demand, Search};
use crate::index::{Index, indices};
use crate::scalar;

impl Search<'_> {
    /// `wanted` has a demand for each index of `domain`, or is empty.
    pub(super) fn formula(
        &mut self,
        node: &Node,
        formula: &Formula,
        domain: &[usize],
        wanted: &[Demand],
        iterations: Option<f64>,
    ) {
        let is_update = matches!(node.op, Op::Update(_));
        if wanted.is_empty() && !(self.follows_reads && (is_update || formula.gathers().next().is_some())) {
            return;
        }
        let graph = self.graph;
        // An update changes its first operand as it goes, so even a constant one is not known.
        let constant = |(operand, &id)| {
            graph.constant(id).filter(|_| !is_update || operand > 0).map(|tensor| tensor.words().collect())
        };
        let mut walk = Walk {
            constants: (0_usize..).zip(&node.inputs).map(constant).collect(),
            known: vec![None; formula.steps.len()],
            demands: vec![Demand::ANY; formula.steps.len()],
            spread: HashSet::new(),
            search: self,
            node,
            formula,
            iterations,
        };
        for (element, index) in indices(domain).enumerate() {
            walk.demands.fill(Demand::ANY);
            if is_update && walk.search.follows_reads {
                walk.demand_within(0, &formula.results[2..]);
            } else if let Some(&demand) = wanted.get(element) {
                walk.demand(formula.results[0], demand);
            }
            walk.steps(0..formula.steps.len(), &index);
        }
    }
}

struct Walk<'a, 'g> {
    search: &'a mut Search<'g>,
    node: &'a Node,
    formula: &'a Formula,
    iterations: Option<f64>,
    /// The words of each operand that is a constant.
    constants: Vec<Option<Vec<i64>>>,
    /// The word of each register that does not depend on the data.
    known: Vec<Option<i64>>,
    demands: Vec<Demand>,
    /// The reads at unknown coordinates whose demand has already been applied to every element of their operand.
    spread: HashSet<usize>,
}

impl Walk<'_, '_> {
    fn element(&self, register: Register) -> Element {
        self.formula.steps[register.0].element()
    }

    fn demand(&mut self, register: Register, demand: Demand) {
        let demand = if self.element(register).is_float() { demand } else { demand.whole() };
        self.demands[register.0].narrow(demand);
    }

    fn shape(&self, operand: usize) -> &[usize] {
        &self.search.graph[self.node.inputs[operand]].ty.shape
    }

    fn demand_within(&mut self, operand: usize, at: &[Register]) {
        for (axis, &coordinate) in at.iter().enumerate() {
            self.demand(coordinate, Demand::index(self.shape(operand)[axis]));
        }
    }

    fn offset(&self, operand: usize, at: &[Register]) -> Option<usize> {
        self.shape(operand)
            .iter()
            .zip(at)
            .try_fold(0, |offset, (&len, at)| Some(offset * len + self.known[at.0]?.clamp(0, len as i64 - 1) as usize))
    }

    fn number(&self, register: Register) -> Option<f64> {
        let word = self.known[register.0]?;
        Some(if self.element(register) == Element::F32 { f32::from_bits(word as u32).into() } else { word as f64 })
    }

    fn steps(&mut self, range: Range<usize>, index: &Index) {
        let formula = self.formula;
        let spans = Vec::from_iter(formula.outermost(range));
        for span in &spans {
            if let Step::Compute(element, term) = &formula.steps[span.start] {
                self.known[span.start] = self.compute(*element, term, index);
            }
        }
        for span in spans.into_iter().rev() {
            match &formula.steps[span.start] {
                Step::Compute(element, term) if self.known[span.start].is_none() => {
                    self.invert(span.start, *element, term);
                }
                Step::Loop { count, .. } => self.reduction(span, *count, index),
                Step::Compute(..) | Step::Carry { .. } => {}
            }
        }
    }

    fn compute(&self, element: Element, term: &Term<Register>, index: &Index) -> Option<i64> {
        let word = |register: &Register| self.known[register.0];
        Some(match term {
            Term::Literal(word) => *word,
            Term::Index(axis) => index[*axis] as i64,
            Term::Read(operand, at) => self.constants[*operand].as_ref()?[self.offset(*operand, at)?],
            Term::Unary(op, a) => scalar::unary(*op, self.element(*a), element, word(a)?),
            Term::Binary(op, [a, b]) => scalar::binary(*op, self.element(*a), word(a)?, word(b)?),
            Term::Select([condition, a, b]) => word(if word(condition)? != 0 { a } else { b })?,
        })
    }

    fn invert(&mut self, at: usize, element: Element, term: &Term<Register>) {
        let demand = self.demands[at];
        match *term {
            Term::Read(operand, ref coordinates) => self.read(at, operand, coordinates),
            _ if demand == Demand::ANY => {}
            Term::Unary(op, a) => self.demand(a, demand.before_unary(op, self.element(a), element)),
            Term::Binary(op, [a, b]) => {
                let [of_a, of_b] =
                    demand.before_binary(op, self.element(a), [a, b].map(|x| self.number(x)), self.iterations);
                self.demand(a, of_a);
                self.demand(b, of_b);
            }
            Term::Select([condition, a, b]) => {
                // The second side goes first, so it wins a conflict. Where a negative index counts from the end, that
                // side is the unadjusted index.
                for (side, is_first) in [(b, false), (a, true)] {
                    if self.known[condition.0].is_none_or(|word| (word != 0) == is_first) {
                        self.demand(side, demand);
                    }
                }
            }
            Term::Literal(_) | Term::Index(_) => {}
        }
    }

    fn read(&mut self, at: usize, operand: usize, coordinates: &[Register]) {
        let (id, demand) = (self.node.inputs[operand], self.demands[at]);
        if let Some(offset) = self.offset(operand, coordinates) {
            return self.search.demand(id, offset, demand);
        }
        if self.search.follows_reads {
            self.demand_within(operand, coordinates);
        }
        if demand != Demand::ANY && self.spread.insert(at) {
            self.search.demand_each(id, vec![demand; self.shape(operand).iter().product()]);
        }
    }

    /// The demand on a carried value's result is applied to every iteration. For a sum, it is divided evenly among the
    /// terms.
    fn reduction(&mut self, Range { start, end }: Range<usize>, count: usize, index: &Index) {
        let of_each_iteration = |[carried, _, next]: [Register; 3]| match self.formula.steps[next.0] {
            Step::Compute(_, Term::Binary(BinaryOp::Add, [sum, term])) if sum == carried => {
                (term, self.demands[carried.0].times((count as f64).recip()))
            }
            _ => (next, self.demands[carried.0]),
        };
        let demands = Vec::from_iter(self.formula.carries(start).map(of_each_iteration));
        for iteration in 0..count {
            self.known[start] = Some(iteration as i64);
            self.demands[start..end].fill(Demand::ANY);
            demands.iter().for_each(|&(register, demand)| self.demand(register, demand));
            self.steps(start + 1..end, index);
        }
    }
}
