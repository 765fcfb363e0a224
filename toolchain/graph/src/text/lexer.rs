//! Splits the text form into words, strings and punctuation.

use std::str::FromStr;

use crate::verify::{Check, ensure};

const PUNCTUATION: &str = "()[]{},:=";

pub(super) struct Lexer<'a> {
    /// Each token, with its line number.
    tokens: Vec<(&'a str, usize)>,
    position: usize,
    /// The line number of the token that was taken last.
    line: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let mut rest = line.trim_start();
            while let Some(first) = rest.chars().next().filter(|&c| c != '#') {
                let end = match first {
                    '"' => rest[1..].find('"').map(|at| at + 2),
                    _ if PUNCTUATION.contains(first) => Some(1),
                    _ => rest.find(|c: char| c.is_whitespace() || PUNCTUATION.contains(c)),
                };
                let (token, tail) = rest.split_at(end.unwrap_or(rest.len()));
                tokens.push((token, number));
                rest = tail.trim_start();
            }
        }
        Self { tokens, position: 0, line: 1 }
    }

    pub fn tokens(&self) -> impl Iterator<Item = &'a str> {
        self.tokens.iter().map(|&(token, _)| token)
    }

    pub fn line(&self) -> usize {
        self.line
    }

    /// The next token, which is empty at the end.
    pub fn peek(&self) -> &'a str {
        self.tokens.get(self.position).map_or("", |&(token, _)| token)
    }

    pub fn take(&mut self) -> &'a str {
        let Some(&(token, line)) = self.tokens.get(self.position) else { return "" };
        self.position += 1;
        self.line = line;
        token
    }

    pub fn eat(&mut self, expected: &str) -> bool {
        self.peek() == expected && self.take() == expected
    }

    pub fn expect(&mut self, expected: &str) -> Check {
        let found = self.take();
        ensure!(found == expected, "expected {}, but found {}", describe(expected), describe(found));
        Ok(())
    }

    pub fn number<T: FromStr>(&mut self) -> Check<T> {
        let found = self.take();
        found.parse().map_err(|_| format!("expected a number in range, but found {}", describe(found)))
    }

    pub fn string(&mut self) -> Check<String> {
        let found = self.take();
        let unescape = || {
            let mut pieces = found.strip_prefix('"')?.strip_suffix('"')?.split('\\');
            let mut text = pieces.next()?.to_owned();
            for piece in pieces {
                let (digits, plain) = piece.strip_prefix("u{")?.split_once('}')?;
                text.push(char::from_u32(u32::from_str_radix(digits, 16).ok()?)?);
                text.push_str(plain);
            }
            Some(text)
        };
        unescape().ok_or_else(|| format!("expected a string, but found {}", describe(found)))
    }
}

pub(super) fn describe(token: &str) -> String {
    if token.is_empty() { "the end".to_owned() } else { format!("`{token}`") }
}
