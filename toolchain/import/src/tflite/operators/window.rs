//! The window of a convolution or a pool.

use tinsmith_graph::{Axis, Window};

use crate::error::Result;
use crate::tflite::node::Node;

const SAME: i32 = 0;
const VALID: i32 = 1;

pub(super) fn image_shape(node: &Node, shape: &[usize]) -> Result<[usize; 4]> {
    let image = shape.try_into().ok().filter(|_| !shape.contains(&0));
    image.ok_or_else(|| node.error(format!("an image has shape {shape:?}, but must have 4 axes and some elements")))
}

/// The strides, as `[rows, columns]`.
pub(super) fn strides(node: &Node) -> Result<[i32; 2]> {
    Ok([node.int_attribute("stride_h")?, node.int_attribute("stride_w")?])
}

/// The window over an image of this shape. `size` and `dilation` are `[rows, columns]`.
pub(super) fn window(node: &Node, shape: &[usize], size: [i64; 2], dilation: [i32; 2]) -> Result<Window> {
    let [_, height, width, _] = image_shape(node, shape)?;
    let (padding, strides) = (node.int_attribute("padding")?, strides(node)?);
    let positive = |what: &str, found: i64| match usize::try_from(found) {
        Ok(found @ 1..) => Ok(found),
        _ => Err(node.error(format!("the window's {what} is {found}, but must be at least 1"))),
    };
    let axis = |len: usize, size: i64, stride: i32, dilation: i32| {
        let axis = Axis {
            size: positive("size", size)?,
            stride: positive("stride", stride.into())?,
            dilation: positive("dilation", dilation.into())?,
            ..Axis::POINT
        };
        match padding {
            SAME => Ok(axis.padded_same(len).normalized(len)),
            VALID => Ok(axis.normalized(len)),
            other => Err(node.error(format!("padding number {other} is neither SAME nor VALID"))),
        }
    };
    Ok(Window {
        rows: axis(height, size[0], strides[0], dilation[0])?,
        columns: axis(width, size[1], strides[1], dilation[1])?,
    })
}
