//! Values, nodes and regions.

use std::collections::{BTreeSet, HashSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::{Fault, Op, Origin, Tensor, TensorType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StateId(pub usize);

/// A tensor that is defined once: as a constant, as a region's input or by a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: TensorType,
    /// The tensor's name in the model. It may be empty.
    pub name: String,
    pub constant: Option<Arc<[u8]>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    pub origin: Origin,
    pub provenance: Provenance,
}

/// What a profile needs to know of a node besides its origin. It changes no code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    /// If this node comes from a subgraph or a function, the node of the model's main graph that calls it.
    pub caller: Option<Origin>,
    /// The origins of other nodes that were fused into this one, wholly or in part.
    pub fused: BTreeSet<Origin>,
    /// The multiply-accumulates of the model's operator, if they cannot be derived from this node. For example, a
    /// transposed convolution becomes a plain one that also multiplies zeros.
    pub macs: Option<u64>,
    /// For a composite that was recognised in several nodes, the origins that the earlier stages of its expansion take.
    /// The last stage takes the node's own.
    pub stages: Vec<Origin>,
}

impl Node {
    pub fn new(op: Op, inputs: Vec<ValueId>, outputs: Vec<ValueId>, origin: &Origin) -> Self {
        Self { op, inputs, outputs, origin: origin.clone(), provenance: Provenance::default() }
    }

    /// Makes a node that does part of this one's work, and so has the same origin and provenance.
    pub fn part(&self, op: Op, inputs: Vec<ValueId>, outputs: Vec<ValueId>) -> Self {
        Self { op, inputs, outputs, origin: self.origin.clone(), provenance: self.provenance.clone() }
    }

    /// Records that `other` was fused into this node. `fused` has the origins that were already fused into `other`.
    pub fn absorb(&mut self, other: &Node, mut fused: BTreeSet<Origin>) {
        let other_call = other.provenance.caller.clone().filter(|_| other.provenance.caller != self.provenance.caller);
        fused.extend(
            std::mem::take(&mut self.provenance.fused).into_iter().chain([other.origin.clone()]).chain(other_call),
        );
        fused.remove(&self.origin);
        self.provenance.fused = fused;
    }

    fn inner_nodes(&self) -> Vec<&Node> {
        self.op.regions().into_iter().flat_map(Region::all_nodes).collect()
    }

    /// Whether this node, or any within its regions, passes a test.
    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.inner_nodes().into_iter().any(test)
    }

    /// Whether it must run even if nothing reads its results.
    pub fn has_effect(&self) -> bool {
        self.any(&|node| matches!(node.op, Op::WriteState(_) | Op::Require(_) | Op::External(_)))
    }
}

/// A list of nodes in execution order. They may read constants and the values of their own region.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Region {
    pub inputs: Vec<ValueId>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<ValueId>,
}

impl Region {
    /// Its nodes, each followed by those within its regions.
    pub fn all_nodes(&self) -> Vec<&Node> {
        let with_inner = |node| std::iter::once(node).chain(Node::inner_nodes(node));
        self.nodes.iter().flat_map(with_inner).collect()
    }

    /// For each node, whether an output, the state or a fault depends on it.
    pub fn liveness(&self) -> Vec<bool> {
        let mut needed: HashSet<ValueId> = self.outputs.iter().copied().collect();
        let mut is_live = vec![false; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if node.has_effect() || node.outputs.iter().any(|id| needed.contains(id)) {
                needed.extend(&node.inputs);
                is_live[at] = true;
            }
        }
        is_live
    }
}

/// A tensor that lasts from one run to the next.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub initial: Tensor,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub values: Vec<Value>,
    pub states: Vec<State>,
    pub body: Region,
}

impl Graph {
    /// The contents of a value, if it is a constant.
    pub fn constant(&self, id: ValueId) -> Option<Tensor> {
        let value = &self[id];
        value.constant.clone().map(|data| Tensor { ty: value.ty.clone(), data })
    }

    /// The faults that a run can end with, sorted and without duplicates.
    pub fn faults(&self) -> Vec<Fault> {
        let faults = self.body.all_nodes().into_iter().filter_map(|node| match node.op {
            Op::Require(fault) => Some(fault),
            Op::External(_) => Some(Fault::ExternalFailed),
            _ => None,
        });
        Vec::from_iter(BTreeSet::from_iter(faults))
    }

    /// Adds a value that is not a constant. The caller makes a node or a region define it.
    pub fn add_value(&mut self, ty: TensorType) -> ValueId {
        self.values.push(Value { ty, name: String::new(), constant: None });
        ValueId(self.values.len() - 1)
    }

    pub fn add_constant(&mut self, tensor: Tensor) -> ValueId {
        let id = self.add_value(tensor.ty);
        self[id].constant = Some(tensor.data);
        id
    }
}

impl Index<ValueId> for Graph {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }
}

impl IndexMut<ValueId> for Graph {
    fn index_mut(&mut self, id: ValueId) -> &mut Value {
        &mut self.values[id.0]
    }
}
