//! Seeds of what other servers send: models' replies, and webhook deliveries.

use serde_json::{Value as Json, json};

/// Each answer under each schema, from each API.
pub(crate) fn model_replies() -> Vec<Vec<u8>> {
    let answers = [
        r#"{"kind": "bug", "n": 12.0}"#,
        "Here it is:\n```json\n{\"kind\": \"bug\"}\n```",
        "<think>{maybe}</think>[1, 2.5, 18446744073709551615]",
        "The answer is {\"parts\": [{\"parts\": []}]}.",
        "```\n1\n``` or ```\n2\n```",
        "",
    ];
    let tree = json!({"type": "object", "properties": {"parts": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}});
    let schemas = [
        json!({"type": "object", "properties": {"kind": {"enum": ["bug"]}, "n": {"type": "integer"}}, "required": ["kind"]}),
        json!({"type": "array", "items": {"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": "^a+$"}]}}),
        json!({"$ref": "#/$defs/tree", "$defs": {"tree": tree}}),
    ];
    let mut seeds = Vec::new();
    for (mut body, schema) in
        answers.into_iter().flat_map(replies).flat_map(|body| schemas.clone().map(|it| (body.clone(), it)))
    {
        body["schema"] = schema;
        seeds.push(body.to_string().into());
    }
    seeds
}

fn replies(text: &str) -> [Json; 3] {
    let call = json!({"id": "c1", "function": {"name": "files__read", "arguments": "{\"path\": \"a\"}"}});
    let message = json!({"content": text, "refusal": null, "reasoning_content": "so", "tool_calls": [call]});
    let output = [
        json!({"type": "reasoning", "encrypted_content": "x"}),
        json!({"type": "message", "content": [{"type": "output_text", "text": text}]}),
        json!({"type": "function_call", "call_id": "c1", "name": "files__read", "arguments": "{}"}),
    ];
    let blocks = [
        json!({"type": "thinking", "signature": "x"}),
        json!({"type": "text", "text": text}),
        json!({"type": "tool_use", "id": "c1", "name": "files__read", "input": {"path": "a"}}),
    ];
    let usage = json!({"input_tokens": 9, "output_tokens": 4});
    [
        json!({"choices": [{"finish_reason": "stop", "message": message}], "usage": {"prompt_tokens": 9, "completion_tokens": 4}}),
        json!({"status": "completed", "output": output, "usage": usage}),
        json!({"stop_reason": "end_turn", "content": blocks, "usage": usage}),
    ]
}

/// Each sender's headers, with a wrong signature, before each kind of body.
pub(crate) fn deliveries() -> Vec<Vec<u8>> {
    let hex = "ab".repeat(32);
    let base64 = format!("{}=", "A".repeat(43));
    let heads = [
        format!("X-Flowstate-Signature: {hex},sha256={hex}"),
        format!("X-Hub-Signature-256: sha256={hex}\nX-GitHub-Event: ping"),
        format!("Stripe-Signature: t=100,v1={hex},v0=00"),
        format!("X-Shopify-Hmac-Sha256: {base64}"),
        format!("Linear-Signature: {hex}"),
        format!("X-Slack-Request-Timestamp: 100\nX-Slack-Signature: v0={hex}"),
        format!("webhook-id: m1\nwebhook-timestamp: 100\nwebhook-signature: v1,{base64} v2,x"),
        format!("svix-id: m1\nsvix-timestamp: 100\nsvix-signature: v1,{base64}"),
    ];
    let bodies: [&[u8]; 7] = [
        b"\n\n",
        b"\n\n{\"id\": 9007199254740993, \"items\": [1.5, null, \"\\u00e9\"]}",
        b"\n\n\xef\xbb\xbf{\"id\": \"a\"}",
        b"\n\n{\"type\": \"url_verification\", \"challenge\": \"c\"}",
        b"\nContent-Type: application/x-www-form-urlencoded\n\npayload=%7B%22id%22%3A1%7D",
        b"\nContent-Type: application/x-www-form-urlencoded\n\nid=1&text=a+b",
        // `{}`, as gzip.
        b"\nContent-Encoding: gzip\n\n\x1f\x8b\x08\0\0\0\0\0\0\x03\xab\xae\x05\0\x43\xbf\xa6\xa3\x02\0\0\0",
    ];
    heads.iter().flat_map(|head| bodies.map(|body| [head.as_bytes(), body].concat())).collect()
}
