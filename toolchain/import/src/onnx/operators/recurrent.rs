//! Recurrent layers. One matrix product projects the inputs of all time steps to the gates, and a loop does the rest.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, Fault, Finish, TensorType, ValueId};

use crate::compose::functions::{elu, hard_sigmoid, leaky_relu, logistic, softplus, softsign, thresholded_relu};
use crate::compose::{Composer, Layer, Write, narrow};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cell {
    Rnn,
    Gru,
    Lstm,
}

impl Cell {
    /// The cell's number of gates, its number of states and its default activations.
    fn parts(self) -> (usize, usize, &'static [&'static str]) {
        match self {
            Self::Rnn => (1, 1, &["Tanh"]),
            Self::Gru => (3, 1, &["Sigmoid", "Tanh"]),
            Self::Lstm => (4, 2, &["Sigmoid", "Tanh", "Tanh"]),
        }
    }
}

type Activation = Box<dyn Fn(&Scalar) -> Scalar>;

/// The activation functions. Each takes the next `activation_alpha` and `activation_beta`, if it uses one.
fn activations(node: &Node, defaults: &[&str], directions: usize) -> Result<Vec<Activation>> {
    let names: Vec<String> = match node.attribute("activations") {
        Some(given) => given.texts.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect(),
        None => defaults.repeat(directions).into_iter().map(str::to_owned).collect(),
    };
    // An RNN's default lists one for each of two directions, even when it runs in one.
    let count = defaults.len() * directions;
    if names.len() != count && (count, names.len()) != (1, 2) {
        return Err(node.error(format!("`activations` has {} names, but must have {count}", names.len())));
    }
    let [mut alpha, mut beta] = ["activation_alpha", "activation_beta"].map(|name| {
        let mut given = node.attribute(name).into_iter().flat_map(|attribute| &attribute.floats);
        move |default: f32| given.next().copied().unwrap_or(default)
    });
    let with = |a: f32, b: f32, function: fn(&Scalar, f32, f32) -> Scalar| -> Activation {
        Box::new(move |x| function(x, a, b))
    };
    let activation = |name: &String| -> Result<Activation> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "sigmoid" => Box::new(logistic),
            "tanh" => Box::new(Scalar::tanh),
            "relu" => Box::new(|x| x.max(0)),
            "softplus" => Box::new(softplus),
            "softsign" => Box::new(softsign),
            "elu" => with(alpha(1.0), 0.0, |x, a, _| elu(x, a)),
            "leakyrelu" => with(alpha(0.01), 0.0, |x, a, _| leaky_relu(x, &Scalar::float(a))),
            "thresholdedrelu" => with(alpha(1.0), 0.0, |x, a, _| thresholded_relu(x, a)),
            "affine" => with(alpha(1.0), beta(0.0), |x, a, b| x * a + b),
            "scaledtanh" => with(alpha(1.0), beta(1.0), |x, a, b| (x * b).tanh() * a),
            "hardsigmoid" => with(alpha(0.2), beta(0.5), hard_sigmoid),
            _ => return Err(node.error(format!("{name:?} is not one of ONNX's `activations`"))),
        })
    };
    names.iter().map(activation).collect()
}

fn dense(composer: &mut Composer, input: ValueId, weights: ValueId, bias: ValueId) -> Result<ValueId> {
    composer.dense(input, Layer { weights, bias, finish: Finish::FLOAT, like: TensorType::plain(Element::F32, []) })
}

/// One direction of a layer.
struct Pass<'a> {
    cell: Cell,
    activations: &'a [Activation],
    clip: Option<f32>,
    /// A GRU's `linear_before_reset`.
    resets_last: bool,
    /// An LSTM's `input_forget`.
    couples_gates: bool,
    is_reversed: bool,
    /// The number of time steps, the batch size and the hidden size.
    sizes: [usize; 3],
}

/// The tensors that every time step reads.
#[derive(Clone, Copy)]
struct Shared {
    /// The projected inputs of all steps, as `[steps, batch, gates * hidden]`.
    projected: ValueId,
    weights: ValueId,
    bias: ValueId,
    peepholes: Option<ValueId>,
    lengths: Option<ValueId>,
}

impl Shared {
    fn all(&mut self) -> impl Iterator<Item = &mut ValueId> {
        [&mut self.projected, &mut self.weights, &mut self.bias]
            .into_iter()
            .chain(&mut self.peepholes)
            .chain(&mut self.lengths)
    }
}

impl Pass<'_> {
    /// Gives the states at the end, and then the hidden state of every step.
    fn run(&self, composer: &mut Composer, mut shared: Shared, mut carried: Vec<ValueId>) -> Result<Vec<ValueId>> {
        let ([steps, batch, hidden], states) = (self.sizes, carried.len());
        let varies = |composer: &Composer, value: ValueId| composer.graph()[value].constant.is_none();
        carried.push(composer.fill(&TensorType::plain(Element::F32, self.sizes), 0)?);
        carried.extend(shared.all().map(|value| *value).filter(|&value| varies(composer, value)));
        let mut results = composer.repeat(steps, &carried, |composer, iteration, carried| {
            let (old, rest) = carried.split_at(states);
            shared
                .all()
                .filter(|value| varies(composer, **value))
                .zip(&rest[1..])
                .for_each(|(value, &own)| *value = own);
            let (iteration, lengths) =
                (composer.source(iteration).read(&[]), shared.lengths.map(|id| composer.source(id)));
            let length =
                |at: &[Scalar]| lengths.as_ref().map_or(Scalar::int(steps), |lengths| narrow(&lengths.read(&at[..1])));
            let time = |at: &[Scalar]| if self.is_reversed { length(at) - 1 - &iteration } else { iteration.clone() };

            let mut new = self.step(composer, shared, old, &time)?;
            let latest = composer.source(new[0]);
            let all = if steps == 1 && lengths.is_none() {
                composer.insert_axis(new[0], 0)?
            } else {
                let write = |at: &[Scalar]| Write {
                    when: iteration.less_than(length(at)),
                    value: latest.read(at),
                    at: [&[time(at)], at].concat(),
                };
                composer.update(rest[0], &[batch, hidden], |at, _| write(at))?
            };
            for (new, &old) in new.iter_mut().zip(old).filter(|_| lengths.is_some()) {
                let [running, ended] = [*new, old].map(|id| composer.source(id));
                *new = composer.tensor(&[batch, hidden], |at| {
                    iteration.less_than(length(at)).select(&running.read(at), ended.read(at))
                })?;
            }
            Ok([&new[..], &[all], &rest[1..]].concat())
        })?;
        results.truncate(states + 1);
        Ok(results)
    }

    /// Computes the next states. `time` gives the time step that a row of the batch is at.
    fn step(
        &self,
        composer: &mut Composer,
        shared: Shared,
        old: &[ValueId],
        time: &dyn Fn(&[Scalar]) -> Scalar,
    ) -> Result<Vec<ValueId>> {
        let (hidden, shape) = (self.sizes[2], &self.sizes[1..]);
        let (projected, before) = (composer.source(shared.projected), composer.source(old[0]));
        let product = |composer: &mut Composer, input, gates: std::ops::Range<usize>| {
            let [weights, bias] = [shared.weights, shared.bias]
                .map(|id| composer.slice_axis(id, 0, gates.start * hidden..gates.end * hidden));
            dense(composer, input, weights?, bias?).map(|id| composer.source(id))
        };
        let column = |source: &Source, gate: usize, at: &[Scalar]| {
            source.read(&[time(at), at[0].clone(), &at[1] + gate * hidden])
        };
        let activate = |index: usize, x: Scalar| {
            self.activations[index](&self.clip.iter().fold(x, |x, &clip| x.clamp(-clip, clip)))
        };
        let resets_first = self.cell == Cell::Gru && !self.resets_last;
        let recurrent = product(composer, old[0], 0..self.cell.parts().0 - usize::from(resets_first))?;
        let sum = |gate: usize, at: &[Scalar]| column(&projected, gate, at) + column(&recurrent, gate, at);

        match self.cell {
            Cell::Rnn => Ok(vec![composer.tensor(shape, |at| activate(0, sum(0, at)))?]),
            Cell::Gru => {
                let reset = |at: &[Scalar]| activate(0, sum(1, at));
                let damped =
                    resets_first.then(|| composer.tensor(shape, |at| reset(at) * before.read(at))).transpose()?;
                let damped = damped.map(|damped| product(composer, damped, 2..3)).transpose()?;
                let new = composer.tensor(shape, |at| {
                    let own = damped.map_or_else(|| reset(at) * column(&recurrent, 2, at), |damped| damped.read(at));
                    let (update, candidate) = (activate(0, sum(0, at)), activate(1, column(&projected, 2, at) + own));
                    (Scalar::float(1.0) - &update) * candidate + update * before.read(at)
                })?;
                Ok(vec![new])
            }
            Cell::Lstm => {
                let (memory, peepholes) = (composer.source(old[1]), shared.peepholes.map(|id| composer.source(id)));
                let gate = |gate: usize, memory: &Source, at: &[Scalar]| {
                    let peep = |sum, weights: &Source| sum + column(weights, gate, at) * memory.read(at);
                    activate(0, peepholes.iter().fold(sum(gate, at), peep))
                };
                let cell = composer.tensor(shape, |at| {
                    let input = gate(0, &memory, at);
                    let forget = if self.couples_gates { Scalar::float(1.0) - &input } else { gate(2, &memory, at) };
                    forget * memory.read(at) + input * activate(1, sum(3, at))
                })?;
                let memory = composer.source(cell);
                Ok(vec![
                    composer.tensor(shape, |at| gate(1, &memory, at) * self.activations[2](&memory.read(at)))?,
                    cell,
                ])
            }
        }
    }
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
    Ok((!are_full).then_some(lengths))
}

pub(super) fn layer(node: &mut Node, cell: Cell) -> Result<Vec<Value>> {
    let ways: [(_, &[bool]); 3] = [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (ways, (gates, states, defaults)) = (node.choice("direction", ways)?, cell.parts());
    let activations = activations(node, defaults, ways.len())?;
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
    let (lengths, rows) = (lengths(node, steps, batch)?, gates * hidden);

    let mut passes = Vec::new();
    for (direction, (&is_reversed, activations)) in ways.iter().zip(activations.chunks(defaults.len())).enumerate() {
        let (weights, biases) =
            (part(node, 1, &[count, rows, lens[2]], 0, direction)?, part(node, 3, &[count, 2 * rows], 0, direction)?);
        let biases = node.split(biases, 0, &[rows, rows])?;
        let shared = Shared {
            projected: dense(node, input, weights, biases[0])?,
            weights: part(node, 2, &[count, rows, hidden], 0, direction)?,
            bias: biases[1],
            peepholes: node.has(7).then(|| part(node, 7, &[count, 3 * hidden], 0, direction)).transpose()?,
            lengths,
        };
        let initial =
            (0..states).map(|state| part(node, 5 + state, &state_shape, layout, direction)).collect::<Result<_>>()?;
        let pass = Pass {
            cell,
            activations,
            clip,
            resets_last: node.flag("linear_before_reset", false),
            couples_gates: node.flag("input_forget", false),
            is_reversed,
            sizes: [steps, batch, hidden],
        };
        passes.push(pass.run(node, shared, initial)?);
    }
    let of_each = |index: usize| Vec::from_iter(passes.iter().map(|results| results[index]));
    let all = node.stack(&of_each(states), 1)?;
    let mut results = vec![node.move_axis(all, 2 * layout, 0)?.into()];
    for state in 0..states {
        results.push(node.stack(&of_each(state), layout)?.into());
    }
    Ok(results)
}
