//! Runs the pages of docs/how-to: saves each Flowfile under the name in its first line, and gives every command to bash.
//!
//! Servers on loopback stand in for the hosts that the pages name.

use std::net::TcpListener;

use serde_json::json;

use super::TOKEN;
use super::api::{Api, Reply, Request};
use super::model_api::{reply, text};
use crate::support::{Project, Ran, assert_mentions, code_blocks, outside, repository};

/// What a reader does by hand: giving a secret when asked, and putting the latest run's id for `ID`. The service is
/// started in the foreground, so that nothing is installed.
const READER: &str = r#"
set -eo pipefail
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
flow() {
    local words=() word
    for word; do
        [[ $word != ID ]] || word=$("$FLOW" list --all -o json | jq -r '.runs[0].workflowId')
        words+=("$word")
    done
    case "$1 $2" in
        "up ")
            "$FLOW" up --foreground --listen "localhost:$PORT" >service.url &
            for _ in {1..1200}; do [[ -s service.url ]] || sleep 0.1; done ;;
        "secret set") if [[ -p /dev/stdin ]]; then "$FLOW" "$@"; else "$FLOW" "$@" <<<"$SECRET"; fi ;;
        *) "$FLOW" "${words[@]}" ;;
    esac
}
"#;

fn shop(request: &Request) -> Reply {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let body = match path {
        "/orders" if query.ends_with("after=B") => json!({"orders": [{"id": 3, "cents": 500}], "next": null}),
        "/orders" => json!({"orders": [{"id": 1, "cents": 1200}, {"id": 2, "cents": 300}], "next": "B"}),
        "/charges" => json!({"id": "ch_1"}),
        "/v1/chat/completions" => return reply(request, &text(r#"{"kind": "bug"}"#)),
        "/receipts" | "/refunds" | "/alerts" => json!({}),
        _ => return (404, String::new(), String::new()),
    };
    (200, String::new(), body.to_string())
}

/// Follows a page, and gives all that its commands printed, and the requests that they caused.
fn follow(name: &str) -> (String, Vec<Request>) {
    let project = Project::new();
    let api = Api::answering(shop);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut page = std::fs::read_to_string(repository(&format!("docs/how-to/{name}.md"))).unwrap();
    for origin in ["https://api.example.com", "https://ntfy.example.com", "http://127.0.0.1:11434"] {
        page = page.replace(origin, &api.url(""));
    }
    let page = page.replace("api.example.com", &api.host);
    let page = ["9233", "9234"]
        .iter()
        .fold(page, |page, usual| page.replace(&format!("localhost:{usual}"), &format!("localhost:{port}")));

    for file in code_blocks(&page, "yaml") {
        project.write(file.lines().next().unwrap().strip_prefix("# ").unwrap(), file);
    }
    let lines = code_blocks(&page, "sh").flat_map(str::lines).map(|line| match line.split_once("# fails") {
        Some((command, _)) => format!("if {command}; then exit 9; fi\n"),
        // A function in the background would be a shell of its own, and its `flow` would outlive the test.
        None if line.ends_with('&') => format!("\"$FLOW\"{}\n", line.strip_prefix("flow").unwrap()),
        None => format!("{line}\n"),
    });
    let flow = project.command(&[]);
    let mut bash = outside("bash");
    bash.args(["-c", &format!("exec 2>&1\n{READER}{}", String::from_iter(lines))]).current_dir(project.path(""));
    for (name, value) in flow.get_envs() {
        match value {
            Some(value) => bash.env(name, value),
            None => bash.env_remove(name),
        };
    }
    bash.env("FLOW", flow.get_program()).envs([
        ("PORT", &*port),
        ("SECRET", TOKEN),
        ("NO_PROXY", "localhost,127.0.0.1"),
    ]);
    let printed = Ran::from(bash.output().unwrap()).exits(0).stdout;
    for shown in code_blocks(&page, "text").flat_map(str::lines) {
        assert_mentions(&printed, &Vec::from_iter(shown.split('…')));
    }
    (printed, api.requests())
}

fn targets(requests: &[Request]) -> Vec<&str> {
    requests.iter().map(|request| request.target.as_str()).collect()
}

#[test]
#[ignore = "needs bash and jq; .ci/run installs them"]
fn outside_calling_an_api_with_a_key() {
    let (printed, requests) = follow("call-an-api");
    assert_eq!(targets(&requests), ["/orders?status=open"]);
    assert_eq!(requests[0].header("authorization"), format!("Bearer {TOKEN}"));
    assert!(!printed.contains(TOKEN));
}

#[test]
#[ignore = "needs bash and jq; .ci/run installs them"]
fn outside_paging_through_results() {
    assert_eq!(targets(&follow("page-through-results").1), ["/orders?after=", "/orders?after=B"]);
}

#[test]
#[ignore = "needs bash and jq; .ci/run installs them"]
fn outside_asking_for_approval() {
    let (_, requests) = follow("ask-for-approval");
    let refunds = Vec::from_iter(requests.iter().filter(|it| it.target == "/refunds").map(Request::json));
    assert_eq!(refunds, [json!({"order": "A-1042", "cents": 20000})]);
}

#[test]
#[ignore = "needs bash and jq; .ci/run installs them"]
fn outside_running_nightly() {
    assert_eq!(targets(&follow("run-nightly").1), ["/orders?since=0", "/orders?since=2"]);
}

#[test]
#[ignore = "needs bash, curl, jq and openssl; .ci/run installs them"]
fn outside_reacting_to_a_webhook() {
    assert_mentions(&follow("react-to-a-webhook").0, &[r#""joined":false"#]);
}

#[test]
#[ignore = "needs bash and jq; .ci/run installs them"]
fn outside_using_a_model() {
    assert_eq!(targets(&follow("use-a-model").1), ["/v1/chat/completions"]);
}

#[test]
#[ignore = "needs bash and jq; .ci/run installs them"]
fn outside_recovering_a_run() {
    assert_eq!(targets(&follow("recover-a-run").1), ["/charges", "/recepits", "/receipts"]);
}

#[test]
#[ignore = "needs bash, curl and jq; .ci/run installs them"]
fn outside_serving_a_team() {
    assert_mentions(&follow("serve-a-team").0, &[r#""action":"signal","principal":"flowstate:token#lead""#]);
}
