//! Gathers energies into a filter bank's channels, and takes their square roots.

use tinsmith_graph::Element::{I16, I32, I64, U16, U32, U64};
use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{TensorType, ValueId};

use super::vector;
use crate::compose::{Composer, Write};
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::rule::MANY;

/// Bands differ tenfold in width, so they are cut into pieces of this many bins, and one loop runs over the pieces.
const PIECE_LEN: usize = 4;

/// Neighbouring channels share a band: one sums it with the `weights`, and the next with the `unweights`.
pub(super) fn filter_bank(node: &mut Node) -> Result<ValueId> {
    let channels = node.count_attribute("num_channels", 1..=MANY)?;
    let (energies, bins) = vector(node, 0, U32)?;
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
    node.spend(widths.iter().take(channels + 1).sum::<usize>() * 64)?;
    // Each piece has a channel and a first bin, and for each of its bins a position in the unweights and the weights.
    let (len, mut pieces, mut positions) = (PIECE_LEN.min(bins), Vec::new(), Vec::new());
    for channel in 0..channels {
        for (band, offset) in [(channel, 0), (channel + 1, unweight_count)] {
            let (first, end) = (first_bins[band], first_bins[band] + widths[band]);
            for start in (first..end).step_by(len) {
                let (own, start) = (start..end, start.min(bins - len));
                let position = |bin| own.contains(&bin).then(|| (offset + first_weights[band] + bin - first) as i32);
                pieces.extend([channel as i32, start as i32]);
                positions.extend((start..start + len).map(|bin| position(bin).unwrap_or(-1)));
            }
        }
    }
    let (count, mut sums) = (pieces.len() / 2, node.fill(&TensorType::plain(I64, [channels]), 0)?);
    if count > 0 {
        let (pieces, positions) = (rows(node, pieces, count)?, rows(node, positions, count)?);
        let factors = node.composer.tensor(&[count, len], |at| {
            let position = positions.read(at);
            let weight = weights.read(&[&position - unweight_count]);
            let factor =
                position.less_than(unweight_count).select(&unweights.read(std::slice::from_ref(&position)), weight);
            position.at_least(0).select(&factor, 0)
        })?;
        let factors = node.source(factors);
        sums = node.update(sums, &[count], |at, so_far| {
            let [channel, start] = [0, 1].map(|field| pieces.read(&[at[0].clone(), Scalar::int(field)]));
            let start = start.clamp(0, bins - len);
            let term = |bin: usize| {
                factors.read(&[at[0].clone(), Scalar::int(bin)]).to(I64) * energies.read(&[&start + bin]).to(I64)
            };
            let place = vec![channel];
            Write::always((0..len).map(term).fold(so_far.read(&place), |sum, term| sum + term), place)
        })?;
    }
    let sums = node.with_macs(sums, &[&[(0..channels).map(|channel| widths[channel] + widths[channel + 1]).sum()]]);
    node.cast(sums, U64)
}

/// A constant int32 matrix with `count` rows.
fn rows(composer: &mut Composer, numbers: Vec<i32>, count: usize) -> Result<Source> {
    let (width, table) = (numbers.len() / count, composer.integers(I32, numbers)?);
    let table = composer.reshape(table, vec![count, width])?;
    Ok(composer.source(table))
}

pub(super) fn square_root(node: &mut Node) -> Result<ValueId> {
    let ((sums, len), (shift, ty)) = (vector(node, 0, U64)?, node.operand(1)?);
    if ty.element != I32 || ty.element_count() != 1 {
        return Err(node.error(format!("the shift is {ty}, but must be one int32")));
    }
    let shift = node.source(shift).read(&Scalar::indices(&ty.shape));
    let guesses = root_guesses(node)?;
    node.composer.tensor(&[len], |at| {
        let sum = sums.read(at);
        // The root is capped, so that rounding up never takes it past 16 bits for a 32-bit number, or past 32 bits
        // otherwise.
        let most = (&sum >> 32).equals(0).select(&Scalar::of(U64, 0xffff), u32::MAX);
        nearest_root(&sum, &guesses).min(most).to(U32) >> shift.to(U32)
    })
}

/// For each top byte from 64 up, the square root of the middle of the 32-bit numbers that have it.
fn root_guesses(composer: &mut Composer) -> Result<Source> {
    let table = composer.integers(U16, (64..=255_u32).map(|byte| (byte << 24 | 1 << 23).isqrt()))?;
    Ok(composer.source(table))
}

/// The square root of a uint64, rounded to nearest.
///
/// The number is shifted to fill 64 bits. One step of Newton's method from a guess gives the root of its high half. One
/// more division gives the low 16 bits of the whole root, rounded down or one more than that.
fn nearest_root(number: &Scalar, guesses: &Source) -> Scalar {
    let halvings = number.leading_zeros().to(U32) >> 1;
    let filled = number << (&halvings * 2).to(U64);
    let (high, low) = ((&filled >> 32).to(U32), filled.to(U32));

    let guess = guesses.read(&[(&high >> 24).to(I32) - 64]).to(U32);
    let upper = ((&high / &guess + guess) >> 1).min(0xffff);
    let upper = &upper - (&upper * &upper).greater_than(&high).to(U32);
    let lower = (((high - &upper * &upper) << 15) | (low >> 17)) / &upper;
    // The sum could wrap only where the root rounds down to the largest uint32.
    let root = ((&upper << 16) + lower.min(!(&upper << 16))) >> halvings;

    let root = root.to(U64);
    let square = &root * &root;
    let (is_low, is_high) = (number.greater_than(&square + &root), number.at_most(square - &root));
    number.equals(0).select(number, root + is_low.to(U64) - is_high.to(U64))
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
        let roots = of_any_width.chain(at_guesses).chain([0, 1, 0xffff, 0x10000, u32::MAX]).map(u64::from);
        let around = |root: u64| [0, root, root + 1, 2 * root].map(|rest| root * root + rest);
        let numbers = Vec::from_iter(roots.flat_map(around));

        let mut composer = crate::compose::composer();
        let guesses = root_guesses(&mut composer).unwrap();
        let vector = composer.integers(U64, numbers.iter().map(|number| number.cast_signed())).unwrap();
        let found = composer.map(&[vector], |x| nearest_root(&x[0], &guesses)).unwrap();
        for (number, found) in numbers.into_iter().zip(composer.graph().constant(found).unwrap().words()) {
            let root = number.isqrt();
            assert_eq!(found as u64, root + u64::from(number - root * root > root), "{number}");
        }
    }
}
