//! A formula in the text form: a step to a line, each named by its position.
//!
//! ```text
//! {
//!   $0: i32 = index 0
//!   $1: f32 = literal 0.0
//!   $2 = loop 8 {
//!     $3: f32 = carry($1, $5)
//!     $4: f32 = read 0($0, $2)
//!     $5: f32 = add($3, $4)
//!   }
//!   yield ($3)
//! }
//! ```

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use super::lexer::describe;
use super::parse::Parser;
use super::print::commas;
use crate::Element;
use crate::formula::{BinaryOp, Formula, Loop, LoopKind, Register, Scheduled, Step, Term, UnaryOp};
use crate::limits::MAX_NESTING;
use crate::verify::{Check, ensure};

impl Display for Register {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "${}", self.0)
    }
}

pub(super) fn print(f: &mut Formatter, formula: &Formula, indent: usize) -> fmt::Result {
    writeln!(f, " {{")?;
    print_steps(f, formula, 0..formula.steps.len(), indent + 2)?;
    writeln!(f, "{:indent$}  yield ({})", "", commas(&formula.results))?;
    write!(f, "{:indent$}}}", "")
}

pub(super) fn print_scheduled(f: &mut Formatter, scheduled: &Scheduled, indent: usize) -> fmt::Result {
    let describe = |Loop { axis, step, kind }: &Loop| format!("{} axis {axis} step {step}", kind.name());
    write!(f, " loops [{}] fold_unroll {}", commas(scheduled.loops.iter().map(describe)), scheduled.reduction_unroll)?;
    print(f, &scheduled.formula, indent)
}

fn print_steps(f: &mut Formatter, formula: &Formula, range: Range<usize>, indent: usize) -> fmt::Result {
    for Range { start, end } in formula.outermost(range) {
        write!(f, "{:indent$}{}", "", Register(start))?;
        match &formula.steps[start] {
            Step::Loop { count, .. } => {
                writeln!(f, " = loop {count} {{")?;
                print_steps(f, formula, start + 1..end, indent + 2)?;
                writeln!(f, "{:indent$}}}", "")?;
            }
            Step::Carry { element, initial, next } => writeln!(f, ": {element} = carry({initial}, {next})")?,
            Step::Compute(element, term) => {
                let arguments = commas(term.arguments());
                write!(f, ": {element} = ")?;
                match term {
                    Term::Literal(word) if *element == Element::F32 => {
                        writeln!(f, "literal {:?}", f32::from_bits(*word as u32))
                    }
                    Term::Literal(word) => writeln!(f, "literal {word}"),
                    Term::Index(axis) => writeln!(f, "index {axis}"),
                    Term::Read(operand, _) => writeln!(f, "read {operand}({arguments})"),
                    Term::Unary(op, _) => writeln!(f, "{}({arguments})", op.name()),
                    Term::Binary(op, _) => writeln!(f, "{}({arguments})", op.name()),
                    Term::Select(_) => writeln!(f, "select({arguments})"),
                }?;
            }
        }
    }
    Ok(())
}

impl Parser<'_> {
    pub(super) fn formula(&mut self) -> Check<Formula> {
        let mut steps = Vec::new();
        self.steps(&mut steps, "yield", 0)?;
        let results = self.registers()?;
        self.lexer.expect("}")?;
        Ok(Formula { steps, results })
    }

    pub(super) fn scheduled(&mut self) -> Check<Scheduled> {
        let each = |parser: &mut Self| {
            let kind = parser.one_of("a kind of loop", LoopKind::ALL, |kind| kind.name().to_owned())?;
            Ok(Loop { kind, axis: parser.field("axis", Self::number)?, step: parser.field("step", Self::number)? })
        };
        let loops = self.field("loops", |parser| parser.enclosed("[", "]", each))?;
        Ok(Scheduled { loops, reduction_unroll: self.field("fold_unroll", Self::number)?, formula: self.formula()? })
    }

    fn steps(&mut self, steps: &mut Vec<Step>, close: &str, depth: usize) -> Check {
        ensure!(depth <= MAX_NESTING, "loops nest more than {MAX_NESTING} deep");
        self.lexer.expect("{")?;
        while !self.lexer.eat(close) {
            let at = steps.len();
            self.lexer.expect(&Register(at).to_string())?;
            if self.lexer.eat("=") {
                let count = self.field("loop", Self::number)?;
                steps.push(Step::Loop { count, len: 0 });
                self.steps(steps, "}", depth + 1)?;
                steps[at] = Step::Loop { count, len: steps.len() - at - 1 };
            } else {
                let element = self.field(":", Self::element)?;
                steps.push(self.field("=", |parser| parser.step(element))?);
            }
        }
        Ok(())
    }

    fn step(&mut self, element: Element) -> Check<Step> {
        let term = match self.lexer.take() {
            "literal" if element == Element::F32 => Term::Literal(self.number::<f32>()?.to_bits().into()),
            "literal" => Term::Literal(self.number()?),
            "index" => Term::Index(self.number()?),
            "read" => Term::Read(self.number()?, self.registers()?),
            name => {
                let unary = UnaryOp::ALL.iter().find(|op| op.name() == name);
                let binary = BinaryOp::ALL.iter().find(|op| op.name() == name);
                match (name, unary, binary, &self.registers()?[..]) {
                    ("carry", _, _, &[initial, next]) => return Ok(Step::Carry { element, initial, next }),
                    ("select", _, _, &[condition, then, otherwise]) => Term::Select([condition, then, otherwise]),
                    (_, Some(&op), _, &[argument]) => Term::Unary(op, argument),
                    (_, _, Some(&op), &[left, right]) => Term::Binary(op, [left, right]),
                    (_, _, _, found) => {
                        return Err(format!("no step {} has {} arguments", describe(name), found.len()));
                    }
                }
            }
        };
        Ok(Step::Compute(element, term))
    }

    fn registers(&mut self) -> Check<Vec<Register>> {
        self.enclosed("(", ")", |parser| {
            let found = parser.lexer.take();
            let position = found.strip_prefix('$').and_then(|digits| digits.parse().ok());
            position.map(Register).ok_or_else(|| format!("expected a step such as $0, but found {}", describe(found)))
        })
    }
}
