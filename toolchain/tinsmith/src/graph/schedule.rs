use tinsmith_graph::formula::{Loop, LoopKind};

/// The loops of an operator. It changes how fast and how large the code is, and never the order of its arithmetic.
///
/// It starts with a loop for each axis of the result, outermost first. A mistake is reported by
/// [`Graph::compute_with`](super::Graph::compute_with).
///
/// ```
/// # use tinsmith::graph::Schedule;
/// // Tiles of 2 rows by 8 columns, each kept in registers while a sum runs.
/// let tiles = Schedule::new(["row", "column"])
///     .split("row", 2, ["rows", "row"])
///     .split("column", 8, ["columns", "column"])
///     .reorder(["rows", "columns", "row", "column"])
///     .unroll("row")
///     .vectorize("column")
///     .parallel("rows");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Schedule {
    rank: usize,
    /// The loops, outermost first, or the first mistake in the schedule.
    loops: Result<Vec<Named>, String>,
    pub(super) reduction_unroll: usize,
}

type Named = (String, Loop);

impl Schedule {
    /// Names the loop over each axis of the result.
    pub fn new<'a>(axes: impl IntoIterator<Item = &'a str>) -> Self {
        let named = |(axis, name): (usize, &str)| (name.to_owned(), Loop { axis, step: 1, kind: LoopKind::Serial });
        let loops: Vec<Named> = axes.into_iter().enumerate().map(named).collect();
        Self { rank: loops.len(), loops: distinct(&loops).map(|()| loops), reduction_unroll: 1 }
    }

    /// Replaces a loop by an outer one and an inner one of `factor` iterations, which need not divide its length.
    /// The outer one stays parallel, the inner one vectorised, and both unrolled, if the loop was.
    pub fn split(self, name: &str, factor: usize, [outer, inner]: [&str; 2]) -> Self {
        self.change(|loops| {
            let at = position(loops, name)?;
            let whole = loops[at].1;
            let step = whole.step.checked_mul(factor).filter(|&step| step > 0);
            let step = step.ok_or_else(|| format!("the loop `{name}` cannot be split by {factor}"))?;
            let unless = |kind| if whole.kind == kind { LoopKind::Serial } else { whole.kind };
            loops[at] = (inner.to_owned(), Loop { kind: unless(LoopKind::Parallel), ..whole });
            loops.insert(at, (outer.to_owned(), Loop { step, kind: unless(LoopKind::Vector), ..whole }));
            distinct(loops)
        })
    }

    /// Puts some loops in this order, outermost first, in the places that they hold. The others stay where they are.
    /// The inner loop of a split must stay inside its outer one.
    pub fn reorder<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.change(|loops| {
            let mut places: Vec<usize> =
                names.into_iter().map(|name| position(loops, name)).collect::<Result<_, _>>()?;
            let ordered: Vec<Named> = places.iter().map(|&at| loops[at].clone()).collect();
            distinct(&ordered)?;
            places.sort_unstable();
            places.into_iter().zip(ordered).for_each(|(at, named)| loops[at] = named);
            for (at, (name, own)) in loops.iter().enumerate() {
                let encloses = |(_, other): &&Named| other.axis == own.axis && other.step > own.step;
                if let Some((outer, _)) = loops[at..].iter().find(encloses) {
                    return Err(format!("the loop `{name}` must stay inside `{outer}`, as they are parts of one axis"));
                }
            }
            Ok(())
        })
    }

    /// Unrolls a loop completely. If only unrolled or vectorised loops lie within it, its iterations run side by side
    /// through the operator's reductions, and share what they read.
    pub fn unroll(self, name: &str) -> Self {
        self.mark(name, LoopKind::Unrolled)
    }

    /// Makes the iterations of the innermost loop the lanes of vectors. It is unrolled instead where it has fewer than
    /// 4 iterations, or where the target has no vectors for the formula's operations.
    pub fn vectorize(self, name: &str) -> Self {
        self.mark(name, LoopKind::Vector)
    }

    /// Lets a build for several cores share out the iterations of the outermost loop, which must all be of one size.
    pub fn parallel(self, name: &str) -> Self {
        self.mark(name, LoopKind::Parallel)
    }

    /// Unrolls each innermost reduction by `factor` iterations.
    pub fn unroll_reductions(self, factor: usize) -> Self {
        Self { reduction_unroll: factor, ..self }
    }

    fn mark(self, name: &str, kind: LoopKind) -> Self {
        self.change(|loops| {
            let at = position(loops, name)?;
            match std::mem::replace(&mut loops[at].1.kind, kind) {
                earlier if earlier == LoopKind::Serial || earlier == kind => Ok(()),
                earlier => Err(format!("the loop `{name}` cannot be both {} and {}", earlier.name(), kind.name())),
            }
        })
    }

    fn change(self, change: impl FnOnce(&mut Vec<Named>) -> Result<(), String>) -> Self {
        Self { loops: self.loops.and_then(|mut loops| change(&mut loops).map(|()| loops)), ..self }
    }

    pub(super) fn loops(&self, rank: usize) -> Result<Vec<Loop>, String> {
        if rank != self.rank {
            return Err(format!("the schedule names {} axes, but the result has {rank}", self.rank));
        }
        Ok(self.loops.clone()?.into_iter().map(|(_, each)| each).collect())
    }
}

fn position(loops: &[Named], name: &str) -> Result<usize, String> {
    loops.iter().position(|(own, _)| own == name).ok_or_else(|| {
        let names: Vec<String> = loops.iter().map(|(own, _)| format!("`{own}`")).collect();
        format!("the schedule has no loop `{name}`, only {}", names.join(", "))
    })
}

fn distinct(loops: &[Named]) -> Result<(), String> {
    let is_repeat = |&at: &usize| loops[..at].iter().any(|(earlier, _)| *earlier == loops[at].0);
    (0..loops.len()).find(is_repeat).map_or(Ok(()), |at| Err(format!("the schedule names `{}` twice", loops[at].0)))
}
