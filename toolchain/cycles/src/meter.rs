//! Has QEMU load the plugin in `meter/`.

use std::fs;
use std::path::Path;

use crate::{Error, Image, Trace};

/// The plugin, built for each version of QEMU's interface. Version 1 serves until QEMU 9.0, which refuses it.
const PLUGINS: [&[u8]; 2] =
    [include_bytes!(concat!(env!("OUT_DIR"), "/meter-1.so")), include_bytes!(concat!(env!("OUT_DIR"), "/meter-2.so"))];

const PLUGIN_FILE: &str = "meter.so";
const TRACE_FILE: &str = "meter.trace";

/// Which parts of a run become the windows of its trace.
#[derive(Clone, Copy, Debug)]
pub enum Span<'a> {
    /// Each call of this function. Its caller must not make it as a tail call.
    Call(&'a str),
    /// From each return of the first function to the next entry of the second.
    Between(&'a str, &'a str),
}

/// Records a run of an image.
pub struct Meter<'a> {
    folder: &'a Path,
    options: String,
}

impl<'a> Meter<'a> {
    /// `folder` is where QEMU will run. The meter's files go there.
    pub fn new(folder: &'a Path, image: &Image, span: Span) -> Result<Self, Error> {
        let options = match span {
            Span::Call(function) => format!("call={:#x}", image.address_of(function)?),
            Span::Between(after, until) => {
                format!("after={:#x},until={:#x}", image.address_of(after)?, image.address_of(until)?)
            }
        };
        Ok(Self { folder, options })
    }

    /// Also counts [`Window::misses`](crate::Window::misses), which slows the run.
    pub fn with_misses(self) -> Self {
        Self { options: self.options + ",misses=on", ..self }
    }

    /// Calls `run` with more arguments for QEMU, until QEMU accepts a version of the plugin or there is none left.
    /// Returns the last call's result, and whether QEMU accepted.
    pub fn attach<T>(&self, mut run: impl FnMut([String; 2]) -> T) -> Result<(T, bool), Error> {
        let trace = self.folder.join(TRACE_FILE);
        if trace.exists() {
            fs::remove_file(&trace)?;
        }
        let mut attempt = |plugin: &[u8]| {
            fs::write(self.folder.join(PLUGIN_FILE), plugin)?;
            let result = run(["-plugin".to_owned(), format!("./{PLUGIN_FILE},trace={TRACE_FILE},{}", self.options)]);
            // The plugin creates its file as it is loaded.
            Ok((result, trace.exists()))
        };
        let [older, newer] = PLUGINS;
        match attempt(older)? {
            (_, false) => attempt(newer),
            accepted => Ok(accepted),
        }
    }

    /// What the last run recorded.
    pub fn trace(&self) -> Result<Trace, Error> {
        Trace::parse(&fs::read(self.folder.join(TRACE_FILE))?).ok_or(Error::IncompleteTrace)
    }
}
