//! Greedy non-maximum suppression: takes the best candidate, drops those of its class that overlap it, and repeats.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, Op, TensorType, ValueId};

use super::{Composer, Direction, Write};
use crate::error::Result;

/// A candidate is a box in a class. Each has the number `class * boxes + box`.
pub(crate) struct Suppression {
    /// float32 `[boxes, 4]`: the lower corner, then the upper.
    pub boxes: ValueId,
    /// `[boxes, classes]`, of any element. Of candidates that tie, the one with the lower number is better.
    pub scores: ValueId,
    /// Booleans of the same shape: which take part.
    pub candidates: ValueId,
    /// One float32: the greatest intersection over union that two boxes of a class may have.
    pub most_overlap: ValueId,
    pub most_per_class: usize,
    pub most: usize,
}

impl Composer {
    /// The numbers of the candidates that are kept, best first, as int32 `[most]` padded with -1. Then their count.
    pub fn suppress(&mut self, suppression: &Suppression) -> Result<[ValueId; 2]> {
        let &Suppression { boxes, scores, candidates, most_overlap, most_per_class, most } = suppression;
        let (shape, corners) = (self.shape(scores), self.shape(boxes));
        if !matches!(shape[..], [len, _] if corners == [len, 4]) {
            return Err(self.error(format!("scores of shape {shape:?} do not fit boxes of shape {corners:?}")));
        }
        let kept = self.fill(&TensorType::plain(Element::I32, [most]), -1)?;
        let count = self.fill(&TensorType::plain(Element::I32, []), 0)?;
        let goes_on = self.fill(&TensorType::plain(Element::Bool, []), most_per_class > 0)?;
        let initial = [goes_on, kept, count, candidates, boxes, scores, most_overlap];
        let types: Vec<TensorType> = initial.iter().map(|&value| self.ty(value).clone()).collect();

        let outer = self.open_region();
        let [goes_on, ..] = self.inputs_like(initial)?;
        let condition = self.close_region(outer, vec![goes_on]);

        let outer = self.open_region();
        let [_, kept, count, candidates, boxes, scores, most_overlap] = self.inputs_like(initial)?;
        let best = self.best_candidate(scores, candidates)?;
        let [best, place] = [best, count].map(|value| self.source(value).read(&[]));
        let kept = self.update(kept, &[], |_, _| Write::always(best.clone(), vec![place.clone()]))?;
        let limit = self.source(most_overlap).read(&Scalar::indices(&self.shape(most_overlap)));
        let (corners, numbers, len) = (self.source(boxes), self.source(kept), shape[0]);
        let (class, winner) = (&best / len, &best % len);
        let is_full = self.tensor(&[], |_| {
            let is_of_class = |turn: &Scalar| (numbers.read(std::slice::from_ref(turn)) - &class * len).is_within(len);
            let turns = if most_per_class < most { most } else { 0 };
            let of_class = Scalar::int(0).fold(turns, |turn, sum| sum + is_of_class(turn).to(Element::I32));
            of_class.at_least(most_per_class.min(most))
        })?;
        let is_full = self.source(is_full).read(&[]);
        let candidates = self.update(candidates, &[len], |at, _| Write {
            when: is_full | at[0].equals(&winner) | overlap(&corners, [&winner, &at[0]]).greater_than(limit),
            value: Scalar::of(Element::Bool, false),
            at: vec![at[0].clone(), class],
        })?;
        let count = self.tensor(&[], |_| &place + best.at_least(0).to(Element::I32))?;
        let goes_on = self.map(&[count], |count| best.at_least(0) & count[0].less_than(most))?;
        let body = self.close_region(outer, vec![goes_on, kept, count, candidates, boxes, scores, most_overlap]);

        let results = self.node(Op::While { condition, body }, &initial, types)?;
        Ok([results[1], results[2]])
    }

    fn inputs_like<const N: usize>(&mut self, mut values: [ValueId; N]) -> Result<[ValueId; N]> {
        for value in &mut values {
            *value = self.input(self.ty(*value).clone())?;
        }
        Ok(values)
    }

    /// Its number, or -1 if none is left.
    fn best_candidate(&mut self, scores: ValueId, candidates: ValueId) -> Result<ValueId> {
        let (scores, candidates) = (self.source(scores), self.source(candidates));
        let [boxes, classes] = [0, 1].map(|axis| scores.ty.shape[axis]);
        let key = |at: &[Scalar]| Direction::Descending.key(&scores.read(at));
        let none = [Scalar::int(-1), key(&[Scalar::int(0), Scalar::int(0)])];
        let best = Scalar::fold_all_over(&[classes, boxes], &none, &mut |turns, best| {
            let at = [turns[1].clone(), turns[0].clone()];
            let wins = candidates.read(&at) & (best[0].less_than(0) | key(&at).less_than(&best[1]));
            vec![wins.select(&(&turns[0] * boxes + &turns[1]), &best[0]), wins.select(&key(&at), &best[1])]
        });
        self.tensor(&[], |_| best[0].clone())
    }
}

/// The intersection over union of two boxes, which is 0 if either has no area.
fn overlap(corners: &Source, boxes: [&Scalar; 2]) -> Scalar {
    let [a, b] = boxes.map(|index| [0, 1, 2, 3].map(|side| corners.read(&[index.clone(), Scalar::int(side)])));
    let [first, second] = [&a, &b].map(|sides| (&sides[2] - &sides[0]) * (&sides[3] - &sides[1]));
    let shared = |axis: usize| (a[axis + 2].min(&b[axis + 2]) - a[axis].max(&b[axis])).max(0);
    let both = shared(0) * shared(1);
    (first.greater_than(0) & second.greater_than(0)).select(&(&both / (&first + &second - &both)), 0)
}
