//! Branches, loops and resource variables.

use tinsmith_graph::{Element, Op, Region, TensorType, ValueId};

use crate::error::Result;
use crate::tflite::attributes::Value;
use crate::tflite::builtin_options;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::rule::{MANY, Rule, rule, rule_of_many};
use crate::tflite::schema::Operator;

pub(super) const RULES: &[Rule] = &[
    rule_of_many("ASSIGN_VARIABLE", 2..=2, "", assign_variable).note("A variable keeps its type and size."),
    rule_of_many("CALL_ONCE", 0..=0, "", call_once)
        .note("It runs at compile time, and what it assigns is what `reset` restores."),
    rule_of_many("IF", 1..=MANY, "", branch).note("Both branches give the same shapes."),
    rule("READ_VARIABLE", 1..=1, "", read_variable).note("Until it is assigned, a variable holds a real 0."),
    rule_of_many("VAR_HANDLE", 0..=0, "", var_handle),
    rule_of_many("WHILE", 1..=MANY, "", repeat).note("Each value keeps its shape from iteration to iteration."),
];

/// The attributes that give the subgraphs which an operator calls.
fn subgraph_attributes(operator: &Operator) -> &'static [&'static str] {
    match operator.name.as_str() {
        _ if operator.is_custom => &[],
        "IF" => &["then_subgraph_index", "else_subgraph_index"],
        "WHILE" => &["cond_subgraph_index", "body_subgraph_index"],
        "CALL_ONCE" => &["init_subgraph_index"],
        _ => &[],
    }
}

/// The subgraphs that an operator calls. The survey needs them before anything is imported.
pub(in crate::tflite) fn called_subgraphs(operator: &Operator) -> Result<Vec<i32>> {
    let index = |&wanted: &&str| match builtin_options::given(operator)?.into_iter().find(|(name, _)| name == wanted) {
        Some((_, Value::Number(index))) => Ok(index as i32),
        _ => Ok(0),
    };
    subgraph_attributes(operator).iter().map(index).collect()
}

fn subgraphs(node: &Node) -> Result<Vec<i32>> {
    subgraph_attributes(node.operator).iter().map(|name| node.int_attribute(name)).collect()
}

fn var_handle(node: &mut Node) -> Result<Vec<Binding>> {
    let [name, container] = ["shared_name", "container"].map(|attribute| node.text_attribute(attribute));
    Ok(vec![Binding::Resource(format!("variable {name:?} in {container:?}"))])
}

fn resource(node: &mut Node) -> Result<String> {
    match node.operand_binding(0)? {
        Binding::Resource(name) => Ok(name),
        _ => Err(node.error("the variable must be known at compile time")),
    }
}

fn read_variable(node: &mut Node) -> Result<ValueId> {
    let (name, result) = (resource(node)?, node.result.clone());
    let (initial, declared) = (node.initial(&name), node.sizes(&node.outputs[0]));
    if node.is_initialising {
        return initial.map_or_else(|| node.fill(&result.with_shape(declared?), result.zero_point()), Ok);
    }
    let state = node.named_state(&name, |importer| {
        Ok(result.with_shape(initial.map_or(declared, |initial| Ok(importer.shape(initial)))?))
    })?;
    let value = node.read_state(state)?;
    let shape = node.shape(value);
    super::shapes::reshape_as_declared(node, value, "the variable", |_| Ok(shape))
}

fn assign_variable(node: &mut Node) -> Result<Vec<Binding>> {
    let (name, (value, ty)) = (resource(node)?, node.operand(1)?);
    if node.is_initialising {
        node.initialise(name, value)?;
    } else {
        let state = node.named_state(&name, |_| Ok(ty))?;
        let held = node.graph().states[state.0].initial.ty.clone();
        let value = node.requantized(value, &held)?;
        node.write_state(state, value)?;
    }
    Ok(Vec::new())
}

fn call_once(node: &mut Node) -> Result<Vec<Binding>> {
    let (subgraph, before) = (subgraphs(node)?[0], node.graph().body.nodes.len());
    if node.graph().body.nodes.iter().any(|earlier| earlier.any(&|inner| !inner.op.is_pure())) {
        return Err(node.error("it must come before any use of a variable"));
    }
    let was_initialising = std::mem::replace(&mut node.is_initialising, true);
    node.call(subgraph, Vec::new())?;
    node.is_initialising = was_initialising;
    if node.graph().body.nodes.len() > before {
        return Err(node.error(format!("subgraph {subgraph} does more than assign constants")));
    }
    Ok(Vec::new())
}

/// The operands of a branch or a loop. Constants and variables' handles that it does not change are used directly
/// inside its regions, so that a layer's weights stay constant there.
struct Arguments {
    all: Vec<Binding>,
    /// The position and the value of each operand that is passed as a region's input.
    passed: Vec<(usize, ValueId)>,
}

impl Arguments {
    fn new(node: &mut Node, first: usize, is_unchanged: impl Fn(usize) -> bool) -> Result<Self> {
        let all =
            (first..node.operand_count()).map(|position| node.operand_binding(position)).collect::<Result<Vec<_>>>()?;
        let mut passed = Vec::new();
        for (position, binding) in all.iter().enumerate() {
            let is_resource = matches!(binding, Binding::Resource(_));
            if !(is_unchanged(position) && (is_resource || node.is_known(first + position)?)) {
                passed.push((position, node.operand(first + position)?.0));
            }
        }
        Ok(Self { all, passed })
    }

    fn values(&self) -> Vec<ValueId> {
        self.passed.iter().map(|&(_, value)| value).collect()
    }

    fn types(&self, node: &Node) -> Vec<TensorType> {
        self.passed.iter().map(|&(_, value)| node.ty(value).clone()).collect()
    }

    /// All the arguments, with `values` in place of those that are passed.
    fn with(&self, values: &[ValueId]) -> Vec<Binding> {
        let mut all = self.all.clone();
        self.passed.iter().zip(values).for_each(|(&(position, _), &value)| all[position] = Binding::Value(value));
        all
    }

    /// A subgraph as a region. `finish` makes the region's outputs from its inputs and the subgraph's outputs.
    fn region(
        &self,
        node: &mut Node,
        subgraph: i32,
        finish: impl FnOnce(&mut Node, &[ValueId], Vec<Binding>) -> Result<Vec<ValueId>>,
    ) -> Result<Region> {
        let (types, outer) = (self.types(node), node.open_region());
        let inputs = node.inputs(&types)?;
        let outputs = node.call(subgraph, self.with(&inputs))?;
        let outputs = finish(node, &inputs, outputs)?;
        Ok(node.close_region(outer, outputs))
    }
}

/// A subgraph's output, converted to `ty` if that is given.
fn output(node: &mut Node, binding: Option<&Binding>, ty: Option<&TensorType>) -> Result<ValueId> {
    match (binding, ty) {
        (Some(&Binding::Value(value)), None) => Ok(value),
        (Some(&Binding::Value(value)), Some(ty)) if node.ty(value).element_count() == ty.element_count() => {
            let value = node.requantized(value, ty)?;
            node.retype(value, ty)
        }
        _ => Err(node.error(
            "a subgraph's outputs must be tensors whose sizes do not depend on data; export the model with fixed sizes",
        )),
    }
}

fn branch(node: &mut Node) -> Result<Vec<Binding>> {
    let (subgraphs, [condition], arguments) = (subgraphs(node)?, node.operands()?, Arguments::new(node, 1, |_| true)?);
    let condition = node.retype(condition, &TensorType::plain(Element::Bool, []))?;
    if let Some(known) = node.graph().constant(condition) {
        return node.call(subgraphs[usize::from(known.data[0] == 0)], arguments.all);
    }
    let then = arguments.region(node, subgraphs[0], |node, _, outputs| {
        let as_declared = |(position, each)| {
            let value = output(node, Some(each), None)?;
            match node.outputs.get(position).map(|declared| node.tensor_type(declared, Vec::new())).transpose()? {
                Some(declared) => node.requantized(value, &declared),
                None => Ok(value),
            }
        };
        outputs.iter().enumerate().map(as_declared).collect()
    })?;
    let types: Vec<TensorType> = then.outputs.iter().map(|&value| node.ty(value).clone()).collect();
    let otherwise = arguments.region(node, subgraphs[1], |node, _, outputs| {
        types.iter().enumerate().map(|(position, ty)| output(node, outputs.get(position), Some(ty))).collect()
    })?;
    let results = node.node(Op::If { then, otherwise }, &[vec![condition], arguments.values()].concat(), types)?;
    Ok(results.into_iter().map(Binding::Value).collect())
}

fn repeat(node: &mut Node) -> Result<Vec<Binding>> {
    let subgraphs = subgraphs(node)?;
    let ports = node.other_subgraph(subgraphs[1])?;
    let is_unchanged = |position: usize| ports.inputs.get(position) == ports.outputs.get(position);
    let mut arguments = Arguments::new(node, 0, is_unchanged)?;
    // The values are carried in the body's quantization, since the initial values may have a narrower range.
    for (position, value) in &mut arguments.passed {
        if let Some(&port) = ports.inputs.get(*position) {
            let carried = node.tensor_type(&ports.tensor(port)?, Vec::new())?;
            *value = node.requantized(*value, &carried)?;
        }
    }
    let truth = TensorType::plain(Element::Bool, []);
    let condition = arguments
        .region(node, subgraphs[0], |node, _, outputs| Ok(vec![output(node, outputs.first(), Some(&truth))?]))?;
    let types = arguments.types(node);
    let body = arguments.region(node, subgraphs[1], |node, inputs, outputs| {
        let next = |((&(position, _), &input), ty)| match is_unchanged(position) {
            true => Ok(input),
            false => output(node, outputs.get(position), Some(ty)),
        };
        arguments.passed.iter().zip(inputs).zip(&types).map(next).collect()
    })?;
    let results = node.node(Op::While { condition, body }, &arguments.values(), types)?;
    Ok(arguments.with(&results))
}
