//! Writes the text form.

use std::fmt::{Display, Formatter, Result, from_fn};

use super::{VERSION, composite, formula};
use crate::{
    Add, Axis, Clamp, Conv, Element, Finish, Graph, Multiplier, Node, Op, Pool, PoolKind, Quantization, Reduce,
    ReduceKind, Region, Rescale, Rounding, Slice, Softmax, Tensor, TensorType, ValueId, Window,
};

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "version {VERSION}")?;
        for state in &self.states {
            writeln!(f, "state {} = {}", state.initial.ty, contents(&state.initial))?;
        }
        for id in (0..self.values.len()).map(ValueId) {
            if let Some(tensor) = self.constant(id) {
                writeln!(f, "const {} = {}", definition(self, id), contents(&tensor))?;
            }
        }
        f.write_str("graph ")?;
        region(f, self, &self.body, 0)?;
        writeln!(f)
    }
}

fn region(f: &mut Formatter, graph: &Graph, region: &Region, indent: usize) -> Result {
    writeln!(f, "({}) {{", commas(region.inputs.iter().map(|&id| definition(graph, id))))?;
    for each in &region.nodes {
        node(f, graph, each, indent + 2)?;
    }
    writeln!(f, "{:indent$}  return ({})", "", commas(&region.outputs))?;
    write!(f, "{:indent$}}}", "")
}

fn node(f: &mut Formatter, graph: &Graph, node: &Node, indent: usize) -> Result {
    write!(f, "{:indent$}", "")?;
    if !node.outputs.is_empty() {
        write!(f, "{} = ", commas(node.outputs.iter().map(|&id| definition(graph, id))))?;
    }
    write!(f, "{}({})", node.op.name(), commas(&node.inputs))?;
    attributes(f, &node.op, indent)?;
    for inner in node.op.regions() {
        f.write_str(" ")?;
        region(f, graph, inner, indent)?;
    }
    if !node.origin.is_empty() {
        write!(f, " from {}", quoted(&node.origin.to_string()))?;
    }
    let crate::Provenance { caller, fused, macs, stages } = &node.provenance;
    caller.iter().try_for_each(|caller| write!(f, " in {}", quoted(&caller.to_string())))?;
    let mut fused = Vec::from_iter(fused.iter().map(ToString::to_string));
    fused.sort();
    fused.iter().try_for_each(|other| write!(f, " with {}", quoted(other)))?;
    stages.iter().try_for_each(|stage| write!(f, " stage {}", quoted(&stage.to_string())))?;
    macs.iter().try_for_each(|macs| write!(f, " macs {macs}"))?;
    writeln!(f)
}

fn attributes(f: &mut Formatter, op: &Op, indent: usize) -> Result {
    match op {
        Op::Conv(Conv { window, groups, finish }) => write!(f, " {window} groups {groups} {finish}"),
        Op::MatMul(finish) => write!(f, " {finish}"),
        Op::Pool(Pool { kind: PoolKind::Sum(multiplier, rounding), window, clamp }) => {
            write!(f, " {window} multiplier {multiplier}{} {clamp}", unless_twice(*rounding))
        }
        Op::Pool(Pool { kind: _, window, clamp }) => write!(f, " {window} {clamp}"),
        Op::Reduce(Reduce { kind: ReduceKind::Sum(multiplier, rounding), axes }) => {
            write!(f, " axes {axes:?} multiplier {multiplier}{}", unless_twice(*rounding))
        }
        Op::Add(Add { left_shift, inputs, output, clamp }) => {
            write!(f, " left_shift {left_shift} inputs [{}] output {output} {clamp}", commas(inputs))
        }
        Op::Softmax(Softmax { multiplier, radius }) => write!(f, " multiplier {multiplier} radius {radius}"),
        Op::Pad(amounts) => write!(f, " by [{}]", commas(amounts.iter().map(|(a, b)| format!("[{a}, {b}]")))),
        Op::Slice(Slice { starts, steps }) => write!(f, " starts {starts:?} steps {steps:?}"),
        Op::Composite(attributes) => composite::print(f, attributes),
        Op::Formula(steps) => formula::print(f, steps, indent),
        Op::Scheduled(scheduled) => formula::print_scheduled(f, scheduled, indent),
        Op::Update(update) => {
            write!(f, " over {:?}", update.domain)?;
            formula::print(f, &update.formula, indent)
        }
        Op::Transpose(order) => write!(f, " order {order:?}"),
        Op::Require(fault) => write!(f, " {}", fault.name()),
        Op::External(external) => write!(f, " {} options {:?}", quoted(&external.symbol), external.options),
        Op::Concat(axis) => write!(f, " axis {axis}"),
        Op::ReadState(id) | Op::WriteState(id) => write!(f, " state {}", id.0),
        Op::Lookup | Op::Quantize | Op::Dequantize | Op::Reshape | Op::If { .. } | Op::While { .. } => Ok(()),
    }
}

/// Names a rounding, unless it is the default.
fn unless_twice(rounding: Rounding) -> impl Display {
    from_fn(move |f| if rounding == Rounding::Twice { Ok(()) } else { write!(f, " round {}", rounding.name()) })
}

fn definition(graph: &Graph, id: ValueId) -> impl Display {
    let value = &graph[id];
    from_fn(move |f| match value.name.as_str() {
        "" => write!(f, "{id}: {}", value.ty),
        name => write!(f, "{id} {}: {}", quoted(name), value.ty),
    })
}

fn contents(tensor: &Tensor) -> impl Display {
    from_fn(move |f| {
        if tensor.ty.element.is_float() {
            f.debug_list().entries(tensor.floats()).finish()
        } else {
            f.debug_list().entries(tensor.integers()).finish()
        }
    })
}

/// Quotes a string. Quotes, backslashes and anything but printable ASCII are escaped as `\u{..}`.
fn quoted(text: &str) -> impl Display {
    from_fn(move |f| {
        f.write_str("\"")?;
        for c in text.chars() {
            match c {
                ' '..='~' if c != '"' && c != '\\' => write!(f, "{c}")?,
                _ => write!(f, "{}", c.escape_unicode())?,
            }
        }
        f.write_str("\"")
    })
}

pub(crate) fn commas(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for ValueId {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::I8 => "i8",
            Self::U8 => "u8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
        })
    }
}

impl Display for TensorType {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}{:?}", self.element, self.shape)?;
        match &self.quantization {
            None => Ok(()),
            Some(Quantization::PerTensor { scale, zero_point }) => write!(f, "{{{scale:?}, {zero_point}}}"),
            Some(Quantization::PerAxis { axis, scales }) => write!(f, "{{axis {axis} {scales:?}}}"),
        }
    }
}

impl Display for Multiplier {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}:{}", self.mantissa, self.exponent)
    }
}

impl Display for Clamp {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "clamp [{}, {}]", self.min, self.max)
    }
}

impl Display for Finish {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Rescale(Rescale { multipliers, rounding, clamp }) => {
                write!(f, "multipliers [{}]{} {clamp}", commas(multipliers), unless_twice(*rounding))
            }
            Self::Accumulator => f.write_str("accumulator"),
            Self::Float { min, max } => write!(f, "clamp [{min:?}, {max:?}]"),
        }
    }
}

impl Display for Axis {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}", self.size)?;
        if self.stride != 1 {
            write!(f, " stride {}", self.stride)?;
        }
        if self.dilation != 1 {
            write!(f, " dilation {}", self.dilation)?;
        }
        if (self.pad_before, self.pad_after) != (0, 0) {
            write!(f, " pad [{}, {}]", self.pad_before, self.pad_after)?;
        }
        Ok(())
    }
}

impl Display for Window {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "rows {} columns {}", self.rows, self.columns)
    }
}
