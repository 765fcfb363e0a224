//! Each rule of the in-order models, on a short loop. `tests/bench/test_bench.py` runs such loops on QEMU.

use super::m7::CortexM7;
use super::m55::CortexM55;
use super::riscv::SmallCore;
use super::{Core, tables};
use crate::disassembler::Instruction;

/// Semicolons separate the instructions. One has 16 bits if it starts with `*`, and 32 otherwise.
pub fn assembled(source: &str) -> Vec<Instruction> {
    let instruction = |(at, line): (usize, &str)| match line.trim().strip_prefix('*') {
        Some(line) => Instruction::new(4 * at as u64, 2, line),
        None => Instruction::new(4 * at as u64, 4, line),
    };
    source.split(';').enumerate().map(instruction).collect()
}

/// Checks the cycles of each loop's body, once the loop is running. `jump` closes each loop.
#[track_caller]
fn check(idle: impl Core, jump: &str, loops: &[(&str, f64)]) {
    for (body, expected) in loops {
        let (mut core, code) = (idle.clone(), assembled(&format!("{body}; {jump}")));
        core.run(&code);
        assert_eq!(core.run(&code), *expected, "{body}");
    }
}

#[test]
fn the_tables_charge_what_the_manuals_give() {
    // The jump takes 2 cycles on the M0+, and 3 on the others.
    check(tables::CORTEX_M0PLUS, "b #0", &[("ldr r0, [r1]; ldr r2, [r1]", 6.0), ("ldm r0!, {r1, r2, r3}", 6.0)]);
    check(tables::CORTEX_M3, "b #0", &[("mul r0, r1, r2", 4.0), ("mla r0, r1, r2, r0; umull r0, r1, r2, r3", 10.0)]);
    let loops = [
        ("ldr r0, [r1]; ldrb r2, [r1, r3]; str r2, [r1]", 7.0),
        ("ldrd r0, r1, [r2], #8; ldr r3, [r2]", 8.0),
        ("vpush {d8, d9}; vldr s0, [r0]", 10.0),
        ("it eq; ldreq r0, [r1]; sdiv r0, r0, r1", 13.0),
        ("vfma.f32 s0, s1, s2; vsqrt.f32 s0, s0", 20.0),
    ];
    check(tables::CORTEX_M4, "b #0", &loops);
    check(tables::CORTEX_M4, "pop {r4, pc}", &[("nop", 6.0)]);
}

#[test]
fn the_m7_pairs_instructions_within_its_limits() {
    let loops = [
        // Each body of two instructions takes one cycle if they pair, and the branch another.
        ("sxtb16 r0, r1; smlad r2, r3, r4, r2", 2.0),
        ("ldr r0, [r1]; ldr r2, [r1, #4]", 2.0),
        ("ldr r0, [r1]; ldr r2, [r1, #8]", 3.0),
        ("ldr r0, [r1]; ldr r2, [r3]", 2.5),
        // Three that cannot pair take three cycles, and the branch joins the last.
        ("smlad r2, r3, r4, r2; sxtb16 r0, r1; sxtb16 r5, r1", 3.0),
        ("mul r0, r1, r2; str r3, [r4]; mul r5, r1, r2", 3.0),
        ("ldrd r0, r1, [r2]; ldrd r3, r4, [r2]", 3.0),
        // A multiply waits two cycles for a load, and a float sum three for the last.
        ("ldr r0, [r1]; mul r2, r0, r0", 3.0),
        ("vadd.f32 s0, s0, s1", 3.0),
    ];
    check(CortexM7::default(), "b #0", &loops);
}

#[test]
fn the_m55_overlaps_vector_instructions_in_different_pipes() {
    let loops = [
        ("vldrb.u8 q0, [r1], #16; vmlava.s8 r2, q0, q1", 2.0),
        ("vmlava.s8 r2, q0, q1; vmlava.s8 r4, q0, q2", 4.0),
        ("vldrb.u8 q0, [r1, q1]", 8.0),
        ("vldrw.u32 q0, [r1, q1, uxtw #2]", 2.0),
        ("vqmovnb.s32 q0, q1", 3.0),
        ("*adds r0, #1; *eors r1, r2", 1.0),
        ("*ands r0, r3; *eors r1, r2", 2.0),
    ];
    check(CortexM55::default(), "le lr, #-8", &loops);
    check(CortexM55::default(), "b #0", &[("nop", 4.0)]);
}

#[test]
fn a_small_riscv_core_stalls_for_a_result_that_is_used_at_once() {
    // The branch takes 3 cycles.
    let loops = [
        ("lw a2, 0(a1); add a3, a3, a2", 6.0),
        ("mul a2, a2, s11; addi t6, t6, 1; add a3, a3, a2", 6.0),
        ("lw a2, 0(a1); sw a2, 4(a1)", 6.0),
        ("lw a2, 0(a1); bseti a2, a3, 5", 5.0),
        ("fmadd.s fa0, ft11, fs11, fa0; fsw fa0, 0(a1)", 7.0),
        ("divu a2, a2, a3", 22.0),
        ("vsetvli a2, zero, e16, m2, ta, ma; vle8.v v1, (a1); vwmacc.vx v4, a3, v2", 9.0),
        ("vsetivli zero, 4, e8, mf4, ta, ma; vlse8.v v1, (a1), a2; vmv2r.v v2, v4", 10.0),
    ];
    check(SmallCore::default(), "bnez a0, -8", &loops);
}
