//! Lets layers share a function although their code differs in its literals, as the steps of an unrolled network do in
//! their zero points and multipliers. The literals that differ move into a record, whose address is a parameter.
//!
//! Shifts, bounds and offsets stay in the code, since instructions take them at no cost.

use std::collections::HashMap;

use tinsmith_loops::{BinaryOp, CompareOp, Expr, ExprKind, Function, Part, Scalar, Stmt, Type, Var};

/// A layer's function, whose last parameter is the address of its record.
pub struct Code {
    pub function: Function,
    /// The words that the function reads from its record.
    pub record: Vec<i32>,
}

/// Gives the same function to those of these layers that differ only in literals.
pub fn share(layers: Vec<&mut Code>) {
    let mut groups: HashMap<Function, Vec<(&mut Code, Vec<i32>)>> = HashMap::new();
    for code in layers {
        let (mut blank, mut literals) = (code.function.clone(), Vec::new());
        replace_literals(&mut blank, &mut |ty, value| {
            literals.push(value);
            Expr::int(ty, 0)
        });
        groups.entry(blank).or_default().push((code, literals));
    }
    for mut members in groups.into_values() {
        let column = |at: usize| Vec::from_iter(members.iter().map(|(_, literals)| literals[at]));
        let columns = Vec::from_iter((0..members[0].1.len()).map(column));
        let mut function = members[0].0.function.clone();
        let words = read_from_record(&mut function, columns);
        for (member, (code, _)) in members.iter_mut().enumerate() {
            **code = Code { function: function.clone(), record: words.iter().map(|column| column[member]).collect() };
        }
    }
}

/// Makes a function load the literals that differ. `columns` has each literal's value in each layer. Returns the same
/// for each word of the record.
fn read_from_record(function: &mut Function, columns: Vec<Vec<i32>>) -> Vec<Vec<i32>> {
    let record = Var { index: function.parameter_count - 1, ty: Type::POINTER };
    let (mut columns, mut words, first) = (columns.into_iter(), Vec::new(), function.variables.len());
    let variable = |word: usize| Var { index: first + word, ty: Type::I32 };
    let load = |word: usize| record.at(4 * word).load(Type::I32);
    replace_literals(function, &mut |ty, value| {
        let column = columns.next().expect("the functions have one form");
        if column.iter().all(|&other| other == value) {
            return Expr::int(ty, value.into());
        }
        let word = words.iter().position(|known| *known == column).unwrap_or_else(|| {
            words.push(column);
            words.len() - 1
        });
        // LLVM makes a 32-bit long multiply only if the operand is widened in the loop, so that one is loaded there.
        let value = if ty.scalar == Scalar::I64 { load(word) } else { variable(word).get() };
        value.to(ty.with_lanes(1)).splat(ty.lanes)
    });
    function.variables.extend(words.iter().map(|_| ("literal", Type::I32)));
    function.body.splice(..0, (0..words.len()).map(|word| Stmt::Assign(variable(word), load(word))));
    words
}

/// Replaces each literal that a register would serve for as well.
fn replace_literals(function: &mut Function, replace: &mut impl FnMut(Type, i32) -> Expr) {
    function.visit_parts(&mut |part| match part {
        Part::Value(value) => *value = replaced(value, true, replace),
        Part::Argument(value) => *value = replaced(value, false, replace),
        Part::Target(_) => {}
    });
}

fn replaced(value: &Expr, may_move: bool, replace: &mut impl FnMut(Type, i32) -> Expr) -> Expr {
    if let Some(literal) = value.as_int().and_then(|literal| literal.try_into().ok()) {
        let moves = may_move && value.ty().scalar != Scalar::Bool;
        return if moves { replace(value.ty(), literal) } else { value.clone() };
    }
    value.map_operands(|operand| {
        let may_move = match value.kind() {
            ExprKind::Binary(op, ..) => matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul),
            ExprKind::Compare(op, ..) => matches!(op, CompareOp::Lt | CompareOp::Le),
            // An intrinsic's scalar may have to be a literal.
            ExprKind::Intrinsic(..) => operand.ty().lanes > 1,
            _ => false,
        };
        replaced(operand, may_move, replace)
    })
}
