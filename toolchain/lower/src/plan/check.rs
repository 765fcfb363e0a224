//! Verifies a plan by simulating it row by row, and tracking which byte of which tensor each address holds.
//!
//! In a long call, addresses advance linearly between a few *breakpoints*. If a write overtakes a read, it does so near
//! a breakpoint, so the rows between breakpoints are simulated in one stride.
//!
//! It takes only the kernels' declarations and the finished plan, and shares no code with the planner.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{Call, Plan, Step};
use crate::footprint::{Reads, Writes};
use crate::isa::Machine;
use crate::network::{Layer, Operand, Space, TensorId};

/// The number of rows on each side of a breakpoint that are simulated one at a time.
const NEAR: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    Unknown,
    /// Address `a` holds byte `a - origin` of the tensor.
    Tensor {
        id: TensorId,
        origin: isize,
    },
    Scratch {
        layer: usize,
    },
}

/// The fast area's addresses are simulated from here on, far above the arena's.
const FAST_START: isize = 1 << 40;

fn simulated(space: Space, offset: isize) -> isize {
    if space == Space::Fast { FAST_START + offset } else { offset }
}

/// Shadow memory for both areas. Each entry gives the content from its address up to the next entry's.
struct Shadow {
    spans: BTreeMap<isize, Content>,
    areas: [Range<isize>; 2],
}

impl Shadow {
    fn at(&self, address: isize) -> Content {
        self.spans.range(..=address).next_back().map_or(Content::Unknown, |(_, &content)| content)
    }

    fn spans_in(&self, range: &Range<isize>) -> Vec<(isize, Content)> {
        let inner =
            self.spans.range(range.start + 1..range.end.max(range.start + 1)).map(|(&at, &content)| (at, content));
        std::iter::once((range.start, self.at(range.start))).chain(inner).collect()
    }

    fn write(&mut self, range: Range<isize>, content: Content) -> Result<(), String> {
        if range.is_empty() {
            return Ok(());
        }
        if !self.areas.iter().any(|area| area.start <= range.start && range.end <= area.end) {
            return Err(format!("{range:?} is written, outside the arena"));
        }
        let after = self.at(range.end);
        self.spans.extract_if(range.start..=range.end, |_, _| true).for_each(drop);
        if self.at(range.start) != content {
            self.spans.insert(range.start, content);
        }
        if after != content {
            self.spans.insert(range.end, after);
        }
        Ok(())
    }

    fn expect(&self, range: Range<isize>, content: Content) -> Result<(), String> {
        match self.spans_in(&range).into_iter().find(|span| span.1 != content) {
            Some((at, found)) if !range.is_empty() => {
                Err(format!("byte {at} should hold {content:?} but holds {found:?}"))
            }
            _ => Ok(()),
        }
    }

    fn copy(&mut self, to: isize, from: isize, len: isize) -> Result<(), String> {
        let spans = self.spans_in(&(from..from + len));
        let ends = spans.iter().skip(1).map(|span| span.0).chain([from + len]);
        spans.iter().zip(ends).try_for_each(|(&(start, content), end)| {
            let moved = match content {
                Content::Tensor { id, origin } => Content::Tensor { id, origin: origin + to - from },
                Content::Unknown | Content::Scratch { .. } => Content::Unknown,
            };
            self.write(start + to - from..end + to - from, moved)
        })
    }
}

fn holding(operand: &Operand, address: isize) -> Content {
    Content::Tensor { id: operand.tensor, origin: address - operand.offset.cast_signed() }
}

fn span(start: isize, offset: usize, len: usize) -> Range<isize> {
    start + offset.cast_signed()..start + (offset + len).cast_signed()
}

/// One call that is being simulated.
struct SimulatedCall<'a> {
    layer: &'a Layer,
    call: &'a Call,
    /// The inputs that are in either area, with their addresses.
    inputs: Vec<(&'a Operand, &'a Reads, isize)>,
    /// The output's address, or `None` if it is in neither.
    output: Option<isize>,
}

impl SimulatedCall<'_> {
    fn read(&self, shadow: &Shadow, rows: &Range<usize>, lockstep: bool) -> Result<(), String> {
        for &(operand, reads, address) in self.inputs.iter().filter(|input| input.1.in_lockstep == lockstep) {
            let window = reads.window;
            let padded = [rows.start * window.stride, (rows.end - 1) * window.stride + window.span()];
            let [first, end] = padded.map(|row| row.saturating_sub(window.pad_before).min(reads.rows));
            let offset = (reads.rows_before(self.call.image) + first) * reads.row_bytes;
            let bytes = span(address, offset, (end - first) * reads.row_bytes);
            shadow.expect(bytes.clone(), holding(operand, address))?;
            let overtakes = |written: Range<isize>| written.start > bytes.start && written.start < bytes.end;
            if lockstep && rows.len() == 1 && self.written(rows).any(overtakes) {
                return Err(format!("row {} overwrites elements that it has yet to read", rows.start));
            }
        }
        Ok(())
    }

    fn written(&self, rows: &Range<usize>) -> impl Iterator<Item = Range<isize>> {
        let (Writes { pixels, pixel_bytes, pitch, at_end }, all) =
            (self.layer.footprint.output, self.layer.footprint.rows);
        let (first_row, count) = match at_end {
            true => (self.call.image, usize::from(rows.end == all)),
            false => (self.call.image * all + rows.start, rows.len()),
        };
        let (first, pixels) = (first_row * pixels * pitch, count * pixels);
        let (runs, len) = if pitch == pixel_bytes { (1, pixels * pitch) } else { (pixels, pixel_bytes) };
        self.output.into_iter().flat_map(move |output| (0..runs).map(move |run| span(output, first + run * pitch, len)))
    }

    /// Returns the row where each stride starts, then the end of the last. The breakpoints are the call's ends, the
    /// rows where a window leaves the top padding or lies wholly in the bottom padding, and each of those plus `lag`.
    fn strides(&self, lag: usize) -> Vec<usize> {
        let Range { start, end } = self.call.rows;
        let edges = self.inputs.iter().flat_map(|&(_, &Reads { window, rows, .. }, _)| {
            [0, rows].into_iter().filter_map(move |row| (window.pad_before + row).checked_div(window.stride))
        });
        let points = BTreeSet::from_iter(edges.chain([start, end]).flat_map(|point| [point, point + lag]));
        let near =
            points.into_iter().flat_map(|point| point.saturating_sub(NEAR).max(start)..=(point + NEAR).min(end + lag));
        Vec::from_iter(BTreeSet::from_iter(near))
    }

    /// Simulates the call, with reads as late and writes as early as the kernel's declarations allow.
    fn simulate(&self, shadow: &mut Shadow, lag: usize) -> Result<(), String> {
        let (own, lag) = (&self.call.rows, lag.min(self.call.rows.len()));
        for &[start, end] in self.strides(lag).array_windows() {
            if start < own.end {
                self.read(shadow, &(start..end), true)?;
                self.read(shadow, &(start..end), false)?;
                let content = holding(&self.layer.output, self.output.unwrap_or(0));
                self.written(&(start..end)).try_for_each(|bytes| shadow.write(bytes, content))?;
            }
            if let Some(oldest) = (end - 1).checked_sub(lag).filter(|oldest| own.contains(oldest)) {
                self.read(shadow, &(oldest..oldest + 1), false)?;
            }
        }
        Ok(())
    }
}

pub fn check(plan: &Plan, machine: &Machine) -> Result<(), String> {
    let (network, memory) = (&plan.network, &plan.memory);
    let sizes = [(0, memory.arena_size), (FAST_START, memory.fast.as_ref().map_or(0, |fast| fast.size))];
    let areas = sizes.map(|(start, size)| span(start, 0, size.saturating_sub(machine.profile.over_read)));
    let mut shadow = Shadow { spans: BTreeMap::new(), areas };
    for (&id, &offset) in network.inputs.iter().zip(&memory.input_offsets) {
        let origin = offset.cast_signed();
        shadow.write(span(origin, 0, network.tensors[id.0].bytes), Content::Tensor { id, origin })?;
    }

    for step in plan.stages.iter().flatten() {
        match step {
            Step::Move { to, from, len, .. } if (to | from | len) % 4 != 0 => {
                return Err(format!("{step:?} is not of whole words"));
            }
            Step::Move { space, to, from, len } => {
                let [to, from] = [to, from].map(|offset| simulated(*space, offset.cast_signed()));
                shadow.copy(to, from, len.cast_signed())?;
            }
            Step::Run { call, inputs, output } => {
                let origin = &network.layers[call.layer].origin;
                check_run(plan, &mut shadow, call, inputs, *output).map_err(|fault| format!("{origin}: {fault}"))?;
            }
        }
    }

    network.outputs.iter().zip(&memory.output_offsets).try_for_each(|((output, bytes), offset)| {
        let address = offset.cast_signed();
        shadow
            .expect(span(address, 0, *bytes), holding(output, address))
            .map_err(|fault| format!("at the end, {fault}"))
    })
}

fn check_run(plan: &Plan, shadow: &mut Shadow, call: &Call, addresses: &[isize], output: isize) -> Result<(), String> {
    let (layer, stepping) = (&plan.network.layers[call.layer], plan.steppings[call.layer]);
    let (rows, variant) = (&call.rows, stepping.variant);
    if !rows.start.is_multiple_of(variant.step_rows)
        || rows.end != layer.footprint.rows.min(rows.start + variant.step_rows)
    {
        return Err(format!("rows {rows:?} are not a step of {}", variant.step_rows));
    }
    if addresses.iter().any(|address| address % 4 != 0) {
        return Err(format!("an input at {addresses:?} does not start on a word"));
    }
    let operands = layer.inputs.iter().zip(&layer.footprint.inputs).zip(addresses);
    // Constants and cells have no shadow, so a read past their end would go unseen.
    for ((operand, reads), _) in operands.clone() {
        let (end, tensor) =
            (operand.offset + reads.bytes(call.image, rows).end, &plan.network.tensors[operand.tensor.0]);
        if end > tensor.bytes {
            return Err(format!("{end} bytes are read of the {} in {}", tensor.bytes, tensor.name));
        }
    }
    let place = |operand: &Operand, at: isize| Some(simulated(plan.network.tensors[operand.tensor.0].space()?, at));
    let inputs = operands.filter_map(|((operand, reads), &at)| Some((operand, reads, place(operand, at)?))).collect();

    let (scratch, own) = (
        span(simulated(stepping.scratch_space, 0), stepping.scratch_offset, variant.scratch),
        Content::Scratch { layer: call.layer },
    );
    if variant.keeps_scratch && rows.start > 0 {
        shadow.expect(scratch.clone(), own)?;
    }
    shadow.write(scratch.clone(), own)?;
    let output = place(&layer.output, output);
    SimulatedCall { layer, call, inputs, output }.simulate(shadow, variant.lag)?;
    shadow.expect(scratch, own)
}
