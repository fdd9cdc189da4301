//! Reads JSON that a person wrote, and names the usual slips.

use flowstate_yaml::{Lines, stray};
use serde_json::Value;

/// What the text at a fault may start with, and what to say then.
const SLIPS: [(&[&str], &str); 6] = [
    (&["```"], "remove the Markdown fence"),
    (&["//", "/*", "#"], "JSON has no comments"),
    (&["'", "\u{201c}", "\u{201d}", "\u{2018}"], "JSON needs straight double quotes"),
    (&["NaN", "Infinity"], "JSON has no NaN or Infinity"),
    (&["True", "TRUE", "False", "FALSE", "None", "NULL", "yes"], "JSON has true, false and null, in lower case"),
    (&["\u{a0}"], "replace the no-break space with an ordinary one"),
];

/// The document, or its fault and where that is. The fault quotes nothing, as the text may be sensitive.
pub(crate) fn parse_json(text: &str) -> Result<Value, String> {
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    flowstate_api::json::check_count(text.as_bytes()).map_err(|fault| fault.to_string())?;
    flowstate_cel::json::read(text.as_bytes()).map_err(|error| {
        // serde_json counts columns in bytes.
        let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let offset = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
        let slip = SLIPS.iter().find(|(starts, _)| starts.iter().any(|start| text[offset..].starts_with(start)));
        let message = error.to_string();
        let at = Lines::new(text).position(offset);
        let fault = message.rsplit_once(" at line ").map_or(message.as_str(), |(fault, _)| fault);
        let advice = slip.map(|(_, advice)| (*advice).to_owned()).or_else(|| stray(text[offset..].chars().next()?));
        let remedy = match fault {
            "invalid escape" => r"; write `\\` for a backslash",
            "recursion limit exceeded" => "; nest it less than 128 deep",
            _ => "",
        };
        format!("at line {}, column {}: {}", at.line, at.column, advice.unwrap_or_else(|| format!("{fault}{remedy}")))
    })
}
