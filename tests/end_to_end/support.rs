//! Ways to compile, run and compare that the tests share.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tinsmith::{Bundle, Model, Optimize, Options, Target, internal};
use tinsmith_board::{Board, Outcome, RunOptions};
use tinsmith_graph::{Graph, Tensor};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::recorded::{Recording, mismatch};

pub const GOALS: [Optimize; 3] = [Optimize::Speed, Optimize::Ram, Optimize::Flash];

/// Three samples show that state carries over, and that a run can start on the arena that another left.
const SAMPLES: u64 = 3;

pub fn options(optimize: Optimize) -> Options {
    let mut options = Options::default();
    options.optimize = optimize;
    options
}

/// A build that passed, with what each sample cost.
pub struct Checked {
    pub bundle: Bundle,
    pub outcomes: Vec<Outcome>,
}

/// Compiles a graph for a board (`host` is one), runs it on seeded inputs, and compares the outputs with the interpreter
/// on the graph as given: integers exactly, and floats closely.
/// The guards must hold, and the stack must stay within the header's bound.
#[track_caller]
pub fn check(graph: &Graph, board: &str, options: &Options) -> Checked {
    check_with(graph, board, options, &RunOptions::default())
}

/// As [`check`], with more arguments for QEMU.
#[track_caller]
pub fn check_with(graph: &Graph, board: &str, options: &Options, run: &RunOptions) -> Checked {
    check_against(graph, board, options, run, &interpreted(graph))
}

/// As [`check`], on each of these boards, with the goals in turn from this one on.
#[track_caller]
pub fn check_on_boards(graph: &Graph, boards: &[&str], first_goal: usize) {
    let samples = interpreted(graph);
    for (board, &goal) in boards.iter().zip(GOALS.iter().cycle().skip(first_goal)) {
        check_against(graph, board, &options(goal), &RunOptions::default(), &samples);
    }
}

fn interpreted(graph: &Graph) -> Recording {
    let mut interpreter = Interpreter::new(graph);
    let samples = (0..SAMPLES).map(|seed| {
        let inputs = tinsmith_testkit::random_inputs(graph, seed);
        let expected = interpreter.run(&inputs).unwrap();
        (inputs, expected)
    });
    let (inputs, expected) = samples.unzip();
    Recording { inputs, expected, tolerance: 0.0 }
}

#[track_caller]
fn check_against(graph: &Graph, board: &str, options: &Options, run: &RunOptions, samples: &Recording) -> Checked {
    match compare(&internal::model_from_graph(graph.clone()), board, options, run, samples) {
        Ok(checked) => checked,
        Err(problem) => panic!("on {board}: {problem}\n{options:?}\nthe graph is in {}", keep(graph).display()),
    }
}

pub fn joined(tensors: &[Tensor]) -> Vec<u8> {
    tensors.iter().flat_map(|tensor| tensor.data.iter().copied()).collect()
}

/// As [`check_with`], against given outputs.
pub fn compare(
    model: &Model,
    board: &str,
    options: &Options,
    run: &RunOptions,
    samples: &Recording,
) -> Result<Checked, Box<dyn std::error::Error>> {
    let board = Board::find(board)?;
    let bundle = internal::image_or_library(tinsmith::compile(model, &Target::find(&board.target)?, options)?);
    let inputs: Vec<_> = samples.inputs.iter().map(|sample| joined(sample)).collect();
    let outcomes = internal::link(&bundle, &board)?.run(&inputs, run)?;

    let bound = internal::contents(&bundle).memory.stack_size;
    for (index, (outcome, expected)) in outcomes.iter().zip(&samples.expected).enumerate() {
        assert_eq!(outcome.outputs.len(), expected.len());
        for (output, (got, expected)) in outcome.outputs.iter().zip(expected).enumerate() {
            if let Some(difference) = mismatch(got, expected, samples.tolerance) {
                return Err(format!("sample {index}, output {output}: {difference}").into());
            }
        }
        if outcome.stack_used > bound {
            return Err(format!("it used {} bytes of stack, but the bound is {bound}", outcome.stack_used).into());
        }
    }
    Ok(Checked { bundle, outcomes })
}

/// Saves a failing graph under the name of the test.
fn keep(graph: &Graph) -> PathBuf {
    let test = std::thread::current().name().unwrap_or("test").replace("::", "-");
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test + ".graph");
    fs::write(&path, graph.to_string()).unwrap();
    path
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The model of a folder of `tests/fixtures/tflite`.
pub fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/tflite").join(name).join("model.tflite")
}

pub fn fixture_file(name: &str, file: &str) -> Vec<u8> {
    fs::read(repository().join("tests/fixtures/tflite").join(name).join(file)).unwrap()
}

pub fn digits() -> Model {
    Model::read(repository().join("examples/digits/digits.tflite")).unwrap()
}

/// A folder to run the command in. It starts with the example's `digits.tflite` and `seven.npy`.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        let workspace = Self(TempDir::with_prefix("tinsmith test é ").unwrap());
        for name in ["digits.tflite", "seven.npy"] {
            fs::copy(repository().join("examples/digits").join(name), workspace.path(name)).unwrap();
        }
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The name and contents of each file in a folder, in order of name. Stamps are left out.
    pub fn files(&self, folder: &str) -> Vec<(String, Vec<u8>)> {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap);
        let read = |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
        let mut files: Vec<_> = entries.map(read).collect();
        files.retain(|(name, _)| !name.ends_with(".stamp"));
        files.sort();
        files
    }

    /// As [`Workspace::files`], without the depfiles, which hold paths.
    pub fn bundle(&self, folder: &str) -> Vec<(String, Vec<u8>)> {
        self.files(folder).into_iter().filter(|(name, _)| !name.ends_with(".d")).collect()
    }

    /// As [`Workspace::bundle`], without the options in the manifest, or the seal that covers them.
    pub fn bundle_but_options(&self, folder: &str) -> Vec<(String, Vec<u8>)> {
        let mut files = self.bundle(folder);
        for (_, contents) in files.iter_mut().filter(|(name, _)| name.ends_with(".json")) {
            let mut manifest: serde_json::Map<_, _> = serde_json::from_slice(contents).unwrap();
            manifest.retain(|key, _| key != "options" && key != "seal");
            *contents = serde_json::to_vec(&manifest).unwrap();
        }
        files
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0);
        command
    }

    /// The arguments are split at spaces.
    pub fn tinsmith(&self, arguments: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_tinsmith"));
        command.args(arguments.split_whitespace());
        command
    }
}

/// Gives what the command printed.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The command must exit with this status, print no result, and say all these things. Gives its message.
#[track_caller]
pub fn fails(command: &mut Command, status: i32, phrases: &[&str]) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {message}");
    assert!(output.stdout.is_empty() && !message.contains("internal error"), "{command:?}: {message}");
    for phrase in phrases {
        assert!(message.contains(phrase), "{command:?}: no {phrase:?} in: {message}");
    }
    message
}

/// What the command prints with `--json`.
#[track_caller]
pub fn json(command: &mut Command) -> serde_json::Value {
    let document: serde_json::Value = serde_json::from_str(&succeeds(command.arg("--json"))).unwrap();
    assert_eq!(document["format"], 1);
    document
}

/// A file in version 1.0 of NumPy's format.
pub fn npy(descr: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let shape: String = shape.iter().map(|size| format!("{size}, ")).collect();
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}");
    let header = format!("{header:117}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}
