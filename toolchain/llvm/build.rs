//! Compiles the shim against the LLVM that llvm-sys found, and libjit to bitcode with that LLVM's Clang.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rerun-if-changed=libjit-src");
    compile_shim()?;
    forget_host_c_flags();
    compile_libjit()
}

fn llvm_config(question: &str) -> Result<String> {
    let program = env::var_os("DEP_LLVM_22_CONFIG_PATH").ok_or("LLVM 22 was not found; scripts/setup installs it")?;
    Ok(String::from_utf8(Command::new(program).arg(question).output()?.stdout)?.trim().to_owned())
}

fn files(folder: &str, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    Ok(paths)
}

fn compile_shim() -> Result<()> {
    cc::Build::new()
        .cpp(true)
        // LLVM's headers are included as system headers, so our warning flags do not apply to them.
        .flags(["-isystem", &llvm_config("--includedir")?])
        .flags(llvm_config("--cxxflags")?.split_whitespace())
        // The shim does little work, and LLVM's headers are slow to optimise.
        .opt_level(0)
        .files(files("shim", "cpp")?)
        .try_compile("tinsmith_shim")?;
    Ok(())
}

/// cc would apply flags such as `-march=native` or `-fstack-protector` to bitcode that must suit every target.
#[allow(unsafe_code)]
fn forget_host_c_flags() {
    for name in ["CFLAGS", "TARGET_CFLAGS"] {
        // SAFETY: this program has one thread.
        unsafe { env::remove_var(name) }
    }
}

/// Writes `OUT_DIR/libjit/POINTER_BYTES/ROUTINE.bc`.
fn compile_libjit() -> Result<()> {
    let clang = Path::new(&llvm_config("--bindir")?).join("clang");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let libjit = out.join("libjit");
    if libjit.exists() {
        fs::remove_dir_all(&libjit)?;
    }
    let sources = files("libjit-src", "c")?;
    // WebAssembly lays data out as all our targets do, and its calling convention leaves no mark on the bitcode.
    for (pointer_bytes, triple) in [("4", "wasm32-unknown-unknown"), ("8", "wasm64-unknown-unknown")] {
        let objects = cc::Build::new()
            .compiler(&clang)
            .target(triple)
            .no_default_flags(true)
            .inherit_rustflags(false)
            .flag(format!("--target={triple}"))
            .flags(["-std=c11", "-ffreestanding", "-fno-strict-aliasing", "-ffp-contract=off"])
            // Optimisation waits until the target and the constants are known.
            .flags(["-emit-llvm", "-O2", "-Xclang", "-disable-llvm-passes", "-g0"])
            .warnings(true)
            .warnings_into_errors(true)
            .out_dir(out.join(triple))
            .files(&sources)
            .try_compile_intermediates()?;
        let folder = libjit.join(pointer_bytes);
        fs::create_dir_all(&folder)?;
        for (source, object) in sources.iter().zip(objects) {
            fs::copy(object, folder.join(source.file_name().unwrap_or_default()).with_extension("bc"))?;
        }
    }
    Ok(())
}
