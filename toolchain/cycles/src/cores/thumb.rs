//! What a Thumb instruction reads and writes. Its timing is left to each core.

use super::scoreboard::Register;
use super::{is_any, starts_with_any, words};
use crate::disassembler::Instruction;

// The general registers have their own numbers, and the singles follow the flags. The program counter is not tracked.
const SP: Register = Register(13);
const LR: Register = Register(14);
pub const FLAGS: Register = Register(15);
const FIRST_SINGLE: u8 = 16;

const CONDITIONS: &str = "eq ne hs lo mi pl vs vc hi ls ge lt gt le";
const COMPARES: &str = "cmp cmn tst teq vcmp vpt vctp pld";
const LONG_SHIFTS: &str = "asrl lsll lsrl sqrshrl sqshll srshrl uqrshll uqshll urshrl";
const TWO_RESULTS: &str =
    "ldrd smull smlal smlsl umull umlal umaal vmlal vmlsl vrmlal vrmlsl vaddlv vidup vddup viwdup vdwdup";
/// These keep a part of their destination, so they also read it.
const MERGES: &str = "movt bfi bfc vsli vsri vins vmaxv vmaxav vmaxnmv vmaxnmav vminv vminav vminnmv vminnmav";
/// These add their fourth operand to a product.
const ADD_FOURTH: &str = "mla mls smla smls smmla smmls usada8";
/// With two operands, as in `add r0, r1`, these also read the first.
const SHORT_FORMS: &str = "add adc sub sbc mul and orr eor bic lsl lsr asr ror";

pub struct Operation<'a> {
    /// The mnemonic, without its condition and its suffix.
    pub name: &'a str,
    /// Examples are `w` and `s32.f32`.
    pub suffix: &'a str,
    pub operands: Vec<&'a str>,
    /// Whether its encoding has 16 bits.
    pub is_narrow: bool,
    /// Whether it is in an IT block.
    pub is_conditional: bool,
    pub writes: Vec<Register>,
    pub reads: Vec<Register>,
    /// The registers that are read only to be added to.
    pub accumulators: Vec<Register>,
    pub address: Vec<Register>,
    /// The base register, if it is written back.
    pub written_back: Option<Register>,
}

/// Decodes a stretch.
pub fn operations(code: &[Instruction]) -> impl Iterator<Item = Operation<'_>> {
    code.iter().scan(0, |left_in_block: &mut usize, instruction| {
        let operation = Operation::decode(instruction, *left_in_block > 0);
        *left_in_block = match instruction.mnemonic.strip_prefix("it") {
            Some(others) => 1 + others.len(),
            None => left_in_block.saturating_sub(1),
        };
        Some(operation)
    })
}

pub fn is_conditional_branch(instruction: &Instruction) -> bool {
    names_conditional_branch(instruction.mnemonic.split('.').next().unwrap_or_default())
}

fn names_conditional_branch(name: &str) -> bool {
    is_any(name, "cbz cbnz") || name.strip_prefix('b').is_some_and(|condition| is_any(condition, CONDITIONS))
}

impl<'a> Operation<'a> {
    fn decode(instruction: &'a Instruction, is_conditional: bool) -> Self {
        let (name, suffix) = instruction.mnemonic.split_once('.').unwrap_or((&instruction.mnemonic, ""));
        let condition = CONDITIONS.split(' ').find(|condition| is_conditional && name.ends_with(condition));
        let mut operation = Self {
            name: &name[..name.len() - condition.map_or(0, str::len)],
            suffix,
            operands: split_operands(&instruction.operands),
            is_narrow: instruction.size == 2,
            is_conditional,
            writes: Vec::new(),
            reads: Vec::new(),
            accumulators: Vec::new(),
            address: Vec::new(),
            written_back: None,
        };
        operation.find_registers();
        operation
    }

    fn find_registers(&mut self) {
        let (data, place) = match self.operands.iter().position(|operand| operand.starts_with('[')) {
            _ if self.is("push pop vpush vpop") => (&self.operands[..], &["sp!"][..]),
            _ if self.starts_with("ldm stm vldm vstm") => (&self.operands[1..], &self.operands[..1]),
            at => self.operands.split_at(at.unwrap_or(self.operands.len())),
        };
        let (results, sources) = data.split_at(self.result_count(data).min(data.len()));
        (self.writes, self.reads, self.address) = (registers(results), registers(sources), registers(place));
        let writes_back = place.len() > 1 || place.iter().any(|operand| operand.ends_with('!'));
        self.written_back = self.address.first().copied().filter(|_| writes_back);

        let without_s = self.name.strip_suffix('s');
        let is_short_form = data.len() == 2 && is_any(without_s.unwrap_or(self.name), SHORT_FORMS);
        if self.accumulates() {
            self.accumulators = self.writes.clone();
        } else if self.starts_with(ADD_FOURTH) {
            self.accumulators = self.reads.split_off(self.reads.len().min(2));
        } else if self.starts_with(MERGES) || self.is(LONG_SHIFTS) || self.narrows() || is_short_form {
            self.reads.extend(&self.writes);
        }
        let has_s = without_s.is_some_and(|name| is_any(name, SHORT_FORMS) || is_any(name, "mov mvn rsb orn"));
        if has_s || self.is("cmp cmn tst teq vmrs") {
            self.writes.push(FLAGS);
        }
    }

    fn result_count(&self, data: &[&str]) -> usize {
        if self.is_store() || self.starts_with(COMPARES) || self.is_branch() {
            return 0;
        }
        let moves_pair = self.name == "vmov" && data.len() > 2 && !data[0].starts_with('d');
        if moves_pair || self.starts_with(TWO_RESULTS) || self.is(LONG_SHIFTS) { 2 } else { 1 }
    }

    /// Whether it adds to its destination.
    fn accumulates(&self) -> bool {
        let sums_lanes = self.starts_with("vml vrml vadd") && self.contains("va vha");
        sums_lanes
            || self.starts_with("smlal smlsl umlal umaal vcmla vqdmla vqrdmla")
            || self.is_predicable("vfma vfmas vfms vfnma vfnms vmla vmlas vmls vnmla vnmls")
    }

    /// Whether its name is one of these words.
    pub fn is(&self, names: &str) -> bool {
        is_any(self.name, names)
    }

    /// As [`Self::is`], but also inside a VPT block, which adds a letter to a name.
    pub fn is_predicable(&self, names: &str) -> bool {
        self.is(names) || self.name.strip_suffix(['t', 'e']).is_some_and(|name| is_any(name, names))
    }

    pub fn starts_with(&self, prefixes: &str) -> bool {
        starts_with_any(self.name, prefixes)
    }

    fn contains(&self, parts: &str) -> bool {
        parts.split(' ').any(|part| self.name.contains(part))
    }

    pub fn is_load(&self) -> bool {
        self.starts_with("ld pop vld vpop pld")
    }

    pub fn is_store(&self) -> bool {
        self.starts_with("st push vst vpush")
    }

    pub fn is_branch(&self) -> bool {
        self.is("b bl blx bx tbb tbh le letp") || names_conditional_branch(self.name)
    }

    pub fn is_multiply(&self) -> bool {
        self.starts_with("mul mla mls sm um")
    }

    /// Whether it is one of the DSP extension's additions or subtractions, which saturate or work on packed lanes.
    pub fn is_dsp_sum(&self) -> bool {
        let is_sum = |rest| starts_with_any(rest, "add sub dadd dsub asx sax");
        ["s", "u", "q", "sh", "uh", "uq"].iter().any(|kind| self.name.strip_prefix(kind).is_some_and(is_sum))
    }

    /// Whether it writes half of each lane of a vector.
    pub fn narrows(&self) -> bool {
        self.contains("movnb movnt movunb movunt shrnb shrnt shrunb shrunt")
    }

    pub fn last_operand(&self) -> &'a str {
        self.operands.last().copied().unwrap_or_default()
    }

    pub fn has_shifted_operand(&self) -> bool {
        starts_with_any(self.last_operand(), "lsl lsr asr ror rrx")
    }

    pub fn has_register_list(&self) -> bool {
        self.last_operand().starts_with('{')
    }

    /// How many words a load or a store moves, without the program counter.
    pub fn words(&self) -> usize {
        if self.is_store() { self.reads.len() } else { self.writes.len() }
    }
}

/// Splits at the commas that are outside brackets and braces.
fn split_operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |c: char| {
        depth += i32::from(matches!(c, '[' | '{')) - i32::from(matches!(c, ']' | '}'));
        c == ',' && depth == 0
    };
    text.split(separates).map(str::trim).filter(|operand| !operand.is_empty()).collect()
}

/// A double or a vector is given as the singles that it overlays.
pub fn registers(operands: &[&str]) -> Vec<Register> {
    let numbers = |word: &str| match (word, word.split_at(1).0, word[1..].parse::<u8>()) {
        ("sp", ..) => SP.0..SP.0 + 1,
        ("lr", ..) => LR.0..LR.0 + 1,
        (_, "r", Ok(n)) => n..n + 1,
        (_, "s", Ok(n)) => FIRST_SINGLE + n..FIRST_SINGLE + n + 1,
        (_, "d", Ok(n)) => FIRST_SINGLE + 2 * n..FIRST_SINGLE + 2 * (n + 1),
        (_, "q", Ok(n)) => FIRST_SINGLE + 4 * n..FIRST_SINGLE + 4 * (n + 1),
        _ => 0..0,
    };
    operands.iter().flat_map(|operand| words(operand)).flat_map(numbers).map(Register).collect()
}

/// The value of an operand such as `#-4` or `#0xff`.
pub fn immediate(operand: &str) -> Option<i64> {
    let number = operand.strip_prefix('#')?;
    number.strip_prefix("0x").map_or_else(|| number.parse(), |digits| i64::from_str_radix(digits, 16)).ok()
}
