//! Divides a tensor into parts that are measured apart, so that no loud element or sample hides the noise of the rest.

use std::collections::BTreeMap;

/// The pieces of a concatenation are measured apart if their elements' variances differ by more than this factor.
const UNLIKE: f64 = 10.0;

/// A position on an axis is quiet if its variance is this many times less than the mean of all positions.
const QUIET: f64 = 30.0;

/// A position that leaves its median in less than this share of the samples is rarely active, rather than quiet.
const ACTIVE: f64 = 0.25;

/// A sample is loud if it has this many times the energy of the median sample.
const LOUD: f64 = 10.0;

/// Ordinary samples are measured apart if capping the loud ones leaves less than this share of the energy.
const DOMINATED: f64 = 0.7;

/// Fewer samples than this cannot tell quiet or loud from chance.
const LEAST_SAMPLES: usize = 8;

/// A variance below this share of the mean square is only the rounding of float32.
const LEAST_VARIATION: f64 = 1e-14;

/// Elements of one tensor that are measured together.
pub(super) struct Part {
    elements: Vec<usize>,
    /// The sum of their variances.
    energy: f64,
    cap: Option<Cap>,
}

/// Scales down the signal and the noise of each loud sample.
struct Cap {
    /// The median of each of the part's elements.
    centre: Vec<f64>,
    /// The most energy that a sample counts for.
    most: f64,
}

impl Cap {
    fn weight(&self, elements: &[usize], sample: &[f32]) -> f64 {
        (self.most / distance(elements, sample, &self.centre)).min(1.0)
    }
}

/// The squared distance of a sample's finite elements from a centre.
fn distance(elements: &[usize], sample: &[f32], centre: &[f64]) -> f64 {
    let squares = elements.iter().zip(centre).map(|(&at, centre)| (f64::from(sample[at]) - centre).powi(2));
    squares.filter(|square| square.is_finite()).sum()
}

fn median(mut numbers: Vec<f64>) -> Option<f64> {
    let middle = numbers.len().checked_sub(1)? / 2;
    Some(*numbers.select_nth_unstable_by(middle, f64::total_cmp).1)
}

impl Part {
    /// Its noise on one sample, as a share of its energy.
    pub fn share(&self, exact: &[f32], found: &[f32]) -> f64 {
        let error = |&at: &usize| match [exact, found].map(|all| f64::from(all[at])) {
            [exact, found] if exact == found || exact.is_nan() => 0.0,
            [exact, found] if exact.is_finite() && found.is_finite() => (exact - found).powi(2),
            _ => f64::INFINITY,
        };
        let noise: f64 = self.elements.iter().map(error).sum();
        let weight = self.cap.as_ref().map_or(1.0, |cap| cap.weight(&self.elements, exact));
        if noise == 0.0 { 0.0 } else { weight * noise / self.energy }
    }

    fn variance(&self) -> f64 {
        self.energy / self.elements.len() as f64
    }
}

/// How each element of a tensor varies over the samples.
pub(super) struct Variation<'a> {
    samples: &'a [&'a [f32]],
    pub means: Vec<f64>,
    variances: Vec<f64>,
    medians: Vec<f64>,
}

impl<'a> Variation<'a> {
    pub fn new(samples: &'a [&'a [f32]], element_count: usize) -> Self {
        let mut variation = Self { samples, means: Vec::new(), variances: Vec::new(), medians: Vec::new() };
        for at in 0..element_count {
            let finite = Vec::from_iter(samples.iter().map(|all| f64::from(all[at])).filter(|x| x.is_finite()));
            let count = finite.len().max(1) as f64;
            let mean = finite.iter().sum::<f64>() / count;
            variation.means.push(mean);
            variation.variances.push(finite.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count);
            variation.medians.push(median(finite).unwrap_or(0.0));
        }
        variation
    }

    /// Parts may overlap. `label` says which piece of a concatenation an element is from.
    pub fn parts(&self, shape: &[usize], label: impl Fn(usize) -> i64) -> Vec<Part> {
        let pieces = grouped(0..self.means.len(), label).into_iter().map(|elements| self.part(elements));
        let mut parts = Vec::new();
        for piece in join_alike(pieces.collect()) {
            // A probability near 0 or 1 need not be exact in proportion to how little it varies.
            if self.samples.len() >= LEAST_SAMPLES && !self.are_probabilities(&piece.elements) {
                let quiet = Vec::from_iter((0..shape.len()).flat_map(|axis| self.quiet(&piece, shape, axis)));
                parts.extend(quiet.iter().chain([&piece]).filter_map(|part| self.on_ordinary_samples(part)));
                parts.extend(quiet);
            }
            parts.push(piece);
        }
        parts
    }

    fn energy(&self, elements: &[usize]) -> f64 {
        elements.iter().map(|&at| self.variances[at]).sum()
    }

    fn size(&self, elements: &[usize]) -> f64 {
        elements.iter().map(|&at| self.means[at].powi(2)).sum()
    }

    fn varies(&self, elements: &[usize]) -> bool {
        self.energy(elements) > LEAST_VARIATION * self.size(elements)
    }

    fn part(&self, elements: Vec<usize>) -> Part {
        // A part that never varies is measured against its size.
        let energy = if self.varies(&elements) { self.energy(&elements) } else { self.size(&elements) };
        Part { elements, energy, cap: None }
    }

    /// Whether these lie between 0 and 1, and either use most of that range or add up as a softmax's rows do.
    fn are_probabilities(&self, elements: &[usize]) -> bool {
        let all = || self.samples.iter().flat_map(|sample| elements.iter().map(|&at| sample[at]));
        let has_whole_sum = |sample: &&[f32]| {
            let sum: f64 = elements.iter().map(|&at| f64::from(sample[at])).sum();
            sum > 0.5 && (sum - sum.round()).abs() < 0.01
        };
        all().all(|x| (0.0..=1.0).contains(&x)) && (all().any(|x| x > 0.5) || self.samples.iter().all(has_whole_sum))
    }

    /// The positions on an axis that are quiet, then those that are quiet among them, and so on.
    fn quiet(&self, piece: &Part, shape: &[usize], axis: usize) -> Vec<Part> {
        let is_active = |elements: &[usize]| {
            let moves = |sample: &&&[f32]| elements.iter().any(|&at| f64::from(sample[at]) != self.medians[at]);
            self.samples.iter().filter(moves).count() as f64 >= ACTIVE * self.samples.len() as f64
        };
        let stride: usize = shape[axis + 1..].iter().product();
        let positions = grouped(piece.elements.iter().copied(), |at| (at / stride % shape[axis]) as i64);
        let positions = positions.into_iter().filter(|elements| self.varies(elements) && is_active(elements));
        let mut positions = Vec::from_iter(positions.map(|elements| self.part(elements)));
        positions.retain(|position| position.variance() > LEAST_VARIATION * piece.variance());
        let mut parts = Vec::<Part>::new();
        loop {
            let usual = parts.last().unwrap_or(piece).variance();
            positions.retain(|position| QUIET * position.variance() < usual);
            if positions.is_empty() {
                return parts;
            }
            parts.push(self.part(positions.iter().flat_map(|position| &position.elements).copied().collect()));
        }
    }

    /// The same part with its loud samples capped, if they have much of its energy.
    fn on_ordinary_samples(&self, part: &Part) -> Option<Part> {
        let elements = Some(&part.elements).filter(|elements| self.varies(elements))?;
        let centre = Vec::from_iter(elements.iter().map(|&at| self.medians[at]));
        // Silent samples have no signal to lose, so they do not count towards the median.
        let silence = LEAST_VARIATION * (part.energy + self.size(elements));
        let energies = self.samples.iter().map(|sample| distance(elements, sample, &centre));
        let most = LOUD * median(energies.clone().filter(|&energy| energy > silence).collect())?;
        let energy = energies.map(|energy| energy.min(most)).sum::<f64>() / self.samples.len() as f64;
        let cap = Some(Cap { centre, most });
        (energy < DOMINATED * part.energy).then(|| Part { elements: elements.clone(), energy, cap })
    }
}

fn grouped(elements: impl Iterator<Item = usize>, key: impl Fn(usize) -> i64) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<i64, Vec<usize>>::new();
    elements.for_each(|at| groups.entry(key(at)).or_default().push(at));
    groups.into_values().collect()
}

/// Joins parts whose elements vary about as much, such as the steps of an unrolled loop.
fn join_alike(mut parts: Vec<Part>) -> Vec<Part> {
    parts.sort_by(|a, b| a.variance().total_cmp(&b.variance()));
    let (mut joined, mut least) = (Vec::<Part>::new(), 0.0);
    for part in parts {
        match joined.last_mut().filter(|_| part.variance() <= UNLIKE * least) {
            Some(last) => {
                last.energy += part.energy;
                last.elements.extend(part.elements);
            }
            None => least = joined.push_mut(part).variance(),
        }
    }
    joined
}
