//! Public keys in the form of RFC 7517, and checking a signature with them.

use aws_lc_rs::signature::{ECDSA_P521_SHA512_FIXED, UnparsedPublicKey};
use flowstate_api::Refusal;
use flowstate_api::quoted;
use jsonwebtoken::DecodingKey;
use serde_json::Value;

use super::token::{Token, decode};

/// Every algorithm that a token may have. The first six are for RSA keys, and none has a shared secret.
pub(crate) const ALGORITHMS: [&str; 9] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES512", "EdDSA"];

const RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;

pub(super) struct Key {
    pub(super) id: Option<String>,
    /// Those of [`ALGORITHMS`] that it is for.
    algorithms: Vec<&'static str>,
    material: DecodingKey,
}

impl Key {
    /// None for a key that is not for signatures, or is of a kind or size that is not accepted.
    pub(super) fn read(jwk: &Value) -> Option<Self> {
        let text = |name: &str| jwk.get(name).and_then(Value::as_str);
        let bytes = |name| decode(text(name)?.trim_end_matches('='));
        let may_verify = jwk["key_ops"].as_array().is_none_or(|operations| operations.contains(&"verify".into()));
        if !may_verify || text("use").is_some_and(|purpose| purpose != "sig") {
            return None;
        }
        let point = |size| Some([vec![4], padded(&bytes("x")?, size)?, padded(&bytes("y")?, size)?].concat());
        let (mut algorithms, material) = match (text("kty")?, text("crv")) {
            ("RSA", _) => (ALGORITHMS[..6].into(), rsa(&bytes("n")?, &bytes("e")?)?),
            ("EC", Some("P-256")) => (vec!["ES256"], DecodingKey::from_ec_der(&point(32)?)),
            ("EC", Some("P-521")) => (vec!["ES512"], DecodingKey::from_ec_der(&point(66)?)),
            ("OKP", Some("Ed25519")) => (vec!["EdDSA"], DecodingKey::from_ed_der(&bytes("x")?)),
            _ => return None,
        };
        algorithms.retain(|algorithm| text("alg").is_none_or(|only| only == *algorithm));
        Some(Self { id: text("kid").map(str::to_owned), algorithms, material })
    }

    fn fits(&self, token: &Token<'_>) -> bool {
        self.algorithms.contains(&token.algorithm) && (token.key_id.is_none() || token.key_id == self.id)
    }

    fn has_signed(&self, token: &Token<'_>) -> bool {
        let message = token.signed.as_bytes();
        if let Ok(algorithm) = token.algorithm.parse() {
            return jsonwebtoken::crypto::verify(token.signature, message, &self.material, algorithm).unwrap_or(false);
        }
        // jsonwebtoken lacks ES512.
        let (Ok(point), Some(signature)) = (self.material.try_get_as_bytes(), decode(token.signature)) else {
            return false;
        };
        UnparsedPublicKey::new(&ECDSA_P521_SHA512_FIXED, point).verify(message, &signature).is_ok()
    }
}

/// Checks the token's signature with the one key that fits it.
pub(super) fn verify(keys: &[Key], token: &Token<'_>) -> Result<(), Refusal> {
    let algorithm = token.algorithm;
    let issuer = &token.issuer;
    match (Vec::from_iter(keys.iter().filter(|key| key.fits(token))).as_slice(), &token.key_id) {
        ([], Some(id)) => Err(format!("{issuer} has no usable {algorithm} key {}", quoted(id)).into()),
        ([], None) => Err(format!("{issuer} has no usable {algorithm} key").into()),
        ([_, _, ..], None) => Err(format!("the token has no `kid`, and several keys of {issuer} fit it").into()),
        (fitting, _) if fitting.iter().any(|key| key.has_signed(token)) => Ok(()),
        _ => Err(format!("the token's signature is not that of {issuer}").into()),
    }
}

fn rsa(modulus: &[u8], exponent: &[u8]) -> Option<DecodingKey> {
    let modulus = trimmed(modulus);
    let bits = 8 * modulus.len() - modulus.first()?.leading_zeros() as usize;
    RSA_BITS.contains(&bits).then(|| DecodingKey::from_rsa_raw_components(modulus, trimmed(exponent)))
}

/// Some issuers write a number with a leading zero too many, and some with too few.
fn trimmed(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|&&byte| byte == 0).count()..]
}

fn padded(number: &[u8], size: usize) -> Option<Vec<u8>> {
    let digits = trimmed(number);
    Some([&vec![0; size.checked_sub(digits.len())?], digits].concat())
}
