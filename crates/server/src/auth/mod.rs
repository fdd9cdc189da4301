//! From a request's headers to who is calling.

mod admit;
mod jwk;
mod keys;
mod token;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use flowstate_api::Refusal;
use flowstate_api::{Code, Status, quoted};
use flowstate_backend::Tenant;
use flowstate_engine::Identity;
use flowstate_service::Caller;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use tokio::time::Instant;

pub(crate) use self::jwk::ALGORITHMS;
use self::keys::Keys;
use self::token::Token;
use crate::policy::{Issuer, Tenancy};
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
    /// None if everybody is let in.
    trusted: Option<BTreeMap<String, Trusted>>,
    tenancy: Tenancy,
    attribution: Attribution,
    requests: Shares,
}

/// One issuer's keys, and its entries in written order.
struct Trusted {
    keys: Arc<Keys>,
    entries: Vec<Issuer>,
}

/// Why a token is not taken. The text is for the operator alone.
enum Fault {
    Refused(String),
    /// The token cannot be checked, because its issuer's keys cannot be fetched.
    NoKeys(String),
}

impl From<Refusal> for Fault {
    fn from(reason: Refusal) -> Self {
        Self::Refused(reason.0)
    }
}

impl Authenticator {
    /// Makes every caller the same anonymous one, in the default tenant.
    pub fn anonymous(attribution: Attribution) -> Self {
        Self::trusting(None, Tenancy::All, attribution)
    }

    /// Admits the bearer tokens that `policy` does. It fetches no keys yet.
    pub fn new(policy: &AuthPolicy, attribution: Attribution) -> Result<Self, Refusal> {
        if let Some(name) = policy.mtls.first() {
            return Err(format!(
                "the issuer {name:?} has `kind: mtls`, but this build cannot take a client certificate as an identity; \
                 remove the entry"
            )
            .into());
        }
        if policy.issuers.is_empty() {
            return Err("the auth policy has no `issuers:`, so nobody could call; add the issuer of your tokens".into());
        }
        let mut trusted = BTreeMap::new();
        for entry in &policy.issuers {
            let first = || Trusted { keys: Arc::new(Keys::new(entry)), entries: Vec::new() };
            trusted.entry(entry.issuer.clone()).or_insert_with(first).entries.push(entry.clone());
        }
        Ok(Self::trusting(Some(trusted), policy.tenancy.clone().unwrap_or_default().served(), attribution))
    }

    fn trusting(trusted: Option<BTreeMap<String, Trusted>>, tenancy: Tenancy, attribution: Attribution) -> Self {
        let shared = Arc::new(Shared { trusted, tenancy, attribution, requests: Shares::new(MAX_REQUESTS_EACH) });
        Self { shared, resource: None, challenge: HeaderValue::from_static("Bearer error=\"invalid_token\"") }
    }

    /// One that also demands the audience `resource`, and refuses with this `WWW-Authenticate`.
    pub fn for_resource(&self, resource: &str, challenge: HeaderValue) -> Self {
        Self { shared: self.shared.clone(), resource: Some(resource.into()), challenge }
    }

    /// Whether it lets everybody in.
    pub fn is_anonymous(&self) -> bool {
        self.shared.trusted.is_none()
    }

    /// Fetches every issuer's keys in the background, so that the log shows at once which cannot be had.
    pub fn warm_up(&self) {
        for keys in self.shared.trusted.iter().flatten().map(|(_, trusted)| trusted.keys.clone()) {
            tokio::spawn(async move { drop(keys.get(None, Instant::now()).await) });
        }
    }

    /// Puts every route of `router`, and its fallback, behind authentication and the limit on one caller's requests.
    /// A handler finds the [`Caller`] among the request's extensions.
    pub fn protect(&self, router: Router) -> Router {
        let this = self.clone();
        router.layer(from_fn(move |request, next| this.clone().admit(request, next)))
    }

    async fn admit(self, request: Request, next: Next) -> Response {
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
        head.extensions.insert(caller);
        // Nothing downstream has a use for it, so nothing downstream can log it or pass it on.
        head.headers.remove(header::AUTHORIZATION);
        match share.try_acquire() {
            _ if !is_served => unserved_tenant().answer(&head),
            Err(_) => too_many().answer(&head),
            Ok(_place) => next.run(Request::from_parts(head, body)).await,
        }
    }

    /// The caller that `headers` prove.
    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Caller, HttpRefusal> {
        let Some(trusted) = &self.shared.trusted else {
            let subject = "anonymous".into();
            let issuer = "flowstate:insecure-anonymous".into();
            return Ok(self.caller(Identity { subject, issuer, ..Identity::default() }));
        };
        let token = bearer(headers)
            .ok_or_else(|| self.unauthenticated("this server needs one `Authorization: Bearer <token>` header"))?;
        self.verify(trusted, token, None).await.map(|identity| self.caller(identity)).map_err(|fault| match fault {
            Fault::Refused(reason) => {
                self.unauthenticated("the token was not accepted; the server's log has the reason").with_detail(reason)
            }
            Fault::NoKeys(cause) => {
                let status = Status::new(Code::Unavailable, "the server cannot check tokens for now; try again later");
                HttpRefusal::new("issuer_unavailable", StatusCode::SERVICE_UNAVAILABLE, status).with_detail(cause)
            }
        })
    }

    pub(crate) fn has_entry(&self, name: &str) -> bool {
        self.shared.trusted.iter().flatten().flat_map(|(_, trusted)| &trusted.entries).any(|entry| entry.name == name)
    }

    /// The caller that `headers` prove under the policy's entry `name` alone.
    pub(crate) async fn authenticate_under(&self, name: &str, headers: &HeaderMap) -> Result<Caller, Status> {
        let refused = |reason: String| Status::new(Code::Unauthenticated, reason);
        let trusted = self.shared.trusted.as_ref().ok_or_else(|| refused("this server has no auth policy".into()))?;
        let token = bearer(headers).ok_or_else(|| refused("it has no bearer token".into()))?;
        self.verify(trusted, token, Some(name)).await.map(|identity| self.caller(identity)).map_err(|fault| match fault
        {
            Fault::Refused(reason) => refused(reason),
            Fault::NoKeys(cause) => Status::new(Code::Unavailable, cause),
        })
    }

    async fn verify(
        &self,
        trusted: &BTreeMap<String, Trusted>,
        text: &str,
        only: Option<&str>,
    ) -> Result<Identity, Fault> {
        let token = Token::parse(text)?;
        let Trusted { keys, entries } = trusted
            .get(&token.issuer)
            .ok_or_else(|| Refusal(format!("the policy has no issuer {}", quoted(&token.issuer))))?;
        jwk::verify(
            &keys.get(token.key_id.as_deref(), Instant::now()).await.map_err(|error| Fault::NoKeys(error.0))?,
            &token,
        )?;
        // The signature holds, so from here on a reason can say whose token it is.
        let entries = entries.iter().filter(|entry| only.is_none_or(|name| entry.name == name));
        let tenant = admit::tenant(&token, entries, self.resource.as_deref(), SystemTime::now())
            .map_err(|reason| reason.at(format_args!("the token of {}#{}", token.issuer, token.subject)))?;
        // `act` says who is acting for the subject, which an `allow` must be able to see.
        let carried = || {
            self.shared
                .attribution
                .claims
                .iter()
                .map(String::as_str)
                .chain(["act"])
                .filter_map(|name| Some((name, token.claims.get(name)?)))
        };
        let claims = carried().filter_map(|(name, value)| Some((name.into(), value.as_str()?.into()))).collect();
        let json_claims = carried()
            .filter(|(_, value)| !value.is_string())
            .map(|(name, value)| (name.into(), value.to_string()))
            .collect();
        Ok(Identity {
            subject: token.subject,
            issuer: token.issuer,
            namespace: tenant.0,
            claims,
            json_claims,
            ..Identity::default()
        })
    }

    fn caller(&self, identity: Identity) -> Caller {
        Caller {
            identity: Identity { deployment: self.shared.attribution.deployment.clone(), ..identity },
            local: false,
            has_other_issuers: self.shared.trusted.as_ref().is_some_and(|trusted| trusted.len() > 1),
        }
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
