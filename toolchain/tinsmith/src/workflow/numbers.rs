//! Arithmetic on scores and counts.

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// The index of the largest score. The first wins a tie, as in NumPy.
pub fn largest<T: PartialOrd>(scores: &[T]) -> usize {
    (1..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best })
}

/// Scales the numbers so that they add up to `whole`, unless they are all 0.
pub fn scale_to(whole: u64, parts: Vec<u64>) -> Vec<u64> {
    let (sum, mut so_far) = (parts.iter().map(|&part| u128::from(part)).sum::<u128>().max(1), 0_u128);
    // Rounding the running total keeps the errors from adding up.
    let scaled = |so_far: u128| (so_far.saturating_mul(whole.into()) / sum) as u64;
    let share = |part: u64| {
        let before = scaled(so_far);
        so_far += u128::from(part);
        scaled(so_far) - before
    };
    parts.into_iter().map(share).collect()
}

/// As [`scale_to`], but only if the numbers add up to more than `whole`.
pub fn shrink_to(whole: u64, parts: Vec<u64>) -> Vec<u64> {
    if parts.iter().sum::<u64>() > whole { scale_to(whole, parts) } else { parts }
}
