//! Finds the variables that a segment reads and writes.

use std::collections::BTreeSet;

use tinsmith_loops::{Expr, ExprKind, Operand, Stmt, Var};

use super::segments::Segment;

#[derive(Default)]
pub struct Usage {
    /// Those that it may read before it has written them.
    pub read_first: BTreeSet<Var>,
    pub written: BTreeSet<Var>,
    /// Those that it has written on every path so far.
    defined: BTreeSet<Var>,
}

impl Usage {
    /// `parameter` holds its value in every segment.
    pub fn of(segment: &Segment, parameter: Var) -> Self {
        let mut usage = Self { defined: BTreeSet::from([parameter]), ..Self::default() };
        usage.block(&segment.body);
        segment.exit.operands().iter().for_each(|operand| usage.read(operand));
        usage
    }

    /// Those that must hold their old values at the start: to be read, or to be saved again if they are not written.
    pub fn needed(&self) -> BTreeSet<Var> {
        &self.read_first | &(&self.written - &self.defined)
    }

    fn read(&mut self, expr: &Expr) {
        match expr.kind() {
            ExprKind::Var(var) => self.read_first.extend(Some(var).filter(|var| !self.defined.contains(var))),
            _ => expr.operands().iter().for_each(|operand| self.read(operand)),
        }
    }

    fn write(&mut self, var: Var) {
        self.written.insert(var);
        self.defined.insert(var);
    }

    /// Exactly one of these blocks runs.
    fn alternatives<'a>(&mut self, blocks: impl IntoIterator<Item = &'a Vec<Stmt>>) {
        let before = self.defined.clone();
        let after = |block: &Vec<Stmt>| {
            self.block(block);
            std::mem::replace(&mut self.defined, before.clone())
        };
        self.defined = blocks.into_iter().map(after).reduce(|all, next| &all & &next).expect("there is a block");
    }

    fn block(&mut self, block: &[Stmt]) {
        for statement in block {
            match statement {
                Stmt::Assign(var, value) => {
                    self.read(value);
                    self.write(*var);
                }
                Stmt::Reserve { var, .. } => self.write(*var),
                Stmt::Store { address, value, mask, .. } => {
                    [address, value].into_iter().chain(mask).for_each(|operand| self.read(operand));
                }
                Stmt::DoWhile { body, condition, .. } => {
                    self.block(body);
                    self.read(condition);
                }
                Stmt::If { condition, then, otherwise } => {
                    self.read(condition);
                    self.alternatives([then, otherwise]);
                }
                Stmt::Switch { index, cases } => {
                    self.read(index);
                    self.alternatives(cases);
                }
                Stmt::Call { arguments, result, .. } => {
                    arguments.iter().for_each(|argument| self.read(argument));
                    result.iter().for_each(|&var| self.write(var));
                }
                Stmt::Assembly(assembly) => self.operands(&assembly.operands),
                Stmt::Scope(_, body) => self.block(body),
            }
        }
    }

    fn operands(&mut self, operands: &[Operand]) {
        for operand in operands {
            match operand {
                Operand::In(_, value) | Operand::Stack(value) => self.read(value),
                Operand::InOut(_, var) => self.read(&var.get()),
                Operand::Out(..) => {}
            }
        }
        for operand in operands {
            if let Operand::Out(_, var) | Operand::InOut(_, var) = operand {
                self.write(*var);
            }
        }
    }
}
