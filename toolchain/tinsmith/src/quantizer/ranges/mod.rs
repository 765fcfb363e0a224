//! The result of calibration, and its file, which `docs/quantizing.md` describes.

mod choices;

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use tinsmith_bundle::{NamedFile, Notice, Origin, WriteError};
use tinsmith_quantize::{Calibration, Shifts, Statistics};
use tinsmith_target::explain;
use toml::Spanned;

use crate::model::read_file;
use crate::{Error, Model, QuantizeOptions, Samples};

/// Format 1 has no choices, names other tensors, and has other constants in its digest.
const FORMAT: i64 = 2;

const FIRST_LINE: &str = "# What a float model's tensors held on its samples, for `tinsmith build --ranges`.";

/// Starts the last line, whose digest shows whether the user has edited the others.
const SEAL: &str = "# SHA-256 of the lines above, as they were saved: ";

/// What a float model's tensors held on some samples, and the precision that suits each layer: all that quantizing
/// needs of the data.
#[derive(Clone, Debug)]
pub struct Ranges {
    /// A digest of the constants of the model that they were measured on.
    weights: Option<String>,
    calibration: Calibration,
    /// Whether their file was changed after its ratios were measured. Those may then refuse a build, but vouch for none.
    is_edited: bool,
    /// The samples and the options that the choices were searched for with. A file has neither.
    search: Option<(Samples, QuantizeOptions)>,
    /// The file that they were read from.
    path: Option<PathBuf>,
    /// The files of the model and of the samples that they were measured on.
    sources: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Version {
    format: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "format")]
    _format: i64,
    weights: Option<String>,
    #[serde(default)]
    tensor: Vec<Spanned<Entry>>,
    choices: Option<choices::Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Entry {
    name: String,
    range: [f32; 2],
    extremes: [f32; 2],
    #[serde(default)]
    input_means: Vec<f32>,
    shifts: Option<Vec<i32>>,
}

impl Ranges {
    pub(super) fn new(model: &Model, samples: &Samples, options: &QuantizeOptions, calibration: Calibration) -> Self {
        let (sources, search) = ([&model.files[..], &samples.files].concat(), Some((samples.clone(), options.clone())));
        Self { weights: Some(digest(model, FORMAT)), calibration, is_edited: false, search, path: None, sources }
    }

    pub(super) fn search(&self) -> Option<&(Samples, QuantizeOptions)> {
        self.search.as_ref()
    }

    pub(super) fn is_edited(&self) -> bool {
        self.is_edited
    }

    /// The files that they come from.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.sources.iter().chain(&self.path).cloned().collect()
    }

    /// Reads a file that [`Self::write`] wrote.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let in_file = |problem: String| Error::other(format!("{}: {}", path.display(), problem.trim_end()));
        let text = String::from_utf8(read_file(path)?)
            .map_err(|_| in_file("it is not UTF-8 text, as a file of ranges is".to_owned()))?;
        Ok(Self { path: Some(path.to_owned()), ..Self::parse(&text).map_err(in_file)? })
    }

    /// Writes them as TOML, without losing a bit. An earlier file stays until the new one is on the disk.
    ///
    /// It replaces only an empty file or ranges that Tinsmith wrote, and keeps edited ones as `FILE.edited-N`.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let written = self.write_with_notice(path.as_ref());
        written.map(drop).map_err(|error| Error::other(error.advise("choose another file")))
    }

    pub(crate) fn write_with_notice(&self, path: &Path) -> Result<Option<Notice>, WriteError> {
        let text = self.to_string();
        NamedFile { path, inputs: &self.sources, recognise: &|old| origin(old, &text) }.write(text.as_bytes())
    }

    pub(crate) fn check_path(path: &Path, inputs: &[PathBuf]) -> Result<(), WriteError> {
        NamedFile { path, inputs, recognise: &|old| origin(old, "") }.check()
    }

    fn parse(text: &str) -> Result<Self, String> {
        // The format is read first, so that a newer file is refused for its version and not for a new key.
        let Version { format } = toml::from_str(text).map_err(|error| explain(&error))?;
        if !(1..=FORMAT).contains(&format) {
            return Err(format!("found format {format}, but this release reads 1 to {FORMAT}"));
        }
        let Document { weights, tensor: entries, choices, .. } =
            toml::from_str(text).map_err(|error| explain(&error))?;
        let at_line =
            |(start, problem): (usize, String)| format!("line {}: {problem}", text[..start].matches('\n').count() + 1);
        let mut choices = choices.map(choices::Table::read).transpose().map_err(at_line)?;
        let is_edited = choices.is_some() && (weights.is_none() || !is_sealed(&normalised(text)));
        if weights.is_none() {
            // Without the digest, the saved weights may be another model's.
            choices.iter_mut().flat_map(|choices| &mut choices.layers).for_each(|layer| layer.weights = None);
        }
        let (mut calibration, mut names) =
            (Calibration { has_format_1: format == 1, choices, ..Calibration::default() }, HashSet::new());
        for entry in entries {
            let (start, Entry { name, range, extremes, input_means, shifts }) =
                (entry.span().start, entry.into_inner());
            let refuse = |problem| Err(at_line((start, format!("{name}: {problem}"))));
            if ![range, extremes].iter().all(|ends| ends.is_sorted()) {
                return refuse("`range` and `extremes` each take two numbers, the lower first");
            }
            if !input_means.iter().all(|mean| mean.is_finite()) {
                return refuse("`input-means` must be finite");
            }
            if !names.insert(name.clone()) {
                return refuse("an earlier tensor has this name");
            }
            calibration.shifts.extend(shifts.map(|exponents| Shifts { name: name.clone(), exponents }));
            calibration.tensors.push(Statistics { name, extremes, range, input_means });
        }
        Ok(Self { weights, calibration, is_edited, search: None, path: None, sources: Vec::new() })
    }

    fn format(&self) -> i64 {
        if self.calibration.has_format_1 { 1 } else { FORMAT }
    }

    pub(super) fn calibration_for(&self, model: &Model) -> Result<&Calibration, Error> {
        if self.weights.as_ref().is_some_and(|weights| *weights != digest(model, self.format())) {
            return Err(self.misfit(model, "they were measured with other weights"));
        }
        Ok(&self.calibration)
    }

    pub(super) fn misfit(&self, model: &Model, problem: impl Display) -> Error {
        let place = self.path.as_ref().map(|path| format!(" in {}", path.display())).unwrap_or_default();
        model.refusal(format!("the ranges{place} do not fit: {problem}; calibrate again"))
    }
}

/// The text of their file.
impl Display for Ranges {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        self.write_unsealed(&mut text)?;
        f.write_str(&if self.is_edited { text } else { sealed(&text) })
    }
}

impl Ranges {
    fn write_unsealed(&self, f: &mut impl fmt::Write) -> fmt::Result {
        writeln!(f, "{FIRST_LINE}\nformat = {}", self.format())?;
        if let Some(weights) = &self.weights {
            writeln!(f, "weights = {}", quoted(weights))?;
        }
        for Statistics { name, extremes, range, input_means } in &self.calibration.tensors {
            let [range, extremes] = [range, extremes].map(|ends| numbers(ends));
            writeln!(f, "\n[[tensor]]\nname = {}\nrange = [{range}]\nextremes = [{extremes}]", quoted(name))?;
            if !input_means.is_empty() {
                write_list(f, "input-means", input_means)?;
            }
            for Shifts { exponents, .. } in self.calibration.shifts.iter().filter(|shifts| shifts.name == *name) {
                writeln!(f, "shifts = {exponents:?}")?;
            }
        }
        self.calibration.choices.iter().try_for_each(|choices| choices::write(f, choices))
    }
}

fn quoted(text: &str) -> toml::Value {
    text.into()
}

fn write_list(f: &mut impl fmt::Write, key: &str, list: &[f32]) -> fmt::Result {
    let lines = String::from_iter(list.chunks(8).map(|line| format!("    {},\n", numbers(line))));
    writeln!(f, "{key} = [\n{lines}]")
}

fn sealed(text: &str) -> String {
    format!("{text}{SEAL}{:x}\n", Sha256::digest(text))
}

fn is_sealed(file: &str) -> bool {
    file.rsplit_once(SEAL).is_some_and(|(text, _)| sealed(text) == file)
}

/// Undoes what an editor or version control may do to a file that nobody has edited.
fn normalised(file: &str) -> String {
    file.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Judges a file that is in the way of ranges with this text.
fn origin(old: &[u8], new: &str) -> Origin {
    let old = normalised(&String::from_utf8_lossy(old));
    if !old.lines().any(|line| line == FIRST_LINE || line.starts_with(SEAL)) || toml::from_str::<Version>(&old).is_err()
    {
        Origin::Foreign
    } else if sealed(&old) == new || is_sealed(&old) {
        Origin::Intact
    } else {
        Origin::Marked
    }
}

fn numbers(numbers: &[f32]) -> String {
    // TOML is read as float64. For a very few float32s, the shortest text then rounds to a neighbour.
    let text = |&number: &f32| {
        let short = format!("{number:?}");
        if short.parse().is_ok_and(|wide: f64| wide as f32 == number) {
            short
        } else {
            format!("{:?}", f64::from(number))
        }
    };
    Vec::from_iter(numbers.iter().map(text)).join(", ")
}

/// A digest of the float constants that the graph reads. Format 1 took every one that the import made on the way.
fn digest(model: &Model, format: i64) -> String {
    let graph = &model.graph;
    let constants = match format {
        1 => Vec::from_iter(&graph.values),
        _ => graph.body.all_nodes().into_iter().flat_map(|node| &node.inputs).map(|&id| &graph[id]).collect(),
    };
    let floats = constants.into_iter().filter(|value| value.ty.element.is_float());
    let hasher = floats.filter_map(|value| value.constant.as_ref()).fold(Sha256::new(), Digest::chain_update);
    format!("{:x}", hasher.finalize())
}
