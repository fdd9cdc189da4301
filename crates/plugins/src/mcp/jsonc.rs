//! JSON with comments and trailing commas, as some agent hosts allow it.

use flowstate_yaml::{Lines, Node, Options, Problem, Problems, Reader, stray};
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, ParseStringErrorKind, parse_to_ast};

/// As [`flowstate_yaml::read`], which keeps positions. A fault of syntax is worded for JSON.
/// `interpret` is also given the lines that the nodes' spans are in.
pub(super) fn read<T>(bytes: &[u8], interpret: impl FnOnce(&mut Reader, &Node, &Lines) -> T) -> Result<T, Problems> {
    let text = flowstate_yaml::decode(bytes).map_err(|error| Problems::locate("", vec![error]))?;
    let text = match is_json(&text) {
        true => only_tokens(&text).map_err(|error| Problems(vec![problem(&text, &error)]))?.into(),
        false => text,
    };
    let options = Options { aliases: false };
    flowstate_yaml::read(text.as_bytes(), options, |reader, root| interpret(reader, root, &Lines::new(&text)))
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
