//! The arithmetic of one step of an RNN, a GRU or an LSTM. The domain is a state's shape, `[batch, units]`.
//!
//! Each gate is traced to its own rows of the weights, so their order in the file does not matter.

use tinsmith_graph::formula::BinaryOp::{Add, Mul, Sub};
use tinsmith_graph::formula::UnaryOp::{Exp, Negate, Tanh};
use tinsmith_graph::{Activation, Cell, Element, Finish, Gate, Lstm, Op, Region, Tensor, TensorType};

use crate::recognise::layout::Stride;
use crate::recognise::matcher::{Expr, Matcher};

/// A gate sums at most two products and their two biases.
const MAX_TERMS: usize = 4;

pub(super) struct CellMatch<'a> {
    pub cell: Cell,
    pub activations: Vec<Activation>,
    /// The step's input, over its own shape.
    pub input: Expr<'a>,
    /// The input's weights and bias, and then the hidden state's.
    pub parameters: [Tensor; 4],
    /// The position among the carried values of the hidden state, and then of an LSTM's cell state.
    pub states: Vec<usize>,
}

/// One gate's rows of a dense layer.
struct Dense<'a> {
    /// The layer's input, over its own shape.
    input: Expr<'a>,
    weights: Vec<f32>,
    bias: Vec<f32>,
}

/// An activation of the sum of two dense layers: the input's and the hidden state's.
struct GateMatch<'a> {
    activation: Activation,
    layers: [Dense<'a>; 2],
}

/// Matches a cell whose hidden state is the carried value at this position.
pub(super) fn find<'a>(matcher: &'a Matcher<'a>, body: &Region, at: usize) -> Option<CellMatch<'a>> {
    let ty = &matcher.graph[body.inputs[at]].ty;
    (ty.element == Element::F32 && ty.shape.len() == 2).then_some(())?;
    let [old, new] = [body.inputs[at], body.outputs[at]].map(|id| matcher.elements(id));
    let rnn = || gate(&new, &old).and_then(|only| assemble(Cell::Rnn, vec![only.activation], [only], vec![at]));
    lstm(body, &new, &old, at).or_else(|| gru(&new, &old, at)).or_else(rnn)
}

/// `c' = f * c + i * g` and `h' = o * activation(c')`.
fn lstm<'a>(body: &Region, new: &Expr<'a>, hidden: &Expr<'a>, at: usize) -> Option<CellMatch<'a>> {
    new.either(Mul, |output, activated| {
        let (output, (last_activation, new_cell)) = (gate(output, hidden)?, activation(activated));
        let (matcher, shape) = (new.matcher, new.layout.shape());
        let is_new_cell = |&id: &_| matcher.shape(id) == shape && matcher.elements(id).is(&new_cell);
        let cell_at = body.outputs.iter().position(is_new_cell).filter(|&cell_at| cell_at != at)?;
        let old_cell = matcher.elements(body.inputs[cell_at]);
        let like_output = |each: &Expr<'a>| gate(each, hidden).filter(|each| each.activation == output.activation);
        let [input, forget, candidate] = new_cell.either(Add, |kept, added| {
            let forget = kept.either(Mul, |forget, cell| cell.is(&old_cell).then(|| like_output(forget))?)?;
            let [input, candidate] = added.either(Mul, |a, b| Some([like_output(a)?, gate(b, hidden)?]))?;
            Some([input, forget, candidate])
        })?;
        let cell = Lstm { gates: Gate::USUAL_ORDER, couples_gates: false, has_peepholes: false, cell_clip: None };
        let activations = vec![output.activation, candidate.activation, last_activation];
        assemble(Cell::Lstm(cell), activations, [input, forget, candidate, output], vec![at, cell_at])
    })
}

/// `h' = z * h + (1 - z) * candidate`.
fn gru<'a>(new: &Expr<'a>, hidden: &Expr<'a>, at: usize) -> Option<CellMatch<'a>> {
    let times_hidden = |product: &Expr<'a>| product.either(Mul, |gate, state| state.is(hidden).then(|| gate.clone()));
    let (update, candidate) = new.either(Add, |kept, added| {
        let update = times_hidden(kept)?;
        let is_rest = |rest: &Expr| rest.binary(Sub).is_some_and(|[one, z]| one.number() == Some(1.0) && z.is(&update));
        let candidate = added.either(Mul, |rest, candidate| is_rest(rest).then(|| candidate.clone()))?;
        Some((update, candidate))
    })?;
    let (activation, sum) = activation(&candidate);
    let (mut layers, others) = terms(&sum)?;
    let reset = match (layers.len(), &others[..]) {
        // The reset gate multiplies the result of the hidden state's layer.
        (1, [product]) => {
            let (reset, layer) = product.either(Mul, |reset, sum| {
                let (mut own, others) = terms(sum)?;
                let layer = own.pop().filter(|layer| own.is_empty() && others.is_empty() && layer.input.is(hidden))?;
                Some((reset.clone(), layer))
            })?;
            layers.push(layer);
            reset
        }
        // It multiplies that layer's input.
        (2, []) => {
            if times_hidden(&layers[0].input).is_some() {
                layers.reverse();
            }
            times_hidden(&layers[1].input)?
        }
        _ => return None,
    };
    let (update, reset) = (gate(&update, hidden)?, gate(&reset, hidden)?);
    (update.activation == reset.activation).then_some(())?;
    let (cell, activations) = (Cell::Gru { resets_last: !others.is_empty() }, vec![update.activation, activation]);
    assemble(cell, activations, [update, reset, GateMatch { activation, layers: layers.try_into().ok()? }], vec![at])
}

/// Stacks the gates' rows in the order given, if they all read one input.
fn assemble<'a, const N: usize>(
    cell: Cell,
    activations: Vec<Activation>,
    gates: [GateMatch<'a>; N],
    states: Vec<usize>,
) -> Option<CellMatch<'a>> {
    let input = gates[0].layers[0].input.clone();
    gates.iter().all(|gate| gate.layers[0].input.is(&input)).then_some(())?;
    let [[input_weights, input_bias], [hidden_weights, hidden_bias]] = [0, 1].map(|side| {
        let layers = || gates.iter().map(|gate| &gate.layers[side]);
        let (rows, depth) = (N * gates[0].layers[side].bias.len(), gates[0].layers[side].input.layout.axes[1].len);
        let ty = |shape: &[usize]| TensorType::plain(Element::F32, shape);
        [
            Tensor::from_floats(ty(&[rows, depth]), layers().flat_map(|layer| &layer.weights).copied()),
            Tensor::from_floats(ty(&[rows]), layers().flat_map(|layer| &layer.bias).copied()),
        ]
    });
    let parameters = [input_weights, input_bias, hidden_weights, hidden_bias];
    Some(CellMatch { cell, activations, input, parameters, states })
}

fn gate<'a>(gate: &Expr<'a>, hidden: &Expr) -> Option<GateMatch<'a>> {
    let (activation, sum) = activation(gate);
    let (layers, others) = terms(&sum)?;
    let mut layers: [Dense; 2] = layers.try_into().ok()?;
    if layers[0].input.is(hidden) {
        layers.reverse();
    }
    (others.is_empty() && layers[1].input.is(hidden)).then_some(GateMatch { activation, layers })
}

/// Splits off an activation, which is the identity if there is none that Keras writes in a known way.
fn activation<'a>(activated: &Expr<'a>) -> (Activation, Expr<'a>) {
    let sigmoid = || {
        let (exp, one) = activated.reciprocal()?.offset()?;
        (one == 1.0).then_some((Activation::Sigmoid, exp.unary(Exp)?.unary(Negate)?))
    };
    let relu6_over_6 = || {
        let (relu6, slope) = activated.scaled().filter(|&(_, slope)| slope == 6.0_f32.recip())?;
        let (x, offset) = relu6.clamped([0.0, 6.0])?.offset()?;
        Some((Activation::HardSigmoid { slope, offset: offset / 6.0 }, x))
    };
    let clamped_line = || {
        let (scaled, offset) = activated.clamped([0.0, 1.0])?.offset()?;
        scaled.scaled().map(|(x, slope)| (Activation::HardSigmoid { slope, offset }, x))
    };
    let tanh = || Some((Activation::Tanh, activated.unary(Tanh)?));
    let relu = || Some((Activation::Relu, activated.at_least(0.0)?));
    let found = sigmoid().or_else(tanh).or_else(relu).or_else(relu6_over_6).or_else(clamped_line);
    found.unwrap_or_else(|| (Activation::Affine { slope: 1.0, offset: 0.0 }, activated.clone()))
}

/// Splits a sum into its dense layers and its other terms. Constants are added to the first layer's bias.
fn terms<'a>(sum: &Expr<'a>) -> Option<(Vec<Dense<'a>>, Vec<Expr<'a>>)> {
    let (mut layers, mut biases, mut others) = (Vec::new(), Vec::new(), Vec::new());
    let (mut pending, mut count) = (vec![sum.clone()], 1);
    while let Some(term) = pending.pop() {
        if let Some(addends) = term.binary(Add) {
            count = Some(count + 1).filter(|&count| count <= MAX_TERMS)?;
            pending.extend(addends);
        } else if let Some(layer) = dense(&term) {
            layers.push(layer);
        } else if let Some(bias) = term.constant().filter(|bias| bias.ty.shape[0] == 1) {
            biases.push(Vec::from_iter(bias.floats()));
        } else {
            others.push(term);
        }
    }
    for bias in biases {
        layers.first_mut()?.bias.iter_mut().zip(bias.iter().cycle()).for_each(|(sum, term)| *sum += term);
    }
    Some((layers, others))
}

/// Matches some consecutive columns of a float matrix product.
fn dense<'a>(columns: &Expr<'a>) -> Option<Dense<'a>> {
    let (matcher, layout) = (columns.matcher, columns.root().layout);
    let node = columns.node().filter(|node| node.op == Op::MatMul(Finish::FLOAT))?;
    let [weights, bias] = [1, 2].map(|at| matcher.graph.constant(node.inputs[at]));
    let (weights, bias) = (weights.filter(|weights| weights.ty.element == Element::F32)?, bias?);
    let (&[batch, depth], width) = (matcher.shape(node.inputs[0]), weights.ty.shape[0]) else { return None };
    let (first, units) = (layout.offset.cast_unsigned(), layout.axes[1].len);
    (layout.axes == [Stride::new(batch, width.cast_signed()), Stride::new(units, 1)] && first + units <= width).then(
        || {
            let rows = |tensor: &Tensor, len: usize| tensor.floats().skip(first * len).take(units * len).collect();
            Dense { input: matcher.elements(node.inputs[0]), weights: rows(&weights, depth), bias: rows(&bias, 1) }
        },
    )
}
