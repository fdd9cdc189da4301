//! Rewrites what a server sends so that rmcp parses it without loss.

use std::borrow::Cow;
use std::io::{self, Cursor};

use flowstate_cel::json;
use futures_util::stream;
use rmcp::model::Tool;
use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

/// rmcp drops a tool's `execution`, so what matters of it is moved to this key of its `_meta`.
const NEEDS_TASKS: &str = "flowstate/needsTasks";

/// `message` with every digit of its whole numbers kept, and its tools marked for [`needs_tasks`].
pub(super) fn repaired(message: &[u8]) -> Cow<'_, [u8]> {
    let message = json::repair(message);
    with_marked_tools(&message).map_or(message, Cow::Owned)
}

/// Whether the server takes a call of `tool` only as an MCP task, which we do not ask for.
pub(super) fn needs_tasks(tool: &Tool) -> bool {
    tool.meta.as_ref().is_some_and(|meta| meta.contains_key(NEEDS_TASKS))
}

fn with_marked_tools(message: &[u8]) -> Option<Vec<u8>> {
    memchr::memmem::find(message, b"\"taskSupport\"")?;
    let mut parsed: Json = serde_json::from_slice(message).ok()?;
    for tool in parsed.pointer_mut("/result/tools")?.as_array_mut()? {
        if tool["execution"]["taskSupport"] == "required" {
            tool["_meta"] = json!({NEEDS_TASKS: true});
        }
    }
    Some(format!("{parsed}\n").into_bytes())
}

/// `output`, with each line [`repaired`]. A line over `max_line_bytes` is left for the reader to refuse.
pub(super) fn repaired_lines(
    output: impl AsyncRead + Send + Unpin + 'static,
    max_line_bytes: usize,
) -> impl AsyncRead + Send + Unpin + 'static {
    let lines = stream::try_unfold(BufReader::new(output), move |mut output| async move {
        let mut line = Vec::new();
        (&mut output).take(max_line_bytes as u64 + 1).read_until(b'\n', &mut line).await?;
        io::Result::Ok((!line.is_empty()).then(|| (Cursor::new(repaired(&line).into_owned()), output)))
    });
    StreamReader::new(Box::pin(lines))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_keep_long_ids() {
        let mut read = String::new();
        let lines = Cursor::new("{\"id\": 108204268033311374519}\n[1]");
        repaired_lines(lines, 100).read_to_string(&mut read).await.unwrap();
        assert_eq!(read, "{\"id\": \"108204268033311374519\"}\n[1]");
    }
}
