//! A classifier's accuracy: finds the output that answers the labels, and reads a class from it.

mod labels;
mod threshold;

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use tinsmith_graph::{Element, Graph};

use self::labels::{LabelFile, Labels, are_signs, holds_classes};
use super::compare::stored;
use crate::numbers::largest;
use crate::oracle::{Answer, is_not_ready};
use crate::samples::describe;

#[derive(Args)]
pub struct Scoring {
    /// A .npy file of each sample's class, to give the model's accuracy
    #[arg(long, value_name = "FILE", requires = "input")]
    pub labels: Option<PathBuf>,
    /// The output that answers the labels, by its position or its name [default: the one that fits them]
    #[arg(long, value_name = "OUTPUT", requires = "labels")]
    labels_output: Option<String>,
    /// A single score above this means class 1 [default: 0 for a logit, and 0.5 for a probability]
    #[arg(long, value_name = "SCORE", requires = "labels", allow_negative_numbers = true, value_parser = finite)]
    threshold: Option<f64>,
    /// Fail if the accuracy is below this
    #[arg(long, value_name = "PERCENT", requires = "labels", value_parser = percentage)]
    min_accuracy: Option<f64>,
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a number")
}

/// A fraction taken for a percentage would let any model pass.
fn percentage(text: &str) -> Result<f64, String> {
    let number = super::up_to(100.0)(text)?;
    if number > 0.0 && number <= 1.0 {
        Err("expected a percentage, as in 90, and not a fraction".to_owned())
    } else {
        Ok(number)
    }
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
    /// Of a single score.
    pub threshold: Option<f64>,
    /// Answers whose largest score was not alone, or whose single score was at the threshold. The lower class counts.
    pub ties: usize,
    /// Labels whose run had a fault or gave a NaN. They count as wrong.
    pub unanswered: usize,
}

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

/// The outputs that the labels have the shape for.
pub struct Scorer<'a> {
    scoring: &'a Scoring,
    graph: &'a Graph,
    candidates: Vec<(usize, Labels)>,
}

/// One output, scored.
struct Scored {
    accuracy: Accuracy,
    /// Whether the output has just the classes that the labels have.
    fits_exactly: bool,
    /// For each label.
    hits: Vec<bool>,
}

impl Scoring {
    /// Reads the labels, if there are any. It needs no run, so a wrong file is refused early.
    pub fn scorer<'a>(&'a self, graph: &'a Graph, samples: usize) -> Result<Option<Scorer<'a>>, String> {
        let Some(path) = &self.labels else { return Ok(None) };
        let file = LabelFile::read(path).map_err(|problem| self.in_file(problem))?;
        let mut outputs = Vec::from_iter(0..graph.body.outputs.len());
        if let Some(given) = &self.labels_output {
            let by_name = graph.body.outputs.iter().position(|&id| graph[id].name == *given);
            let found = by_name.or(given.parse().ok()).filter(|output| outputs.contains(output));
            let all = || Vec::from_iter(outputs.iter().map(|&output| name(graph, output))).join(", ");
            outputs = vec![found.ok_or_else(|| format!("--labels-output {given} is none of {}", all()))?];
        }
        let labels = |output: usize| (output, file.labels(&graph[graph.body.outputs[output]].ty, samples));
        let candidates = self.successes(graph, outputs.into_iter().map(labels))?;
        Ok(Some(Scorer { scoring: self, graph, candidates }))
    }

    fn in_file(&self, problem: String) -> String {
        format!("{}: {problem}", self.labels.clone().unwrap_or_default().display())
    }

    /// The outputs that have a result or, if none has, why each has not.
    fn successes<T>(
        &self,
        graph: &Graph,
        results: impl Iterator<Item = (usize, Result<T, String>)>,
    ) -> Result<Vec<(usize, T)>, String> {
        let (mut found, mut problems) = (Vec::new(), Vec::new());
        for (output, result) in results {
            match result {
                Ok(result) => found.push((output, result)),
                Err(problem) => problems.push(format!("for {}, {problem}", name(graph, output))),
            }
        }
        if found.is_empty() { Err(self.in_file(problems.join("; "))) } else { Ok(found) }
    }
}

fn name(graph: &Graph, output: usize) -> String {
    let value = &graph[graph.body.outputs[output]];
    format!("output {output} {:?} ({})", value.name, describe(&value.ty))
}

impl Scorer<'_> {
    /// Of several outputs, one with just the labels' classes goes first, and then the model's own choice of a class.
    pub fn accuracy(mut self, answers: &[Answer]) -> Result<Accuracy, String> {
        let candidates = std::mem::take(&mut self.candidates).into_iter();
        let results = candidates.map(|(output, labels)| (output, self.score(output, labels, answers)));
        let mut scored = self.scoring.successes(self.graph, results)?;
        let rank = |each: &Scored| (each.fits_exactly, each.fits_exactly && each.accuracy.reading == Reading::Class);
        let best = scored.iter().map(|(_, each)| rank(each)).max();
        scored.retain(|(_, each)| Some(rank(each)) == best);
        if scored.iter().any(|(_, each)| each.hits != scored[0].1.hits) {
            let names = Vec::from_iter(scored.iter().map(|&(output, _)| name(self.graph, output))).join(" and ");
            let problem = format!("{names} fit the labels, and answer differently; choose with --labels-output");
            return Err(self.scoring.in_file(problem));
        }
        Ok(scored.swap_remove(0).1.accuracy)
    }

    fn score(&self, output: usize, mut labels: Labels, answers: &[Answer]) -> Result<Scored, String> {
        let ty = &self.graph[self.graph.body.outputs[output]].ty;
        let reals = |answer: &Answer| match answer {
            Ok(outputs) => stored(&outputs[output]).into_iter().map(|each| threshold::real(ty, each)).collect(),
            Err(_) => vec![f64::NAN; ty.element_count()],
        };
        let values: Vec<f64> = answers.iter().flat_map(reals).collect();
        let values = labels.rows(ty, values);
        let reading = self.reading(output, &labels, &values)?;
        let threshold = match reading {
            Reading::LargestScore | Reading::Class => None,
            Reading::Logit => Some(0.0),
            Reading::Probability => Some(0.5),
            Reading::Score => self.scoring.threshold,
        };
        // Two classes may be 0 and 1 on one side, and -1 and 1 on the other.
        let given = Vec::from_iter(values.iter().filter(|value| !value.is_nan()).map(|&value| value as i64));
        let are_bits = |classes: &[i64]| classes.iter().all(|class| matches!(class, 0 | 1));
        let is_binary = [&given, &labels.classes].iter().all(|classes| are_bits(classes) || are_signs(classes));
        if threshold.is_some() || (reading == Reading::Class && (is_binary || ty.element == Element::Bool)) {
            labels = labels.within(2)?;
        }
        let class_and_tie = |row: &[f64]| match threshold {
            _ if row.iter().any(|value| value.is_nan()) => None,
            Some(threshold) => Some((i64::from(row[0] > threshold), row[0] == threshold)),
            None if reading == Reading::Class => Some((if is_binary { row[0].max(0.0) } else { row[0] } as i64, false)),
            None => Some((largest(row) as i64, row.iter().filter(|&&score| score == row[largest(row)]).count() > 1)),
        };

        let rows_in_sample = ty.element_count() / labels.row_len;
        let rows = values.chunks(labels.row_len).zip(&labels.classes).enumerate();
        let ready = rows.filter(|(row, _)| !is_not_ready(&answers[row / rows_in_sample]));
        let found = Vec::from_iter(ready.map(|(_, (row, &label))| (class_and_tie(row), label)));
        let hits = Vec::from_iter(found.iter().map(|&(found, label)| found.is_some_and(|(class, _)| class == label)));
        let (correct, total) = (hits.iter().filter(|&&hit| hit).count(), hits.len());
        let [lowest, highest] =
            [labels.classes.iter().min(), labels.classes.iter().max()].map(|end| *end.unwrap_or(&0));
        let fits_exactly = match reading {
            Reading::LargestScore => highest + 1 == labels.row_len as i64,
            Reading::Class => is_binary && highest <= 1 || given.iter().all(|class| (lowest..=highest).contains(class)),
            _ => true,
        };
        let accuracy = Accuracy {
            correct,
            total,
            percent: crate::numbers::percent(correct as u64, total as u64),
            minimum: self.scoring.min_accuracy,
            output,
            reading,
            threshold,
            ties: found.iter().filter(|(found, _)| matches!(found, Some((_, true)))).count(),
            unanswered: found.iter().filter(|(found, _)| found.is_none()).count(),
        };
        Ok(Scored { accuracy, fits_exactly, hits })
    }

    fn reading(&self, output: usize, labels: &Labels, values: &[f64]) -> Result<Reading, String> {
        let id = self.graph.body.outputs[output];
        let numbers = || values.iter().filter(|value| !value.is_nan());
        let has_two_classes = are_signs(&labels.classes) || labels.classes.iter().all(|class| matches!(class, 0 | 1));
        let is_integer = holds_classes(&self.graph[id].ty);
        let is_whole = is_integer || numbers().all(|value| value.fract() == 0.0);
        Ok(match (labels.row_len, self.scoring.threshold) {
            (2.., Some(_)) => return Err("--threshold does not apply, since there is a score for each class".into()),
            (2.., None) if is_integer && is_ranking(values, labels.row_len) => Reading::Class,
            (2.., None) => Reading::LargestScore,
            (_, Some(_)) => Reading::Score,
            // No class of a model that tells two apart is below -1, so this is a whole score.
            _ if is_whole && has_two_classes && numbers().any(|&value| value < -1.0) => Reading::Logit,
            _ if is_integer || (is_whole && !has_two_classes) => Reading::Class,
            _ if is_whole && numbers().any(|&value| value > 1.0) && !threshold::has_no_activation(self.graph, id) => {
                Reading::Class
            }
            _ => threshold::reading(self.graph, id, values, &labels.classes)?,
        })
    }
}

/// Whether each row holds every class once, as the indices of a sort do. Its first is then the answer.
fn is_ranking(values: &[f64], classes: usize) -> bool {
    let mut rows = values.chunks(classes).filter(|row| !row[0].is_nan());
    // Two classes in either order are also a one-hot row.
    classes > 2 && rows.all(|row| (0..classes).all(|class| row.contains(&(class as f64))))
}
