//! Reads the number in a cell, with a decimal point or a decimal comma.

/// Spreadsheets and data libraries write these for a value that is missing.
const MISSING: [&str; 6] = ["na", "n/a", "#n/a", "null", "none", "#div/0!"];

pub fn parse(cell: &str) -> Option<f64> {
    let truth = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word));
    let respelt = || cell.replacen(',', ".", 1).replace('\u{2212}', "-").parse().ok();
    cell.parse().ok().or(truth.map(|truth| truth as f64)).or_else(respelt)
}

pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// What a table's numbers show about the meaning of `.` and `,` in them.
#[derive(Default)]
pub struct Marks {
    /// The first cell with each mark.
    point: Option<String>,
    comma: Option<String>,
    /// Whether some mark stands where no separator of thousands could.
    is_decimal: bool,
    has_unmarked: bool,
}

impl Marks {
    pub fn note(&mut self, cell: &str) {
        let Some((whole, rest)) = cell.split_once(['.', ',']) else {
            self.has_unmarked = true;
            return;
        };
        let digits = whole.trim_start_matches(['+', '-']);
        let is_group = rest.len() == 3 && rest.bytes().all(|byte| byte.is_ascii_digit());
        self.is_decimal |= !(is_group && (1..=3).contains(&digits.len()) && !digits.starts_with('0'));
        if cell.contains('.') { &mut self.point } else { &mut self.comma }.get_or_insert_with(|| cell.to_owned());
    }

    /// Refuses marks that may separate thousands. Semicolons come with decimal commas, and other delimiters with points.
    pub fn check(&self, delimiter: u8) -> Result<(), String> {
        const ADVICE: &str = "write numbers with decimal points, and nothing between thousands";
        let doubtful = match (&self.point, &self.comma) {
            (Some(point), Some(comma)) => return Err(format!("it has both {point} and {comma}; {ADVICE}")),
            (None, Some(comma)) if delimiter != b';' || self.has_unmarked => comma,
            (Some(point), None) if delimiter == b';' && self.has_unmarked => point,
            _ => return Ok(()),
        };
        if self.is_decimal { Ok(()) } else { Err(format!("{doubtful} may have decimals or thousands; {ADVICE}")) }
    }

    /// Whether some cells have a comma and others none, which two columns could not give.
    pub fn has_only_some_commas(&self) -> bool {
        self.comma.is_some() && self.has_unmarked
    }

    pub fn has_decimals(&self) -> bool {
        self.point.is_some() || self.comma.is_some()
    }
}
