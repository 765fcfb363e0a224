//! Settings whose target or board has been found, ready to build a model with.

use std::path::{Path, PathBuf};

use tinsmith_board::Board;
use tinsmith_bundle::{BundleFiles, Destination, Image, Name};

use super::event::task;
use super::quantize::{self, Summary};
use super::{Observer, Settings, build};
use crate::board::{compile_for_board, configure};
use crate::pipeline::bundle_name;
use crate::{Bundle, Emit, Error, Model, Options, Package, Target, Weights};

/// All that decides a bundle, except the model.
pub struct Recipe {
    pub settings: Settings,
    pub target: Target,
    /// The target whose costs guide the quantizer. It is `target`, unless several targets save one file of ranges.
    pub quantizes_for: Target,
    /// These include the board's limits.
    pub options: Options,
    board: Option<Board>,
}

impl Recipe {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        const NO_TARGET: &str = "there is no target; add a line such as `targets = [\"cortex-m4f\"]` at the top";
        settings.check_conflicts()?;
        let board = settings.board.as_deref().map(Board::find).transpose().map_err(Error::other)?;
        let (target, options) = match (&board, &settings.target) {
            (Some(board), _) => configure(board, settings.compile_options())?,
            (None, Some(target)) => (Target::find(target)?, settings.compile_options()),
            (None, None) => return Err(Error::other(NO_TARGET)),
        };
        Ok(Self { settings, quantizes_for: target.clone(), target, options, board })
    }

    /// The files that a bundle of this model is made from, except those that the model's file refers to.
    pub fn sources(&self, model: &Path) -> Vec<PathBuf> {
        let mut sources = vec![model.to_owned()];
        sources.extend(self.target.path());
        sources.extend(self.board.iter().flat_map(|board| board.toml_files.clone()));
        sources.extend(self.options.objects.iter().cloned());
        sources.extend(self.settings.calibration_files());
        sources
    }

    /// Refuses, before any work, the files that are already known to be in the way.
    pub fn check_outputs(&self, model: &Path, folder: &Path, inputs: &[PathBuf]) -> Result<(), Error> {
        let set = BundleFiles(bundle_name(model, &self.options)?);
        let names = [set.required(), self.optional_files(&set.0)].concat();
        Destination { folder, set: &set, inputs }.check(&names).map_err(build::advise)?;
        quantize::check_output(&self.settings, inputs)
    }

    /// The names of the intermediate forms, the external weights and the image that the options ask for.
    fn optional_files(&self, name: &Name) -> Vec<String> {
        let forms = Emit::ALL.into_iter().filter(|&form| self.options.emits(form)).map(Emit::extension);
        let weights = (self.options.weights == Weights::External).then_some("weights");
        let image = self.options.package.contains(&Package::Image).then(|| Image::file_names(name));
        forms.chain(weights).map(|extension| format!("{name}.{extension}")).chain(image.into_iter().flatten()).collect()
    }

    /// Reads, quantizes and compiles a model.
    pub fn compile(&self, path: &Path, observer: Observer) -> Result<(Bundle, Option<Summary>), Error> {
        task(observer, &format!("{} for {}", path.display(), self.target.name()), || {
            let model = Model::read_with(path, &self.settings.read_options())?;
            let (model, quantized) =
                quantize::apply(model, &self.settings, || Ok(Some(self.quantizes_for.clone())), observer)?;
            let bundle = match &self.board {
                Some(board) => compile_for_board(&model, board, self.options.clone()),
                None => crate::compile(&model, &self.target, &self.options),
            }?;
            Ok((bundle, quantized))
        })
    }
}
