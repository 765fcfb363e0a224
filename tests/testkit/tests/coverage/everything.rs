//! The random graphs reach every operator, operation and element.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use tinsmith_graph::formula::{BinaryOp, Formula, LoopKind, Scheduled, Step, Term, UnaryOp, Update};
use tinsmith_graph::{Element, Finish, Graph, Node, Op};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::{FAMILIES, family, random_graph, random_inputs};

static GRAPHS: LazyLock<Vec<Graph>> = LazyLock::new(|| (0..2500).map(random_graph).collect());

fn nodes() -> impl Iterator<Item = (&'static Graph, &'static Node)> {
    GRAPHS.iter().flat_map(|graph| graph.body.all_nodes().into_iter().map(move |node| (graph, node)))
}

fn formulas() -> impl Iterator<Item = &'static Formula> {
    nodes().filter_map(|(_, node)| match &node.op {
        Op::Formula(formula) | Op::Scheduled(Scheduled { formula, .. }) | Op::Update(Update { formula, .. }) => {
            Some(formula)
        }
        _ => None,
    })
}

#[track_caller]
fn assert_covered(expected: impl IntoIterator<Item = String>, found: impl IntoIterator<Item = String>) {
    let found = BTreeSet::from_iter(found);
    let missing = Vec::from_iter(expected.into_iter().filter(|each| !found.contains(each)));
    assert!(missing.is_empty(), "no graph has {missing:?}");
}

#[test]
fn a_seed_gives_one_graph() {
    assert!((0..50).all(|seed| GRAPHS[seed].to_string() == random_graph(seed as u64).to_string()));
}

#[test]
fn each_family_is_made_or_has_a_reason() {
    for each in FAMILIES {
        let count = nodes().filter(|(_, node)| family(&node.op) == each.name).count();
        assert!(if each.opted_out.is_some() { count == 0 } else { count >= 10 }, "{count} of {}", each.name);
    }
}

#[test]
fn each_operator_of_any_element_has_them_all() {
    let operators = "formula scheduled update reshape pad slice transpose concat read_state if while".split(' ');
    let expected = operators.flat_map(|name| Element::ALL.map(|element| format!("{name} of {element}")));
    let results = nodes().flat_map(|(graph, node)| {
        node.outputs.iter().map(move |&id| format!("{} of {}", node.op.name(), graph[id].ty.element))
    });
    assert_covered(expected, results);
}

#[test]
fn each_operation_has_each_element_that_it_takes() {
    let mut expected = Vec::new();
    for from in Element::ALL {
        let binary = BinaryOp::ALL.iter().filter(|op| op.accepts(from));
        expected.extend(binary.map(|op| format!("{} of {from}", op.name())));
        for to in Element::ALL {
            let changes = |op: UnaryOp| from != to || !matches!(op, UnaryOp::Convert | UnaryOp::Bits);
            let unary = UnaryOp::ALL.iter().filter(|&&op| op.accepts(from, to) && changes(op));
            expected.extend(unary.map(|op| format!("{} from {from} to {to}", op.name())));
        }
    }
    let found = formulas().flat_map(|formula| {
        formula.steps.iter().filter_map(|step| match step {
            Step::Compute(to, Term::Unary(op, a)) => {
                Some(format!("{} from {} to {to}", op.name(), formula.steps[a.0].element()))
            }
            Step::Compute(_, Term::Binary(op, [a, _])) => {
                Some(format!("{} of {}", op.name(), formula.steps[a.0].element()))
            }
            _ => None,
        })
    });
    assert_covered(expected, found);
}

#[test]
fn each_product_has_each_finish() {
    let finishes = [
        "i8 i8 i32 twice",
        "i8 i8 i32 once",
        "i16 i8 i32 twice",
        "i16 i8 i32 once",
        "i16 i8 i64 wide",
        "i8 i8 i32 sum",
        "i16 i8 i32 sum",
        "i16 i8 i64 sum",
        "f32 f32 f32 float",
        "f32 i8 f32 float",
    ];
    let found = nodes().filter_map(|(graph, node)| {
        let finish = match node.op.finish()? {
            Finish::Rescale(rescale) => rescale.rounding.name(),
            Finish::Accumulator => "sum",
            Finish::Float { .. } => "float",
        };
        let [input, weights, bias] = [0, 1, 2].map(|operand| graph[node.inputs[operand]].ty.element);
        Some(format!("{} {input} {weights} {bias} {finish}", node.op.name()))
    });
    assert_covered(["conv", "matmul"].iter().flat_map(|name| finishes.map(|finish| format!("{name} {finish}"))), found);
}

#[test]
fn regions_nest_and_hold_state_and_schedules_have_every_loop() {
    let inner = nodes().flat_map(|(_, outer)| {
        let nodes = outer.op.regions().into_iter().flat_map(|region| &region.nodes);
        nodes.map(|node| format!("{} in {}", node.op.name(), outer.op.name()))
    });
    let expected = ["if", "while", "conv", "update", "read_state", "write_state", "require"];
    assert_covered(expected.iter().flat_map(|name| ["if", "while"].map(|outer| format!("{name} in {outer}"))), inner);

    let loops =
        nodes().filter_map(|(_, node)| if let Op::Scheduled(each) = &node.op { Some(&each.loops) } else { None });
    assert_covered(LoopKind::ALL.map(|kind| kind.name().into()), loops.flatten().map(|each| each.kind.name().into()));
}

#[test]
fn most_outputs_follow_the_inputs_and_some_runs_fail() {
    let (mut outputs, mut lively, mut faults) = (0, 0, 0);
    for graph in &GRAPHS[..600] {
        let mut interpreter = Interpreter::new(graph);
        let [Ok(a), Ok(b)] = [0, 6].map(|seed| interpreter.run(&random_inputs(graph, seed))) else {
            faults += 1;
            continue;
        };
        outputs += a.len();
        lively += a.iter().zip(&b).filter(|(a, b)| a != b).count();
    }
    assert!(lively * 100 >= outputs * 85, "{lively} of {outputs} outputs follow the inputs");
    assert!((1..30).contains(&faults), "{faults} graphs reported a fault");
}
