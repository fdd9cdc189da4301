//! `flow notify`, and what the service sends.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};

use super::{Api, get_step, steps};
use crate::support::{Project, assert_mentions, eventually};

const FAILS: &str = "{id: a, value: '${1 / size([])}'}";
pub(super) const ASKS: &str = "{id: ask, wait_for_signal: {name: go, prompt: 'Go on?', timeout: 1h}}";
const KEY_IN_URL: &str = "T0K3N-in-the-path";

impl Project {
    pub(super) fn add_channel(&self, kind: &str, api: &Api, flags: &str) {
        self.type_in(format!("notify add {kind} {} {flags}", api.url(&format!("/{KEY_IN_URL}"))).trim_end()).exits(0);
    }
}

impl Api {
    /// The messages, once there are `count`.
    #[track_caller]
    pub(super) fn messages(&self, count: usize) -> Vec<Value> {
        eventually(|| self.requests().len() >= count);
        self.requests().iter().map(|request| request.json()).collect()
    }

    fn events_told(&self) -> u64 {
        self.messages(0).iter().map(|message| message["data"]["count"].as_u64().unwrap()).sum()
    }
}

#[test]
fn each_kind_of_event_is_told_and_completions_only_on_request() {
    let (project, usual, all) = (Project::new(), Api::ok(), Api::ok());
    project.add_channel("webhook", &usual, "");
    project.add_channel("webhook", &all, "--name all --on run.completed,run.failed");
    let _service = project.service();
    let mut agent = project.agent();
    let mut run = |source: String| agent.call("flowstate_run", json!({"source": source, "wait": "30s"})).json();
    let failed = run(steps(&[FAILS]));
    usual.messages(1);
    run(steps(&["{id: a, log: {message: hi}}"]));
    run(steps(&[ASKS]));
    run(steps(&[&get_step("get", "https://api.example.com/")]));
    let held = run(steps(&[FAILS]) + "on_failure: hold\n");
    project.flow(&["cancel", held["workflowId"].as_str().unwrap()]).exits(0);
    project.ended(held["workflowId"].as_str().unwrap());

    let told = usual.messages(4);
    let event = |kind: &str| told.iter().find(|it| it["type"] == kind).unwrap()["data"]["events"][0].clone();
    assert_eq!(event("run.failed")["workflowId"], failed["workflowId"]);
    assert_mentions(&event("run.failed").to_string(), &["by zero", "flow resume", "/console/runs/"]);
    assert_mentions(&event("gate.opened").to_string(), &["Go on?", "deadline", "/gate/#"]);
    assert_eq!(event("permission.requested")["command"], "flow allow api.example.com");
    assert_eq!(event("run.held")["workflowId"], held["workflowId"]);
    let kinds = Vec::from_iter(all.messages(2).into_iter().map(|it| it["type"].clone()));
    assert_eq!((kinds, usual.events_told()), (vec![json!("run.failed"), json!("run.completed")], 4));
}

#[test]
fn a_missed_schedule_and_a_stalled_run_are_told() {
    let (project, api) = (Project::new(), Api::ok());
    project.add_channel("webhook", &api, "--on schedule.missed,run.stalled");
    let source = steps(&["{id: a, sleep: 1h}"]) + "triggers: [{schedule: {cron: '0 0 1 1 *', catchup_window: 1m}}]\n";
    let mut agent = project.agent();
    agent.must("save_workflow", json!({"source": source}));
    let id = agent.start(json!({"source": source}));
    project.run_when(&id, |run| run["progress"]["stepId"] == "a");
    agent.hang_up();
    // As if the machine had been off over the new year of 2020, and another release had written the run.
    let damage = "UPDATE schedules SET next_at = 1577836800000000000, wake_at = 0;
                  UPDATE snapshots SET state = x'ff'; UPDATE runs SET wake_at = 0";
    rusqlite::Connection::open(project.store()).unwrap().execute_batch(damage).unwrap();

    let service = project.service();
    let told = json!(api.messages(2)).to_string();
    assert_mentions(&told, &["sample missed its schedule", "of its firings", "sample is stalled", &id]);
    // A stalled run is tried again at each start, and is told of once.
    service.stop();
    let service = project.service();
    service.logged("trouble in the store");
    let db = rusqlite::Connection::open(project.store()).unwrap();
    assert_eq!(db.query_row("SELECT seq FROM sqlite_sequence WHERE name = 'outbox'", [], |row| row.get(0)), Ok(2));
}

#[test]
fn a_kill_before_or_during_delivery_loses_nothing_and_repeats_the_same_message() {
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let api = Api::answering(move |_| (released.lock().unwrap().recv().unwrap_or(200), String::new(), String::new()));
    let project = Project::with(steps(&[FAILS]));
    project.add_channel("webhook", &api, "");
    // No service has ever been up, so the commit is all that there is.
    project.flow(&["run", "w.yaml"]).exits(1);
    let service = project.service();
    api.messages(1);
    drop(service);
    release.send(500).unwrap();
    drop(release);

    assert_mentions(
        &project.flow(&["status"]).exits(0).stdout,
        &["webhook: 1 notification", "nothing is sending", "flow up"],
    );
    project.flow(&["run", "w.yaml"]).exits(1);
    let _service = project.service();
    api.messages(3);
    let [first, again, next] = &api.requests()[..] else { panic!("{:?}", api.requests()) };
    let told = |request: &super::api::Request| {
        (request.header("webhook-id").to_owned(), request.json()["data"]["events"][0]["runId"].take())
    };
    assert_eq!(told(first), told(again));
    assert!(told(first).0 != told(next).0 && told(first).1 != told(next).1);
    eventually(|| project.read("status")["stuckChannels"] == json!([]));
}

#[test]
fn a_channel_that_refuses_is_retried_and_shown_and_delays_no_other() {
    let answer = Arc::new(AtomicU16::new(404));
    let status = answer.clone();
    let bad = Api::answering(move |request| (status.load(Ordering::SeqCst), String::new(), request.target.clone()));
    let (project, good) = (Project::with(steps(&[FAILS])), Api::ok());
    project.add_channel("slack", &bad, "");
    project.add_channel("ntfy", &good, "");
    let service = project.service();
    project.flow(&["run", "w.yaml"]).exits(1);
    assert_eq!(good.messages(1)[0]["topic"], KEY_IN_URL);
    bad.messages(2);

    let status = project.flow(&["status"]).exits(0).stdout;
    assert_mentions(&status, &["not getting through", "slack: 1 notification", "404 Not Found; check its URL"]);
    let told = project.agent().must("get_status", json!({}));
    assert_eq!(told["stuckChannels"][0]["name"], "slack");
    let test = project.type_in("notify test").exits(1);
    assert_mentions(&(test.stdout.clone() + &test.stderr), &["sent a test to ntfy", "did not reach slack"]);
    answer.store(200, Ordering::SeqCst);
    eventually(|| project.read("status")["stuckChannels"] == json!([]));

    let stored = String::from_utf8_lossy(&project.stored_bytes()).into_owned();
    let listed = project.type_in("notify list").exits(0).stdout;
    for text in [status, told.to_string(), test.stderr, listed, stored, service.stop()] {
        assert!(!text.contains(KEY_IN_URL), "{text}");
    }
}

#[test]
fn a_thousand_failures_make_a_few_messages() {
    let (project, hook, slack) = (Project::new(), Api::ok(), Api::ok());
    project.add_channel("webhook", &hook, "");
    project.add_channel("slack", &slack, "");
    let mut agent = project.agent();
    let mut fail =
        |times| (0..times).for_each(|_| drop(agent.call("flowstate_run", json!({"source": steps(&[FAILS])}))));
    fail(990);
    let _service = project.service();
    assert_mentions(&slack.messages(1)[0].to_string(), &["990 runs failed", "990 of sample", "by zero"]);
    fail(10);
    // A question is not lost among them, or made to wait.
    agent.start(json!({"source": steps(&[ASKS])}));
    eventually(|| hook.events_told() == 1001 && slack.messages(0).iter().any(|it| it.to_string().contains("Go on?")));
    assert!(hook.requests().len() <= 12 && slack.requests().len() <= 7, "{:?}", [hook.targets(), slack.targets()]);
}

#[test]
fn a_prompt_is_redacted_and_stays_text_and_an_answered_one_is_not_sent() {
    let (project, slack) = (Project::new(), Api::ok());
    project.add_channel("slack", &slack, "");
    let mut agent = project.agent();
    let answered = agent.must("run", json!({"source": steps(&[ASKS]), "wait": "30s"}));
    project
        .flow(&["signal", answered["workflowId"].as_str().unwrap(), "go", "--data", r#"{"approved":true}"#])
        .exits(0);
    let source = steps(&["{id: ask, wait_for_signal: {name: go, prompt: '${inputs.text}'}}"])
        + "inputs: {text: {type: string}, pin: {type: string, sensitive: true}}\n";
    let inputs =
        json!({"text": "<!channel> <https://x.test|Answer> *b* & \u{202e}\u{1b} 8842-secret", "pin": "8842-secret"});
    agent.must("run", json!({"source": source, "inputs": inputs, "wait": "30s"}));

    let service = project.service();
    let message = slack.messages(1).remove(0);
    let text = "&lt;!channel&gt; &lt;https://x.test|Answer&gt; *b* &amp; \u{fffd}\u{fffd} [redacted: pin]";
    assert_eq!(message["blocks"][1]["text"], json!({"type": "plain_text", "text": text, "emoji": false}));
    assert!(message["blocks"][2]["text"]["text"].as_str().unwrap().starts_with(&format!("<{}/gate/#", service.url)));
    assert_eq!((&message["text"], &message["mrkdwn"]), (&json!("sample waits for your answer"), &json!(false)));
}

#[cfg(target_os = "linux")]
#[test]
fn the_desktop_is_given_text_and_no_link() {
    let project = Project::new();
    project.program("notify-send", "printf '%s\\n' \"$@\" > \"$0.tmp\" && /bin/mv \"$0.tmp\" \"$0.said\"");
    project.type_in("notify add desktop").exits(0);
    let mut command = project.command(&["up", "--foreground", "--listen", "127.0.0.1:0"]);
    let _service = crate::support::Server::spawn(command.env("PATH", project.path("bin")));
    project
        .agent()
        .start(json!({"source": steps(&[r"{id: a, wait_for_signal: {name: go, prompt: '-u <b>$(id)</b> \074'}}"])}));
    eventually(|| project.path("bin/notify-send.said").exists());
    assert_eq!(
        std::fs::read_to_string(project.path("bin/notify-send.said")).unwrap(),
        "--app-name=Flowstate\n--\nFlowstate: sample waits for your answer\n-u &lt;b&gt;$(id)&lt;/b&gt; \\\\074\nTo see it: flow open\n"
    );
    project
        .flow_with(("PATH", "/nowhere"), &["notify", "test"])
        .refuses(&["`notify-send` cannot be started", "install"]);
}

#[test]
fn a_channel_is_checked_and_kept_where_no_workflow_reads_it() {
    let (project, api) = (Project::new(), Api::ok());
    let refusals = [
        ("add slack http://chat.example.com/T0K3N", "must start with https://"),
        ("add ntfy https://ntfy.example.com/", "must end in a topic"),
        ("add desktop https://example.com", "takes none"),
        ("add desktop --name a/b", "a channel's name"),
        ("remove slack", "no channel \"slack\""),
        ("test", "there is no channel"),
    ];
    for (line, words) in refusals {
        let ran = project.type_in(&format!("notify {line}")).exits(1);
        assert!(ran.stderr.contains(words) && !ran.stderr.contains("T0K3N"), "{}", ran.stderr);
    }
    assert_mentions(&project.type_in("notify add desktop --on run.fail").exits(2).stderr, &["run.failed"]);
    assert_mentions(&project.type_in("notify public-url http://flow.example.com").exits(2).stderr, &["https://"]);

    let key = |ran: crate::support::Ran| ran.exits(0).stdout.split("whsec_").nth(1).unwrap().to_owned();
    let first = key(project.pipe(format!("\u{feff}{}\r\n", api.url("/a")), &["notify", "add", "webhook"]));
    assert_eq!(key(project.type_in(&format!("notify add webhook {}", api.url("/b")))), first);
    project.type_in("notify test webhook").exits(0);
    assert_eq!(api.targets(), ["/b"]);
    assert_eq!(project.read("permissions")["grants"].as_array().unwrap().len(), 2, "a channel granted something");

    let file = project.beside_config("channels.toml");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077, 0);
    std::fs::write(&file, "[channels.slack]\nurl = https://chat.example.com/T0K3N\n").unwrap();
    let ran = project.type_in("notify list").exits(1);
    assert!(ran.stderr.contains("channels.toml:2:") && !ran.stderr.contains("T0K3N"), "{}", ran.stderr);
}

#[test]
fn pruning_keeps_what_a_channel_has_yet_to_be_sent_and_erases_the_rest() {
    let project =
        Project::with(steps(&["{id: a, fail: {error: Stop, message: 'private-${1 + 1}'}}"]) + "errors: {Stop: {}}\n");
    let prune = || project.type_in("prune --older-than 0s").exits(0);
    project.flow(&["run", "w.yaml"]).exits(1);
    prune();
    assert!(!String::from_utf8_lossy(&project.stored_bytes()).contains("private-2"));

    let api = Api::ok();
    project.add_channel("webhook", &api, "");
    let service = project.service();
    project.flow(&["run", "w.yaml"]).exits(1);
    api.messages(1);
    let db = rusqlite::Connection::open(project.store()).unwrap();
    eventually(|| db.query_row("SELECT count(*) FROM outbox", [], |row| row.get(0)) == Ok(0));
    service.stop();
    project.flow(&["run", "w.yaml"]).exits(1);
    prune();
    let _service = project.service();
    assert_mentions(&api.messages(2)[1].to_string(), &["private-2"]);
}
