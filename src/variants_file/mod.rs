//! Reads a product's variants from a CSV file, as a spreadsheet or a shop saves it. It does no IO.
//!
//! A row that cannot be read is an error. A row that can be read, but is probably not what its author
//! means to sell, is a *doubt*: an error by default, and a note under [`Options::as_is`].

mod commas;
mod header;
mod ids;
mod mangled;
mod rows;
mod totals;
mod uses;
mod words;

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

pub use header::ColumnNames;
use header::Header;
use rows::Row;
pub use uses::parse_uses;

use crate::ledger::{MOST_VARIANTS, VariantSettings};
use crate::numeral;

/// Room for a shop's export of the most variants, each with a long description.
pub const MOST_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// With these, other columns are ignored, and so are rows with an empty stock cell.
    pub columns: Option<ColumnNames>,
    /// Takes every row as a variant, whatever the doubts.
    pub as_is: bool,
}

#[derive(Debug, PartialEq)]
pub struct Reading {
    pub variants: Vec<VariantSettings>,
    /// What was left out or taken on trust. Show them to the user.
    pub notes: Vec<Remark>,
}

/// A note or an error. Its text quotes the file, so a page must show it as text.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Remark {
    /// From 1. `None` if it is about the whole file.
    pub line: Option<usize>,
    pub text: String,
    /// The option that gets past an error, which each caller names in its own way.
    pub remedy: Option<Remedy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    AsIs,
    Columns,
}

/// A variant, and the line that it was read from.
struct Listed {
    line: usize,
    variant: VariantSettings,
}

/// Gives every variant, or else every error in the order of its line.
pub fn read(bytes: &[u8], options: &Options) -> Result<Reading, Vec<Remark>> {
    let text = rows::decoded(bytes).map_err(|error| vec![error])?;
    let (header, rows) = Header::find(&text, options.columns.as_ref()).map_err(|error| vec![error])?;
    let (mut rows, mut notes) = rows_with_stock(&header, rows, options).map_err(|error| vec![error])?;
    commas::drop_four_decimals(&header, &mut rows);

    let (mut listed, mut errors, mut doubts) = (Vec::new(), Vec::new(), Vec::new());
    let mut lines = HashMap::new();
    for row in &rows {
        doubts.extend(commas::split_number(&header, row, &rows));
        doubts.extend(rows::swallowed_row(&header, row));
        match commas::check_width(&header, row).and_then(|()| variant(&header, row)) {
            Ok(variant) => match lines.insert(variant.id.clone(), row.line) {
                Some(line) => errors.push(Remark::at(row.line, format!("`{}` is on line {line} too", variant.id))),
                None => listed.push(Listed { line: row.line, variant }),
            },
            Err(cause) => errors.push(Remark::at(row.line, cause)),
        }
    }
    errors.extend(commas::three_decimals(&header, &rows));
    doubts.extend(mangled::find(&listed));
    doubts.extend(totals::find(&listed));
    // A split number spills into the next column, which says nothing about that column.
    let is_sound = |row: &&Row| doubts.iter().chain(&errors).all(|remark| remark.line != Some(row.line));
    let sound_rows: Vec<&Row> = rows.iter().filter(|row| options.as_is || is_sound(row)).collect();
    for remark in header.other_columns(&sound_rows, options.columns.is_some()) {
        if remark.remedy.is_some() { doubts.push(remark) } else { notes.push(remark) }
    }

    if options.as_is {
        let trusted = |doubt: Remark| Remark { text: format!("taken as it is: {}", doubt.text), remedy: None, ..doubt };
        notes.extend(doubts.into_iter().map(trusted));
    } else {
        errors.extend(doubts);
    }
    if errors.is_empty() {
        notes.sort_by_key(|note| note.line);
        return Ok(Reading { variants: listed.into_iter().map(|listed| listed.variant).collect(), notes });
    }
    errors.sort_by_key(|error| error.line);
    Err(errors)
}

/// Its bound on the rows is also the bound on the checks that compare rows, and on the number of remarks.
fn rows_with_stock(
    header: &Header,
    all: impl Iterator<Item = Result<Row, Remark>>,
    options: &Options,
) -> Result<(Vec<Row>, Vec<Remark>), Remark> {
    let (mut rows, mut first_ignored, mut ignored) = (Vec::new(), None, 0);
    for row in all {
        let row = row?;
        if options.columns.is_some() && row.cell(header.stock).is_empty() && uses_cell(header, &row).is_empty() {
            // An ignored row can hide others as well as any row can.
            rows::swallowed_row(header, &row).filter(|_| !options.as_is).map_or(Ok(()), Err)?;
            first_ignored.get_or_insert(row.line);
            ignored += 1;
        } else if rows.len() == MOST_VARIANTS {
            return Err(Remark::at(row.line, format!("a product has at most {MOST_VARIANTS} variants")));
        } else {
            rows.push(row);
        }
    }
    if rows.is_empty() {
        return Err(Remark::at(header.row.line, "no variant with a stock follows the header"));
    }
    let note = |line| match ignored {
        1 => Remark::at(line, "1 row with an empty stock cell is ignored"),
        _ => Remark::at(line, format!("{ignored} rows with an empty stock cell are ignored, and this is the first")),
    };
    Ok((rows, first_ignored.map(note).into_iter().collect()))
}

fn variant(header: &Header, row: &Row) -> Result<VariantSettings, String> {
    let (id, stock) = (row.cell(header.id), row.cell(header.stock));
    let limit = header.limit.map(|column| row.cell(column)).filter(|limit| !limit.is_empty());
    let fault = |name: &str, cell: &str, cause: String| format!("{name} {}: {cause}", quoted(cell));
    let id = id.parse().map_err(|cause| match id {
        "" => format!("the id {cause}; if this is a row of totals, remove it"),
        _ => format!("the id {cause}"),
    })?;
    let uses = Some(uses_cell(header, row)).filter(|cell| !cell.is_empty());
    let stock = Some(stock).filter(|stock| !stock.is_empty() || uses.is_none());
    let stock = stock.map(|stock| numeral::whole(stock).map_err(|cause| fault("stock", stock, cause))).transpose()?;
    Ok(VariantSettings {
        limit_per_user: limit
            .map(|limit| numeral::whole(limit).map_err(|cause| fault("limit_per_user", limit, cause)))
            .transpose()?,
        uses: uses.map(|cell| parse_uses(cell).map_err(|cause| fault("uses", cell, cause))).transpose()?,
        ..VariantSettings::new(id, stock)
    })
}

fn uses_cell<'a>(header: &Header, row: &'a Row) -> &'a str {
    header.uses.map_or("", |column| row.cell(column))
}

/// A cell for a remark: short, on one line, and with nothing that a terminal would obey.
fn quoted(cell: &str) -> String {
    const MOST_CHARACTERS: usize = 60;
    let shown: String = cell.chars().take(MOST_CHARACTERS).map(|it| if it.is_control() { ' ' } else { it }).collect();
    format!("`{shown}{}`", if cell.chars().nth(MOST_CHARACTERS).is_some() { "…" } else { "" })
}

impl Remark {
    fn at(line: usize, text: impl Into<String>) -> Self {
        Self { line: Some(line), text: text.into(), remedy: None }
    }

    fn doubt(line: usize, text: impl Into<String>) -> Self {
        Self { remedy: Some(Remedy::AsIs), ..Self::at(line, text) }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.text),
            None => f.write_str(&self.text),
        }
    }
}
