//! Reads the numbers that `--labels` gives, from a file or from the names of subfolders.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::files::{Loader, Role, at};
use super::folder::Listing;
use super::format::{self, Format, check_decoded};
use super::npy::{self, Array, Values};
use super::npz;
use super::table::Table;
use crate::Model;

#[derive(Default)]
pub struct LabelNumbers {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
    /// The names of the subfolders, if the classes are their positions.
    pub class_names: Vec<String>,
    pub warnings: Vec<String>,
}

impl LabelNumbers {
    /// The labels are for this many samples of the model's inputs. The caller names `path` in an error.
    pub fn read(path: &Path, model: &Model, samples: usize) -> Result<Self, String> {
        let mut labels = Self::default();
        if !path.is_dir() {
            labels.add_file(path, Some(samples))?;
            return Ok(labels);
        }
        let listing = Listing::of(path)?;
        if listing.folders.is_empty() {
            listing.files.iter().try_for_each(|file| labels.add_file(file, None).map_err(at(file)))?;
            return Ok(labels);
        }
        let classes = labels.classes(path, &listing);
        let role = Role { files: "a folder", name: "input", must_be_finite: false };
        for file in &listing.files {
            let class = file.ancestors().find_map(|folder| classes.get(folder));
            let class = class.ok_or_else(|| format!("{} is in no subfolder, so it has no class", file.display()))?;
            // Every file has a sample, so only more samples than files make it worth decoding them again.
            let loader = Loader::new(&model.graph, &model.graph.body.inputs, role, model.hints);
            let count = if listing.files.len() >= samples { 1 } else { loader.count(file)? };
            labels.values.extend(std::iter::repeat_n(*class, count));
        }
        labels.shape = vec![labels.values.len()];
        Ok(labels)
    }

    /// Gives each subfolder its class: its number if all are numbered, and otherwise its position.
    fn classes(&mut self, root: &Path, listing: &Listing) -> HashMap<PathBuf, f64> {
        let folders = Vec::from_iter(listing.folders.iter().filter(|folder| folder.parent() == Some(root)).cloned());
        let name = |folder: &PathBuf| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let names = Vec::from_iter(folders.iter().map(name));
        let numbers: Option<Vec<u32>> = names.iter().map(|name| name.parse().ok()).collect();
        if let Some([first, second]) = names.array_windows().find(|[first, second]| first > second) {
            self.warnings.push(at(root)(format!(
                "the class {first:?} comes before {second:?} here, but after it in Keras and torchvision, which sort \
                 names letter by letter"
            )));
        }
        if numbers.is_none() {
            self.class_names = names;
        }
        let classes = numbers.unwrap_or_else(|| (0..folders.len() as u32).collect());
        folders.into_iter().zip(classes.into_iter().map(f64::from)).collect()
    }

    /// `samples` is the number of labels that the file should have, if that is known.
    fn add_file(&mut self, path: &Path, samples: Option<usize>) -> Result<(), String> {
        let (format, bytes) = format::read(path)?;
        match format {
            Format::Npy => npy::for_each(&bytes, |array| self.add_array(array)),
            Format::Npz => self.add_array(npz::labels(&bytes)?),
            Format::Table => {
                let table = Table::read(&bytes, &|_| Ok(()))?;
                self.warnings.extend(table.warning.map(at(path)));
                self.add(vec![table.values.len() / table.width, table.width], table.values)
            }
            Format::Raw => {
                let is_width = |width: &usize| samples.is_some_and(|samples| samples * width == bytes.len());
                let width = [1, 2, 4, 8].into_iter().find(is_width).ok_or_else(|| {
                    format!("its {} bytes are not one integer of 1, 2, 4 or 8 bytes for each sample", bytes.len())
                })?;
                let number = |bytes: &[u8]| bytes.iter().rfold(0.0, |high, &byte| high * 256.0 + f64::from(byte));
                self.add(vec![bytes.len() / width], bytes.chunks(width).map(number))
            }
            Format::Sound | Format::Png | Format::Jpeg => {
                Err("a sound or a picture is no label; put each class's files in a subfolder of their own".to_owned())
            }
        }
    }

    fn add_array(&mut self, Array { shape, values, .. }: Array) -> Result<(), String> {
        match values {
            Values::Integers(values) => self.add(shape, values.iter().map(|value| value as f64)),
            Values::Floats(values) => self.add(shape, values.iter()),
        }
    }

    /// Several arrays make rows as long as the last one's.
    fn add(&mut self, shape: Vec<usize>, values: impl IntoIterator<Item = f64>) -> Result<(), String> {
        let is_first = self.values.is_empty();
        self.values.extend(values);
        let width = shape.last().copied().filter(|&width| width > 0 && self.values.len().is_multiple_of(width));
        self.shape = if is_first { shape } else { vec![self.values.len() / width.unwrap_or(1), width.unwrap_or(1)] };
        check_decoded(self.values.len())
    }
}
