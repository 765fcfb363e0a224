//! The depfile and `NAME.cmake`, under the real Make, Ninja and CMake.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::support::{Workspace, repository, succeeds};

/// Folders whose names mean something in a makefile or a shell.
const AWKWARD: &str = "my #1 $(HOME) $x é";
const ONLY_FOR_MAKE: &str = "[2] *? 50% it's";
const UNSPELLABLE: &str = "a;touch injected;b\nc:=|\\";

/// A workspace with a model and a target file in a folder, and a script `compile` that builds from them and
/// counts its runs.
struct Project {
    workspace: Workspace,
    sources: [String; 2],
}

impl Project {
    fn new(folder: &str, out: &str) -> Self {
        let workspace = Workspace::new();
        let sources = ["digits.tflite", "chip.toml"].map(|name| format!("{folder}/{name}"));
        fs::create_dir(workspace.path(folder)).unwrap();
        fs::rename(workspace.path("digits.tflite"), workspace.path(&sources[0])).unwrap();
        fs::copy(repository().join("targets/cortex-m3.toml"), workspace.path(&sources[1])).unwrap();
        let words = [
            env!("CARGO_BIN_EXE_tinsmith"),
            "build",
            &sources[0],
            "--target",
            &sources[1],
            "--optimize=flash",
            "-o",
            out,
        ];
        let command = words.map(|word| format!("'{}'", word.replace('\'', r"'\''"))).join(" ");
        workspace.write("compile", format!("echo >>runs && {command}"));
        workspace.write("runs", "");
        Self { workspace, sources }
    }

    /// Whether the tool saw a need to compile the model.
    #[track_caller]
    fn compiles(&self, tool: &str) -> bool {
        let before = self.workspace.text("runs");
        succeeds(&mut command(&self.workspace, tool));
        self.workspace.text("runs") != before
    }

    #[track_caller]
    fn follows_the_sources(&self, tool: &str) {
        let date = |source: &str, time| File::open(self.workspace.path(source)).unwrap().set_modified(time).unwrap();
        assert!(self.compiles(tool) && !self.compiles(tool), "{tool}");
        for source in &self.sources {
            date(source, SystemTime::now() + Duration::from_secs(60));
            assert!(self.compiles(tool), "{tool}: {source}");
            date(source, SystemTime::now() - Duration::from_secs(60));
        }
    }
}

fn command(workspace: &Workspace, line: &str) -> Command {
    let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let mut command = workspace.command(program);
    command.args(arguments.split_whitespace());
    command
}

#[test]
fn make_reads_the_depfile() {
    for folder in [AWKWARD, ONLY_FOR_MAKE] {
        let project = Project::new(folder, "out #$ é");
        let makefile = "out\\ \\#$$\\ é/libdigits.a:\n\tsh compile\n-include out*/digits.d\n";
        project.workspace.write("Makefile", makefile);
        project.follows_the_sources("make");

        // A source that has gone is left for the recipe to report.
        fs::remove_file(project.workspace.path(&project.sources[1])).unwrap();
        project.workspace.write("compile", "echo >>runs");
        assert!(project.compiles("make"), "{folder}");
    }
}

#[test]
fn ninja_reads_the_depfile() {
    let project = Project::new(AWKWARD, "out #$ é");
    let rule = "rule model\n  command = sh compile\n  depfile = $dir/digits.d\n";
    project
        .workspace
        .write("build.ninja", format!("dir = out #$$ é\n{rule}build $dir/libdigits.a $dir/digits.h: model\n"));
    project.follows_the_sources("ninja");
}

#[test]
fn cmake_reads_the_depfile() {
    let project = Project::new(AWKWARD, "out");
    project.workspace.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)
        project(p NONE)
        add_custom_command(OUTPUT out/libdigits.a COMMAND sh compile DEPFILE out/digits.d)
        add_custom_target(model ALL DEPENDS out/libdigits.a)",
    );
    succeeds(&mut command(&project.workspace, "cmake ."));
    project.follows_the_sources("cmake --build .");
}

#[test]
fn a_path_that_cannot_be_spelled_is_always_out_of_date() {
    let project = Project::new(UNSPELLABLE, "out");
    project.workspace.write("Makefile", "out/libdigits.a:\n\tsh compile\n-include out/digits.d\n");
    let rule = "rule model\n  command = sh compile\n  depfile = out/digits.d\n";
    project.workspace.write("build.ninja", format!("{rule}build out/libdigits.a: model\n"));
    assert!(["make", "make", "ninja", "ninja"].iter().all(|tool| project.compiles(tool)));
    assert!(!project.workspace.path("injected").exists());
}

#[test]
fn cmake_has_the_linker_avoid_erratum_843419_on_a_cortex_a53() {
    let workspace = Workspace::new();
    for (target, is_affected) in [("aarch64-linux", true), ("cortex-a76", false)] {
        succeeds(&mut workspace.tinsmith(&format!("build digits.tflite --target {target} -o {target}")));
        let project = format!(
            "cmake_minimum_required(VERSION 3.21)
            project(p NONE)
            include({target}/digits.cmake)
            get_target_property(options tinsmith::digits INTERFACE_LINK_OPTIONS)
            message(STATUS ${{options}})"
        );
        workspace.write("CMakeLists.txt", project);
        let printed = succeeds(&mut command(&workspace, "cmake -B build"));
        assert_eq!(printed.contains("LINKER:--fix-cortex-a53-843419"), is_affected, "{printed}");
    }
}

#[test]
fn a_moved_bundle_is_an_imported_target() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith("build digits.tflite --target host -o out"));
    let folder = "my #1 ${x} $y é";
    fs::rename(workspace.path("out"), workspace.path(folder)).unwrap();
    workspace.write("main.c", "#include <digits.h>\nint main(void) { digits_reset(0); return DIGITS_OK; }");
    workspace.write(
        "CMakeLists.txt",
        format!(
            "cmake_minimum_required(VERSION 3.21)
            project(p C)
            include([[{folder}/digits.cmake]])
            include([[{folder}/digits.cmake]])
            add_executable(main main.c)
            target_link_libraries(main PRIVATE tinsmith::digits)"
        ),
    );
    succeeds(&mut command(&workspace, "cmake -G Ninja -B build -Werror=dev"));
    succeeds(&mut command(&workspace, "cmake --build build"));
    succeeds(&mut workspace.command(workspace.path("build/main")));
}
