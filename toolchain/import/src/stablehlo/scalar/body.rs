//! The region of a reduction, a scatter or a sort, as a function that a formula can call.

use std::collections::HashMap;

use tinsmith_graph::formula::Scalar;

use super::{Function, Number};
use crate::error::Result;
use crate::limits::{MAX_REGION_OPERATIONS, MAX_STABLEHLO_DEPTH};
use crate::stablehlo::constant;
use crate::stablehlo::importer::Importer;
use crate::stablehlo::node::Node;
use crate::stablehlo::syntax::{Block, Type, Variable};

/// A region as a list of steps over numbered slots. The arguments fill the first slots, and each step computes the next
/// slot from those that it names.
pub(in crate::stablehlo) struct Body {
    steps: Vec<(Function, Vec<usize>)>,
    results: Vec<usize>,
    argument_count: usize,
    operation_count: usize,
}

impl Body {
    /// Converts a block that takes one element of each of `arguments`. Its results must be complex exactly where
    /// `results` are.
    pub fn new<'a>(
        importer: &Importer,
        node: &Node<'a>,
        block: &'a Block<'a>,
        arguments: &[Variable],
        results: &[&Type],
    ) -> Result<Self> {
        let kinds = |variables: &[Variable]| Vec::from_iter(variables.iter().map(|&each| node.ty(each).is_complex()));
        node.ensure(kinds(&block.arguments) == kinds(arguments), "its region's arguments")?;
        let argument_count = arguments.len();
        let mut body = Self { steps: Vec::new(), results: Vec::new(), argument_count, operation_count: 0 };
        let mut slots: HashMap<Variable, usize> = block.arguments.iter().copied().zip(0..).collect();
        for captured in block.captures() {
            let reader = importer.reader(captured)?;
            node.ensure(reader.rank() == 0, "the tensors that its region uses")?;
            slots.insert(captured, body.push(Box::new(move |_| reader.read(&[])), Vec::new()));
        }
        body.results = body.inline(node, block, slots, 0)?;

        let zero = |&each: &Variable| {
            Number::from(Scalar::int(0)).to(tinsmith_graph::Element::F32, node.ty(each).is_complex())
        };
        let given = body.call(&Vec::from_iter(arguments.iter().map(zero)));
        let agrees = given.iter().map(|number| number.imaginary.is_some()).eq(results.iter().map(|ty| ty.is_complex()));
        node.ensure(agrees, "its region's results")?;
        Ok(body)
    }

    pub fn call(&self, arguments: &[Number]) -> Vec<Number> {
        let mut slots = arguments.to_vec();
        let gather = |slots: &[Number], named: &[usize]| Vec::from_iter(named.iter().map(|&slot| slots[slot].clone()));
        for (function, operands) in &self.steps {
            slots.push(function(&gather(&slots, operands)));
        }
        gather(&slots, &self.results)
    }

    fn push(&mut self, function: Function, operands: Vec<usize>) -> usize {
        self.steps.push((function, operands));
        self.argument_count + self.steps.len() - 1
    }

    fn inline<'a>(
        &mut self,
        outer: &Node<'a>,
        block: &'a Block<'a>,
        mut slots: HashMap<Variable, usize>,
        depth: usize,
    ) -> Result<Vec<usize>> {
        for operation in &block.operations {
            let node = Node::new(outer.module, operation)?;
            self.operation_count += 1;
            if self.operation_count > MAX_REGION_OPERATIONS || depth > MAX_STABLEHLO_DEPTH {
                return Err(node.error(format!("the region is over the limit of {MAX_REGION_OPERATIONS} operations")));
            }
            if operation.results.iter().any(|&result| node.shape(result).iter().any(|&len| len != 1)) {
                return Err(node.error("only operations on scalars are supported in this region"));
            }
            let operands: Vec<usize> = operation.operands.iter().map(|operand| slots[operand]).collect();
            let results = match node.operator() {
                _ if operation.callee_attribute().is_some() => {
                    let callee = &node.callee()?.body;
                    node.ensure(callee.arguments.len() == operands.len(), "the function's arguments")?;
                    self.inline(&node, callee, callee.arguments.iter().copied().zip(operands).collect(), depth + 1)?
                }
                "stablehlo.broadcast_in_dim" => node.sizes("broadcast_dimensions").map(|_| operands)?,
                "stablehlo.reshape" | "stablehlo.optimization_barrier" => operands,
                "stablehlo.constant" | "chlo.constant" => {
                    let parts = constant::parts(&node)?;
                    let mut parts =
                        parts.iter().flat_map(|part| part.words().map(|word| Scalar::literal(part.ty.element, word)));
                    let number = Number {
                        real: parts.next().ok_or_else(|| node.error("it is not a number"))?,
                        imaginary: parts.next(),
                    };
                    vec![self.push(Box::new(move |_| number.clone()), operands)]
                }
                _ => vec![self.push(super::function(&node)?, operands)],
            };
            node.finish()?;
            node.ensure(results.len() == operation.results.len(), "its results")?;
            slots.extend(operation.results.iter().copied().zip(results));
        }
        Ok(block.returned.iter().map(|variable| slots[variable]).collect())
    }
}
