//! StableHLO, as the MLIR text that JAX exports.

mod constant;
mod importer;
mod interleave;
mod node;
mod operators;
mod outline;
mod precision;
mod scalar;
mod survey;
mod symbols;
mod syntax;

use std::collections::HashSet;

use tinsmith_graph::{Graph, ModelNode, Op};

use self::importer::Importer;
pub(crate) use self::outline::outline;
use self::syntax::{Function, Module};
use crate::Options;
use crate::error::{Error, Result};
use crate::foreign::text_start;

const BYTECODE: &[u8] = b"ML\xefR";

/// Whether a file starts as MLIR does.
pub(crate) fn is_mlir(file: &[u8]) -> bool {
    const OPENINGS: [&[u8]; 7] =
        [b"module", b"func.func", b"\"builtin.module\"", b"\"func.func\"", b"#loc", b"//", BYTECODE];
    OPENINGS.iter().any(|opening| text_start(file).starts_with(opening))
}

pub(crate) fn import(file: &[u8], options: &Options) -> Result<Graph> {
    let module = parse(file)?;
    let main = main_function(&module, options)?;
    survey::check(&module, main, options)?;
    options.check_dims(&[])?;
    let mut importer = Importer::new(&module, main, options);
    let (mut arguments, mut named) = (Vec::new(), HashSet::new());
    for definition in main.body.arguments.iter().map(|&argument| &module[argument]) {
        let composer = &mut importer.composer;
        composer.set_place(ModelNode::new(definition.position.into(), &format!("input {}", definition.name)));
        for ty in interleave::tensors(&definition.ty) {
            let input = composer.input(interleave::stored_type(ty))?;
            composer.set_name(input, definition.name);
            named.insert(input);
            arguments.extend(interleave::split(composer, ty, input)?);
        }
    }
    importer.composer.set_place(ModelNode::new(main.position.into(), &format!("@{}", main.name)));
    let mut parts = importer.block(&main.body, &arguments)?.into_iter();

    let (mut composer, mut outputs) = (importer.composer, Vec::new());
    for (index, &result) in main.body.returned.iter().enumerate() {
        for ty in interleave::tensors(&module[result].ty) {
            let mut output = interleave::join(&mut composer, ty, &mut parts)?;
            // A value has one name, so a value that is returned again needs a copy.
            if !named.insert(output) {
                output = composer.node(Op::Reshape, &[output], vec![interleave::stored_type(ty)])?[0];
            }
            composer.set_name(output, &output_name(main, index));
            outputs.push(output);
        }
    }
    composer.finish(outputs)
}

fn parse(file: &[u8]) -> Result<Module<'_>> {
    if file.starts_with(BYTECODE) {
        let problem = "it is MLIR bytecode. Save the text instead, as `as_text()` and `mlir_module()` give it in JAX";
        return Err(Error::Invalid { place: "the file".into(), problem: problem.to_owned() });
    }
    let text = str::from_utf8(file).map_err(|error| {
        let line = file[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        let problem = "it is in another encoding, or damaged. Save the file as UTF-8".to_owned();
        Error::Invalid { place: format!("line {line}").into(), problem }
    })?;
    syntax::parse(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let is_left_open = text.matches('{').count() > text.matches('}').count();
        if is_left_open { Error::Damaged(error.to_string()) } else { error }
    })
}

fn main_function<'a>(module: &'a Module<'a>, options: &Options) -> Result<&'a Function<'a>> {
    let name = options.signature.as_deref().unwrap_or("main");
    let only = module.functions.values().next().filter(|_| module.functions.len() == 1 && options.signature.is_none());
    let missing = || Error::Invalid { place: "the module".into(), problem: format!("there is no function @{name}") };
    module.function(name).or(only).ok_or_else(missing)
}

fn output_name(main: &Function, index: usize) -> String {
    let name = main.result_attributes.get(index).and_then(|attributes| attributes.field("jax.result_info")?.text());
    String::from_utf8_lossy(&constant::unescape(name.unwrap_or_default())).into_owned()
}
