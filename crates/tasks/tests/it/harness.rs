//! Builds requests from CEL text and makes attempts at them.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, Expression, Identity, Input, SecretRef, TaskError, TaskRequest};
use flowstate_tasks::{CancellationToken, Context, EgressPolicy, Network, Secret, SecretError, Secrets, Tasks};
use futures_util::future::BoxFuture;

pub(crate) const TOKEN: &str = "tk/9 \"é\"&z";
pub(crate) const LOOPBACK: &str = "allow_loopback: true";

pub(crate) type Outcome = Result<Map, TaskError>;

pub(crate) fn cel(source: &str) -> Value {
    Expression::parse(source).unwrap().eval(&()).unwrap()
}

/// A request whose inputs are the CEL map `inputs`. In it, the string `secret s:n` is that
/// reference, and `= expr` is that expression, deferred.
pub(crate) fn request(task: &str, inputs: &str) -> TaskRequest {
    let inputs = cel(inputs);
    TaskRequest {
        address: "step".into(),
        step: "step".into(),
        is_undo: false,
        in_callee: false,
        task: task.into(),
        plugin: None,
        attempt: 1,
        inputs: entries(inputs.as_map().unwrap()).collect(),
        scope: cel("{'vars': {'wanted': 404}}").as_map().unwrap().clone(),
        timeout: Duration::from_secs(60),
        handling: Default::default(),
    }
}

/// An `http` request for `url`, with the map entries in `rest`.
pub(crate) fn http(url: &str, rest: &str) -> TaskRequest {
    request("http", &format!("{{'url': {url:?}, {rest}}}"))
}

fn entries(map: &Map) -> impl Iterator<Item = (String, Input)> {
    map.in_written_order().map(|(key, value)| (key.as_str().unwrap().to_owned(), input(value)))
}

fn input(value: &Value) -> Input {
    let is_plain = |value: &Value| matches!(input(value), Input::Value(_));
    match value {
        Value::String(text) if text.starts_with("= ") => Input::Deferred(Expression::parse(&text[2..]).unwrap().into()),
        Value::String(text) if text.starts_with("secret ") => {
            let (scheme, name) = text[7..].split_once(':').unwrap();
            Input::Secret(SecretRef { scheme: scheme.into(), name: name.into() })
        }
        Value::List(list) if !list.iter().all(is_plain) => Input::List(list.iter().map(input).collect()),
        Value::Map(map) if !map.iter().all(|(_, value)| is_plain(value)) => Input::Map(entries(map).collect()),
        _ => Input::Value(value.clone()),
    }
}

pub(crate) fn context() -> Context {
    Context {
        state: None,
        identity: Identity::local(),
        workflow: "flow".into(),
        run_id: "run".into(),
        local: false,
        logs: Arc::new(drop),
    }
}

pub(crate) async fn attempt(tasks: &Tasks, request: &TaskRequest) -> Outcome {
    tasks.attempt(request, &context(), &CancellationToken::new()).await
}

/// The policy with the flow-mapping entries `settings` under `egress:`.
pub(crate) fn policy(settings: &str) -> EgressPolicy {
    EgressPolicy::parse(format!("egress: {{{settings}}}").as_bytes()).unwrap()
}

/// Every name is 127.0.0.1, but for `missing.test`. There are no certificates and no variables.
pub(crate) fn network() -> Network {
    let resolve = async |host: String| match host.as_str() {
        "missing.test" => Err(io::Error::other("no such host")),
        _ => Ok(vec![Ipv4Addr::LOCALHOST.into()]),
    };
    Network::default().with_resolver(resolve).with_roots(Vec::new).with_environment(|_| None)
}

pub(crate) fn tasks(settings: &str) -> Tasks {
    tasks_on(settings, network())
}

pub(crate) fn tasks_on(settings: &str, network: Network) -> Tasks {
    Tasks::on_network(policy(settings), network).with_secrets(Safe)
}

/// `safe:token` is [`TOKEN`], `text:x` is `x`, and `down:` is unavailable.
struct Safe;

impl Secrets for Safe {
    fn resolve<'a>(
        &'a self,
        reference: &'a SecretRef,
        _: &'a TaskRequest,
        _: &'a Context,
    ) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async {
            match (reference.scheme.as_str(), reference.name.as_str()) {
                ("safe", "token") => Ok(Secret::new(TOKEN)),
                ("text", text) => Ok(Secret::new(text)),
                ("down", _) => Err(SecretError::Unavailable("the safe is down".into())),
                _ => Err(SecretError::Denied("no such secret".into())),
            }
        })
    }
}

#[track_caller]
pub(crate) fn assert_fails(outcome: Outcome, kind: ErrorKind, part: &str) {
    let error = outcome.expect_err(part);
    assert!(error.kind == kind && error.cause.contains(part), "expected {kind}: {part}\n     got {error}");
}

#[track_caller]
pub(crate) fn body(outcome: Outcome) -> String {
    outcome.unwrap().field("body").unwrap().as_str().unwrap().to_owned()
}
