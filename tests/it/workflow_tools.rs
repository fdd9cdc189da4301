//! `flow mcp --workflows`: which files of a folder become tools, and what stops the start.

use serde_json::{Value, json};

use crate::support::{Agent, DOUBLE, MISSPELT, Project, as_saved, assert_mentions};

const GATE: &str = "
steps:
  - {id: review, wait_for_signal: {name: verdict, prompt: Ship it?}}
  - {id: ship, call: lib/workflow.yaml}
outputs:
  result: {value: '${steps.ship.result}'}
";

fn named(name: &str, rest: &str) -> String {
    format!("edition: v2026.3\nname: {name}\n{}", rest.trim_start())
}

fn serve(project: &Project, flags: &[&str]) -> Agent {
    Agent::connect(&mut project.command(&[&["mcp", "--workflows", "flows"], flags].concat()))
}

fn tools(agent: &mut Agent) -> Vec<String> {
    let listing = agent.request("tools/list", json!({}));
    listing["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

fn workflows(agent: &mut Agent) -> Vec<String> {
    tools(agent).into_iter().filter(|name| !name.starts_with("flowstate_")).collect()
}

fn outputs(agent: &mut Agent, tool: &str, arguments: Value) -> Value {
    agent.call(tool, arguments).json()["outputs"].take()
}

#[test]
fn tests_callees_and_other_files_in_the_folder_are_no_tools() {
    let project = Project::new();
    let nightly = "triggers: {schedule: {every: 24h}, manual: denied}\nsteps: [{id: a, value: 1}]";
    project
        .write("flows/release.yaml", named("release", GATE))
        .write("flows/release.test.yaml", "tests: [{name: a}]")
        .write("flows/lib/workflow.yaml", DOUBLE)
        .write("flows/team/one.YML", named("one", "steps: [{id: a, value: 1}]"))
        .write("flows/nightly.yaml", named("nightly", nightly))
        .write("flows/egress.yaml", "egress: {}")
        .write("flows/.draft.yaml", MISSPELT)
        .write("flows/README.md", "steps: none");
    let mut agent = serve(&project, &[]);
    assert_eq!(workflows(&mut agent), ["release", "one"]);
    assert!(tools(&mut agent).contains(&"flowstate_run".to_owned()));
    assert_mentions(
        &agent.hang_up().1,
        &["workflow.yaml is no tool, as flows/release.yaml calls it", "`manual: denied`"],
    );

    let mut agent = serve(&project, &["--workflows", "./flows/lib/workflow.yaml", "--workflows", "flows/team"]);
    assert_eq!(workflows(&mut agent), ["double", "release", "one"]);
}

#[test]
fn a_reviewed_workflow_runs_as_it_was_read_and_a_person_answers_its_gate() {
    let project = Project::new();
    project.write("flows/release.yaml", named("release", GATE)).write("flows/lib/workflow.yaml", DOUBLE);
    let mut agent = serve(&project, &["--only-workflows"]);
    assert_eq!(
        tools(&mut agent),
        ["flowstate_get", "flowstate_get_timeline", "flowstate_list", "flowstate_cancel", "release"]
    );
    project.write("flows/lib/workflow.yaml", DOUBLE.replace("* 2", "* 3"));

    let waiting = agent.call("release", json!({})).json();
    assert_eq!(waiting["pendingWaits"][0]["prompt"], "Ship it?");
    assert_mentions(waiting["note"].as_str().unwrap(), &["flowstate_get", "Only the user", "card"]);
    agent.kill();

    let id = waiting["workflowId"].as_str().unwrap();
    project.flow(&["signal", id, "verdict"]).exits(0);
    let ended =
        serve(&project, &["--only-workflows"]).call("flowstate_get", json!({"workflowId": id, "wait": "50s"})).json();
    assert_eq!(ended["runOutputs"]["result"], 42);
}

#[test]
fn a_flowfile_reads_the_same_however_it_was_saved() {
    for saved in as_saved(DOUBLE) {
        let project = Project::new();
        project.write("flows/double.yaml", saved);
        assert_eq!(outputs(&mut serve(&project, &[]), "double", json!({"n": 4})), json!({"result": 8}));
    }
}

#[test]
fn a_callee_may_have_the_name_that_a_service_gives_to_its_caller() {
    let project = Project::new();
    let caller = named("caller", "steps: [{id: a, call: workflow.yaml}]\noutputs: {got: {value: '${steps.a.result}'}}");
    project.write("flows/caller.yaml", caller).write("flows/workflow.yaml", DOUBLE);
    assert_eq!(outputs(&mut serve(&project, &[]), "caller", json!({})), json!({"got": 42}));
    assert_eq!(project.flow(&["run", "flows/caller.yaml"]).outputs(), json!({"got": 42}));
}

#[test]
fn a_fault_stops_the_start_with_its_position() {
    let one_step = "steps: [{id: a, value: 1}]";
    let bad_reference = named("other", "steps: [{id: a, value: '${steps.b.value}'}]");
    type Files<'a> = &'a [(&'a str, String)];
    let cases: [(Files<'_>, &[&str]); 8] = [
        (&[("a.yaml", MISSPELT.into()), ("b.yaml", bad_reference)], &["flows/a.yaml:5:5", "flows/b.yaml:3:"]),
        (&[("a.yaml", "edition: v2026.3\nsteps: [".into())], &["flows/a.yaml:2:"]),
        (&[("a.yaml", named("a", "steps: [{id: a, fs.read: {}}]"))], &["flows/a.yaml:3:", "fs.read"]),
        (
            &[("a.yaml", DOUBLE.into()), ("b/c.yaml", DOUBLE.into())],
            &["flows/b/c.yaml:2:7", "flows/a.yaml:2:7", "rename"],
        ),
        (&[("a.yaml", named("flowstate_get", one_step))], &["flows/a.yaml:2:7", "rename the workflow"]),
        (&[("a.yaml", named(&"n".repeat(65), one_step))], &["flows/a.yaml:2:7", "1 to 64"]),
        (&[("a.test.yaml", "tests: []".into())], &["--workflows flows: found no Flowfile"]),
        (&[], &["cannot read flows"]),
    ];
    for (files, words) in cases {
        let project = Project::new();
        for (name, text) in files {
            project.write(&format!("flows/{name}"), text);
        }
        project.flow(&["mcp", "--workflows", "flows"]).refuses(words);
    }
    assert_mentions(&Project::new().flow(&["mcp", "--only-workflows"]).exits(2).stderr, &["--workflows"]);
    assert_mentions(
        &Project::new().flow(&["mcp", "--signals-from", "me"]).exits(2).stderr,
        &["agent, card or terminal"],
    );
}

#[test]
fn an_input_named_files_is_like_any_other() {
    let project = Project::new();
    let body = "inputs: {files: {type: list}}\nsteps: [{id: a, value: 1}]\noutputs: {files: {value: inputs.files}}";
    let mut agent = serve(project.write("flows/copy.yaml", named("copy", body)), &[]);
    assert_eq!(outputs(&mut agent, "copy", json!({"files": ["a.txt"]})), json!({"files": ["a.txt"]}));
    assert!(agent.call("copy", json!({"files": {"a.txt": "hello"}})).is_error);
}

#[test]
fn a_file_that_is_served_gets_its_warnings() {
    let project = Project::new();
    let body = "steps: [{id: a, log: {message: 'due $${inputs.price}'}}]";
    let (_, said) = serve(project.write("flows/late.yaml", named("late", body)), &[]).hang_up();
    assert_mentions(&said, &["`inputs.price` is not computed"]);
}
