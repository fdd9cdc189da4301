//! What a model's server answers, and the schema that a workflow holds it to.

use flowstate_cel::json::{self, Numbers};
use flowstate_engine::catalog::AnswerSchema;
use flowstate_tasks::llm::{Api, read_reply};
use serde_json::json;

/// The input is a response's body. Its member `schema`, if that is usable, is the answer's schema.
pub fn model_reply(input: &[u8]) {
    let Ok(body) = json::read(input) else { return };
    let schema_of = |schema| AnswerSchema::of_json(&json::from_json(schema, Numbers::AsWritten));
    let any_object = json!({"type": "object"});
    let schema = schema_of(&body["schema"]).or_else(|_| schema_of(&any_object)).expect("the schema is usable");
    for api in [Api::Chat, Api::Responses, Api::Anthropic] {
        let Some((answer, request)) = read_reply(api, &body, &schema) else { continue };
        assert_eq!(request["model"], "model");
        match answer {
            Ok(value) => {
                let written = json::to_json(&value).expect("an answer is JSON");
                schema.fit(&written).expect("an answer that was accepted fits its schema");
            }
            Err(refusal) => assert!(!refusal.0.is_empty(), "a refusal gives no reason"),
        }
    }
}
