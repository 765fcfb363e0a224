//! Maps a subgraph's tensors to the values of the graph being built.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use tinsmith_graph::{Element, Graph, Tensor, TensorType, ValueId};

use super::schema::{self, Subgraph};
use crate::compose::Composer;
use crate::error::Result;

pub(super) struct Importer<'a> {
    subgraph: &'a Subgraph<'a>,
    composer: Composer,
    /// By tensor index. A constant is added when it is first read.
    values: HashMap<i32, ValueId>,
}

impl<'a> Importer<'a> {
    pub fn new(subgraph: &'a Subgraph<'a>) -> Self {
        Self { subgraph, composer: Composer::default(), values: HashMap::new() }
    }

    pub fn declare_inputs(&mut self) -> Result<()> {
        for (position, &index) in self.subgraph.inputs.iter().enumerate() {
            self.set_place(format!("input {position}"));
            let tensor = self.tensor(index)?;
            let value = self.composer.input(self.tensor_type(&tensor, self.shape(&tensor)?)?)?;
            self.bind(&tensor, value)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Graph> {
        if self.subgraph.outputs.is_empty() {
            self.set_place("the model".to_owned());
            return Err(self.error("it has no outputs, so there is nothing to compute"));
        }
        let mut outputs = Vec::new();
        for (position, &index) in self.subgraph.outputs.iter().enumerate() {
            self.set_place(format!("output {position}"));
            outputs.push(self.value(index)?);
        }
        self.composer.finish(outputs)
    }

    pub fn tensor(&self, index: i32) -> Result<schema::Tensor<'a>> {
        let tensor = self.subgraph.tensor(index)?;
        match tensor.unsupported_feature {
            Some(feature) => Err(self.error(format!("{} is {feature}, which is not supported", tensor.label()))),
            None => Ok(tensor),
        }
    }

    pub fn shape(&self, tensor: &schema::Tensor) -> Result<Vec<usize>> {
        let sizes = tensor.shape.iter().map(|&size| usize::try_from(size).ok().filter(|&size| size > 0));
        sizes.collect::<Option<_>>().ok_or_else(|| {
            self.error(format!("{} has shape {:?}, but every size must be at least 1", tensor.label(), tensor.shape))
        })
    }

    fn element(&self, tensor: &schema::Tensor) -> Result<Element> {
        let unsupported = || format!("{} is {}, which is not supported", tensor.label(), tensor.element.name());
        tensor.element.element().ok_or_else(|| self.error(unsupported()))
    }

    /// The type of an activation, which has at most one scale.
    pub fn tensor_type(&self, tensor: &schema::Tensor, shape: Vec<usize>) -> Result<TensorType> {
        let element = self.element(tensor)?;
        let refuse = |problem: String| self.error(format!("{} has {problem}", tensor.label()));
        match (element, &tensor.scales[..], &tensor.zero_points[..]) {
            (Element::F32 | Element::Bool, ..) | (_, [], _) | (_, _, []) => Ok(TensorType::plain(element, shape)),
            (_, &[scale], &[zero_point, ..]) => match zero_point.try_into() {
                Ok(zero_point) => Ok(TensorType::quantized(element, shape, scale, zero_point)),
                Err(_) => Err(refuse(format!("zero point {zero_point}, which is outside its type"))),
            },
            (_, scales, _) => Err(refuse(format!("{} scales, but only weights may have more than one", scales.len()))),
        }
    }

    /// Records the value that a tensor holds from here on.
    pub fn bind(&mut self, tensor: &schema::Tensor, value: ValueId) -> Result<()> {
        if self.values.insert(tensor.index, value).is_some() {
            return Err(self.error(format!("{} is written twice", tensor.label())));
        }
        self.composer.set_name(value, &tensor.name);
        Ok(())
    }

    pub fn value(&mut self, index: i32) -> Result<ValueId> {
        if let Some(&value) = self.values.get(&index) {
            return Ok(value);
        }
        let tensor = self.tensor(index)?;
        if tensor.data.is_empty() {
            return Err(self.error(format!("{} is read, but nothing has written it", tensor.label())));
        }
        let Tensor { ty, data } = self.contents(&tensor)?;
        let value = self.composer.constant(Tensor { ty: self.tensor_type(&tensor, ty.shape)?, data })?;
        self.bind(&tensor, value)?;
        Ok(value)
    }

    /// What a tensor holds, which must be known at compile time. It may have no elements, and has no quantization.
    pub fn contents(&self, tensor: &schema::Tensor) -> Result<Tensor> {
        let not_constant = || self.error(format!("{} must be a constant", tensor.label()));
        if let Some(&value) = self.values.get(&tensor.index) {
            let Tensor { ty, data } = self.composer.graph().constant(value).ok_or_else(not_constant)?;
            return Ok(Tensor { ty: TensorType::plain(ty.element, ty.shape), data });
        }
        let shape = if tensor.shape == [0] { vec![0] } else { self.shape(tensor)? };
        let ty = TensorType::plain(self.element(tensor)?, shape);
        let bytes = ty.shape.iter().try_fold(ty.element.bytes(), |bytes, &size| bytes.checked_mul(size));
        match tensor.data.len() {
            len if Some(len) == bytes => Ok(Tensor { ty, data: tensor.data.into() }),
            0 => Err(not_constant()),
            len => Err(self.error(format!("{} is {ty}, which its {len} bytes do not match", tensor.label()))),
        }
    }
}

impl Deref for Importer<'_> {
    type Target = Composer;

    fn deref(&self) -> &Composer {
        &self.composer
    }
}

impl DerefMut for Importer<'_> {
    fn deref_mut(&mut self) -> &mut Composer {
        &mut self.composer
    }
}
