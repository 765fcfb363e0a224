//! Writes each layer's output as a `.npy` file, with an index of the files.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use tinsmith_board::Dump;
use tinsmith_bundle::{
    Destination, File, Name, Notes, Origin, OutputSet, WriteError, blank_seal, element_name, listing, sealed,
};
use tinsmith_graph::Element;
use tinsmith_lower::LayerInfo;

use crate::pipeline::{Hooks, compile_like};
use crate::samples::npy;
use crate::workflow::emulation::Emulation;
use crate::workflow::event::warn;
use crate::workflow::{Observer, json};
use crate::{Bundle, Error, Model};

const INDEX: &str = "layers.json";

/// What `dump_layers` wrote.
pub struct LayerDump {
    pub folder: PathBuf,
    /// The number of `.npy` files.
    pub tensors: usize,
    /// The name of the file that lists them.
    pub index: &'static str,
}

/// Refuses, before any work, a folder whose index may not be replaced.
pub(super) fn check(folder: &Path, inputs: &[PathBuf]) -> Result<(), Error> {
    Destination { folder, set: &DumpFiles, inputs }.check(&[INDEX.to_owned()]).map_err(advise)
}

fn advise(error: WriteError) -> Error {
    Error::other(error.advise("give --dump-layers another folder"))
}

/// Runs an instrumented copy of the bundle, and writes what its layers gave.
pub(super) fn dump_layers(
    model: &Model,
    bundle: &Bundle,
    emulation: &Emulation,
    samples: &[Vec<u8>],
    folder: &Path,
    observer: Observer,
) -> Result<LayerDump, Error> {
    let bundle = compile_like(model, &emulation.target, bundle, Hooks::Dump)?;
    let dumps = emulation.dump(&bundle, samples)?;
    let (mut files, entries) = arrays(&bundle.layers, &dumps, samples.len())?;
    let tensors = files.len();
    let index = json::document(json!({ "samples": samples.len(), "tensors": entries, "seal": blank_seal() }));
    files.insert(0, File::new(INDEX, sealed(index)));
    let destination = Destination { folder, set: &DumpFiles, inputs: &model.files };
    warn(observer, destination.write(files, Notes::new()).map_err(advise)?);
    Ok(LayerDump { folder: folder.to_owned(), tensors, index: INDEX })
}

/// Returns a `.npy` file for each output of each layer, and the files' entries in the index.
fn arrays(layers: &[LayerInfo], dumps: &[Dump], samples: usize) -> Result<(Vec<File>, Vec<Value>), Error> {
    let (mut files, mut entries) = (Vec::new(), Vec::new());
    for (number, layer) in layers.iter().enumerate() {
        for (output, view) in layer.views.outputs.iter().enumerate() {
            let runs = dumps.iter().filter_map(|dump| dump.get(&(number, output)));
            let data: Vec<u8> = runs.flatten().copied().collect();
            if data.len() != samples * view.ty.bytes() {
                return Err(Error::other(format!("the firmware sent only a part of the output of {}", layer.origin)));
            }
            let suffix = if output == 0 { String::new() } else { format!(".{output}") };
            let name = format!("{number:03}_{}{suffix}.npy", Name::from_text(&layer.origin.to_string()));
            let shape = [&[samples], &view.ty.shape[..]].concat();
            let contents = npy::write(view.ty.element, &shape[usize::from(samples == 1)..], &data);
            entries.push(json!({
                "file": name,
                "digest": listing(&contents),
                "layer": number,
                "node": layer.origin.to_string(),
                "kernel": layer.kernel,
                "name": view.name,
                "dtype": element_name(view.ty.element),
                "shape": view.ty.shape,
                "quantization": tinsmith_bundle::quantization(&view.ty),
            }));
            files.push(File::new(name, contents));
        }
    }
    Ok((files, entries))
}

/// A folder holds one dump. The arrays carry no mark, so only the index shows that they are ours.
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

    /// Whether a file is the array that the index lists. One that NumPy saved again is not, as its header differs.
    fn lists(&self, name: &str, contents: &[u8]) -> bool {
        let Some(entry) = self.tensors.iter().find(|entry| entry.file == name) else { return false };
        let shape = [&[self.samples], &entry.shape[..]].concat();
        let header = |element| npy::write(element, &shape[usize::from(self.samples == 1)..], &[]);
        Element::ALL
            .into_iter()
            .any(|element| element_name(element) == entry.dtype && contents.starts_with(&header(element)))
    }
}

impl OutputSet for DumpFiles {
    fn key(&self) -> String {
        "dump-layers".to_owned()
    }

    fn recognise(&self, folder: &Path, name: &str, contents: &[u8]) -> Origin {
        Origin::marked_if(Index::read(folder).is_some_and(|index| name == INDEX || index.lists(name, contents)))
    }

    fn index(&self) -> Option<String> {
        Some(INDEX.to_owned())
    }

    fn candidates(&self, folder: &Path) -> Vec<String> {
        let names = Index::read(folder).into_iter().flat_map(|index| index.tensors).map(|entry| entry.file);
        names.filter(|name| !name.contains('/')).collect()
    }
}
