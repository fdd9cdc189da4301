//! `flowstate_run_local`.

use std::time::Duration;

use flowstate_mcp::{EgressPolicy, Identity, Tasks};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::client::{Client, ERAS, flowfile, server};

const GATE: &str = "
steps:
  - {id: gate, wait_for_signal: review}
outputs:
  score: {value: steps.gate.payload.score}
  is_double: {value: type(steps.gate.payload.score) == double}
";

/// Answers one request with 204, and gives its first line.
async fn accept(listener: &TcpListener) -> String {
    let mut stream = BufReader::new(listener.accept().await.unwrap().0);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(stream.read_line(&mut head).await.unwrap(), 0);
    }
    stream.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n").await.unwrap();
    head.lines().next().unwrap().to_owned()
}

#[tokio::test]
async fn it_answers_with_the_run_and_its_logs() {
    let source = flowfile(
        "
inputs:
  n: {type: int, required: true}
  rate: {type: float, required: true}
steps:
  - id: say
    log: {message: 'n is ${inputs.n}', level: warn, fields: {who: '${run.identity.subject}'}}
  - {id: plain, log: {message: done}}
outputs:
  next: {value: inputs.n + 1}
  half: {value: inputs.rate / 2.0}
",
    );
    for era in ERAS {
        let mut client =
            Client::open(server().identity(Identity { subject: "ops".into(), ..Identity::local() }), era).await;
        let result = client.call("run_local", json!({"source": source, "inputs": r#"{"n": 4, "rate": 3}"#})).await;
        assert!(!result.is_error(), "{}", result.text());

        let plain = result.plain();
        assert_eq!(&result.json(), plain);
        assert_eq!((plain["run"].get("workflowId"), &plain["run"]["status"]), (None, &json!("STATUS_COMPLETED")));
        assert_eq!(plain["run"]["outputs"], json!({"steps": {"say": {}, "plain": {}}}));
        assert_eq!(plain["run"]["runOutputs"], json!({"next": 5, "half": 1.5}));
        let first = json!({"level": "WARN", "message": "n is 4", "fields": {"who": "ops"}});
        assert_eq!(plain["logs"], json!([first, {"level": "INFO", "message": "done"}]));
        assert!(plain.get("note").is_none());
    }
}

#[tokio::test]
async fn a_workflows_own_values_stay_whole() {
    let own = json!({"none": null, "zero": 0, "no": false, "text": "", "list": [], "values": {"stepValues": {}}});
    let source = flowfile(
        "inputs: {own: {type: struct}}\nsteps: [{id: a, value: '${inputs.own}'}]\noutputs: {own: {value: inputs.own}}",
    );
    let run = Client::new(server())
        .await
        .call("run_local", json!({"source": source, "inputs": {"own": own}}))
        .await
        .json()["run"]
        .take();
    assert_eq!((&run["runOutputs"]["own"], &run["outputs"]["steps"]["a"]["value"]), (&own, &own));
}

#[tokio::test]
async fn a_failed_run_is_an_error_result_that_still_holds_the_run() {
    let result =
        Client::new(server()).await.run("steps:\n  - {id: a, value: 0}\n  - {id: b, value: 1 / steps.a.value}").await;
    assert!(result.is_error());
    let run = &result.plain()["run"];
    assert_eq!((&run["status"], &run["error"]["kind"]), (&json!("STATUS_FAILED"), &json!("Expression")));
    assert_eq!(run["partialOutputs"]["steps"]["a"]["value"], 0);
    assert!(result.plain().get("logs").is_none());
}

#[tokio::test]
async fn signals_are_queued_and_their_numbers_are_doubles() {
    let arguments = json!({"source": flowfile(GATE), "signals": {"review": {"score": 9}}});
    let result = Client::new(server()).await.call("run_local", arguments).await;
    assert_eq!(result.plain()["run"]["runOutputs"], json!({"score": 9, "is_double": true}));
}

#[tokio::test]
async fn what_cannot_start_is_refused_in_text() {
    let needs_n = flowfile("inputs:\n  n: {type: int, required: true}\nsteps:\n  - {id: a, value: 1}");
    let policed = flowfile(&format!("signals:\n  review:\n    allow: [{{namespace: finance}}]{GATE}"));
    let many_files: Map<_, _> = (0..65).map(|index| (format!("{index}.yaml"), json!(""))).collect();
    let cases = [
        (json!({"source": " \n"}), "`source` is blank"),
        (json!({"source": flowfile("steps:\n  - {id: a, call: b.yaml}")}), "`files`"),
        (json!({"source": needs_n}), r#"input "n" is required"#),
        (json!({"source": needs_n, "inputs": {"n": 4.5}}), r#"input "n" is declared int"#),
        (json!({"source": needs_n, "inputs": {"n": 4, "m": 1}}), r#"input "m" is not declared"#),
        (
            json!({"source": flowfile("steps:\n  - {id: a, call: b.yaml}"), "files": [{"name": "b.yaml", "source": "a: 1"}]}),
            "edition",
        ),
        (json!({"source": needs_n, "files": many_files}), "over the limit of 64"),
        (json!({"source": flowfile(GATE), "signals": {"review=": {}}}), "nothing in this workflow waits"),
        (json!({"source": policed, "signals": {"review": {}}}), "policy"),
    ];
    let mut client = Client::new(server()).await;
    for (arguments, reason) in cases {
        let result = client.call("run_local", arguments).await;
        assert!(result.refusal().contains(reason), "{reason}: {}", result.text());
        assert!(result.0.get("structuredContent").is_none());
    }

    let faults = client.run("steps:\n  - id: a\n    value: ${one}\n  - id: b\n    value: ${two}").await;
    let lines: Vec<_> = faults.refusal().lines().map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!(lines, ["5", "7"], "{}", faults.text());
}

#[tokio::test]
async fn a_run_that_never_ends_times_out() {
    let busy = "
steps:
  - id: spin
    loop:
      max_iterations: 100000
      until: 'false'
      steps: [{id: work, value: 'size(lists.range(5000).map(n, n * n))'}]
";
    let mut client = Client::new(server().run_local_timeout(Duration::from_millis(200))).await;
    for body in [busy, "steps:\n  - {id: nap, sleep: 1h}", GATE] {
        let result = client.run(body).await;
        assert!(result.is_error());
        assert_eq!(result.json()["run"]["status"], "STATUS_TIMED_OUT", "{body}");
    }
    let note = &client.run("steps:\n  - {id: nap, sleep: 1h}").await.json()["note"];
    assert_eq!(note, "A local run may take 200ms. For a run that takes longer, use flowstate_run.");
    let note = &client.run(GATE).await.json()["note"];
    assert_eq!(note, r#"Step `gate` waited for the signal "review"; give it in `signals`."#);
}

#[tokio::test]
async fn a_runaway_comprehension_fails_its_step() {
    let body = "steps:\n  - {id: a, value: 'lists.range(9999).map(x, lists.range(9999).map(y, x * y))'}";
    let result = Client::new(server()).await.run(body).await;
    assert!(result.refusal().contains("cost limit exceeded"), "{}", result.text());
}

#[tokio::test]
async fn sensitive_values_are_withheld_unless_the_operator_says_otherwise() {
    let source = flowfile(
        "
inputs:
  pin: {type: string, required: true, sensitive: true}
steps:
  - {id: copy, value: 'pin=${inputs.pin}'}
  - {id: say, log: {message: '${steps.copy.value}'}}
outputs:
  code: {value: inputs.pin, sensitive: true}
  length: {value: size(inputs.pin)}
",
    );
    let arguments = json!({"source": source, "inputs": {"pin": "plum-4471"}});
    let withheld = Client::new(server()).await.call("run_local", arguments.clone()).await;
    assert!(!withheld.0.to_string().contains("plum-4471"), "{}", withheld.text());
    assert_eq!(withheld.plain()["run"]["runOutputs"], json!({"code": "[redacted: code]", "length": 9}));
    assert_eq!(withheld.plain()["logs"][0]["message"], "pin=[redacted: pin]");

    let revealed = Client::new(server().reveal_sensitive(true)).await.call("run_local", arguments).await;
    assert_eq!(revealed.plain()["run"]["runOutputs"]["code"], "plum-4471");
    assert_eq!(revealed.plain()["logs"][0]["message"], "pin=plum-4471");
}

#[tokio::test]
async fn logs_are_capped_by_count_and_by_size() {
    let mut client = Client::new(server()).await;
    for (count, length, kept) in [(200, 1, 200), (250, 1, 200), (20, 1024, 16)] {
        let each = format!(
            "{{items: 'lists.range({count})', steps: [{{id: say, log: {{message: {}}}}}]}}",
            "x".repeat(length)
        );
        let answer = client.run(&format!("steps:\n  - {{id: each, for_each: {each}}}")).await.json();
        let logs = answer["logs"].as_array().unwrap();
        assert_eq!(logs.len(), kept + usize::from(count > kept));
        if let Some(rest) = logs.get(kept) {
            assert!(rest["message"].as_str().unwrap().ends_with(&format!(": {}", count - kept)), "{rest}");
        }
    }
}

#[tokio::test]
async fn egress_is_denied_by_default() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let body = format!("steps:\n  - {{id: get, http: {{url: 'http://{}/'}}}}", listener.local_addr().unwrap());
    let result = Client::new(server()).await.run(&body).await;
    assert_eq!(result.plain()["run"]["error"]["kind"], "PolicyDenied");
}

#[tokio::test]
async fn a_cancelled_call_undoes_its_work() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/seat", listener.local_addr().unwrap());
    let source = flowfile(&format!(
        "
steps:
  - id: hold
    http: {{url: '{url}', method: PUT}}
    undo:
      http: {{url: '{url}', method: DELETE}}
  - {{id: gate, wait_for_signal: go}}
"
    ));
    let mut client = Client::new(server().tasks(Tasks::new(EgressPolicy::public_only(true)))).await;
    let call = json!({"name": "flowstate_run_local", "arguments": {"source": source}, "_meta": {"progressToken": 1}});
    let id = client.send("tools/call", call).await;
    assert_eq!(accept(&listener).await, "PUT /seat HTTP/1.1");
    while !client.receive().await["params"]["message"].as_str().unwrap().contains("is waiting") {}

    client.notify("notifications/cancelled", json!({"requestId": id})).await;
    assert_eq!(accept(&listener).await, "DELETE /seat HTTP/1.1");
    assert_eq!(client.close().await, [] as [Value; 0]);
}
