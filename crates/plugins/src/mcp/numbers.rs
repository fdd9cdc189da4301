//! Keeps the digits of whole numbers past 64 bits in what a server sends. rmcp would round them as it parses.

use std::borrow::Cow;
use std::io::{self, Cursor};

use flowstate_cel::json;
use futures_util::stream;
use serde_json::Value as Json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

/// `output`, with each line put through [`json::repair`]. A line over `max_line_bytes` is left for the reader to refuse.
pub(super) fn repaired_lines(
    output: impl AsyncRead + Send + Unpin + 'static,
    max_line_bytes: usize,
) -> impl AsyncRead + Send + Unpin + 'static {
    let lines = stream::try_unfold(BufReader::new(output), move |mut output| async move {
        let mut line = Vec::new();
        (&mut output).take(max_line_bytes as u64 + 1).read_until(b'\n', &mut line).await?;
        io::Result::Ok((!line.is_empty()).then(|| (Cursor::new(json::repair(&line).into_owned()), output)))
    });
    StreamReader::new(Box::pin(lines))
}

/// A tool's result as JSON: its structured content, else its text parsed, else null.
///
/// Over HTTP, rmcp has parsed the structured content already. A server should send the same JSON as text, and the digits
/// are then taken from there.
pub(super) fn result_json(structured: Option<Json>, text: &str) -> Json {
    let is_rounded_text = |structured: &Json| {
        matches!(json::repair(text.as_bytes()), Cow::Owned(_))
            && serde_json::from_str::<Json>(text).is_ok_and(|rounded| rounded == *structured)
    };
    match structured {
        Some(structured) if !is_rounded_text(&structured) => structured,
        _ => json::read(text.as_bytes()).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const RESULT: &str = r#"{"id": 108204268033311374519}"#;

    #[tokio::test]
    async fn lines_keep_long_ids() {
        let mut read = String::new();
        repaired_lines(Cursor::new(format!("{RESULT}\n[1]")), 100).read_to_string(&mut read).await.unwrap();
        assert_eq!(read, "{\"id\": \"108204268033311374519\"}\n[1]");
    }

    #[test]
    fn rounded_structured_content_takes_its_digits_from_the_same_text() {
        let exact = json!({"id": "108204268033311374519"});
        assert_eq!(result_json(serde_json::from_str(RESULT).ok(), RESULT), exact);
        assert_eq!(result_json(None, RESULT), exact);
        assert_eq!(result_json(Some(json!({"id": 1})), RESULT), json!({"id": 1}));
    }
}
