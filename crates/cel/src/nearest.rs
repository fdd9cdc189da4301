//! Picks the name that a misspelt word most likely meant.

/// The most edits that still count as a slip of the hand.
const MAX_DISTANCE: usize = 2;
/// Levenshtein's algorithm is quadratic, so longer words are never called near unless equal.
const MAX_WORD_BYTES: usize = 256;

/// The candidate at the least Levenshtein distance from `word`, if one is near enough.
///
/// Near enough is at most two edits, or one for a candidate shorter than three characters.
/// The first candidate wins a tie.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word_length = word.chars().count();
    let near = candidates.into_iter().filter_map(|candidate| {
        let length = candidate.chars().count();
        let allowed = MAX_DISTANCE.min(length / 3 + 1);
        if length.abs_diff(word_length) > allowed {
            return None;
        }
        let distance = distance(word, candidate);
        (distance <= allowed).then_some((distance, candidate))
    });
    near.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}

fn distance(word: &str, candidate: &str) -> usize {
    match word.len() {
        _ if word == candidate => 0,
        0..=MAX_WORD_BYTES => strsim::levenshtein(word, candidate),
        _ => usize::MAX,
    }
}
