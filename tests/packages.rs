//! `--package`. The vendors' SDKs are too large to install, so each package is used as its specification says that the
//! SDK uses it. The Rust crate is built by cargo in `examples.rs`, and in the bundle crate's tests.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Workspace, fails, repository, succeeds};

const BUILD: &str = "build digits.tflite --optimize flash";
const MAIN: &str = "#include <digits.h>\nint main(void) { return digits_run(0, 0); }\n";

fn package(system: &str, target: &str) -> Workspace {
    let workspace = Workspace::new();
    let printed = succeeds(&mut workspace.tinsmith(&format!("{BUILD} --target {target} --package {system} -o out")));
    assert!(printed.contains(&format!("{system}/digits/")), "{printed}");
    // It needs nothing outside its own folder.
    fs::rename(workspace.path(&format!("out/{system}/digits")), workspace.path("package")).unwrap();
    fs::remove_dir_all(workspace.path("out")).unwrap();
    fs::copy(repository().join("boards/shared/bare-metal/string.c"), workspace.path("string.c")).unwrap();
    workspace.write("main.c", MAIN);
    workspace
}

/// A CMake project that adds the package after `sdk`, which must link `app` with what the package asks for.
fn configure(workspace: &Workspace, compiler: &str, flags: &str, sdk: &str) -> std::process::Command {
    let project = format!(
        "cmake_minimum_required(VERSION 3.21)
        set(CMAKE_SYSTEM_NAME Generic)
        set(CMAKE_C_COMPILER {compiler})
        set(CMAKE_C_COMPILER_WORKS ON)
        set(CMAKE_C_FLAGS \"{flags} -ffreestanding -nostdlib -Wl,-emain\")
        set(CMAKE_C_STANDARD_LIBRARIES -lgcc)
        project(p C)
        add_executable(app main.c string.c)
        {sdk}
        add_subdirectory(package)"
    );
    workspace.write("CMakeLists.txt", project);
    let mut command = workspace.command("cmake");
    command.args(["-GNinja", "-Bbuild", "-Werror=dev"]).stdout(std::process::Stdio::null());
    command
}

#[test]
fn zephyr() {
    let workspace = package("zephyr", "cortex-m4f");
    assert!(workspace.text("package/zephyr/module.yml").ends_with("build:\n  cmake: .\n  kconfig: Kconfig\n"));
    assert!(workspace.text("package/Kconfig").contains("\nconfig TINSMITH_DIGITS\n\tbool \""));
    let sdk = "
        function(zephyr_include_directories folder)
          target_include_directories(app PRIVATE ${folder})
        endfunction()
        function(zephyr_library_import name path)
          target_link_libraries(app PRIVATE ${path})
        endfunction()";
    let configure = || configure(&workspace, "arm-none-eabi-gcc", "-mcpu=cortex-m4 -mfloat-abi=hard", sdk);
    let options = ["-DCONFIG_TINSMITH_DIGITS=y", "-DCONFIG_ARM=y", "-DCONFIG_ARMV7_M_ARMV8_M_MAINLINE=y"];
    fails(configure().args(options), 1, &["cortex-m4f", "CONFIG_FPU=y"]);
    succeeds(configure().arg("-DCONFIG_FPU=y"));
    succeeds(workspace.command("ninja").arg("-Cbuild"));
}

#[test]
fn esp_idf() {
    let workspace = package("esp-idf", "rv32imc");
    let targets = "targets: [esp32c2, esp32c3, esp32c5, esp32c6, esp32c61, esp32h2]\n";
    assert!(workspace.text("package/idf_component.yml").ends_with(targets));
    let sdk = r#"
        function(idf_component_register)
          cmake_parse_arguments(given "" "" "INCLUDE_DIRS;REQUIRED_IDF_TARGETS" ${ARGN})
          if(given_UNPARSED_ARGUMENTS OR NOT IDF_TARGET IN_LIST given_REQUIRED_IDF_TARGETS)
            message(FATAL_ERROR "unsupported")
          endif()
          add_library(component INTERFACE)
          target_include_directories(component INTERFACE ${given_INCLUDE_DIRS})
          target_link_libraries(app PRIVATE component)
          set(COMPONENT_LIB component PARENT_SCOPE)
        endfunction()
        function(add_prebuilt_library name path)
          add_library(${name} STATIC IMPORTED)
          set_property(TARGET ${name} PROPERTY IMPORTED_LOCATION ${path})
        endfunction()"#;
    let configure = || configure(&workspace, "riscv64-unknown-elf-gcc", "-march=rv32imac -mabi=ilp32", sdk);
    fails(configure().arg("-DIDF_TARGET=esp32p4"), 1, &["unsupported"]);
    succeeds(configure().arg("-DIDF_TARGET=esp32c6"));
    succeeds(workspace.command("ninja").arg("-Cbuild"));
}

fn link(workspace: &Workspace, flags: &str) {
    let mut command = workspace.command("arm-none-eabi-gcc");
    command.current_dir(workspace.path("package")).args(["-ffreestanding", "-nostdlib", "-Wl,-emain,--fatal-warnings"]);
    succeeds(command.args(["../main.c", "../string.c"]).args(flags.split(' ')).arg("-lgcc"));
}

#[test]
fn arduino() {
    let workspace = package("arduino", "cortex-m4f");
    let text = workspace.text("package/library.properties");
    let properties: BTreeMap<_, _> = text.lines().filter_map(|line| line.split_once('=')).collect();
    for key in ["name", "version", "author", "maintainer", "sentence", "paragraph", "category", "url", "architectures"]
    {
        assert!(properties.contains_key(key), "{key}");
    }
    assert_eq!([properties["precompiled"], properties["includes"]], ["true", "digits.h"]);
    for abi in ["hard", "softfp"] {
        let board = format!("-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi={abi}");
        link(&workspace, &format!("{board} -Isrc -Lsrc/cortex-m4/fpv4-sp-d16-{abi} -ldigits"));
    }
    assert!(!workspace.path("package/src/cortex-m4/libdigits.a").exists(), "a board with no FPU would find it");

    for (target, mcu) in
        [("cortex-m0plus", "cortex-m0plus"), ("cortex-m7", "cortex-m7/fpv5-d16-hard"), ("rv32imc", "esp32c3")]
    {
        assert!(package("arduino", target).path(&format!("package/src/{mcu}/libdigits.a")).exists(), "{mcu}");
    }
}

#[test]
fn an_arduino_library_keeps_no_archive_of_an_earlier_target() {
    let workspace = Workspace::new();
    for target in ["cortex-m3", "cortex-m4f", "rv32imafc"] {
        succeeds(&mut workspace.tinsmith(&format!("{BUILD} --target {target} --package arduino -o .")));
    }
    let archives = succeeds(workspace.command("find").args(["arduino", "-name", "*.a"]));
    assert_eq!(archives, "arduino/digits/src/esp32p4/libdigits.a\n");
}

#[test]
fn platformio() {
    let workspace = package("platformio", "cortex-m3");
    let manifest: serde_json::Value = workspace.text("package/library.json").parse().unwrap();
    assert_eq!([&manifest["name"], &manifest["version"], &manifest["headers"]], ["digits", "0.0.0", "digits.h"]);
    let include = manifest["build"]["includeDir"].as_str().unwrap();
    let flags: Vec<String> = serde_json::from_value(manifest["build"]["flags"].clone()).unwrap();
    link(&workspace, &format!("-mcpu=cortex-m3 -I{include} {}", flags.join(" ")));
}

#[test]
fn a_crate_refuses_a_lesser_core() {
    let workspace = package("rust", "cortex-m4f");
    succeeds(workspace.command("rustc").args(["-Dwarnings", "package/build.rs"]));
    let build = |architecture, target| {
        let mut command = workspace.command(workspace.path("build"));
        command.envs([("CARGO_CFG_TARGET_ARCH", architecture), ("TARGET", target), ("CARGO_MANIFEST_DIR", ".")]);
        command
    };
    for target in ["thumbv7em-none-eabihf", "thumbv8m.main-none-eabihf"] {
        succeeds(&mut build("arm", target));
    }
    for target in ["thumbv6m-none-eabi", "thumbv7m-none-eabi", "thumbv7em-none-eabi"] {
        fails(&mut build("arm", target), 1, &["compiled for cortex-m4f", target]);
    }
    fails(&mut build("x86_64", "x86_64-unknown-linux-gnu"), 1, &["--target"]);
}

#[test]
fn a_target_that_a_package_cannot_serve_is_refused() {
    let workspace = Workspace::new();
    for (system, target, advice) in [
        ("zephyr", "host", "bare-metal"),
        ("esp-idf", "cortex-m4f", "rv32imc"),
        ("esp-idf", "rv32gcv", "rv32imc"),
        ("esp-idf", "hazard3", "rv32imc"),
        ("arduino", "cortex-a53", "Cortex-M"),
        ("arduino", "rv32gcv", "ESP32"),
        ("platformio", "cortex-a53", "Linux"),
    ] {
        let mut command = workspace.tinsmith(&format!("{BUILD} --target {target} --package rust,{system}"));
        fails(&mut command, 1, &[system, target, advice]);
    }
    fails(&mut workspace.tinsmith(&format!("{BUILD} --target host --package mbed")), 2, &["platformio"]);
    assert!(!workspace.path("build").exists());
}

#[test]
fn packages_are_the_same_wherever_they_are_built_and_hold_names_as_text() {
    let [first, second] =
        [("a", "zephyr,esp-idf,arduino,platformio,rust"), ("b c", "rust,platformio,arduino,esp-idf,zephyr,rust")].map(
            |(out, systems)| {
                let workspace = Workspace::new();
                let target = workspace.path("\"$(x) {y}\n#.toml");
                fs::copy(repository().join("targets/rv32imc.toml"), &target).unwrap();
                let mut command = workspace.tinsmith(&format!("{BUILD} --package {systems} --target"));
                succeeds(command.arg(target).args(["-o", out]));
                workspace
            },
        );
    succeeds(first.command("diff").args(["--recursive", "--exclude=digits.d", "a"]).arg(second.path("b c")));
    let naming = succeeds(first.command("grep").args(["-rlF", "$(x)", "a"]));
    assert!(naming.lines().all(|file| file.ends_with("/digits.h") || file == "a/digits.json"), "{naming}");
}
