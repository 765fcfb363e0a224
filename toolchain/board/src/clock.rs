//! The frequency of a core's clock.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A slower clock is surely a number of megahertz that lacks its unit.
const HERTZ: RangeInclusive<u64> = 1_000..=100_000_000_000;

/// The largest comes first.
const PREFIXES: [(&str, f64); 4] = [("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1.0)];

/// It is serialised in hertz.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "u64")]
pub struct Clock(u64);

impl Clock {
    pub fn milliseconds(self, cycles: u64) -> f64 {
        cycles as f64 * 1e3 / self.0 as f64
    }
}

impl TryFrom<u64> for Clock {
    type Error = String;

    fn try_from(hertz: u64) -> Result<Self, String> {
        let refusal = || format!("found {hertz} Hz, but a clock must be from 1 kHz to 100 GHz");
        HERTZ.contains(&hertz).then_some(Self(hertz)).ok_or_else(refusal)
    }
}

/// Reads `80MHz`, `80 mhz`, `80M`, `80e6` or `80_000_000`.
impl FromStr for Clock {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const ADVICE: &str = "give a number and a unit, as in 80MHz";
        let text = text.trim().replace('_', "").to_ascii_lowercase();
        let text = text.strip_suffix("hz").unwrap_or(&text);
        let hertz = PREFIXES.iter().find_map(|(prefix, scale)| {
            Some(text.strip_suffix(&prefix.to_ascii_lowercase())?.trim_end().parse::<f64>().ok()? * scale)
        });
        let hertz = hertz.filter(|hertz| (0.0..u64::MAX as f64).contains(hertz)).ok_or(ADVICE)?;
        Self::try_from(hertz.round() as u64).map_err(|problem| format!("{problem}; {ADVICE}"))
    }
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let hertz = self.0 as f64;
        let (prefix, scale) = PREFIXES.iter().find(|(_, scale)| hertz >= *scale).expect("a clock is not 0");
        write!(f, "{} {prefix}Hz", hertz / scale)
    }
}

#[cfg(test)]
mod tests {
    use super::Clock;

    #[test]
    fn the_usual_spellings_are_read() {
        for text in ["80MHz", " 80 MHz ", "80mhz", "80M", "80e6", "80_000_000", "80000000 Hz", "0.08GHz", "80000kHz"] {
            assert_eq!(text.parse(), Ok(Clock(80_000_000)), "{text}");
        }
        for text in ["32.768 kHz", "80 MHz", "1.5 GHz"] {
            assert_eq!(text.parse::<Clock>().unwrap().to_string(), text);
        }
        assert_eq!(Clock(80_000_000).milliseconds(120_000), 1.5);
    }

    #[test]
    fn anything_else_is_refused_with_an_example() {
        for text in ["", "0", "80", "-80MHz", "MHz", "1,5GHz", "80 MB", "nan", "inf", "1e30", "101GHz", "80MHzHz"] {
            assert!(text.parse::<Clock>().unwrap_err().ends_with("as in 80MHz"), "{text}");
        }
    }
}
