//! A module's text, and where each of its parts is in it.

use std::collections::HashMap;
use std::fmt::Display;
use std::marker::PhantomData;
use std::ptr;

use crate::{Function, Module, Stmt};

/// An inclusive range of line numbers, which start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines {
    pub first: u32,
    pub last: u32,
}

/// A module's text, with the lines of each function and statement. These are keyed by address, since equal statements
/// occur in many places, so the listing borrows the module.
#[derive(Default)]
pub struct Listing<'a> {
    pub(crate) text: String,
    line_count: u32,
    functions: HashMap<*const Function, Lines>,
    statements: HashMap<*const Stmt, Lines>,
    module: PhantomData<&'a Module>,
}

impl<'a> Listing<'a> {
    /// # Panics
    /// This and [`Self::statement`] panic if the argument is not part of the listed module.
    pub fn function(&self, function: &Function) -> Lines {
        self.functions[&ptr::from_ref(function)]
    }

    pub fn statement(&self, statement: &Stmt) -> Lines {
        self.statements[&ptr::from_ref(statement)]
    }

    pub(crate) fn push(&mut self, line: impl Display) {
        let text = format!("{line}\n");
        self.line_count += text.matches('\n').count() as u32;
        self.text += &text;
    }

    pub(crate) fn next_line(&self) -> u32 {
        self.line_count + 1
    }

    /// Notes that a function runs from a line to the last one so far.
    pub(crate) fn end_function(&mut self, function: &'a Function, first: u32) {
        self.functions.insert(function, Lines { first, last: self.line_count });
    }

    pub(crate) fn end_statement(&mut self, statement: &'a Stmt, first: u32) {
        self.statements.insert(statement, Lines { first, last: self.line_count });
    }
}
