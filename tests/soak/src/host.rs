//! Runs a library for the host in this process, with guard pages around its arena, its state and its weights.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ptr;

use rand::{Rng, SeedableRng};
use tinsmith::Bundle;
use tinsmith::internal::{self, EntryPoint};
use tinsmith_graph::Tensor;
use tinsmith_target::{Area, Entry};

use crate::Result;
use crate::loader::Library;
use crate::trial::Results;
use crate::unix::guarded::{Block, Edge, Space};

pub fn run(bundle: &Bundle, samples: &[Vec<Tensor>], edge: Edge) -> Result<Results<Vec<u8>>> {
    let contents = internal::contents(bundle);
    let (name, memory) = (&contents.name, &contents.memory);
    let library = Library::load(contents.object.bytes(), edge)?;
    library.define(&format!("{name}_parallel_for"), backwards as *const ())?;
    let find = |entry: Entry| library.address(&entry.symbol(name.as_str())).map(|code| EntryPoint::new(entry, code));
    let (reset, run) = (find(Entry::Reset)?, find(contents.entry())?);

    let mut space = Space::new(edge);
    let weights = contents.weights.as_ref().map_or(ptr::null(), |weights| {
        let mut block = space.block(weights.file.len(), memory.arena_align);
        block.bytes().copy_from_slice(&weights.file);
        block.freeze()
    });
    let [mut arena, mut state] =
        [memory.arena_size, memory.state_size].map(|size| space.block(size, memory.arena_align));
    let mut noise = rand_chacha::ChaCha8Rng::seed_from_u64(edge as u64);
    noise.fill_bytes(state.bytes());
    let call = |entry: EntryPoint, arena: &mut Block, state: &mut Block| {
        let address_of = |area| match area {
            Area::Arena => arena.bytes().as_mut_ptr(),
            Area::State => state.bytes().as_mut_ptr(),
            Area::Weights => weights.cast_mut(),
        };
        // SAFETY: the areas are as the header asks. A library that strays is stopped, and this process with it.
        unsafe { entry.call(address_of) }
    };
    call(reset, &mut arena, &mut state);

    let mut results = Results::default();
    for sample in samples {
        noise.fill_bytes(arena.bytes());
        for (port, input) in contents.inputs.iter().zip(sample) {
            arena.bytes()[port.offset..][..input.data.len()].copy_from_slice(&input.data);
        }
        results.status = call(run, &mut arena, &mut state);
        if !arena.is_intact() || !state.is_intact() {
            return Err("it wrote outside its arena or its state".into());
        }
        if results.status != 0 {
            break;
        }
        let outputs = contents.outputs.iter().map(|port| arena.bytes()[port.offset..][..port.ty.bytes()].to_vec());
        results.outputs.push(outputs.collect());
    }
    Ok(results)
}

/// The hook for several cores. Tasks may run in any order, so this runs them backwards, unlike the boards.
extern "C" fn backwards(task: extern "C" fn(*mut c_void, c_int), context: *mut c_void, count: c_int) {
    (0..count).rev().for_each(|index| task(context, index));
}
