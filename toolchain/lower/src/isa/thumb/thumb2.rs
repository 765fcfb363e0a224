//! Armv7-M and Armv8-M Mainline, and the register plan that their tiles share.

use tinsmith_graph::{Clamp, Element};
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::swar::Thumb2Loops;
use super::{Assembler, dsp};
use crate::filter::{Filter, Layout, Numbers};
use crate::fixed::{FixedPoint, tighten};
use crate::isa::complex::{ComplexUnit, Halfwords};
use crate::isa::swar::Loops;
use crate::isa::{DepthwiseRegisters, Isa, Job, Panel, Profile, Tile, TileShape, pin};

/// The largest immediate offset of a load.
pub const MAX_OFFSET: usize = 4095;

pub struct Thumb2 {
    pub dsp: bool,
    pub unaligned: bool,
}

impl Isa for Thumb2 {
    fn loops_in_assembly(&self) -> bool {
        true
    }

    fn profile(&self) -> Profile {
        Profile {
            unaligned: self.unaligned,
            over_read: if self.dsp { 4 } else { 0 },
            packed_max: self.dsp,
            depthwise: DepthwiseRegisters { accumulators: 6, weights: 3, inputs: 3 },
            ..Profile::SCALAR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        if self.dsp {
            return dsp::tiles(filter);
        }
        let tile = |(pixels, channels)| Box::new(MultiplyAdds { pixels, channels, has_nibbles: filter.is_4_bit }) as _;
        (filter.numbers == Numbers::INT8).then(|| [(2, 4), (1, 8)].map(tile).into())
    }

    fn swar_loops(&self) -> Option<&'static dyn Loops> {
        (!self.dsp).then_some(&Thumb2Loops)
    }

    fn complex_unit(&self, element: Element) -> Option<Box<dyn ComplexUnit>> {
        (self.dsp && element == Element::I16).then(|| Box::new(Halfwords) as _)
    }

    fn hold(&self, b: &mut Builder, vars: &[Var]) {
        pin(b, "r", vars);
    }

    fn widen_swapped(&self, b: &mut Builder, target: Expr, source: Expr, words: usize) {
        dsp::widen_swapped(b, target, source, words);
    }

    /// These saturate, which their callers never need, but unlike the plain ones they set no flags.
    fn add_halfwords(&self, a: &Expr, b: &Expr, subtracts: bool) -> Expr {
        Expr::intrinsic(
            if subtracts { "llvm.arm.qsub16" } else { "llvm.arm.qadd16" },
            Type::I32,
            [a.clone(), b.clone()],
        )
    }

    fn packed_max(&self, b: &mut Builder, word: Var, other: Expr) {
        dsp::packed_max(b, word, other);
    }
}

impl FixedPoint for Thumb2 {
    /// With `dsp`, the rounded high half is one `smmulr`.
    fn small_doubling_multiply_high(&self, _: &mut Builder, value: &Expr, multiplier: &Expr) -> Expr {
        let product = (value << 1).to(Type::I64) * multiplier.to(Type::I64);
        ((product + Expr::int(Type::I64, 1 << 31)) >> 32).to(Type::I32)
    }

    fn narrow(&self, _: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        tighten(Expr::intrinsic("llvm.arm.ssat", Type::I32, [value.clone(), 8.into()]), clamp).to(Type::I8)
    }
}

/// A tile's use of all fourteen registers: two pointers, four temporaries and up to eight sums.
pub struct TileRegisters {
    assembler: Assembler,
    has_biases: bool,
    accumulators: Vec<Vec<Var>>,
    pub inputs: String,
    pub weights: String,
    pub temporaries: [String; 4],
    /// The sums' registers, indexed by pixel and then by channel.
    pub sums: Vec<Vec<String>>,
}

impl TileRegisters {
    pub fn new(b: &mut Builder, job: &Job) -> Self {
        let mut assembler = Assembler::default();
        // The registers are fixed, because LLVM would spill the sums rather than the counters of the outer loops.
        let mut free =
            ["r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr"].into_iter();
        let mut next = || format!("{{{}}}", free.next().expect("a tile has at most eight sums"));
        let inputs = assembler.consume(b, &next(), job.inputs.clone());
        let temporaries = [(); 4].map(|()| assembler.temporary(b, &next(), Type::I32));
        let weights = assembler.in_out(&next(), job.constants);
        let accumulators: Vec<Vec<Var>> =
            (0..job.pixels).map(|_| (0..job.width).map(|_| b.declare("sum", Type::I32)).collect()).collect();
        let sums: Vec<Vec<String>> =
            accumulators.iter().map(|row| row.iter().map(|&sum| assembler.output(&next(), sum)).collect()).collect();
        Self { assembler, has_biases: job.filter.biases.is_some(), accumulators, inputs, weights, temporaries, sums }
    }

    /// Multiplies each pixel's input by a channel's weights, and adds the products to its sums. `names` has the
    /// instruction that adds, and the one that does not.
    ///
    /// The first products add the bias, which is in the first pixel's sum, so that pixel comes last. That is also the
    /// order of the inputs' loads, which lets a core that overlaps them refill one register early.
    pub fn multiply(
        &self,
        names: [&str; 2],
        channel: usize,
        (inputs, weights): (&[String], &str),
        is_first: bool,
    ) -> Vec<String> {
        let line = |(sums, input): (&Vec<String>, &String)| match (&sums[channel], is_first, self.has_biases) {
            (sum, false, _) => format!("{} {sum}, {input}, {weights}, {sum}", names[0]),
            (sum, true, true) => format!("{} {sum}, {input}, {weights}, {}", names[0], self.sums[0][channel]),
            (sum, true, false) => format!("{} {sum}, {input}, {weights}", names[1]),
        };
        self.sums.iter().zip(inputs).rev().map(line).collect()
    }

    /// Loads an input of each pixel into the first temporaries, and advances the input pointer by `bytes`.
    pub fn load_inputs(&self, job: &Job, load: &str, bytes: usize) -> Vec<String> {
        let Self { inputs, temporaries, .. } = self;
        let mut lines: Vec<String> = (1..job.pixels)
            .map(|pixel| format!("{load} {}, [{inputs}, #{}]", temporaries[pixel], pixel * job.pitch))
            .collect();
        lines.push(format!("{load} {}, [{inputs}], #{bytes}", temporaries[0]));
        lines
    }

    /// Emits `count` steps, the first of which is different, and returns the sums. They read `bytes` of each pixel's
    /// inputs in total.
    pub fn run(
        mut self,
        b: &mut Builder,
        job: &Job,
        [first, step]: [Vec<String>; 2],
        count: usize,
        bytes: usize,
    ) -> Vec<Vec<Expr>> {
        let biases =
            self.sums[0].iter().filter(|_| self.has_biases).map(|sum| format!("ldr {sum}, [{}], #4", self.weights));
        let prologue = Vec::from_iter(biases.chain(first));
        // The pixels share the loads of a channel's parameters.
        let epilogue_bytes = (20 + 16 * job.pixels) * job.width;
        let room = job.code_budget.saturating_sub(epilogue_bytes) / (4 * step.len());
        let compare = |assembler: &mut Assembler, steps: usize| {
            let (end, spare) = (assembler.on_stack(job.inputs.at(bytes / count * (1 + steps))), &self.temporaries[0]);
            vec![format!("ldr {spare}, {end}"), format!("cmp {}, {spare}", self.inputs)]
        };
        if let Some(scheduler) = job.machine.scheduler.filter(|scheduler| scheduler.width > 1) {
            self.assembler.repeat_overlapped(&scheduler, [&prologue, &step], (count - 1, room), compare);
        } else {
            self.assembler.extend(prologue);
            self.assembler.repeat(&step, count - 1, room, |assembler| compare(assembler, count - 1));
        }
        self.assembler.finish(b);
        self.accumulators.iter().map(|row| row.iter().map(|sum| sum.get()).collect()).collect()
    }
}

/// One `mla` for each product. A long multiply could do two, but takes up to seven cycles on a Cortex-M3.
struct MultiplyAdds {
    pixels: usize,
    channels: usize,
    /// Whether the weights of two channels share a byte.
    has_nibbles: bool,
}

impl Tile for MultiplyAdds {
    fn shape(&self) -> TileShape {
        let Self { pixels, channels, .. } = *self;
        let max_pitch = if pixels == 1 { usize::MAX } else { MAX_OFFSET };
        TileShape { pixels, channels, depth_step: 1, panel: Panel::Stored, max_pitch }
    }

    fn width(&self, channels: usize) -> usize {
        channels.next_multiple_of(1 + usize::from(self.has_nibbles))
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        let weights = if self.has_nibbles { 2 * width } else { width + width.div_ceil(4 - pixels) };
        (pixels + weights + 2 * pixels * width) as f64
    }

    fn layout(&self) -> Layout {
        Layout { nibble_stretch: self.has_nibbles.then_some(1), ..Layout::PLAIN }
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let registers = TileRegisters::new(b, job);
        let (inputs, rows) = registers.temporaries.split_at(job.pixels);
        let rows = if self.has_nibbles { &rows[..2] } else { rows };
        let load = |weight: &String| format!("ldrsb {weight}, [{}], #1", registers.weights);
        let step = |is_first: bool| {
            let mut step = registers.load_inputs(job, "ldrsb", 1);
            for first in (0..job.width).step_by(rows.len()) {
                let group = || (first..job.width).zip(rows);
                if let (true, [low, high]) = (self.has_nibbles, rows) {
                    step.extend([load(high), format!("sbfx {low}, {high}, #0, #4"), format!("asr {high}, {high}, #4")]);
                } else {
                    // Loads are grouped, since a load that follows another takes one cycle instead of two.
                    step.extend(group().map(|(_, weight)| load(weight)));
                }
                step.extend(group().flat_map(|(channel, weight)| {
                    registers.multiply(["mla", "mul"], channel, (inputs, weight), is_first)
                }));
            }
            step
        };
        let steps = [true, false].map(step);
        registers.run(b, job, steps, job.depth, job.depth)
    }
}
