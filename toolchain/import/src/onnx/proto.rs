//! The fields of ONNX's protocol buffers that we read. The decoder skips the rest.

use std::collections::HashMap;

use prost::Message;
use prost::bytes::Bytes;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Model {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Opset>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<Function>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<Port>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<Port>,
    #[prost(message, repeated, tag = "13")]
    pub intermediates: Vec<Port>,
    #[prost(message, repeated, tag = "15")]
    pub sparse_initializers: Vec<SparseTensor>,
}

/// An operator that the model defines.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "4")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub outputs: Vec<String>,
    /// The names of the attributes that have no default.
    #[prost(string, repeated, tag = "6")]
    pub attributes: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "9")]
    pub opsets: Vec<Opset>,
    #[prost(string, tag = "10")]
    pub domain: String,
    #[prost(message, repeated, tag = "11")]
    pub defaults: Vec<Attribute>,
    #[prost(string, tag = "13")]
    pub overload: String,
}

/// An empty name stands for an input or an output that is left out.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    /// It is read as bytes, so that a name which is not UTF-8 does not stop the import.
    #[prost(bytes = "vec", tag = "3")]
    pub name: Vec<u8>,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(string, tag = "8")]
    pub overload: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, tag = "2")]
    pub float: f32,
    #[prost(int64, tag = "3")]
    pub integer: i64,
    #[prost(bytes = "vec", tag = "4")]
    pub text: Vec<u8>,
    #[prost(message, optional, boxed, tag = "5")]
    pub tensor: Option<Box<Tensor>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub graph: Option<Box<Graph>>,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub integers: Vec<i64>,
    #[prost(bytes = "vec", repeated, tag = "9")]
    pub texts: Vec<Vec<u8>>,
    /// Which of the fields holds the value.
    #[prost(int32, tag = "20")]
    pub kind: i32,
    /// Within a function, the caller's attribute that this one stands for.
    #[prost(string, tag = "21")]
    pub reference: String,
    #[prost(message, optional, boxed, tag = "22")]
    pub sparse_tensor: Option<Box<SparseTensor>>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub shape: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub element: i32,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    /// This field also holds narrower integers, booleans and the bits of 16-bit floats.
    #[prost(int32, repeated, tag = "5")]
    pub int32s: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    pub int64s: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "9")]
    pub raw: Bytes,
    #[prost(double, repeated, tag = "10")]
    pub doubles: Vec<f64>,
    /// This field also holds uint32.
    #[prost(uint64, repeated, tag = "11")]
    pub uint64s: Vec<u64>,
    #[prost(message, repeated, tag = "13")]
    pub external: Vec<Entry>,
    #[prost(bool, tag = "14")]
    pub is_external: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct SparseTensor {
    #[prost(message, required, tag = "1")]
    pub values: Tensor,
    #[prost(message, required, tag = "2")]
    pub indices: Tensor,
    #[prost(int64, repeated, tag = "3")]
    pub shape: Vec<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

/// A value's name, and the type that the file declares for it.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Port {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub ty: Option<Type>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Type {
    /// This is absent for a sequence, a map or an optional.
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorType>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct TensorType {
    #[prost(int32, tag = "1")]
    pub element: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub sizes: Vec<Size>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Size {
    #[prost(int64, optional, tag = "1")]
    pub fixed: Option<i64>,
    #[prost(string, tag = "2")]
    pub symbol: String,
}

/// The version of ONNX's own operators among these, if they are there.
pub(super) fn standard_version(opsets: &[Opset]) -> Option<i64> {
    opsets.iter().find(|opset| is_standard(&opset.domain)).map(|opset| opset.version)
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// A model's functions, by their domain, name and overload.
pub(super) struct Functions<'m>(HashMap<[&'m str; 3], &'m Function>);

impl<'m> Functions<'m> {
    pub fn of(model: &'m Model) -> Self {
        let keyed = |function: &'m Function| ([&*function.domain, &function.name, &function.overload], function);
        Self(model.functions.iter().rev().map(keyed).collect())
    }

    pub fn called_by(&self, call: &Node) -> Option<&'m Function> {
        self.0.get(&[&*call.domain, &call.operator, &call.overload]).copied()
    }
}

impl SparseTensor {
    fn parts(&self) -> [&Tensor; 2] {
        [&self.values, &self.indices]
    }
}

impl Graph {
    pub fn initializer_names(&self) -> impl Iterator<Item = &str> {
        let sparse = self.sparse_initializers.iter().map(|sparse| &sparse.values);
        self.initializers.iter().chain(sparse).map(|tensor| tensor.name.as_str())
    }

    /// Every tensor that the graph stores, at any depth.
    pub fn tensors(&self) -> Vec<&Tensor> {
        let sparse = self.sparse_initializers.iter().flat_map(SparseTensor::parts);
        self.initializers.iter().chain(sparse).chain(self.nodes.iter().flat_map(Node::tensors)).collect()
    }

    /// Every name that the graph reads, at any depth, with duplicates.
    pub fn reads(&self) -> Vec<&str> {
        self.nodes.iter().flat_map(Node::reads).chain(self.outputs.iter().map(|port| port.name.as_str())).collect()
    }
}

impl Node {
    pub fn is_standard(&self) -> bool {
        is_standard(&self.domain)
    }

    /// The operator's name, prefixed with its domain unless that is ONNX's own.
    pub fn full_name(&self) -> String {
        if self.is_standard() { self.operator.clone() } else { format!("{}.{}", self.domain, self.operator) }
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.iter().filter_map(|attribute| attribute.graph.as_deref())
    }

    /// The tensors in the node's attributes and subgraphs.
    pub fn tensors(&self) -> Vec<&Tensor> {
        let dense = self.attributes.iter().filter_map(|attribute| attribute.tensor.as_deref());
        let sparse = self.attributes.iter().filter_map(|attribute| attribute.sparse_tensor.as_deref());
        dense.chain(sparse.flat_map(SparseTensor::parts)).chain(self.subgraphs().flat_map(Graph::tensors)).collect()
    }

    /// Its inputs, and each name that its subgraphs read.
    pub fn reads(&self) -> Vec<&str> {
        self.inputs.iter().map(String::as_str).chain(self.subgraphs().flat_map(Graph::reads)).collect()
    }
}

impl Port {
    pub fn tensor_type(&self) -> Option<&TensorType> {
        self.ty.as_ref()?.tensor.as_ref()
    }

    pub fn sizes(&self) -> Option<&[Size]> {
        Some(&self.tensor_type()?.shape.as_ref()?.sizes)
    }
}
