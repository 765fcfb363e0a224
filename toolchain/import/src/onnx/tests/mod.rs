//! Models are the fixtures in `tests/fixtures/onnx`, as they are or with a change.

mod attributes;
mod carry;
mod damaged;
mod external;
mod fixtures;
mod messages;
mod overflow;
mod products;
mod text;

use std::fs;

use prost::Message;
use tinsmith_testkit::recorded::onnx_folders;

use super::proto;
use crate::{Options, import_with};

struct Fixture {
    name: String,
    file: Vec<u8>,
    options: Options,
}

impl Fixture {
    fn all() -> impl Iterator<Item = Self> {
        onnx_folders().into_iter().map(|(folder, dims)| Self {
            name: folder.file_name().unwrap().display().to_string(),
            file: fs::read(folder.join("model.onnx")).unwrap(),
            options: Options { dims, folder: Some(folder), ..Options::default() },
        })
    }

    fn named(name: &str) -> Self {
        Self::all().find(|fixture| fixture.name == name).unwrap()
    }

    fn model(&self) -> proto::Model {
        proto::Model::decode(&self.file[..]).unwrap()
    }

    fn change_model(&mut self, change: impl FnOnce(&mut proto::Model)) -> &mut Self {
        let mut model = self.model();
        change(&mut model);
        // The format's version comes first, and is not among the fields that we declare.
        self.file = [&self.file[..2], &model.encode_to_vec()].concat();
        self
    }

    fn change(&mut self, change: impl FnOnce(&mut proto::Graph)) -> &mut Self {
        self.change_model(|model| change(model.graph.as_mut().unwrap()))
    }

    fn import(&self) -> Result<tinsmith_graph::Graph, crate::Error> {
        import_with(&self.file, &self.options)
    }

    fn refusal(&self) -> String {
        self.import().unwrap_err().to_string()
    }
}
