//! Writes small TFLite files, valid or not. Numbers are the schema's codes and field slots.

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

pub const FLOAT32: i32 = 0;
pub const INT32: i32 = 2;
pub const INT16: i32 = 7;
pub const INT8: i32 = 9;

pub const ADD: i32 = 0;
pub const AVERAGE_POOL_2D: i32 = 1;
pub const CONV_2D: i32 = 3;
pub const FULLY_CONNECTED: i32 = 9;
pub const RESHAPE: i32 = 22;
pub const SOFTMAX: i32 = 25;
pub const MEAN: i32 = 40;
pub const RANGE: i32 = 96;
pub const SPLIT: i32 = 49;
pub const ARG_MAX: i32 = 56;
pub const MIRROR_PAD: i32 = 100;
pub const RESIZE_BILINEAR: i32 = 23;
pub const UNIQUE: i32 = 103;
pub const CUSTOM: i32 = 32;
pub const PAD: i32 = 34;
pub const STRIDED_SLICE: i32 = 45;
pub const COS: i32 = 108;

pub const CONV_OPTIONS: i32 = 1;
pub const POOL_OPTIONS: i32 = 5;
pub const SOFTMAX_OPTIONS: i32 = 9;
pub const ADD_OPTIONS: i32 = 11;
pub const RESIZE_BILINEAR_OPTIONS: i32 = 15;
pub const MUL_OPTIONS: i32 = 21;
pub const REDUCER_OPTIONS: i32 = 27;
pub const SPLIT_OPTIONS: i32 = 35;
pub const ARG_MAX_OPTIONS: i32 = 40;
pub const MIRROR_PAD_OPTIONS: i32 = 77;

#[derive(Clone, Default)]
pub struct Tensor {
    pub element: i32,
    pub shape: Vec<i32>,
    pub data: Vec<u8>,
    pub scales: Vec<f32>,
    pub zero_point: i64,
    pub quantized_axis: i32,
    /// The shape with -1 for each open size, if there is one.
    pub signature: Vec<i32>,
}

/// With scale 1 and zero point 0.
pub fn int8(shape: &[i32]) -> Tensor {
    Tensor { element: INT8, shape: shape.to_vec(), scales: vec![1.0], ..Tensor::default() }
}

pub fn int8_constant(shape: &[i32], elements: &[i8]) -> Tensor {
    Tensor { data: elements.iter().map(|element| element.cast_unsigned()).collect(), ..int8(shape) }
}

pub fn int32_list(elements: &[i32]) -> Tensor {
    let data = elements.iter().flat_map(|element| element.to_le_bytes()).collect();
    Tensor { element: INT32, shape: vec![elements.len() as i32], data, ..Tensor::default() }
}

pub fn float32(shape: &[i32]) -> Tensor {
    Tensor { element: FLOAT32, shape: shape.to_vec(), ..Tensor::default() }
}

#[derive(Default)]
pub struct Node {
    pub code: i32,
    pub custom_name: &'static str,
    pub inputs: Vec<i32>,
    pub output: i32,
    pub options_kind: i32,
    /// By slot.
    pub options: Vec<i32>,
    pub custom_options: Vec<u8>,
    /// More fields of the operator itself, each with its slot. Each has 64 bits.
    pub wide_fields: Vec<(u16, u64)>,
}

pub fn node(code: i32, inputs: &[i32], output: i32) -> Node {
    Node { code, inputs: inputs.to_vec(), output, ..Node::default() }
}

pub fn custom(name: &'static str, inputs: &[i32], output: i32) -> Node {
    Node { custom_name: name, ..node(CUSTOM, inputs, output) }
}

/// A short FlexBuffer map, from keys to types and values of one byte.
pub fn flexbuffer(entries: &[(&str, u8, u8)]) -> Vec<u8> {
    const MAP: u8 = 9;
    let (mut bytes, mut keys, len) = (Vec::new(), Vec::new(), entries.len() as u8);
    for (key, ..) in entries {
        keys.push(bytes.len());
        bytes.extend(key.bytes().chain([0]));
    }
    bytes.push(len);
    for key in keys {
        bytes.push((bytes.len() - key) as u8);
    }
    bytes.extend([len, 1, len]);
    bytes.extend(entries.iter().map(|entry| entry.2).chain(entries.iter().map(|entry| entry.1 << 2)));
    bytes.extend([2 * len, MAP << 2, 1]);
    bytes
}

impl Node {
    pub fn with_options(self, options_kind: i32, options: &[i32]) -> Self {
        Self { options_kind, options: options.to_vec(), ..self }
    }
}

/// A model whose input is its first tensor, and whose output is its last. Tensor `n` is named `tn`.
pub fn model(tensors: &[Tensor], nodes: &[Node]) -> Vec<u8> {
    let mut writer = Writer(FlatBufferBuilder::new());
    let buffers = writer.tables(tensors, |writer, _, tensor| {
        let data = writer.vector(&tensor.data);
        writer.table::<i32>(&[], &[(0, data)])
    });
    let codes = writer.tables(nodes, |writer, _, node| {
        let name = writer.string(node.custom_name);
        // As in old files, only the one-byte field is set where that is enough.
        writer.table(&[(0, node.code.min(127)), (3, if node.code > 127 { node.code } else { 0 })], &[(1, name)])
    });
    let subgraph = [
        (0, writer.tables(tensors, Writer::tensor)),
        (1, writer.vector(&[0])),
        (2, writer.vector(&[tensors.len() as i32 - 1])),
        (3, writer.tables(nodes, Writer::node)),
    ];
    let subgraphs = writer.tables(&[subgraph], |writer, _, fields| writer.table::<i32>(&[], fields));
    let root = writer.table(&[(0, 3)], &[(1, codes), (2, subgraphs), (4, buffers)]);
    writer.0.finish(root, Some("TFL3"));
    writer.0.finished_data().to_vec()
}

type Offset = WIPOffset<UnionWIPOffset>;

struct Writer(FlatBufferBuilder<'static>);

impl Writer {
    fn tensor(&mut self, index: i32, tensor: &Tensor) -> Offset {
        let zero_points = vec![tensor.zero_point; tensor.scales.len()];
        let parameters = [(2, self.vector(&tensor.scales)), (3, self.vector(&zero_points))];
        let quantization = self.table(&[(6, tensor.quantized_axis)], &parameters);
        let (shape, signature) = (self.vector(&tensor.shape), self.vector(&tensor.signature));
        let parts = [(0, shape), (3, self.string(&format!("t{index}"))), (4, quantization), (7, signature)];
        self.table(&[(1, tensor.element), (2, index)], &parts)
    }

    fn node(&mut self, index: i32, node: &Node) -> Offset {
        let options = self.table(&(0..).zip(node.options.iter().copied()).collect::<Vec<_>>(), &[]);
        let custom = self.vector(&node.custom_options);
        let parts = [(1, self.vector(&node.inputs)), (2, self.vector(&[node.output])), (4, options), (5, custom)];
        self.table(&[&[(0, index as u64), (3, node.options_kind as u64)], &node.wide_fields[..]].concat(), &parts)
    }

    /// Every scalar is written in 32 bits or more. A narrower field reads the low bytes, which come first.
    fn table<T: flatbuffers::Push + Copy>(&mut self, scalars: &[(u16, T)], parts: &[(u16, Offset)]) -> Offset {
        let start = self.0.start_table();
        for &(slot, scalar) in scalars {
            self.0.push_slot_always(field_index_to_field_offset(slot), scalar);
        }
        for &(slot, part) in parts {
            self.0.push_slot_always(field_index_to_field_offset(slot), part);
        }
        self.0.end_table(start).as_union_value()
    }

    fn tables<T>(&mut self, items: &[T], write: impl Fn(&mut Self, i32, &T) -> Offset) -> Offset {
        let tables: Vec<_> = (0..).zip(items).map(|(index, item)| write(self, index, item)).collect();
        self.vector(&tables)
    }

    fn vector(&mut self, elements: &[impl flatbuffers::Push + 'static]) -> Offset {
        self.0.create_vector(elements).as_union_value()
    }

    fn string(&mut self, text: &str) -> Offset {
        self.0.create_string(text).as_union_value()
    }
}
