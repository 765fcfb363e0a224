//! A model as one file that runs in place, and the C header that opens it. `docs/images.md` describes both.

mod features;
mod link;

use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};
use tinsmith_graph::Quantization;
use tinsmith_target::{BUSY, Core, Entry, Target};

pub use self::link::LinkError;
use self::link::{ALIGN, link};
use crate::{Bundle, File, Memory, Name, Origin, Port, descriptor, element_code};

const MAGIC: &str = "TinsmithImge";

/// The version of the file's layout, and of all that its code and a program agree on, such as `struct tinsmith_memory`.
const FORMAT: u32 = 1;

/// The digest follows the magic and the format, and covers all that follows it.
const DIGEST: std::ops::Range<usize> = 16..48;

/// How many words `struct tinsmith_image_header` has after its digest.
const HEADER_WORDS: usize = 18;

/// The offset of an input that is not in the arena.
const FED: u32 = u32::MAX;

const FOLDER: &str = "image";
const HEADER_NAME: &str = "image/tinsmith_image.h";

/// What a core must have to run a target's images.
#[derive(Clone, Copy, Debug)]
pub struct Features(u64);

impl Features {
    /// The error says why this target can have no image.
    pub fn of(target: &Target, core: &Core) -> Result<Self, String> {
        features::needed(target, core).map(Self)
    }
}

#[derive(Clone, Debug)]
pub struct Image {
    /// The `.tin` file.
    pub file: File,
}

impl Image {
    /// Links a bundle, whose object must be position-independent, with an object that defines all that it calls.
    pub fn link(bundle: &Bundle, helpers: &[u8], Features(features): Features) -> Result<Self, LinkError> {
        let linked = link(&[bundle.object.bytes(), helpers], DIGEST.end + 4 * HEADER_WORDS)?;
        let entry = |entry: Entry| linked.symbols.get(&entry.symbol(bundle.name.as_str())).map_or(0, |&at| word(at));
        let entries = [Entry::Reset, Entry::RunIn, Entry::Step].map(entry);

        let mut file = Writer(linked.bytes);
        let names = [bundle.name.as_str(), &bundle.target.name].map(|name| file.text(name));
        let ports = bundle.inputs.iter().chain(&bundle.outputs);
        let tensors = Vec::from_iter(ports.flat_map(|port| file.tensor(port)));
        let tensors = file.words(&tensors);
        // Flash is written in whole words, or in a few of them.
        let Writer(mut bytes) = file;
        bytes.resize(bytes.len().next_multiple_of(ALIGN), 0);

        let Memory { arena_size, arena_align, state_size, stack_size, .. } = bundle.memory;
        let (fed_count, fast_size) = (bundle.fed_inputs().count(), bundle.memory.fast_size());
        let max_step = bundle.max_step.unwrap_or(0) as usize;
        let header = [
            &[word(bytes.len()), features as u32, (features >> 32) as u32, word(fed_count)][..],
            &entries,
            &names,
            &[tensors],
            &[arena_size, arena_align, state_size, stack_size, fast_size, max_step].map(word),
            &[bundle.inputs.len(), bundle.outputs.len()].map(word),
        ];
        bytes[DIGEST.end..][..4 * HEADER_WORDS].copy_from_slice(&little_endian(&header.concat()));
        let start = [MAGIC.as_bytes(), &FORMAT.to_le_bytes(), &Sha256::digest(&bytes[DIGEST.end..])].concat();
        bytes[..DIGEST.end].copy_from_slice(&start);
        Ok(Self { file: File::new(file_name(&bundle.name), bytes) })
    }

    /// The paths of a bundle's image and of the header.
    pub fn file_names(name: &Name) -> [String; 2] {
        [file_name(name), HEADER_NAME.to_owned()]
    }

    /// `tinsmith_image.h`.
    pub fn header() -> File {
        let parts = [
            ("@VERSION@", env!("CARGO_PKG_VERSION").to_owned()),
            ("@FORMAT@", FORMAT.to_string()),
            ("@ALIGN@", ALIGN.to_string()),
            ("@MAGIC@", MAGIC.to_owned()),
            ("@BUSY@", format!("({BUSY})")),
            ("@FEATURES@", features::macros()),
            ("@DETECTION@", features::detection()),
            ("@DESCRIPTOR@", descriptor::declarations()),
            ("@MEMORY@", include_str!("memory.h").to_owned()),
            ("@SHA256@", include_str!("image/sha256.h").to_owned()),
        ];
        let template = include_str!("image/tinsmith_image.h").to_owned();
        File::new(HEADER_NAME, parts.iter().fold(template, |text, (mark, part)| text.replace(mark, part))).sealed()
    }
}

pub(crate) fn file_name(name: &Name) -> String {
    format!("{FOLDER}/{name}.tin")
}

/// The files that an earlier build of this name may have left. The header stays for as long as another image does.
pub(crate) fn candidates(folder: &Path, name: &Name) -> Vec<String> {
    let mut paths = fs::read_dir(folder.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
    let has_others =
        paths.any(|path| path.extension().is_some_and(|end| end == "tin") && !path.ends_with(file_name(name)));
    [file_name(name)].into_iter().chain((!has_others).then(|| HEADER_NAME.to_owned())).collect()
}

/// Judges a `.tin` file by its own digest.
pub(crate) fn origin(contents: &[u8]) -> Origin {
    match contents.split_at_checked(DIGEST.end).filter(|_| contents.starts_with(MAGIC.as_bytes())) {
        Some((start, rest)) if Sha256::digest(rest)[..] == start[DIGEST] => Origin::Intact,
        Some(_) => Origin::Marked,
        None => Origin::Foreign,
    }
}

/// Appends to an image. Each method returns the offset of what it added.
struct Writer(Vec<u8>);

impl Writer {
    fn text(&mut self, text: &str) -> u32 {
        let start = word(self.0.len());
        self.0.extend(text.bytes().chain([0]));
        start
    }

    /// With no words, the offset is 0.
    fn words(&mut self, words: &[u32]) -> u32 {
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        let start = if words.is_empty() { 0 } else { word(self.0.len()) };
        self.0.extend(little_endian(words));
        start
    }

    /// Adds what a `struct tinsmith_image_tensor` points to, and returns its fields.
    fn tensor(&mut self, Port { name, ty, offset, is_fed }: &Port) -> [u32; 9] {
        let (scales, axis) = match &ty.quantization {
            None => (&[][..], None),
            Some(Quantization::PerTensor { scale, .. }) => (std::slice::from_ref(scale), None),
            Some(Quantization::PerAxis { axis, scales }) => (&scales[..], Some(*axis)),
        };
        [
            self.text(name),
            self.words(&Vec::from_iter(ty.shape.iter().copied().map(word))),
            self.words(&Vec::from_iter(scales.iter().map(|scale| scale.to_bits()))),
            word(element_code(ty.element)),
            word(ty.shape.len()),
            word(ty.bytes()),
            if *is_fed { FED } else { word(*offset) },
            axis.map_or((-1_i32).cast_unsigned(), word),
            ty.zero_point().cast_unsigned(),
        ]
    }
}

fn word(value: usize) -> u32 {
    value.try_into().expect("the graph's limits keep sizes within 31 bits")
}

fn little_endian(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
