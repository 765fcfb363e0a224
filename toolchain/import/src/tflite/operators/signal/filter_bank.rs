//! Gathers energies into a filter bank's channels, and takes their square roots.

use tinsmith_graph::Element::{I16, I32, I64, U16, U32, U64};
use tinsmith_graph::ValueId;
use tinsmith_graph::formula::{Scalar, Source};

use super::vector;
use crate::compose::Composer;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::rule::MANY;

/// Neighbouring channels share a band: one sums it with the `weights`, and the next with the `unweights`.
pub(super) fn filter_bank(node: &mut Node) -> Result<ValueId> {
    let channels = node.count_attribute("num_channels", 1..=MANY)?;
    let (_, bins) = vector(node, 0, U32)?;
    let [(weights, weight_count), (unweights, unweight_count)] = [vector(node, 1, I16)?, vector(node, 2, I16)?];
    let [first_bins, first_weights, widths] = [node.counts(3)?, node.counts(4)?, node.counts(5)?];
    let fits = |band: usize| {
        let width = *widths.get(band)?;
        Some(
            first_bins.get(band)? + width <= bins
                && first_weights.get(band)? + width <= weight_count.min(unweight_count),
        )
    };
    if let Some(band) = (0..=channels).find(|&band| fits(band) != Some(true)) {
        return Err(node.error(format!("band {band} is missing, or reaches past the {bins} bins or the weights")));
    }
    let band = |band: usize| first_bins[band]..first_bins[band] + widths[band];
    let span = |channel: usize| {
        let own = [band(channel), band(channel + 1)].into_iter().filter(|bins| !bins.is_empty());
        own.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..1)
    };
    let width = (0..channels).map(|channel| span(channel).len()).max().unwrap_or(1);
    node.spend(channels.saturating_mul(width).saturating_mul(64))?;
    let starts = Vec::from_iter((0..channels).map(|channel| span(channel).start.min(bins - width)));
    // For each of a channel's bins, this is the position of its weight in the lower or the upper band, or -1.
    let mut positions = |upper: usize| {
        let of_channel = |channel: usize| {
            let (own, first) = (band(channel + upper), first_weights[channel + upper]);
            let position = move |bin: usize| if own.contains(&bin) { (first + bin - own.start) as i32 } else { -1 };
            (starts[channel]..starts[channel] + width).map(position)
        };
        let table = node.composer.integers(I32, (0..channels).flat_map(of_channel))?;
        node.reshape(table, vec![channels, width]).map(|table| node.source(table))
    };
    let halves = [(positions(0)?, unweights), (positions(1)?, weights)];
    let merged = node.composer.tensor(&[channels, width], |at| {
        let [lower, upper] = halves.each_ref().map(|(positions, weights)| {
            let position = positions.read(at);
            position.at_least(0).select(&weights.read(std::slice::from_ref(&position)).to(I32), 0)
        });
        lower + upper
    })?;
    let (energies, _) = node.operand(0)?;
    let sums = node.filter_bank(energies, merged, starts)?;
    Ok(node.with_macs(sums, &[&[(0..channels).map(|channel| widths[channel] + widths[channel + 1]).sum()]]))
}

pub(super) fn square_root(node: &mut Node) -> Result<ValueId> {
    let ((sums, len), (shift, ty)) = (vector(node, 0, U64)?, node.operand(1)?);
    if ty.element != I32 || ty.element_count() != 1 {
        return Err(node.error(format!("the shift is {ty}, but must be one int32")));
    }
    let shift = node.source(shift).read(&Scalar::indices(&ty.shape));
    let guesses = root_guesses(node)?;
    node.composer.tensor(&[len], |at| nearest_root(&sums.read(at), &guesses) >> shift.to(U32))
}

/// Every guess is at least this. The table holds the rest, so that its bounds rule out a division by zero.
const LEAST_GUESS: u32 = 1 << 15;

/// For each top byte, the square root of the middle of the 32-bit numbers that have it. Those below 64 are not used, but
/// save a clamp.
fn root_guesses(composer: &mut Composer) -> Result<Source> {
    let guess = |byte: u32| (byte << 24 | 1 << 23).isqrt().saturating_sub(LEAST_GUESS);
    let table = composer.integers(U16, (0..=255).map(guess))?;
    Ok(composer.source(table))
}

/// The square root of a uint64, rounded to nearest, as a uint32. Rounding up never takes it past 16 bits for a 32-bit
/// number, or past 32 bits otherwise.
///
/// The number is shifted to fill two words. One step of Newton's method from a guess gives the root of the high word.
/// One more division gives the low 16 bits of the whole root, rounded down or one more than that. Only the final check
/// needs 64 bits.
fn nearest_root(number: &Scalar, guesses: &Source) -> Scalar {
    // Setting the lowest bit spares a test for zero, and leaves the estimate within 1 of the result.
    let (high, low) = ((number >> 32).to(U32), number.to(U32) | 1);
    let is_short = high.equals(0);
    let (high, low) = (is_short.select(&low, high), is_short.select(&Scalar::of(U32, 0), &low));
    let shift = high.leading_zeros() & 30;
    let (high, low) = ((high << &shift) | ((&low >> 1) >> (Scalar::of(U32, 31) - &shift)), low << &shift);

    let guess = guesses.read(&[(&high >> 24).to(I32)]).to(U32) + LEAST_GUESS;
    let upper = ((&high / &guess + guess) >> 1).min(0xffff);
    let upper = &upper - (&upper * &upper).greater_than(&high).to(U32);
    let lower = (((high - &upper * &upper) << 15) | (low >> 17)) / &upper;
    // The sum could wrap only where the root rounds down to the largest uint32.
    let filled_root = (&upper << 16) + lower.min(!(&upper << 16));
    let unfilled = is_short.select(&Scalar::of(U32, 16), 0);
    let root = filled_root >> ((shift >> 1) + &unfilled);

    let wide = root.to(I64);
    let rest = number.to(I64) - &wide * &wide;
    let is_low = rest.greater_than(&wide) & root.differs_from(Scalar::of(U32, u32::MAX) >> unfilled);
    root + is_low.to(U32) - (rest + wide).at_most(0).to(U32)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn a_root_is_the_nearest_on_both_sides_of_every_kind_of_step() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let of_any_width = (0..20_000).map(|_| random.random::<u32>() >> random.random_range(0..32));
        let at_guesses = (64..256_u64).flat_map(|byte| [0, 1].map(|less| ((byte << 56) - less).isqrt() as u32));
        let roots = of_any_width.chain(at_guesses).chain(0..64).chain([0xffff, 0x10000, u32::MAX]).map(u64::from);
        let around = |root: u64| [0, root, root + 1, 2 * root].map(|rest| root * root + rest);
        let numbers = Vec::from_iter(roots.flat_map(around));

        let mut composer = crate::compose::composer();
        let guesses = root_guesses(&mut composer).unwrap();
        let vector = composer.integers(U64, numbers.iter().map(|number| number.cast_signed())).unwrap();
        let found = composer.map(&[vector], |x| nearest_root(&x[0], &guesses)).unwrap();
        for (number, found) in numbers.into_iter().zip(composer.graph().constant(found).unwrap().words()) {
            let root = number.isqrt();
            let most = if number >> 32 == 0 { 0xffff } else { u32::MAX.into() };
            assert_eq!(found as u64, (root + u64::from(number - root * root > root)).min(most), "{number}");
        }
    }
}
