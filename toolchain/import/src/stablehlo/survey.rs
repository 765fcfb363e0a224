//! Finds everything in a module that cannot be imported, so that one error lists it all.

use std::collections::HashSet;

use super::node::Node;
use super::operators::{is_collective, is_supported};
use super::syntax::{Attribute, Function, Module, Operation, Position};
use crate::Options;
use crate::error::{Error, Result};

/// The most problems that one error lists.
const SHOWN: usize = 16;

pub(super) fn check(module: &Module, main: &Function, options: &Options) -> Result<()> {
    // Types are checked first. Dynamic shapes bring unsupported operators of their own, which would only hide the
    // cause.
    if let Some((position, problem)) =
        module.definitions.iter().find_map(|each| Some((each.position, each.ty.refusal()?)))
    {
        return Err(position.error(problem));
    }
    let mut found: Vec<(Position, String)> = Vec::new();
    for operation in reachable(module, main) {
        match refusal(module, operation, options) {
            Some(problem) if found.len() < SHOWN && found.iter().all(|(_, known)| *known != problem) => {
                found.push((operation.position, problem))
            }
            _ => {}
        }
    }
    found.sort();
    if let Some(((position, problem), others)) = found.split_first() {
        let others: String = others.iter().map(|(position, problem)| format!("\n{position}: {problem}")).collect();
        return Err(Error::Invalid { place: position.to_string().into(), problem: format!("{problem}{others}") });
    }
    match several_devices(module) {
        Some(devices) => Err(main.position.error(format!("the module is for {devices}. Export it for one device"))),
        None => Ok(()),
    }
}

/// The operations of a function and of all that it calls.
pub(super) fn reachable<'a>(module: &'a Module<'a>, main: &'a Function<'a>) -> Vec<&'a Operation<'a>> {
    let (mut operations, mut waiting, mut seen) = (Vec::new(), vec![main], HashSet::from([main.name]));
    while let Some(function) = waiting.pop() {
        for operation in function.body.all_operations() {
            let callee = operation.callee_attribute().and_then(|name| module.function(operation.text(name)));
            waiting.extend(callee.filter(|callee| seen.insert(callee.name)));
            operations.push(operation);
        }
    }
    operations
}

pub(super) fn refusal<'a>(module: &'a Module<'a>, operation: &'a Operation<'a>, options: &Options) -> Option<String> {
    let operator = operation.operator();
    if is_collective(operator) {
        let node = Node::new(module, operation).ok()?;
        let ids = ["replica_groups", "source_target_pairs"]
            .into_iter()
            .flat_map(|name| node.integers(name).unwrap_or_default());
        let count = ids.max().map_or(1, |highest| highest + 1);
        let devices = (count > 1).then(|| format!("{count} replicas")).or_else(|| several_devices(module))?;
        return Some(format!("{operator} is a collective over {devices}, and only one is supported"));
    }
    match operation.text("call_target_name") {
        _ if !is_supported(operator) => Some(format!("{operator} is not supported")),
        target if options.custom_ops.contains_key(target) => None,
        target if target.starts_with("lapack_") || target == "ApproxTopK" || target.contains("_python_") => {
            Some(format!("{operator} to {target} is not supported: it is part of JAX's runtime on the host"))
        }
        _ => None,
    }
}

fn several_devices(module: &Module) -> Option<String> {
    ["replicas", "partitions"].into_iter().find_map(|kind| {
        let count = module.attributes.get(&format!("mhlo.num_{kind}")).and_then(Attribute::text)?;
        (count != "1").then(|| format!("{count} {kind}"))
    })
}
