//! TensorFlow's float front end for speech. LiteRT computes it in float64, but we use float32.

use std::f64::consts::{PI, TAU};

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Fourier, ValueId};

use crate::compose::Padding;
use crate::compose::fft::stages::Complex;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::rule::{MANY, Rule, rule};

pub(super) const RULES: &[Rule] = &[
    rule("AudioSpectrogram", 1..=1, "f32", spectrogram)
        .beyond_micro()
        .note("It is computed in float32, so a bin that is over 100 dB below the loudest is mostly rounding."),
    rule("Mfcc", 2..=2, "f32", mfcc).beyond_micro().note("The sample rate is a constant."),
];

/// Keeps the logarithm of a silent band finite.
const LEAST_BAND: f32 = 1e-12;

/// Builds a constant matrix from a function of the row and the column.
fn table(node: &mut Node, [rows, columns]: [usize; 2], element: impl Fn(usize, usize) -> f64) -> Result<ValueId> {
    node.spend(rows.saturating_mul(columns).saturating_mul(size_of::<f64>()))?;
    let table = node.floats((0..rows * columns).map(|at| element(at / columns, at % columns) as f32))?;
    node.reshape(table, vec![rows, columns])
}

/// Takes `[samples, channels]` to a spectrogram `[channels, frames, bins]`, with a Hann window.
fn spectrogram(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let [samples, channels] = ty.shape[..] else {
        return Err(node.error(format!("the input is {ty}, but must have the axes [samples, channels]")));
    };
    let (size, stride) = (node.count_attribute("window_size", 2..=samples)?, node.count_attribute("stride", 1..=MANY)?);
    let (frames, len, is_squared) =
        ((samples - size) / stride + 1, size.next_power_of_two(), node.flag_attribute("magnitude_squared")?);
    let window = table(node, [1, size], |_, at| 0.5 - 0.5 * (TAU * at as f64 / size as f64).cos())?;
    let (input, window) = (node.source(input), node.source(window));
    let sample = |at: &[Scalar], position: &Scalar| input.read(&[&at[1] * stride + position, at[0].clone()]);
    // In float32, the rounding error of a DC offset would swamp its spectral leakage. So each frame's mean is
    // subtracted here, and its spectrum is added back afterwards.
    let offsets = node.composer.tensor(&[channels, frames, 1], |at| {
        Scalar::float(0.0).reduce(size, |position, sum| sum + sample(at, position)) / size
    })?;
    let leakage = table(node, [len / 2 + 1, 2], |bin, part| hann_spectrum(size, len, bin)[part])?;
    let (offsets, leakage) = (node.source(offsets), node.source(leakage));
    let windowed = node
        .composer
        .tensor(&[channels, frames, size], |at| (sample(at, &at[2]) - offsets.read(at)) * window.read(at))?;
    let padded = node.pad(windowed, &[(0, 0), (0, 0), (0, (len - size) as i64)], &Padding::Constant(None))?;
    let spectrum = node.fourier(padded, Fourier::Real)?;
    let spectrum = node.source(spectrum);
    node.composer.tensor(&[channels, frames, len / 2 + 1], |at| {
        let Complex { re, im } =
            &Complex::read(&spectrum, at) + &Complex::read(&leakage, at).map(|part| part * offsets.read(at));
        let power = &re * &re + &im * &im;
        if is_squared { power } else { power.sqrt() }
    })
}

/// One bin of the transform of a Hann window that is zero-padded to `len`. The window is a sum of three complex
/// exponentials.
fn hann_spectrum(size: usize, len: usize, bin: usize) -> [f64; 2] {
    [(-1.0, -0.25), (0.0, 0.5), (1.0, -0.25)].into_iter().fold([0.0; 2], |[re, im], (cycles, weight)| {
        let size = size as f64;
        let frequency = bin as f64 / len as f64 + cycles / size;
        let half_angle = PI * frequency.fract();
        let gain = if half_angle == 0.0 { size } else { (size * half_angle).sin() / half_angle.sin() };
        let (sin, cos) = ((1.0 - size) * half_angle).sin_cos();
        [re + weight * gain * cos, im + weight * gain * sin]
    })
}

/// Takes squared magnitudes, `[channels, frames, bins]`, to the cosine transform of the logarithms of their mel bands.
fn mfcc(node: &mut Node) -> Result<ValueId> {
    let ((input, ty), rates) = (node.operand(0)?, node.counts(1)?);
    let (&[_, _, bins @ 2..=usize::MAX], &[rate @ 1..=usize::MAX]) = (&ty.shape[..], &rates[..]) else {
        return Err(
            node.error(format!("{ty} and {rates:?} must be [channels, frames, bins] and one sample rate above 0"))
        );
    };
    let bands = node.count_attribute("filterbank_channel_count", 1..=MANY)?;
    let coefficients = node.count_attribute("dct_coefficient_count", 1..=bands)?;
    // LiteRT truncates the limits to whole hertz.
    let [lowest, highest] =
        [node.attribute("lower_frequency_limit")?.trunc(), node.attribute("upper_frequency_limit")?.trunc()];
    if !(0.0..highest).contains(&lowest) {
        return Err(node.error(format!("lower_frequency_limit is {lowest}, but must be from 0 up to {highest}")));
    }
    let bank = MelBank { lowest, highest, bands, bin_width: 0.5 * rate as f64 / (bins - 1) as f64 };
    if bank.last_bin() >= bins {
        return Err(node.error(format!("upper_frequency_limit is {highest}, above half the sample rate of {rate}")));
    }
    let cosines = table(node, [coefficients, bands], |coefficient, band| {
        (2.0 / bands as f64).sqrt() * (PI / bands as f64 * coefficient as f64 * (band as f64 + 0.5)).cos()
    })?;

    let used = bank.first_bin().min(bank.last_bin())..bank.last_bin() + 1;
    let widest =
        (0..bands).map(|band| bank.bin_at(band + 2) - bank.bin_at(band) + 1).max().unwrap_or(1).min(used.len());
    let start = |band: usize| bank.bin_at(band).clamp(used.start, used.end - widest);
    let weights = table(node, [bands, widest], |band, tap| bank.weight(band, start(band) + tap))?;
    let starts = Vec::from_iter((0..bands).map(|band| start(band) - used.start));
    let powers = node.slice_axis(input, 2, used)?;
    let magnitudes = node.map(&[powers], |power| power[0].sqrt())?;
    let sums = node.filter_bank(magnitudes, weights, starts)?;
    let logarithms = node.map(&[sums], |sum| sum[0].max(LEAST_BAND).log())?;
    // The cosine transform is a bank whose bands all span the whole row.
    node.filter_bank(logarithms, cosines, vec![0; coefficients])
}

/// Triangular filters that are evenly spaced on the mel scale. Band `n` rises from edge `n` and falls to edge `n + 2`.
struct MelBank {
    /// The lowest frequency. It, `highest` and `bin_width` are in hertz.
    lowest: f64,
    highest: f64,
    bin_width: f64,
    bands: usize,
}

impl MelBank {
    /// The frequency at which the mel scale changes from linear to logarithmic.
    const KNEE: f64 = 700.0;

    fn first_bin(&self) -> usize {
        (self.lowest / self.bin_width + 1.5) as usize
    }

    fn last_bin(&self) -> usize {
        (self.highest / self.bin_width) as usize
    }

    /// A frequency's distance above the lowest one, in units that are proportional to mels.
    fn pitch(&self, hertz: f64) -> f64 {
        ((Self::KNEE + hertz) / (Self::KNEE + self.lowest)).ln()
    }

    fn spacing(&self) -> f64 {
        self.pitch(self.highest) / (self.bands + 1) as f64
    }

    /// The last bin that is not above an edge.
    fn bin_at(&self, edge: usize) -> usize {
        (((Self::KNEE + self.lowest) * (edge as f64 * self.spacing()).exp() - Self::KNEE) / self.bin_width) as usize
    }

    fn weight(&self, band: usize, bin: usize) -> f64 {
        let from_peak = self.pitch(bin as f64 * self.bin_width) / self.spacing() - (band + 1) as f64;
        if bin < self.first_bin() { 0.0 } else { (1.0 - from_peak.abs()).max(0.0) }
    }
}
