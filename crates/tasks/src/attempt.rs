//! What a task can see and do during one attempt.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, Identity, Input, SecretRef, SideEffect, TaskError, TaskRequest, Usage};

use crate::grants::HostPattern;
use crate::inputs::{self, Leaf};
use crate::secrets::USER_SCHEME;
use crate::state::Keys;
use crate::task::invalid_input;
use crate::{LogRecord, Scrubber, Secret, SecretError, Tasks};

/// The most secrets that one attempt may resolve. Scrubbing searches all of the attempt's output for each.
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
    /// What its `state` steps read and write, if its back end keeps that.
    pub state: Option<Arc<dyn Keys>>,
}

/// One attempt in progress.
pub struct Attempt<'a> {
    request: &'a TaskRequest,
    context: &'a Context,
    pub(crate) tasks: &'a Tasks,
    is_repeatable: bool,
    state: Mutex<State>,
}

/// How far an attempt has got, and so what a failure at this moment would leave behind.
///
/// Each text begins the cause of such a failure, as in "POST … failed with no response".
#[derive(Clone, Debug)]
pub enum Progress {
    /// Nothing has been sent, or the other side refused it.
    NotApplied,
    /// The request may have taken effect. An attempt starts here, unless its task says otherwise.
    Unknown(String),
    /// The other side accepted the request.
    Applied(String),
    /// As `Applied`, and not even a repeatable task is retried: a write was answered with 303.
    AppliedNeverRetry(String),
}

impl Progress {
    fn side_effect(&self) -> SideEffect {
        match self {
            Self::NotApplied => SideEffect::NotApplied,
            Self::Unknown(_) => SideEffect::Unknown,
            Self::Applied(_) | Self::AppliedNeverRetry(_) => SideEffect::Applied,
        }
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self::Unknown("the task stopped part way, so whether it took effect is unknown".into())
    }
}

#[derive(Default)]
struct State {
    resolved: BTreeMap<SecretRef, Secret>,
    scrubber: Arc<Scrubber>,
    progress: Progress,
    usage: Option<Usage>,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(request: &'a TaskRequest, context: &'a Context, tasks: &'a Tasks, is_repeatable: bool) -> Self {
        Self { request, context, tasks, is_repeatable, state: Mutex::default() }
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
        for reference in input.secrets() {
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
        let message = scrubber.text(&record.message);
        let fields = fields.collect();
        (self.context.logs)(LogRecord { level: record.level, message, fields });
    }

    /// Resolves `reference`. `role` is what an error message calls the secret.
    pub(crate) async fn secret(&self, reference: &SecretRef, role: &str) -> Result<Secret, TaskError> {
        self.secret_for(reference, role, None).await
    }

    /// The same, for a secret that goes to `host` and not to the step's `url`.
    pub(crate) async fn secret_for(
        &self,
        reference: &SecretRef,
        role: &str,
        host: Option<HostPattern>,
    ) -> Result<Secret, TaskError> {
        if let Some(secret) = self.state().resolved.get(reference) {
            return Ok(secret.clone());
        }
        let fail = |kind, why: &str| {
            let cause = format!("resolving {role} {reference}: {why}");
            Err(TaskError::new(kind, cause).with_side_effect(SideEffect::NotApplied))
        };
        if reference.scheme == USER_SCHEME && *self.request.task != *"http" && host.is_none() {
            return fail(ErrorKind::PolicyDenied, "such a secret is sent only to its hosts, so only `http` may use it");
        }
        if self.state().resolved.len() == MAX_SECRETS {
            return fail(ErrorKind::LimitExceeded, &format!("a step may use {MAX_SECRETS} secrets; split it"));
        }
        let resolved = self.tasks.secrets.resolve(reference, self.request, self.context);
        let resolved = resolved
            .await
            .and_then(|secret| if secret.expose().is_empty() { Err(SecretError::empty()) } else { Ok(secret) });
        match resolved {
            Err(SecretError::Denied(why)) => fail(ErrorKind::PolicyDenied, &why),
            Err(SecretError::Unavailable(why)) => fail(ErrorKind::Upstream, &why),

            Err(SecretError::NotGranted(grantee)) => {
                let host = host.or_else(|| HostPattern::of_url(self.value("url")?.as_str()?));
                let need = grantee.secret(&reference.name, &host);
                let why = format!(
                    "the profile `{}` has no such secret; a person can set it, with: {}",
                    need.profile, need.command
                );
                fail(ErrorKind::PolicyDenied, &why)
                    .map_err(|error| TaskError { need: grantee.waits.then(|| need.into()), ..error })
            }
            Ok(secret) => {
                let mut state = self.state();
                Arc::make_mut(&mut state.scrubber).add(&secret);
                state.resolved.insert(reference.clone(), secret.clone());
                Ok(secret)
            }
        }
    }

    /// Refuses `url` unless each secret that the attempt has resolved may be sent there.
    pub(crate) fn check_destination(&self, url: &url::Url) -> Result<(), TaskError> {
        self.state().resolved.iter().try_for_each(|(reference, secret)| {
            secret
                .check_destination(url)
                .map_err(|why| TaskError::new(ErrorKind::PolicyDenied, format!("the secret {reference} {why}")))
        })
    }

    /// Scrubs `part` of a secret from now on, as it does the whole.
    pub(crate) fn also_scrub(&self, part: &str) {
        Arc::make_mut(&mut self.state().scrubber).add(&Secret::new(part));
    }

    /// Removes the secrets that this attempt has resolved so far.
    pub fn scrubber(&self) -> Arc<Scrubber> {
        self.state().scrubber.clone()
    }

    /// Outputs without secrets. Their names are the workflow's own, so they stay.
    pub(crate) fn scrub_outputs(&self, outputs: &Map) -> Map {
        let scrubber = self.scrubber();
        // Scrubbing rebuilds a map, which loses its written order and whether it ignores case.
        let scrub = |value: &Value| match scrubber.value(value) {
            scrubbed if scrubbed == *value => value.clone(),
            scrubbed => scrubbed,
        };
        outputs.iter().map(|(name, value)| (name.clone(), scrub(value))).collect()
    }

    /// Adds what a model counted, and gives the attempt's total.
    pub(crate) fn count(&self, usage: Usage) -> Usage {
        let total = &mut self.state().usage;
        *total.insert(total.unwrap_or_default() + usage)
    }

    pub(crate) fn usage(&self) -> Option<Usage> {
        self.state().usage
    }

    /// Records how far the attempt has got.
    pub fn set_progress(&self, progress: Progress) {
        self.state().progress = progress;
    }

    /// What the attempt has done outside so far.
    pub(crate) fn side_effect(&self) -> SideEffect {
        self.state().progress.side_effect()
    }

    /// The error for an attempt that stopped part way. Its kind is the `retried` argument if another attempt is safe,
    /// and `UpstreamUnknown` if not.
    pub fn interrupted(&self, retried: ErrorKind, cause: &str) -> TaskError {
        let progress = &self.state().progress;
        let not_retried = |summary| TaskError::new(ErrorKind::UpstreamUnknown, format!("{summary}: {cause}"));
        let error = match progress {
            Progress::AppliedNeverRetry(summary) => not_retried(summary),
            Progress::Unknown(summary) | Progress::Applied(summary) if !self.is_repeatable => not_retried(summary),
            _ => TaskError::new(retried, cause),
        };
        error.with_side_effect(progress.side_effect())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
