//! A cursor over the text. MLIR's tokens depend on their context, so the parser asks for the kind that it expects.

use std::fmt::{self, Display, Formatter};

use tinsmith_graph::Location;

use crate::error::{Error, Result};
use crate::limits::MAX_BRACKET_DEPTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stablehlo) struct Position {
    line: usize,
    column: usize,
}

impl Position {
    pub fn is_on_line_of(self, other: Self) -> bool {
        self.line == other.line
    }

    pub fn error(self, problem: impl Display) -> Error {
        Error::Invalid { place: self.to_string().into(), problem: problem.to_string() }
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Location::from(*self).fmt(f)
    }
}

impl From<Position> for Location {
    fn from(Position { line, column }: Position) -> Self {
        Self::Text { line, column }
    }
}

/// A position in the text. It is always at a token, past any whitespace and comments.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub rest: &'a str,
    pub position: Position,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { rest: text, position: Position { line: 1, column: 1 }, depth: 0 };
        cursor.take(0);
        cursor
    }

    pub fn take(&mut self, len: usize) -> &'a str {
        let (token, after) = self.rest.split_at(len);
        let mut after = after.trim_start();
        while after.starts_with("//") {
            after = after.trim_start_matches(|c| c != '\n').trim_start();
        }
        let passed = &self.rest[..self.rest.len() - after.len()];
        match passed.rsplit_once('\n') {
            Some((_, last)) => {
                let line = self.position.line + passed.matches('\n').count();
                self.position = Position { line, column: last.chars().count() + 1 };
            }
            None => self.position.column += passed.chars().count(),
        }
        self.rest = after;
        token
    }

    pub fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()))
    }

    /// The text consumed since an earlier cursor.
    pub fn since(&self, earlier: &Self) -> &'a str {
        earlier.rest[..earlier.rest.len() - self.rest.len()].trim_end()
    }

    pub fn is_at(&self, token: &str) -> bool {
        let ends_cleanly = |after: &str| !(token.ends_with(char::is_alphanumeric) && after.starts_with(is_in_word));
        self.rest.strip_prefix(token).is_some_and(ends_cleanly)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.is_at(token) && !self.take(token.len()).is_empty()
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    pub fn expected(&self, what: impl Display) -> Error {
        let found: String = self.rest.chars().take_while(|c| !c.is_whitespace()).take(24).collect();
        let found =
            if found.is_empty() { "the end of the file".to_owned() } else { format!("`{}`", printable(&found)) };
        self.position.error(format!("syntax error: expected {what}, but found {found}"))
    }

    /// An identifier, or the name after a sigil.
    pub fn word(&mut self) -> Result<&'a str> {
        Some(self.take_while(is_in_word)).filter(|word| !word.is_empty()).ok_or_else(|| self.expected("a name"))
    }

    pub fn count(&mut self) -> Result<usize> {
        let start = self.clone();
        self.take_while(|c| c.is_ascii_digit()).parse().map_err(|_| start.expected("a whole number"))
    }

    /// Consumes a string, and returns the text between its quotes with the escapes still encoded.
    pub fn string(&mut self) -> Result<&'a str> {
        let mut is_escaped = false;
        let mut ends = |c: char| {
            let ends = c == '\n' || (c == '"' && !is_escaped);
            is_escaped = c == '\\' && !is_escaped;
            ends
        };
        let inner = self.rest.strip_prefix('"').ok_or_else(|| self.expected("a string"))?;
        match inner.find(&mut ends).filter(|&end| inner[end..].starts_with('"')) {
            Some(end) => Ok(&self.take(end + 2)[1..=end]),
            None => Err(self.position.error("syntax error: this string does not end")),
        }
    }

    pub fn word_or_string(&mut self) -> Result<&'a str> {
        if self.is_at("\"") { self.string() } else { self.word() }
    }

    /// Consumes everything from an opening bracket to the matching one, and returns the text between them.
    pub fn bracketed(&mut self) -> Result<&'a str> {
        let (start, mut open) = (self.clone(), 0_usize);
        loop {
            match self.rest.chars().next() {
                None => return Err(start.position.error("syntax error: this bracket is not closed")),
                Some('"') => drop(self.string()?),
                Some('-') => drop(self.take(if self.is_at("->") { 2 } else { 1 })),
                Some('(' | '[' | '{' | '<') => open += self.take(1).len(),
                Some(')' | ']' | '}' | '>') if open <= 1 => break,
                Some(')' | ']' | '}' | '>') => open -= self.take(1).len(),
                Some(_) => drop(self.take_while(|c| !"\"-([{<)]}>".contains(c))),
            }
        }
        let inner = self.since(&start).get(1..).unwrap_or_default();
        self.take(1);
        Ok(inner.trim_start())
    }

    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_BRACKET_DEPTH {
            return Err(self.position.error(format!("brackets nest more than {MAX_BRACKET_DEPTH} deep")));
        }
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Items between brackets, with commas between them.
    pub fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        self.descend()?;
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        self.ascend();
        Ok(items)
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
