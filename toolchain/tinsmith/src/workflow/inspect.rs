//! Lists what a model's file holds, without compiling it.

use std::fmt;
use std::path::Path;

use serde::{Serialize, Serializer};
use tinsmith_import::{Outline, OutlineNode, OutlineTensor};

use super::Settings;
use crate::Error;
use crate::model::{outline, read_model_file};

#[derive(Serialize)]
pub struct Inspection {
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
    /// The nodes of the main graph, in the file's order.
    pub layers: Vec<LayerInfo>,
    /// The sum of the layers' MACs that are known.
    pub macs: u64,
    /// False if any layer's MACs are unknown or depend on the data.
    pub macs_exact: bool,
    /// The bytes of the constants that the layers read, each counted once.
    pub weights: u64,
    pub supported: bool,
    /// One line for each thing that stops the model from being compiled.
    pub unsupported: Vec<String>,
    /// The same problems as one message.
    #[serde(skip)]
    pub refusal: Option<String>,
}

#[derive(Serialize)]
pub struct LayerInfo {
    pub name: String,
    /// The model's own name for the node.
    pub node_name: Option<String>,
    pub operator: String,
    pub reads: Reads,
    pub outputs: Vec<TensorInfo>,
    /// The MACs are unknown for most unsupported operators.
    pub macs: Option<u64>,
    /// False if the MACs are unknown or depend on the data.
    pub macs_exact: bool,
    #[serde(skip)]
    pub macs_depend_on_data: bool,
    /// The bytes of its constant operands.
    pub weights: u64,
    pub supported: bool,
}

/// The positions of the model's inputs, and of the earlier layers, whose tensors a layer reads.
#[derive(Serialize)]
pub struct Reads {
    pub inputs: Vec<usize>,
    pub layers: Vec<usize>,
}

#[derive(Serialize)]
pub struct TensorInfo {
    pub name: String,
    pub dtype: String,
    pub shape: Vec<i64>,
    /// It is present only if one scale holds for the whole tensor.
    pub quantization: Option<Quantization>,
}

#[derive(Serialize)]
pub struct Quantization {
    #[serde(serialize_with = "shortest")]
    pub scale: f32,
    pub zero_point: i64,
}

/// Uses only the settings that say how to read a file. A model that cannot be compiled is no error here.
pub fn inspect(model: &Path, settings: &Settings) -> Result<Inspection, Error> {
    Ok(Inspection::new(&outline(model, &read_model_file(model)?, &settings.read_options())?))
}

impl Inspection {
    pub(super) fn new(outline: &Outline) -> Self {
        let layers = Vec::from_iter(outline.nodes.iter().map(LayerInfo::new));
        let unsupported = match &outline.refusal {
            Some(tinsmith_import::Error::Unsupported { found, .. }) => found.iter().map(ToString::to_string).collect(),
            other => other.iter().map(ToString::to_string).collect(),
        };
        Self {
            inputs: outline.inputs.iter().map(TensorInfo::new).collect(),
            outputs: outline.outputs.iter().map(TensorInfo::new).collect(),
            macs: layers.iter().filter_map(|layer| layer.macs).fold(0, u64::saturating_add),
            macs_exact: layers.iter().all(|layer| layer.macs_exact),
            layers,
            weights: outline.weight_bytes,
            supported: outline.refusal.is_none(),
            unsupported,
            refusal: outline.refusal.as_ref().map(ToString::to_string),
        }
    }
}

impl LayerInfo {
    pub(super) fn new(node: &OutlineNode) -> Self {
        Self {
            name: node.origin.to_string(),
            node_name: node.origin.name().map(str::to_owned),
            operator: node.operator.clone(),
            reads: Reads { inputs: node.source_inputs.clone(), layers: node.source_nodes.clone() },
            outputs: node.outputs.iter().map(TensorInfo::new).collect(),
            macs: node.macs,
            macs_exact: node.macs.is_some() && node.macs_are_exact,
            macs_depend_on_data: !node.macs_are_exact,
            weights: node.weight_bytes,
            supported: node.supported,
        }
    }

    /// Lists the types of its outputs.
    pub fn output_types(&self) -> String {
        Vec::from_iter(self.outputs.iter().map(TensorInfo::to_string)).join(", ")
    }
}

impl TensorInfo {
    pub(super) fn new(tensor: &OutlineTensor) -> Self {
        let OutlineTensor { name, element, shape, quantization } = tensor.clone();
        let quantization = quantization.map(|(scale, zero_point)| Quantization { scale, zero_point });
        Self { name, dtype: element, shape, quantization }
    }
}

/// Spells the type, as in `int8 [1, 10]`.
impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype, self.shape)
    }
}

/// Widens a float through its text, so that it has the few digits that the manifest gives it.
fn shortest<S: Serializer>(number: &f32, serializer: S) -> Result<S::Ok, S::Error> {
    number.to_string().parse::<f64>().ok().serialize(serializer)
}
