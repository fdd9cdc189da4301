//! What a task can see and do during one attempt.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, Identity, Input, SecretRef, TaskError, TaskRequest};

use crate::inputs::{self, Leaf, secrets_in};
use crate::task::invalid_input;
use crate::{LogRecord, Scrubber, Secret, SecretError, Secrets};

/// Each secret costs a search of everything that comes back.
const MAX_SECRETS: usize = 256;

/// The run that an attempt belongs to.
#[derive(Clone)]
pub struct Context {
    /// Who started the run.
    pub identity: Identity,
    /// The workflow's name.
    pub workflow: String,
    /// The run's id.
    pub run_id: String,
    /// Whether the run is not durable.
    pub local: bool,
    /// Receives what tasks log.
    pub logs: Arc<dyn Fn(LogRecord) + Send + Sync>,
}

/// One attempt in progress.
pub struct Attempt<'a> {
    request: &'a TaskRequest,
    context: &'a Context,
    secrets: &'a dyn Secrets,
    is_repeatable: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    resolved: BTreeMap<SecretRef, Secret>,
    scrubber: Arc<Scrubber>,
    /// Why the outcome would be unknown if the attempt stopped now. `None` while nothing was done.
    doubt: Option<String>,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(
        request: &'a TaskRequest,
        context: &'a Context,
        secrets: &'a dyn Secrets,
        is_repeatable: bool,
    ) -> Self {
        let doubt = Some("the task stopped part way, so whether it took effect is unknown".into());
        Self { request, context, secrets, is_repeatable, state: Mutex::new(State { doubt, ..State::default() }) }
    }

    /// What the step asked for.
    pub fn request(&self) -> &'a TaskRequest {
        self.request
    }

    /// The run it belongs to.
    pub fn context(&self) -> &'a Context {
        self.context
    }

    /// The input `name`, if the step gave it as a plain value.
    pub fn value(&self, name: &str) -> Option<&'a Value> {
        inputs::value(self.request, name)
    }

    /// `input` as a value, with its secrets resolved. The attempt scrubs them from then on.
    pub async fn reveal(&self, input: &Input) -> Result<Value, TaskError> {
        for reference in secrets_in(input) {
            self.secret(reference, "reference").await?;
        }
        let state = self.state();
        inputs::fold(input, &|leaf| match leaf {
            Leaf::Secret(reference) => Ok(state.resolved[reference].expose().into()),
            Leaf::Deferred(_) => Err(invalid_input("an expression cannot share an input with a secret")),
        })
    }

    /// Emits a record, scrubbed.
    pub fn log(&self, record: LogRecord) {
        let scrubber = self.scrubber();
        let fields = record.fields.iter().map(|(key, value)| (scrubber.text(key), scrubber.text(value)));
        let (message, fields) = (scrubber.text(&record.message), fields.collect());
        (self.context.logs)(LogRecord { level: record.level, message, fields });
    }

    /// Resolves `reference`, which an error calls a `role`.
    pub(crate) async fn secret(&self, reference: &SecretRef, role: &str) -> Result<Secret, TaskError> {
        if let Some(secret) = self.state().resolved.get(reference) {
            return Ok(secret.clone());
        }
        let fail = |kind, why: &str| Err(TaskError::new(kind, format!("resolving {role} {reference}: {why}")));
        if self.state().resolved.len() == MAX_SECRETS {
            return fail(ErrorKind::LimitExceeded, &format!("a step may use {MAX_SECRETS} secrets; split it"));
        }
        let resolved = self.secrets.resolve(reference, self.request, self.context);
        let resolved = resolved
            .await
            .and_then(|secret| if secret.expose().is_empty() { Err(SecretError::empty()) } else { Ok(secret) });
        match resolved {
            Err(SecretError::Denied(why)) => fail(ErrorKind::PolicyDenied, &why),
            Err(SecretError::Unavailable(why)) => fail(ErrorKind::Upstream, &why),

            Ok(secret) => {
                let mut state = self.state();
                Arc::make_mut(&mut state.scrubber).add(&secret);
                state.resolved.insert(reference.clone(), secret.clone());
                Ok(secret)
            }
        }
    }

    /// Removes the secrets that this attempt has resolved so far.
    pub fn scrubber(&self) -> Arc<Scrubber> {
        self.state().scrubber.clone()
    }

    /// Outputs without secrets. Their names are the workflow's own, so they stay.
    pub(crate) fn scrub_outputs(&self, outputs: &Map) -> Map {
        let scrubber = self.scrubber();
        outputs.iter().map(|(name, value)| (name.clone(), scrubber.value(value))).collect()
    }

    /// Says why the outcome would be unknown if the attempt stopped now, or that it would not be.
    pub fn set_doubt(&self, doubt: Option<String>) {
        self.state().doubt = doubt;
    }

    /// The error for an attempt that stopped part way: `retried` if that is safe.
    pub fn interrupted(&self, retried: ErrorKind, cause: &str) -> TaskError {
        match &self.state().doubt {
            Some(doubt) if !self.is_repeatable => {
                TaskError::new(ErrorKind::UpstreamUnknown, format!("{doubt}: {cause}"))
            }
            _ => TaskError::new(retried, cause),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
