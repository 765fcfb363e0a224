//! Values, nodes and regions.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::{Fault, Op, Tensor, TensorType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StateId(pub usize);

/// A tensor that is defined once: as a constant, as a region's input or by a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: TensorType,
    /// As the model spells it, or empty.
    pub name: String,
    pub constant: Option<Arc<[u8]>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// Names the node to a user in the model's own terms, as in `node 3 (CONV_2D)`.
    pub origin: String,
}

impl Node {
    fn inner_nodes(&self) -> Vec<&Node> {
        self.op.regions().into_iter().flat_map(Region::all_nodes).collect()
    }

    /// Whether this node, or any within its regions, passes a test.
    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.inner_nodes().into_iter().any(test)
    }
}

/// Nodes in an order that they can run in. They see constants and their own region's values.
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

    /// Those that a run can end with, in order.
    pub fn faults(&self) -> Vec<Fault> {
        let faults = self.body.all_nodes().into_iter().filter_map(|node| match node.op {
            Op::Require(fault) => Some(fault),
            Op::External(_) => Some(Fault::ExternalFailed),
            _ => None,
        });
        Vec::from_iter(BTreeSet::from_iter(faults))
    }

    /// The multiply-accumulates of one run's convolutions and matrix products, taps in the padding included.
    /// A branch counts as its dearer side, and a loop as one turn.
    pub fn macs(&self) -> u64 {
        self.region_macs(&self.body)
    }

    fn region_macs(&self, region: &Region) -> u64 {
        region.nodes.iter().map(|node| self.node_macs(node)).fold(0, u64::saturating_add)
    }

    /// One node's share of [`Self::macs`].
    pub fn node_macs(&self, node: &Node) -> u64 {
        match &node.op {
            Op::Conv(_) | Op::MatMul(_) => {
                let depth: usize = self[node.inputs[1]].ty.shape[1..].iter().product();
                self[node.outputs[0]].ty.element_count() as u64 * depth as u64
            }
            Op::If { then, otherwise } => self.region_macs(then).max(self.region_macs(otherwise)),
            Op::While { condition, body } => self.region_macs(condition).saturating_add(self.region_macs(body)),
            _ => 0,
        }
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
