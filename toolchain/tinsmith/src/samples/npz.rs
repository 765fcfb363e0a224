//! Reads the arrays of a `.npz` archive, and tells which is for which of a model's tensors.

use std::io::{self, Cursor, Read};

use tinsmith_graph::Value;
use zip::ZipArchive;

use super::files::sample_count;
use super::format::MAX_FILE_BYTES;
use super::npy::Array;

/// Finds each tensor's array and its key: by the tensor's name, by its position, or as the only array that fits.
pub fn arrays(bytes: &[u8], tensors: &[&Value], role: &str) -> Result<Vec<(String, Array)>, String> {
    let members = members(bytes).map_err(damaged)?;
    let array = |(key, bytes): &(String, Vec<u8>)| match Array::parse(bytes) {
        Ok(array) => Ok((key.clone(), array)),
        Err(problem) => Err(format!("array {key:?}: {problem}")),
    };
    let mut taken = Vec::new();
    let choose = |(index, tensor): (usize, &&Value)| {
        let keyed = |key: &str| members.iter().find(|member| member.0 == key);
        let by_position = || match (members.len(), tensors.len()) {
            (1, 1) => members.first(),
            (found, wanted) => keyed(&format!("arr_{index}")).filter(|_| found == wanted),
        };
        let by_shape = || {
            let fits = |member: &_| {
                array(member).is_ok_and(|found| sample_count(&found.1.shape, &tensor.ty.shape, role).is_ok())
            };
            let mut fitting = members.iter().filter(|member| fits(member));
            fitting.next().filter(|_| fitting.next().is_none())
        };
        let member =
            keyed(&tensor.name).or_else(by_position).or_else(by_shape).filter(|member| !taken.contains(member));
        taken.extend(member);
        array(member.ok_or_else(|| {
            let (keys, name, shape) =
                (Vec::from_iter(members.iter().map(|member| &member.0)), &tensor.name, &tensor.ty.shape);
            format!(
                "it holds {keys:?}, but {role} {index} needs one array named {name:?}, with samples of shape {shape:?}"
            )
        })?)
    };
    tensors.iter().enumerate().map(choose).collect()
}

/// The only array, or else the one that is named as labels are.
pub fn labels(bytes: &[u8]) -> Result<Array, String> {
    let members = members(bytes).map_err(damaged)?;
    let named = |key: &str| members.iter().find(|member| member.0 == key || members.len() == 1);
    let keys = || Vec::from_iter(members.iter().map(|member| &member.0));
    let member = named("labels").or_else(|| named("y"));
    Array::parse(&member.ok_or_else(|| format!("it holds {:?}, but none is named \"labels\" or \"y\"", keys()))?.1)
}

fn damaged(error: io::Error) -> String {
    format!("this is not a whole .npz archive from numpy.savez: {error}")
}

fn members(bytes: &[u8]) -> io::Result<Vec<(String, Vec<u8>)>> {
    let (mut archive, mut room) = (ZipArchive::new(Cursor::new(bytes))?, MAX_FILE_BYTES);
    let count = archive.len();
    let member = |index| {
        let (file, mut contents) = (archive.by_index(index)?, Vec::new());
        let name = file.name()?;
        let key = name.strip_suffix(".npy").unwrap_or(&name).to_owned();
        let len = file.take(room + 1).read_to_end(&mut contents)?;
        let over = || io::Error::other(format!("it unpacks to over the limit of {} MiB", MAX_FILE_BYTES >> 20));
        room = room.checked_sub(len as u64).ok_or_else(over)?;
        Ok((key, contents))
    };
    (0..count).map(member).collect()
}
