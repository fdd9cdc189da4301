//! Finds values inside base64 and hex.
//!
//! A value can start anywhere in a run of digits, as a password does in a Basic `Authorization` header, and the run can
//! be cut short or follow a word. Library decoders refuse such input, so each run is decoded here at every alignment.

use std::ops::Range;

use memchr::memmem;

use super::{CUT_MARKS, Matches};

/// A shorter value could match inside a run of digits by chance, so it matches only a whole run.
const MIN_EMBEDDED_BYTES: usize = 4;

const NO_DIGIT: u8 = u8::MAX;

/// Both alphabets: `+` and `/`, or `-` and `_`.
pub(super) static BASE64: Digits = Digits::new(
    6,
    4,
    [
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    ],
);

pub(super) static HEX: Digits = Digits::new(4, 2, [b"0123456789abcdef", b"0123456789ABCDEF"]);

/// A way to write bytes as characters that each hold the same number of bits.
pub(super) struct Digits {
    bits: usize,
    /// The fewest digits that hold a whole number of bytes.
    group: usize,
    values: [u8; 256],
}

impl Digits {
    const fn new(bits: usize, group: usize, alphabets: [&[u8]; 2]) -> Self {
        let mut values = [NO_DIGIT; 256];
        let mut digit = 0;
        while digit < 1 << bits {
            values[alphabets[0][digit] as usize] = digit as u8;
            values[alphabets[1][digit] as usize] = digit as u8;
            digit += 1;
        }
        Self { bits, group, values }
    }

    /// The matches in each run of digits. A match covers every digit that holds a bit of the value, and the padding.
    pub(super) fn find<T>(&self, text: &[u8], shortest: usize, find: &impl Fn(&[u8]) -> Matches<T>) -> Matches<T> {
        let mut matches = Vec::new();
        let long = self.runs(text, (shortest * 8).div_ceil(self.bits));
        for Range { start, end } in long.into_iter().chain(self.cut_runs(text, shortest)) {
            let run = &text[start..end];
            let size = run.len() * self.bits / 8;
            let cut_mark = cut_mark(&text[end..]);
            let padding = text[end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
            for skipped in 0..self.group.min(run.len()) {
                let mut bytes = self.decode(&run[skipped..]);
                bytes.extend(cut_mark.bytes());
                for (range, about) in find(&bytes) {
                    if range.len() >= MIN_EMBEDDED_BYTES || (skipped == 0 && range == (0..size)) {
                        let from = start + skipped + range.start * 8 / self.bits;
                        let to = start + skipped + (range.end * 8).div_ceil(self.bits);
                        matches.push((from.min(end)..if to < end { to } else { end + padding }, about));
                    }
                }
            }
        }
        matches
    }

    /// The runs of at least `length` digits. Most text has few, and most of it is skipped unread.
    fn runs(&self, text: &[u8], length: usize) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        let mut probe = length.saturating_sub(1);
        while probe < text.len() {
            let end = probe + text[probe..].iter().take_while(|&&byte| self.is_digit(byte)).count();
            if end > probe {
                runs.extend(Some(self.run_before(text, end)).filter(|run| run.len() >= length));
            }
            probe = end + length.max(1);
        }
        runs
    }

    /// The runs of digits that were truncated to fewer than `shortest` bytes. They may still hold the start of a value.
    fn cut_runs(&self, text: &[u8], shortest: usize) -> impl Iterator<Item = Range<usize>> {
        let marks = CUT_MARKS.into_iter().flat_map(|mark| memmem::find_iter(text, mark));
        let runs = marks.map(|at| self.run_before(text, at - usize::from(text[..at].ends_with(b"\""))));
        runs.filter(move |run| (MIN_EMBEDDED_BYTES..shortest).contains(&(run.len() * self.bits / 8)))
    }

    fn run_before(&self, text: &[u8], end: usize) -> Range<usize> {
        end - text[..end].iter().rev().take_while(|&&byte| self.is_digit(byte)).count()..end
    }

    fn is_digit(&self, byte: u8) -> bool {
        self.values[usize::from(byte)] != NO_DIGIT
    }

    fn decode(&self, digits: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(digits.len());
        let mut held = 0_u16;
        let mut held_bits = 0;
        for &digit in digits {
            held = (held << self.bits) | u16::from(self.values[usize::from(digit)]);
            held_bits += self.bits;
            if held_bits >= 8 {
                held_bits -= 8;
                bytes.push((held >> held_bits) as u8);
            }
        }
        bytes
    }
}

/// The mark that `rest` starts with, if it says that the text before it was cut short.
fn cut_mark(rest: &[u8]) -> &'static str {
    let rest = rest.strip_prefix(b"\"").unwrap_or(rest);
    CUT_MARKS.into_iter().find(|mark| rest.starts_with(mark.as_bytes())).unwrap_or_default()
}
