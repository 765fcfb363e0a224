//! Builds the quantized graph a node at a time, converting a tensor wherever integers and floats meet.

use std::collections::{HashMap, HashSet};

use tinsmith_compose::Composer;
use tinsmith_graph::formula::{Formula, Scalar};
use tinsmith_graph::{Element, Error, Graph, Node, Op, Origin, Provenance, Region, TensorType, ValueId};
use tinsmith_reference::FOLDER;

use super::encoding::Encoding;
use super::fixed::Fixed;
use super::forms::Form;
use super::ranges::Ranges;

/// The new graph starts with the float graph's values, so a float tensor has the same id in both.
pub(super) struct Converter<'a> {
    pub original: &'a Graph,
    pub ranges: &'a Ranges<'a>,
    /// The element type of the quantized activations.
    pub element: Element,
    pub graph: Graph,
    /// Maps a float tensor to its *twin*, the quantized version of it, once that exists.
    twins: HashMap<ValueId, ValueId>,
    /// The float tensors that exist only as their twins so far.
    missing: HashSet<ValueId>,
    /// The origin and the provenance of the nodes that are being added.
    source: (Origin, Provenance),
}

impl<'a> Converter<'a> {
    pub fn new(original: &'a Graph, ranges: &'a Ranges, element: Element) -> Self {
        let body = Region { inputs: original.body.inputs.clone(), ..Region::default() };
        let graph = Graph { values: original.values.clone(), states: original.states.clone(), body };
        Self {
            original,
            ranges,
            element,
            graph,
            twins: HashMap::new(),
            missing: HashSet::new(),
            source: Default::default(),
        }
    }

    /// Replaces a float input of the graph with an integer one.
    pub fn quantize_input(&mut self, position: usize, element: Element) -> Option<()> {
        let id = self.graph.body.inputs[position];
        let twin = self.graph.add_value(self.ranges.encoding(id, element)?.ty(self.shape(id)));
        self.graph.body.inputs[position] = twin;
        self.replace(id, twin);
        Some(())
    }

    fn add_for(&mut self, node: &Node) {
        self.source = (node.origin.clone(), node.provenance.clone());
    }

    /// Adds a node's integer form and returns its result, or `None` if the measured ranges rule that form out.
    pub fn quantize(&mut self, node: &Node, form: &Form) -> Option<ValueId> {
        self.add_for(node);
        self.layer(node, form)
    }

    /// Adds a node as it is.
    pub fn keep(&mut self, node: &Node) {
        self.add_for(node);
        node.inputs.iter().for_each(|&id| self.define_float(id));
        self.graph.body.nodes.push(node.clone());
    }

    /// Makes `twin` the definition of a float tensor, which is dequantized from it only when needed.
    pub fn replace(&mut self, id: ValueId, twin: ValueId) {
        self.graph[twin].name = self.graph[id].name.clone();
        self.twins.insert(id, twin);
        self.missing.insert(id);
    }

    /// Returns a graph output, converted to this element type if it is a float32 tensor.
    pub fn output(&mut self, id: ValueId, element: Element) -> Option<ValueId> {
        if let Some(node) = self.original.body.nodes.iter().find(|node| node.outputs.contains(&id)) {
            self.add_for(node);
        }
        if element == Element::F32 || self.graph[id].ty.element != Element::F32 {
            self.define_float(id);
            return Some(id);
        }
        let output = self.integers(id, element)?;
        self.graph[output].name = self.graph[id].name.clone();
        Some(output)
    }

    fn define_float(&mut self, id: ValueId) {
        if self.missing.remove(&id) {
            self.push(Op::Dequantize, vec![self.twins[&id]], id);
        }
    }

    /// The twin of a float tensor, if the tensor was computed as integers.
    pub fn twin(&self, id: ValueId) -> Option<ValueId> {
        self.missing.get(&id).map(|id| self.twins[id])
    }

    /// A float tensor as integers of this element type. An existing twin is reused, whatever its encoding.
    pub fn integers(&mut self, id: ValueId, element: Element) -> Option<ValueId> {
        match self.twins.get(&id) {
            Some(&twin) if self.graph[twin].ty.element == element => Some(twin),
            _ => {
                let encoded = self.encoded(id, self.ranges.encoding(id, element)?)?;
                if self.graph[id].constant.is_none() {
                    self.twins.entry(id).or_insert(encoded);
                }
                Some(encoded)
            }
        }
    }

    /// A float tensor as integers in this encoding.
    pub fn encoded(&mut self, id: ValueId, encoding: Encoding) -> Option<ValueId> {
        let (ty, at) = (encoding.ty(self.shape(id)), Scalar::indices(self.shape(id)));
        Some(match (self.graph.constant(id), self.twins.get(&id)) {
            (Some(constant), _) => self.graph.add_constant(encoding.encode_all(&constant)),
            (_, Some(&twin)) if self.encoding(twin) == encoding => twin,
            (_, Some(&twin)) => {
                let real = Fixed::load(&self.graph.source(twin).read(&at), self.encoding(twin));
                self.formula(&real.store(encoding)?, ty)
            }
            _ if encoding.element == Element::I8 => self.apply(Op::Quantize, &[id], ty),
            _ => {
                let steps = (self.graph.source(id).read(&at) * encoding.scale.recip()).round_away();
                self.formula(&steps.to(encoding.element), ty)
            }
        })
    }

    pub fn encoding(&self, twin: ValueId) -> Encoding {
        Encoding::of(&self.graph[twin].ty)
    }

    /// The shape of a tensor of the float graph.
    pub fn shape(&self, id: ValueId) -> &'a [usize] {
        &self.original[id].ty.shape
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
