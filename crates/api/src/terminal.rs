//! The characters of a caller's text that must never reach a terminal as they are.

/// Whether a terminal or a reader of lines would act on `c` instead of showing it: control characters, line and
/// paragraph separators, and the marks that reorder what follows them.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
