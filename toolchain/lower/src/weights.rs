//! The file that holds external weights, and the entry point that checks it.
//!
//! The file is a header, the weights, and the header again, which shows that all of it was written. A header is
//! [`MAGIC`], the format as a word, and the start of the weights' SHA-256.

mod checker;

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use tinsmith_loops::{Builder, Callee, Expr, Function, FunctionId, Type};
use tinsmith_target::Area;

pub use self::checker::weights_checker;
use crate::emit::parameters;

const MAGIC: &[u8; 12] = b"TinsmithWgts";
const FORMAT: u32 = 1;
/// The header's size is a multiple of every alignment, so the weights after it stay aligned.
const HEADER_BYTES: usize = 32;

/// What `run_with` returns for an address that does not hold its own file. Faults are positive.
pub const WRONG_WEIGHTS: i32 = -1;

#[derive(Default)]
pub struct Collector {
    body: Vec<u8>,
    offsets: HashMap<Vec<u8>, usize>,
}

impl Collector {
    /// Adds weights, and returns their offset in the file. Identical weights are stored once.
    pub fn add(&mut self, bytes: Vec<u8>, align: usize) -> usize {
        *self.offsets.entry(bytes).or_insert_with_key(|bytes| {
            let start = self.body.len();
            self.body.extend(bytes);
            self.body.resize(self.body.len().next_multiple_of(align), 0);
            HEADER_BYTES + start
        })
    }

    pub fn into_file(self) -> Vec<u8> {
        let header = [&MAGIC[..], &FORMAT.to_le_bytes(), &Sha256::digest(&self.body)].concat();
        [&header[..HEADER_BYTES], &self.body, &header[..HEADER_BYTES]].concat()
    }
}

/// Builds a function of these areas that calls `run` only if its weights argument points to this file.
pub fn checked_entry(run: FunctionId, areas: &[Area], file: &[u8], align: usize, pointer_bytes: usize) -> Function {
    let mut b = Builder::default();
    let arguments = parameters(&mut b, areas);
    let weights = arguments[areas.iter().position(|&area| area == Area::Weights).expect("it takes weights")].clone();
    let status = b.variable("status", WRONG_WEIGHTS);

    // The loop IR has no cast from a pointer to an integer. LLVM turns this store and load into one.
    let slot = b.reserve("slot", Type::POINTER, 1);
    b.store(slot.clone(), weights.clone());
    let address = b.bind("address", slot.load(if pointer_bytes == 4 { Type::I32 } else { Type::I64 }));

    let has_header = |at: usize| {
        let words = file[..HEADER_BYTES].as_chunks().0.iter().map(|&word| i32::from_le_bytes(word));
        let matches = words.enumerate().map(|(index, word)| weights.at(at + 4 * index).load(Type::I32).equals(word));
        matches.fold(Expr::from(true), |all, next| all & next)
    };
    // The tests are nested, since a wrong file may end before the offset of this file's second header.
    b.when(address.differs_from(0) & (address & (align - 1)).equals(0), |b| {
        b.when(has_header(0), |b| {
            b.when(has_header(file.len() - HEADER_BYTES), |b| {
                let result = b.call_for("result", Type::I32, Callee::Function(run), arguments);
                b.assign(status, result);
            });
        });
    });
    b.finish(Some(status.get()))
}
