//! The flags of `build` as text, whether typed on the command line or written as keys of a project file.
//!
//! [`Flags`] is the only definition of both, so a new flag is a new key, with the same spelling and the same checks.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::sync::LazyLock;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use crate::recipe::Flags;

static FLAGS: LazyLock<Command> = LazyLock::new(|| Flags::augment_args(Command::new("build").no_binary_name(true)));

/// These say the same thing in two ways, so setting either overrides both.
const DESTINATIONS: [&str; 2] = ["target", "board"];

/// Likewise, a model is quantized from samples or from saved ranges.
const CALIBRATIONS: [&str; 2] = ["calibrate", "ranges"];

/// The values of each flag that was given, by its long name. `target` may have several, each for a build of its own.
#[derive(Clone, Debug, Default)]
pub struct Settings(BTreeMap<&'static str, Vec<OsString>>);

/// Each flag, with its long name.
pub fn flags() -> impl Iterator<Item = (&'static str, &'static Arg)> {
    FLAGS.get_arguments().filter_map(|flag| Some((flag.get_long()?, flag)))
}

/// Why the flag would refuse this value, if it would.
pub fn check(key: &'static str, flag: &Arg, value: &OsStr) -> Result<(), String> {
    let Err(error) = Settings(BTreeMap::from([(key, vec![value.to_owned()])])).flags() else { return Ok(()) };
    let choices: Vec<_> = flag.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
    Err(match error.source() {
        _ if !choices.is_empty() => format!("found {value:?}, but expected one of {}", choices.join(", ")),
        Some(cause) => cause.to_string(),
        None => format!("{value:?} is not valid here"),
    })
}

impl Settings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, key: &'static str, values: Vec<OsString>) {
        self.0.insert(key, values);
    }

    pub fn has_destination(&self) -> bool {
        DESTINATIONS.iter().any(|key| self.0.contains_key(key))
    }

    /// These settings, with those of `inner` taking their place.
    pub fn overridden_by(&self, inner: &Self) -> Self {
        let mut merged = self.clone();
        for keys in [DESTINATIONS, CALIBRATIONS] {
            let is_overridden = keys.iter().any(|key| inner.0.contains_key(key));
            merged.0.retain(|key, _| !(is_overridden && keys.contains(key)));
        }
        merged.0.extend(inner.0.clone());
        merged
    }

    /// The settings of one build for each target.
    pub fn per_target(self) -> Vec<Self> {
        let Some(targets) = self.0.get("target") else { return vec![self] };
        let only = |target: &OsString| Self(BTreeMap::from([("target", vec![target.clone()])]));
        targets.iter().map(|target| self.overridden_by(&only(target))).collect()
    }

    pub fn flags(&self) -> Result<Flags, clap::Error> {
        let argument = |key, value| [OsStr::new(&format!("--{key}=")), value].into_iter().collect::<OsString>();
        let arguments = self.0.iter().flat_map(|(key, values)| values.iter().map(move |value| (key, value)));
        let arguments = arguments.map(|(key, value)| argument(key, value.as_os_str()));
        Flags::from_arg_matches(&FLAGS.clone().try_get_matches_from(arguments)?)
    }
}

/// Beside [`Flags`] in a command, this records which of them were typed, leaving out the defaults.
impl FromArgMatches for Settings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let typed = flags().filter_map(|(key, flag)| {
            let id = flag.get_id().as_str();
            let values = matches.get_raw(id)?.map(OsStr::to_owned).collect();
            (matches.value_source(id) == Some(ValueSource::CommandLine)).then_some((key, values))
        });
        Ok(Self(typed.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = self.overridden_by(&Self::from_arg_matches(matches)?);
        Ok(())
    }
}

impl Args for Settings {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

#[cfg(test)]
mod tests {
    /// So a switch takes an optional `=true` or `=false`, which also lets a flag turn a key off.
    #[test]
    fn every_flag_has_a_long_name_and_takes_a_value() {
        assert!(super::FLAGS.get_arguments().all(|flag| flag.get_long().is_some() && flag.get_action().takes_values()));
    }
}
