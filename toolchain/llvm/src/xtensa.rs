//! Finishes LLVM's assembly for Xtensa, as GNU's assembler would.
//!
//! LLVM's object writer leaves a function's literals, unaligned, in the section of the function before. Here they go
//! at the start of the function's own section, so they follow it wherever a linker script puts it, and the linker has no
//! instruction to relocate. LLVM also neither uses the two-byte instructions nor aligns a hardware loop.

use tinsmith_target::Target;

use crate::Error;

/// How far back `l32r` reaches.
const LITERAL_REACH: usize = 256 << 10;

pub fn finish(assembly: &str, target: &Target) -> Result<String, Error> {
    let mut finished = String::with_capacity(assembly.len());
    let mut literals = Vec::new();
    // The distance from the current function's first literal, in bytes.
    let mut offset = 0;
    for line in assembly.lines() {
        let statement = line.split('#').next().unwrap_or(line).trim();
        let (mnemonic, operands) = statement.split_once(char::is_whitespace).unwrap_or((statement, ""));
        match mnemonic {
            ".literal_position" => continue,
            ".literal" => {
                literals.extend(operands.split_once(',').map(|(label, value)| (value.trim(), label.trim())));
                continue;
            }
            ".type" if operands.ends_with("@function") => {
                offset = write_literals(&mut finished, &mut literals);
            }
            _ if mnemonic.is_empty() || mnemonic.starts_with('.') || mnemonic.ends_with(':') => {}
            _ => {
                // A loop's first instruction must lie within one word, and follows the three bytes of `loop`.
                if matches!(mnemonic, "loop" | "loopnez" | "loopgtz") && matches!(offset % 4, 0 | 3) {
                    finished += "\tnop.n\n";
                    offset += 2;
                }
                if mnemonic == "l32r" && offset >= LITERAL_REACH {
                    let problem = "a function of this model has over 256 KiB of code, which on Xtensa is too far from \
                                   its literals; try `--optimize flash`";
                    return Err(target.refuse("triple", problem).into());
                }
                let operands = Vec::from_iter(operands.split(',').map(str::trim));
                let narrow = narrow_form(mnemonic, &operands);
                offset += if narrow.is_some() || mnemonic.ends_with(".n") { 2 } else { 3 };
                if let Some(replacement) = narrow.or_else(|| encoded_literal_load(mnemonic, &operands)) {
                    finished.extend(["\t", &replacement, "\n"]);
                    continue;
                }
            }
        }
        finished.extend([line, "\n"]);
    }
    Ok(finished)
}

/// Writes each distinct value once, under all its labels, and empties the list. Returns the number of bytes.
fn write_literals(text: &mut String, literals: &mut Vec<(&str, &str)>) -> usize {
    literals.sort_unstable();
    let mut bytes = 0;
    for equals in literals.chunk_by(|a, b| a.0 == b.0) {
        text.extend(equals.iter().flat_map(|&(_, label)| [label, ":\n"]));
        text.extend(["\t.long\t", equals[0].0, "\n"]);
        bytes += 4;
    }
    literals.clear();
    bytes
}

/// Spells `l32r` as data. Its distance counts from the next multiple of 4, and some kilobytes into a section LLVM 22 may
/// mistake where that is, and load the wrong word.
fn encoded_literal_load(mnemonic: &str, operands: &[&str]) -> Option<String> {
    let ("l32r", [register, label]) = (mnemonic, operands) else { return None };
    let number = register.trim_start_matches('a');
    Some(format!(".byte\t{number} << 4 | 1 # l32r {register}, {label}\n\t.short\t(({label} - . + 1) >> 2) & 0xffff"))
}

/// The two-byte instruction that does the same, if there is one. Shorter code leaves every branch within its range.
fn narrow_form(mnemonic: &str, operands: &[&str]) -> Option<String> {
    let immediate = operands.last().and_then(|last| last.parse::<i32>().ok());
    match (mnemonic, operands, immediate) {
        ("or", [target, a, b], _) if a == b => Some(format!("mov.n\t{target}, {a}")),
        ("add", _, None) | ("addi", _, Some(-1 | 1..=15)) | ("movi", _, Some(-32..=95)) => {
            Some(format!("{mnemonic}.n\t{}", operands.join(", ")))
        }
        ("l32i" | "s32i", _, Some(0..=60)) => Some(format!("{mnemonic}.n\t{}", operands.join(", "))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finished(lines: &str) -> Result<String, Error> {
        let text = finish(&lines.replace("; ", "\n"), &Target::find("esp32").unwrap())?;
        Ok(Vec::from_iter(text.lines().map(|line| line.trim().replace('\t', " "))).join("; "))
    }

    #[test]
    fn literals_move_into_their_function_s_section() {
        let text =
            ".literal_position; .literal .L0, g; .literal .L1, 7; .literal .L2, g; .section f; .type f,@function";
        assert_eq!(finished(text).unwrap(), ".section f; .L1:; .long 7; .L0:; .L2:; .long g; .type f,@function");
    }

    #[test]
    fn only_small_operands_take_the_narrow_forms() {
        let wide = "or a2, a3, a4; addi a2, a2, 0; addi a2, a2, 16; movi a2, 96; movi a2, -33; l32i a2, a1, 64";
        assert_eq!(finished(wide).unwrap(), wide);
        assert_eq!(
            finished("or a2, a3, a3; addi a2, a2, -1; movi a2, 95; s32i a2, a1, 60 # spill").unwrap(),
            "mov.n a2, a3; addi.n a2, a2, -1; movi.n a2, 95; s32i.n a2, a1, 60"
        );
    }

    #[test]
    fn a_literal_out_of_reach_is_refused() {
        let after = |count: usize| finished(&format!("{}l32r a2, .L0", "nop.n; ".repeat(count)));
        assert!(after(LITERAL_REACH / 2 - 1).is_ok());
        assert!(after(LITERAL_REACH / 2).unwrap_err().to_string().contains("over 256 KiB of code"));
    }
}
