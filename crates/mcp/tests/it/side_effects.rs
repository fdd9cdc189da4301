//! A failed attempt of an embedder's function says whether the function did its work.

use std::sync::Arc;
use std::time::Duration;

use flowstate_engine::{Identity, Input, SideEffect, TaskRequest};
use flowstate_mcp::{Failure, Function};
use flowstate_tasks::{CancellationToken, Context, EgressPolicy, Tasks};
use serde_json::{Value, json};

#[tokio::test]
async fn each_ending_has_its_side_effect() {
    let body = async |inputs: Value, _| match inputs["ending"].as_str().unwrap() {
        "temporary" => Err(Failure::temporary("busy")),
        "unknown" => Err(Failure::unknown_outcome("no answer")),
        "no object" => Ok(json!(1)),
        "too many" => Ok(json!({"all": vec![0; 4_000_001]})),
        _ => std::future::pending().await,
    };
    let tasks = Tasks::new(EgressPolicy::deny_all()).with(Function::new("stock.reserve", "", body).unwrap());
    let context = Context {
        state: None,
        identity: Identity::local(),
        workflow: "w".into(),
        run_id: "r".into(),
        local: true,
        logs: Arc::new(drop),
    };
    let cases = [
        ("temporary", SideEffect::NotApplied, false),
        ("unknown", SideEffect::Unknown, false),
        ("no object", SideEffect::Applied, false),
        ("too many", SideEffect::Applied, false),
        ("never", SideEffect::Unknown, true),
    ];
    for (ending, side_effect, timed_out) in cases {
        let request = TaskRequest {
            address: "step".into(),
            step: "step".into(),
            is_undo: false,
            in_callee: false,
            task: "stock.reserve".into(),
            plugin: None,
            attempt: 1,
            inputs: [("ending".to_owned(), Input::Value(ending.into()))].into(),
            scope: Default::default(),
            timeout: Duration::from_millis(20),
            handling: Default::default(),
        };
        let error = tasks.attempt(&request, &context, &CancellationToken::new()).await.unwrap_err();
        assert_eq!((error.side_effect, error.timed_out), (side_effect, timed_out), "{ending}");
    }
}
