//! Gathers and scatters.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, TensorType, ValueId};

use crate::compose::{Composer, Negative, Reducer, Write, narrow, replaced, wide};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

pub(super) fn gather(node: &mut Node) -> Result<Value> {
    let (ty, picked) = (node.input_type(0)?, node.input_type(1)?.shape);
    let axis = node.own_axis(0, ty.shape.len())?;
    Value::unless_empty(&ty.with_shape([&ty.shape[..axis], &picked, &ty.shape[axis + 1..]].concat()), || {
        let (data, indices) = (node.input(0)?, node.input(1)?);
        node.gather(data, indices, axis, 0, Negative::FromEnd)
    })
}

pub(super) fn gather_nd(node: &mut Node) -> Result<ValueId> {
    let (data, indices) = (node.input(0)?, node.input(1)?);
    let batch_axes = node.at_least(0, "batch_dims", node.int("batch_dims", 0))?;
    node.gather_nd(data, indices, batch_axes, Negative::FromEnd)
}

/// The indices of `GatherElements` or `ScatterElements`. Each replaces the coordinate on `axis` of its own position.
struct ElementIndices {
    indices: Source,
    axis: usize,
    len: usize,
}

impl ElementIndices {
    fn of(node: &mut Node) -> Result<Self> {
        let (lens, indices) = (node.input_type(0)?.shape, node.input(1)?);
        let (axis, shape) = (node.own_axis(0, lens.len())?, node.shape(indices));
        if shape.len() != lens.len() || (0..lens.len()).any(|other| other != axis && shape[other] > lens[other]) {
            return Err(node.error(format!("indices of shape {shape:?} do not fit shape {lens:?}")));
        }
        Ok(Self { indices: node.checked_indices(indices, lens[axis], Negative::FromEnd)?, axis, len: lens[axis] })
    }

    fn place(&self, at: &[Scalar]) -> Vec<Scalar> {
        replaced(at, &[self.axis], &[Negative::FromEnd.coordinate(&self.indices.read(at), self.len)])
    }
}

pub(super) fn gather_elements(node: &mut Node) -> Result<ValueId> {
    let (data, picks) = (node.input(0)?, ElementIndices::of(node)?);
    let data = node.source(data);
    node.formula(&data.ty.with_shape(&picks.indices.ty.shape[..]), |at| data.read(&picks.place(at)))
}

/// Imports a scatter. `write` combines updates into a base, or overwrites its elements if there is no reducer.
fn scatter(
    node: &mut Node,
    write: impl Fn(&mut Composer, ValueId, ValueId, Option<Reducer>) -> Result<ValueId>,
) -> Result<ValueId> {
    let reducers = [("add", Reducer::Sum), ("mul", Reducer::Product), ("max", Reducer::Max), ("min", Reducer::Min)];
    let reducers = reducers.map(|(name, reducer)| (name, (Some(reducer), false)));
    let choices = [("none", (None, false)), ("mean", (Some(Reducer::Sum), true))].into_iter().chain(reducers);
    let ((reducer, averages), base, updates) = (node.choice("reduction", choices)?, node.input(0)?, node.input(2)?);
    if !averages {
        return write(node, base, updates, reducer);
    }
    let element = node.ty(base).element;
    let counter = if element.is_float() { element } else { Element::I64 };
    let [one_each, one_more] = [base, updates].map(|like| {
        let ty = TensorType::plain(counter, node.shape(like));
        node.fill(&ty, 1)
    });
    let counts = write(node, one_each?, one_more?, reducer)?;
    if element.is_float() {
        let sums = write(node, base, updates, reducer)?;
        return node.map(&[sums, counts], |x| &x[0] / &x[1]);
    }
    let [high, low] = [0, 1].map(|half| {
        let [base, updates] = [base, updates].map(|id| node.map(&[id], |x| wide::halves(&x[0])[half].clone()));
        write(node, base?, updates?, reducer)
    });
    node.map(&[high?, low?, counts], |x| wide::divide_halves(&[x[0].clone(), x[1].clone()], &x[2])[0].to(element))
}

fn combined(reducer: Option<Reducer>, old: &Scalar, new: Scalar) -> Scalar {
    reducer.map_or_else(|| new.clone(), |reducer| reducer.combine(old, &new))
}

pub(super) fn scatter_elements(node: &mut Node) -> Result<ValueId> {
    let picks = ElementIndices::of(node)?;
    let domain = &picks.indices.ty.shape;
    node.shaped(2, domain)?;
    scatter(node, |composer, base, updates, reducer| {
        let updates = composer.source(updates);
        composer.update(base, domain, |at, so_far| {
            let place = picks.place(at);
            Write::always(combined(reducer, &so_far.read(&place), updates.read(at)), place)
        })
    })
}

pub(super) fn scatter_nd(node: &mut Node) -> Result<ValueId> {
    let indices = node.input(1)?;
    scatter(node, |composer, base, updates, reducer| {
        composer.scatter_nd([base, indices, updates], Negative::FromEnd, |old, new| combined(reducer, &old, new))
    })
}

pub(super) fn one_hot(node: &mut Node) -> Result<ValueId> {
    let (indices, depth, values) = (node.input(0)?, node.known_integer(1)?, node.shaped(2, &[2])?);
    let ([indices, values], depth) =
        ([indices, values].map(|id| node.source(id)), node.at_least(1, "the depth", depth)?);
    let mut shape = indices.ty.shape.clone();
    let axis = node.own_axis(-1, shape.len() + 1)?;
    shape.insert(axis, depth);
    node.tensor(&shape, |at| {
        let index = narrow(&indices.read(&[&at[..axis], &at[axis + 1..]].concat()));
        let is_hot = Negative::FromEnd.coordinate(&index, depth).equals(&at[axis]);
        is_hot.select(&values.read(&[Scalar::int(1)]), values.read(&[Scalar::int(0)]))
    })
}
