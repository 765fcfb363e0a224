//! An epilogue's side constants, which are not in the packed blocks: each side column in turn, with a number for each
//! channel, and then the table. Layers that rescale differently can so share their blocks.

use tinsmith_graph::Element;
use tinsmith_loops::{Builder, Expr, Type};

use super::{Column, Destination, Epilogue, Filter, Numbers};
use crate::byte_table::{ByteTable, ENTRIES};
use crate::isa::Machine;

/// Where an epilogue finds the side constants for its first lane.
pub struct SideConstants {
    pub address: Expr,
    /// That lane's output channel is `channel + ahead`.
    pub channel: Expr,
    pub ahead: usize,
}

impl Filter {
    /// Moves the biases and the epilogue's columns of an integer filter from the packed blocks to the side constants.
    pub fn set_rescaling_apart(&mut self, machine: &Machine) {
        let Some(Column::Stored(biases)) = self.biases.take() else { return self.epilogue.set_columns_apart(None) };
        // The scalar int8 tiles always load their sums' initial values.
        if self.numbers == Numbers::INT8 && machine.profile.lanes == 1 {
            self.biases = Some(Column::stored(Element::I32, vec![0; biases.ty.element_count()]));
        }
        self.epilogue.set_columns_apart(Some(biases));
    }
}

/// A column's bytes among the side constants.
fn stored_bytes(column: &Column) -> &[u8] {
    if let Column::Stored(tensor) = column { &tensor.data } else { &[] }
}

impl Epilogue {
    pub fn side_constants(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for column in &self.side_columns {
            bytes.extend(stored_bytes(column));
            bytes.resize(bytes.len().next_multiple_of(4), 0);
        }
        bytes.extend(self.table.iter().flat_map(ByteTable::signed_entries));
        bytes
    }

    /// Makes an epilogue that gives int8 store the entry for each result instead.
    pub fn look_up_in(&mut self, table: ByteTable) {
        self.table = Some(table);
    }

    /// The table's entries for a destination's results, which are int32 within the range of int8.
    pub(super) fn entries(&self, b: &mut Builder, table: &ByteTable, to: &Destination, results: &Expr) -> Expr {
        let columns: usize =
            self.side_columns.iter().map(|column| stored_bytes(column).len().next_multiple_of(4)).sum();
        let (pitch, results) = (if table.channels() == 1 { 0 } else { ENTRIES }, b.bind("results", results));
        let entry = |lane: usize| {
            let ahead = to.side.ahead + lane.min(to.channels - 1) * to.lane_stride;
            let zero = to.side.address.at(&to.side.channel * pitch).at(columns + ahead * pitch + ENTRIES / 2);
            zero.at(results.pick([lane])).load(Type::I8)
        };
        b.bind("entry", Expr::vector((0..results.ty().lanes).map(entry).collect()))
    }

    /// Loads the numbers for a destination's channels from each side column.
    pub(super) fn side_parameters(&self, to: &Destination, lanes: usize) -> Vec<Expr> {
        let (SideConstants { address, channel, ahead }, mut start) = (&to.side, 0);
        let load = |column: &Column| {
            let first = address.at(channel * column.element_bytes()).at(start + ahead * column.element_bytes());
            start += stored_bytes(column).len().next_multiple_of(4);
            if column.element_bytes() == 0 || (to.lane_stride == 1 && to.channels >= lanes) {
                return column.load(&first, &(0..lanes));
            }
            // A lane past the last channel repeats that channel, so that nothing is read beyond a column.
            let places = (0..lanes).map(|lane| lane.min(to.channels - 1) * to.lane_stride);
            Expr::vector(places.map(|place| column.load(&first, &(place..place + 1))).collect())
        };
        self.side_columns.iter().map(load).collect()
    }
}
