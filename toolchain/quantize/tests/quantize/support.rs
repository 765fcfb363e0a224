//! Builds float graphs as importers do, and quantizes them with the interpreter.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_graph::formula::{Formula, Scalar, Source};
use tinsmith_graph::{
    Aggregate, Axis, Builder, Composite, Conv, Element, Finish, Graph, Location, ModelNode, Op, Tensor, TensorType,
    ValueId, Window,
};
use tinsmith_quantize::{Network, Noise, Quantized, Runner, Settings};
use tinsmith_reference::{Error, Interpreter};

pub fn float(shape: &[usize]) -> TensorType {
    TensorType::plain(Element::F32, shape)
}

fn uniform(random: &mut ChaCha8Rng, shape: &[usize], low: f32, high: f32) -> Tensor {
    Tensor::from_floats(float(shape), (0..shape.iter().product()).map(|_| random.random_range(low..high)))
}

pub struct Net {
    pub builder: Builder,
    random: ChaCha8Rng,
    layers: usize,
}

impl Net {
    /// The graph from one input of this shape to what `build` makes of it.
    pub fn of(shape: &[usize], build: impl FnOnce(&mut Self, ValueId) -> ValueId) -> Graph {
        let mut net = Self { builder: Builder::new(), random: ChaCha8Rng::seed_from_u64(1), layers: 0 };
        let input = net.builder.input(float(shape)).unwrap();
        let output = build(&mut net, input);
        net.builder.set_name(input, "in");
        net.builder.set_name(output, "out");
        net.builder.finish(vec![output]).unwrap()
    }

    /// Starts an operator of the model, which may be several nodes.
    pub fn layer(&mut self, kind: &str) -> &mut Self {
        let node = ModelNode::new(Location::Index { subgraph: None, index: self.layers }, kind);
        self.builder.set_origin(ModelNode { name: Some(format!("/net/{kind}").into()), ..node });
        self.layers += 1;
        self
    }

    pub fn source(&self, id: ValueId) -> Source {
        Source::new(id, self.builder.ty(id).clone())
    }

    pub fn constant(&mut self, shape: &[usize]) -> ValueId {
        self.builder.constant(uniform(&mut self.random, shape, -0.5, 0.5)).unwrap()
    }

    pub fn formula(&mut self, shape: &[usize], element: impl FnOnce(&[Scalar]) -> Scalar) -> ValueId {
        let (formula, operands) = Formula::new(&[element(&Scalar::indices(shape))], None);
        self.builder.apply(Op::Formula(formula), &operands, &float(shape)).unwrap()
    }

    /// The others broadcast to the first.
    pub fn map(&mut self, operands: &[ValueId], function: impl FnOnce(&[Scalar]) -> Scalar) -> ValueId {
        let sources: Vec<Source> = operands.iter().map(|&id| self.source(id)).collect();
        self.formula(&sources[0].ty.shape, |at| function(&Vec::from_iter(sources.iter().map(|each| each.read(at)))))
    }

    pub fn conv(&mut self, input: ValueId, channels: usize) -> ValueId {
        let axis = Axis { size: 3, pad_before: 1, pad_after: 1, ..Axis::POINT };
        let conv = Conv { window: Window { rows: axis, columns: axis }, groups: 1, finish: Finish::FLOAT };
        let depth = self.builder.ty(input).shape[3];
        let operands = [input, self.constant(&[channels, 3, 3, depth]), self.constant(&[channels])];
        self.layer("conv").builder.apply(Op::Conv(conv), &operands, &float(&[])).unwrap()
    }

    pub fn composite(&mut self, composite: Composite, input: ValueId) -> ValueId {
        self.builder.apply(Op::Composite(composite), &[input], &float(&[])).unwrap()
    }

    pub fn pool(&mut self, input: ValueId, window: &[Axis], aggregate: Aggregate) -> ValueId {
        self.composite(Composite::Pool { window: window.to_vec(), aggregate, bounds: Composite::UNBOUNDED }, input)
    }

    pub fn sum(&mut self, input: ValueId, axes: &[usize]) -> ValueId {
        self.composite(Composite::Reduce { axes: axes.to_vec(), aggregate: Aggregate::SUM }, input)
    }

    pub fn softmax(&mut self, input: ValueId, axis: usize) -> ValueId {
        self.layer("softmax").composite(Composite::Softmax { axes: vec![axis], beta: 1.0 }, input)
    }
}

pub struct Samples(pub Vec<Tensor>);

impl Samples {
    /// Their mean is not 0.
    pub fn of(graph: &Graph) -> Self {
        let (mut random, shape) = (ChaCha8Rng::seed_from_u64(2), &graph[graph.body.inputs[0]].ty.shape);
        Self((0..16).map(|_| uniform(&mut random, shape, -1.0, 2.0)).collect())
    }
}

impl Runner for Samples {
    type Error = Error;

    fn run(&self, graph: &Graph, observe: &mut dyn FnMut(&[Tensor])) -> Result<(), Error> {
        let mut interpreter = Interpreter::new(graph);
        self.0.chunks(1).try_for_each(|inputs| interpreter.run(inputs).map(|outputs| observe(&outputs)))
    }
}

pub fn settings(activations: Element) -> Settings {
    Settings { activations, ports: Element::F32, keep_float: Vec::new() }
}

pub fn quantize(graph: &Graph, settings: &Settings) -> (Quantized, Noise) {
    let (network, samples) = (Network::new(graph.clone()).unwrap(), Samples::of(graph));
    let statistics = network.calibrate(&samples).unwrap();
    let plan = network.plan(&statistics, settings).unwrap();
    (plan.quantize().unwrap(), plan.noise(&samples).unwrap())
}

/// The operators in order, but for reshapes.
pub fn operators(graph: &Graph) -> String {
    Vec::from_iter(graph.body.nodes.iter().filter(|node| node.op != Op::Reshape).map(|node| node.op.name())).join(" ")
}

/// Each float output of each sample.
pub fn outputs(graph: &Graph, samples: &Samples) -> Vec<f32> {
    let mut all = Vec::new();
    samples.run(graph, &mut |outputs| all.extend(outputs[0].floats())).unwrap();
    all
}

/// The signal-to-noise ratio of one graph's outputs against another's.
pub fn decibels(exact: &Graph, found: &Graph) -> f64 {
    let samples = Samples::of(exact);
    let [exact, found] = [exact, found].map(|graph| outputs(graph, &samples));
    let noise: f32 = exact.iter().zip(found).map(|(exact, found)| (exact - found).powi(2)).sum();
    (10.0 * (exact.iter().map(|x| x * x).sum::<f32>() / noise).log10()).into()
}
