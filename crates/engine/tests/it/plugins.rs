//! What a workflow records of its plugins, and what a run makes of that.

use flowstate_api::pb;
use flowstate_engine::{Catalog, Constraint, Event, Field, FieldType, Input, Plan, SecretRef, Status, TaskSchema};
use flowstate_flowfile::{Files, compile};
use serde_json::json;

use crate::harness::{Sim, file, plain};

fn catalog(version: &str, build: &str) -> Catalog {
    let mut inputs = [("when", FieldType::Bool), ("key", FieldType::String), ("note", FieldType::Any)]
        .map(|(name, ty)| Field::new(name, ty));
    inputs[0].deferred = true;
    inputs[1].takes_secret = true;
    inputs[2].constraints = vec![Constraint::new("not seven", |value| value.as_int() != Some(7))];
    let task = TaskSchema { inputs: Some(inputs.into()), needs_scope: true, ..TaskSchema::unchecked("till.sell") };
    let name = "till".into();
    let version = version.into();
    let distribution_digest = build.into();
    let plugin = pb::PluginDescription { name, version, distribution_digest, ..Default::default() };
    Catalog::builtin().with(task).with_plugins(pb::PluginCatalog { plugins: vec![plugin], ..Default::default() })
}

const SELL: &str = "
plugins: {till: v1.2.0}
vars: {shop: north}
steps:
  - {id: first, value: 1}
  - id: each
    for_each:
      items: [pear]
      steps:
        - {id: sell, continue_on_error: true, till.sell: {when: '${1 < 2}'}}
";

/// A run of [`SELL`], as a callee, in a process that has no plugins.
fn stored_run() -> Sim {
    let files = Files::from_iter([("sell.yaml".to_owned(), file("sell", SELL).into_bytes())]);
    let main = file("main", "steps: [{id: sub, call: sell.yaml}]");
    let catalog = catalog("1.2.3", "first");
    let mut workflow = compile("main.yaml", main.as_bytes(), &catalog, &files).unwrap();
    assert_eq!([(); 2].map(|()| catalog.admit(&mut workflow).unwrap()), [false, true]);
    let mut sim = Sim::new(Plan::new(&workflow, &Catalog::builtin()).unwrap(), json!({}));
    sim.send(Event::Started).unwrap();
    sim
}

#[test]
fn a_requirement_needs_the_same_major_version_and_no_lower() {
    let met = ["1.2.0", "v1.10.0", "v1.2.0+abc-1", "1.2.1-rc.1"];
    for version in met.into_iter().chain(["v1.1.9", "2.2.0", "0.9.0", "1.2.0-rc.1", "1.2", "dev", ""]) {
        assert_eq!(catalog(version, "").plugin("till", "v1.2.0").is_ok(), met.contains(&version), "{version}");
    }
    assert!(Catalog::builtin().plugin("till", "v1.2.0").unwrap_err().0.contains("name its plugin directory"));
}

#[test]
fn an_admitted_workflow_runs_alike_without_its_plugin() {
    let request = stored_run().in_flight.remove(0);
    assert!(matches!(request.inputs["when"], Input::Deferred(_)));
    let scope = plain(&request.scope);
    assert_eq!([&scope["item"], &scope["vars"]], [&json!("pear"), &json!({"shop": "north"})]);
    assert_eq!([&scope["steps"], &scope["run"]["local"]], [&json!({"first": {"value": 1}}), &json!(true)]);
}

#[test]
fn another_build_of_a_listed_plugin_fails_the_run_at_once() {
    let mut sim = stored_run();
    let address = sim.flying().remove(0);
    let recorded = sim.in_flight[0].plugin.clone().unwrap();
    assert_eq!(catalog("1.2.3", "first").check_contract(&recorded), Ok(()));
    assert!(Catalog::builtin().check_contract(&recorded).unwrap_err().cause.contains("does not have it"));

    sim.answer(&address, Err(catalog("1.2.3", "second").check_contract(&recorded).unwrap_err()));
    assert_eq!(sim.run.status(), Status::Failed);
    assert_eq!(sim.run.verdict().unwrap().kind.as_ref().unwrap().as_str(), "PluginContractMismatch");
    assert!(sim.message().contains("another build of it, second"), "{}", sim.message());
}

#[test]
fn a_secret_goes_only_where_the_schema_takes_one() {
    let catalog = catalog("1.2.3", "");
    let task = catalog.task("till.sell").unwrap();
    let secret = Input::Secret(SecretRef { scheme: "env".into(), name: "KEY".into() });
    let accepts = |input: &str| task.check_inputs(&[(input.into(), secret.clone())].into()).is_ok();
    assert_eq!(["key", "note", "when"].map(accepts), [true, false, false]);
    assert_eq!(task.describe().secret_inputs, ["key"]);
}

#[test]
fn a_file_is_held_to_the_plugins_constraints_and_secret_inputs() {
    let body = "plugins: {till: v1.3.0}\nsteps:\n  - {id: a, till.sell: {note: 7}}\n  \
                - {id: b, till.sell: {note: \"${secret('env:KEY')}\", key: \"${secret('env:KEY')}\"}}";
    let faults = compile("w", file("w", body).as_bytes(), &catalog("1.2.3", ""), &Files::default()).unwrap_err();
    let found = Vec::from_iter(faults.iter());
    assert_eq!(Vec::from_iter(found.iter().map(|fault| fault.line)), [3, 5, 6]);
    for (fault, words) in found.iter().zip(["the one loaded is \"1.2.3\"", "not seven", "takes no secret"]) {
        assert!(fault.message.contains(words), "{}", fault.message);
    }
}
