//! Complex numbers on Helium, which has instructions for them.

use tinsmith_graph::Element;
use tinsmith_loops::{Builder, Expr, Type};

use super::{Combination, Complex, ComplexUnit, Split};
use crate::elements::stored_type;
use crate::isa::Isa;
use crate::isa::helium::Helium;
use crate::isa::thumb::Assembler;

const WORDS: Type = Type::I32.with_lanes(4);

/// Real and imaginary parts alternate in a vector, as they do in memory.
pub struct Interleaved {
    element: Element,
    vector: Type,
}

impl Interleaved {
    pub fn new(element: Element) -> Self {
        Self { element, vector: stored_type(element).with_lanes(16 / element.bytes()) }
    }

    fn instruction<const N: usize>(&self, name: &str, operands: [&Expr; N]) -> Expr {
        let name = format!("llvm.arm.mve.{name}.{}", self.vector.llvm_suffix());
        Expr::intrinsic(name, self.vector, operands.map(Expr::clone))
    }

    /// The index of each word of a strided vector, for a gather or a scatter.
    fn indices(&self, stride: isize) -> Expr {
        let words = 4 / self.lanes().cast_signed();
        Expr::vector((0..4).map(|word| (word / words * words * stride + word % words).into()).collect())
    }

    /// A vector with this number in its real parts, and the negation in its imaginary parts.
    fn alternating(&self, number: f32) -> Expr {
        let part = |number: f32| match self.element {
            Element::F32 => Expr::float(number),
            _ => Expr::int(self.vector.with_lanes(1), number as i64),
        };
        Expr::vector((0..self.lanes()).flat_map(|_| [number, -number].map(part)).collect())
    }

    /// The real parts of one vector, and the imaginary parts of another.
    fn blend(&self, re: &Expr, im: &Expr) -> Expr {
        re.shuffle(im, (0..self.vector.lanes).map(|lane| lane + lane % 2 * self.vector.lanes))
    }

    /// Multiplies int16 in 32-bit lanes, and narrows with a rounding shift.
    fn wrapping_product(&self, z: &Expr, twiddle: &Expr) -> Expr {
        let swapped = twiddle.pick((0..self.vector.lanes).map(|lane| lane ^ 1));
        let wide = |factor: &Expr, part: i32| {
            Expr::intrinsic("llvm.arm.mve.vmull.v4i32.v8i16", WORDS, [z.clone(), factor.clone(), 0.into(), part.into()])
        };
        let narrowed = |others: Expr, wide: Expr, part: i32| {
            let [bits, saturate, round, unsigned_out, unsigned_in] = [15, 0, 1, 0, 0].map(Expr::from);
            let operands = [others, wide, bits, saturate, round, unsigned_out, unsigned_in, part.into()];
            Expr::intrinsic("llvm.arm.mve.vshrn.v8i16.v4i32", self.vector, operands)
        };
        let (re, im) = (wide(twiddle, 0) - wide(twiddle, 1), wide(&swapped, 0) + wide(&swapped, 1));
        narrowed(narrowed(re.bits_as(self.vector), re, 0), im, 1)
    }

    fn half_sum(&self, a: &Expr, b: &Expr) -> Expr {
        match self.element {
            Element::F32 => (a + b) * Expr::float(0.5),
            Element::I16 => self.instruction("vhadd", [a, b, &0.into()]),
            _ => (a + b) >> 1,
        }
    }

    fn half_mirror(&self, a: &Expr, b: &Expr) -> Expr {
        let half_difference = |a, b| self.instruction("vhsub", [a, b, &0.into()]);
        match self.element {
            Element::F32 => (a - b) * self.alternating(0.5),
            Element::I16 => self.blend(&half_difference(a, b), &half_difference(b, a)),
            _ => ((a - b) * self.alternating(1.0)) >> 1,
        }
    }
}

impl ComplexUnit for Interleaved {
    fn lanes(&self) -> usize {
        self.vector.lanes / 2
    }

    fn load(&self, address: Expr, stride: isize) -> Complex {
        let registers = match stride {
            1 => address.load_aligned(self.vector, 4),
            0 if self.element == Element::I16 => address.load(Type::I32).splat(4),
            _ => Helium.gather(&address, &self.indices(stride), 4, false),
        };
        registers.bits_as(self.vector).into()
    }

    fn store(&self, b: &mut Builder, address: Expr, stride: isize, z: &Complex) {
        if stride == 1 {
            return b.store_aligned(address, z.packed().clone(), 4);
        }
        let mut assembler = Assembler::default();
        let [value, indices] = [z.packed().bits_as(WORDS), self.indices(stride)].map(|each| assembler.input("w", each));
        let base = assembler.input("r", address);
        assembler.extend([format!("vstrw.32 {value}, [{base}, {indices}, uxtw #2]")]);
        assembler.finish(b);
    }

    fn combine(&self, how: Combination, a: &Complex, b: &Complex) -> Complex {
        let (a, b) = (a.packed(), b.packed());
        let rotated = |is_negative: i32| self.instruction("vcaddq", [&1.into(), &is_negative.into(), a, b]);
        Complex::from(match how {
            Combination::Sum => a + b,
            Combination::Difference => a - b,
            Combination::PlusI => rotated(0),
            Combination::MinusI => rotated(1),
            Combination::HalfSum => self.half_sum(a, b),
            Combination::HalfMirror => self.half_mirror(a, b),
        })
    }

    fn conjugate(&self, z: &Complex) -> Complex {
        (z.packed() * self.alternating(1.0)).into()
    }

    fn scale(&self, z: &Complex, factor: i64) -> Complex {
        let factor = Split::new(self.element, self.vector.lanes).constant(factor);
        if self.vector.is_float() { z.packed() * factor } else { self.instruction("vqrdmulh", [z.packed(), &factor]) }
            .into()
    }

    fn multiply(&self, z: &Complex, twiddle: &Complex) -> Complex {
        let (z, twiddle) = (z.packed(), twiddle.packed());
        if self.vector.is_float() {
            let by_real_part = self.instruction("vcmulq", [&0.into(), z, twiddle]);
            return self.instruction("vcmlaq", [&1.into(), &by_real_part, z, twiddle]).into();
        }
        // The fixed-point instructions saturate, but this product must wrap.
        if self.element == Element::I16 {
            return self.wrapping_product(z, twiddle).into();
        }
        let split = Split::new(self.element, self.lanes());
        split.interleave(&split.multiply(&split.split(z), &split.split(twiddle))).into()
    }

    /// `vqrdmlsdh` writes the real parts, and `vqrdmladhx` the imaginary ones.
    fn scale_and_multiply(&self, z: &Complex, factor: i64, twiddle: &Complex) -> Complex {
        let scaled = self.scale(z, factor);
        if self.vector.is_float() {
            return self.multiply(&scaled, twiddle);
        }
        let step = |others: &Expr, [exchange, subtract]: [i32; 2]| {
            let [exchange, round, subtract] = [exchange, 1, subtract].map(Expr::from);
            self.instruction("vqdmlad", [others, scaled.packed(), twiddle.packed(), &exchange, &round, &subtract])
        };
        // The first result's other lanes do not matter. Taking them from the spent input saves a move.
        step(&step(z.packed(), [0, 1]), [1, 0]).into()
    }
}
