//! Faults in the loop IR. Each matches a small shape, and leaves alone whatever it does not know.

use tinsmith_graph::Graph;
use tinsmith_loops::{BinaryOp, CastOp, CompareOp, Expr, ExprKind, Stmt, Type};
use tinsmith_lower::Lowered;

/// Visits every list of statements, inner ones first.
fn each_block(lowered: &mut Lowered, mut visit: impl FnMut(&mut Vec<Stmt>)) {
    fn descend(block: &mut Vec<Stmt>, visit: &mut impl FnMut(&mut Vec<Stmt>)) {
        for statement in &mut *block {
            match statement {
                Stmt::DoWhile { body, .. } => descend(body, visit),
                Stmt::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|side| descend(side, visit)),
                _ => {}
            }
        }
        visit(block);
    }
    lowered.module.functions.iter_mut().for_each(|(_, function)| descend(&mut function.body, &mut visit));
}

fn each_statement(lowered: &mut Lowered, mut visit: impl FnMut(&mut Stmt)) {
    each_block(lowered, |block| block.iter_mut().for_each(&mut visit));
}

/// Applies a rule to each assigned or stored value, and to the operands of its binary operations and truncations.
fn rewrite_arithmetic(lowered: &mut Lowered, rule: fn(&Expr) -> Option<Expr>) {
    fn rewritten(value: &Expr, rule: fn(&Expr) -> Option<Expr>) -> Expr {
        rule(value).unwrap_or_else(|| match value.kind() {
            ExprKind::Binary(op, a, b) => rewritten(a, rule).binary(*op, rewritten(b, rule)),
            ExprKind::Cast(CastOp::Truncate, wide) => rewritten(wide, rule).to(value.ty()),
            _ => value.clone(),
        })
    }
    each_statement(lowered, |statement| {
        if let Stmt::Assign(_, value) | Stmt::Store { value, .. } = statement {
            *value = rewritten(value, rule);
        }
    });
}

/// The operands of `a op literal`.
fn with_literal(value: &Expr, op: BinaryOp) -> Option<(&Expr, i64)> {
    match value.kind() {
        ExprKind::Binary(found, a, b) if *found == op => Some((a, b.as_int()?)),
        _ => None,
    }
}

/// `(x + half) >> bits` becomes `x >> bits`.
pub fn drop_rounding_constants(lowered: &mut Lowered, _: &Graph) {
    rewrite_arithmetic(lowered, |value| {
        let (sum, bits) = with_literal(value, BinaryOp::Shr)?;
        let (x, half) = with_literal(sum, BinaryOp::Add)?;
        (bits > 0 && half == 1 << (bits - 1)).then(|| x.binary(BinaryOp::Shr, Expr::int(x.ty(), bits)))
    });
}

/// `x.max(0).min(last)` becomes `x.max(0).min(last + 1)`.
pub fn loosen_clamps(lowered: &mut Lowered, _: &Graph) {
    rewrite_arithmetic(lowered, |value| {
        let (floored, last) = with_literal(value, BinaryOp::Min).filter(|_| value.ty() == Type::I32)?;
        (with_literal(floored, BinaryOp::Max)?.1 == 0).then(|| floored.min(Expr::int(Type::I32, last + 1)))
    });
}

/// If the last store of a block is of a vector, it also writes the lane after its end.
pub fn widen_last_stores(lowered: &mut Lowered, _: &Graph) {
    each_block(lowered, |block| {
        if let Some(at) = block.iter().rposition(|statement| matches!(statement, Stmt::Store { .. }))
            && let Stmt::Store { address, value, mask: None, .. } = &block[at]
            && value.ty().lanes > 1
        {
            let (address, value) = (address.at(value.ty().bytes()), value.pick([0]));
            block.insert(at + 1, Stmt::Store { address, value, align: 1, mask: None });
        }
    });
}

/// A constant mask also enables the first lane that it left out.
pub fn widen_masks(lowered: &mut Lowered, _: &Graph) {
    each_statement(lowered, |statement| {
        if let Stmt::Store { mask: Some(mask), .. } = statement
            && let ExprKind::Vector(lanes) = mask.kind()
            && let Some(first) = lanes.iter().position(|lane| lane.as_int() == Some(0))
        {
            let mut lanes = lanes.clone();
            lanes[first] = true.into();
            *mask = Expr::vector(lanes);
        }
    });
}

/// A loop that counts up to an odd literal stops one iteration early.
pub fn skip_odd_iterations(lowered: &mut Lowered, _: &Graph) {
    each_statement(lowered, |statement| {
        if let Stmt::DoWhile { condition, .. } = statement
            && let ExprKind::Compare(CompareOp::Ne, index, end) = condition.kind()
            && let Some(count) = end.as_int().filter(|count| count % 2 == 1)
        {
            *condition = index.less_than(Expr::int(index.ty(), count - 1));
        }
    });
}
