//! AArch64's `smmla`, which multiplies two pixels by two channels over a depth of eight.

use tinsmith_loops::{Assembly, Builder, Expr, Operand, Type, Var};

use super::outer_product::{Costs, Steps};
use super::pin;

const WORDS: Type = Type::I32.with_lanes(4);
const BYTES: Type = Type::I8.with_lanes(16);

/// An accumulator is two registers, so that each pixel ends with a whole vector of four channels.
#[derive(Clone, Copy)]
pub struct MatrixMultiply;

impl Steps for MatrixMultiply {
    fn lanes(&self) -> usize {
        4
    }

    fn pixels(&self) -> usize {
        2
    }

    fn lane(&self, pixel: usize, channel: usize) -> usize {
        channel / 2 * 4 + pixel * 2 + channel % 2
    }

    fn depth(&self) -> usize {
        8
    }

    fn steps_per_load(&self) -> usize {
        2
    }

    fn inputs(&self, b: &mut Builder, address: Expr) -> Vec<Expr> {
        vec![b.bind("both_steps", address.load(BYTES))]
    }

    /// This is assembly since LLVM would move the halves about in three instructions.
    fn interleave(&self, b: &mut Builder, pixels: Vec<Vec<Expr>>) -> Vec<Expr> {
        let steps = [(); 2].map(|()| b.declare("pixels", BYTES));
        let mut operands = Vec::from(steps.map(|step| Operand::Out("w".to_owned(), step)));
        operands.extend(pixels.concat().into_iter().map(|loaded| Operand::In("w".to_owned(), loaded)));
        let lines = ["zip1 $0.2d, $2.2d, $3.2d", "zip2 $1.2d, $2.2d, $3.2d"].map(str::to_owned).into();
        b.assembly(Assembly { lines, operands, ..Assembly::default() });
        steps.map(Var::get).into()
    }

    fn reach(&self) -> usize {
        1024
    }

    fn keeps_weights(&self) -> bool {
        false
    }

    fn hold(&self, b: &mut Builder, accumulators: &[Var]) {
        for &accumulator in accumulators {
            let halves = [0..4, 4..8].map(|lanes| b.variable("half", accumulator.get().pick(lanes)));
            pin(b, "w", &halves);
            b.assign(accumulator, halves[0].get().join(&halves[1].get()));
        }
    }

    fn multiply_add(&self, accumulator: Expr, input: &Expr, weights: &Expr) -> Expr {
        let [low, high] = [0, 1].map(|half| {
            let (sums, weights) = (accumulator.pick(4 * half..4 * half + 4), weights.pick(16 * half..16 * half + 16));
            Expr::intrinsic("llvm.aarch64.neon.smmla.v4i32.v16i8", WORDS, [sums, input.clone(), weights])
        });
        low.join(&high)
    }

    fn result_lanes(&self) -> usize {
        16
    }

    fn cycles(&self) -> Costs {
        Costs { input: 1.5, weights: 1.2, multiply: 2.0 }
    }

    fn code_bytes(&self) -> Costs {
        Costs { input: 8.0, weights: 4.0, multiply: 8.0 }
    }
}
