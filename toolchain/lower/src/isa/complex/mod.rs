//! Complex arithmetic for the Fourier kernel, on float32 and on int16 and int32 fractions.
//!
//! In fixed point, sums wrap, and each part of a product is rounded once, with halves going up, and then wraps.

mod dsp;
mod helium;
mod portable;

use tinsmith_graph::Element;
use tinsmith_loops::{Builder, Expr};

pub use self::dsp::Halfwords;
pub use self::helium::Interleaved;
pub use self::portable::Split;
use super::{Isa, Machine, Registers};

/// The registers that hold a complex number for each lane, in a layout that only their [`ComplexUnit`] knows.
#[derive(Clone)]
pub struct Complex(Vec<Expr>);

impl Complex {
    /// Evaluates it here, once.
    pub fn bind(&self, b: &mut Builder) -> Self {
        Self(self.0.iter().map(|register| b.bind("complex", register)).collect())
    }

    /// As [`Self::bind`], and keeps LLVM from interleaving this work with what follows.
    pub fn hold(&self, b: &mut Builder, isa: &dyn Isa) -> Self {
        let vars = Vec::from_iter(self.0.iter().map(|register| b.variable("complex", register)));
        isa.hold(b, &vars);
        Self(vars.into_iter().map(Expr::from).collect())
    }

    pub fn registers(&self) -> usize {
        self.0.len()
    }

    /// The one register of a unit that keeps both parts together.
    fn packed(&self) -> &Expr {
        &self.0[0]
    }
}

impl From<Expr> for Complex {
    fn from(packed: Expr) -> Self {
        Self(vec![packed])
    }
}

/// The ways to combine `a` and `b` with no product. The halved ones round down. Their int16 sums do not wrap, but their
/// int32 sums do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combination {
    Sum,
    Difference,
    /// `a + i * b`.
    PlusI,
    /// `a - i * b`.
    MinusI,
    HalfSum,
    /// Half the conjugate of `a - b`.
    HalfMirror,
}

/// A `stride` is the distance between lanes in complex numbers, and may be 0 for a load. Addresses are multiples of 4.
/// A `factor` is a real number, as a word of the element.
pub trait ComplexUnit {
    fn lanes(&self) -> usize;

    fn load(&self, address: Expr, stride: isize) -> Complex;

    fn store(&self, b: &mut Builder, address: Expr, stride: isize, z: &Complex);

    fn combine(&self, how: Combination, a: &Complex, b: &Complex) -> Complex;

    fn conjugate(&self, z: &Complex) -> Complex;

    fn scale(&self, z: &Complex, factor: i64) -> Complex;

    fn multiply(&self, z: &Complex, twiddle: &Complex) -> Complex;

    /// Scales by a factor below a half, then multiplies. That cannot overflow, which most units can profit from.
    fn scale_and_multiply(&self, z: &Complex, factor: i64, twiddle: &Complex) -> Complex;
}

impl Machine {
    pub fn registers_for(&self, element: Element) -> Registers {
        if element == Element::F32 { self.arithmetic.floats } else { self.arithmetic.integers }
    }

    /// The best unit that has at most `most_lanes` lanes.
    pub fn complex_unit(&self, element: Element, most_lanes: usize) -> Box<dyn ComplexUnit> {
        let lanes = self.registers_for(element).lanes.min(self.profile.lanes);
        // A vector unit may lack floats.
        let own = self.isa.complex_unit(element).filter(|unit| unit.lanes() <= lanes);
        // The portable products of int32 need 64 bits, which few vector units multiply.
        let unit =
            own.unwrap_or_else(|| Box::new(Split::new(element, if element == Element::I32 { 1 } else { lanes })));
        if unit.lanes() <= most_lanes { unit } else { Box::new(Split::new(element, 1)) }
    }
}
