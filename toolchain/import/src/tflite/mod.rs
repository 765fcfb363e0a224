//! TFLite models, with the arithmetic of TFLite Micro's reference kernels.

mod importer;
mod names;
mod node;
mod operators;
mod outline;
mod schema;
mod survey;

use tinsmith_graph::Graph;

use self::importer::Importer;
use self::node::Node;
pub(crate) use self::outline::outline;
use self::schema::Model;
use crate::error::Result;

pub(crate) fn import(file: &[u8], options: &crate::Options) -> Result<Graph> {
    options.check_dims(&[])?;
    let model = Model::read(file)?;
    survey::refuse_unsupported(&model)?;

    let subgraph = model.subgraph(0)?;
    let mut importer = Importer::new(&subgraph);
    importer.declare_inputs()?;
    for (index, operator) in subgraph.operators().enumerate() {
        let operator = operator?;
        let rule = operators::find(&operator.name).expect("the survey found every operator");
        importer.set_place(origin(index, &operator.name));
        Node::import(&mut importer, &operator, rule)?;
    }
    importer.finish()
}

fn origin(index: usize, operator: &str) -> String {
    format!("node {index} ({operator})")
}
