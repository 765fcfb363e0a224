//! Walks graphs and functions, and knows what each name stands for.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::path::Path;

use prost::Message;
use tinsmith_graph::{Branch, Location, ModelNode, Origin, ValueId};

use super::constants::Constant;
use super::node::Node;
use super::quantized::Shortcut;
use super::value::Value;
use super::{constants, operators, proto, schema};
use crate::attributes::Refusal;
use crate::carry::Encoding;
use crate::compose::{self, Composer};
use crate::error::Result;
use crate::limits::{MAX_ONNX_DEPTH, Total};

pub(super) const UNSUPPORTED: &str = "the operator is not supported";

pub(super) type Scope = HashMap<String, Value>;

type Arguments<'a> = HashMap<&'a String, Option<&'a proto::Attribute>>;

pub(super) struct Importer<'m> {
    pub composer: Composer,
    pub model: &'m proto::Model,
    pub functions: proto::Functions<'m>,
    pub folder: Option<&'m Path>,
    /// The version of ONNX's own operators in the current graph or function.
    pub opset: i64,
    pub shortcuts: HashMap<ValueId, Shortcut>,
    /// For each tensor of the form `x - statistic`, such as `x` minus its mean: `[x, statistic]`.
    pub centred: HashMap<ValueId, [ValueId; 2]>,
    /// The element type's code and the shape of each value that the main graph has made so far.
    pub types: HashMap<String, (i64, Vec<usize>)>,
    /// How nodes read and write quantized integers. Only `--carry` needs to know.
    pub encodings: Option<Vec<Encoding>>,
    /// The open scopes, with the innermost last.
    scopes: Vec<Scope>,
    depth: usize,
}

pub(super) fn origin(index: usize, branch: Option<Branch>, node: &proto::Node) -> Origin {
    Origin::from(ModelNode {
        branch,
        location: Location::Index { subgraph: None, index },
        operator: node.operator.escape_debug().to_string().into(),
        name: (!node.name.is_empty()).then(|| String::from_utf8_lossy(&node.name).into()),
    })
}

impl<'m> Importer<'m> {
    pub fn new(model: &'m proto::Model, folder: Option<&'m Path>) -> Self {
        Self {
            composer: compose::composer(),
            model,
            functions: proto::Functions::of(model),
            folder,
            opset: proto::standard_version(&model.opsets).unwrap_or(1),
            shortcuts: HashMap::new(),
            centred: HashMap::new(),
            types: HashMap::new(),
            encodings: None,
            scopes: Vec::new(),
            depth: 0,
        }
    }

    pub fn find(&self, name: &str) -> Option<&Value> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    fn get(&self, name: &str) -> Result<Value> {
        let missing =
            || self.composer.error(format!("{name:?} is not an input, a constant or an earlier node's output"));
        self.find(name).cloned().ok_or_else(missing)
    }

    fn define(&mut self, name: &str, value: Value) {
        if let Some(id) = value.held().filter(|&id| self.composer.graph()[id].name.is_empty()) {
            self.composer.set_name(id, name);
        }
        if self.depth == 1 {
            self.types.insert(name.to_owned(), (value.element_code(&self.composer), value.ty(&self.composer).shape));
        }
        self.scopes.last_mut().expect("a graph is open").insert(name.to_owned(), value);
    }

    /// Imports a graph into the region being built, and gives its outputs. `scope` holds its inputs.
    pub fn graph(&mut self, graph: &proto::Graph, branch: Option<Branch>, scope: Scope) -> Result<Vec<Value>> {
        self.composer.count(Total::ReadBytes, graph.encoded_len())?;
        self.enter(scope, |importer, prefix| {
            let read: HashSet<&str> = graph.reads().into_iter().collect();
            for stored in graph.initializers.iter().filter(|stored| read.contains(&*stored.name)) {
                importer.initializer(&stored.name, constants::dense(stored, importer.folder))?;
            }
            for stored in &graph.sparse_initializers {
                importer.initializer(&stored.values.name, constants::sparse(stored, importer.folder))?;
            }
            importer.nodes(&graph.nodes, prefix, branch, graph.outputs.iter().map(|port| &port.name))
        })
    }

    fn initializer(&mut self, name: &str, stored: std::result::Result<Constant, String>) -> Result<()> {
        self.composer.set_place(format!("the constant {name:?}"));
        let value = stored.map_err(|problem| self.composer.error(problem))?.into_value(&mut self.composer)?;
        self.define(name, value);
        Ok(())
    }

    /// Runs `body` in a nested scope. `body` is given the prefix for its nodes' origins.
    fn enter<T>(&mut self, scope: Scope, body: impl FnOnce(&mut Self, &Origin) -> Result<T>) -> Result<T> {
        let place = self.composer.place().to_owned();
        if self.depth == MAX_ONNX_DEPTH {
            return Err(self.composer.error(format!("subgraphs and functions nest more than {MAX_ONNX_DEPTH} deep")));
        }
        let prefix = if self.depth == 0 { Origin::default() } else { place.clone() };
        self.scopes.push(scope);
        if self.depth == 1 {
            self.composer.set_caller(Some(place.clone()));
        }
        self.depth += 1;
        let result = body(self, &prefix)?;
        self.depth -= 1;
        if self.depth == 1 {
            self.composer.set_caller(None);
        }
        self.scopes.pop();
        self.composer.set_place(place);
        Ok(result)
    }

    fn nodes<'a>(
        &mut self,
        nodes: &'a [proto::Node],
        prefix: &Origin,
        branch: Option<Branch>,
        outputs: impl Iterator<Item = &'a String> + Clone,
    ) -> Result<Vec<Value>> {
        let mut readers = HashMap::new();
        for name in nodes.iter().flat_map(proto::Node::reads).chain(outputs.clone().map(String::as_str)) {
            *readers.entry(name).or_insert(0) += 1;
        }
        for (index, node) in nodes.iter().enumerate() {
            self.composer.set_place(prefix.join(origin(index, branch, node)));
            self.composer.count(Total::Operators, 1)?;
            self.node(node)?;
            // A shortcut repeats its operator's work in integers, which is wasted if another node reads the floats as
            // well.
            for name in node.outputs.iter().filter(|name| readers.get(name.as_str()) > Some(&1)) {
                if let Some(&Value::Tensor(real)) = self.find(name) {
                    self.shortcuts.remove(&real);
                }
            }
        }
        self.composer.set_place(prefix.join("the outputs"));
        outputs.map(|name| self.get(name)).collect()
    }

    fn node(&mut self, proto: &proto::Node) -> Result<()> {
        let operand = |name: &String| (!name.is_empty()).then(|| self.get(name)).transpose();
        let operands = proto.inputs.iter().map(operand).collect::<Result<Vec<_>>>()?;
        if let Some(unbound) = proto.attributes.iter().find(|given| !given.reference.is_empty()) {
            let (name, reference) = (unbound.name.escape_debug(), unbound.reference.escape_debug());
            let problem = format!("the attribute `{name}` refers to `{reference}`, which no function around it has");
            return Err(self.composer.error(problem));
        }
        let results = match (operators::find(proto), self.functions.called_by(proto)) {
            (Some(rule), _) => {
                let attributes = schema::check(proto, self.opset).map_err(|problem| self.composer.error(problem))?;
                rule.apply(&mut Node { importer: self, proto, operands, attributes })?
            }
            (None, Some(function)) => self.call(function, proto, operands)?,
            (None, None) => return Err(self.composer.error(UNSUPPORTED)),
        };
        for (index, name) in proto.outputs.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let Some(result) = results.get(index) else {
                return Err(self.composer.error(format!("output {index} is not one that inference gives")));
            };
            self.define(name, result.clone());
        }
        Ok(())
    }

    fn call(
        &mut self,
        function: &proto::Function,
        call: &proto::Node,
        operands: Vec<Option<Value>>,
    ) -> Result<Vec<Value>> {
        if let Some(index) = (function.inputs.len()..operands.len()).find(|&index| operands[index].is_some()) {
            let most = function.inputs.len();
            return Err(self.composer.error(format!("input {index} is more than the {most} that the function takes")));
        }
        let attributes = Self::arguments(function, call).map_err(|refusal| self.composer.error(refusal))?;
        let given = function.inputs.iter().zip(operands).filter_map(|(name, value)| Some((name.clone(), value?)));
        let scope: Scope = given.collect();
        let absent = function.inputs.iter().filter(|&name| !scope.contains_key(name)).collect();
        self.composer.count(Total::ReadBytes, function.encoded_len())?;
        let mut nodes = function.nodes.clone();
        self.bind(&mut nodes, &attributes, &absent)?;

        let opset = proto::standard_version(&function.opsets).unwrap_or(self.opset);
        let caller = (mem::take(&mut self.scopes), mem::replace(&mut self.opset, opset));
        let results =
            self.enter(scope, |importer, prefix| importer.nodes(&nodes, prefix, None, function.outputs.iter()));
        (self.scopes, self.opset) = caller;
        results
    }

    /// Each attribute that a function declares, with the value that a call or the default gives it.
    fn arguments<'a>(
        function: &'a proto::Function,
        call: &'a proto::Node,
    ) -> std::result::Result<Arguments<'a>, Refusal> {
        let (given, defaults) = (schema::listed(&call.attributes)?, schema::listed(&function.defaults)?);
        let declared = function.attributes.iter().chain(function.defaults.iter().map(|default| &default.name));
        let arguments = declared.map(|name| (name, given.get(name).or(defaults.get(name)).copied())).collect();
        given.finish().map(|()| arguments)
    }

    /// Substitutes a call's attributes into a function's nodes, and clears the inputs that the call omits.
    fn bind(&self, nodes: &mut [proto::Node], attributes: &Arguments, absent: &HashSet<&String>) -> Result<()> {
        for node in nodes {
            node.inputs.iter_mut().filter(|name| absent.contains(&**name)).for_each(String::clear);
            for own in &mut node.attributes {
                if let Some(graph) = &mut own.graph {
                    self.bind(&mut graph.nodes, attributes, absent)?;
                }
                if let Some(&Some(given)) = attributes.get(&own.reference) {
                    self.composer.count(Total::ReadBytes, given.encoded_len())?;
                    *own = proto::Attribute { name: own.name.clone(), ..given.clone() };
                }
            }
            node.attributes.retain(|own| own.reference.is_empty() || !attributes.contains_key(&own.reference));
        }
        Ok(())
    }
}
