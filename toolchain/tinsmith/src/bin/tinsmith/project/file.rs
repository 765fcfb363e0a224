//! Reads `tinsmith.toml`, which `docs/projects.md` describes. Each refusal gives a line.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ValueHint};
use tinsmith_board::Board;
use tinsmith_bundle::Name;
use tinsmith_target::{Target, nearest};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::settings::{self, Settings};
use crate::tuning::Tuning;

pub const FORMAT: u32 = 1;

pub const DEFAULT_NAME: &str = "tinsmith_models";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The keys that are not flags, of the top level and of a model.
const PROJECT_KEYS: [&str; 3] = ["format", "models", "targets"];
const MODEL_KEYS: [&str; 2] = ["path", "targets"];

/// Every path in it is relative to the working folder, or absolute.
pub struct Project {
    pub path: PathBuf,
    /// Names the project's header.
    pub name: Name,
    /// In the order of the file.
    pub models: Vec<Model>,
}

pub struct Model {
    pub name: Name,
    pub path: PathBuf,
    /// Its own, over those of the top level.
    pub settings: Settings,
    /// `FILE:LINE`, for messages.
    pub place: String,
}

impl Model {
    /// It is the same for each of the model's targets.
    pub fn tuning(&self) -> Result<Tuning, clap::Error> {
        let for_one = self.settings.clone().per_target().pop().unwrap_or_default();
        Ok(for_one.flags()?.tuning)
    }
}

pub fn read(path: &Path) -> Result<Project, String> {
    let text = read_text(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    let table =
        DeTable::parse(&text).map_err(|error| format!("{}: {}", path.display(), error.to_string().trim_end()))?;
    Reader { path, text: &text }.project(table.get_ref())
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}

type Key<'a> = Spanned<DeString<'a>>;
type Value<'a> = Spanned<DeValue<'a>>;

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Reader<'_> {
    fn project(&self, table: &DeTable) -> Result<Project, String> {
        // First, so that a newer file is refused for its version and not for a new key.
        if let Some(format) = table.get("format") {
            let found = &self.text[format.span()];
            if found != FORMAT.to_string() {
                return Err(
                    self.refuse(format.span(), format!("found format {found}, but this release reads {FORMAT}"))
                );
            }
        }
        let shared = self.default_settings().overridden_by(&self.settings(table, &PROJECT_KEYS)?);
        let name = self.name(table)?.unwrap_or_else(|| Name::from_text(DEFAULT_NAME));

        let mut models: Vec<Model> = Vec::new();
        let entries = table.get("models").map(|models| self.table(models, "`models`")).transpose()?;
        for (key, value) in entries.map(in_order).unwrap_or_default() {
            let model = self.model(key, value, &shared)?;
            let same = |other: &Name| other.clashes_with(&model.name);
            let taken =
                models.iter().find(|other| same(&other.name)).map(|other| format!("the model at {}", other.place));
            if let Some(owner) = taken.or_else(|| same(&name).then(|| "the project's header".to_owned())) {
                return Err(self.refuse(key.span(), format!("the name `{}` clashes with that of {owner}", model.name)));
            }
            models.push(model);
        }
        if models.is_empty() {
            let path = self.path.display();
            return Err(format!("{path} has no models; add one as `[models.NAME]`, with a line `path = \"FILE\"`"));
        }
        Ok(Project { path: self.path.to_owned(), name, models })
    }

    fn default_settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.set("out", vec![self.resolve(crate::build::DEFAULT_OUT).into()]);
        settings
    }

    fn model(&self, key: &Key, value: &Value, shared: &Settings) -> Result<Model, String> {
        let table = self.table(value, &format!("the model `{}`", key.get_ref()))?;
        let mut settings = shared.overridden_by(&self.settings(table, &MODEL_KEYS)?);
        let name = match self.name(table)? {
            Some(name) => name,
            None => key.get_ref().parse().map_err(|error| self.refuse(key.span(), error))?,
        };
        settings.set("name", vec![name.as_str().into()]);
        let missing = || self.refuse(key.span(), format!("the model `{name}` needs a line `path = \"FILE\"`"));
        let path = self.resolve(self.string("path", table.get("path").ok_or_else(missing)?)?);
        Ok(Model { name, path, settings, place: self.place(key.span()) })
    }

    fn name(&self, table: &DeTable) -> Result<Option<Name>, String> {
        let name =
            |value: &Value| self.string("name", value)?.parse().map_err(|error| self.refuse(value.span(), error));
        table.get("name").map(name).transpose()
    }

    /// Reads the flags of a table, and refuses a key that is neither a flag nor one of `own_keys`.
    fn settings(&self, table: &DeTable, own_keys: &[&'static str]) -> Result<Settings, String> {
        let mut settings = Settings::default();
        for (key, value) in in_order(table) {
            let spelling = &**key.get_ref();
            let long = if spelling == "targets" { "target" } else { spelling };
            let Some((long, flag)) = settings::flags().find(|&(name, _)| name == long) else {
                if own_keys.contains(&spelling) {
                    continue;
                }
                return Err(self.unknown(key, own_keys));
            };
            if matches!(long, "target" | "board") && settings.has_destination() {
                return Err(self.refuse(key.span(), "give only one of `targets`, `target` and `board` in a table"));
            }
            let values = match value.get_ref() {
                DeValue::Array(items) if long == "target" && items.is_empty() => {
                    return Err(
                        self.refuse(key.span(), format!("`{spelling}` is empty; `tinsmith targets` lists them"))
                    );
                }
                DeValue::Array(items) if long == "target" || matches!(flag.get_action(), ArgAction::Append) => items,
                _ => std::slice::from_ref(value),
            };
            let values = values.iter().map(|value| self.flag_value(spelling, long, flag, value));
            settings.set(long, values.collect::<Result<_, _>>()?);
        }
        Ok(settings)
    }

    /// A value as it would be typed after the flag in the working folder.
    fn flag_value(&self, key: &str, long: &'static str, flag: &Arg, value: &Value) -> Result<OsString, String> {
        let text = match value.get_ref() {
            DeValue::Integer(integer) => i128::from_str_radix(integer.as_str(), integer.radix())
                .map_err(|_| self.refuse(value.span(), format!("`{key}` is too large")))?
                .to_string(),
            DeValue::Boolean(switch) if flag.is_require_equals_set() => switch.to_string(),
            _ => self.string(key, value)?.to_owned(),
        };
        let is_path = match long {
            "target" | "board" => Target::is_path(&text),
            _ => matches!(flag.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath),
        };
        let typed = if is_path { self.resolve(&text).into() } else { OsString::from(text) };
        let checked = match long {
            "target" => tinsmith::Target::find(&typed.to_string_lossy()).map(drop).map_err(|error| error.to_string()),
            "board" => Board::find(&typed.to_string_lossy()).map(drop).map_err(|error| error.to_string()),
            _ => settings::check(long, flag, &typed),
        };
        checked.map_err(|problem| self.refuse(value.span(), format!("`{key}`: {problem}")))?;
        Ok(typed)
    }

    fn unknown(&self, key: &Key, own_keys: &[&'static str]) -> String {
        let mut known: Vec<_> = own_keys.iter().copied().chain(settings::flags().map(|(name, _)| name)).collect();
        known.sort_unstable();
        let spelling = &**key.get_ref();
        let advice = match nearest(spelling, known.iter().copied()) {
            _ if PROJECT_KEYS.contains(&spelling) => " (it belongs above the first table)".to_owned(),
            _ if MODEL_KEYS.contains(&spelling) => " (it belongs under `[models.NAME]`)".to_owned(),
            Some(nearest) => format!(" (the nearest is `{nearest}`)"),
            None => String::new(),
        };
        let (spelling, known) = (spelling.escape_debug(), known.join(", "));
        self.refuse(key.span(), format!("unknown key `{spelling}`{advice}; the keys here are {known}"))
    }

    fn table<'v, 'i>(&self, value: &'v Value<'i>, what: &str) -> Result<&'v DeTable<'i>, String> {
        let found = value.get_ref().type_str();
        let problem = || format!("{what}: expected a table such as `[models.NAME]`, but found a TOML {found}");
        value.get_ref().as_table().ok_or_else(|| self.refuse(value.span(), problem()))
    }

    fn string<'v>(&self, key: &str, value: &'v Value) -> Result<&'v str, String> {
        let problem = match value.get_ref() {
            DeValue::String(text) if text.is_empty() => "is empty".to_owned(),
            DeValue::String(text) if text.contains(char::is_control) => {
                format!("has a control character in {text:?}; separate folders with `/`, since `\\` starts an escape")
            }
            DeValue::String(text) => return Ok(text),
            other => format!("takes text in quotes, but is a TOML {}", other.type_str()),
        };
        Err(self.refuse(value.span(), format!("`{key}` {problem}")))
    }

    fn resolve(&self, path: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    fn place(&self, span: Range<usize>) -> String {
        format!("{}:{}", self.path.display(), self.text[..span.start].matches('\n').count() + 1)
    }

    fn refuse(&self, span: Range<usize>, problem: impl Display) -> String {
        format!("{}: {problem}", self.place(span))
    }
}

fn in_order<'t, 'i>(table: &'t DeTable<'i>) -> Vec<(&'t Key<'i>, &'t Value<'i>)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}
