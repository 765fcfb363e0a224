//! The crate's type for external weights that have been checked, and the safe methods that take it.

use crate::Bundle;

/// The type `Weights`.
pub fn items(bundle: &Bundle) -> String {
    let name = &bundle.name;
    format!(
        r#"
extern "C" {{
    #[link_name = "{name}_check_weights"]
    fn check_weights(weights: *const u8, size: u32) -> c_int;
}}

/// The library's own file of weights, with every byte as it was written.
#[derive(Clone, Copy)]
pub struct Weights<'a>(&'a [u8]);

impl<'a> Weights<'a> {{
    /// Reads all of the file, so do it once and keep the result. Any bytes after the file are ignored.
    pub fn check(bytes: &'a [u8]) -> Result<Self, Error> {{
        let file = bytes.get(..WEIGHTS_SIZE).ok_or(WRONG_WEIGHTS)?;
        // SAFETY: it reads no more than this many bytes.
        match unsafe {{ check_weights(file.as_ptr(), WEIGHTS_SIZE as u32) }} {{
            0 => Ok(Self(file)),
            status => Err(Error(status)),
        }}
    }}
}}
"#
    )
}

/// The safe twin of a method of `Arena`, whose `parameters` after `self` each follow a comma.
pub fn method(name: &str, parameters: &str, result: &str) -> String {
    let names = parameters.split(", ").filter_map(|parameter| Some(parameter.split_once(':')?.0));
    let arguments = Vec::from_iter(names.map(|name| if name == "weights" { "weights.0" } else { name })).join(", ");
    let parameters = parameters.replace("&'run [u8]", "Weights<'run>");
    format!(
        "
    /// As [`Arena::{name}`], with weights that have been checked.
    pub fn {name}_checked<'a: 'run, 'run>(&'a mut self{parameters}) -> Result<{result}, Error> {{
        // SAFETY: the weights are the library's own file, and are borrowed.
        unsafe {{ self.{name}({arguments}) }}
    }}
"
    )
}
