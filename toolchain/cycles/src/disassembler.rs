//! Turns a stretch of an image into text, with LLVM. It holds all of this crate's unsafe code.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr;
use std::sync::Once;

use inkwell::targets::{InitializationConfig, Target};
use llvm_sys::disassembler::{
    LLVMCreateDisasmCPUFeatures, LLVMDisasmContextRef, LLVMDisasmDispose, LLVMDisasmInstruction,
};
use tinsmith_target::Architecture;

use crate::trace::Stretch;
use crate::{Error, Image};

const RISCV_EXTENSIONS: &CStr = c"+m,+a,+f,+d,+c,+v,+zfh,+zvfh,+zba,+zbb,+zbc,+zbs,+zbkb,+zcb,+zicond";

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: u64,
    pub size: usize,
    pub mnemonic: String,
    pub operands: String,
}

impl Instruction {
    /// Reads a line as LLVM prints it.
    pub fn new(address: u64, size: usize, line: &str) -> Self {
        let code = ["@", "//", "# "].iter().fold(line, |line, mark| line.split(mark).next().unwrap_or(line)).trim();
        let (mnemonic, operands) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        Self { address, size, mnemonic: mnemonic.to_owned(), operands: operands.trim().to_owned() }
    }
}

pub struct Disassembler(LLVMDisasmContextRef);

impl Disassembler {
    /// It takes the instructions of an architecture's richest core, since the firmware may use more than the library.
    pub fn new(architecture: Architecture) -> Self {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            let config = InitializationConfig::default();
            Target::initialize_arm(&config);
            Target::initialize_aarch64(&config);
            Target::initialize_riscv(&config);
        });
        let (triple, cpu, features) = match architecture {
            Architecture::Thumb => (c"thumbv8.1m.main-none-eabi", c"cortex-m55", c""),
            Architecture::AArch64 => (c"aarch64-none-elf", c"generic", c"+all"),
            Architecture::RiscV32 => (c"riscv32-none-elf", c"generic-rv32", RISCV_EXTENSIONS),
            Architecture::RiscV64 => (c"riscv64-none-elf", c"generic-rv64", RISCV_EXTENSIONS),
            Architecture::Arm | Architecture::X86_64 | Architecture::Xtensa => {
                unreachable!("no model is for {architecture:?}")
            }
        };
        let [triple, cpu, features] = [triple, cpu, features].map(CStr::as_ptr);
        // SAFETY: the strings are static, and there are no callbacks.
        let context = unsafe { LLVMCreateDisasmCPUFeatures(triple, cpu, features, ptr::null_mut(), 0, None, None) };
        assert!(!context.is_null(), "LLVM has no disassembler for {architecture:?}");
        Self(context)
    }

    /// The result is never empty.
    pub fn stretch(&mut self, image: &Image, Stretch { first, last }: Stretch) -> Result<Vec<Instruction>, Error> {
        let bytes = image.bytes_from(first).ok_or(Error::UnknownInstruction(first))?;
        let (mut code, mut address) = (Vec::new(), first);
        while address <= last {
            let instruction = self.instruction(&bytes[(address - first) as usize..], address);
            let instruction = instruction.ok_or(Error::UnknownInstruction(address))?;
            address += instruction.size as u64;
            code.push(instruction);
        }
        match code.last() {
            Some(instruction) if instruction.address == last => Ok(code),
            _ => Err(Error::UnknownInstruction(last)),
        }
    }

    fn instruction(&mut self, bytes: &[u8], address: u64) -> Option<Instruction> {
        let mut line = [0_u8; 160];
        let (input, output) = (bytes.as_ptr().cast_mut(), line.as_mut_ptr().cast());
        // SAFETY: LLVM only reads `bytes`, and stays within both lengths.
        let size = unsafe { LLVMDisasmInstruction(self.0, input, bytes.len() as u64, address, output, line.len()) };
        let line = CStr::from_bytes_until_nul(&line).ok()?.to_str().ok()?;
        (size != 0).then(|| Instruction::new(address, size, line))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: this value owns the context.
        unsafe { LLVMDisasmDispose(self.0) }
    }
}
