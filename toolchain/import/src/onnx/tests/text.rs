//! Small models, written as text.

use prost::Message;
use tinsmith_graph::Graph;

use crate::onnx::{elements, proto};
use crate::{Error, Options, import_with};

/// Each line is an input (`x: float32 1,4`), a constant (`s: float32 2 = 0.5,1`) or a node (`y,z = Split x axis=1`).
/// An attribute's type follows from its text, and `-` is an absent input or a scalar's shape.
pub(super) fn model(opset: i64, text: &str, outputs: &str) -> proto::Model {
    let port = |name: &str| proto::Port { name: name.to_owned(), ty: None };
    let mut graph = proto::Graph { outputs: outputs.split(',').map(port).collect(), ..Default::default() };
    for line in text.split(['\n', ';']) {
        match Vec::from_iter(line.split_whitespace())[..] {
            [outputs, "=", operator, ref rest @ ..] => graph.nodes.push(node(outputs, operator, rest)),
            [name, element, shape, ref rest @ ..] => {
                let (name, shape) = (name.trim_end_matches(':'), list(shape).unwrap_or_default());
                let element = (1..27).find(|&code| elements::name(code) == element).unwrap();
                if let ["=", numbers] = rest {
                    graph.initializers.push(constant(name, element, shape, numbers));
                    continue;
                }
                let sizes = shape.into_iter().map(|size| proto::Size { fixed: Some(size), ..Default::default() });
                let tensor = Some(proto::TensorType { element, shape: Some(proto::Shape { sizes: sizes.collect() }) });
                graph.inputs.push(proto::Port { ty: Some(proto::Type { tensor }), ..port(name) });
            }
            _ => panic!("{line}"),
        }
    }
    let opsets = vec![proto::Opset { domain: String::new(), version: opset }];
    proto::Model { graph: Some(graph), opsets, functions: Vec::new() }
}

pub(super) fn import(model: &proto::Model, options: &Options) -> Result<Graph, Error> {
    import_with(&[&[0x08, 10], &model.encode_to_vec()[..]].concat(), options)
}

fn list<T: std::str::FromStr>(text: &str) -> Option<Vec<T>> {
    text.split(',').map(|number| number.parse().ok()).collect()
}

/// Fills every field, since the decoder reads only the one that suits the element type.
fn constant(name: &str, element: i32, shape: Vec<i64>, numbers: &str) -> proto::Tensor {
    proto::Tensor {
        name: name.to_owned(),
        element,
        shape,
        floats: list(numbers).unwrap(),
        doubles: list(numbers).unwrap(),
        int32s: list(numbers).unwrap_or_default(),
        int64s: list(numbers).unwrap_or_default(),
        ..Default::default()
    }
}

fn node(outputs: &str, operator: &str, words: &[&str]) -> proto::Node {
    let (domain, operator) = operator.rsplit_once('.').unwrap_or(("", operator));
    proto::Node {
        inputs: words.iter().filter(|word| !word.contains('=')).map(|word| word.replace('-', "")).collect(),
        outputs: outputs.split(',').map(str::to_owned).collect(),
        attributes: words.iter().filter_map(|word| word.split_once('=')).map(attribute).collect(),
        operator: operator.to_owned(),
        domain: domain.to_owned(),
        ..Default::default()
    }
}

pub(super) fn attribute((name, value): (&str, &str)) -> proto::Attribute {
    let named = proto::Attribute { name: name.to_owned(), ..Default::default() };
    match (value.parse(), value.parse(), value.strip_prefix('['), value.strip_prefix('@')) {
        (Ok(integer), ..) => proto::Attribute { kind: 2, integer, ..named },
        (_, Ok(float), ..) => proto::Attribute { kind: 1, float, ..named },
        (_, _, Some(rest), _) => {
            proto::Attribute { kind: 7, integers: list(&rest[..rest.len() - 1]).unwrap(), ..named }
        }
        (.., Some(reference)) => proto::Attribute { reference: reference.to_owned(), ..named },
        _ => proto::Attribute { kind: 3, text: value.into(), ..named },
    }
}
