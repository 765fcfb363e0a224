//! An element that may be complex.

use tinsmith_graph::Element;
use tinsmith_graph::formula::Scalar;

#[derive(Clone)]
pub(in crate::stablehlo) struct Number {
    pub real: Scalar,
    pub imaginary: Option<Scalar>,
}

impl From<Scalar> for Number {
    fn from(real: Scalar) -> Self {
        Self { real, imaginary: None }
    }
}

impl Number {
    pub fn complex(real: Scalar, imaginary: Scalar) -> Self {
        Self { real, imaginary: Some(imaginary) }
    }

    /// The real part, and the imaginary one or 0.
    pub fn pair(&self) -> (Scalar, Scalar) {
        (self.real.clone(), self.imaginary.clone().unwrap_or_else(|| Scalar::literal(self.real.element(), 0)))
    }

    pub fn flatten(numbers: &[Self]) -> Vec<Scalar> {
        numbers.iter().flat_map(|number| std::iter::once(&number.real).chain(&number.imaginary)).cloned().collect()
    }

    /// Undoes [`Self::flatten`], for numbers that are complex where those in `like` are.
    pub fn regroup(parts: &[Scalar], like: &[Self]) -> Vec<Self> {
        let mut parts = parts.iter().cloned();
        let mut next = || parts.next().expect("there is a part for each");
        like.iter().map(|like| Self { real: next(), imaginary: like.imaginary.as_ref().map(|_| next()) }).collect()
    }

    /// Builds a reduction over every index of a shape. `step` must keep real numbers real, and complex ones complex.
    pub fn reduce(
        shape: &[usize],
        initial: &[Self],
        mut step: impl FnMut(&[Scalar], &[Self]) -> Vec<Self>,
    ) -> Vec<Self> {
        let mut on_parts = |at: &[Scalar], so_far: &[Scalar]| Self::flatten(&step(at, &Self::regroup(so_far, initial)));
        Self::regroup(&Scalar::reduce_all_over(shape, &Self::flatten(initial), &mut on_parts), initial)
    }

    pub fn map(&self, function: impl Fn(&Scalar) -> Scalar) -> Self {
        Self { real: function(&self.real), imaginary: self.imaginary.as_ref().map(&function) }
    }

    /// Combines two numbers part by part. The result is complex if this number is.
    pub fn zip(&self, other: &Self, function: impl Fn(&Scalar, &Scalar) -> Scalar) -> Self {
        let imaginary = self.imaginary.as_ref().map(|imaginary| function(imaginary, &other.pair().1));
        Self { real: function(&self.real, &other.real), imaginary }
    }

    pub fn select(condition: &Scalar, then: &Self, otherwise: &Self) -> Self {
        then.zip(otherwise, |then, otherwise| condition.select(then, otherwise))
    }

    pub fn to(&self, element: Element, is_complex: bool) -> Self {
        let (real, imaginary) = self.pair();
        Self { real: real.to(element), imaginary: is_complex.then(|| imaginary.to(element)) }
    }

    pub fn equals(&self, other: &Self) -> Scalar {
        let ((a, b), (c, d)) = (self.pair(), other.pair());
        a.equals(c) & b.equals(d)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.zip(other, super::real::add)
    }

    pub fn times(&self, other: &Self) -> Self {
        if self.imaginary.is_none() {
            return super::real::multiply(&self.real, &other.real).into();
        }
        let ((a, b), (c, d)) = (self.pair(), other.pair());
        Self::complex(&a * &c - &b * &d, a * d + b * c)
    }
}
