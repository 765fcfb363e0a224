//! Turns the arrays that a user saved into the bytes of a model's inputs.

use std::fs;
use std::path::{Path, PathBuf};

use tinsmith_bundle::element_name;
use tinsmith_graph::{Element, Graph, Tensor, TensorType, ValueId};
use tinsmith_import::Foreign;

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

/// An array for each tensor, and where it is from.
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
    let Some(at) = values.iter().position(|&value| !(value as f32).is_finite()) else { return Ok(()) };
    let (element, sample, found) = (at % sample_len, at / sample_len, values[at]);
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
            Err(format!("the shape is {found:?}, but the model's {role} takes {input:?}, or {several} for N samples"))
        }
    }
}

/// The elements as the input stores them, and perhaps a warning.
fn encode(array: &Array, ty: &TensorType, role: &str) -> Result<(Vec<u8>, Option<String>), String> {
    let (found, wanted) = (array.dtype, element_name(ty.element));
    let Some(range) = ty.element.range() else {
        let reals: Vec<f32> = match &array.values {
            Values::Integers(values) => values.iter().map(|&value| value as f32).collect(),
            Values::Floats(values) => values.iter().map(|&value| value as f32).collect(),
        };
        return Ok((Tensor::from_floats(ty.clone(), reals).data.to_vec(), None));
    };
    let (min, max) = (i128::from(*range.start()), i128::from(*range.end()));

    match (&array.values, ty.scale()) {
        (Values::Floats(values), Some(scale)) => {
            if let Some(index) = values.iter().position(|value| value.is_nan()) {
                return Err(format!("element {index} is NaN, which cannot be quantized"));
            }
            let zero_point = i128::from(ty.zero_point());
            let steps =
                || values.iter().map(|&value| ((value as f32 / scale).round() as i128).saturating_add(zero_point));
            // The top of a range such as 0 to 1 often lies one step outside, which is no sign of a mistake.
            let outside = steps().filter(|step| !(min - 1..=max + 1).contains(step)).count();
            let [low, high] = [min, max].map(|step| (step - zero_point) as f32 * scale);
            let warning = format!("{outside} of the values were clamped to the {role}'s range, {low} to {high}");
            Ok((store(steps().map(|step| step.clamp(min, max)), ty.element), (outside > 0).then_some(warning)))
        }
        // They might be stored integers or real values, and a wrong guess would give a wrong answer.
        (Values::Integers(_), Some(_)) if found != wanted => Err(format!(
            "the elements are {found}, but the model's {role} is quantized {wanted}; \
             save real values as float32 to have them quantized, or quantized values as {wanted}"
        )),
        (Values::Integers(values), _) => match values.iter().position(|value| !(min..=max).contains(value)) {
            Some(index) => Err(format!("element {index} is {}, which is outside {wanted}", values[index])),
            None => Ok((store(values.iter().copied(), ty.element), None)),
        },
        (Values::Floats(_), None) => Err(format!("the elements are {found}, but the model's {role} takes {wanted}")),
    }
}

fn store(values: impl Iterator<Item = i128>, element: Element) -> Vec<u8> {
    values.flat_map(|value| value.to_le_bytes().into_iter().take(element.bytes())).collect()
}

#[cfg(test)]
mod tests {
    use tinsmith_graph::Quantization;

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
    }

    #[test]
    fn floats_round_away_from_zero_and_saturate() {
        let quantization = Some(Quantization::PerTensor { scale: 0.5, zero_point: -3 });
        let ty = TensorType { element: Element::I8, shape: vec![5], quantization };
        let values = Values::Floats(vec![0.25, -0.25, 0.2, f64::INFINITY, -100.0]);
        let (bytes, warning) = encode(&Array { dtype: "float64", shape: vec![5], values }, &ty, "input").unwrap();
        assert_eq!(bytes, [-2, -4, -3, 127, -128].map(i8::cast_unsigned));
        assert_eq!(warning.unwrap(), "2 of the values were clamped to the input's range, -62.5 to 65");
    }

    #[test]
    fn plain_integers_must_fit() {
        let ty = TensorType { element: Element::I16, shape: vec![2], quantization: None };
        let array = |values| Array { dtype: "int64", shape: vec![2], values: Values::Integers(values) };
        assert_eq!(encode(&array(vec![-2, 256]), &ty, "input").unwrap().0, [0xfe, 0xff, 0, 1]);
        assert_eq!(
            encode(&array(vec![0, 40000]), &ty, "input").unwrap_err(),
            "element 1 is 40000, which is outside int16"
        );
    }
}
