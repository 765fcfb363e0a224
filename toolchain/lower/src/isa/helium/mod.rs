//! Helium, the M-profile vector extension.

mod tile;

use tinsmith_graph::{Clamp, Element};
use tinsmith_loops::{BinaryOp, Builder, Expr, ExprKind, Type};

use self::tile::DotProducts;
use super::complex::{ComplexUnit, Interleaved};
use super::{Isa, Profile, Tile};
use crate::filter::{Filter, Numbers};
use crate::fixed::{FixedPoint, clamp_to};
use crate::quant::Forms;

const WORDS: Type = Type::I32.with_lanes(4);
const HALFWORDS: Type = Type::I16.with_lanes(8);
const BYTES: Type = Type::I8.with_lanes(16);

pub struct Helium;

impl Isa for Helium {
    fn profile(&self) -> Profile {
        Profile {
            masks: true,
            gathers: true,
            divides: false,
            requantizers: Forms::OneShift,
            requantize_cycles: 14.0,
            ..Profile::VECTOR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        let input = [Numbers::INT8, Numbers::INT16].contains(&filter.numbers).then_some(filter.numbers.input)?;
        let tile =
            |(pixels, channels)| Box::new(DotProducts { pixels, channels, input, has_nibbles: filter.is_4_bit }) as _;
        Some([(2, 4), (1, 8)].map(tile).into())
    }

    fn gather(&self, base: &Expr, indices: &Expr, bytes: usize, is_signed: bool) -> Expr {
        let [bits, shift, unsigned] = [8 * bytes, bytes.ilog2() as usize, usize::from(!is_signed)].map(Expr::from);
        let operands = [base.clone(), indices.clone(), bits, shift, unsigned];
        let suffix = indices.ty().llvm_suffix();
        Expr::intrinsic(format!("llvm.arm.mve.vldr.gather.offset.{suffix}.p0.{suffix}"), indices.ty(), operands)
    }

    fn complex_unit(&self, element: Element) -> Option<Box<dyn ComplexUnit>> {
        Some(Box::new(Interleaved::new(element)))
    }
}

impl FixedPoint for Helium {
    fn multiply_high(&self, _: &mut Builder, value: &Expr, multiplier: &Expr) -> Expr {
        Expr::intrinsic("llvm.arm.mve.vmulh.v4i32", WORDS, [value.clone(), multiplier.clone(), 0.into()])
    }

    fn doubling_multiply_high(&self, value: &Expr, multiplier: &Expr) -> Expr {
        Expr::intrinsic("llvm.arm.mve.vqrdmulh.v4i32", WORDS, [value.clone(), multiplier.clone()])
    }

    fn shift_halves_up(&self, value: &Expr, exponent: &Expr) -> Expr {
        if let Some(bits @ 1..) = exponent.as_int().map(|exponent| -exponent as i32) {
            return Expr::intrinsic("llvm.arm.mve.vrshr.imm.v4i32", WORDS, [value.clone(), bits.into(), 0.into()]);
        }
        let [saturate, round, unsigned] = [0, 1, 0].map(Expr::from);
        let operands = [value.clone(), exponent.clone(), saturate, round, unsigned];
        Expr::intrinsic("llvm.arm.mve.vshl.vector.v4i32.v4i32", WORDS, operands)
    }

    /// Two saturating narrows leave each result in its lane's lowest byte, and need no register for the bounds. They can
    /// also shift, by up to 16 bits and then 8.
    fn narrow(&self, b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        if clamp != Clamp::INT8 {
            return clamp_to(value, clamp, Type::I8);
        }
        let (value, shift) = match value.kind() {
            ExprKind::Binary(BinaryOp::Shr, inner, bits) if let Some(bits @ 1..=24) = bits.as_int() => {
                (inner, bits as i32)
            }
            _ => (value, 0),
        };
        let narrow = |ty: Type, wide: &Expr, bits: i32| {
            let types = format!("{}.{}", ty.llvm_suffix(), wide.ty().llvm_suffix());
            // The flags after these are for unsigned numbers and for the top halves.
            let (name, flags) = if bits == 0 { ("vqmovn", vec![]) } else { ("vshrn", vec![bits, 1, 0]) };
            let flags = flags.into_iter().chain([0; 3]).map(Expr::from);
            Expr::intrinsic(
                format!("llvm.arm.mve.{name}.{types}"),
                ty,
                [wide.bits_as(ty), wide.clone()].into_iter().chain(flags),
            )
        };
        let halfwords = b.bind("halfwords", narrow(HALFWORDS, value, shift.min(16)));
        narrow(BYTES, &halfwords, shift - shift.min(16)).bits_as(WORDS).to(Type::I8)
    }
}
