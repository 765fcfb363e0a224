//! The short forms that operations are usually printed in.
//!
//! Nearly all are a loose list of operands, keywords and `name = value` before a colon, so one loop reads them.

use super::cursor::Cursor;
use super::parser::{Argument, Parser, is_return, value_name};
use super::{Attribute, Attributes, Definition, Operation, Position, Type};
use crate::error::Result;

/// The generic form's name for what a short form calls `name`.
fn generic_name<'a>(operation: &str, name: &'a str) -> &'a str {
    match (operation.trim_start_matches("stablehlo."), name) {
        ("broadcast_in_dim", "dims") => "broadcast_dimensions",
        ("broadcast", "sizes") => "broadcast_sizes",
        ("transpose", "dims") => "permutation",
        ("reverse", "dims") => "dimensions",
        ("iota", "dim") => "iota_dimension",
        (_, "dim") => "dimension",
        (_, "precision") => "precision_config",
        ("dynamic_slice", "sizes") => "slice_sizes",
        ("pad", "low") => "edge_padding_low",
        ("pad", "high") => "edge_padding_high",
        ("pad", "interior") => "interior_padding",
        ("fft", "type") => "fft_type",
        ("fft", "length") => "fft_length",
        ("convolution", "stride") => "window_strides",
        ("convolution", "pad") => "padding",
        ("convolution", "lhs_dilate") => "lhs_dilation",
        ("convolution", "rhs_dilate") => "rhs_dilation",
        ("convolution", "reverse") => "window_reversal",
        _ => name,
    }
}

/// The name of the attribute that an unnamed value sets, given the attributes parsed so far.
fn implied_name(operation: &Operation) -> Option<&'static str> {
    Some(match operation.name {
        "call" | "func.call" => "callee",
        "stablehlo.custom_call" => "call_target_name",
        "stablehlo.composite" => "name",
        "stablehlo.compare" if operation.attributes.get("comparison_direction").is_some() => "compare_type",
        "stablehlo.compare" => "comparison_direction",
        "sdy.sharding_constraint" | "sdy.reshard" => "sharding",
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub(super) fn pretty_operation(
        &mut self,
        name: &'a str,
        position: Position,
    ) -> Result<(Operation<'a>, Vec<Type<'a>>)> {
        let mut operation = Operation::new(name, position);
        let types = match name {
            "stablehlo.constant" | "chlo.constant" => self.constant(&mut operation)?,
            "stablehlo.while" => self.while_loop(&mut operation)?,
            "stablehlo.reduce" => self.reduce(&mut operation)?,
            "sdy.manual_computation" => self.manual_computation(&mut operation)?,
            _ if is_return(name) && !self.text.is_at("%") => Vec::new(),
            _ => {
                while !self.text.is_at(":") {
                    // Few forms take a second line, so an operation that lacks its types is reported here, and not at
                    // the next operation.
                    if !self.text.position.is_on_line_of(position) && self.is_at_next_operation() {
                        return Err(position.error(format!("syntax error: {name} ends without `:` and its types")));
                    }
                    self.item(&mut operation)?;
                }
                self.signature()?
            }
        };
        Ok((operation, types))
    }

    fn is_at_next_operation(&self) -> bool {
        let mut ahead = self.text.clone();
        match value_name(&mut ahead) {
            Ok(_) => ahead.is_at("="),
            Err(_) => ahead.is_at("}") || ahead.word().is_ok_and(is_return),
        }
    }

    fn item(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        match self.text.rest.chars().next() {
            Some(',' | '(' | ')') => drop(self.text.take(1)),
            Some('%') => operation.operands.push(self.operand()?),
            Some('{') => operation.attributes.extend(self.text.dictionary()?),
            Some('[') if operation.name == "stablehlo.slice" => self.ranges(&mut operation.attributes)?,
            Some('[') if operation.name == "stablehlo.get_tuple_element" => {
                let indices = self.text.list(["[", "]"], Cursor::literal)?;
                operation.attributes.extend(indices.into_iter().map(|index| ("index", index)))
            }
            Some('[' | '@' | '"' | '<') => {
                let name = implied_name(operation).ok_or_else(|| self.text.expected("an operand, a name or `:`"))?;
                operation.attributes.insert(name, self.text.untyped_attribute()?)
            }
            _ => {
                let word = self.text.word().map_err(|_| self.text.expected("an operand, an attribute or `:`"))?;
                if self.text.eat("=") {
                    self.named_item(operation, word)?;
                } else {
                    operation.attributes.insert(implied_name(operation).unwrap_or(word), Attribute::Word(word));
                }
            }
        }
        Ok(())
    }

    fn named_item(&mut self, operation: &mut Operation<'a>, name: &'a str) -> Result<()> {
        let (text, attributes) = (&mut self.text, &mut operation.attributes);
        match name {
            "dim_numbers" => attributes.insert("dimension_numbers", text.convolution_layouts()?),
            "algorithm" if text.is_at("<") => {
                attributes.insert(name, Attribute::Struct("stablehlo.dot_algorithm", text.entries(["<", ">"])?))
            }
            "window" => attributes.extend(
                text.dictionary()?.into_iter().map(|(name, value)| (generic_name(operation.name, name), value)),
            ),
            "batching_dims" | "contracting_dims" => {
                let [left, right] = match name {
                    "batching_dims" => ["lhs_batching_dimensions", "rhs_batching_dimensions"],
                    _ => ["lhs_contracting_dimensions", "rhs_contracting_dimensions"],
                };
                attributes.insert(left, text.literal()?);
                text.expect("x")?;
                attributes.insert(right, text.literal()?);
            }
            "format" => {
                let bits = text.clone().word()?.strip_prefix('e').and_then(|bits| bits.split_once('m'));
                let (exponent, mantissa) = bits.ok_or_else(|| text.expected("a format such as e5m10"))?;
                text.word()?;
                attributes.extend([
                    ("exponent_bits", Attribute::Word(exponent)),
                    ("mantissa_bits", Attribute::Word(mantissa)),
                ]);
            }
            _ => attributes.insert(generic_name(operation.name, name), text.untyped_attribute()?),
        }
        Ok(())
    }

    /// Parses a slice's ranges, as in `[0:4:2, 1:3]`.
    fn ranges(&mut self, attributes: &mut Attributes<'a>) -> Result<()> {
        let ranges = self.text.list(["[", "]"], |text| {
            let start = text.literal()?;
            text.expect(":")?;
            Ok([start, text.literal()?, if text.eat(":") { text.literal()? } else { Attribute::Word("1") }])
        })?;
        for (column, name) in ["start_indices", "limit_indices", "strides"].into_iter().enumerate() {
            attributes.insert(name, Attribute::List(ranges.iter().map(|range| range[column].clone()).collect()));
        }
        Ok(())
    }

    fn constant(&mut self, operation: &mut Operation<'a>) -> Result<Vec<Type<'a>>> {
        operation.attributes.extend(self.text.dictionary()?);
        let value = self.text.untyped_attribute()?;
        let types = if let Attribute::Dense(_, ty) = &value { vec![ty.clone()] } else { self.signature()? };
        operation.attributes.insert("value", value);
        Ok(types)
    }

    fn while_loop(&mut self, operation: &mut Operation<'a>) -> Result<Vec<Type<'a>>> {
        let mut names = Vec::new();
        self.text.expect("(")?;
        while !self.text.eat(")") {
            names.push(value_name(&mut self.text)?);
            self.text.expect("=")?;
            operation.operands.push(self.operand()?);
            self.text.eat(",");
        }
        let types = if names.is_empty() { Vec::new() } else { self.signature()? };
        if self.text.eat("attributes") {
            operation.attributes.extend(self.text.dictionary()?);
        }
        for keyword in ["cond", "do"] {
            self.text.expect(keyword)?;
            let argument = |(&name, ty): (&&'a str, &Type<'a>)| {
                (name, Definition { ty: ty.clone(), name, position: operation.position })
            };
            let region = self.block(names.iter().zip(&types).map(argument).collect())?;
            operation.regions.push(region);
        }
        Ok(types)
    }

    fn reduce(&mut self, operation: &mut Operation<'a>) -> Result<Vec<Type<'a>>> {
        let mut initial = Vec::new();
        while initial.is_empty() || self.text.eat(",") {
            self.text.expect("(")?;
            operation.operands.push(self.operand()?);
            self.text.expect("init")?;
            self.text.expect(":")?;
            initial.push(self.operand()?);
            self.text.expect(")")?;
        }
        operation.operands.extend(&initial);
        let applied = if self.text.eat("applies") { Some((self.text.position, self.text.word()?)) } else { None };
        self.text.expect("across")?;
        while !self.text.is_at(":") {
            self.item(operation)?;
        }
        let types = self.signature()?;
        let body = if let Some((position, name)) = applied {
            self.applying(name, position, initial[0])
        } else {
            // The text pairs up each operand's two arguments, but the block takes the first of every pair, and then the
            // second.
            self.text.expect("reducer")?;
            let (mut firsts, mut seconds): (Vec<Argument>, Vec<Argument>) = Default::default();
            while self.text.is_at("(") {
                let mut pair = self.arguments()?.into_iter();
                firsts.extend(pair.next());
                seconds.extend(pair);
            }
            firsts.append(&mut seconds);
            self.block(firsts)?
        };
        operation.regions.push(body);
        Ok(types)
    }

    /// The body of a `shard_map`. Its shardings mean nothing on one device.
    fn manual_computation(&mut self, operation: &mut Operation<'a>) -> Result<Vec<Type<'a>>> {
        while !self.text.is_at("in_shardings") {
            self.item(operation)?;
        }
        while !self.text.is_at("(") {
            self.text.word()?;
            self.text.expect("=")?;
            self.text.bracketed()?;
        }
        let arguments = self.arguments()?;
        operation.regions.push(self.block(arguments)?);
        operation.attributes.extend(self.text.dictionary()?);
        self.signature()
    }
}
