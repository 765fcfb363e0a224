//! Runs a model's library in this process.

#![allow(unsafe_code)]

use std::mem;

use tinsmith_bundle::Port;
use tinsmith_graph::Fault;
use tinsmith_llvm::Loaded;
use tinsmith_target::Entry;

use crate::error::Kind;
use crate::{Bundle, Error, Model, Options, Target, compile};

type Reset = unsafe extern "C" fn(state: *mut u8);
type Run = unsafe extern "C" fn(arena: *mut u8, state: *mut u8) -> i32;

/// A model that is compiled for this computer and ready to run, with no C compiler and no file.
///
/// It runs the very library that [`compile`] makes for the target `host`.
///
/// ```no_run
/// # fn main() -> Result<(), tinsmith::Error> {
/// let mut jit = tinsmith::Jit::new(&tinsmith::Model::read("kws.tflite")?, &tinsmith::Options::default())?;
/// let scores = jit.run(&[&[0; 490]])?[0];
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Jit {
    bundle: Bundle,
    reset: Reset,
    run: Run,
    arena: Memory,
    state: Memory,
    /// Keeps the code of `reset` and `run` loaded.
    _code: Loaded,
}

impl Jit {
    /// Compiles and loads a model, and resets its state. One that calls a function of the program's own is refused.
    ///
    /// Only the name, what to favour and the limits apply. The other options are about linking.
    pub fn new(model: &Model, options: &Options) -> Result<Self, Error> {
        let host = Target::find(tinsmith_target::HOST)?;
        let &Options { optimize, ram_limit, flash_limit, .. } = options;
        let bundle = compile(
            model,
            &host,
            &Options { name: options.name.clone(), optimize, ram_limit, flash_limit, ..Options::default() },
        )?;
        let tinsmith_bundle::Bundle { name, object, memory, externals, .. } = &bundle.contents;
        if let Some(symbol) = externals.first() {
            return Err(model.refusal(format!("it calls `{symbol}`, so it runs only in a program that defines that")));
        }
        let fault = |error| model.fault("load", error);
        let code = host.backend.load(object.bytes()).map_err(fault)?;
        let [reset, run] =
            Entry::Run.with_reset().map(|entry| code.address(&entry.symbol(name.as_str())).map_err(fault));
        // SAFETY: these are the signatures that the header declares.
        let (reset, run) =
            unsafe { (mem::transmute::<*const (), Reset>(reset?), mem::transmute::<*const (), Run>(run?)) };
        let [arena, state] = [memory.arena_size, memory.state_size].map(|size| Memory::new(size, memory.arena_align));
        let mut jit = Self { bundle, reset, run, arena, state, _code: code };
        jit.reset();
        Ok(jit)
    }

    /// The library that runs.
    pub fn bundle(&self) -> &Bundle {
        &self.bundle
    }

    /// Returns a recurrent or streaming model to its first state.
    pub fn reset(&mut self) {
        // SAFETY: the code is loaded, and the state has the size and the alignment that it was compiled for.
        unsafe { (self.reset)(self.state.bytes().as_mut_ptr()) }
    }

    /// Runs the model once. Each input and output is the bytes of a tensor, little-endian and row-major, in the model's
    /// order. The state carries over to the next run.
    pub fn run(&mut self, inputs: &[&[u8]]) -> Result<Vec<&[u8]>, Error> {
        let (contents, arena) = (&self.bundle.contents, self.arena.bytes());
        let expected = Vec::from_iter(contents.inputs.iter().map(|port| port.ty.bytes()));
        let found = Vec::from_iter(inputs.iter().map(|input| input.len()));
        if found != expected {
            return Err(Error::other(format!(
                "{} takes inputs of {expected:?} bytes, but was given {found:?}",
                contents.name
            )));
        }
        let place = |port: &Port| port.offset..port.offset + port.ty.bytes();
        contents.inputs.iter().zip(inputs).for_each(|(port, input)| arena[place(port)].copy_from_slice(input));
        // SAFETY: as in `reset`, and likewise for the arena. No input makes the library reach outside the two.
        let status = unsafe { (self.run)(arena.as_mut_ptr(), self.state.bytes().as_mut_ptr()) };
        if status != 0 {
            let fault = Fault::of_status(status).expect("with its weights within, a library fails only with a fault");
            return Err(Kind::Run { name: contents.name.to_string(), fault }.into());
        }
        Ok(contents.outputs.iter().map(|port| &arena[place(port)]).collect())
    }
}

/// Bytes that start on a multiple of an alignment.
#[derive(Debug)]
struct Memory {
    storage: Vec<u8>,
    start: usize,
}

impl Memory {
    fn new(size: usize, align: usize) -> Self {
        let storage = vec![0; size + align];
        Self { start: storage.as_ptr().align_offset(align), storage }
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..]
    }
}
