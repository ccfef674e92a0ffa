//! From bytes to rows of cells, each with its line.

use super::header::Header;
use super::{MOST_BYTES, Remark};
use crate::numeral;

pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// Every line of the text ends in `\n`, so a quote that is never closed always takes in the end of a line.
pub fn decoded(bytes: &[u8]) -> Result<String, Remark> {
    if bytes.len() > MOST_BYTES {
        let text = format!("it is over {} MiB; export only the goods of this sale", MOST_BYTES >> 20);
        return Err(Remark { line: None, text, remedy: None });
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    match text.lines().position(|line| is_malformed && line.contains(char::REPLACEMENT_CHARACTER)) {
        Some(before) => Err(Remark::at(before + 1, "it is not UTF-8 text; in the spreadsheet, save it as CSV UTF-8")),
        None => Ok(text),
    }
}

/// The rows that are not empty.
pub fn split(text: &str, separator: u8) -> impl Iterator<Item = Result<Row, Remark>> {
    let mut reader = csv::ReaderBuilder::new();
    let mut reader = reader.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let rows = std::iter::from_fn(move || {
        let start = reader.position().clone();
        // With text for input and rows of any length, reading cannot fail.
        reader.read_record(&mut record).ok().filter(|is_read| *is_read)?;
        let with_blank_lines = &text[start.byte() as usize..reader.position().byte() as usize];
        let written = with_blank_lines.trim_start_matches('\n');
        let line = start.line() as usize + with_blank_lines.len() - written.len();
        let cells = record.iter().map(|cell| unquoted(cell.trim()).into()).collect();
        Some(check_quotes(&record, written, line).map(|()| Row { line, cells }))
    });
    rows.filter(|row| !row.as_ref().is_ok_and(|row| row.cells.iter().all(String::is_empty)))
}

/// The `csv` crate lets an open quote run on to the next quote, or to the end of the file.
fn check_quotes(record: &csv::StringRecord, mut written: &str, mut line: usize) -> Result<(), Remark> {
    for cell in record {
        if cell.contains('\n') {
            let Some((_, rest)) = written.split_once(&format!("\"{}\"", cell.replace('"', "\"\""))) else {
                return Err(Remark::at(line, "a quote is opened and not closed, which would hide the rows below it"));
            };
            (written, line) = (rest, line + cell.matches('\n').count());
        } else if cell.starts_with(' ') && cell.trim_start().starts_with('"') && cell.matches('"').count() == 1 {
            return Err(Remark::at(line, "a quote is not closed within its cell; remove the space before it"));
        }
    }
    Ok(())
}

/// An open quote can be closed by chance, as by the inch mark in `12"`. The cell then holds whole rows.
pub fn swallowed_row(header: &Header, row: &Row) -> Option<Remark> {
    let is_a_row = |line: &str| {
        let cell = |column| line.split(char::from(header.separator)).nth(column).unwrap_or_default().trim();
        !cell(header.id).is_empty() && numeral::integer(cell(header.stock)).is_ok()
    };
    let has_one = row.cells.iter().flat_map(|cell| cell.lines().skip(1)).any(is_a_row);
    has_one.then(|| Remark::doubt(row.line, "a cell in quotes runs over the next row; close its quote"))
}

/// Quotes survive the reader after a space, and in `="042"`, which keeps Excel from dropping a zero.
fn unquoted(cell: &str) -> &str {
    cell.trim_start_matches('=').strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}
