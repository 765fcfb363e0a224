//! Reads the tensors that a model holds, in its own file or in one beside it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use tinsmith_graph::limits::MAX_TENSOR_BYTES;
use tinsmith_graph::{Element, Tensor, TensorType};

use super::elements::{self, FLOAT64};
use super::float64::Float64;
use super::proto;
use super::value::Value;
use crate::Foreign;
use crate::compose::Composer;

type Result<T> = std::result::Result<T, String>;

/// A tensor as a file holds it. It may have no elements.
pub(super) struct Constant {
    /// A float64 tensor is held here as uint64, with the same bits.
    pub tensor: Tensor,
    pub is_float64: bool,
}

impl Constant {
    pub fn into_value(self, composer: &mut Composer) -> crate::error::Result<Value> {
        if !self.is_float64 {
            return Value::constant(composer, self.tensor);
        }
        composer.spend(self.tensor.data.len())?;
        let numbers = self.tensor.words().map(|bits| f64::from_bits(bits.cast_unsigned()));
        Ok(Float64::new(self.tensor.ty.shape.clone(), numbers).into())
    }
}

/// Checks a shape from the file, for a tensor with `width` bytes in each element. Sizes may be 0.
pub(super) fn checked_shape(sizes: &[i64], width: usize) -> Result<Vec<usize>> {
    let shape: Option<Vec<usize>> = sizes.iter().map(|&size| size.try_into().ok()).collect();
    let shape = shape.ok_or_else(|| format!("shape {sizes:?} has a negative size"))?;
    if shape.iter().fold(width, |bytes, &size| bytes.saturating_mul(size.max(1))) > MAX_TENSOR_BYTES {
        return Err(format!("a tensor of shape {shape:?} is over the limit of {} MiB", MAX_TENSOR_BYTES >> 20));
    }
    Ok(shape)
}

/// Reads a dense tensor. `folder` is the model's folder, where any external data is.
pub(super) fn dense(stored: &proto::Tensor, folder: Option<&Path>) -> Result<Constant> {
    let is_float64 = stored.element == FLOAT64;
    let element = if is_float64 { Element::U64 } else { elements::element(stored.element)? };
    let ty = TensorType::plain(element, checked_shape(&stored.shape, element.bytes())?);
    let bytes = ty.bytes();

    let raw: Arc<[u8]> =
        if stored.is_external { external(stored, bytes, folder)?.into() } else { stored.raw[..].into() };
    let tensor = match element {
        _ if !raw.is_empty() && raw.len() != bytes => {
            return Err(format!("{ty} takes {bytes} bytes, not {}", raw.len()));
        }
        _ if !raw.is_empty() => Tensor { ty, data: raw },
        _ if is_float64 => Tensor::from_integers(ty, stored.doubles.iter().map(|x| x.to_bits().cast_signed())),
        Element::F32 => Tensor::from_floats(ty, stored.floats.iter().copied()),
        Element::I64 => Tensor::from_integers(ty, stored.int64s.iter().copied()),
        Element::U32 | Element::U64 => Tensor::from_integers(ty, stored.uint64s.iter().map(|word| word.cast_signed())),
        _ => Tensor::from_integers(ty, stored.int32s.iter().copied()),
    };
    if tensor.data.len() != tensor.ty.bytes() {
        return Err(format!("{} elements do not fill {}", tensor.data.len() / element.bytes(), tensor.ty));
    }
    Ok(Constant { tensor, is_float64 })
}

/// Reads a sparse tensor. Each value has either a position in row-major order, or a coordinate for each axis.
pub(super) fn sparse(stored: &proto::SparseTensor, folder: Option<&Path>) -> Result<Constant> {
    let Constant { tensor: values, is_float64 } = dense(&stored.values, folder)?;
    let indices = dense(&stored.indices, folder)?.tensor;
    let width = values.ty.element.bytes();
    let ty = values.ty.with_shape(checked_shape(&stored.shape, width)?);
    let lens = if indices.ty.shape.len() == 1 { vec![ty.element_count()] } else { ty.shape.clone() };
    let coordinates: Vec<i64> = indices.words().collect();
    if lens.is_empty() || coordinates.len() != values.ty.element_count() * lens.len() {
        return Err(format!("sparse indices {} do not suit the values {}", indices.ty, values.ty));
    }
    let mut data = vec![0; ty.bytes()];
    for (value, at) in values.data.chunks(width).zip(coordinates.chunks(lens.len())) {
        let position = at.iter().zip(&lens).try_fold(0, |position, (&at, &len)| {
            usize::try_from(at).ok().filter(|&at| at < len).map(|at| position * len + at)
        });
        let position = position.ok_or_else(|| format!("sparse index {at:?} is outside shape {:?}", ty.shape))?;
        data[position * width..][..width].copy_from_slice(value);
    }
    Ok(Constant { tensor: Tensor { ty, data: data.into() }, is_float64 })
}

fn entry<'a>(stored: &'a proto::Tensor, key: &str) -> Option<&'a str> {
    stored.external.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
}

fn unreadable(location: &str, error: &io::Error) -> String {
    format!("its data is in {location:?}, beside the model, which cannot be read: {error}")
}

/// The file that holds a tensor's data. It must be within the model's folder, so that a model cannot copy arbitrary
/// files into a library.
pub(super) fn external_file(stored: &proto::Tensor, folder: Option<&Path>) -> Result<PathBuf> {
    let location = entry(stored, "location").ok_or("its data is in another file, which the model does not name")?;
    let folder = folder.ok_or_else(|| format!("its data is in {location:?}, but the model was given with no path"))?;
    let resolved = |path: &Path| Path::new(".").join(path).canonicalize().map_err(|error| unreadable(location, &error));
    let path = folder.join(location);
    let only_descends =
        Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if only_descends && resolved(&path)?.starts_with(resolved(folder)?) && path.is_file() {
        return Ok(path);
    }
    Err(format!("its data is in {location:?}, but must be in a file within the model's folder"))
}

fn external(stored: &proto::Tensor, bytes: usize, folder: Option<&Path>) -> Result<Vec<u8>> {
    let number = |key: &str, default: usize| {
        entry(stored, key).map_or(Ok(default), |text| text.parse().map_err(|_| format!("its data's {key} is {text:?}")))
    };
    let (path, location) = (external_file(stored, folder)?, entry(stored, "location").unwrap_or_default());
    let (offset, length, mut data) = (number("offset", 0)?, number("length", bytes)?, Vec::new());
    if length != bytes {
        return Err(format!("its data in {location:?} is {length} bytes long, but its shape takes {bytes}"));
    }
    // A Git LFS pointer or a web page would otherwise be read as weights without any error.
    if let Some(foreign) = Foreign::of_download(&path) {
        return Err(format!("its data is in {location:?}, but {foreign}"));
    }
    let read = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(offset as u64))?;
        file.take(bytes as u64).read_to_end(&mut data)
    });
    if read.map_err(|error| unreadable(location, &error))? < bytes {
        return Err(format!(
            "its data is {bytes} bytes from byte {offset} of {location:?}, but that file is too short"
        ));
    }
    Ok(data)
}
