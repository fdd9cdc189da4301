use std::sync::{Arc, mpsc};
use std::time::Duration;

use flowstate_cel::{Map, Value};
use flowstate_engine::ErrorKind::{
    Internal, LimitExceeded, PolicyDenied, Timeout, UnknownTask, Upstream, UpstreamUnknown,
};
use flowstate_engine::{Input, MAX_STATE_BYTES, TaskError, TaskRequest, TaskSchema};
use flowstate_tasks::{Attempt, CancellationToken, Context, EgressPolicy, Level, LogRecord, Task, Tasks};

use crate::harness::{Outcome, assert_fails, attempt, cel, context, request, tasks};

/// Does what its input `do` says with its input `with`. It is repeatable unless given `once`.
struct Probe;

impl Task for Probe {
    fn schema(&self) -> TaskSchema {
        TaskSchema::unchecked("probe")
    }

    fn is_repeatable(&self, request: &TaskRequest) -> bool {
        !request.inputs.contains_key("once")
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Outcome {
        let with = match attempt.request().inputs.get("with") {
            Some(input) => attempt.reveal(input).await?,
            None => "".into(),
        };
        let text = with.as_str().unwrap_or_default().to_owned();
        match attempt.value("do").and_then(Value::as_str).unwrap() {
            "hang" => std::future::pending().await,
            "panic" => panic!("dropped {text}"),
            "fail" => return Err(TaskError::new(Upstream, "x".repeat(8190) + &text)),
            "log" => attempt.log(LogRecord {
                level: Level::Info,
                message: text.clone(),
                fields: [("k".into(), text)].into(),
            }),
            _ => {}
        }
        Ok(Map::from_iter([("out", with)]))
    }
}

async fn probe(inputs: &str) -> Outcome {
    attempt(&tasks("").with(Probe), &request("probe", inputs)).await
}

#[tokio::test]
async fn a_task_is_known_only_where_it_was_added() {
    let plain = tasks("");
    let extended = plain.clone().with(Probe);
    assert!(extended.catalog().task("probe").is_some() && plain.catalog().task("probe").is_none());
    assert_fails(
        attempt(&plain, &request("probe", "{}")).await,
        UnknownTask,
        "the tasks are exec, http, llm, log, state, tool",
    );
    assert_fails(attempt(&plain, &request("htp", "{}")).await, UnknownTask, "did you mean \"http\"?");
}

#[tokio::test]
async fn an_interrupted_attempt_is_retried_only_if_repeatable() {
    let tasks = tasks("").with(Probe);
    for (inputs, kind) in [("{'do': 'hang'}", Upstream), ("{'do': 'hang', 'once': true}", UpstreamUnknown)] {
        let request = request("probe", inputs);
        let brief = TaskRequest { timeout: Duration::from_millis(20), ..request.clone() };
        assert_fails(
            attempt(&tasks, &brief).await,
            if kind == Upstream { Timeout } else { kind.clone() },
            "timed out: one attempt exceeded 20ms",
        );

        let context = context();
        let cancel = CancellationToken::new();
        let (outcome, ()) = tokio::join!(biased; tasks.attempt(&request, &context, &cancel), async { cancel.cancel() });
        assert_fails(outcome, kind, "cancelled");
    }
}

#[tokio::test]
async fn a_cancelled_attempt_does_not_start() {
    let cancel = CancellationToken::new();
    cancel.cancel();
    let request = request("probe", "{'do': 'panic', 'once': true}");
    assert_fails(tasks("").with(Probe).attempt(&request, &context(), &cancel).await, Upstream, "cancelled");
}

#[tokio::test]
async fn any_timeout_can_be_waited_for() {
    let endless = TaskRequest { timeout: Duration::MAX, ..request("log", "{'message': 'hi'}") };
    assert_eq!(attempt(&tasks(""), &endless).await, Ok(Map::default()));
}

#[tokio::test]
async fn a_panic_is_a_failure() {
    assert_fails(probe("{'do': 'panic', 'with': 'secret safe:token'}").await, Internal, "panicked: dropped [REDACTED]");
    assert_fails(probe("{'do': 'panic', 'once': true}").await, UpstreamUnknown, "panicked");
}

#[tokio::test]
async fn secrets_leave_by_no_route() {
    let outputs = probe("{'do': 'echo', 'with': {'a': ['secret safe:token', 1]}}").await.unwrap();
    assert_eq!(Value::Map(outputs), cel("{'out': {'a': ['[REDACTED]', 1]}}"));

    let cause = probe("{'do': 'fail', 'with': 'secret safe:token'}").await.unwrap_err().cause;
    assert_eq!(cause.trim_start_matches('x'), "[R...", "scrubbed, then cut");

    let (sender, records) = mpsc::channel();
    let context = Context { logs: Arc::new(move |record| sender.send(record).unwrap()), ..context() };
    let request = request("probe", "{'do': 'log', 'with': 'secret safe:token'}");
    tasks("").with(Probe).attempt(&request, &context, &CancellationToken::new()).await.unwrap();
    let record = records.recv().unwrap();
    assert_eq!([&record.message, &record.fields["k"]], ["[REDACTED]"; 2]);
}

#[tokio::test]
async fn a_secret_that_is_not_obtained_names_its_reference() {
    let cases = [
        ("safe:other", PolicyDenied, "resolving reference safe:other: no such secret"),
        ("down:x", Upstream, "resolving reference down:x: the safe is down"),
        ("text:", PolicyDenied, "the secret is empty"),
    ];
    for (reference, kind, cause) in cases {
        assert_fails(probe(&format!("{{'do': 'echo', 'with': 'secret {reference}'}}")).await, kind, cause);
    }
    let many: Vec<_> = (0..257).map(|n| format!("secret text:s{n}")).collect();
    assert_fails(probe(&format!("{{'do': 'echo', 'with': {many:?}}}")).await, LimitExceeded, "256 secrets");

    let bare = Tasks::new(EgressPolicy::deny_all()).with(Probe);
    let outcome = attempt(&bare, &request("probe", "{'with': 'secret env:KEY'}")).await;
    assert_fails(outcome, PolicyDenied, "resolving reference env:KEY: secret access is not configured on this worker");
}

#[tokio::test]
async fn outputs_are_bounded() {
    let list = |length| Value::from(vec![Value::Null; length]);
    let nested = |depth| (0..depth).fold(Value::Null, |inner, _| vec![inner].into());
    let text = |bytes| Value::from("x".repeat(bytes as usize));
    let cases = [
        (list(4_000_000), list(4_000_001), "4000001 list elements"),
        (nested(32), nested(33), "33 levels"),
        (text(MAX_STATE_BYTES - 20), text(MAX_STATE_BYTES), "over the limit of 268435456"),
    ];
    let echo = async |value| {
        let mut request = request("probe", "{'do': 'echo'}");
        request.inputs.insert("with".into(), Input::Value(value));
        attempt(&tasks("").with(Probe), &request).await
    };
    for (within, over, part) in cases {
        assert!(echo(within).await.is_ok(), "{part}");
        assert_fails(echo(over).await, LimitExceeded, part);
    }
}
