//! The matcher, which shows a pattern the arithmetic behind a tensor's elements as one expression tree.
//!
//! The tree runs across nodes. Reshapes, transposes, slices and broadcasts are not in it: they only change a
//! [`Layout`]. So a pattern need not know how an exporter split the arithmetic into nodes, or moved data between them.

use std::collections::HashMap;
use std::iter::successors;

use tinsmith_graph::formula::{BinaryOp, Formula, Register, Step, Term, UnaryOp};
use tinsmith_graph::{Aggregate, Composite, Element, Graph, Node, Op, Region, Tensor, TensorType, ValueId};

use super::layout::{Layout, Stride};

/// The longest chain of moves that is looked through. It keeps each match to a constant time.
const MAX_MOVES: usize = 16;

/// A region, with each value's producer and its number of uses.
pub(super) struct Matcher<'a> {
    pub graph: &'a Graph,
    producers: HashMap<ValueId, &'a Node>,
    uses: HashMap<ValueId, usize>,
}

impl<'a> Matcher<'a> {
    pub fn new(graph: &'a Graph, region: &'a Region) -> Self {
        let producers = region.nodes.iter().flat_map(|node| node.outputs.iter().map(move |&id| (id, node))).collect();
        let mut uses = HashMap::new();
        for &id in region.nodes.iter().flat_map(|node| &node.inputs).chain(&region.outputs) {
            *uses.entry(id).or_default() += 1;
        }
        Self { graph, producers, uses }
    }

    pub fn producer(&self, id: ValueId) -> Option<&'a Node> {
        self.producers.get(&id).copied()
    }

    /// Whether a value is a constant or an input of the region.
    pub fn is_given(&self, id: ValueId) -> bool {
        !self.producers.contains_key(&id)
    }

    /// How often a value is an operand, or an output of the region.
    pub fn uses(&self, id: ValueId) -> usize {
        self.uses.get(&id).copied().unwrap_or(0)
    }

    pub fn shape(&self, id: ValueId) -> &'a [usize] {
        &self.graph[id].ty.shape
    }

    /// The elements of a tensor, over its own shape.
    pub fn elements(&'a self, value: ValueId) -> Expr<'a> {
        Expr { matcher: self, value, layout: Layout::row_major(self.shape(value)), step: None }
    }

    /// The result of a node that is a float32 formula with arithmetic of its own.
    pub fn result(&'a self, node: &Node) -> Option<Expr<'a>> {
        let is_arithmetic = matches!(node.op, Op::Formula(_)) && self.movement(node).is_none();
        (is_arithmetic && self.graph[node.outputs[0]].ty.element == Element::F32)
            .then(|| self.elements(node.outputs[0]))
    }

    /// If a node only moves elements, returns its operand and where each element of its result lies in that.
    pub fn movement(&self, node: &Node) -> Option<(ValueId, Layout)> {
        let (&input, shape) = (node.inputs.first()?, self.shape(*node.outputs.first()?));
        let mut layout = Layout::row_major(self.shape(input));
        match &node.op {
            Op::Reshape => layout = Layout::row_major(shape),
            Op::Transpose(order) => layout = layout.pick(order),
            Op::Slice(slice) => {
                for (axis, own) in layout.axes.iter_mut().enumerate() {
                    layout.offset += own.stride * slice.starts[axis].cast_signed();
                    *own = Stride::new(shape[axis], own.stride * slice.steps[axis]);
                }
            }
            Op::Formula(formula) => return self.read(node, formula, formula.results[0], None),
            _ => return None,
        }
        Some((input, layout))
    }

    /// A value, and then each earlier one that it is a move of.
    pub fn sources(&self, id: ValueId) -> impl Iterator<Item = ValueId> {
        successors(Some(id), |&id| Some(self.movement(self.producer(id)?)?.0)).take(MAX_MOVES)
    }

    /// If a step reads at plain indices, returns its operand and a layout over the result's shape. The layout has one
    /// more axis if a loop's `counter` is given.
    fn read(
        &self,
        node: &Node,
        formula: &Formula,
        register: Register,
        counter: Option<(Register, usize)>,
    ) -> Option<(ValueId, Layout)> {
        let Step::Compute(_, Term::Read(operand, at)) = &formula.steps[register.0] else { return None };
        let (operand, shape) = (node.inputs[*operand], self.shape(node.outputs[0]));
        let lens = shape.iter().copied().chain(counter.map(|(_, count)| count));
        let mut layout = Layout { offset: 0, axes: lens.map(|len| Stride::new(len, 0)).collect() };
        let own_axes = Layout::row_major(self.shape(operand)).axes;
        for (own, &at) in own_axes.into_iter().zip(at).filter(|(own, _)| own.len > 1) {
            let axis = match formula.steps[at.0] {
                Step::Compute(_, Term::Literal(at)) => {
                    layout.offset += own.stride * at.clamp(0, own.len as i64 - 1) as isize;
                    continue;
                }
                Step::Compute(_, Term::Index(axis)) => &mut layout.axes[axis],
                _ if counter?.0 == at => &mut layout.axes[shape.len()],
                _ => return None,
            };
            (axis.len <= own.len).then(|| *axis = Stride::new(axis.len, axis.stride + own.stride))?;
        }
        Some((operand, layout))
    }
}

/// A scalar for each index of a *domain*, which is the shape of the pattern's result. It is an element of a tensor, or
/// a step of the formula that computes that element.
#[derive(Clone)]
pub(super) struct Expr<'a> {
    pub matcher: &'a Matcher<'a>,
    value: ValueId,
    /// Maps the domain to the elements of `value`.
    pub layout: Layout,
    step: Option<Register>,
}

/// An aggregate of `input` along some axes of the domain.
pub(super) struct Reduction<'a> {
    pub aggregate: Aggregate,
    pub axes: Vec<usize>,
    pub input: Expr<'a>,
}

impl<'a> Expr<'a> {
    /// The tensor whose elements these are, unless they exist only inside a formula.
    pub fn tensor(&self) -> Option<ValueId> {
        self.step.is_none().then_some(self.value)
    }

    /// The elements of another tensor, under this layout.
    pub fn of(&self, value: ValueId, layout: Layout) -> Self {
        Self { matcher: self.matcher, value, layout, step: None }
    }

    /// These elements, and then the same ones in each earlier tensor that they were moved from.
    pub fn sources(&self) -> impl Iterator<Item = Self> + use<'a> {
        let earlier = |later: &Self| {
            let (input, layout) = later.matcher.movement(later.matcher.producer(later.tensor()?)?)?;
            Some(later.of(input, later.layout.then(&layout)?))
        };
        successors(Some(self.clone()), earlier).take(MAX_MOVES)
    }

    /// These elements, before any moves.
    pub fn root(&self) -> Self {
        self.sources().last().expect("it is its own first source")
    }

    /// The node that computes these elements.
    pub fn node(&self) -> Option<&'a Node> {
        self.matcher.producer(self.root().value)
    }

    /// Whether the two are the same elements of one tensor, or the same step of one formula.
    pub fn is(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(Self::root);
        (a.value, a.step, a.layout) == (b.value, b.step, b.layout)
    }

    /// The root, with the formula and the register that compute it.
    fn located(&self) -> Option<(Self, &'a Node, &'a Formula, Register)> {
        let root = self.root();
        let node = self.matcher.producer(root.value)?;
        let Op::Formula(formula) = &node.op else { return None };
        let register = root.step.unwrap_or(formula.results[0]);
        Some((root, node, formula, register))
    }

    /// If its formula depends only on one element of each of its operands, returns those, in order.
    pub fn operands(&self) -> Option<Vec<Self>> {
        let (root, node, formula, _) = self.located()?;
        let is_index = |at: &Register| matches!(formula.steps[at.0], Step::Compute(_, Term::Index(_)));
        let is_elementwise = formula.steps.iter().all(|step| {
            matches!(step, Step::Compute(_, term) if matches!(term, Term::Read(..)) || !term.arguments().iter().any(is_index))
        });
        let reads = formula.reads().map(|(_, operand, _)| operand);
        (is_elementwise && reads.eq(0..node.inputs.len())).then_some(())?;
        formula.reads().map(|(register, ..)| root.read(node, formula, register)).collect()
    }

    /// The elements that a step of this root's formula reads, if it is a read with a layout.
    fn read(&self, node: &Node, formula: &Formula, register: Register) -> Option<Self> {
        let (operand, layout) = self.matcher.read(node, formula, register, None)?;
        Some(self.of(operand, self.layout.then(&layout)?))
    }

    /// The last operation, with its element type and its arguments.
    fn term(&self) -> Option<(Element, Term<Self>)> {
        let (root, node, formula, register) = self.located()?;
        let Step::Compute(element, term) = &formula.steps[register.0] else { return None };
        let argument = |&register: &Register| {
            root.read(node, formula, register).unwrap_or_else(|| Self { step: Some(register), ..root.clone() })
        };
        Some((*element, term.map(argument)))
    }

    pub fn unary(&self, op: UnaryOp) -> Option<Self> {
        match self.term()?.1 {
            Term::Unary(found, argument) if found == op => Some(argument),
            _ => None,
        }
    }

    pub fn binary(&self, op: BinaryOp) -> Option<[Self; 2]> {
        match self.term()?.1 {
            Term::Binary(found, arguments) if found == op => Some(arguments),
            _ => None,
        }
    }

    /// Tries `test` on the arguments of a commutative operation, in both orders.
    pub fn either<T>(&self, op: BinaryOp, test: impl Fn(&Self, &Self) -> Option<T>) -> Option<T> {
        let [a, b] = self.binary(op)?;
        test(&a, &b).or_else(|| test(&b, &a))
    }

    /// The condition, the value where it holds, and the value elsewhere.
    pub fn select(&self) -> Option<[Self; 3]> {
        if let Term::Select(arguments) = self.term()?.1 { Some(arguments) } else { None }
    }

    /// The element type and the [word](Element::word), if it is one constant for the whole domain.
    pub fn literal(&self) -> Option<(Element, i64)> {
        let root = self.root();
        match (self.matcher.graph.constant(root.value), self.term()) {
            (Some(constant), _) if root.layout.axes.iter().all(|axis| axis.stride == 0) => {
                Some((constant.ty.element, constant.word(root.layout.offset.cast_unsigned())))
            }
            (_, Some((element, Term::Literal(word)))) => Some((element, word)),
            _ => None,
        }
    }

    /// The value of a float32 [literal](Self::literal).
    pub fn number(&self) -> Option<f32> {
        let (Element::F32, bits) = self.literal()? else { return None };
        Some(f32::from_bits(bits as u32))
    }

    /// The values of a float32 constant, as a tensor that broadcasts to the domain.
    pub fn constant(&self) -> Option<Tensor> {
        let (root, rank) = (self.root(), self.layout.axes.len());
        if let Some(number) = self.number() {
            return Some(Tensor::from_floats(TensorType::plain(Element::F32, vec![1; rank]), [number]));
        }
        let whole = self.matcher.graph.constant(root.value).filter(|whole| whole.ty.element == Element::F32)?;
        let layout = root.layout.without_broadcasts();
        let words = layout.positions().into_iter().map(|at| whole.word(at));
        Some(Tensor::from_integers(TensorType::plain(Element::F32, layout.shape()), words))
    }

    /// Matches a reduction that is broadcast back along the axes that it reduced.
    pub fn reduction(&self) -> Option<Reduction<'a>> {
        let (root, node) = (self.root(), self.node()?);
        let Op::Composite(Composite::Reduce { axes: reduced, aggregate }) = &node.op else { return None };
        let (axes, whole) = (root.layout.broadcast_axes(), Layout::row_major(self.matcher.shape(node.inputs[0])));
        let kept = Vec::from_iter((0..whole.axes.len()).filter(|axis| !reduced.contains(axis)));
        let (domain, within) = (root.layout.shape(), whole.pick(reduced));
        let count: usize = axes.iter().map(|&axis| domain[axis]).product();
        (count > 1 && count == within.shape().iter().product()).then_some(())?;

        let (mut layout, within) =
            (root.layout.then(&whole.pick(&kept))?, Layout::along(&domain, &axes).then(&within)?);
        axes.iter().for_each(|&axis| layout.axes[axis] = within.axes[axis]);
        Some(Reduction { aggregate: *aggregate, axes, input: self.of(node.inputs[0], layout) })
    }

    /// Matches a sum of products of two tensors. The factors' domain has one more axis, along which they are summed.
    pub fn dot(&self) -> Option<[Self; 2]> {
        let (root, node, formula, sum) = self.located()?;
        let step = |register: Register| &formula.steps[register.0];
        let &Step::Carry { element: Element::F32, initial, next } = step(sum) else { return None };
        let counter = Register(sum.0 - 1);
        let (&Step::Loop { count, .. }, Step::Compute(_, Term::Literal(0))) = (step(counter), step(initial)) else {
            return None;
        };
        let &Step::Compute(_, Term::Binary(BinaryOp::Add, [so_far, product])) = step(next) else { return None };
        let Step::Compute(_, Term::Binary(BinaryOp::Mul, factors)) = step(product) else { return None };
        let [a, b] = factors.map(|factor| {
            let (operand, mut read) = self.matcher.read(node, formula, factor, Some((counter, count)))?;
            let summed = read.axes.pop()?;
            let mut layout = root.layout.then(&read)?;
            layout.axes.push(summed);
            Some(self.of(operand, layout))
        });
        (so_far == sum).then_some([a?, b?])
    }
}
