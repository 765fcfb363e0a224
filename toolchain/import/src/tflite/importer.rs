//! Maps the tensors of subgraphs to the values of the graph being built.
//!
//! A quantized uint8 tensor is held as int8, with its numbers and its zero point less 128, so that one set of kernels
//! serves both.

use std::collections::{HashMap, HashSet};
use std::ops::{Deref, DerefMut};

use tinsmith_graph::limits::MAX_NESTING;
use tinsmith_graph::{Element, Op, StateId, Tensor, TensorType, ValueId};

use super::node::Node;
use super::schema::{self, ElementCode, Model, Subgraph};
use crate::Options;
use crate::compose::Composer;
use crate::error::Result;
use crate::limits::Total;

/// What a tensor stands for.
#[derive(Clone)]
pub(super) enum Binding {
    Value(ValueId),
    /// A resource variable, by its name.
    Resource(String),
    /// A slice whose size is known only at run time: its input, its starts and its sizes.
    Unsized([ValueId; 3]),
    /// A slice with no elements, as arithmetic on shapes often has. Only a concatenation takes it.
    Empty,
}

/// A subgraph that is being imported.
struct Scope<'a> {
    index: usize,
    subgraph: Subgraph<'a>,
    /// By tensor index. A constant is added when it is first read.
    bindings: HashMap<i32, Binding>,
}

pub(super) struct Importer<'a> {
    pub composer: Composer,
    pub options: &'a Options,
    model: Model<'a>,
    /// The innermost is last.
    scopes: Vec<Scope<'a>>,
    /// The values that have a tensor's name.
    named: HashSet<ValueId>,
    /// Variable tensors and resource variables.
    pub states: HashMap<String, StateId>,
    /// Whether an assignment gives a variable its first contents, in place of changing it.
    pub is_initialising: bool,
    /// Set by an operator that may end the run: the boolean that says whether those after it run.
    pub goes_on: Option<ValueId>,
    /// How many such operators there have been.
    pub pauses: usize,
    /// Which runtime to follow where the two differ.
    pub is_for_micro: bool,
}

impl<'a> Importer<'a> {
    pub fn new(model: Model<'a>, entry: usize, options: &'a Options) -> Result<Self> {
        let scopes = vec![Scope { index: entry, subgraph: model.subgraph(entry)?, bindings: HashMap::new() }];
        let (named, states, goes_on, pauses) = Default::default();
        Ok(Self {
            composer: Composer::default(),
            options,
            is_for_micro: super::survey::is_for_micro(&model, entry)?,
            model,
            scopes,
            named,
            states,
            is_initialising: false,
            goes_on,
            pauses,
        })
    }

    fn scope(&self) -> &Scope<'a> {
        self.scopes.last().expect("the entry's scope stays")
    }

    pub fn subgraph(&self) -> &Subgraph<'a> {
        &self.scope().subgraph
    }

    pub fn other_subgraph(&self, index: i32) -> Result<Subgraph<'a>> {
        self.model.subgraph(index as usize)
    }

    /// Imports the operators of the innermost subgraph.
    pub fn operators(&mut self) -> Result<()> {
        self.operators_from(0)
    }

    pub fn operators_from(&mut self, first: usize) -> Result<()> {
        let called = Some(self.scope().index).filter(|_| self.scopes.len() > 1);
        for (index, operator) in self.subgraph().clone().operators().enumerate().skip(first) {
            let operator = operator?;
            self.set_place(super::origin(called, index, &operator.name));
            self.count(Total::Operators, 1)?;
            Node::import(self, &operator)?;
            match (self.goes_on.take(), called) {
                (Some(goes_on), None) => return self.operators_if(goes_on, index + 1),
                (Some(_), Some(_)) => return Err(self.error("only an operator of the main graph may end a run early")),
                (None, _) => {}
            }
        }
        Ok(())
    }

    /// Imports another subgraph into the region being built, and gives its outputs.
    pub fn call(&mut self, index: i32, arguments: Vec<Binding>) -> Result<Vec<Binding>> {
        let (subgraph, place) = (self.other_subgraph(index)?, self.place().to_owned());
        if self.scopes.len() > MAX_NESTING {
            return Err(self.error(format!("subgraphs nest more than {MAX_NESTING} deep")));
        }
        if subgraph.inputs.len() != arguments.len() {
            return Err(self.error(format!(
                "subgraph {index} takes {} inputs, not {}",
                subgraph.inputs.len(),
                arguments.len()
            )));
        }
        self.scopes.push(Scope { index: index as usize, subgraph: subgraph.clone(), bindings: HashMap::new() });
        for (&input, argument) in subgraph.inputs.iter().zip(arguments) {
            self.bind(&self.tensor(input)?, argument)?;
        }
        self.operators()?;
        self.set_place(place);
        let outputs = subgraph.outputs.iter().map(|&output| self.binding(output)).collect();
        self.scopes.pop();
        outputs
    }

    pub fn tensor(&self, index: i32) -> Result<schema::Tensor<'a>> {
        let tensor = self.subgraph().tensor(index)?;
        match tensor.unsupported_feature {
            Some(feature) => Err(self.error(format!("{} is {feature}, which is not supported", tensor.label()))),
            None => Ok(tensor),
        }
    }

    pub fn sizes(&self, tensor: &schema::Tensor) -> Result<Vec<usize>> {
        let sizes = tensor.shape.iter().map(|&size| usize::try_from(size).ok().filter(|&size| size > 0));
        sizes.collect::<Option<_>>().ok_or_else(|| {
            self.error(format!("{} has shape {:?}, but every size must be at least 1", tensor.label(), tensor.shape))
        })
    }

    fn element(&self, tensor: &schema::Tensor) -> Result<Element> {
        let unsupported = || format!("{} is {}, which is not supported", tensor.label(), tensor.element.name());
        tensor.element.element().ok_or_else(|| self.error(unsupported()))
    }

    /// The type of an activation as the file has it, with at most one scale.
    pub fn stored_type(&self, tensor: &schema::Tensor, shape: Vec<usize>) -> Result<TensorType> {
        let element = self.element(tensor)?;
        let refuse = |problem: String| self.error(format!("{} has {problem}", tensor.label()));
        match (&tensor.scales[..], &tensor.zero_points[..]) {
            _ if !element.is_integer() => Ok(TensorType::plain(element, shape)),
            ([], _) | (_, []) => Ok(TensorType::plain(element, shape)),
            // Converters mark sizes and indices so.
            ([0.0], _) if element.bytes() >= 4 => Ok(TensorType::plain(element, shape)),
            (&[scale], &[zero_point, ..]) => match i32::try_from(zero_point) {
                Ok(narrow) if element.word(zero_point) == zero_point => {
                    Ok(TensorType::quantized(element, shape, scale, narrow))
                }
                _ => Err(refuse(format!("zero point {zero_point}, which is outside its type"))),
            },
            (scales, _) => Err(refuse(format!("{} scales, but only weights may have more than one", scales.len()))),
        }
    }

    /// The type of an activation as the graph holds it.
    pub fn tensor_type(&self, tensor: &schema::Tensor, shape: Vec<usize>) -> Result<TensorType> {
        Ok(signed_type(&self.stored_type(tensor, shape)?))
    }

    /// A value as the graph holds it, from one as the file stores it.
    pub fn signed(&mut self, value: ValueId) -> Result<ValueId> {
        self.flip_sign(value, &signed_type(self.ty(value)))
    }

    pub fn as_stored(&mut self, tensor: &schema::Tensor, value: ValueId) -> Result<ValueId> {
        self.flip_sign(value, &self.stored_type(tensor, Vec::new())?)
    }

    fn flip_sign(&mut self, value: ValueId, like: &TensorType) -> Result<ValueId> {
        if like.element == self.ty(value).element {
            return Ok(value);
        }
        self.map_to(like, &[value], |x| (&x[0] ^ 0x80).to(like.element))
    }

    /// Records what a tensor stands for from here on. A value takes the tensor's quantization and its name.
    pub fn bind(&mut self, tensor: &schema::Tensor, mut binding: Binding) -> Result<()> {
        if let Binding::Value(value) = &mut binding {
            let ty = self.tensor_type(tensor, self.shape(*value))?;
            if ty.element != self.ty(*value).element {
                let (label, element) = (tensor.label(), tensor.element.name());
                return Err(self.error(format!("{label} is {element}, but the operands give {}", self.ty(*value))));
            }
            if self.named.contains(value) || ty != *self.ty(*value) {
                *value = self.apply(Op::Reshape, &[*value], &ty)?;
            }
            self.named.insert(*value);
            self.set_name(*value, &tensor.name);
        }
        let scope = self.scopes.last_mut().expect("the entry's scope stays");
        match scope.bindings.insert(tensor.index, binding) {
            Some(_) => Err(self.error(format!("{} is written twice", tensor.label()))),
            None => Ok(()),
        }
    }

    /// Replaces what a tensor stands for, as on entering or leaving a region.
    pub fn rebind(&mut self, index: i32, binding: Binding) {
        self.scopes.last_mut().expect("the entry's scope stays").bindings.insert(index, binding);
    }

    /// A tensor's value, if it has been written and is no constant.
    pub fn computed(&self, index: i32) -> Option<ValueId> {
        let Binding::Value(value) = *self.scope().bindings.get(&index)? else { return None };
        self.graph()[value].constant.is_none().then_some(value)
    }

    pub fn binding(&mut self, index: i32) -> Result<Binding> {
        if let Some(binding) = self.scope().bindings.get(&index) {
            return Ok(binding.clone());
        }
        let tensor = self.tensor(index)?;
        if tensor.is_variable {
            let state = self.variable(&tensor)?;
            return Ok(Binding::Value(self.read_state(state)?));
        }
        if tensor.data.is_empty() {
            return Err(self.error(format!("{} is read, but nothing has written it", tensor.label())));
        }
        let Tensor { ty, data } = self.contents(&tensor)?;
        let stored = Tensor { ty: self.stored_type(&tensor, ty.shape)?, data };
        let value = self.constant(stored)?;
        let value = self.signed(value)?;
        self.bind(&tensor, Binding::Value(value))?;
        self.binding(index)
    }

    pub fn value(&mut self, index: i32) -> Result<ValueId> {
        let problem = match self.binding(index)? {
            Binding::Value(value) => return Ok(value),
            Binding::Resource(_) => "is a resource, where numbers are needed",
            Binding::Empty => "has no elements",
            Binding::Unsized(_) => {
                "has a size that depends on data; export the model with fixed sizes, padding where needed"
            }
        };
        Err(self.error(format!("{} {problem}", self.tensor(index)?.label())))
    }

    /// Whether a tensor's contents are known at compile time.
    pub fn is_constant(&self, tensor: &schema::Tensor) -> bool {
        match self.scope().bindings.get(&tensor.index) {
            Some(Binding::Value(value)) => self.graph()[*value].constant.is_some(),
            Some(_) => false,
            None => !tensor.is_variable && (!tensor.data.is_empty() || tensor.shape.contains(&0)),
        }
    }

    pub fn is_empty(&self, tensor: &schema::Tensor) -> bool {
        match self.scope().bindings.get(&tensor.index) {
            Some(binding) => matches!(binding, Binding::Empty),
            None => !tensor.is_variable && tensor.shape.contains(&0),
        }
    }

    /// The numbers that a constant stores. There may be none, and they have no quantization.
    pub fn contents(&self, tensor: &schema::Tensor) -> Result<Tensor> {
        if !self.is_constant(tensor) {
            return Err(self.error(format!("{} must be a constant", tensor.label())));
        }
        let element = self.element(tensor)?;
        if let Some(Binding::Value(value)) = self.scope().bindings.get(&tensor.index) {
            let held = self.graph().constant(*value).expect("it is a constant");
            let flip = if held.ty.element == element { 0 } else { 0x80 };
            return Ok(Tensor::from_integers(
                TensorType::plain(element, held.ty.shape.clone()),
                held.words().map(|x| x ^ flip),
            ));
        }
        let shape = if tensor.shape.contains(&0) { vec![0] } else { self.sizes(tensor)? };
        let ty = TensorType::plain(element, shape);
        let bytes = ty.shape.iter().try_fold(element.bytes(), |bytes, &size| bytes.checked_mul(size));
        match (tensor.element == ElementCode::INT4, bytes) {
            (false, Some(bytes)) if bytes == tensor.data.len() => Ok(Tensor { ty, data: tensor.data.into() }),
            (true, Some(count)) if count.div_ceil(2) == tensor.data.len() => {
                let nibbles =
                    tensor.data.iter().flat_map(|&byte| [byte << 4, byte].map(|high| high.cast_signed() >> 4));
                Ok(Tensor::from_integers(ty, nibbles.take(count)))
            }
            _ => Err(self.error(format!(
                "{} is {ty}, which its {} bytes do not match",
                tensor.label(),
                tensor.data.len()
            ))),
        }
    }

    /// The state of a variable tensor. As in TFLite Micro, an int8 one starts at its zero point and any other at 0.
    pub fn variable(&mut self, tensor: &schema::Tensor) -> Result<StateId> {
        if !tensor.is_variable {
            return Err(self.error(format!("{} must be a variable", tensor.label())));
        }
        let ty = self.tensor_type(tensor, self.sizes(tensor)?)?;
        let first = if ty.element == Element::I8 { ty.zero_point() } else { 0 };
        self.named_state(format!("tensor {} of subgraph {}", tensor.index, self.scope().index), &ty, first)
    }

    /// The state of this name, which is made and filled with one number if it is new.
    pub fn named_state(&mut self, name: String, ty: &TensorType, first: i32) -> Result<StateId> {
        if let Some(&state) = self.states.get(&name) {
            return Ok(state);
        }
        let state = self.filled_state(ty, first)?;
        self.states.insert(name, state);
        Ok(state)
    }
}

fn signed_type(ty: &TensorType) -> TensorType {
    match (ty.element, ty.scale()) {
        (Element::U8, Some(scale)) => {
            TensorType::quantized(Element::I8, ty.shape.clone(), scale, ty.zero_point() - 128)
        }
        _ => ty.clone(),
    }
}

impl Deref for Importer<'_> {
    type Target = Composer;

    fn deref(&self) -> &Composer {
        &self.composer
    }
}

impl DerefMut for Importer<'_> {
    fn deref_mut(&mut self) -> &mut Composer {
        &mut self.composer
    }
}
