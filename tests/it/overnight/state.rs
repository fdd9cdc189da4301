//! `state` and `flow state`.

use serde_json::json;

use super::steps;
use crate::support::{Project, flowfile};

fn counter() -> String {
    steps(&[
        "{id: seen, state: {get: count, default: 0}}",
        "{id: keep, state: {set: count, value: '${steps.seen.value + 1}', if_version: '${steps.seen.version}'}}",
        "{id: again, state: {get: count}}",
    ]) + "outputs: {count: {value: '${steps.again.value}'}}"
}

#[test]
fn runs_remember_and_a_local_run_reads_the_store_but_writes_only_to_memory() {
    let project = Project::with(counter());
    let durable = || project.type_in("run w.yaml").outputs()["count"].take();
    assert_eq!(project.run(&[]).outputs()["count"], 1);
    assert!(!project.store().exists());
    assert_eq!([durable(), durable()], [1, 2]);
    assert_eq!([project.run(&[]).outputs()["count"].take(), durable()], [3, 3]);

    assert_eq!(
        project.read("state list"),
        json!([{"workflow": "sample", "profile": "terminal", "key": "count", "version": 3, "value": 3}])
    );
    project.type_in("state set sample count 40").exits(0);
    assert_eq!(durable(), 41);
    project.type_in("state set sample count forty").refuses(&["not JSON"]);
    assert_eq!(project.type_in("state get sample count").exits(0).stdout.trim(), "41");
    project.type_in("state delete sample count").exits(0);
    project.type_in("state get sample count").refuses(&["no key"]);
    assert_eq!((durable(), project.read("state list")[0]["version"].take()), (json!(1), json!(7)));
}

#[test]
fn keys_belong_to_one_tenant_profile_and_workflow() {
    let project = Project::with(counter());
    project.write("other.yaml", counter().replace("name: sample", "name: other"));
    for line in ["run w.yaml", "run other.yaml", "run w.yaml --profile agent", "run w.yaml --as-namespace red"] {
        assert_eq!(project.type_in(line).outputs()["count"], 1, "{line}");
    }
    project.type_in("state get sample count").refuses(&["agent and terminal", "--profile"]);
    let local = project.agent().must("run_local", json!({"source": counter()}));
    assert_eq!(local["run"]["runOutputs"]["count"], 2);
}

#[test]
fn of_writes_that_race_for_one_version_exactly_one_wins() {
    let project = Project::with(flowfile(
        "steps:
  - id: each
    for_each:
      items: ${lists.range(12)}
      max_parallel: 12
      steps:
        - {id: claim, continue_on_error: [VersionConflict], state: {set: owner, value: '${item}', if_version: 0}}
        - {id: note, state: {set: last, value: {at: '${run.started_at}'}}}
  - {id: last, state: {get: last}}
outputs:
  won: {value: '${size(steps.each.results.filter(r, !has(r.claim.error)))}'}
  writes: {value: '${steps.last.version}'}
  same: {value: '${steps.last.value.at == run.started_at}'}",
    ));
    for line in ["run local w.yaml", "run w.yaml"] {
        assert_eq!(project.type_in(line).outputs(), json!({"won": 1, "writes": 12, "same": true}), "{line}");
    }
}

#[test]
fn a_write_is_made_once_wherever_its_process_is_killed() {
    super::kills::kill_at_every_commit(
        || Project::with(counter()),
        |project, id| {
            assert_eq!(project.ended(id)["status"], "STATUS_COMPLETED");
            assert_eq!(project.read("state list")[0]["version"], 1);
        },
        |_, _| {},
    );
}

#[test]
fn a_sensitive_input_is_not_kept() {
    let source = steps(&["{id: a, state: {set: k, value: ['${inputs.pin}']}}"])
        + "inputs: {pin: {type: string, sensitive: true}}";
    Project::with(source).run(&[]).refuses(&["sensitive input"]);
}
