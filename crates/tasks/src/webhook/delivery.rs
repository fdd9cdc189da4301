//! One request to a webhook, and what its body means.

use std::collections::BTreeMap;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Value};

use super::Rejection;

/// One request to a webhook.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub(super) headers: BTreeMap<String, String>,
    pub(super) body: Vec<u8>,
}

impl Delivery {
    /// Header names may be in any case; the first value of each counts. `body` is the bytes that were sent.
    pub fn new(headers: impl IntoIterator<Item = (String, String)>, body: impl Into<Vec<u8>>) -> Self {
        let mut first = BTreeMap::new();
        for (name, value) in headers {
            first.entry(name.to_ascii_lowercase()).or_insert(value);
        }
        Self { headers: first, body: body.into() }
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(&name.to_ascii_lowercase()).map(String::as_str)
    }

    /// The same delivery with its body decompressed, to at most `limit` bytes. It is none if it was not sent as gzip.
    pub fn decompressed(&self, limit: usize) -> Result<Option<Self>, Rejection> {
        if !self.header("content-encoding").is_some_and(|coding| coding.trim().eq_ignore_ascii_case("gzip")) {
            return Ok(None);
        }
        let mut body = Vec::new();
        match MultiGzDecoder::new(&self.body[..]).take(limit as u64 + 1).read_to_end(&mut body) {
            Ok(length) if length > limit => Err(Rejection::TooLarge(limit)),
            Ok(_) => Ok(Some(Self { headers: self.headers.clone(), body })),
            Err(error) => {
                Err(Rejection::Malformed(format!("the body is not gzip, as its Content-Encoding says: {error}")))
            }
        }
    }

    /// `event.body`. An empty body is null. A form whose only field is `payload`, as GitHub and Slack send, is that
    /// field's JSON. Any other form is a map of strings if `takes_forms`.
    pub(super) fn value(&self, takes_forms: bool) -> Result<Value, Rejection> {
        let parse = |bytes: &[u8]| {
            json::parse(bytes, Numbers::AsWritten)
                .map_err(|error| Rejection::Malformed(format!("the body is not one JSON value: {error}")))
        };
        let body = self.body.trim_ascii();
        // The type is not signed, and `curl -d` gives it to JSON too. So the body has to look like a form as well.
        let is_form = self
            .header("content-type")
            .is_some_and(|kind| kind.to_ascii_lowercase().starts_with("application/x-www-form-urlencoded"))
            && (body.starts_with(b"payload=") || takes_forms && body.first().is_some_and(u8::is_ascii_alphabetic));
        if !is_form {
            return if body.is_empty() { Ok(Value::Null) } else { parse(&self.body) };
        }
        let mut fields = BTreeMap::new();
        for (name, value) in url::form_urlencoded::parse(body) {
            if fields.insert(name, value).is_some() {
                return Err(Rejection::Malformed("the form repeats a field; send each once".into()));
            }
        }
        match fields.get("payload").filter(|_| fields.len() == 1) {
            Some(payload) => parse(payload.as_bytes()),
            None if takes_forms => {
                Ok(Map::from_iter(fields.iter().map(|(name, value)| (&**name, Value::from(&**value)))).into())
            }
            None => Err(Rejection::Malformed("the form has other fields than `payload`; send JSON".into())),
        }
    }
}
