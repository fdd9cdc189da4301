//! What one tenant can learn of another, or do to it: nothing, in any RPC.

use flowstate_api::descriptor;
use flowstate_testkit::issuer::Issuer;
use regex::Regex;
use serde_json::{Value, json};

use crate::site::{GATED, Plan, Site, assert_refused};

const RED_ENTITY: &str = "flowstate-entity-red_order";

/// What to ask of `method` to get at what [`populate`] made. A new RPC fails here until it is given a case.
fn probes(method: &str, run_id: &Value) -> Vec<Value> {
    let file = json!({"name": "w.yaml", "source": "e30="});
    let runs = |more: Value| {
        let mut requests = vec![json!({"workflowId": RED_ENTITY}), json!({"workflowId": RED_ENTITY, "runId": run_id})];
        requests
            .iter_mut()
            .for_each(|request| request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone()));
        requests
    };
    match method {
        "Get" => runs(json!({"wait": "0.1s", "include": ["logs", "inputs", "source"], "revealSensitive": true})),
        "GetTimeline" | "Cancel" | "Terminate" | "ResumeRun" | "ExportTest" | "GetSteps" => runs(json!({})),
        "GetStep" => runs(json!({"address": "gate"})),
        "DebugRun" => runs(json!({"commands": ["continue"]})),
        "Signal" => runs(json!({"name": "go"})),
        "List" => vec![
            json!({}),
            json!({"filter": "name == 'gated'"}),
            json!({"search": "gated"}),
            json!({"state": "open"}),
            json!({"state": "asking"}),
            json!({"pageToken": format!("{}/{RED_ENTITY}", run_id.as_str().unwrap())}),
        ],
        "DescribeSchedule" | "DeleteSchedule" | "PauseSchedule" | "ResumeSchedule" | "TriggerSchedule" => {
            vec![json!({"name": "gated"})]
        }
        "GetWorkflow" | "DescribeWorkflow" | "DeleteWorkflow" => vec![json!({"name": "kept"})],
        "SaveWorkflow" => vec![json!({"source": GATED.replace("gated", "kept")})],
        "ListSchedules" | "GetCatalog" | "ListWorkflows" | "GetStatus" | "GetChange" => vec![json!({})],
        "Validate" => vec![json!({"files": [file]})],
        "Compile" => vec![json!({"file": file})],
        "CreateSchedule" => vec![json!({"source": GATED})],
        "Run" => vec![
            json!({"workflowName": "kept"}),
            json!({"source": GATED, "entityKey": "order"}),
            json!({"source": GATED, "requestId": "once"}),
        ],
        "SignalWithStart" => vec![json!({"source": GATED, "entityKey": "order", "name": "go"})],
        other => panic!("give {other} a case"),
    }
}

/// Gives the run id of the entity.
async fn populate(site: &Site, token: &str) -> Value {
    site.call(token, "SaveWorkflow", json!({"source": GATED.replace("gated", "kept")})).await;
    site.call(token, "CreateSchedule", json!({"source": GATED})).await;
    site.call(token, "Run", json!({"source": GATED, "requestId": "once", "wait": "50s"})).await;
    site.call(token, "Run", json!({"source": GATED, "entityKey": "order", "wait": "50s"})).await["runId"].take()
}

async fn holdings(site: &Site, token: &str) -> [Value; 4] {
    [
        site.call(token, "ListWorkflows", json!({})).await,
        site.call(token, "List", json!({})).await,
        site.call(token, "GetTimeline", json!({"workflowId": RED_ENTITY})).await,
        site.call(token, "DescribeSchedule", json!({"name": "gated"})).await,
    ]
}

#[tokio::test]
async fn every_rpc_answers_as_if_the_other_tenant_did_not_exist() {
    let issuer = Issuer::start();
    let shared = Plan::under(&issuer.policy()).start().await;
    let alone = Plan::under(&issuer.policy()).start().await;
    let red = issuer.token("clerk", "red");
    let run_id = populate(&shared, &red).await;
    let before = holdings(&shared, &red).await;
    let fresh_id = Regex::new(r#"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|"(savedAt|cursor)":"[^"]*""#).unwrap();
    for (index, method) in descriptor::methods().iter().enumerate() {
        // The same subject, so that only the tenant differs; and a new tenant, so that no probe sees an earlier one's work.
        let stranger = issuer.token("clerk", &format!("blue-{index}"));
        for request in probes(&method.name, &run_id) {
            let answer = async |site: &Site| {
                let (status, body) = site.try_call(&stranger, &method.name, request.clone()).await;
                let is_a_real_probe = status == 200 || status == 404 || request.get("pageToken").is_some();
                assert!(is_a_real_probe, "{} {request}: {body}", method.name);
                (status, fresh_id.replace_all(&body.to_string(), "ID").into_owned())
            };
            assert_eq!(answer(&shared).await, answer(&alone).await, "{} {request}", method.name);
        }
    }
    assert_eq!(holdings(&shared, &red).await, before);
    let colleague = issuer.token("controller", "red");
    assert_eq!(holdings(&shared, &colleague).await, before);
}

#[tokio::test]
async fn a_page_token_tells_only_of_the_tenants_own_runs() {
    let issuer = Issuer::start();
    let site = Plan::under(&issuer.policy()).start().await;
    let red = issuer.token("clerk", "red");
    let run_id = populate(&site, &red).await;
    let token = site.call(&red, "List", json!({"pageSize": 1})).await["nextPageToken"].take();
    assert_eq!(token, format!("{}/{RED_ENTITY}", run_id.as_str().unwrap()));
    assert_eq!(site.call(&red, "List", json!({"pageToken": token})).await["runs"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_tenant_that_tenancy_leaves_out_is_not_served() {
    let issuer = Issuer::start();
    let red = issuer.token("clerk", "red");
    let blue = issuer.token("clerk", "blue");
    let site = Plan::under(&(issuer.policy() + "tenancy: {temporal: {red: reds}}")).start().await;
    site.call(&red, "List", json!({})).await;
    assert_refused(site.try_call(&blue, "List", json!({})).await, 400, "failed_precondition", "`tenancy:`");
    let site = Plan::under(&(issuer.policy() + "tenancy: {temporal: {red: reds}, default: rest}")).start().await;
    site.call(&blue, "List", json!({})).await;
}
