//! The three transforms. Each is applied to the columns of a square and then to its rows.

use std::array;
use std::ops::{Add, Sub};

/// Twice the usual transform of a 3x3 filter, in both directions.
pub fn filter(weights: [i32; 9]) -> [i32; 16] {
    let line = |[a, b, c]: [i32; 3]| [2 * a, a + b + c, a - b + c, 2 * c];
    let columns: [_; 3] = array::from_fn(|column| line(array::from_fn(|row| weights[3 * row + column])));
    array::from_fn(|at| line(columns.map(|column| column[at / 4]))[at % 4])
}

/// One line of a patch. `combine` adds its first two arguments, or subtracts them if the third is true.
pub fn inputs<T>([a, b, c, d]: &[T; 4], combine: impl Fn(&T, &T, bool) -> T) -> [T; 4] {
    [combine(a, c, true), combine(b, c, false), combine(c, b, true), combine(b, d, true)]
}

/// One line of the sums.
pub fn outputs<T: Clone + Add<Output = T> + Sub<Output = T>>([a, b, c, d]: [T; 4]) -> [T; 2] {
    [a + b.clone() + c.clone(), b - c - d]
}

#[cfg(test)]
mod tests {
    use std::array;

    use rand::{RngExt, SeedableRng};

    #[test]
    fn the_factors_fit_int16_and_the_result_is_four_times_the_convolution() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..5000 {
            let mut number = |_| [-128, 127, random.random_range(-128..128)][random.random_range(0..3)];
            let (weights, patch): ([i32; 9], [i32; 16]) = (array::from_fn(&mut number), array::from_fn(&mut number));
            let line = |line: [i32; 4]| super::inputs(&line, |a, b, subtracts| if subtracts { a - b } else { a + b });
            let columns: [_; 4] = array::from_fn(|column| line(array::from_fn(|row| patch[4 * row + column])));
            let inputs: [i32; 16] = array::from_fn(|at| line(columns.map(|column| column[at / 4]))[at % 4]);
            let filter = super::filter(weights);
            assert!(inputs.iter().chain(&filter).all(|&factor| i16::try_from(factor).is_ok()));

            let sums = |column: usize| {
                super::outputs(array::from_fn(|row| inputs[4 * row + column] * filter[4 * row + column]))
            };
            for (row, column) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let direct: i32 = (0..9).map(|tap| weights[tap] * patch[4 * (row + tap / 3) + column + tap % 3]).sum();
                assert_eq!(super::outputs([0, 1, 2, 3].map(|at| sums(at)[row]))[column], 4 * direct);
            }
        }
    }
}
