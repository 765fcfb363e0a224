//! A Zephyr module or an ESP-IDF component with a model's code for several targets, which picks one by the board.

use std::cmp::Reverse;
use std::path::Path;

use tinsmith_target::{Architecture, Core, Target};

use super::{Format, VERSION, esp_idf, runs_on_hazard3, zephyr};
use crate::bundle::banner;
use crate::needs::needs;
use crate::{BundleFiles, File, Name, Origin, OutputSet};

/// The packages that hold several targets of the model with this name.
pub struct JointPackages(pub Name);

/// One target's bundle.
pub struct Variant<'a> {
    pub target: &'a Target,
    pub core: &'a Core,
    /// The files of its own packages, under the names that they have beside its library.
    pub files: Vec<File>,
}

/// A variant that has the package in hand.
struct Choice<'a> {
    variant: &'a Variant<'a>,
    /// Its folder under `targets`, which needs no quoting in CMake.
    folder: String,
}

impl JointPackages {
    pub const KEY_END: &str = ".packages";
    const FORMATS: [Format; 2] = [Format::Zephyr, Format::EspIdf];

    /// Whether a bundle's file with this name is in a package that can be joined with others.
    pub fn takes(file: &str) -> bool {
        Self::FORMATS.iter().any(|format| Path::new(file).starts_with(format.name()) && file.contains('/'))
    }

    /// A folder `FORMAT/NAME` for each format that several of the variants have.
    pub fn files(&self, variants: &[Variant]) -> Vec<File> {
        Self::FORMATS.into_iter().flat_map(|format| self.package(format, variants)).collect()
    }

    fn package(&self, format: Format, variants: &[Variant]) -> Vec<File> {
        let root = format!("{}/{}", format.name(), self.0);
        let own_files = |variant: &Variant, start: &str| {
            let moved =
                |file: &File| Some(File::new(file.name.strip_prefix(&root)?.strip_prefix('/')?, &*file.contents));
            Vec::from_iter(variant.files.iter().filter_map(moved).filter(|file| file.name.starts_with(start)))
        };
        let choices = choices(variants.iter().filter(|variant| !own_files(variant, "lib/").is_empty()));
        if choices.len() < 2 {
            return Vec::new();
        }
        let (files, copied) = match format {
            Format::Zephyr => (self.zephyr(&choices), &["CMakeLists.txt", "include/", "lib/"][..]),
            _ => (self.esp_idf(&choices), &["include/", "lib/"][..]),
        };
        let mut files = Vec::from_iter(files.into_iter().map(File::sealed));
        for Choice { variant, folder } in &choices {
            let copies = copied.iter().flat_map(|start| own_files(variant, start));
            files.extend(copies.map(|file| file.within(&format!("targets/{folder}"))));
        }
        files.into_iter().map(|file| file.within(&root)).collect()
    }

    /// The chosen folder's own CMake file then checks the board, and adds the library.
    fn zephyr(&self, choices: &[Choice]) -> Vec<File> {
        let (name, banner, all) = (&self.0, banner(&self.0), list(choices));
        let symbol = format!("TINSMITH_{}", name.as_str().to_ascii_uppercase());
        let kconfig = format!(
            "# {banner}

config {symbol}
\tbool \"The neural network {name}, compiled by Tinsmith for {all}\"
\tdefault y

config {symbol}_TARGET
\tstring \"The target to link, or nothing to have the board decide\"
\tdepends on {symbol}

config {symbol}_ALLOW_LESSER_CORE
\tbool \"Link {name} even if the board seems to lack what that target needs\"
\tdepends on {symbol}
"
        );
        let branch =
            |condition: String, choice: &Choice| format!("  elseif({condition})\n    set(chosen {})\n", choice.folder);
        let mut branches = String::new();
        for equals in choices.chunk_by(|a, b| a.demands() == b.demands()) {
            // Among targets that need as much, the one that is tuned for the board's own core comes first.
            for choice in equals.iter().filter(|_| equals.len() > 1) {
                let cpu = Name::from_text(&choice.variant.target.cpu).as_str().to_ascii_uppercase();
                branches += &branch(format!("CONFIG_CPU_{cpu} AND ({})", suits(choice.variant)), choice);
            }
            branches.extend(equals.iter().map(|choice| branch(suits(choice.variant), choice)));
        }
        let cmake = format!(
            r#"# {banner}

if(CONFIG_{symbol})
  if(NOT "${{CONFIG_{symbol}_TARGET}}" STREQUAL "")
    set(chosen "${{CONFIG_{symbol}_TARGET}}")
{branches}  else()
    message(FATAL_ERROR "{name} was compiled for {all}, and none of them suits this board. "
      "Add the board's target to the project, or set CONFIG_{symbol}_TARGET to one of them to see what it needs.")
  endif()
  if(NOT EXISTS "${{CMAKE_CURRENT_LIST_DIR}}/targets/${{chosen}}/CMakeLists.txt")
    message(FATAL_ERROR "CONFIG_{symbol}_TARGET must be one of {all}")
  endif()
  message(STATUS "{name}: linking the code for ${{chosen}}")
  add_subdirectory("targets/${{chosen}}")
endif()
"#
        );
        vec![zephyr::module_file(name), File::new("Kconfig", kconfig), File::new("CMakeLists.txt", cmake)]
    }

    fn esp_idf(&self, choices: &[Choice]) -> Vec<File> {
        let (name, banner, all) = (&self.0, banner(&self.0), list(choices));
        let chips_of = |choice: &Choice| esp_idf::chips(choice.variant.target, choice.variant.core);
        let mut chips = Vec::from_iter(choices.iter().flat_map(chips_of));
        chips.sort_unstable();
        chips.dedup();
        let setting = |chip: &&str| {
            let fitting = choices.iter().filter(|choice| chips_of(choice).contains(chip));
            let chosen = fitting.min_by_key(|choice| choice.folder != *chip).expect("each chip is some choice's");
            format!("set(code_for_{chip} {})\n", chosen.folder)
        };
        let (settings, words, list) = (String::from_iter(chips.iter().map(setting)), chips.join(" "), chips.join(", "));
        let description = format!("The neural network {name}, compiled by Tinsmith for {all}");
        let manifest =
            format!("# {banner}\nversion: \"{VERSION}\"\ndescription: \"{description}\"\ntargets: [{list}]\n");
        let cmake = format!(
            r#"# {banner}

{settings}set(chosen "targets/${{code_for_${{IDF_TARGET}}}}")

idf_component_register(INCLUDE_DIRS "${{chosen}}/include" REQUIRED_IDF_TARGETS {words})
add_prebuilt_library(tinsmith_{name} "${{CMAKE_CURRENT_LIST_DIR}}/${{chosen}}/lib/lib{name}.a")
target_link_libraries(${{COMPONENT_LIB}} INTERFACE tinsmith_{name})
"#
        );
        vec![File::new("idf_component.yml", manifest), File::new("CMakeLists.txt", cmake)]
    }
}

impl OutputSet for JointPackages {
    fn key(&self) -> String {
        format!("{}{}", self.0, Self::KEY_END)
    }

    fn recognise(&self, folder: &Path, name: &str, contents: &[u8]) -> Origin {
        BundleFiles(self.0.clone()).recognise(folder, name, contents)
    }
}

impl Choice<'_> {
    /// A target that needs more of the core is taken to be faster where it runs.
    fn demands(&self) -> usize {
        needs(self.variant.core).len()
    }
}

/// The most demanding come first, and equals keep the project's order.
fn choices<'a>(variants: impl Iterator<Item = &'a Variant<'a>>) -> Vec<Choice<'a>> {
    let mut choices: Vec<Choice> = Vec::new();
    for variant in variants {
        let mut folder = variant.target.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        while choices.iter().any(|other| other.folder.eq_ignore_ascii_case(&folder)) {
            folder.push('_');
        }
        choices.push(Choice { variant, folder });
    }
    choices.sort_by_key(|choice| Reverse(choice.demands()));
    choices
}

fn list(choices: &[Choice]) -> String {
    Vec::from_iter(choices.iter().map(|choice| choice.folder.as_str())).join(", ")
}

/// The condition on Zephyr's options under which a variant's code links and runs.
fn suits(Variant { target, core, .. }: &Variant) -> String {
    let either = |holds: bool, option: &str| format!("{}CONFIG_{option}", if holds { "" } else { "NOT " });
    let mut terms = Vec::from_iter(zephyr::refusals(core).map(|refusal| format!("NOT ({refusal})")));
    // A single target's module leaves these mistakes to the header and the linker.
    terms.extend(core.has("mclass").then(|| either(true, "CPU_CORTEX_M")));
    if core.architecture.is_riscv() {
        let is_hard = target.abi.ends_with(['f', 'd']);
        terms.extend([either(core.architecture == Architecture::RiscV64, "64BIT"), either(is_hard, "FLOAT_HARD")]);
        terms.extend(is_hard.then(|| either(target.abi.ends_with('d'), "CPU_HAS_FPU_DOUBLE_PRECISION")));
    }
    let all = terms.join("\n      AND ");
    if runs_on_hazard3(target, core) { format!("({all})\n      OR ({})", zephyr::ON_HAZARD3) } else { all }
}
