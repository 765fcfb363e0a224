//! Functions and their statements.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::types::BasicType;
use inkwell::values::{BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, PointerValue};
use tinsmith_loops::{Callee, Expr, Function, Stmt, Type, Var};

use super::assembly::StackOperands;
use super::debug::Place;
use super::{Unit, call, literal, value_type};
use crate::Error;

/// The state of one function's translation.
pub(super) struct Body<'u, 'a, 'c> {
    pub unit: &'u mut Unit<'a, 'c>,
    pub builder: Builder<'c>,
    pub function: FunctionValue<'c>,
    /// A builder that stays in the entry block, where an alloca is part of the fixed frame.
    frame_builder: Builder<'c>,
    variables: Vec<PointerValue<'c>>,
    /// The loops around the current statement, outermost first.
    pub loops: Vec<Loop<'u, 'c>>,
    pub stack_operands: StackOperands<'c>,
    pub debug_place: Option<Place<'c>>,
}

pub(super) struct Loop<'u, 'c> {
    /// The block that enters the loop.
    pub preheader: BasicBlock<'c>,
    pub body: &'u [Stmt],
}

pub(super) fn define<'u, 'c>(
    unit: &'u mut Unit<'_, 'c>,
    source: &'u Function,
    function: FunctionValue<'c>,
) -> Result<(), Error> {
    let context = unit.context;
    let mut body = Body {
        unit,
        builder: context.create_builder(),
        function,
        frame_builder: context.create_builder(),
        variables: Vec::new(),
        loops: Vec::new(),
        stack_operands: StackOperands::default(),
        debug_place: None,
    };
    let (entry, start) = (body.new_block("entry"), body.new_block("start"));
    body.frame_builder.position_at_end(entry);
    body.builder.position_at_end(start);
    for &(name, ty) in &source.variables {
        body.variables.push(body.frame_builder.build_alloca(value_type(context, ty), name)?);
    }
    body.debug_place = body.unit.debug.as_ref().map(|debug| debug.describe(source, function, &body.variables));
    for (parameter, &place) in function.get_param_iter().zip(&body.variables) {
        parameter.set_name(&place.get_name().to_string_lossy());
        body.builder.build_store(place, parameter)?;
    }
    body.statements(&source.body)?;
    if only_forwards(source) {
        let last_call = body.current_block().get_instructions().filter_map(|each| each.try_into().ok()).last();
        last_call.inspect(|call: &CallSiteValue| call.set_tail_call(true));
    }
    body.mark(|listing| listing.function(source).last - u32::from(source.result.is_some()));
    let result = source.result.as_ref().map(|result| body.evaluate(result)).transpose()?;
    body.builder.build_return(result.as_ref().map(|value| value as &dyn BasicValue))?;
    body.frame_builder.build_unconditional_branch(start)?;
    Ok(())
}

/// Whether a function only passes some values on to another. It can then jump there, and take no stack.
fn only_forwards(function: &Function) -> bool {
    let [before @ .., Stmt::Call { result: Some(result), .. }] = &function.body[..] else { return false };
    function.result == Some(result.get()) && before.iter().all(|each| matches!(each, Stmt::Assign(..)))
}

impl<'u, 'c> Body<'u, '_, 'c> {
    pub fn place(&self, var: Var) -> PointerValue<'c> {
        self.variables[var.index]
    }

    /// Space in the frame, aligned to a word at least and to the whole type if the stack's alignment allows.
    pub fn reserve(&self, name: &str, ty: Type, count: usize) -> Result<PointerValue<'c>, Error> {
        let element = value_type(self.unit.context, ty);
        let size = self.unit.machine.llvm.get_target_data().get_abi_size(&element) as usize;
        let align = size.next_power_of_two().clamp(4, self.unit.machine.stack_alignment());
        let ty = if count == 1 { element } else { element.array_type(count as u32).into() };
        let space = self.frame_builder.build_alloca(ty, name)?;
        space.as_instruction().expect("an alloca is an instruction").set_alignment(align as u32)?;
        Ok(space)
    }

    pub fn current_block(&self) -> BasicBlock<'c> {
        self.builder.get_insert_block().expect("the builder is always in a block")
    }

    fn new_block(&self, name: &str) -> BasicBlock<'c> {
        self.unit.context.append_basic_block(self.function, name)
    }

    /// Continues in `block`, and moves it after the current block so that the IR reads in order.
    fn enter(&self, block: BasicBlock<'c>) {
        block.move_after(self.current_block()).expect("both blocks are in the function");
        self.builder.position_at_end(block);
    }

    pub fn statements(&mut self, statements: &'u [Stmt]) -> Result<(), Error> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &'u Stmt) -> Result<(), Error> {
        self.mark(|listing| listing.statement(statement).first);
        match statement {
            Stmt::Assign(var, value) => {
                self.builder.build_store(self.place(*var), self.evaluate(value)?)?;
                Ok(())
            }
            Stmt::Reserve { var, ty, count } => {
                self.builder.build_store(self.place(*var), self.reserve("space", *ty, *count)?)?;
                Ok(())
            }
            Stmt::Store { address, value, align, mask: None } => self.store(address, value, *align),
            Stmt::Store { address, value, align, mask: Some(mask) } if value.ty().lanes == 1 => {
                self.branch(mask, |body| body.store(address, value, *align), |_| Ok(()))
            }
            Stmt::Store { address, value, align, mask: Some(mask) } => self.store_masked(address, value, *align, mask),
            Stmt::DoWhile { body, condition, .. } => self.do_while(statement, body, condition),
            Stmt::If { condition, then, otherwise } => {
                self.branch(condition, |body| body.statements(then), |body| body.statements(otherwise))
            }
            Stmt::Switch { index, cases } => self.switch(index, cases),
            Stmt::Call { callee, arguments, result } => self.call(callee, arguments, *result),
            Stmt::Assembly(assembly) => self.assembly(assembly),
            Stmt::Scope(scope, body) => self.scope(statement, scope, body),
        }
    }

    fn store(&self, address: &Expr, value: &Expr, align: usize) -> Result<(), Error> {
        let store = self.builder.build_store(self.evaluate(address)?.into_pointer_value(), self.evaluate(value)?)?;
        Ok(store.set_alignment(align as u32)?)
    }

    fn store_masked(&self, address: &Expr, value: &Expr, align: usize, mask: &Expr) -> Result<(), Error> {
        let arguments = [self.evaluate(value)?, self.evaluate(address)?, self.evaluate(mask)?];
        let intrinsic = self.overloaded("llvm.masked.store", &[arguments[0].get_type(), arguments[1].get_type()]);
        let align = self.unit.context.create_enum_attribute(Attribute::get_named_enum_kind_id("align"), align as u64);
        call(&self.builder, intrinsic, &arguments)?.add_attribute(AttributeLoc::Param(1), align);
        Ok(())
    }

    fn do_while(&mut self, statement: &Stmt, body: &'u [Stmt], condition: &Expr) -> Result<(), Error> {
        let (head, done) = (self.new_block("loop"), self.new_block("done"));
        self.loops.push(Loop { preheader: self.current_block(), body });
        self.builder.build_unconditional_branch(head)?;
        self.enter(head);
        self.statements(body)?;
        self.mark(|listing| listing.statement(statement).last);
        self.builder.build_conditional_branch(self.evaluate(condition)?.into_int_value(), head, done)?;
        self.loops.pop();
        self.enter(done);
        Ok(())
    }

    fn branch(
        &mut self,
        condition: &Expr,
        then: impl FnOnce(&mut Self) -> Result<(), Error>,
        otherwise: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let [yes, no, join] = ["then", "else", "join"].map(|name| self.new_block(name));
        self.builder.build_conditional_branch(self.evaluate(condition)?.into_int_value(), yes, no)?;
        self.arm(yes, join, then)?;
        self.arm(no, join, otherwise)?;
        self.enter(join);
        Ok(())
    }

    fn switch(&mut self, index: &Expr, cases: &'u [Vec<Stmt>]) -> Result<(), Error> {
        let label = |at: usize| literal(self.unit.context, index.ty(), at as i64).into_int_value();
        let arms: Vec<_> = (0..cases.len()).map(|at| (label(at), self.new_block("case"))).collect();
        let (impossible, join) = (self.new_block("impossible"), self.new_block("join"));
        self.builder.build_switch(self.evaluate(index)?.into_int_value(), impossible, &arms)?;
        self.enter(impossible);
        self.builder.build_unreachable()?;
        for ((_, block), case) in arms.into_iter().zip(cases) {
            self.arm(block, join, |body| body.statements(case))?;
        }
        self.enter(join);
        Ok(())
    }

    fn arm(
        &mut self,
        block: BasicBlock<'c>,
        join: BasicBlock<'c>,
        fill: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.enter(block);
        fill(self)?;
        self.builder.build_unconditional_branch(join)?;
        Ok(())
    }

    fn call(&mut self, callee: &Callee, arguments: &[Expr], result: Option<Var>) -> Result<(), Error> {
        let returns = result.map(|var| var.ty);
        let function =
            match callee {
                Callee::Function(id) => *self.unit.functions.get(id.0).ok_or_else(|| {
                    Error::Malformed(format!("it calls function {}, which is not an earlier one", id.0))
                })?,
                Callee::External(symbol) => self.unit.external(symbol, arguments.iter().map(Expr::ty), returns),
            };
        let values: Vec<BasicValueEnum> = arguments.iter().map(|expr| self.evaluate(expr)).collect::<Result<_, _>>()?;
        let returned = call(&self.builder, function, &values)?.try_as_basic_value().basic();
        if let Some((var, value)) = result.zip(returned) {
            self.builder.build_store(self.place(var), value)?;
        }
        Ok(())
    }
}
