//! Armv6-M and Armv8-M Baseline: eight registers that can do everything, six that can only add, and no long multiply.

use tinsmith_graph::Clamp;
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::assembler::{Assembler, lines};
use super::swar::Thumb1Loops;
use crate::filter::{Filter, Layout, Numbers};
use crate::fixed::{FixedPoint, clamp_to};
use crate::isa::swar::Loops;
use crate::isa::{DepthwiseRegisters, DepthwiseStep, Isa, Job, Panel, Profile, Tile, TileShape, pin};

/// The registers for the sums. The last six are high registers, which `add` accepts but `muls` does not.
const SUMS: [&str; 8] = ["{r6}", "{r7}", "{r8}", "{r9}", "{r10}", "{r11}", "{r12}", "{lr}"];

/// Roughly, the code that requantizes one sum.
const EPILOGUE_BYTES: usize = 56;

pub struct Thumb1;

impl Isa for Thumb1 {
    fn loops_in_assembly(&self) -> bool {
        true
    }

    fn profile(&self) -> Profile {
        Profile {
            requantize_cycles: 22.0,
            depthwise: DepthwiseRegisters { accumulators: 6, weights: 3, inputs: 1 },
            ..Profile::SCALAR
        }
    }

    fn tiles(&self, filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
        (filter.numbers == Numbers::INT8).then(|| vec![Box::new(EightChannels { has_nibbles: filter.is_4_bit }) as _])
    }

    fn swar_loops(&self) -> Option<&'static dyn Loops> {
        Some(&Thumb1Loops)
    }

    /// This is assembly because LLVM keeps no sum in a high register, and `ldrsb` has no immediate offset here.
    fn depthwise_step(&self, b: &mut Builder, step: &DepthwiseStep) {
        const WEIGHTS: [&str; 3] = ["r2", "r3", "r4"];
        let offsets: Vec<isize> = step.each.iter().filter_map(|input| input.offset).collect();
        if offsets.array_windows().any(|[this, next]| next - this > 4 * 255) {
            return step.expand(self, b);
        }
        let mut assembler = Assembler::default();
        let mut reached = offsets.first().copied().unwrap_or(0);
        assembler.clobber(WEIGHTS.into_iter().chain(["r5", "r6", "r7"]));
        let inputs = assembler.input("{r0}", step.inputs.at(reached));
        let weights = assembler.input("{r1}", step.weights.clone());
        let sums: Vec<String> =
            step.sums.iter().zip(&SUMS[2..]).map(|(&sum, name)| assembler.in_out(name, sum)).collect();
        for (index, weight) in WEIGHTS.iter().enumerate().take(step.weight_count) {
            assembler.extend([format!("ldrb {weight}, [{weights}, #{index}]"), format!("sxtb {weight}, {weight}")]);
        }
        assembler.extend(["movs r7, #0".to_owned()]);
        for input in &step.each {
            if let Some(offset) = input.offset {
                assembler
                    .extend((reached..offset).step_by(255).map(|at| format!("adds r7, #{}", (offset - at).min(255))));
                assembler.extend([format!("ldrsb r5, [{inputs}, r7]")]);
                reached = offset;
            } else {
                assembler.extend([format!("movs r5, #{}", step.padding.cast_unsigned()), "sxtb r5, r5".to_owned()]);
            }
            for (index, &(sum, weight)) in input.uses.iter().enumerate() {
                let product = if index + 1 == input.uses.len() { "r5" } else { "r6" };
                assembler.extend((product == "r6").then(|| "mov r6, r5".to_owned()));
                assembler.extend([
                    format!("muls {product}, {}, {product}", WEIGHTS[weight]),
                    format!("add {}, {product}", sums[sum]),
                ]);
            }
        }
        assembler.finish(b);
    }

    fn hold(&self, b: &mut Builder, vars: &[Var]) {
        vars.iter().for_each(|&var| pin(b, "l", &[var]));
    }
}

impl FixedPoint for Thumb1 {
    /// Builds the result from four 16-bit products. LLVM would call libgcc for a full 64-bit product.
    fn multiply_high(&self, b: &mut Builder, value: &Expr, multiplier: &Expr) -> Expr {
        let value = b.bind("value", value);
        let (low, high) = (b.bind("low", &value & 0xFFFF), b.bind("high", &value >> 16));
        let (multiplier_low, multiplier_high) = (multiplier & 0xFFFF, multiplier >> 16);
        let middle = b.bind("middle", &low * &multiplier_high + (&low * &multiplier_low).unsigned_shr(16));
        &high * &multiplier_high + (&middle >> 16) + ((&high * &multiplier_low + (&middle & 0xFFFF)) >> 16)
    }

    fn narrow(&self, b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        if clamp != Clamp::INT8 {
            return clamp_to(value, clamp, Type::I8);
        }
        saturated(b, value, |_, _, _| String::new())
    }

    /// About half of the values skip the multiply. For the others, its two middle terms fit one word together.
    fn rectify(&self, b: &mut Builder, value: &Expr, [multiplier, offset, shift]: [&Expr; 3]) -> Option<Expr> {
        let rescale = |b: &mut Builder, assembler: &mut Assembler, [x, high]: [&str; 2]| {
            let [half, sum] = [(); 2].map(|()| assembler.temporary(b, "l", Type::I32));
            let [multiplier, offset] = [multiplier, offset].map(|each| assembler.input("l", each.clone()));
            let last = match shift.as_int() {
                Some(0) => String::new(),
                Some(bits) => format!("asrs {x}, {x}, #{bits};"),
                None => format!("asrs {x}, {};", assembler.input("l", shift.clone())),
            };
            format!(
                "asrs {high}, {x}, #16; bmi 2f; uxth {x}, {x}; uxth {half}, {multiplier};
                 movs {sum}, {half}; muls {sum}, {x}, {sum}; lsrs {sum}, {sum}, #16;
                 muls {half}, {high}, {half}; adds {sum}, {half}; lsrs {half}, {multiplier}, #16;
                 muls {x}, {half}, {x}; adds {sum}, {x}; lsrs {sum}, {sum}, #16;
                 muls {high}, {half}, {high}; adds {sum}, {high}; adds {x}, {sum}, {offset}; {last}"
            )
        };
        Some(saturated(b, value, rescale))
    }

    fn multiply_wide(&self, word: &Expr, halfword: &Expr) -> Expr {
        let product = |half: Expr| (half * halfword.unsigned_to(Type::I32)).unsigned_to(Type::I64);
        (product(word.unsigned_shr(16)) << 16) + product(word & 0xFFFF)
    }
}

/// Narrows a value to int8, after some steps that are given its register and a spare one. One branch passes a value that
/// a byte holds. Any other reaches label 2, and is replaced by the bound that has its sign.
fn saturated(
    b: &mut Builder,
    value: &Expr,
    steps: impl FnOnce(&mut Builder, &mut Assembler, [&str; 2]) -> String,
) -> Expr {
    let (mut assembler, result) = (Assembler::thumb1(), b.variable("result", value));
    let (x, spare) = (assembler.in_out("l", result), assembler.temporary(b, "l", Type::I32));
    let steps = steps(b, &mut assembler, [&x, &spare]);
    assembler.extend(lines(&format!(
        "{steps} sxtb {spare}, {x}; cmp {spare}, {x}; beq 1f; 2: lsrs {x}, {x}, #31; adds {x}, #127; 1:"
    )));
    assembler.finish(b);
    result.get().to(Type::I8)
}

/// A tile of one pixel by eight channels. `muls` overwrites an operand, so each multiply needs a fresh copy of one.
/// Extracting a weight from a loaded word makes that copy, so a second pixel would gain nothing.
struct EightChannels {
    /// Whether the weights of two channels share a byte.
    has_nibbles: bool,
}

/// Multiplies the weight that `take` puts in `r5` by the input in `r3`, and adds the product to a sum.
fn product(take: &str, sum: &str) -> [String; 3] {
    [take.to_owned(), "muls r5, r3, r5".to_owned(), format!("add {sum}, r5")]
}

fn byte_products(weights: &str, sums: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    for quad in sums.chunks(4) {
        if quad.len() < 4 {
            for (channel, sum) in quad.iter().enumerate() {
                lines.push(format!("ldrb r4, [{weights}, #{channel}]"));
                lines.extend(product("sxtb r5, r4", sum));
            }
            lines.push(format!("adds {weights}, #{}", quad.len()));
            continue;
        }
        lines.push(format!("ldm {weights}!, {{r4}}"));
        lines.extend(product("sxtb r5, r4", &quad[0]));
        lines.extend(product("asrs r5, r4, #24", &quad[3]));
        lines.push("rev16 r4, r4".to_owned());
        lines.extend(product("sxtb r5, r4", &quad[1]));
        lines.extend(product("asrs r5, r4, #24", &quad[2]));
    }
    lines
}

fn nibble_products(weights: &str, sums: &[String]) -> Vec<String> {
    let mut lines = match sums.len() {
        8 => vec![format!("ldm {weights}!, {{r4}}")],
        _ => vec![format!("ldrh r4, [{weights}]"), format!("adds {weights}, #2")],
    };
    for (channel, sum) in sums.iter().enumerate() {
        lines.extend((channel < 7).then(|| format!("lsls r5, r4, #{}", 28 - 4 * channel)));
        lines.extend(product(if channel < 7 { "asrs r5, r5, #28" } else { "asrs r5, r4, #28" }, sum));
    }
    lines
}

impl Tile for EightChannels {
    fn shape(&self) -> TileShape {
        TileShape { pixels: 1, channels: 8, depth_step: 1, panel: Panel::Stored, max_pitch: usize::MAX }
    }

    fn width(&self, channels: usize) -> usize {
        if channels < 3 && !self.has_nibbles { channels } else { channels.next_multiple_of(4) }
    }

    fn step_cycles(&self, _: usize, width: usize) -> f64 {
        (3 + if self.has_nibbles { 1 + 4 * width } else { width / 4 * 15 + width % 4 * 6 }) as f64
    }

    fn layout(&self) -> Layout {
        Layout { nibble_stretch: self.has_nibbles.then_some(1), ..Layout::PLAIN }
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let mut assembler = Assembler::thumb1();
        assembler.clobber(["r3", "r4", "r5"]);
        // The index is negative, relative to the end of the inputs, so it reaches zero when the loop is done.
        let end = assembler.input("{r0}", job.inputs.at(job.depth));
        let weights = assembler.in_out("{r1}", job.constants);
        let index = assembler.consume(b, "{r2}", Expr::from(0) - job.depth);
        let accumulators: Vec<Var> = (0..job.width).map(|_| b.declare("sum", Type::I32)).collect();
        let sums: Vec<String> = accumulators.iter().zip(SUMS).map(|(&sum, name)| assembler.output(name, sum)).collect();
        assembler.extend(sums.iter().flat_map(|sum| [format!("ldm {weights}!, {{r4}}"), format!("mov {sum}, r4")]));

        let mut step = vec![format!("ldrsb r3, [{end}, {index}]")];
        step.extend(if self.has_nibbles { nibble_products } else { byte_products }(&weights, &sums));
        step.push(format!("adds {index}, #1"));
        let room = job.code_budget.saturating_sub(EPILOGUE_BYTES * job.width).max(job.code_budget / 4);
        assembler.repeat(&step, job.depth, room / (2 * step.len()), |_| Vec::new());
        assembler.finish(b);
        vec![accumulators.iter().map(|sum| sum.get()).collect()]
    }
}
