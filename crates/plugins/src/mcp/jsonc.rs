//! JSON with comments and trailing commas, as some agent hosts allow it.

use flowstate_yaml::{Lines, Node, Options, Problem, Problems, Reader, stray};
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, ParseStringErrorKind, parse_to_ast};

/// As [`flowstate_yaml::read`], which keeps positions. A fault of syntax is worded for JSON.
pub(super) fn read<T>(bytes: &[u8], interpret: impl FnOnce(&mut Reader, &Node) -> T) -> Result<T, Problems> {
    let options = Options { aliases: false };
    match flowstate_yaml::decode(bytes) {
        Ok(text) if is_json(&text) => {
            let json = only_tokens(&text).map_err(|error| Problems(vec![problem(&text, &error)]))?;
            flowstate_yaml::read(json.as_bytes(), options, interpret)
        }
        _ => flowstate_yaml::read(bytes, options, interpret),
    }
}

fn is_json(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_whitespace() || stray(c).is_some()).starts_with(['{', '/'])
}

/// Blanks the comments between tokens, so that YAML can read the rest at the same lines and columns.
fn only_tokens(text: &str) -> Result<String, ParseError> {
    let collect = CollectOptions { tokens: true, ..CollectOptions::default() };
    let options =
        ParseOptions { allow_missing_commas: false, allow_extended_string_escapes: false, ..ParseOptions::default() };
    let parsed = parse_to_ast(text, &collect, &options)?;
    let mut json = String::with_capacity(text.len());
    let mut copied = 0;
    for token in parsed.tokens.unwrap_or_default() {
        json.extend(text[copied..token.range.start].chars().map(|c| if c.is_ascii_whitespace() { c } else { ' ' }));
        json.push_str(&text[token.range.start..token.range.end]);
        copied = token.range.end;
    }
    Ok(json)
}

fn problem(text: &str, error: &ParseError) -> Problem {
    let at = text.floor_char_boundary(error.range().start);
    let fault = match (text[at..].chars().next().and_then(stray), error.kind()) {
        (Some(character), _) => character.to_string(),
        (
            _,
            ParseErrorKind::String(ParseStringErrorKind::InvalidEscape | ParseStringErrorKind::ExpectedFourHexDigits),
        ) => r"invalid escape; write `\\` for a backslash".into(),
        (_, other) => other.to_string().to_lowercase(),
    };
    Problem { position: Lines::new(text).position(at), message: format!("invalid JSON: {fault}") }
}
