//! Matrix products over any axes.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, ValueId};

use crate::compose::replaced;
use crate::error::Result;
use crate::stablehlo::importer::{Importer, Parts, Reader};
use crate::stablehlo::node::{Node, are_axes, other_axes, pick};
use crate::stablehlo::precision::{self, Rounding};
use crate::stablehlo::scalar::Number;
use crate::stablehlo::syntax::Type;

/// An operand, with its axes sorted by their use.
struct Factor {
    reader: Reader,
    batch: Vec<usize>,
    free: Vec<usize>,
    summed: Vec<usize>,
    rounding: Option<Rounding>,
}

impl Factor {
    fn new(node: &Node, reader: Reader, batch: Vec<usize>, summed: Vec<usize>) -> Result<Self> {
        let used = [&batch[..], &summed].concat();
        node.ensure(are_axes(&used, reader.rank()), "its dimension numbers")?;
        Ok(Self { free: other_axes(reader.rank(), &used), reader, batch, summed, rounding: None })
    }

    fn lens(&self, axes: &[usize]) -> Vec<usize> {
        pick(&self.reader.shape, axes)
    }

    fn read(&self, batch: &[Scalar], free: &[Scalar], summed: &[Scalar]) -> Number {
        let axes = [&self.batch[..], &self.free, &self.summed].concat();
        let number =
            self.reader.read(&replaced(&vec![Scalar::int(0); axes.len()], &axes, &[batch, free, summed].concat()));
        number.map(self.rounding.unwrap_or(Scalar::clone))
    }

    fn as_matrix(&self, importer: &mut Importer, value: ValueId, [rows, columns]: [&[usize]; 2]) -> Result<ValueId> {
        let value = self.rounding.map_or(Ok(value), |round| importer.composer.map(&[value], |x| round(&x[0])))?;
        let ordered = importer.composer.transpose(value, &[&self.batch, rows, columns].concat())?;
        importer.composer.reshape(ordered, [rows, columns].map(|axes| self.lens(axes).iter().product()).to_vec())
    }
}

/// The two operands, if a tuned kernel takes their element types. The caller must also check that one is a constant.
pub(super) fn tunable(importer: &Importer, node: &Node) -> Option<[ValueId; 2]> {
    let operands: [ValueId; 2] = importer.parts(&node.operation.operands).try_into().ok()?;
    let ([a, b], result) = (operands.map(|value| importer.composer.ty(value).element), node.result().ok()?);
    let is_real = node.operation.operands.iter().all(|&operand| node.ty(operand).parts().len() == 1);
    let is_known = matches!(
        [a, b, result.element()?],
        [Element::F32, Element::F32, Element::F32] | [Element::I8, Element::I8, Element::I32]
    );
    (is_real && is_known).then_some(operands)
}

/// One element of a result: a sum of products over every index of `lens`. A 16-bit float is rounded only at the end.
pub(super) fn sum_of_products(
    result: &Type,
    lens: &[usize],
    factors: impl Fn(&[Scalar]) -> ([Number; 2], Scalar),
) -> Number {
    let (element, is_complex) = (result.element().unwrap_or(Element::F32), result.is_complex());
    let wide = if element.is_float() { Element::F32 } else { element };
    let zero = Number::from(Scalar::literal(wide, 0)).to(wide, is_complex);
    let sum = Number::reduce(lens, &[zero], |counters, sum| {
        let (factors, counts) = factors(counters);
        let [a, b] = factors.map(|factor| factor.to(wide, is_complex));
        vec![Number::select(&counts, &sum[0].plus(&a.times(&b)), &sum[0])]
    });
    sum[0].to(element, is_complex)
}

/// Records the MACs of a result. Each part of a complex result takes two real products for each complex one.
pub(super) fn with_macs(importer: &mut Importer, parts: Parts, sizes: &[&[usize]]) -> Parts {
    parts.iter().map(|&part| importer.composer.with_macs(part, &[&sizes.concat(), &[parts.len()]])).collect()
}

pub(super) fn dot(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let [left, right] = node.operands()?.map(|operand| importer.reader(operand));
    let last = node.shape(node.operation.operands[0]).len().saturating_sub(1);
    product(
        importer,
        node,
        &Factor::new(node, left?, Vec::new(), vec![last])?,
        &Factor::new(node, right?, Vec::new(), vec![0])?,
    )
}

pub(super) fn dot_general(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let factor = |operand, side: &str| {
        let [batch, summed] =
            ["batching", "contracting"].map(|kind| node.sizes_or_none(&format!("{side}_{kind}_dimensions")));
        Factor::new(node, importer.reader(operand)?, batch?, summed?)
    };
    let [left, right] = node.operands()?;
    let (mut left, mut right) = (factor(left, "lhs")?, factor(right, "rhs")?);
    [left.rounding, right.rounding] = precision::roundings(node)?;
    product(importer, node, &left, &right)
}

fn product(importer: &mut Importer, node: &Node, left: &Factor, right: &Factor) -> Result<Parts> {
    precision::check_config(node)?;
    let (result, batches, depths) = (node.result()?, left.lens(&left.batch), left.lens(&left.summed));
    let shape = [batches.clone(), left.lens(&left.free), right.lens(&right.free)].concat();
    let fits = batches == right.lens(&right.batch) && depths == right.lens(&right.summed) && shape == result.shape();
    node.ensure(fits, "its dimension numbers")?;

    if let (Some([a, b]), Some(element)) = (tunable(importer, node), result.element())
        && (importer.is_constant(a) || importer.is_constant(b))
        && batches.iter().all(|&len| len == 1)
    {
        let a = left.as_matrix(importer, a, [&left.free, &left.summed])?;
        let b = right.as_matrix(importer, b, [&right.summed, &right.free])?;
        let product = importer.composer.matmul(a, b, element)?;
        return Ok(vec![importer.composer.reshape(product, shape)?]);
    }
    let parts = importer.tensor(result, |at| {
        let (batch, free) = at.split_at(batches.len());
        let (row, column) = free.split_at(left.free.len());
        sum_of_products(result, &depths, |counters| {
            ([left.read(batch, row, counters), right.read(batch, column, counters)], Scalar::of(Element::Bool, true))
        })
    })?;
    Ok(with_macs(importer, parts, &[&shape, &depths]))
}
