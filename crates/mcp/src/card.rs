//! The approval card: an [MCP Apps](https://github.com/modelcontextprotocol/ext-apps) view of a run, on which a
//! person answers its open gates.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

/// Where a host reads the card. It never changes; [`digest`] tells one revision from another.
pub const URI: &str = "ui://flowstate/approval-card";

/// The media type of the card, and of any MCP Apps view.
pub const MIME_TYPE: &str = "text/html;profile=mcp-app";

/// The key of [`digest`] in [`meta`].
pub const DIGEST_KEY: &str = "picatz.github.io/flowstate.contentDigest";

/// The name of the Apps extension among a server's or a client's capabilities.
pub const EXTENSION: &str = "io.modelcontextprotocol/ui";

/// The card: one page that loads nothing else.
pub fn html() -> &'static str {
    include_str!(concat!(env!("OUT_DIR"), "/approval-card.html"))
}

/// `sha256:` and the SHA-256 of [`html`] in lower-case hexadecimal.
pub fn digest() -> &'static str {
    static DIGEST: LazyLock<String> = LazyLock::new(|| format!("sha256:{}", hex::encode(Sha256::digest(html()))));
    &DIGEST
}

/// The `_meta` of the card, in the list of resources and on its contents alike.
pub fn meta() -> Map<String, Value> {
    Map::from_iter([(DIGEST_KEY.to_owned(), digest().into()), ("ui".to_owned(), json!({"prefersBorder": false}))])
}
