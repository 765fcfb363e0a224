//! Changes a number, a name or a type of StableHLO's text.

use std::ops::Range;

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::{Random, integer};

pub(super) fn damaged(file: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    let text = str::from_utf8(file).ok()?;
    let changed = match random.random_range(0..8) {
        0 | 1 => with_other_number(text, random)?,
        // An attribute.
        2 | 3 => {
            let list = tokens(text, ["= [", "dense<", "array<i64:"].choose(random)?, |c| c == ']' || c == '>');
            let at = list.choose(random)?.clone();
            spliced(text, at.clone(), &with_other_number(&text[at], random)?)
        }
        // A type, wherever it occurs, so that operands still agree with each other.
        4..=6 => {
            let old = &text[tokens(text, "tensor<", |c| c == '>').choose(random)?.clone()];
            text.replace(&format!("tensor<{old}>"), &format!("tensor<{}>", with_other_number(old, random)?))
        }
        // An operand or an operator.
        _ => {
            let names = tokens(text, ["%", "stablehlo."].choose(random)?, |c| !c.is_alphanumeric() && c != '_');
            spliced(text, names.choose(random)?.clone(), &text[names.choose(random)?.clone()])
        }
    };
    Some(changed.into_bytes())
}

/// What follows each `opening`, up to a character that ends it.
fn tokens(text: &str, opening: &str, ends: fn(char) -> bool) -> Vec<Range<usize>> {
    let starts = text.match_indices(opening).map(|(at, _)| at + opening.len());
    starts.filter_map(|start| Some(start..start + text[start..].find(ends)?)).collect()
}

fn with_other_number(text: &str, random: &mut Random) -> Option<String> {
    // The digits of a name or of an element type are no number.
    let opens = |c: char| !c.is_alphanumeric() && !matches!(c, '%' | '_') || c == 'x';
    let starts = text.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at);
    let start = *Vec::from_iter(starts.filter(|&at| at == 0 || text[..at].ends_with(opens))).choose(random)?;
    let end = text.len() - text[start..].trim_start_matches(|c: char| c.is_ascii_digit()).len();
    Some(spliced(text, start..end, &integer(text[start..end].parse().ok()?, random).to_string()))
}

fn spliced(text: &str, at: Range<usize>, new: &str) -> String {
    [&text[..at.start], new, &text[at.end..]].concat()
}
