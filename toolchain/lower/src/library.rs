//! Collects a module's functions and constants, keeping one copy of each.

use std::collections::HashMap;

use tinsmith_loops::{Constant, ConstantId, Function, FunctionId, Module};
use tinsmith_target::Entry;

use crate::weights::Collector;

/// Where some weights are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weights {
    Embedded(ConstantId),
    /// At this offset in the file.
    External(usize),
}

const CACHE_LINE: usize = 64;

pub struct Library {
    module: Module,
    align: usize,
    functions: HashMap<Function, FunctionId>,
    names: HashMap<String, usize>,
    constants: HashMap<Vec<u8>, ConstantId>,
    fills: HashMap<Vec<u8>, ConstantId>,
    external: Option<Collector>,
}

impl Library {
    pub fn new(name: &str, align: usize, external_weights: bool) -> Self {
        let module = Module { name: name.to_owned(), ..Module::default() };
        Self {
            module,
            align,
            functions: HashMap::new(),
            names: HashMap::new(),
            constants: HashMap::new(),
            fills: HashMap::new(),
            external: external_weights.then(Collector::default),
        }
    }

    /// Adds a function, unless an identical one exists. Layers of one shape often share code, under the first one's
    /// name.
    pub fn function(&mut self, name: &str, mut function: Function) -> FunctionId {
        // A loop's bound may depend on the weights, and changes no code. So a shared function gets the greatest.
        let mut bounds = Vec::new();
        function.visit_bounds(&mut |passes| bounds.push(std::mem::take(passes)));
        let id = *self.functions.entry(function).or_insert_with_key(|function| {
            // A name can occur twice, because the layers of each region are numbered from 0.
            let count = self.names.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(0);
            let name = if *count == 0 { name.to_owned() } else { format!("{name}.{count}") };
            self.module.functions.push((name, function.clone()));
            FunctionId(self.module.functions.len() - 1)
        });
        let mut bounds = bounds.into_iter();
        self.module.functions[id.0].1.visit_bounds(&mut |passes| *passes = bounds.next().unwrap_or(0).max(*passes));
        id
    }

    /// Prefixes a name, such as a hook's, with the module's name.
    pub fn symbol(&self, name: &str) -> String {
        format!("{}_{name}", self.module.name)
    }

    pub fn export(&mut self, entry: Entry, function: Function) -> FunctionId {
        let id = FunctionId(self.module.functions.len());
        self.module.exports.push(id);
        self.module.functions.push((entry.name().to_owned(), function));
        id
    }

    fn add_constant(&mut self, kind: &str, bytes: Vec<u8>) -> ConstantId {
        let id = ConstantId(self.module.constants.len());
        // Only an application core has this alignment. There, a wide load that straddles cache lines costs double.
        let align = if self.align >= 16 && bytes.len() >= 16 * CACHE_LINE { CACHE_LINE } else { self.align };
        self.module.constants.push(Constant { name: format!("{kind}.{}", id.0), align, bytes });
        id
    }

    pub fn constant(&mut self, kind: &str, bytes: Vec<u8>) -> ConstantId {
        if let Some(&id) = self.constants.get(&bytes) {
            return id;
        }
        let id = self.add_constant(kind, bytes.clone());
        self.constants.insert(bytes, id);
        id
    }

    pub fn weights(&mut self, kind: &str, bytes: Vec<u8>) -> Weights {
        if let Some(file) = &mut self.external {
            return Weights::External(file.add(bytes, self.align));
        }
        let id = self.constant(kind, bytes);
        self.module.weights.push(id);
        Weights::Embedded(id)
    }

    /// Takes the file of external weights. No weights may be added afterwards.
    pub fn take_weights_file(&mut self) -> Option<Vec<u8>> {
        self.external.take().map(Collector::into_file)
    }

    pub fn words(&mut self, kind: &str, words: impl IntoIterator<Item = i32>) -> ConstantId {
        self.constant(kind, words.into_iter().flat_map(i32::to_le_bytes).collect())
    }

    /// At least `len` copies of an element's bytes, for a kernel to read in place of padding.
    pub fn padding(&mut self, element: &[u8], len: usize) -> ConstantId {
        let id = self.fills.get(element).copied().unwrap_or_else(|| self.add_constant("padding", Vec::new()));
        self.fills.insert(element.to_vec(), id);
        let bytes = &mut self.module.constants[id.0].bytes;
        *bytes = element.repeat(len.max(bytes.len() / element.len()));
        id
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Replaces each function with the one at its position.
    pub fn replace_functions(&mut self, functions: Vec<Function>) {
        self.functions.clear();
        self.module.functions.iter_mut().zip(functions).for_each(|((_, old), new)| *old = new);
    }

    pub fn finish(self) -> Module {
        self.module
    }
}
