//! Reads the sources that a restore is sent: a backup, the sink's table, or the one and then the other.

use futures_util::{Stream, StreamExt};

use super::rows::{Row, TableHead};
use super::staging::Staging;
use crate::ledger::{Edition, Invalid, Loss, SegmentIndex};
use crate::sale::error::SaleError;
use crate::sale::reports::Cursor;

pub struct Sources<S> {
    lines: S,
    line_number: u64,
}

impl<S: Stream<Item = Result<String, Invalid>> + Unpin> Sources<S> {
    pub fn new(lines: S) -> Self {
        Self { lines, line_number: 0 }
    }

    pub async fn next(&mut self) -> Result<Option<Row>, SaleError> {
        while let Some(line) = self.lines.next().await {
            self.line_number += 1;
            let line = line.map_err(|fault| self.at_this_line(fault.into()))?;
            // Some editors begin a saved file with a byte order mark.
            let text = line.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                let fault = |error: serde_json::Error| match error.is_eof() {
                    true => Invalid::new("it is cut off"),
                    false => {
                        Invalid(format!("it is no line of a backup: {}", error.to_string().replace(" line 1 ", " ")))
                    }
                };
                return serde_json::from_str(text).map(Some).map_err(|error| self.at_this_line(fault(error).into()));
            }
        }
        Ok(None)
    }

    /// `head` is the first row. Only the marks of `edition` say anything of its losses.
    pub async fn merge_all(
        &mut self,
        mut head: Option<Row>,
        edition: Edition,
        staging: &mut Staging,
        losses: &mut Vec<Loss>,
    ) -> Result<(), SaleError> {
        let mut is_first = true;
        while let Some(row) = head {
            match row {
                Row::Product(head) if is_first => {
                    let marks = head.marks.iter().filter(|_| head.edition() == edition);
                    marks.zip(0..=SegmentIndex::MAX).for_each(|(mark, index)| staging.note_source(index, mark.clone()));
                }
                Row::Table(TableHead { cursor, marks }) => {
                    let cursor = cursor.and_then(|it| it.parse::<Cursor>().ok()).filter(|it| it.edition == edition);
                    let segments = cursor.into_iter().flat_map(|it| it.witnessed(&marks).into_iter().zip(it.read));
                    // The sink is a witness too, and may have seen more than it has copied.
                    for ((seen, read), segment) in segments.zip(0..=SegmentIndex::MAX) {
                        staging.note_source(segment, seen.limited_to(read));
                        losses.push(Loss { segment, seen });
                    }
                }
                _ => {
                    return Err(
                        self.at_this_line(Invalid::new("a backup begins with its `product`, and comes once").into())
                    );
                }
            }
            self.merge_to_the_end(staging).await?;
            (head, is_first) = (self.next().await?, false);
        }
        staging.merge_the_page().await
    }

    async fn merge_to_the_end(&mut self, staging: &mut Staging) -> Result<(), SaleError> {
        for count in 0.. {
            let merged = match self.next().await? {
                // The table also has the orders of earlier products with the same id.
                Some(Row::Order(order)) if order.order_id.creation != staging.blueprint.creation => Ok(()),
                Some(Row::Order(order)) => staging.add_saved_order(*order).await,
                Some(Row::Restock(restock)) => staging.add_saved_restock(restock).map_err(Into::into),
                Some(Row::End { rows }) if rows == count => break,
                Some(Row::End { rows }) => Err(Invalid(format!("the backup has {count} of its {rows} rows")).into()),
                _ => Err(Invalid::new("the backup is cut off before its end").into()),
            };
            merged.map_err(|error| self.at_this_line(error))?;
        }
        Ok(())
    }

    fn at_this_line(&self, error: SaleError) -> SaleError {
        let SaleError::Invalid(fault) = error else { return error };
        Invalid(format!("line {}: {fault}", self.line_number)).into()
    }
}
