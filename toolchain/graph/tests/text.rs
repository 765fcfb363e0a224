//! The text form and the verifier, on one graph that has every operator and on small changes to it.

use tinsmith_graph::{Axis, Graph};

const TEXT: &str = include_str!("every_operator.graph");

#[test]
fn prints_what_it_parsed() {
    let graph: Graph = TEXT.parse().unwrap();
    assert_eq!(graph.to_string(), TEXT);
    assert_eq!(graph.values[0].name, "a \"name\" # \n");
    assert_eq!(graph.tuned_macs(), 24 * 2 + 2 * 2);
    assert_eq!(format!("\u{feff}# A comment\n{TEXT}").replace('\n', "\r\n").parse(), Ok(graph));
}

#[test]
fn names_each_broken_rule() {
    let cases = [
        ("version 1", "version 2", "line 1: the text has version 2"),
        ("max_pool", "min_pool", "line 11: `min_pool` is not an operator"),
        ("quantize(%0)", "quantize(%7)", "%7 is not defined"),
        ("quantize(%0)", "quantize(%6)", "%6 is not defined earlier"),
        ("%8: i8", "%7: i8", "%7 is defined twice"),
        ("return (%22)", "return (%19)", "%19 is not defined earlier in this region"),
        ("[1, 2, 3, 4]", "[1, 2, 3]", "needs 4 bytes, but has 3"),
        ("[1, 2, 3, 4]", "[1, 2, 3, 128]", "128 does not fit in i8"),
        ("{0.5, -3}", "{0.5, 128}", "zero point 128 is outside"),
        ("{0.5, -3}", "{NaN, 0}", "must be finite and above 0"),
        ("{0.5, -3}", "{axis 0 [0.5]}", "only a constant"),
        ("{0.5, -3}", "", "the integer side must have one scale"),
        ("f32[1, 5, 4, 2]", "f32[1, 0, 4, 2]", "has no elements"),
        ("f32[1, 5, 4, 2]", "f32[4294967296, 4294967296]", "over the limit of 256 MiB"),
        ("%7: i8[1, 3, 4, 2]", "%7: i8[1, 4, 4, 2]", "node 1 (CONV_2D): the result's shape is [1, 4, 4, 2]"),
        ("%7: i8", "%7: u8", "i8 times i8 weights, with a bias of i32, cannot give u8"),
        ("groups 2", "groups 0", "0 groups of 1 do not make 2"),
        ("stride 2", "stride 9", "exceeds the padded input's 8 rows"),
        ("dilation 2", "dilation 8", "spans 9 rows"),
        ("pad [1, 2]", "pad [1, 100000000]", "the padded input"),
        ("[1073741824:-3, 0:0]", "[1073741824:-3]", "1 multipliers for 2 output channels"),
        ("5:30", "5:31", "exponent is 31"),
        ("5:30", "-5:30", "must not be negative"),
        ("clamp [0, 0]", "clamp [1, 0]", "not a range of i8"),
        ("matmul(%12, %3, %2", "matmul(%12, %3, %12", "must be a constant"),
        ("matmul(%12, %3", "matmul(%6, %3", "the input has batch axes"),
        ("matmul(%12, %3", "matmul(%0, %12", "must be a constant"),
        ("%3: i8[2, 2]", "%3: i16[2, 2]", "i8 times i16 weights"),
        ("rows 2 columns 2", "rows 2 pad [2, 0] columns 2", "smaller than its window"),
        ("add(%8, %9)", "add(%8, %7)", "do not broadcast"),
        ("left_shift 20", "left_shift 21", "over the limit of 20"),
        ("axes [1, 2]", "axes [2, 1]", "must ascend"),
        ("%12: i8[1, 2]", "%12: i8[1, 3]", "differ in their number of elements"),
        ("steps [1, -2]", "steps [1, 2]", "elements 3 to 5 are outside axis 1"),
        ("concat(%15, %13)", "concat(%15, %14)", "do not join"),
        ("radius 248", "radius 249", "outside 0..=248"),
        ("read_state() state 0", "read_state() state 1", "state 1 does not exist"),
        ("return (%25)", "return (%26)", "must be (bool[]), but are (i8[2])"),
    ];
    for (old, new, expected) in cases {
        let error = TEXT.replacen(old, new, 1).parse::<Graph>().expect_err(new).to_string();
        assert!(error.contains(expected), "`{new}` gave: {error}");
    }
}

#[test]
fn no_number_makes_a_check_overflow() {
    let mut refused = 0;
    for (at, digit) in TEXT.match_indices(|c: char| c.is_ascii_digit()) {
        for extreme in ["0", "2147483647", "9223372036854775807", "18446744073709551615"] {
            let text = format!("{}{extreme}{}", &TEXT[..at], &TEXT[at + digit.len()..]);
            refused += usize::from(text.parse::<Graph>().is_err());
        }
    }
    assert!(refused > 1000, "only {refused} were refused");
}

#[test]
fn every_truncation_is_refused() {
    for len in 0..TEXT.trim_end().len() {
        assert!(TEXT[..len].parse::<Graph>().is_err());
    }
}

#[test]
fn normalizing_an_axis_keeps_its_taps() {
    for (len, size, stride, dilation) in (0..1296).map(|n| (n % 6 + 1, n / 6 % 6 + 1, n / 36 % 6 + 1, n / 216 + 1)) {
        let valid = Axis { size, stride, dilation, ..Axis::POINT };
        assert_eq!(valid.padded_same(len).output_len(len), len.div_ceil(stride));
        for axis in [valid, valid.padded_same(len)] {
            let taps = |axis: Axis| {
                let outputs = 0..axis.output_len(len);
                outputs.flat_map(|output| (0..size).map(move |tap| axis.source(output, tap, len))).collect::<Vec<_>>()
            };
            assert_eq!(taps(axis.normalized(len)), taps(axis));
        }
    }
}

#[test]
fn composites_print_as_they_parse_and_keep_their_rules() {
    const COMPOSITES: &str = include_str!("every_composite.graph");
    assert_eq!(COMPOSITES.parse::<Graph>().unwrap().to_string(), COMPOSITES);
    let cases = [
        ("composite.softmax", "composite.softmin", "`softmin` is not a composite operator"),
        ("axes [1, 2]", "axes [1, 4]", "must ascend and be below 4"),
        ("softmax(%0)", "softmax(%9)", "an operand is i8, but must be f32"),
        ("gain bias", "gain", "does not take 3 operands"),
        ("normalize(%0, %1", "normalize(%0, %4", "do not broadcast"),
        ("order 2", "order 3", "must be 1 or 2"),
        ("3 pad [1, 1]", "2", "must keep the shape"),
        ("2 stride 2", "2 stride 0", "with sizes and steps from 1"),
        ("[0.0, inf]", "[1.0, 0.0]", "is not a range"),
        ("[0.5, 0.5, 0.25,", "[0.5, 0.25,", "3 weights do not divide among 2 outputs"),
        ("attention(%0, %0, %0)", "attention(%0, %0, %2)", "do not go together"),
        ("fourier(%0) inverse", "fourier(%4) inverse", "is not that of a signal"),
        ("[input, output,", "[input, input,", "each gate must occur once"),
        ("[sigmoid, softsign]", "[sigmoid]", "there must be 2 activations"),
        ("time_axis 1 reversed", "time_axis 0 reversed", "the operands must be"),
        ("round once", "round wide", "is not wide"),
    ];
    for (old, new, expected) in cases {
        let error = COMPOSITES.replacen(old, new, 1).parse::<Graph>().expect_err(new).to_string();
        assert!(error.contains(expected), "`{new}` gave: {error}");
    }
}
