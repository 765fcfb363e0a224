//! Helium, the M-profile vector extension.

use tinsmith_graph::{Clamp, Element};
use tinsmith_loops::{BinaryOp, Builder, Expr, ExprKind, Type, Var};

use super::complex::{ComplexUnit, Interleaved};
use super::thumb::Assembler;
use super::{Isa, Job, Panel, Profile, Tile, TileShape, pin};
use crate::filter::{Filter, Layout, Numbers, Section};
use crate::fixed::{FixedPoint, clamp_to};

const WORDS: Type = Type::I32.with_lanes(4);
const HALFWORDS: Type = Type::I16.with_lanes(8);
const BYTES: Type = Type::I8.with_lanes(16);

pub struct Helium;

impl Isa for Helium {
    fn profile(&self) -> Profile {
        Profile {
            masks: true,
            gathers: true,
            divides: false,
            prefers_affine: false,
            requantize_cycles: 14.0,
            ..Profile::VECTOR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        let input = [Numbers::INT8, Numbers::INT16].contains(&filter.numbers).then_some(filter.numbers.input)?;
        Some([(2, 4), (1, 8)].map(|(pixels, channels)| Box::new(DotProducts { pixels, channels, input }) as _).into())
    }

    fn gather(&self, base: &Expr, indices: &Expr, bytes: usize, is_signed: bool) -> Expr {
        let [bits, shift, unsigned] = [8 * bytes, bytes.ilog2() as usize, usize::from(!is_signed)].map(Expr::from);
        let operands = [base.clone(), indices.clone(), bits, shift, unsigned];
        let suffix = indices.ty().llvm_suffix();
        Expr::intrinsic(format!("llvm.arm.mve.vldr.gather.offset.{suffix}.p0.{suffix}"), indices.ty(), operands)
    }

    fn complex_unit(&self, element: Element) -> Option<Box<dyn ComplexUnit>> {
        Some(Box::new(Interleaved::new(element)))
    }

    fn hold(&self, b: &mut Builder, vars: &[Var]) {
        pin(b, "w", vars);
    }
}

impl FixedPoint for Helium {
    fn doubling_multiply_high(&self, value: &Expr, multiplier: &Expr) -> Expr {
        Expr::intrinsic("llvm.arm.mve.vqrdmulh.v4i32", WORDS, [value.clone(), multiplier.clone()])
    }

    fn shift_halves_up(&self, value: &Expr, exponent: &Expr) -> Expr {
        if let Some(bits @ 1..) = exponent.as_int().map(|exponent| -exponent as i32) {
            return Expr::intrinsic("llvm.arm.mve.vrshr.imm.v4i32", WORDS, [value.clone(), bits.into(), 0.into()]);
        }
        let [saturate, round, unsigned] = [0, 1, 0].map(Expr::from);
        let operands = [value.clone(), exponent.clone(), saturate, round, unsigned];
        Expr::intrinsic("llvm.arm.mve.vshl.vector.v4i32.v4i32", WORDS, operands)
    }

    /// Two saturating narrows leave each result in its lane's lowest byte, and need no register for the bounds. They can
    /// also shift, by up to 16 bits and then 8.
    fn narrow(&self, b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        if clamp != Clamp::INT8 {
            return clamp_to(value, clamp, Type::I8);
        }
        let (value, shift) = match value.kind() {
            ExprKind::Binary(BinaryOp::Shr, inner, bits) if let Some(bits @ 1..=24) = bits.as_int() => {
                (inner, bits as i32)
            }
            _ => (value, 0),
        };
        let narrow = |ty: Type, wide: &Expr, bits: i32| {
            let types = format!("{}.{}", ty.llvm_suffix(), wide.ty().llvm_suffix());
            // The flags after these are for unsigned numbers and for the top halves.
            let (name, flags) = if bits == 0 { ("vqmovn", vec![]) } else { ("vshrn", vec![bits, 1, 0]) };
            let flags = flags.into_iter().chain([0; 3]).map(Expr::from);
            Expr::intrinsic(
                format!("llvm.arm.mve.{name}.{types}"),
                ty,
                [wide.bits_as(ty), wide.clone()].into_iter().chain(flags),
            )
        };
        let halfwords = b.bind("halfwords", narrow(HALFWORDS, value, shift.min(16)));
        narrow(BYTES, &halfwords, shift - shift.min(16)).bits_as(WORDS).to(Type::I8)
    }
}

/// `vmladava` adds a vector's products to a scalar. Only the eight even registers can take its sums.
struct DotProducts {
    pixels: usize,
    channels: usize,
    /// The inputs' element type, int8 or int16.
    input: Element,
}

impl DotProducts {
    /// The number of inputs in a vector.
    fn step(&self) -> usize {
        16 / self.input.bytes()
    }
}

impl Tile for DotProducts {
    fn shape(&self) -> TileShape {
        let Self { pixels, channels, .. } = *self;
        TileShape { pixels, channels, depth_step: self.step(), panel: Panel::Stored, max_pitch: usize::MAX }
    }

    fn width(&self, channels: usize) -> usize {
        channels
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        // A load overlaps with a multiply, but still costs a cycle.
        (2 * pixels * width + pixels + width) as f64
    }

    /// The biases go after the weights, since they are added last.
    fn layout(&self) -> Layout {
        let sections = &[
            Section::Weights,
            Section::Align(16),
            Section::Biases,
            Section::Align(16),
            Section::Parameters,
            Section::Align(4),
        ];
        Layout { sections, parameter_lanes: 4, ..Layout::in_runs(self.step()) }
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        const EVEN: [&str; 8] = ["r0", "r2", "r4", "r6", "r8", "r10", "r12", "lr"];
        // Lanes past the last channel get whatever their registers held, and are never stored.
        let lanes = job.width.next_multiple_of(4);
        let mut assembler = Assembler::default();
        let sums: Vec<&[&str]> = EVEN.chunks(lanes).take(job.pixels).collect();
        assembler.clobber(sums.concat());
        // A widening load takes its address from a low register.
        let (class, load_weights, load_inputs, bits) =
            if self.input == Element::I8 { ("r", "vldrb.8", "vldrb.8", 8) } else { ("l", "vldrb.s16", "vldrh.16", 16) };
        let weights = assembler.in_out(class, job.constants);
        let pointers: Vec<String> =
            (0..job.pixels).map(|pixel| assembler.consume(b, "r", job.inputs.at(pixel * job.pitch))).collect();
        // The results' registers hold the inputs until the sums are complete.
        let results: Vec<Var> = (0..job.pixels * lanes / 4).map(|_| b.declare("sums", WORDS)).collect();
        let vectors: Vec<String> = results.iter().map(|&result| assembler.output("w", result)).collect();
        let row = assembler.temporary(b, "w", WORDS);

        let step = |multiply: &str| {
            let mut lines = Vec::new();
            for channel in 0..job.width {
                lines.push(format!("{load_weights} {row}, [{weights}], #{}", self.step()));
                for ((sums, inputs), pointer) in sums.iter().zip(&vectors).zip(&pointers) {
                    lines.extend((channel == 0).then(|| format!("{load_inputs} {inputs}, [{pointer}], #16")));
                    lines.push(format!("{multiply}.s{bits} {}, {inputs}, {row}", sums[channel]));
                }
            }
            lines
        };
        assembler.extend(step("vmladav"));
        let (later_step, later_steps) = (step("vmladava"), job.depth / self.step() - 1);
        let room = job.code_budget.saturating_sub(200) / (4 * later_step.len());
        assembler.repeat(&later_step, later_steps, room, |assembler| {
            let end = assembler.input("r", job.inputs.at(job.depth * bits / 8));
            vec![format!("cmp {}, {end}", pointers[0])]
        });
        for (vector, sums) in vectors.iter().zip(sums.concat().chunks(4)) {
            assembler.extend(
                (0..2).map(|at| format!("vmov {vector}[{}], {vector}[{at}], {}, {}", at + 2, sums[at], sums[at + 2])),
            );
        }
        assembler.finish(b);

        let (block, passed) = (self.block(job.filter, job.width), job.width * job.depth);
        let start = job.constants.at(-passed.cast_signed());
        let biases: Vec<Expr> =
            (0..lanes).step_by(4).map(|first| b.bind("bias", block.initial_sums(&start, first..first + 4))).collect();
        b.advance(job.constants, block.advance() - passed);
        let with_biases = |row: &[Var]| row.iter().zip(&biases).map(|(&sums, bias)| sums + bias).collect();
        results.chunks(biases.len()).map(with_biases).collect()
    }
}
