//! `flow validate`.

use serde_json::{Value, json};

use crate::support::{DOUBLE, LOOPBACK_POLICY, MISSPELT, Project, as_saved, assert_mentions};

#[test]
fn text_through_a_pipe_is_one_line_for_each_file_or_fault() {
    let project = Project::with(DOUBLE);
    project.write("bad.yaml", MISSPELT);
    assert_eq!(project.flow(&["validate", "w.yaml"]).exits(0).stdout, "w.yaml: ok\n");
    let ran = project.flow(&["validate", "bad.yaml", "w.yaml"]).exits(1);
    let [fault, clean] = ran.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{ran:?}") };
    assert!(fault.starts_with("bad.yaml:5:5: ") && fault.contains("logg"), "{fault}");
    assert_eq!((clean, ran.stderr.as_str()), ("w.yaml: ok", ""));
}

#[test]
fn json_has_positions_and_edits_and_jsonl_has_a_line_for_each_file() {
    let project = Project::with(DOUBLE);
    project.write("bad.yaml", MISSPELT);
    let report = project.flow(&["validate", "-o", "json", "."]).exits(1).json();
    let fault = &report["files"][0]["diagnostics"][0];
    assert_eq!(json!([fault["line"], fault["column"], fault["code"], fault["step"]]), json!([5, 5, "general", "say"]));
    assert_eq!(fault["edits"][0]["changes"][0]["newText"], "log");
    assert_eq!(report["files"][1]["diagnostics"], json!([]));

    let lines = project.flow(&["validate", "-o", "jsonl", "."]).exits(1).stdout;
    assert_eq!(
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect::<Value>(),
        report["files"]
    );
}

#[test]
fn a_dash_reads_stdin_and_stands_alone() {
    let project = Project::with(DOUBLE);
    assert_eq!(project.pipe(DOUBLE, &["validate", "-"]).exits(0).stdout, "-: ok\n");
    assert!(project.pipe(MISSPELT, &["validate", "-"]).exits(1).stdout.starts_with("-:5:5: "));
    project.flow(&["validate", "-", "w.yaml"]).refuses(&["stdin", "other paths"]);
}

#[test]
fn a_walk_checks_flowfiles_even_broken_ones_and_passes_over_other_yaml() {
    let project = Project::new();
    project
        .write("d/a.yml", DOUBLE)
        .write("d/b/workflow.yaml", "nmae: only this\n")
        .write("d/c-no-edition.yaml", DOUBLE.replace("edition: v2026.3\n", ""))
        .write("d/d-bad-syntax.yaml", "edition: v2026.3\nsteps: [\n")
        .write("d/e-utf16.YAML", &as_saved(DOUBLE)[1])
        .write("d/egress.yaml", LOOPBACK_POLICY)
        .write("d/a.test.yaml", "edition: v2026.3\ntests: []\n")
        .write("d/lock.yaml", "packages:\n".to_owned() + &"  - some-package\n".repeat(100_000))
        .write("d/template.yaml", "kind: {{ .Values.kind }\n")
        .write("d/notes.txt", MISSPELT)
        .write("d/.github/ci.yaml", MISSPELT)
        .write("d/node_modules/x/workflow.yaml", MISSPELT);
    let ran = project.flow(&["validate", "d", "-o", "json"]).exits(1);
    let verdict =
        |file: &Value| json!([file["file"].as_str().unwrap().replace('\\', "/"), file["diagnostics"] == json!([])]);
    assert_eq!(
        ran.json()["files"].as_array().unwrap().iter().map(verdict).collect::<Value>(),
        json!([
            ["d/a.test.yaml", false],
            ["d/a.yml", true],
            ["d/b/workflow.yaml", false],
            ["d/c-no-edition.yaml", false],
            ["d/d-bad-syntax.yaml", false],
            ["d/e-utf16.YAML", true],
        ])
    );
    assert_mentions(&ran.stderr, &["passed over 3 YAML files"]);
    assert_mentions(&project.flow(&["validate", "d", "-v"]).stderr, &["egress.yaml", "lock.yaml", "template.yaml"]);
}

#[test]
fn a_file_that_is_named_is_checked_whatever_it_holds() {
    let ran = Project::with(LOOPBACK_POLICY).flow(&["validate", "w.yaml"]).exits(1);
    assert_mentions(&ran.stdout, &["w.yaml", "edition"]);
}

#[test]
fn what_cannot_be_checked_is_refused_with_no_report() {
    let project = Project::with(DOUBLE);
    let huge = format!("{DOUBLE}{}", "# padding\n".repeat(110_000));
    project.write("policies/egress.yaml", LOOPBACK_POLICY).write("huge.yaml", &huge);
    project.flow(&["validate", "-o", "json", "w.yaml", "gone.yaml"]).refuses(&["gone.yaml", "no such file"]);
    project.flow(&["validate", "-o", "json", "policies"]).refuses(&["no Flowfile", "egress.yaml"]);
    project.flow(&["validate", "huge.yaml"]).refuses(&["huge.yaml", "1 MiB"]);
    project.flow(&["validate", "w.test.yaml"]).refuses(&["w.test.yaml", "no such file"]);
    project.pipe(&huge, &["validate", "-"]).refuses(&["1 MiB"]);
}

#[test]
fn a_file_saved_on_windows_has_the_same_faults_at_the_same_places() {
    let clean = Project::with(MISSPELT).flow(&["validate", "w.yaml", "-o", "json"]).exits(1);
    for bytes in as_saved(MISSPELT) {
        assert_eq!(Project::with(bytes).flow(&["validate", "w.yaml", "-o", "json"]), clean);
    }
}

#[test]
fn every_example_is_valid() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/mcp/workflows");
    assert_mentions(
        &Project::new().flow(&["validate", examples]).exits(0).stdout,
        &["hello-world", "line-price.yaml: ok"],
    );
}
