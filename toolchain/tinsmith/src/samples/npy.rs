//! Reads and writes a NumPy array of numbers.

use std::io;

use npyz::{DType, Deserialize, NpyFile, TypeChar, WriteOptions, WriterBuilder};
use tinsmith_graph::Element;

pub(super) const NPY_MAGIC: &[u8] = b"\x93NUMPY";
pub(super) const ZIP_MAGIC: &[u8] = b"PK";

pub struct Array {
    /// NumPy's name for the element type.
    pub dtype: &'static str,
    pub shape: Vec<usize>,
    /// The values are row-major, whatever the file's order.
    pub values: Values,
}

pub enum Values {
    /// Booleans are read as integers too.
    Integers(Numbers<i128>),
    Floats(Numbers<f64>),
}

/// Each number is widened only when it is read, since a file of bytes would otherwise take 16 times its size.
pub struct Numbers<Wide> {
    len: usize,
    at: Box<dyn Fn(usize) -> Wide>,
}

impl<Wide> Numbers<Wide> {
    pub fn iter(&self) -> impl Iterator<Item = Wide> {
        (0..self.len).map(&self.at)
    }
}

impl<Stored: Copy + Into<Wide> + 'static, Wide> FromIterator<Stored> for Numbers<Wide> {
    fn from_iter<Items: IntoIterator<Item = Stored>>(items: Items) -> Self {
        let stored = Vec::from_iter(items);
        Self { len: stored.len(), at: Box::new(move |index| stored[index].into()) }
    }
}

impl Array {
    pub fn parse(mut bytes: &[u8]) -> Result<Self, String> {
        Self::take(&mut bytes)
    }

    /// Reads the array at the start of `bytes`, and leaves what follows it.
    fn take(bytes: &mut &[u8]) -> Result<Self, String> {
        let available = bytes.len() as u64;
        if bytes.starts_with(ZIP_MAGIC) {
            return Err(
                "this is a .npz archive, which must be the only file of samples; save one array with numpy.save"
                    .to_owned(),
            );
        }
        let file = NpyFile::new(bytes).map_err(|error| format!("this is not a .npy file from numpy.save: {error}"))?;
        let unsupported = |file: &NpyFile<_>| {
            format!("the elements are {}; save integers or floats, as with .astype('float32')", file.dtype().descr())
        };
        let DType::Plain(dtype) = file.dtype() else { return Err(unsupported(&file)) };
        let count = file.shape().iter().try_fold(1_u64, |count, &size| count.checked_mul(size));
        if count.is_none_or(|count| count > available) {
            return Err(format!(
                "the array is damaged or cut short: the file cannot hold the shape {:?}",
                file.shape()
            ));
        }
        let shape = file.shape().iter().map(|&size| size as usize).collect();

        let (name, values) = match (dtype.type_char(), dtype.size_field()) {
            (TypeChar::Bool, 1) => ("bool", read::<bool, _>(file).map(Values::Integers)),
            (TypeChar::Int, 1) => ("int8", read::<i8, _>(file).map(Values::Integers)),
            (TypeChar::Int, 2) => ("int16", read::<i16, _>(file).map(Values::Integers)),
            (TypeChar::Int, 4) => ("int32", read::<i32, _>(file).map(Values::Integers)),
            (TypeChar::Int, 8) => ("int64", read::<i64, _>(file).map(Values::Integers)),
            (TypeChar::Uint, 1) => ("uint8", read::<u8, _>(file).map(Values::Integers)),
            (TypeChar::Uint, 2) => ("uint16", read::<u16, _>(file).map(Values::Integers)),
            (TypeChar::Uint, 4) => ("uint32", read::<u32, _>(file).map(Values::Integers)),
            (TypeChar::Uint, 8) => ("uint64", read::<u64, _>(file).map(Values::Integers)),
            (TypeChar::Float, 2) => ("float16", read::<npyz::half::f16, _>(file).map(Values::Floats)),
            (TypeChar::Float, 4) => ("float32", read::<f32, _>(file).map(Values::Floats)),
            (TypeChar::Float, 8) => ("float64", read::<f64, _>(file).map(Values::Floats)),
            _ => return Err(unsupported(&file)),
        };
        let values = values.map_err(|error| format!("the array is damaged or cut short: {error}"))?;
        Ok(Self { dtype: name, shape, values })
    }
}

/// Visits each array of a file. There are several if `numpy.save` was called again on the open file.
pub fn for_each(mut bytes: &[u8], mut visit: impl FnMut(Array) -> Result<(), String>) -> Result<(), String> {
    visit(Array::take(&mut bytes)?)?;
    for index in 1.. {
        if bytes.is_empty() {
            break;
        }
        if !bytes.starts_with(NPY_MAGIC) {
            return Err(format!("the file is damaged: its last {} bytes belong to no array", bytes.len()));
        }
        Array::take(&mut bytes).and_then(&mut visit).map_err(|problem| format!("array {index}: {problem}"))?;
    }
    Ok(())
}

/// Makes a `.npy` file of row-major elements. NumPy has no bfloat16, so those are widened to float32.
pub fn write(element: Element, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let kind = match element {
        Element::Bf16 => {
            let widened = data.as_chunks().0.iter().flat_map(|&[low, high]| [0, 0, low, high]);
            return write(Element::F32, shape, &Vec::from_iter(widened));
        }
        Element::Bool => 'b',
        Element::I8 | Element::I16 | Element::I32 | Element::I64 => 'i',
        Element::U8 | Element::U16 | Element::U32 | Element::U64 => 'u',
        Element::F16 | Element::F32 => 'f',
    };
    let dtype = DType::Plain(format!("<{kind}{}", element.bytes()).parse().expect("NumPy has these types"));
    let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
    let header = WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(Vec::new()).write_header_only();
    [&header.expect("a vector can be written to"), data].concat()
}

fn read<Stored: Deserialize + Copy + Into<Wide> + 'static, Wide>(
    file: NpyFile<&mut &[u8]>,
) -> io::Result<Numbers<Wide>> {
    let axes: Vec<(u64, u64)> = file.shape().iter().copied().zip(file.strides().iter().copied()).collect();
    let stored: Vec<Stored> = file.into_vec()?;
    let position = |index: u64| {
        let step = |(rest, position), &(size, stride): &(u64, u64)| (rest / size, position + rest % size * stride);
        axes.iter().rev().fold((index, 0), step).1
    };
    Ok((0..stored.len() as u64).map(|index| stored[position(index) as usize]).collect())
}
