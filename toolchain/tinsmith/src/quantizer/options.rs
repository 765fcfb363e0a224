use tinsmith_graph::Element;
use tinsmith_quantize::Settings;

use crate::Error;

/// How to quantize. Start from `QuantizeOptions::default()`, and set what differs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct QuantizeOptions {
    /// What the layers work on.
    pub precision: Precision,
    /// The least signal-to-noise ratio of each output, in decibels. By default it is 20, or 10 if `precision`,
    /// `weight_bits` or an integer port limits what the quantizer may do.
    pub min_snr: Option<f64>,
    /// With 4, the large dense layers that can bear it get 4-bit weights. By default they have 8.
    pub weight_bits: Option<u32>,
    /// What the model's float32 inputs and outputs become.
    pub io: Io,
    /// The same for single inputs and outputs, each by its own name, or as in `input0` and `output1`.
    pub port_io: Vec<(String, Io)>,
    /// The layers to leave in float: each by its number, by its result's name, by the model's own name for the
    /// node, as [`Noise`](crate::Noise) spells it, or by a pattern of those names with `*` and `?`.
    pub keep_float: Vec<String>,
}

// The quantizer refuses a `min_snr` that is NaN.
impl Eq for QuantizeOptions {}

/// What layers work on. Integer weights have a scale for each output channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// For each layer, the cheapest of int8, int16 and float that keeps the outputs accurate.
    #[default]
    Auto,
    /// Int8 activations.
    Int8,
    /// Int16 activations, with int8 weights.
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
    /// With the scale and the zero point that the header gives.
    Uint8,
}

impl Io {
    fn element(self) -> Element {
        match self {
            Self::Float32 => Element::F32,
            Self::Int8 => Element::I8,
            Self::Int16 => Element::I16,
            Self::Uint8 => Element::U8,
        }
    }
}

impl QuantizeOptions {
    pub(super) fn settings(&self) -> Result<Settings, Error> {
        let activations = match self.precision {
            Precision::Auto => None,
            Precision::Int8 => Some(Element::I8),
            Precision::Int16x8 => Some(Element::I16),
        };
        match (self.weight_bits, self.min_snr) {
            (Some(4), _) if self.precision == Precision::Int16x8 => {
                Err(Error::other("--weight-bits 4 needs int8 activations, so it cannot go with --precision int16x8"))
            }
            (Some(bits), _) if bits != 4 && bits != 8 => {
                Err(Error::other(format!("`weight_bits` is {bits}, but must be 4 or 8")))
            }
            (_, Some(ratio)) if !ratio.is_finite() => {
                Err(Error::other(format!("`min_snr` is {ratio}, but must be finite")))
            }
            (weight_bits, min_snr) => Ok(Settings {
                activations,
                weight_bits,
                ports: self.io.element(),
                named_ports: self.port_io.iter().map(|(name, io)| (name.clone(), io.element())).collect(),
                keep_float: self.keep_float.clone(),
                min_snr,
            }),
        }
    }
}
