//! A filter bank, whose bands differ tenfold in width. Each is summed over only the bins that it has weights for.

use tinsmith_compose::filter_bank::PIECE_LEN;
use tinsmith_graph::{Axis, Element, Tensor, TensorType};
use tinsmith_loops::{Builder, Expr, Type};

use super::{Frame, Kernel, Variant};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

/// Roughly, the cycles of a band's set-up, and of one of its pieces on a scalar core.
const BAND_CYCLES: usize = 14;
const PIECE_CYCLES: usize = 20;

const BIN_BYTES: usize = 4;

pub struct FilterBank {
    bands: Vec<Band>,
    /// The types of a stored weight and of a sum.
    weight: Type,
    sum: Type,
    footprint: Footprint,
}

/// Among the constants, it is its offset in a row, its number of pieces, and their weights.
struct Band {
    start: usize,
    /// The words of a whole number of pieces.
    weights: Vec<i64>,
}

impl Band {
    /// Drops the zeros at both ends, but for those that fill the last piece.
    fn new(start: usize, weights: &[i64], bins: usize) -> Self {
        let first = weights.iter().position(|&weight| weight != 0).unwrap_or(0);
        let last = weights.iter().rposition(|&weight| weight != 0).unwrap_or(0);
        let len = (last + 1 - first).next_multiple_of(PIECE_LEN);
        let own_start = (start + first).min(bins - len);
        let weight = |bin: usize| bin.checked_sub(start).and_then(|tap| weights.get(tap)).copied().unwrap_or(0);
        Self { start: own_start, weights: (own_start..own_start + len).map(weight).collect() }
    }
}

impl FilterBank {
    pub fn new(starts: &[usize], input: &TensorType, weights: &Tensor, output: &TensorType) -> Self {
        let rows = output.element_count() / starts.len();
        let (words, bins) = (Vec::from_iter(weights.words()), input.element_count() / rows);
        let bands = starts.iter().zip(words.chunks(weights.ty.shape[1]));
        let bands = bands.map(|(&start, weights)| Band::new(start, weights, bins)).collect();
        let (weight, sum) = if input.element == Element::F32 { (Type::F32, Type::F32) } else { (Type::I16, Type::I64) };
        let reads = Reads::window(rows, bins * BIN_BYTES, Axis::POINT);
        let footprint = Footprint { images: 1, rows, inputs: vec![reads], output: Writes::rows(output.bytes() / rows) };
        Self { bands, weight, sum, footprint }
    }

    fn lanes(&self, machine: &Machine) -> usize {
        let lanes = if self.sum.is_float() { machine.arithmetic.floats.lanes } else { machine.profile.lanes };
        lanes.min(PIECE_LEN)
    }

    /// Adds the products of a piece to a sum, which for floats has a part in each lane.
    fn add_piece(&self, machine: &Machine, b: &mut Builder, sum: Expr, [bins, weights]: [Expr; 2]) -> Expr {
        let lanes = self.lanes(machine);
        let bin = if self.sum.is_float() { Type::F32 } else { Type::I32 };
        let operands = (0..PIECE_LEN).step_by(lanes).map(|at| {
            [(&bins, bin), (&weights, self.weight)]
                .map(|(first, ty)| first.at(at * ty.bytes()).load(ty.with_lanes(lanes)))
        });
        // Scalar loads are faster in a row, if there are registers for them.
        let is_early = machine.arithmetic.integers.count >= 2 * PIECE_LEN;
        let operands =
            Vec::from_iter(operands.map(|pair| pair.map(|x| if is_early { b.bind("operand", x) } else { x })));
        operands.into_iter().fold(sum, |sum, [bins, weights]| match self.sum {
            Type::F32 if machine.arithmetic.fuses_floats => bins.fused_mul_add(&weights, &sum),
            Type::F32 => sum + bins * weights,
            _ => sum + sum_of_lanes(machine.fixed_point(lanes).multiply_wide(&bins, &weights)),
        })
    }
}

fn sum_of_lanes(vector: Expr) -> Expr {
    match vector.ty() {
        Type { lanes: 1, .. } => vector,
        ty if ty.is_float() => {
            let [low, high] = [0, ty.lanes / 2].map(|first| sum_of_lanes(vector.pick(first..first + ty.lanes / 2)));
            low + high
        }
        ty => Expr::intrinsic(format!("llvm.vector.reduce.add.{}", ty.llvm_suffix()), ty.with_lanes(1), [vector]),
    }
}

impl Kernel for FilterBank {
    fn kind(&self) -> &'static str {
        "filter_bank"
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let cycles = |band: &Band| BAND_CYCLES + band.weights.len() / PIECE_LEN * PIECE_CYCLES / self.lanes(machine);
        vec![Variant::new(step_rows, self.footprint.rows as f64 * self.bands.iter().map(cycles).sum::<usize>() as f64)]
    }

    fn constants(&self, _: Variant) -> Vec<u8> {
        let mut bytes = Vec::new();
        for Band { start, weights } in &self.bands {
            bytes.extend(
                [start * BIN_BYTES, weights.len() / PIECE_LEN].into_iter().flat_map(|n| (n as u32).to_le_bytes()),
            );
            bytes.extend(weights.iter().flat_map(|word| word.to_le_bytes().into_iter().take(self.weight.bytes())));
        }
        bytes
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let machine = frame.machine;
        let zero =
            if self.sum.is_float() { Expr::float(0.0).splat(self.lanes(machine)) } else { Expr::int(self.sum, 0) };
        frame.for_each_row(b, &self.footprint, |b, _| {
            let (table, result) = (b.variable("table", &frame.constants), b.variable("result", frame.output));
            b.sweep(result, self.sum.bytes(), self.bands.len(), |b| {
                let [offset, pieces] = [0, 4].map(|at| b.bind("field", table.at(at).load(Type::I32)));
                let (bins, sum) = (b.variable("bins", frame.inputs[0].at(offset)), b.variable("sum", &zero));
                b.advance(table, 8);
                b.note_bound(&pieces, self.bands.iter().map(|band| band.weights.len() / PIECE_LEN).fold(1, usize::max));
                b.repeat(pieces, |b| {
                    let next = self.add_piece(machine, b, sum.get(), [bins.get(), table.get()]);
                    b.assign(sum, next);
                    b.advance(bins, PIECE_LEN * BIN_BYTES);
                    b.advance(table, PIECE_LEN * self.weight.bytes());
                });
                b.store_aligned(result.get(), sum_of_lanes(sum.get()), 4);
                b.advance(result, self.sum.bytes());
            });
        });
    }
}
