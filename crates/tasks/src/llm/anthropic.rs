//! Anthropic's Messages API.

use flowstate_engine::Usage;
use serde_json::{Value as Json, json};

use super::answer::closed;
use super::conversation::{Call, Codec, Ending, Message, Question, Reply, items, text_of, without_empty};

pub(super) const VERSION: &str = "2023-06-01";
/// A 400 with this word says that the model cannot enforce the schema. It still reads it in its instructions.
const ASKS_FOR_VARIANT: &str = "output_";
/// This API has no default of its own.
const DEFAULT_MAX_TOKENS: i64 = 8192;

pub(super) const CODEC: Codec = Codec { request, reply, asks_for_variant: ASKS_FOR_VARIANT };

fn request(id: &str, question: &Question, is_variant: bool) -> Json {
    let mut messages = Vec::<Json>::new();
    for (role, blocks) in question.messages.iter().map(blocks).filter(|(_, blocks)| !blocks.is_empty()) {
        // The results of one turn's calls must be in one message.
        match messages.last_mut().filter(|last| last["role"] == role).and_then(|last| last["content"].as_array_mut()) {
            Some(content) => content.extend(blocks),
            None => messages.push(json!({"role": role, "content": blocks})),
        }
    }
    let tools = question
        .tools
        .iter()
        .map(|tool| json!({"name": tool.wire_name, "description": tool.description, "input_schema": tool.parameters}));
    let schema = question.schema.filter(|_| !is_variant).and_then(closed);
    without_empty(json!({
    "model": id,
    "max_tokens": question.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
    "system": question.system,
    "messages": messages,
    "tools": Vec::from_iter(tools),
    "output_config": schema.map(|schema| json!({"format": {"type": "json_schema", "schema": schema}})),
    "temperature": question.temperature,
    }))
}

fn blocks(message: &Message) -> (&'static str, Vec<Json>) {
    let text_block = |text: &str| (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text})).into_iter();
    match message {
        Message::User(text) => ("user", text_block(text).collect()),
        Message::Assistant { native: Some(native), .. } if native["anthropic"].is_array() => {
            ("assistant", items(&native["anthropic"]).cloned().collect())
        }
        Message::Assistant { text, calls, .. } => {
            let call = |call: &Call| {
                let input = serde_json::from_str::<Json>(&call.arguments).unwrap_or_default();
                json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
            };
            ("assistant", text_block(text).chain(calls.iter().map(call)).collect())
        }
        Message::Tool { call_id, text, is_error } => (
            "user",
            vec![json!({"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": is_error})],
        ),
    }
}

fn reply(body: &Json) -> Option<Reply> {
    let content = body["content"].as_array()?;
    let of_type = |wanted: &'static str| content.iter().filter(move |block| block["type"] == wanted);
    let call = |block: &Json| Call {
        id: text_of(&block["id"]),
        name: text_of(&block["name"]),
        arguments: block["input"].to_string(),
    };
    let count = |name: &str| body["usage"][name].as_u64().unwrap_or_default();
    let inputs = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(count);
    Some(Reply {
        text: of_type("text").map(|block| text_of(&block["text"])).collect(),
        calls: of_type("tool_use").map(call).collect(),
        native: of_type("thinking").chain(of_type("redacted_thinking")).next().map(|_| json!({"anthropic": content})),
        ending: match body["stop_reason"].as_str() {
            Some("refusal") => Ending::Refused,
            Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => Ending::Cut,
            _ => Ending::Whole,
        },
        usage: Usage {
            input_tokens: inputs.into_iter().fold(0, u64::saturating_add),
            output_tokens: count("output_tokens"),
        },
    })
}
