//! Builds one model, and writes its bundle. [`super::project`] builds several.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tinsmith_bundle::WriteError;

use super::event::warn;
use super::quantize::Summary;
use super::recipe::Recipe;
use super::{Observer, Settings, json};
use crate::{Bundle, Error};

/// The folder that outputs go under unless `out` is set.
pub(super) const DEFAULT_OUT: &str = "build";

/// A bundle that is on the disk.
#[derive(Serialize)]
pub struct Built {
    /// The manifest holds the name too, so it is not serialised twice.
    #[serde(skip)]
    pub name: String,
    #[serde(flatten)]
    pub manifest: serde_json::Value,
    #[serde(serialize_with = "json::path")]
    pub folder: PathBuf,
    pub files: Vec<String>,
    /// Whether a project's build found it current, and left it alone.
    pub up_to_date: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantized: Option<Summary>,
}

impl Built {
    pub(super) fn new(bundle: &Bundle, folder: &Path, quantized: Option<Summary>) -> Self {
        let name = bundle.name().to_owned();
        let files = bundle.files().into_iter().map(|file| file.name).chain([format!("{name}.d")]).collect();
        Self { name, manifest: json::manifest(bundle), folder: folder.to_owned(), files, up_to_date: false, quantized }
    }

    /// As [`Bundle::ram_size`].
    pub fn ram_size(&self) -> usize {
        self.size("ram", "total")
    }

    /// As [`Bundle::flash_size`].
    pub fn flash_size(&self) -> usize {
        self.size("flash", "total")
    }

    pub(super) fn size(&self, group: &str, key: &str) -> usize {
        self.manifest[group][key].as_u64().expect("a manifest has its sizes") as usize
    }
}

/// Compiles a model's file for the settings' target or board, and writes the bundle.
pub fn build(model: &Path, settings: &Settings, observer: Observer) -> Result<(Bundle, Built), Error> {
    let recipe = Recipe::new(settings.clone())?;
    let folder = settings.out.clone().unwrap_or_else(|| Path::new(DEFAULT_OUT).join(recipe.target.name()));
    recipe.check_outputs(model, &folder, &recipe.sources(model))?;
    let (bundle, quantized) = recipe.compile(model, observer)?;
    warn(observer, bundle.write_with_notices(&folder).map_err(advise)?);
    let built = Built::new(&bundle, &folder, quantized);
    Ok((bundle, built))
}

/// Adds the remedy for a folder that cannot be written to.
pub(super) fn advise(error: WriteError) -> Error {
    Error::other(error.advise("choose another folder with -o"))
}
