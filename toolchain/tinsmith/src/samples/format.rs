//! Reads a file of samples, and tells its format.

use std::fs;
use std::path::Path;

use tinsmith_import::Foreign;

use super::npy::{NPY_MAGIC, ZIP_MAGIC};

/// The most bytes in a file, and in the samples that a folder or a file decodes to.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    Table,
    Sound,
    Png,
    Jpeg,
    Raw,
}

impl Format {
    pub fn of_name(path: &Path) -> Option<Self> {
        Some(match &*extension(path) {
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "csv" | "tsv" | "txt" => Self::Table,
            "wav" => Self::Sound,
            "png" => Self::Png,
            "jpg" | "jpeg" => Self::Jpeg,
            "bin" | "raw" => Self::Raw,
            _ => return None,
        })
    }

    /// A signature counts for more than a name, but raw bytes may start with any short one by chance.
    fn of(path: &Path, bytes: &[u8]) -> Result<Self, String> {
        let named = Self::of_name(path);
        Ok(match bytes {
            _ if bytes.starts_with(NPY_MAGIC) => Self::Npy,
            _ if named == Some(Self::Raw) => Self::Raw,
            _ if ["xlsx", "xls", "ods"].contains(&&*extension(path)) => {
                return Err("this is a spreadsheet; save its sheet as CSV".to_owned());
            }
            _ if bytes.starts_with(ZIP_MAGIC) && named != Some(Self::Table) => Self::Npz,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Self::Sound,
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [0xff, 0xd8, 0xff, ..] => Self::Jpeg,
            _ => named.ok_or("this is not a .npy, .npz, .csv, .tsv, .wav, .png, .jpg or .bin file")?,
        })
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub fn read(path: &Path) -> Result<(Format, Vec<u8>), String> {
    let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(format!("expected a folder, or a file of up to {} MiB", MAX_FILE_BYTES >> 20));
    }
    if let Some(placeholder) = Foreign::of_download(path) {
        return Err(placeholder.to_string());
    }
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    Ok((Format::of(path, &bytes)?, bytes))
}

/// Refuses this many decoded bytes if they are over the limit.
pub fn check_decoded(bytes: usize) -> Result<(), String> {
    if bytes as u64 > MAX_FILE_BYTES {
        return Err(format!("the samples decode to over the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    Ok(())
}
