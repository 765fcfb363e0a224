//! What the command line and the tests need of the other crates' types. Not public API: it may change in any release.

use tinsmith_board::{Board, Firmware, Library};
use tinsmith_bundle::{File, Port};
use tinsmith_graph::Graph;

use crate::{Bundle, Model};

/// A model named `model`, from a verified graph.
pub fn model_from_graph(graph: Graph) -> Model {
    Model { path: "model".into(), graph }
}

pub fn graph(model: &Model) -> &Graph {
    &model.graph
}

pub fn contents(bundle: &Bundle) -> &tinsmith_bundle::Bundle {
    &bundle.contents
}

/// What [`Bundle::write`] writes.
pub fn files(bundle: &Bundle) -> Vec<File> {
    bundle.files()
}

pub fn link(Bundle { contents, .. }: &Bundle, board: &Board) -> Result<Firmware, tinsmith_board::Error> {
    let sizes = |ports: &[Port]| ports.iter().map(|port| port.ty.bytes()).collect();
    let library = Library {
        name: contents.name.as_str(),
        header: &contents.header(),
        archive: &contents.archive(),
        input_sizes: sizes(&contents.inputs),
        output_sizes: sizes(&contents.outputs),
    };
    Firmware::link(board, library)
}
