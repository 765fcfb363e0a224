//! Products of two computed int8 tensors, for the tuned tiles. One factor is packed at run time, as weights.

use tinsmith_graph::{Element, Error, Finish, Op, TensorType, ValueId};

use crate::Composer;

/// With fewer rows, packing a weight costs more than its products save. With fewer columns or less depth, most of a
/// tile is padding.
const MIN_SIDE: usize = 4;
/// Each matrix takes two calls, which must be worth their time and their records in flash.
const MIN_MACS: usize = 512;
/// A large batch has many such records, so a matrix also needs this many MACs for each matrix in the batch.
const MIN_MACS_PER_BATCH_MEMBER: usize = 8;
/// Each column has a bias in flash, and another in RAM.
const MIN_COLUMN_MACS: usize = 32;
const MAX_MATRICES: usize = 4096;

/// A product's batch axes, in three groups.
#[derive(Default)]
struct Batch {
    /// The axes that have one length in both factors.
    shared: Vec<usize>,
    /// The axes along which only the left factor varies. They count as rows.
    left: Vec<usize>,
    /// The axes along which only the right factor varies. They count as columns.
    right: Vec<usize>,
}

/// A product as [`Op::MatMul`] sees it, with no broadcasting.
struct Matrices {
    /// The factors' shapes, with the same rank.
    shapes: [Vec<usize>; 2],
    batch: Batch,
    rows: usize,
    columns: usize,
    depth: usize,
}

impl Matrices {
    /// Returns `None` if the shapes cannot be multiplied.
    fn new(left: &[usize], right: &[usize]) -> Option<Self> {
        let (&[mut rows, depth], &[right_depth, mut columns]) = (left.last_chunk()?, right.last_chunk()?);
        let rank = left.len().max(right.len());
        let (shapes, mut batch) =
            ([left, right].map(|shape| [&vec![1; rank - shape.len()], shape].concat()), Batch::default());
        for (axis, (&a, &b)) in shapes[0].iter().zip(&shapes[1]).take(rank - 2).enumerate() {
            match (a, b) {
                _ if a == b => batch.shared.push(axis),
                (len, 1) => {
                    batch.left.push(axis);
                    rows *= len;
                }
                (1, len) => {
                    batch.right.push(axis);
                    columns *= len;
                }
                _ => return None,
            }
        }
        (depth == right_depth).then_some(Self { shapes, batch, rows, columns, depth })
    }

    fn lens(&self, side: usize, axes: &[usize]) -> Vec<usize> {
        axes.iter().map(|&axis| self.shapes[side][axis]).collect()
    }
}

impl<E: From<Error>> Composer<E> {
    /// Whether `rows` rows of an input should be multiplied by computed weights of `[channels, depth]` in tiles, and
    /// not by a formula.
    pub fn packing_pays(&self, [input, weights]: [ValueId; 2], sides @ [rows, channels, depth]: [usize; 3]) -> bool {
        [input, weights].iter().all(|&value| self.ty(value).element == Element::I8)
            && self.graph()[weights].constant.is_none()
            && sides.iter().all(|&side| side >= MIN_SIDE)
            && rows.saturating_mul(depth) >= MIN_COLUMN_MACS
            && rows.saturating_mul(channels * depth) >= MIN_MACS
    }

    fn matrices(&self, left: ValueId, right: ValueId) -> Option<Matrices> {
        Matrices::new(&self.ty(left).shape, &self.ty(right).shape).filter(|each| {
            let count: usize = each.lens(0, &each.batch.shared).iter().product();
            let macs = each.rows.saturating_mul(each.columns).saturating_mul(each.depth);
            count <= MAX_MATRICES.min(macs / MIN_MACS_PER_BATCH_MEMBER)
                && self.packing_pays([left, right], [each.rows, each.columns, each.depth])
        })
    }

    /// Whether [`Self::packed_matmul`] takes these factors.
    pub fn can_pack(&self, left: ValueId, right: ValueId) -> bool {
        self.matrices(left, right).is_some()
    }

    /// Whether [`Self::packed_matmul`] takes these float factors.
    pub fn can_tile_floats(&self, left: ValueId, right: ValueId) -> bool {
        let is_large = |each: Matrices| {
            let count: usize = each.lens(0, &each.batch.shared).iter().product();
            let macs = each.rows.saturating_mul(each.columns).saturating_mul(each.depth);
            each.rows.min(each.columns).min(each.depth) >= MIN_SIDE
                && macs >= MIN_MACS
                && count <= MAX_MATRICES.min(macs / MIN_MACS_PER_BATCH_MEMBER)
        };
        self.graph()[right].constant.is_none()
            && Matrices::new(&self.ty(left).shape, &self.ty(right).shape).is_some_and(is_large)
    }

    /// As [`Self::matmul`], with sums that end in an epilogue. `finish` is given the number of output channels,
    /// and `like` has the result's element and quantization. The factors must pass [`Self::can_pack`].
    pub fn packed_matmul(
        &mut self,
        [left, right]: [ValueId; 2],
        finish: impl FnOnce(usize) -> Finish,
        like: &TensorType,
    ) -> Result<ValueId, E> {
        let matrices = Matrices::new(&self.ty(left).shape, &self.ty(right).shape).expect("the caller has asked");
        let (Matrices { shapes, batch, rows, columns, depth }, rank) = (&matrices, matrices.shapes[0].len());
        let (row_axes, column_axes) =
            ([&batch.left[..], &[rank - 2]].concat(), [&batch.right[..], &[rank - 1]].concat());
        // The rank is kept, so that where nothing is broadcast no reshape hides a transpose from the passes.
        let mut outer = matrices.lens(0, &batch.shared);
        outer.resize(rank - 2, 1);
        let mut arranged = |factor: ValueId, side: usize, order: [&[usize]; 4], len: usize| {
            let padded = self.reshape(factor, shapes[side].clone())?;
            let moved = self.transpose(padded, &order.concat())?;
            self.reshape(moved, [&outer[..], &[len, *depth]].concat())
        };
        let input = arranged(left, 0, [&batch.shared, &batch.right, &row_axes, &[rank - 1]], *rows)?;
        let weights = arranged(right, 1, [&batch.shared, &batch.left, &column_axes, &[rank - 2]], *columns)?;
        let sum = if like.element == Element::F32 { Element::F32 } else { Element::I32 };
        let bias = self.fill(&TensorType::plain(sum, [*columns]), 0)?;
        let product = self.apply(Op::MatMul(finish(*columns)), &[input, weights, bias], like)?;

        let lens = [matrices.lens(0, &batch.shared), matrices.lens(0, &row_axes), matrices.lens(1, &column_axes)];
        let (split, axes) =
            (self.reshape(product, lens.concat())?, [&batch.shared[..], &row_axes, &column_axes].concat());
        let mut order = vec![0; rank];
        axes.iter().enumerate().for_each(|(place, &axis)| order[axis] = place);
        self.transpose(split, &order)
    }
}
