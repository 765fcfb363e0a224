//! What the meter records.
//!
//! Its file is 64-bit words in this computer's byte order. Each window has its misses, the blocks that other cores
//! ran, and the number of its counts. Each count is a transition's index and its times. If the index is new, the
//! transition's four addresses follow.

/// The code that runs from one taken jump to the next, by the addresses of its first and its last instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stretch {
    pub first: u64,
    pub last: u64,
}

/// A stretch with the one before it, which is enough to tell the pipeline's state when it began.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transition {
    /// Both addresses are 0 at the start of a window.
    pub before: Stretch,
    pub stretch: Stretch,
}

/// One metered part of a run.
#[derive(Debug)]
pub struct Window {
    /// The index of each transition that it took, and how many times.
    pub(crate) counts: Vec<(usize, u64)>,
    /// The instruction fetches that a 1 KiB cache would miss, if they were counted.
    pub misses: u64,
    /// Whether any core but the first ran. The counts leave those out.
    pub other_cores_ran: bool,
}

#[derive(Debug, Default)]
pub struct Trace {
    /// In the order that each was first taken.
    pub(crate) transitions: Vec<Transition>,
    pub windows: Vec<Window>,
}

impl Trace {
    /// Gives `None` if the file was cut short.
    pub(crate) fn parse(file: &[u8]) -> Option<Self> {
        let (words, []) = file.as_chunks() else { return None };
        let (mut words, mut trace) = (words.iter().map(|&word| u64::from_ne_bytes(word)), Self::default());
        while let Some(misses) = words.next() {
            let mut window = Window { counts: Vec::new(), misses, other_cores_ran: words.next()? != 0 };
            for _ in 0..words.next()? {
                let (index, times) = (usize::try_from(words.next()?).ok()?, words.next()?);
                if index == trace.transitions.len() {
                    let mut stretch = || Some(Stretch { first: words.next()?, last: words.next()? });
                    trace.transitions.push(Transition { before: stretch()?, stretch: stretch()? });
                }
                trace.transitions.get(index)?;
                window.counts.push((index, times));
            }
            trace.windows.push(window);
        }
        Some(trace)
    }
}

#[cfg(test)]
mod tests {
    use super::{Stretch, Trace};

    #[test]
    fn a_transition_is_described_once_and_a_short_file_is_refused() {
        let words: [&[u64]; 2] = [&[7, 0, 2, 0, 1, 0, 0, 16, 24, 1, 99, 16, 24, 20, 24], &[0, 3, 1, 1, 5]];
        let file = Vec::from_iter(words.concat().into_iter().flat_map(u64::to_ne_bytes));
        let Trace { transitions, windows } = Trace::parse(&file).unwrap();
        assert_eq!((transitions.len(), transitions[1].stretch), (2, Stretch { first: 20, last: 24 }));
        assert_eq!([&windows[0].counts[..], &windows[1].counts], [&[(0, 1), (1, 99)][..], &[(1, 5)]]);
        assert_eq!((windows[0].misses, windows[0].other_cores_ran, windows[1].other_cores_ran), (7, false, true));
        for length in (1..file.len()).filter(|&length| length != 8 * words[0].len()) {
            assert!(Trace::parse(&file[..length]).is_none(), "{length}");
        }
    }
}
