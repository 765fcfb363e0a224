//! The flags that settle what a model's file leaves open.

use clap::Args;
use tinsmith::ReadOptions;

#[derive(Args, Clone, PartialEq)]
pub struct Reading {
    /// Fix a size that the model leaves open, as in batch=4
    #[arg(long, value_name = "NAME=N", value_parser = parse_dim)]
    dim: Vec<(String, usize)>,
    /// Which of a TFLite model's signatures, or a StableHLO module's functions, to compile [default: the first, or main]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,
    /// Call this C function of yours for a custom operator
    #[arg(long, value_name = "NAME=SYMBOL", value_parser = parse_pair)]
    custom_op: Vec<(String, String)>,
    /// Keep an output in the state, as an input of the next run. Each is a name or a position
    #[arg(long, value_name = "OUTPUT=INPUT", value_parser = parse_pair)]
    carry: Vec<(String, String)>,
}

impl Reading {
    /// These flags, and the others' for any that were not given.
    pub fn or(&self, others: &Self) -> Self {
        Self {
            dim: given_or(&self.dim, &others.dim),
            signature: self.signature.clone().or_else(|| others.signature.clone()),
            custom_op: given_or(&self.custom_op, &others.custom_op),
            carry: given_or(&self.carry, &others.carry),
        }
    }

    pub fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.dims = self.dim.iter().cloned().collect();
        options.signature = self.signature.clone();
        options.custom_ops = self.custom_op.iter().cloned().collect();
        options.carries.clone_from(&self.carry);
        options
    }
}

fn given_or<T: Clone>(given: &[T], others: &[T]) -> Vec<T> {
    if given.is_empty() { others } else { given }.to_vec()
}

/// A model's own name may hold an equals sign, so the last one divides the two.
fn parse_pair(text: &str) -> Result<(String, String), String> {
    match text.rsplit_once('=').map(|(name, value)| (name.trim(), value.trim())) {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err(format!("{text:?} must be a name, `=` and a value")),
    }
}

fn parse_dim(text: &str) -> Result<(String, usize), String> {
    let (name, size) = parse_pair(text)?;
    let size = size.parse::<i32>().ok().and_then(|size| usize::try_from(size).ok()).filter(|&size| size > 0);
    Ok((name, size.ok_or_else(|| format!("the size in {text:?} must be a whole number from 1 to {}", i32::MAX))?))
}
