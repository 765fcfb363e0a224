//! The types and the contents of the file's tensors.
//!
//! A quantized uint8 tensor is held as int8, with 128 subtracted from its numbers and its zero point, so that one set
//! of kernels serves both.

use tinsmith_graph::{Element, Tensor, TensorType, ValueId};

use super::{Binding, Importer};
use crate::error::Result;
use crate::tflite::schema::{self, ElementCode};

impl<'a> Importer<'a> {
    pub fn tensor(&self, index: i32) -> Result<schema::Tensor<'a>> {
        let tensor = self.subgraph().tensor(index)?;
        match tensor.unsupported_feature {
            Some(feature) => Err(self.error(format!("{} is {feature}, which is not supported", tensor.label()))),
            None => Ok(tensor),
        }
    }

    pub fn sizes(&self, tensor: &schema::Tensor) -> Result<Vec<usize>> {
        let sizes = tensor.shape.iter().map(|&size| usize::try_from(size).ok().filter(|&size| size > 0));
        sizes.collect::<Option<_>>().ok_or_else(|| {
            self.error(format!("{} has shape {:?}, but every size must be at least 1", tensor.label(), tensor.shape))
        })
    }

    fn element(&self, tensor: &schema::Tensor) -> Result<Element> {
        let unsupported = || format!("{} is {}, which is not supported", tensor.label(), tensor.element.name());
        tensor.element.element().ok_or_else(|| self.error(unsupported()))
    }

    /// The type of an activation as the file has it, with at most one scale.
    pub fn stored_type(&self, tensor: &schema::Tensor, shape: Vec<usize>) -> Result<TensorType> {
        let element = self.element(tensor)?;
        let refuse = |problem: String| self.error(format!("{} has {problem}", tensor.label()));
        match (&tensor.scales[..], &tensor.zero_points[..]) {
            _ if !element.is_integer() => Ok(TensorType::plain(element, shape)),
            ([], _) | (_, []) => Ok(TensorType::plain(element, shape)),
            // Converters give tensors of sizes and indices a scale of 0.
            ([0.0], _) if element.bytes() >= 4 => Ok(TensorType::plain(element, shape)),
            (&[scale], &[zero_point, ..]) => match i32::try_from(zero_point) {
                Ok(narrow) if element.word(zero_point) == zero_point => {
                    Ok(TensorType::quantized(element, shape, scale, narrow))
                }
                _ => Err(refuse(format!("zero point {zero_point}, which is outside its type"))),
            },
            (scales, _) => Err(refuse(format!("{} scales, but only weights may have more than one", scales.len()))),
        }
    }

    /// The type of an activation as the graph holds it.
    pub fn tensor_type(&self, tensor: &schema::Tensor, shape: Vec<usize>) -> Result<TensorType> {
        Ok(signed_type(&self.stored_type(tensor, shape)?))
    }

    /// Converts a value from the file's representation to the graph's, in which quantized uint8 is int8.
    pub fn signed(&mut self, value: ValueId) -> Result<ValueId> {
        self.flip_sign(value, &signed_type(self.ty(value)))
    }

    pub fn as_stored(&mut self, tensor: &schema::Tensor, value: ValueId) -> Result<ValueId> {
        self.flip_sign(value, &self.stored_type(tensor, Vec::new())?)
    }

    fn flip_sign(&mut self, value: ValueId, like: &TensorType) -> Result<ValueId> {
        if like.element == self.ty(value).element {
            return Ok(value);
        }
        self.map_to(like, &[value], |x| (&x[0] ^ 0x80).to(like.element))
    }

    /// The numbers that a constant stores. There may be none, and they have no quantization.
    pub fn contents(&self, tensor: &schema::Tensor) -> Result<Tensor> {
        if !self.is_constant(tensor) {
            return Err(self.error(format!("{} must be a constant", tensor.label())));
        }
        let element = self.element(tensor)?;
        if let Some(Binding::Value(value)) = self.scope().bindings.get(&tensor.index) {
            let held = self.graph().constant(*value).expect("it is a constant");
            let flip = if held.ty.element == element { 0 } else { 0x80 };
            return Ok(Tensor::from_integers(
                TensorType::plain(element, held.ty.shape.clone()),
                held.words().map(|x| x ^ flip),
            ));
        }
        let shape = if tensor.shape.contains(&0) { vec![0] } else { self.sizes(tensor)? };
        let ty = TensorType::plain(element, shape);
        let bytes = ty.shape.iter().try_fold(element.bytes(), |bytes, &size| bytes.checked_mul(size));
        match (tensor.element == ElementCode::INT4, bytes) {
            (false, Some(bytes)) if bytes == tensor.data.len() => Ok(Tensor { ty, data: tensor.data.into() }),
            (true, Some(count)) if count.div_ceil(2) == tensor.data.len() => {
                let nibbles =
                    tensor.data.iter().flat_map(|&byte| [byte << 4, byte].map(|high| high.cast_signed() >> 4));
                Ok(Tensor::from_integers(ty, nibbles.take(count)))
            }
            _ => Err(self.error(format!(
                "{} is {ty}, which its {} bytes do not match",
                tensor.label(),
                tensor.data.len()
            ))),
        }
    }
}

fn signed_type(ty: &TensorType) -> TensorType {
    match (ty.element, ty.scale()) {
        (Element::U8, Some(scale)) => {
            TensorType::quantized(Element::I8, ty.shape.clone(), scale, ty.zero_point() - 128)
        }
        _ => ty.clone(),
    }
}
