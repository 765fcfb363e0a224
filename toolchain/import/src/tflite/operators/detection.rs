//! Custom operators.

use crate::tflite::rule::Rule;

pub(super) const RULES: &[Rule] = &[];
