//! Runs a library for the host in this process, with guard pages around each of its areas.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::{iter, ptr};

use rand::{Rng, SeedableRng};
use tinsmith::Bundle;
use tinsmith::internal::{self, EntryPoint};
use tinsmith_bundle::Port;
use tinsmith_graph::Tensor;
use tinsmith_target::{Area, BUSY, Entry};

use crate::Result;
use crate::loader::Library;
use crate::trial::Results;
use crate::unix::guarded::{Block, Edge, Space};

pub fn run(bundle: &Bundle, samples: &[Vec<Tensor>], edge: Edge) -> Result<Results<Vec<u8>>> {
    let contents = internal::contents(bundle);
    let (name, memory) = (&contents.name, &contents.memory);
    let library = Library::load(contents.object.bytes(), edge)?;
    library.define(&format!("{name}_parallel_for"), backwards as *const ())?;
    for ((_, _, symbol), reader) in contents.fed_inputs().zip(READERS) {
        library.define(&symbol, reader as *const ())?;
    }
    let find = |entry: Entry| library.address(&entry.symbol(name.as_str())).map(|code| EntryPoint::new(entry, code));
    let interface = contents.interface();
    let entry = match edge {
        _ if contents.max_step.is_some() => Entry::Step,
        _ if contents.fed_inputs().next().is_some() || edge == Edge::BOTH[0] => Entry::RunIn,
        _ => interface.run(),
    };
    let (reset, run) = (find(Entry::Reset)?, find(entry)?);

    let mut space = Space::new(edge);
    let weights = contents.weights.as_ref().map_or(ptr::null(), |weights| {
        let mut block = space.block(weights.file.len(), memory.arena_align);
        block.bytes().copy_from_slice(&weights.file);
        block.freeze()
    });
    let [mut arena, mut state, mut fast] =
        [memory.arena_size, memory.state_size, memory.fast_size()].map(|size| space.block(size, memory.arena_align));
    let mut noise = rand_chacha::ChaCha8Rng::seed_from_u64(edge as u64);
    noise.fill_bytes(state.bytes());
    let call = |entry: EntryPoint, [arena, state, fast]: [&mut Block; 3], feeds: &mut Vec<Feed>| {
        let address_of = |area| match area {
            Area::Arena => arena.bytes().as_mut_ptr(),
            Area::State => state.bytes().as_mut_ptr(),
            Area::Fast => fast.bytes().as_mut_ptr(),
            Area::Weights => weights.cast_mut(),
            Area::User => feeds.as_mut_ptr().cast(),
        };
        // SAFETY: the areas are as the header asks. A library that strays is stopped, and this process with it.
        unsafe { entry.call(address_of) }
    };
    call(reset, [&mut arena, &mut state, &mut fast], &mut Vec::new());

    let mut results = Results::default();
    for sample in samples {
        noise.fill_bytes(arena.bytes());
        noise.fill_bytes(fast.bytes());
        let feed =
            |(at, port, _): (usize, &Port, _)| Feed { data: &sample[at].data, row_bytes: port.rows().1, next_row: 0 };
        let mut feeds = Vec::from_iter(contents.fed_inputs().map(feed));
        for (port, input) in contents.inputs.iter().zip(sample).filter(|(port, _)| !port.is_fed) {
            arena.bytes()[port.offset..][..input.data.len()].copy_from_slice(&input.data);
        }
        let mut statuses = iter::repeat_with(|| call(run, [&mut arena, &mut state, &mut fast], &mut feeds));
        results.status = statuses.find(|&status| status != BUSY).expect("the calls have no end");
        if !arena.is_intact() || !state.is_intact() || !fast.is_intact() {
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

/// A fed input's sample.
pub struct Feed<'a> {
    data: &'a [u8],
    row_bytes: usize,
    next_row: usize,
}

type Reader = extern "C" fn(*mut Feed, *mut u8, c_int, c_int) -> c_int;

/// The function for each fed input, in order.
pub const READERS: [Reader; 2] = [read::<0>, read::<1>];

/// It fails if it is asked for a row out of order, or for one that the input lacks.
extern "C" fn read<const FEED: usize>(feeds: *mut Feed, rows: *mut u8, first: c_int, count: c_int) -> c_int {
    // SAFETY: the library hands on the address of the feeds, of which this is one.
    let feed = unsafe { &mut *feeds.add(FEED) };
    let (first, end) = (first as usize, (first + count) as usize);
    let Some(bytes) =
        feed.data.get(first * feed.row_bytes..end * feed.row_bytes).filter(|_| first >= feed.next_row && count > 0)
    else {
        return 1;
    };
    feed.next_row = end;
    // SAFETY: the library has room for the rows that it asks for, or else a guard catches this.
    unsafe { rows.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    0
}

/// The hook for several cores. Tasks may run in any order, so this runs them backwards, unlike the boards.
extern "C" fn backwards(task: extern "C" fn(*mut c_void, c_int), context: *mut c_void, count: c_int) {
    (0..count).rev().for_each(|index| task(context, index));
}
