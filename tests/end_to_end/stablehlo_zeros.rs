//! StableHLO's rules for the sign of a zero and for NaN hold wherever a result is computed.

use tinsmith::{Model, Options, Precision, QuantizeOptions, Quantizer, Samples, Target, internal};
use tinsmith_board::{Board, RunOptions};
use tinsmith_graph::{Element, Finish, Graph, Tensor, TensorType};
use tinsmith_reference::Interpreter;

use crate::support::{Workspace, joined};

const NUMBERS: [f32; 8] = [-0.0, 0.0, 1.0, -1.0, -0.25, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

fn maximum(a: f32, b: f32) -> f32 {
    if a.is_nan() || b.is_nan() { f32::NAN } else { std::cmp::max_by(a, b, f32::total_cmp) }
}

fn minimum(a: f32, b: f32) -> f32 {
    -maximum(-a, -b)
}

/// How to compute an output from `%x` and `%y`, and what the specification gives for each pair of their elements.
type Case = (String, fn(f32, f32) -> f32);

/// `V` is the type of `%x` and `%y`, `P` that of `%pairs`, which has them side by side, and `S` that of a scalar.
fn cases() -> Vec<Case> {
    let plain = |text: &str| format!("stablehlo.{text} : V");
    let reduce = |name: &str, initial: &str| {
        format!(
            "stablehlo.reduce(%pairs init: {initial}) applies stablehlo.{name} across dimensions = [1] : (P, S) -> V"
        )
    };
    let window = |name: &str, initial: &str| {
        format!(
            r#""stablehlo.reduce_window"(%flat, {initial}) <{{window_dimensions = array<i64: 2>, window_strides = array<i64: 2>}}> ({{
                ^bb0(%a: S, %b: S):
                %c = stablehlo.{name} %a, %b : S
                stablehlo.return %c : S
            }}) : (tensor<128xf32>, S) -> V"#
        )
    };
    vec![
        (plain("maximum %x, %y"), maximum),
        (plain("minimum %x, %y"), minimum),
        (plain("maximum %x, %plus"), |x, _| maximum(x, 0.0)),
        (plain("maximum %plus, %x"), |x, _| maximum(x, 0.0)),
        (plain("maximum %minus, %x"), |x, _| maximum(x, -0.0)),
        (plain("minimum %x, %minus"), |x, _| minimum(x, -0.0)),
        (plain("minimum %minus, %x"), |x, _| minimum(x, -0.0)),
        (plain("minimum %plus, %x"), |x, _| minimum(x, 0.0)),
        (plain("clamp %plus, %x, %y"), |x, y| minimum(maximum(x, 0.0), y)),
        (plain("clamp %y, %x, %minus"), |x, y| minimum(maximum(x, y), -0.0)),
        (reduce("maximum", "%lowest"), maximum),
        (reduce("minimum", "%highest"), minimum),
        (reduce("maximum", "%minus_zero"), |x, y| maximum(maximum(x, y), -0.0)),
        (reduce("add", "%minus_zero"), |x, y| x + y),
        (window("maximum", "%lowest"), maximum),
        (window("minimum", "%highest"), minimum),
        (plain("add %x, %plus"), |x, _| x + 0.0),
        (plain("subtract %plus, %x"), |x, _| 0.0 - x),
        (plain("multiply %x, %plus"), |x, _| x * 0.0),
        (plain("remainder %x, %y"), |x, y| x % y),
        (plain("negate %x"), |x, _| -x),
        (plain("abs %x"), |x, _| x.abs()),
        (plain("sign %x"), |x, _| if x == 0.0 { x } else { x.signum() }),
        (plain("ceil %x"), |x, _| x.ceil()),
        (plain("floor %x"), |x, _| x.floor()),
        (plain("round_nearest_afz %x"), |x, _| x.round()),
        (plain("round_nearest_even %x"), |x, _| x.round_ties_even()),
        (plain("sqrt %x"), |x, _| x.sqrt()),
        ("stablehlo.convert %half : (tensor<64xf16>) -> V".to_owned(), |x, _| x),
        ("stablehlo.convert %precedes : (tensor<64xi1>) -> V".to_owned(), |x, y| x.total_cmp(&y).is_lt().into()),
        ("stablehlo.reshape %top : (tensor<64x1xf32>) -> V".to_owned(), |x, y| std::cmp::max_by(x, y, f32::total_cmp)),
    ]
}

/// The two operands together hold every pair of [`NUMBERS`].
fn operands() -> [Tensor; 2] {
    [8, 1].map(|step| {
        Tensor::from_floats(TensorType::plain(Element::F32, [64]), (0..64).map(|at| NUMBERS[at / step % 8]))
    })
}

fn module(has_constant_operands: bool) -> Model {
    let (arguments, constants) = if has_constant_operands {
        let dense = |x: Tensor| Vec::from_iter(x.words().map(|word| format!("{:#010x}", word as u32))).join(", ");
        let [x, y] = operands().map(dense);
        ("%unused: V", format!("%x = stablehlo.constant dense<[{x}]> : V\n%y = stablehlo.constant dense<[{y}]> : V"))
    } else {
        ("%x: V, %y: V", String::new())
    };
    let cases = cases();
    let lines: String = cases.iter().enumerate().map(|(at, (text, _))| format!("%{at} = {text}\n")).collect();
    let names = Vec::from_iter((0..cases.len()).map(|at| format!("%{at}"))).join(", ");
    let types = vec!["V"; cases.len()].join(", ");
    read(&format!(
        "func.func @main({arguments}) -> ({types}) {{
          {constants}
          %plus = stablehlo.constant dense<0.0> : V
          %minus = stablehlo.constant dense<-0.0> : V
          %minus_zero = stablehlo.constant dense<-0.0> : S
          %lowest = stablehlo.constant dense<0xff800000> : S
          %highest = stablehlo.constant dense<0x7f800000> : S
          %left = stablehlo.reshape %x : (V) -> tensor<64x1xf32>
          %right = stablehlo.reshape %y : (V) -> tensor<64x1xf32>
          %pairs = stablehlo.concatenate %left, %right, dim = 1 : (tensor<64x1xf32>, tensor<64x1xf32>) -> P
          %flat = stablehlo.reshape %pairs : (P) -> tensor<128xf32>
          %half = stablehlo.convert %x : (V) -> tensor<64xf16>
          %precedes = stablehlo.compare LT, %x, %y, TOTALORDER : (V, V) -> tensor<64xi1>
          %top, %place = chlo.top_k(%pairs, k = 1) : P -> (tensor<64x1xf32>, tensor<64x1xi32>)
          {lines}
          return {names} : {types}
        }}"
    ))
}

fn read(text: &str) -> Model {
    let text = text.replace('V', "tensor<64xf32>").replace('P', "tensor<64x2xf32>").replace('S', "tensor<f32>");
    let workspace = Workspace::new();
    workspace.write("zeros.mlir", text);
    Model::read(workspace.path("zeros.mlir")).unwrap()
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    Tensor { ty: TensorType::plain(Element::F32, [bytes.len() / 4]), data: bytes.into() }.floats().collect()
}

fn check(place: &str, outputs: &[Vec<u8>]) {
    let ([x, y], cases) = (operands(), cases());
    assert_eq!(outputs.len(), cases.len());
    for ((text, meaning), output) in cases.into_iter().zip(outputs) {
        for ((x, y), got) in x.floats().zip(y.floats()).zip(floats(output)) {
            let expected = meaning(x, y);
            let is_same = got.to_bits() == expected.to_bits() || (got.is_nan() && expected.is_nan());
            assert!(is_same, "{place}: {text} of {x:?} and {y:?} is {got:?}, not {expected:?}");
        }
    }
}

fn interpret(graph: &Graph, inputs: &[Tensor]) -> Vec<Vec<u8>> {
    Interpreter::new(graph).run(inputs).unwrap().iter().map(|output| output.data.to_vec()).collect()
}

fn run_on(board: &str, model: &Model, inputs: &[Tensor]) -> Vec<Vec<u8>> {
    let board = Board::find(board).unwrap();
    let bundle = tinsmith::compile(model, &Target::find(&board.target).unwrap(), &Options::default()).unwrap();
    internal::link(&bundle, &board).unwrap().run(&[joined(inputs)], &RunOptions::default()).unwrap().remove(0).outputs
}

/// There is one board for each way of computing floats.
const BOARDS: [&str; 7] =
    ["host", "mps2-an385", "mps2-an386", "mps3-an547", "virt-cortex-a53", "virt-rv32imafc", "virt-rv32gcv"];

#[test]
fn in_the_interpreter() {
    check("the interpreter", &interpret(internal::graph(&module(false)), &operands()));
}

#[test]
fn when_constants_are_folded() {
    check("folding", &interpret(internal::graph(&module(true)), &operands()[..1]));
}

#[test]
fn in_compiled_code() {
    let model = module(false);
    BOARDS.into_iter().for_each(|board| check(board, &run_on(board, &model, &operands())));
}

#[test]
fn a_relu_that_a_layer_takes_over_gives_no_negative_zero() {
    // Every product is -0, and the factor makes the bias -0 too.
    let model = read(
        "func.func @main(%x: V) -> V {
          %weights = stablehlo.constant dense<1.0> : tensor<64x64xf32>
          %factor = stablehlo.constant dense<-1.0> : V
          %zero = stablehlo.constant dense<0.0> : V
          %0 = stablehlo.dot_general %x, %weights, contracting_dims = [0] x [0] : (V, tensor<64x64xf32>) -> V
          %1 = stablehlo.multiply %0, %factor : V
          %2 = stablehlo.maximum %1, %zero : V
          return %2 : V
        }",
    );
    let optimized = tinsmith_optimize::optimize(internal::graph(&model).clone());
    let relu = Finish::Float { min: 0.0, max: f32::INFINITY };
    assert!(optimized.body.nodes.iter().any(|node| node.op.finish() == Some(&relu)), "{optimized}");
    let zeros = [Tensor::from_floats(TensorType::plain(Element::F32, [64]), [0.0; 64])];
    assert_eq!(interpret(&optimized, &zeros), [[0; 256]]);
    BOARDS.into_iter().for_each(|board| assert_eq!(run_on(board, &model, &zeros), [[0; 256]], "{board}"));
}

#[test]
fn the_quantizer_sees_through_the_care_for_zeros() {
    let model = read(
        "func.func @main(%x: V) -> V {
          %weights = stablehlo.constant dense<0.01> : tensor<64x64xf32>
          %plus = stablehlo.constant dense<0.0> : V
          %minus = stablehlo.constant dense<-0.0> : V
          %0 = stablehlo.dot_general %x, %weights, contracting_dims = [0] x [0] : (V, tensor<64x64xf32>) -> V
          %1 = stablehlo.maximum %0, %x : V
          %2 = stablehlo.maximum %1, %plus : V
          %3 = stablehlo.minimum %x, %minus : V
          %4 = stablehlo.minimum %2, %3 : V
          return %4 : V
        }",
    );
    let sample = Tensor::from_floats(
        TensorType::plain(Element::F32, [8, 64]),
        (0..8_i16).flat_map(|turn| (0..64).map(move |at| f32::from((at + 9 * turn) % 64 - 32))),
    );
    let quantizer = Quantizer::new(&model).unwrap();
    let ranges = quantizer.calibrate(&Samples::new(&model, sample.data.chunks(256)).unwrap()).unwrap();
    let mut options = QuantizeOptions::default();
    options.precision = Precision::Int8;
    assert_eq!(quantizer.quantize(&ranges, &options).unwrap().float_layers, []);
}
