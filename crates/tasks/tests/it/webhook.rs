//! Verifying a webhook's deliveries, and mapping them to a run.

use std::time::Duration;

use flowstate_api::{expr, pb};
use flowstate_cel::{Timestamp, Value};
use flowstate_tasks::webhook::{Delivery, Rejection, Webhook};

const BODY: &str = r#"{"id": "e-7", "n": 2, "rate": 0.5}"#;
const SIGNED_AT: u64 = 1_700_000_000;
/// HMAC-SHA256 under `door-key`, by Python's `hmac`: of the body, and of the time and the body.
const OF_BODY: &str = "0bd8f8220742ed69c7ae81cfd53991b89c6b785f85829fa1660e9413ec1bf430";
const OF_TIME_AND_BODY: &str = "92a3acd0127451ba48fdf4b2ee3713dda5e77ef7875ce1ce5dfcaef6e4e79b6d";

fn expression(source: &str) -> pb::Value {
    pb::Value { kind: Some(pb::value::Kind::Expr(expr::to_pb(&flowstate_cel::parse(source).unwrap()).into())) }
}

fn written(schemes: &[&str], key: &str) -> pb::WebhookTrigger {
    let secret = pb::SecretRef { scheme: "env".into(), name: "KEY".into() };
    let secret = pb::Value { kind: Some(pb::value::Kind::SecretRef(secret.into())) };
    pb::WebhookTrigger {
        name: "door".into(),
        verify: schemes.iter().map(|scheme| ((*scheme).to_owned(), secret.clone())).collect(),
        idempotency_key: expression(key).into(),
        arguments: [("all".to_owned(), expression("[event.body.?n, event.body.rate, event.headers['x-tag']]"))].into(),
        ..Default::default()
    }
}

fn delivery(headers: &[(&str, &str)], body: &str) -> Delivery {
    Delivery::new(headers.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())), body)
}

fn verifies(schemes: &[&str], delivery: &Delivery, key: &str, now: u64) -> bool {
    let now = Timestamp::UNIX_EPOCH.saturating_add(Duration::from_secs(now));
    Webhook::new(&written(schemes, "event.body.id")).unwrap().verify(delivery, |_| Some(key.as_bytes()), now).is_ok()
}

#[test]
fn a_signature_over_the_body_is_checked() {
    for (header, value, is_genuine) in [
        ("X-Flowstate-Signature", OF_BODY.to_owned(), true),
        ("x-hub-signature-256", format!("sha256={}", OF_BODY.to_uppercase()), true),
        ("X-Flowstate-Signature", format!("{} sha256={OF_BODY}", "zz,".repeat(7)), true),
        ("X-Flowstate-Signature", format!("{}{OF_BODY}", "00,".repeat(8)), false),
        ("X-Flowstate-Signature", OF_BODY[..62].to_owned(), false),
        ("X-Flowstate-Signature", String::new(), false),
        ("X-Signature", OF_BODY.to_owned(), false),
    ] {
        let check = |body, key| verifies(&["hmac_sha256"], &delivery(&[(header, &value)], body), key, 0);
        assert_eq!(check(BODY, "door-key"), is_genuine, "{header}: {value}");
        assert!(!check("{}", "door-key") && !check(BODY, "other-key") && !check(BODY, ""));
    }
}

#[test]
fn a_stripe_signature_is_good_for_five_minutes_either_way() {
    let header = format!("t={SIGNED_AT},v1=00,v1={OF_TIME_AND_BODY}");
    for (header, now, is_genuine) in [
        (header.clone(), SIGNED_AT + 300, true),
        (header.clone(), SIGNED_AT - 300, true),
        (header.clone(), SIGNED_AT + 301, false),
        (header.clone(), SIGNED_AT - 301, false),
        (header.replace("t=1700000000", "t=1700000001"), SIGNED_AT, false),
        (header.replace("v1", "v0"), SIGNED_AT, false),
        (format!("v1={OF_TIME_AND_BODY}"), SIGNED_AT, false),
        (format!("t={},v1={OF_BODY}", u64::MAX), SIGNED_AT, false),
    ] {
        assert_eq!(
            verifies(&["stripe"], &delivery(&[("Stripe-Signature", &header)], BODY), "door-key", now),
            is_genuine,
            "{header}"
        );
    }
    let both = [("Stripe-Signature", header.as_str()), ("X-Flowstate-Signature", OF_BODY)];
    let check = |headers| verifies(&["stripe", "hmac_sha256"], &delivery(headers, BODY), "door-key", SIGNED_AT);
    assert_eq!([check(&both), check(&both[..1]), check(&both[1..])], [true, false, false], "every scheme must pass");
}

#[test]
fn a_delivery_gives_a_key_and_inputs() {
    let admit = |key, body| {
        Webhook::new(&written(&["stripe"], key)).unwrap().admit(&delivery(&[("X-Tag", "a"), ("x-tag", "b")], body))
    };
    let admitted = admit("event.body.id", BODY).unwrap();
    assert_eq!(
        (admitted.key.as_str(), admitted.trigger.delivery_id.as_str()),
        ("e-7", "9adf2aa09cfc81804a84f16815bad3b9")
    );
    assert_eq!(admitted.inputs.field("all"), Some(&vec![Value::Int(2), Value::Double(0.5), "a".into()].into()));
    assert!(matches!(admit("event.body.id", "{} {}"), Err(Rejection::Malformed(_))));
    for (key, words) in [("event.body.n", "gave int"), ("' '", "blank"), ("event.body.x", "no such key: x")] {
        assert!(matches!(admit(key, BODY), Err(Rejection::Unmappable(reason)) if reason.contains(words)), "{key}");
    }
}

#[test]
fn a_webhook_that_could_not_verify_is_refused() {
    for (schemes, words) in [(&[][..], "names no scheme"), (&["md5"][..], "has no scheme \"md5\"")] {
        assert!(Webhook::new(&written(schemes, "event.body.id")).unwrap_err().0.contains(words));
    }
}
