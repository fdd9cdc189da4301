//! The signature schemes of `verify`. Each is HMAC-SHA256, compared in constant time.

use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD_INDIFFERENT as BASE64;
use flowstate_api::Refusal;
use flowstate_cel::{Timestamp, format_duration};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Delivery;

/// A header may hold several signatures while its sender changes keys. Only this many are tried.
const MAX_SIGNATURES: usize = 8;
/// How far from now a signed time may be, either way.
const TOLERANCE: Duration = Duration::from_mins(5);
const GITHUB_HEADER: &str = "X-Hub-Signature-256";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    HmacSha256,
    Stripe,
    Github,
    Shopify,
    Linear,
    Slack,
    StandardWebhooks,
}

const SCHEMES: [Scheme; 7] = {
    use Scheme::*;
    [HmacSha256, Stripe, Github, Shopify, Linear, Slack, StandardWebhooks]
};

impl FromStr for Scheme {
    type Err = Refusal;

    fn from_str(name: &str) -> Result<Self, Refusal> {
        let unknown = || format!("`verify` has no scheme {name:?}; use one of {}", SCHEMES.map(Self::name).join(", "));
        SCHEMES.into_iter().find(|scheme| scheme.name() == name).ok_or_else(|| unknown().into())
    }
}

/// What a delivery says was signed.
#[derive(Default)]
struct Claim<'a> {
    /// What comes before the body.
    prefix: String,
    /// In Unix seconds, if the prefix has a time.
    time: Option<&'a str>,
    signatures: Vec<Vec<u8>>,
}

impl Scheme {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::HmacSha256 => "hmac_sha256",
            Self::Stripe => "stripe",
            Self::Github => "github",
            Self::Shopify => "shopify",
            Self::Linear => "linear",
            Self::Slack => "slack",
            Self::StandardWebhooks => "standard_webhooks",
        }
    }

    pub(super) fn check(self, delivery: &Delivery, key: &[u8], now: Timestamp) -> Result<(), Refusal> {
        let Claim { prefix, time, signatures } = self.claim(delivery)?;
        let mac = Hmac::<Sha256>::new_from_slice(&self.key(key)?).map_err(|error| error.to_string())?;
        let mac = mac.chain_update(prefix).chain_update(&delivery.body);
        if !signatures.iter().any(|signature| mac.clone().verify_slice(signature).is_ok()) {
            return Err("no signature matches the key and the body's exact bytes".into());
        }
        time.map_or(Ok(()), |time| check_time(time, now))
    }

    fn key(self, written: &[u8]) -> Result<Vec<u8>, Refusal> {
        if self != Self::StandardWebhooks {
            return Ok(written.into());
        }
        let key = BASE64.decode(written.strip_prefix(b"whsec_").unwrap_or(written)).ok().filter(|key| !key.is_empty());
        key.ok_or_else(|| "the key must be `whsec_` and then base64, as the sender shows it".into())
    }

    fn claim(self, delivery: &Delivery) -> Result<Claim<'_>, Refusal> {
        let missing = |name: &str| Refusal(format!("there is no {name} header"));
        let header = |name: &str| delivery.header(name).map(str::trim).ok_or_else(|| missing(name));
        let of_body = |signatures| Claim { signatures, ..Claim::default() };
        Ok(match self {
            Self::HmacSha256 => {
                let headers = ["X-Flowstate-Signature", GITHUB_HEADER].map(|name| delivery.header(name));
                if headers == [None, None] {
                    return Err(missing(&format!("X-Flowstate-Signature or {GITHUB_HEADER}")));
                }
                of_body(headers.into_iter().flatten().flat_map(listed).collect())
            }
            Self::Github => of_body(listed(header(GITHUB_HEADER)?)),
            Self::Linear => of_body(listed(header("Linear-Signature")?)),
            Self::Shopify => of_body(BASE64.decode(header("X-Shopify-Hmac-Sha256")?).into_iter().collect()),
            Self::Stripe => {
                let header = header("Stripe-Signature")?;
                let values = |prefix| header.split(',').filter_map(move |part| part.trim().strip_prefix(prefix));
                let time = values("t=").next().filter(|time| time.parse::<u64>().is_ok());
                let time = time.ok_or("the Stripe-Signature header has no `t=<unix seconds>`")?;
                Claim { prefix: format!("{time}."), time: Some(time), signatures: from_hex(values("v1=")) }
            }
            Self::Slack => {
                let time = header("X-Slack-Request-Timestamp")?;
                let signatures = from_hex(header("X-Slack-Signature")?.strip_prefix("v0=").into_iter());
                Claim { prefix: format!("v0:{time}:"), time: Some(time), signatures }
            }
            Self::StandardWebhooks => {
                // Svix, which the standard came from, still sends its own names.
                let part = |name| {
                    header(&format!("webhook-{name}")).or_else(|fault| header(&format!("svix-{name}")).or(Err(fault)))
                };
                let (id, time) = (part("id")?, part("timestamp")?);
                let written =
                    part("signature")?.split(' ').filter_map(|it| it.strip_prefix("v1,")).take(MAX_SIGNATURES);
                Claim {
                    prefix: format!("{id}.{time}."),
                    time: Some(time),
                    signatures: written.flat_map(|it| BASE64.decode(it)).collect(),
                }
            }
        })
    }
}

/// The signatures of `[sha256=]HEX[,...]`.
fn listed(header: &str) -> Vec<Vec<u8>> {
    from_hex(header.split(',').map(str::trim).map(|written| written.strip_prefix("sha256=").unwrap_or(written)))
}

fn from_hex<'a>(written: impl Iterator<Item = &'a str>) -> Vec<Vec<u8>> {
    written.take(MAX_SIGNATURES).flat_map(hex::decode).collect()
}

fn check_time(written: &str, now: Timestamp) -> Result<(), Refusal> {
    let seconds = written.parse().map_err(|_| "its time is not in Unix seconds")?;
    let signed_at = Timestamp::UNIX_EPOCH.saturating_add(Duration::from_secs(seconds));
    if now.since(signed_at).max(signed_at.since(now)) > TOLERANCE {
        return Err(
            format!("it was signed at {signed_at}, more than {} from now, {now}", format_duration(TOLERANCE)).into()
        );
    }
    Ok(())
}
