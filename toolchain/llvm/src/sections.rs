//! Puts code and weights in the sections that the user named.

use inkwell::module::Module;
use tinsmith_loops as loops;

use crate::{Options, translate};

pub fn place(module: &Module, source: &loops::Module, options: &Options) {
    if let Some(section) = &options.code_section {
        let defined = module.get_functions().filter(|function| function.count_basic_blocks() > 0);
        defined.for_each(|function| function.set_section(Some(section)));
    }
    if let Some(section) = &options.weights_section {
        let symbols = source.weights.iter().map(|id| translate::symbol(source, &source.constants[id.0].name));
        // The optimiser has removed any weights that nothing reads.
        symbols.filter_map(|symbol| module.get_global(&symbol)).for_each(|global| global.set_section(Some(section)));
    }
}
