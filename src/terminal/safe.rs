//! Keeps users' text from acting on the terminal.

use std::fmt::{self, Display, Write};
use std::io;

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
    if is_printable_ascii(json.as_bytes()) {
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

/// Writes JSON as [`safe_json`] has it. `serde_json` writes whole characters each time.
pub(super) struct SafeJson<W>(pub(super) W);

impl<W: io::Write> io::Write for SafeJson<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        match is_printable_ascii(json) {
            true => self.0.write_all(json)?,
            false => self.0.write_all(safe_json(&String::from_utf8_lossy(json)).as_bytes())?,
        }
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Line ends count too.
fn is_printable_ascii(text: &[u8]) -> bool {
    text.iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~' | b'\n'))
}
