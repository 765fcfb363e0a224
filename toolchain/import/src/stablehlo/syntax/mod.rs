//! The syntax tree of MLIR's text. An operation has the generic form's attributes, whichever form it was written in.

mod attributes;
mod cursor;
mod parser;
mod pretty;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use tinsmith_graph::{ModelNode, Origin};

pub(super) use self::attributes::{Attribute, Attributes, is_annotation};
pub(super) use self::cursor::Position;
pub(super) use self::parser::parse;
pub(super) use self::types::Type;

/// An SSA value. They are numbered through the whole module, in the order that they are defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Variable(pub usize);

pub(super) struct Definition<'a> {
    pub ty: Type<'a>,
    /// The name in an argument's debug location, or else the value's SSA name.
    pub name: &'a str,
    pub position: Position,
}

pub(super) struct Operation<'a> {
    pub name: &'a str,
    /// The name in its debug location, if that is a plain name.
    pub debug_name: Option<&'a str>,
    pub position: Position,
    pub operands: Vec<Variable>,
    pub results: Vec<Variable>,
    pub attributes: Attributes<'a>,
    pub regions: Vec<Block<'a>>,
    /// The length of its text.
    pub bytes: usize,
}

impl Operation<'_> {
    /// Names it in errors, and as the origin of nodes.
    pub fn place(&self) -> Origin {
        ModelNode { name: self.debug_name.map(Into::into), ..ModelNode::new(self.position.into(), self.name) }.into()
    }
}

pub(super) struct Block<'a> {
    pub arguments: Vec<Variable>,
    /// The operations, excluding the terminator.
    pub operations: Vec<Operation<'a>>,
    pub returned: Vec<Variable>,
    /// The first variable that the block defines. Any lower one is defined outside it.
    first: Variable,
}

impl<'a> Block<'a> {
    /// Its operations, each followed by those within its regions.
    pub fn all_operations(&self) -> Vec<&Operation<'a>> {
        let with_inner = |operation| std::iter::once(operation).chain(Self::within(operation));
        self.operations.iter().flat_map(with_inner).collect()
    }

    fn within<'b>(operation: &'b Operation<'a>) -> impl Iterator<Item = &'b Operation<'a>> {
        operation.regions.iter().flat_map(Self::all_operations)
    }

    /// The variables of enclosing blocks that this block uses.
    pub fn captures(&self) -> BTreeSet<Variable> {
        let operands = self.operations.iter().flat_map(|operation| {
            operation.operands.iter().copied().chain(operation.regions.iter().flat_map(Self::captures))
        });
        operands.chain(self.returned.iter().copied()).filter(|&variable| variable < self.first).collect()
    }
}

pub(super) struct Function<'a> {
    pub name: &'a str,
    pub position: Position,
    pub body: Block<'a>,
    /// A dictionary for each result, or none at all.
    pub result_attributes: Vec<Attribute<'a>>,
}

#[derive(Default)]
pub(super) struct Module<'a> {
    pub attributes: Attributes<'a>,
    pub functions: BTreeMap<&'a str, Function<'a>>,
    pub definitions: Vec<Definition<'a>>,
}

impl<'a> Module<'a> {
    pub fn function(&self, name: &str) -> Option<&Function<'a>> {
        self.functions.get(name)
    }
}

impl<'a> Index<Variable> for Module<'a> {
    type Output = Definition<'a>;

    fn index(&self, variable: Variable) -> &Definition<'a> {
        &self.definitions[variable.0]
    }
}
