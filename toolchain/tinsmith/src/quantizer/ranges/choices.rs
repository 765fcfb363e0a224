//! The part of a file of ranges that keeps the search's choices.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use tinsmith_quantize::{Choices, Chosen, Precision, RoundedWeights};
use toml::Spanned;

use super::{quoted, write_list};

/// The bytes of weights on one line.
const LINE_BYTES: usize = 56;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Table {
    min_snr: f64,
    weight_bits: u32,
    /// Each output's position and its ratio.
    output_snr: Vec<(usize, f64)>,
    #[serde(default)]
    port: Vec<Spanned<Entry>>,
    #[serde(default)]
    layer: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Entry {
    name: String,
    precision: String,
    #[serde(default)]
    snr: BTreeMap<String, f64>,
    #[serde(default)]
    scales: Vec<f32>,
    weights: Option<String>,
}

impl Table {
    /// An error has the offset in the file that it is about.
    pub(super) fn read(self) -> Result<Choices, (usize, String)> {
        let all = |entries: Vec<Spanned<Entry>>| -> Result<Vec<Chosen>, _> {
            let one = |entry: Spanned<Entry>| {
                let (start, entry) = (entry.span().start, entry.into_inner());
                entry.read().map_err(|problem| (start, format!("{}: {problem}", entry.name)))
            };
            entries.into_iter().map(one).collect()
        };
        let Self { min_snr, weight_bits, output_snr: outputs, port, layer } = self;
        Ok(Choices { min_snr, weight_bits, outputs, ports: all(port)?, layers: all(layer)? })
    }
}

impl Entry {
    fn read(&self) -> Result<Chosen, String> {
        let precision = parse_precision(&self.precision)?;
        let ratios = self.snr.iter().map(|(name, &ratio)| Ok((parse_precision(name)?, ratio)));
        let bits = if precision == Precision::Int4 { 4 } else { 8 };
        let rounded = |digits: &String| {
            let nibble = |digit: char| Some(((digit.to_digit(16)? as u8) << 4).cast_signed() >> 4);
            let digits = digits.split_whitespace().collect::<String>();
            let steps = match bits {
                4 => digits.chars().map(nibble).collect(),
                _ => hex::decode(digits).ok().map(|bytes| bytes.into_iter().map(u8::cast_signed).collect()),
            };
            let has_scales = self.scales.iter().all(|&scale| scale.is_finite() && scale > 0.0);
            let steps = steps.filter(|_| has_scales).ok_or("`weights` must be hexadecimal, and `scales` above 0")?;
            Ok::<_, String>(Arc::new(RoundedWeights { bits, scales: self.scales.clone(), steps }))
        };
        let weights = self.weights.as_ref().map(rounded).transpose()?;
        Ok(Chosen { name: self.name.clone(), precision, ratios: ratios.collect::<Result<_, String>>()?, weights })
    }
}

fn parse_precision(name: &str) -> Result<Precision, String> {
    let expected = || format!("found {name:?}, but expected one of {}", Precision::ALL.map(Precision::name).join(", "));
    Precision::ALL.into_iter().find(|precision| precision.name() == name).ok_or_else(expected)
}

pub(super) fn write(f: &mut impl fmt::Write, choices: &Choices) -> fmt::Result {
    let Choices { min_snr, weight_bits, outputs, ports, layers } = choices;
    let outputs = Vec::from_iter(outputs.iter().map(|(at, ratio)| format!("[{at}, {ratio:?}]"))).join(", ");
    writeln!(f, "\n[choices]\nmin-snr = {min_snr:?}\nweight-bits = {weight_bits}\noutput-snr = [{outputs}]")?;
    for (table, entries) in [("port", ports), ("layer", layers)] {
        for Chosen { name, precision, ratios, weights } in entries {
            writeln!(f, "\n[[choices.{table}]]\nname = {}\nprecision = \"{}\"", quoted(name), precision.name())?;
            if !ratios.is_empty() {
                let pairs = ratios.iter().map(|(precision, ratio)| format!("{} = {ratio:?}", precision.name()));
                writeln!(f, "snr = {{ {} }}", Vec::from_iter(pairs).join(", "))?;
            }
            weights.iter().try_for_each(|weights| write_weights(f, weights))?;
        }
    }
    Ok(())
}

fn write_weights(f: &mut impl fmt::Write, RoundedWeights { bits, scales, steps }: &RoundedWeights) -> fmt::Result {
    write_list(f, "scales", scales)?;
    let (width, mask) = (*bits as usize / 4, u8::MAX >> (8 - bits));
    writeln!(f, "weights = \"\"\"")?;
    for line in steps.chunks(2 * LINE_BYTES / width) {
        line.iter().try_for_each(|steps| write!(f, "{:0width$x}", steps.cast_unsigned() & mask))?;
        writeln!(f)?;
    }
    writeln!(f, "\"\"\"")
}
