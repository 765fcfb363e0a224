//! The attributes and the number of inputs that each operator has in each opset. A test compares them with ONNX's own.

use std::ops::RangeInclusive;

use self::Kind::{Flag, Flags, Float, Floats, Graph, Int, Ints, Sparse, Tensor, Text, Texts};
use super::{NEWEST_OPSET, proto};
use crate::attributes::{Attributes, Refusal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Float,
    Int,
    /// An integer for which the specification gives only 0 and 1 a meaning.
    Flag,
    Text,
    Tensor,
    Graph,
    Floats,
    Ints,
    Flags,
    Texts,
    Sparse,
}

impl Kind {
    /// The type's code in a file, and its name in a message.
    pub fn spelling(self) -> (i32, &'static str) {
        match self {
            Float => (1, "a float"),
            Int => (2, "an integer"),
            Flag => (2, "the integer 0 or 1"),
            Text => (3, "a string"),
            Tensor => (4, "a tensor"),
            Graph => (5, "a graph"),
            Floats => (6, "a list of floats"),
            Ints => (7, "a list of integers"),
            Flags => (7, "a list of the integers 0 and 1"),
            Texts => (8, "a list of strings"),
            Sparse => (11, "a sparse tensor"),
        }
    }

    /// Whether an attribute declares this type, and holds a value in that type's field alone.
    fn admits(self, given: &proto::Attribute) -> bool {
        let filled = [
            (Float, given.float != 0.0),
            (Int, given.integer != 0),
            (Text, !given.text.is_empty()),
            (Tensor, given.tensor.is_some()),
            (Graph, given.graph.is_some()),
            (Floats, !given.floats.is_empty()),
            (Ints, !given.integers.is_empty()),
            (Texts, !given.texts.is_empty()),
            (Sparse, given.sparse_tensor.is_some()),
        ];
        let is_in_place = |&(field, is_filled): &(Self, bool)| match field.spelling().0 == given.kind {
            true => is_filled || !matches!(field, Tensor | Graph | Sparse),
            false => !is_filled,
        };
        let are_flags = || given.integers.iter().chain([&given.integer]).all(|number| matches!(number, 0 | 1));
        given.kind == self.spelling().0
            && filled.iter().all(is_in_place)
            && (!matches!(self, Flag | Flags) || are_flags())
    }
}

pub(super) struct Definition {
    pub name: &'static str,
    pub kind: Kind,
    first: i64,
    last: i64,
    /// Whether it has no effect on any result that we compute, whatever its value.
    is_harmless: bool,
}

const fn of(name: &'static str, kind: Kind) -> Definition {
    Definition { name, kind, first: 1, last: NEWEST_OPSET, is_harmless: false }
}

impl Definition {
    const fn since(self, first: i64) -> Self {
        Self { first, ..self }
    }

    const fn until(self, last: i64) -> Self {
        Self { last, ..self }
    }

    const fn harmless(self) -> Self {
        Self { is_harmless: true, ..self }
    }

    pub fn opsets(&self) -> RangeInclusive<i64> {
        self.first..=self.last
    }
}

/// An operator has the attributes of every row that names it.
const ATTRIBUTES: &[(&str, &[Definition])] = &[
    (
        "Abs Add BatchNormalization Ceil Clip Div Dropout Elu Exp Floor HardSigmoid InstanceNormalization LeakyRelu Log \
         Max Mean Min Mul Neg PRelu Reciprocal Relu Selu Sigmoid Sqrt Sub Sum Tanh",
        &[of("consumed_inputs", Ints).until(5).harmless()],
    ),
    (
        "Add And Div Equal Greater Less Mul Or Pow Sub Xor",
        &[of("axis", Int).until(6), of("broadcast", Int).until(6).harmless()],
    ),
    ("Cast", &[of("to", Int)]),
    // Both attributes affect only 8-bit floats.
    ("Cast CastLike", &[of("saturate", Flag).since(19).harmless(), of("round_mode", Text).since(24)]),
    ("Mod", &[of("fmod", Flag)]),
    ("IsInf", &[of("detect_negative", Flag), of("detect_positive", Flag)]),
    (
        "Celu Elu Gemm HardSigmoid LeakyRelu LRN Selu Swish ThresholdedRelu com.microsoft.QGemm \
         com.microsoft.QLinearLeakyRelu",
        &[of("alpha", Float)],
    ),
    ("Gemm HardSigmoid LRN", &[of("beta", Float)]),
    ("Selu", &[of("gamma", Float)]),
    ("Clip", &[of("min", Float).until(10), of("max", Float).until(10)]),
    ("Gelu", &[of("approximate", Text)]),
    (
        "ArgMax ArgMin Concat Flatten Gather GatherElements LayerNormalization LogSoftmax LpNormalization OneHot \
         RMSNormalization Scatter ScatterElements Softmax Split TopK com.microsoft.DequantizeLinear \
         com.microsoft.QLinearConcat com.microsoft.QLinearSoftmax com.microsoft.QuantizeLinear",
        &[of("axis", Int)],
    ),
    (
        "AveragePool Conv ConvInteger ConvTranspose MaxPool QLinearConv com.microsoft.QLinearAveragePool",
        &[of("auto_pad", Text), of("kernel_shape", Ints), of("pads", Ints), of("strides", Ints)],
    ),
    ("Conv ConvInteger ConvTranspose QLinearConv", &[of("dilations", Ints), of("group", Int)]),
    ("ConvTranspose", &[of("output_padding", Ints), of("output_shape", Ints)]),
    (
        "AveragePool",
        &[of("count_include_pad", Flag).since(7), of("ceil_mode", Flag).since(10), of("dilations", Ints).since(19)],
    ),
    (
        "MaxPool",
        &[of("storage_order", Flag).since(8), of("ceil_mode", Flag).since(10), of("dilations", Ints).since(10)],
    ),
    ("BatchNormalization Dropout", &[of("is_test", Int).until(6)]),
    ("Dropout", &[of("ratio", Float).until(11).harmless(), of("seed", Int).since(12).harmless()]),
    ("Einsum", &[of("equation", Text)]),
    ("Gemm com.microsoft.QGemm", &[of("transA", Int), of("transB", Int)]),
    ("Gemm", &[of("broadcast", Int).until(6).harmless()]),
    (
        "GRU LSTM RNN",
        &[
            of("activation_alpha", Floats),
            of("activation_beta", Floats),
            of("activations", Texts),
            of("clip", Float),
            of("direction", Text),
            of("hidden_size", Int),
            of("layout", Flag).since(14),
            of("output_sequence", Int).until(6).harmless(),
        ],
    ),
    ("GRU", &[of("linear_before_reset", Int).since(3)]),
    ("LSTM", &[of("input_forget", Flag)]),
    (
        "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization RMSNormalization",
        &[of("epsilon", Float)],
    ),
    (
        "BatchNormalization",
        &[of("momentum", Float).harmless(), of("spatial", Flag).until(8), of("training_mode", Int).since(14)],
    ),
    ("GroupNormalization", &[of("num_groups", Int), of("stash_type", Int).since(21)]),
    ("LayerNormalization RMSNormalization", &[of("stash_type", Int)]),
    ("LpNormalization", &[of("p", Int)]),
    ("LRN", &[of("bias", Float), of("size", Int)]),
    ("ArgMax ArgMin", &[of("keepdims", Flag), of("select_last_index", Flag).since(12)]),
    ("CumSum", &[of("exclusive", Flag), of("reverse", Flag)]),
    ("NonMaxSuppression", &[of("center_point_box", Flag)]),
    (REDUCTIONS, &[of("axes", Ints).until(17), of("keepdims", Flag), of("noop_with_empty_axes", Flag).since(18)]),
    ("ReduceSum", &[of("axes", Ints).until(12), of("keepdims", Flag), of("noop_with_empty_axes", Flag).since(13)]),
    // `sorted` is harmless, since an unsorted result may be in any order, including the sorted one.
    ("TopK", &[of("k", Int).until(9), of("largest", Flag).since(11), of("sorted", Flag).since(11).harmless()]),
    ("Constant ConstantOfShape", &[of("value", Tensor)]),
    (
        "Constant",
        &[
            of("sparse_value", Sparse).since(11),
            of("value_float", Float).since(12),
            of("value_floats", Floats).since(12),
            of("value_int", Int).since(12),
            of("value_ints", Ints).since(12),
            of("value_string", Text).since(12),
            of("value_strings", Texts).since(12),
        ],
    ),
    ("Range", &[of("stash_type", Int).since(27)]),
    (
        "Reshape",
        &[of("consumed_inputs", Ints).until(4).harmless(), of("shape", Ints).until(4), of("allowzero", Flag).since(14)],
    ),
    ("Shape", &[of("start", Int).since(15), of("end", Int).since(15)]),
    ("Squeeze Unsqueeze", &[of("axes", Ints).until(12)]),
    ("DepthToSpace", &[of("blocksize", Int), of("mode", Text).since(11)]),
    ("SpaceToDepth", &[of("blocksize", Int), of("mode", Text).since(28)]),
    ("Pad", &[of("mode", Text), of("pads", Ints).until(10), of("value", Float).until(10)]),
    (
        "Resize",
        &[
            of("mode", Text),
            of("coordinate_transformation_mode", Text).since(11),
            of("cubic_coeff_a", Float).since(11),
            of("exclude_outside", Flag).since(11),
            of("extrapolation_value", Float).since(11),
            of("nearest_mode", Text).since(11),
            of("antialias", Flag).since(18),
            of("axes", Ints).since(18),
            of("keep_aspect_ratio_policy", Text).since(18),
        ],
    ),
    ("Upsample", &[of("mode", Text), of("scales", Floats).until(8)]),
    ("Slice", &[of("axes", Ints).until(9), of("starts", Ints).until(9), of("ends", Ints).until(9)]),
    ("Split", &[of("split", Ints).until(12), of("num_outputs", Int).since(18)]),
    ("Transpose", &[of("perm", Ints)]),
    ("Trilu", &[of("upper", Flag)]),
    ("GatherND", &[of("batch_dims", Int).since(12)]),
    ("ScatterElements ScatterND", &[of("reduction", Text).since(16)]),
    ("DFT", &[of("axis", Int).until(19), of("inverse", Flag)]),
    ("DFT STFT", &[of("onesided", Flag)]),
    ("If", &[of("then_branch", Graph), of("else_branch", Graph)]),
    ("Loop Scan", &[of("body", Graph)]),
    (
        "Scan",
        &[
            of("num_scan_inputs", Int),
            of("directions", Flags).until(8),
            of("scan_input_axes", Ints).since(9),
            of("scan_input_directions", Flags).since(9),
            of("scan_output_axes", Ints).since(9),
            of("scan_output_directions", Flags).since(9),
        ],
    ),
    ("DequantizeLinear QuantizeLinear", &[of("axis", Int).since(13), of("block_size", Int).since(21)]),
    ("DequantizeLinear", &[of("output_dtype", Int).since(23)]),
    (
        "QuantizeLinear",
        &[of("saturate", Flag).since(19).harmless(), of("output_dtype", Int).since(21), of("precision", Int).since(23)],
    ),
    ("com.microsoft.QLinearAveragePool", &[of("ceil_mode", Flag), of("count_include_pad", Flag)]),
    ("com.microsoft.QLinearAveragePool com.microsoft.QLinearGlobalAveragePool", &[of("channels_last", Flag)]),
    ("com.microsoft.QLinearReduceMean", &[of("axes", Ints), of("keepdims", Flag)]),
    ("com.microsoft.QLinearSoftmax", &[of("opset", Int)]),
];

/// Every reduction except `ReduceSum`, whose axes became an input in an earlier opset.
const REDUCTIONS: &str =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare";

/// Each row has some operators, an opset, and the most inputs that they take from that opset on. Before its first row,
/// an operator takes one.
const INPUTS: &[(&str, i64, usize)] = &[
    ("Constant", 1, 0),
    (
        "Add And CastLike CumSum DFT Div Equal Expand Gather GatherElements GatherND Greater GreaterOrEqual Less \
         LessOrEqual MatMul Mod Mul Or Pow PRelu Resize RMSNormalization Split Sub Tile Trilu Xor",
        1,
        2,
    ),
    (
        "Conv ConvTranspose DequantizeLinear Gemm GroupNormalization InstanceNormalization LayerNormalization OneHot \
         QuantizeLinear Range Scatter ScatterElements ScatterND Where com.microsoft.DequantizeLinear \
         com.microsoft.QuantizeLinear",
        1,
        3,
    ),
    ("ConvInteger MatMulInteger STFT", 1, 4),
    (
        "BatchNormalization NonMaxSuppression com.microsoft.QLinearAveragePool com.microsoft.QLinearGlobalAveragePool \
         com.microsoft.QLinearLeakyRelu com.microsoft.QLinearReduceMean com.microsoft.QLinearSigmoid \
         com.microsoft.QLinearSoftmax",
        1,
        5,
    ),
    ("GRU RNN", 1, 6),
    ("LSTM QLinearMatMul com.microsoft.QLinearAdd com.microsoft.QLinearMul", 1, 8),
    ("QLinearConv com.microsoft.QGemm com.microsoft.QLinearWhere", 1, 9),
    ("Concat Einsum Loop Max Mean Min Scan Sum com.microsoft.QLinearConcat", 1, usize::MAX),
    ("Split", 2, 1),
    ("Reshape", 5, 2),
    ("Upsample", 9, 2),
    ("TopK", 10, 2),
    ("Slice", 10, 5),
    ("Clip Pad", 11, 3),
    ("Resize", 11, 4),
    ("Dropout", 12, 3),
    ("ReduceSum Split Squeeze Unsqueeze", 13, 2),
    (REDUCTIONS, 18, 2),
    ("Pad", 18, 4),
    ("DFT", 20, 3),
];

fn names(operators: &str, operator: &str) -> bool {
    operators.contains(operator) && operators.split(' ').any(|name| name == operator)
}

/// An operator's attributes in all opsets.
pub(super) fn definitions(operator: &str) -> impl Iterator<Item = &'static Definition> {
    ATTRIBUTES.iter().filter(move |row| names(row.0, operator)).flat_map(|row| row.1)
}

pub(super) fn most_inputs(operator: &str, opset: i64) -> usize {
    INPUTS.iter().rfind(|&&(operators, since, _)| since <= opset && names(operators, operator)).map_or(1, |row| row.2)
}

/// Indexes attributes by name. Names that start with `__` are ignored, since ONNX reserves them for tools' own notes.
pub(super) fn listed(given: &[proto::Attribute]) -> Result<Attributes<&proto::Attribute>, Refusal> {
    let attributes = Attributes::new(given.iter().map(|given| (&given.name, given)))?;
    attributes.ignore(|name| name.starts_with("__"));
    Ok(attributes)
}

/// Checks a node against its operator's definition, and gives the attributes that its import must read.
pub(super) fn check(node: &proto::Node, opset: i64) -> Result<Attributes<&proto::Attribute>, String> {
    let (operator, list) = (node.full_name(), || listed(&node.attributes).map_err(|refusal| refusal.to_string()));
    let (checked, to_read) = (list()?, list()?);
    for definition @ Definition { name, kind, first, last, is_harmless } in definitions(&operator) {
        let Some(given) = checked.get(name) else { continue };
        if !definition.opsets().contains(&opset) {
            return Err(format!(
                "the attribute `{name}` is in opsets {first} to {last}, but the model has opset {opset}"
            ));
        }
        if !kind.admits(given) {
            return Err(Refusal::wrong_type(name, kind.spelling().1).to_string());
        }
        to_read.ignore(|other| *is_harmless && other == *name);
    }
    checked.finish().map_err(|refusal| refusal.to_string())?;
    let most = most_inputs(&operator, opset);
    match node.inputs.iter().enumerate().skip(most).find(|(_, name)| !name.is_empty()) {
        Some((index, name)) => {
            Err(format!("input {index}, {name:?}, is more than the {most} that it takes in opset {opset}"))
        }
        None => Ok(to_read),
    }
}
