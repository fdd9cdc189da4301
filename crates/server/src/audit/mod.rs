//! The audit trail: one log line for each change, each disclosure and each refusal, naming who.
//!
//! Changes are noted around the back end, which knows what was in fact done. Refusals are noted around the service.

mod backend;
mod subject;

use std::net::SocketAddr;

use flowstate_service::Caller;

pub(crate) use self::backend::Audited;
pub(crate) use self::subject::{About, Subject};

/// The `tracing` target of audit lines.
pub(crate) const TARGET: &str = "audit";

/// How much of a text that a caller wrote goes into a line.
const MAX_FIELD_BYTES: usize = 1024;

/// One line. It holds no token, input or payload, but the reason for refusing a webhook may quote a value.
#[derive(Default)]
pub(crate) struct Line<'a> {
    pub(crate) action: &'static str,
    /// None for somebody who has not been authenticated.
    pub(crate) caller: Option<&'a Caller>,
    pub(crate) method: Option<&'static str>,
    pub(crate) path: Option<&'a str>,
    pub(crate) peer: Option<SocketAddr>,
    pub(crate) workflow: Option<&'a str>,
    pub(crate) workflow_id: Option<&'a str>,
    pub(crate) run_id: Option<&'a str>,
    pub(crate) schedule: Option<&'a str>,
    pub(crate) signal: Option<&'a str>,
    pub(crate) gate: Option<&'a str>,
    pub(crate) reason: Option<&'a str>,
    pub(crate) detail: Option<&'a str>,
}

impl<'a> Line<'a> {
    pub(crate) fn new(action: &'static str, caller: Option<&'a Caller>) -> Self {
        Self { action, caller, ..Self::default() }
    }

    /// Texts are given as strings, never with `%`, so that every log format quotes and escapes them.
    pub(crate) fn write(self) {
        let identity = self.caller.map(|caller| &caller.identity);
        let principal = identity.map(|identity| identity.principal());
        crate::telemetry::METRICS.count_action(self.action);
        tracing::info!(
            target: TARGET,
            action = self.action,
            principal = cut(principal.as_deref()),
            tenant = identity.map(|identity| identity.namespace.as_str()),
            method = self.method,
            path = cut(self.path),
            peer = self.peer.map(|peer| peer.to_string()),
            workflow = cut(self.workflow),
            workflow_id = cut(self.workflow_id),
            run_id = cut(self.run_id),
            schedule = cut(self.schedule),
            signal = cut(self.signal),
            gate = cut(self.gate),
            reason = cut(self.reason),
            detail = cut(self.detail),
        );
    }
}

fn cut(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.is_empty()).map(|text| &text[..text.floor_char_boundary(MAX_FIELD_BYTES)])
}
