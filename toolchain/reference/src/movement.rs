//! Operators that only move elements.

use tinsmith_graph::{Slice, Tensor, TensorType};

use crate::index::{Index, indices, offset};

/// Builds a tensor whose element at each `index` is the input's at `source(index)`.
fn rearrange(input: &Tensor, result: &TensorType, source: impl Fn(Index) -> Index) -> Tensor {
    let size = result.element.bytes();
    let mut data = Vec::with_capacity(result.bytes());
    for index in indices(&result.shape) {
        data.extend_from_slice(&input.data[offset(&input.ty.shape, &source(index)) * size..][..size]);
    }
    Tensor { ty: result.clone(), data: data.into() }
}

pub(crate) fn pad(amounts: &[(usize, usize)], input: &Tensor, result: &TensorType) -> Tensor {
    let size = result.element.bytes();
    let mut data = vec![result.zero_point() as u8; result.bytes()];
    for (mut index, element) in indices(&input.ty.shape).zip(input.data.chunks(size)) {
        for (at, (before, _)) in index.iter_mut().zip(amounts) {
            *at += before;
        }
        data[offset(&result.shape, &index) * size..][..size].copy_from_slice(element);
    }
    Tensor { ty: result.clone(), data: data.into() }
}

pub(crate) fn slice(slice: &Slice, input: &Tensor, result: &TensorType) -> Tensor {
    rearrange(input, result, |mut index| {
        for (at, (start, step)) in index.iter_mut().zip(slice.starts.iter().zip(&slice.steps)) {
            *at = start.strict_add_signed(at.cast_signed() * step);
        }
        index
    })
}

pub(crate) fn transpose(order: &[usize], input: &Tensor, result: &TensorType) -> Tensor {
    rearrange(input, result, |index| {
        let mut source = index;
        order.iter().zip(index).for_each(|(&axis, at)| source[axis] = at);
        source
    })
}

pub(crate) fn concat(axis: usize, parts: &[Tensor], result: &TensorType) -> Tensor {
    let run_count: usize = result.shape[..axis].iter().product();
    let mut data = Vec::with_capacity(result.bytes());
    for run in 0..run_count {
        for part in parts {
            let run_len = part.data.len() / run_count;
            data.extend_from_slice(&part.data[run * run_len..][..run_len]);
        }
    }
    Tensor { ty: result.clone(), data: data.into() }
}
