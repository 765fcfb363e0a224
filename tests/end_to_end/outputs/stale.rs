//! A rebuild removes what only an earlier build wrote, unless somebody has edited it.

use std::fs;

use tinsmith::{Options, Package, Target, Weights, internal};

use super::{ALL_FORMS, float_model, forget_stamps, tree, warnings};
use crate::support::{Workspace, digits, fixture, succeeds};

const BUILD: &str = "build digits.tflite --target rv32imc -o out";

fn names(workspace: &Workspace, folder: &str) -> Vec<String> {
    workspace.files(folder).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn a_rebuild_leaves_what_a_first_build_would() {
    for has_stamp in [true, false] {
        let workspace = Workspace::new();
        succeeds(&mut workspace.tinsmith(&format!("{BUILD} --name other --emit asm --package rust")));
        succeeds(&mut workspace.tinsmith(BUILD));
        let first = tree(&workspace.path("out"));
        succeeds(&mut workspace.tinsmith(&format!("{BUILD} --weights external {ALL_FORMS}")));
        if !has_stamp {
            fs::remove_file(workspace.path("out/.digits.stamp")).unwrap();
        }
        fs::rename(workspace.path("out"), workspace.path("moved")).unwrap();
        assert_eq!(warnings(&workspace, "build digits.tflite --target rv32imc -o moved"), "");
        let mut last = tree(&workspace.path("moved"));
        last.insert("digits.d".into(), first[std::path::Path::new("digits.d")].clone());
        assert!(last == first, "{has_stamp}: {:?}", last.keys());
    }
}

#[test]
fn edited_files_and_the_users_own_stay() {
    for has_stamp in [true, false] {
        let workspace = Workspace::new();
        succeeds(&mut workspace.tinsmith(&format!("{BUILD} --weights external --emit asm,graph --package rust")));
        if !has_stamp {
            forget_stamps(&workspace.path("out"));
        }
        let edited = ["out/digits.s", "out/digits.weights", "out/rust/digits/build.rs"];
        for file in edited {
            workspace.write(file, [fs::read(workspace.path(file)).unwrap(), b"\n".into()].concat());
        }
        workspace.write("out/digits.ll", "mine");
        fs::copy(workspace.path("out/libdigits.a"), workspace.path("out/rust/digits/libdigits.a")).unwrap();

        let said = warnings(&workspace, BUILD);
        assert!(said.lines().count() == 3 && edited.iter().all(|file| said.contains(file)), "{said}");
        assert!(edited.iter().chain(&["out/digits.ll"]).all(|file| workspace.path(file).exists()));
        assert!(!workspace.path("out/digits.graph").exists());
        assert_eq!(names(&workspace, "out/rust/digits"), ["build.rs", "libdigits.a"]);
    }
}

#[test]
fn a_leftover_package_gives_one_warning() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} --package rust,zephyr")));
    let edited =
        ["rust/digits/build.rs", "rust/digits/src/lib.rs", "zephyr/digits/Kconfig", "zephyr/digits/CMakeLists.txt"];
    let edited = edited.map(|file| format!("out/{file}"));
    for file in &edited {
        workspace.write(file, workspace.text(file) + "\n");
    }
    let said = warnings(&workspace, BUILD);
    assert!(said.lines().count() == 2 && said.matches("digits is a package").count() == 2, "{said}");
    assert!(edited.iter().all(|file| workspace.path(file).exists()));
}

#[test]
fn a_depfile_with_a_comment_counts_as_edited() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith(BUILD));
    let written = workspace.text("out/digits.d");
    for (number, edited) in [(1, format!("{written}# my note\n")), (2, format!("# note:\n\n{written}"))] {
        workspace.write("out/digits.d", &edited);
        let copy = format!("out/digits.d.edited-{number}");
        assert!(warnings(&workspace, BUILD).contains(&copy));
        assert_eq!([workspace.text("out/digits.d"), workspace.text(&copy)], [written.clone(), edited]);
    }
}

#[test]
fn the_library_removes_them_too() {
    let (workspace, target) = (Workspace::new(), Target::find("rv32imc").unwrap());
    let mut options = Options::default();
    (options.weights, options.package) = (Weights::External, vec![Package::Rust]);
    let bundles = [options, Options::default()].map(|options| tinsmith::compile(&digits(), &target, &options).unwrap());
    bundles.iter().for_each(|bundle| bundle.write(workspace.path("out")).unwrap());
    assert_eq!(names(&workspace, "out").len(), internal::files(&bundles[1]).len() + 1);
}

#[test]
fn firmware_keeps_no_form_of_an_earlier_image() {
    for has_stamp in [true, false] {
        let workspace = Workspace::new();
        succeeds(&mut workspace.tinsmith("firmware digits.tflite --board mps3-an547 -o out"));
        fs::copy(workspace.path("out/digits.bin"), workspace.path("out/digits.v1.bin")).unwrap();
        if !has_stamp {
            forget_stamps(&workspace.path("out"));
        }
        assert_eq!(warnings(&workspace, "firmware digits.tflite --board host -o out"), "");
        assert_eq!(names(&workspace, "out"), ["digits.elf", "digits.v1.bin"]);
    }
}

#[test]
fn a_dump_keeps_no_layer_of_another_model_but_its_input() {
    for has_stamp in [true, false] {
        let workspace = float_model();
        succeeds(&mut workspace.tinsmith("run digits.tflite --input seven.npy --dump-layers out"));
        if !has_stamp {
            forget_stamps(&workspace.path("out"));
        }
        succeeds(&mut workspace.tinsmith("run net.mlir --input x.npy --dump-layers out"));
        let [layer, index] = &names(&workspace, "out")[..] else { panic!("{:?}", names(&workspace, "out")) };
        assert_eq!(index, "layers.json");

        workspace.write("other.mlir", workspace.text("net.mlir").replace("stablehlo.add", "stablehlo.multiply"));
        succeeds(&mut workspace.tinsmith(&format!("run other.mlir --input out/{layer} --dump-layers out")));
        assert!(names(&workspace, "out").len() == 3 && names(&workspace, "out").contains(layer));
    }
}

#[test]
fn a_project_removes_the_models_and_the_header_that_it_no_longer_has() {
    let workspace = Workspace::new();
    fs::copy(fixture("add"), workspace.path("m.tflite")).unwrap();
    let project = |name: &str, models: &[&str]| {
        let models = String::from_iter(models.iter().map(|model| format!("models.{model}.path = 'm.tflite'\n")));
        format!("target = 'rv32imc'\nname = '{name}'\n{models}")
    };
    workspace.write("other.toml", project("other", &["c"]));
    workspace.write("tinsmith.toml", project("old", &["a", "b"]));
    for command in ["build --config other.toml", "build m.tflite --target rv32imc", "build --package rust"] {
        succeeds(&mut workspace.tinsmith(command));
    }
    workspace.write("tinsmith.toml", project("new", &["a"]));
    assert_eq!(warnings(&workspace, "build"), "");
    let names =
        Vec::from_iter(tree(&workspace.path("build/rv32imc")).into_keys().map(|path| path.display().to_string()));
    let stems = names.iter().filter_map(|name| name.strip_suffix(".h"));
    assert_eq!(Vec::from_iter(stems), ["a", "c", "m", "new", "other"]);
    assert_eq!(names.len(), 3 * 6 + 2 * 2, "{names:?}");
}

#[test]
fn an_archive_that_was_copied_for_another_arduino_core_goes() {
    let workspace = Workspace::new();
    let build = |flags: &str| warnings(&workspace, &format!("{BUILD} --package arduino {flags}"));
    build("");
    fs::create_dir(workspace.path("out/arduino/digits/src/other")).unwrap();
    workspace.write("out/arduino/digits/src/other/libdigits.a", fs::read(workspace.path("out/libdigits.a")).unwrap());
    assert_eq!(build("--optimize flash"), "");
    assert!(!workspace.path("out/arduino/digits/src/other").exists());
}

#[test]
fn a_signed_image_is_kept_even_away_from_its_elf_file() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith("firmware digits.tflite --board pico -o out"));
    let signed = [fs::read(workspace.path("out/digits.bin")).unwrap(), b"signature".into()].concat();
    fs::create_dir(workspace.path("release")).unwrap();
    workspace.write("release/digits.bin", &signed);
    assert!(warnings(&workspace, "firmware digits.tflite --board pico -o release").contains("digits.bin.edited-1"));
    assert!(fs::read(workspace.path("release/digits.bin.edited-1")).unwrap() == signed);
}

#[test]
fn a_bundle_leaves_a_form_that_only_its_firmware_wrote() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith("firmware digits.tflite --board host -g -o out"));
    forget_stamps(&workspace.path("out"));
    assert_eq!(warnings(&workspace, BUILD), "");
    assert!(workspace.path("out/digits.loops").exists());
}
