//! The verifier. Later stages may assume that a verified graph is valid.

use crate::limits::{MAX_NESTING, MAX_RANK, MAX_TENSOR_BYTES};
use crate::{Element, Graph, Node, Origin, Quantization, Region, TensorType, ValueId, rules};

/// Why a graph, or its text, is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct Error {
    /// A node's origin, a value, or a line of text.
    pub place: Origin,
    pub problem: String,
}

impl Error {
    pub(crate) fn at_node(node: &Node, problem: String) -> Self {
        let place = if node.origin.is_empty() { node.op.name().into() } else { node.origin.clone() };
        Self { place, problem }
    }
}

/// The outcome of a check. An error is a message that describes the problem.
pub(crate) type Check<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($condition:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($problem)+));
        }
    };
}
pub(crate) use ensure;

/// Checks that every value is defined once and before its use, that every node keeps its operator's type rule, and
/// that the graph is within the [limits](crate::limits).
///
/// Any operand may be a constant. A region's output may be a constant, one of its inputs, or another of its outputs.
pub fn verify(graph: &Graph) -> Result<(), Error> {
    for (index, value) in graph.values.iter().enumerate() {
        check_tensor(&value.ty, value.constant.as_deref())
            .map_err(|problem| Error { place: ValueId(index).to_string().into(), problem })?;
    }
    for (index, state) in graph.states.iter().enumerate() {
        check_tensor(&state.initial.ty, Some(&state.initial.data))
            .map_err(|problem| Error { place: format!("state {index}").into(), problem })?;
    }
    Scopes { graph, owners: vec![None; graph.values.len()], region_count: 0 }.region(&graph.body, 0)
}

/// The size of a tensor, if it is within the limit.
pub(crate) fn bounded_bytes(element: Element, shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(element.bytes(), |bytes, &len| bytes.checked_mul(len)).filter(|&n| n <= MAX_TENSOR_BYTES)
}

/// Checks a type, and a constant's contents against it.
pub(crate) fn check_tensor(ty: &TensorType, contents: Option<&[u8]>) -> Check {
    let TensorType { element, shape, quantization } = ty;
    ensure!(shape.len() <= MAX_RANK, "a tensor has {} axes, and at most {MAX_RANK} are supported", shape.len());
    ensure!(!shape.contains(&0), "a tensor of shape {shape:?} has no elements; every size must be at least 1");
    let Some(bytes) = bounded_bytes(*element, shape) else {
        return Err(format!("a tensor of shape {shape:?} is over the limit of {} MiB", MAX_TENSOR_BYTES >> 20));
    };
    if let Some(contents) = contents {
        ensure!(
            contents.len() == bytes,
            "a constant {element}{shape:?} needs {bytes} bytes, but has {}",
            contents.len()
        );
        ensure!(*element != Element::Bool || contents.iter().all(|&byte| byte <= 1), "a boolean must be 0 or 1");
    }

    let Some(quantization) = quantization else { return Ok(()) };
    let Some(range) = element.range().filter(|_| *element != Element::Bool) else {
        return Err(format!("{element} cannot be quantized"));
    };
    match quantization {
        Quantization::PerTensor { scale, zero_point } => {
            ensure!(scale.is_finite() && *scale > 0.0, "a scale is {scale}, but must be finite and above 0");
            ensure!(
                range.contains(&i64::from(*zero_point)),
                "zero point {zero_point} is outside {element}'s {range:?}"
            );
        }
        Quantization::PerAxis { axis, scales } => {
            ensure!(contents.is_some(), "only a constant may have a scale for each channel");
            ensure!(
                shape.get(*axis) == Some(&scales.len()),
                "{} scales do not fit axis {axis} of {shape:?}",
                scales.len()
            );
            for scale in scales {
                ensure!(scale.is_finite() && *scale >= 0.0, "a scale is {scale}, but must be finite and not negative");
            }
        }
    }
    Ok(())
}

/// Tracks which region has defined each value so far.
struct Scopes<'a> {
    graph: &'a Graph,
    owners: Vec<Option<usize>>,
    region_count: usize,
}

impl Scopes<'_> {
    fn region(&mut self, region: &Region, depth: usize) -> Result<(), Error> {
        let scope = self.region_count;
        self.region_count += 1;
        self.define(&region.inputs, scope).map_err(|problem| Error { place: "inputs".into(), problem })?;
        for node in &region.nodes {
            let at_node = |problem| Error::at_node(node, problem);
            self.read(&node.inputs, scope).map_err(at_node)?;
            for inner in node.op.regions() {
                if depth == MAX_NESTING {
                    return Err(at_node(format!("regions nest more than {MAX_NESTING} deep")));
                }
                self.region(inner, depth + 1)?;
            }
            self.define(&node.outputs, scope).map_err(at_node)?;
            rules::check(self.graph, node).map_err(at_node)?;
        }
        self.read(&region.outputs, scope).map_err(|problem| Error { place: "outputs".into(), problem })
    }

    fn define(&mut self, ids: &[ValueId], scope: usize) -> Check {
        for &id in ids {
            ensure!(id.0 < self.owners.len(), "{id} does not exist");
            ensure!(self.graph[id].constant.is_none() && self.owners[id.0].is_none(), "{id} is defined twice");
            self.owners[id.0] = Some(scope);
        }
        Ok(())
    }

    fn read(&self, ids: &[ValueId], scope: usize) -> Check {
        for &id in ids {
            ensure!(id.0 < self.owners.len(), "{id} does not exist");
            let visible = self.graph[id].constant.is_some() || self.owners[id.0] == Some(scope);
            ensure!(visible, "{id} is not defined earlier in this region");
        }
        Ok(())
    }
}
