//! Names the characters that word processors, web pages and other encodings leave in a file.

/// What is wrong with `c` where syntax is meant, and what to do, if it is such a character.
pub fn stray(c: char) -> Option<String> {
    let fault = match c {
        _ if is_false_space(c) => "looks like a space and is not one; replace it with a plain space",
        _ if is_unseen(c) => "is an invisible character; remove it",
        _ if is_curly_quote(c) => "is a curly quote; write straight quotes",
        _ if is_false_hyphen(c) => "looks like a hyphen and is not one; replace it with `-`",
        '\u{ff1a}' | '\u{ff0c}' => "is full-width punctuation; write `: ` or `, `",
        '\0' => "is a zero byte, so part of the file may be UTF-16; save all of it as UTF-8",
        _ => return None,
    };
    Some(format!("U+{:04X} {fault}", u32::from(c)))
}

/// Whether `c` shows as a space or as nothing, and is no space to a parser.
pub(crate) fn is_unseen(c: char) -> bool {
    // The two joiners, U+200C and U+200D, are left out: they are part of words and of emoji.
    is_false_space(c)
        || matches!(
            c,
            '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}'
        )
}

pub(crate) fn is_curly_quote(c: char) -> bool {
    matches!(c, '\u{2018}'..='\u{201f}')
}

pub(crate) fn is_false_hyphen(c: char) -> bool {
    matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}')
}

fn is_false_space(c: char) -> bool {
    c.is_whitespace() && !c.is_ascii()
}
