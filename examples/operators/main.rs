//! Compiles `reader.rs` into `build/TARGET/`. From the top of the repository:
//!
//!     cargo run --example operators -- cortex-m4f cortex-m55 rv32imc

mod reader;

use std::process::ExitCode;

use tinsmith::{Error, Model, Options, Target};

fn build(targets: &[String]) -> Result<(), Error> {
    let model = reader::reader(&Model::read("examples/digits/digits.tflite")?)?;
    for target in targets {
        let target = Target::find(target)?;
        let bundle = tinsmith::compile(&model, &target, &Options::default())?;
        let folder = format!("build/{}", target.name());
        bundle.write(&folder)?;
        println!("{folder}/libreader.a: {} bytes of RAM, {} of flash", bundle.ram_size(), bundle.flash_size());
    }
    Ok(())
}

fn main() -> ExitCode {
    let targets: Vec<String> = std::env::args().skip(1).collect();
    if targets.is_empty() {
        eprintln!("usage: operators TARGET...");
        return ExitCode::from(2);
    }
    build(&targets).inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
