//! Quantizes graphs with the interpreter, for a made-up target, and measures them on fresh samples.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_graph::{Element, Graph, Node, Op, Tensor, TensorType};
use tinsmith_quantize::{Calibration, Error, Host, Network, Precision, Program, Quantized, Reason, Settings, Stage};
use tinsmith_reference::{Interpreter, expanded, likely_runs};
pub use tinsmith_testkit::FloatNetwork as Net;

pub type Samples = Vec<Vec<Tensor>>;

pub fn float(shape: &[usize]) -> TensorType {
    TensorType::plain(Element::F32, shape)
}

/// On this target, a node takes longer the wider its numbers are.
pub struct Toy;

impl Host for Toy {
    fn load<'g>(&self, graph: &'g Graph, _: usize) -> Result<Box<dyn Program + 'g>, Error> {
        Ok(Box::new(Interpreter::new(graph)))
    }

    fn cycles(&self, graph: Graph) -> f64 {
        fn total(graph: &Graph, nodes: &[Node]) -> f64 {
            let own = |node: &Node| {
                let bytes = |at: usize| node.inputs.get(at).map_or(0, |&id| graph[id].ty.element.bytes()) as f64;
                let results = || graph[node.outputs[0]].ty.element_count() as f64;
                let inner: f64 = node.op.regions().into_iter().map(|region| total(graph, &region.nodes)).sum();
                match node.op {
                    Op::Reshape | Op::ReadState(_) | Op::WriteState(_) | Op::Require(_) => 0.0,
                    Op::If { .. } | Op::While { .. } => likely_runs(graph, node) * inner,
                    Op::Conv(_) | Op::MatMul(_) => bytes(0) * graph.node_macs(node) as f64,
                    Op::Formula(ref formula) if formula.loop_count() > 0 => results() * formula.work() as f64,
                    _ => results() * 2.0 * bytes(0),
                }
            };
            nodes.iter().map(own).sum()
        }
        let graph = expanded(&graph);
        total(&graph, &graph.body.nodes)
    }

    fn progress(&self, _: Stage, _: usize, _: usize) {}
}

/// `element` is given the sample's index, the element's position and a number from -1 to 1.
pub fn samples_with(graph: &Graph, seed: u64, element: impl Fn(usize, usize, f32) -> f32) -> Samples {
    let (mut random, ty) = (ChaCha8Rng::seed_from_u64(seed), &graph[graph.body.inputs[0]].ty);
    let mut sample = |index| {
        let numbers = (0..ty.element_count()).map(|at| element(index, at, random.random_range(-1.0..1.0)));
        vec![Tensor::from_floats(ty.clone(), numbers)]
    };
    (0..48).map(&mut sample).collect()
}

/// Their mean is not 0.
pub fn samples(graph: &Graph) -> Samples {
    samples_with(graph, 2, |_, _, x| 0.5 + 1.5 * x)
}

/// Forces a precision, and accepts any noise.
pub fn forced(activations: Element) -> Settings {
    Settings { activations: Some(activations), min_snr: Some(-100.0), ..Settings::default() }
}

pub fn calibrate(graph: &Graph, samples: &Samples, settings: &Settings) -> Result<(Network, Calibration), Error> {
    let network = Network::new(graph.clone())?;
    let calibration = network.calibrate(samples, settings, &Toy)?;
    Ok((network, calibration))
}

pub fn quantize_on(graph: &Graph, samples: &Samples, settings: &Settings) -> Result<Quantized, Error> {
    let (network, calibration) = calibrate(graph, samples, settings)?;
    network.quantize(&calibration, settings)
}

pub fn quantize(graph: &Graph, settings: &Settings) -> Quantized {
    quantize_on(graph, &samples(graph), settings).unwrap()
}

/// The layers that stay in float.
pub fn floats(quantized: &Quantized) -> Vec<(&str, Reason)> {
    let floats = quantized.report.raised.iter().filter(|raised| raised.precision == Precision::Float);
    floats.map(|raised| (raised.layer.as_str(), raised.reason)).collect()
}

/// The operators in order, but for reshapes. A formula between floats and integers is named for that.
pub fn operators(graph: &Graph) -> String {
    let name = |node: &Node| {
        let is_float = |id| graph[id].constant.is_none() && graph[id].ty.element == Element::F32;
        match (&node.op, node.inputs.iter().copied().any(is_float), node.outputs.iter().copied().any(is_float)) {
            (Op::Formula(_), true, false) => "quantize",
            (Op::Formula(_), false, true) => "dequantize",
            (op, ..) => op.name(),
        }
    };
    Vec::from_iter(graph.body.nodes.iter().filter(|node| node.op != Op::Reshape).map(name)).join(" ")
}

/// The first output of each sample.
pub fn outputs(graph: &Graph, samples: &Samples) -> Vec<Vec<f32>> {
    let mut interpreter = Interpreter::new(graph);
    samples.iter().map(|sample| tinsmith_quantize::reals(&interpreter.run(sample).unwrap()[0])).collect()
}

fn distance(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2)).sum()
}

/// The size of one graph's outputs against another's error, on a typical one of the [`samples`].
pub fn decibels(exact: &Graph, found: &Graph) -> f64 {
    let samples = samples(exact);
    let [exact, found] = [exact, found].map(|graph| outputs(graph, &samples));
    // The median leaves out the few held-out samples that are clipped.
    let mut noise = Vec::from_iter(exact.iter().zip(&found).map(|(exact, found)| distance(exact, found)));
    noise.sort_by(f64::total_cmp);
    let signal = exact.iter().map(|all| distance(all, &vec![0.0; all.len()])).sum::<f64>() / exact.len() as f64;
    10.0 * (signal / noise[noise.len() / 2]).log10()
}

/// The variation of some elements of one graph's outputs against another's error.
pub fn snr(exact: &Graph, found: &Graph, samples: &Samples, elements: impl Fn(usize) -> bool) -> f64 {
    let picked = |all: Vec<f32>| Vec::from_iter((0..all.len()).filter(|&at| elements(at)).map(|at| all[at]));
    let [exact, found] = [exact, found].map(|graph| Vec::from_iter(outputs(graph, samples).into_iter().map(picked)));
    let mean = |at: usize| (exact.iter().map(|all| f64::from(all[at])).sum::<f64>() / exact.len() as f64) as f32;
    let means = Vec::from_iter((0..exact[0].len()).map(mean));
    let noise: f64 = exact.iter().zip(&found).map(|(exact, found)| distance(exact, found)).sum();
    10.0 * (exact.iter().map(|all| distance(all, &means)).sum::<f64>() / noise).log10()
}
