//! Chooses each node's integer form, and which formulas to fuse before they are quantized.

use tinsmith_graph::formula::{Formula, Register, Source, Step, Term, UnaryOp, Update};
use tinsmith_graph::{Composite, Element, Graph, Node, Op, Resize, TensorType, ValueId};
use tinsmith_optimize::formulas::function_of;

use super::elementwise::{Addition, Pattern};
use super::products::Product;
use super::{arithmetic, tables};

pub(super) enum Form {
    /// A slice, a padding, or a formula that only picks elements of this operand. The result keeps their encoding.
    Move(ValueId),
    /// A multiplication by this positive constant, which only changes the scale.
    Scale(f32),
    /// A concatenation, or an update that only copies. Its operands take the result's encoding.
    Join,
    /// A convolution, or a matrix product with constant weights.
    Linear,
    /// A matrix product of two computed tensors.
    Product(Product),
    Addition(Addition),
    /// A softmax, a reduction, a pool or a resizing, which [`tinsmith_integer`] has a form for.
    Composite,
    /// A unary elementwise function, as a formula over a vector. It becomes a lookup table.
    Function(Formula),
    /// It becomes a formula in fixed point.
    Arithmetic,
}

impl Form {
    /// A node's form for activations of type `element`, if it has one.
    pub fn of(graph: &Graph, node: &Node, element: Element) -> Option<Self> {
        let &[result] = &node.outputs[..] else { return None };
        (graph[result].ty.element == Element::F32).then_some(())?;
        match &node.op {
            Op::Pad(_) | Op::Slice(_) => Some(Self::Move(node.inputs[0])),
            Op::Concat(_) => Some(Self::Join),
            Op::Update(Update { formula, .. }) => {
                picked(formula, formula.results[1]).filter(|&operand| operand > 0).map(|_| Self::Join)
            }
            Op::Conv(_) | Op::MatMul(_) => (!graph.packs_weights(node)).then_some(Self::Linear),
            Op::Composite(composite) => tinsmith_integer::has_form(composite, element).then_some(Self::Composite),
            _ => {
                let pattern = Pattern::new(graph, node)?;
                let product = || Product::of(pattern).filter(|_| element == Element::I8);
                (picked(pattern.formula, pattern.result()).map(|operand| Self::Move(node.inputs[operand])))
                    .or_else(|| pattern.scaling().map(Self::Scale))
                    .or_else(|| product().map(Self::Product))
                    .or_else(|| formula_form(pattern, element))
            }
        }
    }

    /// Whether it does no arithmetic, so that integers help only if its neighbours are in integers too.
    pub fn only_moves(&self) -> bool {
        matches!(self, Self::Move(_) | Self::Scale(_) | Self::Join)
    }
}

/// If a formula's only float is `value`, and that is read from an operand, returns the operand's position.
fn picked(formula: &Formula, value: Register) -> Option<usize> {
    let Step::Compute(Element::F32, Term::Read(operand, _)) = formula.steps[value.0] else { return None };
    (formula.steps.iter().filter(|step| step.element() == Element::F32).count() == 1).then_some(operand)
}

/// Whether a composite is quantized through its expansion, since it has no integer form but its parts do.
pub(super) fn is_quantized_in_parts(_: &Graph, node: &Node) -> bool {
    matches!(
        node.op,
        Op::Composite(
            Composite::Attention { .. }
                | Composite::Recurrent(_)
                | Composite::Resize(Resize::Bilinear(_) | Resize::Filter { .. })
        )
    )
}

/// Whether a node computes with floats, rather than just moving or converting them.
pub(super) fn is_float(graph: &Graph, node: &Node) -> bool {
    let computes = matches!(
        node.op,
        Op::Conv(_) | Op::MatMul(_) | Op::Composite(_) | Op::Formula(_) | Op::Update(_) | Op::External(_)
    );
    computes && node.inputs.iter().chain(&node.outputs).any(|&id| graph[id].ty.element.is_float())
}

/// Whether a node is a formula that takes a transcendental function.
pub(super) fn has_curve(node: &Node) -> bool {
    let is_curve = |step: &Step| matches!(step, Step::Compute(_, Term::Unary(op, _)) if op.is_transcendental());
    matches!(&node.op, Op::Formula(formula) if formula.steps.iter().any(is_curve))
}

fn formula_form(pattern: Pattern, element: Element) -> Option<Form> {
    let Pattern { graph, node, .. } = pattern;
    let is_real = |id: ValueId| graph[id].ty.element == Element::F32;
    let function = || function_of(graph, node).filter(|_| is_real(node.inputs[0])).map(Form::Function);
    let arithmetic = || {
        let stand_in = |id: ValueId| Source::new(id, TensorType::quantized(element, &graph[id].ty.shape[..], 1.0, 0));
        let operands = node.inputs.iter().map(|&id| if is_real(id) { stand_in(id) } else { graph.source(id) });
        let curve = Source::new(ValueId(graph.values.len()), tables::curve_type());
        arithmetic::translate(pattern, &Vec::from_iter(operands), &curve).map(|_| Form::Arithmetic)
    };
    if element == Element::I16 {
        // int16 has no tuned kernels, and its tables interpolate linearly, so they cannot follow a discontinuity.
        use UnaryOp::{Ceil, Floor, RoundAway, RoundEven};
        let jumps =
            |step: &Step| matches!(step, Step::Compute(_, Term::Unary(Ceil | Floor | RoundAway | RoundEven, _)));
        return arithmetic().or_else(|| function().filter(|_| !pattern.formula.steps.iter().any(jumps)));
    }
    function().or_else(|| pattern.addition().map(Form::Addition)).or_else(arithmetic)
}

/// Fusing two formulas saves a rounding, but must not cost both their tuned kernels, or either one its integer form.
pub(super) fn is_worth_fusing(graph: &Graph, [producer, reader, fused]: [&Node; 3]) -> bool {
    let form = |node| Pattern::new(graph, node).and_then(|pattern| formula_form(pattern, Element::I8));
    let is_tuned = |node| !matches!(form(node), Some(Form::Arithmetic) | None);
    let (Op::Formula(_), Op::Formula(outer)) = (&producer.op, &reader.op) else { return false };
    let has_loop = outer.loop_count() > 0;
    let only_broadcasts = Pattern::new(graph, producer).is_some_and(|copy| copy.broadcast(copy.result()).is_some());
    // A function of one byte is cheaper as a table of its own than as part of a formula.
    match form(fused) {
        _ if only_broadcasts && !has_loop => true,
        None => false,
        Some(Form::Arithmetic) => !(has_loop || has_curve(fused) || (is_tuned(producer) && is_tuned(reader))),
        _ => true,
    }
}

/// As [`is_worth_fusing`], but a product of two tensors keeps its tiles, and so is fused with nothing but a factor.
pub(super) fn spares_products(graph: &Graph, nodes @ [producer, _, fused]: [&Node; 3]) -> bool {
    let is_product = |node| Pattern::new(graph, node).and_then(Product::of).is_some();
    is_worth_fusing(graph, nodes) && (is_product(fused) || !is_product(producer))
}
