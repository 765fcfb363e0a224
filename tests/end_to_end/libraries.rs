//! Properties that every library has, beyond its outputs.

use tinsmith::{Emit, Model, Options, Target, internal};
use tinsmith_board::Board;
use tinsmith_graph::Element;
use tinsmith_testkit::recorded::folders;

use crate::support::{Workspace, check, digits, succeeds};

#[test]
fn the_header_is_strict_c99_and_cpp() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith("build digits.tflite --target host -o ."));
    workspace.write(
        "main.c",
        r#"#include "digits.h"
        static unsigned char arena[DIGITS_ARENA_SIZE] __attribute__((aligned(DIGITS_ARENA_ALIGN)));
        int main(void) {
            digits_input0(arena)[DIGITS_INPUT0_ELEMENTS - 1] = 1;
            digits_reset(0);
            return digits_run(arena, 0) != DIGITS_OK;
        }
        "#,
    );
    for (compiler, language) in [("cc", ["-xc", "-std=c99"]), ("c++", ["-xc++", "-std=c++11"])] {
        let strict = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wl,--fatal-warnings"];
        succeeds(workspace.command(compiler).args(language).args(strict).args(["main.c", "-L.", "-ldigits"]));
        succeeds(&mut workspace.command(workspace.path("a.out")));
    }
}

#[test]
fn an_integer_model_has_no_floating_point() {
    let models = folders().into_iter().map(|folder| Model::read(folder.join("model.tflite")).unwrap());
    let (integer, mixed): (Vec<_>, Vec<_>) =
        models.partition(|model| internal::graph(model).values.iter().all(|value| value.ty.element != Element::F32));
    let target = Target::find("cortex-m4f").unwrap();
    let mut options = Options::default();
    options.emit = vec![Emit::LlvmIr];

    // No arithmetic on floats can be written without naming one of their types.
    let uses_floats = |model: &Model| {
        let files = internal::files(&tinsmith::compile(model, &target, &options).unwrap());
        let ir =
            String::from_utf8(files.into_iter().find(|file| file.name.ends_with(".ll")).unwrap().contents).unwrap();
        let instructions = ir.lines().filter(|line| line.starts_with("  "));
        instructions
            .flat_map(|line| line.split([' ', ',', '(', '>']))
            .any(|word| ["half", "float", "double"].contains(&word))
    };
    assert!(!integer.is_empty() && !integer.iter().any(uses_floats));
    assert!(mixed.iter().any(uses_floats), "the search finds floats where there are some");
}

#[test]
fn the_reported_flash_covers_what_a_link_adds() {
    for board in ["microbit-large", "mps2-an386", "virt-rv32imc"].map(|name| Board::find(name).unwrap()) {
        let workspace = Workspace::new();
        let bundle = tinsmith::compile(&digits(), &Target::find(&board.target).unwrap(), &Options::default()).unwrap();
        bundle.write(workspace.path(".")).unwrap();
        let mut link = workspace.command(&board.compiler()[0]);
        link.args(&board.compiler()[1..]).args(["-nostdlib", "-ffreestanding", "-Os", "-ffunction-sections"]);
        link.arg(crate::support::repository().join("boards/shared/bare-metal/string.c"));
        succeeds(link.args(["-Wl,--gc-sections,-edigits_run,-udigits_reset", "libdigits.a", "-lgcc"]));

        let sizes = succeeds(workspace.command("size").arg("a.out"));
        let linked: usize = sizes.lines().nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
        let reported = bundle.flash_size();
        assert!(linked <= reported && reported <= linked + linked / 4, "{}: {linked} and {reported}", board.name);
    }
}

#[test]
fn the_manifest_describes_the_library() {
    let model = digits();
    let checked = check(internal::graph(&model), "mps2-an386", &Options::default());
    let manifest: serde_json::Value = internal::contents(&checked.bundle).manifest().parse().unwrap();
    let number = |value: &serde_json::Value| value.as_u64().unwrap() as usize;
    assert_eq!(manifest["format"], 1);
    assert_eq!(manifest["target"]["cpu"], "cortex-m4");
    assert_eq!(number(&manifest["ram"]["total"]), checked.bundle.ram_size());
    assert_eq!(number(&manifest["flash"]["total"]), checked.bundle.flash_size());
    assert_eq!(manifest["outputs"][0]["shape"], serde_json::json!([1, 10]));

    let buffers = manifest["buffers"].as_array().unwrap();
    let end = buffers.iter().map(|buffer| number(&buffer["offset"]) + number(&buffer["size"])).max().unwrap();
    assert!(end <= number(&manifest["ram"]["arena"]));
    // No instruction of a Cortex-M4 does more than two multiplications.
    assert!(checked.outcomes[0].instructions.unwrap() > checked.bundle.macs() / 4);
}
