//! Safe forms of the shim's functions, and of the few parts of LLVM's C API that inkwell does not serve.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char, c_uint, c_void};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::{ptr, slice};

use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::debug_info::{DIExpression, DILocalVariable, DILocation, DebugInfoBuilder};
use inkwell::module::Module;
use inkwell::targets::{FileType, Target, TargetMachine, TargetTriple};
use inkwell::values::{AsValueRef, BasicValueEnum, IntValue, PointerValue};
use llvm_sys::LLVMDiagnosticSeverity::{LLVMDSError, LLVMDSWarning};
use llvm_sys::core::{
    LLVMContextSetDiagnosticHandler, LLVMDisposeMessage, LLVMGetDiagInfoDescription, LLVMGetDiagInfoSeverity,
};
use llvm_sys::debuginfo::{LLVMDIBuilderInsertDbgValueRecordAtEnd, LLVMDIBuilderInsertDeclareRecordAtEnd};
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::{LLVMDiagnosticInfoRef, LLVMModuleRef};
use llvm_sys::target_machine::{LLVMTargetMachineRef, LLVMTargetRef};

use crate::Error;

/// Collects the byte strings that the shim returns during one call.
#[repr(C)]
struct Sink<'a> {
    state: *mut c_void,
    accept: unsafe extern "C" fn(*mut c_void, *const u8, usize),
    borrow: PhantomData<&'a mut ()>,
}

impl<'a> Sink<'a> {
    fn new(runs: &'a mut Vec<Vec<u8>>) -> Self {
        unsafe extern "C" fn accept(state: *mut c_void, bytes: *const u8, length: usize) {
            // SAFETY: `state` is the vector that the sink borrows, and the shim passes a live string.
            unsafe { (*state.cast::<Vec<Vec<u8>>>()).push(slice::from_raw_parts(bytes, length).to_vec()) }
        }
        Self { state: ptr::from_mut(runs).cast(), accept, borrow: PhantomData }
    }
}

unsafe extern "C" {
    fn tinsmith_known_names(target: LLVMTargetRef, triple: *const c_char, cpus: Sink, features: Sink);
    fn tinsmith_enabled_features(
        target: LLVMTargetRef,
        triple: *const c_char,
        cpu: *const c_char,
        features: *const c_char,
        enabled: Sink,
    );
    fn tinsmith_check_riscv_extensions(bits: c_uint, features: *const c_char, problem: Sink);
    fn tinsmith_configure(machine: LLVMTargetMachineRef, hard_float: bool);
    fn tinsmith_erase_named_metadata(module: LLVMModuleRef);
    fn tinsmith_hide_float_choices(module: LLVMModuleRef);
    fn tinsmith_emit(machine: LLVMTargetMachineRef, module: LLVMModuleRef, assembly: bool, file: Sink, frames: Sink);
    fn tinsmith_assemble(machine: LLVMTargetMachineRef, text: *const u8, length: usize, object: Sink, problems: Sink);
}

fn strings<C: FromIterator<String>>(runs: Vec<Vec<u8>>) -> C {
    runs.iter().map(|run| String::from_utf8_lossy(run).into_owned()).collect()
}

fn c_string(names: &str) -> CString {
    CString::new(names).expect("names are checked against LLVM's own")
}

/// Sets options that LLVM keeps for the whole process. Call it once, before LLVM is used.
pub fn set_options(options: &[&str]) {
    let arguments: Vec<CString> = ["tinsmith"].iter().chain(options).map(|option| c_string(option)).collect();
    let pointers: Vec<*const c_char> = arguments.iter().map(|argument| argument.as_ptr()).collect();
    // SAFETY: the strings outlive the call, and LLVM copies what it keeps of them.
    unsafe { llvm_sys::support::LLVMParseCommandLineOptions(pointers.len() as i32, pointers.as_ptr(), c"".as_ptr()) }
}

/// The names of an architecture's CPUs, and of its features.
pub fn known_names(target: &Target, triple: &TargetTriple) -> (BTreeSet<String>, BTreeSet<String>) {
    let (mut cpus, mut features) = (Vec::new(), Vec::new());
    // SAFETY: every pointer outlives the call, and the shim keeps none.
    unsafe {
        tinsmith_known_names(target.as_mut_ptr(), triple.as_ptr(), Sink::new(&mut cpus), Sink::new(&mut features))
    }
    (strings(cpus), strings(features))
}

/// The features that are on once a list of changes is applied to a CPU.
pub fn enabled_features(target: &Target, triple: &TargetTriple, cpu: &str, changes: &str) -> BTreeSet<String> {
    let (cpu, changes, mut enabled) = (c_string(cpu), c_string(changes), Vec::new());
    let sink = Sink::new(&mut enabled);
    // SAFETY: every pointer outlives the call, and the shim keeps none.
    unsafe { tinsmith_enabled_features(target.as_mut_ptr(), triple.as_ptr(), cpu.as_ptr(), changes.as_ptr(), sink) }
    strings(enabled)
}

/// Why RISC-V does not allow these features together, if it does not. LLVM would end the process over it.
pub fn riscv_conflict(bits: u32, features: &BTreeSet<String>) -> Option<String> {
    let features = c_string(&Vec::from_iter(features.iter().map(String::as_str)).join(","));
    let mut problem = Vec::new();
    // SAFETY: every pointer outlives the call, and the shim keeps none.
    unsafe { tinsmith_check_riscv_extensions(bits, features.as_ptr(), Sink::new(&mut problem)) }
    strings::<Vec<_>>(problem).pop()
}

/// Sets the float ABI, gives each function and constant a section, and turns off unwind tables and fused multiplies.
pub fn configure(machine: &mut TargetMachine, hard_float: bool) {
    // SAFETY: the machine is live, and ours alone.
    unsafe { tinsmith_configure(machine.as_mut_ptr(), hard_float) }
}

/// Assembles text into an object. A warning is an error.
pub fn assemble(machine: &TargetMachine, text: &str) -> Result<Vec<u8>, Error> {
    let (mut object, mut problems) = (Vec::new(), Vec::new());
    let (object_sink, problem_sink) = (Sink::new(&mut object), Sink::new(&mut problems));
    // SAFETY: every pointer outlives the call, and the shim keeps none.
    unsafe { tinsmith_assemble(machine.as_mut_ptr(), text.as_ptr(), text.len(), object_sink, problem_sink) }
    if problems.is_empty() { Ok(object.concat()) } else { Err(Error::Llvm(strings::<Vec<_>>(problems).join("\n"))) }
}

/// Drops the module's flags and the name of its producer.
pub fn erase_named_metadata(module: &Module) {
    // SAFETY: the module is live, and inkwell holds no reference to named metadata.
    unsafe { tinsmith_erase_named_metadata(module.as_mut_ptr()) }
}

/// Keeps the code generator from seeing a choice between two constant floats. It would load the choice from a table,
/// whose address LLVM 22 cannot take on Xtensa.
pub fn hide_float_choices(module: &Module) {
    // SAFETY: the module is live, and the shim only adds instructions to it.
    unsafe { tinsmith_hide_float_choices(module.as_mut_ptr()) }
}

/// A pointer plus a count of bytes, with no promise that it stays inside an object.
pub fn offset<'c>(
    context: &'c Context,
    builder: &Builder<'c>,
    base: PointerValue<'c>,
    bytes: IntValue<'c>,
) -> Result<PointerValue<'c>, BuilderError> {
    // SAFETY: one index is valid for any element type.
    unsafe { builder.build_gep(context.i8_type(), base, &[bytes], "") }
}

/// Declares that a debug variable lives in a stack slot. inkwell's own method mistakes the resulting debug record for
/// an instruction.
pub fn declare_variable(
    builder: &DebugInfoBuilder,
    variable: DILocalVariable,
    slot: PointerValue,
    location: DILocation,
    block: BasicBlock,
) {
    let (variable, itself) = (variable.as_mut_ptr(), builder.create_expression(Vec::new()).as_mut_ptr());
    let (builder, location, block) = (builder.as_mut_ptr(), location.as_mut_ptr(), block.as_mut_ptr());
    // SAFETY: all are live, and the block owns the record.
    unsafe { LLVMDIBuilderInsertDeclareRecordAtEnd(builder, slot.as_value_ref(), variable, itself, location, block) };
}

/// As [`declare_variable`], but says that from here on the variable is an expression of a value.
pub fn bind_variable(
    builder: &DebugInfoBuilder,
    variable: DILocalVariable,
    value: BasicValueEnum,
    expression: DIExpression,
    location: DILocation,
    block: BasicBlock,
) {
    let (variable, value, expression) = (variable.as_mut_ptr(), value.as_value_ref(), expression.as_mut_ptr());
    let (builder, location, block) = (builder.as_mut_ptr(), location.as_mut_ptr(), block.as_mut_ptr());
    // SAFETY: all are live, and the block owns the record.
    unsafe { LLVMDIBuilderInsertDbgValueRecordAtEnd(builder, value, variable, expression, location, block) };
}

/// A context that records LLVM's errors and warnings. Left alone, LLVM prints them, and exits on an error.
pub struct Session {
    pub context: Context,
    // Boxed because the context holds its address, and declared last so that it outlives the context.
    complaints: Box<RefCell<Vec<String>>>,
}

impl Session {
    pub fn new() -> Self {
        extern "C" fn record(info: LLVMDiagnosticInfoRef, complaints: *mut c_void) {
            // SAFETY: LLVM passes a live diagnostic, and the pointer that `new` gave it.
            unsafe {
                if matches!(LLVMGetDiagInfoSeverity(info), LLVMDSError | LLVMDSWarning) {
                    let text = LLVMGetDiagInfoDescription(info);
                    let message = CStr::from_ptr(text).to_string_lossy().trim_end().to_owned();
                    (*complaints.cast::<RefCell<Vec<String>>>()).borrow_mut().push(message);
                    LLVMDisposeMessage(text);
                }
            }
        }
        let session = Self { context: Context::create(), complaints: Box::default() };
        let complaints = ptr::from_ref(&*session.complaints).cast_mut().cast();
        // SAFETY: the box outlives the context, and neither leaves this thread while LLVM runs.
        unsafe { LLVMContextSetDiagnosticHandler(session.context.raw(), Some(record), complaints) }
        session
    }

    /// Fails if LLVM has complained. Even a warning, such as of a clobbered reserved register, means wrong code.
    fn check(&self) -> Result<(), Error> {
        let complaints = self.complaints.take();
        if complaints.is_empty() { Ok(()) } else { Err(Error::Llvm(complaints.join("\n"))) }
    }

    /// Links `from` into `into`. inkwell's own method would replace our diagnostic handler.
    pub fn link(&self, into: &Module, from: Module) -> Result<(), Error> {
        // SAFETY: both are live, and LLVM destroys `from`, so we must not. Failure goes to the handler.
        unsafe { LLVMLinkModules2(into.as_mut_ptr(), ManuallyDrop::new(from).as_mut_ptr()) };
        self.check()
    }

    /// Generates code. Returns the file, and a line for each function with its name, frame size and callees, separated
    /// by tabs.
    pub fn emit(
        &self,
        machine: &TargetMachine,
        module: Module,
        kind: FileType,
    ) -> Result<(Vec<u8>, Vec<String>), Error> {
        let (mut file, mut frames) = (Vec::new(), Vec::new());
        let (machine, assembly) = (machine.as_mut_ptr(), kind == FileType::Assembly);
        // SAFETY: every pointer outlives the call, and the shim keeps none.
        unsafe { tinsmith_emit(machine, module.as_mut_ptr(), assembly, Sink::new(&mut file), Sink::new(&mut frames)) }
        self.check()?;
        Ok((file.concat(), strings(frames)))
    }
}
