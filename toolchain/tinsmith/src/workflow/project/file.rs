//! Reads `tinsmith.toml`, which `docs/projects.md` describes. Each refusal gives a line.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use tinsmith_board::Board;
use tinsmith_bundle::Name;
use tinsmith_target::{Target, nearest};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::per_target::PerTarget;
use crate::Error;
use crate::workflow::Settings;
use crate::workflow::build::DEFAULT_OUT;
use crate::workflow::settings::{KEYS, Key, Kind};

pub const FORMAT: u32 = 1;

pub const DEFAULT_NAME: &str = "tinsmith_models";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The top level's keys that are not settings.
const PROJECT_KEYS: [&str; 3] = ["format", "models", "targets"];
/// A model's keys that are not settings.
const MODEL_KEYS: [&str; 2] = ["path", "targets"];

/// A project file that has been read. Every path in it is absolute, or relative to the working folder.
pub struct Project {
    pub(crate) path: PathBuf,
    /// The name of the project's header.
    pub(crate) name: Name,
    /// The models in the order of the file.
    pub(crate) models: Vec<ProjectModel>,
}

pub(crate) struct ProjectModel {
    pub name: Name,
    pub path: PathBuf,
    /// The settings of its table, merged with those of the top level.
    pub(super) settings: PerTarget,
    /// `FILE:LINE`, for messages.
    pub place: String,
}

impl Project {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let shown = path.display();
        let text = read_text(path).map_err(|cause| Error::other(format!("cannot read {shown}: {cause}")))?;
        let table = DeTable::parse(&text)
            .map_err(|error| Error::other(format!("{shown}: {}", error.to_string().trim_end())))?;
        Reader { path, text: &text }.project(table.get_ref()).map_err(Error::other)
    }
}

impl ProjectModel {
    /// The defaults that it gives to a workflow other than `build`. They are the same for each of its targets.
    pub fn inheritable_settings(&self) -> Result<Settings, Error> {
        self.settings.first().check_conflicts()?;
        Ok(self.settings.first().clone().inheritable())
    }

    /// If it saves ranges, the settings of its first build, whose target decides the quantizer's choices for all.
    pub fn deciding_build(&self) -> Option<&Settings> {
        Some(self.settings.first()).filter(|first| first.save_ranges.is_some() && first.has_destination())
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}

type TomlKey<'a> = Spanned<DeString<'a>>;
type Value<'a> = Spanned<DeValue<'a>>;

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Reader<'_> {
    fn project(&self, table: &DeTable) -> Result<Project, String> {
        // The format comes first, so that a newer file is refused for its version and not for a new key.
        self.check_format(table)?;
        let defaults = Settings { out: Some(self.resolve(DEFAULT_OUT)), ..Settings::default() };
        let shared = self.settings(table, &PROJECT_KEYS)?.or(&PerTarget::single(defaults));
        let name = self.name(table)?.unwrap_or_else(|| Name::from_text(DEFAULT_NAME));

        let mut models: Vec<ProjectModel> = Vec::new();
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

    fn check_format(&self, table: &DeTable) -> Result<(), String> {
        let Some(format) = table.get("format") else { return Ok(()) };
        let found = &self.text[format.span()];
        if found != FORMAT.to_string() {
            return Err(self.refuse(format.span(), format!("found format {found}, but this release reads {FORMAT}")));
        }
        Ok(())
    }

    fn model(&self, key: &TomlKey, value: &Value, shared: &PerTarget) -> Result<ProjectModel, String> {
        let table = self.table(value, &format!("the model `{}`", key.get_ref()))?;
        let settings = self.settings(table, &MODEL_KEYS)?.or(shared);
        let name = match self.name(table)? {
            Some(name) => name,
            None => key.get_ref().parse().map_err(|error| self.refuse(key.span(), error))?,
        };
        let missing = || self.refuse(key.span(), format!("the model `{name}` needs a line `path = \"FILE\"`"));
        let path = self.resolve(self.string("path", table.get("path").ok_or_else(missing)?)?);
        Ok(ProjectModel { name, path, settings, place: self.place(key.span()) })
    }

    fn name(&self, table: &DeTable) -> Result<Option<Name>, String> {
        let name =
            |value: &Value| self.string("name", value)?.parse().map_err(|error| self.refuse(value.span(), error));
        table.get("name").map(name).transpose()
    }

    /// Reads the settings of a table, and refuses a key that is neither a setting nor one of `own_keys`.
    fn settings(&self, table: &DeTable, own_keys: &[&'static str]) -> Result<PerTarget, String> {
        let (mut settings, mut targets) = (Settings::default(), Vec::new());
        for (written, value) in in_order(table) {
            let spelling = &**written.get_ref();
            let Some(key) = Key::find(if spelling == "targets" { "target" } else { spelling }) else {
                if own_keys.contains(&spelling) {
                    continue;
                }
                return Err(self.unknown(written, own_keys));
            };
            if matches!(key.name, "target" | "board") && settings.has_destination() {
                return Err(self.refuse(written.span(), "give only one of `targets`, `target` and `board` in a table"));
            }
            let values = self.values(written, key, value)?;
            key.set(&mut settings, &values).map_err(|problem| self.refuse(value.span(), problem))?;
            if key.name == "target" {
                targets = values.iter().map(|target| target.to_string_lossy().into_owned()).collect();
            }
        }
        Ok(PerTarget::new(settings, targets))
    }

    /// Checks a key's value, or each item if it takes a list.
    fn values(&self, written: &TomlKey, key: &Key, value: &Value) -> Result<Vec<OsString>, String> {
        let (spelling, is_target) = (&**written.get_ref(), key.name == "target");
        let items = match value.get_ref() {
            DeValue::Array(items) if is_target && items.is_empty() => {
                return Err(
                    self.refuse(written.span(), format!("`{spelling}` is empty; `tinsmith targets` lists them"))
                );
            }
            DeValue::Array(items) if is_target || key.is_list => items,
            _ => std::slice::from_ref(value),
        };
        let checked = |item: &Value| {
            let text = self.as_typed(spelling, key, item)?;
            check(key, &text).map_err(|problem| self.refuse(item.span(), format!("`{spelling}`: {problem}")))?;
            Ok(text)
        };
        items.iter().map(checked).collect()
    }

    /// Spells a value as it would be typed after the flag in the working folder.
    fn as_typed(&self, spelling: &str, key: &Key, value: &Value) -> Result<OsString, String> {
        let text = match value.get_ref() {
            DeValue::Integer(integer) => i128::from_str_radix(integer.as_str(), integer.radix())
                .map_err(|_| self.refuse(value.span(), format!("`{spelling}` is too large")))?
                .to_string(),
            DeValue::Float(number) if key.name == "min-snr" => number.to_string(),
            DeValue::Boolean(switch) if matches!(key.kind, Kind::Switch) => switch.to_string(),
            _ => self.string(spelling, value)?.to_owned(),
        };
        let is_path = match key.name {
            "target" | "board" => Target::is_path(&text),
            _ => matches!(key.kind, Kind::Path),
        };
        Ok(if is_path { self.resolve(&text).into() } else { text.into() })
    }

    fn unknown(&self, key: &TomlKey, own_keys: &[&'static str]) -> String {
        let mut known: Vec<_> = own_keys.iter().copied().chain(KEYS.iter().map(|key| key.name)).collect();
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

/// A target or a board is looked up now, so that a wrong one is refused with its line.
fn check(key: &Key, value: &OsStr) -> Result<(), String> {
    match key.name {
        "target" => crate::Target::find(&value.to_string_lossy()).map(drop).map_err(|error| error.to_string()),
        "board" => Board::find(&value.to_string_lossy()).map(drop).map_err(|error| error.to_string()),
        _ => key.check(value),
    }
}

fn in_order<'t, 'i>(table: &'t DeTable<'i>) -> Vec<(&'t TomlKey<'i>, &'t Value<'i>)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}
