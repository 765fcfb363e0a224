//! One operator of the file, with its operands and its results, as an operator's import sees it.

use std::ops::{Deref, DerefMut};

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, Op, Tensor, TensorType, ValueId};

use super::attributes::{self, Value};
use super::importer::{Binding, Importer, can_copy, real_scale};
use super::operators;
use super::rule::{Import, MANY};
use super::schema::{self, ElementCode, Operator};
use crate::attributes::Attributes;
use crate::error::Result;

pub(super) struct Node<'a, 'i> {
    importer: &'i mut Importer<'a>,
    pub operator: &'i Operator<'a>,
    pub attributes: Attributes<Value>,
    pub outputs: Vec<schema::Tensor<'a>>,
    /// The first result's element type and quantization, with no shape.
    pub result: TensorType,
    /// Whether quantized operands are given to the import as float32.
    dequantizes: bool,
}

impl<'a, 'i> Node<'a, 'i> {
    pub fn import(importer: &'i mut Importer<'a>, operator: &'i Operator<'a>) -> Result<()> {
        let is_users = operator.is_custom && importer.options.custom_ops.contains_key(&operator.name);
        let rule =
            if is_users { &operators::USERS_OWN } else { operators::find(operator).expect("the survey found it") };
        let (inputs, outputs, is_one) =
            (operator.inputs.len(), operator.outputs.len(), matches!(rule.import, Import::One(_)));
        if !rule.operands.contains(&inputs) || (is_one && outputs != 1) {
            let allowed = match rule.operands.clone().into_inner() {
                (least, MANY) => format!("{least} or more"),
                (least, most) => Vec::from_iter((least..=most).map(|count| count.to_string())).join(" or "),
            };
            let results = if is_one { " and 1 output" } else { "" };
            return Err(importer.error(format!(
                "it has {inputs} inputs and {outputs} outputs, but {allowed} inputs{results} are supported"
            )));
        }
        let outputs = operator.outputs.iter().map(|&output| importer.tensor(output)).collect::<Result<Vec<_>>>()?;
        let result = match outputs.first().filter(|first| first.element != ElementCode::RESOURCE) {
            Some(first) => importer.tensor_type(first, Vec::new())?,
            None => TensorType::plain(Element::Bool, []),
        };
        let attributes = attributes::read(importer, operator, is_users)?;
        let mut node = Self { importer, operator, attributes, outputs, result, dequantizes: false };
        let bindings = match rule.import {
            Import::One(import) => vec![Binding::Value(import(&mut node)?)],
            Import::Many(import) => import(&mut node)?,
        };
        node.attributes.finish().map_err(|refusal| node.error(refusal))?;
        if bindings.len() != node.outputs.len() {
            return Err(node.error(format!("it has {} outputs, but gives {}", node.outputs.len(), bindings.len())));
        }
        for (position, binding) in bindings.into_iter().enumerate() {
            if let Binding::Value(value) = binding {
                node.check_shape(position, value)?;
            }
            node.importer.bind(&node.outputs[position], binding)?;
        }
        Ok(())
    }

    fn check_shape(&self, position: usize, value: ValueId) -> Result<()> {
        let (shape, declared) = (&self.ty(value).shape, self.declared_shape(position));
        let agrees = |declared: &Vec<i64>| {
            declared.len() == shape.len() && declared.iter().zip(shape).all(|(&a, &b)| a == -1 || a == b as i64)
        };
        match declared.filter(|declared| !agrees(declared)) {
            Some(declared) => {
                let label = self.outputs[position].label();
                Err(self.error(format!("{label} has shape {declared:?}, but the operands give {shape:?}")))
            }
            None => Ok(()),
        }
    }

    /// A result's shape in the file, unless that is empty. A size of -1 means that it is not fixed.
    pub fn declared_shape(&self, position: usize) -> Option<Vec<i64>> {
        let shape = self.outputs.get(position)?.open_shape();
        // Old writers give a scalar the shape [0].
        (!matches!(shape[..], [] | [0])).then(|| shape.into_iter().map(i64::from).collect())
    }

    /// A result's shape in the file, for when it cannot be inferred. Every size must be fixed.
    pub fn fixed_shape(&self, position: usize) -> Result<Vec<usize>> {
        let output = self.outputs.get(position).ok_or_else(|| self.error(format!("output {position} is missing")))?;
        if output.open_shape().contains(&-1) {
            let label = output.label();
            return Err(
                self.error(format!("the size of {label} depends on data; export the model with constant sizes"))
            );
        }
        self.sizes(output)
    }

    /// The result's shape: `derive` of an operand's numbers if they are constant, and otherwise the shape in the file.
    pub fn shape_from(&self, position: usize, derive: impl FnOnce(Vec<usize>) -> Vec<usize>) -> Result<Vec<usize>> {
        if self.is_known(position)? { Ok(derive(self.counts(position)?)) } else { self.fixed_shape(0) }
    }

    /// Imports the operator in float32, between a dequantize and a quantize, for quantizations that its integer form
    /// cannot take.
    pub fn in_floats(&mut self, import: impl FnOnce(&mut Self) -> Result<ValueId>) -> Result<ValueId> {
        let result = std::mem::replace(&mut self.result, TensorType::plain(Element::F32, []));
        self.dequantizes = true;
        let real = import(self)?;
        (self.result, self.dequantizes) = (result, false);
        self.quantize(real)
    }

    /// Whether the result has, to within rounding, the quantization that an integer kernel assumes.
    pub fn has_result(&self, scale: f32, zero_point: i32) -> Result<bool> {
        self.result_scale()?;
        Ok(can_copy(&TensorType::quantized(self.result.element, [], scale, zero_point), &self.result))
    }

    pub fn operand_count(&self) -> usize {
        self.operator.inputs.len()
    }

    pub fn has_operand(&self, position: usize) -> bool {
        self.operator.inputs.get(position).is_some_and(|&index| index != -1)
    }

    /// An operand as the file describes it.
    pub fn described(&self, position: usize) -> Result<schema::Tensor<'a>> {
        let index = self.has_operand(position).then(|| self.operator.inputs[position]);
        self.tensor(index.ok_or_else(|| self.error(format!("input {position} is missing")))?)
    }

    pub fn is_known(&self, position: usize) -> Result<bool> {
        Ok(self.is_constant(&self.described(position)?))
    }

    /// Whether the first operand is uint8 in the file. Some of the runtimes' uint8 kernels round differently.
    pub fn is_unsigned(&self) -> Result<bool> {
        Ok(!self.dequantizes && self.described(0)?.element == ElementCode::UINT8)
    }

    /// Whether the results must match TFLite Micro's kernel. It has no kernels for uint8.
    pub fn follows_micro(&self) -> Result<bool> {
        Ok(self.is_for_micro && !self.is_unsigned()?)
    }

    pub fn operand(&mut self, position: usize) -> Result<(ValueId, TensorType)> {
        let mut value = self.importer.value(self.described(position)?.index)?;
        if self.dequantizes && real_scale(self.ty(value)).is_some() {
            value = self.give(Op::Dequantize, &[value])?;
        }
        Ok((value, self.ty(value).clone()))
    }

    /// An operand in the result's quantization, for an operator that chooses among its operands' stored numbers.
    pub fn operand_as_result(&mut self, position: usize) -> Result<ValueId> {
        let value = self.operand(position)?.0;
        self.importer.requantized(value, &self.result)
    }

    pub fn operands<const N: usize>(&mut self) -> Result<[ValueId; N]> {
        Ok(self.values(0..N)?.try_into().expect("there are N"))
    }

    pub fn values(&mut self, positions: impl IntoIterator<Item = usize>) -> Result<Vec<ValueId>> {
        positions.into_iter().map(|position| Ok(self.operand(position)?.0)).collect()
    }

    pub fn operand_binding(&mut self, position: usize) -> Result<Binding> {
        self.importer.binding(self.described(position)?.index)
    }

    pub fn constant_operand(&self, position: usize) -> Result<Tensor> {
        self.contents(&self.described(position)?)
    }

    /// The elements of a constant operand that holds sizes or positions.
    pub fn integers(&self, position: usize) -> Result<Vec<i64>> {
        let (tensor, contents) = (self.described(position)?, self.constant_operand(position)?);
        match contents.ty.element {
            Element::I16 | Element::I32 | Element::I64 => Ok(contents.integers().collect()),
            _ => {
                Err(self.error(format!("{} is {}, but must be int32 or int64", tensor.label(), tensor.element.name())))
            }
        }
    }

    /// As [`Self::integers`], but refuses negative numbers.
    pub fn counts(&self, position: usize) -> Result<Vec<usize>> {
        let found = self.integers(position)?;
        let counts: Option<_> = found.iter().map(|&count| i32::try_from(count).ok()?.try_into().ok()).collect();
        counts.ok_or_else(|| self.error(format!("{found:?} must be sizes, from 0 to {}", i32::MAX)))
    }

    /// The axis that a constant operand names.
    pub fn axis_operand(&self, position: usize, rank: usize) -> Result<usize> {
        match self.integers(position)?[..] {
            [axis] => self.axis(axis, rank),
            ref axes => Err(self.error(format!("there must be one axis, not {axes:?}"))),
        }
    }

    /// Applies an operator whose result has this node's element and quantization.
    pub fn give(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        self.importer.apply(op, inputs, &self.result)
    }

    /// A function of the operands' elements, with this node's element and quantization.
    pub fn each(&mut self, operands: &[ValueId], function: impl FnOnce(&[Scalar]) -> Scalar) -> Result<ValueId> {
        self.importer.map_to(&self.result, operands, function)
    }
}

impl<'a> Deref for Node<'a, '_> {
    type Target = Importer<'a>;

    fn deref(&self) -> &Importer<'a> {
        self.importer
    }
}

impl DerefMut for Node<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.importer
    }
}
