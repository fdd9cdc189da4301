//! Chat completions: OpenAI's older API, which Ollama, llama.cpp and most other servers speak.

use flowstate_engine::Usage;
use serde_json::{Value as Json, json};

use super::answer::is_strict;
use super::conversation::{Call, Codec, Ending, Message, Question, Reply, items, text_of, without_empty};

/// A 400 with this word asks for the other name of the limit on tokens. Ollama reads only `max_tokens`, and OpenAI's
/// reasoning models refuse that.
const ASKS_FOR_VARIANT: &str = "max_completion_tokens";

pub(super) const CODEC: Codec = Codec { request, reply, asks_for_variant: ASKS_FOR_VARIANT };

fn request(id: &str, question: &Question, is_variant: bool) -> Json {
    let system =
        Some(&question.system).filter(|text| !text.is_empty()).map(|text| json!({"role": "system", "content": text}));
    let tools = question.tools.iter().map(|tool| {
json!({"type": "function", "function": {"name": tool.wire_name, "description": tool.description, "parameters": tool.parameters}})
});
    // Beside tools, local servers would force every answer into the schema, and so allow no call.
    let format = question.schema.filter(|_| question.tools.is_empty()).map(|schema| {
json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": is_strict(schema)}})
});
    without_empty(json!({
    "model": id,
    "messages": Vec::from_iter(system.into_iter().chain(question.messages.iter().map(message))),
    "tools": Vec::from_iter(tools),
    "response_format": format,
    (if is_variant { ASKS_FOR_VARIANT } else { "max_tokens" }): question.max_tokens,
    "temperature": question.temperature,
    }))
}

fn message(message: &Message) -> Json {
    match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Assistant { native: Some(native), .. } if native["chat"].is_object() => native["chat"].clone(),
        Message::Assistant { text, calls, .. } if calls.is_empty() => json!({"role": "assistant", "content": text}),
        Message::Assistant { text, calls, .. } => {
            let call = |call: &Call| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}});
            json!({"role": "assistant", "content": text, "tool_calls": Vec::from_iter(calls.iter().map(call))})
        }
        Message::Tool { call_id, text, .. } => json!({"role": "tool", "tool_call_id": call_id, "content": text}),
    }
}

fn reply(body: &Json) -> Option<Reply> {
    let choice = &body["choices"][0];
    let message =
        Some(&choice["message"]).filter(|message| message.is_object() && choice["finish_reason"] != "error")?;
    let refusal = text_of(&message["refusal"]);
    let ending = match choice["finish_reason"].as_str() {
        _ if !refusal.is_empty() => Ending::Refused,
        Some("content_filter") => Ending::Refused,
        Some("length" | "model_length") => Ending::Cut,
        _ => Ending::Whole,
    };
    let parts = items(&message["content"]).filter(|part| part["type"] == "text").map(|part| text_of(&part["text"]));
    let calls = Vec::from_iter(items(&message["tool_calls"]).map(|call| {
        let arguments = &call["function"]["arguments"];
        let arguments = if arguments.is_object() { arguments.to_string() } else { text_of(arguments) };
        Call { id: text_of(&call["id"]), name: text_of(&call["function"]["name"]), arguments }
    }));
    let has_reasoning = ["reasoning_content", "reasoning_details"].iter().any(|key| !message[key].is_null())
        || items(&message["tool_calls"]).any(|call| call["extra_content"].is_object());
    let is_sound =
        calls.iter().all(|call| !call.id.is_empty() && serde_json::from_str::<Json>(&call.arguments).is_ok());
    let count = |name: &str| body["usage"][name].as_u64().unwrap_or_default();
    Some(Reply {
        text: parts.chain([text_of(&message["content"]), refusal]).collect(),
        native: (has_reasoning && is_sound).then(|| json!({"chat": message})),
        calls,
        ending,
        usage: Usage { input_tokens: count("prompt_tokens"), output_tokens: count("completion_tokens") },
    })
}
