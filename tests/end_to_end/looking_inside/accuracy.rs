//! `verify --labels`, on each way that a classifier gives its answer.

use std::process::Command;

use serde_json::{Value, json};

use super::{finds_fault, floats, integers, json, with_module, writer};
use crate::support::{Workspace, fails, npy, succeeds};

fn verify(workspace: &Workspace, labels: Vec<u8>, flags: &str) -> Command {
    let model = if workspace.path("model.mlir").exists() { "model.mlir" } else { "model.tflite" };
    workspace.write("labels.npy", labels);
    workspace.tinsmith(&format!("verify {model} --board host --input x.npy --labels labels.npy {flags}"))
}

fn accuracy(workspace: &Workspace, labels: Vec<u8>, flags: &str, keys: &[&str]) -> Value {
    let verdict = json(&mut verify(workspace, labels, flags));
    keys.iter().map(|key| verdict["accuracy"][key].clone()).collect()
}

#[test]
fn labelled_samples_start_from_a_reset_unless_they_are_a_sequence() {
    let body = "%0 = stablehlo.add %arg0, %arg1 : tensor<2xf32>\n%1 = stablehlo.abs %0 : tensor<2xf32>";
    let workspace = with_module(&["2xf32", "2xf32"], body, &[("%0", "2xf32"), ("%1", "2xf32")]);
    let inputs = [9.0, 0.0, 0.0, 1.0, 0.0, 1.0];
    workspace.write("x.npy", floats(&[3, 2], &inputs));
    let labels = || integers(&[3], &[0, 1, 1]);
    assert_eq!(accuracy(&workspace, labels(), "--carry 1=1 --expect x.npy", &["correct"]), json!([3]));
    assert_eq!(accuracy(&workspace, labels(), "--carry 1=1 --sequence", &["correct"]), json!([1]));

    workspace.write("sums.npy", floats(&[3, 2], &[9.0, 0.0, 9.0, 1.0, 9.0, 2.0]));
    finds_fault(&mut verify(&workspace, labels(), "--carry 1=1 --expect sums.npy"), "--sequence carries it over");
    let unlabelled = "verify model.mlir --board mps2-an386 --carry 1=1 --input x.npy";
    assert_eq!(json(&mut workspace.tinsmith(&format!("{unlabelled} --expect sums.npy")))["sequence"], true);
    succeeds(&mut workspace.tinsmith(&format!("{unlabelled} --expect x.npy --sequence=false")));
}

/// `%logit` is the input's first element less its second.
const BINARY: &str = "%w = stablehlo.constant dense<[[1.0], [-1.0]]> : tensor<2x1xf32>
    %zero = stablehlo.constant dense<0.0> : tensor<1x1xf32>
    %logit = stablehlo.dot_general %arg0, %w, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x1xf32>) -> tensor<1x1xf32>
    %probability = stablehlo.logistic %logit : tensor<1x1xf32>
    %truth = stablehlo.compare GT, %logit, %zero, FLOAT : (tensor<1x1xf32>, tensor<1x1xf32>) -> tensor<1x1xi1>";

fn binary(outputs: &[(&str, &str)]) -> Workspace {
    let workspace = with_module(&["1x2xf32"], BINARY, outputs);
    workspace.write("x.npy", floats(&[4, 2], &[0.2, 0.0, 0.0, 0.2, 3.0, 0.0, 0.0, 3.0]));
    workspace
}

#[test]
fn one_number_is_a_logit_a_probability_or_the_class() {
    let (keys, labels) = (["correct", "reading", "threshold"], || integers(&[4], &[1, 0, 1, 0]));
    let logit = binary(&[("%logit", "1x1xf32")]);
    assert_eq!(accuracy(&logit, labels(), "", &keys), json!([4, "logit", 0.0]));
    assert_eq!(accuracy(&logit, labels(), "--threshold -1", &keys), json!([3, "score", -1.0]));
    let probability = binary(&[("%probability", "1x1xf32")]);
    assert_eq!(accuracy(&probability, labels(), "", &keys), json!([4, "probability", 0.5]));
    assert_eq!(
        accuracy(&binary(&[("%truth", "1x1xi1")]), integers(&[4], &[1, -1, 1, -1]), "", &keys),
        json!([4, "class", null])
    );
    fails(&mut verify(&logit, integers(&[4], &[1, 2, 1, 2]), ""), 1, &["label 1 is 2", "0 to 1"]);

    // These logits could pass for probabilities.
    logit.write("x.npy", floats(&[2, 2], &[0.2, 0.0, 0.3, 0.0]));
    fails(&mut verify(&logit, integers(&[2], &[1, 1]), ""), 1, &["logits or probabilities", "--threshold"]);
    assert_eq!(accuracy(&logit, integers(&[2], &[1, 1]), "--threshold 0", &["correct"]), json!([2]));
    // A linear layer may also average probabilities, some of which are 0.
    logit.write("x.npy", floats(&[3, 2], &[0.0, 0.0, 0.25, 0.0, 0.75, 0.0]));
    assert_eq!(accuracy(&logit, integers(&[3], &[0, 0, 1]), "", &keys), json!([3, "probability", 0.5]));
}

fn magnitudes(ty: &str) -> Workspace {
    with_module(&[ty], &format!("%0 = stablehlo.abs %arg0 : tensor<{ty}>"), &[("%0", ty)])
}

#[test]
fn a_score_on_one_side_of_zero_is_no_logit() {
    let workspace = magnitudes("1xf32");
    workspace.write("x.npy", floats(&[2, 1], &[12.5, 80.5]));
    fails(&mut verify(&workspace, integers(&[2], &[0, 1]), ""), 1, &["one side of 0", "--threshold"]);
    workspace.write("x.npy", floats(&[3, 1], &[0.0, 1.0, 2.0]));
    assert_eq!(accuracy(&workspace, integers(&[3], &[0, 1, 1]), "", &["correct", "reading"]), json!([2, "class"]));
}

#[test]
fn classes_may_come_before_a_time_axis_or_as_a_ranking() {
    let workspace = magnitudes("1x2x3xf32");
    workspace.write("x.npy", floats(&[1, 2, 3], &[5.0, 1.0, 1.0, 2.0, 3.0, 4.0]));
    assert_eq!(accuracy(&workspace, integers(&[1, 3], &[0, 1, 1]), "", &["correct"]), json!([3]));
    let square = magnitudes("1x2x2xf32");
    square.write("x.npy", floats(&[1, 2, 2], &[0.9, 0.6, 0.1, 0.4]));
    assert_eq!(accuracy(&square, integers(&[1, 2], &[0, 0]), "", &["correct"]), json!([2]));
    let ranking = magnitudes("1x3xi32");
    ranking.write("x.npy", integers(&[2, 3], &[1, 0, 2, 2, 0, 1]));
    assert_eq!(accuracy(&ranking, integers(&[2], &[1, 2]), "", &["correct", "reading"]), json!([2, "class"]));
}

#[test]
fn a_large_element_does_not_excuse_a_small_one() {
    let workspace = with_module(&["2xf32"], "%0 = stablehlo.add %arg0, %arg0 : tensor<2xf32>", &[("%0", "2xf32")]);
    workspace.write("x.npy", floats(&[2], &[2500.0, 0.25]));
    workspace.write("y.npy", floats(&[2], &[5000.0, 0.1]));
    finds_fault(
        &mut workspace.tinsmith("verify model.mlir --board host --input x.npy --expect y.npy"),
        "differs from --expect",
    );
}

#[test]
fn a_quantized_score_is_read_as_a_real_number() {
    const LOGISTIC: i32 = 14;
    let quantized = |scale, zero_point| writer::Tensor { scales: vec![scale], zero_point, ..writer::int8(&[1, 1]) };
    let workspace = Workspace::new();
    workspace.write("x.npy", floats(&[4, 1], &[0.2, -0.2, 3.0, -3.0]));
    for (code, output, reading) in
        [(writer::RESHAPE, quantized(0.1, 20), "logit"), (LOGISTIC, quantized(1.0 / 256.0, -128), "probability")]
    {
        workspace.write("model.tflite", writer::model(&[quantized(0.1, 20), output], &[writer::node(code, &[0], 1)]));
        assert_eq!(
            accuracy(&workspace, integers(&[4], &[1, 0, 1, 0]), "", &["correct", "reading"]),
            json!([4, reading])
        );
    }
}

#[test]
fn labels_come_in_many_forms() {
    let workspace = binary(&[("%logit", "1x1xf32")]);
    for labels in [
        floats(&[4, 1], &[1.0, 0.0, 1.0, 1.0]),
        npy("|b1", false, &[4], &[1, 0, 1, 1]),
        integers(&[4], &[1, -1, 1, 1]),
        integers(&[4, 2], &[0, 1, 1, 0, 0, 1, 0, 1]),
    ] {
        assert_eq!(accuracy(&workspace, labels, "", &["correct", "total"]), json!([3, 4]));
    }
    fails(&mut verify(&workspace, floats(&[4], &[1.0, 0.5, 1.0, 0.0]), ""), 1, &["label 1 is 0.5"]);
    fails(&mut verify(&workspace, integers(&[4, 2], &[0, 1, 1, 1, 0, 1, 0, 1]), ""), 1, &["row 1 is not one-hot"]);
}

#[test]
fn a_batch_has_a_label_for_each_row_and_a_nan_is_wrong() {
    let workspace = with_module(&["2x3xf32"], "%0 = stablehlo.abs %arg0 : tensor<2x3xf32>", &[("%0", "2x3xf32")]);
    workspace.write("x.npy", floats(&[2, 2, 3], &[0.0, 0.0, 1.0, 0.0, 1.0, 1.0, f32::NAN, 0.0, 0.0, 1.0, 0.0, 0.0]));
    for shape in [&[4][..], &[2, 2]] {
        let found =
            accuracy(&workspace, integers(shape, &[2, 1, 0, 0]), "", &["correct", "total", "ties", "unanswered"]);
        assert_eq!(found, json!([3, 4, 1, 1]));
    }
    fails(&mut verify(&workspace, integers(&[2], &[0, 1]), ""), 1, &["each of 2 rows in each of 2 samples"]);
}

#[test]
fn the_output_that_fits_the_labels_is_scored() {
    let body = "%class = stablehlo.slice %arg0 [0:1] : (tensor<9xf32>) -> tensor<1xf32>
        %integer = stablehlo.convert %class : (tensor<1xf32>) -> tensor<1xi32>
        %a = stablehlo.slice %arg0 [1:4] : (tensor<9xf32>) -> tensor<3xf32>
        %b = stablehlo.slice %arg0 [4:7] : (tensor<9xf32>) -> tensor<3xf32>";
    let labels = || integers(&[2], &[2, 0]);
    let with_outputs = |outputs: &[(&str, &str)]| {
        let workspace = with_module(&["9xf32"], body, outputs);
        let rows = [[2_u8, 0, 0, 1, 1, 0, 0, 0, 0], [0, 1, 0, 0, 1, 0, 0, 0, 0]];
        workspace.write("x.npy", floats(&[2, 9], &Vec::from_iter(rows.concat().into_iter().map(f32::from))));
        workspace
    };
    let keys = ["correct", "output", "reading"];
    for (outputs, expected) in [
        (&[("%arg0", "9xf32"), ("%a", "3xf32")][..], json!([2, 1, "largest_score"])),
        (&[("%a", "3xf32"), ("%integer", "1xi32")], json!([2, 1, "class"])),
        (&[("%class", "1xf32")], json!([2, 0, "class"])),
    ] {
        assert_eq!(accuracy(&with_outputs(outputs), labels(), "", &keys), expected);
    }
    let two_heads = with_outputs(&[("%a", "3xf32"), ("%b", "3xf32")]);
    fails(&mut verify(&two_heads, labels(), ""), 1, &["answer differently", "--labels-output"]);
    assert_eq!(accuracy(&two_heads, labels(), "--labels-output 1", &keys), json!([1, 1, "largest_score"]));
}
