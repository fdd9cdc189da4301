//! `flow compile`.

use serde_json::json;

use crate::support::{DOUBLE, MISSPELT, Project};

#[test]
fn the_answer_is_the_workflow_message_in_every_format() {
    let project = Project::with(DOUBLE);
    let indented = project.flow(&["compile", "w.yaml"]).exits(0);
    let workflow = indented.json();
    assert_eq!(json!([workflow["name"], workflow["steps"][0]["id"]]), json!(["double", "twice"]));
    assert!(indented.stdout.starts_with("{\n  \""));
    assert_eq!(project.flow(&["compile", "w.yaml", "-o", "json"]), indented);

    let compact = project.pipe(DOUBLE, &["compile", "-", "-o", "jsonl"]).exits(0);
    assert_eq!((compact.stdout.lines().count(), compact.json()), (1, workflow));
}

#[test]
fn faults_go_to_stderr() {
    let project = Project::with(MISSPELT);
    project.flow(&["compile", "w.yaml", "-o", "json"]).refuses(&["w.yaml:5:5: "]);
    project.flow(&["compile", "."]).refuses(&["cannot read ."]);
}
