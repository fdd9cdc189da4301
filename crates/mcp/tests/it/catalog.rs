//! The ladder of `flowstate_get_catalog`.

use flowstate_api::{json as protojson, pb};
use flowstate_engine::{Catalog, Field, FieldType, TaskSchema};
use flowstate_mcp::{MAX_RESULT_BYTES, MIN_RESULT_BYTES};
use flowstate_service::Service;
use serde_json::{Value, json};

use crate::client::{Client, ToolResult, server};

fn task(name: String, inputs: usize) -> TaskSchema {
    let mut task = TaskSchema::unchecked(name);
    let input = |index| {
        let mut input = Field::new(format!("input_{index}"), FieldType::String);
        (input.description, input.required) = ("It says what to do. ".repeat(12), index + 1 == inputs);
        input
    };
    (task.summary, task.inputs) = ("It does a thing. ".repeat(30), Some((0..inputs).map(input).collect()));
    task
}

async fn ask(catalog: &Catalog, limit: usize, arguments: Value) -> (ToolResult, pb::TaskCatalog) {
    let mut client = Client::new(server().service(Service::new(catalog.clone())).max_result_bytes(limit)).await;
    let result = client.call("get_catalog", arguments).await;
    assert!(!result.is_error() && result.size() <= limit, "{} of {limit} bytes: {}", result.size(), result.text());
    let response: pb::GetCatalogResponse = protojson::from_json(&result.json()).unwrap();
    (result, response.catalog.into_option().unwrap())
}

#[tokio::test]
async fn five_hundred_tools_fit_any_bound_and_one_can_be_asked_for() {
    let of = |count| (0..count).fold(Catalog::builtin(), |all, index| all.with(task(format!("crm.tool_{index}"), 6)));
    let catalog = of(500);
    for (count, limit, has_summaries, is_complete) in [
        (100, MAX_RESULT_BYTES, true, true),
        (500, MAX_RESULT_BYTES, false, true),
        (500, 32 << 10, false, true),
        (500, MIN_RESULT_BYTES, false, false),
    ] {
        let (result, listed) = ask(&of(count), limit, json!({})).await;
        assert!(result.size() <= 64 << 10);
        let note = result.announcement();
        assert!(note.contains("the descriptions of fields") && note.contains("with `task`"), "{note}");
        assert_eq!(note.contains("inputs and outputs"), listed.tasks[0].inputs.is_empty(), "{note}");
        assert_eq!(listed.tasks.iter().all(|task| !task.summary.is_empty()), has_summaries, "{note}");
        assert_eq!(listed.tasks.len() == count + 7, is_complete, "{note}");
        assert_eq!(note.contains(&format!("Only {} of 507 tasks", listed.tasks.len())), !is_complete, "{note}");
        assert!(listed.tasks.iter().any(|task| task.name == "http") && result.0.get("structuredContent").is_none());

        let (_, one) = ask(&catalog, limit, json!({"task": "crm.tool_499"})).await;
        assert_eq!((one.tasks.len(), one.tasks[0].inputs.len()), (1, 6));
    }
}

#[tokio::test]
async fn a_catalog_that_fits_is_whole() {
    let (result, listed) = ask(&Catalog::builtin(), MAX_RESULT_BYTES, json!({})).await;
    assert_eq!((result.announcement(), listed), ("", Catalog::builtin().describe()));
    assert_eq!(result.plain(), &result.json());
}

#[tokio::test]
async fn one_vast_task_keeps_the_inputs_that_are_required() {
    let catalog = Catalog::builtin().with(task("crm.vast".into(), 2000));
    let (result, listed) = ask(&catalog, MIN_RESULT_BYTES, json!({"task": "crm.vast"})).await;
    assert_eq!(listed.tasks[0].inputs[0].name, "input_1999");
    assert!(result.announcement().contains("some inputs and outputs"));
}
