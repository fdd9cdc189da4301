//! A tool's result as a step's outputs: `text`, `content` and `json`.
//!
//! It is read as plain JSON, so a kind of block that we do not know still comes through in `content`.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Value};
use flowstate_engine::OutputsRead;
use serde_json::Value as Json;

pub(super) struct ToolResult {
    pub(super) is_error: bool,
    blocks: Vec<Json>,
    structured: Option<Json>,
}

impl ToolResult {
    /// None if `answer` is no final result: it asks for more input, or starts an MCP task.
    pub(super) fn read(answer: Json) -> Option<Self> {
        let Json::Object(mut answer) = answer else { return None };
        if answer.get("resultType").is_some_and(|kind| kind != "complete") || answer.contains_key("task") {
            return None;
        }
        let blocks = match answer.remove("content") {
            Some(Json::Array(blocks)) => blocks,
            None | Some(Json::Null) => Vec::new(),
            Some(Json::String(text)) => vec![serde_json::json!({"type": "text", "text": text})],
            Some(block) => vec![block],
        };
        let is_error = answer.get("isError").is_some_and(|flag| flag == true || flag == "true");
        Some(Self { is_error, blocks, structured: answer.remove("structuredContent").filter(|json| !json.is_null()) })
    }

    /// What the tool said of its error.
    pub(super) fn reason(&self) -> String {
        let text = Some(self.texts().join("\n")).filter(|text| !text.is_empty());
        text.or(self.structured.as_ref().map(Json::to_string)).unwrap_or("no reason was given".into())
    }

    /// The three outputs. Of a large result, only those that the workflow reads, or else one copy of it.
    pub(super) fn outputs(self, read: Option<&OutputsRead>, scrub: &dyn Fn(&str) -> String) -> Map {
        let texts = self.texts();
        let text = texts.join("\n");
        let is_all_text = self.blocks.iter().all(|block| block["type"] == "text");
        let of_text = || self.json_of_text(&texts);
        let adds_to_text = self.structured.as_ref().is_some_and(|it| !repeats(it, &text) && *it != of_text());
        let parsed = if self.structured.is_none() { of_text() } else { Json::Null };
        let value = |json: Json| json::from_json(&scrubbed(json, scrub), Numbers::AsWritten);
        let forms: [(&str, Value, bool); 3] = [
            ("text", value(text.into()), is_all_text),
            ("content", value(self.blocks.into()), !is_all_text),
            ("json", value(self.structured.unwrap_or(parsed)), adds_to_text),
        ];
        let size: u64 = forms.iter().map(|(_, value, _)| value.measure().bytes).sum();
        let read = read.filter(|read| size > read.keep_all_up_to);
        let is_read = |name: &str| read.is_none_or(|read| read.names.iter().any(|wanted| wanted == name));
        let is_any_read = forms.iter().any(|(name, ..)| is_read(name));
        let kept = forms
            .into_iter()
            .filter(|(name, _, is_in_one_copy)| if is_any_read { is_read(name) } else { *is_in_one_copy });
        kept.map(|(name, value, _)| (name, value)).collect()
    }

    fn texts(&self) -> Vec<Cow<'_, str>> {
        self.blocks.iter().filter_map(text_of).collect()
    }

    /// Many servers send a list as one block for each element, or put a sentence before their JSON.
    fn json_of_text(&self, texts: &[Cow<'_, str>]) -> Json {
        let plain = self.blocks.iter().filter(|block| block["type"] == "text").filter_map(text_of);
        if let Ok(whole) = json::read(Vec::from_iter(plain).join("\n").as_bytes()) {
            return whole;
        }
        let texts = Vec::from_iter(texts.iter().filter(|text| !text.trim().is_empty()));
        let mut parts = Vec::from_iter(texts.iter().filter_map(|text| json::read(text.as_bytes()).ok()));
        if parts.len() < texts.len() {
            parts.retain(|part| part.is_object() || part.is_array());
        }
        if parts.len() > 1 { parts.into() } else { parts.pop().unwrap_or_default() }
    }
}

fn text_of(block: &Json) -> Option<Cow<'_, str>> {
    let resource = &block["resource"];
    match block["type"].as_str()? {
        "text" => block["text"].as_str().map(Cow::from),
        "resource" => resource["text"].as_str().map(Cow::from).or_else(|| text_of_blob(resource).map(Cow::from)),
        _ => None,
    }
}

fn text_of_blob(resource: &Json) -> Option<String> {
    let media_type = resource["mimeType"].as_str()?.split(';').next()?;
    let blob = resource["blob"].as_str().filter(|_| media_type.starts_with("text/") || media_type.ends_with("json"))?;
    String::from_utf8(STANDARD.decode(blob).ok()?).ok()
}

/// Whether `structured` is only `text` again, under one key, as the stock filesystem server sends it.
fn repeats(structured: &Json, text: &str) -> bool {
    structured.as_object().is_some_and(|members| members.len() == 1 && members.values().all(|member| member == text))
}

/// A number that shows a secret becomes text.
fn scrubbed(json: Json, scrub: &dyn Fn(&str) -> String) -> Json {
    match json {
        Json::String(text) => scrub(&text).into(),
        Json::Number(number) => {
            let written = number.to_string();
            Some(scrub(&written)).filter(|text| *text != written).map_or(Json::Number(number), Json::String)
        }
        Json::Array(items) => items.into_iter().map(|item| scrubbed(item, scrub)).collect(),
        Json::Object(entries) => {
            entries.into_iter().map(|(key, entry)| (scrub(&key), scrubbed(entry, scrub))).collect()
        }
        Json::Null | Json::Bool(_) => json,
    }
}
