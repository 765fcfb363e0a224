//! What each tensor of the innermost subgraph stands for.

use tinsmith_graph::{Op, Tensor, ValueId};

use super::Importer;
use crate::error::Result;
use crate::tflite::schema;

/// What a tensor stands for.
#[derive(Clone)]
pub(in crate::tflite) enum Binding {
    Value(ValueId),
    /// A resource variable, by its name.
    Resource(String),
    /// A slice whose size is known only at run time, held as its input, its starts and its sizes.
    Unsized([ValueId; 3]),
    /// A slice with no elements, as arithmetic on shapes often has. Only a concatenation takes it.
    Empty,
}

impl Importer<'_> {
    /// Records what a tensor stands for from here on. A value is converted to the tensor's quantization, and takes the
    /// tensor's name.
    pub fn bind(&mut self, tensor: &schema::Tensor, mut binding: Binding) -> Result<()> {
        if let Binding::Value(value) = &mut binding {
            let ty = self.tensor_type(tensor, self.shape(*value))?;
            if ty.element != self.ty(*value).element {
                let (label, element) = (tensor.label(), tensor.element.name());
                return Err(self.error(format!("{label} is {element}, but the operands give {}", self.ty(*value))));
            }
            *value = self.requantized(*value, &ty)?;
            if self.named.contains(value) {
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

    /// A tensor's value, if it has been written and is not a constant.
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
}
