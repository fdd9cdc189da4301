//! From a request's headers to who is calling.

mod admit;
mod claims;
mod discovery;
mod issuers;
mod jwk;
mod keys;
mod rate;
mod sign_in;
mod token;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use flowstate_api::{Code, Refusal, Status};
use flowstate_backend::Tenant;
use flowstate_engine::Identity;
use flowstate_runtime::{TOKEN_PREFIX, TokenFile};
use flowstate_service::{Caller, CallerRole};
use flowstate_tasks::TenantLimits;
use http::{HeaderMap, HeaderValue, StatusCode, header};

use self::issuers::{Demands, Issuers};
pub(crate) use self::jwk::ALGORITHMS;
use self::rate::Rates;
pub(crate) use self::sign_in::signed_in;
use crate::lock::lock;
use crate::policy::Tenancy;
use crate::shares::Shares;
use crate::{AuthPolicy, HttpRefusal};

/// The most requests that one caller may have in progress on a listener.
const MAX_REQUESTS_EACH: usize = 256;

/// What goes into an identity beside its subject, issuer and tenant.
#[derive(Clone, Debug, Default)]
pub struct Attribution {
    /// The deployment's name.
    pub deployment: String,
    /// The claims to carry.
    pub claims: Vec<String>,
}

/// Decides who a request is from. Clones share their keys and limits.
#[derive(Clone)]
pub struct Authenticator {
    shared: Arc<Shared>,
    /// An audience that a token must have, whatever else the policy admits.
    resource: Option<Arc<str>>,
    challenge: HeaderValue,
}

struct Shared {
    is_anonymous: bool,
    issuers: Mutex<Arc<Issuers>>,
    tokens: Option<TokenFile>,
    tenancy: Tenancy,
    limits: Mutex<TenantLimits>,
    rates: Mutex<Rates>,
    attribution: Attribution,
    requests: Shares,
}

impl Shared {
    fn new(attribution: Attribution) -> Self {
        Self {
            is_anonymous: false,
            issuers: Mutex::default(),
            tokens: None,
            tenancy: Tenancy::All,
            limits: Mutex::default(),
            rates: Mutex::default(),
            attribution,
            requests: Shares::new(MAX_REQUESTS_EACH),
        }
    }
}

/// Why a token is not taken. The text is for the operator alone.
enum Fault {
    Refused(String),
    /// The token cannot be checked, because its issuer's keys or the file of tokens cannot be read.
    Unchecked(String),
}

impl From<Refusal> for Fault {
    fn from(reason: Refusal) -> Self {
        Self::Refused(reason.0)
    }
}

impl Authenticator {
    /// Makes every caller the same anonymous one, in the default tenant.
    pub fn anonymous(attribution: Attribution) -> Self {
        Self::of(Shared { is_anonymous: true, ..Shared::new(attribution) })
    }

    /// Admits the bearer tokens that `policy` does, and those in `tokens`. It fetches no keys yet.
    pub fn new(policy: &AuthPolicy, tokens: Option<TokenFile>, attribution: Attribution) -> Result<Self, Refusal> {
        let issuers = Mutex::new(Arc::new(Issuers::default().under(policy)?));
        if tokens.is_none() && !policy.has_issuers() {
            return Err("the auth policy has no `issuers:`, so nobody could call; add the issuer of your tokens".into());
        }
        let tenancy = policy.tenancy.clone().unwrap_or_default().served();
        Ok(Self::of(Shared {
            issuers,
            tokens,
            tenancy,
            limits: Mutex::new(policy.limits.clone()),
            ..Shared::new(attribution)
        }))
    }

    fn of(shared: Shared) -> Self {
        Self {
            shared: Arc::new(shared),
            resource: None,
            challenge: HeaderValue::from_static("Bearer error=\"invalid_token\""),
        }
    }

    /// Uses the issuers and limits of an edited `policy` from the next request on. `tenancy:` cannot change.
    pub fn follow(&self, policy: &AuthPolicy) -> Result<(), Refusal> {
        let issuers = self.issuers().under(policy)?;
        *lock(&self.shared.issuers) = Arc::new(issuers);
        *lock(&self.shared.limits) = policy.limits.clone();
        if policy.tenancy.clone().unwrap_or_default().served() != self.shared.tenancy {
            tracing::warn!("`tenancy:` in the auth policy has changed; restart the server to use it");
        }
        Ok(())
    }

    fn issuers(&self) -> Arc<Issuers> {
        lock(&self.shared.issuers).clone()
    }

    /// One that also demands the audience `resource`, and refuses with this `WWW-Authenticate`.
    pub fn for_resource(&self, resource: &str, challenge: HeaderValue) -> Self {
        Self { shared: self.shared.clone(), resource: Some(resource.into()), challenge }
    }

    /// Whether it lets everybody in.
    pub fn is_anonymous(&self) -> bool {
        self.shared.is_anonymous
    }

    /// Fetches every issuer's keys in the background, so that the log shows at once which cannot be had.
    pub fn warm_up(&self) {
        self.issuers().warm_up();
    }

    /// Puts every route of `router`, and its fallback, behind authentication and the limit on one caller's requests.
    /// A handler finds the [`Caller`] among the request's extensions.
    pub fn protect(&self, router: Router) -> Router {
        let this = self.clone();
        router.layer(from_fn(move |request, next| this.clone().admit(request, next)))
    }

    pub(crate) async fn admit(self, request: Request, next: Next) -> Response {
        let (mut head, body) = request.into_parts();
        let caller = match self.authenticate(&head.headers).await {
            Ok(caller) => caller,
            Err(refusal) => return refusal.answer(&head),
        };
        let share = self.shared.requests.of(&caller, "requests");
        let is_served = match &self.shared.tenancy {
            Tenancy::All => true,
            Tenancy::Only(tenants) => tenants.contains(&Tenant::of(&caller.identity)),
        };
        let paced = self.pace(&caller.identity.namespace);
        head.extensions.insert(caller);
        // Nothing downstream has a use for it, so nothing downstream can log it or pass it on.
        head.headers.remove(header::AUTHORIZATION);
        if let Err(refusal) = paced {
            return refusal.answer(&head);
        }
        match share.try_acquire() {
            _ if !is_served => unserved_tenant().answer(&head),
            Err(_) => too_many().answer(&head),
            Ok(_place) => next.run(Request::from_parts(head, body)).await,
        }
    }

    /// Counts a request against its tenant's rate.
    fn pace(&self, tenant: &str) -> Result<(), HttpRefusal> {
        let Some(rate) = lock(&self.shared.limits).of(tenant).requests_per_minute else { return Ok(()) };
        lock(&self.shared.rates).take(tenant, rate, Instant::now()).map_err(|wait| {
            let seconds = wait.as_secs() + 1;
            let message = format!("your tenant is over its limit of {rate} requests a minute; try again in {seconds}s");
            HttpRefusal::new("rate", StatusCode::TOO_MANY_REQUESTS, Status::new(Code::ResourceExhausted, message))
                .with_header(header::RETRY_AFTER, seconds.into())
        })
    }

    /// The caller that `headers` prove.
    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Caller, HttpRefusal> {
        if self.is_anonymous() {
            let subject = "anonymous".into();
            let issuer = "flowstate:insecure-anonymous".into();
            return Ok(self.caller(Identity { subject, issuer, ..Identity::default() }, CallerRole::Author, false));
        }
        let token = bearer(headers)
            .ok_or_else(|| self.unauthenticated("this server needs one `Authorization: Bearer <token>` header"))?;
        self.verify(token, Demands { entry: None, resource: self.resource.as_deref() }).await.map_err(|fault| {
            match fault {
                Fault::Refused(reason) => self
                    .unauthenticated("the token was not accepted; the server's log has the reason")
                    .with_detail(reason),
                Fault::Unchecked(cause) => {
                    let status =
                        Status::new(Code::Unavailable, "the server cannot check tokens for now; try again later");
                    HttpRefusal::new("issuer_unavailable", StatusCode::SERVICE_UNAVAILABLE, status).with_detail(cause)
                }
            }
        })
    }

    pub(crate) fn has_entry(&self, name: &str) -> bool {
        self.issuers().entries().any(|entry| entry.name == name)
    }

    /// The caller that `headers` prove under the policy's entry `name` alone.
    pub(crate) async fn authenticate_under(&self, name: &str, headers: &HeaderMap) -> Result<Caller, Status> {
        let refused = |reason: String| Status::new(Code::Unauthenticated, reason);
        let token = bearer(headers).ok_or_else(|| refused("it has no bearer token".into()))?;
        self.verify(token, Demands { entry: Some(name), resource: None }).await.map_err(|fault| match fault {
            Fault::Refused(reason) => refused(reason),
            Fault::Unchecked(cause) => Status::new(Code::Unavailable, cause),
        })
    }

    async fn verify(&self, text: &str, demands: Demands<'_>) -> Result<Caller, Fault> {
        let issuers = self.issuers();
        // This server made the token, so it is meant for every resource here.
        if let Some(tokens) =
            self.shared.tokens.as_ref().filter(|_| text.starts_with(TOKEN_PREFIX) && demands.entry.is_none())
        {
            let (identity, role) = tokens.read().map_err(|error| Fault::Unchecked(error.to_string()))?.holder(text)?;
            // Where the policy has an issuer, a subject that a workflow lists without one is that issuer's.
            return Ok(self.caller(identity, role, issuers.count() > 0));
        }
        let (identity, role) = issuers.verify(text, demands, &self.shared.attribution.claims).await?;
        Ok(self.caller(identity, role, issuers.count() > 1))
    }

    fn caller(&self, identity: Identity, role: CallerRole, has_other_issuers: bool) -> Caller {
        let identity = Identity { deployment: self.shared.attribution.deployment.clone(), ..identity };
        Caller { identity, local: false, has_other_issuers, role }
    }

    fn unauthenticated(&self, message: &str) -> HttpRefusal {
        HttpRefusal::new("unauthenticated", StatusCode::UNAUTHORIZED, Status::new(Code::Unauthenticated, message))
            .with_header(header::WWW_AUTHENTICATE, self.challenge.clone())
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let mut all = headers.get_all(header::AUTHORIZATION).iter();
    let (scheme, token) = all.next().filter(|_| all.next().is_none())?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn unserved_tenant() -> HttpRefusal {
    let message =
        "your tenant has no place for its runs; the operator must list it under `tenancy:` in the auth policy";
    HttpRefusal::new("tenant", StatusCode::BAD_REQUEST, Status::new(Code::FailedPrecondition, message))
}

fn too_many() -> HttpRefusal {
    let message = format!("you have {MAX_REQUESTS_EACH} requests at work, which is the limit; wait for some to finish");
    HttpRefusal::new("too_many", StatusCode::TOO_MANY_REQUESTS, Status::new(Code::ResourceExhausted, message))
        .with_header(header::RETRY_AFTER, 1.into())
}
