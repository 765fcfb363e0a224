//! Schedules the loop IR. Each run of straight code is split into statements of about one instruction, and reordered.
//! LLVM then selects and allocates in that order.

use std::collections::HashMap;
use std::mem;

use tinsmith_loops::{BinaryOp, CastOp, Expr, ExprKind, Function, Operand, Stmt, Type, Var};

use super::list::{Place, Registers, Task};
use super::timing::{Bank, Operation, Scheduler};

/// An intrinsic's operation, by a part of its name. Any other is simple.
const INTRINSICS: [(Operation, &[&str]); 5] = [
    (Operation::Load, &["vldr", "load"]),
    (Operation::Float, &["fma", "fmuladd"]),
    (Operation::Multiply, &["mul", "dot", "addlp", "vml"]),
    (Operation::Narrow, &["ssat", "usat", "movn", "shrn", "xtn"]),
    (Operation::RoundingShift, &["rshl", "rshr", "vshl.vector"]),
];

impl Scheduler {
    pub fn function(&self, function: &mut Function) {
        self.block(&mut function.body, &mut function.variables);
    }

    fn block(&self, block: &mut Vec<Stmt>, variables: &mut Vec<(&'static str, Type)>) {
        let mut run = Vec::new();
        for mut statement in mem::take(block) {
            match &mut statement {
                Stmt::Assign(..) | Stmt::Store { .. } => {}
                Stmt::Assembly(assembly) if assembly.clobbers.is_empty() => {}
                other => {
                    other.blocks_mut().into_iter().for_each(|inner| self.block(inner, variables));
                    block.extend(self.reordered(mem::take(&mut run)).chain([statement]));
                    continue;
                }
            }
            Splitter { scheduler: self, variables, run: &mut run, known: HashMap::new() }.statement(statement);
        }
        block.extend(self.reordered(run));
    }

    fn reordered(&self, run: Vec<(Stmt, Task)>) -> impl Iterator<Item = Stmt> + use<> {
        let (mut statements, tasks): (Vec<_>, Vec<_>) = run.into_iter().map(|(each, task)| (Some(each), task)).unzip();
        let has_float_vectors =
            tasks.iter().any(|task| (task.operation, task.bank) == (Operation::Float, Bank::Vector));
        let order = match has_float_vectors && !self.reorders_float_vectors {
            true => Vec::from_iter(0..tasks.len()),
            false => self.order(&tasks, Registers::Virtual),
        };
        order.into_iter().filter_map(move |index| statements[index].take())
    }
}

/// Splits one statement, and appends its parts to a run.
struct Splitter<'a> {
    scheduler: &'a Scheduler,
    variables: &'a mut Vec<(&'static str, Type)>,
    run: &'a mut Vec<(Stmt, Task)>,
    /// The parts that already have a variable.
    known: HashMap<Expr, Var>,
}

impl Splitter<'_> {
    fn statement(&mut self, statement: Stmt) {
        match statement {
            Stmt::Assign(var, value) => self.assign(var, &value),
            Stmt::Store { address, value, align, mask } => {
                let (address, value) = (self.operand(&address), self.operand(&value));
                let reads = [&address, &value].into_iter().chain(&mask).flat_map(places).collect();
                let task =
                    Task { operation: Operation::Store, bank: bank(value.ty()), reads, writes: vec![Place::Memory] };
                self.push(Stmt::Store { address, value, align, mask }, task);
            }
            Stmt::Assembly(assembly) => {
                let operation = if assembly.lines.is_empty() { Operation::Free } else { Operation::Simple };
                let mut task = Task { operation, bank: Bank::Scalar, reads: Vec::new(), writes: Vec::new() };
                for operand in &assembly.operands {
                    match operand {
                        Operand::In(_, value) | Operand::Stack(value) => task.reads.extend(places(value)),
                        Operand::Out(_, var) => task.writes.push(place(*var)),
                        Operand::InOut(_, var) => {
                            task.reads.push(place(*var));
                            task.writes.push(place(*var));
                        }
                    }
                }
                self.push(Stmt::Assembly(assembly), task);
            }
            _ => unreachable!("any other statement ends a run"),
        }
    }

    fn assign(&mut self, var: Var, value: &Expr) {
        let operation = if self.fused_product(value).is_some() { Operation::Multiply } else { operation(value) };
        let value = self.with_split_operands(value);
        let reads = places(&value);
        let bank = if reads.iter().any(is_vector) { Bank::Vector } else { bank(var.ty) };
        let task = Task { operation, bank, reads, writes: vec![place(var)] };
        self.push(Stmt::Assign(var, value), task);
    }

    fn push(&mut self, statement: Stmt, mut task: Task) {
        if self.scheduler.keeps_vector_order && task.reads.iter().chain(&task.writes).any(is_vector) {
            task.writes.push(Place::VectorState);
        }
        self.run.push((statement, task));
    }

    /// The same value, in which each operand of the one instruction has been computed before.
    fn with_split_operands(&mut self, value: &Expr) -> Expr {
        if wrapped(value).is_some() {
            return value.map_operands(|inner| self.with_split_operands(inner));
        }
        let fused = self.fused_product(value);
        let mut positions = 0..;
        value.map_operands(|operand| match positions.next() == fused {
            true => self.with_split_operands(operand),
            false => self.operand(operand),
        })
    }

    /// The position of the product that an add takes in, on a core that has a multiply-add.
    fn fused_product(&self, value: &Expr) -> Option<usize> {
        let ExprKind::Binary(BinaryOp::Add, a, b) = value.kind() else { return None };
        let fuses = self.scheduler.fuses_products[bank(value.ty()) as usize];
        [a, b].into_iter().rposition(|operand| fuses && operation(operand) == Operation::Multiply)
    }

    /// The same value, with no instruction left in it.
    fn operand(&mut self, value: &Expr) -> Expr {
        if operation(value) == Operation::Free {
            return value.map_operands(|inner| self.operand(inner));
        }
        if let Some(var) = self.known.get(value) {
            return var.get();
        }
        let var = Var { index: self.variables.len(), ty: value.ty() };
        self.variables.push(("part", var.ty));
        self.assign(var, value);
        self.known.insert(value.clone(), var);
        var.get()
    }
}

/// The operand of an expression that LLVM folds into the instruction that computes that operand.
fn wrapped(value: &Expr) -> Option<&Expr> {
    match value.kind() {
        ExprKind::Cast(CastOp::SignExtend | CastOp::ZeroExtend | CastOp::Truncate | CastOp::Bits, inner) => Some(inner),
        ExprKind::Binary(BinaryOp::Shr, long, bits) if bits.as_int() == Some(32) => Some(long),
        _ => None,
    }
}

fn operation(value: &Expr) -> Operation {
    if let Some(inner) = wrapped(value) {
        return operation(inner);
    }
    match value.kind() {
        ExprKind::Load { .. } => Operation::Load,
        ExprKind::Vector(lanes) if lanes.iter().any(|lane| lane.as_int().is_none()) => Operation::Insert,
        ExprKind::Offset(_, bytes) if bytes.as_int().is_none() => Operation::Simple,
        ExprKind::Intrinsic(name, _) => {
            let row = INTRINSICS.iter().find(|row| row.1.iter().any(|part| name.contains(part)));
            row.map_or(Operation::Simple, |row| row.0)
        }
        ExprKind::Binary(..) if value.ty().is_float() => Operation::Float,
        ExprKind::Binary(BinaryOp::Mul, ..) => Operation::Multiply,
        ExprKind::Binary(..) | ExprKind::Cast(..) | ExprKind::Select { .. } | ExprKind::Libjit(..) => Operation::Simple,
        // A comparison stays with its use, since a core has few flags or predicates.
        _ => Operation::Free,
    }
}

fn bank(ty: Type) -> Bank {
    if ty.lanes > 1 { Bank::Vector } else { Bank::Scalar }
}

fn place(var: Var) -> Place {
    Place::Register(bank(var.ty), var.index)
}

fn is_vector(place: &Place) -> bool {
    matches!(place, Place::Register(Bank::Vector, _))
}

/// What an expression reads.
fn places(value: &Expr) -> Vec<Place> {
    let mut all = match value.kind() {
        ExprKind::Var(var) => vec![place(*var)],
        ExprKind::Load { .. } => vec![Place::Memory],
        // An intrinsic that is given a pointer may read through it.
        ExprKind::Intrinsic(_, operands) if operands.iter().any(|each| each.ty() == Type::POINTER) => {
            vec![Place::Memory]
        }
        _ => Vec::new(),
    };
    value.operands().iter().for_each(|operand| all.extend(places(operand)));
    all
}
