//! One operator of the file, with its operands and its result, as an operator's import sees it.

use std::fmt::Display;

use tinsmith_graph::{Clamp, Element, Op, Tensor, TensorType, ValueId};

use super::importer::Importer;
use super::operators::Rule;
use super::schema::{self, Operator, Options};
use crate::error::{Error, Result};
use crate::flatbuffer::Table;

pub(super) struct Node<'a, 'i> {
    pub importer: &'i mut Importer<'a>,
    operator: &'i Operator<'a>,
    output: schema::Tensor<'a>,
    /// The result's element and quantization, with no shape.
    pub result: TensorType,
}

impl<'a, 'i> Node<'a, 'i> {
    pub fn import(importer: &'i mut Importer<'a>, operator: &'i Operator<'a>, rule: &Rule) -> Result<()> {
        let (&[output], true) = (&operator.outputs[..], rule.operands.contains(&operator.inputs.len())) else {
            let (inputs, outputs) = (operator.inputs.len(), operator.outputs.len());
            let allowed = match rule.operands.clone().into_inner() {
                (least, usize::MAX) => format!("{least} or more"),
                (least, most) => Vec::from_iter((least..=most).map(|count| count.to_string())).join(" or "),
            };
            return Err(importer.error(format!(
                "it has {inputs} inputs and {outputs} outputs, but {allowed} inputs and 1 output are supported"
            )));
        };
        let output = importer.tensor(output)?;
        let result = importer.tensor_type(&output, Vec::new())?;
        let mut node = Self { importer, operator, output, result };
        let value = (rule.import)(&mut node)?;

        let shape = &node.importer.ty(value).shape;
        if node.declared_shape().is_some_and(|declared| !agrees(&declared, shape)) {
            let (label, declared) = (node.output.label(), &node.output.shape);
            return Err(node.error(format!("{label} has shape {declared:?}, but the operands give {shape:?}")));
        }
        node.importer.bind(&node.output, value)
    }

    pub fn error(&self, problem: impl Display) -> Error {
        self.importer.error(problem)
    }

    pub fn options(&self, kind: Options) -> Result<Table<'a>> {
        self.operator.options(kind)
    }

    pub fn operand_count(&self) -> usize {
        self.operator.inputs.len()
    }

    pub fn has_operand(&self, position: usize) -> bool {
        self.operator.inputs.get(position).is_some_and(|&index| index != -1)
    }

    fn tensor_index(&self, position: usize) -> Result<i32> {
        let index = self.has_operand(position).then(|| self.operator.inputs[position]);
        index.ok_or_else(|| self.error(format!("input {position} is missing")))
    }

    pub fn operand(&mut self, position: usize) -> Result<(ValueId, TensorType)> {
        let value = self.importer.value(self.tensor_index(position)?)?;
        Ok((value, self.importer.ty(value).clone()))
    }

    /// A constant operand: how the file describes it, and what it holds.
    pub fn constant_operand(&self, position: usize) -> Result<(schema::Tensor<'a>, Tensor)> {
        let tensor = self.importer.tensor(self.tensor_index(position)?)?;
        let contents = self.importer.contents(&tensor)?;
        Ok((tensor, contents))
    }

    /// The elements of a constant operand that holds sizes or positions.
    pub fn integers(&self, position: usize) -> Result<Vec<i64>> {
        let (tensor, contents) = self.constant_operand(position)?;
        match contents.ty.element {
            Element::I32 | Element::I64 => Ok(contents.integers().collect()),
            _ => {
                Err(self.error(format!("{} is {}, but must be int32 or int64", tensor.label(), tensor.element.name())))
            }
        }
    }

    /// An axis as the file gives it, where a negative one counts from the end.
    pub fn axis(&self, axis: i64, rank: usize) -> Result<usize> {
        let resolved = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
        resolved.ok().filter(|&at| at < rank).ok_or_else(|| self.error(format!("there is no axis {axis} among {rank}")))
    }

    pub fn scale(&self, ty: &TensorType) -> Result<f32> {
        let scale = ty.scale().ok_or_else(|| self.error("a tensor has no scale and zero point, but needs them"))?;
        if scale.is_finite() && scale > 0.0 {
            return Ok(scale);
        }
        Err(self.error(format!("a scale is {scale}, but must be finite and above 0")))
    }

    /// The error for scales that fixed-point arithmetic cannot bridge.
    pub fn scales_error(&self, inputs: &[f32]) -> Error {
        let output = self.result.scale().unwrap_or_default();
        self.error(format!("input scales {inputs:?} and output scale {output:?} are too far apart for fixed point"))
    }

    /// The int8 range that a fused activation leaves.
    pub fn clamp(&self, activation: i8) -> Result<Clamp> {
        let (low, high) = match activation {
            0 => return Ok(Clamp::INT8),
            1 => (0.0, f32::INFINITY),
            2 => (-1.0, 1.0),
            3 => (0.0, 6.0),
            _ => {
                let name = match activation {
                    4 => "TANH".to_owned(),
                    5 => "SIGN_BIT".to_owned(),
                    code => format!("number {code}"),
                };
                return Err(
                    self.error(format!("fused activation {name} is not supported; RELU, RELU6 and RELU_N1_TO_1 are"))
                );
            }
        };
        let scale = self.scale(&self.result)?;
        let stored = |real: f32| ((real / scale).round() as i32).saturating_add(self.result.zero_point());
        Ok(Clamp { min: stored(low).max(Clamp::INT8.min), max: stored(high).min(Clamp::INT8.max) })
    }

    /// Applies an operator whose result has this node's element and quantization.
    pub fn apply(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        self.importer.apply(op, inputs, &self.result)
    }

    /// The result's shape in the file, unless that is empty. A size of -1 is left open.
    pub fn declared_shape(&self) -> Option<Vec<i64>> {
        // Old writers give a scalar the shape [0].
        (!matches!(self.output.shape[..], [] | [0]))
            .then(|| self.output.shape.iter().map(|&size| size.into()).collect())
    }
}

fn agrees(declared: &[i64], shape: &[usize]) -> bool {
    declared.len() == shape.len() && declared.iter().zip(shape).all(|(&a, &b)| a == -1 || a == b as i64)
}
