//! How much quantizing changes each layer's result, and the network's.

use std::collections::HashSet;

use tinsmith_graph::{Element, Graph, Tensor};

use super::convert::Converter;
use super::encoding::Encoding;
use super::forms::Form;
use super::{Runner, with_outputs};

/// Signal-to-noise ratios, in decibels.
#[derive(Clone, Debug, PartialEq)]
pub struct Noise {
    /// The ratio of each quantized layer, worst first. A layer is given exact inputs, so the noise is all its own.
    pub layers: Vec<(String, f64)>,
    /// The ratio of each float output of the whole network, with the output's position.
    pub outputs: Vec<(usize, f64)>,
}

/// The energies of a signal and of its error, over all samples so far.
#[derive(Clone, Copy, Default)]
struct Energies {
    signal: f64,
    noise: f64,
}

impl Energies {
    fn add(&mut self, exact: &Tensor, found: &Tensor) {
        for (exact, found) in exact.floats().zip(reals(found)) {
            self.signal += f64::from(exact).powi(2);
            self.noise += f64::from(exact - found).powi(2);
        }
    }

    fn decibels(self) -> f64 {
        if self.noise == 0.0 { f64::INFINITY } else { 10.0 * (self.signal / self.noise).log10() }
    }
}

pub(super) fn measure<R: Runner>(
    mut converter: Converter,
    forms: &[Form],
    quantized: &Graph,
    runner: &R,
) -> Result<Noise, R::Error> {
    // This builds the float network with each layer's integer form beside it.
    let float = converter.original;
    let (mut origins, mut pairs) = (Vec::new(), Vec::new());
    for (node, form) in float.body.nodes.iter().zip(forms) {
        if let Some(twin) = converter.quantize(node, form) {
            origins.push(&node.origin);
            pairs.extend([node.outputs[0], twin]);
        }
        converter.keep(node);
    }
    let both = with_outputs(converter.graph, [&pairs[..], &float.body.outputs].concat());
    let (mut layers, mut exact_outputs) = (vec![Energies::default(); origins.len()], Vec::new());
    runner.run(&both, &mut |tensors| {
        layers.iter_mut().zip(tensors.chunks(2)).for_each(|(energies, pair)| energies.add(&pair[0], &pair[1]));
        exact_outputs.push(tensors[pairs.len()..].to_vec());
    })?;

    let positions =
        (0..float.body.outputs.len()).filter(|&at| float[float.body.outputs[at]].ty.element == Element::F32);
    let mut outputs: Vec<(usize, Energies)> = positions.map(|at| (at, Energies::default())).collect();
    let mut exact_outputs = exact_outputs.into_iter();
    runner.run(quantized, &mut |found| {
        let exact = exact_outputs.next().expect("the samples are the same");
        outputs.iter_mut().for_each(|(at, energies)| energies.add(&exact[*at], &found[*at]));
    })?;

    let mut layers: Vec<_> = origins.into_iter().zip(layers.into_iter().map(Energies::decibels)).collect();
    layers.sort_by(|a, b| a.1.total_cmp(&b.1));
    // An operator that became several nodes is reported once, with its worst ratio.
    let mut seen = HashSet::new();
    layers.retain(|(origin, _)| seen.insert(*origin));
    let layers = layers.into_iter().map(|(origin, ratio)| (origin.to_string(), ratio)).collect();
    Ok(Noise { layers, outputs: outputs.into_iter().map(|(at, energies)| (at, energies.decibels())).collect() })
}

fn reals(tensor: &Tensor) -> Vec<f32> {
    if tensor.ty.element == Element::F32 {
        return tensor.floats().collect();
    }
    let encoding = Encoding::of(&tensor.ty);
    tensor.integers().map(|stored| encoding.decode(stored as i32)).collect()
}
