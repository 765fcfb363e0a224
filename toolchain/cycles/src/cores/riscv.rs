//! A small RISC-V core: in order, one instruction in a cycle, and with no branch prediction.
//!
//! Loads, branches, jumps and division follow OpenHW's CV32E40P user manual. The multiplier has two stages, and the FPU
//! three. The vector unit is no real core's: it works through one 128-bit register in a cycle.

use super::scoreboard::{Cycle, Register, Scoreboard};
use super::{Core, is_any, starts_with_any, words};
use crate::disassembler::Instruction;

const TAKEN_BRANCH: Cycle = 2;
const JUMP: Cycle = 1;
/// The CV32E40P takes 3 to 35.
const DIVIDE: Cycle = 19;
const VECTOR_BITS: f64 = 128.0;

const BRANCHES: &str = "beq bne blt bge bgt ble";
const STORES_AND_JUMPS: &str = "sb sh sw sd fsh fsw fsd jr jalr";
const LOADS: &str = "lb lbu lh lhu lw lwu ld flh flw fld";
const DIVISIONS: &str = "div rem fdiv fsqrt";
const FLOAT_ARITHMETIC: &str = "fadd fsub fmul fmadd fmsub fnmadd fnmsub fcvt";

/// These work on one element, or on a mask. So does any whose name ends in `.m` or `.mm`.
const SINGLE_CYCLE_VECTORS: &str = "vmv.x.s vmv.s.x vfmv.f.s vfmv.s.f vlm.v vsm.v";
const ELEMENT_BY_ELEMENT: &str = "vdiv vrem vfdiv vfrdiv vfsqrt vfredosum vfwredosum";
const WITH_A_WIDE_OPERAND: &str = "vw vfw vnsr vnclip vncvt vfncvt";

/// The scalar registers in some operands. Vector registers are not tracked.
fn registers(operands: &str) -> Vec<Register> {
    const FAMILIES: [&str; 6] = ["t", "s", "a", "ft", "fs", "fa"];
    const FAMILY_SIZE: usize = 12;
    const OTHERS: [&str; 4] = ["ra", "sp", "gp", "tp"];
    let index = |word: &str| match word.find(|c: char| c.is_ascii_digit()).map(|at| word.split_at(at)) {
        Some((family, number)) => {
            let family = FAMILIES.iter().position(|&each| each == family)?;
            Some(OTHERS.len() + family * FAMILY_SIZE + number.parse::<usize>().ok()?)
        }
        None => OTHERS.iter().position(|&each| each == word),
    };
    words(operands).filter_map(index).map(|index| Register(index as u8)).collect()
}

fn latency(name: &str) -> Cycle {
    if starts_with_any(name, DIVISIONS) {
        DIVIDE
    } else if starts_with_any(name, FLOAT_ARITHMETIC) {
        3
    } else if is_any(name, LOADS) || name.starts_with("mul") {
        2
    } else {
        1
    }
}

/// A vector load or store, such as `vle8.v` or `vlsseg2e16.v`.
struct VectorAccess {
    /// Whether it is strided or indexed.
    is_scattered: bool,
    fields: f64,
    element_bits: f64,
}

impl VectorAccess {
    fn parse(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("vl").or(name.strip_prefix("vs"))?.strip_suffix(".v")?.trim_end_matches("ff");
        let (kind, bits) = rest.rsplit_once('e')?;
        let (mode, fields) = kind.split_once("seg").unwrap_or((kind, "1"));
        let element_bits = bits.trim_start_matches('i').parse().ok()?;
        Some(Self { is_scattered: !mode.is_empty(), fields: fields.parse().ok()?, element_bits })
    }
}

/// How many registers an instruction such as `vl2r.v` or `vmv4r.v` moves whole.
fn whole_registers(name: &str) -> Option<f64> {
    let rest = ["vl", "vs", "vmv"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    rest.split_once('r')?.0.parse().ok()
}

#[derive(Clone)]
pub struct SmallCore {
    now: Cycle,
    ready: Scoreboard,
    /// SEW, as the last `vsetvli` left it.
    element_bits: f64,
    /// LMUL, the number of registers in a group.
    group: f64,
}

impl Default for SmallCore {
    fn default() -> Self {
        Self { now: 0, ready: Scoreboard::default(), element_bits: 8.0, group: 1.0 }
    }
}

impl SmallCore {
    /// Reads operands such as `a2, zero, e8, mf2, ta, ma`.
    fn set_vector_type(&mut self, operands: &str) {
        let after = |prefix| words(operands).find_map(|word| word.strip_prefix(prefix)?.parse::<u8>().ok());
        let group = after("m").map(f64::from).or(after("mf").map(|parts| 1.0 / f64::from(parts)));
        if let (Some(bits), Some(group)) = (after("e"), group) {
            (self.element_bits, self.group) = (bits.into(), group);
        }
    }

    /// A cycle for each register of the widest operand, or one for each element where they go singly.
    fn vector_cycles(&self, name: &str) -> f64 {
        let elements = self.group * VECTOR_BITS / self.element_bits;
        if let Some(registers) = whole_registers(name) {
            registers
        } else if let Some(VectorAccess { is_scattered, fields, element_bits }) = VectorAccess::parse(name) {
            fields * if is_scattered { elements } else { (elements * element_bits / VECTOR_BITS).ceil() }
        } else if starts_with_any(name, ELEMENT_BY_ELEMENT) {
            elements
        } else if is_any(name, SINGLE_CYCLE_VECTORS) || name.ends_with(".m") || name.ends_with(".mm") {
            1.0
        } else if starts_with_any(name, WITH_A_WIDE_OPERAND) && !starts_with_any(name, "vwred vfwred") {
            2.0 * self.group
        } else {
            self.group
        }
    }

    fn issue(&mut self, Instruction { mnemonic: name, operands, .. }: &Instruction) {
        // Stores and jumps write nothing that can stall.
        let (result, sources) = match operands.split_once(',') {
            _ if is_any(name, STORES_AND_JUMPS) || starts_with_any(name, BRANCHES) => ("", &**operands),
            parts => parts.unwrap_or((operands, "")),
        };
        let start = self.now.max(self.ready.latest(&registers(sources)));
        self.ready.mark(&registers(result), start + latency(name));
        let cycles = if name.starts_with("vset") {
            self.set_vector_type(operands);
            1
        } else if name.starts_with('v') {
            self.vector_cycles(name).ceil() as Cycle
        } else if starts_with_any(name, DIVISIONS) {
            DIVIDE
        } else {
            1
        };
        self.now = start + cycles;
    }
}

impl Core for SmallCore {
    fn run(&mut self, code: &[Instruction]) -> f64 {
        let began = self.now;
        code.iter().for_each(|instruction| self.issue(instruction));
        let branches = code.last().is_some_and(|last| starts_with_any(&last.mnemonic, BRANCHES));
        self.now += if branches { TAKEN_BRANCH } else { JUMP };
        (self.now - began) as f64
    }
}
