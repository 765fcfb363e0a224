//! Constants, and operators that read or change only a shape.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, Tensor, TensorType};

use crate::error::Result;
use crate::onnx::constants::{self, Constant};
use crate::onnx::node::Node;
use crate::onnx::quantized::shortcuts;
use crate::onnx::schema;
use crate::onnx::value::Value;

fn integers(node: &mut Node, shape: &[usize], numbers: impl IntoIterator<Item = i64>) -> Result<Value> {
    Value::constant(node, Tensor::from_integers(TensorType::plain(Element::I64, shape), numbers))
}

pub(super) fn constant(node: &mut Node) -> Result<Value> {
    let mut given = schema::definitions("Constant").filter_map(|definition| node.attribute(definition.name));
    let given = match (given.next(), given.next()) {
        (Some(first), Some(second)) => {
            return Err(node.contradiction(&second.name, "given", format!("`{}`", first.name)));
        }
        (Some(only), None) => only,
        (None, _) => node.required("value")?,
    };
    let floats = |shape: &[usize], numbers: &[f32]| {
        Tensor::from_floats(TensorType::plain(Element::F32, shape), numbers.iter().copied())
    };
    let stored = match (given.name.as_str(), &given.tensor, &given.sparse_tensor) {
        (_, Some(stored), _) => constants::dense(stored, node.importer.folder),
        (_, _, Some(stored)) => constants::sparse(stored, node.importer.folder),
        ("value_float", ..) => return Value::constant(node, floats(&[], &[given.float])),
        ("value_floats", ..) => return Value::constant(node, floats(&[given.floats.len()], &given.floats)),
        ("value_int", ..) => return integers(node, &[], [given.integer]),
        ("value_ints", ..) => return integers(node, &[given.integers.len()], given.integers.iter().copied()),
        (name, ..) => Err(format!("the attribute `{name}` is not supported; a constant must hold numbers")),
    };
    stored.map_err(|problem| node.error(problem))?.into_value(node)
}

pub(super) fn constant_of_shape(node: &mut Node) -> Result<Value> {
    let Constant { tensor: filler, is_float64 } = match node
        .attribute("value")
        .and_then(|given| given.tensor.as_deref())
    {
        Some(stored) => constants::dense(stored, node.importer.folder).map_err(|problem| node.error(problem))?,
        None => Constant { tensor: Tensor::from_floats(TensorType::plain(Element::F32, []), [0.0]), is_float64: false },
    };
    let sizes = node.known_integers(0)?;
    let ty = node.checked_type(filler.ty.element, &sizes)?;
    match filler.ty.element_count() {
        1 => Constant { tensor: Tensor { data: filler.data.repeat(ty.element_count()).into(), ty }, is_float64 }
            .into_value(node),
        count => Err(node.error(format!("`value` has {count} elements, but must have one"))),
    }
}

pub(super) fn range(node: &mut Node) -> Result<Value> {
    let element = node.input_type(0)?.element;
    let computed = if element.is_float() { Element::F32 } else { element };
    if computed == element {
        node.attributes.ignore(|name| name == "stash_type");
    } else {
        node.refuse_other_stash_type()?;
    }
    let [start, limit, delta] = [0, 1, 2].map(|index| node.known_integer(index).map(i128::from));
    let (span, step) = (limit? - start?, delta?);
    let count = if element.is_float() {
        let [start, limit, delta] = [0, 1, 2].map(|index| node.known_floats(index).map(|numbers| numbers[0]));
        let (span, delta) = (limit? - start?, delta?);
        (delta != 0.0).then(|| (span / delta).ceil() as i128)
    } else {
        (span + step - step.signum()).checked_div(step)
    };
    let count = count.ok_or_else(|| node.error("the step is 0"))?.clamp(0, i64::MAX.into());
    let ty = node.checked_type(element, &[count as i64])?;
    let [start, delta] = [node.scalar(0)?, node.scalar(2)?].map(|number| number.unwrap_or(Scalar::int(0)).to(computed));
    Value::unless_empty(&ty, || node.formula(&ty, |at| (start + at[0].to(computed) * delta).to(element)))
}

pub(super) fn shape(node: &mut Node) -> Result<Value> {
    let shape = node.input_type(0)?.shape;
    let rank = shape.len() as i64;
    let [start, end] = [node.int("start", 0), node.int("end", rank)];
    let [start, end] = [start, end].map(|axis| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize);
    let sizes = &shape[start..end.max(start)];
    integers(node, &[sizes.len()], sizes.iter().map(|&size| size as i64))
}

pub(super) fn size(node: &mut Node) -> Result<Value> {
    let count = node.input_type(0)?.element_count();
    integers(node, &[], [count as i64])
}

/// The first operand under another shape.
fn reshaped(node: &mut Node, shape: Vec<usize>) -> Result<Value> {
    let ty = node.input_type(0)?.with_shape(shape);
    if !node.has(0) && ty.shape.contains(&0) {
        return Ok(Value::Empty(ty));
    }
    let input = node.input(0)?;
    let result = node.reshape(input, ty.shape.clone())?;
    shortcuts::commute(node, result, move |composer, stored| composer.reshape(stored, ty.shape.clone()))?;
    Ok(result.into())
}

pub(super) fn reshape(node: &mut Node) -> Result<Value> {
    let ty = node.input_type(0)?;
    let given = node.list("shape", 1)?.ok_or_else(|| node.error("the shape is missing"))?;
    let misfit = || node.error(format!("shape {:?} cannot become {given:?}", ty.shape));
    let allows_zero = node.flag("allowzero", false);
    if given.iter().filter(|&&size| size == -1).count() > 1 {
        return Err(misfit());
    }
    let size = |(axis, &size): (usize, &i64)| match size {
        0 if !allows_zero => ty.shape.get(axis).map(|&len| len as i64),
        size => Some(if size == -1 { 1 } else { size }),
    };
    let sizes: Vec<i64> = given.iter().enumerate().map(size).collect::<Option<_>>().ok_or_else(misfit)?;
    let mut result = node.checked_type(ty.element, &sizes)?;
    if let Some(open) = given.iter().position(|&size| size == -1) {
        result.shape[open] = ty.element_count().checked_div(result.element_count()).ok_or_else(misfit)?;
    }
    if result.element_count() != ty.element_count() {
        return Err(misfit());
    }
    reshaped(node, result.shape)
}

pub(super) fn flatten(node: &mut Node) -> Result<Value> {
    let shape = node.input_type(0)?.shape;
    let rank = shape.len();
    let (outer, inner) =
        shape.split_at(if node.int("axis", 1) == rank as i64 { rank } else { node.own_axis(1, rank)? });
    reshaped(node, vec![outer.iter().product(), inner.iter().product()])
}

pub(super) fn squeeze(node: &mut Node) -> Result<Value> {
    let shape = node.input_type(0)?.shape;
    let axes = match node.list("axes", 1)?.filter(|given| !given.is_empty()) {
        Some(given) => node.distinct_axes(&given, shape.len())?,
        None => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
    };
    if axes.iter().any(|&axis| shape[axis] != 1) {
        return Err(node.error(format!("axes {axes:?} of shape {shape:?} must have size 1")));
    }
    reshaped(node, (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect())
}

pub(super) fn unsqueeze(node: &mut Node) -> Result<Value> {
    let mut shape = node.input_type(0)?.shape;
    let given = node.list("axes", 1)?.ok_or_else(|| node.error("the axes are missing"))?;
    let mut axes = node.distinct_axes(&given, shape.len() + given.len())?;
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    reshaped(node, shape)
}
