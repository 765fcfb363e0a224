//! Finds the ways to spread a node's kernel over several cores.

use std::ops::Range;
use std::rc::Rc;

use tinsmith_graph::{Finish, Node, Op, Quantization, Rescale, Tensor, Window};

use super::Selector;
use super::kernels::POINT_WINDOW;
use crate::kernels::{ByChannels, ByRows, Fastest, Geometry, Kernel, task_count};

/// A layer is also tried by channel only if dividing its rows is more unbalanced than this. Dividing by channel repeats
/// the im2col gather in each task, and may need a copy of the code for each.
const FAIR_IMBALANCE: f64 = 1.05;

impl Selector<'_> {
    pub(super) fn spread(&self, node: &Node, kernel: Rc<dyn Kernel>) -> Rc<dyn Kernel> {
        let (cores, rows) = (self.lowering.cores, kernel.footprint().rows);
        if cores < 2 {
            return kernel;
        }
        // A scheduled formula's rows are the iterations that its author made parallel, so the cost model is not
        // consulted.
        if let Op::Scheduled(_) = node.op {
            return ByRows::new(Rc::clone(&kernel), Rc::clone(self.machine), cores).map_or(kernel, |way| Rc::new(way));
        }
        let tasks = task_count(cores, kernel.variants(self.machine, rows)[0].cycles);
        if tasks < 2 {
            return kernel;
        }
        let mut ways = vec![Rc::clone(&kernel)];
        if let Some(way) = ByRows::new(Rc::clone(&kernel), Rc::clone(self.machine), tasks) {
            ways.push(Rc::new(way));
        }
        if rows.next_multiple_of(tasks) as f64 > FAIR_IMBALANCE * rows as f64
            && let Some(shares) = self.channel_shares(node, tasks)
        {
            ways.push(Rc::new(ByChannels::new(&*kernel, shares, Rc::clone(self.machine))));
        }
        if ways.len() == 1 { kernel } else { Rc::new(Fastest(ways)) }
    }

    /// Splits the output channels into ranges, with a kernel for each. Returns `None` unless there are several ranges,
    /// and each reads the whole input.
    fn channel_shares(&self, node: &Node, tasks: usize) -> Option<Vec<Rc<dyn Kernel>>> {
        let (window, finish): (Window, _) = match &node.op {
            // Each range would pack its own copy of them.
            _ if self.shares_weights(node) => return None,
            Op::Conv(conv) if conv.groups == 1 => (conv.window, &conv.finish),
            Op::MatMul(finish) if !self.graph.packs_weights(node) => (POINT_WINDOW, finish),
            _ => return None,
        };
        let (geometry, operands) = (self.geometry(node, window), self.weights_and_bias(node));
        // This many channels are a whole number of tiles on most instruction sets.
        let block = if self.machine.profile.lanes > 1 { 16 } else { 8 };
        let (all, most) = (geometry.output_channels, geometry.output_channels.div_ceil(tasks).next_multiple_of(block));
        let share = |first: usize| {
            let channels = first..all.min(first + most);
            let geometry = Geometry { output_channels: channels.len(), ..geometry };
            let operands = operands.each_ref().map(|tensor| slice(tensor, &channels));
            self.linear_with(node, geometry, 1, &slice_finish(finish, &channels), operands)
        };
        (most < all).then(|| (0..all).step_by(most).map(share).collect())
    }
}

/// Slices a tensor along its first axis.
fn slice(tensor: &Tensor, channels: &Range<usize>) -> Tensor {
    let (mut ty, bytes) = (tensor.ty.clone(), tensor.data.len() / tensor.ty.shape[0]);
    ty.shape[0] = channels.len();
    if let Some(Quantization::PerAxis { axis: 0, scales }) = &mut ty.quantization {
        *scales = scales[channels.clone()].to_vec();
    }
    Tensor { ty, data: tensor.data[channels.start * bytes..channels.end * bytes].into() }
}

fn slice_finish(finish: &Finish, channels: &Range<usize>) -> Finish {
    match finish {
        Finish::Rescale(rescale) => {
            Finish::Rescale(Rescale { multipliers: rescale.multipliers[channels.clone()].into(), ..*rescale })
        }
        Finish::Accumulator | Finish::Float { .. } => finish.clone(),
    }
}
