//! Which row names the columns, and which column holds what.

use std::cmp::Reverse;
use std::str::FromStr;

use super::rows::{self, Row};
use super::{Remark, Remedy, quoted};
use crate::numeral;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// What stands above the header is a title, and no title is longer.
const MOST_ROWS_ABOVE: usize = 100;
/// Excel's own bound.
const MOST_COLUMNS: usize = 16_384;
const MOST_NAMES_LISTED: usize = 100;

/// What the file calls each column. As text, it is `id=NAME,stock=NAME[,limit_per_user=NAME][,uses=NAME]`.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnNames {
    pub id: String,
    pub stock: String,
    pub limit_per_user: Option<String>,
    pub uses: Option<String>,
}

pub struct Header {
    pub row: Row,
    pub separator: u8,
    pub id: usize,
    pub stock: usize,
    pub limit: Option<usize>,
    pub uses: Option<usize>,
}

impl FromStr for ColumnNames {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "write it as id=NAME,stock=NAME, and if you like ,limit_per_user=NAME and ,uses=NAME";
        let mut names: [Option<String>; 4] = Default::default();
        let mut last = None;
        for part in text.split(',') {
            let (key, name) = part.split_once('=').unwrap_or_default();
            match ["id", "stock", "limit_per_user", "uses"].iter().position(|known| *known == folded(key)) {
                Some(place) if names[place].is_some() => return Err(format!("`{}` is there twice", key.trim())),
                Some(place) => (names[place], last) = (Some(name.into()), Some(place)),
                None if part.contains('=') => return Err(format!("{} is unknown; {FORM}", quoted(key))),
                // The comma was part of a name.
                None => names[last.ok_or(FORM)?].get_or_insert_default().extend([",", part]),
            }
        }
        match names.map(|name| name.map(|name| name.trim().to_owned())) {
            [Some(id), Some(stock), limit_per_user, uses] => Ok(Self { id, stock, limit_per_user, uses }),
            _ => Err(FORM.into()),
        }
    }
}

impl Header {
    /// Gives the rows below it too. The separator is the one that gives a header.
    pub fn find<'a>(
        text: &'a str,
        names: Option<&ColumnNames>,
    ) -> Result<(Self, impl Iterator<Item = Result<Row, Remark>> + use<'a>), Remark> {
        let (id, stock) = names.map_or(("id", "stock"), |names| (&names.id, &names.stock));
        let mut likeliest: Option<(_, Row)> = None;
        let mut open_quote = None;
        for separator in SEPARATORS {
            let mut rows = rows::split(text, separator);
            for row in rows.by_ref().take(MOST_ROWS_ABOVE + 1) {
                let Ok(row) = row.map_err(|error| _ = open_quote.get_or_insert(error)) else { break };
                let named = [id, stock].iter().filter(|name| columns_called(&row, name).next().is_some()).count();
                if named == 2 {
                    return Ok((Self::of(row, separator, (id, stock), names)?, rows));
                }
                let likelihood = (named, row.cells.iter().filter(|cell| is_a_name(cell)).count(), Reverse(row.line));
                if likeliest.as_ref().is_none_or(|(best, _)| likelihood > *best) {
                    likeliest = Some((likelihood, row));
                }
            }
        }
        Err(match (likeliest, open_quote) {
            (Some(((0, ..=1, _), _)) | None, Some(open_quote)) => open_quote,
            (Some((_, row)), _) => lacks(&row, &[id, stock]),
            (None, None) => Remark { line: None, text: "it is empty".into(), remedy: None },
        })
    }

    fn of(row: Row, separator: u8, (id, stock): (&str, &str), names: Option<&ColumnNames>) -> Result<Self, Remark> {
        if row.cells.len() > MOST_COLUMNS {
            return Err(Remark::at(row.line, format!("there are more than {MOST_COLUMNS} columns")));
        }
        let column = |name: &str| match columns_called(&row, name).collect::<Vec<_>>()[..] {
            [] => Err(lacks(&row, &[name])),
            [only] => Ok(only),
            _ => Err(Remark::at(row.line, format!("there are two columns {}", quoted(name)))),
        };
        let optional = |usual: &str, named: fn(&ColumnNames) -> Option<&str>| match names {
            Some(names) => named(names).map(column).transpose(),
            None => columns_called(&row, usual).next().map(|_| column(usual)).transpose(),
        };
        let (id, stock) = (column(id)?, column(stock)?);
        let limit = optional("limit_per_user", |names| names.limit_per_user.as_deref())?;
        let uses = optional("uses", |names| names.uses.as_deref())?;
        let read: Vec<usize> = [id, stock].into_iter().chain(limit).chain(uses).collect();
        if (1..read.len()).any(|at| read[..at].contains(&read[at])) {
            return Err(Remark::at(
                row.line,
                "the id, the stock, the limit and the uses each need a column of their own",
            ));
        }
        Ok(Self { row, separator, id, stock, limit, uses })
    }

    pub fn is_read(&self, column: usize) -> bool {
        column == self.id || column == self.stock || [self.limit, self.uses].contains(&Some(column))
    }

    /// Notes on the columns that are not read. One that may hold a limit gets a remedy, which makes it a doubt:
    /// to ignore the column would sell without a limit that the shop believes it has set.
    pub fn other_columns(&self, rows: &[&Row], were_columns_named: bool) -> Vec<Remark> {
        let remark = |(column, name): (usize, &String)| {
            let cells: Vec<&str> = rows.iter().map(|row| row.cell(column)).filter(|cell| !cell.is_empty()).collect();
            let numbers: Vec<i64> = cells.iter().filter_map(|cell| numeral::integer(cell).ok()).collect();
            let counts_rows = column < self.id.min(self.stock)
                && matches!(numbers.first(), Some(0 | 1))
                && numbers.len() == rows.len()
                && numbers.is_sorted_by(|above, below| above.checked_add(1) == Some(*below));
            // Half will do, since some rows may say `none`.
            let has_numbers = !numbers.is_empty() && 2 * numbers.len() >= cells.len() && !counts_rows;
            let is_called_a_limit = ["limit", "max"].iter().any(|word| folded(name).contains(word));
            let title = match name.as_str() {
                "" => format!("column {}, which has no name,", column + 1),
                name => format!("the column {}", quoted(name)),
            };
            if !were_columns_named && (has_numbers || is_called_a_limit) {
                let text = format!("{title} may hold a limit; call it limit_per_user, or remove it");
                return Some(Remark { remedy: Some(Remedy::Columns), ..Remark::at(self.row.line, text) });
            }
            if folded(name) == "uses" && !cells.is_empty() {
                let text = format!("{title} is not read, so its variants would use no pool; name it, or remove it");
                return Some(Remark { remedy: Some(Remedy::Columns), ..Remark::at(self.row.line, text) });
            }
            let is_worth_a_note = if were_columns_named { folded(name) == "limit_per_user" } else { !name.is_empty() };
            is_worth_a_note.then(|| Remark::at(self.row.line, format!("{title} is ignored")))
        };
        self.row.cells.iter().enumerate().filter(|(column, _)| !self.is_read(*column)).filter_map(remark).collect()
    }
}

fn columns_called<'a>(row: &'a Row, name: &str) -> impl Iterator<Item = usize> + use<'a> {
    let name = folded(name);
    (0..row.cells.len()).filter(move |column| !name.is_empty() && folded(row.cell(*column)) == name)
}

/// Letter case, width, and what stands between a name's words do not matter.
fn folded(name: &str) -> String {
    let name = numeral::narrowed(name).to_lowercase().replace(['-', '_'], " ");
    name.split_whitespace().collect::<Vec<_>>().join("_")
}

fn is_a_name(cell: &str) -> bool {
    cell.contains(char::is_alphabetic)
}

fn lacks(row: &Row, wanted: &[&str]) -> Remark {
    let missing = wanted.iter().filter(|name| columns_called(row, name).next().is_none());
    let missing: Vec<_> = missing.map(|name| quoted(name)).collect();
    let own = row.cells.iter().filter(|cell| !cell.is_empty());
    let own: Vec<_> = own.take(MOST_NAMES_LISTED).map(|cell| quoted(cell)).collect();
    let text = format!("no column is called {}; the columns are {}", missing.join(" or "), own.join(", "));
    Remark { remedy: Some(Remedy::Columns), ..Remark::at(row.line, text) }
}
