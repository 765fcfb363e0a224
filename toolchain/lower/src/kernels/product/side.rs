//! The constants that an epilogue reads by channel, and not from the packed blocks. They are the layer's last input.

use std::rc::Rc;

use tinsmith_loops::{Builder, Var};

use crate::filter::SideConstants;
use crate::footprint::{Footprint, Reads};
use crate::isa::Machine;
use crate::kernels::{Frame, Kernel, Variant};

/// Follows a traversal through the output channels of some pixels.
#[derive(Clone, Copy)]
pub struct SideCursor {
    address: Var,
    channel: Var,
}

impl SideCursor {
    pub fn start(b: &mut Builder, frame: &Frame) -> Self {
        Self { address: side_address(frame), channel: b.variable("channel", 0) }
    }

    pub fn fork(self, b: &mut Builder) -> Self {
        Self { channel: b.variable("channel", self.channel), ..self }
    }

    /// The constants for the channel that is `ahead` of the cursor.
    pub fn at(self, ahead: usize) -> SideConstants {
        SideConstants { address: self.address.get(), channel: self.channel.get(), ahead }
    }

    pub fn advance(self, b: &mut Builder, channels: usize) {
        b.advance(self.channel, channels);
    }
}

/// An epilogue that has no side constants never reads this address.
pub fn side_address(frame: &Frame) -> Var {
    frame.inputs[frame.inputs.len() - 1]
}

/// A product's kernel, with this many bytes of side constants as one more input.
pub struct WithSideConstants(pub Rc<dyn Kernel>, pub usize);

impl Kernel for WithSideConstants {
    fn kind(&self) -> &'static str {
        self.0.kind()
    }

    fn footprint(&self) -> Footprint {
        let mut footprint = self.0.footprint();
        footprint.inputs.push(Reads::shared(self.1));
        footprint
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        self.0.variants(machine, step_rows)
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        self.0.constants(variant)
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        self.0.emit(b, frame);
    }
}
