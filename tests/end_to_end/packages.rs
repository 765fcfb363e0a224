//! `--package`. The vendors' SDKs are too large to install, so each package is used as its specification says that the
//! SDK uses it. The Rust crate is built by cargo in `examples.rs`, and in the bundle crate's tests.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Workspace, fails, repository, succeeds};

const BUILD: &str = "build digits.tflite --optimize flash";
const MAIN: &str = "#include <digits.h>\nint main(void) { return digits_run(0, 0); }\n";

const ZEPHYR: &str = "
    function(zephyr_include_directories folder)
      target_include_directories(app PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    endfunction()
    function(zephyr_library_import name path)
      target_link_libraries(app PRIVATE ${path})
    endfunction()";

const ESP_IDF: &str = r#"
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
    let configure = || configure(&workspace, "arm-none-eabi-gcc", "-mcpu=cortex-m4 -mfloat-abi=hard", ZEPHYR);
    let options = ["-DCONFIG_TINSMITH_DIGITS=y", "-DCONFIG_ARM=y", "-DCONFIG_ARMV7_M_ARMV8_M_MAINLINE=y"];
    fails(configure().args(options), 1, &["cortex-m4f", "CONFIG_FPU=y"]);
    succeeds(configure().arg("-DCONFIG_FPU=y"));
    succeeds(workspace.command("ninja").arg("-Cbuild"));
}

#[test]
fn a_zephyr_module_refuses_a_lesser_board() {
    const M4: &str = "ARM ARMV7_M_ARMV8_M_MAINLINE CPU_CORTEX_M4 FPU";
    const M7: &str = "ARM ARMV7_M_ARMV8_M_MAINLINE CPU_CORTEX_M7 FPU";
    const M33: &str = "ARM ARMV7_M_ARMV8_M_MAINLINE ARMV8_M_MAINLINE FPU";
    const RV32: &str = "RISCV RISCV_ISA_EXT_M RISCV_ISA_EXT_C";
    let m55 = format!("{M33} ARMV8_M_DSP ARMV8_1_M_MAINLINE ARMV8_1_M_MVEI");
    // Each row has a target, a board, what the board lacks, and the options that would make it suit.
    for (target, board, lacks, remedy) in [
        ("cortex-m4", "ARM ARMV7_M_ARMV8_M_MAINLINE CPU_CORTEX_M3", "DSP", "TINSMITH_DIGITS_ALLOW_LESSER_CORE"),
        ("cortex-m33", M33, "CONFIG_ARMV8_M_DSP=y", "ARMV8_M_DSP"),
        ("cortex-m7", M4, "FPv5", "TINSMITH_DIGITS_ALLOW_LESSER_CORE"),
        ("cortex-m7-dp", M7, "double-precision", "CPU_HAS_FPU_DOUBLE_PRECISION"),
        ("cortex-m55", &m55, "Helium", "ARMV8_1_M_MVEF"),
        ("cortex-m4f", &format!("{M4} TRAP_UNALIGNED_ACCESS"), "unaligned", "TINSMITH_DIGITS_ALLOW_LESSER_CORE"),
        ("rv32imac", RV32, "CONFIG_RISCV_ISA_EXT_A=y", "RISCV_ISA_EXT_A"),
        ("hazard3", &format!("{RV32} RISCV_ISA_EXT_A"), "Zbb", "SOC_SERIES_RP2350"),
    ] {
        let workspace = package("zephyr", target);
        let functions = ["include_directories", "library_import", "compile_definitions"];
        let sdk = functions.map(|name| format!("function(zephyr_{name})\nendfunction()\n")).concat();
        workspace.write("board.cmake", sdk + "include(package/CMakeLists.txt)");
        let configure = |more: &str| {
            let options = format!("TINSMITH_DIGITS {board} {more}");
            let mut command = workspace.command("cmake");
            command.args(options.split_whitespace().map(|name| format!("-DCONFIG_{name}=y"))).arg("-Pboard.cmake");
            command
        };
        fails(&mut configure(""), 1, &[target, lacks]);
        succeeds(&mut configure(remedy));
    }
}

#[test]
fn esp_idf() {
    let workspace = package("esp-idf", "rv32imc");
    let targets = "targets: [esp32c2, esp32c3, esp32c5, esp32c6, esp32c61, esp32h2]\n";
    assert!(workspace.text("package/idf_component.yml").ends_with(targets));
    let configure = || configure(&workspace, "riscv64-unknown-elf-gcc", "-march=rv32imac -mabi=ilp32", ESP_IDF);
    fails(configure().arg("-DIDF_TARGET=esp32p4"), 1, &["unsupported"]);
    succeeds(configure().arg("-DIDF_TARGET=esp32c6"));
    succeeds(workspace.command("ninja").arg("-Cbuild"));
}

/// A project's package for all these targets, as `package`.
fn joint_package(system: &str, targets: &str) -> Workspace {
    let workspace = Workspace::new();
    write_project(&workspace, system, targets);
    let printed = succeeds(&mut workspace.tinsmith("build"));
    assert!(printed.contains(&format!("out/{system}/digits: a package")), "{printed}");
    succeeds(workspace.command("cp").args(["-r", &format!("out/{system}/digits"), "package"]));
    fs::copy(repository().join("boards/shared/bare-metal/string.c"), workspace.path("string.c")).unwrap();
    workspace.write("main.c", MAIN);
    workspace
}

fn write_project(workspace: &Workspace, system: &str, targets: &str) {
    let targets = Vec::from_iter(targets.split(' '));
    let top = format!("targets = {targets:?}\npackage = ['{system}']\noptimize = 'flash'\nout = 'out'");
    workspace.write("tinsmith.toml", top + "\n[models.digits]\npath = 'digits.tflite'");
}

#[test]
fn a_projects_zephyr_module_picks_its_target_by_the_board() {
    const M0: &str = "ARM CPU_CORTEX_M";
    const M4: &str = "ARM CPU_CORTEX_M ARMV7_M_ARMV8_M_MAINLINE CPU_CORTEX_M4";
    const RV32: &str = "RISCV RISCV_ISA_EXT_M RISCV_ISA_EXT_C";
    let workspace = joint_package("zephyr", "cortex-m0 cortex-m0plus cortex-m4 cortex-m4f rv32imc");
    let configure = |compiler, flags, board: &str| {
        let _ = fs::remove_dir_all(workspace.path("build"));
        let mut command = configure(&workspace, compiler, flags, ZEPHYR);
        command.args(format!("TINSMITH_DIGITS {board}").split(' ').map(|name| format!("-DCONFIG_{name}=y")));
        command
    };
    let links = |mut command: std::process::Command, target: &str| {
        succeeds(&mut command);
        assert!(workspace.text("build/build.ninja").contains(&format!("targets/{target}/lib/libdigits.a")), "{target}");
        succeeds(workspace.command("ninja").arg("-Cbuild"));
    };
    let (arm, riscv) = ("arm-none-eabi-gcc", "riscv64-unknown-elf-gcc");
    links(configure(arm, "-mcpu=cortex-m4 -mfloat-abi=hard", &format!("{M4} FPU")), "cortex-m4f");
    links(configure(arm, "-mcpu=cortex-m4", M4), "cortex-m4");
    links(configure(arm, "-mcpu=cortex-m0plus", &format!("{M0} CPU_CORTEX_M0PLUS")), "cortex-m0plus");
    links(configure(arm, "-mcpu=cortex-m3", &format!("{M0} ARMV7_M_ARMV8_M_MAINLINE CPU_CORTEX_M3")), "cortex-m0");
    links(configure(riscv, "-march=rv32imac -mabi=ilp32", RV32), "rv32imc");
    for board in ["ARM", &format!("{RV32} 64BIT"), &format!("{RV32} FPU FLOAT_HARD")] {
        fails(&mut configure(arm, "", board), 1, &["cortex-m4f, cortex-m4,", "CONFIG_TINSMITH_DIGITS_TARGET"]);
    }

    let named = |target: &str| {
        let mut command = configure(arm, "-mcpu=cortex-m4", M4);
        command.arg(format!("-DCONFIG_TINSMITH_DIGITS_TARGET={target}"));
        command
    };
    links(named("cortex-m0"), "cortex-m0");
    fails(&mut named("cortex-m4f"), 1, &["CONFIG_FPU=y"]);
    fails(&mut named("cortex-m9"), 1, &["must be one of"]);
}

#[test]
fn a_projects_esp_idf_component_picks_its_target_by_the_chip() {
    let workspace = joint_package("esp-idf", "rv32imc rv32imac");
    let configure = || configure(&workspace, "riscv64-unknown-elf-gcc", "-march=rv32imac -mabi=ilp32", ESP_IDF);
    fails(configure().arg("-DIDF_TARGET=esp32p4"), 1, &["unsupported"]);
    for (chip, target) in [("esp32c3", "rv32imc"), ("esp32c6", "rv32imac")] {
        succeeds(configure().arg(format!("-DIDF_TARGET={chip}")));
        assert!(workspace.text("build/build.ninja").contains(&format!("targets/{target}/lib/libdigits.a")), "{chip}");
        succeeds(workspace.command("ninja").arg("-Cbuild"));
    }

    let written = || fs::metadata(workspace.path("out/esp-idf/digits/CMakeLists.txt")).unwrap().modified().unwrap();
    let before = written();
    succeeds(&mut workspace.tinsmith("build"));
    succeeds(&mut workspace.tinsmith("build --target rv32imc"));
    assert_eq!(written(), before);
    write_project(&workspace, "esp-idf", "rv32imc");
    succeeds(&mut workspace.tinsmith("build"));
    assert!(!workspace.path("out/esp-idf").exists());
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
    link(&workspace, "-mcpu=cortex-m4 -mfloat-abi=hard -Isrc -Lsrc/cortex-m4 -ldigits");

    // A board with no FPU finds that archive too.
    let mut compile = workspace.command("arm-none-eabi-gcc");
    fails(compile.args("-mcpu=cortex-m4 -ffreestanding -Ipackage/src -c main.c".split(' ')), 1, &["needs an FPU"]);
}

/// The folders under `src` that IDE 1.8.12, arduino-cli 0.11 to 1.5.0, and arduino-cli 1.5.1 each try for a board.
/// `has_properties` says that the board gives its flags as `build.fpu` and `build.float-abi`.
fn arduino_search_paths(mcu: &str, flags: &str, has_properties: bool) -> [Vec<String>; 3] {
    let [fpu, abi] = ["-mfpu=", "-mfloat-abi="].map(|start| flags.split(' ').find(|flag| flag.starts_with(start)));
    let values = Vec::from_iter([fpu, abi].into_iter().flatten().map(|flag| flag.split_once('=').unwrap().1));
    let by_values = format!("{mcu}/{}", values.join("-"));
    let newest = match (has_properties, values.len()) {
        (true, _) => format!("{mcu}/{}-{}", fpu.unwrap_or_default(), abi.unwrap_or_default()),
        (false, 2) => by_values.clone(),
        (false, _) => mcu.to_owned(),
    };
    [vec![by_values.clone()], vec![by_values, mcu.to_owned()], vec![newest, mcu.to_owned()]]
}

#[test]
fn each_version_of_arduino_finds_the_archive_on_common_boards() {
    const HAZARD3: &str = "-march=rv32imac_zicsr_zifencei_zba_zbb_zbs_zbkb -mabi=ilp32";
    for (board, target, mcu, flags, has_properties) in [
        ("Nano RP2040 Connect", "cortex-m0plus", "cortex-m0plus", "", true),
        ("Nano 33 BLE", "cortex-m4f", "cortex-m4", "-mfloat-abi=softfp -mfpu=fpv4-sp-d16", true),
        ("Uno R4", "cortex-m4f", "cortex-m4", "-mfloat-abi=hard -mfpu=fpv4-sp-d16", true),
        ("Feather nRF52840", "cortex-m4f", "cortex-m4", "-mfloat-abi=hard -mfpu=fpv4-sp-d16", false),
        ("Portenta H7", "cortex-m7-dp", "cortex-m7", "-mfloat-abi=softfp -mfpu=fpv5-d16", true),
        ("Nucleo F767ZI", "cortex-m7", "cortex-m7", "-mfloat-abi=hard -mfpu=fpv5-sp-d16", true),
        ("Pico 2", "cortex-m33", "cortex-m33", "-march=armv8-m.main+fp+dsp -mfloat-abi=softfp", false),
        ("Pico 2", "hazard3", "rv32imac", HAZARD3, false),
        ("Pico 2", "rv32imac", "rv32imac", HAZARD3, false),
        ("ESP32-C3", "rv32imc", "esp32c3", "-march=rv32imc_zicsr_zifencei -mabi=ilp32", false),
    ] {
        let workspace = package("arduino", target);
        for folders in arduino_search_paths(mcu, flags, has_properties) {
            let has_archive = |folder: &String| workspace.path(&format!("package/src/{folder}/libdigits.a")).is_file();
            assert!(folders.iter().any(has_archive), "{board}: {folders:?}");
        }
        let is_arm = mcu.starts_with("cortex");
        let mut compile = workspace.command(if is_arm { "arm-none-eabi-gcc" } else { "riscv64-unknown-elf-gcc" });
        compile.args(is_arm.then(|| format!("-mcpu={mcu}"))).args(flags.split_whitespace());
        succeeds(compile.args(["-ffreestanding", "-Ipackage/src", "-c", "main.c"]));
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
    succeeds(build("arm", "thumbv7em-none-eabi").env("CARGO_FEATURE_ALLOW_LESSER_CORE", "1"));
}

#[test]
fn a_crate_reads_the_extensions_of_a_risc_v_target() {
    let workspace = package("rust", "hazard3");
    succeeds(workspace.command("rustc").args(["-Dwarnings", "package/build.rs"]));
    let build = |target, features| {
        let mut command = workspace.command(workspace.path("build"));
        command.envs([("CARGO_CFG_TARGET_ARCH", "riscv32"), ("CARGO_MANIFEST_DIR", ".")]);
        command.envs([("TARGET", target), ("CARGO_CFG_TARGET_FEATURE", features)]);
        command
    };
    succeeds(&mut build("riscv32imac-unknown-none-elf", ""));
    succeeds(&mut build("riscv32imc-unknown-none-elf", "a,c,m"));
    fails(&mut build("riscv32imc-esp-espidf", "c,m,zca"), 1, &["the A extension", "allow-lesser-core"]);
}

#[test]
fn a_target_that_a_package_cannot_serve_is_refused() {
    let workspace = Workspace::new();
    for (system, target, advice) in [
        ("zephyr", "host", "bare-metal"),
        ("zephyr", "esp32", "Arm or RISC-V"),
        ("image", "esp32", "Cortex-M"),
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
