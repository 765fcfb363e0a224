//! What a core has for products of floats and of wide integers.

use tinsmith_target::{Architecture, Core};

/// The registers that a tile can fill.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    /// Of 32 bits.
    pub lanes: usize,
    pub count: usize,
    /// Whether a multiply can take one operand from a scalar register, which is not among these.
    pub takes_scalars: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Arithmetic {
    pub has_fpu: bool,
    /// Whether it has a fused multiply-add that beats a multiply and an add. A scalar Cortex-M's does not.
    pub fuses_floats: bool,
    pub floats: Registers,
    pub integers: Registers,
    /// For sums that need 64 bits.
    pub long_integers: Registers,
}

impl Arithmetic {
    pub fn new(core: &Core) -> Self {
        use Architecture::{AArch64, Arm, RiscV32, RiscV64, Thumb, X86_64};
        let scalars = |count| Registers { lanes: 1, count, takes_scalars: false };
        let vectors = |lanes, count, takes_scalars| Some(Registers { lanes, count, takes_scalars });
        let is_aligned = core.has("strict-align");
        // Less the pointers, the counters and a temporary.
        let (general, has_fpu, vector) = match core.architecture {
            Thumb if !core.has("thumb2") => (5, false, None),
            Thumb | Arm => (9, core.has("vfp2sp"), vectors(4, 8, true).filter(|_| core.has("mve") && !is_aligned)),
            AArch64 => (22, core.has("fp-armv8"), vectors(4, 31, false).filter(|_| core.has("neon") && !is_aligned)),
            RiscV32 | RiscV64 => {
                (if core.has("e") { 8 } else { 20 }, core.has("f"), vectors(4, 30, true).filter(|_| core.has("v")))
            }
            X86_64 => (9, true, vectors(4, 15, false)),
        };
        let has_float_vectors = has_fpu && (core.has("mve.fp") || !core.has("mve"));
        // Without an FPU each product is a call, which keeps few registers.
        let floats = vector.filter(|_| has_float_vectors).unwrap_or(scalars(if has_fpu { 30 } else { 5 }));
        let fuses_floats = match core.architecture {
            Thumb | Arm => floats.lanes > 1,
            AArch64 | RiscV32 | RiscV64 => has_fpu,
            X86_64 => core.has("fma"),
        };
        Self {
            has_fpu,
            fuses_floats,
            floats,
            integers: vector.unwrap_or(scalars(general)),
            long_integers: scalars(general * 2 / 3),
        }
    }
}
