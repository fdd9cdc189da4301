//! `llm` and `flow model`.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::api::Api;
use super::model_api::{APIS, Says, reply, text};
use super::{TOKEN, steps};
use crate::support::{Project, assert_mentions, eventually, flowfile};

pub(super) const SORT: &str = "{id: ask, llm: {model: m, system: Be brief., prompt: Sort it., max_tokens: 50, \
    schema: {type: object, properties: {kind: {enum: [bug, wish]}}, required: [kind]}}}";
const HELLO: &str = "{id: ask, retry: {interval: 1ms}, llm: {model: m, prompt: Hello}}";

fn asking(step: &str, api: &str, server: &Api) -> Project {
    let project = Project::with(steps(&[step]));
    project.add_model(api, server, "");
    project
}

fn run(project: &Project) -> Value {
    project.run(&["-o", "json"]).json()
}

#[test]
fn a_wrong_answer_is_asked_for_again_with_its_fault_and_a_fenced_one_is_read() {
    for api in APIS {
        let server = Api::model(vec![
            text(r#"{"kind": "task"}"#),
            text("Sure!\n```json\n{\"kind\": \"bug\"}\n```\nAnything else?"),
        ]);
        let run = run(&asking(SORT, api, &server));
        assert_eq!(run["outputs"]["steps"]["ask"]["json"], json!({"kind": "bug"}), "{run}");
        assert_eq!(run["usage"], json!({"inputTokens": "20", "outputTokens": "10"}));
        assert_mentions(&server.requests()[1].body, &["at /kind", "Be brief.", "json_schema"]);
        assert!(!server.requests()[0].body.contains("temperature"));
    }
}

#[test]
fn an_answer_that_is_cut_refused_or_never_fits_fails_and_its_tokens_count() {
    let cases = [
        (Says::Cut, "LimitExceeded", "cut short", "5"),
        (Says::Refusal, "InvalidOutput", "refused", "5"),
        (text("It is a bug."), "InvalidOutput", "\"It is a bug.\"", "15"),
    ];
    for api in APIS {
        for (says, kind, words, tokens) in cases.clone() {
            let run = run(&asking(SORT, api, &Api::model(vec![says])));
            assert_eq!((&run["error"]["kind"], &run["usage"]["outputTokens"]), (&json!(kind), &json!(tokens)), "{run}");
            assert_mentions(run["error"]["message"].as_str().unwrap(), &[words]);
        }
    }
}

#[test]
fn a_record_type_is_enforced_with_its_rules_and_defaults_and_types_the_answer() {
    let source = |read: &str| {
        flowfile(&format!(
"types: {{Slot: {{fields: {{seats: {{type: int, required: true, must: this > 0}}, room: {{type: string, default: hall}}}}}}}}
steps: [{{id: ask, llm: {{model: m, prompt: Book., schema: Slot, outputs: {{slot: '${{response.json}}'}}}}}}]
outputs: {{it: {{value: \"${{steps.ask.slot{read}}}\"}}}}"
))
    };
    let server = Api::model(vec![text(r#"{"seats": 0}"#), text(r#"{"seats": 2}"#)]);
    let project = Project::with(source(""));
    project.add_model("chat", &server, "");
    let run = run(&project);
    assert_eq!(
        (&run["runOutputs"]["it"], &run["usage"]["inputTokens"]),
        (&json!({"seats": 2, "room": "hall"}), &json!("20")),
        "{run}"
    );
    assert_mentions(&server.requests()[1].body, &["must satisfy `this > 0`; got 0"]);
    project.write("w.yaml", source(".seats + 'x'")).run(&[]).refuses(&["int + string"]);
}

#[test]
fn what_the_sdks_retry_is_retried_and_no_error_says_where_the_model_is_or_its_key() {
    let quota = r#"{"error": {"code": "insufficient_quota", "message": "pay"}}"#;
    let cases = [
        (429, "retry-after-ms: 5\r\n", "{}", true),
        (409, "", "{}", true),
        (529, "", "{}", true),
        (400, "x-should-retry: true\r\n", "{}", true),
        (500, "x-should-retry: false\r\n", "{}", false),
        (429, "", quota, false),
        (400, "", "", false),
        (200, "", "<html>", false),
    ];
    for (status, headers, body, is_retried) in cases {
        let calls = AtomicUsize::new(0);
        let server = Api::answering(move |request| match (calls.fetch_add(1, Ordering::SeqCst), body) {
            (0, "") => {
                (status, headers.into(), format!("{} at {}", request.header("authorization"), request.header("host")))
            }
            (0, _) => (status, headers.into(), body.into()),
            _ => reply(request, &text("Hi")),
        });
        let project = Project::with(steps(&[HELLO]));
        project.type_in(&format!("secret set KEY --for {}", server.host)).exits(0);
        project.add_model("chat", &server, "--key KEY");
        let run = run(&project);
        assert_eq!(run["status"] == "STATUS_COMPLETED", is_retried, "{status} {headers}: {run}");
        assert_eq!(server.requests()[0].header("authorization"), format!("Bearer {TOKEN}"));
        assert!(!run.to_string().contains(TOKEN) && !run.to_string().contains("127.0.0.1"), "{run}");
    }
}

#[test]
fn a_server_that_wants_the_newer_name_for_the_limit_gets_it() {
    let server = Api::answering(|request| match request.json()["max_tokens"].is_null() {
        true => reply(request, &text(r#"{"kind": "bug"}"#)),
        false => (400, String::new(), r#"{"error": {"message": "Use 'max_completion_tokens' instead."}}"#.into()),
    });
    asking(SORT, "chat", &server).run(&[]).exits(0);
    assert_eq!(server.requests()[1].json()["max_completion_tokens"], 50);
}

#[test]
fn a_run_waits_for_its_model_and_then_its_key_and_the_model_opens_no_host() {
    let (project, server) = (Project::new(), Api::model(vec![text("Hi")]));
    let mut agent = project.agent();
    let started = agent.must("run", json!({"source": steps(&[HELLO, &super::get_step("get", &server.url("/"))])}));
    let id = started["workflowId"].as_str().unwrap();
    assert_eq!(started["needs"][0]["command"], "flow model add m --api API --url URL --id ID");
    assert_eq!(project.request_of(id)["kind"], "model");

    project.add_model("anthropic", &server, "--key KEY");
    let run = project.run_when(id, |run| run["pendingPermissions"][0]["kind"] == "secret");
    project.type_in(run["pendingPermissions"][0]["command"].as_str().unwrap()).exits(0);
    eventually(|| !server.requests().is_empty());
    assert_eq!(server.requests()[0].header("x-api-key"), TOKEN);

    let keyless = Project::new();
    keyless.add_model("chat", &server, "");
    let needs = keyless.agent().must(
        "validate",
        json!({"files": [{"name": "w.yaml", "source": steps(&[HELLO, &super::get_step("get", &server.url("/"))])}]}),
    );
    assert_eq!(Vec::from_iter(needs["needs"].as_array().unwrap().iter().map(|need| &need["kind"])), ["host"]);
}

#[test]
fn a_spent_budget_fails_a_local_run_and_holds_a_durable_one() {
    let server = Api::model(vec![text("Hi")]);
    let project = Project::with(steps(&[HELLO]));
    project.add_model("chat", &server, "--daily-tokens 20");
    project.run(&[]).exits(0);
    project.run(&[]).exits(0);
    assert_mentions(&project.run(&[]).exits(1).stderr, &["used 30 of its 20 tokens"]);
    let mut agent = project.agent();
    let id = agent.start(json!({"source": steps(&[HELLO])}));
    let run = project.run_when(&id, |run| run.to_string().contains("--daily-tokens"));
    assert_eq!((&run["status"], server.requests().len()), (&json!("STATUS_RUNNING"), 2));
}

#[test]
fn a_model_that_would_be_unsafe_is_not_added_and_one_that_is_removed_is_gone() {
    let project = Project::new();
    for (flags, words) in [
        ("--url http://models.example.com/v1 --key KEY", "https"),
        ("--url https://me:pw@models.example.com/v1", "password"),
        ("--url ftp://models.example.com", "https://"),
        ("--url https://models.example.com/v1 --key sk-0123456789", "the key itself"),
    ] {
        project.type_in(&format!("model add m --api chat --id small {flags}")).refuses(&[words]);
    }
    project.type_in("model add m --api chat --id small --url https://models.example.com/v1 --rate 5/s").exits(0);
    assert_mentions(&project.type_in("model list").exits(0).stdout, &["agent", "small", "at most 5/s"]);
    project.type_in("model remove m").exits(0);
    assert_eq!(project.read("model list"), json!([]));
}

#[test]
fn validation_names_each_misuse_of_the_new_steps() {
    for (step, words) in [
        ("llm: {model: m}", "exactly one of `prompt`, `messages`"),
        ("llm: {model: m, prompt: a, schema: {type: objekt}}", "not a JSON Schema"),
        ("llm: {model: m, prompt: a, schema: {$ref: 'https://example.com/s.json'}}", "#/$defs/NAME"),
        ("llm: {model: m, prompt: a, schema: {allOf: [{$ref: '#'}, {$ref: '#'}]}}", "refers to itself"),
        ("llm: {model: m, prompt: a, schema: Nope}", "no record type"),
        ("llm: {model: m, prompt: \"${secret('user:A')}\"}", "secret"),
        ("agent: {model: m, prompt: a, tools: [files.*]}", "flow tools add"),
        ("agent: {model: m, prompt: a}", "needs `tools`"),
        ("agent: {model: m, prompt: a, tools: [], approve: some}", "writes"),
        ("agent: {model: m, prompt: a, tools: [], max_turns: 0}", "max_turns"),
        ("tool: {name: http}", "SERVER.TOOL"),
        ("exec: {argv: [git status], dir: /srv}", "bare name"),
        ("exec: {argv: [git], dir: ~/src}", "absolute"),
        ("state: {get: a, set: a, value: 1}", "exactly one"),
        ("state: {set: a}", "add the `value`"),
        ("state: {get: a, if_version: 1}", "goes with"),
    ] {
        let ran = Project::with(steps(&[&format!("{{id: a, {step}}}")])).flow(&["validate", "w.yaml"]).exits(1);
        assert_mentions(&(ran.stdout + &ran.stderr), &[words]);
    }
}

#[test]
fn the_triage_example_sorts_340_issues_closes_what_is_approved_and_remembers() {
    let tracker = Api::answering(|request| {
        let page: usize = request.target.split_once("&page=").map_or(1, |(_, page)| page.parse().unwrap());
        let issue = |number: usize| json!({"number": number, "title": if number.is_multiple_of(10) { "watches" } else { "a crash" }, "body": "x".repeat(2600)});
        let link = format!(
            "Link: <http://{}/issues?per_page=100&page={}>; rel=\"next\"\r\n",
            request.header("host"),
            page + 1
        );
        let issues = Vec::from_iter((1..=340).rev().skip((page - 1) * 100).take(100).map(issue));
        (200, if page < 4 { link } else { String::new() }, json!(issues).to_string())
    });
    let model = Api::answering(|request| {
        reply(
            request,
            &text(if request.body.contains("watches") { r#"{"kind": "spam"}"# } else { r#"It is {"kind": "bug"}."# }),
        )
    });
    let example =
        std::fs::read_to_string(crate::support::repository("crates/mcp/workflows/triage/workflow.yaml")).unwrap();
    assert!(example.lines().count() < 60);
    let project = Project::with(example.replace("https://tracker.example.com", &tracker.url("")));
    project.type_in(&format!("secret set TRACKER_TOKEN --for {}", tracker.host)).exits(0);
    project.type_in(&format!("model add fast --api chat --url {} --id small --rate 500/s", model.url("/v1"))).exits(0);
    let _service = project.service();

    let id = project.start_run();
    let run = project
        .run_when(&id, |run| run["progress"]["pendingWaits"][0].is_object() || run["status"] != "STATUS_RUNNING");
    assert_mentions(&run["progress"]["pendingWaits"].to_string(), &["Close 34 as spam? [340,330,"]);
    project.flow(&["signal", &id, "close", "--data", r#"{"approved": true}"#]).exits(0);
    assert_eq!(project.ended(&id)["error"], json!(null));
    assert_eq!(tracker.requests().iter().filter(|request| request.method == "PATCH").count(), 34);
    assert_eq!(project.type_in("run w.yaml").outputs(), json!({"sorted": {}}));
    assert_eq!(model.requests().len(), 340);
}
