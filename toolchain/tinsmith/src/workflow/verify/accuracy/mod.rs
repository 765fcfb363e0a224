//! A classifier's accuracy: finds the output that answers the labels, and scores it.

mod decoder;
mod labels;
mod threshold;

use std::path::PathBuf;

use serde::Serialize;
use tinsmith_graph::{Graph, TensorType};

pub use self::decoder::Reading;
use self::decoder::{Decoder, Prediction};
use self::labels::{LabelFile, Labels};
use super::compare::stored;
use crate::Model;
use crate::samples::files::describe;
use crate::workflow::oracle::{Answer, is_not_ready};
use crate::workflow::{Observer, percent};

/// How to measure a classifier's accuracy.
pub struct Scoring {
    /// A file of each sample's class, or a folder with a subfolder for each class.
    pub labels: PathBuf,
    /// The position or the name of the output that answers the labels. By default it is the one that fits them.
    pub labels_output: Option<String>,
    /// A single score above this means class 1. By default it is 0 for a logit, and 0.5 for a probability.
    pub threshold: Option<f64>,
    /// The lowest accuracy that passes, as a percentage.
    pub min_accuracy: Option<f64>,
}

#[derive(Serialize)]
pub struct Accuracy {
    pub correct: usize,
    /// The labels that were scored, which leaves out those of a streaming model's runs that were not ready.
    pub total: usize,
    pub percent: f64,
    pub minimum: Option<f64>,
    pub output: usize,
    pub reading: Reading,
    /// The value above which a single score means class 1.
    pub threshold: Option<f64>,
    /// Answers whose largest score was not alone, or whose single score was at the threshold. The lower class counts.
    pub ties: usize,
    /// Labels whose run had a fault or gave a NaN. They count as wrong.
    pub unanswered: usize,
}

pub struct Scorer<'a> {
    scoring: &'a Scoring,
    graph: &'a Graph,
    /// The position of each output whose shape fits the labels, with the labels as that output reads them.
    candidates: Vec<(usize, Labels)>,
}

/// One output, scored.
struct Scored {
    accuracy: Accuracy,
    /// Whether the output has just the classes that the labels have.
    fits_exactly: bool,
    /// For each label, whether the output gave that class.
    hits: Vec<bool>,
}

impl<'a> Scorer<'a> {
    /// Reads the labels, and finds the outputs that they can belong to.
    pub fn new(scoring: &'a Scoring, model: &'a Model, samples: usize, observer: Observer) -> Result<Self, String> {
        let mut scorer = Self { scoring, graph: &model.graph, candidates: Vec::new() };
        let file =
            LabelFile::read(&scoring.labels, model, samples, observer).map_err(|problem| scorer.in_file(problem))?;
        let labels = |output: usize| (output, file.labels(scorer.output_type(output), samples));
        scorer.candidates = scorer.successes(scorer.allowed_outputs()?.into_iter().map(labels))?;
        Ok(scorer)
    }

    /// Scores the output that fits best: one with just the labels' classes, and among those one that gives the class
    /// itself.
    pub fn accuracy(mut self, answers: &[Answer]) -> Result<Accuracy, String> {
        let candidates = std::mem::take(&mut self.candidates).into_iter();
        let results = candidates.map(|(output, labels)| (output, self.score(output, labels, answers)));
        let mut scored = self.successes(results)?;
        let rank = |each: &Scored| (each.fits_exactly, each.fits_exactly && each.accuracy.reading == Reading::Class);
        let best = scored.iter().map(|(_, each)| rank(each)).max();
        scored.retain(|(_, each)| Some(rank(each)) == best);
        if scored.iter().any(|(_, each)| each.hits != scored[0].1.hits) {
            let names = Vec::from_iter(scored.iter().map(|&(output, _)| self.name(output))).join(" and ");
            let problem = format!("{names} fit the labels, and answer differently; choose with --labels-output");
            return Err(self.in_file(problem));
        }
        Ok(scored.swap_remove(0).1.accuracy)
    }

    /// The output that the user chose, or else all of them.
    fn allowed_outputs(&self) -> Result<Vec<usize>, String> {
        let all = Vec::from_iter(0..self.graph.body.outputs.len());
        let Some(given) = &self.scoring.labels_output else { return Ok(all) };
        let by_name = self.graph.body.outputs.iter().position(|&id| self.graph[id].name == *given);
        let found = by_name.or(given.parse().ok()).filter(|output| all.contains(output));
        let names = || Vec::from_iter(all.iter().map(|&output| self.name(output))).join(", ");
        Ok(vec![found.ok_or_else(|| format!("--labels-output {given} is none of {}", names()))?])
    }

    fn score(&self, output: usize, labels: Labels, answers: &[Answer]) -> Result<Scored, String> {
        let (id, ty) = (self.graph.body.outputs[output], self.output_type(output));
        let values = labels.rows(ty, real_values(ty, output, answers));
        let decoder = Decoder::new(self.graph, id, &labels, &values, self.scoring.threshold)?;
        let labels = if decoder.has_two_classes { labels.within(2)? } else { labels };

        let rows_in_sample = ty.element_count() / labels.row_len;
        let rows = values.chunks(labels.row_len).zip(&labels.classes).enumerate();
        let ready = rows.filter(|(row, _)| !is_not_ready(&answers[row / rows_in_sample]));
        let (predictions, hits): (Vec<_>, Vec<_>) = ready
            .map(|(_, (row, &label))| {
                let prediction = decoder.predict(row);
                (prediction, prediction.is_some_and(|prediction| prediction.class == label))
            })
            .unzip();
        let accuracy = self.tally(output, &decoder, &predictions, &hits);
        Ok(Scored { accuracy, fits_exactly: decoder.fits_exactly(&labels, &values), hits })
    }

    fn tally(&self, output: usize, decoder: &Decoder, predictions: &[Option<Prediction>], hits: &[bool]) -> Accuracy {
        let (correct, total) = (hits.iter().filter(|&&hit| hit).count(), hits.len());
        Accuracy {
            correct,
            total,
            percent: percent(correct as u64, total as u64),
            minimum: self.scoring.min_accuracy,
            output,
            reading: decoder.reading,
            threshold: decoder.threshold,
            ties: predictions.iter().flatten().filter(|prediction| prediction.is_tie).count(),
            unanswered: predictions.iter().filter(|prediction| prediction.is_none()).count(),
        }
    }

    /// Keeps the outputs that have a result. If none has, the error gives the problem with each.
    fn successes<T>(
        &self,
        results: impl Iterator<Item = (usize, Result<T, String>)>,
    ) -> Result<Vec<(usize, T)>, String> {
        let (mut found, mut problems) = (Vec::new(), Vec::new());
        for (output, result) in results {
            match result {
                Ok(result) => found.push((output, result)),
                Err(problem) => problems.push(format!("for {}, {problem}", self.name(output))),
            }
        }
        if found.is_empty() { Err(self.in_file(problems.join("; "))) } else { Ok(found) }
    }

    fn output_type(&self, output: usize) -> &'a TensorType {
        &self.graph[self.graph.body.outputs[output]].ty
    }

    fn name(&self, output: usize) -> String {
        let value = &self.graph[self.graph.body.outputs[output]];
        format!("output {output} {:?} ({})", value.name, describe(&value.ty))
    }

    fn in_file(&self, problem: String) -> String {
        format!("{}: {problem}", self.scoring.labels.display())
    }
}

/// The real numbers in one output, sample after sample. A run that failed gives NaNs.
fn real_values(ty: &TensorType, output: usize, answers: &[Answer]) -> Vec<f64> {
    let reals = |answer: &Answer| match answer {
        Ok(outputs) => stored(&outputs[output]).into_iter().map(|each| threshold::real(ty, each)).collect(),
        Err(_) => vec![f64::NAN; ty.element_count()],
    };
    answers.iter().flat_map(reals).collect()
}
