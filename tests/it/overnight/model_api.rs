//! A model's server that speaks all three APIs, and says what a test tells it to. `outside_models` holds it to the SDKs.

use serde_json::{Value, json};

use super::api::{Api, Reply, Request};
use crate::support::Project;

pub(super) const APIS: [&str; 3] = ["chat", "responses", "anthropic"];
pub(super) const REASONING: &str = "sealed-reasoning";

#[derive(Clone)]
pub(super) enum Says {
    Text(String),
    /// Each tool's name on the wire, and its arguments.
    Calls(Vec<(&'static str, Value)>),
    Cut,
    Refusal,
}

pub(super) fn text(text: &str) -> Says {
    Says::Text(text.into())
}

impl Request {
    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// How often the model has spoken in this conversation.
    fn turn(&self) -> usize {
        let body = self.json();
        let messages = body["messages"].as_array().or(body["input"].as_array()).unwrap();
        messages.iter().filter(|it| it["role"] == "assistant" || it["type"] == "reasoning").count()
    }
}

impl Api {
    /// A model that says these things, one in each turn of a conversation, and then the last again.
    pub(super) fn model(turns: Vec<Says>) -> Self {
        Self::answering(move |request| reply(request, &turns[request.turn().min(turns.len() - 1)]))
    }
}

impl Project {
    /// Adds `server` as the model `m`.
    pub(super) fn add_model(&self, api: &str, server: &Api, flags: &str) {
        let url = server.url(if api == "anthropic" { "" } else { "/v1" });
        self.type_in(format!("model add m --api {api} --url {url} --id small {flags}").trim_end()).exits(0);
    }
}

/// Every answer counts 10 tokens in and 5 out.
pub(super) fn reply(request: &Request, says: &Says) -> Reply {
    let text = match says {
        Says::Text(text) => text,
        Says::Calls(_) => "",
        Says::Cut | Says::Refusal => "Well",
    };
    let calls = if let Says::Calls(calls) = says { &calls[..] } else { &[] };
    let calls = Vec::from_iter(
        calls.iter().enumerate().map(|(n, (name, arguments))| (format!("c{}_{n}", request.turn()), *name, arguments)),
    );
    let body = match request.target.as_str() {
        "/v1/chat/completions" => chat(says, text, &calls),
        "/v1/responses" => responses(says, text, &calls),
        "/v1/messages" => anthropic(says, text, &calls),
        other => return (404, String::new(), format!("no {other}")),
    };
    (200, "Content-Type: application/json\r\n".into(), body.to_string())
}

type Calls<'a> = [(String, &'a str, &'a Value)];

/// A text stands for itself, so that a test can send arguments that are not JSON.
fn written(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), String::from)
}

fn chat(says: &Says, text: &str, calls: &Calls) -> Value {
    let calls = calls.iter().map(|(id, name, arguments)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": written(arguments)}}));
    let (reason, message) = match says {
        Says::Text(_) => ("stop", json!({"role": "assistant", "content": text})),
        Says::Cut => ("length", json!({"role": "assistant", "content": text})),
        Says::Refusal => ("stop", json!({"role": "assistant", "content": null, "refusal": text})),
        Says::Calls(_) => {
            ("tool_calls", json!({"role": "assistant", "content": null, "tool_calls": Vec::from_iter(calls)}))
        }
    };
    json!({
    "id": "a", "object": "chat.completion", "created": 1, "model": "small",
    "choices": [{"index": 0, "finish_reason": reason, "message": message}],
    "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    })
}

fn responses(says: &Says, text: &str, calls: &Calls) -> Value {
    let message = |part: Value| {
        vec![json!({"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]})]
    };
    let calls = calls.iter().map(|(id, name, arguments)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": written(arguments)}));
    let output = match says {
        Says::Text(_) | Says::Cut => message(json!({"type": "output_text", "text": text, "annotations": []})),
        Says::Refusal => message(json!({"type": "refusal", "refusal": text})),
        Says::Calls(_) => [json!({"type": "reasoning", "id": "r", "summary": [], "encrypted_content": REASONING})]
            .into_iter()
            .chain(calls)
            .collect(),
    };
    let is_cut = matches!(says, Says::Cut);
    json!({
    "id": "a", "object": "response", "created_at": 1, "model": "small", "output": output,
    "status": if is_cut { "incomplete" } else { "completed" },
    "incomplete_details": is_cut.then(|| json!({"reason": "max_output_tokens"})),
    "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    "usage": {
    "input_tokens": 10, "output_tokens": 5, "total_tokens": 15,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0},
    },
    })
}

fn anthropic(says: &Says, text: &str, calls: &Calls) -> Value {
    let said = vec![json!({"type": "text", "text": text})];
    let calls =
        calls.iter().map(|(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}));
    let (reason, content) = match says {
        Says::Text(_) => ("end_turn", said),
        Says::Cut => ("max_tokens", said),
        Says::Refusal => ("refusal", said),
        Says::Calls(_) => (
            "tool_use",
            [json!({"type": "thinking", "thinking": "", "signature": REASONING})].into_iter().chain(calls).collect(),
        ),
    };
    json!({
    "id": "a", "type": "message", "role": "assistant", "model": "small", "content": content, "stop_reason": reason,
    "usage": {"input_tokens": 4, "cache_read_input_tokens": 6, "output_tokens": 5},
    })
}
