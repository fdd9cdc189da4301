//! Stubs of models: the scripted turns of an `agent`, and the outputs that a stub of `llm` may leave out.

use flowstate_cel::{Map, Value, json};
use flowstate_engine::catalog::{AGENT, LLM};
use flowstate_engine::{Catalog, TaskRequest, Usage};

/// If `request` is a turn of an agent, that step's id and the turn's index.
pub(super) fn turn_of(request: &TaskRequest) -> Option<(&str, usize)> {
    let (outer, turn) = request.address.as_str().rsplit_once(&format!("({AGENT})/turn["))?;
    let index = turn.strip_suffix("]/model")?.parse().ok()?;
    let id = request.address.step_ids().nth_back(2).filter(|_| !outer.is_empty() && *request.task == *LLM)?;
    Some((id, index))
}

/// What a stub of `llm` `returned`, with the rest as a real answer would have it.
pub(super) fn completed(returned: &Map, catalog: &Catalog) -> Map {
    let calls: &[Value] = if let Some(Value::List(calls)) = returned.field("tool_calls") { calls } else { &[] };
    let call = |(index, call): (usize, &Value)| {
        let Some(call) = call.as_map() else { return call.clone() };
        let tool = call.field("name").and_then(Value::as_str).and_then(|name| catalog.task(name)?.tool.as_deref());
        let usual = [
            ("id", format!("call_{index}").into()),
            ("arguments", Map::default().into()),
            ("read_only", tool.is_some_and(|tool| tool.is_read_only).into()),
            ("error", "".into()),
        ];
        with_usual(call, usual).into()
    };
    let usual = [
        ("text", returned.field("json").and_then(json::to_text).unwrap_or_default().into()),
        ("json", Value::Null),
        ("stop_reason", if calls.is_empty() { "end" } else { "tool_calls" }.into()),
        ("usage", Usage::default().into()),
        ("native", "".into()),
    ];
    let mut outputs = with_usual(returned, usual);
    outputs.insert("tool_calls", Value::List(calls.iter().enumerate().map(call).collect()));
    outputs
}

fn with_usual(given: &Map, usual: impl IntoIterator<Item = (&'static str, Value)>) -> Map {
    let mut whole = given.clone();
    usual
        .into_iter()
        .filter(|(name, _)| given.field(name).is_none())
        .for_each(|(name, value)| whole.insert(name, value));
    whole
}
