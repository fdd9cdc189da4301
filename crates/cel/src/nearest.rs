//! Picks the name that a misspelt word most likely meant.

/// The most edits that still count as a slip of the hand.
const MAX_EDITS: usize = 2;

/// The candidate at the least Levenshtein distance from `word`, if one is near enough.
///
/// Near enough is at most two edits, or one for a candidate shorter than three characters.
/// In a tie, one with the same letters wins, and else the first.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let near = candidates.into_iter().filter_map(|candidate| {
        let allowed = if candidate.chars().nth(2).is_some() { MAX_EDITS } else { 1 };
        (0..=allowed).find(|edits| is_within(word, candidate, *edits)).map(|edits| (edits, candidate))
    });
    let letters = |text: &str| std::collections::BTreeSet::from_iter(text.chars());
    near.min_by_key(|(edits, candidate)| (*edits, letters(word) != letters(candidate))).map(|(_, candidate)| candidate)
}

/// Whether so many edits turn `a` into `b`. This is linear in their length, where computing the
/// distance itself would be quadratic.
fn is_within(a: &str, b: &str, edits: usize) -> bool {
    if edits == 0 {
        return a == b;
    }
    let shared = a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count());
    let a = &a[shared..];
    let b = &b[shared..];
    let a_rest = &a[a.ceil_char_boundary(1)..];
    let b_rest = &b[b.ceil_char_boundary(1)..];
    [(a_rest, b_rest), (a_rest, b), (a, b_rest)].into_iter().any(|(a, b)| is_within(a, b, edits - 1))
}
