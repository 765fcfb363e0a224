//! Operators that keep the latest samples of a stream from run to run.

use tinsmith_graph::Element::{Bool, F32, I16, I32};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{TensorType, ValueId};

use super::signal::vector;
use crate::compose::{Padding, Write};
use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::quantized::saturated_to_16_bits;
use crate::tflite::rule::{MANY, Rule, rule, rule_of_many};

pub(super) const RULES: &[Rule] = &[
    rule("CIRCULAR_BUFFER", 1..=1, "i8", circular_buffer)
        .note("With `cycles_max` above 1, the layers after it run once in that many runs. The others return status 5."),
    rule("SignalDelay", 1..=1, "i16", delay),
    rule_of_many("SignalFramer", 1..=1, "i16", framer).note("A frame that is not yet complete is 0."),
    rule("SignalOverlapAdd", 1..=1, "f32 i16", overlap_add),
    rule_of_many("SignalStacker", 1..=1, "i16", stacker)
        .note("While no stack is due, it gives the last, or at first 0."),
];

/// The first operand as independent signals, `[count, len]`.
pub(super) struct Rows {
    pub value: ValueId,
    pub count: usize,
    pub len: usize,
    leading: Vec<usize>,
}

impl Rows {
    /// Flattens the first operand into signals that each span its last `axes` axes.
    pub fn new(node: &mut Node, axes: usize) -> Result<Self> {
        let (input, ty) = node.operand(0)?;
        let (leading, own) = ty.shape.split_at(node.axis(-(axes as i64), ty.shape.len())?);
        let (count, len) = (leading.iter().product(), own.iter().product());
        Ok(Self { value: node.reshape(input, vec![count, len])?, count, len, leading: leading.to_vec() })
    }

    /// Reshapes a result to the operand's leading axes, followed by `shape`.
    pub fn restore(&self, node: &mut Node, result: ValueId, shape: &[usize]) -> Result<ValueId> {
        node.reshape(result, [&self.leading, shape].concat())
    }

    /// Prefixes each signal with the `kept` samples that came before it. At the start of a stream, those are the stored
    /// number `silence`.
    fn with_history(&self, node: &mut Node, kept: usize, silence: i32) -> Result<ValueId> {
        if kept == 0 {
            return Ok(self.value);
        }
        let ty = node.ty(self.value).with_shape([self.count, kept]);
        let state = node.filled_state(&ty, silence)?;
        let history = node.read_state(state)?;
        let joined = node.concat(&[history, self.value], 1)?;
        let latest = node.slice_axis(joined, 1, self.len..self.len + kept)?;
        node.write_state(state, latest)?;
        Ok(joined)
    }
}

/// An int32 counter in the state. It is `first` in the first run, and `next` of its previous value in each later one.
fn counter(node: &mut Node, first: usize, next: impl FnOnce(&Scalar) -> Scalar) -> Result<Scalar> {
    let state = node.filled_state(&TensorType::plain(I32, []), first as i32)?;
    let count = node.read_state(state)?;
    let next = node.map(&[count], |count| next(&count[0]))?;
    node.write_state(state, next)?;
    Ok(node.source(count).read(&[]))
}

/// A boolean that is true in run number `first`, counting from 0, and then once in every `period` runs.
fn is_due(node: &mut Node, first: usize, period: usize) -> Result<Scalar> {
    if (first, period) == (0, 1) {
        return Ok(Scalar::of(Bool, true));
    }
    Ok(counter(node, first, |wait| wait.equals(0).select(&Scalar::int(period), wait) - 1)?.equals(0))
}

fn circular_buffer(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = (node.operand(0)?.1.shape, node.fixed_shape(0)?);
    let (slots, rest) = match (&input[..], &shape[..]) {
        ([1, 1, rest @ ..], [1, slots, same @ ..]) if rest == same && rest.len() == 2 => (*slots, rest),
        _ => {
            return Err(node.error(format!("shapes {input:?} and {shape:?} must be [1, 1, w, c] and [1, slots, w, c]")));
        }
    };
    // Older files give no period. TFLite Micro then infers it from the shape, or for one shape from a global counter.
    let period = match node.optional_attribute("cycles_max")? {
        Some(1.0..) => node.count_attribute("cycles_max", 1..=MANY)?,
        _ if matches!(slots, 5 | 13 | 25) => 1,
        _ if rest == [2, 96] => return Err(node.error("the option cycles_max is missing")),
        _ => 2,
    };
    let mut rows = Rows::new(node, 3)?;
    let result = node.result.clone();
    rows.value = node.requantized(rows.value, &result)?;
    let buffer = rows.with_history(node, (slots - 1).saturating_mul(rows.len), result.zero_point())?;
    if period > 1 {
        let is_due = is_due(node, period - 1, period)?;
        node.goes_on = Some(node.composer.tensor(&[], |_| is_due)?);
    }
    node.reshape(buffer, shape)
}

fn delay(node: &mut Node) -> Result<ValueId> {
    let (rows, kept) = (Rows::new(node, 1)?, node.count_attribute("delay_length", 0..=MANY)?);
    let joined = rows.with_history(node, kept, 0)?;
    let delayed = node.slice_axis(joined, 1, 0..rows.len)?;
    rows.restore(node, delayed, &[rows.len])
}

/// Returns a frame for each step, and whether enough samples have arrived for all of them.
fn framer(node: &mut Node) -> Result<Vec<Binding>> {
    let (rows, is_prefilled) = (Rows::new(node, 1)?, node.flag_attribute("prefill")?);
    let step = node.count_attribute("frame_step", 1..=MANY)?;
    let size = node.count_attribute("frame_size", if is_prefilled { step } else { 1 }..=MANY)?;
    if !rows.len.is_multiple_of(step) {
        return Err(node.error(format!("a run's {} samples must be a multiple of frame_step {step}", rows.len)));
    }
    // Without a prefill, frames start at multiples of the step, so each waits for the step in which it ends.
    let kept = if is_prefilled { size } else { size.next_multiple_of(step) } - step;
    let joined = rows.with_history(node, kept, 0)?;
    let (joined, shape) = (node.source(joined), [rows.count, rows.len / step, size]);
    let missing =
        if is_prefilled { Scalar::int(0) } else { counter(node, kept, |missing| (missing - rows.len).max(0))? };
    let frames = node.composer.tensor(&shape, |at| {
        let start = &at[1] * step;
        start.at_least(&missing).select(&joined.read(&[at[0].clone(), start + &at[2]]), 0)
    })?;
    let is_valid = node.composer.tensor(&[], |_| missing.equals(0))?;
    Ok(vec![Binding::Value(rows.restore(node, frames, &shape[1..])?), Binding::Value(is_valid)])
}

/// Returns a frame stacked with its neighbours, and whether such a stack is due. The first frame is repeated for those
/// before it.
fn stacker(node: &mut Node) -> Result<Vec<Binding>> {
    let (frame, len) = vector(node, 0, I16)?;
    node.count_attribute("num_channels", len..=len)?;
    let ahead = node.count_attribute("stacker_right_context", 0..=MANY)?;
    let height = node.count_attribute("stacker_left_context", 0..=MANY)? + 1 + ahead;
    let step = node.count_attribute("stacker_step", 1..=height)?;
    let has_begun = is_due(node, 1, 1)?;
    let state = node.filled_state(&frame.ty.with_shape([height, len]), 0)?;
    let before = node.read_state(state)?;
    let before = node.source(before);
    let stack = node.formula(&before.ty, |at| {
        (has_begun & at[0].less_than(height - 1)).select(&before.read(&[&at[0] + 1, at[1].clone()]), frame.read(at))
    })?;
    node.write_state(state, stack)?;
    let is_due = is_due(node, ahead, step)?;
    let shown = if step == 1 {
        node.map(&[stack], |x| is_due.select(&x[0], 0))?
    } else {
        let state = node.filled_state(&before.ty, 0)?;
        let last = node.read_state(state)?;
        let shown = node.map(&[stack, last], |x| is_due.select(&x[0], &x[1]))?;
        node.write_state(state, shown)?;
        shown
    };
    Ok(vec![
        Binding::Value(node.reshape(shown, vec![height * len])?),
        Binding::Value(node.composer.tensor(&[], |_| is_due)?),
    ])
}

/// Adds frames a step apart, and keeps the sums that later frames will add to.
fn overlap_add(node: &mut Node) -> Result<ValueId> {
    let (rows, (_, ty)) = (Rows::new(node, 2)?, node.operand(0)?);
    node.check_element("T")?;
    let size = ty.shape[ty.shape.len() - 1];
    let (frames, step) = (rows.len / size, node.count_attribute("frame_step", 1..=size)?);
    let (done, kept) = (frames * step, size - step);
    if kept == 0 {
        return rows.restore(node, rows.value, &[done]);
    }
    let state = node.filled_state(&TensorType::plain(ty.element, [rows.count, kept]), 0)?;
    let pending = node.read_state(state)?;
    let sums = node.pad(pending, &[(0, 0), (0, done as i64)], &Padding::Constant(None))?;
    let samples = node.source(rows.value);
    let sums = node.update(sums, &[rows.count, frames, size], |at, sums| {
        let [from, to] = [size, step].map(|stride| vec![at[0].clone(), &at[1] * stride + &at[2]]);
        let (sum, sample) = (sums.read(&to), samples.read(&from));
        let sum =
            if ty.element == F32 { sum + sample } else { saturated_to_16_bits(sum.to(I32) + sample.to(I32)).to(I16) };
        Write::always(sum, to)
    })?;
    let pending = node.slice_axis(sums, 1, done..done + kept)?;
    node.write_state(state, pending)?;
    let finished = node.slice_axis(sums, 1, 0..done)?;
    rows.restore(node, finished, &[done])
}
