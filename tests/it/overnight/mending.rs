//! A run that failed on its own text is corrected and finished, by an agent and in a terminal.

use serde_json::{Value, json};

use super::{Api, get_step, steps};
use crate::support::{Project, assert_mentions};

const ID: &str = "flowstate-entity-_order";

/// A project that may reach a shop, and a workflow that charges there and then has these steps.
fn shop(charge: &str, rest: &[&str]) -> (Project, Api, String) {
    let api = Api::answering(|_| (201, String::new(), r#"{"id": "ch_1", "cents": 500}"#.into()));
    let url = api.url("/charges");
    let charge =
        format!("{{id: charge, http: {{method: POST, url: '{url}', json: {{cents: 500}}, parse_json: true{charge}}}}}");
    let source = steps(&[&[charge.as_str()], rest].concat());
    let project = Project::with(&source);
    project.type_in(&format!("allow {}", api.host)).exits(0);
    (project, api, source)
}

const TYPO: &str = "{id: receipt, value: steps.charge.json.idd}";

fn run(source: &str) -> Value {
    json!({"source": source, "entityKey": "order", "wait": "30s"})
}

fn mend(source: &str) -> Value {
    json!({"workflowId": ID, "source": source.replace("idd", "id"), "wait": "30s"})
}

#[test]
fn a_typo_after_a_charge_is_mended_in_two_calls_and_the_card_is_charged_once() {
    let outputs = "outputs: {receipt: {value: steps.charge.json.idd}}";
    for (charge, rest, end, step) in [
        ("", &[TYPO][..], "", "/receipt/value"),
        ("", &[], outputs, "/charge/json/id"),
        (", outputs: {id: '${response.json.idd}'}", &[], "", "/charge/id"),
        ("", &[TYPO], "on_failure: hold", "/receipt/value"),
    ] {
        let (project, api, source) = shop(charge, rest);
        let source = source + end;
        let mut agent = project.agent();
        agent.must_not("run", run(&source), &["idd"]);
        let run = &agent.must("resume_run", mend(&source))["run"];
        assert_eq!(run["status"], "STATUS_COMPLETED", "{run}");
        assert_eq!(run["outputs"]["steps"].pointer(step), Some(&json!("ch_1")), "{run}");
        assert_eq!(api.targets(), ["/charges"]);
        assert_eq!(project.type_in(&format!("get {ID} --source")).stdout.trim(), source.replace("idd", "id").trim());
    }
}

#[test]
fn each_refusal_names_the_effects_and_a_dry_run_changes_nothing() {
    let (project, api, source) = shop("", &[TYPO]);
    let mut agent = project.agent();
    agent.must_not("run", run(&source), &["idd"]);
    let repeat = "A new run would repeat the effects of `charge`.";
    agent.must_not("resume_run", json!({"workflowId": ID}), &["corrected Flowfile", repeat]);
    agent.must_not("resume_run", mend(&source.replace("sample", "other")), &["keep the name", repeat]);
    let mut dearer = mend(&source.replace("500", "600"));
    agent.must_not("resume_run", dearer.clone(), &["`charge` had an effect", "`rerun`", repeat]);

    let mut dry = mend(&format!("{source}  - {{id: say, log: {{message: paid}}}}\n"));
    dry["dryRun"] = true.into();
    let plan = json!({"kept": ["charge"], "first": ["say"], "effects": ["charge"]});
    assert_eq!(agent.must("resume_run", dry), json!({"workflowId": ID, "plan": plan}));
    assert_eq!(project.read("list")["runs"].as_array().unwrap().len(), 1);

    dearer["rerun"] = json!(["charge"]);
    agent.must("resume_run", dearer);
    let bodies = Vec::from_iter(api.requests().into_iter().map(|request| request.body));
    assert_eq!(bodies, [r#"{"cents":500}"#, r#"{"cents":600}"#]);
    agent.must_not("resume_run", mend(&source), &["has completed", repeat]);
}

#[test]
fn a_terminal_mends_every_run_of_an_outage_from_a_file_or_a_saved_workflow() {
    let (project, api, source) = shop("", &[TYPO]);
    project.type_in("save w.yaml").exits(0);
    for key in ["order", "second", "third"] {
        project.type_in(&format!("run w.yaml --entity-key {key}")).exits(1);
    }
    project.write("dearer.yaml", source.replace("500", "600")).write("w.yaml", source.replace("idd", "id"));
    let blocked = project.type_in(&format!("resume {ID} --workflow dearer.yaml --dry-run")).exits(1);
    assert_mentions(&blocked.stdout, &["blocked", "`charge` had an effect"]);
    assert_mentions(
        &project.type_in(&format!("resume {ID} --workflow w.yaml")).exits(0).stderr,
        &["still has its old text"],
    );
    project.type_in("save w.yaml").exits(0);
    assert_mentions(&project.type_in("resume --filter true --name sample").exits(0).stderr, &["resumed 2 runs"]);
    assert_eq!(api.requests().len(), 3);
}

#[test]
fn a_corrected_workflow_has_the_rights_of_whoever_submits_it() {
    let (project, _api, source) = shop("", &[TYPO]);
    let private = Api::ok();
    project.type_in(&format!("allow {} --profile terminal", private.host)).exits(0);
    project.type_in("run w.yaml --entity-key order").exits(1);
    let reaching = format!("{source}  - {}\n", get_step("reach", &private.url("/")));
    let answer = project.agent().must("resume_run", mend(&reaching));
    assert_eq!(answer["run"]["pendingPermissions"][0]["profile"], "agent", "{answer}");
    assert_mentions(&answer["needs"].to_string(), &[&private.host]);
    assert!(private.requests().is_empty());
}

#[test]
fn a_grant_for_one_run_lapses() {
    let api = Api::ok();
    let source = steps(&[&get_step("get", &api.url("/a")), "{id: bad, value: dyn(steps.get).idd}"]);
    let project = Project::new();
    let mut agent = project.agent();
    agent.must("run", run(&source));
    project.type_in(&format!("allow --run {ID}")).exits(0);
    project.ended(ID);
    let answer = agent.must("resume_run", mend(&source.replace("/a", "/b")));
    assert_eq!(answer["run"]["pendingPermissions"][0]["name"], api.host.as_str(), "{answer}");
    assert_eq!(api.targets(), ["/a"]);
}

#[test]
fn what_was_sensitive_stays_so_and_nobody_else_can_edit_it_out() {
    let (project, _api, source) = shop("", &[TYPO]);
    let source = source + "inputs: {key: {type: string, sensitive: true}}\n";
    project.write("w.yaml", &source).type_in("run w.yaml --entity-key order --input key=hunter2").exits(1);
    let telling = source.replace(", sensitive: true", "") + "outputs: {key: {value: inputs.key}}\n";
    project.agent().must_not("resume_run", mend(&telling), &["sensitive", "only its starter"]);

    project.write("w.yaml", telling.replace("idd", "id"));
    let resumed = project.type_in(&format!("resume {ID} --workflow w.yaml")).exits(0);
    let shown = format!("{}{}{}", resumed.stdout, resumed.stderr, project.read(&format!("get {ID}")));
    assert!(shown.contains("[redacted: key]") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_run_does_not_move_to_another_profiles_state() {
    let source = steps(&["{id: seen, state: {get: last, default: {}}}", "{id: bad, value: steps.seen.value.idd}"]);
    let project = Project::with(source.replace("value.idd", "value"));
    project.agent().must_not("run", run(&source), &["idd"]);
    project.type_in(&format!("resume {ID} --workflow w.yaml")).refuses(&["`state`", "`agent`"]);
    project.type_in(&format!("resume {ID} --workflow w.yaml --profile agent")).exits(0);
}

#[test]
fn the_debugger_shows_what_a_failed_step_got_back() {
    let (project, _api, source) = shop(", outputs: {id: '${response.json.idd}'}", &[]);
    let mut agent = project.agent();
    agent.must_not("run", run(&(source + "on_failure: hold")), &["idd"]);
    let commands = ["continue", "inspect [response.status_code, response.json.id]"];
    let session = agent.must("debug", json!({"workflowId": ID, "commands": commands})).to_string();
    assert_mentions(&session, &["at the failure of charge", "201", "ch_1"]);
}

#[test]
fn a_run_with_thousands_of_results_is_exported_and_its_test_passes() {
    let api = Api::answering(|request| (200, String::new(), request.target.repeat(100)));
    let get = format!("{{id: get, http: {{url: '{}'}}}}", api.url("/rows/${page}/${item}"));
    let page = format!("{{id: rows, for_each: {{items: '${{lists.range(500)}}', max_parallel: 8, steps: [{get}]}}}}");
    let source =
        steps(&[&format!("{{id: pages, for_each: {{items: '${{lists.range(5)}}', as: page, steps: [{page}]}}}}")]);
    let project = Project::with(&source);
    project.type_in(&format!("allow {}", api.host)).exits(0);
    project.type_in("run w.yaml --entity-key order").exits(0);
    let exported = project.type_in(&format!("test export {ID} --workflow w.yaml")).exits(0).stdout;
    assert!(exported.len() > 2 << 20 && exported.matches("step: get").count() == 2500);
    project.write("w.test.yaml", exported).type_in("test w.test.yaml").exits(0);
}
