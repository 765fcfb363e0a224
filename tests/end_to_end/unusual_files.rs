//! Files under unusual names, and files that are not what was asked for.

use std::fs;

use crate::support::{Workspace, fails, repository, succeeds};

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a2146\nsize 12345\n";

fn read(path: &str) -> Vec<u8> {
    fs::read(repository().join(path)).unwrap()
}

/// The start of a zip archive whose first member has this name.
fn zip(member: &str) -> Vec<u8> {
    [b"PK\x03\x04", &[0; 26][..], member.as_bytes()].concat()
}

#[test]
fn a_path_changes_nothing() {
    let workspace = Workspace::new();
    let board = String::from_utf8(read("boards/host/board.toml")).unwrap();
    let build = |folder: &str, [model, samples, target, project]: [&str; 4], source: &str| {
        fs::create_dir_all(workspace.path(folder)).unwrap();
        let put = |name: &str, contents: &[u8]| workspace.write(&format!("{folder}/{name}"), contents);
        put(model, &read(source));
        put(samples, &read("examples/digits/seven.npy"));
        put(target, &read("targets/rv32imc.toml"));
        put("board.toml", board.as_bytes());
        put(project, format!("target = '{target}'\nout = '.'\n[models.m]\npath = '{model}'").as_bytes());
        succeeds(workspace.tinsmith("build --config").arg(format!("{folder}/{project}")));
        fs::read(workspace.path(&format!("{folder}/chip/libm.a"))).unwrap()
    };
    for (extension, source) in [
        ("onnx", "tests/fixtures/onnx/logic/model.onnx"),
        ("mlir", "tests/fixtures/stablehlo/collectives/model.mlir"),
        ("tflite", "examples/digits/digits.tflite"),
    ] {
        let (plain, odd) = (format!("m.{extension}"), format!("模型 ü.{}", extension.to_uppercase()));
        let expected = build("plain", [&plain, "s.npy", "chip.toml", "p.toml"], source);
        assert!(build("Größe 大", [&odd, "é 7.NPY", "chip.TOML", "Mój projekt.TOML"], source) == expected, "{odd}");
    }

    let outputs = |[model, samples, board]: [&str; 3]| {
        let text = succeeds(workspace.tinsmith("run --json").args([model, "--input", samples, "--board", board]));
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["samples"][0]["outputs"].clone()
    };
    let expected = outputs(["plain/m.tflite", "plain/s.npy", "./plain"]);
    assert!(expected.is_array());
    assert_eq!(outputs(["Größe 大/模型 ü.TFLITE", "Größe 大/é 7.NPY", "./Größe 大"]), expected);
}

#[test]
fn a_foreign_file_is_told_what_it_is_and_what_to_do() {
    let cut = |path: &str| read(path)[..500].to_vec();
    let cases: [(Vec<u8>, &str, &str); 24] = [
        (POINTER.into(), "a Git LFS pointer", "git lfs pull"),
        ("\n\n\n<!DOCTYPE html>\n<html lang=\"en\">".into(), "a web page", "`Raw`"),
        ("\u{feff}<HTML><HEAD>".into(), "a web page", "`Raw`"),
        ([zip("metadata.json"), zip("model.weights.h5")].concat(), "a Keras model", "from_keras_model"),
        (b"\x89HDF\r\n\x1a\n\0\0".into(), "as Keras saves", "from_keras_model"),
        (b"\x08\x01\x12\xf2\x9c\x03\x0a".into(), "a TensorFlow SavedModel", "from_saved_model"),
        (zip("model/data.pkl"), "a PyTorch model", "torch.onnx.export"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF".into(), "a Python pickle", "torch.onnx.export"),
        // It starts as ONNX does.
        (b"\x08\x01\0\0\0\0\0\0{\"weight\":".into(), "a safetensors file", "torch.onnx.export"),
        ("unsigned char model_tflite[] = {\n  0x1c, 0x00,".into(), "a C array", "cut short"),
        // It starts as MLIR does.
        ("// Generated.\r\nalignas(8) const uint8_t g_model[] =\r\n{ 0X1C,".into(), "a C array", "cut short"),
        ("  0x1c, 0x00, 0x00,".into(), "no C array", "the source file"),
        (b"\x1f\x8b\x08\0".into(), "a compressed file", "Unpack it"),
        (b"\xfd7zXZ\0".into(), "a compressed file", "Unpack it"),
        ([&b"model.onnx"[..], &[0; 247], b"ustar\0"].concat(), "an archive", "Unpack it"),
        (zip("model.tflite"), "a zip archive", "Unpack it"),
        (zip("arr_0.npy"), "a NumPy archive", "the model's own file"),
        (b"\xff\xfem\0o\0d\0".into(), "UTF-16 text", "UTF-8"),
        (b"// \n// Andr\xe9\nmodule {}".into(), "line 2", "Save the file as UTF-8"),
        (b"Rar!\x1a\x07".into(), "an archive", "Unpack it"),
        (Vec::new(), "is empty", "export it again"),
        (cut("examples/digits/digits.tflite"), "cut short", "export it again"),
        (cut("tests/fixtures/onnx/network/model.onnx"), "cut short", "export it again"),
        (cut("tests/fixtures/stablehlo/products/model.mlir"), "cut short", "export it again"),
    ];
    let workspace = Workspace::new();
    for (contents, what, advice) in cases {
        workspace.write("model.tflite", contents);
        for command in ["build model.tflite --target host", "inspect model.tflite"] {
            fails(&mut workspace.tinsmith(command), 1, &["model.tflite: ", what, advice]);
        }
    }

    fs::create_dir(workspace.path("saved")).unwrap();
    fails(&mut workspace.tinsmith("inspect saved"), 1, &["saved: this is a folder", ".tflite, .onnx or .mlir"]);
    workspace.write("saved/saved_model.pb", "");
    fails(&mut workspace.tinsmith("build saved --target host"), 1, &["a TensorFlow SavedModel", "from_saved_model"]);
}

#[test]
fn a_c_array_gives_the_same_library_as_its_model() {
    let (workspace, model) = (Workspace::new(), read("examples/digits/digits.tflite"));
    let build = |file: &str| {
        succeeds(&mut workspace.tinsmith(&format!("build {file} --target cortex-m3 --optimize flash --name m -o out")));
        workspace.bundle("out")
    };
    let expected = build("digits.tflite");
    let spelt = |spell: fn(&u8) -> String, between: &str| Vec::from_iter(model.iter().map(spell)).join(between);
    let hex = spelt(|byte| format!("{byte:#x}"), ", ");
    let others =
        "/* { 1, */ #include \"m.h\"\n// it's\nconst char *labels[] = {\"ye}s\", \"no\"};\nint t[] = {1, 300};";
    for (file, source) in [
        ("piped", spelt(|byte| format!("0X{byte:02X}"), ",\r\n")),
        ("m.cc", format!("\u{feff}{others}\nalignas(0x10) const unsigned char m[] ALIGNED = {{{hex},}};\nint n = 9;")),
        (
            "m.h",
            format!("static const int8_t m[N] = {{{}}};", spelt(|byte| byte.cast_signed().to_string(), ", // {\n")),
        ),
        ("m.cpp", format!("const char m[] =\n\"{}\";", spelt(|byte| format!("\\x{byte:02x}"), "\"\n\""))),
        ("m.c", format!("const char m[] = \"{}\";", spelt(|byte| format!("\\{byte:o}"), ""))),
    ] {
        workspace.write(file, source);
        assert!(build(file) == expected, "{file}");
    }

    let (start, rest) = hex.split_at(hex.match_indices(", ").nth(20).unwrap().0);
    for (source, phrase) in [
        (format!("char a[] = {{{hex}}}, b[] = {{{hex}}};"), "`a` and `b` each hold a model"),
        (format!("char a[] = {{{start},\n0x100{rest}}};"), "line 2: this C array holds `0x100`"),
        (format!("char a[] = {{{start}\n#if BIG\n{rest}\n#endif\n}};"), "line 2: this C array holds `#if BIG`"),
        (format!("char a[] = {{{start} 0x00{rest}}};"), "holds `0x00`"),
        (format!("char a[] = {{{start}"), "cut short"),
        ("#pragma once\nextern const unsigned char a[];".to_owned(), "Give the source file"),
    ] {
        workspace.write("m.h", source);
        fails(&mut workspace.tinsmith("inspect m.h"), 1, &["m.h: ", phrase]);
    }
}

#[test]
fn a_pointer_is_recognised_in_place_of_samples_or_weights() {
    let workspace = Workspace::new();
    workspace.write("seven.npy", POINTER);
    fails(&mut workspace.tinsmith("run digits.tflite --input seven.npy"), 1, &["seven.npy", "git lfs pull"]);
    workspace.write("model.onnx", read("tests/fixtures/onnx/external_data/model.onnx"));
    workspace.write("weights.bin", POINTER);
    fails(&mut workspace.tinsmith("build model.onnx --target host"), 1, &["weights.bin", "git lfs pull"]);
}
