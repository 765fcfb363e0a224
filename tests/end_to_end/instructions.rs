//! The intended instructions are in the assembly, since a portable fallback would pass every test of the outputs.

use std::collections::BTreeSet;

use tinsmith::{Emit, Options, Target, internal};
use tinsmith_graph::{Element, Graph, TensorType};
use tinsmith_lower::TileSizes;
use tinsmith_testkit::{Activation, ConvSpec, Network, Style, tile_edges};

use crate::support::Workspace;

/// The assembly of one convolution, whose channels leave the last vector part full.
struct Assembly(String);

impl Assembly {
    fn new(target: &str, activation: Activation) -> Self {
        let mut network = Network::new(0);
        let input = network.input([1, 6, 6, 32]);
        let style = Style { activation, ..Style::default() };
        let output = network.conv(input, ConvSpec { style, ..ConvSpec::square(19, 3, 1).padded_same(6, 6) });
        Self::of(network.finish([output]), target)
    }

    fn of(graph: Graph, target: &str) -> Self {
        let model = internal::model_from_graph(graph);
        let mut options = Options::default();
        options.emit = vec![Emit::Asm];
        let bundle = tinsmith::compile(&model, &Target::find(target).unwrap(), &options).unwrap();
        let file = internal::files(&bundle).into_iter().find(|file| file.name == "model.s").unwrap();
        Self(String::from_utf8(file.contents).unwrap())
    }

    fn for_target(name: &str) -> Self {
        Self::new(name, Activation::Relu)
    }

    fn for_file(triple: &str, cpu: &str, features: &[&str]) -> Self {
        let abi = if triple.starts_with("riscv32") { "abi = \"ilp32\"" } else { "" };
        let workspace = Workspace::new();
        workspace.write("chip.toml", format!("triple = {triple:?}\ncpu = {cpu:?}\nfeatures = {features:?}\n{abi}"));
        Self::for_target(workspace.path("chip.toml").to_str().unwrap())
    }

    /// Gives the mnemonics without their suffixes, so `vmlava.s8` gives `vmlava`.
    fn mnemonics(&self) -> BTreeSet<&str> {
        self.0.lines().filter_map(|line| line.split_whitespace().next()?.split('.').next()).collect()
    }

    #[track_caller]
    fn has(&self, wanted: &[&str]) -> &Self {
        let found = self.mnemonics();
        assert!(wanted.iter().all(|mnemonic| found.contains(mnemonic)), "expected all of {wanted:?} in {found:?}");
        self
    }

    #[track_caller]
    fn lacks(&self, unwanted: &[&str]) -> &Self {
        let found = self.mnemonics();
        assert!(
            !unwanted.iter().any(|mnemonic| found.contains(mnemonic)),
            "expected none of {unwanted:?} in {found:?}"
        );
        self
    }

    #[track_caller]
    fn calls_no(&self, part_of_a_name: &str) {
        assert!(!self.0.contains(part_of_a_name), "{}", self.0);
    }

    /// The blocks of inline assembly, one after another. On Thumb, the tiles are among them.
    fn inline(&self) -> Self {
        Self(self.0.split("@APP").skip(1).map(|rest| rest.split_once("@NO_APP").unwrap().0).collect())
    }
}

#[test]
fn helium_gathers_from_a_table_for_each_channel() {
    let assembly = Assembly::of(crate::tables::normalized_images(), "cortex-m55").0;
    let is_gather =
        |line: &str| line.contains("vldrb.u16") && line.rsplit(',').next().is_some_and(|last| last.contains('q'));
    assert!(assembly.lines().any(is_gather), "{assembly}");
}

#[test]
fn cortex_m0plus_calls_no_long_multiply() {
    for activation in [Activation::Relu, Activation::Signed] {
        let assembly = Assembly::new("cortex-m0plus", activation);
        assembly.inline().has(&["muls"]);
        assert!(!assembly.0.contains("__aeabi_lmul"), "{activation:?}");
    }
}

#[test]
fn cortex_m3_has_no_long_multiply_in_its_tile() {
    let assembly = Assembly::for_target("cortex-m3");
    assembly.has(&["ssat"]).inline().has(&["mla"]).lacks(&["smlal", "smull", "umlal", "umull"]);
}

#[test]
fn dsp() {
    for target in ["cortex-m4f", "cortex-m7", "cortex-m33"] {
        Assembly::for_target(target).has(&["smlad", "sxtb16", "smmla", "ssat"]);
    }
    let chip = |features| Assembly::for_file("thumbv8m.main-none-eabi", "cortex-m33", features);
    chip(&["+dsp"]).has(&["smlad", "sxtb16", "smmla"]);
    chip(&["-dsp"]).has(&["mla"]).lacks(&["smlad", "sxtb16", "smmla"]);
}

#[test]
fn a_reserved_register_is_left_alone() {
    for (triple, cpu) in [("thumbv6m-none-eabi", "cortex-m0"), ("thumbv7em-none-eabi", "cortex-m4")] {
        assert!(Assembly::for_file(triple, cpu, &[]).0.contains("r9"));
        assert!(!Assembly::for_file(triple, cpu, &["+reserve-r9"]).0.contains("r9"));
    }
}

#[test]
fn helium() {
    // LLVM prints `vmladava` as its alias. `vstrbt` is a store under a predicate.
    const HELIUM: &[&str] = &["vmlava", "vmulh", "vqshrnb", "vstrbt"];
    Assembly::for_target("cortex-m55").has(HELIUM);
    Assembly::new("cortex-m55", Activation::Signed).has(&["vqrdmulh"]);
    Assembly::for_file("thumbv8.1m.main-none-eabi", "cortex-m55", &["-mve"]).has(&["smlad"]).lacks(HELIUM);
}

#[test]
fn int16_layers_have_tiles() {
    let [.., wide_sums, short_sums] = tile_edges::floats_and_int16();
    for graph in [wide_sums, short_sums] {
        Assembly::of(graph.clone(), "cortex-m4f").inline().has(&["smlad"]);
        assert!(Assembly::of(graph, "cortex-m55").0.contains("vmlava.s16"));
    }
}

#[test]
fn int16_layers_rescale_in_32_bits_where_their_sums_allow() {
    let [wide_sums, _] =
        tile_edges::int16_tiles(&TileSizes { tiles: vec![(2, 4)], depth: 8, depthwise_lanes: 1, strip_outputs: 1 });
    Assembly::of(wide_sums.clone(), "cortex-m4f").has(&["smmul"]).lacks(&["smlal", "umull"]);
    Assembly::of(wide_sums, "cortex-m55").has(&["vmulh"]).lacks(&["smlal", "umull", "asrl"]);
}

#[test]
fn scalar_cores_do_two_products_in_a_multiply() {
    let assembly = |target| Assembly::of(tile_edges::typical_layers(), target);
    assert!(assembly("cortex-m0plus").inline().0.contains("{r0, r1, r2, r3}"));
    assert!(assembly("cortex-m3").inline().0.contains("r4, asr #16"));
    assert!(assembly("rv32imc").0.lines().any(|line| line.contains("srai") && line.ends_with(", 16")));
}

#[test]
fn no_product_is_used_at_once_on_a_small_risc_v() {
    let assembly = Assembly::of(tile_edges::typical_layers(), "rv32imc").0;
    let lines = Vec::from_iter(
        assembly.lines().map(|line| Vec::from_iter(line.split([',', ' ', '\t']).filter(|word| !word.is_empty()))),
    );
    let lines = Vec::from_iter(lines.iter().filter(|words| words.len() > 2 && !words[0].starts_with(['#', '.'])));
    let products = Vec::from_iter(lines.windows(2).filter(|pair| pair[0][0] == "mul"));
    let stalls = products.iter().filter(|pair| pair[1][2..].contains(&pair[0][1])).count();
    assert!(stalls * 25 < products.len(), "{stalls} of {}", products.len());
}

#[test]
fn transforms_use_complex_arithmetic() {
    let assembly = |element: &str, target| {
        let graph = format!(
            "version 1 graph (%0: {element}[128]) {{ %1: {element}[65, 2] = composite.fourier(%0) real return (%1) }}"
        );
        Assembly::of(graph.parse().unwrap(), target)
    };
    assembly("i16", "cortex-m4f").has(&["smlsd", "smladx", "sasx", "shadd16", "pkhtb"]);
    for element in ["i16", "i32"] {
        assembly(element, "cortex-m55").has(&["vqrdmlsdh", "vqrdmladhx", "vcadd"]);
    }
    assembly("f32", "cortex-m55").has(&["vcmul", "vcmla", "vcadd"]);
    assembly("f32", "cortex-a53").has(&["ld2"]);
}

#[test]
fn filter_banks_multiply_and_add_at_once() {
    Assembly::of(tile_edges::filter_banks(), "cortex-m4f").has(&["umlal"]);
    Assembly::of(tile_edges::filter_banks(), "cortex-m55").has(&["vmlalva", "vfma"]);
}

#[test]
fn neon() {
    const NEON: &[&str] = &["sadalp", "sqrdmulh", "sqxtn"];
    Assembly::for_target("cortex-a53").has(NEON).has(&["smlal"]).lacks(&["sdot"]);
    Assembly::for_file("aarch64-none-elf", "cortex-a53", &["-neon"]).has(&["madd"]).lacks(NEON);
}

#[test]
fn dot_product() {
    Assembly::for_target("cortex-a76").has(&["sdot"]).lacks(&["sadalp"]);
    Assembly::for_file("aarch64-none-elf", "cortex-a76", &["-dotprod"]).has(&["sadalp"]).lacks(&["sdot"]);
}

#[test]
fn matrix_multiply() {
    Assembly::for_target("aarch64-i8mm").has(&["smmla"]);
    Assembly::for_target("cortex-a76").lacks(&["smmla"]);
}

#[test]
fn neon_on_32_bits() {
    const NEON: &[&str] = &["vmull", "vmlal", "vpadal", "vqrdmulh", "vqmovn"];
    for target in ["cortex-a7", "armv7-neon-linux"] {
        Assembly::for_target(target).has(NEON).lacks(&["smlad"]);
    }
    Assembly::for_target("armv7-linux").has(&["smlad"]).lacks(NEON);
}

#[test]
fn mac16() {
    let [.., short_sums] = tile_edges::floats_and_int16();
    for (assembly, bits) in [(Assembly::for_target("esp32"), ", 7"), (Assembly::of(short_sums, "esp32s3"), ", 15")] {
        assert!(assembly.has(&["loopnez", "mulsh"]).0.contains("mula.dd.hh.ldinc"));
        assert!(assembly.0.lines().any(|line| line.contains("clamps") && line.ends_with(bits)));
    }
}

#[test]
fn risc_v_multiplies() {
    Assembly::for_target("rv32imc").has(&["mul", "mulh"]);
    Assembly::for_target("rv32emc").has(&["mul", "mulh"]);
    Assembly::for_target("rv32ec").lacks(&["mul", "mulh"]);
    Assembly::for_file("riscv32-unknown-none-elf", "generic-rv32", &["+c"]).lacks(&["mul", "mulh"]);
}

#[test]
fn risc_v_vectors() {
    Assembly::for_target("rv32gcv").has(&["vwmacc"]);
    let scalar = Assembly::for_file("riscv32-unknown-none-elf", "generic-rv32", &["+m", "+a", "+f", "+d", "+c"]);
    scalar.has(&["mul"]).lacks(&["vwmacc", "vsetvli", "vsetivli"]);
}

#[test]
fn x86() {
    let chip = |cpu, features| Assembly::for_file("x86_64-unknown-linux-gnu", cpu, features);
    let wide = |assembly: &Assembly| assembly.0.lines().any(|line| line.contains("pmaddwd") && line.contains("ymm"));
    assert!(wide(chip("x86-64-v3", &[]).has(&["vpmaddwd"])));
    assert!(!wide(chip("x86-64-v3", &["-avx2"]).has(&["vpmaddwd"])));
    chip("x86-64", &[]).has(&["pmaddwd"]);
    assert!(chip("x86-64-v4", &[]).0.lines().any(|line| line.contains("pmaddwd") && line.contains("zmm")));
    chip("x86-64-v4", &["+avx512vnni"]).has(&["vpdpbusd"]).lacks(&["vpmaddwd"]);
    assert!(chip("x86-64-v3", &["+avxvnni"]).0.contains("vpdpbusd"));
}

#[test]
fn svdf_multiplies_both_halves_of_a_word() {
    Assembly::of(tile_edges::delay_lines(), "cortex-m4f").has(&["smlabb", "smlatt"]);
}

#[test]
fn weights_with_a_zero_point_have_tiles() {
    Assembly::of(tile_edges::weights_with_zero_points(), "cortex-m4f").inline().has(&["smlad"]);
    Assembly::of(tile_edges::weights_with_zero_points(), "cortex-m55").has(&["vmlav"]);
}

#[test]
fn float_products_use_the_widest_multiply_add() {
    let numbers = |count: usize| Vec::from_iter((0..count).map(|at| format!("{at}.5"))).join(", ");
    let graph = format!(
        "version 1 const %1: f32[8, 16] = [{}] const %2: f32[8] = [{}]
        graph (%0: f32[12, 16]) {{ %3: f32[12, 8] = matmul(%0, %1, %2) clamp [0.0, inf] return (%3) }}",
        numbers(128),
        numbers(8)
    );
    let assembly = |target| Assembly::of(graph.parse().unwrap(), target);
    assembly("cortex-m55").has(&["vfma", "vldrw"]).lacks(&["vmul"]);
    assembly("rv32gcv").has(&["vle32"]).lacks(&["vfmul"]);
    assembly("cortex-a76").has(&["fmla"]).lacks(&["fmul"]);
    assert!(assembly("cortex-a7").0.contains("vfma.f32\tq"));
    assert!(assembly("esp32").0.contains("madd.s"));
    Assembly::of(tile_edges::computed_floats(), "cortex-m55").has(&["vfma"]);
}

/// A formula over 64 elements, of which `$1` is one.
fn formula(from: &str, to: &str, steps: &str) -> Graph {
    let last = 1 + steps.matches('=').count();
    let body = format!("$0: i32 = index 0 $1: {from} = read 0($0) {steps} yield (${last})");
    format!("version 1 graph (%0: {from}[64]) {{ %1: {to}[64] = formula(%0) {{ {body} }} return (%1) }}")
        .parse()
        .unwrap()
}

#[test]
fn functions_of_floats_are_inline_and_on_vectors() {
    let functions =
        || formula("f32", "f32", "$2: f32 = exp($1) $3: f32 = tanh($2) $4: f32 = erf($3) $5: f32 = log($4)");
    Assembly::of(functions(), "cortex-m55").has(&["vfmas"]).lacks(&["vdiv"]).calls_no("_float_");
    Assembly::of(functions(), "cortex-a53").has(&["fmla"]).calls_no("_float_");
    Assembly::of(functions(), "rv32gcv").has(&["vfdiv"]).calls_no("_float_");
}

#[test]
fn a_call_of_libjit_leaves_the_other_steps_on_vectors() {
    let graph = formula("f32", "f32", "$2: f32 = exp($1) $3: f32 = sin($2) $4: f32 = tanh($3)");
    assert!(Assembly::of(graph, "cortex-m55").has(&["vfmas"]).0.contains("_float_sin"));
}

#[test]
fn a_formula_rescales_without_a_long_product() {
    let steps = "$2: i32 = convert($1) $3: i32 = literal 1500000001 $4: i32 = high_multiply($2, $3)";
    let assembly = |target| Assembly::of(formula("i16", "i32", steps), target);
    assembly("cortex-m0plus").calls_no("__aeabi");
    assembly("cortex-m4f").lacks(&["smull", "smlal"]);
    assembly("cortex-m55").has(&["vqrdmulh"]);
}

#[test]
fn softmax_quantizing_and_tables_use_helium() {
    let of = |layer: fn(&mut Network) -> tinsmith_graph::ValueId| {
        let mut network = Network::new(0);
        let output = layer(&mut network);
        Assembly::of(network.finish([output]), "cortex-m55")
    };
    let softmax = of(|network| {
        let input = network.input([8, 48]);
        network.softmax(input, Element::I8)
    });
    assert!(softmax.has(&["vmaxv", "vqrdmulh"]).0.contains("uxtw #2]"));
    let quantize = of(|network| {
        let input = network.typed_input(TensorType::plain(Element::F32, [64]));
        network.quantize(input)
    });
    quantize.has(&["vcvt", "vfma"]).lacks(&["vdiv"]);
    let lookup = of(|network| {
        let input = network.input([64]);
        network.lookup(input, Element::I8)
    });
    lookup.lacks(&["ldrb"]);
}
