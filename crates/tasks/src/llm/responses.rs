//! OpenAI's Responses API. Nothing is stored on its side, so each request has the whole conversation.

use flowstate_engine::Usage;
use serde_json::{Value as Json, json};

use super::answer::is_strict;
use super::conversation::{Call, Codec, Ending, Message, Question, Reply, items, text_of, without_empty};

/// A 400 with this word says that the model has no reasoning to include.
const ASKS_FOR_VARIANT: &str = "encrypted";

pub(super) const CODEC: Codec = Codec { request, reply, asks_for_variant: ASKS_FOR_VARIANT };

fn request(id: &str, question: &Question, is_variant: bool) -> Json {
    let tools = question.tools.iter().map(|tool| {
json!({"type": "function", "name": tool.wire_name, "description": tool.description, "parameters": tool.parameters, "strict": false})
});
    let format = question.schema.filter(|schema| schema["type"] == "object").map(|schema| {
json!({"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": is_strict(schema)}})
});
    without_empty(json!({
    "model": id,
    "instructions": question.system,
    "input": Vec::from_iter(question.messages.iter().flat_map(input)),
    "tools": Vec::from_iter(tools),
    "text": format,
    "max_output_tokens": question.max_tokens,
    "temperature": question.temperature,
    "store": false,
    "include": (!question.tools.is_empty() && !is_variant).then_some(["reasoning.encrypted_content"]),
    }))
}

fn input(message: &Message) -> Vec<Json> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::Assistant { native: Some(native), .. } if native["responses"].is_array() => {
            items(&native["responses"]).cloned().collect()
        }
        Message::Assistant { text, calls, .. } => {
            let call = |call: &Call| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments});
            (!text.is_empty())
                .then(|| json!({"role": "assistant", "content": text}))
                .into_iter()
                .chain(calls.iter().map(call))
                .collect()
        }
        Message::Tool { call_id, text, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": text})]
        }
    }
}

fn reply(body: &Json) -> Option<Reply> {
    let output = body["output"].as_array()?;
    let of_type = |wanted: &'static str| output.iter().filter(move |item| item["type"] == wanted);
    let parts = of_type("message").flat_map(|message| items(&message["content"]));
    let ending = match (body["status"].as_str().unwrap_or("completed"), body["incomplete_details"]["reason"].as_str()) {
        _ if parts.clone().any(|part| part["type"] == "refusal") => Ending::Refused,
        ("incomplete", Some("content_filter")) => Ending::Refused,
        ("incomplete", _) => Ending::Cut,
        ("completed", _) => Ending::Whole,
        _ => return None,
    };
    let call = |item: &Json| Call {
        id: text_of(&item["call_id"]),
        name: text_of(&item["name"]),
        arguments: text_of(&item["arguments"]),
    };
    let count = |name: &str| body["usage"][name].as_u64().unwrap_or_default();
    Some(Reply {
        text: parts.flat_map(|part| [text_of(&part["text"]), text_of(&part["refusal"])]).collect(),
        calls: of_type("function_call").map(call).collect(),
        native: of_type("reasoning")
            .any(|item| item["encrypted_content"].is_string())
            .then(|| json!({"responses": output})),
        ending,
        usage: Usage { input_tokens: count("input_tokens"), output_tokens: count("output_tokens") },
    })
}
