//! Rows of totals, which would put the same goods on sale twice.
//!
//! No list holds every language's word for a total, and arithmetic alone would refuse S 10, M 10, L 20. So a
//! row is doubted if its stock is a sum of other rows *and* its id is not of a kind with theirs. The list of
//! words adds the totals that have gone stale, and those of a single row.

use std::collections::HashMap;

use super::ids::Pieces;
use super::words::{is_size, is_total, mentions_total};
use super::{Listed, Remark, quoted};
use crate::ledger::Stock;

struct Candidate {
    stock: u64,
    /// Whether its id is a size, or a code like another row's.
    is_of_a_kind: bool,
}

pub fn find(listed: &[Listed]) -> Vec<Remark> {
    let ids: Vec<Pieces> = listed.iter().map(|listed| Pieces::of(&listed.variant.id)).collect();
    let mut word_counts = HashMap::new();
    for word in ids.iter().flat_map(Pieces::words) {
        *word_counts.entry(word).or_default() += 1;
    }
    let candidate = |(listed, id): (&Listed, _)| Candidate {
        stock: listed.variant.stock.map_or(0, Stock::get),
        is_of_a_kind: is_of_a_kind(id, &ids, &word_counts),
    };
    let rows: Vec<Candidate> = listed.iter().zip(&ids).map(candidate).collect();
    let closing = closing_totals(rows.iter().enumerate());
    let opening = closing_totals(rows.iter().enumerate().rev());

    let doubt = |(at, listed): (usize, &Listed)| {
        let id = &ids[at];
        let why = if closing.contains(&at) || opening.contains(&at) || stands_out_as_a_sum(&rows, at) {
            "its stock is the sum of other rows"
        } else if is_total(id) || (mentions_total(id) && is_placed_like_a_total(&rows, at)) {
            "it is named like one"
        } else {
            return None;
        };
        let text = format!("{} may be a row of totals, since {why}; remove the row", quoted(&listed.variant.id));
        Some(Remark::doubt(listed.line, text))
    };
    listed.iter().enumerate().filter_map(doubt).collect()
}

fn is_of_a_kind(id: &Pieces, all: &[Pieces], word_counts: &HashMap<&str, usize>) -> bool {
    let others = || all.iter().filter(|other| !std::ptr::eq(*other, id));
    let new_words = || id.words().filter(|word| !is_size(word) && word_counts[word] == 1);
    // `L` and `tee-xl`, but not `tee` above `tee-s` and `tee-m`.
    let is_a_size = id.words().any(is_size) && new_words().next().is_none();
    // `44.5` and `AB12`, but not `Sum 2027`.
    let is_a_code = id.has_digits()
        && others().any(Pieces::has_digits)
        && new_words().all(|word| word.is_ascii() && word.len() <= 3 && !id.shape.contains(' '));
    // `tee-green` below `tee-blue`.
    let has_a_twin = id.parts.len() > 1 && others().any(|it| it.shape == id.shape && it.parts[0] == id.parts[0]);
    !mentions_total(id) && (is_a_size || is_a_code || has_a_twin)
}

/// The totals of a file that ends in one: the last row if it sums all others, and subtotals that each sum the rows
/// since the one before. A sum in the middle of a file that ends otherwise is too often chance.
fn closing_totals<'a>(rows: impl Iterator<Item = (usize, &'a Candidate)>) -> Vec<usize> {
    let rows: Vec<_> = rows.collect();
    let Some(((last_at, last), before)) = rows.split_last() else { return Vec::new() };
    let (mut totals, mut group, mut goods) = (Vec::new(), Vec::new(), Vec::new());
    for (at, row) in before {
        if !row.is_of_a_kind && is_sum(row, &group) {
            totals.push(*at);
            group.clear();
        } else {
            group.push(*row);
            goods.push(*row);
        }
    }
    if last.is_of_a_kind {
        Vec::new()
    } else if is_sum(last, &group) || is_sum(last, &goods) {
        totals.into_iter().chain([*last_at]).collect()
    } else {
        let all: Vec<_> = before.iter().map(|(_, row)| *row).collect();
        is_sum(last, &all).then_some(*last_at).into_iter().collect()
    }
}

/// Whether a row among sizes or codes sums those just above it, those just below it, or all of them.
fn stands_out_as_a_sum(rows: &[Candidate], at: usize) -> bool {
    let above = rows[..at].iter().rev().take_while(|row| row.is_of_a_kind).collect();
    let below = rows[at + 1..].iter().take_while(|row| row.is_of_a_kind).collect();
    let all: Vec<_> = rows.iter().filter(|row| row.is_of_a_kind).collect();
    !rows[at].is_of_a_kind && [above, below, all].iter().any(|parts| is_sum(&rows[at], parts))
}

/// For an id such as `Total men`, which could also be a variant such as `Total Recall`.
fn is_placed_like_a_total(rows: &[Candidate], at: usize) -> bool {
    let mut sums_above = rows[..at].iter().rev().scan(0, |sum, row| {
        *sum += row.stock;
        Some(*sum)
    });
    let is_last_and_largest = at > 0 && at + 1 == rows.len() && rows[..at].iter().all(|row| row.stock < rows[at].stock);
    is_last_and_largest || sums_above.any(|sum| sum > 0 && sum == rows[at].stock)
}

/// Two rows with the same stock are ordinary, so a sum needs two parts.
fn is_sum(row: &Candidate, parts: &[&Candidate]) -> bool {
    parts.len() >= 2 && row.stock > 0 && parts.iter().map(|part| part.stock).sum::<u64>() == row.stock
}
