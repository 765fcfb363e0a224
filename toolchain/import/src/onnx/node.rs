//! One node while it is imported: its operands and its attributes.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, Tensor, TensorType, ValueId};

use super::constants::checked_shape;
use super::elements;
use super::float64::Float64;
use super::importer::Importer;
use super::proto;
use super::value::Value;
use crate::attributes::{Attributes, Refusal};
use crate::compose::Composer;
use crate::error::{Error, Result};

/// The node that is being imported. It dereferences to the [`Composer`], so it can also add to the graph.
pub(super) struct Node<'a, 'm> {
    pub importer: &'a mut Importer<'m>,
    pub proto: &'a proto::Node,
    pub operands: Vec<Option<Value>>,
    pub attributes: Attributes<&'a proto::Attribute>,
}

impl Deref for Node<'_, '_> {
    type Target = Composer;

    fn deref(&self) -> &Composer {
        &self.importer.composer
    }
}

impl DerefMut for Node<'_, '_> {
    fn deref_mut(&mut self) -> &mut Composer {
        &mut self.importer.composer
    }
}

/// Operands.
impl Node<'_, '_> {
    /// An operand with no elements counts as absent.
    pub fn has(&self, index: usize) -> bool {
        match self.operands.get(index) {
            None | Some(None | Some(Value::Empty(_))) => false,
            Some(Some(Value::Float64(tensor))) => !tensor.shape.contains(&0),
            Some(Some(_)) => true,
        }
    }

    pub fn value(&self, index: usize) -> Result<Value> {
        self.operands.get(index).cloned().flatten().ok_or_else(|| self.error(format!("input {index} is missing")))
    }

    /// All the operands. There must be at least one.
    pub fn values(&self) -> Result<Vec<Value>> {
        (0..self.operands.len().max(1)).map(|index| self.value(index)).collect()
    }

    pub fn input_type(&self, index: usize) -> Result<TensorType> {
        Ok(self.value(index)?.ty(self))
    }

    pub fn input(&mut self, index: usize) -> Result<ValueId> {
        self.value(index)?.tensor(self)
    }

    pub fn optional(&mut self, index: usize) -> Result<Option<ValueId>> {
        self.has(index).then(|| self.input(index)).transpose()
    }

    /// An operand that must have this shape.
    pub fn shaped(&mut self, index: usize, shape: &[usize]) -> Result<ValueId> {
        match self.input_type(index)?.shape {
            found if found == shape => self.input(index),
            found => Err(self.error(format!("input {index} has shape {found:?}, but must have {shape:?}"))),
        }
    }

    /// The shape of an operand that must have this many axes.
    pub fn sizes<const RANK: usize>(&self, index: usize) -> Result<[usize; RANK]> {
        let mismatch = |shape| self.error(format!("input {index} has shape {shape:?}, but must have {RANK} axes"));
        self.input_type(index)?.shape.try_into().map_err(mismatch)
    }

    /// The only element of an optional operand: a literal if it is known, and otherwise a read.
    pub fn scalar(&mut self, index: usize) -> Result<Option<Scalar>> {
        let Some(input) = self.optional(index)? else { return Ok(None) };
        let only = self.reshape(input, Vec::new())?;
        Ok(Some(match self.graph().constant(only) {
            Some(known) => Scalar::literal(known.ty.element, known.words().sum()),
            None => self.source(only).read(&[]),
        }))
    }

    /// An operand that decides a shape, and so must be known at compile time.
    pub fn known(&mut self, index: usize) -> Result<Tensor> {
        if let Value::Empty(ty) = self.value(index)? {
            return Ok(Tensor { ty, data: [].into() });
        }
        let input = self.input(index)?;
        self.graph().constant(input).ok_or_else(|| {
            self.error(format!("input {index} depends on the model's inputs, but must be known at compile time"))
        })
    }

    /// As [`Self::known`], for an operand that may be float64.
    pub fn known_float64(&mut self, index: usize) -> Result<Float64> {
        match self.value(index)? {
            Value::Float64(tensor) if tensor.picks.is_none() => Ok(tensor),
            _ => Ok(Float64::of(&self.known(index)?)),
        }
    }

    pub fn known_floats(&mut self, index: usize) -> Result<Vec<f64>> {
        Ok(self.known_float64(index)?.numbers.to_vec())
    }

    pub fn known_integers(&mut self, index: usize) -> Result<Vec<i64>> {
        if self.input_type(index)?.element.is_float() {
            return Ok(self.known_floats(index)?.into_iter().map(|x| x as i64).collect());
        }
        Ok(self.known(index)?.words().collect())
    }

    pub fn known_integer(&mut self, index: usize) -> Result<i64> {
        match self.known_integers(index)?[..] {
            [only] => Ok(only),
            ref many => Err(self.error(format!("input {index} has {} elements, but must have one", many.len()))),
        }
    }

    /// A list that older opsets give as an attribute, and newer ones as an operand.
    pub fn list(&mut self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        match (self.operands.get(index), self.ints(name)) {
            (Some(Some(_)), Some(given)) => {
                Err(self.contradiction(name, format!("{given:?}"), format!("input {index}")))
            }
            (Some(Some(_)), None) => self.known_integers(index).map(Some),
            (_, given) => Ok(given),
        }
    }

    pub fn wants_output(&self, index: usize) -> bool {
        self.proto.outputs.get(index).is_some_and(|name| !name.is_empty())
    }
}

/// Attributes. Their types have been checked against the [schema](super::schema).
impl<'a> Node<'a, '_> {
    pub fn opset(&self) -> i64 {
        self.importer.opset
    }

    pub fn attribute(&self, name: &str) -> Option<&'a proto::Attribute> {
        self.attributes.get(name).copied()
    }

    pub fn required(&self, name: &str) -> Result<&'a proto::Attribute> {
        self.attributes.required(name).copied().map_err(|refusal| self.error(refusal))
    }

    pub fn contradiction(&self, name: &str, value: impl Display, other: impl Display) -> Error {
        self.error(Refusal::contradiction(name, value, other))
    }

    /// The element type that an attribute names, or `None` if it is absent or 0.
    pub fn element(&self, name: &str) -> Result<Option<Element>> {
        let element = |code| elements::element(code).map_err(|problem| self.error(format!("in `{name}`, {problem}")));
        Some(self.int(name, 0)).filter(|&code| code != 0).map(element).transpose()
    }

    /// Refuses a `stash_type` other than float32, which is what every operator computes in.
    pub fn refuse_other_stash_type(&self) -> Result<()> {
        match self.int("stash_type", elements::code(Element::F32)) {
            code if code == elements::code(Element::F32) => Ok(()),
            code => Err(self.error(format!("`stash_type` is {}, but only float32 is supported", elements::name(code)))),
        }
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.integer)
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.int(name, default.into()) != 0
    }

    pub fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name).map_or(default, |attribute| attribute.float)
    }

    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        self.attribute(name).map(|attribute| attribute.integers.clone())
    }

    /// Looks up a text attribute's value among `choices`. The first choice is the default.
    pub fn choice<T>(&self, name: &str, choices: impl IntoIterator<Item = (&'static str, T)>) -> Result<T> {
        let text = self.attribute(name).map(|attribute| String::from_utf8_lossy(&attribute.text));
        let (names, mut meanings): (Vec<&str>, Vec<T>) = choices.into_iter().unzip();
        let Some(text) = text else { return Ok(meanings.remove(0)) };
        match names.iter().position(|&name| name == text) {
            Some(position) => Ok(meanings.remove(position)),
            None => Err(self.error(format!("`{name}` is {text:?}, but must be one of {}", names.join(", ")))),
        }
    }

    /// Refuses a node in training mode, which is the default before opset 7.
    pub fn refuse_training(&self, is_training: bool) -> Result<()> {
        if is_training || (self.opset() < 7 && !self.flag("is_test", false)) {
            return Err(self.error("it is in training mode; export the model in evaluation mode"));
        }
        Ok(())
    }

    /// The attribute `axis`, resolved for a tensor of this rank.
    pub fn own_axis(&self, default: i64, rank: usize) -> Result<usize> {
        self.axis(self.int("axis", default), rank)
    }
}

/// Checks of numbers that a file gives.
impl Node<'_, '_> {
    /// Resolves a list of axes, which must be distinct. They keep their order.
    pub fn distinct_axes(&self, given: &[i64], rank: usize) -> Result<Vec<usize>> {
        let mut axes = Vec::new();
        for &axis in given {
            match self.axis(axis, rank)? {
                axis if axes.contains(&axis) => return Err(self.error(format!("axes {given:?} must be distinct"))),
                axis => axes.push(axis),
            }
        }
        Ok(axes)
    }

    /// Checks that a size or a step is at least `least`, and not too large.
    pub fn at_least(&self, least: usize, what: &str, number: i64) -> Result<usize> {
        const MOST: usize = 1 << 28;
        let valid = usize::try_from(number).ok().filter(|number| (least..=MOST).contains(number));
        valid.ok_or_else(|| self.error(format!("{what} is {number}, but must be from {least} to {MOST}")))
    }

    pub fn checked_type(&self, element: Element, sizes: &[i64]) -> Result<TensorType> {
        Ok(TensorType::plain(element, checked_shape(sizes, element.bytes()).map_err(|problem| self.error(problem))?))
    }
}
