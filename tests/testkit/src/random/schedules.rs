//! Seeded loops for a scheduled formula.

use rand::RngExt;
use tinsmith_graph::formula::{Loop, LoopKind};

use crate::{Random, pick, shapes};

/// Each axis is split up to twice, and the axes' loops are shuffled together. The verifier may still refuse them.
pub(super) fn loops(random: &mut Random, shape: &[usize]) -> Vec<Loop> {
    let mut loops = Vec::new();
    let mut extents = shape.to_vec();
    if let Some(axis) = shape.iter().position(|&len| len > 1).filter(|_| random.random_bool(0.2)) {
        extents[axis] = shapes::divisor(random, shape[axis]);
        loops.push(Loop { axis, step: extents[axis], kind: LoopKind::Parallel });
    }
    let in_order = random.random_bool(0.5);
    loop {
        let open = Vec::from_iter((0..shape.len()).filter(|&axis| extents[axis] > 1));
        let Some(&first) = open.first() else { return loops };
        let axis = if in_order { first } else { pick(random, &open) };
        let step = Some(pick(random, &[1, 1, 1, 2, 3, 4, 8])).filter(|&step| step < extents[axis]).unwrap_or(1);
        let (iterations, is_last) = (extents[axis] / step, step == 1 && open.len() == 1);
        let kind = match random.random_range(0..4) {
            0..3 if is_last && iterations <= 17 => LoopKind::Vector,
            3 if iterations <= 4 => LoopKind::Unrolled,
            _ => LoopKind::Serial,
        };
        extents[axis] = step;
        loops.push(Loop { axis, step, kind });
    }
}
