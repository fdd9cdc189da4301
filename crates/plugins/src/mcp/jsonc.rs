//! JSON with comments, as some agent hosts allow it.

use flowstate_yaml::{Node, Options, Position, Problem, Problems, Reader};

/// As [`flowstate_yaml::read`], which keeps positions. A fault of syntax is worded for JSON.
pub(super) fn read<T>(bytes: &[u8], interpret: impl FnOnce(&mut Reader, &Node) -> T) -> Result<T, Problems> {
    let options = Options { aliases: false };
    let text = match flowstate_yaml::decode(bytes) {
        Ok(text) if text.trim_start().starts_with(['{', '/']) => without_comments(&text),
        _ => return flowstate_yaml::read(bytes, options, interpret),
    };
    match serde_json::from_str::<serde_json::Value>(&text) {
        // YAML allows a comma at the end of a list, as the hosts that allow comments do.
        Err(error) if flowstate_yaml::parse(&text, options).is_err() => {
            let message = error.to_string();
            let message = format!("invalid JSON: {}", message.split(" at line ").next().unwrap_or_default());
            Err(Problems(vec![Problem { position: Position { line: error.line(), column: error.column() }, message }]))
        }
        _ => flowstate_yaml::read(text.as_bytes(), options, interpret),
    }
}

/// Blanks each comment, so that all else keeps its line and column.
fn without_comments(mut rest: &str) -> String {
    let mut kept = String::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        let until = |end: &str, more| rest[2..].find(end).map_or(rest.len(), |at| at + 2 + more);
        let (length, is_comment) = match first {
            '/' if rest.starts_with("//") => (until("\n", 0), true),
            '/' if rest.starts_with("/*") => (until("*/", 2), true),
            '"' => (string_length(rest), false),
            _ => (first.len_utf8(), false),
        };
        kept.extend(rest[..length].chars().map(|c| if is_comment && !c.is_ascii_whitespace() { ' ' } else { c }));
        rest = &rest[length..];
    }
    kept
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
