//! The package `image`. It is a second build of the model, as position-independent code with its helpers inside.

mod harness;

use tinsmith_bundle::{Features, Image, LinkError};
use tinsmith_target::RelocationModel;

pub(crate) use self::harness::link_opener;
use crate::{Bundle, Error, Model, Options, Package, Target, Weights, pipeline};

/// A request for an image, with nothing in it that is known not to work.
pub(crate) struct Request<'a> {
    model: &'a Model,
    target: Target,
    options: Options,
    features: Features,
}

impl<'a> Request<'a> {
    /// Gives `None` if the options ask for no image.
    pub fn new(model: &'a Model, target: &Target, options: &Options) -> Result<Option<Self>, Error> {
        if !options.package.contains(&Package::Image) {
            return Ok(None);
        }
        let features = Features::of(&target.file, target.backend.core()).map_err(|reason| {
            Error::other(format!("the package `image` cannot serve the target `{}`: {reason}", target.file.origin))
        })?;
        check_calls(model, options)?;

        let mut file = tinsmith_target::Target { relocation_model: RelocationModel::Pic, ..target.file.clone() };
        // Our linker does not shorten code.
        if target.backend.core().has("relax") {
            file.features.retain(|feature| feature != "+relax");
            file.features.push("-relax".to_owned());
        }
        let options = Options {
            // An image is whole, so that one digest covers all that runs. These are about the library.
            weights: Weights::Embedded,
            flash_limit: options.flash_limit.filter(|_| options.weights == Weights::Embedded),
            weights_section: None,
            code_section: None,
            debug: false,
            emit: Vec::new(),
            package: Vec::new(),
            ..options.clone()
        };
        Ok(Some(Self { model, target: Target::new(file)?, options, features }))
    }

    /// The result's `linked` is the file, and the rest describes the code in it.
    pub fn build(&self) -> Result<Bundle, Error> {
        let built = pipeline::search(self.model, &self.target, &self.options, |bundle| self.link(bundle));
        built.map_err(Error::of_image)
    }

    fn link(&self, mut bundle: Bundle) -> Result<Bundle, Error> {
        let contents = &mut bundle.contents;
        let readers = Vec::from_iter(contents.fed_inputs().map(|(position, _, symbol)| (symbol, position)));
        let helpers = self.target.backend.compile_helpers(contents.object.undefined_symbols(), &readers);
        let helpers = helpers.map_err(|error| self.model.fault("generate helpers", error))?;
        contents.memory.stack_size += helpers.extra_stack_bytes;
        let image = Image::link(contents, &helpers.object, self.features).map_err(|error| match error {
            LinkError::Malformed(_) => self.model.fault("link image", error),
            _ => self.model.refusal(format!("it cannot be the package `image`: {error}")),
        })?;
        Ok(Bundle { linked: Some(image), ..bundle })
    }
}

/// Refuses whatever would have the image call the program by name.
fn check_calls(model: &Model, options: &Options) -> Result<(), Error> {
    let flags = [
        (options.instrument, "--instrument calls its hooks"),
        (options.core_count() > 1, "--cores calls its `parallel_for`"),
        (!options.objects.is_empty(), "--add-object needs its linker"),
    ];
    let flag = flags.into_iter().find_map(|(is_set, reason)| is_set.then(|| reason.to_owned()));
    let call = || pipeline::externals(&model.graph).first().map(|symbol| format!("the model calls its `{symbol}`"));
    flag.or_else(call).map_or(Ok(()), |reason| {
        Err(model
            .refusal(format!("the package `image` is never linked with the program, but {reason}; drop one of them")))
    })
}
