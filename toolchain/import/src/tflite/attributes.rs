//! An operator's attributes: the fields of its builtin options, and the keys of a custom operator's map.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::importer::Importer;
use super::node::Node;
use super::schema::{ElementCode, Operator};
use super::{builtin_options, flexbuffer};
use crate::attributes::{Attributes, Refusal};
use crate::error::Result;

pub(super) enum Value {
    /// An integer, a float, a boolean or an enumeration.
    Number(f64),
    List(Vec<i32>),
    Text(String),
    /// A value of a type that no import reads.
    Other,
}

/// The attributes of an operator that we import. A user's own function reads its custom options itself.
pub(super) fn read(importer: &Importer, operator: &Operator, is_users: bool) -> Result<Attributes<Value>> {
    let mut entries = builtin_options::given(operator)?;
    let custom = if operator.is_custom && !is_users { operator.custom_options()? } else { &[] };
    if !custom.is_empty() {
        entries.extend(flexbuffer::map(custom).ok_or_else(|| importer.error("the options must be a FlexBuffer map"))?);
    }
    let attributes = Attributes::new(entries).map_err(|refusal| importer.error(refusal))?;
    // TensorFlow's notes to its own converter begin with an underscore.
    attributes.ignore(|name| name.starts_with('_'));
    Ok(attributes)
}

impl Node<'_, '_> {
    pub fn optional_attribute(&self, name: &str) -> Result<Option<f64>> {
        match self.attributes.get(name) {
            None => Ok(None),
            Some(&Value::Number(number)) => Ok(Some(number)),
            Some(_) => Err(self.error(Refusal::wrong_type(name, "a number"))),
        }
    }

    pub fn attribute(&self, name: &str) -> Result<f64> {
        self.optional_attribute(name)?.ok_or_else(|| self.error(Refusal::Missing(name.to_owned())))
    }

    /// Reads a boolean attribute, which is false if it is missing.
    pub fn flag_attribute(&self, name: &str) -> Result<bool> {
        Ok(self.optional_attribute(name)?.is_some_and(|flag| flag != 0.0))
    }

    /// A builtin option, which is 0 if it is missing.
    pub fn int_attribute(&self, name: &str) -> Result<i32> {
        Ok(self.optional_attribute(name)?.unwrap_or(0.0) as i32)
    }

    /// A builtin option, which is 0 if it is missing.
    pub fn float_attribute(&self, name: &str) -> Result<f32> {
        Ok(self.optional_attribute(name)?.unwrap_or(0.0) as f32)
    }

    /// A builtin option, which is empty if it is missing.
    pub fn list_attribute(&self, name: &str) -> Vec<i64> {
        match self.attributes.get(name) {
            Some(Value::List(list)) => list.iter().copied().map(i64::from).collect(),
            _ => Vec::new(),
        }
    }

    /// A builtin option, which is empty if it is missing.
    pub fn text_attribute(&self, name: &str) -> &str {
        if let Some(Value::Text(text)) = self.attributes.get(name) { text } else { "" }
    }

    /// Reads an attribute that must be a whole number within `range`, and within an int32.
    pub fn count_attribute(&self, name: &str, range: RangeInclusive<usize>) -> Result<usize> {
        let (number, least, most) = (self.attribute(name)?, *range.start(), (*range.end()).min(i32::MAX as usize));
        if !(least as f64..=most as f64).contains(&number) {
            return Err(self.error(format!("{name} is {number}, but must be from {least} to {most}")));
        }
        if number.fract() != 0.0 {
            return Err(self.error(Refusal::wrong_type(name, "a whole number")));
        }
        Ok(number as usize)
    }

    /// Checks an attribute that repeats the number of operands or results, and refuses it if it differs.
    pub fn check_count(&self, name: &str, count: usize, what: &str) -> Result<()> {
        match self.optional_attribute(name)? {
            Some(given) if given != count as f64 => Err(self.contradiction(name, given, format!("its {count} {what}"))),
            _ => Ok(()),
        }
    }

    /// Checks an attribute that repeats the result's element type, and refuses it if it differs.
    pub fn check_element(&self, name: &str) -> Result<()> {
        let element = self.outputs[0].element;
        match self.optional_attribute(name)?.map(|code| ElementCode(code as i8)) {
            Some(given) if given != element => {
                Err(self.contradiction(name, given.name(), format!("its output of {}", element.name())))
            }
            _ => Ok(()),
        }
    }

    pub fn contradiction(&self, name: &str, value: impl Display, other: impl Display) -> crate::Error {
        self.error(Refusal::contradiction(name, value, other))
    }
}
