//! What the commands print. It is for people; programs read the manifest.

use std::path::Path;

use tinsmith::{Bundle, Target, internal};
use tinsmith_board::{Board, Outcome};
use tinsmith_bundle::Port;
use tinsmith_graph::{Tensor, TensorType};

use crate::samples::describe;

pub fn targets(targets: &[Target]) -> String {
    targets.iter().map(|target| format!("{:18}{}\n", target.name(), target.description())).collect()
}

pub fn boards(boards: &[Board]) -> String {
    boards.iter().map(|board| format!("{:18}{:18}{}\n", board.name, board.target, board.description)).collect()
}

pub fn summary(bundle: &Bundle) -> String {
    let contents = internal::contents(bundle);
    let (memory, flash) = (&contents.memory, contents.object.flash());
    let [ram, arena, state, stack] =
        [memory.total(), memory.arena_size, memory.state_size, memory.stack_size].map(grouped);
    let [flash, code, constants, helpers] = [flash.total(), flash.code, flash.constants, flash.helpers].map(grouped);
    let macs = grouped(bundle.macs());
    let external = contents.weights.as_ref().map(|weights| {
        format!("  the weights are not counted: {} bytes in {}\n", grouped(weights.file.len()), contents.weights_name())
    });
    let width = ram.len().max(flash.len()).max(macs.len());
    [
        format!("{} for {}\n", contents.name, contents.target.name),
        format!("  RAM    {ram:>width$} bytes (arena {arena}, state {state}, stack {stack})\n"),
        format!("  flash  {flash:>width$} bytes (code {code}, constants {constants}, helpers {helpers})\n"),
        format!("  MACs   {macs:>width$}\n"),
        external.unwrap_or_default(),
    ]
    .concat()
}

pub fn written(bundle: &Bundle, folder: &Path) -> String {
    // A package counts as its folder.
    let shortened = |name: &str| name.split_inclusive('/').take(2).collect::<String>();
    let mut names: Vec<_> = internal::files(bundle).iter().map(|file| shortened(&file.name)).collect();
    names.dedup();
    names.push(format!("{}.d", bundle.name()));
    format!("wrote {} in {}\n", names.join(", "), folder.display())
}

pub fn outcomes(bundle: &Bundle, board: Option<&Board>, outcomes: &[Outcome]) -> String {
    let machine = board.map_or_else(|| "this computer".to_owned(), Board::label);
    let mut text = String::new();
    for (sample, outcome) in outcomes.iter().enumerate() {
        let cost = outcome.instructions.map(|count| format!(": {} instructions, counted on QEMU", grouped(count)));
        text += &format!("sample {sample} on {machine}{}\n", cost.unwrap_or_default());
        for (index, (port, bytes)) in internal::contents(bundle).outputs.iter().zip(&outcome.outputs).enumerate() {
            text += &output(index, port, bytes);
        }
    }
    text
}

fn output(index: usize, Port { name, ty, .. }: &Port, bytes: &[u8]) -> String {
    let mut text = format!("  output {index} {name:?}: {}\n", describe(ty));
    let (stored, reals) = values(ty, bytes);
    if let Some(stored) = stored {
        text += &format!("    stored   {stored:?}\n");
    }
    let Some(reals) = reals else { return text };
    text += &format!("    real     {reals:?}\n");
    // A single row of scores is most likely a classifier's.
    if reals.len() > 1 && ty.shape.contains(&reals.len()) {
        text += &format!("    largest  at index {}\n", largest(&reals));
    }
    text
}

/// The stored integers, unless the elements are floats, and the real numbers, unless they are plain integers.
pub fn values(ty: &TensorType, bytes: &[u8]) -> (Option<Vec<i64>>, Option<Vec<f32>>) {
    if ty.element.is_float() {
        return (None, Some(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()));
    }
    let stored: Vec<i64> = Tensor { ty: ty.clone(), data: bytes.into() }.integers().collect();
    let reals = |scale| stored.iter().map(|&value| (value - i64::from(ty.zero_point())) as f32 * scale).collect();
    let reals = ty.scale().map(reals);
    (Some(stored), reals)
}

/// The index of the largest score. Of equal ones the first counts, as in NumPy.
pub fn largest<T: PartialOrd>(scores: &[T]) -> usize {
    (1..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best })
}

/// With a comma between thousands.
pub fn grouped(number: impl ToString) -> String {
    let mut text = number.to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn thousands_are_grouped() {
        assert_eq!(
            [0, 999, 1000, 123_456, 1_234_567].map(super::grouped),
            ["0", "999", "1,000", "123,456", "1,234,567"]
        );
    }
}
