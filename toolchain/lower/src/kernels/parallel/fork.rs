//! Emits the call of the `parallel_for` hook, and the task function that the hook calls back.

use tinsmith_loops::{Builder, Callee, Expr, Type};

use crate::isa::Machine;
use crate::kernels::{Frame, Kernel, Variant};
use crate::library::Library;

/// A kernel's arguments, as they are passed from one function to another.
#[derive(Clone)]
pub struct Arguments {
    pub inputs: Vec<Expr>,
    pub output: Expr,
    pub scratch: Expr,
    pub constants: Expr,
    pub first_row: Expr,
    pub row_count: Expr,
}

impl Arguments {
    fn of(frame: &Frame) -> Self {
        Self {
            inputs: frame.inputs.iter().map(|input| input.get()).collect(),
            output: frame.output.get(),
            scratch: frame.scratch.clone(),
            constants: frame.constants.clone(),
            first_row: frame.first_row.clone(),
            row_count: frame.row_count.clone(),
        }
    }

    /// The arguments that must be passed, with their names. Literals are left out, since they are valid in any
    /// function.
    fn passed(&mut self) -> impl Iterator<Item = (&'static str, &mut Expr)> {
        let others = [
            ("output", &mut self.output),
            ("scratch", &mut self.scratch),
            ("constants", &mut self.constants),
            ("first_row", &mut self.first_row),
            ("row_count", &mut self.row_count),
        ];
        self.inputs.iter_mut().map(|input| ("input", input)).chain(others).filter(|(_, value)| value.as_int().is_none())
    }

    /// Emits a kernel inline.
    pub fn inline(
        self,
        b: &mut Builder,
        kernel: &dyn Kernel,
        machine: &Machine,
        library: &mut Library,
        variant: Variant,
    ) {
        let mut frame = Frame {
            machine,
            library,
            variant,
            inputs: self.inputs.into_iter().map(|input| b.variable("input", input)).collect(),
            output: b.variable("output", self.output),
            scratch: b.bind("scratch", self.scratch),
            constants: b.bind("constants", self.constants),
            first_row: b.bind("first_row", self.first_row),
            row_count: b.bind("row_count", self.row_count),
            context: None,
        };
        kernel.emit(b, &mut frame);
    }

    /// Emits a kernel as a function, which identical kernels share, and calls it.
    pub fn call(
        mut self,
        b: &mut Builder,
        kernel: &dyn Kernel,
        machine: &Machine,
        library: &mut Library,
        variant: Variant,
    ) {
        let mut callee = Builder::default();
        let pass = |(name, value): (_, &mut Expr)| std::mem::replace(value, callee.parameter(name, value.ty()).get());
        let values = self.passed().map(pass).collect();
        self.inline(&mut callee, kernel, machine, library, variant);
        let function = library.function(&format!("{}_share", kernel.kind()), callee.finish(None));
        b.call(Callee::Function(function), values);
    }
}

/// Emits a call of the hook that runs `count` tasks. `body` emits a task, given the frame's arguments and the task's
/// index.
pub fn fork(
    b: &mut Builder,
    frame: &mut Frame,
    kind: &str,
    count: Expr,
    body: impl FnOnce(&mut Builder, &mut Library, Arguments, Expr),
) {
    let mut task = Builder::default();
    let (received, index) = (task.parameter("context", Type::POINTER), task.parameter("index", Type::I32));

    // The context is on the caller's stack, so the library stays re-entrant.
    let mut arguments = Arguments::of(frame);
    let context = b.reserve("context", Type::POINTER, arguments.passed().count());
    for (offset, (name, value)) in (0..).step_by(frame.machine.pointer_bytes).zip(arguments.passed()) {
        let loaded = task.bind(name, received.at(offset).load(value.ty()));
        b.store(context.at(offset), std::mem::replace(value, loaded));
    }
    body(&mut task, frame.library, arguments, index.get());

    let task = frame.library.function(&format!("{kind}_task"), task.finish(None));
    b.call(Callee::External(frame.library.symbol("parallel_for")), vec![task.into(), context, count]);
}
