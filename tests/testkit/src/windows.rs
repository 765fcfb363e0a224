//! Turns samples of a model over a window into a stream that slides through it.

use tinsmith_graph::{Graph, Tensor};

/// A stream has at most this many hops.
const MAX_HOPS: usize = 48;

type Samples = Vec<Vec<Tensor>>;

/// Joins the samples' rows into one stream, long enough to fill the window and move on. Returns what each run is given
/// under this hop, and the whole window that the run stands for. Rows before the stream's start are real zeros.
pub fn slid(graph: &Graph, samples: &[Vec<Tensor>], hop: usize) -> (Samples, Samples) {
    let rows_of = |tensor: &Tensor| tensor.ty.shape.iter().copied().enumerate().find(|&(_, len)| len > 1);
    let (_, rows) = rows_of(&samples[0][0]).expect("the first input has rows");
    let (mut given, mut windows) = (Samples::new(), Samples::new());
    for run in 0..(rows / hop + 4).min(MAX_HOPS) {
        let last_rows = |count: usize, input: usize| {
            let ty = &graph[graph.body.inputs[input]].ty;
            let Some((axis, _)) = rows_of(&samples[0][input]).filter(|&(_, len)| len == rows) else {
                return samples[run % samples.len()][input].clone();
            };
            let row_bytes = ty.bytes() / rows;
            let zeros =
                i64::from(ty.zero_point()).to_le_bytes()[..ty.element.bytes()].repeat(ty.element_count() / rows);
            let row = |back: usize| match ((run + 1) * hop).checked_sub(back) {
                Some(at) => &samples[at / rows % samples.len()][input].data[at % rows * row_bytes..][..row_bytes],
                None => &zeros[..],
            };
            let mut ty = ty.clone();
            ty.shape[axis] = count;
            Tensor { ty, data: (1..=count).rev().flat_map(row).copied().collect() }
        };
        let inputs = 0..graph.body.inputs.len();
        given.push(inputs.clone().map(|input| last_rows(hop, input)).collect());
        windows.push(inputs.map(|input| last_rows(rows, input)).collect());
    }
    (given, windows)
}
