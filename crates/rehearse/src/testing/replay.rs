//! Starting a case's run from a recorded webhook delivery.

use std::collections::BTreeMap;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::Value;
use flowstate_engine::{Redactor, Run};
use flowstate_tasks::webhook::{Admitted, Delivery, Webhook};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::case::Case;

use super::difference::Difference;
use super::judge::mismatches;
use super::outline::advice;
use super::script::{Expect, Place, Replay};
use super::workflow::Compiled;

const MAX_DELIVERY_BYTES: usize = 1 << 20;

/// A delivery file. The body's bytes are kept as written, since a signature is over them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `headers` and `body`")]
struct Recorded<'a> {
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(borrow)]
    body: Option<&'a RawValue>,
    /// In place of `body`, for one that is not JSON.
    raw_body: Option<String>,
}

/// The run that the delivery starts, or the case's result if it ends before any run starts.
#[allow(clippy::result_large_err, reason = "as for `Case::start`")]
pub(super) fn begin(case: &Case, workflow: &Compiled, replay: &Replay, place: Place) -> Result<Run, pb::TestCase> {
    let case_error = |fault: String| case.no_verdict(&place.error(format_args!("`trigger`: {fault}")));
    let webhook = find(workflow, &replay.webhook).map_err(|error| case_error(error.0))?;
    if webhook.signals() {
        return Err(case_error(
            "this webhook answers a gate and starts no run; script its answer under `signals`, with a `delivery_id`"
                .into(),
        ));
    }
    if case.script.expect.response.is_some() && webhook.respond_within().is_none() {
        return Err(case_error("`expect.response` needs a webhook with `respond_within`".into()));
    }
    let delivery = read(case, &replay.payload)
        .map_err(|fault| case_error(format!("the delivery {:?}: {fault}", replay.payload)))?;
    let admitted = verify(case, &webhook, &delivery, replay).map_err(|error| case_error(error.0))?;
    let admitted =
        admitted.and_then(|()| webhook.admit(&delivery).map_err(|refusal| refusal.to_string()).map_err(Refusal::from));
    let redactor = case.redactor(admitted.iter().flat_map(|admitted| workflow.sensitive_inputs(&admitted.inputs)));
    let started = admitted.and_then(|Admitted { key, inputs, trigger, .. }| {
        let run = Run::new(workflow.plan.clone(), &inputs, case.origin(trigger));
        run.map(|run| (run, key))
    });
    let expect = &case.script.expect;
    let failures = match (started, expect.refused.as_ref().filter(|refused| refused.value)) {
        (Err(_), Some(_)) => Vec::new(),
        (Err(reason), None) => {
            vec![place.finding("trigger", format!("the delivery was refused: {reason}"))]
        }
        (Ok(_), Some(refused)) => {
            vec![refused.place.finding("expect.refused", "the delivery was expected to be refused, and was accepted")]
        }
        (Ok((run, key)), None) => match differences(expect, workflow, &run, &key, &redactor) {
            failures if failures.is_empty() => return Ok(run),
            failures => failures,
        },
    };
    Err(case.verdict(workflow, &redactor, failures, Vec::new()))
}

fn find(workflow: &Compiled, name: &str) -> Result<Webhook, Refusal> {
    let Some(written) = workflow.message.triggers.webhooks.iter().find(|webhook| webhook.name == name) else {
        let names = workflow.message.triggers.webhooks.iter().map(|webhook| webhook.name.as_str());
        return Err(format!("the workflow declares no webhook {name:?}; {}", advice(name, names)).into());
    };
    Webhook::new(written)
}

fn read(case: &Case, path: &str) -> Result<Delivery, Refusal> {
    let source = case.workflow.source();
    let bytes = source.read(&source.locate(path))?;
    if bytes.len() > MAX_DELIVERY_BYTES {
        return Err(format!("it is over the limit of {MAX_DELIVERY_BYTES} bytes; make it smaller").into());
    }
    let text = flowstate_yaml::decode(&bytes).map_err(|error| error.message)?;
    let Recorded { headers, body, raw_body } = serde_json::from_str(&text)
        .map_err(|error| format!("{error}; write JSON such as {{\"headers\": {{\"x-id\": \"1\"}}, \"body\": {{}}}}"))?;
    match raw_body {
        Some(_) if body.is_some() => Err("it has both `body` and `raw_body`; keep one".into()),
        Some(raw) => Ok(Delivery::new(headers, raw)),
        None => Ok(Delivery::new(headers, body.map_or("null", RawValue::get))),
    }
}

/// An outer error is a mistake in the test case. An inner one is the webhook's refusal of the delivery.
fn verify(
    case: &Case,
    webhook: &Webhook,
    delivery: &Delivery,
    replay: &Replay,
) -> Result<Result<(), Refusal>, Refusal> {
    let key = |reference: &_| case.script.secrets.get(&ToString::to_string(reference)).map(|key| key.as_bytes());
    let has_keys = webhook.keys().all(|reference| key(reference).is_some());
    match replay.signature_is_valid {
        Some(_) if has_keys && webhook.issuer().is_none() => {
            Err("`secrets` binds the webhook's keys, so the signature is really verified; remove `signature`".into())
        }
        None | Some(true) if has_keys => Ok(webhook
            .verify(delivery, key, case.started_at())
            .map_err(|refusal| refusal.to_string())
            .map_err(Refusal::from)),
        Some(false) => Ok(Err("the case declares its signature invalid".into())),
        Some(true) | None => Ok(Ok(())),
    }
}

fn differences(expect: &Expect, workflow: &Compiled, run: &Run, key: &str, redactor: &Redactor) -> Vec<pb::Diagnostic> {
    let inputs = expect.inputs.iter();
    let inputs =
        inputs.flat_map(|inputs| mismatches("input", inputs, run.inputs(), &workflow.sensitive_input_names, redactor));
    let key = expect.idempotency_key.as_ref().and_then(|expected| {
        let wanted = Value::from(expected.value.as_str());
        let actual = Value::from(key);
        let message = Difference::between(&wanted, &actual)?.describe("the idempotency key", redactor);
        Some(expected.place.finding("expect.idempotency_key", message))
    });
    inputs.chain(key).collect()
}
