//! Reads a drawn digit, and prints the model's score for each of 0 to 9.

#![no_std]
#![no_main]
#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod board;

use core::cmp::Reverse;

use crate::board::print;

#[rustfmt::skip]
const PICTURE: [&str; 8] = [
    "..#####.",
    ".....##.",
    ".....#..",
    "..#####.",
    "...###..",
    "...##...",
    "...#....",
    "..##....",
];

fn main() -> Result<(), digits::Error> {
    let mut arena = digits::Arena::new();
    for (pixels, row) in arena.input0().chunks_mut(digits::INPUT0_SHAPE[2]).zip(PICTURE) {
        for (pixel, mark) in pixels.iter_mut().zip(row.bytes()) {
            *pixel = if mark == b'#' { i8::MAX } else { i8::MIN };
        }
        print(format_args!("{row}\n"));
    }

    let scores = arena.run()?.output0();

    let best = (0..scores.len()).min_by_key(|&digit| Reverse(scores[digit])).unwrap_or(0);
    print(format_args!("scores: {scores:?}\ndigit: {best}\n"));
    Ok(())
}
