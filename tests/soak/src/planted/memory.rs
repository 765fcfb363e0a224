//! Faults in where things lie, and in how much room they have.

use tinsmith_graph::Graph;
use tinsmith_loops::{Expr, Stmt, Type, Var};
use tinsmith_lower::Lowered;

/// The first parameter of `run`.
const ARENA: Var = Var { index: 0, ty: Type::POINTER };

/// The buffer that starts last moves down by one step of alignment, for the program and for the kernels alike.
pub fn overlap_buffers(Lowered { module, memory, .. }: &mut Lowered, _: &Graph) {
    let Some(from) = memory.buffers.iter().map(|buffer| buffer.offset).max() else { return };
    let Some(to) = from.checked_sub(memory.arena_align) else { return };
    let ports = memory.input_offsets.iter_mut().chain(&mut memory.output_offsets);
    ports.filter(|offset| **offset == from).for_each(|offset| *offset = to);
    for export in &module.exports {
        for statement in &mut module.functions[export.0].1.body {
            if let Stmt::Call { arguments, .. } = statement {
                let moved = arguments.iter_mut().filter(|argument| **argument == ARENA.at(from));
                moved.for_each(|argument| *argument = ARENA.at(to));
            }
        }
    }
}

/// Each kernel's scratch starts one step of alignment late, so that it ends past its room.
pub fn move_scratch(Lowered { module, memory, .. }: &mut Lowered, _: &Graph) {
    for (_, function) in &mut module.functions {
        let parameters = &function.variables[..function.parameter_count];
        if let Some(index) = parameters.iter().position(|&parameter| parameter == ("scratch", Type::POINTER)) {
            let scratch = Var { index, ty: Type::POINTER };
            function.body.insert(0, Stmt::Assign(scratch, Expr::from(scratch).at(memory.arena_align)));
        }
    }
}

/// The arena ends with its last buffer.
pub fn trim_arena(Lowered { memory, .. }: &mut Lowered, _: &Graph) {
    let ends = memory.buffers.iter().map(|buffer| (buffer.offset + buffer.size).next_multiple_of(memory.arena_align));
    memory.arena_size = memory.arena_size.min(ends.max().unwrap_or(0));
}

/// The state ends with its last tensor.
pub fn trim_state(Lowered { memory, .. }: &mut Lowered, graph: &Graph) {
    let sizes = graph.states.iter().map(|state| state.initial.data.len().next_multiple_of(memory.arena_align));
    memory.state_size = memory.state_size.min(sizes.sum());
}

pub fn trim_weights(Lowered { module, .. }: &mut Lowered, _: &Graph) {
    for id in &module.weights {
        let bytes = &mut module.constants[id.0].bytes;
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(1, |last| last + 1));
    }
}
