//! Builds the quantized graph a node at a time, converting a tensor wherever its type is not what a reader takes.

use std::collections::HashMap;
use std::mem;

use tinsmith_compose::Composer;
use tinsmith_graph::formula::{Formula, Scalar, Source};
use tinsmith_graph::{Element, Error, Graph, Node, Op, Origin, Provenance, Region, TensorType, ValueId};
use tinsmith_reference::FOLDER;

use super::encoding::Encoding;
use super::fixed::Fixed;
use super::ranges::Ranges;
use super::tables;

/// The new graph starts with the float graph's values, so a constant has the same id in both.
pub(super) struct Converter<'a> {
    pub original: &'a Graph,
    pub ranges: &'a Ranges<'a>,
    pub graph: Graph,
    /// For each tensor of the float graph, its *versions* in the new one: as it was computed, and then in other types.
    versions: HashMap<ValueId, Vec<ValueId>>,
    /// The constant that holds [`tables::curve`], once a formula has asked for it.
    curve: Option<ValueId>,
    /// The origin and the provenance of the nodes that are being added.
    source: (Origin, Provenance),
}

impl<'a> Converter<'a> {
    pub fn new(original: &'a Graph, ranges: &'a Ranges) -> Self {
        let graph = Graph { values: original.values.clone(), states: original.states.clone(), body: Region::default() };
        Self { original, ranges, graph, versions: HashMap::new(), curve: None, source: Default::default() }
    }

    /// Says which node of the float graph the next nodes stand for.
    pub fn add_for(&mut self, node: &Node) {
        self.source = (node.origin.clone(), node.provenance.clone());
    }

    /// Starts a region, whose inputs stand for these tensors in these types. Returns what [`Self::close_region`] needs.
    pub fn open_region(&mut self, inputs: impl IntoIterator<Item = (ValueId, TensorType)>) -> Region {
        let inputs = inputs.into_iter().map(|(id, ty)| self.declare(id, ty)).collect();
        mem::replace(&mut self.graph.body, Region { inputs, ..Region::default() })
    }

    pub fn close_region(&mut self, outer: Region, outputs: Vec<ValueId>) -> Region {
        Region { outputs, ..mem::replace(&mut self.graph.body, outer) }
    }

    /// Drops the values that were added, once nothing needs them.
    pub fn forget(&mut self) {
        self.graph.values.truncate(self.original.values.len());
        (self.versions, self.curve) = Default::default();
    }

    /// Adds a node as it is.
    pub fn keep(&mut self, node: &Node) {
        let inputs = node.inputs.iter().map(|&id| self.exact(id)).collect();
        let outputs = node.outputs.iter().map(|&id| self.declare(id, self.original[id].ty.clone())).collect();
        self.graph.body.nodes.push(node.part(node.op.clone(), inputs, outputs));
    }

    /// Makes a new value the first version of a tensor. The caller makes a node or a region define it.
    pub fn declare(&mut self, id: ValueId, ty: TensorType) -> ValueId {
        let value = self.graph.add_value(ty);
        self.define(id, value);
        value
    }

    /// Makes `value` the first version of a tensor.
    pub fn define(&mut self, id: ValueId, value: ValueId) {
        self.versions.remove(&id);
        self.add_version(id, value);
    }

    fn add_version(&mut self, id: ValueId, value: ValueId) -> ValueId {
        if self.graph[value].name.is_empty() {
            self.graph[value].name.clone_from(&self.original[id].name);
        }
        self.versions.entry(id).or_default().push(value);
        value
    }

    /// A tensor as it was computed.
    pub fn first(&self, id: ValueId) -> ValueId {
        if self.original[id].constant.is_some() { id } else { self.versions[&id][0] }
    }

    fn find(&self, id: ValueId, suits: impl Fn(&TensorType) -> bool) -> Option<ValueId> {
        let converted = self.versions.get(&id).into_iter().flatten().copied();
        [self.first(id)].into_iter().chain(converted).find(|&version| suits(&self.graph[version].ty))
    }

    /// A tensor in the type that the float graph gives it.
    pub fn exact(&mut self, id: ValueId) -> ValueId {
        self.as_type(id, &self.original[id].ty)
    }

    /// A float32 tensor as this element. Any version that the kernels take will do, whatever its encoding.
    pub fn as_element(&mut self, id: ValueId, element: Element) -> Option<ValueId> {
        let found = self.find(id, |ty| ty.scale().is_some() && Encoding::of(ty).suits(element));
        found.or_else(|| Some(self.as_type(id, &self.type_as(id, element)?)))
    }

    /// The type that its range gives a tensor as this element. Only a float32 tensor changes.
    pub fn type_as(&self, id: ValueId, element: Element) -> Option<TensorType> {
        match &self.original[id].ty {
            own if own.element != Element::F32 || element == Element::F32 => Some(own.clone()),
            own => Some(self.ranges.encoding(id, element)?.ty(&own.shape)),
        }
    }

    /// A tensor in its own type, or a float32 one in any encoding.
    pub fn as_type(&mut self, id: ValueId, ty: &TensorType) -> ValueId {
        if let Some(found) = self.find(id, |own| own == ty) {
            return found;
        }
        let converted = match self.original.constant(id) {
            Some(constant) => self.graph.add_constant(Encoding::of(ty).encode_all(&constant)),
            None => self.formula(&conversion(&self.graph.source(self.first(id)), ty), ty.clone()),
        };
        self.add_version(id, converted)
    }

    pub fn encoding(&self, value: ValueId) -> Encoding {
        Encoding::of(&self.graph[value].ty)
    }

    /// The shape of a tensor of the float graph.
    pub fn shape(&self, id: ValueId) -> &'a [usize] {
        &self.original[id].ty.shape
    }

    pub fn curve(&mut self) -> Source {
        let curve = *self.curve.get_or_insert_with(|| self.graph.add_constant(tables::curve()));
        self.graph.source(curve)
    }

    pub fn apply(&mut self, op: Op, inputs: &[ValueId], ty: TensorType) -> ValueId {
        let output = self.graph.add_value(ty);
        self.push(op, inputs.to_vec(), output);
        output
    }

    fn push(&mut self, op: Op, inputs: Vec<ValueId>, output: ValueId) {
        let (origin, mut provenance) = self.source.clone();
        // One node becomes several here, so MACs that were stated for it would count several times.
        provenance.macs = None;
        self.graph.body.nodes.push(Node { op, inputs, outputs: vec![output], origin, provenance });
    }

    pub fn formula(&mut self, element: &Scalar, ty: TensorType) -> ValueId {
        let (formula, operands) = Formula::new(std::slice::from_ref(element), None);
        self.apply(Op::Formula(formula), &operands, ty)
    }

    /// Adds the nodes that `form` composes for a float node, unless it gives no result.
    pub fn compose(
        &mut self,
        node: &Node,
        form: impl FnOnce(&mut Composer) -> Result<Option<ValueId>, Error>,
    ) -> Option<ValueId> {
        let (nodes, result) = tinsmith_compose::extend(&mut self.graph, node, FOLDER, form);
        let result = result.ok()??;
        nodes.into_iter().for_each(|node| self.push(node.op, node.inputs, node.outputs[0]));
        Some(result)
    }
}

/// An element of a tensor in another type. Each of the two types is float32 or quantized.
///
/// It is a formula, so that the passes can fuse it with its neighbours.
pub(super) fn conversion(from: &Source, to: &TensorType) -> Scalar {
    let stored = from.read(&Scalar::indices(&to.shape));
    match [&from.ty, to].map(|ty| ty.scale().map(|_| Encoding::of(ty))) {
        [None, None] => stored,
        [None, Some(to)] => to.quantize(&stored),
        [Some(_), None] => stored.dequantized(&from.ty),
        [Some(own), Some(to)] => {
            Fixed::load(&stored, own).store(to).unwrap_or_else(|| to.quantize(&stored.dequantized(&from.ty)))
        }
    }
}
