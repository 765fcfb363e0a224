//! Tries the soak's cases on a planted fault, until one of them catches it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::Result;
use crate::case::Case;
use crate::planted::{Change, Fault, changed};
use crate::trial::{self, Verdict};
use crate::unix::isolate::isolated;
use crate::way::{HOST, PASSES, Way};

/// How many random graphs may pass before a fault counts as missed.
const GRAPHS_ON_HOST: u64 = 4000;
const GRAPHS_ON_QEMU: u64 = 400;

/// Gives the first case that fails with the fault, and how it fails. It is an error if that case fails without it.
pub fn first_catch(fault: &Fault, models: &BTreeMap<u64, PathBuf>) -> Result<Option<String>> {
    if let Change::Meaning(change) = fault.change {
        if models.is_empty() {
            return Err(format!("`{}` needs recorded models; give --models", fault.name).into());
        }
        for (seed, folder) in models {
            let (case, recorded) = Case::recorded(folder)?;
            let Some(graph) = changed(&case.graph, change) else { continue };
            if let Err(problem) = isolated(|| trial::recording(&Case { graph, ..case.clone() }, &recorded))? {
                must_pass(&format!("model {seed} fails without the fault"), || trial::recording(&case, &recorded))?;
                return Ok(Some(format!("model {seed}: {problem}")));
            }
        }
        return Ok(None);
    }
    for seed in 0..if fault.board == HOST { GRAPHS_ON_HOST } else { GRAPHS_ON_QEMU } {
        let (case, mut ways) = (Case::random(seed), Way::on(fault.board).variations(seed));
        ways.retain(|way| way.place != PASSES);
        let changes_nothing = matches!(fault.change, Change::Graph(change) if changed(&case.graph, change).is_none());
        if changes_nothing || !(fault.suits)(&case.graph) {
            continue;
        }
        if let Err(problem) = isolated(|| trial::with_fault(&case, &ways, Some(fault.change)))? {
            must_pass(&format!("graph {seed} fails without the fault"), || trial::all(&case, &ways))?;
            // Otherwise the compiler would have caught the fault, and not the soak.
            must_pass(&format!("graph {seed} does not compile"), || trial::compiles(&case, &ways, fault.change))?;
            return Ok(Some(format!("graph {seed}: {problem}")));
        }
    }
    Ok(None)
}

fn must_pass(otherwise: &str, trial: impl FnOnce() -> Result<Verdict>) -> Result {
    isolated(trial)?.map(drop).map_err(|problem| format!("{otherwise}: {problem}").into())
}
