//! The model-labelled cases in `tests/cases`. The README there describes the files.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::support::{Project, repository};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Valid {
    name: String,
    source: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Invalid {
    name: String,
    source: String,
    line: Option<u64>,
    code: Option<String>,
    mentions: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    name: String,
    source: String,
    #[serde(default)]
    inputs: Map<String, Value>,
    #[serde(default)]
    signals: BTreeMap<String, Value>,
    expect: Expected,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Expected {
    status: String,
    outputs: Option<Value>,
    logs: Option<Vec<String>>,
    #[serde(default)]
    error_mentions: Vec<String>,
}

/// Tries every case of a file, and then fails with all that `failure_of` found.
fn check_all<Case: DeserializeOwned>(file: &str, failure_of: impl Fn(Case) -> Option<String>) {
    let text = fs::read_to_string(repository("tests/cases").join(file)).unwrap();
    assert!(!text.is_empty(), "{file} has no cases");
    let failures = Vec::from_iter(text.lines().filter_map(|line| failure_of(serde_json::from_str(line).unwrap())));
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn diagnostics(source: &str) -> Vec<Value> {
    let ran = Project::with(source).flow(&["validate", "-o", "json", "w.yaml"]);
    let found = ran.json()["files"][0]["diagnostics"].as_array().unwrap().clone();
    ran.exits(i32::from(!found.is_empty()));
    found
}

#[test]
fn valid_files_have_no_diagnostics() {
    check_all("valid.jsonl", |case: Valid| Some(format!("{}: {}", case.name, diagnostics(&case.source).first()?)));
}

#[test]
fn invalid_files_have_the_labelled_diagnostic() {
    check_all("invalid.jsonl", |case: Invalid| {
        let is_labelled = |found: &Value| {
            let text = ["message", "step", "field"].map(|key| found[key].as_str().unwrap()).join(" ");
            case.line.is_none_or(|line| found["line"] == line)
                && case.code.as_ref().is_none_or(|code| found["code"] == *code)
                && case.mentions.iter().all(|word| text.contains(word))
        };
        let found = diagnostics(&case.source);
        (!found.iter().any(is_labelled)).then(|| format!("{}: got {}", case.name, Value::from(found)))
    });
}

#[test]
fn runs_end_as_labelled() {
    check_all("runs.jsonl", |Run { name, source, inputs, signals, expect }| {
        let project = Project::with(source);
        project.write("inputs.json", Value::from(inputs).to_string());
        let signals = Vec::from_iter(signals.iter().map(|(name, payload)| format!("--signal={name}={payload}")));
        let mut flags = vec!["-o", "json", "--input-file", "inputs.json"];
        flags.extend(signals.iter().map(String::as_str));
        let ran = project.run(&flags);

        let document = if ran.stdout.is_empty() { Value::Null } else { ran.json() };
        let status = document["status"].as_str().map_or("REFUSED", |status| status.trim_start_matches("STATUS_"));
        let error = document["error"]["message"].as_str().unwrap_or(&ran.stderr);
        let holds = status == expect.status
            && ran.code == Some(i32::from(status != "COMPLETED"))
            && expect.outputs.as_ref().is_none_or(|outputs| same_json(outputs, &document["runOutputs"]))
            && expect.logs.as_ref().is_none_or(|logs| has_logs(&ran.stderr, logs))
            && expect.error_mentions.iter().all(|word| error.contains(word));
        (!holds).then(|| format!("{name}: expected {expect:?}, got {ran:?}"))
    });
}

/// Equality in which `2` and `2.0` are one number.
fn same_json(a: &Value, b: &Value) -> bool {
    use flowstate_cel::json::{Numbers, from_json};
    from_json(a, Numbers::AsWritten).equals(&from_json(b, Numbers::AsWritten))
}

/// Whether exactly these messages were logged, in order. A log's fields follow its message after two spaces.
fn has_logs(stderr: &str, messages: &[String]) -> bool {
    let after_level = |line| ["INFO ", "WARN ", "ERROR "].iter().find_map(|level| str::strip_prefix(line, level));
    let logged = Vec::from_iter(stderr.lines().filter_map(after_level));
    let has_message = |(line, message): (&&str, &String)| {
        line.strip_prefix(message.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with("  "))
    };
    logged.len() == messages.len() && logged.iter().zip(messages).all(has_message)
}
