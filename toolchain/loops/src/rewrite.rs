//! Rewrites finished functions: their expressions one at a time, or their variables, to inline them.

use crate::{Expr, ExprKind, Function, Operand, Stmt, Var};

impl Expr {
    /// The same operation on other operands, which must have the same types. Nothing is simplified.
    pub fn map_operands(&self, mut change: impl FnMut(&Expr) -> Expr) -> Self {
        let mut kind = self.kind().clone();
        let operands: Vec<&mut Expr> = match &mut kind {
            ExprKind::Int(_)
            | ExprKind::Float(_)
            | ExprKind::Var(_)
            | ExprKind::Constant(_)
            | ExprKind::Function(_) => return self.clone(),
            ExprKind::Load { address: a, .. } | ExprKind::Cast(_, a) | ExprKind::Splat(a) => vec![a],
            ExprKind::Offset(a, b)
            | ExprKind::Binary(_, a, b)
            | ExprKind::Compare(_, a, b)
            | ExprKind::Shuffle(a, b, _) => vec![a, b],
            ExprKind::Select { condition, then, otherwise } => vec![condition, then, otherwise],
            ExprKind::Vector(all) | ExprKind::Intrinsic(_, all) | ExprKind::Libjit(_, all) => all.iter_mut().collect(),
        };
        operands.into_iter().for_each(|operand| *operand = change(operand));
        Self::new(self.ty(), kind)
    }

    pub fn operands(&self) -> Vec<Self> {
        let mut operands = Vec::new();
        self.map_operands(|operand| {
            operands.push(operand.clone());
            operand.clone()
        });
        operands
    }

    fn with_variables_after(&self, first: usize) -> Self {
        match *self.kind() {
            ExprKind::Var(var) => Var { index: first + var.index, ..var }.into(),
            _ => self.map_operands(|operand| operand.with_variables_after(first)),
        }
    }
}

/// A part of a statement that is not itself a statement.
pub enum Part<'a> {
    /// A variable that the statement writes.
    Target(&'a mut Var),
    /// An expression for which any other of its type could stand.
    Value(&'a mut Expr),
    /// An expression that may have to be a literal: an argument of a call, or an immediate operand of assembly.
    Argument(&'a mut Expr),
}

impl Function {
    /// Visits the parts of every statement, in order.
    pub fn visit_parts(&mut self, visit: &mut impl FnMut(Part)) {
        visit_block(&mut self.body, visit);
        self.result.iter_mut().for_each(|result| visit(Part::Value(result)));
    }

    /// Visits the bound on the passes of each loop that has one, in order.
    pub fn visit_bounds(&mut self, visit: &mut impl FnMut(&mut usize)) {
        fn descend(block: &mut [Stmt], visit: &mut impl FnMut(&mut usize)) {
            for statement in block {
                match statement {
                    Stmt::DoWhile { most_passes: Some(passes), .. } => visit(passes),
                    Stmt::Assembly(assembly) => assembly.loops.iter_mut().for_each(|(_, passes)| visit(passes)),
                    _ => {}
                }
                statement.blocks_mut().into_iter().for_each(|inner| descend(inner, visit));
            }
        }
        descend(&mut self.body, visit);
    }

    /// Renumbers the variables, to follow those of another function.
    pub(crate) fn place_variables_after(&mut self, first: usize) {
        self.visit_parts(&mut |part| match part {
            Part::Target(var) => var.index += first,
            Part::Value(value) | Part::Argument(value) => *value = value.with_variables_after(first),
        });
    }
}

fn visit_block(block: &mut [Stmt], visit: &mut impl FnMut(Part)) {
    for statement in block {
        match statement {
            Stmt::Assign(var, value) => [Part::Target(var), Part::Value(value)].into_iter().for_each(&mut *visit),
            Stmt::Reserve { var, .. } => visit(Part::Target(var)),
            Stmt::Store { address, value, mask, .. } => {
                [address, value].into_iter().chain(mask).map(Part::Value).for_each(&mut *visit);
            }
            Stmt::DoWhile { body, condition, .. } => {
                visit_block(body, visit);
                visit(Part::Value(condition));
            }
            Stmt::If { condition, then, otherwise } => {
                visit(Part::Value(condition));
                [then, otherwise].into_iter().for_each(|side| visit_block(side, visit));
            }
            Stmt::Switch { index, cases } => {
                visit(Part::Value(index));
                cases.iter_mut().for_each(|case| visit_block(case, visit));
            }
            Stmt::Call { arguments, result, .. } => {
                arguments.iter_mut().map(Part::Argument).chain(result.as_mut().map(Part::Target)).for_each(&mut *visit);
            }
            Stmt::Assembly(assembly) => assembly.operands.iter_mut().map(operand_part).for_each(&mut *visit),
            Stmt::Scope(_, body) => visit_block(body, visit),
        }
    }
}

fn operand_part(operand: &mut Operand) -> Part<'_> {
    let is_register = |constraint: &str| matches!(constraint, "r" | "l" | "w") || constraint.starts_with('{');
    match operand {
        Operand::In(constraint, value) => {
            if is_register(constraint) {
                Part::Value(value)
            } else {
                Part::Argument(value)
            }
        }
        Operand::Stack(value) => Part::Value(value),
        Operand::Out(_, var) | Operand::InOut(_, var) => Part::Target(var),
    }
}
