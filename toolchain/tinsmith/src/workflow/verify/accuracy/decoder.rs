//! Decides how a classifier's output encodes a class, and reads the class from it.

use serde::Serialize;
use tinsmith_graph::{Element, Graph, ValueId};

use super::labels::{Labels, are_bits, are_signs, holds_classes};
use super::threshold;
use crate::workflow::numbers::largest;

/// How a class is read from an output.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    LargestScore,
    Class,
    Logit,
    Probability,
    /// One score, with the user's threshold.
    Score,
}

/// Reads a class from each row of one output.
pub struct Decoder {
    pub reading: Reading,
    /// The value above which a single score means class 1.
    pub threshold: Option<f64>,
    /// Whether the output can give only class 0 or class 1.
    pub has_two_classes: bool,
    /// Whether the output and the labels each hold only 0 and 1, or only -1 and 1. They need not use the same pair.
    is_binary: bool,
}

#[derive(Clone, Copy)]
pub struct Prediction {
    pub class: i64,
    /// Whether a higher class had an equal claim.
    pub is_tie: bool,
}

impl Decoder {
    /// `values` holds the output's rows in all the samples, and `user_threshold` is the value of `--threshold`.
    pub fn new(
        graph: &Graph,
        output: ValueId,
        labels: &Labels,
        values: &[f64],
        user_threshold: Option<f64>,
    ) -> Result<Self, String> {
        let reading = choose_reading(graph, output, labels, values, user_threshold)?;
        let threshold = match reading {
            Reading::LargestScore | Reading::Class => None,
            Reading::Logit => Some(0.0),
            Reading::Probability => Some(0.5),
            Reading::Score => user_threshold,
        };
        let is_binary =
            [&as_classes(values), &labels.classes].iter().all(|classes| are_bits(classes) || are_signs(classes));
        let is_bool = graph[output].ty.element == Element::Bool;
        let has_two_classes = threshold.is_some() || (reading == Reading::Class && (is_binary || is_bool));
        Ok(Self { reading, threshold, has_two_classes, is_binary })
    }

    /// A row that holds a NaN gives no prediction.
    pub fn predict(&self, row: &[f64]) -> Option<Prediction> {
        if row.iter().any(|value| value.is_nan()) {
            return None;
        }
        Some(match self.threshold {
            Some(threshold) => Prediction { class: i64::from(row[0] > threshold), is_tie: row[0] == threshold },
            None if self.reading == Reading::Class => {
                Prediction { class: if self.is_binary { row[0].max(0.0) } else { row[0] } as i64, is_tie: false }
            }
            None => {
                let best = largest(row);
                Prediction { class: best as i64, is_tie: row.iter().filter(|&&score| score == row[best]).count() > 1 }
            }
        })
    }

    /// Whether the output has just the classes that the labels have.
    pub fn fits_exactly(&self, labels: &Labels, values: &[f64]) -> bool {
        let [lowest, highest] =
            [labels.classes.iter().min(), labels.classes.iter().max()].map(|end| *end.unwrap_or(&0));
        match self.reading {
            Reading::LargestScore => highest + 1 == labels.row_len as i64,
            Reading::Class if self.is_binary && highest <= 1 => true,
            Reading::Class => as_classes(values).iter().all(|class| (lowest..=highest).contains(class)),
            Reading::Logit | Reading::Probability | Reading::Score => true,
        }
    }
}

fn as_classes(values: &[f64]) -> Vec<i64> {
    values.iter().filter(|value| !value.is_nan()).map(|&value| value as i64).collect()
}

fn choose_reading(
    graph: &Graph,
    output: ValueId,
    labels: &Labels,
    values: &[f64],
    user_threshold: Option<f64>,
) -> Result<Reading, String> {
    let numbers = || values.iter().filter(|value| !value.is_nan());
    let has_two_labels = are_signs(&labels.classes) || are_bits(&labels.classes);
    let is_integer = holds_classes(&graph[output].ty);
    let is_whole = is_integer || numbers().all(|value| value.fract() == 0.0);
    Ok(match (labels.row_len, user_threshold) {
        (2.., Some(_)) => return Err("--threshold does not apply, since there is a score for each class".into()),
        (2.., None) if is_integer && is_ranking(values, labels.row_len) => Reading::Class,
        (2.., None) => Reading::LargestScore,
        (_, Some(_)) => Reading::Score,
        // A binary classifier has no class below -1, so these whole numbers are scores.
        _ if is_whole && has_two_labels && numbers().any(|&value| value < -1.0) => Reading::Logit,
        _ if is_integer || (is_whole && !has_two_labels) => Reading::Class,
        _ if is_whole && numbers().any(|&value| value > 1.0) && !threshold::has_no_activation(graph, output) => {
            Reading::Class
        }
        _ => threshold::reading(graph, output, values, &labels.classes)?,
    })
}

/// Whether each row holds every class once, as the indices of a sort do. Its first is then the answer.
fn is_ranking(values: &[f64], classes: usize) -> bool {
    let mut rows = values.chunks(classes).filter(|row| !row[0].is_nan());
    // Two classes in either order are also a one-hot row.
    classes > 2 && rows.all(|row| (0..classes).all(|class| row.contains(&(class as f64))))
}
