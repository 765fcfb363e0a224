//! Operators that only move int8 elements.

use tinsmith_graph::{Slice, Tensor, TensorType};

use crate::index::{indices, offset};

pub(crate) fn pad(amounts: &[(usize, usize)], input: &Tensor, result: &TensorType) -> Tensor {
    let mut data = vec![result.zero_point() as u8; result.bytes()];
    for (mut index, &element) in indices(&input.ty.shape).zip(input.data.iter()) {
        for (at, (before, _)) in index.iter_mut().zip(amounts) {
            *at += before;
        }
        data[offset(&result.shape, &index)] = element;
    }
    Tensor { ty: result.clone(), data: data.into() }
}

pub(crate) fn slice(slice: &Slice, input: &Tensor, result: &TensorType) -> Tensor {
    let elements = indices(&result.shape).map(|mut index| {
        for (at, (start, step)) in index.iter_mut().zip(slice.starts.iter().zip(&slice.steps)) {
            *at = start.strict_add_signed(at.cast_signed() * step);
        }
        input.data[offset(&input.ty.shape, &index)]
    });
    Tensor { ty: result.clone(), data: elements.collect() }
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
