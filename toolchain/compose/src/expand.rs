//! Adds composite operators to a graph, and replaces them with their expansions.

use std::mem;

use tinsmith_graph::{
    Composite, Element, Error, Fourier, Graph, Node, Op, Region, Resize, Tensor, TensorType, ValueId,
};

use crate::fft::Plan;
use crate::{Composer, Folder, extend, filter_bank};

impl<E: From<Error>> Composer<E> {
    /// Adds a composite with one result. See [`Self::composite_results`].
    pub fn composite(&mut self, composite: Composite, operands: &[ValueId]) -> Result<ValueId, E> {
        Ok(self.composite_results(composite, operands)?[0])
    }

    /// Adds a composite as one node. On constants it is expanded at once. So it is on integers, unless the quantizer or
    /// a kernel has a use for its name.
    pub fn composite_results(&mut self, composite: Composite, operands: &[ValueId]) -> Result<Vec<ValueId>, E> {
        let is_named = self.ty(operands[0]).element == Element::F32
            || matches!(
                composite,
                Composite::Resize(Resize::Nearest(_) | Resize::Repeat(_))
                    | Composite::Fourier(_)
                    | Composite::FilterBank { .. }
            );
        if !is_named || operands.iter().all(|&operand| self.graph()[operand].constant.is_some()) {
            return self.expand(&composite, operands);
        }
        let types = self.rehearse(&composite, operands)?;
        self.node(Op::Composite(composite), operands, types)
    }

    /// Expands a composite in a region that is then dropped, and returns the types of its results. That finds any error
    /// while it can still be reported, so a later expansion cannot fail.
    fn rehearse(&mut self, composite: &Composite, operands: &[ValueId]) -> Result<Vec<TensorType>, E> {
        let outer = self.open_region();
        let results = self.expand(composite, operands);
        self.close_region(outer, Vec::new());
        Ok(self.types(&results?))
    }

    /// Adds a composite's expansion, which may hold simpler composites.
    pub fn expand(&mut self, composite: &Composite, operands: &[ValueId]) -> Result<Vec<ValueId>, E> {
        let input = operands[0];
        let result = match *composite {
            Composite::Softmax { ref axes, beta } => self.expand_softmax(input, axes, beta),
            Composite::LogSoftmax { ref axes } => self.expand_log_softmax(input, axes),
            Composite::Normalize { ref axes, epsilon, is_centred, is_one_pass, has_gain, .. } => {
                self.expand_normalize(operands, axes, epsilon, [is_centred, is_one_pass, has_gain])
            }
            Composite::LpNormalize { axis, order, least_norm } => self.expand_lp_norm(input, axis, order, least_norm),
            Composite::LocalResponse { ref window, alpha, beta, bias } => {
                self.expand_local_response(input, window, [alpha, beta, bias])
            }
            Composite::Reduce { ref axes, aggregate } => self.expand_reduce(input, axes, aggregate),
            Composite::Pool { ref window, aggregate, bounds } => self.expand_pool(input, window, aggregate, bounds),
            Composite::Resize(ref resize) => self.expand_resize(input, resize),
            Composite::Attention { scale, fill } => self.expand_attention(operands, scale, fill),
            Composite::Fourier(kind) if self.ty(input).element.is_integer() => self.fixed_fft(input, kind),
            Composite::Fourier(Fourier::Forward) => self.fft(input),
            Composite::Fourier(Fourier::Inverse) => self.inverse_fft(input),
            Composite::Fourier(Fourier::Real) => self.real_fft(input),
            Composite::Fourier(Fourier::InverseReal { len }) => self.inverse_real_fft(input, len),
            Composite::FilterBank { ref starts } => self.expand_filter_bank(operands, starts),
            Composite::Recurrent(ref layer) => return self.expand_recurrent(layer, operands),
        };
        Ok(vec![result?])
    }
}

/// A graph with no inputs and no composites, whose outputs are a composite's results on these operands.
pub fn expansion(composite: &Composite, operands: &[Tensor], folder: Folder) -> Graph {
    let build = || -> Result<Graph, Error> {
        let mut composer = Composer::<Error>::new(folder);
        let operands =
            operands.iter().map(|operand| composer.constant(operand.clone())).collect::<Result<Vec<_>, _>>()?;
        let results = composer.expand(composite, &operands)?;
        composer.finish(results)
    };
    build().expect("it was rehearsed")
}

/// Whether a node is a composite that lowering takes as it is. Only the interpreter runs the expansion of such a node.
pub fn has_kernel(graph: &Graph, node: &Node) -> bool {
    match node.op {
        Op::Composite(Composite::Fourier(kind)) => Plan::new(kind, &graph[node.inputs[0]].ty).is_some(),
        Op::Composite(Composite::FilterBank { .. }) => filter_bank::has_kernel(graph, node),
        _ => false,
    }
}

/// Whether to expand a node, which is a composite.
type Choice = fn(&Graph, &Node) -> bool;

/// Replaces each composite that `is_chosen` accepts with its expansion, in every region and within expansions.
pub fn expand(graph: &mut Graph, folder: Folder, is_chosen: Choice) {
    let mut body = mem::take(&mut graph.body);
    expand_region(graph, &mut body, folder, is_chosen);
    graph.body = body;
}

fn expand_region(graph: &mut Graph, region: &mut Region, folder: Folder, is_chosen: Choice) {
    let mut pending = mem::take(&mut region.nodes);
    pending.reverse();
    while let Some(mut node) = pending.pop() {
        match &node.op {
            Op::Composite(composite) if is_chosen(graph, &node) => {
                pending.extend(replacement(graph, &node, composite, folder).into_iter().rev());
            }
            _ => {
                node.op.regions_mut().into_iter().for_each(|inner| expand_region(graph, inner, folder, is_chosen));
                region.nodes.push(node);
            }
        }
    }
}

/// The nodes of an expansion, which define the composite's own results.
fn replacement(graph: &mut Graph, node: &Node, composite: &Composite, folder: Folder) -> Vec<Node> {
    let (mut nodes, results) = extend(graph, node, folder, |composer| composer.expand(composite, &node.inputs));
    let mut results = results.expect("it was rehearsed");
    for (at, &output) in node.outputs.iter().enumerate() {
        let result = results[at];
        // An expansion may give an operand, a constant, or one value twice.
        if node.outputs.contains(&result) || !nodes.iter().any(|each| each.outputs.contains(&result)) {
            nodes.push(Node::new(Op::Reshape, vec![result], vec![output], &node.origin));
            continue;
        }
        let mentions = nodes.iter_mut().flat_map(|each| each.inputs.iter_mut().chain(&mut each.outputs));
        mentions.chain(&mut results).filter(|id| **id == result).for_each(|id| *id = output);
    }
    if let Some(last) = nodes.last_mut() {
        last.provenance.macs = node.provenance.macs.or(last.provenance.macs);
    }
    let stages = &node.provenance.stages;
    for fused in node.provenance.fused.iter().filter(|&each| !stages.contains(each)) {
        // A node of the model is part of the next stage that follows it in the file.
        let stage = stages.iter().chain([&node.origin]).filter(|&stage| stage > fused).min().unwrap_or(&node.origin);
        if let Some(last) = nodes.iter_mut().rfind(|each| each.op != Op::Reshape && each.origin == *stage) {
            last.provenance.fused.insert(fused.clone());
        }
    }
    nodes
}
