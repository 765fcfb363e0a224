//! A model's inputs and outputs, and the sizes that it leaves open.

use std::collections::HashSet;

use tinsmith_graph::{Op, TensorType, ValueId};

use super::importer::Scope;
use super::value::Value;
use super::{elements, proto};
use crate::Options;
use crate::compose::Composer;
use crate::error::{Error, Result};

/// The graph's real inputs. Older files list their constants as inputs too.
pub(super) fn inputs(graph: &proto::Graph) -> Vec<&proto::Port> {
    let constants: HashSet<&str> = graph.initializer_names().collect();
    graph.inputs.iter().filter(|port| !constants.contains(&*port.name)).collect()
}

/// Each size of a port, or if it is still open, its name for `--dim`. A size with no name of its own is `PORT:AXIS`.
pub(super) fn sizes(port: &proto::Port, options: &Options) -> Vec<std::result::Result<usize, String>> {
    let size = |(axis, size): (usize, &proto::Size)| {
        let name = if size.symbol.is_empty() { format!("{}:{axis}", port.name) } else { size.symbol.clone() };
        let fixed = size.fixed.and_then(|fixed| usize::try_from(fixed).ok()).filter(|&fixed| fixed > 0);
        fixed.or_else(|| options.dims.get(&name).copied()).ok_or(name)
    };
    port.sizes().unwrap_or_default().iter().enumerate().map(size).collect()
}

/// The names of the inputs' sizes that are still open, each once.
fn open_sizes(graph: &proto::Graph, options: &Options) -> Vec<String> {
    let mut seen = HashSet::new();
    let names = inputs(graph).into_iter().flat_map(|port| sizes(port, options)).filter_map(std::result::Result::err);
    names.filter(|name| seen.insert(name.clone())).collect()
}

pub(super) fn declare_inputs(composer: &mut Composer, graph: &proto::Graph, options: &Options) -> Result<Scope> {
    options.check_dims(&open_sizes(graph, &Options::default()))?;
    let mut scope = Scope::new();
    for port in inputs(graph) {
        composer.set_place(format!("the input {:?}", port.name));
        let (Some(ty), Some(_)) = (port.tensor_type(), port.sizes()) else {
            return Err(composer.error("it must be a tensor whose number of axes the file states"));
        };
        let element = elements::element(ty.element).map_err(|problem| composer.error(problem))?;
        let shape = sizes(port, options).into_iter().collect::<std::result::Result<Vec<_>, _>>().map_err(|name| {
            let flags = Vec::from_iter(
                open_sizes(graph, options).iter().map(|name| format!("--dim {}=N", name.escape_debug())),
            );
            composer.error(format!("the size {name:?} is left open; fix the model's sizes with {}", flags.join(" ")))
        })?;
        let input = composer.input(TensorType::plain(element, shape))?;
        composer.set_name(input, &port.name);
        scope.insert(port.name.clone(), input.into());
    }
    Ok(scope)
}

/// Adds to a refusal the sizes that the user chose, since one of them may be its cause.
pub(super) fn with_sizes(mut error: Error, options: &Options) -> Error {
    let flags = Vec::from_iter(options.dims.iter().map(|(name, size)| format!("--dim {}={size}", name.escape_debug())));
    if let Error::Invalid { problem, .. } = &mut error
        && !flags.is_empty()
    {
        *problem += &format!(" (with {})", flags.join(" "));
    }
    error
}

/// Each output gets a value of its own, since one value can have several names.
pub(super) fn name_outputs(composer: &mut Composer, graph: &proto::Graph, values: &[Value]) -> Result<Vec<ValueId>> {
    let output = |(port, value): (&proto::Port, &Value)| {
        composer.set_place(format!("the output {:?}", port.name));
        let mut output = value.tensor(composer)?;
        let ty = composer.ty(output).clone();
        if let Some(declared) = port.tensor_type().map(|declared| declared.element).filter(|&code| code != 0) {
            let element = elements::element(declared).map_err(|problem| composer.error(problem))?;
            output = composer.cast(output, element)?;
        }
        if composer.graph()[output].name != port.name {
            output = composer.apply(Op::Reshape, &[output], &composer.ty(output).with_shape(ty.shape))?;
            composer.set_name(output, &port.name);
        }
        Ok(output)
    };
    graph.outputs.iter().zip(values).map(output).collect()
}
