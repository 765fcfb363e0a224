//! Runs a model's library in this process.

#![allow(unsafe_code)]

use tinsmith_bundle::Port;
use tinsmith_graph::Fault;
use tinsmith_llvm::Loaded;
use tinsmith_target::{Area, Entry};

use crate::entry_point::EntryPoint;
use crate::error::Kind;
use crate::{Bundle, Error, Model, Options, Target, compile};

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
    reset: EntryPoint,
    run: EntryPoint,
    arena: Memory,
    state: Memory,
    /// Keeps the code of `reset` and `run` loaded.
    _code: Loaded,
}

impl Jit {
    /// Compiles and loads a model, and resets its state. One that calls a function of the program's own is refused.
    ///
    /// Only the name, what to favour, the limits, the hop and the layouts apply. The other options are about linking.
    pub fn new(model: &Model, options: &Options) -> Result<Self, Error> {
        let host = Target::find(tinsmith_target::HOST)?;
        let Options { name, optimize, ram_limit, flash_limit, hop, channels_last, .. } = options.clone();
        let bundle = compile(
            model,
            &host,
            &Options { name, optimize, ram_limit, flash_limit, hop, channels_last, ..Options::default() },
        )?;
        let tinsmith_bundle::Bundle { name, object, memory, externals, .. } = &bundle.contents;
        if let Some(symbol) = externals.first() {
            return Err(model.refusal(format!("it calls `{symbol}`, so it runs only in a program that defines that")));
        }
        let fault = |error| model.fault("load", error);
        let code = host.backend.load(object.bytes()).map_err(fault)?;
        let find = |entry: Entry| Ok(EntryPoint::new(entry, code.address(&entry.symbol(name.as_str()))?));
        let (reset, run) = (find(Entry::Reset).map_err(fault)?, find(Entry::Run).map_err(fault)?);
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
        self.call(self.reset);
    }

    fn call(&mut self, entry: EntryPoint) -> i32 {
        let address_of = |area| match area {
            Area::Arena => self.arena.bytes().as_mut_ptr(),
            Area::State => self.state.bytes().as_mut_ptr(),
            Area::Fast | Area::Weights | Area::User => std::ptr::null_mut(),
        };
        // SAFETY: the code is loaded, and both areas are as it was compiled for. No input makes it reach outside them.
        unsafe { entry.call(address_of) }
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
        let status = self.call(self.run);
        let (contents, arena) = (&self.bundle.contents, &*self.arena.bytes());
        if status != 0 {
            let fault = Fault::of_status(status).expect("with its weights within, a library fails only with a fault");
            return Err(Kind::Run { name: contents.name.to_string(), fault }.into());
        }
        Ok(contents.outputs.iter().map(|port| &arena[place(port)]).collect())
    }

    /// As [`Self::run`], with the bytes of all the inputs joined.
    pub(crate) fn run_joined(&mut self, mut sample: &[u8]) -> Result<Vec<&[u8]>, Error> {
        let sizes = self.bundle.contents.inputs.iter().map(|port| port.ty.bytes());
        self.run(&Vec::from_iter(sizes.filter_map(|size| sample.split_off(..size))))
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
