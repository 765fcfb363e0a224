//! Attributes. A number stays text until an operator says what it must be.

use super::Type;
use super::cursor::Cursor;
use crate::error::Result;

/// The attributes whose fields count as their operation's own, each with the `#KIND<field = value, ..>` that it holds.
const STRUCTS: [(&str, &str); 6] = [
    ("algorithm", "stablehlo.dot_algorithm"),
    ("dimension_numbers", "stablehlo.conv"),
    ("dimension_numbers", "stablehlo.gather"),
    ("dot_dimension_numbers", "stablehlo.dot"),
    ("result_accuracy", "stablehlo.result_accuracy"),
    ("scatter_dimension_numbers", "stablehlo.scatter"),
];

/// Whether an attribute is a note for some other tool, such as a sharding or a layout, and so changes no result.
///
/// MLIR lets any pass discard an attribute that has a dialect's prefix. A few of those still have a meaning in XLA.
pub(in crate::stablehlo) fn is_annotation(name: &str) -> bool {
    match name.split_once('.') {
        Some(("stablehlo" | "chlo", _) | ("mhlo", "attributes" | "backend_config" | "literal")) => false,
        Some(_) => true,
        None => matches!(name, "execution_thread" | "result_layout" | "source_layout" | "xla_shape"),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::stablehlo) enum Attribute<'a> {
    /// A number, a keyword, a symbol, a case of an enumeration, or the text of what no operator reads.
    Word(&'a str),
    /// A string, with its escapes still encoded.
    String(&'a str),
    /// An array, or the rows of a dense tensor, or the two parts of a complex number.
    List(Vec<Attribute<'a>>),
    /// A dictionary's entries, and its source text.
    Dictionary(Attributes<'a>, &'a str),
    /// A struct's kind, and its fields.
    Struct(&'a str, Attributes<'a>),
    /// The contents of `dense<..>`, and their type.
    Dense(Box<Attribute<'a>>, Type<'a>),
}

impl<'a> Attribute<'a> {
    pub fn text(&self) -> Option<&'a str> {
        if let Self::Word(text) | Self::String(text) | Self::Dictionary(_, text) = self { Some(text) } else { None }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        if let Self::Dictionary(fields, _) = self { fields.get(name) } else { None }
    }

    /// The words within its lists, in order.
    pub fn words(&self) -> Option<Vec<&'a str>> {
        match self {
            Self::Word(word) => Some(vec![word]),
            Self::List(items) => items.iter().map(Self::words).collect::<Option<Vec<_>>>().map(|words| words.concat()),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::stablehlo) struct Attributes<'a>(Vec<(&'a str, Attribute<'a>)>);

impl<'a> Attributes<'a> {
    pub fn get(&self, name: &str) -> Option<&Attribute<'a>> {
        self.0.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &Attribute<'a>)> {
        self.0.iter().map(|(name, value)| (*name, value))
    }

    pub(super) fn insert(&mut self, name: &'a str, value: Attribute<'a>) {
        match value {
            Attribute::Struct(kind, fields) if STRUCTS.contains(&(name, kind)) => self.0.extend(fields.0),
            value => self.0.push((name, value)),
        }
    }

    pub(super) fn extend(&mut self, entries: impl IntoIterator<Item = (&'a str, Attribute<'a>)>) {
        entries.into_iter().for_each(|(name, value)| self.insert(name, value));
    }
}

impl<'a> IntoIterator for Attributes<'a> {
    type Item = (&'a str, Attribute<'a>);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> Cursor<'a> {
    /// A dictionary if one follows, and otherwise nothing.
    pub fn dictionary(&mut self) -> Result<Attributes<'a>> {
        if self.is_at("{") { self.entries(["{", "}"]) } else { Ok(Attributes::default()) }
    }

    pub fn entries(&mut self, brackets: [&str; 2]) -> Result<Attributes<'a>> {
        let entry = |cursor: &mut Self| {
            let name = cursor.word_or_string()?;
            Ok((name, if cursor.eat("=") { cursor.attribute()? } else { Attribute::Word("true") }))
        };
        self.list(brackets, entry).map(Attributes)
    }

    /// An attribute, with the type that may follow it.
    pub fn attribute(&mut self) -> Result<Attribute<'a>> {
        let value = self.untyped_attribute()?;
        if self.eat(":") {
            self.ty()?;
        }
        Ok(value)
    }

    pub fn untyped_attribute(&mut self) -> Result<Attribute<'a>> {
        let start = self.clone();
        match self.rest.chars().next() {
            Some('"') => return self.string().map(Attribute::String),
            Some('[') => return self.list(["[", "]"], Self::attribute).map(Attribute::List),
            Some('{') => return Ok(Attribute::Dictionary(self.dictionary()?, self.since(&start))),
            Some('@') => return self.symbol().map(Attribute::Word),
            Some('#') => return self.dialect_attribute(),
            Some('<') => drop(self.bracketed()?),
            Some('(') => {
                self.types()?;
                self.expect("->")?;
                self.types()?;
            }
            Some('-' | '0'..='9') => return self.literal(),
            _ if self.eat("dense") => return self.dense(),
            _ if self.eat("array") => {
                self.expect("<")?;
                self.word()?;
                let items = if self.eat(">") { Vec::new() } else { self.list([":", ">"], Self::literal)? };
                return Ok(Attribute::List(items));
            }
            _ if self.eat("loc") => drop(self.bracketed()?),
            _ => drop(self.ty().map_err(|_| start.expected("an attribute"))?),
        }
        Ok(Attribute::Word(self.since(&start)))
    }

    pub fn symbol(&mut self) -> Result<&'a str> {
        self.expect("@")?;
        self.word_or_string()
    }

    fn dialect_attribute(&mut self) -> Result<Attribute<'a>> {
        let start = self.clone();
        self.expect("#")?;
        Ok(match self.word()? {
            _ if !self.is_at("<") => Attribute::Word(self.since(&start)),
            "stablehlo.conv" => {
                self.expect("<")?;
                let layouts = self.convolution_layouts()?;
                self.expect(">")?;
                layouts
            }
            kind if STRUCTS.iter().any(|&(_, known)| known == kind) => {
                Attribute::Struct(kind, self.entries(["<", ">"])?)
            }
            "stablehlo" | "chlo" => Attribute::Word(self.bracketed()?.rsplit(' ').next().unwrap_or_default()),
            _ => Attribute::Word(self.bracketed()?),
        })
    }

    /// Parses a convolution's dimension numbers, as in `[b, 0, f]x[0, i, o]->[b, 0, f]`.
    pub fn convolution_layouts(&mut self) -> Result<Attribute<'a>> {
        let input = self.literal()?;
        self.expect("x")?;
        let kernel = self.literal()?;
        self.expect("->")?;
        let layouts = vec![("input_layout", input), ("kernel_layout", kernel), ("output_layout", self.literal()?)];
        Ok(Attribute::Struct("stablehlo.conv", Attributes(layouts)))
    }

    fn dense(&mut self) -> Result<Attribute<'a>> {
        self.expect("<")?;
        let contents = if self.is_at(">") { Attribute::List(Vec::new()) } else { self.literal()? };
        self.expect(">")?;
        self.expect(":")?;
        Ok(Attribute::Dense(Box::new(contents), self.ty()?))
    }

    /// A number, a string or lists of them.
    pub fn literal(&mut self) -> Result<Attribute<'a>> {
        match self.rest.chars().next() {
            Some('"') => self.string().map(Attribute::String),
            Some('[') => self.list(["[", "]"], Self::literal).map(Attribute::List),
            Some('(') => self.list(["(", ")"], Self::literal).map(Attribute::List),
            _ => match self.take_while(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)) {
                "" => Err(self.expected("a number")),
                number => Ok(Attribute::Word(number)),
            },
        }
    }
}
