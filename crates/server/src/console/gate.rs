//! The page for one gate, and `GateService`. A signed link is the only credential, and opens nothing else.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use flowstate_api::pb::get_gate_response;
use flowstate_api::{Code, Status, WorkflowService, pb, rules};
use flowstate_engine::Identity;
use flowstate_runtime::Config;
use flowstate_runtime::notify::{GateLink, LinkKey};
use flowstate_service::{Caller, CallerRole};
use http::Method;
use url::Url;

use super::unary::{self, Call};
use super::{Console, assets};
use crate::guard::{check_origin, check_origins};
use crate::rpc::{decode, encode};

/// Under the half minute after which some proxies give up.
const LONGEST_WAIT: Duration = Duration::from_secs(25);
const RECEIPT_LIFE: Duration = Duration::from_hours(1);

pub(super) fn routes(console: Arc<Console>) -> Router {
    let gates = Gates(console.clone());
    Router::new()
        .route("/gate/", get(assets::gate))
        .route("/gate/{name}", get(assets::gate))
        .nest_service("/gate/api", unary::routes("flowstate.v1.GateService", move |call| answer(gates.clone(), call)))
        .layer(from_fn_with_state(console, admit))
}

async fn admit(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let config = Config::open(console.operator.config.as_deref()).ok();
    let public = config.as_ref().and_then(Config::public_url).map(|url| url.0.clone());
    let known = Vec::from_iter(public.into_iter().chain(Url::parse(&console.url).ok()));
    // The page itself is opened from a chat or a mail, which is another site.
    let checked = match head.method == Method::POST {
        is_call if console.team.is_anonymous() => check_origins(&head, &known, is_call),
        true => check_origin(&head, &known),
        false => Ok(()),
    };
    if let Err(refusal) = checked {
        return refusal.answer(&head);
    }
    // Somebody whose role cannot answer gates is only the holder of the link.
    if let Some(person) = console.caller(&head).await.ok().filter(|caller| caller.role >= CallerRole::Approver) {
        head.extensions.insert(person);
    }
    next.run(Request::from_parts(head, body)).await
}

#[derive(Clone)]
struct Gates(Arc<Console>);

impl Gates {
    async fn get_gate(
        &self,
        request: pb::GetGateRequest,
        person: Option<Caller>,
    ) -> Result<pb::GetGateResponse, Status> {
        let (link, _) = self.verify(&request.link)?;
        let person = person.filter(|person| person.identity.namespace == link.tenant.0);
        let services = &self.0.services;
        let holder = holder_of(&link);
        let service = services.acting_as(holder.clone());
        let wait = flowstate_api::time::duration(LONGEST_WAIT).into();
        let cursor = service.get_change(pb::GetChangeRequest { cursor: request.cursor, wait }).await?.cursor;
        let read = async {
            match link.receipt_until {
                Some(until) if until > now() => service.after_gate(&link.gate).await,
                _ => service.gate(&link.gate).await,
            }
        };
        let gate = services.turns().take(&holder, "GetGate", read).await?;
        Ok(pb::GetGateResponse { cursor, needs_sign_in: gate.needs_sign_in && person.is_none(), ..gate })
    }

    async fn answer_gate(
        &self,
        request: pb::AnswerGateRequest,
        person: Option<Caller>,
    ) -> Result<pb::AnswerGateResponse, Status> {
        let shown = self
            .get_gate(pb::GetGateRequest { link: request.link.clone(), cursor: String::new() }, person.clone())
            .await?;
        if shown.state != get_gate_response::State::STATE_OPEN {
            return Err(Status::new(Code::FailedPrecondition, "this question is closed, so the answer was not taken"));
        }
        if shown.needs_sign_in {
            let message =
                "it matters who answers this question, so a link is not enough; answer it in the console or a terminal";
            return Err(Status::new(Code::PermissionDenied, message));
        }
        let (link, key) = self.verify(&request.link)?;
        let person = person.filter(|person| person.identity.namespace == link.tenant.0);
        let signal = pb::SignalRequest {
            workflow_id: link.gate.workflow_id.clone(),
            run_id: link.gate.run_id.clone(),
            gate: link.gate.address.clone(),
            name: shown.gate.signal_name.clone(),
            payload: request.payload,
            from_agent: false,
        };
        self.0.services.of(person.unwrap_or_else(|| holder_of(&link))).signal(signal).await?;
        let receipt = key.sign(&GateLink { receipt_until: Some(now() + RECEIPT_LIFE.as_secs()), ..link });
        Ok(pb::AnswerGateResponse { receipt })
    }

    fn verify(&self, text: &str) -> Result<(GateLink, LinkKey), Status> {
        let key =
            Config::at(self.0.operator.config.as_deref()).channels().ok().and_then(|channels| channels.link_key());
        key.and_then(|key| Some((key.verify(text)?, key))).ok_or_else(|| {
            Status::new(Code::NotFound, "this link is not valid; check that all of it was copied from the message")
        })
    }
}

/// Whoever has the link. They are `local`, since nobody has verified who they are.
fn holder_of(link: &GateLink) -> Caller {
    Caller::local(Identity {
        issuer: "flowstate:link".into(),
        subject: "link-holder".into(),
        namespace: link.tenant.0.clone(),
        ..Identity::default()
    })
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

macro_rules! answer {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
        async fn answer(gates: Gates, call: Call) -> Result<Vec<u8>, Status> {
            match call.method.as_str() {
                $($name => {
                    let request: pb::$request = decode(&call.body, call.format)?;
                    rules::check(&request)?;
                    Ok(encode(&gates.$method(request, call.caller).await?, call.format))
                })*
                _ => Err(call.unknown()),
            }
        }
    };
}

flowstate_api::gate_rpcs!(answer);
