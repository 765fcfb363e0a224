//! A camera's frame in, a digit out: two operators of our own around a trained network.

use tinsmith::graph::{Element, Expr, Graph, Schedule};
use tinsmith::{Error, Model};

/// Of the square pictures that the network takes.
pub const SIDE: usize = 8;

pub fn reader(digits: &Model) -> Result<Model, Error> {
    let mut graph = Graph::new("reader");
    let frame = graph.input("frame", Element::U8, &[2 * SIDE, 2 * SIDE])?;

    // Each pixel is the mean of four, moved into int8's range.
    let strips = Schedule::new(["image", "y", "x", "channel"])
        .split("x", 4, ["strip", "x"])
        .reorder(["y", "image", "channel", "strip", "x"])
        .parallel("y")
        .vectorize("x")
        .unroll_reductions(2);
    let picture = graph.compute_with("shrink", [1, SIDE, SIDE, 1], &strips, |[_, y, x, _]| {
        let total = Expr::sum(2, |dy| Expr::sum(2, |dx| frame.at([2 * y + dy, 2 * x + dx]).to(Element::I32)));
        (total / 4 - 128).to(Element::I8)
    })?;

    let scores = graph.call_model(digits, &[&picture])?.remove(0);
    let score = |digit: &Expr| scores.at([&0.into(), digit]);
    let digit = graph.compute("best", [], |[]| {
        Expr::fold(10, 0, |digit, best| score(digit).greater_than(score(best)).select(digit, best))
    })?;
    graph.output("digit", &digit)?;
    graph.finish()
}
