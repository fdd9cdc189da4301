//! What guards the console and the gates' pages, and `flow open`.

use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::notifications::ASKS;
use super::{Api, steps};
use crate::support::{Project, Server, assert_mentions};

const LIST: &str = "/console/api/flowstate.v1.WorkflowService/List";
const SETTINGS: &str = "/console/api/flowstate.v1.OperatorService/GetSettings";
const GATES: &str = "/gate/api/flowstate.v1.GateService";
const PUBLIC: &str = "flow.example.com";

impl Project {
    pub(super) fn console_token(&self, flags: &str) -> String {
        let link = self.type_in(format!("open --print {flags}").trim_end()).exits(0).stdout;
        link.trim().split_once("/console/#token=").unwrap().1.into()
    }
}

impl Server {
    fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url))
    }

    pub(super) fn post(&self, path: &str, request: &Value) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url)).json(request)
    }
}

fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

fn answer(request: RequestBuilder) -> Value {
    request.send().unwrap().json().unwrap()
}

/// What follows `#` in the link of the `nth` notification.
fn link(api: &Api, nth: usize) -> String {
    let url = api.messages(nth + 1)[nth]["data"]["events"][0]["url"].take();
    url.as_str().unwrap().split_once('#').unwrap().1.into()
}

fn assert_guarded(server: &Server, token: &str) {
    for path in [LIST, SETTINGS] {
        let call = || server.post(path, &json!({}));
        let signed = || call().bearer_auth(token);
        let statuses = [
            signed(),
            call(),
            call().bearer_auth(&token[1..]),
            signed().header("host", PUBLIC),
            signed().header("origin", "http://127.0.0.1:1"),
            signed().header("sec-fetch-site", "same-site"),
            server.get(path).bearer_auth(token),
        ];
        assert_eq!(statuses.map(status), [200, 401, 401, 403, 403, 403, 405], "{path}");
    }
    assert_ne!(status(server.post("/flowstate.v1.OperatorService/GetSettings", &json!({}))), 200);
    for path in ["/console/", "/console/runs/a", "/gate/"] {
        let page = server.get(path).header("sec-fetch-site", "cross-site").send().unwrap();
        assert_eq!((page.status().as_u16(), page.headers()["x-frame-options"].to_str().unwrap()), (200, "DENY"));
        let policy = page.headers()["content-security-policy"].to_str().unwrap();
        assert_mentions(policy, &["default-src 'none'", "frame-ancestors 'none'"]);
        assert!(!policy.contains("unsafe") && !page.text().unwrap().contains(token));
        assert_eq!(status(server.get(path).header("host", "rebound.example.com")), 403);
    }
}

#[test]
fn the_service_needs_the_token_its_own_host_and_its_own_origin() {
    let project = Project::new();
    project.type_in("open").refuses(&["not up", "flow up"]);
    let service = project.service();
    assert_eq!(status(service.post(LIST, &json!({})).bearer_auth("")), 401, "no token has been made yet");
    let token = project.console_token("");
    assert_guarded(&service, &token);
    assert_eq!(project.console_token(""), token);

    let mut agent = project.agent();
    let tools = agent.request("tools/list", json!({})).to_string();
    assert!(["get_step", "allow_host", "set_secret", "get_change"].iter().all(|name| !tools.contains(name)));
    let told = agent.must("get_status", json!({})).to_string() + &project.flow(&["status"]).stdout;
    std::fs::write(project.beside_config("console.token"), "\n").unwrap();
    assert_eq!([token.as_str(), ""].map(|token| status(service.post(LIST, &json!({})).bearer_auth(token))), [401; 2]);
    assert!(!(told + &service.stop()).contains(&token));
}

#[test]
fn a_server_that_checks_no_tokens_still_guards_its_console_and_sends_notifications() {
    let (project, api) = (Project::new(), Api::ok());
    project.add_channel("webhook", &api, "");
    let server = Server::start(&project, &["dev"]);
    assert_guarded(&server, &project.console_token(&format!("--address {}", server.url)));
    let elsewhere = project.type_in(&format!("open --print --address https://{PUBLIC}")).exits(0).stdout;
    assert_eq!(elsewhere.trim(), format!("https://{PUBLIC}/console/"));

    let id = server.call("", "Run", json!({"source": steps(&[ASKS])}))["workflowId"].take();
    answer(server.post(&format!("{GATES}/AnswerGate"), &json!({"link": link(&api, 0)})));
    assert_eq!(server.call("", "Get", json!({"workflowId": id, "wait": "30s"}))["status"], "STATUS_COMPLETED");
}

#[test]
fn under_the_public_url_a_link_opens_its_own_gate_and_nothing_else() {
    let (project, api) = (Project::new(), Api::ok());
    project.add_channel("webhook", &api, "");
    project.type_in(&format!("notify public-url https://{PUBLIC}")).exits(0);
    let service = project.service();
    let quorum = "{id: vote, wait_for_signals: {name: ship, quorum: {approve: 2}}}";
    let id = project.agent().start(json!({"source": steps(&[ASKS, &ASKS.replace("ask", "again"), quorum])}));
    let first = link(&api, 0);
    assert_mentions(&api.messages(1)[0].to_string(), &[&format!("https://{PUBLIC}/gate/#")]);

    let public = |request: RequestBuilder| request.header("host", PUBLIC).header("origin", format!("https://{PUBLIC}"));
    let gate = |method: &str, link: &str| public(service.post(&format!("{GATES}/{method}"), &json!({"link": link})));
    let pages = ["/gate/", "/gate/gate.js", "/gate/console.js", "/", "/console/", "/console/console.js"];
    assert_eq!(pages.map(|path| status(public(service.get(path)))), [200, 200, 404, 403, 403, 403]);
    assert_eq!(status(service.post(LIST, &json!({})).bearer_auth(&first)), 401);
    assert_eq!(status(service.get(&format!("{GATES}/AnswerGate?encoding=json&message=%7B%7D"))), 405);
    let from_elsewhere = service.post(&format!("{GATES}/AnswerGate"), &json!({"link": first}));
    assert_eq!(status(from_elsewhere.header("origin", "https://other.example.com")), 403);

    let shown = answer(gate("GetGate", &first));
    assert_eq!((&shown["gate"]["prompt"], shown.to_string().contains(&id)), (&json!("Go on?"), false));
    let receipt = answer(gate("AnswerGate", &first))["receipt"].take();
    let second = link(&api, 1);
    // The next gate waits for the same signal, and neither the link nor its receipt answers that.
    for used in [first.as_str(), receipt.as_str().unwrap()] {
        assert_eq!(answer(gate("AnswerGate", used))["code"], "failed_precondition");
    }
    let mut dead = answer(gate("GetGate", &first));
    dead.as_object_mut().unwrap().remove("cursor");
    assert_eq!(dead, json!({"state": "STATE_ANSWERED"}));

    assert_eq!(status(gate("AnswerGate", &second)), 200);
    let signed = gate("AnswerGate", &link(&api, 2)).bearer_auth(project.console_token(""));
    assert_mentions(&answer(signed).to_string(), &["permission_denied", "a link is not enough"]);
    assert!(!service.stop().contains(&first));
}

#[cfg(target_os = "linux")]
#[test]
fn a_browser_is_given_a_private_file_and_never_the_token() {
    let project = Project::new();
    project.program("xdg-open", "echo \"$@\" > \"$0.tmp\" && /bin/mv \"$0.tmp\" \"$0.said\"");
    let service = project.service();
    let ran = project.flow_with(("PATH", project.path("bin").to_str().unwrap()), &["open", "a \"b\"/c"]).exits(0);
    crate::support::eventually(|| project.path("bin/xdg-open.said").exists());
    let page = std::fs::read_to_string(project.path("bin/xdg-open.said")).unwrap();
    let token = project.console_token("");
    assert!(![&page, &ran.stdout, &ran.stderr].iter().any(|text| text.contains(&token)));
    let link = format!("{}/console/runs/a%20%22b%22%2Fc#token={token}", service.url);
    assert_mentions(&std::fs::read_to_string(page.trim()).unwrap(), &[&link]);
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(page.trim()).unwrap()) & 0o077, 0);
}
