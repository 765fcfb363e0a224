//! Resizing images. Where each output's row and column come from is worked out at compile time.

use tinsmith_graph::Element::{F32, I16, I32, I64};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Composite, Neighbours, Resize, ValueId};

use super::window::image_shape;
use crate::compose::interpolate;
use crate::error::Result;
use crate::tflite::importer::can_copy;
use crate::tflite::node::Node;
use crate::tflite::rule::{Rule, rule};

pub(super) const RULES: &[Rule] = &[
    rule("RESIZE_BILINEAR", 2..=2, "f32 i8 u8 i16", bilinear).beyond_micro_on("i16"),
    rule("RESIZE_NEAREST_NEIGHBOR", 2..=2, "f32 i8 u8 i16", nearest),
];

/// A whole pixel, in the fixed point of an integer interpolation.
const ONE: i64 = 1 << 10;

/// The most drift that is tolerated, a sixteenth of a pixel. The runtimes round the step between pixels, and that error
/// adds up along an axis.
const MOST_DRIFT: f64 = ONE as f64 / 16.0;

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

    /// Where an output falls in the input.
    fn place(self, at: usize) -> f32 {
        (at as f32 + self.half()) * self.ratio() - self.half()
    }

    fn neighbours(self) -> Vec<Neighbours> {
        let around = |place: f32| {
            let low = (place.floor() as i32).max(0);
            Neighbours { low, high: place.ceil() as i32, share: place - low as f32 }
        };
        (0..self.to).map(|at| around(self.place(at))).collect()
    }

    /// As [`Self::neighbours`], with shares of [`ONE`].
    fn fixed_neighbours(self) -> impl ExactSizeIterator<Item = [i32; 3]> {
        let [span, steps] = self.spans().map(|len| len as i64);
        let step = (ONE * span + steps / 2) / steps;
        let drifts = (step as f64 - (ONE * span) as f64 / steps as f64).abs() * self.to as f64 > MOST_DRIFT;
        (0..self.to).map(move |at| {
            let place = match drifts {
                true => (self.place(at) * ONE as f32).round() as i64,
                false => at as i64 * step + if self.centres_pixels { step / 2 - ONE / 2 } else { 0 },
            };
            let low = (place / ONE).max(0);
            [low, (place + ONE - 1) / ONE, place - ONE * low].map(|field| field as i32)
        })
    }
}

/// The input, and how the rows and the columns change.
fn stretches(node: &mut Node) -> Result<(ValueId, [Stretch; 2])> {
    let (input, ty) = node.operand(0)?;
    let [batch, _, _, channels] = image_shape(node, &ty.shape)?;
    let shape = image_shape(node, &node.shape_from(1, |size| [&[batch], &size[..], &[channels]].concat())?)?;
    let (aligns_corners, centres_pixels) =
        (node.flag_attribute("align_corners")?, node.flag_attribute("half_pixel_centers")?);
    node.spend((shape[1] + shape[2]) * 64)?;
    let stretch = |axis: usize| Stretch { from: ty.shape[axis], to: shape[axis], aligns_corners, centres_pixels };
    Ok((input, [1, 2].map(stretch)))
}

fn nearest(node: &mut Node) -> Result<ValueId> {
    let (input, stretches) = stretches(node)?;
    let sources = stretches.map(|stretch| {
        let position = |at: usize| (at as f32 + stretch.half()) * stretch.ratio();
        let nearest = |at| if stretch.aligns_corners { position(at).round() } else { position(at).floor() } as i32;
        Vec::from_iter((0..stretch.to).map(nearest))
    });
    node.composite(Composite::Resize(Resize::Nearest((1..).zip(sources).collect())), &[input])
}

/// Int8 and int16 are interpolated with weights of 10 fractional bits, and uint8 in float32.
fn bilinear(node: &mut Node) -> Result<ValueId> {
    let (input, stretches) = stretches(node)?;
    if stretches[0].aligns_corners && stretches[0].centres_pixels {
        return Err(node.contradiction("half_pixel_centers", true, "`align_corners`"));
    }
    let source = node.source(input);
    if !can_copy(&source.ty, &node.result) {
        return node.in_floats(bilinear);
    }
    let result = source.ty.with_shape([source.ty.shape[0], stretches[0].to, stretches[1].to, source.ty.shape[3]]);
    if result.element == F32 {
        return node.composite(Composite::Resize(Resize::Bilinear(stretches.map(Stretch::neighbours))), &[input]);
    }
    if node.is_unsigned()? {
        let [rows, columns] = stretches.map(|stretch| node.neighbour_table(&stretch.neighbours()));
        let tables = [rows?, columns?];
        return node.formula(&result, |at| {
            let sum = interpolate(&tables, &Scalar::float(1.0), at, |from| source.read(from).to(F32) + 128);
            ((sum + 0.5).to(I32) - 128).to(result.element)
        });
    }
    let [rows, columns] = stretches.map(|stretch| node.fixed_neighbour_table(stretch.fixed_neighbours()));
    let (tables, wide) = ([rows?, columns?], if result.element == I16 { I64 } else { I32 });
    node.formula(&result, |at| {
        let sum = interpolate(&tables, &Scalar::int(ONE), at, |from| source.read(from).to(wide));
        if wide == I64 { (&sum + (1 << 19) + (&sum >> 63)) >> 20 } else { sum.rounding_shift(20) }.to(result.element)
    })
}
