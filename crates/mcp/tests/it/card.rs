//! The server's side of the approval card, and who may answer gates.

use flowstate_api::{Reply, pb};
use flowstate_mcp::{Builder, SignalsFrom, WorkflowService, card};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::client::{Client, ERAS, Era, Recorder, server};

fn apps() -> Value {
    json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}})
}

fn durable() -> Builder {
    server().service(Recorder::default())
}

#[tokio::test]
async fn the_card_is_one_page_with_its_digest_on_the_listing_and_the_contents() {
    for era in ERAS {
        let mut client = Client::connect(durable(), era);
        assert_eq!(client.greet().await["capabilities"]["extensions"], apps());
        let listing = client.result("resources/list", json!({})).await;
        let listed = listing["resources"].as_array().unwrap().iter().find(|it| it["name"] == "approval-card").unwrap();
        let read = client.result("resources/read", json!({"uri": "ui://flowstate/approval-card"})).await;
        let (contents, page) = (&read["contents"][0], read["contents"][0]["text"].as_str().unwrap());

        let digest = format!("sha256:{}", hex::encode(Sha256::digest(page)));
        let meta = json!({"picatz.github.io/flowstate.contentDigest": digest, "ui": {"prefersBorder": false}});
        for described in [listed, contents] {
            assert_eq!((&described["_meta"], &described["mimeType"]), (&meta, &json!("text/html;profile=mcp-app")));
        }
        assert_eq!((&listed["size"], page, digest.as_str()), (&json!(page.len()), card::html(), card::digest()));
        assert!(page.contains("<script>") && !page.contains("<script src") && !page.contains("<link"));
    }
}

#[tokio::test]
async fn only_get_names_the_card_whatever_the_client_declares() {
    let get = json!(["flowstate_get", {"ui": {"resourceUri": card::URI}}]);
    let answer = json!(["flowstate_answer_gate", {"ui": {"visibility": ["app"]}}]);
    for (extensions, expected) in [(json!({}), vec![get.clone()]), (apps(), vec![get, answer])] {
        let tools = Client::declaring(durable(), Era::Stateless, extensions).await.tools().await;
        let marked = Vec::from_iter(tools.iter().filter_map(|tool| Some(json!([tool["name"], tool.get("_meta")?]))));
        assert_eq!(marked, expected);
    }
}

#[tokio::test]
async fn a_signal_can_be_called_exactly_when_it_is_listed() {
    let other_views = json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/plain"]}});
    let cases = [
        (SignalsFrom::Agent, json!({}), Some(Value::Null)),
        (SignalsFrom::Card, apps(), Some(json!({"ui": {"visibility": ["app"]}}))),
        (SignalsFrom::Card, json!({}), None),
        (SignalsFrom::Card, other_views, None),
        (SignalsFrom::Terminal, apps(), None),
    ];
    for era in ERAS {
        for (source, extensions, meta) in cases.clone() {
            let service = Recorder::default();
            let builder = server().service(service.clone()).signals_from(source);
            let mut client = Client::declaring(builder, era, extensions).await;
            let tools = client.tools().await;
            let listed = |name: &str| tools.iter().find(|tool| tool["name"] == name).map(|tool| tool["_meta"].clone());
            assert_eq!(listed("flowstate_signal"), meta, "{source} {era:?}");
            assert_eq!(listed("flowstate_signal_with_start").is_some(), source == SignalsFrom::Agent);

            let signal = json!({"name": "flowstate_signal", "arguments": {"workflowId": "w", "name": "go"}});
            let response = client.request("tools/call", signal).await;
            assert_eq!(service.last()["name"] == "go", meta.is_some(), "{source} {era:?}");
            let with_start = client.request("tools/call", json!({"name": "flowstate_signal_with_start"})).await;
            for (response, is_offered) in [(response, meta.is_some()), (with_start, source == SignalsFrom::Agent)] {
                let reason = response["error"]["message"].as_str();
                assert_eq!(reason.map(|reason| reason.contains("`flow signal`")), (!is_offered).then_some(true));
            }
        }
    }
}

#[tokio::test]
async fn the_card_is_told_who_may_answer() {
    for (source, told) in [(SignalsFrom::Agent, Value::Null), (SignalsFrom::Terminal, json!("terminal"))] {
        let result = Client::new(durable().signals_from(source)).await.call("get", json!({"workflowId": "w"})).await;
        assert_eq!(result.0["_meta"]["picatz.github.io/flowstate.signalsFrom"], told);
    }
}

/// Every run has these gates open.
struct Gates(Vec<pb::PendingWait>);

impl Gates {
    fn run_now(&self) -> pb::GetResponse {
        let progress = pb::RunProgress { pending_waits: self.0.clone(), ..Default::default() };
        pb::GetResponse { progress: progress.into(), ..Default::default() }
    }
}

impl WorkflowService for Gates {
    fn serves(&self, _: &str) -> bool {
        true
    }

    fn get(&self, _: pb::GetRequest) -> Reply<'_, pb::GetResponse> {
        Box::pin(async { Ok(self.run_now()) })
    }

    fn run(&self, _: pb::RunRequest) -> Reply<'_, pb::RunResponse> {
        Box::pin(async { Ok(pb::RunResponse { run: self.run_now().into(), ..Default::default() }) })
    }

    fn list(&self, _: pb::ListRequest) -> Reply<'_, pb::ListResponse> {
        let runs =
            vec![pb::RunSummary::default(), pb::RunSummary { pending_waits: self.0.clone(), ..Default::default() }];
        Box::pin(async { Ok(pb::ListResponse { runs, ..Default::default() }) })
    }
}

#[tokio::test]
async fn any_other_answer_with_an_open_gate_points_to_get() {
    for gates in [0, 1] {
        let mut client = Client::new(server().service(Gates(vec![pb::PendingWait::default(); gates]))).await;
        for (tool, arguments) in
            [("run", json!({"source": "s"})), ("list", json!({})), ("get", json!({"workflowId": "w"}))]
        {
            let result = client.call(tool, arguments).await;
            let points = gates > 0 && tool != "get";
            let note = result.plain()["note"].as_str().map(|note| note.contains("call flowstate_get"));
            assert_eq!(note, points.then_some(true), "{tool} {gates}");
            assert_eq!((&result.json(), result.announcement()), (result.plain(), ""));
        }
    }
}
