//! Shows a layer's tensors to the program's hooks and to a debugger.

use std::ops::Range;

use tinsmith_graph::{Element, TensorType};
use tinsmith_loops::{Builder, Callee, Encoding, Function, Tensor, Type};

/// A value that a layer reads or writes.
#[derive(Clone, Debug)]
pub struct View {
    pub name: String,
    pub ty: TensorType,
    /// The offset of the value's first byte from that of the layer's operand. An operand may hold several results, or
    /// start in the middle of an input.
    pub(crate) offset: isize,
}

/// The values that a layer reads, one for each operand, and those of its results that are contiguous.
#[derive(Clone, Debug, Default)]
pub struct Views {
    pub inputs: Vec<View>,
    pub outputs: Vec<View>,
}

impl View {
    /// The arguments of [`hook_caller`] for this value, in a step that touches some bytes of the operand at `address`.
    pub(crate) fn span(&self, address: isize, touched: &Range<usize>) -> [isize; 3] {
        let within = |byte: usize| (byte.cast_signed() - self.offset).clamp(0, self.ty.bytes().cast_signed());
        let (start, end) = (within(touched.start), within(touched.end));
        [address + self.offset + start, start, end - start]
    }

    /// Describes this value for a debugger, given that the operand is at offset `address` from one of the function's
    /// parameters.
    pub(crate) fn variable(&self, name: String, parameter: usize, address: isize) -> Option<Tensor> {
        let encoding = match self.ty.element {
            Element::F32 => Encoding::Float,
            Element::I8 | Element::I16 | Element::I32 | Element::I64 => Encoding::Signed,
            // A 16-bit float is given as its bits, as in the header.
            Element::F16 | Element::Bf16 => Encoding::Unsigned,
            Element::Bool | Element::U8 | Element::U16 | Element::U32 | Element::U64 => Encoding::Unsigned,
        };
        let (offset, bits) = (usize::try_from(address + self.offset).ok()?, 8 * self.ty.element.bytes());
        Some(Tensor { name, parameter, offset, encoding, bits, shape: self.ty.shape.clone() })
    }
}

/// Builds a function that takes the members of a `struct tinsmith_span` for each view, then a layer's number, and calls
/// a hook with them.
pub fn hook_caller(hook: String, views: &Views, pointer_bytes: usize) -> Function {
    let mut b = Builder::default();
    let members = [("data", Type::POINTER), ("start", Type::I32), ("size", Type::I32)];
    let count = views.inputs.len() + views.outputs.len();
    let spans: Vec<_> = (0..count).map(|_| members.map(|(name, ty)| b.parameter(name, ty))).collect();
    let layer = b.parameter("layer", Type::I32);

    let span_bytes = pointer_bytes + 8;
    let table = b.reserve("spans", Type::POINTER, count.max(1) * span_bytes / pointer_bytes);
    for (index, span) in spans.into_iter().enumerate() {
        for (member, offset) in span.into_iter().zip([0, pointer_bytes, pointer_bytes + 4]) {
            b.store(table.at(index * span_bytes + offset), member.get());
        }
    }
    b.call(Callee::External(hook), vec![layer.get(), table.clone(), table.at(views.inputs.len() * span_bytes)]);
    b.finish(None)
}
