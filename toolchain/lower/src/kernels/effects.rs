//! Kernels with side effects: reporting a fault, and calling the user's own function.

use tinsmith_graph::{External, Fault, TensorType};
use tinsmith_loops::{Builder, Callee, Expr, Type};

use super::{Frame, Kernel, Variant};
use crate::footprint::Footprint;
use crate::isa::Machine;

/// Stores a fault in the status unless it already holds one, since a run returns its first fault.
fn report(b: &mut Builder, frame: &Frame, has_failed: Expr, fault: Fault) {
    b.when(has_failed, |b| {
        let status = frame.context().status.clone();
        b.when(status.load(Type::I32).equals(0), |b| b.store(status.clone(), fault.status().into()));
    });
}

pub struct Requirement(pub Fault);

impl Kernel for Requirement {
    fn kind(&self) -> &'static str {
        "require"
    }

    fn footprint(&self) -> Footprint {
        Footprint::whole([1], 0)
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        vec![Variant::new(step_rows, 4.0)]
    }

    fn needs_context(&self) -> bool {
        true
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        report(b, frame, frame.inputs[0].get().load(Type::I8).equals(0), self.0);
    }
}

pub struct ExternalCall {
    external: External,
    /// For each input and then each output: its rank, and its sizes.
    shapes: Vec<i32>,
    /// The byte offset of each output within the layer's output.
    offsets: Vec<usize>,
    footprint: Footprint,
}

impl ExternalCall {
    pub fn new(
        external: &External,
        inputs: &[&TensorType],
        outputs: &[&TensorType],
        offsets: Vec<usize>,
        bytes: usize,
    ) -> Self {
        let shapes = inputs.iter().chain(outputs).flat_map(|ty| [&[ty.shape.len()], &ty.shape[..]].concat());
        let footprint = Footprint::whole(inputs.iter().map(|ty| ty.bytes()), bytes);
        Self { external: external.clone(), shapes: shapes.map(|size| size as i32).collect(), offsets, footprint }
    }
}

impl Kernel for ExternalCall {
    fn kind(&self) -> &'static str {
        "external"
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        vec![Variant::new(step_rows, self.footprint.output.row_pitch() as f64)]
    }

    fn needs_context(&self) -> bool {
        true
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let External { symbol, options } = &self.external;
        let size = frame.machine.pointer_bytes;
        let outputs = self.offsets.iter().map(|&offset| frame.output.at(offset));
        let pointers: Vec<Expr> = frame.inputs.iter().map(|input| input.get()).chain(outputs).collect();
        let table = b.reserve("tensors", Type::POINTER, pointers.len().max(1));
        pointers.into_iter().enumerate().for_each(|(index, pointer)| b.store(table.at(index * size), pointer));
        let shapes = frame.library.words("shapes", self.shapes.iter().copied().chain([-1]));
        let bytes = frame.library.constant("options", [&options[..], &[0]].concat());
        let arguments =
            vec![table.clone(), table.at(frame.inputs.len() * size), shapes.into(), bytes.into(), options.len().into()];
        let result = b.call_for("result", Type::I32, Callee::External(symbol.clone()), arguments);
        report(b, frame, result.differs_from(0), Fault::ExternalFailed);
    }
}
