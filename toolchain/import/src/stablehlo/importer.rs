//! Walks the blocks of a module, with every call inlined.
//!
//! A value is held as its [parts](Type::parts), so the graph needs no complex numbers, tuples or empty tensors.

use std::collections::HashMap;

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, TensorType, ValueId};

use super::node::Node;
use super::operators;
use super::scalar::Number;
use super::symbols::Symbols;
use super::syntax::{Block, Function, Module, Type, Variable};
use crate::Options;
use crate::compose::{self, Composer};
use crate::error::Result;
use crate::limits::{MAX_STABLEHLO_DEPTH, Total};

pub(super) type Parts = Vec<ValueId>;

pub(super) struct Importer<'a> {
    pub composer: Composer,
    pub symbols: Symbols,
    module: &'a Module<'a>,
    values: Vec<Parts>,
    /// Maps a broadcast constant to the small constant that it repeats, and the result's axis for each of that one's
    /// axes.
    pub broadcasts: HashMap<ValueId, (ValueId, Vec<usize>)>,
    depth: usize,
}

impl<'a> Importer<'a> {
    pub fn new(module: &'a Module<'a>, main: &Function, options: &Options) -> Self {
        let (composer, broadcasts) = (compose::composer(), HashMap::new());
        let (symbols, values) = (Symbols::new(module, main, options), vec![Vec::new(); module.definitions.len()]);
        Self { composer, symbols, module, values, broadcasts, depth: 0 }
    }

    /// The parts of these variables, one after another.
    pub fn parts(&self, variables: &[Variable]) -> Parts {
        variables.iter().flat_map(|variable| &self.values[variable.0]).copied().collect()
    }

    pub fn part_types(&self, variables: &[Variable]) -> Vec<TensorType> {
        variables.iter().flat_map(|&variable| self.module[variable].ty.parts()).collect()
    }

    /// Gives variables their values, which must be of the types that the module declares.
    pub fn bind(&mut self, variables: &[Variable], parts: &[ValueId]) -> Result<()> {
        self.composer.count(Total::GraphParts, variables.len() + parts.len())?;
        let (declared, found) = (self.part_types(variables), self.composer.types(parts));
        if declared != found {
            let list = |types: &[TensorType]| Vec::from_iter(types.iter().map(ToString::to_string)).join(", ");
            return Err(self.composer.error(format!(
                "the types are declared as ({}), but are ({})",
                list(&declared),
                list(&found)
            )));
        }
        let mut parts = parts.iter().copied();
        for &variable in variables {
            self.values[variable.0] = parts.by_ref().take(self.module[variable].ty.parts().len()).collect();
        }
        Ok(())
    }

    /// Adds a block's operations to the region being built, and gives what it returns.
    pub fn block(&mut self, block: &'a Block<'a>, arguments: &[ValueId]) -> Result<Parts> {
        if self.depth == MAX_STABLEHLO_DEPTH {
            return Err(self
                .composer
                .error(format!("calls nest more than {MAX_STABLEHLO_DEPTH} deep. Recursion is not supported")));
        }
        let place = self.composer.place().to_owned();
        self.bind(&block.arguments, arguments)?;
        if self.depth == 1 {
            self.composer.set_caller(Some(place.clone()));
        }
        self.depth += 1;
        for operation in &block.operations {
            let node = Node::new(self.module, operation)?;
            self.composer.set_place(operation.place());
            self.composer.count(Total::Operators, 1)?;
            self.composer.count(Total::ReadBytes, operation.bytes)?;
            let results = operators::import(self, &node)?;
            self.bind(&operation.results, &results)?;
        }
        self.depth -= 1;
        if self.depth == 1 {
            self.composer.set_caller(None);
        }
        self.composer.set_place(place);
        Ok(self.parts(&block.returned))
    }

    pub fn is_constant(&self, part: ValueId) -> bool {
        self.composer.graph()[part].constant.is_some()
    }

    pub fn reader(&self, variable: Variable) -> Result<Reader> {
        let ty = &self.module[variable].ty;
        let element =
            ty.element().ok_or_else(|| self.composer.error(format!("an operand is {ty}, but must be a tensor")))?;
        let (shape, is_complex) = (ty.shape(), ty.is_complex());
        let parts = match &self.values[variable.0][..] {
            [] => vec![Part::Literal(Scalar::literal(element, 0)); 1 + usize::from(is_complex)],
            parts => parts.iter().map(|&part| self.part(part)).collect(),
        };
        Ok(Reader { shape, element, parts })
    }

    pub fn readers(&self, variables: &[Variable]) -> Result<Vec<Reader>> {
        variables.iter().map(|&variable| self.reader(variable)).collect()
    }

    /// Looks through a broadcast constant, so that the whole of it need not be in flash.
    fn part(&self, value: ValueId) -> Part {
        let whole = || (value, (0..self.composer.ty(value).shape.len()).collect());
        let (value, axes) = self.broadcasts.get(&value).cloned().unwrap_or_else(whole);
        let literal = self.composer.graph().constant(value).and_then(|constant| {
            let first = constant.words().next()?;
            constant.words().all(|word| word == first).then(|| Scalar::literal(constant.ty.element, first))
        });
        literal.map_or_else(|| Part::Tensor(self.composer.source(value), axes), Part::Literal)
    }

    /// Builds a value of this type whose element at each `index` is `element(index)`.
    pub fn tensor(&mut self, ty: &Type, element: impl FnOnce(&[Scalar]) -> Number) -> Result<Parts> {
        let number = element(&Scalar::indices(&ty.shape()));
        self.tensors(&ty.shape(), &[number])
    }

    /// A tensor for each of these functions of [`Scalar::indices`].
    pub fn tensors(&mut self, shape: &[usize], numbers: &[Number]) -> Result<Parts> {
        Number::flatten(numbers).into_iter().map(|part| self.composer.tensor(shape, |_| part)).collect()
    }
}

/// A tensor that a formula can read, real or complex. An empty one reads as zeros.
pub(super) struct Reader {
    pub shape: Vec<usize>,
    pub element: Element,
    parts: Vec<Part>,
}

#[derive(Clone)]
enum Part {
    Literal(Scalar),
    /// A tensor, and the axes whose coordinates it is read at.
    Tensor(Source, Vec<usize>),
}

impl Reader {
    /// Reads the element at these coordinates, one for each axis. A scalar ignores them.
    pub fn read(&self, at: &[Scalar]) -> Number {
        let read = |part: &Part| match part {
            Part::Literal(literal) => literal.clone(),
            Part::Tensor(source, axes) => source.read(&super::node::pick(at, axes)),
        };
        Number { real: read(&self.parts[0]), imaginary: self.parts.get(1).map(read) }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }
}
