//! Spellings that the HTML report and the command line's text share.

/// Explains a count of MACs that is not exact.
pub const INEXACT_MACS: &str =
    "depends on the data: such a loop counts as one iteration, and a branch as its dearer side";

/// Spells a count of MACs, with a mark if it depends on the data.
pub fn marked(macs: u64, is_exact: bool) -> String {
    format!("{}{}", if is_exact { "" } else { "~" }, grouped(macs))
}

/// The line that explains the mark in a table of MACs, if the table has one.
pub fn macs_legend(are_exact: bool) -> String {
    if are_exact { String::new() } else { format!("~ {INEXACT_MACS}\n") }
}

/// Spells a number with a comma between thousands.
pub fn grouped(number: impl ToString) -> String {
    let mut text = number.to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// Spells out the characters that would command a terminal, or reorder the text around them. The escapes are JSON's,
/// so a JSON text keeps its meaning.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    // A message may quote a line of a file from Windows.
    for character in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            printable += &format!("\\u{:04x}", u32::from(character));
        } else {
            printable.push(character);
        }
    }
    printable
}

#[cfg(test)]
mod tests {
    #[test]
    fn thousands_are_grouped() {
        assert_eq!(
            [0, 999, 1000, 123_456, 1_234_567].map(super::grouped),
            ["0", "999", "1,000", "123,456", "1,234,567"]
        );
    }
}
