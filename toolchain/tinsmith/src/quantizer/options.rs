use tinsmith_graph::Element;
use tinsmith_quantize::Settings;

/// How to quantize. Start from `QuantizeOptions::default()`, and set what differs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct QuantizeOptions {
    /// The integers that the layers work on.
    pub precision: Precision,
    /// What the model's float32 inputs and outputs become.
    pub io: Io,
    /// The layers to leave in float: each by its number, by its result's name, by the model's own name for the
    /// node, or as [`Noise`](crate::Noise) spells it.
    pub keep_float: Vec<String>,
}

/// The integers that layers work on. Weights are always int8, with a scale for each output channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Int8 activations: the fastest, and the least RAM.
    #[default]
    Int8,
    /// Int16 activations, for a model that loses too much in int8.
    Int16x8,
}

/// The element of a quantized model's inputs and outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Io {
    /// As in the float model, so the code that calls it stays the same.
    #[default]
    Float32,
    /// With the scale and the zero point that the header gives.
    Int8,
    /// With the scale that the header gives.
    Int16,
}

impl QuantizeOptions {
    pub(super) fn settings(&self) -> Settings {
        let activations = match self.precision {
            Precision::Int8 => Element::I8,
            Precision::Int16x8 => Element::I16,
        };
        let ports = match self.io {
            Io::Float32 => Element::F32,
            Io::Int8 => Element::I8,
            Io::Int16 => Element::I16,
        };
        Settings { activations, ports, keep_float: self.keep_float.clone() }
    }
}
