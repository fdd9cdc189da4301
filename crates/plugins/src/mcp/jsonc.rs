//! JSON with comments, as some agent hosts allow it.

use flowstate_yaml::{Lines, Node, Options, Position, Problem, Problems, Reader, stray};

/// As [`flowstate_yaml::read`], which keeps positions. A fault of syntax is worded for JSON.
pub(super) fn read<T>(bytes: &[u8], interpret: impl FnOnce(&mut Reader, &Node) -> T) -> Result<T, Problems> {
    let options = Options { aliases: false };
    let text = match flowstate_yaml::decode(bytes) {
        Ok(text) if is_json(&text) => without_comments(&text).map_err(|problem| Problems(vec![problem]))?,
        _ => return flowstate_yaml::read(bytes, options, interpret),
    };
    match serde_json::from_str::<serde_json::Value>(&text) {
        // YAML allows a comma at the end of a list, as the hosts that allow comments do.
        Err(error) if flowstate_yaml::parse(&text, options).is_err() => {
            let message = error.to_string();
            let message = match message.split(" at line ").next().unwrap_or_default() {
                "invalid escape" => r"invalid JSON: invalid escape; write `\\` for a backslash".to_owned(),
                fault => format!("invalid JSON: {fault}"),
            };
            Err(Problems(vec![Problem { position: Position { line: error.line(), column: error.column() }, message }]))
        }
        _ => flowstate_yaml::read(text.as_bytes(), options, interpret),
    }
}

fn is_json(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_whitespace() || stray(c).is_some()).starts_with(['{', '/'])
}

/// Blanks each comment, so that all else keeps its line and column.
///
/// A stray character outside a string is refused here, because YAML would take it for part of a name.
fn without_comments(text: &str) -> Result<String, Problem> {
    let (mut rest, mut kept) = (text, String::with_capacity(text.len()));
    while let Some(first) = rest.chars().next() {
        if let Some(fault) = stray(first) {
            let position = Lines::new(text).position(text.len() - rest.len());
            return Err(Problem { position, message: format!("invalid JSON: {fault}") });
        }
        let (length, is_comment) = match first {
            '/' if rest.starts_with("//") => (rest.find(['\n', '\r']).unwrap_or(rest.len()), true),
            '/' if rest.starts_with("/*") => (rest[2..].find("*/").map_or(rest.len(), |at| at + "/**/".len()), true),
            '"' => (string_length(rest), false),
            _ => (first.len_utf8(), false),
        };
        kept.extend(rest[..length].chars().map(|c| if is_comment && !c.is_ascii_whitespace() { ' ' } else { c }));
        rest = &rest[length..];
    }
    Ok(kept)
}

fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    let is_end = |byte: u8| {
        let was_escaped = is_escaped;
        is_escaped = byte == b'\\' && !was_escaped;
        byte == b'"' && !was_escaped
    };
    text.bytes().skip(1).position(is_end).map_or(text.len(), |at| at + 2)
}
