//! Makes a flag of each of the library's settings. The library parses the values, and this file adds the help.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use tinsmith::workflow::Settings;
use tinsmith::workflow::settings::{KEYS, Key, Kind};

/// The settings that were given by the flags of the set `S`.
pub struct SettingFlags<S> {
    pub settings: Settings,
    set: PhantomData<S>,
}

pub trait FlagSet {
    /// Returns the flags in the order of the help.
    fn flags() -> Vec<Arg>;
}

/// The flags that settle what a model's file leaves open.
pub struct Reading;

/// The flags of every command that compiles a model.
pub struct Compiling;

/// The flags of `build`, which cover every setting.
pub struct Building;

impl FlagSet for Reading {
    fn flags() -> Vec<Arg> {
        vec![
            flag("dim", "NAME=N").help("Fix a size that the model leaves open, as in batch=4"),
            flag("signature", "NAME").help(
                "Which of a TFLite model's signatures, or a StableHLO module's functions, to compile \
                 [default: the first, or main]",
            ),
            flag("custom-op", "NAME=SYMBOL").help("Call this C function of yours for a custom operator"),
            flag("carry", "OUTPUT=INPUT")
                .help("Keep an output in the state, as an input of the next run. Each is a name or a position"),
        ]
    }
}

impl FlagSet for Compiling {
    fn flags() -> Vec<Arg> {
        [tuning(), calling(), linking(), Reading::flags(), sample_files(), quantizing()].concat()
    }
}

impl FlagSet for Building {
    fn flags() -> Vec<Arg> {
        [destination(), Compiling::flags(), extras()].concat()
    }
}

fn destination() -> Vec<Arg> {
    vec![
        flag("target", "TARGET").help("A name from `tinsmith targets`, or the path of a target file"),
        flag("board", "BOARD").help("In place of --target: a board, whose memory sizes become the default limits"),
        flag("name", "NAME").help("What the files and the C identifiers start with [default: the model's stem]"),
        flag("out", "DIR")
            .short('o')
            .help("The folder to write to [default: build/TARGET]. A project is written to DIR/TARGET"),
    ]
}

fn tuning() -> Vec<Arg> {
    vec![
        flag("optimize", "GOAL").help("What to favour. No choice changes an integer output [default: speed]"),
        flag("ram-limit", "SIZE").help("The most RAM for arena, state and stack, as in 28K, 1M or 4000"),
        flag("flash-limit", "SIZE").help("The most flash for code, constants and helper routines"),
        flag("cores", "N").help("Divide each layer among this many cores, through your NAME_parallel_for [default: 1]"),
    ]
}

fn calling() -> Vec<Arg> {
    vec![
        flag("hop", "N")
            .help("For a model over a sliding window: take only N new rows, and reuse what earlier runs computed"),
        flag("feed", "INPUT").help(
            "Keep this input out of the arena, and ask your NAME_read_inputN for its rows. It is a name or a position",
        ),
        flag("channels-last", "INPUT")
            .help("Take this input with its second axis last, as in NHWC for a model of NCHW"),
        flag("fast-ram", "SIZE").help("Put what is accessed most in a second area of at most this size"),
        flag("max-step", "CYCLES").help("Add NAME_step, which does a part of a run in at most this many cycles"),
    ]
}

fn linking() -> Vec<Arg> {
    vec![
        flag("weights", "PLACE").help(
            "Where the weights go. External ones are written to NAME.weights, whose address NAME_run_with takes \
             [default: embedded]",
        ),
        flag("weights-section", "SECTION")
            .help("The section for the weights, for a linker script to place [default: .rodata.NAME.*]"),
        flag("code-section", "SECTION").help("The section for the code [default: .text.NAME_*]"),
        flag("add-object", "FILE")
            .help("An object of your own to put into the archive, such as a custom operator's. Give it once for each"),
        flag("debug", "BOOL")
            .short('g')
            .help("Add debugging information, and write NAME.loops, which its lines point into"),
    ]
}

fn sample_files() -> Vec<Arg> {
    vec![
        flag("pixel-range", "LOW,HIGH").allow_hyphen_values(true).help(
            "The real values that a picture's 0 and 255 stand for, as in 0,1 [default: a quantized input's own range]",
        ),
        flag("whole-numbers", "MEANING")
            .help("What a CSV file of whole numbers holds for a quantized tensor: its stored integers, or real values"),
    ]
}

fn quantizing() -> Vec<Arg> {
    vec![
        flag("calibrate", "SAMPLES")
            .help("Quantize a float model to suit these samples: a .npz file, or a file or a folder for each input"),
        flag("save-ranges", "FILE").help("Write the calibrated ranges and each layer's precision to this TOML file"),
        flag("ranges", "FILE")
            .conflicts_with_all(["calibrate", "save-ranges"])
            .help("In place of --calibrate: quantize with a file from --save-ranges"),
        flag("precision", "PRECISION")
            .help("What the layers work on. With auto, each gets the cheapest that reaches --min-snr [default: auto]"),
        flag("min-snr", "DECIBELS").allow_negative_numbers(true).help(
            "The least signal-to-noise ratio of each output against the float model [default: 20, or 10 with a forced \
             --precision, --weight-bits 4 or an integer --io]",
        ),
        flag("weight-bits", "BITS").help("With 4, pack the weights of the layers that can bear it in 4 bits [default: 8]"),
        flag("keep-float", "NODE").help(
            "Leave this layer in float: its number, its name, its result's name, or a pattern with * and ?. Give it \
             once for each",
        ),
        flag("io", "[PORT=]TYPE").help(
            "The elements of the quantized model's inputs and outputs, or of one of them: float32, int8, uint8 or int16 \
             [default: float32]",
        ),
    ]
}

fn extras() -> Vec<Arg> {
    vec![
        flag("instrument", "BOOL")
            .help("Have each layer call your NAME_before_layer and NAME_after_layer, with its tensors"),
        flag("emit", "FORMS").help("Also write these intermediate forms, separated by commas"),
        flag("package", "SYSTEMS").help(
            "Also wrap the library for these build systems, separated by commas, each in DIR/SYSTEM/NAME. \
                   `image` writes DIR/image/NAME.tin, which firmware opens at run time",
        ),
    ]
}

/// Makes the flag of a setting, with the syntax that its key gives.
fn flag(name: &'static str, value_name: &'static str) -> Arg {
    let key = Key::find(name).expect("each of these flags is a setting");
    let action = if key.is_list { ArgAction::Append } else { ArgAction::Set };
    let flag = Arg::new(name).long(name).value_name(value_name).action(action);
    match key.kind {
        Kind::Text => flag.value_parser(move |text: &str| key.check(text.as_ref())),
        Kind::Path => flag.value_parser(value_parser!(PathBuf)),
        // The optional `=false` lets a flag turn off a key of the project.
        Kind::Switch => {
            flag.value_parser(value_parser!(bool)).num_args(0..=1).require_equals(true).default_missing_value("true")
        }
        Kind::Choice(words) => {
            flag.value_parser(PossibleValuesParser::new(words())).value_delimiter(key.is_list.then_some(','))
        }
    }
}

impl<S: FlagSet> Args for SettingFlags<S> {
    fn augment_args(command: Command) -> Command {
        command.args(S::flags())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: FlagSet> FromArgMatches for SettingFlags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self { settings: Settings::default(), set: PhantomData };
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        // A command may have a flag of its own that is named as a setting, such as `report --out`.
        let flags = S::flags();
        for key in KEYS.iter().filter(|key| flags.iter().any(|flag| flag.get_id() == key.name)) {
            let Some(values) = matches.get_raw(key.name) else { continue };
            let result = key.set(&mut self.settings, &Vec::from_iter(values.map(OsStr::to_owned)));
            result.map_err(|problem| clap::Error::raw(ErrorKind::ValueValidation, problem))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_is_a_flag_of_build() {
        let flags = Building::flags();
        assert!(flags.iter().map(|flag| flag.get_id().as_str()).eq(KEYS.iter().map(|key| key.name)));
    }
}
