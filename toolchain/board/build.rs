//! `include_dir!` does not tell Cargo which files it reads.

fn main() {
    println!("cargo::rerun-if-changed=boards");
}
