//! Writes a function, a statement at a time.

use std::collections::HashMap;

use crate::{Assembly, BinaryOp, Callee, Expr, ExprKind, Function, Scope, Stmt, Type, Var};

#[derive(Default)]
pub struct Builder {
    parameter_count: usize,
    variables: Vec<(&'static str, Type)>,
    block: Vec<Stmt>,
    /// See [`Self::note_bound`].
    bounds: HashMap<Expr, usize>,
}

impl Builder {
    /// Adds a parameter. They come before any other variable.
    pub fn parameter(&mut self, name: &'static str, ty: Type) -> Var {
        assert_eq!(self.parameter_count, self.variables.len());
        self.parameter_count += 1;
        self.declare(name, ty)
    }

    /// Declares a variable without assigning to it.
    pub fn declare(&mut self, name: &'static str, ty: Type) -> Var {
        self.variables.push((name, ty));
        Var { index: self.variables.len() - 1, ty }
    }

    pub fn variable(&mut self, name: &'static str, value: impl Into<Expr>) -> Var {
        let value = value.into();
        let var = self.declare(name, value.ty());
        self.assign(var, value);
        var
    }

    /// Evaluates an expression here, once.
    pub fn bind(&mut self, name: &'static str, value: impl Into<Expr>) -> Expr {
        let value = value.into();
        match value.kind() {
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Constant(_) => value,
            _ => {
                let (most, bound) = (self.most(&value), self.variable(name, value).get());
                most.inspect(|&most| self.note_bound(&bound, most));
                bound
            }
        }
    }

    /// Notes that a count never exceeds `most`. That bounds the passes of each loop whose count is made from it.
    pub fn note_bound(&mut self, count: &Expr, most: usize) {
        self.bounds.insert(count.clone(), most);
    }

    /// The greatest value of a count, if that is known.
    pub fn most(&self, count: &Expr) -> Option<usize> {
        let literal = |expr: &Expr| usize::try_from(expr.as_int()?).ok();
        if count.ty() != Type::I32 {
            return None;
        }
        literal(count).or_else(|| self.bounds.get(count).copied()).or_else(|| match count.kind() {
            ExprKind::Binary(BinaryOp::Mul, count, factor) => self.most(count)?.checked_mul(literal(factor)?),
            ExprKind::Binary(BinaryOp::Div, count, divisor) => self.most(count)?.checked_div(literal(divisor)?),
            ExprKind::Binary(BinaryOp::Shr, count, bits) => Some(self.most(count)? >> literal(bits)?),
            ExprKind::Binary(BinaryOp::Min, a, b) => self.most(a).into_iter().chain(self.most(b)).min(),
            _ => None,
        })
    }

    pub fn assign(&mut self, var: Var, value: impl Into<Expr>) {
        let value = value.into();
        assert_eq!(var.ty, value.ty());
        if value != var.get() {
            self.block.push(Stmt::Assign(var, value));
        }
    }

    /// Adds a number of bytes to a pointer, or a number to an integer.
    pub fn advance(&mut self, var: Var, amount: impl Into<Expr>) {
        self.assign(var, if var.ty == Type::POINTER { var.at(amount) } else { var + amount });
    }

    /// Reserves stack space for `count` values, and returns its address.
    pub fn reserve(&mut self, name: &'static str, ty: Type, count: usize) -> Expr {
        let var = self.declare(name, Type::POINTER);
        self.block.push(Stmt::Reserve { var, ty, count });
        var.get()
    }

    /// Stores to an address that is aligned for one lane.
    pub fn store(&mut self, address: Expr, value: Expr) {
        let align = value.ty().lane_alignment();
        self.store_aligned(address, value, align);
    }

    pub fn store_aligned(&mut self, address: Expr, value: Expr, align: usize) {
        self.block.push(Stmt::Store { address, value, align, mask: None });
    }

    pub fn store_masked(&mut self, address: Expr, value: Expr, mask: Expr) {
        let align = value.ty().lane_alignment();
        self.block.push(Stmt::Store { address, value, align, mask: Some(mask) });
    }

    pub fn call(&mut self, callee: Callee, arguments: Vec<Expr>) {
        self.block.push(Stmt::Call { callee, arguments, result: None });
    }

    /// Calls a function that returns a value.
    pub fn call_for(&mut self, name: &'static str, ty: Type, callee: Callee, arguments: Vec<Expr>) -> Expr {
        let result = self.declare(name, ty);
        self.block.push(Stmt::Call { callee, arguments, result: Some(result) });
        result.get()
    }

    /// Emits the body of a function that returns nothing, in place of a call.
    pub fn inline(&mut self, mut function: Function, arguments: Vec<Expr>) {
        assert!(function.result.is_none() && arguments.len() == function.parameter_count);
        for (parameter, argument) in self.adopt(&mut function).into_iter().zip(arguments) {
            self.assign(parameter, argument);
        }
        self.extend(function.body);
    }

    /// Takes over another function's variables, so that its statements can be emitted here. Returns its parameters.
    pub fn adopt(&mut self, function: &mut Function) -> Vec<Var> {
        let first = self.variables.len();
        function.place_variables_after(first);
        self.variables.append(&mut function.variables);
        (first..first + function.parameter_count).map(|index| Var { index, ty: self.variables[index].1 }).collect()
    }

    /// Emits finished statements.
    pub fn extend(&mut self, statements: impl IntoIterator<Item = Stmt>) {
        self.block.extend(statements);
    }

    pub fn assembly(&mut self, assembly: Assembly) {
        self.block.push(Stmt::Assembly(assembly));
    }

    fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> (Vec<Stmt>, T) {
        let outer = std::mem::take(&mut self.block);
        let result = body(self);
        (std::mem::replace(&mut self.block, outer), result)
    }

    /// Runs the body, then again for as long as the condition that it returns holds.
    pub fn do_while(&mut self, body: impl FnOnce(&mut Self) -> Expr) {
        self.do_while_at_most(None, body);
    }

    /// As [`Self::do_while`], for a loop whose condition is known to fail within so many passes.
    pub fn do_while_at_most(&mut self, passes: impl Into<Option<usize>>, body: impl FnOnce(&mut Self) -> Expr) {
        let (body, condition) = self.nested(body);
        self.block.push(Stmt::DoWhile { body, condition, most_passes: passes.into() });
    }

    /// Runs the body for as long as the condition holds.
    pub fn while_(&mut self, condition: Expr, body: impl FnOnce(&mut Self)) {
        self.when(condition.clone(), |b| {
            b.do_while(|b| {
                body(b);
                condition
            });
        });
    }

    /// Runs the body `count` times. A count that is not a literal must be positive.
    pub fn repeat(&mut self, count: impl Into<Expr>, body: impl FnOnce(&mut Self)) {
        let count = count.into();
        match count.as_int() {
            Some(0) => {}
            Some(1) => body(self),
            _ => {
                let (most, left) = (self.most(&count), self.variable("left", count));
                self.do_while_at_most(most, |b| {
                    body(b);
                    b.advance(left, -1);
                    left.get().differs_from(0)
                });
            }
        }
    }

    /// Runs the body `count` times. The body must advance `cursor` by `step`, so the loop needs no counter.
    pub fn sweep(&mut self, cursor: Var, step: usize, count: usize, body: impl FnOnce(&mut Self)) {
        if count <= 1 {
            return self.repeat(count, body);
        }
        let end =
            self.bind("end", if cursor.ty == Type::POINTER { cursor.at(step * count) } else { cursor + step * count });
        self.do_while_at_most(count, |b| {
            body(b);
            cursor.get().differs_from(end)
        });
    }

    /// Runs the body with each index in `0..count`. A count that is not a literal must be positive.
    pub fn count(&mut self, name: &'static str, count: impl Into<Expr>, body: impl FnOnce(&mut Self, Expr)) {
        let count = count.into();
        match count.as_int() {
            Some(0) => {}
            Some(1) => body(self, 0.into()),
            _ => {
                let (index, count) = (self.variable(name, 0), self.bind("count", count));
                self.do_while_at_most(self.most(&count), |b| {
                    body(b, index.get());
                    b.advance(index, 1);
                    index.get().differs_from(count)
                });
            }
        }
    }

    pub fn if_else(&mut self, condition: Expr, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        match condition.as_int() {
            Some(0) => otherwise(self),
            Some(_) => then(self),
            None => {
                let (then, otherwise) = (self.nested(then).0, self.nested(otherwise).0);
                self.block.push(Stmt::If { condition, then, otherwise });
            }
        }
    }

    pub fn when(&mut self, condition: Expr, then: impl FnOnce(&mut Self)) {
        self.if_else(condition, then, |_| {});
    }

    /// Emits `count` cases, and runs the one that `index` selects.
    pub fn switch(&mut self, index: Expr, count: usize, mut case: impl FnMut(&mut Self, usize)) {
        if count == 1 {
            return case(self, 0);
        }
        let cases = (0..count).map(|at| self.nested(|b| case(b, at)).0).collect();
        self.block.push(Stmt::Switch { index, cases });
    }

    pub fn scope(&mut self, scope: Scope, body: impl FnOnce(&mut Self)) {
        let (body, ()) = self.nested(body);
        self.block.push(Stmt::Scope(scope, body));
    }

    pub fn finish(self, result: Option<Expr>) -> Function {
        Function { parameter_count: self.parameter_count, variables: self.variables, body: self.block, result }
    }
}
