//! The console under `/console/`, and the page for one gate under `/gate/`.
//!
//! The pages hold no data, so anybody under a known host name may load them. The console's RPCs need the operator's
//! token, and a gate's need its link.

mod assets;
mod gate;
mod unary;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{Redirect, Response};
use axum::routing::get;
use flowstate_api::{Code, Status, pb, rules};
use flowstate_engine::Identity;
use flowstate_runtime::{Config, Operator};
use flowstate_service::Caller;
use http::request::Parts;
use http::{HeaderValue, StatusCode, header};

use self::unary::Call;
use crate::audit::Line;
use crate::auth::bearer;
use crate::rpc::{decode, encode};
use crate::{Guard, HttpRefusal, Services, rpc};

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
        Guard::LoopbackHost
            .protect(pages)
            .nest_service("/console/api", Guard::Loopback.protect(api))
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

async fn admit(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let Some(caller) = console.person(&head) else {
        let status = Status::new(Code::Unauthenticated, "the console needs its token; run `flow open` on this machine");
        return HttpRefusal::new("unauthenticated", StatusCode::UNAUTHORIZED, status).answer(&head);
    };
    head.extensions.insert(caller);
    head.headers.remove(header::AUTHORIZATION);
    next.run(Request::from_parts(head, body)).await
}

macro_rules! operate {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
        async fn operate(operator: Operator, call: Call) -> Result<Vec<u8>, Status> {
            let (method, answer) = match call.method.as_str() {
                $($name => {
                    let request: pb::$request = decode(&call.body, call.format)?;
                    rules::check(&request)?;
                    ($name, encode(&operator.$method(request).await?, call.format))
                })*
                _ => return Err(call.unknown()),
            };
            if !method.starts_with("Get") {
                Line { method: Some(method), ..Line::new("operate", Some(&person())) }.write();
            }
            Ok(answer)
        }
    };
}

flowstate_api::operator_rpcs!(operate);
