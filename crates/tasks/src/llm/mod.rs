//! The `llm` task: asks a model that a person has named, and holds its answer to a schema.

mod answer;
mod anthropic;
mod chat;
mod conversation;
mod model;
mod responses;
mod tools;

use flowstate_api::Refusal;
use flowstate_cel::{Map, Value};
use flowstate_engine::catalog::{AnswerSchema, LLM};
use flowstate_engine::{ErrorKind, TaskError, TaskRequest, TaskSchema, Usage};
use serde_json::Value as Json;

use self::conversation::{Ending, Message, Question, Reply};
pub use self::model::{Api, Model, ModelSettings};
use self::tools::Toolbox;
use crate::task::{builtin_schema, invalid_input};
use crate::{Attempt, Progress, Task};

/// How often one attempt asks, if the answers do not fit the schema.
const MAX_ASKS: usize = 3;
/// How much of an answer a failure quotes.
const MAX_QUOTED_CHARS: usize = 1000;

pub(crate) struct Llm;

impl Task for Llm {
    fn schema(&self) -> TaskSchema {
        builtin_schema(LLM)
    }

    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        true
    }

    fn is_read_only(&self, _: &TaskRequest) -> bool {
        true
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        attempt.set_progress(Progress::NotApplied);
        let model = attempt.tasks.model(attempt.value("model").and_then(Value::as_str).unwrap_or_default())?;
        let schema = schema_of(attempt)?;
        let toolbox = Toolbox::of(attempt).await?;
        let mut question = Question::of(attempt, schema.as_ref(), &toolbox).map_err(|why| invalid_input(why.0))?;
        let mut asks = 0;
        loop {
            asks += 1;
            let reply = model.ask(&question, attempt, asks > 1).await?;
            let usage = attempt.count(reply.usage);
            let schema = schema.as_ref().filter(|_| reply.calls.is_empty());
            let fault = match (&reply.ending, schema.map(|schema| answer::read(&reply.text, schema)).transpose()) {
                (Ending::Cut, _) => {
                    let cause = format!(
                        "the answer was cut short at {} tokens; raise `max_tokens`, or ask for less",
                        reply.usage.output_tokens
                    );
                    return Err(TaskError::new(ErrorKind::LimitExceeded, cause));
                }
                (Ending::Refused, _) => return Err(invalid_output("the model refused to answer", &reply)),
                (Ending::Whole, Ok(json)) => return Ok(outputs(reply, json, usage, &toolbox, question.messages.len())),
                (Ending::Whole, Err(fault)) => fault,
            };
            if asks == MAX_ASKS {
                return Err(invalid_output(&format!("none of {MAX_ASKS} answers fitted the schema: {fault}"), &reply));
            }
            let correction =
                format!("That answer cannot be used: {fault}. Answer again, with only the corrected JSON.");
            question.messages.extend([
                Message::Assistant { text: reply.text, calls: Vec::new(), native: None },
                Message::User(correction),
            ]);
        }
    }
}

/// For fuzzing: reads `body` as a reply of `api`, and gives the answer in it. Also gives the request that would send the
/// reply back to `api`.
#[doc(hidden)]
pub fn read_reply(api: Api, body: &Json, schema: &AnswerSchema) -> Option<(Result<Value, Refusal>, Json)> {
    let Reply { text, calls, native, .. } = (api.codec().reply)(body)?;
    let answer = answer::read(&text, schema);
    let question = Question {
        system: String::new(),
        messages: vec![Message::Assistant { text, calls, native }],
        tools: &[],
        schema: Some(&schema.json),
        max_tokens: None,
        temperature: None,
    };
    Some((answer, (api.codec().request)("model", &question, false)))
}

/// An empty `schema` or `record` is none.
fn schema_of(attempt: &Attempt<'_>) -> Result<Option<AnswerSchema>, TaskError> {
    let schema = match (attempt.value("record"), attempt.value("schema")) {
        (Some(Value::Bytes(record)), _) if !record.is_empty() => AnswerSchema::of_record(record),
        (_, None | Some(Value::Null)) => return Ok(None),
        (_, Some(Value::Map(schema))) if schema.is_empty() => return Ok(None),
        (_, Some(schema)) => AnswerSchema::of_json(schema),
    };
    schema.map(Some).map_err(|fault| invalid_input(format!("schema cannot be used: {fault}")))
}

fn invalid_output(cause: &str, reply: &Reply) -> TaskError {
    let quoted = String::from_iter(reply.text.chars().take(MAX_QUOTED_CHARS));
    let more = if quoted.len() < reply.text.len() { "..." } else { "" };
    TaskError::new("InvalidOutput".into(), format!("{cause}; it said {quoted:?}{more}"))
}

/// `position` is the answer's place in its conversation.
fn outputs(reply: Reply, json: Option<Value>, usage: Usage, toolbox: &Toolbox, position: usize) -> Map {
    let calls =
        reply.calls.iter().enumerate().map(|(index, call)| toolbox.judge(call, || format!("call_{position}_{index}")));
    Map::from_iter([
        ("tool_calls", Value::List(calls.collect())),
        ("stop_reason", if reply.calls.is_empty() { "end" } else { "tool_calls" }.into()),
        (
            "native",
            reply
                .native
                .filter(|_| !reply.calls.is_empty())
                .map(|native| native.to_string())
                .unwrap_or_default()
                .into(),
        ),
        ("text", reply.text.into()),
        ("json", json.unwrap_or(Value::Null)),
        ("usage", usage.into()),
    ])
}
