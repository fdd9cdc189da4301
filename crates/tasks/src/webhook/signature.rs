//! The signature schemes of `verify`: HMAC-SHA256 in hex, compared in constant time.

use std::str::FromStr;
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_cel::{Timestamp, format_duration};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Delivery;

/// A header may hold several signatures while its sender changes keys. Only this many are tried.
const MAX_SIGNATURES: usize = 8;
/// How far from now a signed time may be, either way.
const TOLERANCE: Duration = Duration::from_mins(5);

/// Ours, and GitHub's.
const BODY_HEADERS: [&str; 2] = ["x-flowstate-signature", "x-hub-signature-256"];
const STRIPE_HEADER: &str = "stripe-signature";

#[derive(Clone, Copy, Debug)]
pub(super) enum Scheme {
    HmacSha256,
    Stripe,
}

impl FromStr for Scheme {
    type Err = Refusal;

    fn from_str(name: &str) -> Result<Self, Refusal> {
        let known = [Self::HmacSha256, Self::Stripe].into_iter().find(|scheme| scheme.name() == name);
        known
            .ok_or_else(|| format!("`verify` has no scheme {name:?}; use `hmac_sha256` or `stripe`"))
            .map_err(Refusal::from)
    }
}

impl Scheme {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::HmacSha256 => "hmac_sha256",
            Self::Stripe => "stripe",
        }
    }

    pub(super) fn check(self, delivery: &Delivery, key: &[u8], now: Timestamp) -> Result<(), Refusal> {
        let mac = Hmac::<Sha256>::new_from_slice(key).map_err(|error| error.to_string())?;
        match self {
            Self::HmacSha256 => check_body(mac, delivery),
            Self::Stripe => check_stripe(mac, delivery, now),
        }
    }
}

fn check_body(mac: Hmac<Sha256>, delivery: &Delivery) -> Result<(), Refusal> {
    let headers: Vec<_> = BODY_HEADERS.iter().filter_map(|name| delivery.headers.get(*name)).collect();
    if headers.is_empty() {
        return Err("there is no X-Flowstate-Signature or X-Hub-Signature-256 header".into());
    }
    let signatures = headers.into_iter().flat_map(|header| header.split(',').take(MAX_SIGNATURES)).map(str::trim);
    any_matches(
        &mac.chain_update(&delivery.body),
        signatures.map(|written| written.strip_prefix("sha256=").unwrap_or(written)),
    )
}

fn check_stripe(mac: Hmac<Sha256>, delivery: &Delivery, now: Timestamp) -> Result<(), Refusal> {
    let header = delivery.headers.get(STRIPE_HEADER).ok_or("there is no Stripe-Signature header")?;
    let values = |prefix| header.split(',').filter_map(move |part| part.trim().strip_prefix(prefix));
    let time = values("t=").next().unwrap_or_default();
    let seconds = time.parse().map_err(|_| "the Stripe-Signature header has no `t=<unix seconds>`")?;
    any_matches(
        &mac.chain_update(time).chain_update(".").chain_update(&delivery.body),
        values("v1=").take(MAX_SIGNATURES),
    )?;
    let signed_at = Timestamp::UNIX_EPOCH.saturating_add(Duration::from_secs(seconds));
    if now.since(signed_at).max(signed_at.since(now)) > TOLERANCE {
        return Err(
            format!("it was signed at {signed_at}, more than {} from now, {now}", format_duration(TOLERANCE)).into()
        );
    }
    Ok(())
}

fn any_matches<'a>(mac: &Hmac<Sha256>, mut signatures: impl Iterator<Item = &'a str>) -> Result<(), Refusal> {
    let matches = |written| hex::decode(written).is_ok_and(|signature| mac.clone().verify_slice(&signature).is_ok());
    if signatures.any(matches) { Ok(()) } else { Err("no signature matches the key and the body's exact bytes".into()) }
}
