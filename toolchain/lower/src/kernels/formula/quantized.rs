//! Quantizing, dequantizing and the int8 softmax, as formulas with TFLite Micro's results.

use tinsmith_graph::Element::{I8, I32, U32};
use tinsmith_graph::formula::{Formula, Scalar, Source};
use tinsmith_graph::{Clamp, Softmax, TensorType, ValueId};
use tinsmith_reference::softmax_exp;

use super::Evaluation;
use crate::footprint::Reads;
use crate::kernels::rows_of;

/// A softmax's sum of exponentials is in Q12.19.
const SUM_INTEGER_BITS: i32 = 12;
/// From this many elements, a softmax gets an exponential for every distance, so that it need not clamp them.
const ELEMENTS_FOR_FULL_TABLE: usize = 2048;

impl Evaluation {
    /// Rounds halves away from zero, saturates, and gives the zero point for NaN.
    pub fn quantize(input: &TensorType, output: &TensorType) -> Self {
        let scale = output.scale().expect("the verifier asks for one scale");
        Self::by_rows("quantize", [input, output], 1, Vec::new(), |input, at| {
            // Doubling is exact, while adding 0.5 is not.
            let halves = match (scale / 2.0).is_normal() {
                true => input.read(at) / (scale / 2.0),
                false => input.read(at) / scale * 2.0,
            };
            let steps = halves.to(I32).clamp(-1024, 1023).rounding_shift(1);
            (steps + output.zero_point()).clamp(Clamp::INT8.min, Clamp::INT8.max).to(I8)
        })
    }

    /// TFLite Micro multiplies as doubles, which is exact here, so both round only once.
    pub fn dequantize(input: &TensorType, output: &TensorType) -> Self {
        Self::by_rows("dequantize", [input, output], 1, Vec::new(), |source, at| source.read(at).dequantized(input))
    }

    pub fn softmax(softmax: &Softmax, input: &TensorType, output: &TensorType) -> Self {
        let (depth, bits) = (input.shape.last().copied().unwrap_or(1), 8 * output.element.bytes() as i32);
        // The exponentials in Q0.31, by their distance below the row's maximum.
        let exp = |distance: i32| if distance <= softmax.radius { softmax_exp(softmax, distance) } else { 0 };
        let is_large = input.element_count() >= ELEMENTS_FOR_FULL_TABLE;
        let farthest = (0..255).find(|&distance| !is_large && (distance..=255).all(|at| exp(at) == 0)).unwrap_or(255);
        let table: Vec<i32> = (0..=farthest).rev().map(exp).collect();
        let exps = Source::new(ValueId(1), TensorType::plain(I32, [table.len()]));

        Self::by_rows("softmax", [input, output], depth, table, |input, at| {
            let element = |column: &Scalar| input.read(&[at[0].clone(), at[1].clone(), column.clone()]);
            let max = Scalar::of(I8, i8::MIN as i32).reduce(depth, |column, max| max.max(element(column)));
            let origin = Scalar::int(farthest) - max.to(I32);
            let exp = |column: &Scalar| {
                let position = &origin + element(column).to(I32);
                exps.read(&[if farthest < 255 { position.max(0) } else { position }])
            };
            let sum = Scalar::of(U32, 0).reduce(depth, |column, sum| {
                let sum = sum + shift_halves_up(&exp(column), &Scalar::int(SUM_INTEGER_BITS));
                if depth >> SUM_INTEGER_BITS > 0 { sum.min(i32::MAX) } else { sum }
            });

            // The maximum itself adds 1.0, so the sum has from 1 to `SUM_INTEGER_BITS` leading zeros.
            let zeros = sum.to(I32).leading_zeros().clamp(1, SUM_INTEGER_BITS);
            let (scale, shift) = (
                reciprocal_of_twice(&(sum.to(I32) << (&zeros - 1))),
                Scalar::int(SUM_INTEGER_BITS + 31 - bits) - zeros,
            );
            // With a greater shift, every probability rounds to 0.
            let scale = shift.at_most(31).select(&scale, 0).max(0);
            let share = shift_halves_up(&exp(&at[2]).high_multiply(scale), &shift.min(31)).to(I32);
            let Clamp { min, max } = Clamp::of(output.element);
            (share + min).clamp(min, max).to(output.element)
        })
    }

    /// A formula over `[rows, groups, depth]` that may overwrite its input. It may read a whole group before it writes
    /// any of it, and may read `table` as its second operand.
    fn by_rows(
        kind: &'static str,
        types @ [input, output]: [&TensorType; 2],
        depth: usize,
        table: Vec<i32>,
        element: impl FnOnce(&Source, &[Scalar]) -> Scalar,
    ) -> Self {
        let rows = rows_of(&input.shape);
        let shape = [rows, input.element_count() / rows / depth, depth];
        let [from, to] = types.map(|ty| TensorType::plain(ty.element, shape));
        let (formula, _) =
            Formula::new(&[element(&Source::new(ValueId(0), from.clone()), &Scalar::indices(&shape))], None);
        let mut kernel = Self::with_table(kind, formula, &[&from], &to, table, (rows > 1).then_some(0));
        let in_lockstep = output.bytes() <= input.bytes();
        kernel.footprint.inputs = vec![Reads { in_lockstep, ..Reads::lockstep(rows, input.bytes() / rows) }];
        kernel
    }
}

/// Shifts an int32 that is not negative by 1 to 31 bits, and gives a uint32.
fn shift_halves_up(value: &Scalar, bits: &Scalar) -> Scalar {
    (value.to(U32) + (Scalar::int(1) << (bits - 1)).to(U32)) >> bits.to(U32)
}

/// `1 / (2 * half)` in Q0.31, for `half` in [0.5, 1) in Q0.31.
///
/// It takes three Newton steps in Q2.29 from the guess `48/17 - 32/17 * half`. The last bits depend on these exact steps.
fn reciprocal_of_twice(half: &Scalar) -> Scalar {
    const ONE: i32 = 1 << 29;
    let [intercept, slope] = [48.0, 32.0].map(|seventeenths| (seventeenths / 17.0 * f64::from(ONE)).round() as i32);
    // The bounds hold already. Stating them spares each product its test for saturation.
    let half = half.max(1 << 30);
    let guess = Scalar::int(-slope).high_multiply(&half) + intercept;
    let estimate = guess.reduce(3, |_, estimate| {
        estimate + (Scalar::int(ONE) - estimate.high_multiply(&half)).high_multiply(estimate.max(0)) * 4
    });
    estimate.less_than(2 * ONE).select(&(&estimate * 2), i32::MAX)
}
