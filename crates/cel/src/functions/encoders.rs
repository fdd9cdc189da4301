//! Base64, JSON, percent-encoding and digests.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, PAD_INDIFFERENT, STANDARD};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::{mismatch, table};
use crate::Value::{self, Bytes, String as Text};
use crate::eval::Outcome;
use crate::json::{self, Numbers};
use crate::{Budget, EvalError};

table! {
    "encoders" {
        "base64.encode" ["(bytes) -> string"] => Strict(base64_encode),
        "base64.decode" ["(string) -> bytes"] => Strict(base64_decode),
        "json.encode" ["(dyn) -> string"] => Strict(json_encode),
    }
    "flowstate" {
        "json_parse" ["(N) -> dyn for N in string bytes"] => Strict(json_parse),
        "digest.sha256" ["(N) -> string for N in string bytes"] => Strict(sha256),
        "url.encode" ["(string) -> string"] => Strict(url_encode),
    }
}

const FORGIVING: GeneralPurposeConfig = PAD_INDIFFERENT.with_decode_allow_trailing_bits(true);
const STANDARD_DECODER: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, FORGIVING);
const URL_SAFE_DECODER: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::URL_SAFE, FORGIVING);

/// Reading or writing a value as JSON costs as much as keeping this many.
const JSON_COST: usize = 2;

fn base64_encode(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Bytes(bytes)] = args else { return mismatch() };
    budget.text(bytes.len().div_ceil(3) * 4)?;
    Ok(STANDARD.encode(bytes).into())
}

fn base64_decode(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Text(text)] = args else { return mismatch() };
    budget.text(text.len() / 4 * 3)?;
    // Many encoders wrap their lines, and tokens and mail APIs use the URL-safe alphabet.
    let unwrapped = text.replace(['\r', '\n'], "");
    let decoder = if unwrapped.contains(['-', '_']) { &URL_SAFE_DECODER } else { &STANDARD_DECODER };
    let bytes = decoder.decode(unwrapped).map_err(|error| EvalError::new(format!("illegal base64 data: {error}")))?;
    Ok(Bytes(bytes.into()))
}

fn sha256(args: &[Value], budget: &mut Budget) -> Outcome {
    let bytes = text_or_bytes(args)?;
    budget.scan(bytes.len())?;
    super::new_text(&format!("sha256:{}", hex::encode(Sha256::digest(bytes))), budget)
}

fn url_encode(args: &[Value], budget: &mut Budget) -> Outcome {
    /// All but the unreserved characters of RFC 3986.
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let [Text(text)] = args else { return mismatch() };
    let pieces = utf8_percent_encode(text, ESCAPED);
    budget.text(pieces.clone().map(str::len).sum())?;
    Ok(pieces.to_string().into())
}

fn text_or_bytes(args: &[Value]) -> Result<&[u8], EvalError> {
    match args {
        [Text(text)] => Ok(text.as_bytes()),
        [Bytes(bytes)] => Ok(bytes),
        _ => mismatch(),
    }
}

fn json_encode(args: &[Value], budget: &mut Budget) -> Outcome {
    let [value] = args else { return mismatch() };
    let measure = value.measure();
    let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
    budget.values(size(measure.values).saturating_mul(JSON_COST))?;
    // The measured size is close to the length of the JSON, which is at most six times as long.
    let estimate = size(measure.bytes);
    budget.text(estimate)?;
    let text = json::to_text(value).ok_or_else(|| {
        EvalError::new("json.encode: JSON cannot hold a type, an optional, NaN, an infinity or a key that is no string")
    })?;
    budget.more_text(text.len().saturating_sub(estimate))?;
    Ok(text.into())
}

fn json_parse(args: &[Value], budget: &mut Budget) -> Outcome {
    let bytes = text_or_bytes(args)?;
    budget.work(bytes.len() as u64)?;
    // Every JSON value but the first follows a `,`, `[` or `:`, so counting those gives an upper bound.
    let most_values = bytes.iter().filter(|byte| matches!(byte, b',' | b'[' | b':')).count();
    budget.values(most_values * JSON_COST)?;
    budget.make(most_values)?;
    json::parse(bytes, Numbers::Doubles).map_err(|error| {
        let text = String::from_utf8_lossy(bytes);
        EvalError::new(format!("json_parse: {error}; the text is {}", crate::error::brief(Value::from(&*text))))
    })
}
