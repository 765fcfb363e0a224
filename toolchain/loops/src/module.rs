//! Statements, functions and modules.

use std::ops::Range;

use crate::{Expr, Scope, Type, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstantId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Function(FunctionId),
    /// A C function that the program defines, by its full symbol name.
    External(String),
}

/// An operand of inline assembly, with its constraint in LLVM's notation, such as `r` or `{r4}`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    In(String, Expr),
    /// An early-clobber output: it may be written before the inputs are read.
    Out(String, Var),
    InOut(String, Var),
    /// A value in a stack slot, for when no register is left to hold it.
    Stack(Expr),
}

/// Inline assembly. `$N` in the text is the operand at index `N`. Blocks keep their order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Assembly {
    pub lines: Vec<String>,
    pub operands: Vec<Operand>,
    /// The clobbered registers, with `cc` for the flags, and `memory` if the block reads or writes memory.
    pub clobbers: Vec<String>,
    /// The lines of each loop, and the most passes that it makes. Loops do not nest.
    pub loops: Vec<(Range<usize>, usize)>,
}

impl Assembly {
    /// Each line, with the most times that it runs.
    pub fn executed_lines(&self) -> impl Iterator<Item = (&str, usize)> {
        let passes = |at: usize| self.loops.iter().find(|(lines, _)| lines.contains(&at)).map_or(1, |each| each.1);
        self.lines.iter().enumerate().map(move |(at, line)| (line.as_str(), passes(at)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stmt {
    Assign(Var, Expr),
    /// Points a variable at stack space for `count` values, which lasts as long as the function runs.
    Reserve {
        var: Var,
        ty: Type,
        count: usize,
    },
    /// With a mask, only the lanes where it is true are written.
    Store {
        address: Expr,
        value: Expr,
        align: usize,
        mask: Option<Expr>,
    },
    /// Runs the body, then again for as long as the condition holds.
    DoWhile {
        body: Vec<Stmt>,
        condition: Expr,
        /// The most times that the body runs, if that is known.
        most_passes: Option<usize>,
    },
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    /// Runs the case at an index, which is in range.
    Switch {
        index: Expr,
        cases: Vec<Vec<Stmt>>,
    },
    Call {
        callee: Callee,
        arguments: Vec<Expr>,
        result: Option<Var>,
    },
    Assembly(Assembly),
    Scope(Scope, Vec<Stmt>),
}

impl Stmt {
    /// The blocks of statements directly inside it.
    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Stmt>> {
        match self {
            Self::DoWhile { body, .. } | Self::Scope(_, body) => vec![body],
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Switch { cases, .. } => cases.iter_mut().collect(),
            Self::Assign(..) | Self::Reserve { .. } | Self::Store { .. } | Self::Call { .. } | Self::Assembly(_) => {
                Vec::new()
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub parameter_count: usize,
    /// The name and type of each variable. Names are for people, and need not be distinct.
    pub variables: Vec<(&'static str, Type)>,
    pub body: Vec<Stmt>,
    /// The return value, which is evaluated after the body.
    pub result: Option<Expr>,
}

/// Read-only data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    pub name: String,
    pub align: usize,
    pub bytes: Vec<u8>,
}

/// The code and data of one library. Every symbol is the module's name, `_`, and its own name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub name: String,
    /// The functions, with their names. A function calls only earlier ones, and is never inlined.
    pub functions: Vec<(String, Function)>,
    pub constants: Vec<Constant>,
    /// The constants that are the model's weights, as opposed to the code's own small tables.
    pub weights: Vec<ConstantId>,
    /// The functions that are visible to the linker, with the C calling convention.
    pub exports: Vec<FunctionId>,
}
