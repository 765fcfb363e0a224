//! Maps a core's features to an instruction set and its registers.

use tinsmith_target::{Architecture, Core};

use super::helium::Helium;
use super::neon::Neon;
use super::neon32::Neon32;
use super::portable::ScalarIsa;
use super::portable_tile::PortableTile;
use super::riscv::Rv32im;
use super::rvv::Rvv;
use super::thumb::{Thumb1, Thumb2};
use super::x86::X86;
use super::xtensa::Xtensa;
use super::{Isa, Profile, Tile, TileShape, Traversal, swar};
use crate::Forced;
use crate::costs::Costs;
use crate::filter::Filter;
use crate::fixed::{FixedPoint, Portable};
use crate::schedule::Scheduler;

/// A core as the kernels see it, and whether its code should be small rather than fast.
pub struct Machine {
    pub isa: Box<dyn Isa>,
    pub profile: Profile,
    pub arithmetic: Arithmetic,
    pub scheduler: Option<Scheduler>,
    pub costs: Costs,
    pub forced: Option<Forced>,
    /// The most cycles of one use of a tile whose loops are in assembly.
    longest_tile: f64,
    pub pointer_bytes: usize,
    instruction_cache: usize,
    compact: bool,
}

/// The registers that a portable tile can fill.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    /// The number of 32-bit lanes in a register.
    pub lanes: usize,
    pub count: usize,
    /// Whether a multiply can take one operand from a scalar register, which is not among these.
    pub takes_scalars: bool,
}

impl Registers {
    fn scalar(count: usize) -> Self {
        Self { lanes: 1, count, takes_scalars: false }
    }

    fn vector(count: usize, takes_scalars: bool) -> Self {
        Self { lanes: 4, count, takes_scalars }
    }
}

/// The registers and instructions that a core has for products of floats and of wide integers.
#[derive(Clone, Copy, Debug)]
pub struct Arithmetic {
    pub has_fpu: bool,
    /// Whether it has instructions to divide scalar floats, and to take their square roots.
    pub divides_floats: bool,
    /// Whether it has a fused multiply-add that beats a multiply and an add. A scalar Cortex-M's does not.
    pub fuses_floats: bool,
    /// Whether one scalar instruction gives the rounded high half of a product, as Arm's `smmulr` does.
    pub rounds_high_products: bool,
    /// Whether a load is faster straight after another, and runs beside nothing else, as on a Cortex-M4.
    pub overlaps_loads: bool,
    /// Whether it can multiply either half of a word, and load a word from any address.
    pub multiplies_halfwords: bool,
    pub floats: Registers,
    pub integers: Registers,
    /// The registers for sums that need 64 bits.
    pub long_integers: Registers,
}

impl Arithmetic {
    /// `general` counts the integer registers that are left after the pointers, the counters and a temporary.
    fn new(general: usize, has_fpu: bool, vectors: Option<Registers>) -> Self {
        // Without an FPU each product is a library call, which preserves few registers.
        let scalar_floats = Registers::scalar(if has_fpu { 30 } else { 5 });
        Self {
            has_fpu,
            divides_floats: has_fpu,
            fuses_floats: has_fpu,
            rounds_high_products: false,
            overlaps_loads: false,
            multiplies_halfwords: false,
            floats: vectors.filter(|_| has_fpu).unwrap_or(scalar_floats),
            integers: vectors.unwrap_or(Registers::scalar(general)),
            long_integers: Registers::scalar(general * 2 / 3),
        }
    }
}

impl Machine {
    pub fn new(core: &Core, compact: bool) -> Self {
        let (isa, arithmetic) = match core.architecture {
            Architecture::Thumb | Architecture::Arm => arm(core),
            Architecture::AArch64 => aarch64(core),
            Architecture::RiscV32 | Architecture::RiscV64 => riscv(core),
            Architecture::X86_64 => x86(core),
            Architecture::Xtensa => xtensa(),
        };
        let mut profile = isa.profile();
        // The portable tile loads whole vectors even where the int8 tiles must be scalar.
        profile.over_read = profile.over_read.max(4 * (arithmetic.integers.lanes - 1));
        let (pointer_bytes, instruction_cache) = (core.architecture.pointer_bytes(), core.instruction_cache);
        let (mut scheduler, costs) = (Scheduler::new(core.pipeline), Costs::new(core, profile.lanes > 1));
        if has_neon32(core) {
            scheduler = scheduler.map(|scheduler| scheduler.with_vector_registers(16));
        }
        Self {
            profile,
            isa,
            arithmetic,
            scheduler,
            costs,
            forced: None,
            longest_tile: f64::INFINITY,
            pointer_bytes,
            instruction_cache,
            compact,
        }
    }

    pub fn forcing(self, forced: Option<Forced>) -> Self {
        Self { forced, ..self }
    }

    pub fn with_longest_tile(self, cycles: f64) -> Self {
        Self { longest_tile: cycles, ..self }
    }

    /// Whether one use of a filter's tuned tiles may be too long a piece of a step.
    pub fn tiles_outlast_a_step(&self, filter: &Filter) -> bool {
        let is_too_long = |tile: &dyn Tile| {
            let TileShape { pixels, channels, depth_step, .. } = tile.shape();
            let cycles = tile.step_cycles(pixels, tile.width(channels)) * filter.depth().div_ceil(depth_step) as f64;
            tile.traversal() == Traversal::Im2col && cycles > self.longest_tile
        };
        self.longest_tile.is_finite()
            && self.isa.loops_in_assembly()
            && self.tiles(filter).iter().any(|tile| is_too_long(&**tile))
    }

    /// The tiles that can compute a filter, of which the cost model picks one. They all have the same traversal.
    pub fn tiles(&self, filter: &Filter) -> Vec<Box<dyn Tile>> {
        let mut tiles = self.isa.tiles(filter).unwrap_or_else(|| self.portable_tiles(filter));
        let loops = self.isa.swar_loops().filter(|_| !self.saves_flash());
        tiles.extend(loops.into_iter().flat_map(|loops| swar::tiles(loops, filter)));
        tiles
    }

    /// The tiles that can compute any filter with constant weights.
    pub fn portable_tiles(&self, filter: &Filter) -> Vec<Box<dyn Tile>> {
        PortableTile::all(self, filter)
    }

    /// The fixed-point steps for values of this many lanes. A vector unit's overrides do not apply to scalars.
    pub fn fixed_point(&self, lanes: usize) -> &dyn FixedPoint {
        if lanes == 1 && self.profile.lanes > 1 { &Portable } else { &*self.isa }
    }

    /// Roughly, the bytes of weights that stay in a cache while a layer passes over them again and again. A
    /// microcontroller reads them from flash each time.
    pub fn data_cache(&self) -> Option<usize> {
        (self.pointer_bytes > 4).then_some(256 << 10)
    }

    pub fn saves_flash(&self) -> bool {
        self.compact
    }

    /// The unroll factor for a loop: `wanted`, or 1 when optimising for size.
    pub fn unroll(&self, wanted: usize) -> usize {
        if self.saves_flash() { 1 } else { wanted }
    }

    /// Scales a budget for each KiB of instruction cache to this core's cache. The kernels rely on a target's cache
    /// being at least 256 bytes.
    pub fn cache_budget(&self, per_kib: usize) -> usize {
        per_kib * self.instruction_cache / 1024
    }
}

fn has_neon32(core: &Core) -> bool {
    core.architecture.is_arm32() && core.has("neon") && !core.has("strict-align")
}

fn arm(core: &Core) -> (Box<dyn Isa>, Arithmetic) {
    if has_neon32(core) {
        let arithmetic = Arithmetic::new(9, true, Some(Registers::vector(15, false)));
        return (
            Box::new(Neon32),
            Arithmetic { fuses_floats: core.has("vfp4"), rounds_high_products: true, ..arithmetic },
        );
    }
    let (is_thumb, unaligned) = (core.architecture == Architecture::Thumb, !core.has("strict-align"));
    let has_helium = core.has("mve") && unaligned;
    // The Thumb tiles need every register, and instructions that were added in Armv6.
    let takes_tiles = is_thumb && core.has("v6") && !core.features.iter().any(|name| name.starts_with("reserve-"));
    let isa: Box<dyn Isa> = if !takes_tiles {
        Box::new(ScalarIsa::SIXTEEN_REGISTERS)
    } else if has_helium {
        Box::new(Helium)
    } else if core.has("thumb2") {
        Box::new(Thumb2 { dsp: core.has("dsp") && unaligned, unaligned })
    } else {
        Box::new(Thumb1)
    };
    if is_thumb && !core.has("thumb2") {
        return (isa, Arithmetic::new(5, false, None));
    }
    let (has_fpu, vectors) = (core.has("vfp2sp"), has_helium.then(|| Registers::vector(8, true)));
    // Helium may have integer vectors only.
    let floats = Arithmetic::new(9, has_fpu, vectors.filter(|_| core.has("mve.fp"))).floats;
    let arithmetic = Arithmetic {
        floats,
        fuses_floats: floats.lanes > 1,
        rounds_high_products: core.has("dsp") && core.has("v6"),
        // The cores with short, single-issue pipelines are those with no branch predictor.
        overlaps_loads: takes_tiles && core.has("no-branch-predictor") && !core.has("v8.1m.main"),
        multiplies_halfwords: core.has("dsp") && unaligned,
        ..Arithmetic::new(9, has_fpu, vectors)
    };
    (isa, arithmetic)
}

fn aarch64(core: &Core) -> (Box<dyn Isa>, Arithmetic) {
    let has_neon = core.has("neon") && !core.has("strict-align");
    let isa: Box<dyn Isa> = if has_neon {
        Box::new(Neon { dot_product: core.has("dotprod"), matrix_multiply: core.has("i8mm") })
    } else {
        Box::new(ScalarIsa::THIRTY_TWO_REGISTERS)
    };
    (isa, Arithmetic::new(22, core.has("fp-armv8"), has_neon.then(|| Registers::vector(31, false))))
}

fn riscv(core: &Core) -> (Box<dyn Isa>, Arithmetic) {
    let isa: Box<dyn Isa> = match core.architecture {
        _ if core.has("v") => Box::new(Rvv),
        _ if core.has("e") => Box::new(ScalarIsa::SIXTEEN_REGISTERS),
        Architecture::RiscV32 if !core.has("zbb") => Box::new(Rv32im),
        _ => Box::new(ScalarIsa::THIRTY_TWO_REGISTERS),
    };
    let general = if core.has("e") { 8 } else { 20 };
    (isa, Arithmetic::new(general, core.has("f"), core.has("v").then(|| Registers::vector(30, true))))
}

fn x86(core: &Core) -> (Box<dyn Isa>, Arithmetic) {
    let (lanes, count, vnni) = match ["avx512bw", "avx512vl"].iter().all(|name| core.has(name)) {
        true => (16, 31, core.has("avx512vnni")),
        false if core.has("avx2") => (8, 15, core.has("avxvnni")),
        false => (4, 15, false),
    };
    let isa: Box<dyn Isa> =
        if core.has("sse2") { Box::new(X86 { lanes, vnni }) } else { Box::new(ScalarIsa::SIXTEEN_REGISTERS) };
    // With AVX an input is broadcast as it is loaded, into the register that `count` leaves out.
    let vectors = Registers { lanes, count, takes_scalars: lanes > 4 };
    (isa, Arithmetic { fuses_floats: core.has("fma"), ..Arithmetic::new(9, true, Some(vectors)) })
}

/// The backend has refused any core that lacks an option of the ESP32's.
fn xtensa() -> (Box<dyn Isa>, Arithmetic) {
    (
        Box::new(Xtensa),
        Arithmetic { divides_floats: false, floats: Registers::scalar(15), ..Arithmetic::new(9, true, None) },
    )
}

#[cfg(test)]
mod tests {
    use super::{Architecture, Core, Machine};

    #[test]
    fn a_vector_of_one_float_has_room_beside_scalar_tiles() {
        let features = ["v6", "thumb2", "vfp2sp", "mve", "mve.fp", "reserve-r9"].map(str::to_owned).into();
        let machine = Machine::new(&Core::new(Architecture::Thumb, features), false);
        assert_eq!((machine.profile.lanes, machine.arithmetic.floats.lanes), (1, 4));
        assert!(machine.profile.over_read >= 12);
    }
}
