//! Completions, the man page, the Debian package and the crates' packages.

use std::path::Path;
use std::process::Command;

use crate::support::{Workspace, fails, repository, succeeds};

#[test]
fn bash_completes_commands_flags_and_names() {
    let workspace = Workspace::new();
    workspace.write("completions", succeeds(&mut workspace.tinsmith("completions bash")));
    let press_tab = r#"source ./completions; COMP_WORDS=(tinsmith "$@"); COMP_CWORD=$#
        _tinsmith tinsmith "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        ("bu", "build"),
        ("build --ram", "--ram-limit"),
        ("build --optimize f", "flash"),
        ("build --target cortex-m55", "cortex-m55"),
        ("run --board mps2-an385", "mps2-an385"),
    ] {
        let found = succeeds(workspace.command("bash").args(["-c", press_tab, "bash"]).args(typed.split(' ')));
        assert_eq!(found.trim_end(), offered);
    }
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(succeeds(workspace.tinsmith("completions").arg(shell)).contains("ram-limit"), "{shell}");
    }
    fails(&mut workspace.tinsmith("completions csh"), 2, &["bash"]);
}

#[test]
fn the_man_page_has_every_command_and_flag() {
    let workspace = Workspace::new();
    workspace.write("tinsmith.1", succeeds(&mut workspace.tinsmith("man")));
    let output = workspace.command("groff").args("-man -ww -Tascii -P-cbou -rLL=200n tinsmith.1".split(' ')).output();
    let output = output.unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let page = String::from_utf8(output.stdout).unwrap();

    let help = succeeds(&mut workspace.tinsmith("-h"));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = commands.map_while(|line| line.split_whitespace().next()).filter(|command| *command != "help");
    let commands: Vec<_> = commands.collect();
    assert!(commands.contains(&"build"));
    for command in commands {
        let (_, rest) = page.split_once(&format!("\nTINSMITH {}\n", command.to_uppercase())).expect(command);
        let section = rest.split("\nTINSMITH ").next().unwrap();
        let help = succeeds(workspace.tinsmith(command).arg("-h"));
        for flag in help.lines().filter_map(|line| line.get(6..)?.split(' ').next()?.strip_prefix("--")) {
            assert!(section.contains(&format!("--{flag}")), "{command} --{flag}");
        }
    }
}

#[test]
fn the_debian_package_works_without_a_checkout() {
    let workspace = Workspace::new();
    let mut package = workspace.command(repository().join("scripts/package"));
    package.args(["--binary", env!("CARGO_BIN_EXE_tinsmith")]).env("CARGO_TARGET_DIR", workspace.path("target"));
    let deb = succeeds(package.env("DPKG_DEB_COMPRESSOR_TYPE", "none"));
    let deb = Path::new(deb.trim_end());
    assert_eq!(deb.parent().unwrap(), workspace.path("target/debian"));

    let fields = succeeds(workspace.command("dpkg-deb").arg("--field").arg(deb));
    let depends = fields.lines().find(|line| line.starts_with("Depends: ")).unwrap();
    assert!(depends.contains("libllvm22") && depends.contains("libc6 (>= "), "{depends}");
    assert!(fields.contains("qemu-system-arm") && fields.contains("gcc-arm-none-eabi"), "{fields}");

    succeeds(workspace.command("dpkg-deb").arg("--extract").arg(deb).arg("root"));
    for file in [
        "man/man1/tinsmith.1.gz",
        "bash-completion/completions/tinsmith",
        "zsh/vendor-completions/_tinsmith",
        "fish/vendor_completions.d/tinsmith.fish",
        "doc/tinsmith/copyright",
        "doc/tinsmith/docs/projects.md",
    ] {
        assert!(workspace.path("root/usr/share").join(file).metadata().expect(file).len() > 0);
    }
    let installed = |arguments: &str| {
        succeeds(workspace.command(workspace.path("root/usr/bin/tinsmith")).args(arguments.split(' ')))
    };
    installed("init");
    installed("build");
    assert!(workspace.path("build/cortex-m4f/libdigits.a").exists());
    assert!(installed("run digits.tflite --board mps2-an386 --input seven.npy").contains("largest  at index 7"));
}

/// Cargo leaves out what lies above a crate's folder, unless a link inside leads to it.
#[test]
fn each_crate_packages_what_it_embeds() {
    for (package, file) in [
        ("tinsmith-target", "targets/cortex-m4f.toml"),
        ("tinsmith-board", "boards/mps2-an386/board.toml"),
        ("tinsmith-cycles", "meter/meter.c"),
        ("tinsmith-llvm", "libjit-src/float.c"),
        ("tinsmith-llvm", "libjit-src/helpers/soft_float.h"),
        ("tinsmith-bundle", "src/image/sha256.h"),
        ("tinsmith", "LICENSE-MIT"),
    ] {
        let mut list = Command::new(env!("CARGO"));
        list.current_dir(repository()).args("package --list --offline --allow-dirty --package".split(' ')).arg(package);
        assert!(succeeds(&mut list).lines().any(|line| line == file), "{package} lacks {file}");
    }
}
