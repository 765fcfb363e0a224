//! Finds what a user saved for each of a model's tensors, and divides it into samples.

use std::path::{Path, PathBuf};

use tinsmith_bundle::element_name;
use tinsmith_graph::{Element, Graph, Tensor, TensorType, Value, ValueId};

use super::encode::encode;
use super::folder::Listing;
use super::format::{self, Format, check_decoded};
use super::hints::Hints;
use super::npy::{self, Array, Values};
use super::{npz, picture, sound, table};

/// A folder may give a warning for each of its files, so the rest are only counted.
const MAX_WARNINGS: usize = 5;

/// What files are read for.
#[derive(Clone, Copy)]
pub struct Role {
    /// What the user must give for each tensor.
    pub files: &'static str,
    /// `input` or `output`.
    pub name: &'static str,
    pub must_be_finite: bool,
}

pub struct Loaded {
    /// Each sample holds the bytes of all its tensors, in order.
    pub bytes: Vec<Vec<u8>>,
    pub warnings: Vec<String>,
}

/// Gathers the samples of several tensors.
pub struct Loader<'a> {
    columns: Vec<Column<'a>>,
    role: Role,
    hints: Hints,
    warnings: Vec<String>,
}

/// The samples of one tensor.
struct Column<'a> {
    tensor: &'a Value,
    bytes: Vec<u8>,
    count: usize,
    /// Where they are from, for a message.
    place: String,
}

impl<'a> Loader<'a> {
    pub fn new(graph: &'a Graph, ports: &[ValueId], role: Role, hints: Hints) -> Self {
        let column = |&id: &ValueId| Column { tensor: &graph[id], bytes: Vec::new(), count: 0, place: String::new() };
        Self { columns: ports.iter().map(column).collect(), role, hints, warnings: Vec::new() }
    }

    /// Takes a file or a folder for each tensor, or else one `.npz` file or one folder of them.
    pub fn load(mut self, paths: &[PathBuf]) -> Result<Loaded, String> {
        if paths.len() != 1 {
            self.check_count(paths.len())?;
        }
        for (port, path) in paths.iter().enumerate() {
            let alone = paths.len() == 1;
            let Some(files) = self.list(port, path)? else {
                self.add_file(port, path, alone)?;
                continue;
            };
            for file in files {
                self.add_file(port, &file, alone)?;
                let filled = if alone { &mut self.columns[..] } else { &mut self.columns[port..=port] };
                filled.iter_mut().for_each(|column| column.place = path.display().to_string());
                check_decoded(filled.iter().map(|column| column.bytes.len()).sum()).map_err(at(path))?;
            }
        }
        self.finish()
    }

    /// Takes the contents of a `.npy` file for each tensor.
    pub fn load_arrays(mut self, arrays: &[Vec<u8>]) -> Result<Loaded, String> {
        self.check_count(arrays.len())?;
        for (port, bytes) in arrays.iter().enumerate() {
            let place = format!("{} {port}", self.role.name);
            let added = Array::parse(bytes).and_then(|array| self.add_array(port, &place, &array));
            added.map_err(|problem| format!("{place}: {problem}"))?;
        }
        self.finish()
    }

    /// The number of samples in one file for the first tensor.
    pub fn count(mut self, file: &Path) -> Result<usize, String> {
        self.add_file(0, file, true)?;
        Ok(self.columns.first().map_or(0, |column| column.count))
    }

    fn check_count(&self, found: usize) -> Result<(), String> {
        if found == self.columns.len() {
            return Ok(());
        }
        let types = Vec::from_iter(self.columns.iter().map(|column| describe(&column.tensor.ty))).join(", ");
        let Role { files, name, .. } = self.role;
        Err(format!("give {files} for each of the model's {name}s ({types}); found {found}"))
    }

    /// The files in `path`, if it is a folder.
    fn list(&mut self, port: usize, path: &Path) -> Result<Option<Vec<PathBuf>>, String> {
        if !path.is_dir() {
            return Ok(None);
        }
        let listing = Listing::of(path).map_err(at(path))?;
        // Each file has at least one sample.
        let sample_bytes = self.columns.get(port).map_or(0, |column| column.tensor.ty.bytes());
        check_decoded(listing.files.len() * sample_bytes).map_err(at(path))?;
        self.warnings.extend(listing.warning());
        Ok(Some(listing.files))
    }

    /// A file that is given `alone` may be an archive for all the tensors.
    fn add_file(&mut self, port: usize, path: &Path, alone: bool) -> Result<(), String> {
        let (format, bytes) = format::read(path).map_err(at(path))?;
        if format == Format::Npz && alone {
            return self.add_archive(path, &bytes);
        }
        if alone && port + 1 != self.columns.len() {
            return self.check_count(1);
        }
        let mut warnings = Vec::new();
        self.decode(port, &path.display().to_string(), format, bytes, &mut warnings).map_err(at(path))?;
        self.warnings.extend(warnings.into_iter().map(at(path)));
        Ok(())
    }

    fn decode(
        &mut self,
        port: usize,
        place: &str,
        format: Format,
        bytes: Vec<u8>,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        let ty = &self.columns[port].tensor.ty;
        let array = match format {
            Format::Npy | Format::Npz => return npy::for_each(&bytes, |array| self.add_array(port, place, &array)),
            Format::Raw => return self.add_raw(port, place, Tensor { ty: ty.clone(), data: bytes.into() }),
            Format::Table => table::decode(&bytes, ty, self.hints, warnings)?,
            Format::Sound => sound::decode(&bytes, ty, warnings)?,
            Format::Png | Format::Jpeg => picture::decode(&bytes, format, ty, self.hints, warnings)?,
        };
        self.add_array(port, place, &array)
    }

    fn add_archive(&mut self, path: &Path, bytes: &[u8]) -> Result<(), String> {
        let tensors = Vec::from_iter(self.columns.iter().map(|column| column.tensor));
        let arrays = npz::arrays(bytes, &tensors, self.role.name).map_err(at(path))?;
        for (port, (key, array)) in arrays.iter().enumerate() {
            let place = at(path)(format!("array {key:?}"));
            self.add_array(port, &place, array).map_err(|problem| format!("{place}: {problem}"))?;
        }
        self.check_alike()
    }

    fn add_array(&mut self, port: usize, place: &str, array: &Array) -> Result<(), String> {
        let ty = &self.columns[port].tensor.ty;
        let count = sample_count(&array.shape, &ty.shape, self.role.name)?;
        if let (true, Values::Floats(values)) = (self.role.must_be_finite, &array.values) {
            check_finite(values.iter(), ty.element_count())?;
        }
        let (bytes, warning) = encode(array, ty, self.role.name)?;
        self.warnings.extend(warning.map(|warning| format!("{place}: {warning}")));
        self.columns[port].add(place, &bytes, count);
        Ok(())
    }

    /// `all` has the tensor's type, but the bytes of any number of samples.
    fn add_raw(&mut self, port: usize, place: &str, all: Tensor) -> Result<(), String> {
        let (found, size) = (all.data.len(), all.ty.bytes());
        if found == 0 || !found.is_multiple_of(size) {
            return Err(format!("it has {found} bytes, but each sample of {} takes {size}", describe(&all.ty)));
        }
        if all.ty.element == Element::Bool && all.data.iter().any(|&byte| byte > 1) {
            return Err("each byte of a bool tensor must be 0 or 1".to_owned());
        }
        if self.role.must_be_finite && all.ty.element.is_float() {
            check_finite(all.floats().map(f64::from), all.ty.element_count())?;
        }
        self.columns[port].add(place, &all.data, found / size);
        Ok(())
    }

    /// Refuses tensors with different numbers of samples.
    fn check_alike(&self) -> Result<(), String> {
        let Some(Column { count, place, .. }) = self.columns.iter().find(|each| each.count != self.columns[0].count)
        else {
            return Ok(());
        };
        let Column { count: expected, place: first, .. } = &self.columns[0];
        Err(format!("{place}: the number of samples is {count}, but in {first} it is {expected}"))
    }

    fn finish(mut self) -> Result<Loaded, String> {
        self.check_alike()?;
        let sample = |at| Vec::from_iter(self.columns.iter().map(|column| column.sample(at))).concat();
        let bytes = (0..self.columns.first().map_or(1, |column| column.count)).map(sample).collect();
        if self.warnings.len() > MAX_WARNINGS + 1 {
            let more = self.warnings.split_off(MAX_WARNINGS).len();
            self.warnings.push(format!("there are {more} more warnings about the samples"));
        }
        Ok(Loaded { bytes, warnings: self.warnings })
    }
}

impl Column<'_> {
    fn add(&mut self, place: &str, bytes: &[u8], count: usize) {
        self.bytes.extend_from_slice(bytes);
        self.count += count;
        place.clone_into(&mut self.place);
    }

    fn sample(&self, at: usize) -> &[u8] {
        let size = self.tensor.ty.bytes();
        &self.bytes[at * size..][..size]
    }
}

/// Puts a path before a message.
pub(super) fn at(path: &Path) -> impl Fn(String) -> String {
    move |problem| format!("{}: {problem}", path.display())
}

fn check_finite(values: impl Iterator<Item = f64>, sample_len: usize) -> Result<(), String> {
    let Some((at, found)) = values.enumerate().find(|&(_, value)| !(value as f32).is_finite()) else {
        return Ok(());
    };
    let (element, sample) = (at % sample_len, at / sample_len);
    Err(format!("element {element} of sample {sample} is {found:e}, but each must be a finite float32"))
}

pub fn describe(ty: &TensorType) -> String {
    format!("{} {:?}", element_name(ty.element), ty.shape)
}

/// A shape without its axes of size 1.
pub(super) fn long_axes(shape: &[usize]) -> Vec<usize> {
    shape.iter().copied().filter(|&size| size != 1).collect()
}

/// Axes of size 1, the batch axis among them, may come and go, and a sample may be flat. Several are stacked in front.
pub(super) fn sample_count(found: &[usize], input: &[usize], role: &str) -> Result<usize, String> {
    let is_sample = |shape: &[usize]| [long_axes(input), vec![input.iter().product()]].contains(&long_axes(shape));
    match found {
        _ if is_sample(found) => Ok(1),
        [0, ..] => Err("the array holds no samples".to_owned()),
        [count, sample @ ..] if is_sample(sample) && !sample.contains(&0) => Ok(*count),
        _ => {
            let sample = input.strip_prefix(&[1]).unwrap_or(input).iter().map(|size| format!(", {size}"));
            let several = format!("[N{}]", sample.collect::<String>());
            // An open size is 1 unless it is given.
            let mut sizes = input.iter().zip(found).skip(1).filter(|(wanted, found)| wanted != found).peekable();
            let may_be_open = found.len() == input.len() && sizes.peek().is_some() && sizes.all(|(&size, _)| size == 1);
            let advice = if may_be_open { "; if the model leaves a size open, give it with --dim" } else { "" };
            Err(format!(
                "the shape is {found:?}, but the model's {role} takes {input:?}, or {several} for N samples{advice}"
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_as_users_save_them() {
        let count = |found: &[usize]| sample_count(found, &[1, 4, 6, 1], "input").ok();
        for one in [&[1, 4, 6, 1][..], &[4, 6, 1], &[4, 6], &[24], &[1, 24]] {
            assert_eq!(count(one), Some(1), "{one:?}");
        }
        for four in [&[4, 4, 6, 1][..], &[4, 1, 4, 6, 1], &[4, 4, 6], &[4, 24]] {
            assert_eq!(count(four), Some(4), "{four:?}");
        }
        for wrong in [&[6, 4][..], &[], &[0, 4, 6], &[48], &[4, 6, 3], &[2, 2, 4, 6]] {
            assert_eq!(count(wrong), None, "{wrong:?}");
        }
        assert_eq!(
            [&[][..], &[1], &[5], &[5, 1]].map(|found| sample_count(found, &[1, 1], "input").unwrap()),
            [1, 1, 5, 5]
        );
        assert!(sample_count(&[1, 8, 3], &[1, 1, 3], "input").unwrap_err().ends_with("give it with --dim"));
    }
}
