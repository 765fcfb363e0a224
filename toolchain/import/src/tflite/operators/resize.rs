//! Resizing images. Where each output's row and column come from is worked out at compile time.

use tinsmith_graph::Element::{F32, I16, I32, I64};
use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{TensorType, ValueId};

use super::window::image_shape;
use crate::error::Result;
use crate::tflite::importer::can_copy;
use crate::tflite::node::Node;
use crate::tflite::rule::{Rule, rule};

pub(super) const RULES: &[Rule] = &[
    rule("RESIZE_BILINEAR", 2..=2, "f32 i8 u8 i16", bilinear).beyond_micro_on("i16"),
    rule("RESIZE_NEAREST_NEIGHBOR", 2..=2, "f32 i8 u8 i16", nearest),
];

/// How one axis changes.
#[derive(Clone, Copy)]
struct Stretch {
    from: usize,
    to: usize,
    aligns_corners: bool,
    centres_pixels: bool,
}

impl Stretch {
    /// The lengths of the input and of the output whose ratio is the scale. With aligned corners, each is one pixel
    /// shorter.
    fn spans(self) -> [usize; 2] {
        [self.from, self.to].map(|len| len - usize::from(self.aligns_corners && self.to > 1))
    }

    fn ratio(self) -> f32 {
        self.spans()[0] as f32 / self.spans()[1] as f32
    }

    fn half(self) -> f32 {
        if self.centres_pixels { 0.5 } else { 0.0 }
    }
}

/// The input, the result's type in the input's quantization, and how the rows and the columns change.
fn stretches(node: &mut Node) -> Result<(Source, TensorType, [Stretch; 2])> {
    let (input, ty) = node.operand(0)?;
    let [batch, _, _, channels] = image_shape(node, &ty.shape)?;
    let shape = image_shape(node, &node.shape_from(1, |size| [&[batch], &size[..], &[channels]].concat())?)?;
    let (aligns_corners, centres_pixels) =
        (node.flag_attribute("align_corners")?, node.flag_attribute("half_pixel_centers")?);
    node.spend((shape[1] + shape[2]) * 64)?;
    let stretch = |axis: usize| Stretch { from: ty.shape[axis], to: shape[axis], aligns_corners, centres_pixels };
    Ok((node.source(input), ty.with_shape([batch, shape[1], shape[2], channels]), [1, 2].map(stretch)))
}

fn nearest(node: &mut Node) -> Result<ValueId> {
    let (input, result, stretches) = stretches(node)?;
    let mut tables = Vec::new();
    for stretch in stretches {
        let position = |at: usize| (at as f32 + stretch.half()) * stretch.ratio();
        let nearest = |at| if stretch.aligns_corners { position(at).round() } else { position(at).floor() } as i32;
        let table = node.composer.integers(I32, (0..stretch.to).map(nearest))?;
        tables.push(node.source(table));
    }
    node.formula(&result, |at| {
        input.read(&[at[0].clone(), tables[0].read(&at[1..2]), tables[1].read(&at[2..3]), at[3].clone()])
    })
}

/// Int8 and int16 are interpolated with weights of 10 fractional bits, and uint8 in float32.
fn bilinear(node: &mut Node) -> Result<ValueId> {
    const ONE: i64 = 1 << 10;
    /// The most drift that is tolerated, a sixteenth of a pixel. The runtimes round the step between pixels, and that
    /// error adds up along an axis.
    const MOST_DRIFT: f64 = ONE as f64 / 16.0;
    let (input, result, stretches) = stretches(node)?;
    if stretches[0].aligns_corners && stretches[0].centres_pixels {
        return Err(node.contradiction("half_pixel_centers", true, "`align_corners`"));
    }
    if !can_copy(&result, &node.result) {
        return node.in_floats(bilinear);
    }
    let (is_unsigned, mut tables) = (node.is_unsigned()?, Vec::new());
    let is_fixed = result.element != F32 && !is_unsigned;
    for stretch in stretches {
        let [span, steps] = stretch.spans().map(|len| len as i64);
        let step = (ONE * span + steps / 2) / steps;
        let drifts = (step as f64 - (ONE * span) as f64 / steps as f64).abs() * stretch.to as f64 > MOST_DRIFT;
        let neighbours = |at: usize| {
            let real = (at as f32 + stretch.half()) * stretch.ratio() - stretch.half();
            let fixed = match drifts {
                true => (real * ONE as f32).round() as i64,
                false => at as i64 * step + if stretch.centres_pixels { step / 2 - ONE / 2 } else { 0 },
            };
            let low = if is_fixed { fixed / ONE } else { real.floor() as i64 }.max(0);
            let high = if is_fixed { (fixed + ONE - 1) / ONE } else { real.ceil() as i64 };
            [low, high, if is_fixed { fixed - ONE * low } else { (real - low as f32).to_bits().into() }]
        };
        let table = node.composer.integers(I32, (0..stretch.to).flat_map(neighbours))?;
        let table = node.reshape(table, vec![stretch.to, 3])?;
        tables.push(node.source(table));
    }
    node.formula(&result, |at| {
        // Each axis has two neighbours, each with its weight.
        let [rows, columns] = [0, 1].map(|axis| {
            let [low, high, share] =
                [0, 1, 2].map(|field| tables[axis].read(&[at[axis + 1].clone(), Scalar::int(field)]));
            let (whole, share) =
                if is_fixed { (Scalar::int(ONE), share) } else { (Scalar::float(1.0), share.bits_as(F32)) };
            [(low, whole - &share), (high, share)]
        });
        let corners = columns.iter().flat_map(|column| rows.iter().map(move |row| (row, column)));
        let terms = corners.map(|(row, column)| {
            let sum = if result.element == I16 { I64 } else { row.1.element() };
            let stored = input.read(&[at[0].clone(), row.0.clone(), column.0.clone(), at[3].clone()]).to(sum);
            (if is_unsigned { stored + 128 } else { stored }) * row.1.to(sum) * column.1.to(sum)
        });
        let sum = terms.reduce(|sum, term| sum + term).expect("there are four");
        match () {
            () if result.element == I16 => (&sum + (1 << 19) + (&sum >> 63)) >> 20,
            () if is_fixed => sum.rounding_shift(20),
            () if is_unsigned => (sum + 0.5).to(I32) - 128,
            () => sum,
        }
        .to(result.element)
    })
}
