//! Turns a response's bytes into text, if that is what they are.

use encoding_rs::{Encoding, UTF_8};

/// The text of `body`, without its byte order mark. `None` if it is not valid in its encoding.
pub(super) fn decode(body: &[u8], content_type: Option<&str>) -> Option<String> {
    let content_type = content_type.unwrap_or("text/plain").to_ascii_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let (text, has_errors) = if parts.next().is_some_and(is_text_type) {
        let label = parts.find_map(|parameter| parameter.strip_prefix("charset=")).unwrap_or_default();
        let declared = Encoding::for_label_no_replacement(label.trim_matches(['"', '\'']).as_bytes());
        let (text, _, has_errors) = declared.unwrap_or(UTF_8).decode(body);
        (text, has_errors)
    } else {
        // Servers add a charset to a PDF too, and an MP3 can begin like the byte order mark of UTF-16. Either would
        // decode without an error, and be damaged.
        UTF_8.decode_with_bom_removal(body)
    };
    (!has_errors).then(|| text.into_owned())
}

fn is_text_type(media_type: &str) -> bool {
    const TEXT_FORMATS: [&str; 10] =
        ["json", "ndjson", "jsonl", "xml", "yaml", "csv", "javascript", "graphql", "sql", "urlencoded"];
    let (kind, subtype) = media_type.split_once('/').unwrap_or(("text", ""));
    // The format is the last word of the subtype: `json` in `application/problem+json`, `yaml` in `application/x-yaml`.
    kind == "text" || subtype.rsplit(['+', '-']).next().is_some_and(|format| TEXT_FORMATS.contains(&format))
}
