//! The epilogue of every product: from accumulators to stored results, through a bias, rescaling, a clamp and a
//! table.

use std::ops::Range;

use tinsmith_graph::formula::BinaryOp;
use tinsmith_graph::{Clamp, Element, Finish, Multiplier, Quantization, Rescale, Rounding, Tensor, TensorType};
use tinsmith_loops::{Builder, Expr, Type};
use tinsmith_reference::fixed::short_mantissa;

use super::SideConstants;
use crate::byte_table::ByteTable;
use crate::elements::{float_binary, stored_type};
use crate::fixed::{self, FixedPoint, NegativeHalves};
use crate::isa::Machine;
use crate::lanes::store_lanes;
use crate::quant::{Affine, Encoding, Requantizer};

/// One number for each output channel, such as its bias or its multiplier.
#[derive(Clone)]
pub enum Column {
    /// All channels have this value, so it is a literal in the code.
    Uniform(i32),
    /// The values are packed beside the weights.
    Stored(Tensor),
}

impl Column {
    pub(super) fn stored(element: Element, values: Vec<i32>) -> Self {
        Self::Stored(Tensor::from_integers(TensorType::plain(element, [values.len()]), values))
    }

    fn uniform_or_stored(element: Element, values: Vec<i32>) -> Self {
        if values.iter().all(|&value| value == values[0]) {
            Self::Uniform(values[0])
        } else {
            Self::stored(element, values)
        }
    }

    /// The number of packed bytes for each channel.
    pub(super) fn element_bytes(&self) -> usize {
        match self {
            Self::Uniform(_) => 0,
            Self::Stored(tensor) => tensor.ty.element.bytes(),
        }
    }

    /// A channel's number, or the bits of its float.
    pub(super) fn word(&self, channel: usize) -> i64 {
        match self {
            Self::Uniform(value) => (*value).into(),
            Self::Stored(tensor) => tensor.word(channel),
        }
    }

    /// Loads some lanes from the packed column at an address. Bytes are widened to int32.
    pub(super) fn load(&self, column: &Expr, lanes: &Range<usize>) -> Expr {
        match self {
            Self::Uniform(value) => Expr::from(*value).splat(lanes.len()),
            Self::Stored(tensor) => {
                let (ty, bytes) = (stored_type(tensor.ty.element), tensor.ty.element.bytes());
                // A block is aligned to 4 bytes, even if it holds int64.
                let values = column.at(lanes.start * bytes).load_aligned(ty.with_lanes(lanes.len()), bytes.min(4));
                if ty == Type::I8 { values.to(Type::I32) } else { values }
            }
        }
    }
}

/// How a sum becomes a result.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// The sums are the results.
    Accumulators,
    /// Clamps a float. If the weights are int8, the parameter is their scale.
    Float { min: f32, max: f32 },
    /// Rescales, clamps and narrows an integer.
    Rescale { method: Method, encoding: Encoding, element: Element },
}

/// The function of [`fixed`] that does the rescaling.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    /// The columns are the multiplier, the offset and the shift. The offset includes the zero point.
    Affine { signed: bool },
    /// The signed affine form without its offset. The columns are the multiplier and the shift less 2.
    ShortAffine,
    /// The columns are the mantissa, the left shift and the negated right shift.
    Stepwise(NegativeHalves),
    /// The columns are the mantissa and the exponent.
    Once,
    /// The columns are the 16-bit mantissa and the exponent.
    Wide,
}

#[derive(Clone)]
pub struct Epilogue {
    form: Form,
    /// Whether the first column holds the biases, since the accumulators did not start from them.
    adds_biases: bool,
    /// The columns, if they are in the packed blocks. Otherwise they are `side_columns`.
    pub(super) columns: Vec<Column>,
    pub(super) side_columns: Vec<Column>,
    pub(super) table: Option<ByteTable>,
}

/// The sums for one scalar or one vector of channels, and all that it takes to finish them.
pub struct Sums {
    /// A value for each pixel.
    pub pixels: Vec<Expr>,
    /// These channels' lanes of each packed column.
    pub packed: Vec<Expr>,
    pub to: Destination,
}

/// Where the results go for some channels of a few pixels.
pub struct Destination {
    /// The address of the first pixel's first result.
    pub address: Expr,
    /// The distance between consecutive pixels, in bytes.
    pub pixel_pitch: usize,
    /// The distance between the results of consecutive lanes, in elements.
    pub lane_stride: usize,
    /// The number of lanes that hold channels. Any further lanes are not stored.
    pub channels: usize,
    pub side: SideConstants,
}

impl Epilogue {
    pub(super) const ACCUMULATORS: Self = Self::new(Form::Accumulators, Vec::new());

    const fn new(form: Form, columns: Vec<Column>) -> Self {
        Self { form, adds_biases: false, columns, side_columns: Vec::new(), table: None }
    }

    /// Builds the epilogue that applies a requantizer, which must be exact for the layer's accumulators.
    pub(super) fn requantizing(
        machine: &Machine,
        requantizer: Requantizer,
        encoding: Encoding,
        element: Element,
    ) -> Self {
        // Widening a byte to a word is free in a scalar or a four-lane load.
        let shift_element = if machine.profile.lanes <= 4 { Element::I8 } else { Element::I32 };
        let (method, columns) = match requantizer {
            Requantizer::Affine(forms) => {
                let column = |element, field: fn(&Affine) -> i32| {
                    Column::uniform_or_stored(element, forms.iter().map(field).collect())
                };
                let columns = vec![
                    column(Element::I32, |form| form.multiplier),
                    column(Element::I32, |form| form.offset),
                    column(shift_element, |form| form.shift),
                ];
                (Method::Affine { signed: forms[0].signed }, columns)
            }
            Requantizer::Stepwise(multipliers, halves) => {
                let column = |element, field: fn(&Multiplier) -> i32| {
                    Column::uniform_or_stored(element, multipliers.iter().map(field).collect())
                };
                let columns = vec![
                    column(Element::I32, |multiplier| multiplier.mantissa),
                    column(shift_element, |multiplier| multiplier.exponent.max(0)),
                    column(shift_element, |multiplier| multiplier.exponent.min(0)),
                ];
                (Method::Stepwise(halves), columns)
            }
        };
        Self::new(Form::Rescale { method, encoding, element }, columns)
    }

    /// The epilogue that follows the reference's own steps, for any element.
    pub(super) fn general(machine: &Machine, finish: &Finish, weights: &TensorType, output: &TensorType) -> Self {
        match *finish {
            Finish::Accumulator => Self::ACCUMULATORS,
            Finish::Float { min, max } => {
                let scales = match &weights.quantization {
                    Some(Quantization::PerAxis { scales, .. }) => Some(Tensor::from_floats(
                        TensorType::plain(Element::F32, [scales.len()]),
                        scales.iter().copied(),
                    )),
                    _ => None,
                };
                Self::new(Form::Float { min, max }, scales.into_iter().map(Column::Stored).collect())
            }
            Finish::Rescale(Rescale { ref multipliers, rounding, clamp }) => {
                let (encoding, element) = (Encoding { zero_point: output.zero_point(), clamp }, output.element);
                let (method, mantissa): (_, fn(Multiplier) -> i32) = match rounding {
                    Rounding::Twice => {
                        let requantizer = Requantizer::Stepwise(multipliers.clone(), NegativeHalves::of(multipliers));
                        return Self::requantizing(machine, requantizer, encoding, element);
                    }
                    Rounding::Once => (Method::Once, |multiplier| multiplier.mantissa),
                    Rounding::Wide => (Method::Wide, short_mantissa),
                };
                let columns = vec![
                    Column::stored(Element::I32, multipliers.iter().copied().map(mantissa).collect()),
                    Column::stored(Element::I32, multipliers.iter().map(|multiplier| multiplier.exponent).collect()),
                ];
                Self::new(Form::Rescale { method, encoding, element }, columns)
            }
        }
    }

    /// Whether the epilogue multiplies each sum by its weights' scale. The bias must then be added afterwards.
    pub(super) fn scales_sums(&self) -> bool {
        matches!(self.form, Form::Float { .. }) && !self.columns.is_empty()
    }

    /// Makes the epilogue add the biases, for a filter whose accumulators cannot start from them.
    pub(super) fn add_biases(&mut self, biases: Tensor) {
        self.adds_biases = true;
        self.columns.insert(0, Column::Stored(biases));
    }

    /// Makes side columns of all the columns, and of any biases that the accumulators no longer start from.
    pub(super) fn set_columns_apart(&mut self, biases: Option<Tensor>) {
        // The offsets follow from the shifts, and would be nearly a third of each layer's constants.
        if let Form::Rescale { method: method @ Method::Affine { signed: true }, .. } = &mut self.form
            && let [.., Column::Stored(shifts)] = &self.columns[..]
            && shifts.integers().all(|shift| shift >= 2)
        {
            let shifts = Column::stored(shifts.ty.element, shifts.integers().map(|shift| shift as i32 - 2).collect());
            self.columns.splice(self.columns.len() - 2.., [shifts]);
            *method = Method::ShortAffine;
        }
        biases.into_iter().for_each(|biases| self.add_biases(biases));
        self.side_columns = std::mem::take(&mut self.columns);
    }

    pub fn gives_accumulators(&self) -> bool {
        self.form == Form::Accumulators
    }

    /// A destination's lanes of every column, given those of the packed ones.
    pub(super) fn parameters(&self, packed: Vec<Expr>, to: &Destination, lanes: usize) -> Vec<Expr> {
        [packed, self.side_parameters(to, lanes)].concat()
    }

    /// Emits the epilogue and the stores.
    pub fn emit(&self, machine: &Machine, b: &mut Builder, Sums { pixels: sums, packed, to }: Sums) {
        let parameters = self.parameters(packed, &to, sums[0].ty().lanes);
        // With very wide vectors the registers hold only one parameter at a time, so each step is applied to all the
        // pixels before the next.
        let together =
            sums[0].ty().lanes >= 16 && matches!(self.form, Form::Rescale { method: Method::Affine { .. }, .. });
        let parameters: Vec<Expr> =
            if together { parameters } else { parameters.into_iter().map(|each| b.bind("parameter", each)).collect() };
        let group_len = if together { sums.len() } else { 1 };
        for (group, sums) in sums.chunks(group_len).enumerate() {
            for (member, results) in self.results(machine, b, sums, &parameters).into_iter().enumerate() {
                let results = match &self.table {
                    Some(table) => self.entries(b, table, &to, &results),
                    None => results,
                };
                to.store(machine, b, group * group_len + member, results);
            }
        }
    }

    pub(super) fn results(&self, machine: &Machine, b: &mut Builder, sums: &[Expr], columns: &[Expr]) -> Vec<Expr> {
        let (biases, parameters) = columns.split_at(self.adds_biases.into());
        let with_bias = |sum: &Expr| match biases {
            [bias] if sum.ty().is_float() => b.bind("sum", sum * &parameters[0] + bias),
            [bias] => b.bind("sum", sum.to(bias.ty()) + bias),
            _ => sum.clone(),
        };
        let sums: Vec<Expr> = sums.iter().map(with_bias).collect();
        match self.form {
            Form::Accumulators => sums,
            Form::Float { min, max } => sums.into_iter().map(|sum| clamp_float(sum, min, max)).collect(),
            Form::Rescale { method, encoding, element } => {
                let steps = machine.fixed_point(sums[0].ty().lanes);
                let lane = if self.table.is_some() { Type::I32 } else { stored_type(element) };
                let is_relu = (lane, encoding.zero_point, encoding.clamp) == (Type::I8, -128, Clamp::INT8);
                if is_relu
                    && method == (Method::Affine { signed: false })
                    && let [multiplier, offset, shift] = parameters
                    && let Some(results) =
                        sums.iter().map(|sum| steps.rectify(b, sum, [multiplier, offset, shift])).collect()
                {
                    return results;
                }
                let rescaled = method.rescale(steps, b, &sums, parameters, encoding.zero_point);
                if lane == Type::I8 {
                    return steps.narrow_all(b, &rescaled, encoding.clamp);
                }
                rescaled.iter().map(|value| steps.clamp(b, value, encoding.clamp, lane)).collect()
            }
        }
    }
}

impl Method {
    /// Converts the sums to the result's scale, and adds its zero point.
    fn rescale(
        self,
        steps: &dyn FixedPoint,
        b: &mut Builder,
        sums: &[Expr],
        parameters: &[Expr],
        zero_point: i32,
    ) -> Vec<Expr> {
        let three_parameters = || [0, 1, 2].map(|index| &parameters[index]);
        let mut for_each_sum = |rescale: &dyn Fn(&mut Builder, &Expr) -> Expr| {
            let with_zero_point = |sum| {
                let rescaled = rescale(b, sum);
                b.bind("rescaled", rescaled + zero_point)
            };
            sums.iter().map(with_zero_point).collect()
        };
        match self {
            Self::Stepwise(halves) => {
                for_each_sum(&|b, sum| fixed::rescale_stepwise(steps, b, sum, three_parameters(), halves))
            }
            Self::Once => for_each_sum(&|_, sum| fixed::rescale_once(sum, &parameters[0], &parameters[1])),
            Self::Wide => for_each_sum(&|_, sum| fixed::rescale_wide(sum, &parameters[0], &parameters[1])),
            Self::Affine { signed } => fixed::rescale_affine(steps, b, sums, three_parameters(), signed),
            Self::ShortAffine => {
                let rescale = |sum| {
                    let high = steps.small_doubling_multiply_high(b, sum, &parameters[0]);
                    let high = b.bind("high", high);
                    let halves = (&high + (&high >> 31)) >> &parameters[1];
                    b.bind("rescaled", (halves + (2 * zero_point + 1)) >> 1)
                };
                sums.iter().map(rescale).collect()
            }
        }
    }
}

fn clamp_float(sum: Expr, min: f32, max: f32) -> Expr {
    let bounds = [(BinaryOp::Max, min), (BinaryOp::Min, max)].into_iter().filter(|bound| bound.1.is_finite());
    bounds.fold(sum, |sum, (op, bound)| {
        let limit = Expr::float(bound).splat(sum.ty().lanes);
        // Taking the bound on a tie costs the same, and turns -0 into +0.
        if op == BinaryOp::Max && bound.to_bits() == 0 {
            float_binary(BinaryOp::AtMost, &sum, &limit).select(&limit, &sum)
        } else {
            float_binary(op, &sum, &limit)
        }
    })
}

impl Destination {
    pub(super) fn store(&self, machine: &Machine, b: &mut Builder, pixel: usize, results: Expr) {
        let address = self.address.at(pixel * self.pixel_pitch);
        if self.lane_stride == 1 {
            return store_lanes(machine, b, address, results, self.channels);
        }
        let (step, results) = (self.lane_stride * results.ty().lane_bits() / 8, b.bind("results", results));
        for lane in 0..self.channels {
            b.store(address.at(lane * step), results.pick([lane]));
        }
    }
}
