//! The tile for MAC16, whose one instruction multiplies two halfwords, adds the product to the only accumulator, and
//! loads a word for later.
//!
//! A tile is one channel of several pixels. It widens the channel's weights into its scratch, and then takes each
//! pixel's dot product in a hardware loop, at one instruction for each product. A single pixel takes its weights
//! straight from the registers that they are widened in.
//!
//! A mask widens two weights at once, and leaves each at the top of its halfword. The sums are then 256 times too
//! large, or 4,096 times with 4-bit weights, and the accumulator's 40 bits have room for that.
//!
//! QEMU 7.2 may give an old value of `m0` to `m3` to a multiply. That happens if the register was used with its old value
//! since the last branch, or if no load has followed the one that wrote it. `loopnez` counts as a branch, so every run of
//! products has one, even for no iteration, and an iteration uses one value of each register.

use tinsmith_loops::{Builder, Expr, Type};

use crate::filter::{Filter, Layout, Section};
use crate::isa::assembler::Assembler;
use crate::isa::{Job, Panel, Tile, TileShape};

/// The loads of inputs run up to four words past the padding, which is then at most three halfwords.
pub const OVER_READ: usize = 24;

/// A sum of this many products of int8 and 4-bit weights fits the 28 bits that are left for it.
const MAX_NIBBLE_DEPTH: usize = (1 << 17) - 1;

/// With several pixels, the count of a loop over this depth fits a halfword.
const MAX_SHARED_DEPTH: usize = 4 << 16;

/// The words of weights in an iteration of the loop that widens them. A hardware loop holds at most 256 bytes.
const WORDS_PER_ITERATION: usize = 4;

pub fn tiles(filter: &Filter) -> impl Iterator<Item = Box<dyn Tile>> + use<> {
    let weight_bits = if filter.is_4_bit && filter.depth() <= MAX_NIBBLE_DEPTH { 4 } else { 8 };
    let sizes: &[usize] = if filter.depth() <= MAX_SHARED_DEPTH { &[8, 6, 5, 4, 2, 1] } else { &[1] };
    sizes.iter().map(move |&pixels| Box::new(DotProducts { pixels, weight_bits }) as _)
}

struct DotProducts {
    pixels: usize,
    weight_bits: usize,
}

impl DotProducts {
    fn weights_per_word(&self) -> usize {
        32 / self.weight_bits
    }

    /// How far each weight is shifted left in its halfword.
    fn scale_bits(&self) -> usize {
        16 - self.weight_bits
    }

    /// Emits a loop over the block's weights, with `unroll` words in an iteration. `consume` gives the lines that use a register with two of them, and
    /// `next` those that end an iteration. Both are told how many such pairs the iteration has had.
    fn for_each_pair(
        &self,
        b: &mut Builder,
        code: &mut Assembler,
        (job, unroll): (&Job, usize),
        consume: impl Fn(&str, usize) -> Vec<String>,
        next: impl Fn(usize) -> Vec<String>,
    ) {
        let (words, top_bits) = (job.depth / self.weights_per_word(), (0xFFFF << self.scale_bits()) & 0xFFFF);
        let (weights, mask) =
            (code.in_out("r", job.constants), code.input("r", Expr::int(Type::I32, top_bits * 0x1_0001)));
        let [word, pair] = [(); 2].map(|()| code.temporary(b, "r", Type::I32));
        // The shift that brings each pair of the layout to the tops of the halfwords.
        let shifts: &[usize] = if self.weight_bits == 8 { &[8, 0] } else { &[12, 4, 8, 0] };
        let pass = |words: usize| {
            let mut lines = Vec::new();
            for index in 0..words {
                lines.push(format!("l32i {word}, {weights}, {}", 4 * index));
                for (position, shift) in shifts.iter().enumerate() {
                    lines.extend((*shift > 0).then(|| format!("slli {pair}, {word}, {shift}")));
                    lines.push(format!("and {pair}, {}, {mask}", if *shift > 0 { &pair } else { &word }));
                    lines.extend(consume(&pair, index * shifts.len() + position));
                }
            }
            lines.extend(add_constant(&weights, 4 * words.cast_signed()));
            lines
        };
        let body = [pass(unroll), next(unroll * shifts.len())].concat();
        let count = code.input("r", (words / unroll).into());
        repeat(code, (&count, words / unroll), &body);
        code.extend(pass(words % unroll));
    }

    /// The lines that read the accumulator, once `ssai` has set the shift.
    fn read_sum(sum: &str, spare: &str) -> [String; 3] {
        [format!("rsr {sum}, acclo"), format!("rsr {spare}, acchi"), format!("src {sum}, {spare}, {sum}")]
    }

    fn one_pixel(&self, b: &mut Builder, job: &Job) -> Expr {
        let (mut code, sum) = (Assembler::default(), b.variable("sum", 0));
        let (result, inputs) = (code.in_out("r", sum), code.consume(b, "r", job.inputs.at(-4)));
        code.extend([format!("ldinc m0, {inputs}"), format!("ldinc m1, {inputs}")]);
        code.extend([format!("mul.aa.ll {result}, {result}"), format!("ssai {}", self.scale_bits())]);
        // Only a multiply by `m0` or `m1` can load, so those load the inputs of all four pairs of an iteration.
        let multiply = |pair: &str, index: usize| {
            let half = |(at, half): (usize, &str)| match index {
                0 | 1 => format!("mula.da.{half}.ldinc m{}, {inputs}, m{index}, {pair}", (2 * index + at + 2) % 4),
                _ => format!("mula.ad.{half} {pair}, m{index}"),
            };
            ["ll", "hh"].into_iter().enumerate().map(half).collect()
        };
        self.for_each_pair(b, &mut code, (job, 8 / self.weights_per_word()), multiply, |_| Vec::new());
        code.extend(Self::read_sum(&result, &inputs));
        finish(code, b);
        sum.get()
    }

    fn widen_weights(&self, b: &mut Builder, job: &Job) {
        let mut code = Assembler::default();
        let target = code.consume(b, "r", job.scratch.clone());
        let store = |pair: &str, index: usize| vec![format!("s32i {pair}, {target}, {}", 4 * index)];
        let next = |pairs: usize| add_constant(&target, 4 * pairs.cast_signed());
        let unroll = job.machine.unroll(WORDS_PER_ITERATION).min(job.depth / self.weights_per_word());
        self.for_each_pair(b, &mut code, (job, unroll), store, next);
        finish(code, b);
    }

    /// `m0` and `m1` hold inputs, and `m2` and `m3` weights. Each is loaded two or more instructions before its use, so
    /// a pixel's last step already loads the next pixel's first words.
    fn several_pixels(&self, b: &mut Builder, job: &Job) -> Vec<Expr> {
        let (mut code, steps) = (Assembler::default(), job.depth / 4);
        let sums = Vec::from_iter((0..job.pixels).map(|_| b.declare("sum", Type::I32)));
        let results = Vec::from_iter(sums.iter().map(|&sum| code.output("r", sum)));
        // `ldinc` adds 4 to its pointer before it loads.
        let (inputs, start) = (code.consume(b, "r", job.inputs.at(-4)), code.input("r", job.scratch.at(-4)));
        let weights = code.temporary(b, "r", Type::POINTER);
        let count = code.input("r", (steps - 1).into());

        let step = [
            format!("mula.dd.ll.ldinc m3, {weights}, m0, m2"),
            format!("mula.dd.hh.ldinc m0, {inputs}, m0, m2"),
            format!("mula.dd.ll.ldinc m2, {weights}, m1, m3"),
            format!("mula.dd.hh.ldinc m1, {inputs}, m1, m3"),
        ];
        let rewind = format!("mov.n {weights}, {start}");
        code.extend([rewind.clone(), format!("ldinc m0, {inputs}"), format!("ldinc m2, {weights}")]);
        code.extend([format!("ldinc m1, {inputs}"), format!("ssai {}", self.scale_bits())]);
        for (pixel, result) in results.iter().enumerate() {
            // The count's high half is 0, so this clears the accumulator.
            code.extend([format!("mul.aa.hh {count}, {count}")]);
            repeat(&mut code, (&count, steps - 1), &step);
            code.extend([step[0].clone()]);
            if pixel + 1 < job.pixels {
                code.extend(add_constant(&inputs, job.pitch.cast_signed() - 2 * job.depth.cast_signed()));
                code.extend([rewind.clone()]);
            }
            code.extend(step[1..].iter().cloned());
            code.extend(Self::read_sum(result, results.get(pixel + 1).unwrap_or(&weights)));
        }
        finish(code, b);
        sums.into_iter().map(|sum| sum.get()).collect()
    }
}

impl Tile for DotProducts {
    fn shape(&self) -> TileShape {
        let depth_step = self.weights_per_word();
        TileShape { pixels: self.pixels, channels: 1, depth_step, panel: Panel::Halfwords, max_pitch: usize::MAX }
    }

    fn width(&self, channels: usize) -> usize {
        channels
    }

    fn step_cycles(&self, pixels: usize, _: usize) -> f64 {
        let weights = self.weights_per_word() as f64;
        let stores = if pixels > 1 { weights / 2.0 + 0.25 } else { 0.0 };
        0.25 + weights + stores + weights * pixels as f64
    }

    fn block_cycles(&self, pixels: usize, _: usize) -> f64 {
        10.0 + 4.0 * pixels as f64
    }

    fn scratch(&self, pixels: usize) -> (usize, f64) {
        (if pixels > 1 { 2 } else { 0 }, 0.0)
    }

    fn layout(&self) -> Layout {
        let nibble_stretch = (self.weight_bits == 4).then_some(4);
        // A bias that follows the weights needs no register until the products are done.
        let sections = &[Section::Weights, Section::Biases, Section::Parameters, Section::Align(4)];
        Layout { sections, swaps_middle: true, nibble_stretch, ..Layout::in_runs(self.weights_per_word()) }
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let sums = if job.pixels == 1 {
            vec![self.one_pixel(b, job)]
        } else {
            self.widen_weights(b, job);
            self.several_pixels(b, job)
        };
        let block = self.block(job.filter, 1);
        let start = job.constants.at(-block.weight_bytes().cast_signed());
        let bias = b.bind("bias", block.initial_sums(&start, 0..1));
        b.advance(job.constants, block.advance() - block.weight_bytes());
        sums.into_iter().map(|sum| vec![sum + &bias]).collect()
    }
}

/// Emits a hardware loop that runs `body` this many times, which may be none. The register holds that count.
fn repeat(code: &mut Assembler, (register, count): (&str, usize), body: &[String]) {
    code.extend([format!("loopnez {register}, 1f")]);
    code.looping(count, |code| code.extend(body.iter().cloned()));
    code.extend(["1:".to_owned()]);
}

/// The lines that add any constant to a register.
fn add_constant(register: &str, amount: isize) -> Vec<String> {
    let low = amount as i8;
    let mut lines = Vec::from_iter((low != 0).then(|| format!("addi {register}, {register}, {low}")));
    let mut rest = amount - isize::from(low);
    while rest != 0 {
        let part = rest.clamp(-128 << 8, 127 << 8);
        lines.push(format!("addmi {register}, {register}, {part}"));
        rest -= part;
    }
    lines
}

fn finish(mut code: Assembler, b: &mut Builder) {
    code.clobber(["sar"]);
    code.finish(b);
}
