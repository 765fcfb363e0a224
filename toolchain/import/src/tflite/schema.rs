//! The fields of TFLite's schema that we read, by their slots. `builtin_options` has those of the operators' options.

use tinsmith_graph::Element;

use super::names;
use crate::error::{Error, Result};
use crate::flatbuffer::{File, Table, Vector};
use crate::limits::Totals;

const VERSION: u32 = 3;

#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    file: File<'a>,
    operator_codes: Vector<'a, Table<'a>>,
    subgraphs: Vector<'a, Table<'a>>,
    buffers: Vector<'a, Table<'a>>,
    metadata: Vector<'a, Table<'a>>,
    signatures: Vector<'a, Table<'a>>,
}

impl<'a> Model<'a> {
    pub fn read(bytes: &'a [u8], totals: &'a Totals) -> Result<Self> {
        let file = File::new(bytes, totals);
        let root = Table::root(file)?;
        match root.get(0)? {
            VERSION => Ok(Self {
                file,
                operator_codes: root.get(1)?,
                subgraphs: root.get(2)?,
                buffers: root.get(4)?,
                metadata: root.get(6)?,
                signatures: root.get(7)?,
            }),
            other => Err(Error::Damaged(format!("its schema version is {other}, but must be {VERSION}"))),
        }
    }

    /// The name and the subgraph of each signature.
    pub fn signatures(&self) -> Result<Vec<(String, usize)>> {
        self.signatures
            .iter()
            .map(|table| table.and_then(|table| Ok((table.string(2)?, table.get::<u32>(4)? as usize))))
            .collect()
    }

    pub fn subgraph(&self, index: usize) -> Result<Subgraph<'a>> {
        let table = self.subgraphs.get("subgraph", index as i64)?;
        Ok(Subgraph {
            model: *self,
            tensors: table.get(0)?,
            inputs: table.list(1)?,
            outputs: table.list(2)?,
            operators: table.get(3)?,
        })
    }

    /// An operator's name, and whether it is a custom one.
    fn operator_name(&self, index: u32) -> Result<(String, bool)> {
        let table = self.operator_codes.get("operator code", index.into())?;
        // Old files set only the first field, an int8. New ones set it to 127 for codes that do not fit.
        let name = names::operator(i32::from(table.get::<i8>(0)?).max(table.get(3)?));
        Ok(if name == "CUSTOM" { (table.string(1)?, true) } else { (name, false) })
    }

    fn buffer(&self, index: u32) -> Result<&'a [u8]> {
        if index == 0 && self.buffers.len() == 0 {
            return Ok(&[]);
        }
        contents(self.file, self.buffers.get("buffer", index.into())?, 0, 1)
    }

    /// Whether TFLite Micro's tool has replaced constants with indices into tables of their values.
    pub fn is_compressed(&self) -> Result<bool> {
        self.metadata
            .iter()
            .try_fold(false, |is_found, table| Ok(is_found || table?.string(0)? == "COMPRESSION_METADATA"))
    }
}

/// Bytes that are in a table's own vector, or that follow the flatbuffer at an offset. The size's slot follows the offset's.
fn contents<'a>(file: File<'a>, table: Table<'a>, vector_slot: usize, offset_slot: usize) -> Result<&'a [u8]> {
    let [offset, size] = [table.get::<u64>(offset_slot)?, table.get(offset_slot + 1)?];
    let [offset, size] = [offset, size].map(|number| usize::try_from(number).unwrap_or(usize::MAX));
    // An offset of 1 is a writer's placeholder.
    if offset > 1 { file.slice(offset, size) } else { table.bytes(vector_slot) }
}

#[derive(Clone)]
pub(super) struct Subgraph<'a> {
    model: Model<'a>,
    tensors: Vector<'a, Table<'a>>,
    operators: Vector<'a, Table<'a>>,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
}

impl<'a> Subgraph<'a> {
    pub fn operators(self) -> impl Iterator<Item = Result<Operator<'a>>> {
        self.operators.iter().map(move |table| {
            let table = table?;
            let (name, is_custom) = self.model.operator_name(table.get(0)?)?;
            let (inputs, outputs, file) = (table.list(1)?, table.list(2)?, self.model.file);
            Ok(Operator { name, is_custom, inputs, outputs, file, table })
        })
    }

    pub fn element(&self, tensor: i32) -> Result<ElementCode> {
        Ok(ElementCode(self.tensors.get("tensor", tensor.into())?.get(1)?))
    }

    pub fn tensor(&self, index: i32) -> Result<Tensor<'a>> {
        let table = self.tensors.get("tensor", index.into())?;
        let quantization: Table = table.get(4)?;
        let features = [
            (table.optional::<Table>(6)?.is_some(), "sparse"),
            (table.get::<u32>(10)? != 0, "stored in another file"),
            (quantization.get::<u8>(4)? != 0, "quantized by a custom or blockwise scheme"),
        ];
        Ok(Tensor {
            index,
            shape: table.list(0)?,
            signature: table.list(7)?,
            is_variable: table.get::<u8>(5)? != 0,
            element: self.element(index)?,
            data: self.model.buffer(table.get(2)?)?,
            name: table.string(3)?,
            scales: quantization.list(2)?,
            zero_points: quantization.list(3)?,
            quantized_axis: quantization.get(6)?,
            unsupported_feature: features.into_iter().find_map(|(present, what)| present.then_some(what)),
        })
    }
}

pub(super) struct Operator<'a> {
    pub name: String,
    pub is_custom: bool,
    /// Tensors' indices, with -1 for an operand that is left out.
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    file: File<'a>,
    table: Table<'a>,
}

impl<'a> Operator<'a> {
    /// The schema has this many fields, up to `debug_metadata_index`.
    const KNOWN_SLOTS: usize = 14;

    /// The tag and the table of each of the two unions of builtin options.
    pub fn builtin_options(&self) -> Result<[(u8, Table<'a>); 2]> {
        let union = |slot: usize| -> Result<(u8, Table<'a>)> {
            let tag = self.table.get(slot)?;
            Ok((tag, if tag == 0 { Table::default() } else { self.table.get(slot + 1)? }))
        };
        Ok([union(3)?, union(11)?])
    }

    pub fn custom_options(&self) -> Result<&'a [u8]> {
        contents(self.file, self.table, 5, 9)
    }

    /// The fields that a newer schema has added.
    pub fn unknown_slots(&self) -> impl Iterator<Item = usize> {
        self.table.present_slots().filter(|&slot| slot >= Self::KNOWN_SLOTS)
    }
}

pub(super) struct Tensor<'a> {
    pub index: i32,
    /// The shape, which is empty for a scalar, and also where the writer left it out.
    pub shape: Vec<i32>,
    /// The shape with -1 for each size that may change. It may be empty.
    signature: Vec<i32>,
    pub is_variable: bool,
    pub element: ElementCode,
    /// The contents, which are empty unless the tensor is a constant.
    pub data: &'a [u8],
    pub name: String,
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    pub quantized_axis: i32,
    /// A feature that we cannot import, as a phrase that completes "the tensor is ...".
    pub unsupported_feature: Option<&'static str>,
}

impl Tensor<'_> {
    /// The shape, with -1 for each size that is only a default.
    pub fn open_shape(&self) -> Vec<i32> {
        let size = |(axis, &size): (usize, &i32)| if self.signature.get(axis) == Some(&-1) { -1 } else { size };
        self.shape.iter().enumerate().map(size).collect()
    }

    /// Names the tensor to a user.
    pub fn label(&self) -> String {
        match self.name.as_str() {
            "" => format!("tensor {}", self.index),
            name => format!("tensor {} ({name:?})", self.index),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ElementCode(pub i8);

impl ElementCode {
    pub const FLOAT32: Self = Self(0);
    pub const FLOAT16: Self = Self(1);
    pub const INT32: Self = Self(2);
    pub const UINT8: Self = Self(3);
    pub const INT64: Self = Self(4);
    pub const BOOL: Self = Self(6);
    pub const INT16: Self = Self(7);
    pub const INT8: Self = Self(9);
    pub const UINT64: Self = Self(12);
    pub const RESOURCE: Self = Self(13);
    pub const UINT32: Self = Self(15);
    pub const UINT16: Self = Self(16);
    pub const INT4: Self = Self(17);

    pub fn name(self) -> String {
        names::element(self.0)
    }

    /// The type's name as the table of operators spells it.
    pub fn short_name(self) -> String {
        self.name().replace("float", "f").replace("uint", "u").replace("int", "i")
    }

    /// The graph's element type for this code. Int4 is unpacked to int8 as it is read.
    pub fn element(self) -> Option<Element> {
        match self {
            Self::FLOAT32 => Some(Element::F32),
            Self::INT32 => Some(Element::I32),
            Self::UINT8 => Some(Element::U8),
            Self::INT64 => Some(Element::I64),
            Self::BOOL => Some(Element::Bool),
            Self::INT16 => Some(Element::I16),
            Self::INT8 | Self::INT4 => Some(Element::I8),
            Self::FLOAT16 => Some(Element::F16),
            Self::UINT16 => Some(Element::U16),
            Self::UINT32 => Some(Element::U32),
            Self::UINT64 => Some(Element::U64),
            _ => None,
        }
    }
}
