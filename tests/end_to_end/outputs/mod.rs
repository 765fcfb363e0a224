//! Properties of every file that we write.

mod names;
mod replacing;
mod same_bytes;
mod sparing;
mod stale;
mod stampless;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Workspace, npy};

const ALL_FORMS: &str = "--emit graph,loops,llvm-ir,asm --package zephyr,esp-idf,arduino,platformio,rust";

/// Everything under a folder, hidden or not, by its path from there. A folder has no contents.
fn tree(root: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let (mut tree, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            tree.insert(path.strip_prefix(root).unwrap().to_owned(), fs::read(&path).ok());
            folders.extend(path.is_dir().then_some(path));
        }
    }
    tree
}

/// Makes a workspace that also has the float model `net.mlir`, and its sample `x.npy`.
fn float_model() -> Workspace {
    let workspace = Workspace::new();
    let module = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
        %y = stablehlo.add %x, %x : tensor<4xf32>
        return %y : tensor<4xf32>
    }";
    workspace.write("net.mlir", module);
    let samples = [0.5_f32, -1.0, 0.25, 2.0, -0.5, 1.0, 0.75, 1.5].map(f32::to_le_bytes);
    workspace.write("x.npy", npy("<f4", false, &[2, 4], samples.as_flattened()));
    workspace
}

/// Leaves the outputs as `cp DIR/*` would.
fn forget_stamps(root: &Path) {
    let stamps = tree(root).into_keys().filter(|path| path.extension().is_some_and(|end| end == "stamp"));
    stamps.for_each(|stamp| fs::remove_file(root.join(stamp)).unwrap());
}

/// The command must succeed. Gives its warnings.
#[track_caller]
fn warnings(workspace: &Workspace, command: &str) -> String {
    let output = workspace.tinsmith(command).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{command}: {said}");
    said.split_inclusive('\n').filter(|line| line.starts_with("warning: ")).collect()
}
