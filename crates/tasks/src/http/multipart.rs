//! Writes the `multipart` input as `multipart/form-data` (RFC 7578).

use flowstate_cel::{Map, Value};
use flowstate_engine::TaskError;
use sha2::{Digest, Sha256};

use super::encode::{each, field_name, scalar};
use crate::task::invalid_input;

const FILE_KEYS: [&str; 3] = ["content", "filename", "content_type"];
const DEFAULT_FILE_TYPE: &str = "application/octet-stream";
const BOUNDARY_HASH_BYTES: usize = 16;

pub(super) struct Multipart {
    pub(super) boundary: String,
    pub(super) body: Vec<u8>,
}

/// The parts of `fields`, in written order. A list repeats its name.
pub(super) fn encode(fields: &Map) -> Result<Multipart, TaskError> {
    let mut parts = Vec::new();
    for (key, value) in fields.in_written_order() {
        let name = field_name("multipart", key)?;
        for item in each(value) {
            parts.push(Part::new(name, item)?.to_bytes());
        }
    }
    // Derive the boundary from a hash of the parts. No part can contain its own hash, and a retry sends the same bytes,
    // as an idempotency key requires.
    let hash = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    let boundary = format!("flowstate-{}", hex::encode(&hash[..BOUNDARY_HASH_BYTES]));
    let mut body = Vec::new();
    for part in parts {
        body.extend_from_slice(format!("--{boundary}\r\n").as_bytes());
        body.extend_from_slice(&part);
        body.extend_from_slice(b"\r\n");
    }
    body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    Ok(Multipart { boundary, body })
}

struct Part<'a> {
    name: &'a str,
    filename: Option<&'a str>,
    content_type: Option<&'a str>,
    content: Vec<u8>,
}

impl<'a> Part<'a> {
    fn new(name: &'a str, value: &'a Value) -> Result<Self, TaskError> {
        let refuse = |fault: &str| invalid_input(format!("multipart {name:?} {fault}"));
        let shape = "write a scalar, bytes, or a mapping with `content` and optionally `filename` and `content_type`";
        let written = value.as_map();
        let is_unknown = |key: &str| !FILE_KEYS.contains(&key);
        if let Some((key, _)) =
            written.into_iter().flat_map(Map::iter).find(|(key, _)| key.as_str().is_none_or(is_unknown))
        {
            return Err(refuse(&format!("has the unknown key {:?}; {shape}", key.to_string())));
        }
        let text = |key: &str| match written.and_then(|written| written.field(key)) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(&**text)),
            Some(other) => Err(refuse(&format!("needs a string as its `{key}`, got a {}", other.type_name()))),
        };
        let content = match written {
            Some(written) => written.field("content").ok_or_else(|| refuse(&format!("has no `content`; {shape}")))?,
            None => value,
        };
        // Servers read a part that has no file name as text.
        let filename = text("filename")?.or(matches!(content, Value::Bytes(_)).then_some(name));
        let content_type = text("content_type")?.or(filename.map(|_| DEFAULT_FILE_TYPE));
        if content_type.is_some_and(|content_type| content_type.contains(char::is_control)) {
            return Err(refuse("has a line break or another control character in its `content_type`; remove it"));
        }
        let content = scalar(content).ok_or_else(|| {
            refuse(&format!("has a {} as its content; turn it into text with json.encode()", content.type_name()))
        })?;
        Ok(Self { name, filename, content_type, content })
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut head = format!("Content-Disposition: form-data; name={}", quoted(self.name));
        if let Some(filename) = self.filename {
            head += &format!("; filename={}", quoted(filename));
        }
        if let Some(content_type) = self.content_type {
            head += &format!("\r\nContent-Type: {content_type}");
        }
        [head.as_bytes(), b"\r\n\r\n", &self.content].concat()
    }
}

/// Escapes as browsers do, and also a backslash, which many servers would read as escaping the closing quote.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A"))
}
