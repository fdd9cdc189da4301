//! Takes a JWT apart, within limits. Nothing in it is to be believed until its signature has been checked.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use flowstate_api::Refusal;
use flowstate_api::quoted;
use serde_json::{Map, Value};

use super::ALGORITHMS;

const MAX_TOKEN_BYTES: usize = 64 << 10;
const MAX_CLAIMS: usize = 64;
const MAX_CLAIMS_BYTES: usize = 32 << 10;
const MAX_CLAIMS_DEPTH: usize = 8;

/// `crit` requires extensions that we lack. The others let a token supply its own key.
const REFUSED_HEADERS: [&str; 5] = ["crit", "jwk", "jku", "x5u", "x5c"];
/// These claims mean that one party acts for another, which an `Identity` cannot record.
const REFUSED_CLAIMS: [&str; 2] = ["act", "may_act"];
const TYPES: [&str; 3] = ["JWT", "at+jwt", "application/at+jwt"];

pub(super) struct Token<'a> {
    pub(super) algorithm: &'static str,
    pub(super) key_id: Option<String>,
    pub(super) issuer: String,
    pub(super) subject: String,
    pub(super) claims: Map<String, Value>,
    /// The header and the claims, as they were signed.
    pub(super) signed: &'a str,
    pub(super) signature: &'a str,
}

impl<'a> Token<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, Refusal> {
        if text.len() > MAX_TOKEN_BYTES {
            return Err(format!("the token is over {MAX_TOKEN_BYTES} bytes").into());
        }
        let not_a_jwt = || "the token is not a JWT".to_owned();
        let (signed, signature) = text.rsplit_once('.').ok_or_else(not_a_jwt)?;
        let (header, claims) = signed.split_once('.').ok_or_else(not_a_jwt)?;
        let [header, claims] = [header, claims].map(|part| decode(part).ok_or_else(not_a_jwt));
        let object = |bytes: &[u8]| serde_json::from_slice::<Map<_, _>>(bytes).map_err(|_| not_a_jwt());
        let header = object(&header?)?;
        let claims_json = claims?;
        let algorithm = check_header(&header)?;
        if claims_json.len() > MAX_CLAIMS_BYTES {
            return Err(format!("the token's claims are over {MAX_CLAIMS_BYTES} bytes").into());
        }
        let claims = object(&claims_json)?;
        check_claims(&claims)?;
        let key_id = header.contains_key("kid").then(|| text_of(&header, "kid")).transpose()?;
        let issuer = text_of(&claims, "iss")?;
        let subject = text_of(&claims, "sub")?;
        Ok(Self { algorithm, key_id, issuer, subject, claims, signed, signature })
    }
}

pub(super) fn decode(base64url: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(base64url).ok()
}

fn text_of(object: &Map<String, Value>, name: &str) -> Result<String, Refusal> {
    let text = object.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
    text.map(str::to_owned).ok_or_else(|| format!("the token has no `{name}` that is a string")).map_err(Refusal::from)
}

/// Gives the algorithm.
fn check_header(header: &Map<String, Value>) -> Result<&'static str, Refusal> {
    if let Some(name) = REFUSED_HEADERS.iter().find(|name| header.contains_key(**name)) {
        return Err(format!("the token has the header `{name}`").into());
    }
    let is_known =
        |kind: &Value| kind.as_str().is_some_and(|kind| TYPES.iter().any(|known| known.eq_ignore_ascii_case(kind)));
    if !header.get("typ").is_none_or(is_known) {
        return Err(format!("the token's `typ` is none of {}", TYPES.join(", ")).into());
    }
    let written = text_of(header, "alg")?;
    ALGORITHMS
        .into_iter()
        .find(|known| *known == written)
        .ok_or_else(|| format!("the algorithm {} is never accepted", quoted(&written)))
        .map_err(Refusal::from)
}

fn check_claims(claims: &Map<String, Value>) -> Result<(), Refusal> {
    if claims.len() > MAX_CLAIMS {
        return Err(format!("the token has more than {MAX_CLAIMS} claims").into());
    }
    if claims.values().any(|value| depth(value) >= MAX_CLAIMS_DEPTH) {
        return Err(format!("the token's claims are nested more than {MAX_CLAIMS_DEPTH} deep").into());
    }
    match REFUSED_CLAIMS.iter().find(|name| claims.contains_key(**name)) {
        Some(name) => Err(format!("the token has the delegation claim `{name}`").into()),
        None => Ok(()),
    }
}

/// How deeply `value` nests. The JSON parser has already limited the depth, so this recursion is safe.
fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
