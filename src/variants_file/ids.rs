//! What an id is made of.

use crate::numeral::narrowed;

/// An id in pieces: `Tee 42-b` has the parts `tee`, `42` and `b`, and the shape `a 9-a`.
pub struct Pieces {
    /// Its runs of letters and of digits, in lower case.
    pub parts: Vec<String>,
    /// With `a` for each run of letters, and `9` for each run of digits.
    pub shape: String,
}

impl Pieces {
    pub fn of(id: &str) -> Self {
        let characters: Vec<char> = narrowed(id).to_lowercase().chars().collect();
        let (mut parts, mut shape) = (Vec::new(), String::new());
        for run in characters.chunk_by(|one, next| class(*one) == class(*next)) {
            shape.push(class(run[0]));
            if matches!(class(run[0]), 'a' | '9') {
                parts.push(run.iter().collect());
            }
        }
        Self { parts, shape }
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(String::as_str).filter(|part| !part.starts_with(|first: char| first.is_ascii_digit()))
    }

    pub fn numbers(&self) -> Vec<u64> {
        self.parts.iter().filter_map(|part| part.parse().ok()).collect()
    }

    pub fn has_digits(&self) -> bool {
        self.shape.contains('9')
    }
}

/// Beyond ASCII, all but spaces count as letters, so that an accent or a vowel sign does not end a word.
fn class(character: char) -> char {
    match character {
        '0'..='9' => '9',
        _ if character.is_whitespace() => ' ',
        '–' | '—' => '-',
        _ if character.is_ascii_punctuation() => character,
        _ => 'a',
    }
}
