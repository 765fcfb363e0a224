//! Cuts a WAV file into consecutive frames.

use std::io::{Cursor, Read};

use hound::{SampleFormat, WavReader};
use tinsmith_bundle::element_name;
use tinsmith_graph::{Element, TensorType};

use super::files::{describe, long_axes};
use super::format::check_decoded;
use super::npy::{Array, Values};

/// With a coarser scale than this, a quantized tensor has too few steps from -1 to 1 to be meant for such values.
const COARSEST_SCALE: f32 = 1.0 / 16.0;

pub fn decode(bytes: &[u8], ty: &TensorType, warnings: &mut Vec<String>) -> Result<Array, String> {
    let damaged = |error| format!("this is not a whole WAV file of integers or float32: {error}");
    let essentials = essentials(bytes).ok_or(hound::Error::FormatError("no sound found"));
    let mut reader = essentials.and_then(WavReader::new).map_err(damaged)?;
    let (spec, total) = (reader.spec(), reader.len() as usize);
    let (channels, frame_len) = (usize::from(spec.channels), ty.element_count());
    let is_planar = match long_axes(&ty.shape)[..] {
        [] | [_] if channels == 1 => false,
        [last] | [_, last] if last == channels => false,
        [first, _] if first == channels => true,
        _ => {
            let plural = if channels == 1 { "" } else { "s" };
            return Err(format!("it has {channels} channel{plural} of sound, which does not fit {}", describe(ty)));
        }
    };
    if total > bytes.len() {
        return Err("the file is cut short: its header promises more sound than it holds".to_owned());
    }
    let (count, steps) = (total.checked_div(frame_len).unwrap_or(0), frame_len / channels);
    if count == 0 {
        return Err(format!("it has {} samples of sound, but one frame takes {steps}", total / channels));
    }
    check_decoded(count * ty.bytes())?;
    if total % frame_len != 0 {
        let rest = total % frame_len / channels;
        warnings.push(format!("the last {rest} samples of sound do not fill a frame of {steps}, and were left out"));
    }

    let full_scale = f64::from(spec.bits_per_sample).exp2() / 2.0;
    let levels: Result<Vec<f32>, _> = match spec.sample_format {
        SampleFormat::Float => reader.samples::<f32>().collect(),
        SampleFormat::Int => reader.samples::<i32>().map(|level| Ok((f64::from(level?) / full_scale) as f32)).collect(),
    };
    let levels = levels.map_err(damaged)?;
    let source = |at: usize| {
        let within = at % frame_len;
        if is_planar { at - within + within % steps * channels + within / steps } else { at }
    };
    let levels = (0..count * frame_len).map(|at| levels[source(at)]);

    let (dtype, values) = match (ty.element, ty.scale()) {
        (Element::I16, None | Some(1.0)) if ty.zero_point() == 0 => {
            ("int16", Values::Integers(levels.map(|level| (level * 32768.0).round() as i16).collect()))
        }
        (element, scale) if element.is_float() || scale.is_some_and(|scale| scale <= COARSEST_SCALE) => {
            ("float32", Values::Floats(levels.collect()))
        }
        (element, _) => {
            return Err(format!(
                "sound is read as values from -1 to 1 or as 16-bit PCM, and this {} tensor holds neither; scale it \
                 yourself, and save it as .npy",
                element_name(element)
            ));
        }
    };
    Ok(Array { dtype, shape: vec![count, frame_len], values })
}

/// The file with no chunks but its format and its sound, and with every bit of a sample marked as valid. `hound` misses the
/// pad byte after a chunk of odd size, and looks for valid bits at the bottom of a sample, though they are at the top.
fn essentials(bytes: &[u8]) -> Option<impl Read> {
    const EXTENSIBLE: [u8; 2] = 0xfffe_u16.to_le_bytes();
    const BITS: usize = 22;
    const VALID_BITS: usize = 26;
    let (riff, mut rest) = bytes.split_at_checked(12)?;
    let mut head = riff.to_vec();
    while !rest.starts_with(b"data") {
        let size = u32::from_le_bytes(*rest.get(4..)?.first_chunk()?) as usize;
        let chunk;
        (chunk, rest) = rest.split_at_checked(8 + size.next_multiple_of(2))?;
        if chunk.starts_with(b"fmt ") {
            let mut format = chunk.to_vec();
            if format.len() >= VALID_BITS + 2 && format[8..].starts_with(&EXTENSIBLE) {
                format.copy_within(BITS..BITS + 2, VALID_BITS);
            }
            head.extend(format);
        }
    }
    Some(Cursor::new(head).chain(rest))
}
