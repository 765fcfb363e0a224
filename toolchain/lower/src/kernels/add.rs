//! Quantized addition, with broadcasting.

use tinsmith_graph::{Add, Axis};
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::{Frame, Kernel, Variant, strides};
use crate::fixed;
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;
use crate::lanes::{ChannelVectors, store_lanes};
use crate::quant::{Encoding, LinearAdd};

/// A loop over the output, with each input's stride. The stride is 0 for an input that is broadcast.
#[derive(Clone, Copy)]
struct BroadcastLoop {
    count: usize,
    strides: [usize; 2],
}

pub struct Addition {
    add: Add,
    zero_points: [i32; 2],
    encoding: Encoding,
    linear: Option<LinearAdd>,
    footprint: Footprint,
    /// The loops within a row, outermost first. There is at least one.
    loops: Vec<BroadcastLoop>,
}

impl Addition {
    pub fn new(add: &Add, inputs: [(&[usize], i32); 2], shape: &[usize], output_zero_point: i32) -> Self {
        let (zero_points, encoding) =
            (inputs.map(|input| input.1), Encoding { zero_point: output_zero_point, clamp: add.clamp });
        // Without broadcasting the shape does not matter, so it is flattened to rows and columns.
        let flat = [super::rows_of(shape), shape.iter().product::<usize>() / super::rows_of(shape)];
        let broadcasts = inputs.iter().any(|input| input.0 != shape);
        let (inputs, shape) =
            if broadcasts { (inputs, shape) } else { (inputs.map(|input| (&flat[..], input.1)), &flat[..]) };
        let row_axis = super::row_axis(shape);
        let rows = row_axis.map_or(1, |axis| shape[axis]);
        let row_bytes = shape.iter().product::<usize>() / rows;
        let reads = inputs.map(|(own, _)| {
            let bytes: usize = own.iter().product();
            match row_axis {
                _ if own == shape => Reads::lockstep(rows, row_bytes),
                Some(axis) if own[axis] > 1 => Reads::window(rows, bytes / rows, Axis::POINT),
                _ => Reads::whole(bytes),
            }
        });

        let mut loops: Vec<BroadcastLoop> = Vec::new();
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1 && Some(axis) != row_axis) {
            let strides = inputs.map(|(own, _)| if own[axis] > 1 { strides(own, 1)[axis] } else { 0 });
            match loops.last_mut() {
                Some(outer) if outer.strides == strides.map(|stride| stride * shape[axis]) => {
                    *outer = BroadcastLoop { count: outer.count * shape[axis], strides };
                }
                _ => loops.push(BroadcastLoop { count: shape[axis], strides }),
            }
        }
        if loops.is_empty() {
            loops.push(BroadcastLoop { count: 1, strides: [1, 1] });
        }
        let footprint = Footprint { images: 1, rows, inputs: reads.to_vec(), output: Writes::rows(row_bytes) };
        Self {
            add: add.clone(),
            zero_points,
            encoding,
            linear: LinearAdd::fit(add, zero_points, encoding),
            footprint,
            loops,
        }
    }

    fn results(&self, machine: &Machine, b: &mut Builder, [first, second]: [Expr; 2]) -> Expr {
        let steps = machine.fixed_point(first.ty().lanes);
        let sum = if let Some(LinearAdd { factors, offset, shift }) = self.linear {
            let partial = b.variable("partial", Expr::from(offset).splat(first.ty().lanes) + first * factors[0]);
            // LLVM would add the offset last, which takes an instruction of its own.
            if machine.arithmetic.overlaps_loads {
                machine.isa.hold(b, &[partial]);
            }
            (partial + second * factors[1]) >> shift
        } else {
            let mut scaled = |side: usize, input: Expr| {
                let shifted = (input - self.zero_points[side]) << self.add.left_shift as usize;
                fixed::rescale_by(steps, b, &shifted, self.add.inputs[side])
            };
            let sum = scaled(0, first) + scaled(1, second);
            fixed::rescale_by(steps, b, &sum, self.add.output) + self.encoding.zero_point
        };
        steps.narrow(b, &sum, self.encoding.clamp)
    }

    fn emit_loops(&self, machine: &Machine, b: &mut Builder, loops: &[BroadcastLoop], inputs: [Expr; 2], output: Var) {
        let (this, inputs) = (loops[0], inputs.map(|input| b.variable("input", input)));
        let advance = |b: &mut Builder, count: usize| {
            inputs.iter().zip(this.strides).for_each(|(&input, stride)| b.advance(input, count * stride));
        };
        if loops.len() > 1 {
            return b.repeat(this.count, |b| {
                self.emit_loops(machine, b, &loops[1..], inputs.map(Var::get), output);
                advance(b, 1);
            });
        }

        let lanes = ChannelVectors::new(this.count, machine.profile.lanes).lanes;
        let straight = |b: &mut Builder, count: usize| {
            let load = |b: &mut Builder, at: usize| {
                [0, 1].map(|side| {
                    let ty = if this.strides[side] == 0 { Type::I8 } else { Type::I8.with_lanes(lanes) };
                    b.bind("operand", inputs[side].at(at * this.strides[side]).load(ty).to(Type::I32).splat(lanes))
                })
            };
            // Loads come first, unless the core has too few registers to hold them.
            let starts = Vec::from_iter((0..count).step_by(lanes));
            for batch in starts.chunks(if machine.arithmetic.integers.count < 8 { 1 } else { usize::MAX }) {
                for (&at, operands) in batch.iter().zip(Vec::from_iter(batch.iter().map(|&at| load(b, at)))) {
                    let results = self.results(machine, b, operands);
                    store_lanes(machine, b, output.at(at), results, count - at);
                }
            }
            advance(b, count);
            b.advance(output, count);
        };
        let pass = lanes * if self.linear.is_some() { machine.unroll(if lanes <= 4 { 4 } else { 2 }) } else { 1 };
        b.sweep(output, pass, this.count / pass, |b| straight(b, pass));
        straight(b, this.count % pass);
    }
}

impl Kernel for Addition {
    fn kind(&self) -> &'static str {
        "add"
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let vectors = (self.footprint.rows * self.footprint.output.row_pitch()).div_ceil(machine.profile.lanes);
        let multiplies = if self.linear.is_some() { 1.0 } else { 4.0 };
        vec![Variant::new(step_rows, vectors as f64 * multiplies * machine.profile.requantize_cycles)]
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let inputs = [frame.inputs[0].get(), frame.inputs[1].get()];
        if frame.variant.step_rows == self.footprint.rows && self.footprint.inputs.iter().all(|reads| reads.in_lockstep)
        {
            let all = BroadcastLoop { count: self.footprint.rows * self.loops[0].count, ..self.loops[0] };
            return self.emit_loops(frame.machine, b, &[all], inputs, frame.output);
        }
        frame.for_each_row(b, &self.footprint, |b, _| {
            let output = b.variable("output", frame.output);
            self.emit_loops(frame.machine, b, &self.loops, inputs, output);
        });
    }
}
