//! Ids that a spreadsheet took for something else, and saved as that: the size `3-4` as `4-Mar`.

use super::ids::Pieces;
use super::words::is_month;
use super::{Listed, Remark, quoted};

/// Excel's numbers for the days from 2009 to 2036, which a date shows in a cell of the general format.
const DAY_NUMBERS: std::ops::Range<u64> = 40_000..50_000;

pub fn find(listed: &[Listed]) -> Vec<Remark> {
    let ids: Vec<Pieces> = listed.iter().map(|listed| Pieces::of(&listed.variant.id)).collect();
    // A range such as `13-14` is no date, so it survives, and shows what the other ids once were.
    let has_range = ids.iter().any(|id| matches!(id.shape.as_str(), "9-9" | "9/9") && id.parts[1].len() <= 2);
    let beside_days = || ids.iter().filter_map(word_beside_a_day);
    let has_unknown_months = has_range && beside_days().any(|word| beside_days().any(|other| other != word));

    let doubt = |(listed, id): (&Listed, &Pieces)| {
        let written = &*listed.variant.id;
        let is_a_day_number = id.shape == "9" && id.numbers().iter().any(|number| DAY_NUMBERS.contains(number));
        let became =
            if is_date(id) || (has_unknown_months && word_beside_a_day(id).is_some()) || (has_range && is_a_day_number)
            {
                "a date"
            } else if matches!(id.shape.as_str(), "9a+9" | "9.9a+9" | "9,9a+9") && id.words().eq(["e"]) {
                "a rounded number"
            } else if is_error(written) {
                "an error"
            } else {
                return None;
            };
        let advice = "format its column as text, and enter it again";
        Some(Remark::doubt(
            listed.line,
            format!("a spreadsheet may have turned the id into {became}, {}; {advice}", quoted(written)),
        ))
    };
    listed.iter().zip(&ids).filter_map(doubt).collect()
}

fn is_date(id: &Pieces) -> bool {
    let shape = id.shape.replace(". ", ".");
    let date = [" 9:9:9 a", " 9:9:9", " 9:9 a", " 9:9", "a9:9:9"].iter().find_map(|time| shape.strip_suffix(time));
    let (numbers, first_word) = (id.numbers(), id.words().next().unwrap_or_default());
    let are_day_and_month = |one: u64, other: u64| (1..=12).contains(&one.min(other)) && one.max(other) <= 31;
    let is_year = |year: u64| (1900..2100).contains(&year);
    match (date.unwrap_or(&shape).trim_end_matches('.'), &numbers[..]) {
        ("9-9-9" | "9/9/9" | "9.9.9", &[year, month, day, ..]) if is_year(year) => are_day_and_month(month, day),
        ("9-9-9" | "9/9/9" | "9.9.9", &[one, other, year, ..]) => {
            // A year of two digits alone would also fit sizes such as `10-12-14`.
            let is_padded = id.parts[..3].iter().all(|part| part.len() == 2) && (one < 10 || other < 10);
            let is_short_year = id.parts[2].len() == 2 && year >= 20;
            are_day_and_month(one, other) && (is_year(year) || is_short_year && (is_padded || shape.starts_with("9/")))
        }
        // Chinese, Japanese and Korean, as in `3月4日`.
        ("9a9a" | "9a 9a" | "9a9a9a" | "9a 9a 9a", _) => id.words().any(|word| word == "月" || word == "월"),
        ("9-a" | "9.a" | "9/a" | "9 a" | "9-a-9" | "9.a.9" | "9/a/9" | "9 a 9" | "9.a 9" | "9-a.-9", &[day, ..]) => {
            // Czech and Slovak write the month in Roman numerals.
            let is_roman = shape.starts_with("9.a") && first_word.chars().all(|letter| "ivx".contains(letter));
            (1..=31).contains(&day) && (is_month(first_word) || is_roman)
        }
        ("a-9" | "a.9" | "a/9" | "a 9" | "a.-9" | "a 9, 9", &[number, ..]) => {
            is_month(first_word) && (number < 100 || is_year(number))
        }
        _ => false,
    }
}

fn word_beside_a_day(id: &Pieces) -> Option<&str> {
    let is_so = matches!(id.shape.trim_end_matches('.'), "9-a" | "9.a" | "9. a" | "9/a")
        && id.numbers().iter().any(|day| (1..=31).contains(day));
    id.words().next().filter(|word| is_so && word.chars().count() >= 3)
}

/// Such as `#REF!`, `#NAME?` and `#N/A`, which Excel translates.
fn is_error(id: &str) -> bool {
    let not_available = ["#N/A", "#NV", "#N/D", "#N/B", "#Н/Д"];
    id.starts_with('#') && (id.ends_with(['!', '?']) || id.starts_with("###") || not_available.contains(&id))
}
