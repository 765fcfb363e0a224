//! The checks and the archive members that the options about linking ask for.

use tinsmith_bundle::{Pairing, Section};
use tinsmith_lower::{Lowered, weights_checker};

use crate::audit::sha256;
use crate::descriptor::descriptor;
use crate::{Bundle, Error, Model, Options, Target, Weights};

/// Refuses, before any code is made, sections that could not be honoured.
pub fn check(options: &Options) -> Result<(), Error> {
    for section in options.code_section.iter().chain(&options.weights_section) {
        section.parse::<Section>().map_err(Error::other)?;
    }
    match &options.weights_section {
        Some(section) if options.weights == Weights::External => Err(Error::other(format!(
            "external weights are in a file of their own, so they cannot be in the section `{section}`; choose one"
        ))),
        _ => Ok(()),
    }
}

/// In an object, a section's name is a symbol too. `provided` are the functions that the program defines.
pub fn check_sections(options: &Options, lowered: &Lowered, provided: &[String]) -> Result<(), Error> {
    let module = &lowered.module;
    let own = || module.functions.iter().map(|(name, _)| name).chain(module.constants.iter().map(|data| &data.name));
    let is_symbol = |section: &&String| {
        provided.contains(section) || own().any(|name| **section == format!("{}_{name}", module.name))
    };
    match options.code_section.iter().chain(&options.weights_section).find(is_symbol) {
        Some(name) => Err(Error::other(format!("`{name}` names a symbol, so it cannot name a section; use `.{name}`"))),
        None => Ok(()),
    }
}

/// Adds the descriptor, the check of external weights, and the user's objects. Each is an object apart, so that it is
/// linked only if it is used, even by a linker that drops no sections.
pub fn add_members(mut bundle: Bundle, model: &Model, target: &Target) -> Result<Bundle, Error> {
    let symbol = format!("{}_descriptor", bundle.name());
    let assembly = Pairing::placeholder(&bundle.contents.name).descriptor_assembly();
    let object = target.backend.compile_data(&symbol, &descriptor(&bundle.contents, &bundle.layers), &assembly);
    let object = object.map_err(|error| model.fault("describe", error))?;
    bundle.contents.add_member(&symbol, object).map_err(|error| model.fault("describe", error))?;

    if let Some(weights) = &bundle.contents.weights {
        let module = weights_checker(bundle.name(), &weights.file, bundle.contents.memory.arena_align);
        let options = tinsmith_llvm::Options { for_size: true, ..Default::default() };
        let compiled =
            target.backend.compile(&module, &options).map_err(|error| model.fault("generate code", error))?;
        let added = bundle.contents.add_member(&format!("{}_check_weights", module.name), compiled.object);
        added.map_err(|error| model.fault("generate code", error))?;
    }

    let mut digests = Vec::new();
    for path in &bundle.options.objects {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let object = crate::model::read_file(path)?;
        digests.push(sha256(&object));
        let added = bundle.contents.add_member(&stem, object);
        added.map_err(|error| Error::other(format!("{}: {error}", path.display())))?;
        bundle.sources.push(path.clone());
    }
    bundle.contents.audit = model.history.audit(&bundle.options, &digests);
    Ok(bundle)
}
