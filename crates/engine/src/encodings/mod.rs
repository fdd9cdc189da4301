//! The encodings in which secrets and sensitive values are found.
//!
//! The text is decoded and then searched, so a value needs one pattern however it was encoded. A text has a fixed
//! number of decodings, none much longer than itself, so the work is linear.

mod digits;
mod escapes;

use std::ops::Range;

use self::escapes::Reading;

/// How many layers of escapes are undone. A URL inside JSON has two.
const MAX_ESCAPES: u8 = 2;

/// What a message puts where it has cut a value short.
pub(crate) const CUT_MARKS: [&str; 2] = ["…", "..."];

/// The ranges at which values were found in a text, each with the finder's own data. They may overlap.
pub type Matches<T> = Vec<(Range<usize>, T)>;

/// Calls `find` on `text` and on each decoding of it, and gives every match by its place in `text`.
///
/// The decodings are hex and base64 (either alphabet, at any alignment), under up to two layers of URL, form, JSON or
/// HTML escapes or line breaks. `shortest` is the length in bytes of the shortest value that `find` looks for.
pub fn find_encoded<T>(text: &str, shortest: usize, find: &impl Fn(&[u8]) -> Matches<T>) -> Matches<T> {
    let mut matches = find_escaped(text.as_bytes(), MAX_ESCAPES, shortest, find);
    for (range, _) in &mut matches {
        *range = text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
    }
    matches
}

fn find_escaped<T>(text: &[u8], layers: u8, shortest: usize, find: &impl Fn(&[u8]) -> Matches<T>) -> Matches<T> {
    let mut matches = find(text);
    matches.extend(digits::BASE64.find(text, shortest, find));
    matches.extend(digits::HEX.find(text, shortest, find));
    if layers > 0 {
        for reading in Reading::all(text) {
            let found = find_escaped(&reading.bytes, layers - 1, shortest, find);
            matches.extend(found.into_iter().map(|(range, about)| (reading.source(range), about)));
        }
    }
    matches
}
