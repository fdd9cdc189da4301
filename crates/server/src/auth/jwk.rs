//! Public keys in the form of RFC 7517, and checking a signature with them.

use aws_lc_rs::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use flowstate_api::quoted;
use serde_json::Value;

use super::token::{Token, decode};

/// Every algorithm that a token may have. None has a shared secret.
pub(crate) const ALGORITHMS: [&str; 9] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES512", "EdDSA"];

const RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;

pub(super) struct Key {
    pub(super) id: Option<String>,
    /// Set if the key is for one algorithm only.
    algorithm: Option<String>,
    material: Material,
}

enum Material {
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
    /// A curve has one algorithm.
    Curve(&'static str, UnparsedPublicKey<Vec<u8>>),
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
        let curve = |name, algorithm: &'static dyn VerificationAlgorithm, key| {
            Material::Curve(name, UnparsedPublicKey::new(algorithm, key))
        };
        let point = |size| Some([vec![4], padded(&bytes("x")?, size)?, padded(&bytes("y")?, size)?].concat());
        let material = match (text("kty")?, text("crv")) {
            ("RSA", _) => rsa(&bytes("n")?, &bytes("e")?)?,
            ("EC", Some("P-256")) => curve("ES256", &signature::ECDSA_P256_SHA256_FIXED, point(32)?),
            ("EC", Some("P-521")) => curve("ES512", &signature::ECDSA_P521_SHA512_FIXED, point(66)?),
            ("OKP", Some("Ed25519")) => curve("EdDSA", &signature::ED25519, bytes("x")?),
            _ => return None,
        };
        Some(Self { id: text("kid").map(str::to_owned), algorithm: text("alg").map(str::to_owned), material })
    }

    fn fits(&self, token: &Token<'_>) -> bool {
        let has_algorithm = match self.material {
            Material::Rsa(_) => rsa_parameters(token.algorithm).is_some(),
            Material::Curve(algorithm, _) => algorithm == token.algorithm,
        };
        has_algorithm
            && self.algorithm.as_ref().is_none_or(|only| only == token.algorithm)
            && (token.key_id.is_none() || token.key_id == self.id)
    }

    fn has_signed(&self, token: &Token<'_>) -> bool {
        let message = token.signed.as_bytes();
        let signature = &token.signature;
        match &self.material {
            Material::Rsa(key) => {
                rsa_parameters(token.algorithm).is_some_and(|with| key.verify(with, message, signature).is_ok())
            }
            Material::Curve(_, key) => key.verify(message, signature).is_ok(),
        }
    }
}

/// Checks the token's signature with the one key that fits it.
pub(super) fn verify(keys: &[Key], token: &Token<'_>) -> Result<(), String> {
    let algorithm = token.algorithm;
    let issuer = &token.issuer;
    match (Vec::from_iter(keys.iter().filter(|key| key.fits(token))).as_slice(), &token.key_id) {
        ([], Some(id)) => Err(format!("{issuer} has no usable {algorithm} key {}", quoted(id))),
        ([], None) => Err(format!("{issuer} has no usable {algorithm} key")),
        ([_, _, ..], None) => Err(format!("the token has no `kid`, and several keys of {issuer} fit it")),
        (fitting, _) if fitting.iter().any(|key| key.has_signed(token)) => Ok(()),
        _ => Err(format!("the token's signature is not that of {issuer}")),
    }
}

fn rsa(modulus: &[u8], exponent: &[u8]) -> Option<Material> {
    let n = trimmed(modulus).to_vec();
    let e = trimmed(exponent).to_vec();
    let bits = 8 * n.len() - n.first()?.leading_zeros() as usize;
    RSA_BITS.contains(&bits).then_some(Material::Rsa(RsaPublicKeyComponents { n, e }))
}

fn rsa_parameters(algorithm: &str) -> Option<&'static signature::RsaParameters> {
    Some(match algorithm {
        "RS256" => &signature::RSA_PKCS1_2048_8192_SHA256,
        "RS384" => &signature::RSA_PKCS1_2048_8192_SHA384,
        "RS512" => &signature::RSA_PKCS1_2048_8192_SHA512,
        "PS256" => &signature::RSA_PSS_2048_8192_SHA256,
        "PS384" => &signature::RSA_PSS_2048_8192_SHA384,
        "PS512" => &signature::RSA_PSS_2048_8192_SHA512,
        _ => return None,
    })
}

/// Some issuers write a number with a leading zero too many, and some with too few.
fn trimmed(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|&&byte| byte == 0).count()..]
}

fn padded(number: &[u8], size: usize) -> Option<Vec<u8>> {
    let digits = trimmed(number);
    Some([&vec![0; size.checked_sub(digits.len())?], digits].concat())
}
