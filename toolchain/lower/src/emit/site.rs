//! The call sites in `run`: how their arguments are formed, and whether they are straight-line code or driven by a
//! table.

use std::rc::Rc;

use tinsmith_loops::{Builder, Callee, Expr, Function, FunctionId, Module, Scope, Type};

use crate::library::{Library, Weights};
use crate::network::Pointer;

/// A stage with more steps than this runs from a table.
const MAX_STRAIGHT_STEPS: usize = 6;

/// What a number is added to, to form an argument. With `Number`, the number itself is the argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Pointer(Pointer),
    Weights(Weights),
    Number,
}

pub const ARENA: Base = Base::Pointer(Pointer::Arena);

/// The code that a site runs.
#[derive(Clone, PartialEq, Eq)]
pub enum Body {
    Called(FunctionId),
    Inlined(Rc<Function>),
}

/// What every call of one layer, or every move in one direction, has in common.
#[derive(Clone, PartialEq, Eq)]
pub struct Site {
    pub body: Body,
    /// The arguments that change from call to call. The `fixed` ones follow them.
    pub varying: Vec<Base>,
    pub fixed: Vec<(Base, isize)>,
    /// The prefix of the hooks and their argument, if there are any.
    pub hook: Option<(String, isize)>,
    pub scope: Option<Scope>,
}

impl Site {
    pub fn new(body: Body, varying: Vec<Base>, fixed: Vec<(Base, isize)>) -> Self {
        Self { body, varying, fixed, hook: None, scope: None }
    }

    fn call(&self, b: &mut Builder, pointers: &[Expr], numbers: impl Iterator<Item = Expr>) {
        let fixed = self.fixed.iter().map(|&(base, number)| (base, number.into()));
        let arguments = self.varying.iter().copied().zip(numbers).chain(fixed).map(|(base, number)| match base {
            Base::Pointer(pointer) => pointers[pointer.position()].at(number),
            Base::Weights(Weights::Embedded(id)) => Expr::from(id).at(number),
            Base::Weights(Weights::External(offset)) => pointers[Pointer::Weights.position()].at(offset).at(number),
            Base::Number => number,
        });
        let call = |b: &mut Builder| match &self.body {
            Body::Called(function) => b.call(Callee::Function(*function), arguments.collect()),
            Body::Inlined(function) => b.inline(Function::clone(function), arguments.collect()),
        };
        self.call_hook(b, "before_step");
        match &self.scope {
            Some(scope) => b.scope(scope.clone(), call),
            None => call(b),
        }
        self.call_hook(b, "after_step");
    }

    fn call_hook(&self, b: &mut Builder, name: &'static str) {
        if let Some((prefix, layer)) = &self.hook {
            b.call(Callee::External(format!("{prefix}_{name}")), vec![(*layer).into()]);
        }
    }

    pub fn symbols(&self, module: &Module) -> Vec<String> {
        let constants =
            self.varying.iter().chain(self.fixed.iter().map(|(base, _)| base)).filter_map(|base| match base {
                Base::Weights(Weights::Embedded(id)) => Some(&module.constants[id.0].name),
                Base::Pointer(_) | Base::Weights(Weights::External(_)) | Base::Number => None,
            });
        let function = if let Body::Called(id) = self.body { Some(&module.functions[id.0].0) } else { None };
        constants.chain(function).map(|name| format!("{}_{name}", module.name)).collect()
    }
}

/// Emits a stage's calls. Each is a site and its varying numbers, and is made only while `goes_on` holds.
pub fn call_all(
    library: &mut Library,
    b: &mut Builder,
    pointers: &[Expr],
    calls: &[(Site, Vec<isize>)],
    goes_on: &Expr,
) {
    if calls.len() > MAX_STRAIGHT_STEPS {
        return b.when(goes_on.clone(), |b| run_from_table(library, b, pointers, calls, goes_on));
    }
    for (site, numbers) in calls {
        b.when(goes_on.clone(), |b| site.call(b, pointers, numbers.iter().map(|&number| number.into())));
    }
}

/// Emits a loop that makes the calls from a table. Each record is a site's index, followed by its varying numbers.
fn run_from_table(
    library: &mut Library,
    b: &mut Builder,
    pointers: &[Expr],
    calls: &[(Site, Vec<isize>)],
    goes_on: &Expr,
) {
    let (mut sites, mut table): (Vec<&Site>, Vec<isize>) = (Vec::new(), Vec::new());
    for (site, numbers) in calls {
        if !sites.contains(&site) {
            sites.push(site);
        }
        table.extend(sites.iter().position(|known| *known == site).map(usize::cast_signed));
        table.extend(numbers);
    }
    let field = if table.iter().all(|&number| i16::try_from(number).is_ok()) { Type::I16 } else { Type::I32 };
    let bytes: Vec<u8> = table.iter().flat_map(|number| number.to_le_bytes().into_iter().take(field.bytes())).collect();
    let len = bytes.len();

    let record = b.variable("record", library.constant("schedule", bytes));
    let read = |index: usize| record.at(index * field.bytes()).load(field).to(Type::I32);
    let end = b.bind("end", record.at(len));
    b.do_while_at_most(calls.len(), |b| {
        b.switch(read(0), sites.len(), |b, index| {
            sites[index].call(b, pointers, (1..).map(read));
            b.advance(record, (1 + sites[index].varying.len()) * field.bytes());
        });
        record.get().differs_from(end) & goes_on
    });
}
