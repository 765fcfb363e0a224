//! Operators that are written in C, in libjit. Each routine takes its constants, an input, an output and a count.

use tinsmith_graph::{Clamp, Element, Softmax, TensorType};
use tinsmith_loops::{Builder, Callee, Expr};
use tinsmith_reference::softmax_exp;

use super::{Frame, Kernel, Variant};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

pub struct Routine {
    name: &'static str,
    /// The fields of the routine's parameter struct, then any table.
    constants: Vec<Vec<i32>>,
    footprint: Footprint,
    /// The routine's `count` argument for one row.
    count_per_row: usize,
    cycles: f64,
}

impl Routine {
    fn new(
        name: &'static str,
        constants: Vec<Vec<i32>>,
        [input, output]: [&TensorType; 2],
        unit: usize,
        element_cycles: usize,
    ) -> Self {
        let rows = super::rows_of(&input.shape);
        let reads =
            Reads { in_lockstep: output.bytes() <= input.bytes(), ..Reads::lockstep(rows, input.bytes() / rows) };
        let footprint = Footprint { images: 1, rows, inputs: vec![reads], output: Writes::rows(output.bytes() / rows) };
        let cycles = (element_cycles * input.element_count()) as f64;
        Self { name, constants, footprint, count_per_row: input.element_count() / rows / unit, cycles }
    }

    pub fn softmax(softmax: &Softmax, input: &TensorType, output: &TensorType) -> Self {
        let depth = input.shape.last().copied().unwrap_or(1);
        // Where the exponential has fallen to 0 it need not be stored.
        let mut exps: Vec<i32> = (0..=softmax.radius.min(255)).map(|distance| softmax_exp(softmax, distance)).collect();
        while exps.len() > 1 && exps.pop_if(|exp| *exp == 0).is_some() {}
        let fields = vec![depth as i32, exps.len() as i32 - 1, bits(output)];
        Self::new("softmax", vec![fields, exps], [input, output], depth, 40)
    }

    pub fn quantize(input: &TensorType, output: &TensorType) -> Self {
        let fields = vec![scale_bits(output), output.zero_point(), Clamp::INT8.min, Clamp::INT8.max, bits(output)];
        Self::new("quantize", vec![fields], [input, output], 1, 30)
    }

    pub fn dequantize(input: &TensorType, output: &TensorType) -> Self {
        let fields = vec![scale_bits(input), input.zero_point(), bits(input), (input.element != Element::U8).into()];
        Self::new("dequantize", vec![fields], [input, output], 1, 10)
    }
}

fn bits(ty: &TensorType) -> i32 {
    8 * ty.element.bytes() as i32
}

fn scale_bits(ty: &TensorType) -> i32 {
    ty.scale().expect("the verifier asks for one scale").to_bits().cast_signed()
}

impl Kernel for Routine {
    fn kind(&self) -> &'static str {
        self.name
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        vec![Variant::new(step_rows, self.cycles)]
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let mut arguments: Vec<Expr> =
            self.constants.iter().map(|words| frame.library.words(self.name, words.iter().copied()).into()).collect();
        arguments.extend([frame.inputs[0].get(), frame.output.get(), &frame.row_count * self.count_per_row]);
        b.call(Callee::Libjit(self.name), arguments);
    }
}
