//! Which egress policy a local run gets.

use serde_json::json;

use crate::support::{DOUBLE, LOOPBACK_POLICY, Project, Web, as_saved, assert_mentions, code_blocks, fetch};

const ALLOW_LOOPBACK: (&str, &str) = ("FLOWSTATE_ALLOW_LOOPBACK_EGRESS", "true");
const POLICY_VARIABLE: (&str, &str) = ("FLOWSTATE_EGRESS_POLICY", "open.yaml");
const RUN: [&str; 3] = ["run", "local", "w.yaml"];

fn fetching(web: &Web) -> Project {
    let project = Project::with(fetch(&web.url));
    project.write("open.yaml", LOOPBACK_POLICY).write("strict.yaml", "egress:\n  schemes: [http, https]\n");
    project
}

#[test]
fn loopback_is_admitted_by_a_flag_or_either_variable() {
    let web = Web::serving("pong");
    let project = fetching(&web);
    assert_eq!(project.run(&["--egress-policy", "open.yaml"]).outputs(), json!({"body": "pong"}));
    for variable in [ALLOW_LOOPBACK, POLICY_VARIABLE] {
        assert_eq!(project.flow_with(variable, &RUN).outputs(), json!({"body": "pong"}));
    }
    for bytes in as_saved(LOOPBACK_POLICY) {
        assert_eq!(
            project.write("saved.yaml", bytes).run(&["--egress-policy", "saved.yaml"]).outputs(),
            json!({"body": "pong"})
        );
    }
}

#[test]
fn loopback_is_denied_by_default_and_a_flag_wins_over_the_variables() {
    let web = Web::serving("pong");
    let project = fetching(&web);
    project.run(&[]).refuses(&["denied by egress policy", "loopback"]);
    project.flow_with((POLICY_VARIABLE.0, ""), &RUN).refuses(&["denied by egress policy"]);
    project.flow_with((ALLOW_LOOPBACK.0, "1"), &RUN).refuses(&["denied by egress policy", "only \"true\""]);
    for variable in [ALLOW_LOOPBACK, POLICY_VARIABLE] {
        for flags in [&["--no-egress"][..], &["--egress-policy", "strict.yaml"]] {
            project.flow_with(variable, &[&RUN, flags].concat()).refuses(&["denied by egress policy"]);
        }
    }
    assert_eq!(web.connections(), [] as [&str; 0]);
}

#[test]
fn a_bad_policy_refuses_the_run_with_each_fault_and_its_place() {
    let web = Web::serving("pong");
    let project = fetching(&web);
    project.write("bad.yaml", "egress:\n  allow_lopback: true\n  max_redirects: few\n");
    project.run(&["--egress-policy", "bad.yaml"]).refuses(&["bad.yaml:2:3: ", "allow_loopback", "bad.yaml:3:18: "]);
    project
        .write("huge.yaml", "# padding\n".repeat(110_000))
        .run(&["--egress-policy", "huge.yaml"])
        .refuses(&["1 MiB"]);
    assert_mentions(&project.run(&["--egress-policy", "open.yaml", "--no-egress"]).exits(2).stderr, &["--no-egress"]);
}

#[test]
fn every_policy_in_the_manual_loads() {
    let policies: Vec<_> = code_blocks(include_str!("../../docs/egress.md"), "yaml").collect();
    assert!(policies.len() >= 3);
    for policy in policies {
        let project = Project::with(DOUBLE);
        project.write("p.yaml", policy).run(&["--egress-policy", "p.yaml"]).exits(0);
    }
}
