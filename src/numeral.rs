//! Whole numbers as people and their spreadsheets write them. What could mean two things is refused.

use crate::ledger::Whole;

const FORM: &str = "write a whole number as 1000 or 1,000";

pub fn whole<const MIN: u64, const MAX: u64>(text: &str) -> Result<Whole<MIN, MAX>, String> {
    let number = u64::try_from(integer(text)?).ok();
    number.and_then(Whole::new).ok_or_else(|| format!("it must be from {} to {}", grouped(MIN), grouped(MAX)))
}

/// Such as `1,000`.
pub fn grouped(number: u64) -> String {
    if number < 1_000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1_000), number % 1_000) }
}

/// A separator counts only between thousands: `1,5` and `0,500` are fractions in much of the world.
pub fn integer(text: &str) -> Result<i64, &'static str> {
    let text = narrowed(text.trim());
    let (digits, decimal_mark) = without_zero_decimals(text.strip_prefix(['-', '+']).unwrap_or(&text));
    // One point alone may be a decimal point.
    let points_group = decimal_mark == Some(',') || digits.matches('.').count() > 1;
    let is_separator = |mark: char| match mark {
        _ if Some(mark) == decimal_mark => false,
        '.' => points_group,
        ',' => !points_group,
        _ => mark.is_whitespace() || ['_', '\'', '’'].contains(&mark),
    };
    let groups: Vec<&str> = digits.split(is_separator).collect();
    let are_digits = groups.iter().all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()));
    let are_thousands = is_first_group(groups[0]) && groups[1..].iter().all(|group| group.len() == 3);
    if !are_digits || (groups.len() > 1 && !are_thousands) {
        return Err(FORM);
    }
    // Only its size can fail it now, which the caller's bounds then report.
    let size = groups.concat().parse().unwrap_or(i64::MAX);
    Ok(if text.starts_with('-') { -size } else { size })
}

/// With ASCII in place of the full-width forms that Chinese and Japanese keyboards type.
pub fn narrowed(text: &str) -> String {
    let narrow = |wide: char| match wide {
        '！'..='～' => char::from((u32::from(wide) - u32::from('！')) as u8 + b'!'),
        other => other,
    };
    text.chars().map(narrow).collect()
}

/// Whether a thousands separator could follow these digits.
pub fn is_first_group(digits: &str) -> bool {
    (1..=3).contains(&digits.len()) && !digits.starts_with('0') && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// Takes off decimals that are all zeros, and gives their mark. Zeros that could be a group stay.
fn without_zero_decimals(number: &str) -> (&str, Option<char>) {
    let up_to_zeros = number.trim_end_matches('0');
    let Some(whole) = up_to_zeros.strip_suffix(['.', ',']) else { return (number, None) };
    let mark = if up_to_zeros.ends_with('.') { '.' } else { ',' };
    let could_be_a_group = match (mark, number.len() - up_to_zeros.len()) {
        (_, 0) => return (number, None),
        ('.', 3) => is_first_group(whole) || whole.contains('.'),
        // Chinese groups its digits in fours.
        (',', 3 | 4) => whole != "0" && !whole.contains('.'),
        _ => false,
    };
    if could_be_a_group { (number, None) } else { (whole, Some(mark)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_separator_counts_only_between_thousands() {
        for (text, number) in [(" 1,000 ", 1_000), ("12_345_678", 12_345_678), ("-1,500", -1_500)] {
            assert_eq!(integer(text), Ok(number));
        }
        for text in ["1000", "1 000", "1\u{a0}000", "1\u{202f}000", "1'000", "１０００", "１，０００"] {
            assert_eq!(integer(text), Ok(1_000), "{text}");
        }
        assert_eq!(integer("1.000.000"), Ok(1_000_000));
        for text in ["1,5", "0,500", "1000,000", ",100", "1,", "1 00", "1e3", "--5", "-", "", "1,000.000.000"] {
            assert_eq!(integer(text), Err(FORM), "{text}");
        }
    }

    #[test]
    fn decimals_that_are_zeros_are_dropped_unless_they_could_be_a_group() {
        for text in ["1000.0", "1000.000", "1000.0000", "1000,00", "1,000.00", "1,000.000", "1.000,00", "1 000,0"] {
            assert_eq!(integer(text), Ok(1_000), "{text}");
        }
        assert_eq!((integer("0.000"), integer("0,000"), integer("100.0000")), (Ok(0), Ok(0), Ok(100)));
        for text in ["1.000", "100.000", "1.500", "1,0000", "100.50", "100,50", "1,000,00", "1.000.00", ".0"] {
            assert_eq!(integer(text), Err(FORM), "{text}");
        }
    }

    #[test]
    fn a_grouped_number_reads_back_as_itself() {
        for number in [0, 999, 1_000, 1_002_003, 1_000_000_000_000] {
            assert_eq!(integer(&grouped(number)), Ok(number as i64));
        }
    }
}
