//! `--calibrate` and the flags around it: the libraries that they give, the files that they take, and their messages.

use std::io::{Cursor, Write};

use tinsmith::{Io, Model, Options, Precision, QuantizeOptions, Quantizer, Samples, internal};
use tinsmith_graph::Element;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::{Workspace, check, fails, json, npy, succeeds};

const BUILD: &str = "build net.mlir --target cortex-m4f";
const SHAPE: [usize; 3] = [20, 4, 3];

/// Gives numbers that are spread evenly from -1 to 1, in no order.
fn numbers(count: usize, seed: usize) -> Vec<f32> {
    (seed..seed + count).map(|at| (at * at * 7919 % 2001) as f32 / 1000.0 - 1.0).collect()
}

/// Two dense layers around a `tanh`, on lines 5 to 7, and then a division, which has no integer form.
fn model(seed: usize) -> String {
    let matrix = |rows: usize, columns: usize| {
        let elements = numbers(rows * columns, seed);
        format!(
            "stablehlo.constant dense<{:?}> : tensor<{rows}x{columns}xf32>",
            Vec::from_iter(elements.chunks(columns))
        )
    };
    let (first, second) = (matrix(12, 8), matrix(8, 4));
    format!(
        "module {{ func.func public @main(%x: tensor<1x4x3xf32>) -> (tensor<1x4xf32>, tensor<1x4xf32>) {{
           %a = {first}
           %b = {second}
           %0 = stablehlo.reshape %x : (tensor<1x4x3xf32>) -> tensor<1x12xf32>
           %1 = stablehlo.dot_general %0, %a, contracting_dims = [1] x [0] : (tensor<1x12xf32>, tensor<12x8xf32>) -> tensor<1x8xf32>
           %2 = stablehlo.tanh %1 : tensor<1x8xf32>
           %3 = stablehlo.dot_general %2, %b, contracting_dims = [1] x [0] : (tensor<1x8xf32>, tensor<8x4xf32>) -> tensor<1x4xf32>
           %4 = stablehlo.exponential %3 : tensor<1x4xf32>
           %r = stablehlo.reverse %4, dims = [1] : tensor<1x4xf32>
           %5 = stablehlo.divide %3, %r : tensor<1x4xf32>
           return %3, %5 : tensor<1x4xf32>, tensor<1x4xf32>
         }} }}"
    )
}

fn samples() -> Vec<f32> {
    numbers(SHAPE.iter().product(), 500)
}

fn floats(shape: &[usize], values: &[f32]) -> Vec<u8> {
    npy("<f4", false, shape, &Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())))
}

fn npz(method: CompressionMethod, arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (key, bytes) in arrays {
        archive.start_file(format!("{key}.npy"), SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("net.mlir", model(1));
    workspace.write("x.npy", floats(&SHAPE, &samples()));
    workspace
}

#[test]
fn quantized_models_stay_close_to_the_float_one() {
    let workspace = workspace();
    let outputs = |flags: &str| -> Vec<f64> {
        let run = json(&mut workspace.tinsmith(&format!("run net.mlir --input x.npy {flags}")));
        let reals =
            run["samples"].as_array().unwrap().iter().flat_map(|sample| sample["outputs"][0]["real"].as_array());
        reals.flatten().map(|real| real.as_f64().unwrap()).collect()
    };
    let exact = outputs("");
    for (flags, tolerance) in [
        ("--precision int8", 0.1),
        ("--io input0=uint8 --io output0=int8", 0.1),
        ("--io input0=int16 --io output0=uint8", 0.1),
        ("--precision int16x8", 0.04),
    ] {
        let found = outputs(&format!("--calibrate x.npy {flags}"));
        let error = exact.iter().zip(&found).map(|(exact, found)| (exact - found).abs()).fold(0.0, f64::max);
        assert!(found.len() == 80 && 0.0 < error && error < tolerance, "{flags}: {error}");
    }
}

#[test]
fn the_library_quantizes_and_boards_agree_with_the_interpreter() {
    let float = Model::read(workspace().path("net.mlir")).unwrap();
    let bytes = Vec::from_iter(samples().into_iter().flat_map(f32::to_le_bytes));
    let quantizer = Quantizer::new(&float).unwrap();
    let ranges = quantizer.calibrate(&Samples::new(&float, bytes.chunks(48)).unwrap()).unwrap();
    for (precision, io, element) in
        [(Precision::Int8, Io::Int8, Element::I8), (Precision::Int16x8, Io::Int16, Element::I16)]
    {
        let mut options = QuantizeOptions::default();
        (options.precision, options.io) = (precision, io);
        let model = quantizer.quantize(&ranges, &options).unwrap().model;
        let graph = internal::graph(&model);
        assert!(graph.body.inputs.iter().chain(&graph.body.outputs).all(|&id| graph[id].ty.element == element));
        check(graph, "mps2-an386", &Options::default());
    }
    assert!(Samples::new(&float, bytes.chunks(47)).unwrap_err().to_string().contains("47 bytes"));
}

#[test]
fn the_summary_ranks_the_layers_and_names_those_in_float() {
    let workspace = workspace();
    let text = succeeds(&mut workspace.tinsmith(&format!("{BUILD} --calibrate x.npy --precision int8 --keep-float 6")));
    for phrase in
        ["int8 on 20 samples", "tanh) stays in float: as asked", "divide) stays in float: it has no", " dB  line 5,"]
    {
        assert!(text.contains(phrase), "{text}");
    }
    let report = json(&mut workspace.tinsmith(&format!("{BUILD} --calibrate x.npy --precision int8")));
    let layers = report["bundles"][0]["quantized"]["layers"].as_array().unwrap();
    let ratios = Vec::from_iter(layers.iter().map(|layer| layer["snr_db"].as_f64().unwrap()));
    assert!(ratios.len() == 4 && ratios.is_sorted() && ratios[0] > 25.0, "{ratios:?}");
}

#[test]
fn saved_ranges_give_the_same_bytes_without_the_samples() {
    let workspace = workspace();
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} --calibrate x.npy --save-ranges r.toml -o first")));
    let ranges = workspace.text("r.toml");
    workspace.write("r.toml", format!("\u{feff}{}", ranges.replace('\n', "\r\n")));
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} --ranges r.toml -o second")));
    assert!(workspace.bundle("first") == workspace.bundle("second"));
    let options = &workspace.text("first/net.json").parse::<serde_json::Value>().unwrap()["options"];
    assert!(
        options["ranges"] == crate::audit::sha256(ranges.as_bytes()) && options["precision"] == "auto",
        "{options}"
    );
    assert!(workspace.text("first/net.d").contains("x.npy") && workspace.text("second/net.d").contains("r.toml"));

    for (from, to, phrase) in [
        ("format = 2", "format = 3\nnew = 1", "found format 3"),
        ("weights = \"", "weights = \"0", "other weights"),
        ("\"input 0\"", "\"input 1\"", "no range for input 0"),
        ("range = [-", "range = [10", "line 5"),
        ("output-snr = [[0,", "output-snr = [[2,", "the ratios of the outputs are not for this model"),
        ("extremes", "extreme", "unknown field `extreme`"),
        ("precision = \"", "precision = \"b", "expected one of int4, int8"),
        ("precision = \"float\"\nsnr", "precision = \"float\"\nweights = \"x\"\nsnr", "must be hexadecimal"),
    ] {
        workspace.write("r.toml", ranges.replacen(from, to, 1));
        fails(&mut workspace.tinsmith(&format!("{BUILD} --ranges r.toml")), 1, &["r.toml", phrase]);
    }
}

#[test]
fn edited_ranges_vouch_for_no_ratio_and_lend_no_weights_to_another_model() {
    let workspace = workspace();
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} --calibrate x.npy --precision int8 --save-ranges r.toml")));
    let saved = workspace.text("r.toml");
    let has_ratios = |ranges: &str, folder: &str| {
        workspace.write("r.toml", ranges);
        let report = json(&mut workspace.tinsmith(&format!("{BUILD} --ranges r.toml -o {folder}")));
        ["outputs", "layers"].map(|key| !report["bundles"][0]["quantized"][key].as_array().unwrap().is_empty())
    };
    assert_eq!(has_ratios(&saved.replace('\n', "\r\n"), "saved"), [true; 2]);
    assert_eq!(has_ratios(&saved.replacen("range = [-", "range = [-9", 1), "edited"), [false; 2]);

    let (bare, int8) = (saved.replacen("weights = ", "# ", 1), "dot_general)\"\nprecision = \"int8\"\n");
    let others = format!("{int8}scales = {:?}\nweights = \"{}\"\n", [1.0; 8], "01".repeat(96));
    assert!(bare.contains(int8), "{bare}");
    assert_eq!(has_ratios(&bare.replacen(int8, &others, 1), "others"), [false; 2]);
    assert!(workspace.bundle_but_options("others") == workspace.bundle_but_options("saved"));

    workspace.write("r.toml", bare.replacen(int8, &others.replace("int8", "int4"), 1));
    fails(
        &mut workspace.tinsmith(&format!("{BUILD} --ranges r.toml")),
        1,
        &["the weights of line 5", "calibrate again"],
    );
}

#[test]
fn what_cannot_reach_the_target_is_refused_and_saves_nothing() {
    let workspace = workspace();
    for (flags, phrases) in [
        ("--precision int8", ["output ", "and the limit is 70 dB", "  line 5,", "use --precision auto,"]),
        (
            "--io output0=int8",
            ["output 0 ", "and the limit is 70 dB", "output 0 in int8 alone gives", "use --io output0=int16,"],
        ),
    ] {
        let build = format!("{BUILD} --calibrate x.npy --save-ranges r.toml --min-snr 70 {flags}");
        fails(&mut workspace.tinsmith(&build), 1, &phrases);
        assert!(!workspace.path("r.toml").exists());
    }
    let report = json(&mut workspace.tinsmith(&format!("{BUILD} --calibrate x.npy --min-snr 70")));
    let quantized = &report["bundles"][0]["quantized"];
    assert!(quantized["precision"] == "auto" && quantized["min_snr_db"] == 70.0, "{quantized}");
    assert!(
        quantized["float_layers"][0]["reason"].as_str().unwrap().starts_with("in int8 it alone gives"),
        "{quantized}"
    );
}

#[test]
fn verify_checks_the_ratio_against_the_float_model_and_warns_of_stray_inputs() {
    let workspace = workspace();
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} --calibrate x.npy --precision int8 --save-ranges r.toml")));
    let verify = "verify net.mlir --ranges r.toml --board mps2-an386 --input";
    let verdict = json(&mut workspace.tinsmith(&format!("{verify} x.npy")));
    let found = &verdict["float_model"];
    assert!(found["outputs"][0]["snr_db"].as_f64() > Some(25.0) && found["minimum_db"] == 7.0, "{found}");

    workspace.write("loud.npy", floats(&SHAPE, &Vec::from_iter(samples().iter().map(|x| 3.0 + 4.0 * x))));
    let stray = "is far outside its calibrated range";
    let output = workspace.tinsmith(&format!("{verify} loud.npy")).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let phrases = [stray, "float model   output 0 has a", "FAILED", "against the float model, which is below 7 dB"];
    assert!(output.status.code() == Some(1) && phrases.iter().all(|phrase| printed.contains(phrase)), "{printed}");
    let warnings = |file: &str| {
        json(&mut workspace.tinsmith(&format!("run net.mlir --ranges r.toml --input {file}")))["warnings"].to_string()
    };
    assert!(warnings("loud.npy").contains(stray) && warnings("x.npy") == "[]");
}

#[test]
fn the_search_weighs_the_targets_own_costs() {
    let workspace = workspace();
    let floats = |target: &str| {
        let report = json(&mut workspace.tinsmith(&format!("build net.mlir --target {target} --calibrate x.npy")));
        report["bundles"][0]["quantized"]["float_layers"].to_string()
    };
    // Such small products are not worth their conversions beside float vectors, but are where there is no FPU.
    assert!(floats("cortex-m55").contains("dot_general") && !floats("cortex-m0plus").contains("dot_general"));
}

#[test]
fn a_project_saves_one_set_of_choices_for_all_its_targets() {
    let workspace = workspace();
    let project = "targets = ['cortex-m0plus', 'cortex-m55']\n[models.net]\npath = 'net.mlir'\ncalibrate = 'x.npy'";
    workspace.write("tinsmith.toml", project);
    succeeds(&mut workspace.tinsmith("build --save-ranges r.toml -o first"));
    succeeds(&mut workspace.tinsmith("build --ranges r.toml -o second"));
    for target in ["cortex-m0plus", "cortex-m55"] {
        let [first, second] = ["first", "second"].map(|folder| workspace.text(&format!("{folder}/{target}/net.h")));
        assert_eq!(first, second);
    }
}

#[test]
fn a_project_that_saves_ranges_is_verified_with_the_choices_that_it_builds() {
    let workspace = workspace();
    let project = "targets = ['cortex-m0plus', 'cortex-m55']\n[models.net]\npath = 'net.mlir'\ncalibrate = 'x.npy'";
    let has_float_products = |line: &str| {
        workspace.write("tinsmith.toml", format!("{project}\n{line}"));
        let output = workspace.tinsmith("verify net --board mps3-an547").output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{printed}");
        !printed.contains("quantized to int8")
    };
    assert_eq!(["", "save-ranges = 'r.toml'"].map(has_float_products), [true, false]);
}

#[test]
fn samples_come_as_users_save_them() {
    let workspace = workspace();
    let ranges = |file: &[u8]| {
        workspace.write("saved", file);
        succeeds(&mut workspace.tinsmith("build net.mlir --target host --calibrate saved --save-ranges r.toml"));
        workspace.text("r.toml")
    };
    let (samples, plain) = (samples(), floats(&SHAPE, &samples()));
    let by_columns = (0..samples.len()).map(|at| f64::from(samples[at % 20 * 12 + at / 20 % 4 * 3 + at / 80]));
    let expected = ranges(&plain);
    for file in [
        floats(&[20, 1, 4, 3], &samples),
        npy("<f8", true, &SHAPE, &Vec::from_iter(by_columns.flat_map(f64::to_le_bytes))),
        npz(CompressionMethod::Stored, &[("arr_0", &plain)]),
        npz(CompressionMethod::Deflated, &[("labels", &floats(&[20], &samples[..20])), ("images", &plain)]),
    ] {
        assert_eq!(ranges(&file), expected);
    }
}

#[test]
fn a_loop_that_never_ends_on_a_sample_is_refused() {
    let workspace = Workspace::new();
    let counting = "func.func @main(%step: tensor<f32>) -> tensor<f32> {
          %end = stablehlo.constant dense<10.0> : tensor<f32>
          %0 = stablehlo.while(%sum = %step) : tensor<f32> cond {
            %1 = stablehlo.compare LT, %sum, %end, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
            stablehlo.return %1 : tensor<i1>
          } do {
            %1 = stablehlo.add %sum, %step : tensor<f32>
            stablehlo.return %1 : tensor<f32>
          }
          %2 = stablehlo.tanh %0 : tensor<f32>
          return %2 : tensor<f32>
        }";
    workspace.write("net.mlir", counting);
    let mut build = workspace.tinsmith(&format!("{BUILD} --calibrate steps.npy"));
    workspace.write("steps.npy", floats(&[8], &[1.0, 0.5, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]));
    succeeds(&mut build);
    workspace.write("steps.npy", floats(&[8], &[1.0, 0.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]));
    fails(&mut build, 1, &["net.mlir: on sample 1: a loop had not ended"]);
}

#[test]
fn mistakes_are_named() {
    let (workspace, mut samples) = (workspace(), samples());
    let plain = floats(&SHAPE, &samples);
    samples[29] = f32::NAN;
    for (file, phrase) in [
        (floats(&[20, 3, 4], &samples), "takes [1, 4, 3], or [N, 4, 3] for N samples"),
        (floats(&SHAPE, &samples), "element 5 of sample 2 is NaN"),
        (floats(&[0, 4, 3], &[]), "no samples"),
        (npz(CompressionMethod::Stored, &[("train", &plain), ("test", &plain)]), "[\"train\", \"test\"]"),
        (npz(CompressionMethod::Deflated, &[("x", &plain)])[..300].to_vec(), "not a whole .npz"),
    ] {
        workspace.write("bad", file);
        fails(&mut workspace.tinsmith(&format!("{BUILD} --calibrate bad")), 1, &["bad: ", phrase]);
    }
    workspace.write("same.npy", floats(&SHAPE, &[0.5; 240]));
    for (flags, status, phrase) in [
        ("--calibrate x.npy --calibrate x.npy", 1, "float32 [1, 4, 3]); found 2"),
        ("--calibrate x.npy --keep-float 99", 1, "\"99\" is no float layer"),
        ("--calibrate x.npy --save-ranges x.npy", 1, "will not replace"),
        ("--io int8", 1, "needs --calibrate"),
        ("--min-snr 30", 1, "needs --calibrate"),
        ("--calibrate same.npy", 1, "the 20 samples in same.npy are all the same"),
        ("--calibrate x.npy --io y=int8", 1, "\"y\" is no float32 input or output"),
        ("--calibrate x.npy --weight-bits 4 --precision int16x8", 1, "needs int8 activations"),
        ("--calibrate x.npy --io input0=int7", 2, "expected one of float32, int8, uint8, int16"),
        ("--calibrate x.npy --weight-bits 3", 2, "expected 4 or 8"),
        ("--calibrate x.npy --min-snr nan", 2, "expected a number of decibels"),
        ("--calibrate x.npy --ranges r.toml", 2, "cannot be used with"),
    ] {
        fails(&mut workspace.tinsmith(&format!("{BUILD} {flags}")), status, &[phrase]);
    }
    fails(&mut workspace.tinsmith("build digits.tflite --target host --calibrate seven.npy"), 1, &["no float layer"]);
}

#[test]
fn a_project_builds_again_when_its_samples_or_settings_change() {
    let workspace = workspace();
    workspace.write(
        "tinsmith.toml",
        "target = \"cortex-m4f\"\n[models.net]\npath = \"net.mlir\"\ncalibrate = \"x.npy\"\nkeep-float = [6]\nmin-snr = 12.5",
    );
    let is_kept =
        |flags: &str| json(&mut workspace.tinsmith(&format!("build {flags}")))["bundles"][0]["up_to_date"] == true;
    assert_eq!([is_kept("--save-ranges r.toml"), is_kept("")], [false, true]);
    workspace.write("x.npy", floats(&[10, 4, 3], &samples()[..120]));
    assert_eq!(
        [is_kept(""), is_kept("--io int8"), is_kept("--ranges r.toml"), is_kept("--ranges r.toml")],
        [false, false, false, true]
    );
    workspace.write("net.mlir", model(2));
    fails(&mut workspace.tinsmith("build --ranges r.toml"), 1, &["other weights", "calibrate again"]);
}
