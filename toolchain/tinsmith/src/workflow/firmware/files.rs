//! The files that `firmware` writes.

use std::fs;
use std::path::Path;

use tinsmith_board::{Error, Image};
use tinsmith_bundle::{BundleFiles, File, Name, Origin, OutputSet, blank_seal, listing, sealed};

/// The files of the image with this name.
pub struct ImageFiles(pub Name);

impl ImageFiles {
    /// The ELF file comes first, and `emitted` last. A Linux program has no other form.
    pub fn of(&self, image: Image, emitted: &[File]) -> Result<Vec<File>, Error> {
        let file = |extension: &str, contents| File::new(self.name(extension), contents);
        let is_program = image.regions.is_empty();
        let hex = if is_program { None } else { Some(file("hex", image.hex()?.into_bytes())) };
        // One file for regions that lie far apart would be mostly padding.
        let binaries = image.regions.into_iter().map(|(region, span)| match &*region {
            "flash" => file("bin", span.bytes),
            _ => file(&format!("{region}.bin"), span.bytes),
        });
        let others = Vec::from_iter(binaries.chain(hex).chain(emitted.iter().cloned()));
        // The index follows all that the ELF headers describe, so no loader sees it.
        let index = String::from_iter(others.iter().map(|other| listing(&other.contents) + "\n")) + &blank_seal();
        let elf = File { is_executable: is_program, ..file("elf", sealed([image.elf, index.into()].concat())) };
        Ok([elf].into_iter().chain(others).collect())
    }

    pub fn name(&self, extension: &str) -> String {
        format!("{}.{extension}", self.0)
    }

    fn read(&self, folder: &Path, extension: &str) -> Option<Vec<u8>> {
        Some(folder.join(self.name(extension))).filter(|path| path.is_file()).and_then(|path| fs::read(path).ok())
    }

    /// Whether the contents are another form of our ELF file. Those forms may have no mark of their own.
    fn matches_our_elf(&self, folder: &Path, contents: &[u8]) -> bool {
        let elf = self.read(folder, "elf");
        elf.is_some_and(|elf| Image::has_mark(&elf, self.0.as_str()) && Image::is_form_of(contents, &elf))
    }
}

impl OutputSet for ImageFiles {
    fn key(&self) -> String {
        self.name("firmware")
    }

    fn recognise(&self, folder: &Path, name: &str, contents: &[u8]) -> Origin {
        let has_mark = Image::has_mark(contents, self.0.as_str());
        if !name.ends_with(".bin") && !name.ends_with(".hex") {
            Origin::marked_if(has_mark || BundleFiles(self.0.clone()).is_form(name, contents))
        } else if self.matches_our_elf(folder, contents) {
            Origin::Intact
        } else if has_mark {
            // It may have been signed, or merged with a boot loader.
            Origin::Marked
        } else {
            Origin::Foreign
        }
    }

    fn index(&self) -> Option<String> {
        Some(self.name("elf"))
    }

    fn candidates(&self, folder: &Path) -> Vec<String> {
        let names = fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|it| it.file_name().into_string());
        // A copy that the user made of the flash's binary may be named like a region's.
        let is_region = |extension: &str| {
            self.read(folder, extension).is_some_and(|contents| {
                self.matches_our_elf(folder, &contents) && self.read(folder, "bin").is_some_and(|it| it != contents)
            })
        };
        let regions = names.filter(|name| {
            name.strip_prefix(&self.name(""))
                .is_some_and(|extension| extension.ends_with(".bin") && is_region(extension))
        });
        regions.chain(["bin", "hex"].map(|extension| self.name(extension))).collect()
    }
}
