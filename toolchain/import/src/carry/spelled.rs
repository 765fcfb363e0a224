//! Infers the zero point of a carried value whose quantization is spelt out in arithmetic.
//!
//! A reader computes `(stored - zero_point) * scale`, and a writer `real / scale + zero_point`. So from either side the
//! zero point is the offset between the stored integers and the first scale. An offset beyond that scale, or with no
//! scale, may be a zero point or a bias, and counts only if the other side agrees.

use std::collections::HashSet;

use tinsmith_graph::{Graph, Origin, TensorType, ValueId};

use super::arithmetic::{Arithmetic, Effect, Link, Place};
use super::encodings::{Access, Encoding};

/// A path with more constant offsets than this is not followed further.
const MAX_OFFSETS: usize = 4;
/// Rounding, or adding a half before a truncation, moves a zero point by no more than this.
const SLACK: f64 = 0.501;

/// One number for all elements, or one for each. It is NaN if they differ, and the elements have moved.
type Numbers = Vec<f64>;

/// What one reader or writer suggests about the zero point.
struct Clue<'a> {
    access: Access,
    zero_point: Numbers,
    /// The zero point if an offset that might be a bias is part of the quantization.
    alternative: Option<Numbers>,
    /// The link that completes it, such as the multiplication by the scale.
    link: Link<'a>,
}

impl Clue<'_> {
    fn is_offset(&self) -> bool {
        !agree(&self.zero_point, &[0.0])
    }

    fn allows(&self, zero_point: &[f64]) -> bool {
        self.alternative.iter().chain([&self.zero_point]).any(|own| agree(own, zero_point))
    }

    fn describe(&self, zero_point: &[f64]) -> String {
        let origin = self.link.node.map_or_else(|| Origin::from("a node".to_owned()), |node| node.origin.clone());
        let verb = if self.access == Access::Read { "reads" } else { "writes" };
        let what = if zero_point.len() > 1 { "zero points from" } else { "zero point" };
        format!("{origin} {verb} it as if it had {what} {}", zero_point[0] as f32 + 0.0)
    }
}

/// How far a search has come from the stored integers.
#[derive(Clone)]
struct Path {
    place: Place,
    /// The sum of the constants that are added on the way, in the direction that the data flows.
    offset: Numbers,
    offsets: usize,
    in_order: bool,
}

pub(super) struct Spelled<'a> {
    graph: &'a Graph,
    arithmetic: Arithmetic<'a>,
    /// The tensors that a quantization operator reads or writes, whose arithmetic is not the model's own.
    stated: HashSet<Place>,
    /// The inputs that are not carried.
    given: HashSet<Place>,
}

impl<'a> Spelled<'a> {
    pub fn new(graph: &'a Graph, encodings: &[Encoding], pairs: &[[ValueId; 2]]) -> Self {
        let given = graph.body.inputs.iter().filter(|&&input| pairs.iter().all(|pair| pair[1] != input));
        Self {
            graph,
            arithmetic: Arithmetic::new(graph, pairs),
            stated: encodings.iter().map(|encoding| encoding.stored.into()).collect(),
            given: given.map(|&input| input.into()).collect(),
        }
    }

    /// The zero points of a carried input, or `None` if it is a plain number.
    pub fn zero_points(&self, input: ValueId) -> Result<Option<Numbers>, String> {
        let ty = &self.graph[input].ty;
        if !ty.element.is_integer() || ty.quantization.is_some() {
            return Ok(None);
        }
        let [reads, writes] = [Access::Read, Access::Write].map(|access| self.clues(input, access));
        if self.is_counter(input, &reads) {
            return Ok(None);
        }
        let is_float = |clue: &&Clue| clue.is_offset() && clue.link.element.is_float();
        let dequantizer = reads.iter().filter(is_float).min_by_key(|clue| clue.link.effect == Effect::Product);
        let is_index = self.is_index(input);
        // Quantized values are rarely this wide, so only the plainest signs count.
        if ty.element.bytes() > 2 {
            let is_scaled = |clue: &Clue| matches!(clue.link.effect, Effect::Scale { .. });
            let is_quantized = writes.iter().any(|clue| clue.is_offset()) && dequantizer.is_some();
            if is_index || !(is_quantized || dequantizer.is_some_and(is_scaled) && self.is_only_copied(input)) {
                return Ok(None);
            }
        }
        let unclear = |reason: String| format!("no one value to start from is known to stand for 0, since {reason}");
        if is_index {
            let conflict = |clue: &Clue| unclear(format!("it is an index, but {}", clue.describe(&clue.zero_point)));
            return dequantizer.map_or(Ok(None), |clue| Err(conflict(clue)));
        }
        if let Some(origin) = self.subtracts_input(input) {
            return Err(unclear(format!("{origin} subtracts what may be a zero point that is known only at run time")));
        }
        decide(ty, &Vec::from_iter(reads.into_iter().chain(writes))).map_err(unclear)
    }

    /// Whether its next value is its last one plus a step that is not itself quantized.
    fn is_counter(&self, input: ValueId, reads: &[Clue]) -> bool {
        let adds = |link: &Link| matches!(link.effect, Effect::Offset { .. } | Effect::Sum(_));
        let [onward, back] = [Access::Read, Access::Write]
            .map(|access| self.arithmetic.reached(input.into(), access, |link| keeps(link) || adds(link)));
        let sums = onward.iter().filter(|link| keeps(link) || adds(link)).map(|link| link.far_end(Access::Read));
        let sums: HashSet<Place> = sums.chain([input.into()]).collect();
        let steps = back.iter().filter(|link| adds(link) && sums.contains(&link.far_end(Access::Write))).count();
        // A lone step, or one of 1, can equal a reader's offset by chance.
        let has_several_terms = back.iter().filter(|link| adds(link)).count() > 1;
        let is_quantization = |link: &Link| match link.effect {
            Effect::Scale { .. } => link.element.is_float(),
            Effect::Offset { .. } if has_several_terms => {
                let subtracted = Numbers::from_iter(self.constant(link, true).iter().map(|offset| -offset));
                subtracted.iter().any(|number| number.abs() > 1.0)
                    && reads.iter().any(|clue| agree(&clue.zero_point, &subtracted))
            }
            _ => false,
        };
        steps > 0 && !back.iter().any(is_quantization)
    }

    /// Whether it reaches a coordinate through integer arithmetic, such as a stride and an offset.
    fn is_index(&self, input: ValueId) -> bool {
        let passes = |link: &Link| {
            link.element.is_integer() && !matches!(link.effect, Effect::Product | Effect::Index | Effect::Other)
        };
        self.arithmetic.reached(input.into(), Access::Read, passes).iter().any(|link| link.effect == Effect::Index)
    }

    /// Whether it only ever takes copies of inputs and constants.
    fn is_only_copied(&self, input: ValueId) -> bool {
        let links = self.arithmetic.reached(input.into(), Access::Write, keeps);
        links.iter().all(|link| keeps(link) || link.effect == Effect::Index)
    }

    /// The node that subtracts a smaller input from it, if there is one.
    fn subtracts_input(&self, input: ValueId) -> Option<&'a Origin> {
        let count = |id: ValueId| self.graph[id].ty.element_count();
        let is_smaller_input = |place: Place| self.given.contains(&place) && count(place.tensor) < count(input);
        let links = self.arithmetic.reached(input.into(), Access::Read, keeps);
        links.into_iter().find_map(|link| {
            let Effect::Sum(register @ Some(_)) = link.effect else { return None };
            let sources =
                self.arithmetic.reached(Place { register, ..link.far_end(Access::Read) }, Access::Write, keeps);
            let is_given =
                sources.iter().any(|source| keeps(source) && is_smaller_input(source.far_end(Access::Write)));
            link.node.filter(|_| is_given).map(|node| &node.origin)
        })
    }

    /// What the readers of a carried input, or its writers, suggest.
    fn clues(&self, input: ValueId, access: Access) -> Vec<Clue<'a>> {
        let start = Path { place: input.into(), offset: vec![0.0], offsets: 0, in_order: true };
        let (mut seen, mut pending, mut clues) = (HashSet::new(), vec![(start, None::<Link>)], Vec::new());
        let sign = if access == Access::Read { -1.0 } else { 1.0 };
        while let Some((path, last_offset)) = pending.pop() {
            if !seen.insert((path.place, path.offsets, path.in_order)) || self.stated.contains(&path.place) {
                continue;
            }
            let zero_point = Numbers::from_iter(path.offset.iter().map(|offset| sign * offset));
            let links = self.arithmetic.links(path.place, access);
            let mut ends = links.is_empty();
            for &link in links {
                let zero_point = zero_point.clone();
                // A writer's integer product is more often part of an index than of a requantization.
                let is_scale = access == Access::Read || link.element.is_float();
                match link.effect {
                    Effect::Scale { .. } if is_scale => {
                        let outer = self.outer_offset(link, access, path.in_order);
                        let alternative =
                            outer.map(|outer| combined(&zero_point, &outer, |inner, outer| inner + outer));
                        clues.push(Clue { access, zero_point, alternative, link });
                    }
                    // A product may have the zero point folded into its bias, so one with no offset shows nothing.
                    Effect::Product if is_scale && path.offsets > 0 => {
                        clues.push(Clue { access, zero_point, alternative: None, link });
                    }
                    _ => match self.follow(&path, &link, access) {
                        Some(next) if next.offsets > path.offsets => pending.push((next, Some(link))),
                        Some(next) => pending.push((next, last_offset)),
                        None => ends = true,
                    },
                }
            }
            if let Some(link) = last_offset.filter(|_| ends) {
                clues.push(Clue { access, zero_point: vec![0.0], alternative: Some(zero_point), link });
            }
        }
        clues
    }

    /// Extends a path over a link that at most adds a constant.
    fn follow(&self, path: &Path, link: &Link, access: Access) -> Option<Path> {
        let next = Path { place: link.far_end(access), ..path.clone() };
        match link.effect {
            Effect::Keep { in_order } => Some(Path { in_order: path.in_order && in_order, ..next }),
            Effect::Carry if path.offsets == 0 => Some(next),
            Effect::Offset { .. } if path.offsets < MAX_OFFSETS => {
                let offset = combined(&path.offset, &self.constant(link, path.in_order), |sum, more| sum + more);
                Some(Path { offset, offsets: path.offsets + 1, ..next })
            }
            _ => None,
        }
    }

    /// How far the zero point moves if the first offset beyond a scale is part of the quantization. That is so in
    /// `stored * scale + minimum`. An offset that differs between elements is taken for a bias.
    fn outer_offset(&self, first: Link, access: Access, in_order: bool) -> Option<Numbers> {
        let (mut seen, mut pending) = (HashSet::new(), vec![(first, vec![1.0], in_order)]);
        while let Some((link, mut scale, mut in_order)) = pending.pop() {
            match link.effect {
                Effect::Keep { in_order: keeps } => in_order &= keeps,
                Effect::Scale { .. } => scale = combined(&scale, &self.constant(&link, in_order), |a, b| a * b),
                Effect::Offset { .. } if let [offset] = self.constant(&link, true)[..] => {
                    let steps = |scale: &f64| if access == Access::Read { -offset / scale } else { offset * scale };
                    return Some(scale.iter().map(steps).collect());
                }
                _ => continue,
            }
            if seen.insert(link.far_end(access)) {
                let links = self.arithmetic.links(link.far_end(access), access);
                pending.extend(links.iter().map(|&next| (next, scale.clone(), in_order)));
            }
        }
        None
    }

    /// What an offset adds, or what a scale multiplies by.
    fn constant(&self, link: &Link, in_order: bool) -> Numbers {
        let (Effect::Offset { by, is_inverse } | Effect::Scale { by, is_inverse }) = link.effect else {
            unreachable!("no other link has a constant")
        };
        let numbers = self.arithmetic.numbers(link.node.expect("a formula has a node"), by);
        let invert = |number: f64| if matches!(link.effect, Effect::Offset { .. }) { -number } else { number.recip() };
        match numbers.len() {
            2.. if !in_order => vec![f64::NAN],
            _ => numbers.into_iter().map(|number| if is_inverse { invert(number) } else { number }).collect(),
        }
    }
}

/// The zero point that all the clues allow. The readers' clues come first.
fn decide(ty: &TensorType, clues: &[Clue]) -> Result<Option<Numbers>, String> {
    if let Some(lost) = clues.iter().find(|clue| clue.zero_point[0].is_nan()) {
        let origin = lost.link.node.map(|node| node.origin.to_string()).unwrap_or_default();
        return Err(format!("its elements move, and {origin} has a zero point for each"));
    }
    let Some(first) = clues.first() else { return Ok(None) };
    let is_common = |zero_point: &&Numbers| clues.iter().all(|clue| clue.allows(zero_point));
    // A half that a writer adds before it truncates is no part of the zero point.
    let whole = |zero_point: &Numbers| Ok(Some(zero_point.iter().map(|number| (number - 0.5).ceil()).collect()));
    if let Some(certain) = clues.iter().filter(|clue| clue.is_offset()).map(|clue| &clue.zero_point).find(is_common) {
        return whole(certain);
    }
    let is_two_sided = clues.iter().any(|clue| clue.access != first.access);
    match first.alternative.as_ref().filter(is_common) {
        Some(mirrored) if is_two_sided => return whole(mirrored),
        Some(doubtful) if first.link.element.is_float() && !agree(doubtful, &[0.0]) && can_hold(ty, doubtful) => {
            return Err(format!(
                "{}, but that offset may be a bias. Subtract a zero point before the scale, or hold a plain number in \
                 32 bits",
                first.describe(doubtful)
            ));
        }
        _ => {}
    }
    let Some(offset) = clues.iter().find(|clue| !clue.allows(&[0.0])) else { return Ok(None) };
    let other = clues.iter().find(|clue| !clue.allows(&offset.zero_point)).expect("no zero point is common");
    Err(format!("{}, but {}", offset.describe(&offset.zero_point), other.describe(&other.zero_point)))
}

fn keeps(link: &Link) -> bool {
    matches!(link.effect, Effect::Keep { .. } | Effect::Carry)
}

fn can_hold(ty: &TensorType, numbers: &[f64]) -> bool {
    numbers.iter().map(|number| number.round() as i64).all(|number| ty.element.word(number) == number)
}

fn combined(a: &[f64], b: &[f64], combine: impl Fn(f64, f64) -> f64) -> Numbers {
    a.iter().cycle().zip(b.iter().cycle()).take(a.len().max(b.len())).map(|(&a, &b)| combine(a, b)).collect()
}

fn agree(a: &[f64], b: &[f64]) -> bool {
    combined(a, b, |a, b| a - b).iter().all(|difference| difference.abs() <= SLACK)
}
