//! Takes a model out of the C or C++ array that a TFLite Micro project keeps it in.

use std::path::Path;

use crate::foreign::text_start;
use crate::{onnx, tflite};

const SOURCE_EXTENSIONS: [&str; 8] = ["c", "cc", "cpp", "cxx", "h", "hpp", "inc", "ino"];

/// How many bytes at the start of a file show whether it is an array.
const SEARCHED_BYTES: usize = 8 << 10;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CArrayError {
    #[error("this is a C array that is cut short. Copy it again, up to its closing brace")]
    CutShort,
    #[error("line {line}: this C array holds `{found}`, but each element must be a byte")]
    NotAByte { line: usize, found: String },
    #[error("no C array in this file holds a TFLite or ONNX model. Give the source file with the model's bytes")]
    NoModel,
    #[error("the C arrays {} each hold a model. Put the one to compile in a file of its own", .0.join(" and "))]
    Several(Vec<String>),
}

/// The model in a file of C source. Any other file is returned as it is.
pub fn unwrap_c_array(path: &Path, file: Vec<u8>) -> Result<Vec<u8>, CArrayError> {
    if !is_source(path, &file) {
        return Ok(file);
    }
    let (mut models, others): (Vec<_>, Vec<_>) =
        arrays(text_start(&file), &file).into_iter().partition(|array| tflite::is_model(&array.bytes));
    // ONNX has no signature, so it counts only if nothing has TFLite's.
    if models.is_empty() {
        models.extend(others.into_iter().filter(|array| array.is_cut_short() || onnx::is_model(&array.bytes)));
    }
    if models.len() > 1 {
        return Err(CArrayError::Several(models.iter().map(|array| format!("`{}`", array.name)).collect()));
    }
    let Array { bytes, problem, .. } = models.pop().ok_or(CArrayError::NoModel)?;
    problem.map_or(Ok(bytes), Err)
}

/// `xxd -i` writes no declaration around the numbers if its input was a pipe.
fn is_source(path: &Path, file: &[u8]) -> bool {
    let head = text_start(&file[..file.len().min(SEARCHED_BYTES)]);
    let is_text = head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    let packed: Vec<u8> = head.iter().filter(|byte| !byte.is_ascii_whitespace()).map(u8::to_ascii_lowercase).collect();
    let is_named = |end: &&str| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(end));
    let looks_so = packed.starts_with(b"0x") || packed.windows(4).any(|four| four == b"={0x");
    is_text && (looks_so || SOURCE_EXTENSIONS.iter().any(is_named))
}

struct Array {
    name: String,
    /// The elements before any problem.
    bytes: Vec<u8>,
    problem: Option<CArrayError>,
}

impl Array {
    fn is_cut_short(&self) -> bool {
        self.problem == Some(CArrayError::CutShort)
    }
}

/// Every list in braces that starts with a number, and every run of string literals. `source` is the end of `file`.
fn arrays(source: &[u8], file: &[u8]) -> Vec<Array> {
    let starts_number = |token: &[u8]| token[0].is_ascii_digit() || token[0] == b'-';
    let mut tokens = Tokens { rest: source };
    let (mut arrays, mut name, mut last) = (Vec::new(), &b""[..], &b""[..]);
    while let Some(token) = tokens.clone().next() {
        let (mut bytes, mut problem) = (Vec::new(), None);
        if starts_number(token) && matches!(last, b"" | b"{") {
            problem = list(&mut tokens, last == b"{", &mut bytes).err();
        } else if token[0] == b'"' {
            while let Some(literal) = tokens.clone().next().filter(|token| token[0] == b'"') {
                tokens.next();
                problem = problem.or(unescape(literal, &mut bytes).err());
            }
        } else {
            name = if token == b"[" { last } else { name };
            tokens.next();
        }
        last = token;
        // Shorter ones are tables of other things.
        if bytes.len() >= 8 || problem == Some(None) {
            let problem = problem.map(|found| match found {
                None => CArrayError::CutShort,
                Some(_) if !tflite::is_model(&bytes) => CArrayError::NoModel,
                Some(found) => CArrayError::NotAByte {
                    line: 1 + file[..file.len() - tokens.rest.len()].iter().filter(|&&byte| byte == b'\n').count(),
                    found: String::from_utf8_lossy(&found[..found.len().min(40)]).trim_end().to_owned(),
                },
            });
            arrays.push(Array { name: String::from_utf8_lossy(name).into_owned(), bytes, problem });
        }
    }
    arrays
}

/// The token that is wrong, or `None` if the file ends too soon.
type Stop<'a> = Option<&'a [u8]>;

/// Reads bytes with commas between them, up to a closing brace or else to the end of the file.
fn list<'a>(tokens: &mut Tokens<'a>, is_braced: bool, bytes: &mut Vec<u8>) -> Result<(), Stop<'a>> {
    let mut wants_comma = false;
    for token in tokens {
        match token {
            b"}" if is_braced => return Ok(()),
            b"," if wants_comma => {}
            _ => bytes.push(byte(token).filter(|_| !wants_comma).ok_or(Some(token))?),
        }
        wants_comma = !wants_comma;
    }
    if is_braced { Err(None) } else { Ok(()) }
}

fn byte(token: &[u8]) -> Option<u8> {
    let text = str::from_utf8(token).ok()?.trim_end_matches(['u', 'U']);
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let value = sign * i32::from(u8::from_str_radix(digits, radix).ok()?);
    (value >= -128).then_some(value as u8)
}

/// Adds the bytes of a string literal, which has its quotes.
fn unescape<'a>(literal: &'a [u8], bytes: &mut Vec<u8>) -> Result<(), Stop<'a>> {
    const NAMED: &[u8; 11] = b"abfnrtv\\'\"?";
    const MEANT: &[u8; 11] = b"\x07\x08\x0c\n\r\t\x0b\\'\"?";
    let mut rest = &literal[1..];
    loop {
        let number = |start: usize, radix: u32, most: usize| {
            let len = rest[start..].iter().take(most).take_while(|&&digit| char::from(digit).is_digit(radix)).count();
            let value =
                str::from_utf8(&rest[start..start + len]).ok().and_then(|text| u8::from_str_radix(text, radix).ok());
            Some((value?, start + len))
        };
        let (byte, len) = match *rest {
            [b'"'] => return Ok(()),
            [] | [b'\\'] => return Err(Some(literal)),
            [b'\\', b'x', ..] => number(2, 16, usize::MAX),
            [b'\\', b'0'..=b'7', ..] => number(1, 8, 3),
            [b'\\', letter, ..] => NAMED.iter().position(|&named| named == letter).map(|at| (MEANT[at], 2)),
            [plain, ..] => Some((plain, 1)),
        }
        .ok_or(Some(rest))?;
        bytes.push(byte);
        rest = &rest[len..];
    }
}

/// Words, literals, whole lines of the preprocessor and single marks, without comments. No token is empty.
#[derive(Clone)]
struct Tokens<'a> {
    rest: &'a [u8],
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            let text = self.rest.trim_ascii_start();
            let line_len = || text.iter().position(|&byte| matches!(byte, b'\n' | b'\r')).unwrap_or(text.len());
            let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
            let (len, is_token) = match text {
                [] => return None,
                [b'/', b'/', ..] => (line_len(), false),
                [b'/', b'*', rest @ ..] => {
                    (rest.windows(2).position(|pair| pair == b"*/").map_or(text.len(), |end| end + 4), false)
                }
                [b'\\', ..] => (1, false),
                [b'#', ..] => (line_len(), true),
                [b'"' | b'\'', ..] => (quoted_len(text), true),
                [first, rest @ ..] if is_word(&first) || *first == b'-' => {
                    (1 + rest.iter().take_while(is_word).count(), true)
                }
                _ => (1, true),
            };
            self.rest = &text[len..];
            if is_token {
                return Some(&text[..len]);
            }
        }
    }
}

/// The length of the literal that `text` starts with. One that is not closed ends with its line.
fn quoted_len(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at).filter(|&&byte| byte != b'\n') {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == text[0] {
            break;
        }
    }
    at.min(text.len())
}
