//! A graph with its samples, and the text test that holds one.
//!
//! A text test is a graph's text form, after comments that give the rest:
//!
//! ```text
//! # on: mps2-an386 --optimize ram
//! # tolerance: 0
//! # sample: 7f80 0000803f
//! ```
//!
//! A sample is each input's bytes in hexadecimal. The samples run in order, after one reset.

use std::path::Path;

use clap::Parser;
use tinsmith::{Model, internal};
use tinsmith_graph::{Graph, Tensor};
use tinsmith_testkit::recorded::Recording;
use tinsmith_testkit::{random_graph, random_inputs};

use crate::Result;
use crate::way::Way;

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub graph: Graph,
    pub samples: Vec<Vec<Tensor>>,
    /// Floats may differ by this much more than usual.
    pub tolerance: f32,
}

impl Case {
    /// Makes a random graph, with samples of noise, awkward numbers and each kind of saturated input.
    pub fn random(seed: u64) -> Self {
        let graph = random_graph(seed);
        let samples = [0, 6, 1, 7, 2, 3].map(|kind| random_inputs(&graph, 8 * seed + kind)).into();
        Self { graph, samples, tolerance: 0.0 }
    }

    /// The model in a folder, with its recorded inputs. Also gives the recorded outputs.
    pub fn recorded(folder: &Path) -> Result<(Self, Vec<Vec<Tensor>>)> {
        let graph = internal::graph(&Model::read(folder.join("model").with_extension(format_in(folder)))?).clone();
        let Recording { inputs, expected, tolerance } = Recording::read(folder, &graph);
        Ok((Self { graph, samples: inputs, tolerance }, expected))
    }

    pub fn text(&self, way: &Way) -> String {
        let line = |sample: &Vec<Tensor>| {
            format!("# sample: {}\n", Vec::from_iter(sample.iter().map(|input| hex::encode(&input.data))).join(" "))
        };
        let samples: String = self.samples.iter().map(line).collect();
        format!("# on: {way}\n# tolerance: {}\n{samples}{}", self.tolerance, self.graph)
    }

    pub fn parse(text: &str) -> Result<(Self, Way)> {
        let graph: Graph = text.parse()?;
        let values = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
        let value = |key| values(key).next().ok_or(format!("no line starts with `{key}`"));
        let sample = |line: &str| {
            let input = |(&id, digits)| Ok(Tensor { ty: graph[id].ty.clone(), data: hex::decode(digits)?.into() });
            graph.body.inputs.iter().zip(line.split_whitespace()).map(input).collect::<Result<_>>()
        };
        let samples = values("# sample:").map(sample).collect::<Result<_>>()?;
        let way = Way::try_parse_from(["on:"].into_iter().chain(value("# on:")?.split_whitespace()))?;
        Ok((Self { tolerance: value("# tolerance:")?.trim().parse()?, graph, samples }, way))
    }
}

/// The extension of the model in a folder.
pub fn format_in(folder: &Path) -> &'static str {
    if folder.join("model.onnx").exists() { "onnx" } else { "tflite" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_test_reads_back() {
        for seed in 0..100 {
            let (case, way) = (Case::random(seed), Way::on(crate::way::HOST).variations(seed).pop().unwrap());
            let (read, read_way) = Case::parse(&case.text(&way)).unwrap();
            assert_eq!((read.text(&read_way), read.samples), (case.text(&way), case.samples), "seed {seed}");
        }
    }
}
