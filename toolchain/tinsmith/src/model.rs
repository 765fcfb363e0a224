use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tinsmith_graph::Graph;
use tinsmith_import::{Foreign, Outline};

use crate::audit::History;
use crate::error::{Error, Kind};
use crate::quantizer::FloatSource;
use crate::samples::hints::{Hints, WholeNumbers};

const MAX_FILE_BYTES: u64 = 512 << 20;

/// A network that has been read and checked. It can be compiled any number of times.
#[derive(Clone, Debug)]
pub struct Model {
    /// Its file, or the name that it was built under.
    pub(crate) path: PathBuf,
    /// The files that it was made from. No output may replace one of them.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) graph: Graph,
    /// See [`Self::graph_as_read`].
    pub(crate) as_read: Arc<OnceLock<Graph>>,
    /// What it was quantized from, if it was.
    pub(crate) float: Option<Arc<FloatSource>>,
    /// If `graph` takes its inputs as some options ask, the graph that still takes a whole window. See [`crate::inputs`].
    pub(crate) over_window: Option<Arc<Graph>>,
    pub(crate) history: History,
    /// How to read files of samples for it.
    pub(crate) hints: Hints,
}

/// What a model's file leaves open. Start from `ReadOptions::default()`, and set what differs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Sizes by name, such as `batch`. Naming one that the model does not leave open is an error.
    pub dims: BTreeMap<String, usize>,
    /// Which of a TFLite model's signatures to take. By default, its main graph.
    pub signature: Option<String>,
    /// For each custom operator, by its name, the C function that the library calls in its place.
    pub custom_ops: BTreeMap<String, String>,
    /// Outputs to keep in the state, each with the input that takes it in the next run, by name or by position.
    pub carries: Vec<(String, String)>,
    /// The real values that a picture's 0 and 255 stand for, when one is read as a sample. Both are finite.
    pub pixel_range: Option<[f64; 2]>,
    pub(crate) whole_numbers: Option<WholeNumbers>,
}

// The ends of `pixel_range` are never NaN.
impl Eq for ReadOptions {}

impl ReadOptions {
    pub(crate) fn for_importer(&self, path: &Path) -> tinsmith_import::Options {
        let Self { dims, signature, custom_ops, carries, .. } = self.clone();
        tinsmith_import::Options { dims, signature, custom_ops, carries, folder: path.parent().map(Path::to_owned) }
    }
}

impl Model {
    /// Reads a model's file of up to 512 MiB, which may also be C source with the model in an array.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read_with(path, &ReadOptions::default())
    }

    /// As [`Self::read`], for a file that leaves something open.
    pub fn read_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self, Error> {
        Self::parse(path.as_ref().to_owned(), &read_model_file(path.as_ref())?, options)
    }

    pub(crate) fn parse(path: PathBuf, bytes: &[u8], options: &ReadOptions) -> Result<Self, Error> {
        let files = [vec![path.clone()], tinsmith_import::external_files(bytes, &options.for_importer(&path))].concat();
        let hints = Hints { pixel_range: options.pixel_range, whole_numbers: options.whole_numbers };
        match tinsmith_import::import_with(bytes, &options.for_importer(&path)) {
            Ok(graph) => {
                let history = History::of_file(bytes, &files[1..], options)?;
                Ok(Self { path, files, history, hints, ..Self::from_graph(graph) })
            }
            Err(problem) => Err(Kind::Refused { model: path, problem: problem.to_string() }.into()),
        }
    }

    /// A model named `model`, from a verified graph.
    pub(crate) fn from_graph(graph: Graph) -> Self {
        Self {
            path: "model".into(),
            files: Vec::new(),
            graph,
            as_read: Arc::default(),
            float: None,
            over_window: None,
            history: History::default(),
            hints: Hints::default(),
        }
    }

    pub(crate) fn add_files(&mut self, files: &[PathBuf]) {
        let mut known: HashSet<_> = self.files.iter().cloned().collect();
        self.files.extend(files.iter().filter(|&file| known.insert(file.clone())).cloned());
    }

    /// Another graph that stands for the same file.
    pub(crate) fn with_graph(&self, graph: Graph) -> Self {
        let as_read = Arc::new(self.graph_as_read().clone().into());
        Self {
            path: self.path.clone(),
            files: self.files.clone(),
            graph,
            as_read,
            float: None,
            over_window: None,
            history: self.history.clone(),
            hints: self.hints,
        }
    }

    /// The graph before any quantization, with its composites expanded. Its MACs are the model's.
    pub(crate) fn graph_as_read(&self) -> &Graph {
        self.as_read.get_or_init(|| tinsmith_reference::expanded(&self.graph))
    }

    /// Reports a stage's error as something in this model that cannot be compiled.
    pub(crate) fn refusal(&self, problem: impl Display) -> Error {
        Kind::Refused { model: self.path.clone(), problem: problem.to_string() }.into()
    }

    /// Reports a stage's error as a fault of the compiler.
    pub(crate) fn fault(&self, stage: &'static str, problem: impl Display) -> Error {
        Kind::Internal { model: self.path.clone(), stage, problem: problem.to_string() }.into()
    }
}

pub(crate) fn read_model_file(path: &Path) -> Result<Vec<u8>, Error> {
    if path.is_dir() {
        return Err(Kind::Refused { model: path.to_owned(), problem: Foreign::of_folder(path).to_string() }.into());
    }
    let unwrapped = tinsmith_import::unwrap_c_array(path, read_file(path)?);
    Ok(unwrapped.map_err(|problem| Kind::Refused { model: path.to_owned(), problem: problem.to_string() })?)
}

/// Lists what a model's file holds, even if it cannot be compiled.
pub(crate) fn outline(path: &Path, bytes: &[u8], options: &ReadOptions) -> Result<Outline, Error> {
    let outline = tinsmith_import::outline(bytes, &options.for_importer(path));
    Ok(outline.map_err(|problem| Kind::Refused { model: path.to_owned(), problem: problem.to_string() })?)
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    Ok(read_within_limit(path).map_err(|cause| Kind::Read { path: path.to_owned(), cause })?)
}

fn read_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    // A pipe or a device does not know its length.
    if file.metadata()?.len() > MAX_FILE_BYTES
        || file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES
    {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}
