//! A graph as the planner sees it: kernels that read and write ranges of bytes. A view is only an offset into a tensor.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use tinsmith_graph::{Origin, Provenance};
use tinsmith_target::Area;

use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::kernels::{Kernel, Variant};
use crate::probe::Views;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TensorId(pub usize);

/// The bytes behind one or more of the graph's values.
#[derive(Clone)]
pub struct Storage {
    pub name: String,
    pub bytes: usize,
    pub home: Home,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Home {
    Arena,
    /// The planner moves a tensor here from the arena.
    Fast,
    /// Constants stay in flash.
    Constant(Arc<[u8]>),
    /// See [`crate::cells`].
    Cell {
        pointer: Pointer,
        offset: usize,
    },
}

/// An area whose addresses the planner assigns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Arena,
    Fast,
}

impl Space {
    pub const BOTH: [Self; 2] = [Self::Arena, Self::Fast];

    pub fn pointer(self) -> Pointer {
        match self {
            Self::Arena => Pointer::Arena,
            Self::Fast => Pointer::Fast,
        }
    }
}

/// A parameter of the function that runs a network.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pointer {
    Arena,
    State,
    Fast,
    /// The address of the file of external weights. It is never read if there is no such file.
    Weights,
    User,
    /// The address of the status that `run` will return.
    Status,
    /// The address of one of a region's cells. These parameters follow the others.
    Cell(usize),
}

impl Pointer {
    pub fn position(self) -> usize {
        match self {
            Self::Arena => Area::Arena.position(),
            Self::State => Area::State.position(),
            Self::Fast => Area::Fast.position(),
            Self::Weights => Area::Weights.position(),
            Self::User => Area::User.position(),
            Self::Status => Area::ALL.len(),
            Self::Cell(index) => Area::ALL.len() + 1 + index,
        }
    }
}

impl Storage {
    pub fn is_in_arena(&self) -> bool {
        self.home == Home::Arena
    }

    /// Which of the planned areas it is in, if either.
    pub fn space(&self) -> Option<Space> {
        match self.home {
            Home::Arena => Some(Space::Arena),
            Home::Fast => Some(Space::Fast),
            Home::Constant(_) | Home::Cell { .. } => None,
        }
    }

    pub fn is_state(&self) -> bool {
        matches!(self.home, Home::Cell { pointer: Pointer::State, .. })
    }
}

/// A value, as a byte offset into a tensor. A layer's inputs are word-aligned.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub tensor: TensorId,
    pub offset: usize,
}

#[derive(Clone)]
pub struct Layer {
    /// The node, in the model's own terms.
    pub origin: Origin,
    pub provenance: Provenance,
    pub macs: u64,
    pub kernel: Rc<dyn Kernel>,
    /// The machine that the kernel was selected for.
    pub machine: Rc<Machine>,
    pub footprint: Footprint,
    /// The number of pixels in a row. The planner uses it to choose enough rows for a call to be worth its overhead.
    pub row_pixels: usize,
    pub inputs: Vec<Operand>,
    pub output: Operand,
    /// Whether it only copies its input.
    pub is_copy: bool,
    pub views: Views,
}

impl Layer {
    pub fn variants(&self, step_rows: usize) -> Vec<Variant> {
        self.kernel.variants(&self.machine, step_rows)
    }
}

#[derive(Clone, Default)]
pub struct Network {
    pub tensors: Vec<Storage>,
    /// The layers, in the order that they run.
    pub layers: Vec<Layer>,
    pub inputs: Vec<TensorId>,
    /// The outputs, each with its size in bytes.
    pub outputs: Vec<(Operand, usize)>,
    /// The alignment of every buffer.
    pub align: usize,
}

/// The layers that touch a tensor, in order.
#[derive(Clone, Default)]
pub struct Uses {
    /// A tensor has several writers if the parts of a concatenation are written in place.
    pub writers: Vec<usize>,
    pub readers: Vec<usize>,
    /// Every input that is in the tensor, as a layer's index and the position among that layer's inputs.
    pub operands: Vec<(usize, usize)>,
    pub is_output: bool,
}

impl Uses {
    pub fn writers_in(&self, layers: Range<usize>) -> &[usize] {
        within(&self.writers, layers, |&layer| layer)
    }

    pub fn readers_in(&self, layers: Range<usize>) -> &[usize] {
        within(&self.readers, layers, |&layer| layer)
    }

    /// The positions of a layer's inputs that are in the tensor.
    pub fn positions(&self, layer: usize) -> impl Iterator<Item = usize> {
        within(&self.operands, layer..layer + 1, |operand| operand.0).iter().map(|operand| operand.1)
    }
}

fn within<T>(sorted: &[T], layers: Range<usize>, layer: impl Fn(&T) -> usize) -> &[T] {
    let [start, end] = [layers.start, layers.end].map(|bound| sorted.partition_point(|item| layer(item) < bound));
    &sorted[start..end]
}

impl Network {
    /// The space that a tensor takes in the arena.
    pub fn size(&self, tensor: TensorId) -> usize {
        let storage = &self.tensors[tensor.0];
        if storage.is_in_arena() { storage.bytes.next_multiple_of(self.align) } else { 0 }
    }

    /// Whether a layer has a side effect, beyond writing a tensor in the arena. Such a layer is neither reordered nor
    /// streamed.
    pub fn has_effect(&self, layer: &Layer) -> bool {
        layer.kernel.has_effect() || !self.tensors[layer.output.tensor.0].is_in_arena()
    }

    /// Returns the uses of each tensor.
    pub fn uses(&self) -> Vec<Uses> {
        let mut uses = vec![Uses::default(); self.tensors.len()];
        for (index, layer) in self.layers.iter().enumerate() {
            uses[layer.output.tensor.0].writers.push(index);
            for (position, input) in layer.inputs.iter().enumerate() {
                let Uses { readers, operands, .. } = &mut uses[input.tensor.0];
                operands.push((index, position));
                if readers.last() != Some(&index) {
                    readers.push(index);
                }
            }
        }
        for (output, _) in &self.outputs {
            uses[output.tensor.0].is_output = true;
        }
        uses
    }
}
