//! Turns an array's numbers into a tensor's elements.

use tinsmith_bundle::element_name;
use tinsmith_graph::{Element, Tensor, TensorType};

use super::npy::{Array, Values};

/// Returns the elements as the input stores them, and perhaps a warning.
pub fn encode(array: &Array, ty: &TensorType, role: &str) -> Result<(Vec<u8>, Option<String>), String> {
    let (found, wanted) = (array.dtype, element_name(ty.element));
    let Some(range) = ty.element.range() else {
        let reals = match &array.values {
            Values::Integers(values) => Tensor::from_floats(ty.clone(), values.iter().map(|value| value as f32)),
            Values::Floats(values) => Tensor::from_floats(ty.clone(), values.iter().map(|value| value as f32)),
        };
        return Ok((reals.data.to_vec(), None));
    };
    let (min, max) = (i128::from(*range.start()), i128::from(*range.end()));

    match (&array.values, ty.scale()) {
        (Values::Floats(values), Some(scale)) => {
            if let Some(index) = values.iter().position(f64::is_nan) {
                return Err(format!("element {index} is NaN, which cannot be quantized"));
            }
            let zero_point = i128::from(ty.zero_point());
            let steps =
                || values.iter().map(|value| ((value as f32 / scale).round() as i128).saturating_add(zero_point));
            // The top of a range such as 0 to 1 often lies one step outside, which is no sign of a mistake.
            let outside = steps().filter(|step| !(min - 1..=max + 1).contains(step)).count();
            let [low, high] = [min, max].map(|step| (step - zero_point) as f32 * scale);
            let warning = format!("{outside} of the values were clamped to the {role}'s range, {low} to {high}");
            Ok((store(steps().map(|step| step.clamp(min, max)), ty.element), (outside > 0).then_some(warning)))
        }
        // They might be stored integers or real values, and a wrong guess would give a wrong answer.
        (Values::Integers(_), Some(_)) if found != wanted => Err(format!(
            "the elements are {found}, but the model's {role} is quantized {wanted}; \
             save real values as float32 to have them quantized, or quantized values as {wanted}"
        )),
        (Values::Integers(values), _) => {
            match values.iter().enumerate().find(|(_, value)| !(min..=max).contains(value)) {
                Some((index, value)) => Err(format!("element {index} is {value}, which is outside {wanted}")),
                None => Ok((store(values.iter(), ty.element), None)),
            }
        }
        (Values::Floats(_), None) => Err(format!("the elements are {found}, but the model's {role} takes {wanted}")),
    }
}

fn store(values: impl Iterator<Item = i128>, element: Element) -> Vec<u8> {
    values.flat_map(|value| value.to_le_bytes().into_iter().take(element.bytes())).collect()
}

#[cfg(test)]
mod tests {
    use tinsmith_graph::Quantization;

    use super::*;

    #[test]
    fn floats_round_away_from_zero_and_saturate() {
        let quantization = Some(Quantization::PerTensor { scale: 0.5, zero_point: -3 });
        let ty = TensorType { element: Element::I8, shape: vec![5], quantization };
        let values = Values::Floats([0.25, -0.25, 0.2, f64::INFINITY, -100.0].into_iter().collect());
        let (bytes, warning) = encode(&Array { dtype: "float64", shape: vec![5], values }, &ty, "input").unwrap();
        assert_eq!(bytes, [-2, -4, -3, 127, -128].map(i8::cast_unsigned));
        assert_eq!(warning.unwrap(), "2 of the values were clamped to the input's range, -62.5 to 65");
    }

    #[test]
    fn plain_integers_must_fit() {
        let ty = TensorType { element: Element::I16, shape: vec![2], quantization: None };
        let array = |values: Vec<i64>| Array {
            dtype: "int64",
            shape: vec![2],
            values: Values::Integers(values.into_iter().collect()),
        };
        assert_eq!(encode(&array(vec![-2, 256]), &ty, "input").unwrap().0, [0xfe, 0xff, 0, 1]);
        assert_eq!(
            encode(&array(vec![0, 40000]), &ty, "input").unwrap_err(),
            "element 1 is 40000, which is outside int16"
        );
    }
}
