//! Text in columns.

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// A column with no text in any row takes no room.
pub fn table<const N: usize>(aligns: [Align; N], rows: &[[String; N]]) -> String {
    // A cell that is wider than this overflows, rather than widening every row.
    const WIDEST: usize = 64;
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(aligns).zip(widths).filter(|&(_, width)| width > 0).map(
                |((cell, align), width)| match align {
                    Align::Left => format!("{cell:<width$}  "),
                    Align::Right => format!("{cell:>width$}  "),
                },
            );
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
