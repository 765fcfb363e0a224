//! The loops of the [SWAR tiles](crate::isa::swar) for Thumb cores without the DSP extension. Each uses every register.

use tinsmith_loops::{Builder, Expr};

use super::assembler::{Assembler, lines};
use crate::isa::Job;
use crate::isa::swar::{HALF_RANGE, Loops, ODD_BYTES, PAIR_GROUP, SplitSum};

/// Roughly, the bytes of code around a loop that start and finish its four sums.
const THUMB1_EPILOGUE_BYTES: usize = 340;
const THUMB2_EPILOGUE_BYTES: usize = 200;

/// One loop. `r7` points to the block. The first sum is in `r8` and `r9`, and the second in `r10` and `r11`.
struct Loop<'a> {
    is_thumb1: bool,
    /// The register that points to the inputs, its first value, and the bytes of inputs at each depth position.
    inputs: (&'static str, &'a Expr, usize),
    /// A register that holds a literal throughout.
    literal: Option<(&'static str, i32)>,
    /// It reads the biases.
    start: &'a str,
    group: String,
    /// The number of depth positions in a group.
    depth: usize,
    /// It goes through the block's corrections. `r1` is then one position before the inputs. With it comes the most
    /// entries in a block.
    corrections: Option<(String, usize)>,
}

impl Loop<'_> {
    fn emit(self, b: &mut Builder, job: &Job) -> Vec<[SplitSum; 2]> {
        let (mut assembler, (pointer, inputs, input_bytes)) =
            (if self.is_thumb1 { Assembler::thumb1() } else { Assembler::default() }, self.inputs);
        assembler.in_out("{r7}", job.constants);
        assembler.consume(b, &format!("{{{pointer}}}"), inputs.clone());
        let sums = [(); 2].map(|()| SplitSum::declare(b));
        for (register, var) in
            ["{r8}", "{r9}", "{r10}", "{r11}"].into_iter().zip(sums.iter().flat_map(|sum| [sum.both, sum.high]))
        {
            assembler.output(register, var);
        }
        match self.literal {
            // Thumb-1 closes a long loop with `bl`, which overwrites `lr`. LLVM would still set a mere input only once,
            // before that loop.
            Some(("lr", literal)) if self.is_thumb1 => drop(assembler.consume(b, "{lr}", literal.into())),
            Some((register, literal)) => drop(assembler.input(&format!("{{{register}}}"), literal.into())),
            None => {}
        }
        let is_free = |register: &&str| *register != pointer && self.literal.is_none_or(|held| held.0 != *register);
        assembler.clobber(["r0", "r1", "r2", "r3", "r4", "r5", "r6", "r12", "lr"].into_iter().filter(is_free));

        let (epilogue, line) = if self.is_thumb1 { (THUMB1_EPILOGUE_BYTES, 2) } else { (THUMB2_EPILOGUE_BYTES, 4) };
        let group = lines(&self.group);
        let room = job.code_budget.saturating_sub(epilogue) / (line * group.len());
        assembler.extend(lines(self.start));
        assembler.repeat(&group, job.depth / self.depth, room, |assembler| {
            let end = assembler.on_stack(inputs.at(job.depth * input_bytes));
            vec![format!("ldr r0, {end}"), format!("cmp {pointer}, r0")]
        });
        if let Some((corrections, most)) = self.corrections {
            let before = assembler.on_stack(inputs.at(-input_bytes.cast_signed()));
            assembler.extend([format!("ldr r1, {before}")]);
            assembler.looping(most, |assembler| assembler.extend(lines(&corrections)));
        }
        assembler.finish(b);
        vec![sums]
    }
}

/// The registers of the two sums.
const SUMS: [[&str; 2]; 2] = [["r8", "r9"], ["r10", "r11"]];

pub struct Thumb2Loops;

impl Thumb2Loops {
    /// Adds the group in `r4` to a sum.
    fn add_group([both, high]: [&str; 2]) -> String {
        format!("add {both}, r4; add r4, r4, #{HALF_RANGE}; add {high}, {high}, r4, asr #16;")
    }
}

impl Loops for Thumb2Loops {
    fn pair_pixels(&self) -> &'static [usize] {
        &[2]
    }

    fn pair_cycles(&self, _: usize) -> f64 {
        35.0
    }

    /// `r0` to `r3` hold the inputs. The first weight's register takes the group.
    fn pixel_pairs(&self, b: &mut Builder, job: &Job, most_corrections: Option<usize>) -> Vec<[SplitSum; 2]> {
        let start = "ldr r9, [r7], #4; ldr r11, [r7], #4; add r8, r9, r9, lsl #16; add r10, r11, r11, lsl #16";
        let inputs = "ldr r0, [r12], #4; ldr r1, [r12], #4; ldr r2, [r12], #4; ldr r3, [r12], #4;";
        let products = "ldrsb r4, [r7], #1; ldrsb r5, [r7], #1; ldrsb r6, [r7], #1; ldrsb lr, [r7], #1;
                        mul r4, r0, r4; mla r4, r1, r5, r4; mla r4, r2, r6, r4; mla r4, r3, lr, r4;";
        let [first, second] = SUMS.map(Self::add_group);
        let group = format!("{inputs} {products} {first} {products} {second}");
        let corrections = format!(
            "ldrh r2, [r7], #4; cbz r2, 5f;
             4: ldrsb r4, [r7, #-2]; ldrsb r5, [r7, #-1]; ldr r0, [r1, r2, lsl #2]; ldrh r2, [r7], #4;
             mul r4, r0, r4; {first} mul r4, r0, r5; {second} cmp r2, #0; bne 4b; 5:"
        );
        let (inputs, corrections) = (("r12", &job.scratch, 4), Some(corrections).zip(most_corrections));
        Loop { is_thumb1: false, inputs, literal: None, start, group, depth: PAIR_GROUP, corrections }.emit(b, job)
    }

    fn quads(&self) -> usize {
        1
    }

    fn quad_cycles(&self, group: usize, _: usize) -> f64 {
        9.0 * group as f64 + 11.0
    }

    /// `r4` sums the whole words, `r5` their odd bytes, and `r6` the inputs.
    fn channel_quads(&self, b: &mut Builder, job: &Job, depth: usize) -> Vec<[SplitSum; 2]> {
        let start = "ldr r8, [r7], #4; ldr r10, [r7], #4; ldr r9, [r7], #4; ldr r11, [r7], #4;
                     add r8, r8, r9, lsl #16; add r10, r10, r11, lsl #16";
        let loads = "ldrsb r0, [r12], #1; ldr r1, [r7], #4; ldrsb r2, [r12], #1; ldr r3, [r7], #4;";
        let first = "mul r4, r0, r1; and r1, lr, r1, lsr #8; mul r5, r0, r1; add r6, r0, r2;";
        let later = "mla r4, r0, r1, r4; and r1, lr, r1, lsr #8; mla r5, r0, r1, r5; add r6, r0; add r6, r2;";
        let second = "mla r4, r2, r3, r4; and r3, lr, r3, lsr #8; mla r5, r2, r3, r5;";
        let (rest, [even, odd]) = ([loads, later, second].concat().repeat(depth / 2 - 1), SUMS.map(Self::add_group));
        let group = format!(
            "{loads} {first} {second} {rest} add r6, r6, r6, lsl #16;
             sub r4, r4, r5, lsl #8; sub r4, r4, r6, lsl #7; {even} sub r4, r5, r6, lsl #7; {odd}"
        );
        let (inputs, literal) = (("r12", &job.inputs, 1), Some(("lr", ODD_BYTES)));
        Loop { is_thumb1: false, inputs, literal, start, group, depth, corrections: None }.emit(b, job)
    }
}

pub struct Thumb1Loops;

impl Thumb1Loops {
    /// Adds a group to a sum. `half_range` is the register that holds [`HALF_RANGE`].
    fn add_group(group: &str, half_range: &str, [both, high]: [&str; 2]) -> String {
        format!("add {both}, {group}; add {group}, {half_range}; asrs {group}, {group}, #16; add {high}, {group};")
    }
}

impl Loops for Thumb1Loops {
    fn pair_pixels(&self) -> &'static [usize] {
        &[2]
    }

    fn pair_cycles(&self, _: usize) -> f64 {
        44.0
    }

    /// `r0` to `r3` hold the inputs, `r4` a word of weights, and `r6` the group.
    fn pixel_pairs(&self, b: &mut Builder, job: &Job, most_corrections: Option<usize>) -> Vec<[SplitSum; 2]> {
        let start = "ldm r7!, {r0, r1}; mov r9, r0; lsls r2, r0, #16; adds r2, r0; mov r8, r2;
                     mov r11, r1; lsls r2, r1, #16; adds r2, r1; mov r10, r2";
        let products =
            "ldm r7!, {r4}; sxtb r6, r4; muls r6, r0, r6; asrs r5, r4, #24; muls r5, r3, r5; adds r6, r5; rev16 r4, r4;
             sxtb r5, r4; muls r5, r1, r5; adds r6, r5; asrs r4, r4, #24; muls r4, r2, r4; adds r6, r4;";
        let [first, second] = SUMS.map(|sum| Self::add_group("r6", "lr", sum));
        let group = format!("mov r4, r12; ldm r4!, {{r0-r3}}; mov r12, r4; {products} {first} {products} {second}");
        let corrections = format!(
            "b 5f; 4: lsrs r5, r5, #14; ldr r0, [r1, r5];
             lsls r6, r4, #8; asrs r6, r6, #24; muls r6, r0, r6; {first} asrs r6, r4, #24; muls r6, r0, r6; {second}
             5: ldm r7!, {{r4}}; lsls r5, r4, #16; bne 4b"
        );
        let (inputs, literal) = (("r12", &job.scratch, 4), Some(("lr", HALF_RANGE)));
        let corrections = Some(corrections).zip(most_corrections);
        Loop { is_thumb1: true, inputs, literal, start, group, depth: PAIR_GROUP, corrections }.emit(b, job)
    }

    fn quads(&self) -> usize {
        1
    }

    fn quad_cycles(&self, group: usize, _: usize) -> f64 {
        12.0 * group as f64 + 18.0
    }

    /// `r3` sums the whole words, `r4` their odd bytes, and `r12` the inputs.
    fn channel_quads(&self, b: &mut Builder, job: &Job, depth: usize) -> Vec<[SplitSum; 2]> {
        let start = "movs r0, #128; lsls r0, r0, #8; mov lr, r0; ldm r7!, {r0-r3};
                     mov r9, r2; lsls r2, r2, #16; adds r0, r2; mov r8, r0;
                     mov r11, r3; lsls r3, r3, #16; adds r1, r3; mov r10, r1";
        let first = "ldrb r0, [r6]; sxtb r0, r0; mov r12, r0; ldm r7!, {r3};
                     lsrs r4, r3, #8; ands r4, r5; muls r4, r0, r4; muls r3, r0, r3;";
        let later = |position: usize| {
            format!(
                "ldrb r0, [r6, #{position}]; sxtb r0, r0; add r12, r0; ldm r7!, {{r1}};
                 lsrs r2, r1, #8; ands r2, r5; muls r2, r0, r2; adds r4, r2; muls r1, r0, r1; adds r3, r1;"
            )
        };
        let (rest, even, odd) = (
            String::from_iter((1..depth).map(later)),
            Self::add_group("r3", "lr", SUMS[0]),
            Self::add_group("r4", "lr", SUMS[1]),
        );
        let group = format!(
            "{first} {rest} adds r6, #{depth}; mov r0, r12; lsls r0, r0, #16; add r0, r12; lsls r0, r0, #7;
             lsls r1, r4, #8; subs r3, r1; subs r3, r0; subs r4, r0; {even} {odd}"
        );
        let (inputs, literal) = (("r6", &job.inputs, 1), Some(("r5", ODD_BYTES)));
        Loop { is_thumb1: true, inputs, literal, start, group, depth, corrections: None }.emit(b, job)
    }
}
