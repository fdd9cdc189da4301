//! Who owns each session, and how many sessions and requests there may be.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use flowstate_api::{Code, Status};
use flowstate_service::Caller;
use http::{StatusCode, header};
use rmcp::transport::streamable_http_server::session::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::McpLimits;
use crate::HttpRefusal;
use crate::lock::lock;
use crate::shares::Shares;

/// When to try again for a session, if every one has a call in flight.
const RETRY_SECONDS: u16 = 30;

/// A semaphore permit, which is released when its last clone is dropped.
type Place = Arc<OwnedSemaphorePermit>;

fn take(places: Arc<Semaphore>) -> Option<Place> {
    places.try_acquire_owned().ok().map(Arc::new)
}

/// What a request holds while it is worked on.
#[derive(Clone)]
pub(super) struct InFlight {
    _request: Place,
    _session: Option<Arc<InUse>>,
}

/// Keeps a session from being evicted. Calls outlive their session by some seconds, so it also keeps the place.
struct InUse(Session);

impl Drop for InUse {
    fn drop(&mut self) {
        *lock(&self.0.last_used) = Instant::now();
    }
}

#[derive(Clone)]
struct Session {
    /// `issuer#subject`.
    owner: String,
    requests: Arc<Semaphore>,
    /// The session is idle while nothing else holds this.
    place: Place,
    last_used: Arc<Mutex<Instant>>,
    /// Each stream that listens holds this too.
    listeners: Arc<()>,
    takes_batches: bool,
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

    /// A place for a session that is about to open. Some hosts open one for each call and never end it, so when there is
    /// no room an idle one is ended. Its client, if it comes back, gets 404 and opens another.
    pub(super) async fn reserve(&self) -> Result<Place, HttpRefusal> {
        let alive = self.manager.sessions.read().await;
        lock(&self.by_id).retain(|id, _| alive.contains_key(id.as_str()));
        drop(alive);
        if let Some(place) = take(self.places.clone()) {
            return Ok(place);
        }
        let (id, evicted) = self.take_idle().ok_or_else(|| {
            let message = format!(
                "{} sessions are at work, which is the limit; try again in {RETRY_SECONDS} seconds",
                self.limits.sessions
            );
            HttpRefusal::new("busy", StatusCode::SERVICE_UNAVAILABLE, Status::new(Code::Unavailable, message))
                .with_header(header::RETRY_AFTER, RETRY_SECONDS.into())
        })?;
        let manager = self.manager();
        // On a task of its own, so that a client that leaves now cannot leave the old session open and uncounted.
        let _ended_either_way = tokio::spawn(async move { manager.close_session(&id.into()).await }).await;
        Ok(evicted.place)
    }

    /// Removes an idle session of whoever has the most: one that nobody listens to if possible, and then the oldest.
    fn take_idle(&self) -> Option<(String, Session)> {
        let mut by_id = lock(&self.by_id);
        let mut held = HashMap::<&str, usize>::new();
        by_id.values().for_each(|session| *held.entry(&session.owner).or_default() += 1);
        let idle = by_id.iter().filter(|(_, session)| Arc::strong_count(&session.place) == 1);
        let (id, _) = idle.min_by_key(|(_, session)| {
            (
                Reverse(held[session.owner.as_str()]),
                Arc::strong_count(&session.listeners) > 1,
                *lock(&session.last_used),
            )
        })?;
        let id = id.clone();
        by_id.remove_entry(&id)
    }

    pub(super) fn record(&self, id: &str, opener: &Caller, place: Place, takes_batches: bool) {
        let session = Session {
            owner: opener.identity.principal(),
            requests: Arc::new(Semaphore::new(self.limits.session_requests)),
            place,
            last_used: Arc::new(Mutex::new(Instant::now())),
            listeners: Arc::default(),
            takes_batches,
        };
        lock(&self.by_id).insert(id.into(), session);
    }

    /// None if there is no such session.
    pub(super) fn takes_batches(&self, id: &str) -> Option<bool> {
        lock(&self.by_id).get(id).map(|session| session.takes_batches)
    }

    /// What a stream that listens to the session holds while it is open.
    pub(super) fn listen(&self, id: &str) -> Option<Arc<()>> {
        Some(lock(&self.by_id).get(id)?.listeners.clone())
    }

    /// Waits until one more request may be in flight in the session, if that is still there.
    pub(super) async fn admit_in_turn(&self, id: &str) -> Option<InFlight> {
        let session = InUse(lock(&self.by_id).get(id)?.clone());
        let request = session.0.requests.clone().acquire_owned().await.ok()?;
        Some(InFlight { _request: request.into(), _session: Some(session.into()) })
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
            Some(session) => ("this session has", session.requests.clone(), Some(InUse(session).into())),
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
        let caller = Caller::local(Identity::local());
        sessions.record("ended", &caller, sessions.reserve().await.unwrap(), false);
        let call = sessions.admit(Some("ended"), &caller).unwrap();
        assert!(sessions.reserve().await.is_err());
        drop(call);
        assert!(sessions.reserve().await.is_ok());
    }
}
