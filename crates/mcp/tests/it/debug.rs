//! `flowstate_debug`.

use std::collections::BTreeSet;
use std::time::Duration;

use flowstate_mcp::{MAX_RESULT_BYTES, MIN_RESULT_BYTES};
use serde_json::{Value, json};

use crate::client::{Client, flowfile, server};

const TOTAL: &str = "
inputs: {each: {type: int, default: 3}}
steps: [{id: total, value: '${inputs.each * 4}'}]
outputs: {total: {value: '${steps.total.value}'}}";

const CASES: &str = "
tests:
  - {name: right, expect: {outputs: {total: 12}}}
  - {name: wrong, expect: {outputs: {total: 13}}}
  - {name: unbound, inputs: {each: many}, expect: {failed: true}}
  - {name: twin, expect: {failed: false}}
  - {name: twin, expect: {failed: false}}
  - {name: sixth, expect: {failed: false}}";

/// Good arguments, with `changes` made to them.
fn arguments(changes: Value) -> Value {
    let mut arguments = json!({"workflow": flowfile(TOTAL), "tests": CASES, "case": "right", "commands": ["c"]});
    arguments.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    arguments
}

fn transcript(answer: &Value) -> String {
    answer["session"].as_array().into_iter().flatten().map(|fragment| fragment["text"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_session_comes_back_with_its_script_and_the_report_of_a_test() {
    let mut client = Client::new(server()).await;
    let tests = "tests: [{name: only, expect: {outputs: {total: 12}}}]";
    let result =
        client.call("debug", json!({"workflow": flowfile(TOTAL), "tests": tests, "commands": ["p inputs", "c"]})).await;
    assert!(!result.is_error() && *result.plain() == result.json(), "{result:?}");
    let mut answer = result.json();
    let mut tested = client.call("test", json!({"workflow": flowfile(TOTAL), "tests": tests})).await.json();
    assert!(
        answer["report"]["cases"][0]["duration"].take().is_string()
            && tested["cases"][0]["duration"].take().is_string()
    );
    let session = json!([
        {"text": "break at total (value)\n", "tone": "break"},
        {"text": "debug> p inputs\n", "tone": "prompt"},
        {"text": "{\"each\":3}\n", "tone": "info"},
        {"text": "debug> c\n", "tone": "prompt"},
        {"text": "  total -> value: 12\n", "tone": "info"},
        {"text": "the run completed\n", "tone": "info"},
    ]);
    assert_eq!(answer, json!({"session": session, "script": ["inspect inputs", "continue"], "report": tested}));
}

#[tokio::test]
async fn a_case_that_does_not_pass_is_an_error_with_its_answer() {
    let mut client = Client::new(server()).await;
    for (case, commands, shown) in
        [("wrong", ["c", "p steps.total"], "{\"value\":12}"), ("right", ["quit", "c"], "unread")]
    {
        let result = client.call("debug", arguments(json!({"case": case, "commands": commands}))).await;
        assert!(result.is_error() && transcript(&result.json()).contains(shown), "{result:?}");
        assert_eq!(result.json()["report"]["cases"][0]["passed"], false);
    }
}

#[tokio::test]
async fn where_no_run_begins_there_is_only_a_report() {
    let table = [
        (json!({"tests": "tests: [{nam: x}]"}), true, "/report/refused"),
        (json!({"workflow": "steps: 3"}), true, "/report/cases/0/error"),
        (json!({"case": "unbound"}), false, "/report/cases/0/name"),
    ];
    let mut client = Client::new(server()).await;
    for (changes, is_error, said) in table {
        let result = client.call("debug", arguments(changes)).await;
        let answer = result.json();
        assert_eq!(
            (result.is_error(), &answer["session"], &answer["script"]),
            (is_error, &Value::Null, &Value::Null),
            "{answer}"
        );
        assert_ne!(answer.pointer(said).unwrap(), "", "{answer}");
    }
}

#[tokio::test]
async fn bad_arguments_are_refused_in_plain_text() {
    let table = [
        (json!({"command": ["c"]}), "did you mean \"commands\"?"),
        (json!({"workflow": " "}), "`source` is blank"),
        (json!({"tests": "\n"}), "`tests` is blank"),
        (json!({"commands": []}), "`commands` is empty"),
        (json!({"commands": vec!["s"; 101]}), "over the limit of 100"),
        (json!({"commands": vec!["#".repeat(1024); 65]}), "over the limit of 65536"),
        (json!({"commands": ["s", "s\ns"]}), "`commands[1]` has a line break"),
        (json!({"commands": ["s\r"]}), "`commands[0]` has a line break"),
        (json!({"case": ""}), r#"name one in `case`: "right", "wrong", "unbound", "twin", "twin", and 1 more"#),
        (json!({"case": "righ"}), r#"choose from "right", "#),
        (json!({"case": "twin"}), "2 cases have the name"),
    ];
    let mut client = Client::new(server()).await;
    for (changes, reason) in table {
        let result = client.call("debug", arguments(changes)).await;
        assert!(result.refusal().contains(reason), "{}", result.text());
    }
}

#[tokio::test]
async fn callees_come_from_files() {
    let changes = json!({
        "workflow": flowfile("steps: [{id: inner, call: total.yaml}]"),
        "files": {"total.yaml": flowfile(TOTAL)},
        "commands": ["step"],
    });
    let answer = Client::new(server()).await.call("debug", arguments(changes)).await.json();
    assert!(transcript(&answer).contains("break at total (value), address inner(sample)/total\n"), "{answer}");
}

#[tokio::test]
async fn a_session_that_runs_out_of_time_has_no_verdict() {
    let heavy = "{id: spin, value: '${size(lists.range(9000).map(n, n * n))}'}";
    let nest = |id, body: &str| {
        format!("{{id: {id}, for_each: {{items: '${{lists.range(999)}}', as: {id}_n, steps: [{body}]}}}}")
    };
    let workflow = flowfile(&format!("steps: [{}]", nest("outer", &nest("inner", heavy))));
    let changes = json!({"workflow": workflow, "tests": "tests: [{name: right, expect: {failed: true}}]"});
    let result =
        Client::new(server().test_timeout(Duration::from_millis(50))).await.call("debug", arguments(changes)).await;
    assert!(result.refusal().starts_with("no verdict"), "{}", result.text());
}

#[tokio::test]
async fn an_answer_of_any_size_fits_parses_and_says_what_it_lost() {
    let mut shapes = BTreeSet::new();
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let bound = (MAX_RESULT_BYTES >> random.u32(..9)).max(MIN_RESULT_BYTES);
        let mut size = |most: usize| random.usize(..=most) >> random.u32(..10);
        let letter = ["a", "\"", "\\", "é", "😀", "\u{1}"][seed as usize % 6];
        let rounds = size(300);
        let text = letter.repeat(size(3000));
        let name = letter.repeat(size(200)) + "!";
        let claims = vec![json!({"that": "inputs.text == '?'", "because": letter.repeat(size(3000))}); size(60)];
        let commands = [vec![format!("p '{}'", "x".repeat(size(600))); size(99)], vec!["c".to_owned()]].concat();
        let workflow = "
inputs: {text: {type: string}, rounds: {type: int}}
steps: [{id: each, for_each: {items: '${lists.range(inputs.rounds)}', steps: [{id: say, value: '${inputs.text}'}]}}]";
        let case = json!({"name": name, "inputs": {"text": text, "rounds": rounds}, "expect": {"check": claims}});
        let arguments = json!({"workflow": flowfile(workflow), "tests": json!({"tests": [case]}).to_string(), "commands": commands});

        let result = Client::new(server().max_result_bytes(bound)).await.call("debug", arguments).await;
        assert!(result.size() <= bound, "seed {seed}: {} bytes, over {bound}", result.size());
        let answer = result.json();
        assert_eq!(answer["report"]["cases"][0]["passed"], claims.is_empty(), "seed {seed}: {answer}");
        assert_eq!(result.is_error(), !claims.is_empty(), "seed {seed}");
        let note = answer["note"].as_str().unwrap_or_default();
        assert_eq!(answer["script"].is_null(), note.contains("`script`"), "seed {seed}: {note}");
        assert_eq!(answer["session"].is_null(), note.contains("; `session`"), "seed {seed}: {note}");
        let is_whole = answer["report"]["cases"][0]["failures"].as_array().map_or(0, Vec::len) == claims.len();
        assert!(is_whole || note.contains("`report`"), "seed {seed}: {note}");
        shapes.insert(
            ["`report`", "; `session`", "last quarter", "`script`", "middle"]
                .iter()
                .position(|loss| note.contains(loss)),
        );
    }
    assert_eq!(shapes.len(), 6, "some rung was never the last: {shapes:?}");
}
