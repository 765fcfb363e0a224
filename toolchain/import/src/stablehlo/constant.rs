//! The contents of `dense<..>`.

use tinsmith_graph::{Element, Tensor, TensorType};

use super::node::Node;
use super::syntax::Attribute;
use crate::attributes::Refusal;
use crate::error::Result;

/// Each part of a constant. A splat, whose elements are all equal, is returned as a scalar.
pub(super) fn parts(node: &Node) -> Result<Vec<Tensor>> {
    let Attribute::Dense(contents, written) = node.required("value")? else {
        return Err(
            node.error("its value must be written out as `dense<..>`. Print the module with no constant elided")
        );
    };
    if written != node.result()? {
        return Err(node.error(Refusal::contradiction("value", written, format_args!("its type {}", node.result()?))));
    }
    let types = written.parts();
    let Some(ty) = types.first() else { return Ok(Vec::new()) };
    let words = match &**contents {
        Attribute::String(text) => from_hex(text, ty).ok_or_else(|| node.error("its string is not hexadecimal"))?,
        listed => {
            let word = |text| {
                word(text, ty.element).ok_or_else(|| node.error(format!("`{text}` is not a number of {}", ty.element)))
            };
            listed.words().unwrap_or_default().into_iter().map(word).collect::<Result<_>>()?
        }
    };
    let is_splat = words.len() == types.len();
    node.ensure(is_splat || words.len() == ty.element_count() * types.len(), &format!("{} numbers", words.len()))?;
    let ty = if is_splat { ty.with_shape([]) } else { ty.clone() };
    let part = |index| Tensor::from_integers(ty.clone(), words.iter().copied().skip(index).step_by(types.len()));
    Ok((0..types.len()).map(part).collect())
}

fn word(text: &str, element: Element) -> Option<i64> {
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().map(u64::cast_signed);
    }
    match element.range() {
        None => Tensor::from_floats(TensorType::plain(element, []), [text.parse().ok()?]).words().next(),
        Some(_) if element == Element::U64 => text.parse().ok().map(u64::cast_signed),
        Some(range) => {
            text.parse().or(text.parse::<bool>().map(i64::from)).ok().filter(|number| range.contains(number))
        }
    }
}

fn from_hex(text: &str, ty: &TensorType) -> Option<Vec<i64>> {
    let data = text.strip_prefix("0x")?.as_bytes().chunks(2).map(hex_byte).collect::<Option<Vec<u8>>>()?;
    if ty.element != Element::Bool {
        return Some(Tensor { ty: ty.clone(), data: data.into() }.words().collect());
    }
    // Some versions of MLIR give a boolean a byte, and others a bit.
    let count = ty.element_count();
    Some(if data.len() == count.div_ceil(8) {
        (0..count).map(|at| i64::from(data[at / 8] >> (at % 8) & 1)).collect()
    } else {
        data.iter().map(|&byte| i64::from(byte != 0)).collect()
    })
}

fn hex_byte(digits: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// The bytes that a string's escapes stand for.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let Some((&first, after)) = rest.split_first() {
        let coded = after.get(..2).and_then(hex_byte);
        let (byte, len) = match (first, after.first(), coded) {
            (b'\\', _, Some(coded)) => (coded, 3),
            (b'\\', Some(b'n'), _) => (b'\n', 2),
            (b'\\', Some(b't'), _) => (b'\t', 2),
            (b'\\', Some(&other), _) => (other, 2),
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
    bytes
}
