//! What a quantized model remembers of the float one, so that it can be checked against it.

use tinsmith_graph::{Graph, Tensor};
use tinsmith_quantize::reals;
use tinsmith_reference::expanded;

use super::host::load;
use crate::{Error, Model};

/// An input is far outside its range if it is beyond either end by this share of the range's width.
const FAR: f32 = 0.5;

#[derive(Debug)]
pub(crate) struct FloatSource {
    pub graph: Graph,
    /// The least and the greatest value that calibration saw in each input, if it is float32.
    pub input_extremes: Vec<Option<[f32; 2]>>,
    /// The least signal-to-noise ratio that the quantizer's settings accept, in decibels.
    pub min_snr: f64,
}

impl FloatSource {
    /// A warning for each input that some samples take far outside its calibrated range.
    pub fn stray_inputs(&self, samples: &[Vec<Tensor>]) -> Vec<String> {
        let warning = |(at, extremes): (usize, &Option<[f32; 2]>)| {
            let [low, high] = (*extremes)?;
            let near = low - FAR * (high - low)..=high + FAR * (high - low);
            let stray = |sample: &Vec<Tensor>| reals(&sample[at]).into_iter().find(|value| !near.contains(value));
            let mut strays = samples.iter().enumerate().filter_map(|(index, sample)| Some((index, stray(sample)?)));
            let ((first, value), name) = (strays.next()?, &self.graph[self.graph.body.inputs[at]].name);
            Some(format!(
                "input {at} {name:?} is far outside its calibrated range, {low} to {high}, in {} of {} samples; sample \
                 {first} has {value}",
                strays.count() + 1,
                samples.len()
            ))
        };
        self.input_extremes.iter().enumerate().filter_map(warning).collect()
    }

    /// The float model's outputs on samples of the `quantized` one's inputs. A sample that faults has none.
    pub fn outputs(
        &self,
        quantized: &Model,
        samples: &[Vec<Tensor>],
        resets_each_sample: bool,
    ) -> Result<Vec<Option<Vec<Tensor>>>, Error> {
        let graph = expanded(&self.graph);
        let mut program = load(quantized, &graph, samples.len())?;
        let as_read = |(input, &id): (&Tensor, _)| match &graph[id].ty {
            ty if *ty == input.ty => input.clone(),
            ty => Tensor::from_floats(ty.clone(), reals(input)),
        };
        let run = |sample: &Vec<Tensor>| {
            let outputs = program.run(&Vec::from_iter(sample.iter().zip(&graph.body.inputs).map(as_read))).ok();
            if resets_each_sample || outputs.is_none() {
                program.reset();
            }
            outputs
        };
        Ok(samples.iter().map(run).collect())
    }
}
