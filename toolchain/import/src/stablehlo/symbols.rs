//! The C function that each custom call's target stands for.

use std::collections::{HashMap, HashSet};

use super::survey::reachable;
use super::syntax::{Function, Module};
use crate::Options;

pub(super) struct Symbols {
    by_target: HashMap<String, String>,
    chosen: HashSet<String>,
    /// The symbols in use. It starts with every target's own name, so that a target which needs no cleaning keeps its
    /// spelling.
    taken: HashSet<String>,
    /// The last numeric suffix that each cleaned name was given.
    numbers: HashMap<String, usize>,
}

impl Symbols {
    pub fn new(module: &Module, main: &Function, options: &Options) -> Self {
        let operations = reachable(module, main).into_iter();
        let targets = operations.filter_map(|operation| operation.attributes.get("call_target_name")?.text());
        let taken =
            targets.map(|target| options.custom_ops.get(target).map_or(target, String::as_str).to_owned()).collect();
        let chosen = options.custom_ops.keys().cloned().collect();
        Self { by_target: options.custom_ops.clone().into_iter().collect(), chosen, taken, numbers: HashMap::new() }
    }

    /// Whether the user has chosen a function for this target.
    pub fn is_chosen(&self, target: &str) -> bool {
        self.chosen.contains(target)
    }

    /// The symbol for a target: the user's choice, or else the target with `_` for each character that C does not
    /// allow, and a numeric suffix if that name is taken.
    pub fn of(&mut self, target: &str) -> String {
        let cleaned = || {
            let stem = target.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let (mut symbol, number) = (stem.clone(), self.numbers.entry(stem.clone()).or_insert(1));
            while stem != target && !self.taken.insert(symbol.clone()) {
                *number += 1;
                symbol = format!("{stem}_{number}");
            }
            symbol
        };
        self.by_target.entry(target.to_owned()).or_insert_with(cleaned).clone()
    }
}
