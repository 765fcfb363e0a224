//! Reads settings from text, as it is typed after a flag or written in a project file.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use tinsmith_bundle::{Name, Section};

use super::Settings;
use crate::samples::hints::WholeNumbers;
use crate::{Emit, Io, Optimize, Options, Package, Precision, Weights};

/// The spelling and the syntax of one setting.
pub struct Key {
    /// The flag's name without its dashes, which is also the project file's key.
    pub name: &'static str,
    pub kind: Kind,
    /// Whether it takes any number of values.
    pub is_list: bool,
    store: Store,
}

/// What a key's values look like.
#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Path,
    /// `true` or `false`.
    Switch,
    /// One of the words that the function returns. In a list, commas may also separate them.
    Choice(fn() -> Vec<&'static str>),
}

/// Parses a key's values into its field.
type Store = fn(&mut Settings, &[OsString]) -> Result<(), String>;

pub static KEYS: &[Key] = &[
    Key::single("target", Kind::Text, |to, from| store_one(&mut to.target, from, text)),
    Key::single("board", Kind::Text, |to, from| store_one(&mut to.board, from, text)),
    Key::single("name", Kind::Text, |to, from| store_one(&mut to.name, from, valid::<Name>)),
    Key::single("out", Kind::Path, |to, from| store_one(&mut to.out, from, path)),
    Key::single("optimize", Kind::Choice(Optimize::words), |to, from| store_one(&mut to.optimize, from, choice)),
    Key::single("ram-limit", Kind::Text, |to, from| store_one(&mut to.ram_limit, from, size)),
    Key::single("flash-limit", Kind::Text, |to, from| store_one(&mut to.flash_limit, from, size)),
    Key::single("cores", Kind::Text, |to, from| store_one(&mut to.cores, from, cores)),
    Key::single("hop", Kind::Text, |to, from| store_one(&mut to.hop, from, rows)),
    Key::list("feed", Kind::Text, |to, from| store_all(&mut to.feed, from, text)),
    Key::list("channels-last", Kind::Text, |to, from| store_all(&mut to.channels_last, from, text)),
    Key::single("fast-ram", Kind::Text, |to, from| store_one(&mut to.fast_ram, from, size)),
    Key::single("max-step", Kind::Text, |to, from| store_one(&mut to.max_step, from, cycles)),
    Key::single("weights", Kind::Choice(Weights::words), |to, from| store_one(&mut to.weights, from, choice)),
    Key::single("weights-section", Kind::Text, |to, from| store_one(&mut to.weights_section, from, valid::<Section>)),
    Key::single("code-section", Kind::Text, |to, from| store_one(&mut to.code_section, from, valid::<Section>)),
    Key::list("add-object", Kind::Path, |to, from| store_all(&mut to.add_object, from, path)),
    Key::single("debug", Kind::Switch, |to, from| store_one(&mut to.debug, from, choice)),
    Key::list("dim", Kind::Text, |to, from| store_all(&mut to.dim, from, dim)),
    Key::single("signature", Kind::Text, |to, from| store_one(&mut to.signature, from, text)),
    Key::list("custom-op", Kind::Text, |to, from| store_all(&mut to.custom_op, from, pair)),
    Key::list("carry", Kind::Text, |to, from| store_all(&mut to.carry, from, pair)),
    Key::single("pixel-range", Kind::Text, |to, from| store_one(&mut to.pixel_range, from, ends)),
    Key::single("whole-numbers", Kind::Choice(WholeNumbers::words), |to, from| {
        store_one(&mut to.whole_numbers, from, choice)
    }),
    Key::list("calibrate", Kind::Path, |to, from| store_all(&mut to.calibrate, from, path)),
    Key::single("save-ranges", Kind::Path, |to, from| store_one(&mut to.save_ranges, from, path)),
    Key::single("ranges", Kind::Path, |to, from| store_one(&mut to.ranges, from, path)),
    Key::single("precision", Kind::Choice(Precision::words), |to, from| store_one(&mut to.precision, from, choice)),
    Key::single("min-snr", Kind::Text, |to, from| store_one(&mut to.min_snr, from, decibels)),
    Key::single("weight-bits", Kind::Text, |to, from| store_one(&mut to.weight_bits, from, weight_bits)),
    Key::list("keep-float", Kind::Text, |to, from| store_all(&mut to.keep_float, from, text)),
    Key::list("io", Kind::Text, |to, from| store_all(&mut to.io, from, port_type)),
    Key::single("instrument", Kind::Switch, |to, from| store_one(&mut to.instrument, from, choice)),
    Key::list("emit", Kind::Choice(Emit::words), |to, from| store_choices(&mut to.emit, from)),
    Key::list("package", Kind::Choice(Package::words), |to, from| store_choices(&mut to.package, from)),
];

impl Key {
    const fn single(name: &'static str, kind: Kind, store: Store) -> Self {
        Self { name, kind, is_list: false, store }
    }

    const fn list(name: &'static str, kind: Kind, store: Store) -> Self {
        Self { name, kind, is_list: true, store }
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name == name)
    }

    /// Replaces this key's setting with the values, or says what is wrong with one. Only a list takes several.
    pub fn set(&self, settings: &mut Settings, values: &[OsString]) -> Result<(), String> {
        (self.store)(settings, values)
    }

    /// Says what is wrong with a value, if anything is.
    pub fn check(&self, value: &OsStr) -> Result<(), String> {
        self.set(&mut Settings::default(), &[value.to_owned()])
    }
}

type Parse<T> = fn(&OsStr) -> Result<T, String>;

fn store_one<T>(field: &mut Option<T>, values: &[OsString], parse: Parse<T>) -> Result<(), String> {
    *field = values.last().map(|value| parse(value)).transpose()?;
    Ok(())
}

fn store_all<T>(field: &mut Option<Vec<T>>, values: &[OsString], parse: Parse<T>) -> Result<(), String> {
    *field = Some(values.iter().map(|value| parse(value)).collect::<Result<_, _>>()?);
    Ok(())
}

fn store_choices<T: Choice>(field: &mut Option<Vec<T>>, values: &[OsString]) -> Result<(), String> {
    let mut choices = Vec::new();
    for value in values {
        for word in value.to_string_lossy().split(',') {
            choices.push(T::from_word(word).ok_or_else(|| not_a_choice::<T>(value))?);
        }
    }
    *field = Some(choices);
    Ok(())
}

/// A type whose values are spelt as fixed words.
pub trait Choice: Copy + PartialEq + 'static {
    const WORDS: &[(&str, Self)];

    fn words() -> Vec<&'static str> {
        Self::WORDS.iter().map(|&(word, _)| word).collect()
    }

    fn from_word(given: &str) -> Option<Self> {
        Self::WORDS.iter().find(|&&(word, _)| word == given).map(|&(_, value)| value)
    }

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|&&(_, value)| value == self).expect("each value has a word").0
    }
}

impl Choice for bool {
    const WORDS: &[(&str, Self)] = &[("true", true), ("false", false)];
}

impl Choice for Optimize {
    const WORDS: &[(&str, Self)] = &[("speed", Self::Speed), ("ram", Self::Ram), ("flash", Self::Flash)];
}

impl Choice for Weights {
    const WORDS: &[(&str, Self)] = &[("embedded", Self::Embedded), ("external", Self::External)];
}

impl Choice for WholeNumbers {
    const WORDS: &[(&str, Self)] = &[("stored", Self::Stored), ("real", Self::Real)];
}

impl Choice for Precision {
    const WORDS: &[(&str, Self)] = &[("auto", Self::Auto), ("int8", Self::Int8), ("int16x8", Self::Int16x8)];
}

impl Choice for Io {
    const WORDS: &[(&str, Self)] =
        &[("float32", Self::Float32), ("int8", Self::Int8), ("uint8", Self::Uint8), ("int16", Self::Int16)];
}

impl Choice for Emit {
    const WORDS: &[(&str, Self)] =
        &[("graph", Self::Graph), ("loops", Self::Loops), ("llvm-ir", Self::LlvmIr), ("asm", Self::Asm)];
}

impl Choice for Package {
    const WORDS: &[(&str, Self)] = &[
        ("zephyr", Self::Zephyr),
        ("esp-idf", Self::EspIdf),
        ("arduino", Self::Arduino),
        ("platformio", Self::PlatformIo),
        ("rust", Self::Rust),
        ("image", Self::Image),
    ];
}

fn choice<T: Choice>(value: &OsStr) -> Result<T, String> {
    value.to_str().and_then(T::from_word).ok_or_else(|| not_a_choice::<T>(value))
}

fn not_a_choice<T: Choice>(value: &OsStr) -> String {
    format!("found {value:?}, but expected one of {}", T::words().join(", "))
}

fn path(value: &OsStr) -> Result<PathBuf, String> {
    Ok(value.into())
}

fn text(value: &OsStr) -> Result<String, String> {
    value.to_str().map(str::to_owned).ok_or_else(|| format!("{value:?} is not valid here"))
}

/// Accepts text that parses as a `T`.
fn valid<T: FromStr<Err: Display>>(value: &OsStr) -> Result<String, String> {
    let text = text(value)?;
    text.parse::<T>().map_err(|error| error.to_string())?;
    Ok(text)
}

fn cores(value: &OsStr) -> Result<usize, String> {
    let cores = text(value)?.parse().ok().filter(|cores| (1..=Options::MAX_CORES).contains(cores));
    cores.ok_or_else(|| format!("expected a whole number from 1 to {}", Options::MAX_CORES))
}

fn rows(value: &OsStr) -> Result<usize, String> {
    text(value)?
        .parse()
        .ok()
        .filter(|&rows| rows > 0)
        .ok_or_else(|| "expected a whole number of rows, from 1".to_owned())
}

fn cycles(value: &OsStr) -> Result<u64, String> {
    let cycles = text(value)?.parse().ok().filter(|cycles| (1..=Options::MAX_STEP).contains(cycles));
    cycles.ok_or_else(|| format!("expected a whole number of cycles from 1 to {}, as in 200000", Options::MAX_STEP))
}

fn decibels(value: &OsStr) -> Result<f64, String> {
    let number = text(value)?.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| "expected a number of decibels, as in 25".to_owned())
}

fn ends(value: &OsStr) -> Result<[f64; 2], String> {
    let number = |text: &str| text.trim().parse().ok().filter(|&number: &f64| (number as f32).is_finite());
    let ends = text(value)?.split_once(',').and_then(|(low, high)| Some([number(low)?, number(high)?]));
    ends.filter(|[low, high]| low != high).ok_or_else(|| "expected two different numbers, as in 0,1 or -1,1".to_owned())
}

fn weight_bits(value: &OsStr) -> Result<u32, String> {
    text(value)?.parse().ok().filter(|bits| [4, 8].contains(bits)).ok_or_else(|| "expected 4 or 8".to_owned())
}

/// Reads `TYPE` or `PORT=TYPE`.
fn port_type(value: &OsStr) -> Result<(Option<String>, Io), String> {
    if !text(value)?.contains('=') {
        return Ok((None, choice(value)?));
    }
    let (port, io) = pair(value)?;
    Ok((Some(port), choice(io.as_ref())?))
}

/// Units are powers of 1024, as in a linker script or a chip's data sheet.
fn size(value: &OsStr) -> Result<usize, String> {
    const EXPECTED: &str = "expected a whole number of bytes, or of K (1024 bytes) or M (1024 K), as in 28K";
    let text = text(value)?;
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => 1,
        "K" | "KB" | "KIB" => 1 << 10,
        "M" | "MB" | "MIB" => 1 << 20,
        _ => return Err(EXPECTED.to_owned()),
    };
    digits.parse::<usize>().ok().and_then(|count| count.checked_mul(unit)).ok_or_else(|| EXPECTED.to_owned())
}

/// A model's own name may hold an equals sign, so the last one divides the two.
fn pair(value: &OsStr) -> Result<(String, String), String> {
    let text = text(value)?;
    match text.rsplit_once('=').map(|(name, value)| (name.trim(), value.trim())) {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err(format!("{text:?} must be a name, `=` and a value")),
    }
}

fn dim(value: &OsStr) -> Result<(String, usize), String> {
    let ((name, size), text) = (pair(value)?, text(value)?);
    let size = size.parse::<i32>().ok().and_then(|size| usize::try_from(size).ok()).filter(|&size| size > 0);
    Ok((name, size.ok_or_else(|| format!("the size in {text:?} must be a whole number from 1 to {}", i32::MAX))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        for (text, bytes) in [("0", 0), ("4000", 4000), ("28K", 28672), ("28 kB", 28672), ("1MiB", 1 << 20)] {
            assert_eq!(size(text.as_ref()), Ok(bytes));
        }
        for text in ["", "K", "-1", "1.5M", "28Q", "0x100", "99999999999999999M", "２K"] {
            assert!(size(text.as_ref()).is_err(), "{text}");
        }
    }
}
