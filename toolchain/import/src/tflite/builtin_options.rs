//! The tables of the schema's `BuiltinOptions` union that the supported operators have.

use self::Field::{Byte, Bytes, Factor, Float, Harmless, Int, Ints, Text};
use super::attributes::Value;
use super::schema::Operator;
use crate::error::Result;
use crate::flatbuffer::Table;

/// A field's type and its name in the schema.
#[derive(Clone, Copy)]
enum Field {
    /// A boolean or an enumeration.
    Byte(&'static str),
    Int(&'static str),
    /// An integer that is 1 unless it is given.
    Factor(&'static str),
    Float(&'static str),
    Ints(&'static str),
    Bytes(&'static str),
    Text(&'static str),
    /// A field that cannot change what the operator means.
    Harmless,
}

struct Layout {
    tag: u8,
    /// The operators that take this table, separated by spaces.
    operators: &'static str,
    /// The fields in the order of their slots.
    fields: &'static [Field],
}

const fn layout(tag: u8, operators: &'static str, fields: &'static [Field]) -> Layout {
    Layout { tag, operators, fields }
}

const ACTIVATION: Field = Byte("fused_activation_function");
const PADDING: Field = Byte("padding");
const STRIDE_W: Field = Int("stride_w");
const STRIDE_H: Field = Int("stride_h");
const DILATION_W: Field = Factor("dilation_w_factor");
const DILATION_H: Field = Factor("dilation_h_factor");
const BIAS_TYPE: Field = Byte("quantized_bias_type");
const ASYMMETRIC: Field = Byte("asymmetric_quantize_inputs");
const ALIGN_CORNERS: Field = Byte("align_corners");
const HALF_PIXEL_CENTERS: Field = Byte("half_pixel_centers");
/// This field only chooses between two of LiteRT's kernels for the same sum.
const POT_SCALE_INT16: Field = Harmless;
/// This marks deprecated fields, which no runtime reads, and a cast's types, which come from its tensors.
const UNUSED: Field = Harmless;
/// This field clips an LSTM's projection, and projections are refused.
const PROJ_CLIP: Field = Harmless;
/// The field is for a hybrid SVDF, which is refused.
const SVDF_ASYMMETRIC: Field = Harmless;

const LAYOUTS: &[Layout] = &[
    layout(1, "CONV_2D", &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_W, DILATION_H, BIAS_TYPE]),
    layout(
        2,
        "DEPTHWISE_CONV_2D",
        &[PADDING, STRIDE_W, STRIDE_H, Int("depth_multiplier"), ACTIVATION, DILATION_W, DILATION_H],
    ),
    layout(
        5,
        "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
        &[PADDING, STRIDE_W, STRIDE_H, Int("filter_width"), Int("filter_height"), ACTIVATION],
    ),
    layout(6, "SVDF", &[Int("rank"), ACTIVATION, SVDF_ASYMMETRIC]),
    layout(
        8,
        "FULLY_CONNECTED",
        &[ACTIVATION, Byte("weights_format"), Byte("keep_num_dims"), ASYMMETRIC, BIAS_TYPE, Bytes("quant_spec")],
    ),
    layout(9, "SOFTMAX", &[Float("beta")]),
    layout(10, "CONCATENATION", &[Int("axis"), ACTIVATION]),
    layout(11, "ADD", &[ACTIVATION, POT_SCALE_INT16]),
    layout(12, "L2_NORMALIZATION", &[ACTIVATION]),
    layout(13, "LOCAL_RESPONSE_NORMALIZATION", &[Int("radius"), Float("bias"), Float("alpha"), Float("beta")]),
    layout(15, "RESIZE_BILINEAR", &[UNUSED, UNUSED, ALIGN_CORNERS, HALF_PIXEL_CENTERS]),
    layout(17, "RESHAPE", &[Ints("new_shape")]),
    layout(19, "SPACE_TO_DEPTH", &[Int("block_size")]),
    layout(21, "MUL", &[ACTIVATION]),
    layout(23, "GATHER", &[Int("axis"), Int("batch_dims")]),
    layout(27, "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM", &[Byte("keep_dims")]),
    layout(28, "SUB", &[ACTIVATION, POT_SCALE_INT16]),
    layout(29, "DIV", &[ACTIVATION]),
    layout(30, "SQUEEZE", &[Ints("squeeze_dims")]),
    layout(
        32,
        "STRIDED_SLICE",
        &[
            Int("begin_mask"),
            Int("end_mask"),
            Int("ellipsis_mask"),
            Int("new_axis_mask"),
            Int("shrink_axis_mask"),
            Byte("offset"),
        ],
    ),
    layout(35, "SPLIT", &[Int("num_splits")]),
    layout(37, "CAST", &[UNUSED, UNUSED]),
    layout(40, "ARG_MAX", &[Byte("output_type")]),
    layout(49, "TRANSPOSE_CONV", &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, BIAS_TYPE]),
    layout(55, "SHAPE", &[Byte("out_type")]),
    layout(57, "ARG_MIN", &[Byte("output_type")]),
    layout(59, "PACK", &[Int("values_count"), Int("axis")]),
    layout(61, "ONE_HOT", &[Int("axis")]),
    layout(64, "UNPACK", &[Int("num"), Int("axis")]),
    layout(
        71,
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        &[
            ACTIVATION,
            Float("cell_clip"),
            PROJ_CLIP,
            Byte("time_major"),
            ASYMMETRIC,
            Byte("diagonal_recurrent_tensors"),
        ],
    ),
    layout(74, "RESIZE_NEAREST_NEIGHBOR", &[ALIGN_CORNERS, HALF_PIXEL_CENTERS]),
    layout(75, "LEAKY_RELU", &[Float("alpha")]),
    layout(77, "MIRROR_PAD", &[Byte("mode")]),
    layout(79, "SPLIT_V", &[Int("num_splits")]),
    layout(92, "IF", &[Int("then_subgraph_index"), Int("else_subgraph_index")]),
    layout(93, "WHILE", &[Int("cond_subgraph_index"), Int("body_subgraph_index")]),
    layout(94, "DEPTH_TO_SPACE", &[Int("block_size")]),
    layout(101, "BATCH_MATMUL", &[Byte("adj_x"), Byte("adj_y"), ASYMMETRIC]),
    layout(102, "CUMSUM", &[Byte("exclusive"), Byte("reverse")]),
    layout(103, "CALL_ONCE", &[Int("init_subgraph_index")]),
    layout(111, "VAR_HANDLE", &[Text("container"), Text("shared_name")]),
    layout(116, "GELU", &[Byte("approximate")]),
];

/// The fields of an operator's options that differ from their defaults.
///
/// A field that we do not know, or that belongs to another operator's table, gets a name that no import reads.
pub(super) fn given(operator: &Operator) -> Result<Vec<(String, Value)>> {
    let [(tag, table), (second_tag, second_table)] = operator.builtin_options()?;
    let layout = LAYOUTS.iter().find(|layout| layout.tag == tag);
    let other_operator = layout.and_then(|layout| {
        let mut operators = layout.operators.split(' ');
        operators.clone().next().filter(|_| operators.all(|name| name != operator.name))
    });
    let mut entries = Vec::new();
    for slot in table.present_slots() {
        let entry = match layout.and_then(|layout| layout.fields.get(slot)) {
            Some(field) => field.read(table, slot)?.map(|(name, value)| match other_operator {
                Some(other) => (format!("{name} of {other}"), value),
                None => (name.to_owned(), value),
            }),
            None => Some((format!("field {slot} of BuiltinOptions {tag}"), Value::Other)),
        };
        entries.extend(entry);
    }
    let second = second_table.present_slots().map(|slot| format!("field {slot} of BuiltinOptions2 {second_tag}"));
    let newer = operator.unknown_slots().map(|slot| format!("field {slot} of Operator"));
    entries.extend(second.chain(newer).map(|name| (name, Value::Other)));
    Ok(entries)
}

impl Field {
    /// Returns `None` for a default value, which a writer may either store or omit.
    fn read(self, table: Table, slot: usize) -> Result<Option<(&'static str, Value)>> {
        let number = |name, number: f64, default| (number != default).then_some((name, Value::Number(number)));
        Ok(match self {
            Byte(name) => number(name, table.get::<i8>(slot)?.into(), 0.0),
            Int(name) => number(name, table.get::<i32>(slot)?.into(), 0.0),
            Factor(name) => number(name, table.get::<i32>(slot)?.into(), 1.0),
            Float(name) => number(name, table.get::<f32>(slot)?.into(), 0.0),
            Ints(name) => Some(table.list(slot)?).filter(|list| !list.is_empty()).map(|list| (name, Value::List(list))),
            Text(name) => {
                Some(table.string(slot)?).filter(|text| !text.is_empty()).map(|text| (name, Value::Text(text)))
            }
            Bytes(name) => (!table.bytes(slot)?.is_empty()).then_some((name, Value::Other)),
            Harmless => None,
        })
    }
}
