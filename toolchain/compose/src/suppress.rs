//! Greedy non-maximum suppression: takes the best candidate, drops those of its class that overlap it, and repeats.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, Error, Op, TensorType, ValueId};

use crate::{Composer, Direction, Write};

/// A candidate is a box in a class. Each has the number `class * boxes + box`.
pub struct Suppression {
    /// float32 `[boxes, 4]`: the lower corner, then the upper.
    pub boxes: ValueId,
    /// The scores, `[boxes, classes]`, of any element type. In a tie, the candidate with the lower number wins.
    pub scores: ValueId,
    /// A boolean mask with the shape of `scores`, which marks the candidates that take part.
    pub candidates: ValueId,
    /// One float32: the greatest intersection over union that two boxes of a class may have.
    pub most_overlap: ValueId,
    pub most_per_class: usize,
    pub most: usize,
}

impl<E: From<Error>> Composer<E> {
    /// Returns the numbers of the kept candidates, best first, as int32 `[most]` padded with -1, and their count.
    pub fn suppress(&mut self, suppression: &Suppression) -> Result<[ValueId; 2], E> {
        let &Suppression { boxes, scores, candidates, most_overlap, most_per_class, most } = suppression;
        let (shape, corners) = (self.shape(scores), self.shape(boxes));
        if !matches!(shape[..], [len, _] if corners == [len, 4]) {
            return Err(self.error(format!("scores of shape {shape:?} do not fit boxes of shape {corners:?}")));
        }
        let kept = self.fill(&TensorType::plain(Element::I32, [most]), -1)?;
        let count = self.fill(&TensorType::plain(Element::I32, []), 0)?;
        let goes_on = self.fill(&TensorType::plain(Element::Bool, []), most_per_class > 0)?;
        // The best candidate of each class, its leader, is cached, so that an iteration rescans only the class that it
        // changed.
        let [score, is_candidate] = [scores, candidates].map(|value| self.source(value));
        let leaders = self.tensor(&shape[1..], |at| leader(&score, &is_candidate, &at[0]))?;
        let initial = [goes_on, kept, count, leaders, candidates, boxes, scores, most_overlap];
        let types = self.types(&initial);

        let (outer, inputs) = (self.open_region(), self.inputs(&types)?);
        let condition = self.close_region(outer, vec![inputs[0]]);
        let (outer, inputs) = (self.open_region(), self.inputs(&types)?);
        let next = self.keep_best(inputs.try_into().expect("there is one for each type"), most_per_class)?;
        let body = self.close_region(outer, next.into());
        let results = self.node(Op::While { condition, body }, &initial, types)?;
        Ok([results[1], results[2]])
    }

    /// One iteration of the loop. If no candidate is left, it records -1 and ends the loop.
    fn keep_best(&mut self, carried: [ValueId; 8], most_per_class: usize) -> Result<[ValueId; 8], E> {
        let [_, kept, count, leaders, candidates, boxes, scores, most_overlap] = carried;
        let [heads, corners, score, limit] = [leaders, boxes, scores, most_overlap].map(|value| self.source(value));
        let (len, classes, most) = (score.ty.shape[0], score.ty.shape[1], self.ty(kept).shape[0]);
        let head = |class: &Scalar| heads.read(std::slice::from_ref(class));
        let best = self.tensor(&[], |_| {
            let class = best_of(classes, |class| (head(class).at_least(0), score.read(&[head(class), class.clone()])));
            class.at_least(0).select(&(&class * len + head(&class)), -1)
        })?;
        let [best, place] = [best, count].map(|value| self.source(value).read(&[]));
        let (class, winner) = (&best / len, &best % len);
        let kept = self.update(kept, &[], |_, _| Write::always(best.clone(), vec![place.clone()]))?;

        let mut is_full = Scalar::of(Element::Bool, false);
        if most_per_class < most {
            let numbers = self.source(kept);
            let is_of_class =
                |iteration: &Scalar| (numbers.read(std::slice::from_ref(iteration)) - &class * len).is_within(len);
            let of_class = Scalar::int(0).reduce(most, |iteration, sum| sum + is_of_class(iteration).to(Element::I32));
            is_full = of_class.at_least(most_per_class);
        }
        let limit = limit.read(&Scalar::indices(&limit.ty.shape));
        let candidates = self.update(candidates, &[len], |at, _| Write {
            when: is_full | at[0].equals(&winner) | overlap(&corners, [&winner, &at[0]]).greater_than(limit),
            value: Scalar::of(Element::Bool, false),
            at: vec![at[0].clone(), class.clone()],
        })?;
        let successor = leader(&score, &self.source(candidates), &class);
        let leaders = self.update(leaders, &[], |_, _| Write::always(successor, vec![class]))?;
        let count = self.tensor(&[], |_| &place + best.at_least(0).to(Element::I32))?;
        let goes_on = self.map(&[count], |count| best.at_least(0) & count[0].less_than(most))?;
        Ok([goes_on, kept, count, leaders, candidates, boxes, scores, most_overlap])
    }
}

/// The box of a class's best candidate, or -1.
fn leader(scores: &Source, candidates: &Source, class: &Scalar) -> Scalar {
    best_of(scores.ty.shape[0], |index| {
        let at = [index.clone(), class.clone()];
        (candidates.read(&at), scores.read(&at))
    })
}

/// The first position with the greatest score, or -1. `entry` gives whether one takes part, and its score.
fn best_of(count: usize, entry: impl Fn(&Scalar) -> (Scalar, Scalar)) -> Scalar {
    let keyed = |position: &Scalar| {
        let (takes_part, score) = entry(position);
        (takes_part, Direction::Ascending.key(&score))
    };
    Scalar::reduce_all(count, &[Scalar::int(-1), keyed(&Scalar::int(0)).1], |position, best| {
        let (takes_part, key) = keyed(position);
        let wins = takes_part & (best[0].less_than(0) | key.greater_than(&best[1]));
        vec![wins.select(position, &best[0]), wins.select(&key, &best[1])]
    })
    .remove(0)
}

/// The intersection over union of two boxes, which is 0 if either has no area.
fn overlap(corners: &Source, boxes: [&Scalar; 2]) -> Scalar {
    let [a, b] = boxes.map(|index| [0, 1, 2, 3].map(|side| corners.read(&[index.clone(), Scalar::int(side)])));
    let [first, second] = [&a, &b].map(|sides| (&sides[2] - &sides[0]) * (&sides[3] - &sides[1]));
    let shared = |axis: usize| (a[axis + 2].min(&b[axis + 2]) - a[axis].max(&b[axis])).max(0);
    let both = shared(0) * shared(1);
    (first.greater_than(0) & second.greater_than(0)).select(&(&both / (&first + &second - &both)), 0)
}
