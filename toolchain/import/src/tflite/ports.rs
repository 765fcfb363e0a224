//! The model's entry point, and its inputs and outputs.

use tinsmith_graph::{Element, Graph};

use super::importer::{Binding, Importer};
use super::schema::Model;
use crate::Options;
use crate::error::{Error, Result};

/// The subgraph that is compiled.
pub(super) fn entry(model: &Model, options: &Options) -> Result<usize> {
    let Some(wanted) = &options.signature else { return Ok(0) };
    let signatures = model.signatures()?;
    signatures.iter().find(|(name, _)| name == wanted).map(|&(_, subgraph)| subgraph).ok_or_else(|| {
        let names: Vec<String> = signatures.iter().map(|(name, _)| format!("{name:?}")).collect();
        let known = if names.is_empty() { "no signatures".to_owned() } else { format!("only {}", names.join(", ")) };
        Error::Invalid { place: format!("--signature {wanted:?}").into(), problem: format!("the model has {known}") }
    })
}

/// The name for `--dim` of an open size, which TFLite leaves unnamed. The first axis of every input is the batch.
fn dim_name(input: usize, axis: usize) -> String {
    if axis == 0 { "batch".to_owned() } else { format!("input{input}.{axis}") }
}

/// The open sizes that took the file's default, each with that size.
pub(super) struct DefaultSizes(Vec<(String, i32)>);

impl DefaultSizes {
    /// Adds the defaulted sizes to an error. A default of 1 often cannot work, and the node that fails does not know
    /// where its size came from.
    pub fn mention_in(&self, error: Error) -> Error {
        match error {
            Error::Invalid { place, problem } if !self.0.is_empty() => {
                let sizes = Vec::from_iter(self.0.iter().map(|(name, size)| format!("{name} as {size}"))).join(", ");
                let flags = Vec::from_iter(self.0.iter().map(|(name, _)| format!("--dim {name}=N"))).join(" ");
                let advice = format!("The model leaves sizes open, and this took {sizes}. Give others with {flags}");
                Error::Invalid { place, problem: format!("{problem}\n{advice}") }
            }
            other => other,
        }
    }
}

pub(super) fn declare_inputs(importer: &mut Importer) -> Result<DefaultSizes> {
    let (options, mut open, mut defaults) = (importer.options, Vec::new(), Vec::new());
    for (position, index) in importer.subgraph().inputs.clone().into_iter().enumerate() {
        importer.set_place(format!("input {position}"));
        let mut tensor = importer.tensor(index)?;
        for (axis, _) in tensor.open_shape().into_iter().enumerate().filter(|&(_, size)| size == -1) {
            let name = dim_name(position, axis);
            match options.dims.get(&name) {
                Some(&size) => tensor.shape[axis] = size.try_into().unwrap_or(i32::MAX),
                None if tensor.shape[axis] <= 0 => {
                    return Err(importer.error(format!("the size of axis {axis} is open; give it with --dim {name}=N")));
                }
                None if open.contains(&name) => {}
                None => defaults.push((name.clone(), tensor.shape[axis])),
            }
            open.extend(Some(name).filter(|name| !open.contains(name)));
        }
        let ty = importer.stored_type(&tensor, importer.sizes(&tensor)?)?;
        let input = importer.input(ty)?;
        importer.set_name(input, &tensor.name);
        let value = importer.signed(input)?;
        importer.bind(&tensor, Binding::Value(value))?;
    }
    options.check_dims(&open).map(|()| DefaultSizes(defaults))
}

pub(super) fn finish(mut importer: Importer) -> Result<Graph> {
    let indices = importer.subgraph().outputs.clone();
    if indices.is_empty() {
        importer.set_place("the model");
        return Err(importer.error("it has no outputs, so there is nothing to compute"));
    }
    let mut outputs = Vec::new();
    for (position, index) in indices.into_iter().enumerate() {
        importer.set_place(format!("output {position}"));
        let (tensor, mut value) = (importer.tensor(index)?, importer.value(index)?);
        if tensor.element.element() == Some(Element::U8) {
            value = importer.as_stored(&tensor, value)?;
            importer.set_name(value, &tensor.name);
        }
        outputs.push(value);
    }
    importer.composer.finish(outputs)
}
