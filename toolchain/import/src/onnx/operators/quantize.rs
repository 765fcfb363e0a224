//! Conversions between real numbers and integers.

use std::rc::Rc;

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, Rounding, TensorType, ValueId};
use tinsmith_integer::Destination;

use crate::carry::{self, Access};
use crate::compose::Reducer;
use crate::error::Result;
use crate::onnx::elements;
use crate::onnx::float64::Float64;
use crate::onnx::node::Node;
use crate::onnx::quantized::{self, Scaled};
use crate::onnx::value::Value;

/// Which elements share a scale, where there are several.
#[derive(Clone, Copy)]
pub(super) struct Granularity {
    axis: i64,
    /// The number of indices of the axis that share a scale, or 0 for per-axis quantization.
    block: usize,
}

impl Granularity {
    pub fn along(axis: i64) -> Self {
        Self { axis, block: 0 }
    }

    fn of(node: &Node) -> Result<Self> {
        Ok(Self { axis: node.int("axis", 1), block: node.at_least(0, "block_size", node.int("block_size", 0))? })
    }
}

/// A scale or a zero point, which may vary at run time.
struct Parameter {
    source: Source,
    axis: usize,
    block: usize,
}

impl Parameter {
    /// Reads operand `index` as a parameter for a tensor of this shape.
    fn new(node: &mut Node, index: usize, shape: &[usize], granularity: Granularity) -> Result<Self> {
        let (input, block) = (node.input(index)?, granularity.block);
        if node.ty(input).element_count() == 1 {
            let only = node.reshape(input, Vec::new())?;
            return Ok(Self { source: node.source(only), axis: 0, block: 0 });
        }
        let axis = node.axis(granularity.axis, shape.len())?;
        let mut expected = if block == 0 { vec![shape[axis]] } else { shape.to_vec() };
        if block > 0 {
            expected[axis] = shape[axis].div_ceil(block);
        }
        let input = node.shaped(index, &expected)?;
        Ok(Self { source: node.source(input), axis, block })
    }

    fn optional(node: &mut Node, index: usize, shape: &[usize], granularity: Granularity) -> Result<Option<Self>> {
        node.has(index).then(|| Self::new(node, index, shape, granularity)).transpose()
    }

    fn read(&self, at: &[Scalar]) -> Scalar {
        let mut at = at.to_vec();
        match self.block {
            0 => at.truncate(self.axis + 1),
            block => at[self.axis] = &at[self.axis] / block,
        }
        self.source.read(&at)
    }
}

/// A tensor's element minus its zero point, as int32.
fn centred(stored: &Source, zero_point: Option<&Parameter>, at: &[Scalar]) -> Scalar {
    stored.read(at).to(Element::I32) - zero_point.map_or(Scalar::int(0), |zero| zero.read(at).to(Element::I32))
}

/// Notes for `--carry` how a node quantizes some integers. `scale` and `zero_point` are the indices of those operands.
fn note_encoding(
    node: &mut Node,
    access: Access,
    stored: &Value,
    (scale, zero_point): (Option<usize>, usize),
    granularity: Granularity,
) -> Result<()> {
    let is_wanted = node.importer.encodings.is_some() && !stored.is_constant(node);
    let Some(stored) = stored.held().filter(|_| is_wanted) else { return Ok(()) };
    let shape = node.shape(stored);
    let mut parameter = |index: usize| {
        if !node.has(index) {
            return Ok(carry::Parameter::Known(vec![0.0]));
        }
        let Some(numbers) = known(node, index)? else { return node.input(index).map(carry::Parameter::Computed) };
        if numbers.iter().all(|&number| number == numbers[0]) {
            return Ok(carry::Parameter::Known(vec![numbers[0].into()]));
        }
        let parameter = Parameter::new(node, index, &shape, granularity)?;
        let each = node.tensor(&shape, |at| parameter.read(at))?;
        let each = node.graph().constant(each).expect("it reads a constant");
        Ok(carry::Parameter::Known(Float64::of(&each).numbers.to_vec()))
    };
    let (scale, zero_point) = (scale.map_or(Ok(carry::Parameter::Unstated), &mut parameter)?, parameter(zero_point)?);
    let encoding = carry::Encoding { stored, access, scale, zero_point, origin: node.place().to_owned() };
    node.importer.encodings.get_or_insert_default().push(encoding);
    Ok(())
}

/// An operand's numbers, if it is a constant.
fn known(node: &mut Node, index: usize) -> Result<Option<Vec<f32>>> {
    node.value(index)?
        .is_constant(node)
        .then(|| Ok(node.known_floats(index)?.into_iter().map(|x| x as f32).collect()))
        .transpose()
}

fn known_zero_points(node: &mut Node, index: usize) -> Result<Option<Vec<f32>>> {
    if node.has(index) { known(node, index) } else { Ok(Some(vec![0.0])) }
}

/// An operand as a [`Scaled`] value, if the integer kernels can use it in that form. Its zero point is operand
/// `data + 2`.
fn scaled(node: &mut Node, data: usize, scales: Vec<f32>, axis: i64) -> Result<Option<Scaled>> {
    let (value, ty) = (node.value(data)?, node.input_type(data)?);
    let Some(zero_points) = known_zero_points(node, data + 2)? else { return Ok(None) };
    let (count, is_byte) = (scales.len().max(zero_points.len()), matches!(ty.element, Element::I8 | Element::U8));
    let axis = if count == 1 { 0 } else { node.axis(axis, ty.shape.len())? };
    let is_usable = ty.element.is_integer()
        && (value.is_constant(node) || (is_byte && count == 1))
        && (count == 1 || count == ty.shape[axis])
        && [scales.len(), zero_points.len()].iter().all(|&len| len == 1 || len == count)
        && scales.iter().all(|&scale| scale.is_finite() && scale > 0.0)
        && zero_points.iter().all(|zero_point| zero_point.abs() <= 255.0);
    if !is_usable {
        return Ok(None);
    }
    let (mut stored, offset) = match value {
        Value::Unsigned(stored) => (stored, 128),
        Value::Tensor(stored) if ty.element == Element::U8 => (quantized::flip_sign(node, stored)?, 128),
        _ => (node.input(data)?, 0),
    };
    let scales: Vec<f32> = scales.into_iter().cycle().take(count).collect();
    let zero_points: Vec<i32> = zero_points.iter().cycle().take(count).map(|&zero| zero as i32 - offset).collect();
    if is_byte && count == 1 {
        stored = node.retype(stored, &TensorType::quantized(Element::I8, ty.shape, scales[0], zero_points[0]))?;
    }
    Ok(Some(Scaled { stored, scales, zero_points, axis }))
}

/// Dequantizes operand `data`. The next two operands are its scale and zero point.
pub(super) fn dequantized(node: &mut Node, data: usize, granularity: Granularity) -> Result<Value> {
    let stored = node.value(data)?;
    note_encoding(node, Access::Read, &stored, (Some(data + 1), data + 2), granularity)?;
    if granularity.block == 0
        && let Some(scales) = known(node, data + 1)?
        && let Some(scaled) = scaled(node, data, scales, granularity.axis)?
    {
        return Ok(Value::Scaled(Rc::new(scaled)));
    }
    let stored = node.input(data)?;
    let stored = node.source(stored);
    let shape = &stored.ty.shape;
    let scale = Parameter::new(node, data + 1, shape, granularity)?;
    let zero_point = Parameter::optional(node, data + 2, shape, granularity)?;
    let real =
        |at: &[Scalar]| centred(&stored, zero_point.as_ref(), at).to(Element::F32) * scale.read(at).to(Element::F32);
    node.tensor(shape, real).map(Value::Tensor)
}

/// Quantizes a value with the scale at operand `first` and the zero point after it. `element` is the result's type if
/// there is no zero point. `precision` is the float type in which the division is done.
pub(super) fn quantized(
    node: &mut Node,
    real: &Value,
    first: usize,
    element: Element,
    granularity: Granularity,
    precision: Element,
) -> Result<Value> {
    let stored = stored_steps(node, real, first, element, granularity, precision)?;
    note_encoding(node, Access::Write, &stored, (Some(first), first + 1), granularity)?;
    Ok(stored)
}

fn stored_steps(
    node: &mut Node,
    real: &Value,
    first: usize,
    element: Element,
    granularity: Granularity,
    precision: Element,
) -> Result<Value> {
    let element = if node.has(first + 1) { node.input_type(first + 1)?.element } else { element };
    let Some(range) = element.range().filter(|_| element.is_integer() && element.bytes() <= 2) else {
        return Err(node.error(format!("the result is {element}, but must be an integer of 8 or 16 bits")));
    };
    let (scales, zero_points) = (known(node, first)?, known_zero_points(node, first + 1)?);
    if let (1, Some(&[scale]), Some(&[zero])) = (element.bytes(), scales.as_deref(), zero_points.as_deref())
        && scale.is_finite()
        && scale > 0.0
        && precision == Element::F32
    {
        let zero_point = zero as i32 - if element == Element::U8 { 128 } else { 0 };
        let to = Destination::new(&TensorType::quantized(Element::I8, [], scale, zero_point), Rounding::Once);
        let stored = node.quantize(real, to)?;
        let plain = TensorType::plain(Element::I8, node.shape(stored));
        return node.retype(stored, &plain).map(if element == Element::U8 { Value::Unsigned } else { Value::Tensor });
    }
    let real = real.tensor(node)?;
    let real = node.source(real);
    let shape = &real.ty.shape;
    let scale = Parameter::new(node, first, shape, granularity)?;
    let zero_point = Parameter::optional(node, first + 1, shape, granularity)?;
    let stored = node.tensor(shape, |at| {
        let rounded = |x: Scalar| x.to(precision).to(Element::F32);
        let steps = rounded(rounded(real.read(at)) / rounded(scale.read(at))).round_even();
        let zero_point = zero_point.map_or(Scalar::float(0.0), |zero| zero.read(at).to(Element::F32));
        (steps + zero_point).clamp(*range.start(), *range.end()).to(element)
    });
    stored.map(Value::Tensor)
}

/// An operand of `ConvInteger` or `MatMulInteger`. Its zero point is either in its type, or already subtracted.
pub(super) fn integer_operand(node: &mut Node, data: usize, axis: i64) -> Result<ValueId> {
    let stored = node.value(data)?;
    note_encoding(node, Access::Read, &stored, (None, data + 2), Granularity::along(axis))?;
    if let Some(scaled) = scaled(node, data, vec![1.0], axis)? {
        match quantized::centred_weights(node, &scaled)? {
            Some(weights) => return Ok(weights),
            None if node.ty(scaled.stored).scale().is_some() => return Ok(scaled.stored),
            None => {}
        }
    }
    let stored = node.input(data)?;
    let stored = node.source(stored);
    let zero_point = Parameter::optional(node, data + 2, &stored.ty.shape, Granularity::along(axis))?;
    node.tensor(&stored.ty.shape, |at| centred(&stored, zero_point.as_ref(), at).to(Element::I16))
}

/// The input of `ConvInteger` or `MatMulInteger` as int8, and its zero point as an int32, if that is one number which
/// is computed at run time.
pub(super) fn dynamic_operand(node: &mut Node) -> Result<Option<[ValueId; 2]>> {
    if !node.has(2) || node.value(2)?.is_constant(node) || node.input_type(2)?.element_count() != 1 {
        return Ok(None);
    }
    let value = node.value(0)?;
    let (stored, offset) = match (&value, value.ty(node).element) {
        (&Value::Unsigned(stored), _) => (stored, 128),
        (&Value::Tensor(stored), Element::U8) => (quantized::flip_sign(node, stored)?, 128),
        (&Value::Tensor(stored), Element::I8) => (stored, 0),
        _ => return Ok(None),
    };
    if node.input_type(2)?.element != value.ty(node).element {
        return Ok(None);
    }
    note_encoding(node, Access::Read, &value, (None, 2), Granularity::along(0))?;
    let zero_point = node.input(2)?;
    let zero_point = node.reshape(zero_point, Vec::new())?;
    Ok(Some([stored, node.map(&[zero_point], |x| x[0].to(Element::I32) - offset)?]))
}

/// The float type in which `QuantizeLinear` divides. Before opset 23 that is unspecified, and runtimes use float32.
fn precision(node: &Node) -> Result<Element> {
    let by_default =
        if node.opset() < 23 || !node.proto.is_standard() { Element::F32 } else { node.input_type(1)?.element };
    match node.element("precision")?.unwrap_or(by_default) {
        element if element.is_float() => Ok(element),
        element => {
            let name = elements::name(elements::code(element));
            Err(node.error(format!(
                "its `precision`, which by default is the scale's type, is {name}, but must be a float"
            )))
        }
    }
}

pub(super) fn quantize_linear(node: &mut Node) -> Result<Value> {
    let (real, stated, granularity) = (node.value(0)?, node.element("output_dtype")?, Granularity::of(node)?);
    if let Some(stated) = stated.filter(|_| node.has(2))
        && let own = node.input_type(2)?.element
        && own != stated
    {
        let [stated, own] = [stated, own].map(|element| elements::name(elements::code(element)));
        return Err(node.contradiction("output_dtype", stated, format!("the zero point's type, {own}")));
    }
    let precision = precision(node)?;
    quantized(node, &real, 1, stated.unwrap_or(Element::U8), granularity, precision)
}

pub(super) fn dequantize_linear(node: &mut Node) -> Result<Value> {
    let (element, granularity) =
        (node.element("output_dtype")?.unwrap_or(node.input_type(1)?.element), Granularity::of(node)?);
    if !element.is_float() {
        let name = elements::name(elements::code(element));
        return Err(node.error(format!(
            "its `output_dtype`, which by default is the scale's type, is {name}, but must be a float"
        )));
    }
    let real = dequantized(node, 0, granularity)?;
    if element == Element::F32 {
        return Ok(real);
    }
    let real = real.tensor(node)?;
    node.cast(real, element).map(Value::Tensor)
}

pub(super) fn dynamic_quantize_linear(node: &mut Node) -> Result<Vec<Value>> {
    let input = node.input(0)?;
    let axes = Vec::from_iter(0..node.ty(input).shape.len());
    let [low, high] = [Reducer::Min, Reducer::Max].map(|reducer| {
        let extreme = node.reduce(input, &axes, reducer)?;
        let with_zero = node.map(&[extreme], |x| reducer.combine(&x[0], &Scalar::float(0.0)))?;
        node.reshape(with_zero, Vec::new())
    });
    let (low, high) = (low?, high?);
    let scale = node.map(&[low, high], |x| x[0].equals(&x[1]).select(&Scalar::float(1.0), (&x[1] - &x[0]) / 255))?;
    let zero_point = node.map(&[low, scale], |x| (-&x[0] / &x[1]).round_even().to(Element::U8))?;
    let stored = node.map(&[input, scale, zero_point], |x| {
        // The maximum drops a NaN, which ONNX Runtime stores as 0.
        let steps = Scalar::float(-255.0).max(&x[0] / &x[1]).round_even().clamp(-255, 255).to(Element::I32);
        (steps + (x[2].to(Element::I32) - 128)).clamp(-128, 127).to(Element::I8)
    })?;
    let [noted_scale, noted_zero_point] = [scale, zero_point].map(carry::Parameter::Computed);
    let origin = node.place().to_owned();
    if let Some(encodings) = &mut node.importer.encodings {
        encodings.push(carry::Encoding {
            stored,
            access: Access::Write,
            scale: noted_scale,
            zero_point: noted_zero_point,
            origin,
        });
    }
    Ok(vec![Value::Unsigned(stored), scale.into(), zero_point.into()])
}
