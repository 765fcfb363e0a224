//! Makes one sample of a PNG or JPEG file.

use std::io::Cursor;

use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use tinsmith_bundle::element_name;
use tinsmith_graph::TensorType;

use super::files::{describe, long_axes};
use super::format::{Format, MAX_FILE_BYTES, check_decoded};
use super::hints::Hints;
use super::npy::{Array, Values};

/// Thousandths of red, green and blue in grey, from ITU-R BT.601, as Pillow, TensorFlow and OpenCV take them.
const LUMA: [u32; 3] = [299, 587, 114];

/// Where a tensor keeps a picture's pixels.
struct Layout {
    height: usize,
    width: usize,
    channels: usize,
    is_planar: bool,
}

pub fn decode(
    bytes: &[u8],
    format: Format,
    ty: &TensorType,
    hints: Hints,
    warnings: &mut Vec<String>,
) -> Result<Array, String> {
    let mut picture = upright(bytes, format)?;
    let Layout { height, width, channels, is_planar } = Layout::of(ty, &picture)?;
    // Resizing goes through four floats for each pixel of the old width and the new height.
    check_decoded(ty.bytes()).and(check_decoded(picture.width() as usize * height * 16))?;
    if (picture.width() as usize, picture.height() as usize) != (width, height) {
        picture = picture.resize_exact(width as u32, height as u32, FilterType::Triangle);
    }
    let pixels = picture.into_rgba16();
    if pixels.pixels().any(|pixel| pixel[3] != u16::MAX) {
        warnings.push("its transparency was ignored".to_owned());
    }
    // A level is from 0 to 255, and is a whole number unless the file has 16 bits or its colours are mixed into grey.
    let level = |at: usize| {
        let positions = height * width;
        let (pixel, channel) =
            if is_planar { (at % positions, at / positions) } else { (at / channels, at % channels) };
        let colour = &pixels.as_raw()[4 * pixel..][..3];
        let grey = || colour.iter().zip(LUMA).map(|(&part, weight)| u32::from(part) * weight).sum::<u32>();
        if channels == 1 { f64::from(grey()) / 257_000.0 } else { f64::from(colour[channel]) / 257.0 }
    };
    let levels = (0..ty.element_count()).map(level);
    let between = |[low, high]: [f64; 2]| levels.clone().map(move |level| low + (high - low) * level / 255.0);
    let rounded =
        |ends| (element_name(ty.element), Values::Integers(between(ends).map(|x| x.round() as i32).collect()));

    let (dtype, values) = match (ty.element.range(), ty.scale(), hints.pixel_range) {
        (None, _, None) => {
            return Err(format!(
                "the model takes {}, so say what the pixels 0 and 255 stand for, as with --pixel-range 0,1",
                describe(ty)
            ));
        }
        (None, _, Some(ends)) | (_, Some(_), Some(ends)) => ("float64", Values::Floats(between(ends).collect())),
        (Some(stored), Some(_), None) => rounded([*stored.start() as f64, *stored.end() as f64]),
        (Some(_), None, ends) => rounded(ends.unwrap_or([0.0, 255.0])),
    };
    Ok(Array { dtype, shape: vec![1, ty.element_count()], values })
}

/// Decodes a picture, and turns it as its EXIF data says.
fn upright(bytes: &[u8], format: Format) -> Result<DynamicImage, String> {
    let (format, name) = if format == Format::Png { (ImageFormat::Png, "PNG") } else { (ImageFormat::Jpeg, "JPEG") };
    let damaged = |error| format!("this is not a whole {name} file: {error}");
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(damaged)?;
    if decoder.total_bytes() > MAX_FILE_BYTES {
        let ((width, height), limit) = (decoder.dimensions(), MAX_FILE_BYTES >> 20);
        return Err(format!("its {width} by {height} pixels decode to over the limit of {limit} MiB"));
    }
    if format == ImageFormat::Jpeg && !has_end_marker(bytes) {
        return Err("this is not a whole JPEG file: it is cut short".to_owned());
    }
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// The decoder would fill in a JPEG that is cut short. The segments before the first scan are skipped, since one may
/// hold a whole thumbnail.
fn has_end_marker(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = jpeg.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        let len = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(len..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == [0xff, 0xd9])
}

impl Layout {
    fn of(ty: &TensorType, picture: &DynamicImage) -> Result<Self, String> {
        let (rows, columns) = (picture.height() as usize, picture.width() as usize);
        let layout = |height, width, channels, is_planar| Ok(Self { height, width, channels, is_planar });
        match long_axes(&ty.shape)[..] {
            _ if ty.element_count() == 0 => Err(format!("{} holds no pixels", describe(ty))),
            [3, _, 3] => Err(format!("the colours of {} may be first or last; save the picture as .npy", describe(ty))),
            [height, width, 3] => layout(height, width, 3, false),
            [3, height, width] => layout(height, width, 3, true),
            [height, width] => layout(height, width, 1, false),
            // A flat tensor has no size to resize to.
            [pixels] if pixels == rows * columns => layout(rows, columns, 1, false),
            _ => Err(format!(
                "a picture of {columns} by {rows} pixels does not fit {}, which would need a height, a width, and 1 or \
                 3 channels",
                describe(ty)
            )),
        }
    }
}
