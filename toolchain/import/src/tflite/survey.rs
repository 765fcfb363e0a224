//! Finds all of a model's unsupported operators and types at once, so that a user need not meet them one by one.

use std::collections::{BTreeSet, HashMap};

use super::operators::{self, called_subgraphs};
use super::rule::{Rule, spell};
use super::schema::{Model, Operator, Subgraph};
use crate::Options;
use crate::error::{Error, NodeIndex, Result, Unsupported};
use crate::limits::Totals;

pub(super) fn refuse_unsupported(model: &Model, entry: usize, options: &Options) -> Result<()> {
    if model.is_compressed()? {
        let problem = "its constants are compressed for TFLite Micro; give the model from before that".to_owned();
        return Err(Error::Invalid { place: "the metadata COMPRESSION_METADATA".into(), problem });
    }
    let (mut found, mut positions) = (Vec::<Unsupported>::new(), HashMap::new());
    let mut unused: BTreeSet<&String> = options.custom_ops.keys().collect();
    each_operator(model, entry, |subgraph, node, operator| {
        if operator.is_custom && options.custom_ops.contains_key(&operator.name) {
            unused.remove(&operator.name);
        } else if let Some(what) = objection(subgraph, operator)? {
            let position = *positions.entry(what.clone()).or_insert(found.len());
            if position == found.len() {
                found.push(Unsupported { what, nodes: Vec::new() });
            }
            found[position].nodes.push(node);
        }
        Ok(())
    })?;
    match unused.first() {
        _ if !found.is_empty() => Err(Error::Unsupported { found }),
        Some(name) => Err(Error::Invalid {
            place: format!("--custom-op {name:?}").into(),
            problem: "the model has no such custom operator".to_owned(),
        }),
        None => Ok(()),
    }
}

/// Whether TFLite Micro has all of a model's operators. If not, LiteRT is what the model is run with.
pub(super) fn is_for_micro(model: &Model, entry: usize) -> Result<bool> {
    let mut has_all = true;
    each_operator(model, entry, |subgraph, _, operator| {
        if let Some(rule) = operators::find(operator)
            && let Some(found) = types(subgraph, operator, rule)?
        {
            has_all &= rule.beyond_micro.split(' ').all(|lacked| lacked != found);
        }
        Ok(())
    })?;
    Ok(has_all)
}

/// Visits the operators of a subgraph, and of all that it calls.
fn each_operator(
    model: &Model,
    entry: usize,
    mut visit: impl FnMut(&Subgraph, NodeIndex, &Operator) -> Result<()>,
) -> Result<()> {
    let (mut seen, mut pending) = (BTreeSet::from([entry]), BTreeSet::from([entry]));
    while let Some(at) = pending.pop_first() {
        let subgraph = model.subgraph(at)?;
        for (index, operator) in subgraph.clone().operators().enumerate() {
            let operator = operator?;
            visit(&subgraph, NodeIndex { subgraph: if at == entry { 0 } else { at }, index }, &operator)?;
            pending.extend(
                called_subgraphs(&operator)?
                    .into_iter()
                    .map(|called| called as usize)
                    .filter(|&called| seen.insert(called)),
            );
        }
    }
    Ok(())
}

fn objection(subgraph: &Subgraph, operator: &Operator) -> Result<Option<String>> {
    let name = &operator.name;
    let Some(rule) = operators::find(operator) else {
        return Ok(Some(match name.strip_prefix("Flex") {
            _ if matches!(name.as_str(), "WHERE" | "UNIQUE") => {
                format!(
                    "{name}, whose result's size depends on data (use a mask of fixed size, as tf.where(c, a, b) does)"
                )
            }
            _ if !operator.is_custom => name.clone(),
            _ if name == "ethos-u" => {
                "a graph that Vela compiled for Ethos-U (give the original model, from before Vela)".to_owned()
            }
            Some(_) => format!(
                "the Flex operator {name:?}, which needs TensorFlow (convert without SELECT_TF_OPS, and with a fixed batch size)"
            ),
            None => format!("custom operator {name:?} (give a C function for it with --custom-op)"),
        }));
    };
    // A missing operand is an error in that one node, which its import reports.
    let Some(found) = types(subgraph, operator, rule)?.filter(|_| !rule.types.is_empty()) else { return Ok(None) };
    if rule.types.split(' ').any(|taken| taken == found) {
        return Ok(None);
    }
    let advice = match found.contains("string") {
        true => "turn text into numbers before the model".to_owned(),
        false => format!("it takes {}", Vec::from_iter(rule.types.split(' ').map(spell)).join("; or ")),
    };
    Ok(Some(format!("{name} on {} ({advice})", spell(&found))))
}

/// An operator's types, as [`Rule::types`] has them.
fn types(subgraph: &Subgraph, operator: &Operator, rule: &Rule) -> Result<Option<String>> {
    let is_data =
        |&(position, &tensor): &(usize, &i32)| tensor != -1 && (rule.data.is_empty() || rule.data.contains(&position));
    let mut elements: Vec<String> = Vec::new();
    for (_, &tensor) in operator.inputs.iter().enumerate().filter(is_data) {
        let element = subgraph.element(tensor)?.short_name();
        elements.extend(Some(element).filter(|element| !elements.contains(element)));
    }
    let (Some(first), Some(&output)) = (elements.first(), operator.outputs.first()) else { return Ok(None) };
    let result = Some(subgraph.element(output)?.short_name()).filter(|result| result != first && !rule.gives_any);
    Ok(Some(elements.join("*") + &result.map(|result| format!(">{result}")).unwrap_or_default()))
}

/// Each operator with each of its types, for a test that fixtures cover them all.
pub fn supported_types() -> BTreeSet<String> {
    operators::rules().flat_map(|rule| rule.types.split(' ').map(|types| format!("{} {types}", rule.name))).collect()
}

/// The entries of [`supported_types`] that a model uses.
pub fn used_types(file: &[u8]) -> std::result::Result<BTreeSet<String>, Error> {
    let mut used = BTreeSet::new();
    each_operator(&Model::read(file, &Totals::default())?, 0, |subgraph, _, operator| {
        if let Some(rule) = operators::find(operator) {
            let types = types(subgraph, operator, rule)?.filter(|_| !rule.types.is_empty());
            used.insert(format!("{} {}", rule.name, types.unwrap_or_default()));
        }
        Ok(())
    })?;
    Ok(used)
}
