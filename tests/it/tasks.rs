//! `flow tasks`.

use serde_json::{Value, json};

use crate::support::{Project, assert_mentions};

fn answer(arguments: &[&str]) -> String {
    Project::new().flow(&[&["tasks"], arguments].concat()).exits(0).stdout
}

#[test]
fn text_lists_tasks_their_fields_and_functions() {
    let list = answer(&[]);
    assert_eq!(
        list.lines().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>(),
        ["agent", "exec", "http", "llm", "log", "state", "tool"]
    );
    let http = answer(&["http"]);
    assert_mentions(&http, &["Inputs:", "Outputs:", "status_code"]);
    assert_mentions(http.lines().find(|line| line.starts_with("  url ")).unwrap(), &["string", "required"]);
    assert_mentions(&answer(&["--expressions"]), &["inputs", "`now`", "strings:", "lowerAscii", ".sortBy("]);
}

#[test]
fn json_is_the_catalog_or_one_task() {
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let lines = |arguments| answer(arguments).lines().map(parse).collect::<Value>();
    let catalog = parse(&answer(&["-o", "json"]));
    assert_eq!(json!([catalog["tasks"][0]["name"], catalog["nowIdentifier"]]), json!(["agent", "now"]));
    assert_eq!(parse(&answer(&["log", "-o", "json"])), catalog["tasks"][4]);
    assert_eq!(lines(&["-o", "jsonl"]), catalog["tasks"]);
    assert_eq!(lines(&["--expressions", "-o", "jsonl"]), catalog["celFunctions"]);
}

#[test]
fn an_unknown_task_is_refused_with_the_near_name() {
    Project::new().flow(&["tasks", "htp"]).refuses(&["\"htp\"", "did you mean \"http\""]);
}
