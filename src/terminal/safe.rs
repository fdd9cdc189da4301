//! Keeps users' text from acting on the terminal.

use std::fmt::{self, Display, Write};

use flowstate_api::is_active;

/// Shows text on one line, with an escape in place of each character that a terminal would act on.
pub(crate) struct Safe<'a>(pub(crate) &'a str);

impl Display for Safe<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| if is_active(c) { c.escape_default().fmt(out) } else { out.write_char(c) })
    }
}

/// The same JSON, with `\u` escapes for the active characters that JSON lets stand in a string.
pub(crate) fn safe_json(json: &str) -> String {
    if json.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte)) {
        return json.into();
    }
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && is_active(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}
