//! One build's header does not link with another build's library.

use std::collections::BTreeSet;
use std::process::Command;

use tinsmith::{Emit, Options, Package, Target, Weights, internal};
use tinsmith_bundle::{ArenaUser, SharedArena};

use crate::support::{Workspace, fails, succeeds};

const UNDEFINED: &str = "_needs_the_library_built_with_this_header";
const DUPLICATE: &str = "net_header_and_library_are_from_different_builds";

const CALLS_RUN: &str = "#include \"net.h\"
    extern char arena[];
    int main(void) { net_reset(0); return net_run(arena, 0) + (net_descriptor.arena_size != NET_ARENA_SIZE); }";
const HOLDS_ARENA: &str = "#include \"net.h\"
    extern char arena[];
    __attribute__((aligned(64))) char arena[NET_ARENA_SIZE];";

/// A dense layer with so many inputs, whose weights all have one value.
fn dense(inputs: usize, weight: i8) -> String {
    let weights = vec![weight.to_string(); 2 * inputs].join(", ");
    format!(
        "version 1 const %1: i8[2, {inputs}] = [{weights}] const %2: i32[2] = [0, 0]
        graph (%0: i8[1, {inputs}]) {{
          %3: i8[1, 2] = matmul(%0, %1, %2) multipliers [1073741824:-4, 1073741824:-4] clamp [-128, 127]
          return (%3)
        }}"
    )
}

fn compile(graph: &str, target: &str, change: impl FnOnce(&mut Options)) -> tinsmith::Bundle {
    let mut options = Options::default();
    options.name = Some("net".to_owned());
    change(&mut options);
    let model = internal::model_from_graph(graph.parse().unwrap());
    tinsmith::compile(&model, &Target::find(target).unwrap(), &options).unwrap()
}

/// Makes a workspace with a build in `old`, and one with a larger arena in `new`.
fn two_builds(target: &str, change: impl Fn(&mut Options)) -> Workspace {
    let workspace = Workspace::new();
    for (folder, inputs) in [("old", 4), ("new", 64)] {
        compile(&dense(inputs, 1), target, &change).write(workspace.path(folder)).unwrap();
    }
    workspace.write("main.c", CALLS_RUN);
    workspace.write("arena.c", HOLDS_ARENA);
    workspace
}

fn command(workspace: &Workspace, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = workspace.command(words.next().unwrap());
    command.args(words);
    command
}

#[test]
fn an_arena_from_before_a_project_grew_fails_to_link() {
    let workspace = Workspace::new();
    let user = |arena_size| ArenaUser { name: "net".parse().unwrap(), arena_size, arena_align: 8 };
    for (folder, size) in [("old", 144), ("new", 528)] {
        let header = SharedArena { users: vec![user(size)] }.header(&"app".parse().unwrap());
        workspace.write(&format!("{folder}.h"), header.contents);
    }
    workspace.write("net.h", "");
    workspace.write("main.c", "int main(void) { return 0; }");
    workspace.write("arena.c", "extern char arena[]; char arena[APP_ARENA_SIZE];");
    let lld = "clang-22 -flto -fuse-ld=lld";
    for [main, arena] in [["cc", "c++"], ["cc -flto", "cc -flto"], [lld, lld], [lld, "clang++-22"], [lld, "cc"]] {
        succeeds(&mut command(&workspace, &format!("{main} -w -c -include new.h main.c")));
        for (build, links) in [("new", true), ("old", false)] {
            succeeds(&mut command(&workspace, &format!("{arena} -w -c -include {build}.h arena.c")));
            let linked = command(&workspace, &format!("{main} -Wl,--gc-sections main.o arena.o")).output().unwrap();
            assert_eq!(linked.status.success(), links, "{main}, {arena}, {build}: {linked:?}");
        }
    }
}

#[test]
fn a_stale_object_fails_to_link_with_any_compiler_and_linker() {
    let bare = "-ffreestanding -nostdlib -Wl,-emain";
    for (target, toolchains) in [
        ("host", vec!["cc -O0".into(), "c++ -O3 -flto".into(), "clang-22 -O2 -flto=thin -fuse-ld=lld".into()]),
        (
            "cortex-m4f",
            vec![
                format!("arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -Os -flto {bare}"),
                format!("clang-22 --target=arm-none-eabihf -mcpu=cortex-m4 -O2 -flto -fuse-ld=lld {bare}"),
            ],
        ),
        (
            "rv32imc",
            vec![
                format!("riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -O1 {bare}"),
                format!("clang-22 --target=riscv32 -march=rv32imc -O3 -fuse-ld=lld {bare}"),
            ],
        ),
    ] {
        let workspace = two_builds(target, |_| {});
        for toolchain in toolchains {
            let cc = |rest: &str| command(&workspace, &format!("{toolchain} -ffunction-sections {rest}"));
            for (source, build) in [("main", "old"), ("main", "new"), ("arena", "old"), ("arena", "new")] {
                succeeds(&mut cc(&format!("-w -c -I{build} {source}.c -o {build}/{source}.o")));
            }
            let link = |objects| cc(&format!("-Wl,--gc-sections {objects} new/libnet.a"));
            succeeds(link("new/arena.o new/main.o").arg("-Wl,--fatal-warnings"));
            if target == "host" {
                succeeds(&mut workspace.command(workspace.path("a.out")));
            }
            let message = fails(&mut link("old/arena.o old/main.o"), 1, &[]);
            assert!(message.contains(UNDEFINED) || message.contains(DUPLICATE), "{toolchain}: {message}");
            fails(&mut link("old/arena.o new/main.o"), 1, &[DUPLICATE]);
        }
    }
}

#[test]
fn each_export_is_paired_even_without_the_extensions_of_gcc() {
    let workspace = two_builds("host", |options| options.weights = Weights::External);
    for (export, use_of_it) in
        [("reset", "(net_reset(0), 0)"), ("run_with", "net_run_with(0, 0, 0)"), ("descriptor", "net_descriptor.format")]
    {
        workspace.write("main.c", format!("#include \"net.h\"\nint main(void) {{ return {use_of_it}; }}"));
        for flags in ["", "-U__ELF__"] {
            let link = |build| command(&workspace, &format!("cc {flags} -I{build} main.c new/libnet.a"));
            succeeds(&mut link("new"));
            fails(&mut link("old"), 1, &[&format!("net_{export}_"), UNDEFINED]);
        }
    }
}

#[test]
fn a_rust_crate_refuses_the_archive_of_another_build() {
    let workspace = two_builds("host", |options| options.package = vec![Package::Rust]);
    workspace.write("main.rs", "fn main() { net::Arena::new().run().unwrap(); }");
    let rustc = |rest: &str| command(&workspace, &format!("rustc --edition=2021 -L. {rest}"));
    succeeds(&mut rustc("--crate-type=lib --crate-name=net -Lnew -lstatic=net old/rust/net/src/lib.rs"));
    fails(&mut rustc("--extern=net main.rs"), 1, &[UNDEFINED]);
}

#[test]
fn builds_pair_exactly_when_their_headers_are_equal() {
    let parts = |bundle: tinsmith::Bundle| {
        let contents = internal::contents(&bundle);
        (
            contents.pairing().library_assembly(Default::default()),
            contents.weights.as_ref().map(|weights| weights.file.clone()),
        )
    };
    type Change = fn(&mut Options);
    let variants: [(&str, usize, Change); 6] = [
        ("cortex-m4f", 4, |_| {}),
        ("cortex-m4f", 8, |_| {}),
        ("cortex-m7", 4, |_| {}),
        ("cortex-m4f", 4, |options| options.instrument = true),
        ("cortex-m4f", 4, |options| options.cores = Some(2)),
        ("cortex-m4f", 4, |options| options.weights = Weights::External),
    ];
    let symbols = variants.map(|(target, inputs, change)| parts(compile(&dense(inputs, 1), target, change)).0);
    assert_eq!(BTreeSet::from(symbols).len(), variants.len());

    // Retrained weights leave the header as it was. Their file differs in the bytes that each run compares.
    let [first, second] = [1, 2]
        .map(|weight| parts(compile(&dense(4, weight), "cortex-m4f", |options| options.weights = Weights::External)));
    assert_eq!(first.0, second.0);
    assert_ne!(first.1.unwrap()[..32], second.1.unwrap()[..32]);
}

#[test]
fn other_ways_to_use_a_bundle_still_link() {
    let workspace = two_builds("host", |options| options.emit = vec![Emit::Asm, Emit::LlvmIr]);
    let cc = |rest: &str| succeeds(&mut command(&workspace, &format!("clang-22 -Inew {rest}")));
    let declares_its_own = "int net_run(void *, void *); void net_reset(void *); extern char arena[];
        int main(void) { net_reset(0); return net_run(arena, 0); }";
    workspace.write("own.c", declares_its_own);
    cc("own.c arena.c new/libnet.a");
    // The header is also included, and the library is assembled by the program's own build.
    for emitted in ["new/net.s", "new/net.ll"] {
        cc(&format!("-include net.h own.c arena.c {emitted}"));
        succeeds(&mut workspace.command(workspace.path("a.out")));
    }
    // A tool that reads only the constants needs no library.
    workspace.write("tool.c", "#include \"net.h\"\nint main(void) { return NET_OK; }");
    cc("tool.c arena.c");
}

#[test]
fn an_added_object_may_have_included_an_earlier_header() {
    let workspace = two_builds("host", |_| {});
    workspace.write("size.c", "#include \"net.h\"\nint size(void) { return net_descriptor.arena_size; }");
    succeeds(&mut command(&workspace, "cc -Iold -c size.c"));
    let bundle = compile(&dense(64, 1), "host", |options| options.objects.push(workspace.path("size.o")));
    bundle.write(workspace.path("new")).unwrap();
    let main = "#include \"net.h\"\nint size(void);\nint main(void) { return size() != NET_ARENA_SIZE; }";
    workspace.write("main.c", main);
    succeeds(&mut command(&workspace, "cc -Inew main.c new/libnet.a"));
    succeeds(&mut workspace.command(workspace.path("a.out")));
}
