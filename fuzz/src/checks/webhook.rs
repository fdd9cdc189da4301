//! A request to a webhook: never genuine without the key, and read or refused.

use std::sync::LazyLock;

use flowstate_cel::Timestamp;
use flowstate_engine::Catalog;
use flowstate_flowfile::{EDITION, compile};
use flowstate_tasks::webhook::{Delivery, Webhook};

use crate::bundle::Bundle;

const SCHEMES: [&str; 7] = ["hmac_sha256", "stripe", "github", "shopify", "linear", "slack", "standard_webhooks"];
const KEY: &[u8] = b"whsec_bm9ib2R5IGhhcyB0aGlzIGtleQ==";
const MAX_BODY_BYTES: usize = 1 << 20;

static WEBHOOKS: LazyLock<[Webhook; 7]> = LazyLock::new(|| {
    SCHEMES.map(|scheme| {
        let source = format!(
            "edition: {EDITION}
name: sample
inputs: {{text: {{type: string, default: ''}}}}
triggers:
  - webhook: hook
    verify: {{{scheme}: \"${{secret('env:KEY')}}\"}}
    idempotency_key: ${{string(event.body.id)}}
    with: {{text: '${{json.encode(event.body)}}'}}
steps: [{{id: a, value: 1}}]"
        );
        let workflow = compile("sample.yaml", source.as_bytes(), &Catalog::builtin(), &Bundle::read(b"").files());
        Webhook::new(&workflow.expect("the sample compiles").triggers.webhooks[0]).expect("its webhook is usable")
    })
});

/// The input is lines of `Name: value`, an empty line, and the body.
pub fn webhook(input: &[u8]) {
    let (head, body) = match input.windows(2).position(|pair| pair == b"\n\n") {
        Some(end) => (&input[..end], &input[end + 2..]),
        None => (input, &[][..]),
    };
    let head = String::from_utf8_lossy(head);
    let headers =
        head.lines().filter_map(|line| line.split_once(": ")).map(|(name, value)| (name.into(), value.into()));
    let delivery = Delivery::new(headers, body);
    let plain = delivery.decompressed(MAX_BODY_BYTES).ok().flatten();
    for webhook in WEBHOOKS.iter() {
        let verified = webhook.verify(&delivery, |_| Some(KEY), Timestamp::UNIX_EPOCH);
        assert!(verified.is_err(), "a delivery passes as genuine without the key");
        if let Ok(admitted) = webhook.admit(plain.as_ref().unwrap_or(&delivery)) {
            assert!(!admitted.key.trim().is_empty(), "a delivery has a blank key");
        }
    }
}
