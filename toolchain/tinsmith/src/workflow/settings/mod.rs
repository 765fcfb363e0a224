//! The settings that describe a bundle. Each is a flag of the command line and a key of the project file.
//!
//! [`Settings::or`] is the only place where two sets of them are merged, and [`KEYS`] is the only place where one is
//! read from text. A new setting needs a field, a line in `or`, a row in `KEYS`, and its help in the binary.

mod keys;

use std::path::PathBuf;

pub(crate) use self::keys::Choice;
pub use self::keys::{KEYS, Key, Kind};
use crate::samples::folder::with_contents;
use crate::samples::hints::WholeNumbers;
use crate::{Emit, Error, Io, Optimize, Options, Package, Precision, QuantizeOptions, ReadOptions, Weights};

/// Each field is the flag of the same name. `None` means that it was not given, which differs from an empty list.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub target: Option<String>,
    pub board: Option<String>,
    pub name: Option<String>,
    pub out: Option<PathBuf>,

    pub optimize: Option<Optimize>,
    pub ram_limit: Option<usize>,
    pub flash_limit: Option<usize>,
    pub cores: Option<usize>,

    pub hop: Option<usize>,
    pub feed: Option<Vec<String>>,
    pub channels_last: Option<Vec<String>>,
    pub fast_ram: Option<usize>,
    pub max_step: Option<u64>,

    pub weights: Option<Weights>,
    pub weights_section: Option<String>,
    pub code_section: Option<String>,
    pub add_object: Option<Vec<PathBuf>>,
    pub debug: Option<bool>,

    pub dim: Option<Vec<(String, usize)>>,
    pub signature: Option<String>,
    pub custom_op: Option<Vec<(String, String)>>,
    pub carry: Option<Vec<(String, String)>>,

    pub pixel_range: Option<[f64; 2]>,
    pub whole_numbers: Option<WholeNumbers>,

    pub calibrate: Option<Vec<PathBuf>>,
    pub save_ranges: Option<PathBuf>,
    pub ranges: Option<PathBuf>,
    pub precision: Option<Precision>,
    pub min_snr: Option<f64>,
    pub weight_bits: Option<u32>,
    pub keep_float: Option<Vec<String>>,
    /// Each type is for the port that it names, or else for all the others.
    pub io: Option<Vec<(Option<String>, Io)>>,

    pub instrument: Option<bool>,
    pub emit: Option<Vec<Emit>>,
    pub package: Option<Vec<Package>>,
}

impl Settings {
    /// Takes each setting that was not given from `defaults`. Lists are replaced, and never joined.
    ///
    /// `target` and `board` are alternatives, so either overrides both. So are `calibrate` and `ranges`.
    #[must_use]
    pub fn or(&self, defaults: &Self) -> Self {
        let destination = if self.has_destination() { self } else { defaults };
        let calibration = if self.calibrate.is_some() || self.ranges.is_some() { self } else { defaults };
        let (given, defaults) = (self.clone(), defaults.clone());
        Self {
            target: destination.target.clone(),
            board: destination.board.clone(),
            name: given.name.or(defaults.name),
            out: given.out.or(defaults.out),
            optimize: given.optimize.or(defaults.optimize),
            ram_limit: given.ram_limit.or(defaults.ram_limit),
            flash_limit: given.flash_limit.or(defaults.flash_limit),
            cores: given.cores.or(defaults.cores),
            hop: given.hop.or(defaults.hop),
            feed: given.feed.or(defaults.feed),
            channels_last: given.channels_last.or(defaults.channels_last),
            fast_ram: given.fast_ram.or(defaults.fast_ram),
            max_step: given.max_step.or(defaults.max_step),
            weights: given.weights.or(defaults.weights),
            weights_section: given.weights_section.or(defaults.weights_section),
            code_section: given.code_section.or(defaults.code_section),
            add_object: given.add_object.or(defaults.add_object),
            debug: given.debug.or(defaults.debug),
            dim: given.dim.or(defaults.dim),
            signature: given.signature.or(defaults.signature),
            custom_op: given.custom_op.or(defaults.custom_op),
            carry: given.carry.or(defaults.carry),
            pixel_range: given.pixel_range.or(defaults.pixel_range),
            whole_numbers: given.whole_numbers.or(defaults.whole_numbers),
            calibrate: calibration.calibrate.clone(),
            save_ranges: given.save_ranges.or(defaults.save_ranges),
            ranges: calibration.ranges.clone(),
            precision: given.precision.or(defaults.precision),
            min_snr: given.min_snr.or(defaults.min_snr),
            weight_bits: given.weight_bits.or(defaults.weight_bits),
            keep_float: given.keep_float.or(defaults.keep_float),
            io: given.io.or(defaults.io),
            instrument: given.instrument.or(defaults.instrument),
            emit: given.emit.or(defaults.emit),
            package: given.package.or(defaults.package),
        }
    }

    pub(super) fn has_destination(&self) -> bool {
        self.target.is_some() || self.board.is_some()
    }

    /// The settings that a workflow other than `build` takes from a project. It chooses its own board, and writes none
    /// of the build's files. An empty list is dropped, so that the result holds only what has an effect.
    pub(super) fn inheritable(self) -> Self {
        fn non_empty<T>(list: Option<Vec<T>>) -> Option<Vec<T>> {
            list.filter(|list| !list.is_empty())
        }
        Self {
            target: None,
            board: None,
            name: None,
            out: None,
            save_ranges: None,
            instrument: None,
            emit: None,
            package: None,
            feed: non_empty(self.feed),
            channels_last: non_empty(self.channels_last),
            add_object: non_empty(self.add_object),
            dim: non_empty(self.dim),
            custom_op: non_empty(self.custom_op),
            carry: non_empty(self.carry),
            calibrate: non_empty(self.calibrate),
            keep_float: non_empty(self.keep_float),
            io: non_empty(self.io),
            ..self
        }
    }

    /// Refuses settings that contradict each other.
    pub(super) fn check_conflicts(&self) -> Result<(), Error> {
        let (first, second) = match self.ranges {
            Some(_) if !items(&self.calibrate).is_empty() => ("--calibrate <SAMPLES>", "--ranges <FILE>"),
            Some(_) if self.save_ranges.is_some() => ("--ranges <FILE>", "--save-ranges <FILE>"),
            _ => return Ok(()),
        };
        Err(Error::other(format!("the argument '{first}' cannot be used with '{second}'")))
    }

    /// The samples or the ranges that the model is quantized with. With none, it is not quantized.
    pub(super) fn calibration_files(&self) -> Vec<PathBuf> {
        with_contents(items(&self.calibrate)).into_iter().chain(self.ranges.clone()).collect()
    }

    pub(super) fn compile_options(&self) -> Options {
        Options {
            forced: None,
            name: self.name.clone(),
            optimize: self.optimize.unwrap_or_default(),
            ram_limit: self.ram_limit,
            flash_limit: self.flash_limit,
            cores: self.cores,
            hop: self.hop,
            feed: items(&self.feed).to_vec(),
            channels_last: items(&self.channels_last).to_vec(),
            fast_ram: self.fast_ram,
            max_step: self.max_step,
            emit: items(&self.emit).to_vec(),
            package: items(&self.package).to_vec(),
            weights: self.weights.unwrap_or_default(),
            weights_section: self.weights_section.clone(),
            code_section: self.code_section.clone(),
            objects: items(&self.add_object).to_vec(),
            instrument: self.instrument.unwrap_or(false),
            debug: self.debug.unwrap_or(false),
        }
    }

    pub(super) fn read_options(&self) -> ReadOptions {
        ReadOptions {
            dims: items(&self.dim).iter().cloned().collect(),
            signature: self.signature.clone(),
            custom_ops: items(&self.custom_op).iter().cloned().collect(),
            carries: items(&self.carry).to_vec(),
            pixel_range: self.pixel_range,
            whole_numbers: self.whole_numbers,
        }
    }

    pub(super) fn quantize_options(&self) -> QuantizeOptions {
        let types = items(&self.io);
        QuantizeOptions {
            precision: self.precision.unwrap_or_default(),
            min_snr: self.min_snr,
            weight_bits: self.weight_bits,
            io: types.iter().rfind(|(port, _)| port.is_none()).map(|&(_, io)| io).unwrap_or_default(),
            port_io: types.iter().filter_map(|(port, io)| Some((port.clone()?, *io))).collect(),
            keep_float: items(&self.keep_float).to_vec(),
        }
    }
}

/// The items of a list setting. One that was not given has none.
pub(super) fn items<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(pairs: &[(&str, &str)]) -> Settings {
        let mut settings = Settings::default();
        for (name, value) in pairs {
            Key::find(name).unwrap().set(&mut settings, &[value.into()]).unwrap();
        }
        settings
    }

    #[test]
    fn a_setting_overrides_its_alternative_and_a_list_replaces_a_list() {
        let defaults = parsed(&[("target", "host"), ("calibrate", "x.npy"), ("emit", "graph,asm"), ("cores", "2")]);
        let given = Settings { emit: Some(Vec::new()), ..parsed(&[("board", "host"), ("ranges", "r.toml")]) };
        assert_eq!(given.or(&defaults), Settings { cores: Some(2), ..given.clone() });
        assert_eq!(Settings::default().or(&defaults), defaults);
    }
}
