//! Reads the text form.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::VERSION;
use super::lexer::{Lexer, describe};
use crate::formula::Update;
use crate::limits::MAX_NESTING;
use crate::verify::{Check, ensure};
use crate::{
    Add, Axis, Clamp, Conv, Element, Error, External, Fault, Finish, Graph, Multiplier, Node, Op, Origin, Pool,
    PoolKind, Quantization, Reduce, ReduceKind, Region, Rescale, Rounding, Slice, Softmax, State, StateId, Tensor,
    TensorType, Value, ValueId, Window, verify,
};

impl FromStr for Graph {
    type Err = Error;

    /// Values are numbered in the order of their labels, without gaps.
    fn from_str(text: &str) -> Result<Self, Error> {
        let lexer = Lexer::new(text);
        let labels = Vec::from_iter(lexer.tokens().filter_map(label).collect::<BTreeSet<_>>());
        let mut parser = Parser { lexer, values: vec![None; labels.len()], labels };
        let graph = parser
            .graph()
            .map_err(|problem| Error { place: format!("line {}", parser.lexer.line()).into(), problem })?;
        verify(&graph)?;
        Ok(graph)
    }
}

fn label(token: &str) -> Option<usize> {
    token.strip_prefix('%')?.parse().ok()
}

pub(super) struct Parser<'a> {
    pub lexer: Lexer<'a>,
    /// Every label in the text, in ascending order. A label's index here is its value's id.
    labels: Vec<usize>,
    values: Vec<Option<Value>>,
}

impl Parser<'_> {
    fn graph(&mut self) -> Check<Graph> {
        let version: u32 = self.field("version", Self::number)?;
        ensure!(version == VERSION, "the text has version {version}, and only {VERSION} is known");
        let mut states = Vec::new();
        while self.lexer.eat("state") {
            let ty = self.tensor_type()?;
            states.push(State { initial: self.contents(ty)? });
        }
        while self.lexer.eat("const") {
            let (id, value) = self.declaration()?;
            let constant = Some(self.contents(value.ty.clone())?.data);
            self.values[id.0] = Some(Value { constant, ..value });
        }
        let body = self.field("graph", |parser| parser.region(0))?;
        self.lexer.expect("")?;
        // Each label was either defined or rejected at its first use, so `flatten` drops no value.
        Ok(Graph { values: self.values.drain(..).flatten().collect(), states, body })
    }

    fn region(&mut self, depth: usize) -> Check<Region> {
        ensure!(depth <= MAX_NESTING, "regions nest more than {MAX_NESTING} deep");
        let inputs = self.enclosed("(", ")", Self::definition)?;
        self.lexer.expect("{")?;
        let mut nodes = Vec::new();
        while !self.lexer.eat("return") {
            nodes.push(self.node(depth)?);
        }
        let outputs = self.enclosed("(", ")", Self::operand)?;
        self.lexer.expect("}")?;
        Ok(Region { inputs, nodes, outputs })
    }

    fn node(&mut self, depth: usize) -> Check<Node> {
        let outputs = if self.lexer.peek().starts_with('%') { self.until("=", Self::definition)? } else { Vec::new() };
        let name = self.lexer.take();
        let inputs = self.enclosed("(", ")", Self::operand)?;
        let op = self.op(name, depth)?;
        let origin = if self.lexer.eat("from") { self.origin()? } else { Origin::default() };
        let mut node = Node::new(op, inputs, outputs, &origin);
        node.provenance.caller = self.lexer.eat("in").then(|| self.origin()).transpose()?;
        while self.lexer.eat("with") {
            node.provenance.fused.insert(self.origin()?);
        }
        while self.lexer.eat("stage") {
            node.provenance.stages.push(self.origin()?);
        }
        node.provenance.macs = self.lexer.eat("macs").then(|| self.number()).transpose()?;
        Ok(node)
    }

    fn origin(&mut self) -> Check<Origin> {
        Ok(super::origin::parse(&self.lexer.string()?))
    }

    fn op(&mut self, name: &str, depth: usize) -> Check<Op> {
        Ok(match name {
            "conv" => Op::Conv(Conv {
                window: self.window()?,
                groups: self.field("groups", Self::number)?,
                finish: self.finish()?,
            }),
            "matmul" => Op::MatMul(self.finish()?),
            "average_pool" => Op::Pool(Pool { kind: PoolKind::Average, window: self.window()?, clamp: self.clamp()? }),
            "even_average_pool" => {
                Op::Pool(Pool { kind: PoolKind::EvenAverage, window: self.window()?, clamp: self.clamp()? })
            }
            "sum_pool" => Op::Pool(Pool {
                window: self.window()?,
                kind: PoolKind::Sum(self.field("multiplier", Self::multiplier)?, self.rounding()?),
                clamp: self.clamp()?,
            }),
            "max_pool" => Op::Pool(Pool { kind: PoolKind::Max, window: self.window()?, clamp: self.clamp()? }),
            "sum" => Op::Reduce(Reduce {
                axes: self.field("axes", Self::numbers)?,
                kind: ReduceKind::Sum(self.field("multiplier", Self::multiplier)?, self.rounding()?),
            }),
            "add" => Op::Add(Add {
                left_shift: self.field("left_shift", Self::number)?,
                inputs: self.field("inputs", |parser| parser.pair(Self::multiplier))?.into(),
                output: self.field("output", Self::multiplier)?,
                clamp: self.clamp()?,
            }),
            "lookup" => Op::Lookup,
            "quantize" => Op::Quantize,
            "dequantize" => Op::Dequantize,
            "softmax" => Op::Softmax(Softmax {
                multiplier: self.field("multiplier", Self::multiplier)?,
                radius: self.field("radius", Self::number)?,
            }),
            "formula" => Op::Formula(self.formula()?),
            "scheduled" => Op::Scheduled(self.scheduled()?),
            "update" => Op::Update(Update { domain: self.field("over", Self::numbers)?, formula: self.formula()? }),
            "transpose" => Op::Transpose(self.field("order", Self::numbers)?),
            "reshape" => Op::Reshape,
            "pad" => Op::Pad(self.field("by", |parser| parser.enclosed("[", "]", |parser| parser.pair(Self::number)))?),
            "slice" => Op::Slice(Slice {
                starts: self.field("starts", Self::numbers)?,
                steps: self.field("steps", Self::numbers)?,
            }),
            "concat" => Op::Concat(self.field("axis", Self::number)?),
            "read_state" => Op::ReadState(StateId(self.field("state", Self::number)?)),
            "write_state" => Op::WriteState(StateId(self.field("state", Self::number)?)),
            "require" => Op::Require(self.one_of("a fault", Fault::ALL, |fault| fault.name().to_owned())?),
            "external" => {
                Op::External(External { symbol: self.lexer.string()?, options: self.field("options", Self::numbers)? })
            }
            "if" => Op::If { then: self.region(depth + 1)?, otherwise: self.region(depth + 1)? },
            "while" => Op::While { condition: self.region(depth + 1)?, body: self.region(depth + 1)? },
            _ if let Some(name) = name.strip_prefix("composite.") => Op::Composite(self.composite(name)?),
            _ => return Err(format!("{} is not an operator", describe(name))),
        })
    }

    fn window(&mut self) -> Check<Window> {
        Ok(Window { rows: self.field("rows", Self::axis)?, columns: self.field("columns", Self::axis)? })
    }

    pub fn axis(&mut self) -> Check<Axis> {
        let size = self.number()?;
        let stride = if self.lexer.eat("stride") { self.number()? } else { 1 };
        let dilation = if self.lexer.eat("dilation") { self.number()? } else { 1 };
        let (pad_before, pad_after) = if self.lexer.eat("pad") { self.pair(Self::number)? } else { (0, 0) };
        Ok(Axis { size, stride, dilation, pad_before, pad_after })
    }

    fn finish(&mut self) -> Check<Finish> {
        if self.lexer.eat("accumulator") {
            return Ok(Finish::Accumulator);
        }
        if self.lexer.eat("clamp") {
            return self.pair(Self::number).map(|(min, max)| Finish::Float { min, max });
        }
        let multipliers = self.field("multipliers", |parser| parser.enclosed("[", "]", Self::multiplier))?;
        Ok(Finish::Rescale(Rescale { multipliers, rounding: self.rounding()?, clamp: self.clamp()? }))
    }

    fn rounding(&mut self) -> Check<Rounding> {
        if !self.lexer.eat("round") {
            return Ok(Rounding::Twice);
        }
        self.one_of("a rounding", Rounding::ALL, |each| each.name().to_owned())
    }

    fn multiplier(&mut self) -> Check<Multiplier> {
        Ok(Multiplier { mantissa: self.number()?, exponent: self.field(":", Self::number)? })
    }

    fn clamp(&mut self) -> Check<Clamp> {
        let (min, max) = self.field("clamp", |parser| parser.pair(Self::number))?;
        Ok(Clamp { min, max })
    }

    fn id(&mut self) -> Check<ValueId> {
        let found = self.lexer.take();
        let index = label(found).and_then(|label| self.labels.binary_search(&label).ok());
        index.map(ValueId).ok_or_else(|| format!("expected a value such as %0, but found {}", describe(found)))
    }

    fn operand(&mut self) -> Check<ValueId> {
        let id = self.id()?;
        ensure!(self.values[id.0].is_some(), "%{} is not defined", self.labels[id.0]);
        Ok(id)
    }

    fn declaration(&mut self) -> Check<(ValueId, Value)> {
        let id = self.id()?;
        ensure!(self.values[id.0].is_none(), "%{} is defined twice", self.labels[id.0]);
        let name = if self.lexer.peek() == ":" { String::new() } else { self.lexer.string()? };
        Ok((id, Value { name, ty: self.field(":", Self::tensor_type)?, constant: None }))
    }

    fn definition(&mut self) -> Check<ValueId> {
        let (id, value) = self.declaration()?;
        self.values[id.0] = Some(value);
        Ok(id)
    }

    pub fn element(&mut self) -> Check<Element> {
        self.one_of("an element type", Element::ALL, Element::to_string)
    }

    pub fn one_of<T>(&mut self, what: &str, all: impl IntoIterator<Item = T>, name: fn(&T) -> String) -> Check<T> {
        let found = self.lexer.take();
        all.into_iter().find(|each| name(each) == found).ok_or_else(|| format!("{} is not {what}", describe(found)))
    }

    fn tensor_type(&mut self) -> Check<TensorType> {
        let element = self.element()?;
        let shape = self.numbers()?;
        if !self.lexer.eat("{") {
            return Ok(TensorType::plain(element, shape));
        }
        let quantization = if self.lexer.eat("axis") {
            Quantization::PerAxis { axis: self.number()?, scales: self.numbers()? }
        } else {
            Quantization::PerTensor { scale: self.number()?, zero_point: self.field(",", Self::number)? }
        };
        self.lexer.expect("}")?;
        Ok(TensorType { element, shape, quantization: Some(quantization) })
    }

    fn contents(&mut self, ty: TensorType) -> Check<Tensor> {
        self.lexer.expect("=")?;
        if ty.element.is_float() {
            return Ok(Tensor::from_floats(ty, self.numbers()?));
        }
        let elements: Vec<i64> = self.numbers()?;
        for &element in &elements {
            ensure!(ty.element.word(element) == element, "{element} does not fit in {}", ty.element);
        }
        Ok(Tensor::from_integers(ty, elements))
    }

    pub fn number<T: FromStr>(&mut self) -> Check<T> {
        self.lexer.number()
    }

    pub fn numbers<T: FromStr>(&mut self) -> Check<Vec<T>> {
        self.enclosed("[", "]", Self::number)
    }

    pub fn field<T>(&mut self, keyword: &str, item: impl Fn(&mut Self) -> Check<T>) -> Check<T> {
        self.lexer.expect(keyword)?;
        item(self)
    }

    pub fn pair<T>(&mut self, item: impl Fn(&mut Self) -> Check<T>) -> Check<(T, T)> {
        let pair = (self.field("[", &item)?, self.field(",", &item)?);
        self.lexer.expect("]")?;
        Ok(pair)
    }

    pub fn enclosed<T>(&mut self, open: &str, close: &str, item: impl Fn(&mut Self) -> Check<T>) -> Check<Vec<T>> {
        self.lexer.expect(open)?;
        self.until(close, item)
    }

    /// Parses comma-separated items, up to and including `close`.
    fn until<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Check<T>) -> Check<Vec<T>> {
        let mut items = Vec::new();
        while !self.lexer.eat(close) {
            if !items.is_empty() {
                self.lexer.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}
