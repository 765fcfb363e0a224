//! The numbers of a wide convolution: how its operands become factors, and its sums results.

use tinsmith_graph::formula::BinaryOp;
use tinsmith_graph::{Element, Finish, Multiplier, Quantization, Rescale, Rounding, Tensor, TensorType};
use tinsmith_loops::{Builder, Expr, Type};
use tinsmith_reference::fixed;

use crate::isa::{Machine, Registers};
use crate::kernels::formula::operations::{float_binary, rounding_shift, stored_type};

pub struct WideFilter {
    pub input: TensorType,
    pub weights: Tensor,
    output: TensorType,
    finish: Finish,
    /// What the products are summed in.
    pub sum: Type,
    /// The bias, then whatever else each output channel has.
    columns: Vec<Tensor>,
}

impl WideFilter {
    pub fn new(input: &TensorType, weights: Tensor, bias: Tensor, finish: &Finish, output: &TensorType) -> Self {
        let needs_long_sums = bias.ty.element == Element::I64 && !fits_in_32_bits(input, &weights);
        let sum = match input.element {
            Element::F32 => Type::F32,
            _ if needs_long_sums => Type::I64,
            _ => Type::I32,
        };
        let column = |element| TensorType::plain(element, bias.ty.shape.clone());
        let parameters = match (finish, &weights.ty.quantization) {
            (Finish::Rescale(Rescale { multipliers, rounding, .. }), _) => {
                let mantissa =
                    |&m: &Multiplier| if *rounding == Rounding::Wide { fixed::short_mantissa(m) } else { m.mantissa };
                let exponents = multipliers.iter().map(|multiplier| multiplier.exponent);
                let mantissas = Tensor::from_integers(column(Element::I32), multipliers.iter().map(mantissa));
                vec![mantissas, Tensor::from_integers(column(Element::I32), exponents)]
            }
            (Finish::Float { .. }, Some(Quantization::PerAxis { scales, .. })) => {
                vec![Tensor::from_floats(column(Element::F32), scales.iter().copied())]
            }
            _ => Vec::new(),
        };
        let columns = [vec![bias], parameters].concat();
        Self { input: input.clone(), weights, output: output.clone(), finish: finish.clone(), sum, columns }
    }

    pub fn registers(&self, machine: &Machine) -> Registers {
        match self.sum {
            Type::F32 => machine.arithmetic.floats,
            Type::I64 => machine.arithmetic.long_integers,
            _ => machine.arithmetic.integers,
        }
    }

    /// The bytes of the columns, for a block of `width` channels.
    pub fn columns_bytes(&self, width: usize) -> usize {
        self.columns.iter().map(|column| width * column.ty.element.bytes()).sum()
    }

    /// Appends a block: its columns, then for each weight of a filter, that weight of each channel.
    pub fn pack(&self, channels: std::ops::Range<usize>, width: usize, bytes: &mut Vec<u8>) {
        for tensor in self.columns.iter().chain([&self.weights]) {
            let (size, depth) = (tensor.ty.element.bytes(), tensor.ty.element_count() / tensor.ty.shape[0]);
            for at in 0..depth {
                let end = bytes.len() + width * size;
                channels
                    .clone()
                    .for_each(|channel| bytes.extend(&tensor.data[(channel * depth + at) * size..][..size]));
                bytes.resize(end, 0);
            }
        }
        bytes.resize(bytes.len().next_multiple_of(4), 0);
    }

    /// Loads an input's or a weight's lanes as a factor.
    pub fn factor(&self, ty: &TensorType, address: Expr, lanes: usize) -> Expr {
        let stored = address.load(stored_type(ty.element).with_lanes(lanes));
        match (ty.element, self.sum) {
            (Element::F32, _) => stored,
            (_, Type::F32) => stored.to(Type::I32).to_float(true),
            _ => stored.to(Type::I32) - ty.zero_point(),
        }
    }

    pub fn multiply_add(&self, machine: &Machine, sum: &Expr, input: &Expr, weights: &Expr) -> Expr {
        let input = input.splat(weights.ty().lanes);
        match self.sum {
            Type::F32 if machine.arithmetic.fuses_floats => weights.fused_mul_add(&input, sum),
            Type::F32 => weights * input + sum,
            _ => sum + input.to(self.sum) * weights.to(self.sum),
        }
    }

    /// Some lanes of each column, from the block of `width` channels at `block`.
    pub fn columns(&self, block: &Expr, width: usize, first: usize, lanes: usize) -> Vec<Expr> {
        let mut start = 0;
        let load = |column: &Tensor| {
            let size = column.ty.element.bytes();
            start += width * size;
            block.at(start - (width - first) * size).load_aligned(stored_type(column.ty.element).with_lanes(lanes), 4)
        };
        self.columns.iter().map(load).collect()
    }

    /// Whether a sum starts from the bias, and not from 0.
    fn starts_with_bias(&self) -> bool {
        stored_type(self.columns[0].ty.element) == self.sum && (self.sum != Type::F32 || self.columns.len() == 1)
    }

    pub fn first_sum(&self, columns: &[Expr]) -> Expr {
        let lanes = columns[0].ty().lanes;
        match self.sum {
            _ if self.starts_with_bias() => columns[0].clone(),
            Type::F32 => Expr::float(0.0).splat(lanes),
            ty => Expr::int(ty.with_lanes(lanes), 0),
        }
    }

    /// A finished sum, as it is stored.
    pub fn result(&self, b: &mut Builder, sum: Expr, columns: &[Expr]) -> Expr {
        let sum = match self.sum {
            _ if self.starts_with_bias() => sum,
            Type::F32 => sum * &columns[1] + &columns[0],
            _ => sum.to(Type::I64) + &columns[0],
        };
        let sum = b.bind("sum", sum);
        match &self.finish {
            Finish::Accumulator => sum,
            Finish::Float { min, max } => {
                let bounds =
                    [(BinaryOp::Max, *min), (BinaryOp::Min, *max)].into_iter().filter(|bound| bound.1.is_finite());
                bounds.fold(sum, |sum, (op, bound)| {
                    let limit = Expr::float(bound).splat(sum.ty().lanes);
                    // Taking the bound on a tie costs the same, and turns -0 into +0.
                    if op == BinaryOp::Max && bound.to_bits() == 0 {
                        float_binary(BinaryOp::AtMost, &sum, &limit).select(&limit, &sum)
                    } else {
                        float_binary(op, &sum, &limit)
                    }
                })
            }
            Finish::Rescale(Rescale { rounding, clamp, .. }) => {
                let rescaled = rescale(&sum, &columns[1], &columns[2], *rounding) + self.output.zero_point();
                rescaled.max(clamp.min).min(clamp.max).to(stored_type(self.output.element))
            }
        }
    }
}

/// Whether the products of every filter, whatever the input, sum to less than 2^31 in magnitude.
fn fits_in_32_bits(input: &TensorType, weights: &Tensor) -> bool {
    let magnitudes: Vec<i64> =
        weights.integers().map(|weight| (weight - i64::from(weights.ty.zero_point())).abs()).collect();
    let largest_input = (1 << 15) + i64::from(input.zero_point()).abs();
    magnitudes
        .chunks(magnitudes.len() / weights.ty.shape[0])
        .all(|row| row.iter().sum::<i64>() * largest_input < 1 << 31)
}

/// As [`fixed::rescale`].
fn rescale(sum: &Expr, mantissa: &Expr, exponent: &Expr, rounding: Rounding) -> Expr {
    let product = |factor: &Expr| factor.to(Type::I64) * mantissa.to(Type::I64);
    let below = |bits: i64| (Expr::int(exponent.ty(), bits) - exponent).to(Type::I64);
    let half = |shift: &Expr| Expr::int(shift.ty(), 1) << (shift - 1);
    match rounding {
        Rounding::Twice => {
            let high = ((product(&(sum << exponent.max(0))) + (1 << 30)) >> 31).to(Type::I32);
            rounding_shift(&high, &(Expr::int(exponent.ty(), 0) - exponent.min(0)))
        }
        Rounding::Wide => ((product(sum) + half(&below(15))) >> below(15)).to(Type::I32),
        Rounding::Once => {
            let (product, shift) = (product(sum), below(31));
            ((&product + half(&shift) - 1 + ((&product >> &shift) & 1)) >> shift)
                .max(-1 << 30)
                .min(1 << 30)
                .to(Type::I32)
        }
    }
}
