//! Convolutions and matrix products: one description, and three ways to walk over it.
//!
//! | Traversal | For | Method |
//! |---|---|---|
//! | [`Im2col`] | A filter that the instruction set has tuned tiles for | Gathers a few pixels' windows into a panel, or reads them in place, and runs a tile over the whole depth |
//! | [`Depthwise`] | An int8 depthwise layer | Runs strips of neighbouring outputs, which share weights and inputs |
//! | [`Direct`] | Any other | Runs the portable tile over each tap, where the input lies |
//!
//! All three pack their constants through [`crate::filter::Block`], and end in [`crate::filter::Epilogue`].

mod depthwise;
mod direct;
mod gather;
mod im2col;

use std::ops::Range;
use std::rc::Rc;

use tinsmith_graph::TensorType;
use tinsmith_loops::Expr;

use self::depthwise::Depthwise;
use self::direct::Direct;
use self::im2col::Im2col;
use super::{Geometry, Kernel};
use crate::filter::{Destination, Filter, Numbers};
use crate::isa::Machine;

/// With at least this depth multiplier, a depthwise layer's groups fill a dense tile well enough.
const DENSE_MULTIPLIER: usize = 8;

/// A convolution. A matrix product is one with a 1x1 window over an image that is one pixel wide.
pub struct Product {
    pub geometry: Geometry,
    pub groups: usize,
    pub filter: Filter,
}

/// Returns the number of output channels for each input channel, if a convolution is depthwise. That means that it has
/// several groups, each with one input channel.
pub fn depth_multiplier(groups: usize, weights: &TensorType) -> Option<usize> {
    (groups > 1 && weights.shape.last() == Some(&1)).then(|| weights.shape[0] / groups)
}

impl Product {
    pub fn kernel(mut self, machine: &Machine) -> Rc<dyn Kernel> {
        let suits_strips = self.filter.numbers == Numbers::INT8 && !self.filter.epilogue.gives_accumulators();
        if let Some(multiplier) =
            self.depth_multiplier().filter(|&multiplier| suits_strips && multiplier < DENSE_MULTIPLIER)
        {
            return Rc::new(Depthwise::new(machine, self, multiplier));
        }
        self.geometry.join_images();
        match machine.isa.tiles(&self.filter) {
            tiles if tiles.is_empty() => Rc::new(Direct::new(machine, self)),
            tiles => Rc::new(Im2col::new(machine, self, tiles)),
        }
    }

    fn depth_multiplier(&self) -> Option<usize> {
        depth_multiplier(self.groups, &self.filter.weights.ty)
    }

    /// The number of output channels in each group.
    fn group_outputs(&self) -> usize {
        self.geometry.output_channels / self.groups
    }

    /// The output channels in blocks of at most `most`, none of which crosses from one group to the next.
    fn channel_blocks(&self, most: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let outputs = self.group_outputs();
        let group =
            move |first: usize| (0..outputs).step_by(most).map(move |at| first + at..first + outputs.min(at + most));
        (0..self.geometry.output_channels).step_by(outputs).flat_map(group)
    }

    /// The destination of a range of channels, where channel 0 is at `output`.
    fn destination(&self, output: &Expr, channels: Range<usize>) -> Destination {
        Destination {
            address: output.at(channels.start * self.geometry.element_bytes[1]),
            pixel_pitch: self.geometry.output_pitch,
            lane_stride: 1,
            channels: channels.len(),
        }
    }

    /// The name of a kernel that does not treat the layer as depthwise.
    fn dense_kind(&self) -> &'static str {
        if self.geometry.taps() == 1 { "matmul" } else { "conv" }
    }
}
