//! `tinsmith run`: what it prints, the files that it takes, and its messages.

use std::fs;

use tinsmith::{Model, internal};
use tinsmith_graph::{Element, TensorType};
use tinsmith_testkit::recorded::folders;

use crate::support::{Workspace, fails, npy, succeeds};

/// A fixture from one int8 image to one int8 output, as `model.tflite` in a workspace.
struct Case {
    workspace: Workspace,
    input: TensorType,
    /// The input bytes of all the samples.
    inputs: Vec<u8>,
    /// The expected outputs, as the command prints them.
    expected: Vec<String>,
}

impl Case {
    fn new() -> Self {
        let case = folders().into_iter().find_map(|folder| {
            let model = Model::read(folder.join("model.tflite")).unwrap();
            let graph = internal::graph(&model);
            let (&[input], &[output]) = (&graph.body.inputs[..], &graph.body.outputs[..]) else { return None };
            let (input, output) = (graph[input].ty.clone(), &graph[output].ty);
            let is_image = matches!(input.shape[..], [1, (2..), (2..), _]);
            (is_image && [input.element, output.element] == [Element::I8; 2]).then(|| {
                let workspace = Workspace::new();
                fs::copy(folder.join("model.tflite"), workspace.path("model.tflite")).unwrap();
                let expected = fs::read(folder.join("expected.bin")).unwrap();
                let expected: Vec<_> = expected.into_iter().map(u8::cast_signed).collect();
                let expected = expected.chunks(output.bytes()).map(|sample| format!("{sample:?}")).collect();
                Self { workspace, input, inputs: fs::read(folder.join("inputs.bin")).unwrap(), expected }
            })
        });
        case.unwrap()
    }

    fn command(&self, file: &[u8]) -> std::process::Command {
        self.workspace.write("x.npy", file);
        self.workspace.tinsmith("run model.tflite --board host --input x.npy")
    }

    fn outputs(&self, file: &[u8]) -> Vec<String> {
        let printed = succeeds(&mut self.command(file));
        printed
            .lines()
            .filter_map(|line| line.trim().strip_prefix("stored"))
            .map(|list| list.trim().to_owned())
            .collect()
    }
}

#[test]
fn the_example_reads_a_seven() {
    let workspace = Workspace::new();
    for board in ["mps2-an386", "mps3-an547", "virt-rv32imc"] {
        let printed =
            succeeds(&mut workspace.tinsmith(&format!("run digits.tflite --board {board} --input seven.npy")));
        for phrase in ["RAM", "flash", "instructions, counted on QEMU", "largest  at index 7"] {
            assert!(printed.contains(phrase), "{printed}");
        }
    }
}

#[test]
fn samples_are_taken_as_users_save_them() {
    let case = Case::new();
    let (size, count, shape) = (case.input.bytes(), case.expected.len(), &case.input.shape[..]);
    assert!(count > 1);
    let last = &case.inputs[(count - 1) * size..];
    for shape in [shape, &shape[1..], &[size]] {
        assert_eq!(case.outputs(&npy("|i1", false, shape, last)), case.expected[count - 1..], "{shape:?}");
    }

    let stacked = [&[count], &shape[1..]].concat();
    assert_eq!(case.outputs(&npy("|i1", false, &stacked, &case.inputs)), case.expected);

    let mut fortran_order: Vec<usize> = (0..case.inputs.len()).collect();
    fortran_order.sort_by_key(|at| (at % shape[3], at / shape[3] % shape[2], at % size, at / size));
    let transposed: Vec<u8> = fortran_order.into_iter().map(|at| case.inputs[at]).collect();
    assert_eq!(case.outputs(&npy("|i1", true, &stacked, &transposed)), case.expected);

    let real =
        |&byte: &u8| (i32::from(byte.cast_signed()) - case.input.zero_point()) as f32 * case.input.scale().unwrap();
    let singles: Vec<u8> = case.inputs.iter().map(real).flat_map(f32::to_le_bytes).collect();
    let doubles: Vec<u8> = case.inputs.iter().map(real).map(f64::from).flat_map(f64::to_be_bytes).collect();
    assert_eq!(case.outputs(&npy("<f4", false, &stacked, &singles)), case.expected);
    assert_eq!(case.outputs(&npy(">f8", false, &stacked, &doubles)), case.expected);
}

#[test]
fn unsuitable_samples_are_refused() {
    let case = Case::new();
    let (size, shape) = (case.input.bytes(), &case.input.shape[..]);
    let zeros = vec![0; 8 * size];
    for (file, phrase) in [
        (npy("|i1", false, &[size + 1], &zeros), &format!("the model's input takes {shape:?}")[..]),
        (npy("|i1", false, &[0, size], &[]), "no samples"),
        (npy("|i1", false, shape, &zeros[..size - 1]), "cut short"),
        (npy("|i1", false, &[1 << 40, size], &zeros), "cut short"),
        (npy("|u1", false, shape, &zeros), "uint8, but the model's input is quantized int8"),
        (npy("<U1", false, shape, &zeros), "save integers or floats"),
        (npy("|O", false, shape, &zeros), "save integers or floats"),
        (npy("<f4", false, shape, &f32::NAN.to_le_bytes().repeat(size)), "NaN"),
        (b"PK\x03\x04".to_vec(), ".npz"),
        (b"1, 2, 3\n".to_vec(), "not a .npy file"),
        (Vec::new(), "not a .npy file"),
    ] {
        fails(&mut case.command(&file), 1, &["x.npy", phrase]);
    }
    fails(&mut case.workspace.tinsmith("run model.tflite --board host"), 1, &["--input", "int8"]);
    fails(&mut case.workspace.tinsmith("run model.tflite --board host --input y.npy"), 1, &["y.npy", "No such file"]);
    fails(&mut case.workspace.tinsmith("run model.tflite --board uno --input x.npy"), 1, &["`uno`", "mps2-an386"]);
}
