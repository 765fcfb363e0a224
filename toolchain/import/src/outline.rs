//! A model in its file's own terms, for people to read.

use crate::Error;

#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    pub inputs: Vec<OutlineTensor>,
    pub outputs: Vec<OutlineTensor>,
    /// Those of the main graph, in the file's order.
    pub nodes: Vec<OutlineNode>,
    /// For each output, the node that writes it, if one does.
    pub output_nodes: Vec<Option<usize>>,
    /// The constants that the nodes read, each counted once.
    pub weight_bytes: u64,
    /// Why the model cannot be imported.
    pub refusal: Option<Error>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutlineTensor {
    pub name: String,
    /// The element type's name, which is NumPy's where it has one.
    pub element: String,
    pub shape: Vec<i64>,
    /// The scale and the zero point, if one pair holds for the whole tensor.
    pub quantization: Option<(f32, i64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutlineNode {
    /// As the graph's nodes have it.
    pub origin: String,
    pub operator: String,
    /// The earlier nodes, and the model's inputs, whose tensors it reads.
    pub source_nodes: Vec<usize>,
    pub source_inputs: Vec<usize>,
    pub outputs: Vec<OutlineTensor>,
    /// Unknown for an unsupported operator, other than a convolution or a matrix product.
    pub macs: Option<u64>,
    /// Of all its constant operands.
    pub weight_bytes: u64,
    /// False for the nodes that the refusal names.
    pub supported: bool,
}
