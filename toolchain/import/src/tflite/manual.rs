//! The table of operators, for the manual.

use super::operators::rules;
use super::rule::spell;

/// A Markdown table.
pub(crate) fn manual() -> String {
    let mut rules: Vec<_> = rules().collect();
    rules.sort_by_key(|rule| (rule.name.contains(char::is_lowercase), rule.name));
    let rows = rules.into_iter().map(|rule| {
        let types = Vec::from_iter(rule.types.split_whitespace().map(spell)).join(", ");
        format!("| `{}` | {} | {} |\n", rule.name, if types.is_empty() { "any" } else { &types }, rule.note)
    });
    "| Operator | Types | Notes |\n|---|---|---|\n".to_owned() + &rows.collect::<String>()
}
