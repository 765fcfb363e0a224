//! Builds graphs a node for each operator, as an importer does, and checks what recognition makes of them.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use tinsmith_compose::Composer;
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Aggregate, Composite, Element, Error, Graph, Op, Tensor, TensorType, ValueId};
use tinsmith_optimize::{RECOGNISE, run};
use tinsmith_reference::{FOLDER, Interpreter};
use tinsmith_testkit::recorded::mismatch;

pub struct Net(pub RefCell<Composer>);

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub net: &'a Net,
    pub id: ValueId,
}

/// Numbers from -1 to 1, in no simple order.
fn noise(seed: usize) -> impl Iterator<Item = f32> {
    (seed * 1000..).map(|at| (at * at * 31 % 2003) as f32 / 1001.5 - 1.0)
}

impl Net {
    /// Each step is a node of the model, with the next number.
    pub fn step(&self, compose: impl FnOnce(&mut Composer) -> Result<ValueId, Error>) -> Value<'_> {
        let composer = &mut *self.0.borrow_mut();
        composer.set_place(format!("step {}", composer.graph().body.nodes.len()).as_str());
        Value { net: self, id: compose(composer).unwrap() }
    }

    pub fn input(&self, shape: &[usize]) -> Value<'_> {
        self.typed_input(Element::F32, shape)
    }

    pub fn typed_input(&self, element: Element, shape: &[usize]) -> Value<'_> {
        self.step(|composer| composer.input(TensorType::plain(element, shape)))
    }

    pub fn constant(&self, shape: &[usize], numbers: impl IntoIterator<Item = f32>) -> Value<'_> {
        let numbers = numbers.into_iter().take(shape.iter().product());
        self.step(|composer| composer.constant(Tensor::from_floats(TensorType::plain(Element::F32, shape), numbers)))
    }

    pub fn number(&self, number: f32) -> Value<'_> {
        self.constant(&[], [number])
    }

    pub fn weights(&self, shape: &[usize]) -> Value<'_> {
        let seed = self.0.borrow().graph().values.len();
        self.constant(shape, noise(seed))
    }
}

impl Value<'_> {
    pub fn map(self, function: impl FnOnce(&Scalar) -> Scalar) -> Self {
        self.net.step(|composer| composer.map(&[self.id], |x| function(&x[0])))
    }

    pub fn zip(self, other: Self, function: impl FnOnce(&Scalar, &Scalar) -> Scalar) -> Self {
        self.net.step(|composer| composer.map(&[self.id, other.id], |x| function(&x[0], &x[1])))
    }

    pub fn select(self, then: Self, otherwise: Self) -> Self {
        self.net.step(|composer| composer.map(&[self.id, then.id, otherwise.id], |x| x[0].select(&x[1], &x[2])))
    }

    pub fn exp(self) -> Self {
        self.map(Scalar::exp)
    }

    pub fn sqrt(self) -> Self {
        self.map(Scalar::sqrt)
    }

    pub fn rsqrt(self) -> Self {
        self.map(|x| Scalar::float(1.0) / x.sqrt())
    }

    pub fn relu(self) -> Self {
        self.map(|x| x.max(0))
    }

    pub fn composite(self, composite: Composite) -> Self {
        self.net.step(|composer| composer.composite(composite, &[self.id]))
    }

    pub fn reduce(self, axes: &[usize], aggregate: Aggregate) -> Self {
        self.composite(Composite::Reduce { axes: axes.into(), aggregate })
    }

    pub fn sum(self, axes: &[usize]) -> Self {
        self.reduce(axes, Aggregate::SUM)
    }

    pub fn mean(self, axes: &[usize]) -> Self {
        self.reduce(axes, Aggregate::Mean)
    }

    pub fn reshape(self, shape: &[usize]) -> Self {
        self.net.step(|composer| composer.reshape(self.id, shape.into()))
    }

    pub fn broadcast(self, shape: &[usize]) -> Self {
        self.net.step(|composer| composer.broadcast_to(self.id, shape))
    }

    pub fn transpose(self, order: &[usize]) -> Self {
        self.net.step(|composer| composer.transpose(self.id, order))
    }

    pub fn matmul(self, other: Self) -> Self {
        self.net.step(|composer| composer.matmul(self.id, other.id, Element::F32))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Value<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.zip(other, |a, b| a.$method(b))
            }
        }

        impl $name<f32> for Value<'_> {
            type Output = Self;

            fn $method(self, number: f32) -> Self {
                self.$method(self.net.number(number))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|x| -x)
    }
}

/// A graph whose first input has this shape.
pub fn graph_with_outputs(shape: &[usize], build: impl FnOnce(Value) -> Vec<Value>) -> Graph {
    let net = Net(RefCell::new(Composer::new(FOLDER)));
    let outputs = build(net.input(shape)).iter().map(|output| output.id).collect();
    net.0.into_inner().finish(outputs).unwrap()
}

pub fn graph(shape: &[usize], build: impl FnOnce(Value) -> Value) -> Graph {
    graph_with_outputs(shape, |x| vec![build(x)])
}

/// Samples of noise. In all but the first two, one float of each input is an infinity or a NaN.
fn samples(graph: &Graph) -> Vec<Vec<Tensor>> {
    let specials = [None, None, Some(f32::NAN), Some(f32::INFINITY), Some(f32::NEG_INFINITY)];
    let sample = |(seed, special): (usize, Option<f32>)| {
        let input = |&id: &ValueId| {
            let ty = graph[id].ty.clone();
            let mut numbers = Vec::from_iter(noise(seed + 7 * id.0).take(ty.element_count()).map(|x| 3.0 * x));
            match ty.element {
                Element::F32 => {
                    let at = (5 * seed + id.0) % numbers.len();
                    numbers[at] = special.unwrap_or(numbers[at]);
                    Tensor::from_floats(ty, numbers)
                }
                Element::Bool => Tensor::from_integers(ty, numbers.into_iter().map(|x| x > -1.0)),
                _ => Tensor::from_integers(ty, numbers.into_iter().map(|x| (40.0 * x) as i32)),
            }
        };
        graph.body.inputs.iter().map(input).collect()
    };
    specials.into_iter().enumerate().map(sample).collect()
}

/// The graph after recognition, which must give the same outputs on these samples.
pub fn recognised_on(before: &Graph, samples: &[Vec<Tensor>]) -> Graph {
    let mut after = before.clone();
    run(&mut after, RECOGNISE);
    for inputs in samples {
        let [expected, found] = [before, &after].map(|graph| Interpreter::new(graph).run(inputs));
        assert_eq!(found.as_ref().err(), expected.as_ref().err());
        for (found, expected) in found.iter().flatten().zip(expected.iter().flatten()) {
            assert_eq!(mismatch(&found.data, expected, 0.0), None, "{before}\nbecame\n{after}");
        }
    }
    after
}

pub fn recognised(before: &Graph) -> Graph {
    recognised_on(before, &samples(before))
}

/// The operators of a graph's body, other than moves.
pub fn operators(graph: &Graph) -> Vec<Op> {
    let all = graph.body.nodes.iter().map(|node| node.op.clone());
    all.filter(|op| !matches!(op, Op::Reshape | Op::Transpose(_) | Op::Slice(_))).collect()
}

/// Checks that a graph becomes one composite and moves, which its text form also keeps.
#[track_caller]
pub fn becomes(before: &Graph, composite: Composite) {
    let text = recognised(before).to_string();
    assert_eq!(operators(&text.parse().unwrap()), [Op::Composite(composite)], "{text}");
}

#[track_caller]
pub fn stays(before: &Graph) {
    let after = recognised(before);
    assert!(operators(&after) == operators(before), "{before}\nbecame\n{after}");
}
