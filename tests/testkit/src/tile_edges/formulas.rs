//! Formulas at the edges of their vectors and of their unrolling, and each way that they rescale an integer.

use tinsmith_graph::Element::{Bool, F32, I8, I16, I32, I64, U8};
use tinsmith_graph::formula::{BinaryOp, Formula, Scalar, Source};
use tinsmith_graph::{Graph, Multiplier, Op, TensorType, ValueId};

use crate::Network;

/// Each leaves another remainder in vectors of 4, 8 and 16 lanes.
const LENGTHS: [usize; 5] = [3, 8, 13, 22, 71];

struct Formulas {
    network: Network,
    outputs: Vec<ValueId>,
}

impl Formulas {
    fn input(&mut self, ty: TensorType) -> Source {
        let id = self.network.typed_input(ty.clone());
        Source::new(id, ty)
    }

    fn add(&mut self, shape: &[usize], element: impl FnOnce(&[Scalar]) -> Scalar) {
        let result = element(&Scalar::indices(shape));
        let ty = TensorType::plain(result.element(), shape);
        let (formula, operands) = Formula::new(&[result], None);
        self.outputs.push(self.network.apply(Op::Formula(formula), &operands, ty));
    }

    /// Reads that are strided or looked up, beside a step that has no vector form.
    fn gathers(&mut self, len: usize, index: usize) {
        let element = [I8, U8, I16, I32, F32][index % 5];
        let (x, positions) =
            (self.input(TensorType::plain(element, [len, 3])), self.input(TensorType::plain(I8, [3, len])));
        self.add(&[3, len], |at| x.read(&[at[1].clone(), at[0].clone()]));
        self.add(&[3, len], |at| {
            let looked_up = x.read(&[positions.read(at).to(I32) >> 2, at[0].clone()]).to(I32);
            let mixed = (0..6).fold(looked_up, |value, round| (value ^ (&at[1] + round)) * 3);
            ((mixed.to(I64) * 1_000_003) >> 9).to(I16)
        });
    }

    fn reductions(&mut self, len: usize, index: usize) {
        let (element, op) =
            [(I8, BinaryOp::Max), (F32, BinaryOp::Min), (I32, BinaryOp::Add), (I16, BinaryOp::Or), (U8, BinaryOp::Min)]
                [index % 5];
        let x = self.input(TensorType::plain(element, [2, 2 * len + 1]));
        let term = |at: &[Scalar], column: &Scalar| x.read(&[at[0].clone(), column.clone()]);
        self.add(&[2], |at| Scalar::of(element, 5).reduce(2 * len + 1, |column, all| all.binary(op, term(at, column))));
        self.add(&[2], |at| {
            Scalar::of(Bool, true).reduce(2 * len, |column, all| all & term(at, column).to(I32).differs_from(column))
        });
    }

    /// In one the loop's counter is a value, and in the other the first of two zeros must win.
    fn awkward_reductions(&mut self) {
        let x = self.input(TensorType::plain(I8, [3, 200]));
        self.add(&[3], |at| {
            let term = |column: &Scalar| x.read(&[at[0].clone(), column.clone()]) ^ column.clamp(-128, 127).to(I8);
            Scalar::of(I8, 0).reduce(200, |column, sum| sum + term(column))
        });
        self.add(&[3], |at| {
            let term = |column: &Scalar| {
                let byte = x.read(&[at[0].clone(), column.clone()]).to(I32);
                (byte.to(F32) * 0.0) * (column & 4).equals(0).select(&Scalar::float(1.0), -1.0)
            };
            Scalar::float(-1.0).reduce(200, |column, max| max.max(term(column))).bits_as(I32)
        });
    }

    /// Small shifts make ties common. The input's width decides how the product is taken.
    fn rescalings(&mut self) {
        let multipliers = [(1 << 30, -1), (0x5555_5555, -2), (0x7fff_8000, -1), (0x2000_8000, -9), (1 << 27, 0)];
        for (element, scale) in [(I8, 1), (I16, 2), (I16, 4099), (I32, 1)] {
            let x = self.input(TensorType::plain(element, [40]));
            self.add(&[40], |at| {
                let x = x.read(at).to(I32) * scale;
                let each = multipliers.map(|(mantissa, exponent)| x.multiplied(Multiplier { mantissa, exponent }));
                let [a, b, c, d, e] = each;
                a ^ (b + 7).max(7) ^ (c - 3).max(-4) ^ (d + 5).clamp(-128, 127).to(I8).to(I32) ^ e
            });
        }
    }

    /// The inputs lie on a grid of 1/128, so some quotients are ties and others just miss.
    fn roundings(&mut self) {
        let x = self.input(TensorType::plain(F32, [131]));
        for divisor in [0.25_f32, 0.031_25, 3.0 / 64.0, 0.1] {
            self.add(&[131], |at| ((x.read(at) / divisor).round_even().clamp(-130, 125).to(I32) + 2).to(I8));
        }
    }

    fn quantized_operators(&mut self, len: usize, index: usize) {
        let network = &mut self.network;
        let (bytes, floats) = (network.input([2, 3, len]), network.typed_input(TensorType::plain(F32, [2, len])));
        let long = network.input([2, 2 * len + 1]);
        self.outputs.extend([
            network.softmax(bytes, [I8, I8, I16][index % 3]),
            network.lookup(bytes, I8),
            network.mean(long, &[1]),
            network.dequantize(bytes),
            network.quantize(floats),
        ]);
    }
}

pub fn formulas() -> Graph {
    let mut all = Formulas { network: Network::new(0), outputs: Vec::new() };
    for (index, len) in LENGTHS.into_iter().enumerate() {
        all.gathers(len, index);
        all.reductions(len, index);
        all.quantized_operators(len, index);
    }
    all.awkward_reductions();
    all.rescalings();
    all.roundings();
    // These have full tables. In the first a probability can round to 0, and in the second the sum can saturate.
    for (shape, element) in [([4, 515], I8), ([1, 4100], I16)] {
        let long = all.network.input(shape);
        all.outputs.push(all.network.softmax(long, element));
    }
    all.network.finish(all.outputs)
}
