//! Draws a graph with a node on each row of a table, as a history of commits is drawn.

/// The height of a table's row in `page.css`.
const ROW: usize = 22;
const LANE: f64 = 14.0;
const MAX_WIDTH: f64 = 240.0;

/// The class of a row inside another, which gets no dot.
pub const INSIDE: &str = "inside";

pub struct Node {
    /// The earlier rows that it reads.
    pub sources: Vec<usize>,
    pub class: &'static str,
}

/// A node keeps its lane until its last reader, so no edge passes through another node.
fn lanes(nodes: &[Node]) -> Vec<usize> {
    let mut last_readers: Vec<usize> = (0..nodes.len()).collect();
    for (row, node) in nodes.iter().enumerate() {
        node.sources.iter().for_each(|&source| last_readers[source] = row);
    }
    let mut taken_until: Vec<usize> = Vec::new();
    let mut lanes = Vec::new();
    for (row, last_reader) in last_readers.into_iter().enumerate() {
        let lane = taken_until.iter().position(|&until| until <= row).unwrap_or(taken_until.len());
        taken_until.resize(taken_until.len().max(lane + 1), 0);
        taken_until[lane] = last_reader;
        lanes.push(lane);
    }
    lanes
}

/// Leaves room above for the table's heading.
pub fn draw(nodes: &[Node]) -> String {
    let lanes = lanes(nodes);
    let span = lanes.iter().copied().max().unwrap_or(0) as f64;
    let pitch = LANE.min(MAX_WIDTH / span);
    let centre = |row: usize| (LANE / 2.0 + lanes[row] as f64 * pitch, ROW * (row + 1) + ROW / 2);

    let (width, height) = (LANE + span * pitch, ROW * (nodes.len() + 1));
    let mut edges = String::new();
    let mut dots = String::new();
    for (row, node) in nodes.iter().enumerate().filter(|(_, node)| node.class != INSIDE) {
        let (x, y) = centre(row);
        for (from_x, from_y) in node.sources.iter().map(|&source| centre(source)) {
            let (bend, middle) = (y - ROW, y - ROW / 2);
            edges +=
                &format!("<path d='M{from_x:.1} {from_y}V{bend}C{from_x:.1} {middle} {x:.1} {middle} {x:.1} {y}'/>\n");
        }
        dots += &format!("<circle class='{}' cx='{x:.1}' cy='{y}' r='4'/>\n", node.class);
    }
    format!("<svg width='{width:.0}' height='{height}' role='img' aria-label='The graph'>\n{edges}{dots}</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_runs_beside_the_value_that_skips_it() {
        let nodes = [vec![], vec![0], vec![1], vec![2], vec![1, 3], vec![4]].map(|sources| Node { sources, class: "" });
        assert_eq!(lanes(&nodes), [0, 0, 1, 1, 0, 0]);
    }
}
