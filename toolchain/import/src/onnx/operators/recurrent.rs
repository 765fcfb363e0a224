//! The attributes and the operands of RNN, GRU and LSTM. Each direction is one composite.

use tinsmith_graph::{Activation, Cell, Composite, Element, Fault, Gate, Lstm, Recurrent, TensorType, ValueId};

use crate::compose::{RecurrentOperands, narrow};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

/// The activation functions. Each takes the next `activation_alpha` and `activation_beta`, if it uses one.
fn activations(node: &Node, defaults: &[Activation], directions: usize) -> Result<Vec<Activation>> {
    let [mut alpha, mut beta] = ["activation_alpha", "activation_beta"].map(|name| {
        let mut given = node.attribute(name).into_iter().flat_map(|attribute| &attribute.floats);
        move |default: f32| given.next().copied().unwrap_or(default)
    });
    let Some(given) = node.attribute("activations") else { return Ok(defaults.repeat(directions)) };
    let names = Vec::from_iter(given.texts.iter().map(|name| String::from_utf8_lossy(name)));
    // An RNN's default lists one for each of two directions, even when it runs in one.
    let count = defaults.len() * directions;
    if names.len() != count && (count, names.len()) != (1, 2) {
        return Err(node.error(format!("`activations` has {} names, but must have {count}", names.len())));
    }
    let activation = |name: &str| {
        Ok(match name.to_ascii_lowercase().as_str() {
            "sigmoid" => Activation::Sigmoid,
            "tanh" => Activation::Tanh,
            "relu" => Activation::Relu,
            "softplus" => Activation::Softplus,
            "softsign" => Activation::Softsign,
            "elu" => Activation::Elu { alpha: alpha(1.0) },
            "leakyrelu" => Activation::LeakyRelu { slope: alpha(0.01) },
            "thresholdedrelu" => Activation::ThresholdedRelu { threshold: alpha(1.0) },
            "affine" => Activation::Affine { slope: alpha(1.0), offset: beta(0.0) },
            "scaledtanh" => Activation::ScaledTanh { gain: alpha(1.0), slope: beta(1.0) },
            "hardsigmoid" => Activation::HardSigmoid { slope: alpha(0.2), offset: beta(0.5) },
            _ => return Err(node.error(format!("{name:?} is not one of ONNX's `activations`"))),
        })
    };
    names.iter().map(AsRef::as_ref).map(activation).collect()
}

/// One direction's part of an operand, or zeros if that is absent. `shape` is the whole operand's.
fn part(node: &mut Node, index: usize, shape: &[usize], axis: usize, direction: usize) -> Result<ValueId> {
    let whole = if node.has(index) {
        node.shaped(index, shape)?
    } else {
        node.fill(&TensorType::plain(Element::F32, shape), 0)?
    };
    let part = node.slice_axis(whole, axis, direction..direction + 1)?;
    node.remove_axes(part, &[axis])
}

fn lengths(node: &mut Node, steps: usize, batch: usize) -> Result<Option<ValueId>> {
    let Some(lengths) = node.has(4).then(|| node.shaped(4, &[batch])).transpose()? else { return Ok(None) };
    let source = node.source(lengths);
    node.require(Fault::InvalidValue, &[batch], |at| narrow(&source.read(at)).is_within(steps + 1))?;
    let are_full =
        node.graph().constant(lengths).is_some_and(|known| known.words().all(|length| length == steps as i64));
    (!are_full).then(|| node.map(&[lengths], |length| narrow(&length[0]))).transpose()
}

pub(super) fn rnn(node: &mut Node) -> Result<Vec<Value>> {
    layer(node, Cell::Rnn)
}

pub(super) fn gru(node: &mut Node) -> Result<Vec<Value>> {
    let resets_last = node.flag("linear_before_reset", false);
    layer(node, Cell::Gru { resets_last })
}

pub(super) fn lstm(node: &mut Node) -> Result<Vec<Value>> {
    let (couples_gates, has_peepholes) = (node.flag("input_forget", false), node.has(7));
    layer(node, Cell::Lstm(Lstm { gates: Gate::ONNX_ORDER, couples_gates, has_peepholes, cell_clip: None }))
}

fn layer(node: &mut Node, cell: Cell) -> Result<Vec<Value>> {
    let ways: [(_, &[bool]); 3] = [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (ways, states, defaults) = (node.choice("direction", ways)?, cell.state_count(), cell.usual_activations());
    let activations = activations(node, &defaults, ways.len())?;
    // With `layout` 1, the batch comes before the steps and before the directions.
    let layout = usize::from(node.flag("layout", false));
    let (input, lens, [_, _, hidden], _) = (node.input(0)?, node.sizes::<3>(0)?, node.sizes(2)?, node.value(1)?);
    let (input, steps, batch, count) = (node.move_axis(input, layout, 0)?, lens[layout], lens[1 - layout], ways.len());
    let state_shape = if layout == 0 { [count, batch, hidden] } else { [batch, count, hidden] };
    let stated = node.int("hidden_size", hidden as i64);
    if stated != hidden as i64 {
        return Err(node.contradiction(
            "hidden_size",
            stated,
            format!("the weights' shape {:?}", node.input_type(2)?.shape),
        ));
    }
    let clip = node.attribute("clip").map(|attribute| attribute.float);
    if let Some(clip) = clip.filter(|clip| clip.is_nan() || *clip < 0.0) {
        return Err(node.error(format!("`clip` is {clip}, but must be 0 or more")));
    }
    let (lengths, rows) = (lengths(node, steps, batch)?, cell.gate_count() * hidden);

    let mut passes = Vec::new();
    for (direction, (&is_reversed, activations)) in ways.iter().zip(activations.chunks(defaults.len())).enumerate() {
        let (weights, biases) =
            (part(node, 1, &[count, rows, lens[2]], 0, direction)?, part(node, 3, &[count, 2 * rows], 0, direction)?);
        let biases = node.split(biases, 0, &[rows, rows])?;
        let hidden_weights = part(node, 2, &[count, rows, hidden], 0, direction)?;
        let operands = RecurrentOperands {
            sequence: input,
            layers: [RecurrentOperands::layer(weights, biases[0]), RecurrentOperands::layer(hidden_weights, biases[1])],
            peepholes: cell.has_peepholes().then(|| part(node, 7, &[count, 3 * hidden], 0, direction)).transpose()?,
            states: (0..states)
                .map(|state| part(node, 5 + state, &state_shape, layout, direction))
                .collect::<Result<_>>()?,
            lengths,
        };
        let (activations, has_lengths) = (activations.to_vec(), lengths.is_some());
        let layer = Recurrent { cell, activations, clip, time_axis: 0, is_reversed, has_lengths, projects_ahead: true };
        passes.push(node.composite_results(Composite::Recurrent(layer), &operands.list())?);
    }
    let of_each = |index: usize| Vec::from_iter(passes.iter().map(|results| results[index]));
    let all = node.stack(&of_each(0), 1)?;
    let mut results = vec![node.move_axis(all, 2 * layout, 0)?.into()];
    for state in 1..=states {
        results.push(node.stack(&of_each(state), layout)?.into());
    }
    Ok(results)
}
