//! Recurrent layers: the loop over a sequence. One step of each cell is in `cells`.

mod cells;

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, Error, Finish, Recurrent, TensorType, ValueId};

pub use self::cells::LstmArithmetic;
use self::cells::Step;
use crate::{Composer, Layer, Write};

/// Applies a dense layer to a value.
type Dense<'a, E> = &'a dyn Fn(&mut Composer<E>, ValueId, Layer) -> Result<ValueId, E>;

/// Reads a layer's sums at `[row, column]`.
type Sums<'a> = dyn Fn(&[Scalar]) -> Scalar + 'a;

/// What a [`Recurrent`] layer reads.
#[derive(Clone)]
pub struct RecurrentOperands {
    pub sequence: ValueId,
    /// The input's layer and the hidden state's, each with the rows of all the gates.
    pub layers: [Layer; 2],
    pub states: Vec<ValueId>,
    pub peepholes: Option<ValueId>,
    pub lengths: Option<ValueId>,
}

impl RecurrentOperands {
    /// The operands of the composite, in its order.
    pub fn list(&self) -> Vec<ValueId> {
        let [input, hidden] = &self.layers;
        let fixed = [self.sequence, input.weights, input.bias, hidden.weights, hidden.bias];
        fixed.into_iter().chain(self.states.iter().copied()).chain(self.peepholes).chain(self.lengths).collect()
    }

    /// A float layer with no activation.
    pub fn layer(weights: ValueId, bias: ValueId) -> Layer {
        Layer { weights, bias, finish: Finish::FLOAT, like: TensorType::plain(Element::F32, []) }
    }

    /// What every step reads besides the sequence and the states.
    fn parameters(&mut self, layer: &Recurrent) -> impl Iterator<Item = &mut ValueId> {
        let layers = self.layers.iter_mut().skip(usize::from(layer.projects_ahead));
        layers.flat_map(|each| [&mut each.weights, &mut each.bias]).chain(&mut self.peepholes).chain(&mut self.lengths)
    }
}

/// Where one iteration is in each sequence of the batch.
struct Clock<'a> {
    layer: &'a Recurrent,
    steps: usize,
    iteration: Scalar,
    lengths: Option<Source>,
}

impl Clock<'_> {
    fn length(&self, row: &Scalar) -> Scalar {
        self.lengths.as_ref().map_or(Scalar::int(self.steps), |lengths| lengths.read(std::slice::from_ref(row)))
    }

    fn is_running(&self, row: &Scalar) -> Scalar {
        if self.lengths.is_some() {
            self.iteration.less_than(self.length(row))
        } else {
            Scalar::of(Element::Bool, true)
        }
    }

    /// The coordinates in a sequence of this iteration's element at `[row, column]`.
    fn place(&self, at: &[Scalar]) -> Vec<Scalar> {
        let time =
            if self.layer.is_reversed { self.length(&at[0]) - 1 - &self.iteration } else { self.iteration.clone() };
        let mut place = at.to_vec();
        place.insert(self.layer.time_axis, time);
        place
    }
}

impl<E: From<Error>> Composer<E> {
    pub(crate) fn expand_recurrent(&mut self, layer: &Recurrent, operands: &[ValueId]) -> Result<Vec<ValueId>, E> {
        let (states, rest) = operands[5..].split_at(layer.cell.state_count());
        let operands = RecurrentOperands {
            sequence: operands[0],
            layers: [1, 3].map(|at| RecurrentOperands::layer(operands[at], operands[at + 1])),
            states: states.to_vec(),
            peepholes: layer.cell.has_peepholes().then(|| rest[0]),
            lengths: rest.last().copied().filter(|_| layer.has_lengths),
        };
        self.recur(layer, operands, layer, &Self::dense)
    }

    /// Runs a layer over its sequence, and returns the composite's results. A format's own kind of LSTM supplies its
    /// `arithmetic`, and `dense`, which applies one of the two layers.
    pub fn recur(
        &mut self,
        layer: &Recurrent,
        mut operands: RecurrentOperands,
        arithmetic: &dyn LstmArithmetic,
        dense: Dense<E>,
    ) -> Result<Vec<ValueId>, E> {
        let (lens, hidden) = (self.shape(operands.sequence), self.ty(operands.states[0]).clone());
        let (steps, count) = (lens[layer.time_axis], operands.states.len());
        let is_variable = |composer: &Self, value: ValueId| composer.graph()[value].constant.is_none();
        if layer.projects_ahead {
            operands.sequence = dense(self, operands.sequence, operands.layers[0].clone())?;
        }
        let history = self.fill(&hidden.with_shape([lens[0], lens[1], hidden.shape[1]]), 0)?;

        // Files of ranges name a loop's results by their positions, so this order is fixed.
        let mut carried = [&operands.states[..], &[history]].concat();
        let (sequence_at, states_at) = if layer.projects_ahead { (count + 1, 0) } else { (0, 1) };
        carried.insert(sequence_at, operands.sequence);
        carried.extend(operands.parameters(layer).map(|id| *id).filter(|&id| is_variable(self, id)));

        let ends = self.repeat(steps, &carried, |composer, iteration, carried| {
            let (old, history) = (&carried[states_at..][..count], carried[states_at + count]);
            let variables = operands.parameters(layer).filter(|id| is_variable(composer, **id));
            variables.zip(&carried[count + 2..]).for_each(|(id, &own)| *id = own);
            let (iteration, lengths) = (composer.source(iteration).read(&[]), operands.lengths);
            let clock = Clock { layer, steps, iteration, lengths: lengths.map(|id| composer.source(id)) };

            let from_input = composer.input_sums(&clock, carried[sequence_at], &operands.layers[0], dense)?;
            let [_, weights] = &operands.layers;
            let step =
                Step { layer, from_input: &from_input, weights, peepholes: operands.peepholes, arithmetic, dense };
            let new = step.next_states(composer, old)?;

            let mut next = carried.to_vec();
            next[states_at + count] = composer.record(&clock, history, new[0])?;
            for (at, (&new, &old)) in new.iter().zip(old).enumerate() {
                next[states_at + at] = composer.while_running(&clock, new, old)?;
            }
            Ok(next)
        })?;
        Ok([&[ends[states_at + count]], &ends[states_at..][..count]].concat())
    }

    /// Reads the sums of the input's layer for this iteration, at `[row, column]`.
    fn input_sums<'a>(
        &mut self,
        clock: &'a Clock,
        sequence: ValueId,
        weights: &Layer,
        dense: Dense<E>,
    ) -> Result<Box<Sums<'a>>, E> {
        let source = self.source(sequence);
        if clock.layer.projects_ahead {
            return Ok(Box::new(move |at| source.read(&clock.place(at))));
        }
        let shape = vec![source.ty.shape[1 - clock.layer.time_axis], source.ty.shape[2]];
        let rows = match clock.steps {
            1 => self.reshape(sequence, shape)?,
            _ => self.formula(&source.ty.with_shape(shape), |at| source.read(&clock.place(at)))?,
        };
        let sums = dense(self, rows, weights.clone())?;
        let sums = self.source(sums);
        Ok(Box::new(move |at| sums.read(at)))
    }

    /// Writes this iteration's hidden state into the history of all steps.
    fn record(&mut self, clock: &Clock, history: ValueId, hidden: ValueId) -> Result<ValueId, E> {
        if clock.steps == 1 && clock.lengths.is_none() {
            return self.reshape(hidden, self.shape(history));
        }
        let hidden = self.source(hidden);
        self.update(history, &hidden.ty.shape, |at, _| Write {
            when: clock.is_running(&at[0]),
            value: hidden.read(at),
            at: clock.place(at),
        })
    }

    /// The new state for the sequences that have not ended, and the old one for the rest.
    fn while_running(&mut self, clock: &Clock, new: ValueId, old: ValueId) -> Result<ValueId, E> {
        if clock.lengths.is_none() {
            return Ok(new);
        }
        let [new, old] = [new, old].map(|id| self.source(id));
        self.formula(&new.ty, |at| clock.is_running(&at[0]).select(&new.read(at), old.read(at)))
    }
}
