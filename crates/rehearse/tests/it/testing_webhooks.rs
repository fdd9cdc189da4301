//! Starting a case from a stated trigger or a replayed delivery.

use crate::testing_support::assert_verdicts;

const HOOKED: &str = "
inputs:
  count: {type: int, required: true, must: this < 10}
  lane: {type: string, default: slow}
triggers:
  - webhook: counted
    verify: {hmac_sha256: \"${secret('env:KEY')}\"}
    idempotency_key: ${event.body.ref}
    with: {count: '${event.body.count}'}
steps: [{id: how, value: \"${[trigger.kind, trigger.name, trigger.principal, trigger.delivery_id].join('|')}\"}]
outputs: {how: {value: '${steps.how.value}'}}
";

/// Signed with `door-key`, by Python's `hmac`.
const SIGNED: &str = r#"{
  "headers": {"X-Hub-Signature-256": "sha256=d76f0d6e346c8d3ce61fc65f4e70087e9b8b914eff97a38d69ada992dae0264d"},
  "body": {"ref": "r-1",  "count": 3}
}"#;

#[test]
fn a_delivery_is_verified_keyed_mapped_and_bound() {
    let marked = format!("\u{feff}{SIGNED}");
    let files = [
        ("good.json", SIGNED),
        ("marked.json", &marked),
        ("blank.json", r#"{"body": {"ref": " ", "count": 1}}"#),
        ("short.json", r#"{"body": {"ref": "r"}}"#),
        ("large.json", r#"{"body": {"ref": "r", "count": 10}}"#),
        ("extra.json", r#"{"body": {}, "method": "POST"}"#),
    ];
    let of = |file: &str, rest: &str| format!("trigger: {{webhook: counted, payload: {file}.json}}, {rest}");
    assert_verdicts(
        HOOKED,
        &files,
        &[
            (
                "trigger: {kind: schedule, name: n, principal: p, delivery_id: d}, inputs: {count: 1}, expect: {outputs: {how: schedule|n|p|d}}",
                "pass",
            ),
            (
                &of(
                    "good",
                    "expect: {refused: false, idempotency_key: r-1, inputs: {count: 3, lane: slow}, outputs: {how: webhook|counted||a5fa777a3dc67268caea6eea038ba141}}",
                ),
                "pass",
            ),
            (&of("good", "expect: {inputs: {count: 3}}"), r#"expect.inputs: input "lane" is not expected"#),
            (&of("good", "expect: {idempotency_key: r-2}"), r#"the idempotency key: expected "r-2", got "r-1""#),
            (&of("good", "expect: {refused: true}"), "expect.refused: the delivery was expected to be refused"),
            (&of("marked", "secrets: {'env:KEY': door-key}, expect: {ran: [how]}"), "pass"),
            (
                &of("good", "secrets: {'env:KEY': other-key}"),
                "trigger: the delivery was refused: `hmac_sha256` verification failed",
            ),
            (
                &of("blank", "expect: {failed: true}"),
                "trigger: the delivery was refused: `idempotency_key`: it is blank",
            ),
            (&of("short", "expect: {}"), "`with.count`: no such key: count"),
            (&of("large", "expect: {}"), "must satisfy"),
            (&of("large", "expect: {refused: true, ran: [how]}"), "pass"),
            (
                &of("extra", "expect: {refused: true}"),
                "error: line 1, column 31: `trigger`: the delivery \"extra.json\": unknown field `method`",
            ),
            (&of("absent", "expect: {refused: true}"), "no submitted file is named"),
            ("trigger: {webhook: countd, payload: good.json}", "did you mean \"counted\"?"),
            ("trigger: {webhook: counted, payload: good.json, signature: invalid}, expect: {refused: true}", "pass"),
            (
                "trigger: {webhook: counted, payload: good.json, signature: valid}, secrets: {'env:KEY': door-key}",
                "remove `signature`",
            ),
        ],
    );
}
