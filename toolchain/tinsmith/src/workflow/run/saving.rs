//! Writes a run's outputs to the file that `--output` names.

use std::collections::HashSet;
use std::io::{self, Cursor, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use tinsmith_board::Outcome;
use tinsmith_bundle::{Destination, File, Notes, Origin, OutputSet, Port, WriteError};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::outputs::values;
use crate::samples::npy;
use crate::workflow::event::warn;
use crate::workflow::{Observer, json};
use crate::{Error, Model};

/// The file that holds the outputs.
#[derive(Serialize)]
pub struct Saved {
    #[serde(serialize_with = "json::path")]
    pub path: PathBuf,
    pub samples: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Npy,
    Npz,
    Csv,
}

pub struct OutputFile<'a> {
    path: &'a Path,
    name: &'a str,
    format: Format,
}

/// These formats have no room for a mark that every reader would skip, so only the stamp shows that a file is ours.
impl OutputSet for OutputFile<'_> {
    fn key(&self) -> String {
        format!("{}.output", self.name)
    }

    fn recognise(&self, _: &Path, _: &str, _: &[u8]) -> Origin {
        Origin::Foreign
    }
}

impl<'a> OutputFile<'a> {
    /// Refuses, before any work, a name of no format and a file that may not be replaced.
    pub fn new(path: &'a Path, inputs: &[PathBuf]) -> Result<Self, Error> {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let format = match name.to_ascii_lowercase().rsplit_once('.') {
            Some((_, "npy")) => Format::Npy,
            Some((_, "npz")) => Format::Npz,
            Some((_, "csv")) => Format::Csv,
            _ => return Err(Error::other(format!("--output {} must end in .npy, .npz or .csv", path.display()))),
        };
        let file = Self { path, name, format };
        file.destination(inputs).check(&[name.to_owned()]).map_err(advise)?;
        Ok(file)
    }

    pub fn check_holds(&self, model: &Model) -> Result<(), Error> {
        match model.graph.body.outputs.len() {
            count if count != 1 && self.format == Format::Npy => {
                Err(model.refusal(format!("it has {count} outputs, so --output must be a .npz or a .csv file")))
            }
            _ => Ok(()),
        }
    }

    pub fn write(
        &self,
        ports: &[Port],
        outcomes: &[Outcome],
        inputs: &[PathBuf],
        observer: Observer,
    ) -> Result<Saved, Error> {
        let contents = match self.format {
            Format::Npy => Ok(array(ports, 0, outcomes)),
            Format::Npz => archive(ports, outcomes),
            Format::Csv => table(ports, outcomes),
        };
        let file = File::new(self.name, contents.map_err(Error::other)?);
        warn(observer, self.destination(inputs).write(vec![file], Notes::new()).map_err(advise)?);
        Ok(Saved { path: self.path.to_owned(), samples: outcomes.len() })
    }

    fn destination<'b>(&'b self, inputs: &'b [PathBuf]) -> Destination<'b> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty());
        Destination { folder: folder.unwrap_or(Path::new(".")), set: self, inputs }
    }
}

fn advise(error: WriteError) -> Error {
    Error::other(error.advise("give --output another file"))
}

/// The samples take the place of a first axis of size 1, or else get a new one.
fn array(ports: &[Port], output: usize, outcomes: &[Outcome]) -> Vec<u8> {
    let ty = &ports[output].ty;
    let shape = [&[outcomes.len()], ty.shape.strip_prefix(&[1]).unwrap_or(&ty.shape)].concat();
    let data = Vec::from_iter(outcomes.iter().map(|outcome| &outcome.outputs[output][..])).concat();
    npy::write(ty.element, &shape, &data)
}

/// The arrays have the outputs' names if each can be a member's name. Otherwise they have NumPy's default ones.
fn archive(ports: &[Port], outcomes: &[Outcome]) -> io::Result<Vec<u8>> {
    let is_plain = |name: &&str| {
        (1..200).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "_-:. ".contains(c))
    };
    let names: HashSet<&str> = ports.iter().map(|port| port.name.as_str()).filter(is_plain).collect();
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (output, port) in ports.iter().enumerate() {
        let key = if names.len() == ports.len() { port.name.clone() } else { format!("arr_{output}") };
        let contents = array(ports, output, outcomes);
        let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
        zip.start_file(key + ".npy", options.large_file(contents.len() >= u32::MAX as usize))?;
        zip.write_all(&contents)?;
    }
    Ok(zip.finish()?.into_inner())
}

/// A line for each sample, of real values, since a table has no type or scale.
fn table(ports: &[Port], outcomes: &[Outcome]) -> io::Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    let names =
        |(output, port): (usize, &Port)| (0..port.ty.element_count()).map(move |at| format!("output{output}_{at}"));
    table.write_record(ports.iter().enumerate().flat_map(names))?;
    let cells = |(port, bytes): (&Port, &Vec<u8>)| match values(&port.ty, bytes) {
        (_, Some(reals)) => Vec::from_iter(reals.iter().map(|real| format!("{real:?}"))),
        (stored, None) => stored.iter().flatten().map(i64::to_string).collect(),
    };
    for outcome in outcomes {
        table.write_record(ports.iter().zip(&outcome.outputs).flat_map(cells))?;
    }
    table.into_inner().map_err(|error| error.into_error())
}
