//! Sends a request, follows its redirects and reads the response, all within the egress policy.

use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::sync::{Arc, OnceLock};

use flowstate_cel::format_duration;
use flowstate_engine::{ErrorKind, Identity, TaskError};
use futures_util::FutureExt;
use http_body_util::Full;
use hyper::Response;
use hyper::body::{Bytes, Incoming};
use hyper::header::PROXY_AUTHORIZATION;
use hyper_util::client::legacy::connect::capture_connection;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use url::Url;

use super::connect::{ConnectError, Connector, Dialer};
use super::request::{Label, Outgoing};
use super::{HttpResponse, Network, body, redirect};
use crate::describe;
use crate::egress::Origin;
use crate::{Attempt, Denial, EgressPolicy};

const MAX_RESPONSE_HEADER_BYTES: u32 = 1 << 20;
const MAX_RESPONSE_HEADERS: usize = 1_000;

type HttpClient = Client<Connector, Full<Bytes>>;

pub(super) struct Transport {
    dialer: Arc<Dialer>,
    shared: OnceLock<HttpClient>,
}

impl Transport {
    pub(super) fn new(policy: EgressPolicy, network: Network) -> Self {
        Self { dialer: Arc::new(Dialer::new(policy, network)), shared: OnceLock::new() }
    }

    pub(super) async fn exchange(
        &self,
        outgoing: Outgoing,
        attempt: &Attempt<'_>,
        label: &Label<'_>,
    ) -> Result<HttpResponse, TaskError> {
        let exchange = Exchange { transport: self, policy: &self.dialer.policy, attempt, label };
        let work = async { exchange.read(exchange.follow(outgoing).await?).await };
        let Some(limit) = self.dialer.policy.timeout else { return work.await };
        tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            let limit = format_duration(limit);
            Err(exchange.broken(&format!("timed out: the exchange exceeded the egress policy's `timeout` of {limit}")))
        })
    }

    fn client(&self, identity: &Identity) -> HttpClient {
        let mut builder = Client::builder(TokioExecutor::new());
        builder
            .pool_timer(TokioTimer::new())
            .http1_title_case_headers(true)
            .http1_max_headers(MAX_RESPONSE_HEADERS)
            .http1_max_buf_size(MAX_RESPONSE_HEADER_BYTES as usize)
            .http2_max_header_list_size(MAX_RESPONSE_HEADER_BYTES);
        let connector = |identity| Connector { dialer: self.dialer.clone(), identity: Arc::new(identity) };
        if self.dialer.policy.has_connection_rules() {
            builder.pool_max_idle_per_host(0).build(connector(identity.clone()))
        } else {
            // Only connection rules ask who is connecting.
            self.shared.get_or_init(|| builder.build(connector(Identity::default()))).clone()
        }
    }
}

struct Exchange<'a> {
    transport: &'a Transport,
    policy: &'a EgressPolicy,
    attempt: &'a Attempt<'a>,
    label: &'a Label<'a>,
}

impl Exchange<'_> {
    async fn follow(&self, mut outgoing: Outgoing) -> Result<Response<Incoming>, TaskError> {
        let first = Origin::of(&outgoing.url);
        let mut redirects = 0u32;
        loop {
            let response = self.send(&outgoing).await?;
            let status = response.status();
            let Some(location) = redirect::location(status, response.headers()) else {
                return Ok(response);
            };
            let to = (outgoing.url.join(&location))
                .map_err(|error| self.broken(&format!("the Location of a redirect is not a URL: {error}")))?;
            self.keep_secrets_home(&location, &to, &first)?;
            redirects = redirects.saturating_add(1);
            self.policy.judge_redirect(&outgoing.url, &to, redirects)?;
            outgoing.redirect(status, to, &first)?;
        }
    }

    /// Parsing a URL can change a secret beyond what scrubbing finds, so `location` is judged as it was written.
    fn keep_secrets_home(&self, location: &str, to: &Url, first: &Origin) -> Result<(), TaskError> {
        let scrubbed = self.attempt.scrubber().text(location);
        if scrubbed == location || Origin::of(to) == *first {
            return Ok(());
        }
        let reason = "redirect: a URL that holds a secret is not followed to another origin";
        Err(Denial::new(scrubbed, reason, "request that URL directly if you trust it").into())
    }

    async fn send(&self, outgoing: &Outgoing) -> Result<Response<Incoming>, TaskError> {
        let identity = &self.attempt.context().identity;
        self.policy.judge_request(&outgoing.url, outgoing.method.as_str(), identity)?;
        let mut request = outgoing.to_request()?;
        let proxy = self.transport.dialer.proxy_for(request.uri()).map_err(|error| self.unconnected(&error))?;
        // An https request is for the target's eyes; its tunnel carries the proxy's credentials.
        if outgoing.url.scheme() == "http"
            && let Some(credentials) = proxy.as_ref().and_then(|proxy| proxy.basic_auth())
        {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        let connection = capture_connection(&mut request);
        let mut response = self.transport.client(identity).request(request);
        // The poll that gives the request a connection also starts to send it.
        let response = poll_fn(|cx| {
            let poll = response.poll_unpin(cx);
            if connection.connection_metadata().is_some() {
                self.doubt_without_response();
            }
            poll
        });
        response.await.map_err(|error| self.unanswered(&error))
    }

    async fn read(&self, response: Response<Incoming>) -> Result<HttpResponse, TaskError> {
        let (label, status, limit) = (self.label, response.status().as_u16(), self.policy.max_response_bytes);
        self.attempt.set_doubt(Some(format!("{label} returned {status} and then the response could not be read")));
        body::read(response, limit).await.map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => TaskError::new(
                ErrorKind::LimitExceeded,
                format!(
                    "response body from {} is too large: over {limit} bytes; ask for less, or the operator \
                     must raise `max_response_bytes` in the --egress-policy file",
                    label.url
                ),
            ),
            _ => self.broken(&describe(&error)),
        })
    }

    fn doubt_without_response(&self) {
        let doubt = format!("{} failed with no response, so whether it took effect is unknown", self.label);
        self.attempt.set_doubt(Some(doubt));
    }

    fn unanswered(&self, error: &legacy::Error) -> TaskError {
        // hyper's own message only names its stage.
        let cause = error.source().unwrap_or(error);
        match cause.downcast_ref() {
            Some(error) => self.unconnected(error),
            None => self.broken(&describe(cause)),
        }
    }

    fn unconnected(&self, error: &ConnectError) -> TaskError {
        match error {
            ConnectError::Denied(denial) => denial.clone().into(),
            ConnectError::Unreachable(cause) => self.broken(cause),
            ConnectError::Tls(cause) => {
                self.doubt_without_response();
                self.broken(cause)
            }
        }
    }

    /// A transport failure: retried, unless a request that must not repeat may have gone out.
    fn broken(&self, cause: &str) -> TaskError {
        let mut error = self.attempt.interrupted(ErrorKind::Upstream, cause);
        if error.kind == ErrorKind::Upstream {
            error.cause = format!("{}: {cause}", self.label);
        }
        error
    }
}
