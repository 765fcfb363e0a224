//! The JSON manifest, which `docs/using-a-bundle.md` describes.

use std::collections::BTreeMap;

use serde::Serialize;
use tinsmith_graph as graph;
use tinsmith_target::{Buffer, FastArea};

use crate::{Audit, Bundle, File, Hop, blank_seal, element_name, listing, sealed};

/// The manifest's format version. It changes when a key is removed or changes its meaning, but not when one is added.
const FORMAT: u32 = 1;

#[derive(Serialize)]
struct Manifest<'a> {
    format: u32,
    tinsmith_version: &'a str,
    name: &'a str,
    target: Target<'a>,
    #[serde(flatten)]
    audit: &'a Audit,
    ram: Ram<'a>,
    flash: Flash,
    macs: u64,
    cores: usize,
    weights: Option<Weights>,
    max_step: Option<u64>,
    hop: Option<&'a Hop>,
    undefined_symbols: Vec<String>,
    inputs: Vec<Port<'a>>,
    outputs: Vec<Port<'a>>,
    buffers: &'a [Buffer],
    fast: Option<&'a FastArea>,
}

/// The manifest as its file has it, which is the bundle's index.
#[derive(Serialize)]
struct Index<'a> {
    #[serde(flatten)]
    manifest: Manifest<'a>,
    digests: BTreeMap<&'a str, String>,
    seal: String,
}

#[derive(Serialize)]
struct Target<'a> {
    name: &'a str,
    triple: &'a str,
    cpu: &'a str,
    features: &'a [String],
    abi: &'a str,
}

#[derive(Serialize)]
struct Ram<'a> {
    total: usize,
    arena: usize,
    fast: usize,
    state: usize,
    stack: usize,
    align: usize,
    peak_layer: &'a str,
}

#[derive(Serialize)]
struct Flash {
    total: usize,
    code: usize,
    constants: usize,
    helpers: usize,
}

#[derive(Serialize)]
struct Weights {
    file: String,
    size: usize,
}

#[derive(Serialize)]
struct Port<'a> {
    name: &'a str,
    dtype: &'a str,
    shape: &'a [usize],
    offset: Option<usize>,
    size: usize,
    quantization: Option<Quantization<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Quantization<'a> {
    PerTensor { scale: f32, zero_point: i32 },
    PerAxis { axis: usize, scales: &'a [f32] },
}

impl Bundle {
    /// The manifest, without the digests of any files.
    pub fn manifest(&self) -> String {
        text(&self.described())
    }

    pub(crate) fn manifest_file(&self, others: &[File]) -> File {
        let digests = others.iter().map(|file| (file.name.as_str(), listing(&file.contents))).collect();
        let index = Index { manifest: self.described(), digests, seal: blank_seal() };
        File::new(format!("{}.json", self.name), sealed(text(&index)))
    }

    fn described(&self) -> Manifest<'_> {
        let Self { name, target, inputs, outputs, memory, macs, object, .. } = self;
        let flash = object.flash();
        Manifest {
            format: FORMAT,
            tinsmith_version: env!("CARGO_PKG_VERSION"),
            name: name.as_str(),
            target: Target {
                name: &target.name,
                triple: &target.triple,
                cpu: &target.cpu,
                features: &target.features,
                abi: &target.abi,
            },
            audit: &self.audit,
            ram: Ram {
                total: memory.total(),
                arena: memory.arena_size,
                fast: memory.fast_size(),
                state: memory.state_size,
                stack: memory.stack_size,
                align: memory.arena_align,
                peak_layer: &memory.peak_layer,
            },
            flash: Flash { total: flash.total(), code: flash.code, constants: flash.constants, helpers: flash.helpers },
            macs: *macs,
            cores: self.cores,
            weights: self
                .weights
                .as_ref()
                .map(|weights| Weights { file: self.weights_name(), size: weights.file.len() }),
            max_step: self.max_step,
            hop: self.hop.as_ref(),
            undefined_symbols: self.undefined_symbols(),
            inputs: inputs.iter().map(port).collect(),
            outputs: outputs.iter().map(port).collect(),
            buffers: &memory.buffers,
            fast: memory.fast.as_ref(),
        }
    }
}

fn text(manifest: &impl Serialize) -> String {
    serde_json::to_string_pretty(manifest).expect("every key is a string") + "\n"
}

/// A type's quantization, in the form that the manifest uses.
pub fn quantization(ty: &graph::TensorType) -> Option<Quantization<'_>> {
    ty.quantization.as_ref().map(|quantization| match *quantization {
        graph::Quantization::PerTensor { scale, zero_point } => Quantization::PerTensor { scale, zero_point },
        graph::Quantization::PerAxis { axis, ref scales } => Quantization::PerAxis { axis, scales },
    })
}

fn port(crate::Port { name, ty, offset, is_fed }: &crate::Port) -> Port<'_> {
    let (offset, quantization) = (Some(*offset).filter(|_| !is_fed), quantization(ty));
    Port { name, dtype: element_name(ty.element), shape: &ty.shape, offset, size: ty.bytes(), quantization }
}
