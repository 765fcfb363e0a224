//! The files that a user receives: the archive, the C header, the JSON manifest and the files for build systems. This
//! crate also makes the last check of the object code.
//!
//! It does not know how the code or the memory plan was made. Internal to Tinsmith: its API may change in any release.

mod archive;
mod audit;
mod bundle;
mod cmake;
mod cores;
mod depfile;
mod descriptor;
mod disk;
mod file;
mod header;
mod hook;
mod image;
mod manifest;
mod name;
mod needs;
mod object;
mod package;
mod pairing;
mod project_header;
mod recognise;
mod runtime;
mod section;
mod shares;

pub use archive::{Member, MemberError};
pub use audit::{Audit, ModelDigests};
pub use bundle::{Bundle, ExternalWeights, Hop, Memory, Port, ReusingLayer, Stop, element_name};
pub use depfile::depfile;
pub use descriptor::{DESCRIPTOR_FORMAT, element_code};
pub use disk::{
    Destination, NamedFile, Notes, Notice, Origin, OutputSet, Stamp, WriteError, blank_seal, digest_file, listing,
    sealed, stop_writing,
};
pub use file::File;
pub use hook::{HookError, check_hook};
pub use image::{Features, Image, LinkError};
pub use manifest::quantization;
pub use name::{Name, NameError};
pub use object::{Flash, Object, ObjectError};
pub use package::{Format, JointPackages, Package, PackageError, Variant};
pub use pairing::Pairing;
pub use project_header::{ArenaUser, SharedArena};
pub use recognise::{BundleFiles, has_banner};
pub use section::{Section, SectionError};
pub use shares::Share;
