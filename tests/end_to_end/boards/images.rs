//! `tinsmith firmware`: its images' forms, layouts and sizes.

use std::fs;

use tinsmith::{Options, internal};
use tinsmith_board::{Board, RunOptions};
use tinsmith_reference::Interpreter;

use super::boot;
use crate::support::{Workspace, digits, fixture, joined, succeeds};

const FIRMWARE: &str = "firmware digits.tflite --input seven.npy -o . --board";

/// The line that an image should print for the example's sample.
fn scores(workspace: &Workspace) -> String {
    let printed = succeeds(&mut workspace.tinsmith("run digits.tflite --board host --input seven.npy"));
    let stored = printed.lines().find_map(|line| line.trim().strip_prefix("stored")).unwrap();
    format!("  output 0: {}\n", stored.trim().replace(['[', ']', ','], ""))
}

fn words(workspace: &Workspace, name: &str) -> Vec<u32> {
    fs::read(workspace.path(name)).unwrap().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

#[test]
fn the_three_forms_of_an_image_agree_and_boot() {
    let workspace = Workspace::new();
    let printed = succeeds(&mut workspace.tinsmith(&format!("{FIRMWARE} microbit")));
    assert!(printed.ends_with("wrote digits.elf, digits.bin, digits.hex in .\n"), "{printed}");
    let scores = scores(&workspace);
    for load in ["file=digits.elf", "file=digits.hex", "file=digits.bin,addr=0,force-raw=on"] {
        assert!(boot(&workspace, "microbit", load).ends_with(&scores), "{load}");
    }

    succeeds(&mut workspace.tinsmith(&format!("{FIRMWARE} mps3-an547")));
    assert_eq!(words(&workspace, "digits.itcm.bin").len(), 16, "the vector table has a file of its own");
    assert!(boot(&workspace, "mps3-an547", "file=digits.hex").ends_with(&scores));

    succeeds(&mut workspace.tinsmith(&format!("{FIRMWARE} host")));
    assert!(succeeds(&mut workspace.command(workspace.path("digits.elf"))).ends_with(&scores));
}

#[test]
fn images_for_real_boards_are_laid_out_as_their_chips_boot() {
    let scores = scores(&Workspace::new());
    // Where QEMU has a machine with the same core and addresses, the image runs there unchanged.
    for (board, flash, vectors, machine) in [
        ("pico", 0x1000_0000, 64, None),
        ("pico2", 0x1000_0000, 0, Some("mps2-an505")),
        ("nucleo-l4r5zi", 0x0800_0000, 0, Some("netduinoplus2")),
        ("nrf52840-dk", 0, 0, Some("mps2-an386")),
    ] {
        let workspace = Workspace::new();
        succeeds(&mut workspace.tinsmith(&format!("{FIRMWARE} {board}")));
        let image = words(&workspace, "digits.bin");
        let (stack, reset) = (image[vectors], image[vectors + 1]);
        assert!((0x2000_0000..0x2001_0000).contains(&stack) && stack % 8 == 0, "{board}: {stack:#x}");
        assert!((flash..flash + 4 * image.len() as u32).contains(&reset) && reset % 2 == 1, "{board}: {reset:#x}");
        for (form, file) in [("elf32-littlearm", "digits.elf"), ("ihex", "digits.hex")] {
            succeeds(workspace.command("arm-none-eabi-objcopy").args(["-I", form, "-O", "binary", file, "copy.bin"]));
            assert!(words(&workspace, "copy.bin") == image, "{board}: {file}");
        }
        if let Some(machine) = machine {
            assert!(boot(&workspace, machine, "file=digits.elf").ends_with(&scores), "{board}");
        }

        if board == "pico" {
            let step = |crc: u32, _| if crc >> 31 == 1 { crc << 1 ^ 0x04C1_1DB7 } else { crc << 1 };
            let crc = image[..63].iter().fold(!0, |crc, word| (0..32).fold(crc ^ word.swap_bytes(), step));
            assert_eq!(image[63], crc, "the second stage's checksum should be {crc:#010x}");
        } else if board == "pico2" {
            let least_definition = [0xFFFF_DED3, 0x1021_0142, 0x0000_01FF, 0, 0xAB12_3579];
            assert!(image[..1024].windows(5).any(|block| block == least_definition));
        }
    }
}

#[test]
fn the_same_model_gives_the_same_image() {
    for board in ["pico", "virt-rv32imc"] {
        let workspace = Workspace::new();
        for folder in ["a", "b"] {
            succeeds(&mut workspace.tinsmith(&format!("firmware digits.tflite --board {board} -o {folder}")));
        }
        assert!(workspace.files("a") == workspace.files("b"), "{board}");
    }
}

#[test]
fn an_image_prints_floats() {
    let model = tinsmith::Model::read(fixture("dequantize")).unwrap();
    let inputs = tinsmith_testkit::random_inputs(internal::graph(&model), 1);
    let outputs = Interpreter::new(internal::graph(&model)).run(&inputs).unwrap();

    let (workspace, board) = (Workspace::new(), Board::find("microbit").unwrap());
    let bundle = internal::compile_for_board(&model, &board, Options::default()).unwrap();
    let sample = joined(&inputs);
    workspace.write("model.elf", internal::link_image(&bundle, &board, &[sample]).unwrap().elf);
    let console = boot(&workspace, "microbit", "file=model.elf");
    let printed: Vec<_> = console.lines().nth(1).unwrap().split_whitespace().skip(2).collect();
    let expected: Vec<_> = outputs[0].data.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    assert_eq!(printed.len(), expected.len());
    for (text, value) in printed.into_iter().zip(expected) {
        assert!((text.parse::<f64>().unwrap() - f64::from(value)).abs() < 0.51e-6, "{text} for {value}");
    }
}

#[test]
fn firmware_takes_no_more_than_is_kept_for_it() {
    let model = digits();
    for name in ["microbit", "pico", "virt-rv32imc", "virt-rv64gc", "virt-cortex-a53"] {
        let mut board = Board::find(name).unwrap();
        let bundle = internal::compile_for_board(&model, &board, Options::default()).unwrap();
        let sample = vec![0; internal::contents(&bundle).inputs[0].ty.bytes()];
        let spare_ram = board.ram_limit().unwrap() - bundle.ram_size();
        let spare_flash = board.flash_limit().unwrap() - bundle.flash_size() - sample.len();
        board.memory.get_mut("ram").unwrap().size -= spare_ram as u64;
        board.memory.get_mut("flash").unwrap().size -= spare_flash as u64;

        let samples = [sample];
        internal::link_image(&bundle, &board, &samples).unwrap_or_else(|e| panic!("{name}: {e}"));
        let mut firmware = internal::link(&bundle, &board).unwrap_or_else(|error| panic!("{name}: {error}"));
        firmware.run(&samples, &RunOptions::default()).unwrap();
    }
}
