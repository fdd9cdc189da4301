//! A server that lacks our added fields.

use std::sync::atomic::{AtomicUsize, Ordering};

use flowstate_api::pb::run_response::Status::{STATUS_COMPLETED, STATUS_RUNNING};
use flowstate_api::{descriptor, pb, wire};
use flowstate_engine::Catalog;
use serde_json::json;

use super::go_server::{self, FIRST_ADDED};
use super::stub::{Stub, success};
use super::{PRICE, order};
use crate::support::{Agent, Lines, Project, Running, assert_mentions, flowfile};

#[test]
fn every_added_field_of_a_request_is_one_that_the_client_makes_up_for() {
    let added = descriptor::methods().iter().flat_map(|method| {
        let fields = method.request().fields.iter().filter(|field| field.number >= FIRST_ADDED);
        fields.map(move |field| format!("{}.{}", method.name, field.name))
    });
    let mut added = Vec::from_iter(added);
    added.sort();
    // Without `Compile.files`, a `call` gets a diagnostic, so that one is not dropped unseen.
    let handled = "Compile.files CreateSchedule.files CreateSchedule.source Get.include Get.steps Get.wait \
                   Get.wait_for_end GetCatalog.task Run.files Run.source Run.wait Signal.gate SignalWithStart.files \
                   SignalWithStart.source";
    assert_eq!(added.join(" "), handled, "teach crates/server/src/client what to do when a server drops the new field");
}

#[test]
fn a_run_is_compiled_here_followed_and_withheld() {
    let (server, project) = (go_server::start(), Project::with(order()));
    project.write("price.yaml", PRICE);
    let flow = |arguments: &[&str]| project.flow_with(("FLOWSTATE_ADDRESS", &server.address), arguments);
    let mut follower = Running(project.command(&["run", "w.yaml", "--address", &server.address]).spawn().unwrap());
    let stderr = Lines::of(follower.0.stderr.take().unwrap());
    let said = stderr.until("To answer");
    assert_mentions(
        &said,
        &["step \"gate\"", &format!("ship --data JSON --address 'http://{}'", server.address), "--reveal-sensitive"],
    );
    let id = said.split("started ").nth(1).unwrap().lines().next().unwrap();

    let open = flow(&["get", id, "-o", "json"]).exits(0).json();
    assert_eq!(open["entityState"]["vars"], json!({"shop": "[redacted: shop]"}));
    flow(&["signal", id, "ship", "--gate", "gate"]).refuses(&["cannot hold a signal to one gate"]);
    assert_eq!(server.count("Signal"), 0);
    flow(&["signal", id, "ship"]).exits(0);

    let answer = Lines::of(follower.0.stdout.take().unwrap()).rest();
    assert!(answer.contains(r#""total":"[redacted: total]""#) && !answer.contains("card-4242"), "{answer}");
    assert!(follower.0.wait().unwrap().success());
    let revealed = flow(&["get", id, "--reveal-sensitive", "--step", "paid_with"]).exits(0).json();
    assert_eq!(revealed, json!({"steps": {"paid_with": {"value": "card-4242"}}, "runOutputs": {"total": 12}}));
    assert_mentions(&flow(&["logs", id, "--reveal-sensitive"]).exits(0).stderr, &["cannot give a run's logs"]);

    flow(&["schedule", "create", "w.yaml", "--paused"]).exits(0);
    assert_mentions(&flow(&["schedule", "list"]).exits(0).stdout, &["sample"]);
    assert!(!project.store().exists());
}

#[test]
fn an_agent_gets_source_wait_and_one_task_all_the_same() {
    let server = go_server::start();
    let project = Project::new();
    let mut agent = Agent::connect(&mut project.command(&["mcp", "--address", &server.address]));
    let source = order().replace("steps:\n  - {id: price", "steps:\n  - {id: nap, sleep: 300ms}\n  - {id: price");
    let files = json!([{"name": "price.yaml", "source": PRICE}]);
    let started = agent.call("flowstate_run", json!({"source": source, "files": files, "wait": 50})).json();
    assert_eq!(started["run"]["progress"]["pendingWaits"][0]["signalName"], "ship");
    let id = &started["workflowId"];
    let still = agent.call("flowstate_get", json!({"workflowId": id, "wait": 0.2, "waitForEnd": true})).json();
    assert_eq!(still["status"], "STATUS_RUNNING");
    assert!(!agent.call("flowstate_signal", json!({"workflowId": id, "name": "ship", "payload": {}})).is_error);
    let ended = agent.call("flowstate_get", json!({"workflowId": id, "wait": 50, "waitForEnd": true}));
    assert!(ended.json()["status"] == "STATUS_COMPLETED" && !ended.text.contains("card-4242"), "{ended:?}");

    let entity = json!({"entityKey": "k", "name": "ship", "source": source, "files": files});
    assert_eq!(agent.call("flowstate_signal_with_start", entity).json()["created"], true);
    let faulty = agent.call("flowstate_run", json!({"source": flowfile("steps: [{id: a, htp: {}}]")}));
    assert_mentions(&faulty.text, &["workflow.yaml:3:", "`http`"]);
    assert_eq!(server.count("Run"), 1);

    let one = agent.call("flowstate_get_catalog", json!({"task": "http"})).json()["catalog"].take();
    assert_eq!((one["tasks"].as_array().unwrap().len(), &one["celFunctions"]), (1, &json!([])));
    assert_mentions(&agent.call("flowstate_get_catalog", json!({"task": "htp"})).text, &["did you mean \"http\""]);
}

#[test]
fn a_server_that_is_replaced_is_not_trusted_with_a_gate() {
    let probes = AtomicUsize::new(0);
    let server = Stub::start(move |call| {
        if call.method != "GetCatalog" {
            return success(&pb::SignalResponse::default());
        }
        let mut answer = pb::GetCatalogResponse { catalog: Catalog::builtin().describe().into(), ..Default::default() };
        if probes.fetch_add(1, Ordering::SeqCst) == 0 {
            flowstate_service::keep_task(&mut answer, "log");
        }
        success(&answer)
    });
    let project = Project::new();
    let mut agent = Agent::connect(&mut project.command(&["mcp", "--address", &server.address]));
    let refused = [(); 2]
        .map(|()| agent.call("flowstate_signal", json!({"workflowId": "a", "name": "go", "gate": "g"})).is_error);
    assert_eq!((refused, server.count("Signal")), ([false, true], 1));
}

#[test]
fn a_run_is_followed_into_its_next_segment() {
    const FIRST: &str = "00000000-0000-4000-8000-000000000001";
    let server = Stub::start(|call| {
        let asked: pb::GetRequest = wire::decode(&call.body).unwrap();
        let status = if asked.run_id.is_some() { STATUS_RUNNING } else { STATUS_COMPLETED };
        success(&pb::GetResponse {
            workflow_id: asked.workflow_id,
            run_id: FIRST.into(),
            status: status.into(),
            ..Default::default()
        })
    });
    let ran = Project::new().flow(&["watch", "long", "--run-id", FIRST, "--address", &server.address, "-o", "json"]);
    assert_eq!(ran.exits(0).json()["status"], "STATUS_COMPLETED");
}
