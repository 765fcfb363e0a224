//! Recognises files that users often give by mistake, so that the error can say what the file is and what to do.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// How many bytes at each end of a file are searched for a name that identifies it.
const SEARCHED_BYTES: usize = 8 << 10;

const FROM_KERAS: &str = "Convert it to TFLite with tf.lite.TFLiteConverter.from_keras_model";
const FROM_PYTORCH: &str = "Load it into its module, and export that to ONNX with torch.onnx.export";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is {what}. {advice}")]
pub struct Foreign {
    what: &'static str,
    advice: &'static str,
}

impl Foreign {
    const SAVED_MODEL: Self = Self {
        what: "a TensorFlow SavedModel",
        advice: "Convert its folder to TFLite with tf.lite.TFLiteConverter.from_saved_model",
    };

    /// Recognises a placeholder that a clone or a download left instead of the real file: a Git LFS pointer or a web
    /// page.
    pub fn of_download(path: &Path) -> Option<Self> {
        let mut head = Vec::new();
        File::open(path).and_then(|file| file.take(SEARCHED_BYTES as u64).read_to_end(&mut head)).ok()?;
        stand_in(&head)
    }

    /// Describes a folder that was given as a model.
    pub fn of_folder(folder: &Path) -> Self {
        let plain = Self { what: "a folder", advice: "Give the .tflite, .onnx or .mlir file in it" };
        if folder.join("saved_model.pb").is_file() { Self::SAVED_MODEL } else { plain }
    }
}

/// Identifies a file that is known not to be a model in one of our formats.
pub(crate) fn identify(file: &[u8]) -> Option<Foreign> {
    let (head, tail) = (&file[..file.len().min(SEARCHED_BYTES)], &file[file.len().saturating_sub(SEARCHED_BYTES)..]);
    let mentions = |name: &[u8]| contains(head, name) || contains(tail, name);
    let (what, advice) = match file {
        [b'P', b'K', 3, 4, ..] if mentions(b"model.weights.") => ("a Keras model", FROM_KERAS),
        [b'P', b'K', 3, 4, ..] if mentions(b"/data.pkl") || mentions(b"/archive_format") => {
            ("a PyTorch model or checkpoint", FROM_PYTORCH)
        }
        [b'P', b'K', 3, 4, ..] if mentions(b".npy") => ("a NumPy archive", "Give the model's own file here"),
        [b'P', b'K', 3, 4, ..] => ("a zip archive", "Unpack it, and give the model's file within"),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => ("a NumPy array", "Give the model's own file here"),
        [0x89, b'H', b'D', b'F', ..] => ("an HDF5 file, as Keras saves a model or its weights", FROM_KERAS),
        // A safetensors file starts with the length of a JSON header, and then that header.
        [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] => ("a safetensors file, of weights alone", FROM_PYTORCH),
        [0x80, 2..=5, ..] => ("a Python pickle, as PyTorch saves a model or a checkpoint", FROM_PYTORCH),
        // ONNX starts alike, but with a later version and then its producer's name, which is short.
        [0x08, 1, 0x12, 0x80..=0xff, ..] => return Some(Foreign::SAVED_MODEL),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => ("UTF-16 text", "Save it as UTF-8, and try again"),
        _ if is_compressed(head) => ("a compressed file or an archive", "Unpack it, and give the model's file within"),
        _ => return stand_in(head),
    };
    Some(Foreign { what, advice })
}

/// Recognises a Git LFS pointer or a web page. The prefixes are long enough that raw weights never match by chance.
fn stand_in(head: &[u8]) -> Option<Foreign> {
    let text = text_start(head).to_ascii_lowercase();
    let (what, advice) = if text.starts_with(b"version https://git-lfs") {
        ("a Git LFS pointer, not the file that it stands for", "Fetch that with `git lfs pull`")
    } else if text.starts_with(b"<") && (contains(&text, b"<!doctype html") || contains(&text, b"<html")) {
        ("a web page, not the file that it shows or links to", "Download that from the page's `Raw` or `Download` link")
    } else {
        return None;
    };
    Some(Foreign { what, advice })
}

/// What follows any byte-order mark and blank lines.
pub(crate) fn text_start(file: &[u8]) -> &[u8] {
    file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file).trim_ascii_start()
}

/// Whether the file has the signature of gzip, bzip2, xz, Zstandard, 7-Zip, RAR or tar.
fn is_compressed(file: &[u8]) -> bool {
    const SIGNATURES: [&[u8]; 6] = [b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a"];
    let is_tar = matches!(file.get(257..263), Some(b"ustar\0" | b"ustar ")) && file[99] == 0;
    is_tar || SIGNATURES.iter().any(|signature| file.starts_with(signature))
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
