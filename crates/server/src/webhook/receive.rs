//! `POST /webhooks/<workflow>/<trigger>`, from the request to its status.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use flowstate_api::{Code, Status};
use flowstate_service::{Caller, Delivered};
use flowstate_tasks::webhook::{Delivery, Rejection};
use http::request::Parts;
use http::{Method, StatusCode, header};
use serde_json::json;
use tokio::sync::Semaphore;
use tracing::Instrument;

use super::{Hook, Webhooks, respond};
use crate::telemetry::{self, METRICS};
use crate::{HttpRefusal, Limits, Services, read_body};

const PREFIX: &str = "/webhooks/";
const MAX_IN_FLIGHT: usize = 64;

/// How long a delivery may take to send its body. It is short, because unauthenticated senders share a few slots.
const BODY_TIME: Duration = Duration::from_secs(10);

struct Receiver {
    webhooks: Webhooks,
    services: Services,
    places: Semaphore,
}

impl Webhooks {
    /// The routes under `/webhooks/`.
    pub fn routes(self, services: Services) -> Router {
        if self.by_name.is_empty() && self.providers_of.is_none() {
            return Router::new();
        }
        let receiver = Arc::new(Receiver { webhooks: self, services, places: Semaphore::new(MAX_IN_FLIGHT) });
        Router::new().route(PREFIX, any(receive)).route("/webhooks/{*name}", any(receive)).with_state(receiver)
    }
}

async fn receive(State(receiver): State<Arc<Receiver>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let served = head.uri.path().strip_prefix(PREFIX).and_then(|name| receiver.webhooks.by_name.get_key_value(name));
    let span =
        telemetry::request_span(&format!("webhook {}", served.map_or("unknown", |(name, _)| name)), &head.headers);
    let answer = async {
        let answer = receiver.answer(&mut head, body).await;
        let response = answer.unwrap_or_else(|refusal| refusal.answer(&head));
        telemetry::note_outcome(response.status().as_str(), response.status().is_server_error());
        response
    };
    let response = answer.instrument(span).await;
    if let Some((name, _)) = served {
        METRICS.count_delivery(name, response.status());
    }
    response
}

impl Receiver {
    async fn answer(&self, head: &mut Parts, body: Body) -> Result<Response, HttpRefusal> {
        // Take `Content-Type` out, or a refusal might be written as gRPC. A webhook's sender reads the HTTP status,
        // whatever type it sent.
        let content_type = head.headers.remove(header::CONTENT_TYPE).map(|value| (header::CONTENT_TYPE, value));
        if head.method != Method::POST {
            return Err(HttpRefusal::wrong_method("POST"));
        }
        let _place = self
            .places
            .try_acquire()
            .map_err(|_| HttpRefusal::busy(format!("{MAX_IN_FLIGHT} deliveries are at work")))?;
        let limits = head.extensions.get_or_insert_default::<Limits>();
        limits.body_time = limits.body_time.min(BODY_TIME);
        let body = read_body(head, body, self.webhooks.max_bytes).await?;
        let name = head.uri.path().strip_prefix(PREFIX).unwrap_or_default();
        let hook = self.webhooks.find(name, &*self.services.backend()).await.map_err(not_started)?;
        let hook = &*hook.ok_or_else(|| not_accepted("no webhook has this path".into()))?;
        let delivery =
            delivery(head.headers.iter().chain(content_type.iter().map(|(name, value)| (name, value))), body);
        let caller = self.caller(hook, head).await?;
        let work = async {
            let key = |reference: &_| hook.keys.get(reference).map(|key| key.expose().as_bytes());
            let verify = |delivery: &Delivery| hook.webhook.verify(delivery, key, SystemTime::now().into());
            let decompressed = delivery.decompressed(self.webhooks.max_bytes);
            // Some senders sign what they send, and some what they then compress.
            match (verify(&delivery), &decompressed) {
                (Err(_), Ok(Some(plain))) => verify(plain),
                (as_sent, _) => as_sent,
            }
            .map_err(rejected)?;
            head.extensions.insert(caller.clone());
            self.start(hook, &caller, decompressed.map_err(rejected)?.as_ref().unwrap_or(&delivery)).await
        };
        let (run, delivery_id) = match self.services.turns().take(&hook.caller, "delivery", work).await? {
            Taken::Answered(response) => return Ok(response),
            Taken::By(run, delivery_id) => (run, delivery_id),
        };
        let mut body = json!({"workflow_id": run.workflow_id, "run_id": run.run_id, "delivery_id": delivery_id, "joined": run.joined});
        let has_ended = match hook.webhook.respond_within() {
            Some(limit) => respond::add_outcome(&mut body, &self.services.acting_as(caller), &run, limit).await,
            None => false,
        };
        let is_done = run.joined || has_ended || hook.webhook.signals();
        Ok(json_response(if is_done { StatusCode::OK } else { StatusCode::ACCEPTED }, &body))
    }

    /// Whom a delivery acts as: the webhook, or the subject of its token, in the webhook's tenant.
    async fn caller(&self, hook: &Hook, head: &Parts) -> Result<Caller, HttpRefusal> {
        let Some(issuer) = hook.webhook.issuer() else { return Ok(hook.caller.clone()) };
        let authenticator = self
            .webhooks
            .authenticator
            .as_ref()
            .ok_or_else(|| not_accepted("`jwt` needs `flow server` with an auth policy".into()))?;
        let mut caller =
            authenticator.authenticate_under(issuer, &head.headers).await.map_err(|status| match status.code {
                Code::Unavailable => not_started(status),
                _ => not_accepted(format!("`jwt` verification failed: {}", status.message)),
            })?;
        caller.identity.namespace.clone_from(&hook.caller.identity.namespace);
        Ok(caller)
    }

    async fn start(&self, hook: &Hook, caller: &Caller, delivery: &Delivery) -> Result<Taken, HttpRefusal> {
        let admitted = match hook.webhook.admit(delivery) {
            Err(Rejection::Declined(reason)) => {
                tracing::info!(webhook = hook.caller.identity.subject, reason, "a delivery starts nothing");
                return Ok(Taken::Answered(StatusCode::NO_CONTENT.into_response()));
            }
            Err(Rejection::Challenge(challenge)) => {
                return Ok(Taken::Answered(json_response(StatusCode::OK, &json!({"challenge": challenge}))));
            }
            admitted => admitted.map_err(rejected)?,
        };
        let delivery_id = admitted.trigger.delivery_id.clone();
        let is_signal = admitted.signal.is_some();
        let service = self.services.acting_as(caller.clone());
        let run = service
            .deliver(hook.definition.clone(), admitted, hook.saver.clone())
            .await
            .map_err(|status| undelivered(status, is_signal))?;
        Ok(if hook.webhook.is_slacks() {
            Taken::Answered(StatusCode::OK.into_response())
        } else {
            Taken::By(run, delivery_id)
        })
    }
}

/// What became of a genuine delivery.
enum Taken {
    /// This run has it, under this delivery id.
    By(Delivered, String),
    Answered(Response),
}

fn undelivered(status: Status, is_signal: bool) -> HttpRefusal {
    match status.code {
        Code::InvalidArgument => rejected(Rejection::Unmappable(status.message)),
        Code::AlreadyExists => HttpRefusal::new("webhook_conflict", StatusCode::CONFLICT, status),
        Code::FailedPrecondition if is_signal => HttpRefusal::new("webhook_conflict", StatusCode::CONFLICT, status),
        Code::PermissionDenied if is_signal => HttpRefusal::new("webhook_denied", StatusCode::FORBIDDEN, status),
        // The answer may have come before its run.
        Code::NotFound if is_signal => {
            let status =
                Status::new(Code::NotFound, "no open run of this workflow has the entity key that `correlate` gave");
            HttpRefusal::new("webhook_no_run", StatusCode::NOT_FOUND, status).with_header(header::RETRY_AFTER, 5.into())
        }
        _ => not_started(status),
    }
}

fn json_response(status: StatusCode, body: &serde_json::Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

fn delivery<'a>(headers: impl Iterator<Item = (&'a http::HeaderName, &'a http::HeaderValue)>, body: Bytes) -> Delivery {
    Delivery::new(
        headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())),
        body,
    )
}

fn rejected(rejection: Rejection) -> HttpRefusal {
    let (reason, http) = match rejection {
        Rejection::Unverified { .. } => return not_accepted(rejection.to_string()),
        Rejection::Malformed(_) => ("webhook_malformed", StatusCode::BAD_REQUEST),
        Rejection::TooLarge(_) => ("too_large", StatusCode::PAYLOAD_TOO_LARGE),
        Rejection::Undecided(_) => {
            let status =
                Status::new(Code::InvalidArgument, "the webhook's `when` cannot be evaluated over this delivery");
            return HttpRefusal::new("webhook_unmappable", StatusCode::UNPROCESSABLE_ENTITY, status)
                .with_detail(rejection.to_string());
        }
        Rejection::Unmappable(_) | Rejection::Declined(_) | Rejection::Challenge(_) => {
            ("webhook_unmappable", StatusCode::UNPROCESSABLE_ENTITY)
        }
    };
    HttpRefusal::new(reason, http, Status::new(Code::InvalidArgument, rejection.to_string()))
}

/// The same for a wrong path and a wrong signature, so that nobody learns which webhooks there are.
fn not_accepted(cause: String) -> HttpRefusal {
    let status = Status::new(Code::NotFound, "the delivery was not accepted");
    HttpRefusal::new("webhook_unverified", StatusCode::NOT_FOUND, status).with_detail(cause)
}

fn not_started(cause: Status) -> HttpRefusal {
    let status = Status::new(Code::Unavailable, "the run could not be started; deliver it again later");
    HttpRefusal::new("webhook_not_started", StatusCode::SERVICE_UNAVAILABLE, status)
        .with_detail(cause.message)
        .with_header(header::RETRY_AFTER, 5.into())
}
