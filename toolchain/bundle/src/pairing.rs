//! Ties a header to its library, so that one build's header does not link with another build's library.
//!
//! A build's *fingerprint* is a digest of its header, and two kinds of symbol carry it:
//!
//! - The header links each export by an alias that has the fingerprint in its name. Another build's library lacks it.
//! - The library, and each object compiled with the header, define one *conflict symbol* in a COMDAT group that is named
//!   after the fingerprint. A linker keeps one group of each name, so two builds' groups define the symbol twice. This
//!   catches a stale object that took only a size from the header.
//!
//! The header holds the bound on the stack, which is known only once the code exists. So objects are compiled with a
//! placeholder, and then sealed with the fingerprint.

use std::fmt::{self, Display, Formatter};

use goblin::elf::Elf;
use sha2::{Digest, Sha256};
use tinsmith_target::{Entry, Interface};

use crate::Name;

const DIGITS: usize = 16;

/// The suffix of each alias, which explains the linker's error to the user. It also keeps the fingerprint away from the
/// end of the name, which a string table may share with a shorter name.
const ALIAS_END: &str = "_needs_the_library_built_with_this_header";

/// The header defines the alias of this name as a weak function, whose assembly makes the COMDAT group.
const MARKER: &str = "header";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    pub const PLACEHOLDER: Self = Self(0);

    pub fn of(header: &str) -> Self {
        Self(u64::from_be_bytes(*Sha256::digest(header).first_chunk().expect("a digest has 32 bytes")))
    }
}

impl Display for Fingerprint {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{:0DIGITS$x}", self.0)
    }
}

/// The symbols of one build of a bundle.
#[derive(Clone, Copy, Debug)]
pub struct Pairing<'a> {
    pub(crate) name: &'a Name,
    pub(crate) fingerprint: Fingerprint,
}

impl<'a> Pairing<'a> {
    /// The pairing that objects are compiled with. [`crate::Bundle::seal`] and [`crate::Bundle::add_member`] then seal
    /// them.
    pub fn placeholder(name: &'a Name) -> Self {
        Self { name, fingerprint: Fingerprint::PLACEHOLDER }
    }

    /// Assembly for the model's object.
    pub fn library_assembly(&self, interface: Interface) -> String {
        // The library's marker overrides the header's weak ones. lld would keep their groups after link-time optimisation.
        let exports = interface.entries().into_iter().map(|entry| (entry.name(), entry.name()));
        let aliases = exports.chain([(MARKER, Entry::Reset.name())]).map(|(export, function)| {
            // With no size, an alias does not take the function's place in a profile or a backtrace.
            format!("{}\n.size {}, 0", self.define_alias(export, function), self.alias(export))
        });
        [Vec::from_iter(aliases).join("\n"), self.group().join("\n")].join("\n")
    }

    /// Assembly for the descriptor's object.
    pub fn descriptor_assembly(&self) -> String {
        self.define_alias("descriptor", "descriptor")
    }

    fn define_alias(&self, export: &str, original: &str) -> String {
        let (name, alias) = (self.name, self.alias(export));
        format!(".globl {alias}\n.set {alias}, {name}_{original}")
    }

    /// The symbol by which the header links `NAME_export`.
    pub(crate) fn alias(&self, export: &str) -> String {
        format!("{}_{export}_{}{ALIAS_END}", self.name, self.fingerprint)
    }

    pub(crate) fn conflict_symbol(&self) -> String {
        format!("{}_header_and_library_are_from_different_builds", self.name)
    }

    /// The assembly that defines the COMDAT group. Its section is empty, and is named so that a stock linker script
    /// places it.
    fn group(&self) -> [String; 4] {
        let (name, group, conflict) = (self.name, self.alias(MARKER), self.conflict_symbol());
        [
            format!(".pushsection .rodata.{name}.build,\"aG\",%progbits,{group},comdat"),
            format!(".globl {conflict}"),
            format!("{conflict}:"),
            ".popsection".to_owned(),
        ]
    }

    /// C that puts the COMDAT group into each object. It needs GCC or Clang, and ELF.
    fn weak_marker(&self) -> String {
        let marker = self.alias(MARKER);
        let group = self.group().map(|line| format!("\n        {:?}", line + "\n")).concat();
        format!(
            "/* Nothing calls this. It makes a link fail if any two objects were compiled with different builds' headers. */
void {marker}(void);
__attribute__((__weak__, __used__)) void {marker}(void) {{
    __asm__({group});
}}"
        )
    }

    /// The COMDAT group for a header that has no library. lld would then keep the assembly's group twice after
    /// link-time optimisation, so Clang is asked for a group that the linker knows of.
    pub(crate) fn standalone_marker(&self) -> String {
        let (marker, conflict, weak_marker) = (self.alias(MARKER), self.conflict_symbol(), self.weak_marker());
        format!(
            r#"#ifdef __cplusplus
extern "C" {{
#endif
#if defined(__clang__) && defined(__ELF__)
extern const char {marker}, {conflict};
__attribute__((__selectany__, __used__)) const char {marker} = 0;
extern const char {conflict} __attribute__((__alias__("{marker}")));
#elif defined(__GNUC__) && defined(__ELF__)
{weak_marker}
#endif
#ifdef __cplusplus
}}
#endif"#
        )
    }

    /// The part of the header that comes before the exports. It defines the macro that each one's declaration ends with.
    pub(crate) fn preamble(&self, interface: Interface) -> String {
        let (name, upper) = (self.name, self.name.as_str().to_ascii_uppercase());
        let (weak_marker, end) = (self.weak_marker(), format!("_{}{ALIAS_END}", self.fingerprint));
        let rename = |export| format!("#define {name}_{export} {}\n", self.alias(export));
        let renames: String =
            interface.entries().into_iter().map(Entry::name).chain(["descriptor"]).map(rename).collect();
        format!(
            r#"/* This header links only with a library that was built with the same header. Neither check costs a cycle. */
#if defined(__GNUC__) && defined(__ELF__)
#define {upper}_PAIRED(symbol) __asm__(#symbol "{end}")
{weak_marker}
#else
#define {upper}_PAIRED(symbol)
{renames}#endif"#
        )
    }

    /// Patches this fingerprint into each of the bundle's aliases that a checked object defines or refers to.
    pub(crate) fn seal_object(&self, object: &mut [u8]) {
        let elf = Elf::parse(object).expect("the object was checked");
        // Each name is a slice of `object`, so its address gives its offset.
        let place = |name: &str| Some(name.as_ptr().addr() - object.as_ptr().addr() + self.fingerprint_offset(name)?);
        for start in Vec::from_iter(elf.syms.iter().filter_map(|symbol| place(elf.strtab.get_at(symbol.st_name)?))) {
            object[start..start + DIGITS].copy_from_slice(self.fingerprint.to_string().as_bytes());
        }
    }

    /// Where the fingerprint starts, if the symbol is an alias of any build of this bundle.
    fn fingerprint_offset(&self, symbol: &str) -> Option<usize> {
        let (original, digits) = symbol.strip_suffix(ALIAS_END)?.rsplit_once('_')?;
        let export = original.strip_prefix(self.name.as_str())?.strip_prefix('_')?;
        let is_export = Entry::ALL.map(Entry::name).contains(&export) || ["descriptor", MARKER].contains(&export);
        (is_export && digits.len() == DIGITS).then_some(original.len() + 1)
    }

    /// Gives this fingerprint to the aliases in assembly or LLVM IR that was compiled with the placeholder.
    pub fn seal_text(&self, text: &str) -> String {
        let end = |fingerprint| format!("{fingerprint}{ALIAS_END}");
        text.replace(&end(Fingerprint::PLACEHOLDER), &end(self.fingerprint))
    }
}
