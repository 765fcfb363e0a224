//! Finds sums, means and pools in float formulas.

use tinsmith_graph::formula::{Analysis, BinaryOp, Formula, Register, Step, Term};
use tinsmith_graph::{Axis, Clamp, Element, Op, Pool, PoolKind, Tensor, TensorType, Window};
use tinsmith_reference::evaluate;

use super::encoding::UNBOUNDED;
use super::patterns::Pattern;

/// A formula that reduces a window of its only operand.
pub(super) struct Reduction<'a> {
    pattern: Pattern<'a>,
    input: &'a [usize],
    /// The result's shape, with a 1 for each axis that it drops.
    output: Vec<usize>,
    op: BinaryOp,
    /// The window along each of the operand's axes.
    window: Vec<Axis>,
    /// Whether it starts from the operation's identity, masks no element, and divides by nothing but a constant.
    is_plain: bool,
    factor: f32,
    /// The register that holds the result before it is clamped.
    unclamped: Register,
    clamp: [f32; 2],
}

/// A multiple of the sum along some axes.
pub(super) struct Sum {
    /// The shape of the part of the operand that is summed, from index 0. A pool with one window may leave out the last
    /// rows.
    pub corner: Vec<usize>,
    pub axes: Vec<usize>,
    /// The result's shape, with size 1 on the summed axes.
    pub shape: Vec<usize>,
    pub factor: f32,
}

/// A pool, with the `[N, H, W, C]` shapes that its operand and its result are reshaped to.
pub(super) struct Pooling {
    pub kind: PoolKind,
    pub window: Window,
    pub shapes: [[usize; 4]; 2],
    pub clamp: [f32; 2],
}

impl<'a> Reduction<'a> {
    pub fn find(pattern: Pattern<'a>) -> Option<Self> {
        let (steps, &[operand]) = (&pattern.formula.steps, &pattern.node.inputs[..]) else { return None };
        let [(read, _, at)] = Vec::from_iter(pattern.formula.reads())[..] else { return None };
        let (unclamped, clamp) = pattern.unclamped(pattern.result());
        let (scaled, factor) = pattern.unscaled(unclamped);
        let total = pattern.arguments(scaled, BinaryOp::Div).map_or(scaled, |[sum, _]| sum);

        let Step::Carry { initial, mut next, .. } = steps[total.0] else { return None };
        let (mut so_far, mut depth) = (total, 1);
        while let Step::Carry { initial, next: inner, .. } = steps[next.0] {
            (initial == so_far).then_some(())?;
            (so_far, next, depth) = (next, inner, depth + 1);
        }
        let &Term::Binary(op, [left, element]) = pattern.term(next)? else { return None };
        let identity = match op {
            BinaryOp::Add => 0.0,
            BinaryOp::Max => f32::NEG_INFINITY,
            _ => return None,
        };
        let is_masked = matches!(pattern.term(element), Some(&Term::Select([_, inside, _])) if inside == read);

        let input = &pattern.graph[operand].ty;
        (left == so_far && (element == read || is_masked) && input.element == Element::F32).then_some(())?;
        let (window, output) = window(pattern, at, &input.shape)?;
        let is_plain = total == scaled && element == read && pattern.number(initial) == Some(identity);
        (window.iter().filter(|axis| axis.size > 1).count() == depth).then_some(Self {
            pattern,
            input: &input.shape,
            output,
            op,
            window,
            is_plain,
            factor,
            unclamped,
            clamp,
        })
    }

    /// The axes along which the window is not the identity.
    fn axes(&self) -> Vec<usize> {
        let is_passed = |axis: usize| self.window[axis] == Axis::POINT && self.input[axis] == self.output[axis];
        (0..self.input.len()).filter(|&axis| !is_passed(axis)).collect()
    }

    /// The shape that the window covers, if this is a plain, unclamped reduction by `op` with a single window at index
    /// 0 of each reduced axis.
    fn corner(&self, op: BinaryOp) -> Option<Vec<usize>> {
        let mut corner = self.input.to_vec();
        for axis in self.axes() {
            let Axis { size, dilation: 1, pad_before: 0, pad_after: 0, .. } = self.window[axis] else { return None };
            corner[axis] = (self.output[axis] == 1).then_some(size)?;
        }
        (self.op == op && self.is_plain && self.clamp == UNBOUNDED).then_some(corner)
    }

    pub fn is_along_rows(&self, op: BinaryOp, len: usize) -> bool {
        self.factor == 1.0
            && self.input.last() == Some(&len)
            && self.axes() == [self.input.len() - 1]
            && self.corner(op).as_deref() == Some(self.input)
    }

    pub fn sum(&self) -> Option<Sum> {
        Some(Sum {
            corner: self.corner(BinaryOp::Add).filter(|_| self.factor > 0.0)?,
            axes: self.axes(),
            shape: self.output.clone(),
            factor: self.factor,
        })
    }

    pub fn pooling(&self) -> Option<Pooling> {
        let (first, last, columns) = match self.axes()[..] {
            [only] => (only, only, Axis::POINT),
            [first, last] if last == first + 1 => (first, last, self.window[last]),
            _ => return None,
        };
        let image = |shape: &[usize]| {
            let [batch, width, channels] =
                [&shape[..first], &shape[first + 1..last + 1], &shape[last + 1..]].map(|lens| lens.iter().product());
            [batch, shape[first], width, channels]
        };
        let (rows, shapes) = (self.window[first], [self.input, &self.output].map(image));
        let suits = |axis: Axis, at: usize| axis.suits_pool() && axis.output_len(shapes[0][at]) == shapes[1][at];
        (suits(rows, 1) && suits(columns, 2)).then_some(())?;
        let kind = if self.op == BinaryOp::Max { PoolKind::Max } else { PoolKind::Average };
        let window = Window { rows: rows.normalized(shapes[0][1]), columns: columns.normalized(shapes[0][2]) };
        Some(Pooling { kind, window, shapes, clamp: self.clamp }).filter(|pooling| self.agrees_with(pooling))
    }

    /// Tests the formula against the pool, since formats spell padding and divisors in many ways. Those depend only on
    /// position, so two inputs are enough: a negative constant checks the divisor and the padding, and a sawtooth the
    /// taps.
    fn agrees_with(&self, Pooling { kind, window, shapes, .. }: &Pooling) -> bool {
        let formula = Op::Formula(Formula { steps: self.pattern.formula.steps.clone(), results: vec![self.unclamped] });
        let pool = Op::Pool(Pool { kind: *kind, window: *window, clamp: Clamp::INT8 });
        [0, 101].into_iter().all(|slope| {
            let [image, pooled] = shapes.map(|shape| TensorType::plain(Element::I8, shape));
            let probe =
                Tensor::from_integers(image.clone(), (0..image.element_count() as i64).map(|at| at * slope - 128));
            let reals =
                Tensor::from_floats(TensorType::plain(Element::F32, self.input), probe.integers().map(|x| x as f32));
            let expected = evaluate(&formula, &[reals], &TensorType::plain(Element::F32, self.pattern.shape()));
            let found = evaluate(&pool, &[probe], &pooled);
            expected.floats().zip(found.integers()).all(|(real, rounded)| (real - rounded as f32).abs() < 0.51)
        })
    }
}

/// Recovers a sliding window and its output shape from a read's coordinates. Each axis may use one loop of its own, and
/// the axes must use the result's indices in order.
fn window(pattern: Pattern, at: &[Register], input: &[usize]) -> Option<(Vec<Axis>, Vec<usize>)> {
    let (analysis, shape, mut loops) = (Analysis::new(pattern.formula, pattern.shape()), pattern.shape(), Vec::new());
    let mut indices = (0..shape.len()).filter(|&index| shape[index] > 1);
    let axis = |(&coordinate, &len): (&Register, &usize)| {
        let form = analysis.form(coordinate);
        let (mut axis, mut outputs) = (Axis { pad_before: usize::try_from(-form.constant).ok()?, ..Axis::POINT }, 1);
        for (&register, &factor) in &form.factors {
            let factor = usize::try_from(factor).ok()?;
            match pattern.formula.steps[register.0] {
                Step::Compute(_, Term::Index(index)) if outputs == 1 && indices.next() == Some(index) => {
                    (axis.stride, outputs) = (factor, shape[index]);
                }
                Step::Loop { count, .. } if axis.size == 1 && !loops.contains(&register) => {
                    (axis.size, axis.dilation) = (count, factor);
                    loops.push(register);
                }
                _ => return None,
            }
        }
        if outputs == 1 {
            // With one output the coordinates do not show the stride, so it is set to leave no room for a second
            // window.
            axis.stride = axis.output_len(len).max(1);
        }
        let covered = (outputs - 1) * axis.stride + axis.span();
        Some((Axis { pad_after: covered.saturating_sub(axis.pad_before + len), ..axis }, outputs))
    };
    let found = at.iter().zip(input).map(axis).collect::<Option<_>>();
    found.filter(|_| indices.next().is_none())
}
