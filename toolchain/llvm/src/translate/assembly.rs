//! Inline assembly, and the stack slots of its operands.

use std::collections::HashMap;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::types::{AnyType, BasicType};
use inkwell::values::{BasicValueEnum, PointerValue};
use tinsmith_loops::{Assembly, BinaryOp, Expr, ExprKind, Operand, Stmt, Type, Var};
use tinsmith_target::Architecture;

use super::statement::Body;
use super::value_type;
use crate::Error;

/// The slots of a function's `Stack` operands, which blocks share where they can.
#[derive(Default)]
pub(super) struct StackOperands<'c> {
    /// The slots of loop-invariant values. Each is filled once, in the loop's preheader.
    invariant: HashMap<(BasicBlock<'c>, Expr), PointerValue<'c>>,
    /// The slots that are filled just before each use, keyed by position among an assembly block's non-invariant
    /// operands.
    transient: HashMap<(usize, Type), PointerValue<'c>>,
}

/// How an operand is written in the assembly's text.
enum Spelling {
    /// The operand that LLVM knows by this number.
    Operand(usize),
    Text(String),
}

/// An argument of the LLVM call that represents an assembly block.
struct Input<'c> {
    constraint: String,
    value: BasicValueEnum<'c>,
    /// For an operand in memory, the type that `value` points to.
    pointee: Option<Type>,
}

impl<'c> Body<'_, '_, 'c> {
    pub fn assembly(&mut self, block: &Assembly) -> Result<(), Error> {
        let (context, architecture) = (self.unit.context, self.unit.machine.target.architecture);
        let output_count = block.operands.iter().filter(|operand| written(operand).is_some()).count();
        // Unless outputs are early clobbers, one may share its register with an input of equal value.
        let output_mark = if block.lines.is_empty() { "=" } else { "=&" };

        // LLVM numbers the outputs first.
        let (mut outputs, mut inputs, mut spellings) = (Vec::new(), Vec::new(), Vec::new());
        let mut transients = 0;
        for operand in &block.operands {
            let next_input = Spelling::Operand(output_count + inputs.len());
            spellings.push(match operand {
                Operand::In(constraint, value) => {
                    inputs.push(Input { constraint: constraint.clone(), value: self.evaluate(value)?, pointee: None });
                    next_input
                }
                Operand::Out(constraint, var) | Operand::InOut(constraint, var) => {
                    let number = outputs.len();
                    outputs.push((format!("{output_mark}{constraint}"), *var));
                    if matches!(operand, Operand::InOut(..)) {
                        let value = self.evaluate(&var.get())?;
                        inputs.push(Input { constraint: number.to_string(), value, pointee: None });
                    }
                    Spelling::Operand(number)
                }
                Operand::Stack(value) => {
                    let slot = self.fill_slot(value, &mut transients)?;
                    if architecture.is_arm32() {
                        // Here LLVM would spend a register on the address of an `m` operand, so the shim fills in the
                        // slot's offset instead.
                        Spelling::Text(format!("[sp, #@slot({})]", slot.get_name().to_string_lossy()))
                    } else {
                        inputs.push(Input {
                            constraint: "*m".to_owned(),
                            value: slot.into(),
                            pointee: Some(value.ty()),
                        });
                        next_input
                    }
                }
            });
        }

        let clobbers = block.clobbers.iter().map(|name| match (name.as_str(), architecture) {
            ("cc", Architecture::X86_64) => "~{flags}".to_owned(),
            _ => format!("~{{{name}}}"),
        });
        let constraints: Vec<String> = (outputs.iter().map(|(constraint, _)| constraint.clone()))
            .chain(inputs.iter().map(|input| input.constraint.clone()))
            .chain(clobbers)
            .collect();
        let parameters: Vec<_> = inputs.iter().map(|input| input.value.get_type().into()).collect();
        let results: Vec<_> = outputs.iter().map(|(_, var)| value_type(context, var.ty)).collect();
        let ty = match results.as_slice() {
            [] => context.void_type().fn_type(&parameters, false),
            [only] => only.fn_type(&parameters, false),
            several => context.struct_type(several, false).fn_type(&parameters, false),
        };
        let text = respell(&block.lines.join("\n\t"), &spellings)?;
        let code = context.create_inline_asm(ty, text, constraints.join(","), true, false, None, false);

        let arguments: Vec<_> = inputs.iter().map(|input| input.value.into()).collect();
        let call = self.builder.build_indirect_call(ty, code, &arguments, "")?;
        for (at, pointee) in inputs.iter().enumerate().filter_map(|(at, input)| Some((at, input.pointee?))) {
            let kind = Attribute::get_named_enum_kind_id("elementtype");
            let attribute = context.create_type_attribute(kind, value_type(context, pointee).as_any_type_enum());
            call.add_attribute(AttributeLoc::Param(at as u32), attribute);
        }
        for (at, &(_, var)) in outputs.iter().enumerate() {
            let value = match call.try_as_basic_value().unwrap_basic() {
                BasicValueEnum::StructValue(all) => self.builder.build_extract_value(all, at as u32, "")?,
                only => only,
            };
            self.builder.build_store(self.place(var), value)?;
        }
        Ok(())
    }

    /// Stores a value in a slot, outside all the loops in which it is invariant. LLVM cannot hoist the store itself,
    /// since it must assume that the assembly writes the slot.
    fn fill_slot(&mut self, value: &Expr, transients: &mut usize) -> Result<PointerValue<'c>, Error> {
        let here = self.current_block();
        let slots = &self.stack_operands;
        let name = format!("operand{}.slot", slots.invariant.len() + slots.transient.len());
        let slot = if let Some(outermost) = self.loops.iter().find(|around| is_invariant(value, around.body)) {
            let key = (outermost.preheader, value.clone());
            if let Some(&filled) = slots.invariant.get(&key) {
                return Ok(filled);
            }
            self.builder.position_before(&outermost.preheader.get_terminator().expect("it branches to its loop"));
            let slot = self.reserve(&name, value.ty(), 1)?;
            self.stack_operands.invariant.insert(key, slot);
            slot
        } else {
            let key = (*transients, value.ty());
            *transients += 1;
            let slot =
                slots.transient.get(&key).map_or_else(|| self.reserve(&name, value.ty(), 1), |&slot| Ok(slot))?;
            self.stack_operands.transient.insert(key, slot);
            slot
        };
        let store = self.builder.build_store(slot, self.evaluate(value)?)?;
        store.set_alignment(slot.as_instruction().expect("a slot is an alloca").get_alignment()?)?;
        // The store is volatile so that it is neither removed nor reordered when only the assembly's text names the
        // slot.
        store.set_volatile(true)?;
        self.builder.position_at_end(here);
        Ok(slot)
    }
}

fn written(operand: &Operand) -> Option<Var> {
    match operand {
        Operand::Out(_, var) | Operand::InOut(_, var) => Some(*var),
        Operand::In(..) | Operand::Stack(_) => None,
    }
}

/// Whether an expression is safe to evaluate before a loop with this body, and keeps its value throughout.
fn is_invariant(expr: &Expr, body: &[Stmt]) -> bool {
    match expr.kind() {
        ExprKind::Int(_) | ExprKind::Constant(_) => true,
        ExprKind::Var(var) => !assigns(body, *var),
        ExprKind::Binary(BinaryOp::Div, ..) => false,
        ExprKind::Offset(a, b) | ExprKind::Binary(_, a, b) => is_invariant(a, body) && is_invariant(b, body),
        ExprKind::Cast(_, operand) => is_invariant(operand, body),
        _ => false,
    }
}

fn assigns(statements: &[Stmt], var: Var) -> bool {
    statements.iter().any(|statement| match statement {
        Stmt::Assign(assigned, _) | Stmt::Reserve { var: assigned, .. } => *assigned == var,
        Stmt::Assembly(block) => block.operands.iter().any(|operand| written(operand) == Some(var)),
        Stmt::DoWhile { body, .. } | Stmt::Scope(_, body) => assigns(body, var),
        Stmt::If { then, otherwise, .. } => assigns(then, var) || assigns(otherwise, var),
        Stmt::Switch { cases, .. } => cases.iter().any(|case| assigns(case, var)),
        Stmt::Store { .. } | Stmt::Call { .. } => false,
    })
}

/// Replaces each `$N` and `${N:modifier}`. LLVM's other escapes, `$$` and `${:uid}`, stay as they are.
fn respell(text: &str, spellings: &[Spelling]) -> Result<String, Error> {
    let malformed = |problem: &str| Error::Malformed(format!("{problem} in the assembly `{text}`"));
    let (mut result, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        result += before;
        if after.starts_with('$') || after.starts_with("{:") {
            result += "$";
            result += &after[..1];
            rest = &after[1..];
            continue;
        }
        let reference;
        (reference, rest) = match after.strip_prefix('{') {
            Some(braced) => braced.split_once('}').ok_or_else(|| malformed("`${` is not closed"))?,
            None => after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len())),
        };
        let (index, modifier) = reference.split_at(reference.find(':').unwrap_or(reference.len()));
        match index.parse().ok().and_then(|index: usize| spellings.get(index)) {
            Some(Spelling::Operand(number)) => result += &format!("${{{number}{modifier}}}"),
            Some(Spelling::Text(spelling)) if modifier.is_empty() => result += spelling,
            _ => return Err(malformed(&format!("there is no operand `${reference}`"))),
        }
    }
    Ok(result + rest)
}
