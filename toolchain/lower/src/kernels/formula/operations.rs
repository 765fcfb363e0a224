//! A formula's operations as loop IR. Each is defined for every input, as it is in the interpreter.

use tinsmith_graph::Element::{self, Bf16, Bool, F16, F32};
use tinsmith_graph::formula::{BinaryOp, Register, Step, Term, UnaryOp};
use tinsmith_loops::{self as loops, Builder, Expr, Type};

use super::Evaluation;
use super::costs::MIN_LANES;
use super::idioms::{Kind, Rescaling};
use crate::elements::{float_binary, stored_type};
use crate::fixed;
use crate::isa::Machine;
use crate::math::{self, Math};
use crate::quant::Forms;

pub fn value_type(element: Element) -> Type {
    if element == Bool { Type::BOOL } else { stored_type(element) }
}

/// Whether a step runs on vectors. Any other is computed a lane at a time.
pub fn has_vector_form(machine: &Machine, kernel: &Evaluation, register: Register) -> bool {
    let steps = &kernel.formula.steps;
    let suits = |register: &Register| match steps[register.0].element() {
        F32 => machine.arithmetic.floats.lanes > 1,
        element => !element.is_float() && element.bytes() <= 4,
    };
    let Step::Compute(element, term) = &steps[register.0] else { return suits(&register) };
    let has_instruction = match *term {
        _ if let Some(idiom) = &kernel.idioms[register.0] => {
            !matches!(idiom.kind, Kind::Logistic) || math::is_inline(machine, UnaryOp::Exp, MIN_LANES)
        }
        Term::Unary(UnaryOp::Sqrt, _) => machine.profile.divides,
        Term::Unary(op, _) => function(op).is_none() || math::is_inline(machine, op, MIN_LANES),
        Term::Binary(BinaryOp::Div, [_, divisor]) if *element == F32 => {
            machine.profile.divides || moderate_divisor(kernel, divisor).is_some()
        }
        // LLVM divides by a literal with a product.
        Term::Binary(BinaryOp::Div | BinaryOp::Rem, [_, divisor]) => {
            *element == Element::I32 && matches!(steps[divisor.0], Step::Compute(_, Term::Literal(1..)))
        }
        Term::Binary(op, _) => op != BinaryOp::Pow,
        _ => true,
    };
    has_instruction && suits(&register) && term.arguments().iter().all(suits)
}

/// A literal that [`Math::divide_by_constant`] takes.
fn moderate_divisor(kernel: &Evaluation, register: Register) -> Option<f32> {
    let Step::Compute(F32, Term::Literal(word)) = kernel.formula.steps[register.0] else { return None };
    Some(f32::from_bits(word as u32)).filter(|divisor| (1e-9..1e9).contains(divisor))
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
    pub b: &'a mut Builder,
}

impl Operations<'_> {
    /// Emits a step that is neither an index nor a read, given the values of the earlier ones.
    pub fn step(&mut self, register: Register, value: impl Fn(Register) -> Expr) -> Expr {
        let kernel = self.kernel;
        let Step::Compute(element, term) = &kernel.formula.steps[register.0] else { unreachable!("it is a term") };
        let idiom = kernel.idioms[register.0].as_ref();
        let arguments = idiom.map_or(term.arguments(), |idiom| std::slice::from_ref(&idiom.source));
        let lanes = arguments.iter().map(|&argument| value(argument).ty().lanes).max().unwrap_or(1);
        let is_whole = lanes == 1 || has_vector_form(self.machine, kernel, register);
        let mut emit = |value: &dyn Fn(Register) -> Expr| match idiom {
            Some(idiom) => self.idiom(&idiom.kind, &value(idiom.source)),
            None => self.term(*element, term, term.map(|&argument| value(argument))),
        };
        if is_whole {
            return emit(&|argument| value(argument).splat(lanes));
        }
        let of_lane = |lane: usize| emit(&|argument| value(argument).pick([lane % value(argument).ty().lanes]));
        Expr::vector((0..lanes).map(of_lane).collect())
    }

    /// One of the operations on floats or booleans that a reduction may reorder.
    pub fn associative(op: BinaryOp, a: &Expr, b: &Expr) -> Expr {
        match op {
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            _ => float_binary(op, a, b),
        }
    }

    fn math(&mut self, like: &Expr) -> Math<'_> {
        Math { machine: self.machine, b: self.b, lanes: like.ty().lanes }
    }

    fn idiom(&mut self, kind: &Kind, x: &Expr) -> Expr {
        match kind {
            Kind::Same => x.clone(),
            Kind::Rescale(rescaling, floor) => floor.iter().fold(self.rescale(rescaling, x), |x, &floor| x.max(floor)),
            Kind::Narrow(rescaling, clamp) => {
                let rescaled = rescaling.as_ref().map_or(x.clone(), |rescaling| self.rescale(rescaling, x));
                self.machine.fixed_point(x.ty().lanes).narrow(self.b, &rescaled, *clamp)
            }
            Kind::RoundEven(clamp) => {
                fixed::clamp_to(&self.math(x).round_small(x).to_integer(Type::I32, true), *clamp, Type::I32)
            }
            Kind::Logistic if math::is_inline(self.machine, UnaryOp::Exp, x.ty().lanes) => self.math(x).logistic(x),
            Kind::Logistic => Expr::float(1.0) / (self.unary(UnaryOp::Exp, F32, F32, &x.negated()) + Expr::float(1.0)),
        }
    }

    fn rescale(&mut self, rescaling: &Rescaling, x: &Expr) -> Expr {
        let &Rescaling { ref bounds, mantissa, shift, addend, has_negatives } = rescaling;
        let high = mantissa.map_or(x.clone(), |mantissa| {
            fixed::doubling_multiply_high_within(self.machine, self.b, x, bounds, &Expr::int(x.ty(), mantissa.into()))
        });
        // Where the product is 0 and `x` is negative, taking 1 away changes nothing.
        let corrected = if has_negatives { high + (x >> 31) } else { high };
        if addend == 0 && x.ty().lanes > 1 && self.machine.profile.requantizers != Forms::Any {
            return self.machine.isa.shift_halves_up(&corrected, &Expr::int(x.ty(), (-shift).into()));
        }
        (corrected + Expr::int(Type::I32, (2 * i64::from(addend) + 1) << (shift - 1))) >> shift
    }

    /// `values` is the term with each register replaced by its value, all with the same number of lanes.
    fn term(&mut self, element: Element, term: &Term<Register>, values: Term<Expr>) -> Expr {
        let kernel = self.kernel;
        let from = || kernel.formula.steps[term.arguments()[0].0].element();
        match values {
            Term::Literal(word) if element == F32 => Expr::float(f32::from_bits(word as u32)),
            Term::Literal(word) => Expr::int(value_type(element), word),
            Term::Unary(op, a) => self.unary(op, from(), element, &a),
            Term::Binary(BinaryOp::Div, [a, _])
                if a.ty().lanes > 1
                    && !self.machine.profile.divides
                    && let Some(divisor) = moderate_divisor(kernel, term.arguments()[1]) =>
            {
                self.math(&a).divide_by_constant(&a, divisor)
            }
            Term::Binary(op, [a, b]) if from() == F32 => float_binary(op, &a, &b),
            Term::Binary(op, [a, b]) => self.integer_binary(op, from(), term.arguments(), &a, &b),
            Term::Select([condition, then, otherwise]) => condition.select(then, otherwise),
            Term::Index(_) | Term::Read(..) => unreachable!("the nest knows these"),
        }
    }

    fn unary(&mut self, op: UnaryOp, from: Element, to: Element, a: &Expr) -> Expr {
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
            UnaryOp::Sqrt if self.machine.arithmetic.divides_floats => Expr::overloaded("sqrt", &[a]),
            _ if math::is_inline(self.machine, op, a.ty().lanes) => self.math(a).function(op, a),
            _ => Expr::libjit(function(op).expect("the others are functions"), Type::F32, &[a]),
        }
    }

    fn integer_binary(&mut self, op: BinaryOp, element: Element, registers: &[Register], a: &Expr, b: &Expr) -> Expr {
        let (is_signed, analysis) = (element.is_signed(), &self.kernel.analysis);
        let bounds = |side: usize| match element.bytes() {
            8 => [a, b][side].as_int().map_or(i64::MIN..=i64::MAX, |literal| literal..=literal),
            _ => analysis.bounds(registers[side]),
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
                fixed::doubling_multiply_high_within(self.machine, self.b, a, &bounds(0), b)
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
