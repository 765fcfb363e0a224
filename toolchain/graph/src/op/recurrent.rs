//! The attributes of a recurrent layer.

/// One direction of a recurrent layer, over a whole sequence.
///
/// With `T` steps, a batch of `B`, `D` inputs, `H` units and `G` gates, its operands are:
///
/// 1. the sequence, `[T, B, D]` or `[B, T, D]`;
/// 2. the input's weights `[G * H, D]` and bias `[G * H]`;
/// 3. the hidden state's weights `[G * H, H]` and bias `[G * H]`;
/// 4. the initial hidden state `[B, H]`, and then an LSTM's cell state;
/// 5. an LSTM's peephole weights `[3 * H]`, if it has them, for the input, output and forget gates;
/// 6. the int32 length of each sequence, `[B]`, if it has them. Later steps give 0, and keep the states.
///
/// Its results are the hidden state of every step, laid out as the sequence is, and then the final states.
#[derive(Clone, Debug, PartialEq)]
pub struct Recurrent {
    pub cell: Cell,
    /// The gates' activation, then the candidate's, then the one between an LSTM's cell and hidden states. A plain RNN
    /// has one.
    pub activations: Vec<Activation>,
    /// The greatest magnitude of a gate's or the candidate's sum.
    pub clip: Option<f32>,
    /// 0 or 1.
    pub time_axis: usize,
    pub is_reversed: bool,
    pub has_lengths: bool,
    /// Whether one product applies the input's weights to all steps before the loop. That is faster, and needs RAM
    /// for all their sums.
    pub projects_ahead: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Rnn,
    /// Its gates are the update, the reset and the candidate.
    Gru {
        /// Whether the reset gate applies after the hidden state's weights, and not before.
        resets_last: bool,
    },
    Lstm(Lstm),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lstm {
    /// The order of the gates in the weights.
    pub gates: [Gate; 4],
    /// Whether the forget gate is 1 minus the input gate.
    pub couples_gates: bool,
    pub has_peepholes: bool,
    /// The greatest magnitude of the cell state.
    pub cell_clip: Option<f32>,
}

/// The gates of an LSTM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Input,
    Output,
    Forget,
    Candidate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    Sigmoid,
    Tanh,
    Relu,
    Softplus,
    Softsign,
    Elu {
        alpha: f32,
    },
    LeakyRelu {
        slope: f32,
    },
    ThresholdedRelu {
        threshold: f32,
    },
    Affine {
        slope: f32,
        offset: f32,
    },
    /// `gain * tanh(slope * x)`.
    ScaledTanh {
        gain: f32,
        slope: f32,
    },
    HardSigmoid {
        slope: f32,
        offset: f32,
    },
}

impl Recurrent {
    /// A forward layer with the usual activations, which applies the input's weights a step at a time.
    pub fn new(cell: Cell, time_axis: usize) -> Self {
        let (activations, clip, [is_reversed, has_lengths, projects_ahead]) =
            (cell.usual_activations(), None, [false; 3]);
        Self { cell, activations, clip, time_axis, is_reversed, has_lengths, projects_ahead }
    }
}

impl Cell {
    pub fn gate_count(self) -> usize {
        match self {
            Self::Rnn => 1,
            Self::Gru { .. } => 3,
            Self::Lstm(_) => 4,
        }
    }

    pub fn state_count(self) -> usize {
        if let Self::Lstm(_) = self { 2 } else { 1 }
    }

    pub fn has_peepholes(self) -> bool {
        matches!(self, Self::Lstm(Lstm { has_peepholes: true, .. }))
    }

    /// The activations that the cell has in the literature, and in every format by default.
    pub fn usual_activations(self) -> Vec<Activation> {
        use Activation::{Sigmoid, Tanh};
        match self {
            Self::Rnn => vec![Tanh],
            Self::Gru { .. } => vec![Sigmoid, Tanh],
            Self::Lstm(_) => vec![Sigmoid, Tanh, Tanh],
        }
    }
}

impl Gate {
    /// The order of TFLite, Keras and PyTorch.
    pub const USUAL_ORDER: [Self; 4] = [Self::Input, Self::Forget, Self::Candidate, Self::Output];

    pub const ONNX_ORDER: [Self; 4] = [Self::Input, Self::Output, Self::Forget, Self::Candidate];

    pub fn position_in(self, order: [Self; 4]) -> usize {
        order.iter().position(|&gate| gate == self).expect("an order has every gate")
    }
}
