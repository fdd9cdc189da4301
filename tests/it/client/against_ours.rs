//! Our own server, under every client command and under `flow mcp`.

use flowstate_testkit::issuer::Issuer;
use serde_json::json;

use super::{PRICE, order};
use crate::support::{Agent, Lines, Project, Running, Server, assert_mentions};

#[test]
fn every_command_works_on_the_dev_server() {
    let elsewhere = Project::new();
    let project = Project::with(order());
    let server = Server::start(&elsewhere, &["dev"]);
    project.write("price.yaml", PRICE);
    let flow = |arguments: &[&str]| project.flow_with(("FLOWSTATE_ADDRESS", &server.url), arguments).exits(0);
    let mut follower = Running(project.command(&["run", "w.yaml", "--address", &server.url]).spawn().unwrap());
    let stderr = Lines::of(follower.0.stderr.take().unwrap());
    let said = stderr.until("To answer");
    assert_mentions(&said, &["packing 1", "--gate gate", "--address"]);
    let id = said.split("started ").nth(1).unwrap().lines().next().unwrap();

    assert_mentions(&flow(&["list", "--filter", "waiting"]).stdout, &[id, "ship"]);
    project.flow(&["signal", id, "ship", "--gate", "other", "--address", &server.url]).refuses(&["other"]);
    flow(&["signal", id, "ship", "--gate", "gate"]);
    assert!(follower.0.wait().unwrap().success());
    let ended = flow(&["get", id, "--include", "source"]).json();
    assert_eq!((&ended["runOutputs"], &ended["notice"]), (&json!({"total": 12}), &json!("")));
    assert_eq!(ended["outputs"]["steps"]["paid_with"]["value"], "[redacted: card]");
    assert_mentions(ended["source"].as_str().unwrap(), &["price.yaml"]);
    let revealed = flow(&["watch", id, "--reveal-sensitive"]);
    assert!(revealed.stdout.contains("card-4242") && !revealed.stderr.contains("note:"), "{revealed:?}");
    assert_mentions(&flow(&["logs", id]).stdout, &["packing 1"]);
    assert_mentions(&flow(&["timeline", id]).stdout, &["signal received"]);

    for (verb, status) in [("cancel", "STATUS_CANCELED"), ("terminate", "STATUS_TERMINATED")] {
        let id = flow(&["run", "w.yaml", "--detach"]).stdout;
        flow(&[verb, id.trim()]);
        assert_eq!(
            project.flow(&["watch", id.trim(), "--address", &server.url, "-o", "json"]).exits(1).json()["status"],
            status
        );
    }
    flow(&["schedule", "create", "w.yaml"]);
    for verb in ["pause", "describe", "resume", "trigger", "delete"] {
        flow(&["schedule", verb, "sample"]);
    }
    assert_eq!((flow(&["schedule", "list"]).stdout.as_str(), project.store().exists()), ("", false));
}

#[test]
fn an_agent_acts_as_its_token_and_in_its_tenant() {
    let issuer = Issuer::start();
    let project = Project::new();
    project.write("auth.yaml", issuer.policy()).write("token", issuer.token("clerk", "north"));
    let server = Server::start(&project, &["--auth-policy", "auth.yaml"]);
    let mut agent = Agent::connect(&mut project.command(&["mcp", "--address", &server.url, "--token-file", "token"]));
    let request = json!({"source": order(), "files": [{"name": "price.yaml", "source": PRICE}], "wait": 50});
    let started = agent.call("flowstate_run", request).json();
    let run = &started["run"];
    assert_eq!(
        (&run["starter"], &run["redactedByDeclaration"]),
        (&json!(format!("{}#clerk", issuer.url)), &json!(true))
    );
    assert_eq!(run["progress"]["pendingWaits"][0]["address"], "gate");

    let get = json!({"workflowId": started["workflowId"]});
    project.write("token", issuer.token("controller", "south"));
    assert_mentions(&agent.call("flowstate_get", get.clone()).text, &["not_found"]);
    project.write("token", "expired");
    assert_mentions(&agent.call("flowstate_get", get).text, &["unauthenticated", &server.url, "renew the token"]);
    project.flow(&["list", "--address", &server.url]).refuses(&["FLOWSTATE_TOKEN"]);
}
