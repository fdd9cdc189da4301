//! A question and its reply, in the form that all three APIs are translated from and to.

use flowstate_api::Refusal;
use flowstate_cel::{Map, Value, json};
use flowstate_engine::Usage;
use flowstate_engine::catalog::AnswerSchema;
use serde_json::Value as Json;

use super::tools::{Offered, Toolbox, wire_name};
use crate::Attempt;

/// How one API writes a question and reads a reply.
pub(super) struct Codec {
    /// Takes the model's id, and whether to write the variant that some servers ask for.
    pub(super) request: fn(&str, &Question, bool) -> Json,
    /// Gives none for a body that holds no reply.
    pub(super) reply: fn(&Json) -> Option<Reply>,
    /// A 400 with this word asks for that variant.
    pub(super) asks_for_variant: &'static str,
}

pub(super) struct Question<'a> {
    pub(super) system: String,
    pub(super) messages: Vec<Message>,
    pub(super) tools: &'a [Offered],
    pub(super) schema: Option<&'a Json>,
    pub(super) max_tokens: Option<i64>,
    pub(super) temperature: Option<f64>,
}

pub(super) enum Message {
    User(String),
    /// `native` is the message as some API sent it, under that API's name.
    Assistant {
        text: String,
        calls: Vec<Call>,
        native: Option<Json>,
    },
    Tool {
        call_id: String,
        text: String,
        is_error: bool,
    },
}

pub(super) struct Call {
    pub(super) id: String,
    /// As the model knows the tool.
    pub(super) name: String,
    /// JSON as the model wrote it, which may not parse.
    pub(super) arguments: String,
}

#[derive(Default)]
pub(super) struct Reply {
    pub(super) text: String,
    pub(super) calls: Vec<Call>,
    /// Set if it has reasoning that must be sent back as it came.
    pub(super) native: Option<Json>,
    pub(super) ending: Ending,
    pub(super) usage: Usage,
}

#[derive(Default)]
pub(super) enum Ending {
    #[default]
    Whole,
    Cut,
    Refused,
}

impl<'a> Question<'a> {
    pub(super) fn of(
        attempt: &Attempt<'_>,
        schema: Option<&'a AnswerSchema>,
        toolbox: &'a Toolbox,
    ) -> Result<Self, Refusal> {
        let text = |name| attempt.value(name).and_then(Value::as_str);
        let mut instructions = Vec::from_iter(text("system").map(String::from));
        let mut messages = Vec::new();
        match (text("prompt"), attempt.value("messages")) {
            (Some(prompt), None) => messages.push(Message::User(prompt.into())),
            (None, Some(Value::List(written))) => {
                for (index, written) in written.iter().enumerate() {
                    let read = written.as_map().ok_or_else(|| "it must be a map with `role` and `content`".into());
                    let read = read.and_then(|written| message(written, &mut instructions));
                    messages.extend(read.map_err(|fault| fault.at(format_args!("messages[{index}]")))?);
                }
            }
            _ => return Err("give one of `prompt` and `messages`".into()),
        }
        if !messages.iter().any(|message| matches!(message, Message::User(text) if !text.trim().is_empty())) {
            return Err("there is nothing to ask: the prompt, or every message of the user, is empty".into());
        }
        // Not every server enforces a schema, and few show it to the model.
        let schema = schema.map(|schema| &schema.json);
        instructions.extend(
            schema
                .map(|schema| format!("Give your final answer as JSON alone. It must fit this JSON Schema: {schema}")),
        );
        instructions.retain(|text| !text.is_empty());
        Ok(Self {
            system: instructions.join("\n\n"),
            messages,
            tools: &toolbox.offered,
            schema,
            max_tokens: attempt.value("max_tokens").and_then(Value::as_int),
            temperature: attempt.value("temperature").and_then(Value::as_double),
        })
    }
}

/// A system message goes to `instructions`.
fn message(written: &Map, instructions: &mut Vec<String>) -> Result<Option<Message>, Refusal> {
    const KEYS: [&str; 6] = ["role", "content", "tool_calls", "native", "tool_call_id", "is_error"];
    if let Some((key, _)) = written.iter().find(|(key, _)| key.as_str().is_none_or(|key| !KEYS.contains(&key))) {
        return Err(format!("a message has no key {key}; it has {}", KEYS.join(", ")).into());
    }
    let text = text_at(written, "content")?;
    Ok(Some(match text_at(written, "role")?.as_str() {
        "system" => {
            instructions.push(text);
            return Ok(None);
        }
        "user" => Message::User(text),
        "assistant" => Message::Assistant {
            text,
            calls: match written.field("tool_calls") {
                None => Vec::new(),
                Some(Value::List(calls)) => calls.iter().map(call).collect::<Result<_, _>>()?,
                Some(_) => return Err("`tool_calls` must be a list".into()),
            },
            native: json::read(text_at(written, "native")?.as_bytes()).ok(),
        },
        "tool" => Message::Tool {
            call_id: Some(text_at(written, "tool_call_id")?)
                .filter(|id| !id.is_empty())
                .ok_or("it needs a `tool_call_id`")?,
            text,
            is_error: written.field("is_error").and_then(Value::as_bool).unwrap_or_default(),
        },
        _ => return Err("`role` must be system, user, assistant or tool".into()),
    }))
}

fn call(written: &Value) -> Result<Call, Refusal> {
    let written = written.as_map().ok_or("a tool call must be a map with `id`, `name` and `arguments`")?;
    let arguments =
        written.field("arguments").map_or(Some("{}".into()), json::to_text).ok_or("`arguments` must be JSON")?;
    Ok(Call { id: text_at(written, "id")?, name: wire_name(&text_at(written, "name")?), arguments })
}

/// It is empty if it is left out.
pub(super) fn text_at(map: &Map, key: &str) -> Result<String, Refusal> {
    match map.field(key) {
        None | Some(Value::Null) => Ok(String::new()),
        Some(value) => value
            .as_str()
            .map(String::from)
            .ok_or_else(|| format!("`{key}` must be text; use json.encode for a list or a map").into()),
    }
}

/// The text of a member of a reply, or nothing.
pub(super) fn text_of(json: &Json) -> String {
    json.as_str().unwrap_or_default().into()
}

/// The items of a list in a reply, or none.
pub(super) fn items(json: &Json) -> impl Iterator<Item = &Json> + Clone {
    json.as_array().into_iter().flatten()
}

/// Drops the members of a request that are null, or an empty text or list.
pub(super) fn without_empty(mut request: Json) -> Json {
    let is_empty = |member: &Json| member.is_null() || member == "" || member.as_array().is_some_and(Vec::is_empty);
    request.as_object_mut().into_iter().for_each(|members| members.retain(|_, member| !is_empty(member)));
    request
}
