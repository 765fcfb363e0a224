//! `run --dump-layers`: each layer's output as a `.npy` file, and an index of them.

use std::error::Error;
use std::path::Path;

use serde_json::json;
use tinsmith::internal::npy;
use tinsmith::{Bundle, Model, internal};
use tinsmith_bundle::{File, Name, element_name, write_files};

use crate::emulation::Emulation;
use crate::json;

const INDEX: &str = "layers.json";

/// Runs an instrumented copy of the bundle. Gives a line that says what was written.
pub fn dump_layers(
    model: &Model,
    bundle: &Bundle,
    emulation: &Emulation,
    samples: &[Vec<u8>],
    folder: &Path,
) -> Result<String, Box<dyn Error>> {
    let bundle = internal::for_dumping(model, &emulation.target, bundle)?;
    let dumps = emulation.dump(&bundle, samples)?;
    let (mut files, mut index) = (Vec::new(), Vec::new());
    for (number, layer) in internal::layers(&bundle).iter().enumerate() {
        for (output, view) in layer.views.outputs.iter().enumerate() {
            let runs = dumps.iter().filter_map(|dump| dump.get(&(number, output)));
            let data: Vec<u8> = runs.flatten().copied().collect();
            if data.len() != samples.len() * view.ty.bytes() {
                return Err(format!("the firmware sent only a part of the output of {}", layer.origin).into());
            }
            let suffix = if output == 0 { String::new() } else { format!(".{output}") };
            let name = format!("{number:03}_{}{suffix}.npy", Name::from_text(&layer.origin));
            let shape = [&[samples.len()], &view.ty.shape[..]].concat();
            index.push(json!({
                "file": name,
                "layer": number,
                "node": layer.origin,
                "kernel": layer.kernel,
                "name": view.name,
                "dtype": element_name(view.ty.element),
                "shape": view.ty.shape,
                "quantization": tinsmith_bundle::quantization(&view.ty),
            }));
            let shape = &shape[usize::from(samples.len() == 1)..];
            files.push(File::new(name, npy::write(view.ty.element, shape, &data)));
        }
    }
    let count = files.len();
    files.insert(0, File::new(INDEX, json::document(json!({ "samples": samples.len(), "tensors": index }))));
    write_files(folder, &files).map_err(|error| format!("{error}; give --dump-layers another folder"))?;
    Ok(format!("wrote {count} tensors and {INDEX} in {}\n", folder.display()))
}
