//! The properties of a layer that a test may choose. The seed chooses the rest.

use tinsmith_graph::{Axis, Window};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activation {
    /// All of int8, with results on both sides of the zero point.
    #[default]
    Signed,
    /// All of int8 above a zero point of -128, as a converter writes a ReLU.
    Relu,
    /// A narrower clamp, which starts at the zero point or anywhere else.
    Narrow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weights {
    /// Uniform in `-127..=127`.
    #[default]
    Ordinary,
    /// Mostly -128 or 127, with some filters wholly one of them.
    Extreme,
    /// Bell-shaped, as training leaves them, with a few at the ends of int8.
    Trained,
    /// Mostly near 0, as one scale for a whole layer leaves them, with a few at the ends of int8.
    Small,
    /// In `-8..=7`, with some filters wholly at one end.
    FourBit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Multipliers {
    /// Each channel has its own multiplier, which spreads its results over the clamp.
    #[default]
    Ordinary,
    /// All channels have the same multiplier.
    Shared,
    /// Some channels have a multiplier above 1, a tiny one with a huge bias, or an accumulator that wraps.
    Extreme,
}

/// The numbers of a convolution or a matrix product.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub activation: Activation,
    pub weights: Weights,
    pub multipliers: Multipliers,
    /// Whether some results are constant, and some input channels have only zero weights.
    pub dead_channels: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvSpec {
    /// The number of output channels.
    pub channels: usize,
    pub window: Window,
    /// A depthwise convolution has as many groups as input channels.
    pub groups: usize,
    pub style: Style,
}

impl ConvSpec {
    /// Makes a square convolution with one group, no padding and the default style.
    pub fn square(channels: usize, size: usize, stride: usize) -> Self {
        let axis = Axis { size, stride, ..Axis::POINT };
        Self { channels, window: Window { rows: axis, columns: axis }, groups: 1, style: Style::default() }
    }

    /// Adds TFLite's `SAME` padding for an input of this size.
    pub fn padded_same(self, height: usize, width: usize) -> Self {
        let Window { rows, columns } = self.window;
        Self { window: Window { rows: rows.padded_same(height), columns: columns.padded_same(width) }, ..self }
    }
}
