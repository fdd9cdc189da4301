//! Who owns each session, and how many sessions and requests there may be.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use flowstate_api::{Code, Status};
use flowstate_service::Caller;
use http::{StatusCode, header};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::McpLimits;
use crate::HttpRefusal;
use crate::lock::lock;
use crate::shares::Shares;

/// When to try again for a session. They end far less often than requests do.
const RETRY_SECONDS: u16 = 30;

/// A place under a limit, which is given back when its last clone is dropped.
type Place = Arc<OwnedSemaphorePermit>;

fn take(places: Arc<Semaphore>) -> Option<Place> {
    places.try_acquire_owned().ok().map(Arc::new)
}

/// What a request holds while it is worked on.
#[derive(Clone)]
pub(super) struct InFlight {
    _request: Place,
    /// Calls outlive their session by some seconds, so ending one must not make room for more at once.
    _session: Option<Place>,
}

#[derive(Clone)]
struct Session {
    /// `issuer#subject`.
    owner: String,
    requests: Arc<Semaphore>,
    place: Place,
}

pub(super) struct Sessions {
    /// Runs the sessions, and ends them when they are deleted or idle.
    manager: Arc<LocalSessionManager>,
    by_id: Mutex<HashMap<String, Session>>,
    places: Arc<Semaphore>,
    /// A caller's requests outside any session are limited as one session's are.
    sessionless: Shares,
    limits: McpLimits,
}

impl Sessions {
    pub(super) fn new(limits: McpLimits) -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(limits.session_idle_time);
        Self {
            manager: Arc::new(manager),
            by_id: Mutex::default(),
            places: Arc::new(Semaphore::new(limits.sessions)),
            sessionless: Shares::new(limits.session_requests),
            limits,
        }
    }

    pub(super) fn manager(&self) -> Arc<LocalSessionManager> {
        self.manager.clone()
    }

    /// A place for a session that is about to open.
    pub(super) async fn reserve(&self) -> Result<Place, HttpRefusal> {
        let alive = self.manager.sessions.read().await;
        lock(&self.by_id).retain(|id, _| alive.contains_key(id.as_str()));
        take(self.places.clone()).ok_or_else(|| {
            let message = format!(
                "{} sessions are open, which is the limit; DELETE one, or try again in {RETRY_SECONDS} seconds",
                self.limits.sessions
            );
            HttpRefusal::new("busy", StatusCode::SERVICE_UNAVAILABLE, Status::new(Code::Unavailable, message))
                .with_header(header::RETRY_AFTER, RETRY_SECONDS.into())
        })
    }

    pub(super) fn record(&self, id: &str, opener: &Caller, place: Place) {
        let requests = Arc::new(Semaphore::new(self.limits.session_requests));
        lock(&self.by_id).insert(id.into(), Session { owner: opener.identity.principal(), requests, place });
    }

    pub(super) fn check_owner(&self, id: &str, caller: &Caller) -> Result<(), HttpRefusal> {
        match lock(&self.by_id).get(id) {
            Some(Session { owner, .. }) if *owner != caller.identity.principal() => {
                let status = Status::new(
                    Code::PermissionDenied,
                    "somebody else opened this session; open your own with initialize",
                );
                Err(HttpRefusal::new("session", StatusCode::FORBIDDEN, status)
                    .with_detail(format!("a session of {owner}")))
            }
            _ => Ok(()),
        }
    }

    /// Lets one more request be in flight. A stateless request may carry any id, so an unknown one counts as none.
    pub(super) fn admit(&self, id: Option<&str>, caller: &Caller) -> Result<InFlight, HttpRefusal> {
        let known = id.and_then(|id| lock(&self.by_id).get(id).cloned());
        let (whose, requests, session) = match known {
            Some(Session { requests, place, .. }) => ("this session has", requests, Some(place)),
            None => ("you have", self.sessionless.of(caller, "mcp"), None),
        };
        let full = || HttpRefusal::busy(format_args!("{whose} {} requests in flight", self.limits.session_requests));
        Ok(InFlight { _request: take(requests).ok_or_else(full)?, _session: session })
    }
}

#[cfg(test)]
mod tests {
    use flowstate_engine::Identity;

    use super::*;

    #[tokio::test]
    async fn a_session_that_has_ended_keeps_its_place_until_its_calls_have() {
        let sessions = Sessions::new(McpLimits { sessions: 1, ..McpLimits::DEFAULT });
        let caller = Caller { identity: Identity::local(), local: false, has_other_issuers: false };
        sessions.record("ended", &caller, sessions.reserve().await.unwrap());
        let call = sessions.admit(Some("ended"), &caller).unwrap();
        assert!(sessions.reserve().await.is_err());
        drop(call);
        assert!(sessions.reserve().await.is_ok());
    }
}
