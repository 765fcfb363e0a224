//! The table of supported operators.

mod control;
mod convolution;
mod einsum;
mod elementwise;
mod float64;
mod indexing;
mod linear;
mod movement;
mod normalize;
mod pool;
mod qlinear;
mod quantize;
mod ranking;
mod recurrent;
mod reduce;
mod resize;
mod rule;
mod shapes;
mod signal;
mod window;

use tinsmith_graph::formula::Scalar;

use self::elementwise::{binary, unary, with_alpha};
use self::rule::{Rule, tensor, value, values};
use super::proto;
use crate::compose::Reducer;
use crate::compose::functions::{elu, hard_sigmoid, leaky_relu, logistic, sign, softplus, softsign, thresholded_relu};

const ARITHMETIC: &[Rule] = &[
    value("Abs", |node| unary(node, Scalar::abs)),
    value("Add", elementwise::add),
    value("Atan", |node| unary(node, Scalar::atan)),
    value("Cast", elementwise::cast).since(6).untouched(),
    value("CastLike", elementwise::cast_like).untouched(),
    value("Ceil", |node| unary(node, Scalar::ceil)),
    value("Cos", |node| unary(node, Scalar::cos)),
    value("Div", |node| elementwise::divide(node, |a, b| a / b)).note("an integer divisor of 0 fails the run"),
    value("Erf", |node| unary(node, Scalar::erf)),
    value("Exp", |node| unary(node, Scalar::exp)),
    value("Floor", |node| unary(node, Scalar::floor)),
    value("Log", |node| unary(node, Scalar::log)),
    value("Max", |node| elementwise::extreme(node, |a, b| a.max(b))),
    value("Mean", elementwise::mean),
    value("Min", |node| elementwise::extreme(node, |a, b| a.min(b))),
    value("Mod", elementwise::modulo).note("an integer divisor of 0 fails the run"),
    value("Mul", elementwise::mul),
    value("Neg", |node| unary(node, |x| -x)),
    value("Pow", elementwise::pow),
    value("Reciprocal", |node| unary(node, |x| Scalar::float(1.0) / x)),
    value("Round", |node| unary(node, Scalar::round_even)),
    value("Sign", |node| unary(node, sign)),
    value("Sin", |node| unary(node, Scalar::sin)),
    value("Sqrt", |node| unary(node, Scalar::sqrt)),
    value("Sub", elementwise::sub),
    value("Sum", elementwise::sum),
];

const LOGIC: &[Rule] = &[
    value("And", |node| binary(node, |a, b| a & b)),
    value("Equal", |node| binary(node, |a, b| a.equals(b))),
    value("Greater", |node| binary(node, |a, b| a.greater_than(b))),
    value("GreaterOrEqual", |node| binary(node, |a, b| a.at_least(b))),
    value("IsInf", elementwise::is_inf),
    value("IsNaN", |node| unary(node, |x| x.differs_from(x))),
    value("Less", |node| binary(node, |a, b| a.less_than(b))),
    value("LessOrEqual", |node| binary(node, |a, b| a.at_most(b))),
    value("Not", |node| unary(node, |x| !x)),
    value("Or", |node| binary(node, |a, b| a | b)),
    value("Where", elementwise::select).untouched(),
    value("Xor", |node| binary(node, |a, b| a ^ b)),
];

const ACTIVATIONS: &[Rule] = &[
    value("Celu", |node| with_alpha(node, 1.0, |x, alpha| x.max(0) + ((x / alpha).expm1() * alpha).min(0))),
    value("Clip", elementwise::clip),
    value("Elu", |node| with_alpha(node, 1.0, elu)),
    value("Gelu", elementwise::gelu),
    value("HardSigmoid", elementwise::hard_sigmoid),
    value("HardSwish", |node| unary(node, |x| x * hard_sigmoid(x, 1.0 / 6.0, 0.5))),
    value("LeakyRelu", elementwise::leaky_relu),
    tensor("LogSoftmax", reduce::log_softmax),
    value("Mish", |node| unary(node, |x| x * softplus(x).tanh())),
    value("PRelu", |node| binary(node, leaky_relu)).since(7),
    value("Relu", elementwise::relu),
    value("Selu", elementwise::selu).since(6),
    value("Sigmoid", elementwise::sigmoid),
    tensor("Softmax", reduce::softmax),
    value("Softplus", |node| unary(node, softplus)),
    value("Softsign", |node| unary(node, softsign)),
    value("Swish", |node| with_alpha(node, 1.0, |x, alpha| x * logistic(&(x * alpha)))),
    value("Tanh", |node| unary(node, Scalar::tanh)),
    value("ThresholdedRelu", |node| with_alpha(node, 1.0, thresholded_relu)),
];

const LAYERS: &[Rule] = &[
    tensor("AveragePool", pool::average_pool)
        .note("no `count_include_pad` if `ceil_mode` takes a window past the padding, since runtimes differ on that"),
    tensor("Conv", convolution::conv),
    tensor("ConvTranspose", convolution::conv_transpose),
    values("Dropout", elementwise::dropout).untouched().note("not in training mode"),
    tensor("Einsum", einsum::einsum),
    tensor("Gemm", linear::gemm),
    tensor("GlobalAveragePool", pool::global_average_pool),
    value("GlobalMaxPool", pool::global_max_pool).moves(),
    values("GRU", recurrent::gru).since(3),
    values("LSTM", recurrent::lstm),
    tensor("MatMul", linear::matmul),
    values("MaxPool", pool::max_pool),
    values("RNN", recurrent::rnn),
];

const NORMALISATION: &[Rule] = &[
    tensor("BatchNormalization", normalize::batch).note("not in training mode"),
    tensor("GroupNormalization", normalize::group),
    tensor("InstanceNormalization", normalize::instance),
    values("LayerNormalization", normalize::layer).with_float32_statistics(),
    tensor("LpNormalization", normalize::lp),
    tensor("LRN", normalize::local_response),
    tensor("RMSNormalization", normalize::root_mean_square),
];

const REDUCTIONS: &[Rule] = &[
    tensor("ArgMax", |node| reduce::position(node, |a, b| a.greater_than(b))),
    tensor("ArgMin", |node| reduce::position(node, |a, b| a.less_than(b))),
    tensor("CumSum", reduce::cumulative_sum),
    value("NonMaxSuppression", ranking::non_max_suppression)
        .note("the result has a row for every box that `max_output_boxes_per_class` allows; unused rows come last and hold -1"),
    value("ReduceL1", |node| reduce::reduce(node, Scalar::abs, Reducer::Sum)),
    value("ReduceL2", reduce::euclidean_norm),
    value("ReduceLogSum", reduce::log_sum),
    tensor("ReduceLogSumExp", reduce::log_sum_exp),
    value("ReduceMax", |node| reduce::plain(node, Reducer::Max)),
    tensor("ReduceMean", reduce::mean),
    value("ReduceMin", |node| reduce::plain(node, Reducer::Min)),
    value("ReduceProd", |node| reduce::plain(node, Reducer::Product)),
    value("ReduceSum", |node| reduce::plain(node, Reducer::Sum)),
    value("ReduceSumSquare", |node| reduce::reduce(node, |x| x * x, Reducer::Sum)),
    values("TopK", ranking::top_k).note("the result is always sorted"),
];

const SHAPES: &[Rule] = &[
    value("Constant", shapes::constant).untouched(),
    value("ConstantOfShape", shapes::constant_of_shape).untouched(),
    value("Flatten", shapes::flatten).moves(),
    value("Identity", |node| node.value(0)).untouched(),
    value("Range", shapes::range).untouched(),
    value("Reshape", shapes::reshape).moves(),
    value("Shape", shapes::shape).untouched(),
    value("Size", shapes::size).untouched(),
    value("Squeeze", shapes::squeeze).moves(),
    value("Unsqueeze", shapes::unsqueeze).moves(),
];

const MOVEMENT: &[Rule] = &[
    value("Concat", movement::concat).untouched(),
    tensor("DepthToSpace", movement::depth_to_space).moves(),
    value("Expand", movement::expand).moves(),
    value("Pad", movement::pad).since(2),
    value("Resize", resize::resize),
    value("Slice", movement::slice).moves(),
    tensor("SpaceToDepth", movement::space_to_depth).moves(),
    values("Split", movement::split).moves(),
    value("Tile", movement::tile).since(6).moves(),
    value("Transpose", movement::transpose).moves(),
    tensor("Trilu", movement::trilu),
    value("Upsample", resize::resize).since(7),
];

const INDEXING: &[Rule] = &[
    value("Gather", indexing::gather).moves(),
    tensor("GatherElements", indexing::gather_elements).moves(),
    tensor("GatherND", indexing::gather_nd).moves(),
    tensor("OneHot", indexing::one_hot).untouched(),
    tensor("Scatter", indexing::scatter_elements),
    tensor("ScatterElements", indexing::scatter_elements),
    tensor("ScatterND", indexing::scatter_nd),
];

const SIGNALS: &[Rule] = &[tensor("DFT", signal::dft), tensor("STFT", signal::stft)];

const CONTROL: &[Rule] = &[
    values("If", control::branch)
        .untouched()
        .note("unless the condition is known at compile time, both branches give the same shapes"),
    values("Loop", control::repeat)
        .untouched()
        .note("carried values keep their shapes, and scan outputs need a fixed trip count"),
    values("Scan", control::scan).untouched(),
];

const QUANTIZATION: &[Rule] = &[
    tensor("ConvInteger", qlinear::conv_integer),
    value("DequantizeLinear", quantize::dequantize_linear).untouched(),
    values("DynamicQuantizeLinear", quantize::dynamic_quantize_linear),
    tensor("MatMulInteger", qlinear::matmul_integer),
    value("QLinearConv", qlinear::conv),
    value("QLinearMatMul", qlinear::matmul),
    value("QuantizeLinear", quantize::quantize_linear).untouched(),
];

const MICROSOFT: &[Rule] = &[
    value("com.microsoft.DequantizeLinear", quantize::dequantize_linear).untouched(),
    value("com.microsoft.QGemm", qlinear::gemm),
    value("com.microsoft.QLinearAdd", |node| qlinear::of(node, 2, elementwise::add)),
    value("com.microsoft.QLinearAveragePool", |node| qlinear::pool(node, pool::average_pool)),
    value("com.microsoft.QLinearConcat", qlinear::concat),
    value("com.microsoft.QLinearGlobalAveragePool", |node| qlinear::pool(node, pool::global_average_pool)),
    value("com.microsoft.QLinearLeakyRelu", |node| qlinear::of(node, 1, elementwise::leaky_relu)),
    value("com.microsoft.QLinearMul", |node| qlinear::of(node, 2, elementwise::mul)),
    value("com.microsoft.QLinearReduceMean", |node| qlinear::of(node, 1, reduce::mean)),
    value("com.microsoft.QLinearSigmoid", |node| qlinear::of(node, 1, elementwise::sigmoid)),
    value("com.microsoft.QLinearSoftmax", qlinear::softmax),
    value("com.microsoft.QLinearWhere", qlinear::select),
    value("com.microsoft.QuantizeLinear", quantize::quantize_linear).untouched(),
];

const FAMILIES: &[(&str, &[Rule])] = &[
    ("Arithmetic", ARITHMETIC),
    ("Logic", LOGIC),
    ("Activations", ACTIVATIONS),
    ("Layers", LAYERS),
    ("Normalisation", NORMALISATION),
    ("Reductions", REDUCTIONS),
    ("Shapes", SHAPES),
    ("Movement", MOVEMENT),
    ("Indexing", INDEXING),
    ("Signals", SIGNALS),
    ("Control flow", CONTROL),
    ("Quantization", QUANTIZATION),
    ("Domain `com.microsoft`", MICROSOFT),
];

pub(super) fn rules() -> impl Iterator<Item = &'static Rule> {
    FAMILIES.iter().flat_map(|family| family.1)
}

pub(super) fn find(node: &proto::Node) -> Option<&'static Rule> {
    let name = node.full_name();
    rules().find(|rule| rule.name == name)
}

/// The table for the manual, in Markdown.
pub(crate) fn manual() -> String {
    let name = |rule: &Rule| format!("`{}`", rule.name.trim_start_matches("com.microsoft."));
    let row = |(family, rules): &(&str, &[Rule])| {
        let notes =
            rules.iter().filter(|rule| !rule.note.is_empty()).map(|rule| format!("{}: {}.", name(rule), rule.note));
        let [names, notes] = [Vec::from_iter(rules.iter().map(name)).join(", "), Vec::from_iter(notes).join(" ")];
        format!("| {family} | {names} | {notes} |\n")
    };
    ["| Family | Operators | Notes |\n|---|---|---|\n".to_owned()].into_iter().chain(FAMILIES.iter().map(row)).collect()
}
