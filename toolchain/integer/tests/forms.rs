//! Each integer form against the float operator that it stands for.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_compose::Composer;
use tinsmith_graph::Element::{F32, I8, I16};
use tinsmith_graph::{Aggregate, Axis, Clamp, Composite, Element, Graph, Op, Resize, Rounding, Tensor, TensorType};
use tinsmith_integer::Destination;
use tinsmith_reference::{FOLDER, Interpreter, evaluate};

const HALVING: Axis = Axis { size: 2, stride: 2, ..Axis::POINT };
const PADDED: Axis = Axis { size: 3, pad_before: 1, pad_after: 1, ..Axis::POINT };

fn form(composite: &Composite, input: &TensorType, to: Destination) -> Option<Graph> {
    let mut composer: Composer = Composer::new(FOLDER);
    let input = composer.input(input.clone()).unwrap();
    let output = tinsmith_integer::composite(&mut composer, composite, input, to).unwrap()?;
    Some(composer.finish(vec![output]).unwrap())
}

fn operators(graph: &Graph) -> String {
    Vec::from_iter(graph.body.nodes.iter().filter(|node| node.op != Op::Reshape).map(|node| node.op.name())).join(" ")
}

/// Each result of the form, with the real number of steps that it stands for.
fn results(random: &mut ChaCha8Rng, composite: &Composite, graph: &Graph, to: Destination) -> Vec<(i64, f32)> {
    let ty = &graph[graph.body.inputs[0]].ty;
    let Clamp { min, max } = Clamp::of(ty.element);
    let input = Tensor::from_integers(ty.clone(), (0..ty.element_count()).map(|_| random.random_range(min..=max)));
    let found = Interpreter::new(graph).run(std::slice::from_ref(&input)).unwrap().remove(0);
    assert!(to.has_quantization_of(&found.ty), "{graph}");
    let reals = evaluate(&Op::Dequantize, &[input], &TensorType::plain(F32, &ty.shape[..]));
    let exact = evaluate(&Op::Composite(composite.clone()), &[reals], &TensorType::plain(F32, &found.ty.shape[..]));
    assert_eq!(exact.ty.shape, found.ty.shape);
    let steps = |real: f32| (real / to.scale + to.zero_point as f32).clamp(to.clamp.min as f32, to.clamp.max as f32);
    found.integers().zip(exact.floats().map(steps)).collect()
}

fn pool(axis: Axis, aggregate: Aggregate) -> Composite {
    Composite::Pool { window: vec![Axis::POINT, axis, axis, Axis::POINT], aggregate, bounds: Composite::UNBOUNDED }
}

fn random_composite(random: &mut ChaCha8Rng, shape: &[usize]) -> Composite {
    let aggregates = [Aggregate::Mean, Aggregate::Max, Aggregate::Maximum, Aggregate::Sum { divisor: 4.0 }];
    let (aggregate, axes) =
        (*aggregates.choose(random).unwrap(), Vec::from_iter((0..shape.len()).filter(|_| random.random_bool(0.4))));
    let spread = Axis { size: 2, dilation: 2, ..Axis::POINT };
    match random.random_range(0..8) {
        0 => Composite::Softmax { axes, beta: 1.5 },
        1 => Composite::Resize(Resize::Nearest(axes.iter().map(|&axis| (axis, vec![1, 0, 0, 2])).collect())),
        2 | 3 => Composite::Reduce { axes, aggregate },
        _ => {
            let bounds = if random.random_bool(0.3) { [0.0, 1.5] } else { Composite::UNBOUNDED };
            let mut window = vec![Axis::POINT; shape.len()];
            axes.iter().for_each(|&axis| window[axis] = *[HALVING, PADDED, spread].choose(random).unwrap());
            Composite::Pool { window, aggregate, bounds }
        }
    }
}

fn random_type(random: &mut ChaCha8Rng, element: Element, shape: &[usize]) -> TensorType {
    match element {
        I8 => TensorType::quantized(I8, shape, random.random_range(0.01..0.04), random.random_range(-128..128)),
        _ => TensorType::quantized(I16, shape, random.random_range(0.5e-4..2e-4), 0),
    }
}

#[test]
fn every_form_is_within_rounding_of_its_operator() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..2000 {
        let shape = Vec::from_iter((0..random.random_range(1..=4)).map(|_| random.random_range(3..6)));
        let (composite, element) = (random_composite(&mut random, &shape), *[I8, I8, I16].choose(&mut random).unwrap());
        let input = random_type(&mut random, element, &shape);
        let cheapest = tinsmith_integer::cheapest_result(&composite, &input).filter(|_| random.random_bool(0.5));
        let rounding = *[Rounding::Once, Rounding::Twice].choose(&mut random).unwrap();
        let to = Destination::new(&cheapest.unwrap_or_else(|| random_type(&mut random, element, &[])), rounding);
        let graph = form(&composite, &input, to);
        assert_eq!(graph.is_some(), tinsmith_integer::has_form(&composite, element), "{composite:?} of {input}");
        let Some(graph) = graph else { continue };
        let tolerance = if rounding == Rounding::Once { 0.55 } else { 0.8 };
        for (found, exact) in results(&mut random, &composite, &graph, to) {
            assert!((found as f32 - exact).abs() < tolerance, "{found} is not {exact} in {composite:?}:\n{graph}");
        }
    }
}

#[test]
fn both_roundings_take_the_tuned_kernels() {
    let input = TensorType::quantized(I8, [1, 6, 6, 4], 0.5, 3);
    let other = TensorType::quantized(I8, [], 0.3, -7);
    let mean = Composite::Reduce { axes: vec![1, 2], aggregate: Aggregate::Mean };
    for (composite, output, expected) in [
        (pool(HALVING, Aggregate::Mean), &input, ["average_pool", "even_average_pool"]),
        (pool(HALVING, Aggregate::Sum { divisor: 4.0 }), &input, ["average_pool", "even_average_pool"]),
        (pool(PADDED, Aggregate::Mean), &input, ["average_pool", "even_average_pool"]),
        (pool(PADDED, Aggregate::Sum { divisor: 9.0 }), &input, ["sum_pool"; 2]),
        (pool(HALVING, Aggregate::Mean), &other, ["sum_pool"; 2]),
        (pool(PADDED, Aggregate::Max), &input, ["max_pool"; 2]),
        (mean, &other, ["sum"; 2]),
    ] {
        let found = [Rounding::Twice, Rounding::Once]
            .map(|rounding| operators(&form(&composite, &input, Destination::new(output, rounding)).unwrap()));
        assert_eq!(found, expected, "{composite:?}");
    }
}

#[test]
fn one_rounding_sends_halves_to_even() {
    let input = TensorType::quantized(I8, [1, 16, 16, 4], 0.5, 3);
    let (composite, to) = (pool(HALVING, Aggregate::Mean), Destination::new(&input, Rounding::Once));
    let graph = form(&composite, &input, to).unwrap();
    for (found, exact) in results(&mut ChaCha8Rng::seed_from_u64(2), &composite, &graph, to) {
        assert_eq!((found - 3) as f32, (exact - 3.0).round_ties_even());
    }
}

#[test]
fn a_softmax_too_long_for_the_kernel_has_no_form() {
    let softmax = Composite::Softmax { axes: vec![0], beta: 1.0 };
    let has_form = |len: usize| {
        let input = TensorType::quantized(I8, [len], 0.1, 0);
        let to = Destination::new(&tinsmith_integer::cheapest_result(&softmax, &input).unwrap(), Rounding::Once);
        form(&softmax, &input, to).is_some()
    };
    assert_eq!([4095, 4096].map(has_form), [true, false]);
}

#[test]
fn a_sum_too_long_for_32_bits_does_not_wrap() {
    let input = TensorType::quantized(I16, [200_000], 1e-4, 0);
    let mean = Composite::Reduce { axes: vec![0], aggregate: Aggregate::Mean };
    let graph = form(&mean, &input, Destination::new(&input, Rounding::Twice)).unwrap();
    let found = Interpreter::new(&graph).run(&[Tensor::from_integers(input, vec![-32_000; 200_000])]).unwrap();
    assert_eq!(found[0].word(0), -32_000);
}
