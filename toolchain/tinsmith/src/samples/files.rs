//! Finds the array that a user saved for each of a model's tensors, and divides them into samples.

use std::fs;
use std::path::{Path, PathBuf};

use tinsmith_bundle::element_name;
use tinsmith_graph::{Graph, TensorType, ValueId};
use tinsmith_import::Foreign;

use super::encode::encode;
use super::npy::{Array, Values, ZIP_MAGIC};
use super::npz;

pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// What files are read for.
#[derive(Clone, Copy)]
pub struct Role {
    /// What the user must give for each tensor.
    pub files: &'static str,
    /// `input` or `output`.
    pub name: &'static str,
    pub must_be_finite: bool,
}

/// Takes a `.npy` file for each of these tensors, or one `.npz` file. Gives the bytes of each sample, with all its
/// tensors in order, and any warnings.
pub fn load(
    graph: &Graph,
    ports: &[ValueId],
    paths: &[PathBuf],
    role: Role,
) -> Result<(Vec<Vec<u8>>, Vec<String>), String> {
    let arrays = arrays(graph, ports, paths, role)?;
    let (mut samples, mut warnings) = (vec![Vec::new()], Vec::new());
    for (index, ((place, array), &port)) in arrays.iter().zip(ports).enumerate() {
        let (ty, in_file) = (&graph[port].ty, |problem| format!("{place}: {problem}"));
        let count = sample_count(&array.shape, &ty.shape, role.name).map_err(in_file)?;
        if index == 0 {
            samples.resize(count, Vec::new());
        } else if count != samples.len() {
            let (first, expected) = (&arrays[0].0, samples.len());
            return Err(in_file(format!("the number of samples is {count}, but in {first} it is {expected}")));
        }
        if role.must_be_finite {
            check_finite(array, ty.element_count()).map_err(in_file)?;
        }
        let (bytes, warning) = encode(array, ty, role.name).map_err(in_file)?;
        warnings.extend(warning.map(in_file));
        for (at, sample) in samples.iter_mut().enumerate() {
            sample.extend_from_slice(&bytes[at * ty.bytes()..][..ty.bytes()]);
        }
    }
    Ok((samples, warnings))
}

/// Reads an array for each tensor, with a label that says where it is from.
fn arrays(graph: &Graph, ports: &[ValueId], paths: &[PathBuf], role: Role) -> Result<Vec<(String, Array)>, String> {
    let in_file = |path: &Path, problem| format!("{}: {problem}", path.display());
    if let [path] = paths {
        let bytes = read_bytes(path).map_err(|problem| in_file(path, problem))?;
        if bytes.starts_with(ZIP_MAGIC) {
            let tensors = Vec::from_iter(ports.iter().map(|&id| &graph[id]));
            let arrays = npz::arrays(&bytes, &tensors, role.name).map_err(|problem| in_file(path, problem))?;
            return Ok(arrays
                .into_iter()
                .map(|(key, array)| (in_file(path, format!("array {key:?}")), array))
                .collect());
        }
    }
    if paths.len() != ports.len() {
        let types = Vec::from_iter(ports.iter().map(|&id| describe(&graph[id].ty))).join(", ");
        let (Role { files, name, .. }, found) = (role, paths.len());
        return Err(format!("give {files} for each of the model's {name}s ({types}); found {found}"));
    }
    let array =
        |path: &PathBuf| Ok((path.display().to_string(), read(path).map_err(|problem| in_file(path, problem))?));
    paths.iter().map(array).collect()
}

fn check_finite(array: &Array, sample_len: usize) -> Result<(), String> {
    let Values::Floats(values) = &array.values else { return Ok(()) };
    let Some((at, found)) = values.iter().enumerate().find(|&(_, value)| !(value as f32).is_finite()) else {
        return Ok(());
    };
    let (element, sample) = (at % sample_len, at / sample_len);
    Err(format!("element {element} of sample {sample} is {found:e}, but each must be a finite float32"))
}

pub fn describe(ty: &TensorType) -> String {
    format!("{} {:?}", element_name(ty.element), ty.shape)
}

pub fn read(path: &Path) -> Result<Array, String> {
    Array::parse(&read_bytes(path)?)
        .map_err(|problem| Foreign::of_download(path).map_or(problem, |foreign| foreign.to_string()))
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(format!("expected a .npy file of up to {} MiB", MAX_FILE_BYTES >> 20));
    }
    fs::read(path).map_err(|error| error.to_string())
}

/// Axes of size 1, the batch axis among them, may come and go, and a sample may be flat. Several are stacked in front.
pub(super) fn sample_count(found: &[usize], input: &[usize], role: &str) -> Result<usize, String> {
    let squeeze = |shape: &[usize]| shape.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
    let is_sample = |shape: &[usize]| [squeeze(input), vec![input.iter().product()]].contains(&squeeze(shape));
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
