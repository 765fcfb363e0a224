//! libjit's routines and their specialisation. Whole models compare them with TFLite Micro's recorded outputs.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_loops::{Callee, Module};

use crate::support::{add_constant, compile, module, run, section, to_bytes, to_words, try_compile};

fn bits(value: f32) -> i32 {
    value.to_bits().cast_signed()
}

fn exponential(distance: i32) -> f64 {
    (-f64::from(distance) / 16.0).exp()
}

fn softmax(depth: usize, radius: i32, output_bits: i32, rows: usize, output_at: usize) -> Module {
    module(|module, b, data| {
        let table: Vec<i32> = (0..=radius).map(|distance| (exponential(distance) * 2_f64.powi(31)) as i32).collect();
        let parameters = add_constant(module, "parameters", &[depth as i32, radius, output_bits]);
        let arguments = vec![parameters, add_constant(module, "exps", &table), data.clone(), data.at(output_at)];
        b.call(Callee::Libjit("softmax"), [arguments, vec![rows.into()]].concat());
    })
}

/// Converts `count` elements at the start of the data.
fn convert(routine: &'static str, parameters: &[i32], count: usize, output_at: usize) -> Module {
    module(|module, b, data| {
        let parameters = add_constant(module, "parameters", parameters);
        b.call(Callee::Libjit(routine), vec![parameters, data.clone(), data.at(output_at), count.into()]);
    })
}

/// Calls every routine.
pub fn all_routines() -> Module {
    module(|module, b, data| {
        let exps = add_constant(module, "exps", &[i32::MAX, 1 << 30]);
        for (routine, parameters, table) in [
            ("quantize", &[bits(0.3), 1, -128, 127, 8][..], None),
            ("softmax", &[10, 1, 8], Some(exps)),
            ("dequantize", &[bits(0.3), 1, 8, 1], None),
        ] {
            let fixed = [add_constant(module, &format!("{routine}_parameters"), parameters)].into_iter().chain(table);
            b.call(Callee::Libjit(routine), fixed.chain([data.clone(), data.at(400), 10.into()]).collect());
        }
    })
}

#[test]
fn softmax_is_within_rounding_of_the_real_function() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for (depth, radius, output_bits) in [(1, 255, 8), (2, 255, 8), (12, 100, 8), (12, 255, 16), (100, 30, 16)] {
        let input: Vec<i8> = (0..depth * 50).map(|_| random.random()).collect();
        let mut data: Vec<u8> = input.iter().map(|x| x.cast_unsigned()).collect();
        data.resize(3 * input.len(), 0);
        let output: Vec<f64> = if output_bits == 8 {
            run(&softmax(depth, radius, 8, 50, 0), &data).iter().map(|x| x.cast_signed().into()).collect()
        } else {
            let bytes = run(&softmax(depth, radius, 16, 50, input.len()), &data);
            bytes[input.len()..].as_chunks().0.iter().map(|&x| i16::from_le_bytes(x).into()).collect()
        };
        let steps = 2_f64.powi(output_bits);
        for (row, output) in input.chunks(depth).zip(output.chunks(depth)) {
            let distances = row.iter().map(|&x| i32::from(*row.iter().max().unwrap()) - i32::from(x));
            let exps: Vec<f64> = distances.map(|d| if d <= radius { exponential(d) } else { 0.0 }).collect();
            for (exp, found) in exps.iter().zip(output) {
                let exact = (exp / exps.iter().sum::<f64>() * steps).min(steps - 1.0) - steps / 2.0;
                // Each term of the sum is rounded to 19 bits.
                let slack = 0.5 + steps * depth as f64 / f64::from(1 << 20);
                assert!((found - exact).abs() <= slack, "{found} for {exact} in {row:?}");
            }
        }
    }
}

#[test]
fn softmax_of_long_rows() {
    let uniform =
        |depth, output_bits| run(&softmax(depth, 255, output_bits, 1, 0x4000), &[0; 0xc000])[0x4000..].to_vec();
    assert_eq!(uniform(511, 8)[..511], [0x81; 511]);
    assert_eq!(uniform(512, 8)[..512], [0x80; 512]);
    // The sum saturates at 4096, so each result is 1/4096, which is 16 quantization steps.
    assert_eq!(uniform(10_000, 16)[..20_000], [0x10, 0x80].repeat(10_000));
}

#[test]
fn quantize_rounds_away_from_zero_and_saturates() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for (scale, zero_point, min, max, width) in
        [(0.5, 3, -128, 127, 1), (0.013, 128, 0, 255, 1), (1.0, 0, -32768, 32767, 2)]
    {
        let mut input = vec![f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 3e9, -3e9, -0.0, 1e-40];
        for half in (-300..300).map(|step| (step as f32 + 0.5) * scale) {
            input.extend([half.next_down(), half, half.next_up(), random.random_range(-4e4..4e4) * scale]);
        }
        let module = convert("quantize", &[bits(scale), zero_point, min, max, 8 * width as i32], input.len(), 0);
        let output = run(&module, &to_bytes(&Vec::from_iter(input.iter().copied().map(bits))));
        for (x, found) in input.iter().zip(output.chunks(width)) {
            let expected = ((x / scale).round() as i32).saturating_add(zero_point).clamp(min, max);
            assert_eq!(found, &expected.to_le_bytes()[..width], "{x} / {scale}");
        }
    }
}

#[test]
fn dequantize_equals_a_product_of_doubles() {
    for (width, is_signed, values) in [(1, 1, -128..128), (1, 0, 0..256), (2, 1, -32768..32768), (2, 0, 0..65536_i32)] {
        let mut data: Vec<u8> = values.clone().flat_map(|value| value.to_le_bytes()[..width].to_vec()).collect();
        let output_at = data.len();
        data.resize(output_at + 4 * values.len(), 0);
        let module = convert("dequantize", &[bits(0.0137), -7, 8 * width as i32, is_signed], values.len(), output_at);
        let expected: Vec<i32> =
            values.map(|value| bits((f64::from(0.0137_f32) * f64::from(value + 7)) as f32)).collect();
        assert!(to_words(&run(&module, &data)[output_at..]) == expected, "{width} bytes, signed: {is_signed}");
    }
}

#[test]
fn parameters_are_folded_away() {
    let compiled = compile("cortex-m4f", &all_routines());
    let ir = compiled.llvm_ir.unwrap();
    assert!(!ir.contains("_parameters") && !ir.contains("store i16"), "{ir}");
    assert_eq!(ir.matches("define ").count(), 4, "{ir}");
    assert!(section(&compiled.object, ".rodata.m.exps").is_some());
}

#[test]
fn equal_calls_share_a_specialisation() {
    let module = module(|module, b, data| {
        let parameters = add_constant(module, "parameters", &[bits(0.3), 1, 8, 1]);
        for (at, count) in [(0, 10), (100, 20), (200, 10)] {
            b.call(Callee::Libjit("dequantize"), vec![parameters.clone(), data.clone(), data.at(at), count.into()]);
        }
    });
    let ir = compile("rv32imc", &module).llvm_ir.unwrap();
    assert_eq!(ir.matches("define internal").count(), 2, "{ir}");
}

#[test]
fn misuse_is_an_error() {
    for (routine, expected) in [
        ("quantize", "the parameters of `quantize` are not constants that it accepts"),
        ("softmax", "the arguments of `softmax` do not match"),
        ("sort", "libjit has no routine `sort`"),
    ] {
        let message =
            try_compile("cortex-m3", &convert(routine, &[bits(1.0), 0, 0, 9, 32], 4, 0)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
