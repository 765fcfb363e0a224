//! Reads the numbers of a CSV or TSV file, and arranges them into samples.

mod numbers;
mod rows;

use tinsmith_bundle::element_name;
use tinsmith_graph::TensorType;

pub use self::rows::Table;
use super::files::{describe, long_axes};
use super::format::check_decoded;
use super::hints::{Hints, WholeNumbers};
use super::npy::{Array, Values};

/// A float64 holds every whole number below this.
const EXACT: f64 = (1_u64 << 53) as f64;

pub fn decode(bytes: &[u8], ty: &TensorType, hints: Hints, warnings: &mut Vec<String>) -> Result<Array, String> {
    let table = Table::read(bytes, &|table| window_order(table, ty).map(drop))?;
    let (order, len, width) = (window_order(&table, ty)?, ty.element_count(), table.width);
    let count = table.values.len() / len;
    check_decoded(count * ty.bytes())?;
    let source = |at: usize| {
        let (within, lines) = (at % len, len / width);
        if order == Order::Transposed { at - within + within % lines * width + within / lines } else { at }
    };
    let values = (0..table.values.len()).map(|at| table.values[source(at)]);
    let (dtype, values) = if holds_integers(&table.values, ty, hints)? {
        (element_name(ty.element), Values::Integers(values.map(|value| value as i64).collect()))
    } else {
        ("float64", Values::Floats(values.collect()))
    };
    warnings.extend(table.warning);
    Ok(Array { dtype, shape: vec![count, len], values })
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    AsWritten,
    /// Each column is a channel, and the tensor has its channels first.
    Transposed,
}

/// Says how the lines make whole samples, or why they do not.
fn window_order(table: &Table, ty: &TensorType) -> Result<Order, String> {
    let (axes, len, width) = (long_axes(&ty.shape), ty.element_count(), table.width);
    let is_row = (0..axes.len().max(1)).any(|axis| axes[axis..].iter().product::<usize>() == width);
    let is_flat = axes.len() == 1;
    let order = match axes[..] {
        _ if len == 0 => return Err(format!("{} holds no numbers", describe(ty))),
        _ if is_row || (is_flat && width == 1) => Order::AsWritten,
        [channels, _] if channels == width => Order::Transposed,
        // Where the shape does not give the length of a line, only one whole sample shows that the lines are meant so.
        _ if (is_flat || width == 1) && table.values.len() == len => Order::AsWritten,
        _ => {
            let row = axes.last().filter(|_| !is_flat).map(|last| format!(", or {last} for a row of one"));
            let advice = if width > len || axes.contains(&(width - 1)) { "; remove any times or labels" } else { "" };
            return Err(format!(
                "a line has {width} numbers{}, but {} takes {len} for a sample{}{advice}",
                table.columns(),
                describe(ty),
                row.unwrap_or_default()
            ));
        }
    };
    if table.values.len().is_multiple_of(len) {
        return Ok(order);
    }
    let (found, lines) = (table.values.len() / width, len / width);
    Err(format!("it has {found} lines of numbers, but each sample of {} takes {lines}", describe(ty)))
}

/// Whether the numbers are the tensor's own integers, and not real values. A table has no type that would say.
fn holds_integers(values: &[f64], ty: &TensorType, hints: Hints) -> Result<bool, String> {
    let Some(range) = ty.element.range() else { return Ok(false) };
    let name = element_name(ty.element);
    let fraction = values.iter().find(|value| value.fract() != 0.0 || value.abs() >= EXACT);
    match (ty.scale(), hints.whole_numbers, fraction) {
        (None, _, Some(value)) | (_, Some(WholeNumbers::Stored), Some(value)) => {
            Err(format!("it holds {value}, but {name} takes whole numbers, and a table holds those only below 2^53"))
        }
        (None, ..) | (_, Some(WholeNumbers::Stored), _) => Ok(true),
        (Some(scale), None, None) if values.iter().all(|&value| range.contains(&(value as i64))) => {
            let means_itself = |&value: &f64| (value / f64::from(scale)).round() + f64::from(ty.zero_point()) == value;
            if values.iter().all(means_itself) {
                return Ok(true);
            }
            Err(format!(
                "all its numbers are whole, so they may be real values or already quantized {name}; say which with \
                 --whole-numbers real or --whole-numbers stored"
            ))
        }
        _ => Ok(false),
    }
}
