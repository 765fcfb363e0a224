//! Resampling, given where each output falls in the input.

use tinsmith_graph::Element::{F32, I32};
use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Error, Neighbours, Resize, ValueId};

use crate::{Composer, replaced};

/// Maps an output's position on an axis to a position of the input.
type Positions = Box<dyn Fn(&Scalar) -> Scalar>;

/// Interpolates the output at `at` between four pixels, in the type that `read` gives. The tables for the rows and the
/// columns come from [`Composer::neighbour_table`] or its fixed-point twin, and their shares are parts of `whole`.
pub fn interpolate(tables: &[Source; 2], whole: &Scalar, at: &[Scalar], read: impl Fn(&[Scalar]) -> Scalar) -> Scalar {
    let [rows, columns] = [0, 1].map(|axis| {
        let [low, high, share] = [0, 1, 2].map(|field| tables[axis].read(&[at[axis + 1].clone(), Scalar::int(field)]));
        let share = share.bits_as(whole.element());
        [(low, whole - &share), (high, share)]
    });
    let corners = columns.iter().flat_map(|column| rows.iter().map(move |row| (row, column)));
    let terms = corners.map(|((row, row_share), (column, column_share))| {
        let pixel = read(&[at[0].clone(), row.clone(), column.clone(), at[3].clone()]);
        &pixel * row_share.to(pixel.element()) * column_share.to(pixel.element())
    });
    terms.reduce(|sum, term| sum + term).expect("there are four")
}

impl<E: From<Error>> Composer<E> {
    pub(crate) fn expand_resize(&mut self, input: ValueId, resize: &Resize) -> Result<ValueId, E> {
        match resize {
            Resize::Nearest(axes) => self.nearest(input, axes),
            Resize::Repeat(times) => self.repeat_elements(input, times),
            Resize::Bilinear(axes) => self.bilinear(input, axes),
            Resize::Filter { axis, firsts, weights } => self.filter(input, *axis, firsts, weights),
        }
    }

    /// Divides if that gives these positions, and otherwise looks them up.
    fn positions(&mut self, entries: &[i32]) -> Result<Positions, E> {
        let repeats = entries.iter().take_while(|&&entry| entry == 0).count();
        if repeats > 0 && entries.iter().enumerate().all(|(at, &entry)| entry as usize == at / repeats) {
            return Ok(Box::new(move |at| at / repeats));
        }
        let table = self.integers(I32, entries.iter().copied())?;
        let table = self.source(table);
        Ok(Box::new(move |at| table.read(std::slice::from_ref(at))))
    }

    fn nearest(&mut self, input: ValueId, axes: &[(usize, Vec<i32>)]) -> Result<ValueId, E> {
        let (source, mut shape, mut positions) = (self.source(input), self.shape(input), Vec::new());
        for (axis, sources) in axes {
            positions.push((*axis, self.positions(sources)?));
            shape[*axis] = sources.len();
        }
        self.formula(&source.ty.with_shape(shape), |at| {
            let mut from = at.to_vec();
            positions.iter().for_each(|(axis, position)| from[*axis] = position(&at[*axis]));
            source.read(&from)
        })
    }

    /// Broadcasts along a new axis after each one that grows, and then merges the two.
    fn repeat_elements(&mut self, input: ValueId, times: &[usize]) -> Result<ValueId, E> {
        let (mut narrow, mut wide, mut merged) = (Vec::new(), Vec::new(), Vec::new());
        for (len, &times) in self.shape(input).into_iter().zip(times) {
            let count = if times == 1 { 1 } else { 2 };
            narrow.extend(&[len, 1][..count]);
            wide.extend(&[len, times][..count]);
            merged.push(len.saturating_mul(times));
        }
        let narrow = self.reshape(input, narrow)?;
        let wide = self.broadcast_to(narrow, &wide)?;
        self.reshape(wide, merged)
    }

    /// A table for [`interpolate`], which holds each share as its bits.
    pub fn neighbour_table(&mut self, neighbours: &[Neighbours]) -> Result<Source, E> {
        let fields = |&Neighbours { low, high, share }: &Neighbours| [low, high, share.to_bits().cast_signed()];
        self.fixed_neighbour_table(neighbours.iter().map(fields))
    }

    /// A table for [`interpolate`]. A row is the lower neighbour, the higher one and the higher one's share.
    pub fn fixed_neighbour_table(&mut self, rows: impl ExactSizeIterator<Item = [i32; 3]>) -> Result<Source, E> {
        let (len, table) = (rows.len(), self.integers(I32, rows.flatten())?);
        let table = self.reshape(table, vec![len, 3])?;
        Ok(self.source(table))
    }

    fn bilinear(&mut self, input: ValueId, [rows, columns]: &[Vec<Neighbours>; 2]) -> Result<ValueId, E> {
        let (source, tables) = (self.source(input), [self.neighbour_table(rows)?, self.neighbour_table(columns)?]);
        self.tensor(&[source.ty.shape[0], rows.len(), columns.len(), source.ty.shape[3]], |at| {
            interpolate(&tables, &Scalar::float(1.0), at, |from| source.read(from))
        })
    }

    /// The result is float32, whatever the input is.
    fn filter(&mut self, input: ValueId, axis: usize, firsts: &[i32], weights: &[f32]) -> Result<ValueId, E> {
        let (mut shape, taps) = (self.shape(input), weights.len() / firsts.len());
        shape[axis] = firsts.len();
        let (first, weights) = (self.positions(firsts)?, self.floats(weights.iter().copied())?);
        let weights = self.reshape(weights, vec![firsts.len(), taps])?;
        let [source, weights] = [input, weights].map(|id| self.source(id));
        self.tensor(&shape, |at| {
            Scalar::float(0.0).reduce(taps, |tap, sum| {
                let neighbour = source.read(&replaced(at, &[axis], &[first(&at[axis]) + tap]));
                sum + neighbour.to(F32) * weights.read(&[at[axis].clone(), tap.clone()])
            })
        })
    }
}
