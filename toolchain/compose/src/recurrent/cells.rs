//! One time step of each recurrent cell.

use std::ops::Range;

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Cell, Error, Gate, Lstm, Recurrent, ValueId};

use super::{Dense, Sums};
use crate::functions::activate;
use crate::{Composer, Layer};

/// The scalar steps of an LSTM that differ between float and fixed point.
pub trait LstmArithmetic {
    /// A gate's value, given the input's sum and the hidden state's, and the peephole's term if there is one.
    fn gate(&self, gate: Gate, sums: [Scalar; 2], peephole: Option<Scalar>) -> Scalar;

    /// The next cell state, given the old one times the forget gate, and the candidate times the input gate.
    fn cell(&self, kept: Scalar, added: Scalar) -> Scalar;

    /// The next hidden state, given the output gate and the next cell state.
    fn hidden(&self, output: Scalar, cell: Scalar) -> Scalar;
}

/// Float arithmetic, with the layer's own activations and clips.
impl LstmArithmetic for Recurrent {
    fn gate(&self, gate: Gate, [input, hidden]: [Scalar; 2], peephole: Option<Scalar>) -> Scalar {
        let sum = peephole.into_iter().fold(input + hidden, |sum, term| sum + term);
        activated(self, usize::from(gate == Gate::Candidate), sum)
    }

    fn cell(&self, kept: Scalar, added: Scalar) -> Scalar {
        clipped(kept + added, if let Cell::Lstm(lstm) = self.cell { lstm.cell_clip } else { None })
    }

    fn hidden(&self, output: Scalar, cell: Scalar) -> Scalar {
        output * activate(self.activations[2], &cell)
    }
}

fn clipped(x: Scalar, clip: Option<f32>) -> Scalar {
    clip.into_iter().fold(x, |x, clip| x.clamp(-clip, clip))
}

/// Clips a sum, and applies one of a layer's activations.
fn activated(layer: &Recurrent, index: usize, sum: Scalar) -> Scalar {
    activate(layer.activations[index], &clipped(sum, layer.clip))
}

pub(super) struct Step<'a, E> {
    pub layer: &'a Recurrent,
    pub from_input: &'a Sums<'a>,
    /// The hidden state's layer.
    pub weights: &'a Layer,
    pub peepholes: Option<ValueId>,
    pub arithmetic: &'a dyn LstmArithmetic,
    pub dense: Dense<'a, E>,
}

/// The coordinates of a gate's sum for the unit at `[row, unit]` of a state.
fn column(state: &Source, gate: usize, at: &[Scalar]) -> [Scalar; 2] {
    [at[0].clone(), &at[1] + gate * state.ty.shape[1]]
}

impl<E: From<Error>> Step<'_, E> {
    pub fn next_states(&self, composer: &mut Composer<E>, old: &[ValueId]) -> Result<Vec<ValueId>, E> {
        match self.layer.cell {
            Cell::Rnn => Ok(vec![self.rnn(composer, old[0])?]),
            Cell::Gru { resets_last } => Ok(vec![self.gru(composer, old[0], resets_last)?]),
            Cell::Lstm(lstm) => self.lstm(composer, old[0], old[1], lstm),
        }
    }

    /// Applies some gates' rows of the hidden state's layer.
    fn product(&self, composer: &mut Composer<E>, hidden: ValueId, gates: Range<usize>) -> Result<Source, E> {
        let units = composer.ty(hidden).shape[1];
        let [weights, bias] = [self.weights.weights, self.weights.bias]
            .map(|id| composer.slice_axis(id, 0, gates.start * units..gates.end * units));
        let sums = (self.dense)(composer, hidden, Layer { weights: weights?, bias: bias?, ..self.weights.clone() })?;
        Ok(composer.source(sums))
    }

    fn rnn(&self, composer: &mut Composer<E>, hidden: ValueId) -> Result<ValueId, E> {
        let from_hidden = self.product(composer, hidden, 0..1)?;
        composer.formula(&from_hidden.ty, |at| activated(self.layer, 0, (self.from_input)(at) + from_hidden.read(at)))
    }

    fn gru(&self, composer: &mut Composer<E>, hidden: ValueId, resets_last: bool) -> Result<ValueId, E> {
        const UPDATE: usize = 0;
        const RESET: usize = 1;
        const CANDIDATE: usize = 2;
        let old = composer.source(hidden);
        let from_hidden = self.product(composer, hidden, 0..CANDIDATE + usize::from(resets_last))?;
        let gate = |gate: usize, at: &[Scalar]| {
            let at = column(&old, gate, at);
            activated(self.layer, 0, (self.from_input)(&at) + from_hidden.read(&at))
        };
        let mut from_damped = None;
        if !resets_last {
            let damped = composer.formula(&old.ty, |at| gate(RESET, at) * old.read(at))?;
            from_damped = Some(self.product(composer, damped, CANDIDATE..CANDIDATE + 1)?);
        }
        composer.formula(&old.ty, |at| {
            let own = column(&old, CANDIDATE, at);
            let recurrent = from_damped.map_or_else(|| gate(RESET, at) * from_hidden.read(&own), |sums| sums.read(at));
            let (update, candidate) = (gate(UPDATE, at), activated(self.layer, 1, (self.from_input)(&own) + recurrent));
            (Scalar::float(1.0) - &update) * candidate + update * old.read(at)
        })
    }

    fn lstm(&self, composer: &mut Composer<E>, hidden: ValueId, cell: ValueId, lstm: Lstm) -> Result<Vec<ValueId>, E> {
        let (from_hidden, peepholes) = (self.product(composer, hidden, 0..4)?, self.peepholes);
        let peepholes = peepholes.map(|id| composer.source(id));
        let gate = |gate: Gate, cell: &Source, at: &[Scalar]| {
            let own = column(cell, gate.position_in(lstm.gates), at);
            let weights = peepholes.as_ref().filter(|_| gate != Gate::Candidate);
            let peephole = weights
                .map(|weights| weights.read(&column(cell, gate.position_in(Gate::ONNX_ORDER), at)) * cell.read(at));
            self.arithmetic.gate(gate, [(self.from_input)(&own), from_hidden.read(&own)], peephole)
        };
        let old = composer.source(cell);
        let cell = composer.formula(&old.ty, |at| {
            let input = gate(Gate::Input, &old, at);
            let forget = if lstm.couples_gates { Scalar::float(1.0) - &input } else { gate(Gate::Forget, &old, at) };
            let kept = &forget * old.read(at).to(forget.element());
            self.arithmetic.cell(kept, input * gate(Gate::Candidate, &old, at))
        })?;
        let (new, ty) = (composer.source(cell), composer.ty(hidden).clone());
        let hidden = composer.formula(&ty, |at| self.arithmetic.hidden(gate(Gate::Output, &new, at), new.read(at)))?;
        Ok(vec![hidden, cell])
    }
}
