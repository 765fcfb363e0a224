//! Finds the rectangle of numbers in a text file, below any title and header.

use csv::{ReaderBuilder, StringRecord};

use super::numbers::{self, Marks};
use crate::samples::format::check_decoded;

/// A message names at most this many columns.
const NAMED_COLUMNS: usize = 8;

#[derive(Default)]
pub struct Table {
    /// The count of numbers on each line, which is at least 1.
    pub width: usize,
    pub values: Vec<f64>,
    pub warning: Option<String>,
    /// The cells of the last line before the numbers.
    header: Vec<String>,
    marks: Marks,
}

impl Table {
    /// `fits` says whether a table has a shape that the caller can use. Only that tells one column with decimal commas
    /// from two columns of whole numbers.
    pub fn read(bytes: &[u8], fits: &dyn Fn(&Self) -> Result<(), String>) -> Result<Self, String> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let is_data = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !is_comment(line);
        let last = text.rsplit(['\n', '\r']).find(is_data).or(text.lines().next_back()).unwrap_or_default();
        let delimiter = b";\t|,".iter().copied().find(|&each| last.trim().contains(char::from(each))).unwrap_or(b' ');
        let fitting = |delimiter| Self::parse(&text, delimiter).and_then(|table| fits(&table).map(|()| table));
        let problem = match fitting(delimiter) {
            Err(problem) if delimiter == b',' => problem,
            Ok(pairs) if delimiter == b',' && pairs.width == 2 && pairs.header.len() == 1 => {
                let doubt = "one name stands above lines that may be decimal commas or two columns; write decimal \
                             points, or name both columns";
                return Self::parse(&text, b';').map_or(Ok(pairs), |_| Err(doubt.to_owned()));
            }
            result => return result,
        };
        match fitting(b';') {
            Ok(column) if column.header.len() == 1 && !column.header[0].contains(',') => Ok(column),
            Ok(column) if column.marks.has_only_some_commas() => Ok(column),
            Ok(_) => Err(format!("{problem}. If these are decimal commas, put a name above the column")),
            Err(_) => Err(problem),
        }
    }

    /// Names the columns in brackets, if they have names.
    pub fn columns(&self) -> String {
        let is_named = self.header.len() == self.width && self.width <= NAMED_COLUMNS;
        if is_named { format!(" ({})", self.header.join(", ")) } else { String::new() }
    }

    fn parse(text: &str, delimiter: u8) -> Result<Self, String> {
        let mut reader =
            ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
        let (mut table, mut record) = (Self::default(), StringRecord::new());
        // The empty cells to the left of the numbers and of the header.
        let (mut margin, mut header_margin) = (0, 0);
        // The problem of each line above the numbers that may be a damaged line of them, with its width if the doubt rests on that.
        let mut suspects: Vec<(Option<usize>, String)> = Vec::new();
        let (mut first_line, mut starts_with_positions) = (0, false);
        // A line of only separators is a spreadsheet's blank row, or pandas' row of NaN. Only a spreadsheet pads its titles.
        let (mut gap, mut has_padded_title) = (None, false);
        while reader.read_record(&mut record).map_err(|error| error.to_string())? {
            let offset = record.position().map_or(0, |position| position.byte() as usize);
            let on_line = |problem: String| format!("line {}: {problem}", line_number(text, offset));
            // pandas writes a missing value of a single column as "", so that it is no empty line.
            if record.len() == 1 && record[0].is_empty() {
                return Err(on_line(not_a_number("")));
            }
            let all = Vec::from_iter(record.iter().map(str::trim).filter(|cell| delimiter != b' ' || !cell.is_empty()));
            if all.len() > 1 && all.iter().all(|cell| cell.is_empty()) {
                gap = gap.or(Some(offset));
            }
            let Some(start) = all.iter().position(|cell| !cell.is_empty()).filter(|&at| !is_comment(all[at])) else {
                continue;
            };
            let cells = &all[start..=all.iter().rposition(|cell| !cell.is_empty()).unwrap_or(start)];
            let known = table.values.len();
            table.values.extend(cells.iter().map_while(|cell| numbers::parse(cell)));
            let wrong = cells.get(table.values.len() - known);
            let is_index_header = known == 0 && start == 1 && is_header_of_index(cells, text, &reader, delimiter);
            if wrong.is_some() || is_index_header {
                let problem = || on_line(not_a_number(wrong.unwrap_or(&"")));
                if known > 0 {
                    return Err(problem());
                }
                if !is_index_header && may_be_numbers(cells) && suspects.len() < NAMED_COLUMNS {
                    let is_mostly_values = cells.iter().filter(|cell| is_value(cell)).count() * 2 > cells.len();
                    suspects.push(((!is_mostly_values).then_some(cells.len()), problem()));
                }
                table.values.clear();
                (gap, has_padded_title) = (None, has_padded_title || all.last() == Some(&""));
                (table.header, header_margin) = (cells.iter().map(|&cell| cell.to_owned()).collect(), start);
                continue;
            }
            if let Some(gap) = gap.filter(|_| !has_padded_title) {
                return Err(format!("line {}: every cell is empty; fill or remove it", line_number(text, gap)));
            }
            if known == 0 {
                (table.width, margin, first_line) = (cells.len(), start, offset);
                starts_with_positions = are_positions(cells);
                if let Some((_, problem)) =
                    suspects.iter().find(|suspect| suspect.0.is_none_or(|width| width == table.width))
                {
                    return Err(problem.clone());
                }
            } else if (cells.len(), start) != (table.width, margin) {
                let (found, first, width) = (cells.len(), line_number(text, first_line), table.width);
                let problem = format!("it has {found} numbers, but line {first} has {width}");
                return Err(on_line(if found == width { not_a_number("") } else { problem }));
            }
            cells.iter().for_each(|cell| table.marks.note(cell));
            check_decoded(table.values.len() * size_of::<f32>())?;
        }
        if table.values.is_empty() {
            return Err(suspects.pop().map_or("it holds no line of numbers".to_owned(), |suspect| suspect.1));
        }
        table.marks.check(delimiter)?;
        if header_margin == margin + 1 && table.header.len() + 1 == table.width {
            table.drop_index();
        } else if starts_with_positions && table.header.is_empty() && (table.width > 1 || table.marks.has_decimals()) {
            table.settle_positions(line_number(text, first_line));
        }
        Ok(table)
    }

    /// pandas and R write each row's number in a first column that has no name.
    fn drop_index(&mut self) {
        let mut columns = (0..self.width).cycle();
        self.values.retain(|_| columns.next() != Some(0));
        self.width -= 1;
    }

    /// pandas heads unnamed columns with 0, 1, 2 and so on, but such a line may also be a sample.
    fn settle_positions(&mut self, line: usize) {
        let is_header = self.width > 2 && self.marks.has_decimals();
        let verdict = if is_header { "a header" } else { "numbers; remove it if it is a header" };
        self.warning = Some(format!("line {line} counts up from 0, and was taken for {verdict}"));
        if is_header {
            self.values.drain(..self.width);
        }
    }
}

/// Whether this is a header such as `,0,1,2`, above a line whose first cell is filled.
fn is_header_of_index(cells: &[&str], text: &str, reader: &csv::Reader<&[u8]>, delimiter: u8) -> bool {
    let next = text[reader.position().byte() as usize..].trim_start_matches(['\r', '\n']);
    are_positions(cells) && next.bytes().next().is_some_and(|first| first != delimiter)
}

fn are_positions(cells: &[&str]) -> bool {
    cells.iter().enumerate().all(|(at, cell)| *cell == at.to_string())
}

fn is_comment(text: &str) -> bool {
    text == "#" || text.starts_with("# ")
}

/// Whether a line that is not all numbers is more like a damaged line of them than a title or a header.
fn may_be_numbers(cells: &[&str]) -> bool {
    let starts_as_number = |cell: &str| cell.trim_start_matches(['-', '+', '.']).starts_with(char::is_numeric);
    cells.iter().any(|cell| is_value(cell)) || matches!(cells, [only] if starts_as_number(only))
}

fn is_value(cell: &str) -> bool {
    numbers::parse(cell).is_some() || numbers::is_missing(cell)
}

fn not_a_number(cell: &str) -> String {
    let start = String::from_iter(cell.chars().take(40));
    if cell.is_empty() { "a cell is empty".to_owned() } else { format!("{start:?} is not a number") }
}

/// The number of the first line at or after `offset` that is not empty.
fn line_number(text: &str, offset: usize) -> usize {
    let before = &text[..text.len() - text[offset..].trim_start_matches(['\r', '\n']).len()];
    1 + before.matches('\n').count().max(before.matches('\r').count())
}
