//! Finds all of a model's unsupported operators and types at once, so that a user need not meet them one by one.

use std::collections::HashMap;

use super::operators::{self, RULES, Rule};
use super::schema::{ElementCode, Model, Operator, Subgraph};
use crate::error::{Error, NodeIndex, Result, Unsupported};

pub(super) fn refuse_unsupported(model: &Model) -> Result<()> {
    let mut found: Vec<Unsupported> = Vec::new();
    let mut positions = HashMap::new();
    for subgraph_index in 0..model.subgraph_count() {
        let subgraph = model.subgraph(subgraph_index)?;
        for (index, operator) in subgraph.operators().enumerate() {
            let Some(what) = objection(&subgraph, &operator?)? else { continue };
            let position = *positions.entry(what.clone()).or_insert(found.len());
            if position == found.len() {
                found.push(Unsupported { what, nodes: Vec::new() });
            }
            found[position].nodes.push(NodeIndex { subgraph: subgraph_index, index });
        }
        // No supported operator calls another subgraph, so those matter only to a model that is already refused.
        if found.is_empty() {
            break;
        }
    }
    if found.is_empty() {
        return Ok(());
    }
    Err(Error::Unsupported { found, supported: RULES.iter().map(|rule| rule.name).collect() })
}

fn objection(subgraph: &Subgraph, operator: &Operator) -> Result<Option<String>> {
    let Some(Rule { name, data_operands, types, .. }) = operators::find(&operator.name) else {
        return Ok(Some(operator.name.clone()));
    };
    let inputs = distinct_elements(subgraph, operator.inputs.iter().take(*data_operands))?;
    let outputs = distinct_elements(subgraph, &operator.outputs)?;
    // A missing operand is a fault of the one node, which its import reports.
    if inputs.is_empty() || outputs.is_empty() || types.iter().any(|&(from, to)| inputs == [from] && outputs == [to]) {
        return Ok(None);
    }
    let taken: Vec<_> = types.iter().map(|&(from, to)| signature(&[from], &[to])).collect();
    Ok(Some(format!("{name} on {} (it takes {})", signature(&inputs, &outputs), taken.join("; or "))))
}

fn distinct_elements<'a>(subgraph: &Subgraph, tensors: impl IntoIterator<Item = &'a i32>) -> Result<Vec<ElementCode>> {
    let mut elements = Vec::new();
    for &tensor in tensors.into_iter().filter(|&&tensor| tensor != -1) {
        let element = subgraph.element(tensor)?;
        if !elements.contains(&element) {
            elements.push(element);
        }
    }
    Ok(elements)
}

fn signature(inputs: &[ElementCode], outputs: &[ElementCode]) -> String {
    let names = |elements: &[ElementCode]| elements.iter().map(|each| each.name()).collect::<Vec<_>>().join(" and ");
    if inputs.starts_with(outputs) { names(inputs) } else { format!("{} to {}", names(inputs), names(outputs)) }
}
