//! Sends a request, follows its redirects and reads the response, all within the egress policy.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use flowstate_cel::{Map, format_duration};
use flowstate_engine::{ErrorKind, Identity, SideEffect, TaskError};
use hyper::header::{PROXY_AUTHORIZATION, RETRY_AFTER};
use hyper::{Response, StatusCode};
use url::Url;

use super::connect::{ConnectError, Dialer};
use super::link::Link;
use super::pool::{Chunks, Pool, SendError};
use super::request::{Label, Outgoing};
use super::status::{Hop, Status};
use super::{HttpResponse, Network, body, redirect, secret_url};
use crate::egress::Origin;
use crate::{Attempt, Denial, EgressPolicy, Progress, describe};

/// How often one attempt sends a request again that the server did not process. nginx ends a connection after 1,000
/// requests, so a request that waits behind 5,000 others is refused five times.
const MAX_RESENDS: u32 = 16;
/// Each resend waits this much longer than the last. The first does not wait.
const RESEND_PAUSE: Duration = Duration::from_millis(5);
/// How long a request waits when this machine has no file or buffer for its connection.
const EXHAUSTED_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Transport {
    dialer: Arc<Dialer>,
    shared: Mutex<Option<Arc<Pool>>>,
}

impl Transport {
    pub(super) fn new(policy: EgressPolicy, network: Network) -> Self {
        Self { dialer: Arc::new(Dialer::new(policy, network)), shared: Mutex::default() }
    }

    pub(super) fn policy(&self) -> &EgressPolicy {
        &self.dialer.policy
    }

    /// A transport under another policy. It shares no connection, since that was judged under this one.
    pub(super) fn under(&self, policy: EgressPolicy) -> Self {
        Self { dialer: Arc::new(self.dialer.under(policy)), shared: Mutex::default() }
    }

    /// Sends `outgoing`, and gives the step's outputs.
    pub(super) async fn exchange(&self, outgoing: Outgoing, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        let (response, hop) = self.fetch(outgoing, attempt, Label::of(attempt.request())).await?;
        response.outputs_at(hop, attempt.request(), &attempt.scrubber(), SystemTime::now().into())
    }

    /// Sends `outgoing`, and reads the last response, whatever its status.
    pub(super) async fn fetch(
        &self,
        outgoing: Outgoing,
        attempt: &Attempt<'_>,
        label: Label,
    ) -> Result<(HttpResponse, Hop), TaskError> {
        let policy = &self.dialer.policy;
        let exchange = Exchange { transport: self, policy, attempt, label };
        let work = async {
            let (response, hop) = exchange.follow(outgoing).await?;
            Ok((exchange.read(response, hop).await?, hop))
        };
        match policy.timeout {
            None => work.await,
            Some(limit) => tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(exchange.late(limit))),
        }
    }

    fn pool(&self, identity: &Identity) -> Arc<Pool> {
        let pool = |identity| Arc::new(Pool::new(self.dialer.clone(), identity));
        if self.dialer.policy.has_connection_rules() {
            pool(identity.clone())
        } else {
            // The policy has no rules on connections, so the identity does not matter, and everyone shares one pool.
            let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
            // Dropping a pool closes its idle connections, and the others once they are done.
            shared.take_if(|_| Link::are_too_many());
            shared.get_or_insert_with(|| pool(Identity::default())).clone()
        }
    }
}

struct Exchange<'a> {
    transport: &'a Transport,
    policy: &'a EgressPolicy,
    attempt: &'a Attempt<'a>,
    label: Label,
}

impl Exchange<'_> {
    async fn follow(&self, outgoing: Outgoing) -> Result<(Response<Chunks>, Hop), TaskError> {
        let mut urls = vec![outgoing.url.clone()];
        let followed = self.follow_noting(outgoing, &mut urls).await;
        followed.map_err(|error| if self.label.is_secret { secret_url::hide(error, &urls) } else { error })
    }

    /// Adds to `urls` each URL that a redirect names.
    async fn follow_noting(
        &self,
        mut outgoing: Outgoing,
        urls: &mut Vec<Url>,
    ) -> Result<(Response<Chunks>, Hop), TaskError> {
        let first = Origin::of(&outgoing.url);
        let mut hop = Hop::First;
        let mut redirects = 0u32;
        loop {
            let response = self.send(&outgoing, hop).await?;
            let status = response.status();
            let Some(location) = redirect::location(&outgoing.method, status, response.headers()) else {
                return Ok((response, hop));
            };
            hop = self.after_redirect(&outgoing, status, hop);
            let to = (outgoing.url.join(&location))
                .map_err(|error| self.broken(&format!("the Location of a redirect is not a URL: {error}")))?;
            urls.push(to.clone());
            self.refuse_cross_origin_secret(&location, &to, &first)?;
            redirects = redirects.saturating_add(1);
            self.policy.judge_redirect(&outgoing.url, &to, redirects)?;
            outgoing.redirect(status, to, &location, &first)?;
        }
    }

    /// Records how far the attempt has got once `outgoing` is redirected, and says what the next request is.
    fn after_redirect(&self, outgoing: &Outgoing, status: StatusCode, hop: Hop) -> Hop {
        let label = &self.label;
        if hop == Hop::ResultOfWrite || status == StatusCode::SEE_OTHER && !outgoing.method.is_safe() {
            let summary = format!("{label} was accepted with status 303, and then its result could not be fetched");
            self.attempt.set_progress(Progress::AppliedNeverRetry(summary));
            return Hop::ResultOfWrite;
        }
        let summary = format!("{label} was redirected and then failed, so whether it took effect is unknown");
        self.attempt.set_progress(Progress::Unknown(summary));
        Hop::Redirected
    }

    /// Keeps a redirect from carrying a secret to another origin. It checks `location` as the server wrote it, because
    /// parsing a URL can change a secret so that the scrubber no longer finds it.
    fn refuse_cross_origin_secret(&self, location: &str, to: &Url, first: &Origin) -> Result<(), TaskError> {
        let scrubbed = self.attempt.scrubber().text(location);
        if scrubbed == location || Origin::of(to) == *first {
            return Ok(());
        }
        let reason = "redirect: a URL that holds a secret is not followed to another origin";
        Err(Denial::new(scrubbed, reason, "request that URL directly if you trust it").into())
    }

    /// Sends `outgoing`, and sends it again if the server provably did not process it.
    async fn send(&self, outgoing: &Outgoing, hop: Hop) -> Result<Response<Chunks>, TaskError> {
        let identity = &self.attempt.context().identity;
        self.policy.judge_request(&outgoing.url, outgoing.method.as_str(), identity)?;
        // Any other request has waited for its turn before the attempt began.
        if hop != Hop::First || self.label.is_secret {
            self.policy.take_turn(&outgoing.url).await;
        }
        let mut request = outgoing.to_request()?;
        let proxy = self.transport.dialer.proxy_for(request.uri()).map_err(|error| self.unconnected(error))?;
        // Add the proxy's credentials only to plain http. The proxy cannot read an https request, so there they go on
        // the `CONNECT`.
        if outgoing.url.scheme() == "http"
            && let Some(credentials) = proxy.as_ref().and_then(|proxy| proxy.basic_auth())
        {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        // Only the first request updates the progress. After a redirect, `after_redirect` has already recorded what is known.
        let set_progress = |progress| {
            if hop == Hop::First {
                self.attempt.set_progress(progress);
            }
        };
        let on_sending = || {
            let summary = format!("{} failed with no response, so whether it took effect is unknown", self.label);
            set_progress(Progress::Unknown(summary));
        };
        let pool = self.transport.pool(identity);
        let mut resends = 0;
        loop {
            let cause = match pool.send(request.clone(), &on_sending).await {
                Ok(response) => return Ok(response),
                Err(SendError::Broken(cause)) => return Err(self.broken(&cause)),
                Err(SendError::Connect(ConnectError::Exhausted(cause))) if hop == Hop::First => {
                    set_progress(Progress::NotApplied);
                    return Err(TaskError::deferred(cause, EXHAUSTED_PAUSE));
                }
                Err(SendError::Connect(error)) => {
                    set_progress(Progress::NotApplied);
                    return Err(self.unconnected(error));
                }
                Err(SendError::NotProcessed(cause)) => cause,
            };
            set_progress(Progress::NotApplied);
            if resends == MAX_RESENDS {
                return Err(self.broken(&format!("the server did not take it in {} tries: {cause}", resends + 1)));
            }
            tokio::time::sleep(RESEND_PAUSE * resends).await;
            resends += 1;
        }
    }

    async fn read(&self, response: Response<Chunks>, hop: Hop) -> Result<HttpResponse, TaskError> {
        let label = &self.label;
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let status = Status::new(response.status().as_u16(), retry_after, hop, SystemTime::now().into());
        if hop != Hop::ResultOfWrite {
            let summary = format!("{label} returned {} and then the response could not be read", status.code);
            self.attempt.set_progress(match status.side_effect() {
                SideEffect::NotApplied => Progress::NotApplied,
                SideEffect::Applied => Progress::Applied(summary),
                SideEffect::Unknown => Progress::Unknown(summary),
            });
        }
        let limit = self.policy.max_response_bytes;
        body::read(response, limit).await.map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => TaskError::new(
                ErrorKind::LimitExceeded,
                format!(
                    "response body from {} is too large: over {limit} bytes; ask for less, or the operator \
                     must raise `max_response_bytes` in the egress policy",
                    label.url
                ),
            ),
            _ => TaskError { retry_after: status.delay(), ..self.broken(&describe(&error)) },
        })
    }

    fn unconnected(&self, error: ConnectError) -> TaskError {
        match error {
            ConnectError::Denied(denial) => denial.into(),
            ConnectError::Unreachable(cause) | ConnectError::Exhausted(cause) => self.broken(&cause),
        }
    }

    fn late(&self, limit: Duration) -> TaskError {
        let limit = format_duration(limit);
        let cause = format!("timed out: the exchange exceeded the egress policy's `timeout` of {limit}");
        self.broken(&cause).out_of_time()
    }

    /// A transport failure: retried, unless a request that must not repeat may have taken effect.
    fn broken(&self, cause: &str) -> TaskError {
        let mut error = self.attempt.interrupted(ErrorKind::Upstream, cause);
        if error.kind == ErrorKind::Upstream {
            error.cause = format!("{}: {cause}", self.label);
        }
        error
    }
}
