//! Data movement whose positions are known only at run time. None can fault: an out-of-bounds slice is clamped, and a
//! scatter skips out-of-bounds updates.

use tinsmith_graph::Element;
use tinsmith_graph::formula::Scalar;

use crate::compose::{Write, narrow};
use crate::error::Result;
use crate::stablehlo::importer::{Importer, Parts, Reader};
use crate::stablehlo::node::{Node, are_axes, other_axes, pick};
use crate::stablehlo::scalar::{Body, Number};

/// The first `count` operands' parts, and the starts that follow them.
fn parts_and_starts(importer: &Importer, node: &Node, count: usize) -> Result<(Parts, Vec<Scalar>)> {
    let (tensors, starts) = node.operation.operands.split_at(count.min(node.operation.operands.len()));
    let starts = importer.readers(starts)?;
    node.ensure(starts.iter().all(|start| start.rank() == 0 && start.element.is_integer()), "its starts")?;
    Ok((importer.parts(tensors), starts.iter().map(|start| start.read(&[]).real).collect()))
}

pub(super) fn dynamic_slice(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let ((parts, starts), shape) = (parts_and_starts(importer, node, 1)?, node.result()?.shape());
    node.agrees("slice_sizes", &shape)?;
    parts.into_iter().map(|part| importer.composer.dynamic_slice(part, &starts, &shape)).collect()
}

pub(super) fn dynamic_update_slice(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let (parts, starts) = parts_and_starts(importer, node, 2)?;
    match parts.split_at(node.result()?.parts().len().min(parts.len())) {
        (bases, []) => Ok(bases.to_vec()),
        (bases, updates) => bases
            .iter()
            .zip(updates)
            .map(|(&base, &update)| importer.composer.update_slice(base, update, &starts))
            .collect(),
    }
}

/// How a gather's result, or a scatter's updates, are made of windows of the operand.
struct Windows {
    indices: Reader,
    index_axis: usize,
    /// The windowed tensor's axes: `inner` are those within a window, and `outer` those that select the window.
    inner: Vec<usize>,
    outer: Vec<usize>,
    /// The operand's axes: `spanned` are those that a window covers, and `indexed` those on which an index gives its
    /// start.
    spanned: Vec<usize>,
    indexed: Vec<usize>,
    /// The batching axes, each as an axis of the operand and the matching axis of the indices.
    batches: Vec<(usize, usize)>,
    rank: usize,
}

impl Windows {
    /// `names` are those of the attributes for the inner, dropped and indexed axes, and for the two lists of batches.
    fn new(node: &Node, names: [&str; 5], indices: Reader, rank: usize, windowed: &[usize]) -> Result<Self> {
        // This flag only promises an order, which nothing here relies on.
        node.flag("indices_are_sorted", false)?;
        // MLIR omits a struct's field if it is an empty list or 0.
        let axes = |name, rank| if node.has(name) { node.axes(name, rank) } else { Ok(Vec::new()) };
        let (inner, dropped, indexed) = (axes(names[0], windowed.len())?, axes(names[1], rank)?, axes(names[2], rank)?);
        let (own_batches, index_batches) = (axes(names[3], rank)?, axes(names[4], indices.rank())?);
        let (index_axis, unspanned) = (node.size_or("index_vector_dim", 0)?, [dropped, own_batches.clone()].concat());
        let (outer, spanned) = (other_axes(windowed.len(), &inner), other_axes(rank, &unspanned));
        let is_valid = indices.element.is_integer()
            && index_axis <= indices.rank()
            && indices.shape.get(index_axis).copied().unwrap_or(1) == indexed.len()
            && pick(&indices.shape, &other_axes(indices.rank(), &[index_axis])) == pick(windowed, &outer)
            && are_axes(&unspanned, rank)
            && spanned.len() == inner.len()
            && own_batches.len() == index_batches.len();
        node.ensure(is_valid, "its dimension numbers")?;
        let batches = own_batches.into_iter().zip(index_batches).collect();
        Ok(Self { indices, index_axis, inner, outer, spanned, indexed, batches, rank })
    }

    /// The operand's coordinates for an element of the windowed tensor. `fit` may move a window's start on an axis.
    fn coordinates(&self, at: &[Scalar], mut fit: impl FnMut(usize, Scalar) -> Scalar) -> Vec<Scalar> {
        let (mut place, mut from) = (pick(at, &self.outer), vec![Scalar::int(0); self.rank]);
        place.insert(self.index_axis, Scalar::int(0));
        for (component, &axis) in self.indexed.iter().enumerate() {
            place[self.index_axis] = Scalar::int(component);
            from[axis] = fit(axis, narrow(&self.indices.read(&place).real));
        }
        self.batches.iter().for_each(|&(own, of_indices)| from[own] = place[of_indices].clone());
        self.spanned.iter().zip(&self.inner).for_each(|(&own, &inner)| from[own] = &from[own] + &at[inner]);
        from
    }
}

pub(super) fn gather(importer: &mut Importer, node: &Node) -> Result<Parts> {
    const NAMES: [&str; 5] = [
        "offset_dims",
        "collapsed_slice_dims",
        "start_index_map",
        "operand_batching_dims",
        "start_indices_batching_dims",
    ];
    let ([operand, indices], result) = (node.operands()?, node.result()?);
    let (input, sizes, shape) = (importer.reader(operand)?, node.sizes("slice_sizes")?, result.shape());
    let windows = Windows::new(node, NAMES, importer.reader(indices)?, input.rank(), &shape)?;
    let fits = sizes.len() == input.rank() && sizes.iter().zip(&input.shape).all(|(size, len)| size <= len);
    node.ensure(fits && pick(&sizes, &windows.spanned) == pick(&shape, &windows.inner), "its slice sizes")?;
    // A read is clamped anyway, which is enough for a slice of one element.
    let fit = |axis: usize, start: Scalar| {
        if sizes[axis] == 1 { start } else { start.clamp(0, input.shape[axis] - sizes[axis]) }
    };
    importer.tensor(result, |at| input.read(&windows.coordinates(at, fit)))
}

pub(super) fn scatter<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    const NAMES: [&str; 5] = [
        "update_window_dims",
        "inserted_window_dims",
        "scatter_dims_to_operand_dims",
        "input_batching_dims",
        "scatter_indices_batching_dims",
    ];
    // This flag does not matter, since the updates are applied one by one whether or not they collide.
    node.flag("unique_indices", false)?;
    let operands = &node.operation.operands;
    node.ensure(operands.len() >= 3 && operands.len() % 2 == 1, "its operands")?;
    let (bases, rest) = operands.split_at(operands.len() / 2);
    let (indices, updates) = (importer.reader(rest[0])?, &rest[1..]);
    let types = Vec::from_iter(bases.iter().map(|&base| node.ty(base)));
    let body = Body::new(importer, node, &node.regions::<1>()?[0], &[bases, updates].concat(), &types)?;
    let (parts, bases, updates) = (importer.parts(bases), importer.readers(bases)?, importer.readers(updates)?);
    let (shape, domain) = (&bases[0].shape, &updates[0].shape);
    node.ensure(
        bases.iter().all(|base| base.shape == *shape) && updates.iter().all(|update| update.shape == *domain),
        "its shapes",
    )?;
    let windows = Windows::new(node, NAMES, indices, shape.len(), domain)?;
    let combine = |old: &[Number], at: &[Scalar]| {
        body.call(&Vec::from_iter(old.iter().cloned().chain(updates.iter().map(|update| update.read(at)))))
    };
    // As in XLA, a window that is partly out of bounds is skipped entirely.
    let target = |at: &[Scalar]| {
        let mut fits = Scalar::of(Element::Bool, true);
        let to = windows.coordinates(at, |axis, start| {
            let size =
                windows.spanned.iter().position(|&own| own == axis).map_or(1, |index| domain[windows.inner[index]]);
            fits = &fits & start.is_within((shape[axis] + 1).saturating_sub(size));
            start
        });
        (to, fits)
    };

    match parts[..] {
        _ if domain.contains(&0) => Ok(parts),
        [base] => Ok(vec![importer.composer.update(base, domain, |at, so_far| {
            let (to, when) = target(at);
            Write { when, value: combine(&[so_far.read(&to).into()], at).remove(0).real, at: to }
        })?]),
        // An update can write only one tensor. With several that depend on each other, each element scans the updates
        // for its own.
        _ => {
            let here = Scalar::indices(shape);
            let results =
                Number::reduce(domain, &Vec::from_iter(bases.iter().map(|base| base.read(&here))), |at, old| {
                    let (to, fits) = target(at);
                    let is_here = to.iter().zip(&here).fold(fits, |all, (to, here)| all & to.equals(here));
                    combine(old, at).iter().zip(old).map(|(new, old)| Number::select(&is_here, new, old)).collect()
                });
            importer.tensors(shape, &results)
        }
    }
}
