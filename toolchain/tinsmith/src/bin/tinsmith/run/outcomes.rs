//! What `run` found, for people and for programs.

use serde::Serialize;
use serde_json::Value;
use tinsmith::{Bundle, internal};
use tinsmith_board::{Board, Outcome};
use tinsmith_bundle::{Port, element_name};
use tinsmith_graph::{Tensor, TensorType};

use crate::json;
use crate::numbers::{grouped, largest};
use crate::samples::describe;

pub fn json(bundle: &Bundle, board: Option<&Board>, outcomes: &[Outcome], warnings: &[String]) -> String {
    // Not `json!`, which would widen each f32 and print digits that it does not have.
    #[derive(Serialize)]
    struct Run<'a> {
        board: Option<&'a str>,
        stand_in: Option<&'a str>,
        bundle: Value,
        samples: Vec<Sample<'a>>,
        warnings: &'a [String],
    }
    #[derive(Serialize)]
    struct Sample<'a> {
        instructions: Option<u64>,
        outputs: Vec<Output<'a>>,
    }
    #[derive(Serialize)]
    struct Output<'a> {
        name: &'a str,
        dtype: &'a str,
        shape: &'a [usize],
        stored: Option<Vec<i64>>,
        real: Option<Vec<f32>>,
    }
    fn output<'a>((Port { name, ty, .. }, bytes): (&'a Port, &Vec<u8>)) -> Output<'a> {
        let (stored, real) = values(ty, bytes);
        Output { name, dtype: element_name(ty.element), shape: &ty.shape, stored, real }
    }
    let sample = |outcome: &Outcome| Sample {
        instructions: outcome.instructions,
        outputs: internal::contents(bundle).outputs.iter().zip(&outcome.outputs).map(output).collect(),
    };
    let samples = outcomes.iter().map(sample).collect();
    json::document(Run {
        board: board.map(|board| board.name.as_str()),
        stand_in: board.and_then(|board| board.stand_in.as_deref()),
        bundle: json::manifest(bundle),
        samples,
        warnings,
    })
}

pub fn text(bundle: &Bundle, board: Option<&Board>, outcomes: &[Outcome]) -> String {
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
fn values(ty: &TensorType, bytes: &[u8]) -> (Option<Vec<i64>>, Option<Vec<f32>>) {
    if ty.element.is_float() {
        return (None, Some(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()));
    }
    let stored: Vec<i64> = Tensor { ty: ty.clone(), data: bytes.into() }.integers().collect();
    let reals = |scale| stored.iter().map(|&value| (value - i64::from(ty.zero_point())) as f32 * scale).collect();
    let reals = ty.scale().map(reals);
    (Some(stored), reals)
}
