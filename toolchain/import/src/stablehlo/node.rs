//! An operation's operands and attributes, each checked as it is asked for.

use std::fmt::Display;

use super::syntax::{Attribute, Block, Function, Module, Operation, Type, Variable};
use crate::error::{Error, Result};

/// Of the size of any integer in an attribute. Sums and products of a few then cannot overflow.
const LARGEST: i64 = 1 << 28;

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub module: &'a Module<'a>,
    pub operation: &'a Operation<'a>,
}

impl<'a> Node<'a> {
    pub fn error(&self, problem: impl Display) -> Error {
        Error::Invalid { place: self.operation.place(), problem: problem.to_string() }
    }

    /// Refuses operands, attributes and results that do not agree with each other.
    pub fn ensure(&self, holds: bool, what: &str) -> Result<()> {
        if holds {
            return Ok(());
        }
        let [operands, results] = [&self.operation.operands, &self.operation.results].map(|each| self.list(each));
        Err(self.error(format!("{what} do not suit the types ({operands}) -> ({results})")))
    }

    fn list(&self, variables: &[Variable]) -> String {
        Vec::from_iter(variables.iter().map(|&variable| self.ty(variable).to_string())).join(", ")
    }

    /// The operator that it stands for. To keep a module portable, JAX wraps some in a composite or a custom call.
    pub fn operator(&self) -> &'a str {
        let text = |name| self.attribute(name).and_then(Attribute::text).unwrap_or_default();
        match (self.operation.name, text("call_target_name")) {
            ("stablehlo.composite", _) if super::operators::is_supported(text("name")) => text("name"),
            ("stablehlo.custom_call", "mhlo.topk") => "chlo.top_k",
            ("stablehlo.custom_call", "Sharding" | "SPMDFullToShardShape" | "SPMDShardToFullShape") => "sdy.reshard",
            ("stablehlo.custom_call", target) if target.starts_with("mhlo.") => target,
            (name, _) => name,
        }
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

    /// Whether it runs a function of the module, as a composite with no import of its own does.
    pub fn is_call(&self) -> bool {
        matches!(self.operator(), "call" | "func.call" | "stablehlo.composite")
    }

    /// The function that a call or a composite runs.
    pub fn callee(&self) -> Result<&'a Function<'a>> {
        let name = self.text(if self.operation.name == "stablehlo.composite" { "decomposition" } else { "callee" })?;
        self.module.function(name).ok_or_else(|| self.error(format!("there is no function @{name}")))
    }

    pub fn attribute(&self, name: &str) -> Option<&'a Attribute<'a>> {
        let attributes = &self.operation.attributes;
        let wrapped = |wrapper| attributes.get(wrapper)?.field(name);
        attributes.get(name).or_else(|| ["composite_attributes", "mhlo.attributes"].into_iter().find_map(wrapped))
    }

    pub fn text(&self, name: &str) -> Result<&'a str> {
        self.attribute(name).and_then(Attribute::text).ok_or_else(|| self.error(format!("it has no attribute {name}")))
    }

    /// The numbers of an attribute in any of its spellings. There are none if it is absent.
    pub fn integers(&self, name: &str) -> Result<Vec<i64>> {
        let words = match self.attribute(name) {
            None => Some(Vec::new()),
            Some(Attribute::Dense(contents, ty)) => match **contents {
                Attribute::Word(splat) if ty.refusal().is_none() => {
                    Some(vec![splat; ty.shape().iter().product::<usize>().min(1 << 10)])
                }
                _ => contents.words(),
            },
            Some(other) => other.words(),
        };
        let number = |word: &str| {
            word.parse().or(word.parse::<bool>().map(i64::from)).ok().filter(|n| (-LARGEST..=LARGEST).contains(n))
        };
        let numbers = words.and_then(|words| words.into_iter().map(number).collect());
        numbers.ok_or_else(|| self.error(format!("{name} must be integers, of at most {LARGEST}")))
    }

    pub fn sizes(&self, name: &str) -> Result<Vec<usize>> {
        let sizes = self.integers(name)?.into_iter().map(usize::try_from).collect::<std::result::Result<_, _>>();
        sizes.map_err(|_| self.error(format!("{name} must not be negative")))
    }

    /// One number, which is 0 if it is absent, as MLIR prints a struct.
    pub fn size(&self, name: &str) -> Result<usize> {
        Ok(self.sizes(name)?.first().copied().unwrap_or(0))
    }

    /// Distinct axes of a tensor of this rank.
    pub fn axes(&self, name: &str, rank: usize) -> Result<Vec<usize>> {
        let axes = self.sizes(name)?;
        self.ensure(are_axes(&axes, rank), &format!("{name} {axes:?}"))?;
        Ok(axes)
    }

    /// Exactly `count` numbers, which are all `default` if the attribute is absent.
    pub fn each(&self, name: &str, count: usize, default: i64) -> Result<Vec<i64>> {
        let numbers = if self.attribute(name).is_some() { self.integers(name)? } else { vec![default; count] };
        self.ensure(numbers.len() == count, &format!("{name} {numbers:?}"))?;
        Ok(numbers)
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
