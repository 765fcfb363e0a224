//! Writes a block of assembly, naming its operands as it goes.

use std::ops::Range;

use tinsmith_loops::{Assembly, Builder, Expr, Operand, Type, Var};

#[derive(Default)]
pub struct Assembler {
    pub(super) has_short_branches: bool,
    pub(super) lines: Vec<String>,
    operands: Vec<Operand>,
    clobbers: Vec<String>,
    loops: Vec<(Range<usize>, usize)>,
}

impl Assembler {
    fn operand(&mut self, operand: Operand) -> String {
        self.operands.push(operand);
        format!("${}", self.operands.len() - 1)
    }

    pub fn input(&mut self, constraint: &str, value: Expr) -> String {
        self.operand(Operand::In(constraint.to_owned(), value))
    }

    pub fn output(&mut self, constraint: &str, var: Var) -> String {
        self.operand(Operand::Out(constraint.to_owned(), var))
    }

    pub fn in_out(&mut self, constraint: &str, var: Var) -> String {
        self.operand(Operand::InOut(constraint.to_owned(), var))
    }

    pub fn on_stack(&mut self, value: Expr) -> String {
        self.operand(Operand::Stack(value))
    }

    /// An input that the block overwrites.
    pub fn consume(&mut self, b: &mut Builder, constraint: &str, value: Expr) -> String {
        self.in_out(constraint, b.variable("cursor", value))
    }

    pub fn temporary(&mut self, b: &mut Builder, constraint: &str, ty: Type) -> String {
        self.output(constraint, b.declare("temporary", ty))
    }

    pub fn clobber<'a>(&mut self, registers: impl IntoIterator<Item = &'a str>) {
        self.clobbers.extend(registers.into_iter().map(str::to_owned));
    }

    pub fn extend(&mut self, lines: impl IntoIterator<Item = String>) {
        self.lines.extend(lines);
    }

    /// Emits the lines of a loop that makes at most this many passes.
    pub fn looping(&mut self, passes: usize, body: impl FnOnce(&mut Self)) {
        let first = self.lines.len();
        body(self);
        self.loops.push((first..self.lines.len(), passes));
    }

    pub fn finish(mut self, b: &mut Builder) {
        self.clobber(["cc", "memory"]);
        b.assembly(Assembly { lines: self.lines, operands: self.operands, clobbers: self.clobbers, loops: self.loops });
    }
}
