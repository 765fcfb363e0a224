//! Collects what each layer of an instrumented library writes. `dump_layers.c` defines what the firmware sends.

use std::collections::BTreeMap;

use crate::{Error, Firmware, RunOptions};

const PIECE_HEADER_SIZE: usize = 16;

/// The bytes of each tensor in one run, keyed by layer number and output index.
pub type Dump = BTreeMap<(usize, usize), Vec<u8>>;

impl Firmware {
    /// As [`Firmware::run`], on a library that calls the hooks. A run that returns a fault is dumped too.
    pub fn dump(&mut self, samples: &[Vec<u8>], options: &RunOptions) -> Result<Vec<Dump>, Error> {
        let (results, finished) = self.launch(samples, options, 0)?;
        // Every run takes the same steps, and so writes the same number of bytes.
        let run_size = results.len() / samples.len().max(1);
        let dump = |run: &[u8]| assemble(&run[..run_size.checked_sub(self.result_size())?]);
        let dumps: Option<Vec<_>> = results.chunks_exact(run_size.max(1)).map(dump).collect();
        dumps.filter(|_| finished.success).ok_or(Error::Stopped { sample: 0, log: finished.log })
    }
}

/// A layer writes its rows in order, so each piece continues its tensor.
fn assemble(mut pieces: &[u8]) -> Option<Dump> {
    let mut dump = Dump::new();
    while !pieces.is_empty() {
        let words = pieces.split_off(..PIECE_HEADER_SIZE)?.as_chunks().0;
        let [layer, output, start, size] = std::array::from_fn(|word| u32::from_le_bytes(words[word]) as usize);
        let tensor = dump.entry((layer, output)).or_default();
        if start != tensor.len() {
            return None;
        }
        tensor.extend(pieces.split_off(..size)?);
    }
    Some(dump)
}
