use tinsmith_compose::functions::{hard_sigmoid, logistic};
use tinsmith_compose::{Negative, Write};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Activation, Cell, Composite, Element, Fault, Gate, Graph, Lstm, Op, TensorType};
use tinsmith_optimize::optimize;

use crate::support::{Value, graph_with_outputs, operators, recognised, stays};

const STEPS: usize = 4;
const STATE: &[usize] = &[2, 3];

/// Gives the next hidden and cell states, given the step's input and the two states.
type Step = for<'a> fn(Value<'a>, Value<'a>, Value<'a>) -> [Value<'a>; 2];

/// A loop as Keras writes it, unless a test changes a field.
#[derive(Clone, Copy)]
struct Loop {
    step: Step,
    iterations: usize,
    read_at: fn(&Scalar) -> Scalar,
    write_at: fn(&Scalar) -> Scalar,
    /// A check that must hold in each iteration.
    check: fn(&Scalar) -> Scalar,
    gives_sequence: bool,
}

const RNN: Loop = Loop {
    step: |x, h, c| [tanh(sum(x, h)), c],
    iterations: STEPS,
    read_at: Scalar::clone,
    write_at: Scalar::clone,
    check: |time| time.less_than(STEPS),
    gives_sequence: true,
};

impl Loop {
    fn graph(self) -> Graph {
        graph_with_outputs(&[STEPS, 2, 3], |sequence| {
            let net = sequence.net;
            let value = |id| Value { net, id };
            let counter = net.step(|composer| composer.fill(&TensorType::plain(Element::I32, []), 0));
            let history = net.weights(&[STEPS, 2, 3]);
            let initial = [counter, sequence, history, net.input(STATE), net.weights(STATE)].map(|each| each.id);
            let types = net.0.borrow().types(&initial);
            let region = |build: &dyn Fn(&[tinsmith_graph::ValueId]) -> Vec<tinsmith_graph::ValueId>| {
                let outer = net.0.borrow_mut().open_region();
                let inputs = net.0.borrow_mut().inputs(&types).unwrap();
                let outputs = build(&inputs);
                net.0.borrow_mut().close_region(outer, outputs)
            };
            let condition = region(&|carried| vec![value(carried[0]).map(|time| time.less_than(self.iterations)).id]);
            let body = region(&|carried| {
                let [time, sequence, history, h, c] = [0, 1, 2, 3, 4].map(|at| value(carried[at]));
                let now = net.0.borrow().source(time.id).read(&[]);
                net.0.borrow_mut().require(Fault::InvalidValue, &[], |_| (self.check)(&now)).unwrap();
                let position = time.map(self.read_at);
                let x = net.step(|composer| composer.gather(sequence.id, position.id, 0, 0, Negative::Fault));
                let [h, c] = (self.step)(x, h, c);
                let history = net.step(|composer| {
                    let (h, time) = (composer.source(h.id), (self.write_at)(&now));
                    composer.update(history.id, STATE, |at, _| Write::always(h.read(at), [&[time], at].concat()))
                });
                [time.map(|time| time + 1), sequence, history, h, c].map(|each| each.id).into()
            });
            let ends = net.0.borrow_mut().node(Op::While { condition, body }, &initial, types.clone()).unwrap();
            ends[if self.gives_sequence { 0 } else { 3 }..].iter().copied().map(value).collect()
        })
    }

    #[track_caller]
    fn becomes(self, cell: Cell, activations: &[Activation]) {
        let after = recognised(&self.graph());
        let [Op::Composite(Composite::Recurrent(layer))] = &operators(&after)[..] else { panic!("{after}") };
        assert_eq!((layer.cell, &layer.activations[..]), (cell, activations));
    }
}

fn dense(x: Value, gates: usize) -> Value {
    x.matmul(x.net.weights(&[3, 3 * gates]))
}

fn sum<'a>(x: Value<'a>, h: Value<'a>) -> Value<'a> {
    dense(h, 1) + dense(x, 1) + x.net.weights(&[3])
}

fn gate(sums: Value, at: usize) -> Value {
    sums.net.step(|composer| composer.slice_axis(sums.id, 1, 3 * at..3 * at + 3))
}

fn tanh(x: Value) -> Value {
    x.map(Scalar::tanh)
}

fn sigmoid(x: Value) -> Value {
    x.map(logistic)
}

fn blend<'a>(z: Value<'a>, h: Value<'a>, candidate: Value<'a>) -> Value<'a> {
    z * h + (z.net.number(1.0) - z) * candidate
}

#[test]
fn each_cell_matches() {
    use Activation::{Affine, HardSigmoid, Relu, Sigmoid, Tanh};
    RNN.becomes(Cell::Rnn, &[Tanh]);
    Loop { step: |x, h, c| [sum(x, h), c], ..RNN }.becomes(Cell::Rnn, &[Affine { slope: 1.0, offset: 0.0 }]);

    let resets_last: Step = |x, h, c| {
        let (from_x, from_h) = (dense(x, 3), dense(h, 3) + x.net.weights(&[9]));
        let [r, z] = [0, 2].map(|at| sigmoid(gate(from_x, at) + gate(from_h, at)));
        [blend(z, h, tanh(gate(from_x, 1) + r * gate(from_h, 1))), c]
    };
    Loop { step: resets_last, ..RNN }.becomes(Cell::Gru { resets_last: true }, &[Sigmoid, Tanh]);
    let resets_first: Step = |x, h, c| {
        let [z, r] = [(); 2].map(|()| sum(x, h).map(|x| hard_sigmoid(x, 0.2, 0.5)));
        [blend(z, h, sum(x, r * h).relu()), c]
    };
    let hard = HardSigmoid { slope: 0.2, offset: 0.5 };
    Loop { step: resets_first, ..RNN }.becomes(Cell::Gru { resets_last: false }, &[hard, Relu]);

    let lstm: Step = |x, h, c| {
        let sums = dense(x, 4) + dense(h, 4) + x.net.weights(&[12]);
        let c = tanh(gate(sums, 0)) * sigmoid(gate(sums, 3)) + c * sigmoid(gate(sums, 1));
        [c.relu() * sigmoid(gate(sums, 2)), c]
    };
    let cell = Lstm { gates: Gate::USUAL_ORDER, couples_gates: false, has_peepholes: false, cell_clip: None };
    Loop { step: lstm, ..RNN }.becomes(Cell::Lstm(cell), &[Sigmoid, Tanh, Relu]);
}

#[test]
fn other_arithmetic_stays_a_loop() {
    let misses: [Step; 7] = [
        |x, h, c| [tanh(sum(x, h)) + h, c],
        |x, h, c| [tanh(sum(x.exp(), h)), c],
        |x, h, c| [tanh(sum(x, h) + x.net.weights(STATE)), c],
        |x, h, c| [tanh(sum(x, h)), c + h],
        |x, h, c| [tanh(sum(x, h).reshape(&[3, 2]).transpose(&[1, 0])), c],
        // This GRU's two gates have different activations.
        |x, h, c| [blend(sigmoid(sum(x, h)), h, tanh(sum(x, tanh(sum(x, h)) * h))), c],
        // This LSTM's output sees the old cell state.
        |x, h, c| [sigmoid(sum(x, h)) * tanh(c), sigmoid(sum(x, h)) * c + sigmoid(sum(x, h)) * tanh(sum(x, h))],
    ];
    misses.into_iter().for_each(|step| stays(&Loop { step, ..RNN }.graph()));
}

#[test]
fn a_loop_must_visit_each_step_once_in_order_without_a_fault() {
    let misses = [
        Loop { iterations: STEPS - 1, ..RNN },
        Loop { iterations: STEPS + 1, ..RNN },
        Loop { read_at: |time| time.min(2), ..RNN },
        Loop { write_at: |time| Scalar::int(STEPS - 1) - time, ..RNN },
        Loop { check: |time| time.differs_from(2), ..RNN },
    ];
    misses.into_iter().for_each(|miss| stays(&miss.graph()));
}

#[test]
fn the_states_of_earlier_steps_are_kept_only_if_they_are_read() {
    for gives_sequence in [true, false] {
        let after = optimize(Loop { gives_sequence, ..RNN }.graph());
        let records = after.body.all_nodes().iter().any(|node| matches!(node.op, Op::Update(_)));
        assert_eq!(records, gives_sequence, "{after}");
    }
}
