//! Restores a dilated convolution. TensorFlow writes one as a plain convolution over a batch of interleaved images,
//! between `SPACE_TO_BATCH_ND` and `BATCH_TO_SPACE_ND`.

use tinsmith_graph::{Axis, Graph, Node, Op, ValueId};

use crate::rewrite::{Rewriter, each_node, reshaped};

pub(crate) fn restore(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Some((mut conv, image, [input, result])) = dilated(rewriter, &node) {
            conv.inputs[0] = rewriter.reshape(image, reshaped(rewriter.ty(conv.inputs[0]), input), &conv.origin);
            conv.outputs[0] = rewriter.graph.add_value(reshaped(rewriter.ty(conv.outputs[0]), result));
            (node.op, node.inputs) = (Op::Reshape, conv.outputs.clone());
            rewriter.emit(conv);
        }
        rewriter.emit(node);
    });
}

/// Given the transpose that takes the images out of the batch, returns the dilated convolution, the value that holds its
/// input, and the shapes of that input and of its result.
fn dilated(rewriter: &Rewriter, node: &Node) -> Option<(Node, ValueId, [[usize; 4]; 2])> {
    let Op::Transpose(out_of_batch) = &node.op else { return None };
    let producer = |id: ValueId| rewriter.producer(rewriter.before_reshapes(id));
    let plain = producer(node.inputs[0])
        .filter(|each| matches!(each.op, Op::Conv(_)) && rewriter.has_one_reader(node.inputs[0]))?;
    let first @ Node { op: Op::Transpose(into_batch), .. } = producer(plain.inputs[0])? else { return None };
    let shape = |id: ValueId| &rewriter.ty(id).shape[..];
    let (&[_, height, width, channels], &[_, rows, columns, outputs]) =
        (shape(plain.inputs[0]), shape(plain.outputs[0]))
    else {
        return None;
    };
    let (images, blocks) = match (&into_batch[..], shape(first.inputs[0]), &out_of_batch[..], shape(node.inputs[0])) {
        ([2, 0, 1, 3], &[images, len, block, depth], [1, 2, 0, 3], apart) if depth == channels => {
            let is_down = [height, width, columns] == [len, 1, 1];
            let is_across = [height, width, rows] == [1, len, 1];
            ((is_down || is_across) && apart == [block, images, rows * columns, outputs]).then_some(())?;
            (images, if is_down { [block, 1] } else { [1, block] })
        }
        ([2, 4, 0, 1, 3, 5], &[images, down, tall, across, wide, depth], [2, 3, 0, 4, 1, 5], apart) => {
            let is_alike = [down, across, depth] == [height, width, channels]
                && apart == [tall, wide, images, rows, columns, outputs];
            is_alike.then_some((images, [tall, wide]))?
        }
        _ => return None,
    };

    let mut conv = plain.clone();
    let Op::Conv(own) = &mut conv.op else { return None };
    for ((axis, block), len) in
        [&mut own.window.rows, &mut own.window.columns].into_iter().zip(blocks).zip([height, width])
    {
        let [dilation, pad_before, pad_after] =
            [axis.dilation, axis.pad_before, axis.pad_after].map(|each| each * block);
        (axis.stride == 1 || block == 1).then_some(())?;
        *axis =
            Some(Axis { dilation, pad_before, pad_after, ..*axis }.normalized(len * block)).filter(Axis::is_valid)?;
    }
    [first, node].into_iter().for_each(|fused| conv.absorb(fused, fused.provenance.fused.clone()));
    let shapes = [[height, width, channels], [rows, columns, outputs]];
    Some((
        conv,
        first.inputs[0],
        shapes.map(|[down, across, depth]| [images, down * blocks[0], across * blocks[1], depth]),
    ))
}
