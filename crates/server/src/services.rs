//! Wraps the service for each remote caller, in any protocol, with their role, auditing, metrics and limits on concurrency.

use std::sync::Arc;
use std::time::Instant;

use flowstate_api::{Code, Reply, Status, WorkflowService, pb};
use flowstate_backend::{AuditLine, Backend};
use flowstate_service::{Caller, CallerRole, Service};
use tokio_util::sync::CancellationToken;

use crate::remote::Remote;
use crate::subject::{About, Subject};
use crate::telemetry::{self, METRICS};
use crate::turns::Turns;

/// Gives each caller their service. Clones share everything.
#[derive(Clone)]
pub struct Services(Arc<Shared>);

struct Shared {
    service: Service,
    backend: Arc<dyn Backend>,
    stop: CancellationToken,
    turns: Turns,
}

/// The [`WorkflowService`] of one caller.
#[derive(Clone)]
pub struct Served {
    services: Services,
    service: Service,
    caller: Caller,
}

impl Services {
    /// Serves the runs of `backend` through `service`. Once `stop` is cancelled, no call waits for a run.
    pub fn new(service: Service, backend: Arc<dyn Backend>, stop: CancellationToken) -> Self {
        Self(Arc::new(Shared { service, backend, stop, turns: Turns::new() }))
    }

    /// The service that acts as `caller`, in their tenant.
    pub fn of(&self, caller: Caller) -> Served {
        Served { services: self.clone(), service: self.acting_as(caller.clone()), caller }
    }

    /// The same, where only changes are audited.
    pub(crate) fn acting_as(&self, caller: Caller) -> Service {
        let backend = Remote::new(&*self.0.backend, caller.identity.clone(), self.0.stop.clone());
        self.0.service.clone().durable(Arc::new(backend), caller)
    }

    /// The back end, with no audit lines.
    pub fn backend(&self) -> Arc<dyn Backend> {
        self.0.backend.clone()
    }

    pub(crate) fn turns(&self) -> &Turns {
        &self.0.turns
    }
}

impl Served {
    async fn call<'a, T>(
        &self,
        method: &'static str,
        subject: Subject,
        reply: impl FnOnce() -> Reply<'a, T>,
    ) -> Result<T, Status> {
        let began = Instant::now();
        let answer = match self.permit(method, &subject) {
            Ok(()) => self.services.turns().take(&self.caller, method, reply()).await,
            Err(refusal) => Err(refusal),
        };
        self.note(method, &subject, answer.as_ref().err(), began);
        answer
    }

    fn permit(&self, method: &str, subject: &Subject) -> Result<(), Status> {
        self.caller.role.require(CallerRole::least_for(method), method)?;
        // What an expression computes from a sensitive value is not redacted.
        if !subject.expression.is_empty() {
            self.caller.role.require(CallerRole::Author, "evaluating an expression")?;
        }
        if subject.reveals {
            self.caller.role.require(CallerRole::Author, "revealing sensitive values")
        } else {
            Ok(())
        }
    }

    /// Notes a call whose request could not be decoded, and gives its `status` back.
    pub(crate) fn refuse_undecoded(&self, method: &'static str, status: Status) -> Status {
        self.note(method, &Subject::default(), Some(&status), Instant::now());
        status
    }

    fn note(&self, method: &'static str, subject: &Subject, failure: Option<&Status>, began: Instant) {
        let code = failure.map_or("ok".into(), |status| status.code.to_string());
        let took = began.elapsed();
        METRICS.count_call(method, &code, took);
        telemetry::note_outcome(
            &code,
            failure.is_some_and(|status| matches!(status.code, Code::Internal | Code::Unavailable)),
        );
        tracing::debug!(
            method,
            code,
            seconds = took.as_secs_f64(),
            principal = self.caller.identity.principal(),
            "answered"
        );
        let line = |action| AuditLine {
            method: method.into(),
            workflow_id: subject.workflow_id.clone(),
            schedule: subject.schedule.clone(),
            signal: subject.signal.clone(),
            ..AuditLine::new(action).by(&self.caller.identity)
        };
        match failure {
            Some(status) => {
                // Do not log the text of an `InvalidArgument`. It may quote a value that is not yet known to be sensitive.
                let detail = if status.code == Code::InvalidArgument { String::new() } else { status.message.clone() };
                AuditLine { reason: code, detail, ..line("refusal") }.write();
            }
            None if subject.reveals => line("reveal").write(),
            None => {}
        }
    }
}

macro_rules! served {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {$(
        fn $method(&self, request: pb::$request) -> Reply<'_, pb::$response> {
            Box::pin(self.call($name, request.subject(), || self.service.$method(request)))
        }
    )*};
}

impl WorkflowService for Served {
    fn serves(&self, method: &str) -> bool {
        self.service.serves(method)
    }

    flowstate_api::rpcs!(served);
}
