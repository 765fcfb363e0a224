//! The sizes at which an instruction set's kernels take a different path, so that tests can cover those edges.

use tinsmith_graph::{Element, Finish, Tensor, TensorType};
use tinsmith_target::Core;

use crate::filter::Filter;
use crate::isa::Machine;

/// A depth that suits every tile.
const DEPTH: usize = 4;

#[derive(Clone, Debug)]
pub struct TileSizes {
    /// The pixels and channels of each tile.
    pub tiles: Vec<(usize, usize)>,
    /// The greatest depth that a tile loads at once.
    pub depth: usize,
    /// The number of channels that a depthwise kernel computes at once.
    pub depthwise_lanes: usize,
    /// The number of outputs in a depthwise kernel's widest strip.
    pub strip_outputs: usize,
}

impl TileSizes {
    /// The sizes for int8 layers.
    pub fn of(core: &Core) -> Self {
        Self::for_input(core, Element::I8)
    }

    /// The sizes for layers that multiply an input of this type by int8 weights, and sum in 32 bits.
    pub fn for_input(core: &Core, input: Element) -> Self {
        let (machine, int8) = (Machine::new(core, false), TensorType::plain(Element::I8, [1, DEPTH]));
        let constants = [int8.clone(), TensorType::plain(Element::I32, [1])]
            .map(|ty| Tensor::from_integers(ty.clone(), vec![0; ty.element_count()]));
        let filter =
            Filter::new(&machine, [&TensorType::plain(input, [1, DEPTH]), &int8], constants, 1, &Finish::Accumulator);
        let all = machine.tiles(&filter);
        let mut tiles = Vec::from_iter(all.iter().map(|tile| (tile.shape().pixels, tile.shape().channels)));
        tiles.dedup();
        Self {
            tiles,
            depth: all.iter().map(|tile| tile.depth_per_load()).max().unwrap_or(1),
            depthwise_lanes: machine.profile.lanes,
            strip_outputs: machine.profile.depthwise.accumulators,
        }
    }
}
