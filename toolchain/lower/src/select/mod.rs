//! Turns each node of a region into a view or a kernel.

mod cores;
mod dense;
mod effects;
mod kernels;
mod packed;
mod parts;
mod sharing;
mod tables;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tinsmith_graph::formula::{Formula, Scalar};
use tinsmith_graph::{Graph, Node, Op, Origin, Provenance, Region, Slice, TensorType, ValueId};

pub use self::dense::DenseInput;
pub use self::kernels::POINT_WINDOW;
use self::packed::fused_transposes;
pub use self::parts::Concatenation;
use self::parts::{Part, parts};
pub use self::sharing::weight_sharers;
use crate::isa::Machine;
use crate::kernels::{Copying, Feed, Kernel, run_bytes, strides};
use crate::network::{Home, Layer, Network, Operand, Pointer, Storage, TensorId};
use crate::probe::{View, Views};
use crate::{Error, Lowering, cells};

/// Where a region's inputs and outputs are.
#[derive(Clone, Copy)]
pub enum Ports<'a> {
    /// They are in the arena, as the model's own inputs and outputs are.
    Arena,
    /// Input `i` is in cell `i`. The slice has the index of each output's cell.
    Cells(&'a [usize]),
}

/// The bytes by which a region's weights may grow, for speed. An interpreter's own code takes more than this.
const SPARE_FLASH: usize = 36 << 10;

struct Selector<'a> {
    lowering: &'a Lowering<'a>,
    graph: &'a Graph,
    /// The machine for the current node.
    machine: &'a Rc<Machine>,
    dense_input: DenseInput,
    network: Network,
    operands: HashMap<ValueId, Operand>,
    parts: HashMap<ValueId, Part>,
    cells: HashMap<(Pointer, usize), Operand>,
    /// The transposes that the packing of a product's weights does, by their results.
    fused_transposes: HashMap<ValueId, &'a Node>,
    only_readers: HashMap<ValueId, &'a Node>,
    /// The results of the nodes whose work an earlier layer's table does, and those nodes for the current layer.
    joined: HashSet<ValueId>,
    newly_joined: Vec<&'a Node>,
    /// The channels of the tables so far, beyond the first of each.
    table_channels: usize,
    /// What is left of [`SPARE_FLASH`].
    spare_flash: Cell<usize>,
    /// The positions of the fed inputs that no layer has asked for yet.
    unread: HashMap<ValueId, usize>,
}

pub fn network(
    lowering: &Lowering,
    region: &Region,
    ports: Ports,
    concatenation: Concatenation,
    dense_input: DenseInput,
) -> Result<Network, Error> {
    let (graph, machines) = (lowering.graph, &lowering.machines);
    let parts = if concatenation == Concatenation::InPlace { parts(graph, region) } else { HashMap::new() };
    let network = Network { align: lowering.align, ..Network::default() };
    let mut selector = Selector {
        lowering,
        graph,
        machine: machines.overall(),
        dense_input,
        network,
        operands: HashMap::new(),
        parts,
        cells: HashMap::new(),
        fused_transposes: fused_transposes(graph, region),
        only_readers: tables::only_readers(region),
        joined: HashSet::new(),
        newly_joined: Vec::new(),
        table_channels: 0,
        spare_flash: Cell::new(if lowering.saves_ram || lowering.cores > 1 { 0 } else { SPARE_FLASH }),
        unread: HashMap::new(),
    };
    for (position, &input) in region.inputs.iter().enumerate() {
        match ports {
            Ports::Arena if lowering.fed_inputs.contains(&position) => selector.unread.extend([(input, position)]),
            Ports::Arena => {
                let tensor = selector.operand(input).tensor;
                selector.network.inputs.push(tensor);
            }
            Ports::Cells(_) => selector.read_cell(&"copying values in".into(), input, Pointer::Cell(position), 0),
        }
    }
    for node in &region.nodes {
        if node.outputs.first().is_some_and(|result| selector.joined.contains(result)) {
            continue;
        }
        selector.machine = machines.for_node(graph, node);
        node.inputs.iter().for_each(|&input| selector.feed(input));
        let first = selector.network.layers.len();
        selector.node(node)?;
        let (provenance, layers) = (selector.provenance(node), &mut selector.network.layers[first..]);
        layers.iter_mut().for_each(|layer| layer.provenance = provenance.clone());
        if let Some(last) = layers.last_mut() {
            last.macs = graph.node_macs(node);
        }
    }
    for (position, &output) in region.outputs.iter().enumerate() {
        selector.feed(output);
        match ports {
            Ports::Arena => selector.output(output),
            // The output is an unchanged input, so its cell already holds it. That cell may be in flash.
            Ports::Cells(cells) if region.inputs.get(cells[position]) == Some(&output) => {}
            Ports::Cells(cells) => {
                selector.write_cell(&"copying values out".into(), output, Pointer::Cell(cells[position]), 0)
            }
        }
    }
    cells::elide_copies(&mut selector.network);
    Ok(selector.network)
}

/// The byte offset of a slice in its input, if the slice is contiguous and word-aligned.
fn view_offset(slice: &Slice, input: &TensorType, output: &TensorType) -> Option<usize> {
    let (sources, targets) =
        (strides(&input.shape, input.element.bytes()), strides(&output.shape, input.element.bytes()));
    let unbroken = (0..sources.len())
        .all(|axis| output.shape[axis] == 1 || (slice.steps[axis] == 1 && sources[axis] == targets[axis]));
    let offset: usize = slice.starts.iter().zip(&sources).map(|(start, stride)| start * stride).sum();
    (unbroken && offset.is_multiple_of(4)).then_some(offset)
}

/// Whether a node converts between signed and unsigned integers of one width, which changes no bit. Bytes are
/// left to the tables.
fn only_changes_sign(graph: &Graph, node: &Node) -> bool {
    let (Op::Formula(formula), &[input]) = (&node.op, &node.inputs[..]) else { return false };
    let (from, to) = (&graph[input].ty, &graph[node.outputs[0]].ty);
    let conversion = || Formula::new(&[graph.source(input).read(&Scalar::indices(&to.shape)).to(to.element)], None).0;
    let are_integers = from.element.is_integer() && to.element.is_integer() && from.element != to.element;
    are_integers
        && from.element.bytes() > 1
        && (from.bytes(), &from.shape) == (to.bytes(), &to.shape)
        && *formula == conversion()
}

impl<'a> Selector<'a> {
    fn storage(&mut self, name: String, bytes: usize, home: Home) -> Operand {
        self.network.tensors.push(Storage { name, bytes, home });
        Operand { tensor: TensorId(self.network.tensors.len() - 1), offset: 0 }
    }

    fn name(&self, id: ValueId) -> String {
        Some(self.graph[id].name.clone()).filter(|name| !name.is_empty()).unwrap_or_else(|| id.to_string())
    }

    fn operand(&mut self, id: ValueId) -> Operand {
        // Concatenations may nest to any depth, so this walks up to the outermost one and caches the operand of each
        // part on the way.
        let (mut root, mut path) = (id, Vec::new());
        while let Some(&part) = self.parts.get(&root).filter(|_| !self.operands.contains_key(&root)) {
            path.push((std::mem::replace(&mut root, part.whole), part.offset));
        }
        let value = &self.graph[root];
        let mut operand = self.operands.get(&root).copied().unwrap_or_else(|| {
            self.storage(self.name(root), value.ty.bytes(), value.constant.clone().map_or(Home::Arena, Home::Constant))
        });
        for (id, offset) in path.into_iter().chain([(root, 0)]).rev() {
            operand.offset += offset;
            self.operands.insert(id, operand);
        }
        operand
    }

    /// Adds the layer that reads a fed input, just before its first use. It does nothing for any other value.
    fn feed(&mut self, id: ValueId) {
        let Some(position) = self.unread.remove(&id) else { return };
        let (ty, target, views) = (&self.graph[id].ty, self.operand(id), self.views(&[], &[id]));
        let (kernel, origin) = (Feed::new(position, ty, self.lowering.max_step), format!("reading input {position}"));
        self.push(&origin.as_str().into(), Rc::new(kernel), &ty.shape, Vec::new(), target).views = views;
    }

    /// Adds an output of the network. It is copied unless it is already in the arena and aligned for its element type.
    fn output(&mut self, id: ValueId) {
        let (ty, mut place) = (&self.graph[id].ty, self.operand(id));
        if !self.network.tensors[place.tensor.0].is_in_arena() || !place.offset.is_multiple_of(ty.element.bytes()) {
            let copy = self.storage(self.name(id), ty.bytes(), Home::Arena);
            self.copy(&"a constant output".into(), id, std::mem::replace(&mut place, copy), copy);
        }
        self.network.outputs.push((place, ty.bytes()));
    }

    fn copy(&mut self, origin: &Origin, value: ValueId, from: Operand, to: Operand) {
        let (ty, views) = (&self.graph[value].ty, self.views(&[value], &[value]));
        let layer = self.push(origin, Rc::new(Copying::concat(&[ty], ty, 0)), &ty.shape, vec![from], to);
        (layer.is_copy, layer.views) = (true, views);
    }

    /// Returns the views of a layer's values, each at offset 0 of its operand.
    fn views(&self, inputs: &[ValueId], outputs: &[ValueId]) -> Views {
        let view = |&id: &ValueId| View { name: self.name(id), ty: self.graph[id].ty.clone(), offset: 0 };
        let is_unbroken = |id: &&ValueId| self.parts.get(id).is_none_or(|part| part.pitch.is_none());
        Views {
            inputs: inputs.iter().map(view).collect(),
            outputs: outputs.iter().filter(is_unbroken).map(view).collect(),
        }
    }

    /// `shape` is that of the tensor whose rows the kernel steps through.
    fn push(
        &mut self,
        origin: &Origin,
        kernel: Rc<dyn Kernel>,
        shape: &[usize],
        inputs: Vec<Operand>,
        output: Operand,
    ) -> &mut Layer {
        let footprint = kernel.footprint();
        let pixels: usize = shape.iter().rev().skip(1).product();
        let row_pixels = (pixels / (footprint.images * footprint.rows)).max(1);
        let (origin, machine) = (origin.clone(), Rc::clone(self.machine));
        self.network.layers.push_mut(Layer {
            origin,
            provenance: Provenance::default(),
            macs: 0,
            kernel,
            machine,
            footprint,
            row_pixels,
            inputs,
            output,
            is_copy: false,
            views: Views::default(),
        })
    }

    fn node(&mut self, node: &'a Node) -> Result<(), Error> {
        let ty = |ids: &[ValueId]| &self.graph[ids[0]].ty;
        match &node.op {
            Op::Reshape => self.view(node, 0),
            Op::Formula(_) if only_changes_sign(self.graph, node) => self.view(node, 0),
            Op::Slice(slice) if let Some(offset) = view_offset(slice, ty(&node.inputs), ty(&node.outputs)) => {
                self.view(node, offset);
            }
            Op::Concat(axis) if (0..node.inputs.len()).any(|index| self.is_in_place(node, index)) => {
                self.copy_other_parts(node, *axis);
            }
            Op::Transpose(_) if self.fused_transposes.contains_key(&node.outputs[0]) => {}
            Op::MatMul(finish) if self.graph.packs_weights(node) => self.packed_product(node, finish),
            _ if let Some(rows) = self.rows_of_dense_input(node) => self.dense_by_rows(node, rows),
            _ if let Some(chain) = self.chain_after(node) => self.product_with_side(node, Some(chain)),
            _ if self.shares_weights(node) => self.product_with_side(node, None),
            _ if let Some(chain) = self.chain_from(node) => self.look_up(&chain),
            op if op.is_pure() => self.compute(node),
            _ => self.effect(node)?,
        }
        Ok(())
    }

    fn compute(&mut self, node: &Node) {
        let (kernel, skipped) = self.kernel(node);
        let kernel = self.spread(node, kernel);
        let footprint = kernel.footprint();
        let mut inputs: Vec<Operand> =
            node.inputs[..footprint.inputs.len()].iter().map(|&id| self.operand(id)).collect();
        inputs.iter_mut().take(1).for_each(|input| input.offset += skipped);
        let target = self.operand(node.outputs[0]);
        let stepped = if footprint.output.at_end { node.inputs[0] } else { node.outputs[0] };
        let mut views = self.views(&node.inputs[..inputs.len()], &node.outputs);
        views.inputs.iter_mut().take(1).for_each(|input| input.offset = -skipped.cast_signed());
        self.push(&node.origin, kernel, &self.graph[stepped].ty.shape, inputs, target).views = views;
    }

    fn view(&mut self, node: &Node, offset: usize) {
        let source = self.operand(node.inputs[0]);
        self.operands.insert(node.outputs[0], Operand { offset: source.offset + offset, ..source });
    }

    fn is_in_place(&self, concat: &Node, index: usize) -> bool {
        self.parts.get(&concat.inputs[index]).is_some_and(|part| part.whole == concat.outputs[0] && part.index == index)
    }

    fn copy_other_parts(&mut self, node: &Node, axis: usize) {
        let (whole, mut target) = (&self.graph[node.outputs[0]].ty, self.operand(node.outputs[0]));
        for (index, &input) in node.inputs.iter().enumerate() {
            let ty = &self.graph[input].ty;
            if !self.is_in_place(node, index) {
                let (source, views) = (self.operand(input), self.views(&[input], &[]));
                self.push(
                    &node.origin,
                    Rc::new(Copying::part(ty, whole, axis, target.offset)),
                    &ty.shape,
                    vec![source],
                    target,
                )
                .views = views;
            }
            target.offset += run_bytes(ty, axis);
        }
    }
}
