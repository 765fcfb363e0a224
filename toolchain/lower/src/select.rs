//! Turns each node of a graph into a view or a kernel.

use std::collections::HashMap;
use std::rc::Rc;

use tinsmith_graph::{Clamp, Graph, Node, Op, Pool, PoolKind, ReduceKind, Rescale, Slice, TensorType, ValueId, Window};

use crate::Error;
use crate::isa::Machine;
use crate::kernels::{
    Addition, Convolution, Copying, Depthwise, Fold, Geometry, Kernel, Lookup, Pooling, Reduction, Routine, strides,
};
use crate::machines::Machines;
use crate::network::{Layer, Network, Operand, Storage, TensorId};
use crate::quant::{Encoding, Filter};

/// Writing the parts of a concatenation in place saves a copy, but the whole must then exist from the first part on.
/// Which needs less memory depends on the network, so the planner is given both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Concatenation {
    InPlace,
    Copied,
}

impl Concatenation {
    pub fn choices(graph: &Graph) -> &'static [Self] {
        let any = graph.body.nodes.iter().any(|node| matches!(node.op, Op::Concat(_)));
        if any { &[Self::InPlace, Self::Copied] } else { &[Self::Copied] }
    }
}

/// A value's place within the concatenation that it is a part of.
#[derive(Clone, Copy)]
struct Part {
    whole: ValueId,
    index: usize,
    offset: usize,
    /// The distance between its pixels, if the other parts lie between them.
    pitch: Option<usize>,
}

struct Selector<'a> {
    graph: &'a Graph,
    /// For the node at hand.
    machine: &'a Rc<Machine>,
    network: Network,
    operands: HashMap<ValueId, Operand>,
    parts: HashMap<ValueId, Part>,
}

pub fn network(graph: &Graph, machines: &Machines, concatenation: Concatenation) -> Result<Network, Error> {
    let machine = machines.overall();
    let parts = if concatenation == Concatenation::InPlace { parts(graph) } else { HashMap::new() };
    let ports = graph.body.inputs.iter().chain(&graph.body.outputs).map(|&port| graph[port].ty.element.bytes());
    let align = ports.fold(if machine.pointer_bytes > 4 { 16 } else { 4 }, usize::max);
    let network = Network { align, ..Network::default() };
    let mut selector = Selector { graph, machine, network, operands: HashMap::new(), parts };
    selector.network.inputs = graph.body.inputs.iter().map(|&input| selector.operand(input).tensor).collect();
    for node in &graph.body.nodes {
        selector.machine = machines.for_node(graph, node);
        selector.node(node)?;
    }
    selector.network.outputs = graph.body.outputs.iter().map(|&output| selector.output(output)).collect();
    Ok(selector.network)
}

/// The values that their kernels can write straight into a concatenation.
fn parts(graph: &Graph) -> HashMap<ValueId, Part> {
    let nodes = &graph.body.nodes;
    let producers: HashMap<ValueId, &Node> =
        nodes.iter().flat_map(|node| node.outputs.iter().map(move |&id| (id, node))).collect();
    let mut reads = vec![0; graph.values.len()];
    nodes.iter().flat_map(|node| &node.inputs).chain(&graph.body.outputs).for_each(|id| reads[id.0] += 1);

    let mut parts = HashMap::new();
    for node in nodes {
        let Op::Concat(axis) = node.op else { continue };
        let (whole, shape) = (node.outputs[0], &graph[node.outputs[0]].ty.shape);
        let mut offset = 0;
        for (index, &input) in node.inputs.iter().enumerate() {
            let part = Part { whole, index, offset, pitch: None };
            offset += run_bytes(&graph[input].ty, axis);
            let Some(producer) = producers.get(&input).filter(|_| !parts.contains_key(&input)) else { continue };
            let is_view = matches!(producer.op, Op::Reshape | Op::Slice(_));
            let takes_pitch = match &producer.op {
                Op::Pool(pool) => !is_global(pool, &graph[producer.inputs[0]].ty),
                op => matches!(op, Op::Conv(_) | Op::MatMul(_)),
            };
            if shape[..axis].iter().all(|&size| size == 1) && part.offset.is_multiple_of(4) && !is_view {
                parts.insert(input, part);
            } else if axis + 1 == shape.len() && reads[input.0] == 1 && takes_pitch {
                parts.insert(input, Part { pitch: Some(shape[axis]), ..part });
            }
        }
    }
    parts
}

/// The bytes of an axis and of all those within it.
fn run_bytes(ty: &TensorType, axis: usize) -> usize {
    ty.shape[axis..].iter().product::<usize>() * ty.element.bytes()
}

fn is_global(pool: &Pool, input: &TensorType) -> bool {
    let axes = [(pool.window.rows, input.shape[1]), (pool.window.columns, input.shape[2])];
    axes.iter().all(|(axis, len)| axis.size == *len && axis.pad_before == 0 && axis.output_len(*len) == 1)
}

/// Where a slice starts, if it is one run of its input's bytes that starts on a word.
fn view_offset(slice: &Slice, input: &TensorType, output: &TensorType) -> Option<usize> {
    let (sources, targets) =
        (strides(&input.shape, input.element.bytes()), strides(&output.shape, input.element.bytes()));
    let unbroken = (0..sources.len())
        .all(|axis| output.shape[axis] == 1 || (slice.steps[axis] == 1 && sources[axis] == targets[axis]));
    let offset: usize = slice.starts.iter().zip(&sources).map(|(start, stride)| start * stride).sum();
    (unbroken && offset.is_multiple_of(4)).then_some(offset)
}

impl Selector<'_> {
    fn storage(&mut self, id: ValueId, constant: bool) -> Operand {
        let value = &self.graph[id];
        let name = if value.name.is_empty() { format!("%{}", id.0) } else { value.name.clone() };
        let constant = value.constant.clone().filter(|_| constant);
        self.network.tensors.push(Storage { name, bytes: value.ty.bytes(), constant });
        Operand { tensor: TensorId(self.network.tensors.len() - 1), offset: 0 }
    }

    fn operand(&mut self, id: ValueId) -> Operand {
        if let Some(&known) = self.operands.get(&id) {
            return known;
        }
        let (mut root, mut offset) = (id, 0);
        while let Some(part) = self.parts.get(&root) {
            (root, offset) = (part.whole, offset + part.offset);
        }
        let whole = self.operands.get(&root).copied().unwrap_or_else(|| self.storage(root, true));
        self.operands.insert(root, whole);
        Operand { offset: whole.offset + offset, ..whole }
    }

    /// Outputs are in the arena, so a constant one is copied there.
    fn output(&mut self, id: ValueId) -> (Operand, usize) {
        let (ty, source) = (&self.graph[id].ty, self.operand(id));
        if self.network.tensors[source.tensor.0].constant.is_none() {
            return (source, ty.bytes());
        }
        let copy = self.storage(id, false);
        self.push("a constant output", Rc::new(Copying::concat(&[ty], ty, 0)), ty, vec![source], copy);
        (copy, ty.bytes())
    }

    /// `ty` is that of the tensor whose rows the kernel steps through.
    fn push(&mut self, origin: &str, kernel: Rc<dyn Kernel>, ty: &TensorType, inputs: Vec<Operand>, output: Operand) {
        let footprint = kernel.footprint();
        let pixels: usize = ty.shape.iter().rev().skip(1).product();
        let row_pixels = (pixels / (footprint.images * footprint.rows)).max(1);
        self.network.layers.push(Layer {
            origin: origin.to_owned(),
            kernel,
            machine: Rc::clone(self.machine),
            footprint,
            row_pixels,
            inputs,
            output,
        });
    }

    fn node(&mut self, node: &Node) -> Result<(), Error> {
        let ty = |ids: &[ValueId]| &self.graph[ids[0]].ty;
        match &node.op {
            Op::Reshape => self.view(node, 0),
            Op::Slice(slice) if let Some(offset) = view_offset(slice, ty(&node.inputs), ty(&node.outputs)) => {
                self.view(node, offset);
            }
            Op::Concat(axis) if (0..node.inputs.len()).any(|index| self.is_in_place(node, index)) => {
                self.copy_other_parts(node, *axis);
            }
            _ => self.compute(node)?,
        }
        Ok(())
    }

    fn compute(&mut self, node: &Node) -> Result<(), Error> {
        let (graph, machine) = (self.graph, self.machine);
        let unsupported = |what| Error::Unsupported { node: node.origin.clone(), what };
        let (input, output) = (|| &graph[node.inputs[0]].ty, || &graph[node.outputs[0]].ty);
        let mut skipped = 0;
        let kernel: Rc<dyn Kernel> = match &node.op {
            Op::Conv(conv) => {
                let (geometry, filter) = (self.geometry(node, conv.window), self.filter(node, &conv.rescale));
                // With many outputs for each input channel, a group fills a tile well enough.
                if conv.groups == geometry.channels && conv.groups > 1 && geometry.output_channels < 8 * conv.groups {
                    Rc::new(Depthwise::new(machine, geometry, input().zero_point(), filter))
                } else {
                    Rc::new(Convolution::new(machine, geometry, conv.groups, input().zero_point(), filter))
                }
            }
            Op::MatMul(rescale) => {
                let (rows, filter) = (input().shape[0], self.filter(node, rescale));
                Rc::new(Convolution::product(machine, rows, input().zero_point(), filter, self.pitch(node)))
            }
            Op::Pool(pool) => {
                let fold = if pool.kind == PoolKind::Max { Fold::Max(pool.clamp) } else { Fold::Average(pool.clamp) };
                if is_global(pool, input()) {
                    Rc::new(Reduction::new(machine, &input().shape, &[1, 2], fold))
                } else {
                    Rc::new(Pooling::new(machine, self.geometry(node, pool.window), fold))
                }
            }
            Op::Reduce(reduce) => {
                let ReduceKind::Sum(multiplier) = reduce.kind;
                let encoding = Encoding { zero_point: output().zero_point(), clamp: Clamp::INT8 };
                let fold = Fold::Sum { input_zero_point: input().zero_point(), multiplier, encoding };
                Rc::new(Reduction::new(machine, &input().shape, &reduce.axes, fold))
            }
            Op::Add(add) => {
                let inputs = [0, 1].map(|side| &graph[node.inputs[side]].ty).map(|ty| (&ty.shape[..], ty.zero_point()));
                Rc::new(Addition::new(add, inputs, &output().shape, output().zero_point()))
            }
            Op::Lookup => Rc::new(Lookup::new(input(), graph.constant(node.inputs[1]).expect("verified"))),
            Op::Quantize => Rc::new(Routine::quantize(input(), output())),
            Op::Dequantize => Rc::new(Routine::dequantize(input(), output())),
            Op::Softmax(softmax) => Rc::new(Routine::softmax(softmax, input(), output())),
            Op::Formula(_) | Op::Update(_) | Op::Transpose(_) => return Err(unsupported("a formula")),
            Op::Reshape => unreachable!("a reshape is always a view"),
            Op::Pad(amounts) => Rc::new(Copying::pad(input(), output(), amounts)),
            Op::Slice(slice) => {
                let kernel;
                (kernel, skipped) = Copying::slice(input(), output(), slice);
                Rc::new(kernel)
            }
            Op::Concat(axis) => {
                let inputs: Vec<_> = node.inputs.iter().map(|&input| &graph[input].ty).collect();
                Rc::new(Copying::concat(&inputs, output(), *axis))
            }
            Op::ReadState(_) | Op::WriteState(_) => return Err(unsupported("state")),
            Op::Require(_) | Op::If { .. } | Op::While { .. } => return Err(unsupported("control flow")),
        };

        let footprint = kernel.footprint();
        let mut inputs: Vec<Operand> =
            node.inputs[..footprint.inputs.len()].iter().map(|&id| self.operand(id)).collect();
        inputs[0].offset += skipped;
        let target = self.operand(node.outputs[0]);
        self.push(&node.origin, kernel, if footprint.output.at_end { input() } else { output() }, inputs, target);
        Ok(())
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
                let source = self.operand(input);
                self.push(
                    &node.origin,
                    Rc::new(Copying::part(ty, whole, axis, target.offset)),
                    ty,
                    vec![source],
                    target,
                );
            }
            target.offset += run_bytes(ty, axis);
        }
    }

    /// The distance between the pixels of a node's output.
    fn pitch(&self, node: &Node) -> usize {
        let shape = &self.graph[node.outputs[0]].ty.shape;
        self.parts.get(&node.outputs[0]).and_then(|part| part.pitch).unwrap_or(shape[shape.len() - 1])
    }

    fn geometry(&self, node: &Node, window: Window) -> Geometry {
        let [images, height, width, channels] = self.graph[node.inputs[0]].ty.shape[..].try_into().expect("verified");
        let output_channels = self.graph[node.outputs[0]].ty.shape[3];
        Geometry { images, height, width, channels, window, output_channels, output_pitch: self.pitch(node) }
    }

    fn filter(&self, node: &Node, rescale: &Rescale) -> Filter {
        let [weights, bias] = [1, 2].map(|index| self.graph.constant(node.inputs[index]).expect("verified"));
        let [input, output] = [node.inputs[0], node.outputs[0]].map(|id| self.graph[id].ty.zero_point());
        Filter::new(self.machine, &weights, &bias, rescale, input, output)
    }
}
