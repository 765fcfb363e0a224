//! Draws each buffer as a box: its addresses upwards, and its lifetime across.

use tinsmith_bundle::Memory;
use tinsmith_lower::LayerInfo;
use tinsmith_target::{Buffer, BufferKind};

use super::escape;
use crate::workflow::text::grouped;

const LEFT: f64 = 64.0;
const TOP: f64 = 8.0;
const HEIGHT: f64 = 190.0;
const WIDTH: f64 = 1000.0;
/// A long network scrolls, rather than giving a layer less than this.
const MIN_LAYER_WIDTH: f64 = 5.0;
const MIN_LABEL_WIDTH: f64 = 28.0;

pub fn draw(memory: &Memory, layers: &[LayerInfo]) -> String {
    // Each kernel has a column, so a stage of several streamed layers is wider.
    let columns = layers.len().max(1);
    let pitch = (WIDTH / columns as f64).max(MIN_LAYER_WIDTH);
    let x = |column: usize| LEFT + column as f64 * pitch;
    let y = |offset: usize| TOP + HEIGHT * (1.0 - offset as f64 / memory.arena_size.max(1) as f64);
    let (right, bottom) = (x(columns), y(0));

    let mut shapes = String::new();
    for offset in (0..=4).map(|quarter| memory.arena_size * quarter / 4) {
        let (y, label, end) = (y(offset), grouped(offset), LEFT - 6.0);
        shapes += &format!("<line x1='{LEFT}' x2='{right:.1}' y1='{y:.1}' y2='{y:.1}'/>");
        shapes += &format!("<text x='{end}' y='{y:.1}' dy='4' text-anchor='end'>{label}</text>\n");
    }
    shapes += &format!("<text x='{}' y='{bottom}' dy='18' text-anchor='end'>node</text>\n", LEFT - 6.0);
    for (column, layer) in layers.iter().enumerate().step_by((MIN_LABEL_WIDTH / pitch).ceil() as usize) {
        let number = layer.origin.number();
        shapes += &format!(
            "<text x='{:.1}' y='{bottom}' dy='18' text-anchor='middle'>{}<title>{}</title></text>\n",
            x(column) + pitch / 2.0,
            number.map(|(_, number)| number.to_string()).unwrap_or_default(),
            escape(&layer.origin)
        );
    }
    for Buffer { name, kind, offset, size, first_stage, last_stage } in &memory.buffers {
        let first = layers.partition_point(|layer| layer.stage < *first_stage);
        let end = layers.partition_point(|layer| layer.stage <= *last_stage).max(first + 1);
        let (left, top) = (x(first), y(offset + size));
        shapes += &format!(
            "<rect class='{}' x='{left:.1}' y='{top:.1}' width='{:.1}' height='{:.1}'>\
             <title>{}\n{} bytes at offset {}</title></rect>\n",
            css_class(*kind),
            x(end) - left,
            (y(*offset) - top).max(0.5),
            escape(name),
            grouped(size),
            grouped(offset)
        );
    }
    let (width, height) = (right + MIN_LABEL_WIDTH / 2.0, bottom + 24.0);
    format!(
        "<svg viewBox='0 0 {width:.0} {height}' style='min-width:{:.0}px' role='img' aria-label='The arena'>\n{shapes}</svg>\n",
        width * 0.8
    )
}

fn css_class(kind: BufferKind) -> &'static str {
    match kind {
        BufferKind::Tensor => "tensor",
        BufferKind::Rows => "rows",
        BufferKind::Scratch => "scratch",
    }
}
