//! Runs that are too long to debug, export or resume.

use super::{SPENDTHRIFT, assert_refused, flow, large_flow, nested};
use crate::support::{LOOPBACK_POLICY, Project, Web};

/// Runs `w.yaml` durably to a failure, and gives its id.
fn failed(project: &Project, source: String, flags: &str) -> String {
    let source = source.replace("]}}]\n", "]}}, {id: last, value: '${1 / 0}'}]\n");
    let ran = large_flow(project.write("w.yaml", source), &format!("run w.yaml -o json{flags}")).exits(1);
    assert_eq!(ran.json()["error"]["address"], "last", "{}", ran.stderr);
    ran.json()["workflowId"].as_str().unwrap().into()
}

fn assert_unreplayable(project: &Project, id: &str, flags: &str, cause: &str) {
    for line in [format!("debug run {id}"), format!("test export {id}"), format!("resume {id}{flags}")] {
        assert_refused(large_flow(project, &line), &["is unchanged", cause, "start a new run"]);
    }
}

#[test]
fn a_run_that_yielded_too_often_is_not_replayed() {
    let project = Project::new();
    let step = format!("{{id: a, continue_on_error: true, value: '${{{SPENDTHRIFT}}}'}}");
    // Each of these steps yields. In a callee they leave no results, which keeps the snapshots small.
    project.write("c.yaml", nested(&[20], &step));
    let calling = |times| failed(&project, nested(&[times], "{id: c, call: c.yaml}"), "");
    flow(&project, &format!("test export {}", calling(99))).exits(0);
    assert_unreplayable(&project, &calling(101), "", "more than a replay may");
}

#[test]
fn a_journal_that_is_too_large_is_not_replayed() {
    let project = Project::new();
    // A result of 128 KiB or more would be stored outside the journal.
    let web = Web::serving("x".repeat(130_000).leak());
    let step = format!("{{id: a, http: {{url: '{}'}}}}", web.url);
    let flags = " --egress-policy egress.yaml";
    let id = failed(project.write("egress.yaml", LOOPBACK_POLICY), nested(&[2_100], &step), flags);
    assert_unreplayable(&project, &id, flags, "over the limit of 268435456 bytes");
}

#[test]
fn an_export_keeps_no_large_input() {
    let text = format!("vars: {{text: {}}}\nsteps:", "x".repeat(500_000));
    let source =
        nested(&[1_000], "{id: a, log: {message: a, fields: {i: '${vars.text}${i0}'}}, continue_on_error: true}");
    let project = Project::new();
    let id = failed(&project, source.replacen("steps:", &text, 1), "");
    assert!(flow(&project, &format!("test export {id}")).exits(0).stdout.contains("division by zero"));
}
