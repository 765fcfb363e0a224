//! Chooses each node's integer form, and which formulas to fuse before they are quantized.

use std::collections::HashSet;

use tinsmith_graph::formula::{Formula, Source, Step, Term, UnaryOp};
use tinsmith_graph::{Composite, Element, Graph, Node, Op, Origin, Resize, TensorType, ValueId};
use tinsmith_optimize::formulas::function_of;

use super::arithmetic;
use super::elementwise::{Addition, Pattern};

pub(super) enum Form {
    /// The node only moves elements, so it works on any element type.
    Move,
    Concat,
    /// A convolution or a matrix product.
    Linear,
    Addition(Addition),
    /// A softmax, a reduction, a pool or a resizing, which [`tinsmith_integer`] has a form for.
    Composite,
    /// A unary elementwise function, as a formula over a vector. It becomes a lookup table.
    Function(Formula),
    /// It becomes a formula in fixed point.
    Arithmetic,
    /// The node has an integer form, but that would lose too much accuracy, so it stays in float.
    Fragile,
    /// The node has no integer form, and stays as it is.
    Float,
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

/// Chooses a form for each node of the body, for activations of type `element`. Nodes whose origin is in `kept` stay in
/// float.
pub(super) fn choose(graph: &Graph, element: Element, kept: &HashSet<&Origin>) -> Vec<Form> {
    let nodes = &graph.body.nodes;
    let mut forms: Vec<Form> = nodes.iter().map(|node| form(graph, node, element)).collect();
    // Rounding between the steps of one operator, such as a spectrogram, would cost accuracy and gain nothing.
    let floats = nodes.iter().zip(&forms).filter(|(node, form)| matches!(form, Form::Float) && is_float(graph, node));
    let floats: HashSet<&Origin> = floats.map(|(node, _)| &node.origin).collect();
    for (node, form) in nodes.iter().zip(&mut forms) {
        let is_step =
            matches!(node.op, Op::Formula(_) | Op::Composite(Composite::Reduce { .. } | Composite::Pool { .. }));
        if kept.contains(&node.origin) || (is_step && floats.contains(&node.origin)) {
            *form = Form::Float;
        }
    }
    forms
}

/// Whether a node computes with floats, rather than just moving or converting them.
pub(super) fn is_float(graph: &Graph, node: &Node) -> bool {
    node.any(&|node| {
        let computes = matches!(
            node.op,
            Op::Conv(_) | Op::MatMul(_) | Op::Composite(_) | Op::Formula(_) | Op::Update(_) | Op::External(_)
        );
        computes && node.inputs.iter().chain(&node.outputs).any(|&id| graph[id].ty.element.is_float())
    })
}

fn form(graph: &Graph, node: &Node, element: Element) -> Form {
    match node.op {
        _ if node.outputs.iter().any(|&id| graph[id].ty.element != Element::F32) => Form::Float,
        Op::Reshape | Op::Pad(_) | Op::Slice(_) | Op::Transpose(_) => Form::Move,
        Op::Concat(_) => Form::Concat,
        Op::Conv(_) | Op::MatMul(_) => Form::Linear,
        Op::Composite(ref composite) if tinsmith_integer::has_form(composite, element) => Form::Composite,
        _ => Pattern::new(graph, node).and_then(|pattern| formula_form(pattern, element)).unwrap_or(Form::Float),
    }
}

fn formula_form(pattern: Pattern, element: Element) -> Option<Form> {
    let Pattern { graph, node, .. } = pattern;
    let is_real = |id: ValueId| graph[id].ty.element == Element::F32;
    let function = || function_of(graph, node).filter(|_| is_real(node.inputs[0])).map(Form::Function);
    let arithmetic = || {
        let stand_in = |id: ValueId| Source::new(id, TensorType::quantized(element, &graph[id].ty.shape[..], 1.0, 0));
        let operands = node.inputs.iter().map(|&id| if is_real(id) { stand_in(id) } else { graph.source(id) });
        arithmetic::translate(pattern, &Vec::from_iter(operands)).map(|_| Form::Arithmetic)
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
    let is_tuned = |node| !matches!(form(graph, node, Element::I8), Form::Arithmetic | Form::Float);
    let (Op::Formula(_), Op::Formula(outer)) = (&producer.op, &reader.op) else { return false };
    let has_loop = outer.loop_count() > 0;
    let only_broadcasts = Pattern::new(graph, producer).is_some_and(|copy| copy.broadcast(copy.result()).is_some());
    match form(graph, fused, Element::I8) {
        _ if only_broadcasts && !has_loop => true,
        Form::Float => false,
        Form::Arithmetic => !(has_loop || (is_tuned(producer) && is_tuned(reader))),
        _ => true,
    }
}
