//! A row of the table of operators, and the steps that importing any operator shares.

use tinsmith_graph::{Element, ValueId};

use super::float64;
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

#[derive(Clone, Copy)]
enum Import {
    Tensor(fn(&mut Node) -> Result<ValueId>),
    Value(fn(&mut Node) -> Result<Value>),
    Values(fn(&mut Node) -> Result<Vec<Value>>),
}

/// How an operator is given its operands.
#[derive(Clone, Copy)]
enum Operands {
    /// 16-bit floats are widened to float32. This many of the results are rounded back.
    Widened(usize),
    /// If the first operand is quantized, the operator gets its stored integers. The results have the same
    /// quantization.
    Moved,
    Untouched,
}

#[derive(Clone, Copy)]
pub(in crate::onnx) struct Rule {
    /// The operator's name, prefixed with its domain unless that is ONNX's own.
    pub name: &'static str,
    /// A note for the manual's table.
    pub note: &'static str,
    /// The oldest supported opset: the first in which the operator has its present meaning.
    pub since: i64,
    operands: Operands,
    import: Import,
}

const fn rule(name: &'static str, import: Import) -> Rule {
    Rule { name, note: "", since: 1, operands: Operands::Widened(usize::MAX), import }
}

pub(super) const fn tensor(name: &'static str, import: fn(&mut Node) -> Result<ValueId>) -> Rule {
    rule(name, Import::Tensor(import))
}

pub(super) const fn value(name: &'static str, import: fn(&mut Node) -> Result<Value>) -> Rule {
    rule(name, Import::Value(import))
}

pub(super) const fn values(name: &'static str, import: fn(&mut Node) -> Result<Vec<Value>>) -> Rule {
    rule(name, Import::Values(import))
}

impl Rule {
    pub(super) const fn note(self, note: &'static str) -> Self {
        Self { note, ..self }
    }

    pub(super) const fn since(self, since: i64) -> Self {
        Self { since, ..self }
    }

    /// Its results after the first are float32, whatever the operands are.
    pub(super) const fn with_float32_statistics(self) -> Self {
        Self { operands: Operands::Widened(1), ..self }
    }

    pub(super) const fn moves(self) -> Self {
        Self { operands: Operands::Moved, ..self }
    }

    pub(super) const fn untouched(self) -> Self {
        Self { operands: Operands::Untouched, ..self }
    }

    pub fn apply(&self, node: &mut Node) -> Result<Vec<Value>> {
        if node.opset() < self.since {
            let (opset, since) = (node.opset(), self.since);
            return Err(node.error(format!("the model has opset {opset}, but this operator needs {since} or later")));
        }
        let import = |node: &mut Node| match self.operands {
            Operands::Widened(rounded) => self.run_widened(node, rounded),
            Operands::Moved => self.run_moved(node),
            Operands::Untouched => self.run(node),
        };
        let has_float64 = node.operands.iter().any(|operand| matches!(operand, Some(Value::Float64(_))));
        let results = if has_float64 { float64::apply(node, import) } else { import(node) }?;
        node.attributes.finish().map_err(|refusal| node.error(refusal))?;
        Ok(results)
    }

    fn run(&self, node: &mut Node) -> Result<Vec<Value>> {
        match self.import {
            Import::Tensor(import) => Ok(vec![import(node)?.into()]),
            Import::Value(import) => Ok(vec![import(node)?]),
            Import::Values(import) => import(node),
        }
    }

    fn run_widened(&self, node: &mut Node, rounded: usize) -> Result<Vec<Value>> {
        let is_half = |element| matches!(element, Element::F16 | Element::Bf16);
        let own = node.input_type(0)?.element;
        for index in 0..node.operands.len() {
            if node.has(index) && is_half(node.input_type(index)?.element) {
                let half = node.input(index)?;
                node.operands[index] = Some(node.cast(half, Element::F32)?.into());
            }
        }
        let results = self.run(node)?;
        let narrowed = |(index, result)| match result {
            Value::Tensor(id) if index < rounded && is_half(own) && node.ty(id).element == Element::F32 => {
                node.cast(id, own).map(Value::Tensor)
            }
            other => Ok(other),
        };
        results.into_iter().enumerate().map(narrowed).collect()
    }

    fn run_moved(&self, node: &mut Node) -> Result<Vec<Value>> {
        let first = node.value(0)?;
        node.operands[0] = Some(match &first {
            Value::Unsigned(stored) => Value::Tensor(*stored),
            Value::Scaled(scaled) if scaled.scales.len() == 1 => Value::Tensor(scaled.stored),
            _ => return self.run(node),
        });
        Ok(self.run(node)?.into_iter().map(|result| first.moved_to(node, result)).collect())
    }
}
