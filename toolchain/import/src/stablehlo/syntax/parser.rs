//! Parses modules, functions, blocks and the generic form of operations, and resolves names to variables.

use std::collections::HashMap;

use super::cursor::Cursor;
use super::{
    Attribute, Attributes, Block, Definition, Function, Module, Operation, Position, Type, Variable, is_annotation,
};
use crate::error::Result;

pub(in crate::stablehlo) fn parse(text: &str) -> Result<Module<'_>> {
    let mut parser = Parser { text: Cursor::new(text), module: Module::default(), scopes: Vec::new() };
    while !parser.text.rest.is_empty() {
        parser.declaration()?;
    }
    Ok(parser.module)
}

/// The attributes that a module or a function has of its own. None changes a result.
const DECLARATIVE: &[&str] = &["sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs", "no_inline"];

/// A block's argument, with its SSA name.
pub(super) type Argument<'a> = (&'a str, Definition<'a>);

pub(super) struct Parser<'a> {
    pub text: Cursor<'a>,
    module: Module<'a>,
    /// For each open block, the variables under each name. `%1:2` has two.
    scopes: Vec<HashMap<&'a str, Vec<Variable>>>,
}

impl<'a> Parser<'a> {
    fn declaration(&mut self) -> Result<()> {
        let start = self.text.clone();
        if self.text.eat("#") {
            self.text.word()?;
            self.text.expect("=")?;
            return self.text.attribute().map(drop);
        }
        let is_generic = self.text.is_at("\"");
        match self.text.word_or_string().unwrap_or_default() {
            "module" | "builtin.module" => self.module_body(is_generic)?,
            "func.func" if is_generic => self.generic_function(start.position)?,
            "func.func" => self.function(start.position)?,
            "sdy.mesh" if is_generic => drop(self.generic_operation("sdy.mesh", start.position)?),
            "sdy.mesh" => {
                self.text.symbol()?;
                self.text.expect("=")?;
                self.text.bracketed()?;
                self.text.dictionary()?;
            }
            _ => return Err(start.expected("`module` or `func.func`")),
        }
        self.location().map(drop)
    }

    fn module_body(&mut self, is_generic: bool) -> Result<()> {
        let (position, mut attributes) = (self.text.position, Attributes::default());
        if is_generic {
            attributes = self.generic_opening()?;
        } else {
            if self.text.is_at("@") {
                self.text.symbol()?;
            }
            if self.text.eat("attributes") {
                attributes = self.text.dictionary()?;
            }
        }
        self.text.expect("{")?;
        self.text.descend()?;
        while !self.text.eat("}") {
            self.declaration()?;
        }
        self.text.ascend();
        if is_generic {
            attributes.extend(self.generic_closing()?);
        }
        refuse_unread(&attributes, DECLARATIVE, position)?;
        self.module.attributes.extend(attributes);
        Ok(())
    }

    /// Parses what comes before the region of a generic module or function, and returns its properties.
    fn generic_opening(&mut self) -> Result<Attributes<'a>> {
        self.operands()?;
        let properties = self.properties()?;
        self.text.expect("(")?;
        Ok(properties)
    }

    fn generic_closing(&mut self) -> Result<Attributes<'a>> {
        self.text.expect(")")?;
        let attributes = self.text.dictionary()?;
        self.signature()?;
        Ok(attributes)
    }

    fn generic_function(&mut self, position: Position) -> Result<()> {
        let mut attributes = self.generic_opening()?;
        let body = self.block(Vec::new())?;
        attributes.extend(self.generic_closing()?);
        let name = attributes.get("sym_name").and_then(Attribute::text).unwrap_or_default();
        refuse_unread(&attributes, DECLARATIVE, position)?;
        let each = |name| if let Some(Attribute::List(each)) = attributes.get(name) { &each[..] } else { &[] };
        for port in each("arg_attrs").iter().chain(each("res_attrs")) {
            if let Attribute::Dictionary(attributes, _) = port {
                refuse_unread(attributes, &[], position)?;
            }
        }
        let result_attributes = each("res_attrs").to_vec();
        self.add(Function { name, position, body, result_attributes })
    }

    fn function(&mut self, position: Position) -> Result<()> {
        let _ = self.text.eat("public") || self.text.eat("private");
        let name = self.text.symbol()?;
        let arguments = self.arguments()?;
        let mut result_attributes = Vec::new();
        if self.text.eat("->") {
            if self.text.is_at("(") {
                let result = |text: &mut Cursor<'a>| {
                    text.ty().and_then(|_| Ok(Attribute::Dictionary(annotations(text, &[])?, "")))
                };
                result_attributes = self.text.list(["(", ")"], result)?;
            } else {
                self.text.ty()?;
            }
        }
        if self.text.eat("attributes") {
            annotations(&mut self.text, DECLARATIVE)?;
        }
        let body = self.block(arguments)?;
        self.add(Function { name, position, body, result_attributes })
    }

    fn add(&mut self, function: Function<'a>) -> Result<()> {
        let (name, position) = (function.name, function.position);
        match self.module.functions.insert(name, function) {
            Some(_) => Err(position.error(format!("@{name} is defined twice"))),
            None => Ok(()),
        }
    }

    pub fn arguments(&mut self) -> Result<Vec<Argument<'a>>> {
        self.text.list(["(", ")"], |text| {
            let (position, name) = (text.position, value_name(text)?);
            text.expect(":")?;
            let ty = text.ty()?;
            annotations(text, &[])?;
            Ok((name, Definition { ty, name: location(text)?.unwrap_or(name), position }))
        })
    }

    fn location(&mut self) -> Result<Option<&'a str>> {
        location(&mut self.text)
    }

    /// Parses a region. Its label declares the arguments, unless the operation's own syntax already has.
    pub fn block(&mut self, mut arguments: Vec<Argument<'a>>) -> Result<Block<'a>> {
        self.text.expect("{")?;
        self.text.descend()?;
        if self.text.eat("^") {
            self.text.word()?;
            if self.text.is_at("(") {
                arguments = self.arguments()?;
            }
            self.text.expect(":")?;
        }
        let first = Variable(self.module.definitions.len());
        self.scopes.push(HashMap::new());
        let arguments = arguments.into_iter().flat_map(|(name, definition)| self.define(name, [definition])).collect();
        let mut operations = Vec::new();
        let returned = loop {
            match self.operation()? {
                operation if is_return(operation.name) => {
                    refuse_unread(&operation.attributes, &[], operation.position)?;
                    break operation.operands;
                }
                operation => operations.push(operation),
            }
        };
        self.scopes.pop();
        self.text.ascend();
        self.text.expect("}")?;
        Ok(Block { arguments, operations, returned, first })
    }

    /// The body that `applies NAME` stands for.
    pub fn applying(&mut self, name: &'a str, position: Position, initial: Variable) -> Block<'a> {
        let ty = self.module[initial].ty.clone();
        let variables = self.define("", [(); 3].map(|()| Definition { ty: ty.clone(), name: "", position }));
        let (arguments, returned) = (variables[..2].to_vec(), variables[2..].to_vec());
        let operation =
            Operation { operands: arguments.clone(), results: returned.clone(), ..Operation::new(name, position) };
        Block { arguments, operations: vec![operation], returned, first: variables[0] }
    }

    fn define(&mut self, name: &'a str, definitions: impl IntoIterator<Item = Definition<'a>>) -> Vec<Variable> {
        let first = self.module.definitions.len();
        self.module.definitions.extend(definitions);
        let variables: Vec<Variable> = (first..self.module.definitions.len()).map(Variable).collect();
        self.scopes.last_mut().expect("a block is open").insert(name, variables.clone());
        variables
    }

    fn operation(&mut self) -> Result<Operation<'a>> {
        let mut names = Vec::new();
        while self.text.is_at("%") {
            names.push((value_name(&mut self.text)?, if self.text.eat(":") { self.text.count()? } else { 1 }));
            if !self.text.eat(",") {
                self.text.expect("=")?;
                break;
            }
        }
        let start = self.text.clone();
        let position = start.position;
        let name = self.text.word_or_string().map_err(|_| start.expected("an operation"))?;
        let (mut operation, types) = if start.is_at("\"") {
            self.generic_operation(name, position)?
        } else {
            self.pretty_operation(name, position)?
        };
        operation.bytes = self.text.since(&start).len();
        operation.debug_name = self.location()?;

        // A short form lists only the types that cannot be inferred, and the results' types come last.
        let count = names.iter().fold(0_usize, |sum, (_, count)| sum.saturating_add(*count));
        let Some(skipped) = types.len().checked_sub(count) else {
            return Err(position.error(format!("{name} has {count} results, but {} types for them", types.len())));
        };
        let mut types = types.into_iter().skip(skipped);
        for (name, count) in names {
            let definitions = types.by_ref().take(count).map(|ty| Definition { ty, name, position });
            operation.results.extend(self.define(name, definitions));
        }
        Ok(operation)
    }

    fn generic_operation(&mut self, name: &'a str, position: Position) -> Result<(Operation<'a>, Vec<Type<'a>>)> {
        let mut operation = Operation { operands: self.operands()?, ..Operation::new(name, position) };
        operation.attributes.extend(self.properties()?);
        if self.text.eat("(") {
            while operation.regions.is_empty() || self.text.eat(",") {
                operation.regions.push(self.block(Vec::new())?);
            }
            self.text.expect(")")?;
        }
        operation.attributes.extend(self.text.dictionary()?);
        Ok((operation, self.signature()?))
    }

    fn properties(&mut self) -> Result<Attributes<'a>> {
        if !self.text.eat("<") {
            return Ok(Attributes::default());
        }
        let properties = self.text.dictionary()?;
        self.text.expect(">")?;
        Ok(properties)
    }

    /// Parses what follows an operation's colon. Returns the types after the arrow, or all of them if there is no
    /// arrow.
    pub fn signature(&mut self) -> Result<Vec<Type<'a>>> {
        self.text.expect(":")?;
        let mut types = self.text.types()?;
        while self.text.eat(",") {
            types.push(self.text.ty()?);
        }
        if self.text.eat("->") { self.text.types() } else { Ok(types) }
    }

    fn operands(&mut self) -> Result<Vec<Variable>> {
        self.text.list(["(", ")"], |text| operand(text, &self.scopes))
    }

    pub fn operand(&mut self) -> Result<Variable> {
        operand(&mut self.text, &self.scopes)
    }
}

impl<'a> Operation<'a> {
    pub(super) fn new(name: &'a str, position: Position) -> Self {
        let (operands, results, attributes, regions) = Default::default();
        Self { name, debug_name: None, position, operands, results, attributes, regions, bytes: 0 }
    }
}

/// Parses an optional dictionary, which may hold only annotations and the `harmless` attributes.
fn annotations<'a>(text: &mut Cursor<'a>, harmless: &[&str]) -> Result<Attributes<'a>> {
    let (position, attributes) = (text.position, text.dictionary()?);
    refuse_unread(&attributes, harmless, position)?;
    Ok(attributes)
}

fn refuse_unread(given: &Attributes, harmless: &[&str], position: Position) -> Result<()> {
    let checked = crate::attributes::Attributes::new(given.iter()).and_then(|attributes| {
        attributes.ignore(|name| is_annotation(name) || harmless.contains(&name));
        attributes.finish()
    });
    checked.map_err(|refusal| position.error(refusal))
}

pub(super) fn is_return(name: &str) -> bool {
    matches!(name, "return" | "func.return" | "stablehlo.return" | "sdy.return")
}

pub(super) fn value_name<'a>(text: &mut Cursor<'a>) -> Result<&'a str> {
    text.expect("%")?;
    text.word()
}

fn operand(text: &mut Cursor, scopes: &[HashMap<&str, Vec<Variable>>]) -> Result<Variable> {
    let start = text.clone();
    let name = value_name(text)?;
    let index = if text.eat("#") { text.count()? } else { 0 };
    let variable = scopes.iter().rev().find_map(|scope| scope.get(name)).and_then(|variables| variables.get(index));
    variable.copied().ok_or_else(|| start.position.error(format!("{} is not defined", text.since(&start))))
}

/// Consumes a debug location, if one follows, and returns it if it is a plain name.
fn location<'a>(text: &mut Cursor<'a>) -> Result<Option<&'a str>> {
    if !text.eat("loc") {
        return Ok(None);
    }
    let mut inner = Cursor::new(text.bracketed()?);
    Ok(inner.string().ok().filter(|_| inner.rest.is_empty()))
}
