//! The embedded store and Rust functions as tasks, as an embedder uses them.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flowstate_mcp::{Attempt, EgressPolicy, Failure, Function, Rpc, Store, Tasks, Type, Workflow};
use serde_json::{Value, json};

use crate::client::{Client, flowfile, server};

pub(crate) fn no_tasks() -> Tasks {
    Tasks::new(EgressPolicy::deny_all())
}

pub(crate) async fn open(folder: &Path, tasks: &Tasks) -> Store {
    Store::builder(folder.join("runs.db"), "sample").tasks(tasks.clone()).open().await.unwrap()
}

pub(crate) fn workflow(body: &str, tasks: &Tasks) -> Workflow {
    Workflow::new(flowfile(body), tasks).unwrap()
}

/// The outputs or the error of one durable run.
async fn outcome(function: Function, body: &str) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    let tasks = no_tasks().with(function);
    let run = open(folder.path(), &tasks).await.start(&workflow(body, &tasks), ()).await.unwrap();
    run.outputs().await.map_err(|error| error.to_string())
}

const RETRIED: &str =
    "steps: [{id: a, my.task: {n: 2}, retry: {attempts: 3, interval: 1ms}}]\noutputs: {got: {value: '${steps.a}'}}";

#[tokio::test]
async fn only_a_temporary_failure_is_retried_and_each_attempt_has_the_same_key() {
    type Fails = fn(&'static str) -> Failure;
    let cases: [(Fails, usize, Result<Value, &str>); 3] = [
        (Failure::temporary, 2, Ok(json!({"got": {"half": 0.5, "n": 2}}))),
        (Failure::permanent, 1, Err("busy")),
        (Failure::unknown_outcome, 1, Err("busy")),
    ];
    for (fails, attempts, expected) in cases {
        let keys = Arc::new(Mutex::new(Vec::new()));
        let seen = keys.clone();
        let function = Function::new("my.task", "", move |inputs: Value, attempt: Attempt| {
            seen.lock().unwrap().push(attempt.idempotency_key().unwrap().to_owned());
            async move {
                if attempt.number() == 1 { Err(fails("busy")) } else { Ok(json!({"n": inputs["n"], "half": 0.5})) }
            }
        });
        match (outcome(function.unwrap(), RETRIED).await, expected) {
            (Err(error), Err(words)) => assert!(error.contains("STATUS_FAILED") && error.contains(words), "{error}"),
            (outputs, expected) => assert_eq!(outputs.ok(), expected.ok()),
        }
        let keys = keys.lock().unwrap();
        assert!(keys.len() == attempts && keys.iter().all(|key| *key == keys[0] && key.ends_with("/a")), "{keys:?}");
    }
}

#[tokio::test]
async fn an_attempt_that_was_cut_short_is_made_again_only_if_that_is_safe() {
    let hangs_once = || {
        let body = async |_: Value, attempt: Attempt| match attempt.number() {
            1 => std::future::pending().await,
            number => Ok(json!({"number": number})),
        };
        Function::new("my.task", "", body).unwrap()
    };
    let body = RETRIED.replace("retry:", "timeout: 50ms, retry:");
    assert_eq!(outcome(hangs_once().repeatable(), &body).await, Ok(json!({"got": {"number": 2}})));
    assert!(outcome(hangs_once(), &body).await.unwrap_err().contains("whether it took effect is unknown"));
}

#[tokio::test]
async fn a_function_that_misbehaves_fails_its_step_and_nothing_else() {
    let cases = [
        (Function::new("my.task", "", async |_: Value, _| Ok(7)), "they are not an object"),
        (Function::new("my.task", "", async |_: Vec<u8>, _| Ok(())), "the inputs do not fit"),
        (Function::new("my.task", "", async |_: Value, _| -> Result<(), Failure> { panic!("oops") }), "panicked: oops"),
    ];
    for (function, words) in cases {
        let error = outcome(function.unwrap(), RETRIED).await.unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    for name in ["sleep", "a.b.c", "a.", "1a.b"] {
        assert!(Function::new(name, "", async |_: Value, _| Ok(())).is_err(), "{name}");
    }
}

#[tokio::test]
async fn a_function_is_in_the_catalog_and_its_declarations_are_validated() {
    let function = Function::new("my.task", "Does it.", async |_: Value, attempt: Attempt| {
        Ok(json!({"key": attempt.idempotency_key()}))
    });
    let function = function.unwrap().input("n", Type::Int, "How many.").optional_input("tags", Type::List, "");
    let tasks = no_tasks().with(function.output("key", Type::Any, ""));
    for (step, words) in [("{}", "needs the input `n`"), ("{n: x}", "expected an integer"), ("{n: 1, tag: []}", "tags")]
    {
        let error =
            Workflow::new(flowfile(&format!("steps: [{{id: a, my.task: {step}}}]")), &tasks).unwrap_err().to_string();
        assert!(error.starts_with("workflow.yaml:3:") && error.contains(words), "{error}");
    }

    let folder = tempfile::tempdir().unwrap();
    let mut client = Client::new(server().store(&open(folder.path(), &tasks).await)).await;
    let catalog = client.call("get_catalog", json!({"task": "my.task"})).await.json();
    assert_eq!(catalog["catalog"]["tasks"][0]["inputs"][0]["description"], "How many.");
    assert_eq!(client.run(RETRIED).await.plain()["run"]["runOutputs"], json!({"got": {"key": null}}));
}

#[tokio::test]
async fn a_run_is_executed_only_under_the_name_and_egress_that_accepted_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let first = open(folder.path(), &no_tasks()).await;
    let gate =
        workflow("steps: [{id: g, wait_for_signal: go}]\noutputs: {by: {value: '${steps.g.payload.by}'}}", &no_tasks());
    let id = first.start(&gate, ()).await.unwrap().id().to_owned();
    first.attach(&id).signal("og", ()).await.unwrap_err();
    first.close(Duration::ZERO).await;

    let policy = |text: &str| Tasks::new(EgressPolicy::parse(text.as_bytes()).unwrap());
    let others = [
        ("other", no_tasks()),
        ("sample", Tasks::new(EgressPolicy::public_only(false))),
        ("sample", policy("egress: {allow_ports: [1]}")),
    ];
    for (index, (program, tasks)) in others.into_iter().enumerate() {
        let store = Store::builder(&path, program).tasks(tasks).open().await.unwrap();
        let run = store.attach(&id);
        if index == 0 {
            run.signal("go", json!({"by": "me"})).await.unwrap();
        }
        let error = run.outputs::<Value>().await.unwrap_err();
        assert!(
            error.to_string().contains("nothing is executing this run") && error.to_string().contains("start `sample`"),
            "{error}"
        );
        store.close(Duration::ZERO).await;
    }

    let renamed = Store::builder(&path, "renamed").open().await.unwrap();
    assert_eq!(renamed.adopt_all().await, Ok(1));
    assert_eq!(renamed.attach(&id).outputs().await, Ok(json!({"by": "me"})));
    let list = Rpc::named("List").unwrap();
    assert_eq!(list.plain(list.call(&renamed, json!({})).await.unwrap())["runs"][0]["status"], "STATUS_COMPLETED");
}

#[tokio::test]
async fn the_digest_of_a_program_never_changes() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), &no_tasks()).await;
    store.start(&workflow("steps: [{id: a, value: 1}]", &no_tasks()), ()).await.unwrap();
    let files = std::fs::read_dir(folder.path()).unwrap().filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
    assert!(
        String::from_utf8_lossy(&Vec::from_iter(files.flatten())).contains("program-a8f2eb30c621f9d68a2059068ed499be")
    );
}

#[tokio::test]
async fn a_profile_gives_a_program_secrets_and_policies_beside_its_functions() {
    let folder = tempfile::tempdir().unwrap();
    let config = "[profiles.shop]\nsecrets.file.dir = \".\"\ntask_policy = \"tasks.yaml\"\n";
    for (name, text) in [("shop.toml", config), ("tasks.yaml", "deny: [task == 'log']"), ("key", "a long enough key")] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let functions =
        no_tasks().with(Function::new("my.task", "Counts.", async |_: Value, _: Attempt| Ok(json!({"n": 1}))).unwrap());
    let builder = |profile: &str| {
        let builder = Store::builder(folder.path().join("runs.db"), "sample").tasks(functions.clone());
        builder.profile(folder.path().join("shop.toml"), profile)
    };
    let store = builder("shop").open().await.unwrap();
    let body = "steps:
  - {id: own, my.task: {}}
  - {id: say, log: {message: hi}, continue_on_error: true}
  - {id: get, http: {url: 'https://example.test', bearer: \"${secret('file:key')}\"}, continue_on_error: true}
outputs: {got: {value: '[steps.say.error, steps.get.error]'}}";
    let run = store.start(&workflow(body, &store.tasks().await), ()).await.unwrap();
    let outputs: Value = run.outputs().await.unwrap();
    assert!(outputs["got"][0].as_str().unwrap().contains("refused by"), "{outputs}");
    // The secret was read, and only then was the request denied.
    assert!(outputs["got"][1].as_str().unwrap().contains("denied by egress policy"), "{outputs}");
    assert!(builder("Shop").open().await.err().unwrap().to_string().contains("cannot name a profile"));
}

#[tokio::test]
async fn refusals_say_why() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), &no_tasks()).await;
    let caller = flowfile("inputs: {n: {type: int}}\nsteps: [{id: a, call: lib/nap.yaml}]");
    let napping =
        Workflow::with_callees(&caller, [("lib/nap.yaml", flowfile("steps: [{id: z, sleep: 1h}]"))], &no_tasks())
            .unwrap();
    assert!(Workflow::new(caller, &no_tasks()).unwrap_err().to_string().contains("lib/nap.yaml"));
    assert!(store.start(&napping, [1]).await.unwrap_err().to_string().starts_with("inputs: expected values by name"));
    assert!(store.start(&napping, json!({"n": "one"})).await.unwrap_err().to_string().contains("declared int"));
    assert_eq!(store.attach("nope").cancel().await.unwrap_err().code(), "not_found");

    let run = store.start(&napping, ()).await.unwrap();
    run.cancel().await.unwrap();
    assert!(run.outputs::<Value>().await.unwrap_err().to_string().contains("ended as STATUS_CANCELED"));

    let run = store.start(&napping, ()).await.unwrap();
    let (awaited, ()) = tokio::join!(run.outputs::<Value>(), store.close(Duration::ZERO));
    assert!(awaited.unwrap_err().to_string().contains("closed"));

    std::fs::write(folder.path().join("text"), "no store, and long enough to be read as a header").unwrap();
    assert!(Store::builder(folder.path().join("text"), "sample").open().await.is_err());
}

#[tokio::test]
async fn the_deepest_flowfile_needs_no_stack_of_the_embedders() {
    let folder = tempfile::tempdir().unwrap();
    let body =
        |depth: usize| format!("steps: [{{id: a, value: '${{{}1{}}}'}}]", "-(1 + ".repeat(depth), ")".repeat(depth));
    let deepest = (1..).take_while(|&depth| Workflow::new(flowfile(&body(depth)), &no_tasks()).is_ok()).last().unwrap();
    let run = open(folder.path(), &no_tasks()).await.start(&workflow(&body(deepest), &no_tasks()), ()).await.unwrap();
    assert_eq!(run.outputs().await, Ok(json!({})));
}

#[tokio::test]
async fn a_function_gets_and_gives_numbers_with_all_their_digits() {
    let function = || {
        let body = async |inputs: Value, _| Ok(json!({"twice": inputs["n"].as_i64().map(|n| n * 2), "id": u64::MAX}));
        Function::new("my.task", "", body).unwrap().input("n", Type::Int, "").optional_input("rate", Type::Float, "")
    };
    let calling =
        |inputs| format!("steps: [{{id: a, my.task: {inputs}}}]\noutputs: {{got: {{value: '${{steps.a}}'}}}}");
    assert_eq!(outcome(function(), &calling("{n: 4.0}")).await, Ok(json!({"got": {"twice": 8, "id": u64::MAX}})));
    let error = outcome(function(), &calling("{n: 4, rate: 9007199254740993}")).await.unwrap_err();
    assert!(error.contains("would lose digits"), "{error}");
}
