//! A comma parts cells, thousands or decimals, and a file does not say which.

use super::header::Header;
use super::rows::Row;
use super::{Remark, quoted};
use crate::numeral::{self, is_first_group, narrowed};

pub fn check_width(header: &Header, row: &Row) -> Result<(), String> {
    if row.cells.iter().skip(header.row.cells.len()).all(String::is_empty) {
        return Ok(());
    }
    Err("it has more cells than the header; write a number such as 1,000 without its comma, or in quotes".into())
}

/// Finds `1,000` written without quotes, which reads as 1 and puts `000` in the next column.
pub fn split_number(header: &Header, row: &Row, all: &[Row]) -> Option<Remark> {
    if header.separator != b',' || check_width(header, row).is_err() {
        return None;
    }
    let others = || all.iter().filter(|other| other.line != row.line);
    // A split further left moves the stock too, and leaves the row longer than it should be.
    let is_too_long = row.cells.len() > header.row.cells.len() && others().any(|it| it.cells.len() < row.cells.len());
    let is_split = |column: &usize| {
        let (head, tail) = (narrowed(row.cell(*column)), narrowed(row.cell(column + 1)));
        let thousands = tail.split('.').next().unwrap_or_default();
        if !is_first_group(&head) || thousands.len() != 3 || !thousands.bytes().all(|byte| byte.is_ascii_digit()) {
            return false;
        }
        let value = |cell: &str| numeral::integer(cell).ok();
        match column + 1 {
            _ if is_too_long => true,
            _ if *column == header.id || !header.is_read(*column) => false,
            next if next == header.id => false,
            _ if thousands == "000" => true,
            next if next == header.stock => thousands.starts_with('0'),
            next if Some(next) == header.limit => thousands.starts_with('0') || value(&tail) > value(&head),
            next if next >= header.row.cells.len() => false,
            // The next column is a price or the like if every other row has a number there.
            next => !others().all(|other| other.cell(next).starts_with(char::is_numeric)),
        }
    };
    let column = (0..=header.stock.max(header.limit.unwrap_or(0))).find(is_split)?;
    let number = quoted(&format!("{},{}", row.cell(column), row.cell(column + 1)));
    Some(Remark::doubt(row.line, format!("{number} may be one number that its comma has split; write it without one")))
}

/// Where cells are not parted by commas, a comma is often the decimal mark. So `100,000` is a hundred
/// if its column was saved with three decimals, which any stock written in another way rules out.
pub fn three_decimals(header: &Header, rows: &[Row]) -> Option<Remark> {
    let has_them =
        |row: &Row| narrowed(row.cell(header.stock)).strip_suffix(",000").is_some_and(|it| !it.contains(','));
    let row = rows.iter().find(|row| numeral::integer(row.cell(header.stock)).is_ok_and(|stock| stock > 0))?;
    let cause = "its comma may mark thousands or decimals; write the stock with neither";
    (header.separator != b',' && rows.iter().all(has_them))
        .then(|| Remark::at(row.line, format!("stock {}: {cause}", quoted(row.cell(header.stock)))))
}

/// `1,0000` alone may be a slip for `10,000`. A whole column that ends so was saved with four decimals.
pub fn drop_four_decimals(header: &Header, rows: &mut [Row]) {
    const ZEROS: &str = ",0000";
    if rows.len() > 1 && rows.iter().all(|row| row.cell(header.stock).ends_with(ZEROS)) {
        for cell in rows.iter_mut().map(|row| &mut row.cells[header.stock]) {
            cell.truncate(cell.len() - ZEROS.len());
        }
    }
}
