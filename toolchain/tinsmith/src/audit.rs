//! Records what a bundle was made from, for its manifest.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tinsmith_bundle::{Audit, ModelDigests, digest_file};

use crate::error::Kind;
use crate::workflow::settings::Choice;
use crate::{Error, Options, QuantizeOptions, Ranges, ReadOptions};

/// How a model came to be.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    digests: Option<ModelDigests>,
    read: ReadOptions,
    /// The options that it was quantized with, and the digest of the ranges.
    quantized: Option<(QuantizeOptions, String)>,
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl History {
    pub fn of_file(bytes: &[u8], external: &[PathBuf], options: &ReadOptions) -> Result<Self, Error> {
        let digest = |path: &PathBuf| digest_file(path).map_err(|cause| Kind::Read { path: path.clone(), cause });
        let external_data = external.iter().map(digest).collect::<Result<_, _>>()?;
        let digests = Some(ModelDigests { sha256: sha256(bytes), external_data });
        Ok(Self { digests, read: options.clone(), quantized: None })
    }

    pub fn then_quantized(&self, options: &QuantizeOptions, ranges: &Ranges) -> Self {
        Self { quantized: Some((options.clone(), sha256(ranges.to_string().as_bytes()))), ..self.clone() }
    }

    /// `objects` has the digest of each added object.
    ///
    /// The options are taken apart field by field, so that a new one cannot be forgotten here.
    pub fn audit(&self, options: &Options, objects: &[String]) -> Audit {
        let Options {
            optimize,
            ram_limit,
            flash_limit,
            cores: _,
            hop,
            feed,
            channels_last,
            fast_ram,
            max_step,
            weights,
            weights_section,
            code_section,
            instrument,
            debug,
            objects: _,
            // The manifest has the name already, and the others change no file that it describes.
            name: _,
            emit: _,
            package: _,
            forced: _,
        } = options;
        // The last two act only through the ranges, whose digest is recorded.
        let ReadOptions { dims, signature, custom_ops, carries, pixel_range: _, whole_numbers: _ } = &self.read;
        let mut settings = BTreeMap::from([
            ("optimize", json!(optimize.word())),
            ("ram-limit", json!(ram_limit)),
            ("flash-limit", json!(flash_limit)),
            ("cores", json!(options.core_count())),
            ("hop", json!(hop)),
            ("feed", json!(feed)),
            ("channels-last", json!(channels_last)),
            ("fast-ram", json!(fast_ram)),
            ("max-step", json!(max_step)),
            ("weights", json!(weights.word())),
            ("weights-section", json!(weights_section)),
            ("code-section", json!(code_section)),
            ("add-object", json!(objects)),
            ("instrument", json!(instrument)),
            ("debug", json!(debug)),
            ("dim", dims.iter().map(|(name, size)| format!("{name}={size}")).collect()),
            ("signature", json!(signature)),
            ("custom-op", custom_ops.iter().map(|(name, symbol)| format!("{name}={symbol}")).collect()),
            ("carry", carries.iter().map(|(output, input)| format!("{output}={input}")).collect()),
        ]);
        if let Some((QuantizeOptions { precision, min_snr, weight_bits, io, port_io, keep_float }, ranges)) =
            &self.quantized
        {
            let ports = port_io.iter().map(|(port, io)| format!("{port}={}", io.word()));
            settings.extend([
                ("ranges", json!(ranges)),
                ("precision", json!(precision.word())),
                ("min-snr", json!(min_snr)),
                ("weight-bits", json!(weight_bits)),
                ("io", [io.word().to_owned()].into_iter().chain(ports).collect()),
                ("keep-float", json!(keep_float)),
            ]);
        }
        let is_set = |value: &Value| !value.is_null() && *value != json!([]) && *value != json!(false);
        let settings = settings.into_iter().filter(|(_, value)| is_set(value));
        Audit {
            llvm_version: tinsmith_llvm::version(),
            model: self.digests.clone(),
            options: settings.map(|(key, value)| (key.to_owned(), value)).collect(),
        }
    }
}
