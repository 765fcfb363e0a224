//! Copying and filling bytes. The C library's routines are often byte loops on a microcontroller, so none is called.

use tinsmith_loops::{Builder, Expr, Function, Type};

use crate::isa::{Machine, pin};

/// The number of loads that are issued before their stores.
const BATCH: usize = 4;
/// A run of this many chunks is worth a longer loop.
const LONG_RUN: usize = 96;

/// The greatest power of two, up to a word, that divides all of these.
pub fn alignment(offsets: impl IntoIterator<Item = usize>) -> usize {
    1 << offsets.into_iter().fold(4, |all, offset| all | offset).trailing_zeros()
}

pub fn chunk_type(machine: &Machine, bytes: usize) -> Type {
    match bytes {
        _ if machine.profile.any_length => Type::I8.with_lanes(bytes),
        1 => Type::I8,
        2 => Type::I16,
        4 => Type::I32,
        _ => Type::I8.with_lanes(bytes),
    }
}

/// Covers `len` bytes with chunks of at most `widest`, `BATCH` at a time, in a loop if there are many.
///
/// The body gets the target's and the source's address, and each chunk's offset and size. `growth` is the number of
/// target bytes for each source byte.
pub fn in_chunks(
    machine: &Machine,
    b: &mut Builder,
    [target, source]: [Expr; 2],
    (len, widest, growth): (usize, usize, usize),
    body: impl Fn(&mut Builder, [Expr; 2], &[(usize, usize)]),
) {
    let (target, source) = (b.variable("to", target), b.variable("from", source));
    let straight = |b: &mut Builder, len: usize| {
        let mut chunks = Vec::new();
        let mut done = 0;
        while done < len {
            let size = widest.min(if machine.profile.any_length { len - done } else { 1 << (len - done).ilog2() });
            chunks.push((done, size));
            done += size;
        }
        for batch in chunks.chunks(BATCH) {
            body(b, [target.get(), source.get()], batch);
        }
    };
    let pass = widest * machine.unroll(if len >= LONG_RUN * widest { 4 * BATCH } else { BATCH });
    let passes = if len > 3 * pass { len / pass } else { 0 };
    b.sweep(source, pass, passes, |b| {
        straight(b, pass);
        b.advance(target, pass * growth);
        b.advance(source, pass);
    });
    straight(b, len - passes * pass);
}

pub fn widest_chunk(machine: &Machine, align: usize) -> usize {
    if machine.profile.unaligned { machine.profile.word_bytes } else { align }
}

/// The alignment to declare in a long run. Where single loads overlap, they beat the pairs that LLVM would make of
/// aligned words.
fn declared_alignment(machine: &Machine, align: usize) -> usize {
    if machine.arithmetic.overlaps_loads && machine.profile.unaligned && !machine.saves_flash() { 1 } else { align }
}

/// Copies exactly `len` bytes, upwards, between addresses that are multiples of `align`.
pub fn copy(machine: &Machine, b: &mut Builder, target: Expr, source: Expr, len: usize, align: usize) {
    let widest = widest_chunk(machine, align);
    let align = if len >= LONG_RUN * widest { declared_alignment(machine, align) } else { align };
    in_chunks(machine, b, [target, source], (len, widest, 1), |b, [target, source], chunks| {
        let load = |&(at, size): &(usize, usize)| {
            b.bind("chunk", source.at(at).load_aligned(chunk_type(machine, size), alignment([align, size])))
        };
        let values: Vec<Expr> = chunks.iter().map(load).collect();
        for (&(at, size), value) in chunks.iter().zip(values) {
            b.store_aligned(target.at(at), value, alignment([align, size]));
        }
    });
}

pub fn fill(machine: &Machine, b: &mut Builder, target: Expr, value: u8, len: usize, align: usize) {
    let ends = [target.clone(), target];
    in_chunks(machine, b, ends, (len, widest_chunk(machine, align), 1), |b, [target, _], chunks| {
        for &(at, size) in chunks {
            let pattern = Expr::int(chunk_type(machine, size), i64::from_le_bytes([value; 8]));
            b.store_aligned(target.at(at), pattern, alignment([align, size]));
        }
    });
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Down,
    Up,
}

/// Builds a function of `(to, from, len)` that works like `memmove` on whole words, in one direction.
pub fn mover(machine: &Machine, direction: Direction) -> Function {
    let mut b = Builder::default();
    let (target, source) = (b.parameter("to", Type::POINTER), b.parameter("from", Type::POINTER));
    let left = b.parameter("len", Type::I32);
    if direction == Direction::Up {
        b.advance(target, left);
        b.advance(source, left);
    }
    let word = machine.profile.word_bytes;
    let batch = machine.unroll(match word {
        ..=4 => BATCH,
        5..=16 => 2 * BATCH,
        _ => 2,
    });
    let mut passes = vec![(word, batch * machine.unroll(if word == 4 { 8 } else { 1 })), (word, batch), (4, 1)];
    passes.dedup();
    let align = declared_alignment(machine, 4);
    let mut most_left = None;
    for (size, count) in passes {
        let most_passes = most_left.replace(size * count - 1).map(|left| left / (size * count));
        let bytes = (size * count).cast_signed();
        let enough = || Expr::from(bytes - 1).less_than(left);
        let advance = |b: &mut Builder, step: isize| {
            b.advance(target, step);
            b.advance(source, step);
            // Or else LLVM would use negative offsets, which Thumb-1 lacks.
            pin(b, "r", &[target, source]);
        };
        let mut offsets = Vec::from_iter((0..count).map(|index| index * size));
        if direction == Direction::Up {
            offsets.reverse();
        }
        b.when(enough(), |b| {
            b.do_while_at_most(most_passes, |b| {
                if direction == Direction::Up {
                    advance(b, -bytes);
                }
                for batch in offsets.chunks(batch) {
                    let load = |&at| b.bind("chunk", source.at(at).load_aligned(chunk_type(machine, size), align));
                    for (&at, value) in batch.iter().zip(Vec::from_iter(batch.iter().map(load))) {
                        b.store_aligned(target.at(at), value, align);
                    }
                }
                if direction == Direction::Down {
                    advance(b, bytes);
                }
                b.advance(left, -bytes);
                enough()
            });
        });
    }
    b.finish(None)
}
