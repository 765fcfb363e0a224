//! A formula's operations as loop IR. Each is defined for every input, as it is in the interpreter.

use tinsmith_graph::Element::{self, Bf16, Bool, F16, F32};
use tinsmith_graph::formula::{BinaryOp, Register, Step, Term, UnaryOp};
use tinsmith_loops::{self as loops, Expr, Type};

use super::Evaluation;
use crate::elements::{float_binary, stored_type};
use crate::fixed;
use crate::isa::Machine;

fn value_type(element: Element) -> Type {
    if element == Bool { Type::BOOL } else { stored_type(element) }
}

/// Whether a step would only be slower, or larger, on vectors.
pub fn is_scalar(machine: &Machine, step: &Step) -> bool {
    let is_call = match step {
        Step::Compute(_, Term::Unary(op, _)) => function(*op).is_some(),
        Step::Compute(element, Term::Binary(op, _)) => {
            matches!(op, BinaryOp::Pow | BinaryOp::Rem) || (*op == BinaryOp::Div && *element != F32)
        }
        _ => false,
    };
    match step.element() {
        F32 => is_call || machine.arithmetic.floats.lanes == 1,
        element => is_call || element.is_float() || element.bytes() == 8,
    }
}

/// The function of libjit for an operation on floats.
fn function(op: UnaryOp) -> Option<&'static str> {
    use UnaryOp::{Abs, Bits, Convert, CountOnes, LeadingZeros, Negate, Not};
    Some(match op {
        Convert | Bits | Negate | Abs | Not | LeadingZeros | CountOnes => return None,
        UnaryOp::Floor => "float_floor",
        UnaryOp::Ceil => "float_ceil",
        UnaryOp::RoundEven => "float_round_even",
        UnaryOp::RoundAway => "float_round_away",
        UnaryOp::Sqrt => "float_sqrt",
        UnaryOp::Exp => "float_exp",
        UnaryOp::Expm1 => "float_expm1",
        UnaryOp::Log => "float_log",
        UnaryOp::Log1p => "float_log1p",
        UnaryOp::Sin => "float_sin",
        UnaryOp::Cos => "float_cos",
        UnaryOp::Tanh => "float_tanh",
        UnaryOp::Erf => "float_erf",
        UnaryOp::Atan => "float_atan",
    })
}

pub struct Operations<'a> {
    pub machine: &'a Machine,
    pub kernel: &'a Evaluation,
}

impl Operations<'_> {
    /// Emits a term. `values` is the same term with each register replaced by its value, all with the same number of
    /// lanes.
    pub fn term(&self, element: Element, term: &Term<Register>, values: Term<Expr>) -> Expr {
        let from = || self.kernel.formula.steps[term.arguments()[0].0].element();
        match values {
            Term::Literal(word) if element == F32 => Expr::float(f32::from_bits(word as u32)),
            Term::Literal(word) => Expr::int(value_type(element), word),
            Term::Unary(op, a) => self.unary(op, from(), element, &a),
            Term::Binary(op, [a, b]) if from() == F32 => float_binary(op, &a, &b),
            Term::Binary(op, [a, b]) => self.integer_binary(op, from(), term.arguments(), &a, &b),
            Term::Select([condition, then, otherwise]) => condition.select(then, otherwise),
            Term::Index(_) | Term::Read(..) => unreachable!("the nest knows these"),
        }
    }

    fn unary(&self, op: UnaryOp, from: Element, to: Element, a: &Expr) -> Expr {
        let counted = |name: &str, flags: &[Expr]| {
            let name = format!("llvm.{name}.{}", a.ty().llvm_suffix());
            Expr::intrinsic(name, a.ty(), std::iter::once(a).chain(flags).cloned())
        };
        match op {
            UnaryOp::Convert => convert(from, to, a),
            UnaryOp::Bits => a.bits_as(value_type(to).with_lanes(a.ty().lanes)),
            UnaryOp::Negate if from == F32 => a.negated(),
            UnaryOp::Negate => Expr::int(a.ty(), 0) - a,
            UnaryOp::Abs if from == F32 => Expr::overloaded("fabs", &[a]),
            UnaryOp::Abs if from.is_signed() => counted("abs", &[false.into()]),
            UnaryOp::Abs => a.clone(),
            UnaryOp::Not => a ^ -1,
            UnaryOp::LeadingZeros => counted("ctlz", &[false.into()]),
            UnaryOp::CountOnes => counted("ctpop", &[]),
            UnaryOp::Sqrt if self.machine.arithmetic.has_fpu => Expr::overloaded("sqrt", &[a]),
            _ => Expr::libjit(function(op).expect("the others are functions"), Type::F32, &[a]),
        }
    }

    fn integer_binary(&self, op: BinaryOp, element: Element, registers: &[Register], a: &Expr, b: &Expr) -> Expr {
        let is_signed = element.is_signed();
        let bounds = |side: usize| match element.bytes() {
            8 => [a, b][side].as_int().map_or(i64::MIN..=i64::MAX, |literal| literal..=literal),
            _ => self.kernel.analysis.bounds(registers[side]),
        };
        let (lowest, highest) = bounds(1).into_inner();
        let width = 8 * element.bytes();
        let of = |number: i64| Expr::int(a.ty(), number);
        let divide = |op: loops::BinaryOp| {
            if lowest > 0 {
                return a.binary(op, b);
            }
            let is_minus_one = if is_signed { b.equals(-1) } else { Expr::from(false).splat(b.ty().lanes) };
            let quotient = a.binary(op, (b.equals(0) | &is_minus_one).select(of(1), b));
            b.equals(0).select(of(-1), is_minus_one.select(of(0) - a, quotient))
        };
        let is_natural = !is_signed || (*bounds(0).start() >= 0 && lowest > 0);
        let quotient = || divide(if is_natural { loops::BinaryOp::UnsignedDiv } else { loops::BinaryOp::Div });
        let shift = |shifted: Expr, beyond: Expr| {
            if lowest >= 0 && highest < width as i64 {
                shifted
            } else {
                b.unsigned_less_than(width).select(shifted, beyond)
            }
        };
        match op {
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a * b,
            BinaryOp::Div => quotient(),
            BinaryOp::Rem => a - quotient() * b,
            BinaryOp::Min => Expr::overloaded(if is_signed { "smin" } else { "umin" }, &[a, b]),
            BinaryOp::Max => Expr::overloaded(if is_signed { "smax" } else { "umax" }, &[a, b]),
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::Shl => shift(a << b, of(0)),
            BinaryOp::Shr if is_signed => shift(a >> b, a >> (width - 1)),
            BinaryOp::Shr => shift(a.unsigned_shr(b), of(0)),
            BinaryOp::Equal => a.equals(b),
            BinaryOp::Less if is_signed => a.less_than(b),
            BinaryOp::Less => a.unsigned_less_than(b),
            BinaryOp::AtMost if is_signed => a.at_most(b),
            BinaryOp::AtMost => b.unsigned_less_than(a) ^ -1,
            BinaryOp::HighMultiply if lowest >= 0 => {
                self.machine.fixed_point(a.ty().lanes).doubling_multiply_high(a, b)
            }
            BinaryOp::HighMultiply => fixed::saturating_doubling_multiply_high(a, b),
            BinaryOp::RoundingShift if lowest >= 0 && highest < 32 => fixed::shift_halves_away(a, b),
            BinaryOp::RoundingShift => fixed::shift_halves_away(a, &b.max(0).min(31)),
            BinaryOp::Pow => unreachable!("the verifier keeps powers to floats"),
        }
    }
}

fn convert(from: Element, to: Element, a: &Expr) -> Expr {
    match (from, to) {
        _ if from == to => a.clone(),
        (F16, _) => Expr::libjit("float_from_f16", Type::F32, &[&a.unsigned_to(Type::I32)]),
        (Bf16, _) => (a.unsigned_to(Type::I32) << 16).bits_as(Type::F32.with_lanes(a.ty().lanes)),
        (_, F16) => Expr::libjit("float_to_f16", Type::I32, &[a]).to(Type::I16),
        (_, Bf16) => Expr::libjit("float_to_bf16", Type::I32, &[a]).to(Type::I16),
        (F32, Bool) => a.differs_from(Expr::float(0.0)),
        (F32, _) => a.to_integer(value_type(to), to.is_signed()),
        (_, F32) if from.bytes() < 4 => convert(from, Element::I32, a).to_float(true),
        (_, F32) => a.to_float(from.is_signed()),
        (_, Bool) => a.differs_from(0),
        _ if from.is_signed() => a.to(value_type(to)),
        _ => a.unsigned_to(value_type(to)),
    }
}
