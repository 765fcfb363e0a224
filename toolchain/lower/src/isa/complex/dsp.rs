//! Complex int16 on the DSP extension.

use tinsmith_loops::{Builder, Expr, Type};

use super::{Combination, Complex, ComplexUnit};

/// The real part is a word's lower half, and the imaginary part its upper half.
pub struct Halfwords;

fn instruction<const N: usize>(name: &str, operands: [&Expr; N]) -> Expr {
    Expr::intrinsic(format!("llvm.arm.{name}"), Type::I32, operands.map(Expr::clone))
}

/// The lower half of one word and the upper half of another, as `pkhtb` gives them.
fn pack(re: Expr, im: Expr) -> Complex {
    ((re & 0xffff) | (im & !0xffff)).into()
}

/// Takes a product for each part with two multiply-accumulates, which also add the rounding constant. With 16 fraction
/// bits the results are upper halves, which pack with no shift of their own.
fn products(names: [&str; 2], x: &Expr, y: &Expr, fraction_bits: i32) -> Complex {
    let [re, im] = names.map(|name| instruction(name, [x, y, &(1 << (fraction_bits - 1)).into()]));
    pack(re >> fraction_bits, im << (16 - fraction_bits))
}

const BY_REAL: [&str; 2] = ["smlabb", "smlatb"];
const BY_COMPLEX: [&str; 2] = ["smlsd", "smladx"];

impl ComplexUnit for Halfwords {
    fn lanes(&self) -> usize {
        1
    }

    fn load(&self, address: Expr, _: isize) -> Complex {
        address.load(Type::I32).into()
    }

    fn store(&self, b: &mut Builder, address: Expr, _: isize, z: &Complex) {
        b.store(address, z.packed().clone());
    }

    fn combine(&self, how: Combination, a: &Complex, b: &Complex) -> Complex {
        let (a, b) = (a.packed(), b.packed());
        let name = match how {
            Combination::Sum => "sadd16",
            Combination::Difference => "ssub16",
            Combination::PlusI => "sasx",
            Combination::MinusI => "ssax",
            Combination::HalfSum => "shadd16",
            Combination::HalfMirror => return pack(instruction("shsub16", [a, b]), instruction("shsub16", [b, a])),
        };
        instruction(name, [a, b]).into()
    }

    fn conjugate(&self, z: &Complex) -> Complex {
        pack(z.packed().clone(), instruction("ssub16", [&0.into(), z.packed()]))
    }

    fn scale(&self, z: &Complex, factor: i64) -> Complex {
        match i16::try_from(2 * factor) {
            Ok(twice) => products(BY_REAL, z.packed(), &i32::from(twice).into(), 16),
            Err(_) => products(BY_REAL, z.packed(), &Expr::int(Type::I32, factor), 15),
        }
    }

    fn multiply(&self, z: &Complex, twiddle: &Complex) -> Complex {
        products(BY_COMPLEX, z.packed(), twiddle.packed(), 15)
    }

    /// Doubling costs as much as the shift that it saves, but then one register holds the only rounding constant.
    fn scale_and_multiply(&self, z: &Complex, factor: i64, twiddle: &Complex) -> Complex {
        let scaled = self.scale(z, factor);
        products(BY_COMPLEX, self.combine(Combination::Sum, &scaled, &scaled).packed(), twiddle.packed(), 16)
    }
}
