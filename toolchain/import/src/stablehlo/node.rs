//! An operation's operands and attributes, each checked as it is asked for.

use std::fmt::Display;

use super::operators::is_supported;
use super::syntax::{Attribute, Block, Function, Module, Operation, Type, Variable, is_annotation};
use crate::attributes::{Attributes, Refusal};
use crate::error::{Error, Result};

/// The largest magnitude of an integer in an attribute, so that sums and products of a few cannot overflow.
const LARGEST: i64 = 1 << 28;

/// The attributes with which a composite or a custom call wraps another operator.
const WRAPPING: &[&str] = &[
    "name",
    "version",
    "decomposition",
    "call_target_name",
    "api_version",
    "backend_config",
    "has_side_effect",
    "operand_layouts",
    "result_layouts",
];

/// The dictionaries that hold a wrapped operator's own attributes.
const WRAPPED: [&str; 2] = ["composite_attributes", "mhlo.attributes"];

impl<'a> Operation<'a> {
    /// The operator that it stands for. To keep a module portable, JAX wraps some in a composite or a custom call.
    pub fn operator(&self) -> &'a str {
        match (self.name, self.text("name"), self.text("call_target_name")) {
            ("stablehlo.composite", name, _)
                if name.starts_with("chlo.") && is_supported(name) && matches!(self.text("version"), "" | "1") =>
            {
                name
            }
            ("stablehlo.custom_call", _, "mhlo.topk") => "chlo.top_k",
            ("stablehlo.custom_call", _, "Sharding" | "SPMDFullToShardShape" | "SPMDShardToFullShape") => "sdy.reshard",
            ("stablehlo.custom_call", _, target) if target.starts_with("mhlo.") => target,
            (name, ..) => name,
        }
    }

    /// An attribute's text, or `""` if it has none. This does not mark it as read: an import reads through a [`Node`].
    pub fn text(&self, name: &str) -> &'a str {
        self.attributes.get(name).and_then(Attribute::text).unwrap_or_default()
    }

    /// The attribute that names the function it runs, if it is a call or a composite with no import of its own.
    pub fn callee_attribute(&self) -> Option<&'static str> {
        match self.operator() {
            "call" | "func.call" => Some("callee"),
            "stablehlo.composite" => Some("decomposition"),
            _ => None,
        }
    }
}

pub(super) struct Node<'a> {
    pub module: &'a Module<'a>,
    pub operation: &'a Operation<'a>,
    attributes: Attributes<&'a Attribute<'a>>,
}

impl<'a> Node<'a> {
    pub fn new(module: &'a Module<'a>, operation: &'a Operation<'a>) -> Result<Self> {
        let is_wrapper = operation.operator() != operation.name;
        let entries = operation.attributes.iter().flat_map(|(name, value)| match value {
            Attribute::Dictionary(fields, _) if is_wrapper && WRAPPED.contains(&name) => Vec::from_iter(fields.iter()),
            Attribute::List(called) if name == "called_computations" && called.is_empty() => Vec::new(),
            _ => vec![(name, value)],
        });
        let refused = |refusal: Refusal| Error::Invalid { place: operation.place(), problem: refusal.to_string() };
        let attributes = Attributes::new(entries).map_err(refused)?;
        attributes.ignore(|name| is_annotation(name) || (is_wrapper && WRAPPING.contains(&name)));
        Ok(Self { module, operation, attributes })
    }

    /// Accepts attributes that cannot change this operation's results.
    pub fn ignore(&self, names: &[&str]) {
        self.attributes.ignore(|name| names.contains(&name));
    }

    /// Refuses an attribute that the import neither read nor ignored.
    pub fn finish(&self) -> Result<()> {
        self.attributes.finish().map_err(|refusal| self.error(refusal))
    }

    pub fn error(&self, problem: impl Display) -> Error {
        Error::Invalid { place: self.operation.place(), problem: problem.to_string() }
    }

    pub fn wrong_type(&self, name: &str, expected: impl Display) -> Error {
        self.error(Refusal::wrong_type(name, expected))
    }

    /// Refuses operands, attributes and results that do not agree with each other.
    pub fn ensure(&self, holds: bool, what: &str) -> Result<()> {
        if holds {
            return Ok(());
        }
        let [operands, results] = [&self.operation.operands, &self.operation.results].map(|each| self.list(each));
        Err(self.error(format!("the types ({operands}) -> ({results}) do not suit {what}")))
    }

    fn list(&self, variables: &[Variable]) -> String {
        Vec::from_iter(variables.iter().map(|&variable| self.ty(variable).to_string())).join(", ")
    }

    pub fn operator(&self) -> &'a str {
        self.operation.operator()
    }

    pub fn ty(&self, variable: Variable) -> &'a Type<'a> {
        &self.module[variable].ty
    }

    pub fn shape(&self, variable: Variable) -> Vec<usize> {
        self.ty(variable).shape()
    }

    pub fn operands<const N: usize>(&self) -> Result<[Variable; N]> {
        let found = &self.operation.operands;
        found[..].try_into().map_err(|_| self.error(format!("it takes {N} operands, not {}", found.len())))
    }

    /// The type of the first result.
    pub fn result(&self) -> Result<&'a Type<'a>> {
        self.operation.results.first().map(|&result| self.ty(result)).ok_or_else(|| self.error("it has no result"))
    }

    pub fn regions<const N: usize>(&self) -> Result<&'a [Block<'a>; N]> {
        let found = &self.operation.regions;
        found[..].try_into().map_err(|_| self.error(format!("it takes {N} regions, not {}", found.len())))
    }

    /// The function that a call or a composite runs.
    pub fn callee(&self) -> Result<&'a Function<'a>> {
        // A composite is defined by its decomposition, so its other attributes do not matter.
        self.ignore(match self.operation.name {
            "stablehlo.composite" => &["name", "version", "composite_attributes"],
            _ => &["no_inline", "arg_attrs", "res_attrs"],
        });
        let name = self.text(self.operation.callee_attribute().unwrap_or("callee"))?;
        self.module.function(name).ok_or_else(|| self.error(format!("there is no function @{name}")))
    }

    /// Reads an attribute, which the caller must then honour or refuse.
    pub fn attribute(&self, name: &str) -> Option<&'a Attribute<'a>> {
        self.attributes.get(name).copied()
    }

    pub fn has(&self, name: &str) -> bool {
        self.attribute(name).is_some()
    }

    pub fn required(&self, name: &str) -> Result<&'a Attribute<'a>> {
        self.attribute(name).ok_or_else(|| self.missing(name))
    }

    /// The error for a missing attribute. If a similar one is unread, that is probably a misspelling, and is named
    /// instead.
    fn missing(&self, name: &str) -> Error {
        match self.attributes.finish() {
            Err(misspelt @ Refusal::Unread { nearest: Some(_), .. }) => self.error(misspelt),
            _ => self.error(Refusal::Missing(name.to_owned())),
        }
    }

    pub fn text(&self, name: &str) -> Result<&'a str> {
        match self.required(name)? {
            Attribute::Word(text) | Attribute::String(text) => Ok(text),
            _ => Err(self.wrong_type(name, "a name")),
        }
    }

    /// Reads an attribute that must be one of `cases`.
    pub fn choice(&self, name: &str, cases: &[&str]) -> Result<&'a str> {
        let text = self.text(name)?;
        if cases.contains(&text) {
            return Ok(text);
        }
        Err(self.wrong_type(name, format_args!("{}, not {text}", cases.join(" or "))))
    }

    /// A boolean, or `default` if it is absent.
    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        match self.attribute(name) {
            None => Ok(default),
            Some(given) => given.text().and_then(boolean).ok_or_else(|| self.wrong_type(name, "true or false")),
        }
    }

    /// Exactly `count` booleans, which are all false if the attribute is absent.
    pub fn flags(&self, name: &str, count: usize) -> Result<Vec<bool>> {
        let flags = if self.has(name) { self.items(name, "booleans", boolean)? } else { vec![false; count] };
        self.ensure(flags.len() == count, &format!("{name} {flags:?}"))?;
        Ok(flags)
    }

    /// The items of a list in any of its spellings.
    fn items<T>(&self, name: &str, kind: &str, parse: fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let words = match self.required(name)? {
            Attribute::Dense(contents, ty) => match **contents {
                Attribute::Word(splat) if ty.refusal().is_none() => {
                    Some(vec![splat; ty.shape().iter().product::<usize>().min(1 << 10)])
                }
                _ => contents.words(),
            },
            list @ Attribute::List(_) => list.words(),
            _ => None,
        };
        let items = words.and_then(|words| words.into_iter().map(parse).collect());
        items.ok_or_else(|| self.wrong_type(name, format_args!("a list of {kind}")))
    }

    pub fn integers(&self, name: &str) -> Result<Vec<i64>> {
        self.items(name, &format!("integers, of at most {LARGEST}"), integer)
    }

    pub fn sizes(&self, name: &str) -> Result<Vec<usize>> {
        self.items(name, &format!("integers from 0 to {LARGEST}"), |word| integer(word)?.try_into().ok())
    }

    /// Reads a list that is a field of a struct, where MLIR omits an empty one.
    pub fn sizes_or_none(&self, name: &str) -> Result<Vec<usize>> {
        if self.has(name) { self.sizes(name) } else { Ok(Vec::new()) }
    }

    pub fn integer(&self, name: &str) -> Result<i64> {
        let number = if let Attribute::Word(word) = self.required(name)? { integer(word) } else { None };
        number.ok_or_else(|| self.wrong_type(name, format_args!("an integer, of at most {LARGEST}")))
    }

    pub fn size(&self, name: &str) -> Result<usize> {
        self.integer(name)?.try_into().map_err(|_| self.wrong_type(name, "0 or more"))
    }

    pub fn size_or(&self, name: &str, default: usize) -> Result<usize> {
        if self.has(name) { self.size(name) } else { Ok(default) }
    }

    /// Checks a list attribute that only repeats what the types say, and refuses it if it differs.
    pub fn agrees(&self, name: &str, expected: &[usize]) -> Result<()> {
        match self.sizes(name)? {
            given if given == expected => Ok(()),
            given => {
                let types = format_args!("the types, which give {expected:?}");
                Err(self.error(Refusal::contradiction(name, format_args!("{given:?}"), types)))
            }
        }
    }

    /// Distinct axes of a tensor of this rank.
    pub fn axes(&self, name: &str, rank: usize) -> Result<Vec<usize>> {
        let axes = self.sizes(name)?;
        self.ensure(are_axes(&axes, rank), &format!("{name} {axes:?}"))?;
        Ok(axes)
    }

    /// Reads a list of exactly `count` integers.
    pub fn each(&self, name: &str, count: usize) -> Result<Vec<i64>> {
        let numbers = self.integers(name)?;
        self.ensure(numbers.len() == count, &format!("{name} {numbers:?}"))?;
        Ok(numbers)
    }

    pub fn each_or(&self, name: &str, count: usize, default: i64) -> Result<Vec<i64>> {
        if self.has(name) { self.each(name, count) } else { Ok(vec![default; count]) }
    }
}

fn integer(word: &str) -> Option<i64> {
    word.parse().ok().filter(|number| (-LARGEST..=LARGEST).contains(number))
}

fn boolean(word: &str) -> Option<bool> {
    match word {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

pub(super) fn are_axes(axes: &[usize], rank: usize) -> bool {
    axes.iter().enumerate().all(|(at, axis)| *axis < rank && !axes[..at].contains(axis))
}

/// The axes of a tensor of this rank that are not among these.
pub(super) fn other_axes(rank: usize, axes: &[usize]) -> Vec<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

/// The items at these axes.
pub(super) fn pick<T: Clone>(items: &[T], axes: &[usize]) -> Vec<T> {
    axes.iter().map(|&axis| items[axis].clone()).collect()
}
