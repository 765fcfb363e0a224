//! Estimates how many loads and stores go through each of a function's parameters, from its loop IR.

use std::collections::HashMap;

use tinsmith_loops::{Assembly, Callee, Expr, ExprKind, Function, Module, Operand, Stmt, Type, Var};

/// A loop with no known bound is taken to make this many passes.
const TYPICAL_PASSES: usize = 16;
/// A vector register is at least this wide.
const VECTOR_BYTES: usize = 16;

/// The loads and stores of all a layer's calls.
pub struct Accesses {
    pub inputs: Vec<f64>,
    pub output: f64,
    pub scratch: f64,
}

/// The accesses through each parameter in this many calls.
pub fn through_parameters(module: &Module, function: &Function, calls: f64) -> Vec<f64> {
    let roots = (0..function.parameter_count).map(|parameter| (parameter, parameter)).collect();
    let mut counter = Counter { module, roots, stored: None, counts: vec![0.0; function.parameter_count] };
    counter.block(&function.body, calls);
    counter.counts
}

struct Counter<'a> {
    module: &'a Module,
    /// The parameter that each pointer variable is derived from.
    roots: HashMap<usize, usize>,
    /// The same for the last pointer that was stored, and so for any that is loaded from a table.
    stored: Option<usize>,
    counts: Vec<f64>,
}

impl Counter<'_> {
    fn root(&self, pointer: &Expr) -> Option<usize> {
        match pointer.kind() {
            _ if pointer.ty() != Type::POINTER => None,
            ExprKind::Var(var) => self.roots.get(&var.index).copied(),
            ExprKind::Load { .. } => self.stored,
            _ => pointer.operands().iter().find_map(|operand| self.root(operand)),
        }
    }

    fn add(&mut self, root: Option<usize>, times: f64) {
        root.inspect(|&root| self.counts[root] += times);
    }

    fn access(&mut self, address: &Expr, ty: Type, times: f64) {
        let registers = if ty.lanes > 1 { ty.bytes().div_ceil(VECTOR_BYTES) } else { 1 };
        self.add(self.root(address), times * registers as f64);
    }

    fn expr(&mut self, expr: &Expr, times: f64) {
        let operands = expr.operands();
        match expr.kind() {
            ExprKind::Load { address, .. } => self.access(address, expr.ty(), times),
            // An intrinsic that takes an address gathers its lanes.
            ExprKind::Intrinsic(..) => {
                self.add(operands.iter().find_map(|each| self.root(each)), times * expr.ty().lanes as f64);
            }
            _ => {}
        }
        operands.iter().for_each(|operand| self.expr(operand, times));
    }

    fn assign(&mut self, var: Var, value: &Expr) {
        self.roots.extend(self.root(value).map(|root| (var.index, root)));
    }

    fn block(&mut self, block: &[Stmt], times: f64) {
        for statement in block {
            match statement {
                Stmt::Assign(var, value) => {
                    self.expr(value, times);
                    self.assign(*var, value);
                }
                Stmt::Store { address, value, .. } => {
                    self.expr(value, times);
                    self.access(address, value.ty(), times);
                    self.stored = self.root(value).or(self.stored);
                }
                Stmt::DoWhile { body, most_passes, .. } => {
                    self.block(body, times * most_passes.unwrap_or(TYPICAL_PASSES) as f64);
                }
                Stmt::If { then, otherwise, .. } if otherwise.is_empty() => self.block(then, times),
                Stmt::If { then, otherwise, .. } => {
                    [then, otherwise].iter().for_each(|side| self.block(side, times / 2.0))
                }
                Stmt::Switch { cases, .. } => {
                    cases.iter().for_each(|case| self.block(case, times / cases.len() as f64))
                }
                Stmt::Call { callee: Callee::Function(id), arguments, .. } => {
                    let counts = through_parameters(self.module, &self.module.functions[id.0].1, times);
                    arguments.iter().zip(counts).for_each(|(argument, count)| self.add(self.root(argument), count));
                }
                Stmt::Assembly(assembly) => self.assembly(assembly, times),
                Stmt::Scope(_, body) => self.block(body, times),
                Stmt::Reserve { .. } | Stmt::Call { callee: Callee::External(_), .. } => {}
            }
        }
    }

    /// Follows pointers from the operands into the registers that the lines name.
    fn assembly(&mut self, assembly: &Assembly, times: f64) {
        let mut registers = HashMap::new();
        for (at, operand) in assembly.operands.iter().enumerate() {
            let (constraint, value) = match operand {
                Operand::In(constraint, value) => (constraint.as_str(), value.clone()),
                Operand::InOut(constraint, var) => (constraint.as_str(), var.get()),
                Operand::Stack(value) => ("", value.clone()),
                Operand::Out(..) => continue,
            };
            self.expr(&value, times);
            let names = [format!("${at}"), constraint.trim_matches(['{', '}']).to_owned()];
            registers.extend(self.root(&value).into_iter().flat_map(|root| names.clone().map(|name| (name, root))));
        }
        for (line, passes) in assembly.executed_lines() {
            let words = Vec::from_iter(line.split([' ', ',', '[', ']', '{', '}', '!']).filter(|word| !word.is_empty()));
            let [mnemonic, first, sources @ ..] = &words[..] else { continue };
            let root = |names: &[&str]| names.iter().find_map(|name| registers.get(*name).copied());
            let (source, times) = (root(sources), times * passes as f64);
            if mnemonic.starts_with("ldm") || mnemonic.starts_with("stm") {
                self.add(root(&[first]), times * sources.len() as f64);
            } else if line.contains('[') {
                let address = line.rsplit('[').next().unwrap_or_default();
                let words = if mnemonic.ends_with("rd") { 2.0 } else { 1.0 };
                self.add(root(&Vec::from_iter(address.split([' ', ',', ']']))), times * words);
            } else if *mnemonic != "cmp" {
                match source {
                    Some(root) => drop(registers.insert((*first).to_owned(), root)),
                    // An instruction that changes a register in place names it once.
                    None if sources.len() == 1 && !mnemonic.starts_with("mov") => {}
                    None => drop(registers.remove(*first)),
                }
            }
        }
    }
}
