//! Resampling. Where each output falls, and the weights of its neighbours, are worked out at compile time.

use tinsmith_graph::{Composite, Element, Resize, ValueId};

use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::quantized;
use crate::onnx::value::Value;

/// How one axis changes.
#[derive(Clone, Copy)]
struct Stretch {
    axis: usize,
    from: usize,
    to: usize,
    scale: f64,
    /// The region of interest: the start and the end of the part of the input to take, as fractions of the axis.
    region: [f64; 2],
}

/// Maps an output's index to a real coordinate on the input's axis.
type Transform = fn(&Stretch, f64) -> f64;

impl Stretch {
    fn half_pixel(&self, at: f64) -> f64 {
        (at + 0.5) / self.scale - 0.5
    }

    fn asymmetric(&self, at: f64) -> f64 {
        at / self.scale
    }

    fn corners(&self, at: f64) -> f64 {
        at * (self.from - 1) as f64 / (self.to - 1).max(1) as f64
    }

    fn crop(&self, at: f64) -> f64 {
        let ([start, end], last) = (self.region, (self.from - 1) as f64);
        start * last + (end - start) * if self.to == 1 { last / 2.0 } else { self.corners(at) }
    }
}

/// The coordinate transform, and whether it crops. If it does, a coordinate outside the input takes the extrapolation
/// value.
fn transform(node: &Node) -> Result<(Transform, bool)> {
    let transforms: [(_, Transform); 6] = [
        ("half_pixel", Stretch::half_pixel),
        ("half_pixel_symmetric", |s, at| s.half_pixel(at) + (s.from as f64 - s.to as f64 / s.scale) / 2.0),
        ("pytorch_half_pixel", |s, at| if s.to == 1 { 0.0 } else { s.half_pixel(at) }),
        ("tf_half_pixel_for_nn", |s, at| s.half_pixel(at) + 0.5),
        ("align_corners", Stretch::corners),
        ("asymmetric", Stretch::asymmetric),
    ];
    if node.opset() < 11 {
        return Ok((Stretch::asymmetric, false));
    }
    let choices = transforms.into_iter().map(|(name, transform)| (name, (transform, false)));
    node.choice(
        "coordinate_transformation_mode",
        choices.chain([("tf_crop_and_resize", (Stretch::crop as Transform, true))]),
    )
}

/// A [`Stretch`] for each axis that changes.
fn stretches(node: &mut Node, crops: bool) -> Result<Vec<Stretch>> {
    let shape = node.input_type(0)?.shape;
    let axes = node
        .ints("axes")
        .map_or_else(|| Ok((0..shape.len()).collect()), |axes| node.distinct_axes(&axes, shape.len()))?;
    let count = axes.len();
    let region =
        if crops && node.has(1) { node.known_floats(1)? } else { [vec![0.0; count], vec![1.0; count]].concat() };
    let has_sizes = node.has(3);
    if has_sizes && node.has(2) {
        return Err(node.error("it has both `scales` and `sizes`, but must have only one of them"));
    }
    let given = match node.attribute("scales") {
        Some(attribute) => attribute.floats.iter().copied().map(f64::from).collect(),
        None => node.known_floats(if has_sizes {
            3
        } else if node.opset() < 11 {
            1
        } else {
            2
        })?,
    };
    if given.len() != count || region.len() != 2 * count || !given.iter().all(|&number| number > 0.0) {
        return Err(node.error(format!("the scales or sizes are {given:?}, but must be {count} numbers above 0")));
    }
    let ratios = || axes.iter().zip(&given).map(|(&axis, &size)| size / shape[axis] as f64);
    let policies =
        [("stretch", None), ("not_larger", ratios().reduce(f64::min)), ("not_smaller", ratios().reduce(f64::max))];
    let common = node.choice("keep_aspect_ratio_policy", policies)?;
    if common.is_some() && !has_sizes {
        return Err(node.contradiction("keep_aspect_ratio_policy", "not `stretch`", "the use of `scales`"));
    }

    let mut stretches = Vec::new();
    for (at, (&axis, ratio)) in axes.iter().zip(ratios()).enumerate() {
        let (from, region) = (shape[axis], [region[at], region[count + at]]);
        let (scale, to) = match (has_sizes, common) {
            (false, _) => (given[at], (from as f32 * given[at] as f32) as i64),
            (true, None) => (ratio, given[at] as i64),
            (true, Some(scale)) => (scale, (scale * from as f64).round() as i64),
        };
        let to = node.at_least(1, "a size of the result", to)?;
        if (to, scale, region) != (from, 1.0, [0.0, 1.0]) {
            stretches.push(Stretch { axis, from, to, scale, region });
        }
    }
    Ok(stretches)
}

type Round = fn(f32) -> f32;

fn rounding(node: &Node) -> Result<Round> {
    let roundings: [(_, Round); 4] = [
        ("round_prefer_floor", |x| (x - 0.5).ceil()),
        ("round_prefer_ceil", |x| (x + 0.5).floor()),
        ("floor", f32::floor),
        ("ceil", f32::ceil),
    ];
    node.choice("nearest_mode", roundings)
}

fn nearest(node: &mut Node, input: ValueId, places: &[(Stretch, Vec<f64>)], chosen: Round) -> Result<ValueId> {
    let mut axes = Vec::new();
    for (stretch, places) in places {
        let round = match node.opset() {
            11.. => chosen,
            _ if stretch.scale < 1.0 => f32::ceil,
            _ => f32::floor,
        };
        // Scales are float32, so a coordinate that should be whole or a half is only exact after rounding to float32.
        let index = |&place: &f64| (round(place as f32) as i32).clamp(0, stretch.from as i32 - 1);
        axes.push((stretch.axis, places.iter().map(index).collect()));
    }
    node.composite(Composite::Resize(Resize::Nearest(axes)), &[input])
}

/// Interpolates along one axis. `reach` is the filter's radius: 1 for linear and 2 for cubic.
fn interpolate(node: &mut Node, input: ValueId, stretch: &Stretch, places: &[f64], reach: f64) -> Result<ValueId> {
    let (a, excludes_outside) = (f64::from(node.float("cubic_coeff_a", -0.75)), node.flag("exclude_outside", false));
    let filter = |x: f64| match x {
        _ if x >= reach => 0.0,
        _ if reach == 1.0 => 1.0 - x,
        ..=1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        _ => (((x - 5.0) * x + 8.0) * x - 4.0) * a,
    };
    let squeeze = if node.flag("antialias", false) { stretch.scale.min(1.0) } else { 1.0 };
    let half = (reach / squeeze).ceil();
    let taps = 2 * half as usize;
    node.spend(taps.saturating_mul(places.len()).saturating_mul(8))?;

    let (mut firsts, mut weights) = (Vec::new(), Vec::new());
    for place in places {
        let first = place.floor() + 1.0 - half;
        let is_excluded = |at: f64| excludes_outside && !(0.0..stretch.from as f64).contains(&at);
        let own = (0..taps)
            .map(|tap| first + tap as f64)
            .map(|at| if is_excluded(at) { 0.0 } else { filter((at - place).abs() * squeeze) });
        let total: f64 = own.clone().sum();
        weights.extend(own.map(|weight| (weight / total) as f32));
        firsts.push(first as i32);
    }
    node.composite(Composite::Resize(Resize::Filter { axis: stretch.axis, firsts, weights }), &[input])
}

/// Puts the extrapolation value wherever an output's place on this axis is outside the input.
fn extrapolate(node: &mut Node, input: ValueId, stretch: &Stretch, places: &[f64]) -> Result<ValueId> {
    let inside = node.integers(
        Element::Bool,
        places.iter().map(|&place| (0.0..=(stretch.from - 1) as f32).contains(&(place as f32))),
    )?;
    let ([source, inside], outside) =
        ([input, inside].map(|id| node.source(id)), node.float("extrapolation_value", 0.0));
    node.formula(&source.ty, |at| inside.read(&at[..=stretch.axis]).select(&source.read(at), outside))
}

pub(super) fn resize(node: &mut Node) -> Result<Value> {
    let reach =
        node.choice("mode", [("nearest", None), ("linear", Some(1.0)), ("bilinear", Some(1.0)), ("cubic", Some(2.0))])?;
    let ((transform, crops), value, _) = (transform(node)?, node.value(0)?, node.input(0)?);
    // These affect only some modes, and only an axis that changes. Each is read where it matters.
    node.attributes
        .ignore(|name| matches!(name, "antialias" | "cubic_coeff_a" | "exclude_outside" | "extrapolation_value"));
    let (round, mut places) = (rounding(node)?, Vec::new());
    for stretch in stretches(node, crops)? {
        node.spend(stretch.to * size_of::<f64>())?;
        places.push((stretch, Vec::from_iter((0..stretch.to).map(|at| transform(&stretch, at as f64)))));
    }
    if let Some((stored, _)) = quantized::as_int8(node, &value).filter(|_| reach.is_none() && !crops) {
        let resized = nearest(node, stored, &places, round)?;
        return Ok(value.moved_to(node, resized.into()));
    }
    let mut result = node.input(0)?;
    let element = node.ty(result).element;
    match reach {
        None => result = nearest(node, result, &places, round)?,
        Some(reach) => {
            for (stretch, places) in &places {
                result = interpolate(node, result, stretch, places, reach)?;
            }
        }
    }
    if node.ty(result).element != element {
        result = node.map(&[result], |x| x[0].round_even().to(element))?;
    }
    for (stretch, places) in places.iter().filter(|_| crops) {
        result = extrapolate(node, result, stretch, places)?;
    }
    Ok(result.into())
}
