//! Samples of a model's inputs, and the files that users save them in.

mod encode;
pub mod files;
pub mod folder;
pub mod format;
pub mod hints;
pub mod labels;
pub mod npy;
mod npz;
mod picture;
mod sound;
mod table;

use std::path::{Path, PathBuf};

use tinsmith_graph::{Graph, Tensor, TensorType};

use self::files::{Loaded, Loader, Role};
use crate::{Error, Model};

/// Inputs like those that a model will meet, to calibrate it with.
#[derive(Clone, Debug)]
pub struct Samples {
    /// There is at least one sample, and each has a tensor for each input.
    samples: Vec<Vec<Tensor>>,
    /// The files that they were read from.
    pub(crate) files: Vec<PathBuf>,
    /// What was left out of those files, or may have been misread.
    pub(crate) warnings: Vec<String>,
}

impl Samples {
    /// Reads one `.npz` file, or a file or a folder for each of the model's inputs: `.npy`, CSV, WAV, PNG, JPEG or raw.
    pub fn read(model: &Model, paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let paths: Vec<PathBuf> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
        let role = Role { files: "one .npz file, or a file or a folder", name: "input", must_be_finite: true };
        let loader = Loader::new(&model.graph, &model.graph.body.inputs, role, model.hints);
        let Loaded { bytes, warnings } = loader.load(&paths).map_err(Error::other)?;
        Ok(Self { files: paths, warnings, ..Self::new(model, bytes)? })
    }

    /// Each sample is the bytes of all the model's inputs in order, little-endian and row-major.
    pub fn new(model: &Model, samples: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Self, Error> {
        let size: usize = input_types(&model.graph).map(TensorType::bytes).sum();
        let split = |(index, sample): (usize, _)| {
            let mut rest: &[u8] = AsRef::as_ref(&sample);
            if rest.len() != size {
                return Err(
                    model.refusal(format!("sample {index} has {} bytes, but the inputs take {size}", rest.len()))
                );
            }
            let tensor = |ty: &TensorType| Tensor {
                ty: ty.clone(),
                data: rest.split_off(..ty.bytes()).unwrap_or_default().into(),
            };
            let tensors: Vec<Tensor> = input_types(&model.graph).map(tensor).collect();
            if tensors.iter().any(|tensor| tensor.ty.element.is_float() && !tensor.floats().all(f32::is_finite)) {
                return Err(model.refusal(format!("sample {index} holds a number that is not finite")));
            }
            Ok(tensors)
        };
        let samples: Vec<_> = samples.into_iter().enumerate().map(split).collect::<Result<_, _>>()?;
        if samples.is_empty() {
            Err(model.refusal("there are no samples"))
        } else {
            Ok(Self { samples, files: Vec::new(), warnings: Vec::new() })
        }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.samples.len()
    }

    /// Says that all the samples are equal.
    pub(crate) fn never_vary(&self) -> String {
        let files = Vec::from_iter(self.files.iter().map(|path| path.display().to_string())).join(", ");
        let place = if files.is_empty() { String::new() } else { format!(" in {files}") };
        let problem = match self.count() {
            1 => format!("there is only one sample{place}"),
            count => format!("the {count} samples{place} are all the same"),
        };
        format!("{problem}, which says nothing of how the inputs vary; calibrate on about a hundred real ones")
    }

    pub(crate) fn for_model(&self, model: &Model) -> Result<&[Vec<Tensor>], Error> {
        let fits = self.samples[0].iter().map(|tensor| &tensor.ty).eq(input_types(&model.graph));
        if fits { Ok(&self.samples) } else { Err(model.refusal("the samples are for a model with other inputs")) }
    }
}

fn input_types(graph: &Graph) -> impl Iterator<Item = &TensorType> {
    graph.body.inputs.iter().map(|&id| &graph[id].ty)
}
