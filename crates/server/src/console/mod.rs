//! The console under `/console/`, and the page for one gate under `/gate/`.
//!
//! The pages hold no data, so anybody under a known host name may load them. The console's RPCs need the token of
//! `flow open` or one that the team's server admits, and a gate's need its link.

mod assets;
mod gate;
mod sign_in;
mod unary;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{Redirect, Response};
use axum::routing::get;
use flowstate_api::{Code, Status, pb, rules};
use flowstate_backend::{AuditLine, Tenant};
use flowstate_engine::Identity;
use flowstate_runtime::{Config, Operator};
use flowstate_service::{Caller, CallerRole};
use http::request::Parts;
use http::{HeaderValue, StatusCode, header};

use self::unary::Call;
use crate::auth::bearer;
use crate::refusal::internal_error;
use crate::refusal::refusal_line;
use crate::rpc::{decode, encode};
use crate::{Authenticator, Guard, HttpRefusal, Services, rpc};

/// The pages load only their own files, and cannot be framed. No script can turn text into markup.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// What the pages are served from.
pub struct Console {
    /// The runs.
    pub services: Services,
    /// The settings.
    pub operator: Operator,
    /// Where this process listens.
    pub url: String,
    /// Whose tokens it takes beside that of `flow open`. An anonymous one adds nobody.
    pub team: Authenticator,
}

impl Console {
    /// The pages and their RPCs. It has no fallback.
    pub fn routes(self) -> Router {
        let console = Arc::new(self);
        let operator = console.operator.clone();
        let api = unary::routes("flowstate.v1.OperatorService", move |call| operate(operator.clone(), call))
            .fallback_service(rpc::routes(console.services.clone()))
            .layer(from_fn_with_state(console.clone(), admit));
        let pages = Router::new()
            .route("/console", get(Redirect::temporary("/console/")))
            .route("/console/", get(assets::console))
            .route("/console/{*path}", get(assets::console));
        // A team's server has a public name. Its tokens are not sent by themselves, as cookies are, so any name is safe.
        let (pages, guard) = match console.team.is_anonymous() {
            true => (Guard::LoopbackHost.protect(pages), Guard::Loopback),
            false => (pages, Guard::SameOrigin),
        };
        pages
            .nest_service("/console/api", guard.protect(api))
            .nest_service("/sign-in", guard.protect(sign_in::routes(console.clone())))
            .merge(gate::routes(console))
            .layer(map_response(async |mut response: Response| {
                let headers = response.headers_mut();
                HEADERS
                    .into_iter()
                    .for_each(|(name, value)| drop(headers.insert(name, HeaderValue::from_static(value))));
                headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
                response
            }))
    }

    /// Sends whoever opens the bare address to the console.
    pub fn home() -> Router {
        Guard::LoopbackHost.protect(Router::new().route("/", get(Redirect::temporary("/console/"))))
    }

    /// Who the request's token proves: the person at this machine, or a member of the team.
    async fn caller(&self, head: &Parts) -> Result<Caller, HttpRefusal> {
        match self.person(head) {
            Some(person) => Ok(person),
            None if self.team.is_anonymous() => Err(needs_token()),
            None => self.team.authenticate(&head.headers).await,
        }
    }

    /// The person at this machine, if the request has their token.
    fn person(&self, head: &Parts) -> Option<Caller> {
        let config = Config::at(self.operator.config.as_deref());
        (Guard::Loopback.check(head).is_ok() && config.is_operator_token(bearer(&head.headers)?)).then(person)
    }
}

/// The same caller as in a terminal.
fn person() -> Caller {
    Caller::local(Identity::local())
}

fn needs_token() -> HttpRefusal {
    let status = Status::new(Code::Unauthenticated, "the console needs its token; run `flow open` on this machine");
    HttpRefusal::new("unauthenticated", StatusCode::UNAUTHORIZED, status)
}

async fn admit(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let caller = match console.person(&head) {
        Some(person) => person,
        None if console.team.is_anonymous() => return needs_token().answer(&head),
        None => return console.team.clone().admit(Request::from_parts(head, body), next).await,
    };
    head.extensions.insert(caller);
    head.headers.remove(header::AUTHORIZATION);
    next.run(Request::from_parts(head, body)).await
}

macro_rules! operate {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
        async fn operate(operator: Operator, call: Call) -> Result<Vec<u8>, Status> {
            let caller = call.caller.as_ref().ok_or_else(internal_error)?;
            if let Err(status) = caller.role.require(CallerRole::Operator, "OperatorService") {
                refusal_line("permission_denied", &status.message).by(&caller.identity).write();
                return Err(status);
            }
            let operator = Operator { tenant: Tenant::of(&caller.identity), ..operator };
            let (method, answer) = match call.method.as_str() {
                $($name => {
                    let request: pb::$request = decode(&call.body, call.format)?;
                    rules::check(&request)?;
                    ($name, encode(&operator.$method(request).await?, call.format))
                })*
                _ => return Err(call.unknown()),
            };
            if !method.starts_with("Get") {
                AuditLine { method: method.into(), ..AuditLine::new("operate") }.by(&caller.identity).write();
            }
            Ok(answer)
        }
    };
}

flowstate_api::operator_rpcs!(operate);
