//! Walks a model's subgraphs, and imports each operator into the graph being built.

mod bindings;
mod requantize;
mod state;
mod tensors;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::{Deref, DerefMut};

use tinsmith_graph::ValueId;
use tinsmith_graph::limits::MAX_NESTING;

pub(super) use self::bindings::Binding;
pub(super) use self::requantize::{can_copy, real_scale};
use self::state::States;
use super::node::Node;
use super::schema::{Model, Subgraph};
use crate::Options;
use crate::compose::{self, Composer};
use crate::error::Result;
use crate::limits::Total;

/// A subgraph that is being imported.
struct Scope<'a> {
    index: usize,
    subgraph: Subgraph<'a>,
    /// The bindings, by tensor index. A constant is added when it is first read.
    bindings: HashMap<i32, Binding>,
    /// How often each tensor is an operand or a port. It is counted when it is first needed.
    uses: OnceCell<HashMap<i32, usize>>,
}

pub(super) struct Importer<'a> {
    pub composer: Composer,
    pub options: &'a Options,
    model: Model<'a>,
    /// The open scopes, with the innermost last.
    scopes: Vec<Scope<'a>>,
    /// The values that have a tensor's name.
    named: HashSet<ValueId>,
    states: States,
    /// Whether an assignment sets a variable's initial value, as within `CALL_ONCE`, instead of changing it at run
    /// time.
    pub is_initialising: bool,
    /// An operator that may end the run early sets this to the boolean that says whether the later operators run.
    pub goes_on: Option<ValueId>,
    /// The number of operators so far that may end the run early.
    pub pauses: usize,
    /// Whether to follow TFLite Micro, rather than LiteRT, where the two differ.
    pub is_for_micro: bool,
}

impl<'a> Importer<'a> {
    pub fn new(model: Model<'a>, entry: usize, options: &'a Options) -> Result<Self> {
        let scopes = vec![Scope {
            index: entry,
            subgraph: model.subgraph(entry)?,
            bindings: HashMap::new(),
            uses: OnceCell::new(),
        }];
        let (named, states, goes_on, pauses) = Default::default();
        Ok(Self {
            composer: compose::composer(),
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
        self.scopes.push(Scope {
            index: index as usize,
            subgraph: subgraph.clone(),
            bindings: HashMap::new(),
            uses: OnceCell::new(),
        });
        for (&input, argument) in subgraph.inputs.iter().zip(arguments) {
            self.bind(&self.tensor(input)?, argument)?;
        }
        let is_from_main = self.scopes.len() == 2;
        if is_from_main {
            self.set_caller(Some(place.clone()));
        }
        self.operators()?;
        if is_from_main {
            self.set_caller(None);
        }
        self.set_place(place);
        let outputs = subgraph.outputs.iter().map(|&output| self.binding(output)).collect();
        self.scopes.pop();
        outputs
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
