//! Values, nodes and regions.

use std::ops::Index;
use std::sync::Arc;

use crate::{Op, Tensor, TensorType};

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

/// Nodes in an order that they can run in. They see constants and their own region's values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Region {
    pub inputs: Vec<ValueId>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<ValueId>,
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
}

impl Index<ValueId> for Graph {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }
}
