//! Compiles the meter, which the crate embeds, so that users need no C compiler for this computer.

use std::env;
use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=meter");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    // A newer compiler's warning must not stop an installation.
    let is_strict = env::var("PROFILE")? == "debug";
    let compiler =
        cc::Build::new().opt_level(2).debug(false).warnings(true).warnings_into_errors(is_strict).try_get_compiler()?;
    for version in [1, 2] {
        let mut command = compiler.to_command();
        command.args(["-std=c11", "-shared", "-fvisibility=hidden", &format!("-DINTERFACE_VERSION={version}")]);
        command.args(["meter/meter.c", "meter/trace.c", "-o"]).arg(out.join(format!("meter-{version}.so")));
        if !command.status()?.success() {
            return Err("the meter did not compile".into());
        }
    }
    Ok(())
}
