//! Functions of complex numbers.

use tinsmith_graph::formula::Scalar;

use super::special::{atan2, cosh, sinh, with_sign_of};
use super::{Function, Number};

/// Looks up a function by name, and returns its number of operands and the function.
pub(super) fn function(name: &str) -> Option<(usize, Function)> {
    let (arity, function): (usize, fn(&[Number]) -> Number) = match name {
        "add" => (2, |z| z[0].plus(&z[1])),
        "subtract" => (2, |z| z[0].zip(&z[1], |a, b| a - b)),
        "multiply" => (2, |z| z[0].times(&z[1])),
        "divide" => (2, |z| divide(&z[0], &z[1])),
        "power" => (2, |z| power(&z[0], &z[1])),
        "square" => (1, |z| z[0].times(&z[0])),
        "negate" => (1, |z| z[0].map(|part| -part)),
        "conj" => (1, |z| conjugate(&z[0])),
        "real" => (1, |z| z[0].pair().0.into()),
        "imag" => (1, |z| z[0].pair().1.into()),
        "abs" => (1, |z| magnitude(&z[0]).into()),
        "sign" => (1, |z| direction(&z[0])),
        "sqrt" => (1, |z| sqrt(&z[0])),
        "rsqrt" => (1, |z| divide(&one(), &sqrt(&z[0]))),
        "exponential" => (1, |z| exp(&z[0])),
        "log" => (1, |z| log(&z[0])),
        "sine" => (1, |z| sine(&z[0])),
        "cosine" => (1, |z| cosine(&z[0])),
        _ => return None,
    };
    Some((arity, Box::new(function)))
}

fn one() -> Number {
    Number::complex(Scalar::float(1.0), Scalar::float(0.0))
}

fn conjugate(z: &Number) -> Number {
    let (a, b) = z.pair();
    Number::complex(a, -b)
}

/// The absolute value. It is scaled by the larger part, whose square could overflow.
fn magnitude(z: &Number) -> Scalar {
    let (a, b) = z.map(Scalar::abs).pair();
    let (large, small) = (a.max(&b), a.min(&b));
    let ratio = &small / &large;
    (small.greater_than(0) & small.less_than(f32::INFINITY) & b.equals(&b))
        .select(&(large * (&ratio * &ratio + 1.0).sqrt()), a + b)
}

fn direction(z: &Number) -> Number {
    let length = magnitude(z);
    z.map(|part| length.equals(0).select(&length, part / &length))
}

fn divide(z: &Number, w: &Number) -> Number {
    let (c, d) = w.pair();
    let scale = c.abs().max(d.abs());
    let scaled = conjugate(w).map(|part| part / &scale);
    let norm = w.times(&scaled).real;
    z.times(&scaled).map(|part| part / &norm)
}

fn sqrt(z: &Number) -> Number {
    let (a, b) = z.pair();
    let large = ((magnitude(z) + a.abs()) * 0.5).sqrt();
    let small = large.equals(0).select(&large, b.abs() / (&large * 2.0));
    let is_left = a.less_than(0);
    Number::complex(is_left.select(&small, &large), with_sign_of(&is_left.select(&large, &small), &b))
}

fn exp(z: &Number) -> Number {
    let (a, b) = z.pair();
    let length = a.exp();
    Number::complex(&length * b.cos(), b.equals(0).select(&b, &length * b.sin()))
}

fn log(z: &Number) -> Number {
    let (a, b) = z.pair();
    Number::complex(magnitude(z).log(), atan2(&b, &a))
}

fn power(z: &Number, w: &Number) -> Number {
    let zero = one().map(|_| Scalar::float(0.0));
    let of_zero = Number::select(&w.equals(&zero), &one(), &zero);
    Number::select(&z.equals(&zero), &of_zero, &exp(&w.times(&log(z))))
}

fn sine(z: &Number) -> Number {
    let (a, b) = z.pair();
    Number::complex(a.sin() * cosh(&b), a.cos() * sinh(&b))
}

fn cosine(z: &Number) -> Number {
    let (a, b) = z.pair();
    Number::complex(a.cos() * cosh(&b), -(a.sin() * sinh(&b)))
}
