//! `run --dump-layers`: each layer's output as a `.npy` file, and an index of them.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;
use tinsmith::internal::npy;
use tinsmith::{Bundle, Model, internal};
use tinsmith_bundle::{Destination, File, Name, Notes, Origin, OutputSet, WriteError, element_name};
use tinsmith_graph::Element;

use crate::emulation::Emulation;
use crate::{json, terminal};

const INDEX: &str = "layers.json";

/// Refuses, before any work, a folder whose index may not be replaced.
pub fn check(folder: &Path, inputs: &[PathBuf]) -> Result<(), String> {
    Destination { folder, set: &DumpFiles, inputs }.check(&[INDEX.to_owned()]).map_err(advise)
}

fn advise(error: WriteError) -> String {
    error.advise("give --dump-layers another folder")
}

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
    let destination = Destination { folder, set: &DumpFiles, inputs: internal::model_sources(model) };
    terminal::warn(destination.write(files, Notes::new()).map_err(advise)?);
    Ok(format!("wrote {count} tensors and {INDEX} in {}\n", folder.display()))
}

/// A folder holds one dump. Its index vouches for the arrays, which have no mark.
struct DumpFiles;

#[derive(Deserialize)]
struct Index {
    #[serde(rename = "format")]
    _format: u32,
    samples: usize,
    tensors: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    file: String,
    #[serde(rename = "kernel")]
    _kernel: String,
    dtype: String,
    shape: Vec<usize>,
}

impl Index {
    fn read(folder: &Path) -> Option<Self> {
        let path = Some(folder.join(INDEX)).filter(|path| path.is_file())?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// Whether this is the array that it lists. NumPy spells a header otherwise, so one that was saved again is not.
    fn lists(&self, name: &str, contents: &[u8]) -> Option<bool> {
        let entry = self.tensors.iter().find(|entry| entry.file == name)?;
        let element = Element::ALL.into_iter().find(|&element| element_name(element) == entry.dtype)?;
        let shape = [&[self.samples], &entry.shape[..]].concat();
        let data = contents.strip_prefix(&npy::write(element, &shape[usize::from(self.samples == 1)..], &[])[..])?;
        let bytes = if element == Element::Bf16 { Element::F32 } else { element }.bytes();
        Some(shape.iter().try_fold(bytes, |bytes, &size| bytes.checked_mul(size))? == data.len())
    }
}

impl OutputSet for DumpFiles {
    fn key(&self) -> String {
        "dump-layers".to_owned()
    }

    fn recognise(&self, folder: &Path, name: &str, contents: &[u8]) -> Origin {
        let time = |name| fs::metadata(folder.join(name)).and_then(|file| file.modified()).ok();
        match Index::read(folder).map(|index| index.lists(name, contents)) {
            Some(_) if name == INDEX => Origin::Marked,
            // The index is written last.
            Some(Some(true)) if time(name) <= time(INDEX) => Origin::Intact,
            Some(Some(true)) => Origin::Marked,
            Some(Some(false)) => Origin::Edited,
            _ => Origin::Foreign,
        }
    }

    fn candidates(&self, folder: &Path) -> Vec<String> {
        let names = Index::read(folder).into_iter().flat_map(|index| index.tensors).map(|entry| entry.file);
        names.filter(|name| !name.contains('/')).collect()
    }
}
