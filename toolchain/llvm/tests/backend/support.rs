//! Small modules, and ways to compile and run them.

use std::fs::{self, File};
use std::process::Command;

use goblin::elf::Elf;
use tinsmith_llvm::{Backend, Compiled, Error, Options};
use tinsmith_loops::{Assembly, Builder, Constant, ConstantId, Expr, Function, FunctionId, Module, Operand, Type};
use tinsmith_target::Target;

/// A module `m` whose export, `int run(void *data)`, has this body.
pub fn module(body: impl FnOnce(&mut Module, &mut Builder, Expr)) -> Module {
    let (mut module, mut b) = (Module { name: "m".to_owned(), ..Module::default() }, Builder::default());
    let data = b.parameter("data", Type::POINTER).get();
    body(&mut module, &mut b, data);
    let run = add_function(&mut module, "run", b.finish(Some(0.into())));
    module.exports.push(run);
    module
}

pub fn add_function(module: &mut Module, name: &str, function: Function) -> FunctionId {
    module.functions.push((name.to_owned(), function));
    FunctionId(module.functions.len() - 1)
}

pub fn add_constant(module: &mut Module, name: &str, words: &[i32]) -> Expr {
    module.constants.push(Constant { name: name.to_owned(), align: 4, bytes: to_bytes(words) });
    ConstantId(module.constants.len() - 1).into()
}

pub fn assembly(lines: &[&str], operands: Vec<Operand>, clobbers: &[&str]) -> Assembly {
    let owned = |strings: &[&str]| strings.iter().map(|&string| string.to_owned()).collect();
    Assembly { lines: owned(lines), operands, clobbers: owned(clobbers), loops: Vec::new() }
}

pub fn to_bytes(words: &[i32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn to_words(bytes: &[u8]) -> Vec<i32> {
    bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect()
}

/// A shipped target by its name, or the text of a target file.
pub fn backend(target: &str) -> Result<Backend, Error> {
    Backend::new(&if target.contains('=') { Target::parse("mine", target) } else { Target::find(target) }.unwrap())
}

pub fn try_compile(target: &str, module: &Module) -> Result<Compiled, Error> {
    backend(target)?.compile(module, &Options { llvm_ir: true, asm: true, ..Options::default() })
}

pub fn compile(target: &str, module: &Module) -> Compiled {
    try_compile(target, module).unwrap_or_else(|error| panic!("{target}: {error}"))
}

pub fn asm(target: &str, module: &Module) -> String {
    compile(target, module).asm.unwrap()
}

pub fn section<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let elf = Elf::parse(object).unwrap();
    let header = elf.section_headers.iter().find(|header| elf.shdr_strtab.get_at(header.sh_name) == Some(name))?;
    Some(&object[header.file_range()?])
}

/// Links an object with a C program, with warnings fatal. The result is `program` in the folder.
pub fn link(compiler: &str, program: &str, object: &[u8]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.c"), program).unwrap();
    fs::write(folder.path().join("m.o"), object).unwrap();
    let mut words = compiler.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(["main.c", "m.o", "-o", "program", "-Wl,--fatal-warnings"]).args(words).current_dir(&folder);
    let output = command.output().unwrap_or_else(|error| panic!("{compiler}: {error}"));
    assert!(output.status.success(), "{compiler}: {}", String::from_utf8_lossy(&output.stderr));
    folder
}

/// Runs a C program that is linked with an object on this machine, and gives what it prints.
pub fn run_program(program: &str, object: &[u8], input: &[u8]) -> Vec<u8> {
    let folder = link("cc", program, object);
    let path = folder.path().join("input");
    fs::write(&path, input).unwrap();
    let output = Command::new(folder.path().join("program")).stdin(File::open(path).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", output.status);
    output.stdout
}

/// Calls `run` on this machine, and gives the data as it leaves them.
pub fn run(module: &Module, data: &[u8]) -> Vec<u8> {
    const PROGRAM: &str = "
        #include <stdio.h>
        int m_run(void *);
        static _Alignas(64) char data[1 << 20];
        int main(void) {
            size_t size = fread(data, 1, sizeof data, stdin);
            return m_run(data) || fwrite(data, 1, size, stdout) != size;
        }";
    run_program(PROGRAM, &compile("host", module).object, data)
}

pub fn run_words(module: &Module, data: &[i32]) -> Vec<i32> {
    to_words(&run(module, &to_bytes(data)))
}
