//! The rule for attributes in every format: each attribute in a file is honoured, or the node is refused with its name.
//!
//! An importer puts a node's attributes into an [`Attributes`], reads them only through it, and calls
//! [`Attributes::finish`] after the node's import.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

/// What is wrong with a node's attributes. The importer adds which node it is.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the attribute `{}` is given twice", .0.escape_debug())]
    Repeated(String),
    #[error("the attribute `{0}` is missing")]
    Missing(String),
    #[error("the attribute `{}` must be {expected}", .name.escape_debug())]
    WrongType { name: String, expected: String },
    #[error("the attribute `{name}` is {value}, which contradicts {other}")]
    Contradiction { name: String, value: String, other: String },
    #[error("the attribute `{}` is not supported{}", .name.escape_debug(), advice(.nearest.as_deref()))]
    Unread { name: String, nearest: Option<String> },
}

fn advice(nearest: Option<&str>) -> String {
    nearest.map(|nearest| format!(" (the nearest is `{nearest}`)")).unwrap_or_default()
}

impl Refusal {
    /// `expected` is a phrase such as "a list of integers".
    pub fn wrong_type(name: &str, expected: impl Display) -> Self {
        Self::WrongType { name: name.to_owned(), expected: expected.to_string() }
    }

    /// `other` is a phrase such as "the weights' shape [4, 2, 3, 3]".
    pub fn contradiction(name: &str, value: impl Display, other: impl Display) -> Self {
        Self::Contradiction { name: name.to_owned(), value: value.to_string(), other: other.to_string() }
    }
}

/// The attributes that a file gives one node, and which of them have been read. `V` is the format's own value.
///
/// The fields of a nested attribute are entered as separate attributes, so that each must be read.
pub(crate) struct Attributes<V> {
    given: BTreeMap<String, Given<V>>,
    /// The names that were asked for but not given. They are the suggestions for a misspelt attribute.
    absent: RefCell<BTreeSet<String>>,
}

struct Given<V> {
    value: V,
    is_read: Cell<bool>,
}

impl<V> Attributes<V> {
    pub fn new(entries: impl IntoIterator<Item = (impl Into<String>, V)>) -> Result<Self, Refusal> {
        let mut given = BTreeMap::new();
        for (name, value) in entries {
            let name = name.into();
            if given.insert(name.clone(), Given { value, is_read: Cell::new(false) }).is_some() {
                return Err(Refusal::Repeated(name));
            }
        }
        Ok(Self { given, absent: RefCell::default() })
    }

    /// Reads an attribute. The caller must then honour it, or refuse the node.
    pub fn get(&self, name: &str) -> Option<&V> {
        let Some(given) = self.given.get(name) else {
            self.absent.borrow_mut().insert(name.to_owned());
            return None;
        };
        given.is_read.set(true);
        Some(&given.value)
    }

    pub fn required(&self, name: &str) -> Result<&V, Refusal> {
        self.get(name).ok_or_else(|| Refusal::Missing(name.to_owned()))
    }

    /// Marks as read the attributes that cannot change this node's result.
    pub fn ignore(&self, is_harmless: impl Fn(&str) -> bool) {
        self.given.iter().filter(|(name, _)| is_harmless(name)).for_each(|(_, given)| given.is_read.set(true));
    }

    /// Refuses an attribute that was neither read nor ignored.
    pub fn finish(&self) -> Result<(), Refusal> {
        let Some((name, _)) = self.given.iter().find(|(_, given)| !given.is_read.get()) else { return Ok(()) };
        let absent = self.absent.borrow();
        let likeness = |known: &String| strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase());
        let nearest =
            absent.iter().filter(|known| likeness(known) > 0.8).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        Err(Refusal::Unread { name: name.clone(), nearest: nearest.cloned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unread_attribute_is_refused_with_the_nearest_name() {
        let attributes = Attributes::new([("axis", 1), ("keep_dims", 0), ("momentum", 9)]).unwrap();
        assert_eq!((attributes.get("axis"), attributes.get("keepdims")), (Some(&1), None));
        attributes.ignore(|name| name == "momentum");
        let refusal = attributes.finish().unwrap_err().to_string();
        assert_eq!(refusal, "the attribute `keep_dims` is not supported (the nearest is `keepdims`)");
        attributes.get("keep_dims");
        assert_eq!(attributes.finish(), Ok(()));
    }

    #[test]
    fn a_repeated_attribute_is_refused() {
        assert_eq!(Attributes::new([("axis", 1), ("axis", 1)]).err(), Some(Refusal::Repeated("axis".into())));
    }
}
