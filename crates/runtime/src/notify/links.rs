//! The links to gates: where they point, and how they are signed.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use flowstate_api::Refusal;
use flowstate_backend::Tenant;
use flowstate_service::GateRef;
use flowstate_tasks::Endpoint;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use url::Url;

/// Half of an HMAC, which keeps a link short.
const SIGNATURE_BYTES: usize = 16;

/// Where other devices reach this machine's gate pages. It displays without a final slash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicUrl(pub Url);

impl FromStr for PublicUrl {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let url = Endpoint::parse(text).map_err(|why| format!("the public URL cannot be used: {why}"))?.url().clone();
        if url.query().is_some() || url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
            return Err("the public URL can have no query, fragment or password".into());
        }
        Ok(Self(url))
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

/// What a link says.
#[derive(Clone, Debug)]
pub struct GateLink {
    /// Whose run it is.
    pub tenant: Tenant,
    /// The one gate that it opens.
    pub gate: GateRef,
    /// Set if it is the receipt of an answer: when that expires, in seconds since the Unix epoch.
    pub receipt_until: Option<u64>,
}

/// Signs links, and checks them.
pub struct LinkKey(Vec<u8>);

impl LinkKey {
    pub(super) fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// The text that follows `#` in a gate's URL. Browsers send no fragment, so it is in no server's or proxy's log.
    pub fn sign(&self, GateLink { tenant, gate, receipt_until }: &GateLink) -> String {
        let fields = (&tenant.0, &gate.workflow_id, &gate.run_id, &gate.address, receipt_until);
        let mut bytes = serde_json::json!(fields).to_string().into_bytes();
        bytes.extend(&hmac(&self.0, &bytes).finalize().into_bytes()[..SIGNATURE_BYTES]);
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    /// What `text` says, if this key signed it.
    pub fn verify(&self, text: &str) -> Option<GateLink> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (fields, signature) = bytes.split_last_chunk::<SIGNATURE_BYTES>()?;
        hmac(&self.0, fields).verify_truncated_left(signature).ok()?;
        let (tenant, workflow_id, run_id, address, receipt_until) = serde_json::from_slice(fields).ok()?;
        Some(GateLink { tenant: Tenant(tenant), gate: GateRef { workflow_id, run_id, address }, receipt_until })
    }
}

pub(super) fn hmac(key: &[u8], message: &[u8]) -> Hmac<Sha256> {
    Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length").chain_update(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_holds_only_whole_and_under_its_own_key() {
        let gate = GateRef { workflow_id: "order".into(), run_id: "r".into(), address: "each[3]/ask".into() };
        let key = LinkKey::new("one");
        let link = key.sign(&GateLink { tenant: Tenant("shop".into()), gate, receipt_until: None });
        assert_eq!(key.verify(&link).unwrap().gate.address, "each[3]/ask");
        assert!(LinkKey::new("two").verify(&link).is_none());
        for index in 0..link.len() {
            let other = if &link[index..=index] == "A" { "B" } else { "A" };
            assert!(key.verify(&format!("{}{other}{}", &link[..index], &link[index + 1..])).is_none(), "{index}");
            assert!(key.verify(&link[..index]).is_none(), "{index}");
        }
    }
}
