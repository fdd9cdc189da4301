//! Asking the person through the host. No run here gets as far as a request to a public host.

use serde_json::{Value, json};

use super::{Api, get_step, steps};
use crate::support::{Agent, Era, Project, assert_mentions};

const GATE: &str = "{id: gate, wait_for_signal: {name: go, prompt: Close 34 issues?}}";
const ERAS: [Era; 2] = [Era::Handshake, Era::Stateless];

fn asking_agent(project: &Project, era: Era) -> Agent {
    Agent::connect_asking(&mut project.command(&["mcp"]), era)
}

fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

fn gated() -> String {
    steps(&[GATE]) + "outputs:\n  approved: {value: '${steps.gate.payload.approved}'}\n"
}

fn approval(id: &str) -> Value {
    json!({"workflowId": id, "name": "go", "payload": {"approved": true}})
}

fn hosts(project: &Project) -> Vec<String> {
    let grants = project.read("permissions")["grants"].take();
    let hosts = grants.as_array().unwrap().iter().filter(|grant| grant["kind"] == "host");
    hosts
        .map(|it| ["profile", "name", "detail"].map(|key| it[key].as_str().unwrap()).join(" ").trim_end().into())
        .collect()
}

#[test]
fn a_host_is_allowed_for_one_run_or_for_the_agents_profile_and_never_by_a_decline() {
    for era in ERAS {
        let project = Project::new();
        let mut agent = asking_agent(&project, era);
        let run = json!({"source": steps(&[GATE, &get_step("get", "https://api.example.com/")])});
        let mut ask = |reply| agent.call_replying("flowstate_run", run.clone(), reply);

        let (answer, question) = ask(json!({"action": "decline"}));
        assert_mentions(&question.unwrap().to_string(), &["api.example.com", "this run", "always"]);
        assert_eq!(answer.json()["needs"][0]["command"], "flow allow api.example.com");
        assert_eq!(hosts(&project), [""; 0]);

        let id = ask(accept(json!({"allow": "this run"}))).0.json()["workflowId"].take();
        assert_eq!(hosts(&project), [format!("agent api.example.com only for the run {}", id.as_str().unwrap())]);
        ask(accept(json!({"allow": "always"})));
        assert_eq!(hosts(&project)[0], "agent api.example.com");
        assert_eq!((hosts(&project).len(), project.read("list")["runs"].as_array().unwrap().len()), (2, 3));
    }
}

#[test]
fn a_no_fails_the_run_and_a_decline_leaves_its_request_open() {
    for era in ERAS {
        let project = Project::new();
        let mut agent = asking_agent(&project, era);
        let run = json!({"source": steps(&[&get_step("get", "https://api.example.invalid/")])});
        let mut start = |reply| {
            agent.call_replying("flowstate_run", run.clone(), reply).0.json()["workflowId"].as_str().unwrap().to_owned()
        };
        assert_mentions(&project.ended(&start(accept(json!({"allow": "no"}))))["error"].to_string(), &["PolicyDenied"]);
        assert_eq!(project.request_of(&start(json!({"action": "cancel"})))["name"], "api.example.invalid");
    }
}

#[test]
fn nobody_is_asked_about_a_private_host_or_another_profiles_run() {
    let (project, api) = (Project::new(), Api::ok());
    let _service = project.service();
    let mut agent = asking_agent(&project, Era::Handshake);
    let always = || accept(json!({"allow": "always"}));
    let run = json!({"source": steps(&[&get_step("get", &api.url("/"))]), "wait": "5s"});
    assert_eq!(agent.call_replying("flowstate_run", run, always()).1, None);

    project.write("w.yaml", steps(&[&get_step("get", "https://api.example.invalid/")]));
    let id = project.type_in("run w.yaml --detach --profile work").exits(0).stdout.trim().to_owned();
    assert_eq!(project.request_of(&id)["command"], "flow allow api.example.invalid --profile work");
    assert_eq!(agent.call_replying("flowstate_get", json!({"workflowId": id}), always()).1, None);
    assert!(hosts(&project).is_empty() && api.requests().is_empty());
}

#[test]
fn the_persons_answer_to_a_gate_is_sent_in_place_of_the_models() {
    for era in ERAS {
        let project = Project::new();
        let mut agent = asking_agent(&project, era);
        let id = agent.start(json!({"source": gated(), "wait": "50s"}));
        let (answer, question) = agent.call_replying("flowstate_signal", approval(&id), json!({"action": "decline"}));
        assert_mentions(&question.unwrap().to_string(), &["Close 34 issues?"]);
        assert!(answer.is_error && answer.text.contains("flow signal"), "{answer:?}");

        agent.call_replying("flowstate_signal", approval(&id), accept(json!({"decision": "reject"})));
        project.ended(&id);
        assert_eq!(project.type_in(&format!("get {id}")).outputs(), json!({"approved": false}));
    }
}

#[test]
fn a_model_cannot_answer_a_prompt_even_before_it_is_asked_unless_the_person_says_so() {
    let project = Project::new();
    let early = gated().replace("steps:\n", "steps:\n  - {id: first, wait_for_signal: {name: first}}\n");
    let mut agent = project.agent();
    let id = agent.start(json!({"source": early, "wait": "50s"}));
    agent.call("flowstate_signal", approval(&id));
    agent.must("signal", json!({"workflowId": id, "name": "first"}));
    let run = project.run_when(&id, |run| {
        run["progress"]["pendingWaits"][0]["address"] != "first" && run["progress"]["stepId"] != "first"
    });
    assert_eq!(run["status"], "STATUS_RUNNING");
    project.run_when(&id, |run| run["progress"]["pendingWaits"][0]["address"] == "gate");
    agent.must_not("signal", approval(&id), &["only the user", "flow signal"]);

    let mut trusted = Agent::connect(&mut project.command(&["mcp", "--signals-from", "agent"]));
    trusted.must("signal", approval(&id));
    assert_eq!(project.ended(&id)["status"], "STATUS_COMPLETED");
}
