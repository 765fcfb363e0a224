//! Helium, the M-profile vector extension.

use tinsmith_graph::{Clamp, Element};
use tinsmith_loops::{BinaryOp, Builder, Expr, ExprKind, Type, Var};

use super::complex::{ComplexUnit, Interleaved};
use super::thumb::Assembler;
use super::{Isa, Job, Panel, Profile, Tile, TileShape, pin};
use crate::filter::{Filter, Layout, Numbers, Section};
use crate::fixed::{FixedPoint, clamp_to};
use crate::quant::Forms;

const WORDS: Type = Type::I32.with_lanes(4);
const HALFWORDS: Type = Type::I16.with_lanes(8);
const BYTES: Type = Type::I8.with_lanes(16);

/// The largest offset of a vector load, in elements.
const MAX_OFFSET: usize = 127;

pub struct Helium;

impl Isa for Helium {
    fn profile(&self) -> Profile {
        Profile {
            masks: true,
            gathers: true,
            divides: false,
            requantizers: Forms::OneShift,
            requantize_cycles: 14.0,
            ..Profile::VECTOR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        let input = [Numbers::INT8, Numbers::INT16].contains(&filter.numbers).then_some(filter.numbers.input)?;
        let tile =
            |(pixels, channels)| Box::new(DotProducts { pixels, channels, input, has_nibbles: filter.is_4_bit }) as _;
        Some([(2, 4), (1, 8)].map(tile).into())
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
    fn multiply_high(&self, _: &mut Builder, value: &Expr, multiplier: &Expr) -> Expr {
        Expr::intrinsic("llvm.arm.mve.vmulh.v4i32", WORDS, [value.clone(), multiplier.clone(), 0.into()])
    }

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
    /// Whether the weights of two channels share a vector.
    has_nibbles: bool,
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
        channels.next_multiple_of(1 + usize::from(self.has_nibbles))
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        // A load or a shift takes two beats, as a multiply does, and each of the three has its own unit.
        let (loads, shifts) = if self.has_nibbles { (pixels + width / 2, 3 * width / 2) } else { (pixels + width, 0) };
        (2 * (pixels * width).max(loads).max(shifts) + usize::from(pixels > 1) + shifts / 3) as f64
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
        Layout {
            sections,
            parameter_lanes: 4,
            nibble_stretch: self.has_nibbles.then_some(16),
            ..Layout::in_runs(self.step())
        }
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
        let steps = job.depth / self.step();
        // Where an offset reaches all of a pixel's inputs, its pointer needs no copy, and may serve the next pixel too.
        let room = job.code_budget.saturating_sub(200) / (4 * (job.pixels + (1 + job.pixels) * job.width));
        let reach = MAX_OFFSET * self.input.bytes();
        let has_offsets = steps <= room + 1 && 16 * (steps - 1) <= reach;
        let mut pointers: Vec<(String, usize)> = Vec::new();
        for start in (0..job.pixels).map(|pixel| pixel * job.pitch) {
            pointers.push(match pointers.first() {
                Some((first, _)) if has_offsets && start + 16 * (steps - 1) <= reach => (first.clone(), start),
                _ if has_offsets => (assembler.input("r", job.inputs.at(start)), 0),
                _ => (assembler.consume(b, "r", job.inputs.at(start)), 0),
            });
        }
        // The results' registers hold the inputs until the sums are complete.
        let results: Vec<Var> = (0..job.pixels * lanes / 4).map(|_| b.declare("sums", WORDS)).collect();
        let vectors: Vec<String> = results.iter().map(|&result| assembler.output("w", result)).collect();
        let row = assembler.temporary(b, "w", WORDS);

        let odd_row = if self.has_nibbles { assembler.temporary(b, "w", WORDS) } else { row.clone() };

        let step = |index: usize| {
            let (mut lines, multiply) = (Vec::new(), if index == 0 { "vmladav" } else { "vmladava" });
            for channel in 0..job.width {
                let load = format!("{load_weights} {row}, [{weights}], #{}", self.step());
                lines.extend((!self.has_nibbles || channel % 2 == 0).then_some(load));
                if self.has_nibbles && channel % 2 == 0 {
                    lines.extend([format!("vshr.s8 {odd_row}, {row}, #4"), format!("vshl.i8 {row}, {row}, #4")]);
                    lines.push(format!("vshr.s8 {row}, {row}, #4"));
                }
                for ((sums, inputs), (pointer, start)) in sums.iter().zip(&vectors).zip(&pointers) {
                    let address = if has_offsets {
                        format!("[{pointer}, #{}]", start + 16 * index)
                    } else {
                        format!("[{pointer}], #16")
                    };
                    lines.extend((channel == 0).then(|| format!("{load_inputs} {inputs}, {address}")));
                    lines.push(format!(
                        "{multiply}.s{bits} {}, {inputs}, {}",
                        sums[channel],
                        [&row, &odd_row][channel % 2]
                    ));
                }
            }
            lines
        };
        let scheduled = |lines: Vec<String>| job.machine.scheduler.map_or(lines.clone(), |each| each.lines(&lines));
        if steps <= room + 1 {
            assembler.extend(scheduled((0..steps).flat_map(step).collect()));
        } else {
            assembler.extend(scheduled(step(0)));
            assembler.repeat(&scheduled(step(1)), steps - 1, room, |assembler| {
                let end = assembler.input("r", job.inputs.at(16 * steps));
                vec![format!("cmp {}, {end}", pointers[0].0)]
            });
        }
        for (vector, sums) in vectors.iter().zip(sums.concat().chunks(4)) {
            assembler.extend(
                (0..2).map(|at| format!("vmov {vector}[{}], {vector}[{at}], {}, {}", at + 2, sums[at], sums[at + 2])),
            );
        }
        assembler.finish(b);

        let block = self.block(job.filter, job.width);
        let passed = block.weight_bytes();
        let start = job.constants.at(-passed.cast_signed());
        let biases: Vec<Expr> =
            (0..lanes).step_by(4).map(|first| b.bind("bias", block.initial_sums(&start, first..first + 4))).collect();
        b.advance(job.constants, block.advance() - passed);
        let with_biases = |row: &[Var]| row.iter().zip(&biases).map(|(&sums, bias)| sums + bias).collect();
        results.chunks(biases.len()).map(with_biases).collect()
    }
}
