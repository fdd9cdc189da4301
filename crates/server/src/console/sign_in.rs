//! Serves `SignInService`.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use flowstate_api::{Status, pb, rules};
use flowstate_service::Caller;

use super::Console;
use super::unary::{self, Call};
use crate::Authenticator;
use crate::auth::signed_in;
use crate::rpc::{decode, encode};

pub(super) fn routes(console: Arc<Console>) -> Router {
    let team = console.team.clone();
    unary::routes("flowstate.v1.SignInService", move |call| answer(team.clone(), call))
        .layer(from_fn_with_state(console, recognize))
}

async fn recognize(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    if let Ok(caller) = console.caller(&head).await {
        head.extensions.insert(caller);
    }
    next.run(Request::from_parts(head, body)).await
}

async fn get_sign_in(team: &Authenticator, caller: Option<Caller>) -> Result<pb::GetSignInResponse, Status> {
    Ok(pb::GetSignInResponse {
        serves_team: !team.is_anonymous(),
        providers: team.providers(),
        caller: caller.as_ref().map(signed_in).into(),
    })
}

/// Only GetSignIn has a use for the caller.
macro_rules! reply {
    (get_sign_in, $team:ident, $call:ident, $request:ident) => {
        get_sign_in(&$team, $call.caller)
    };
    ($method:ident, $team:ident, $call:ident, $request:ident) => {
        $team.$method($request)
    };
}

macro_rules! answer {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
        async fn answer(team: Authenticator, call: Call) -> Result<Vec<u8>, Status> {
            match call.method.as_str() {
                $($name => {
                    let request: pb::$request = decode(&call.body, call.format)?;
                    rules::check(&request)?;
                    Ok(encode(&reply!($method, team, call, request).await?, call.format))
                })*
                _ => Err(call.unknown()),
            }
        }
    };
}

flowstate_api::sign_in_rpcs!(answer);
