//! Lists a module's main function, even if it cannot be imported.

use std::collections::{BTreeSet, HashMap};

use tinsmith_graph::Graph;

use super::syntax::{Type, Variable};
use super::{interleave, main_function, output_name, parse, survey};
use crate::error::{Error, Result};
use crate::{Options, Outline, OutlineNode, OutlineTensor};

pub(crate) fn outline(file: &[u8], options: &Options, imported: Result<Graph>) -> Result<Outline> {
    let module = parse(file)?;
    let main = main_function(&module, options)?;
    let describe = |variable: Variable| tensor(module[variable].name, &module[variable].ty);
    let inputs: HashMap<Variable, usize> = main.body.arguments.iter().copied().zip(0..).collect();

    let (mut nodes, mut writers, mut constants) = (Vec::new(), HashMap::new(), HashMap::new());
    for operation in &main.body.operations {
        if operation.name == "stablehlo.constant" {
            let bytes = |&result: &Variable| (result, stored_bytes(&module[result].ty));
            constants.extend(operation.results.iter().map(bytes));
            continue;
        }
        let origin = operation.place();
        let captures = operation.regions.iter().flat_map(|region| region.captures());
        let operands: BTreeSet<Variable> = operation.operands.iter().copied().chain(captures).collect();
        let sources = |of: &HashMap<Variable, usize>| {
            Vec::from_iter(operands.iter().filter_map(|operand| of.get(operand).copied()).collect::<BTreeSet<_>>())
        };
        let is_blamed = matches!(&imported, Err(Error::Invalid { place, .. }) if *place == origin);
        nodes.push(OutlineNode {
            operator: operation.operator().to_owned(),
            source_nodes: sources(&writers),
            source_inputs: sources(&inputs),
            outputs: operation.results.iter().copied().map(describe).collect(),
            macs: None,
            macs_are_exact: true,
            weight_bytes: operands.iter().filter_map(|operand| constants.get(operand)).sum(),
            supported: !is_blamed && survey::refusal(&module, operation, options).is_none(),
            origin,
        });
        writers.extend(operation.results.iter().map(|&result| (result, nodes.len() - 1)));
    }
    let returned = &main.body.returned;
    let mut outline = Outline {
        inputs: main.body.arguments.iter().copied().map(describe).collect(),
        outputs: returned
            .iter()
            .enumerate()
            .map(|(index, &result)| tensor(&output_name(main, index), &module[result].ty))
            .collect(),
        nodes,
        output_nodes: returned.iter().map(|result| writers.get(result).copied()).collect(),
        weight_bytes: constants.values().sum(),
        refusal: None,
    };
    match imported {
        Ok(graph) => outline.count_macs(&graph),
        Err(refusal) => outline.refusal = Some(refusal),
    }
    Ok(outline)
}

fn stored_bytes(ty: &Type) -> u64 {
    let tensors = if ty.refusal().is_none() { interleave::tensors(ty) } else { Vec::new() };
    tensors.into_iter().map(|ty| interleave::stored_type(ty).bytes() as u64).sum()
}

fn tensor(name: &str, ty: &Type) -> OutlineTensor {
    let (element, shape) = match ty {
        Type::Tensor { sizes, element } => {
            (numpy_name(element), sizes.iter().map(|size| size.map_or(-1, |size| size as i64)).collect())
        }
        _ => (ty.to_string(), Vec::new()),
    };
    OutlineTensor { name: name.to_owned(), element, shape, quantization: None }
}

fn numpy_name(element: &str) -> String {
    let sized =
        |(short, long): (&str, &str)| Some(format!("{long}{}", element.strip_prefix(short)?.parse::<u8>().ok()?));
    match element {
        "i1" => "bool".to_owned(),
        "complex<f32>" => "complex64".to_owned(),
        _ => [("i", "int"), ("ui", "uint"), ("f", "float"), ("bf", "bfloat")]
            .into_iter()
            .find_map(sized)
            .unwrap_or_else(|| element.to_owned()),
    }
}
