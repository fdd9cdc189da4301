//! The methods of `SignInService`: OAuth's code, device and refresh grants, as a public client of the policy's issuers.
//!
//! The server makes these requests because the console may reach only its own origin, and `flow login` knows only the
//! server's address.

use std::time::{Duration, SystemTime};

use flowstate_api::{Code, Status, pb, quoted, time};
use flowstate_backend::AuditLine;
use flowstate_service::Caller;
use flowstate_tasks::{Endpoint, Unavailable};
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::discovery::{discover, post};
use super::issuers::Demands;
use super::token::Token;
use super::{Authenticator, Fault};
use crate::refusal::refusal_line;

const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
const USUAL_SCOPES: &str = "openid profile email";

/// Anybody can ask to sign in, so this limits what they can make the server send to a provider.
static AT_ONCE: Semaphore = Semaphore::const_new(32);

/// An issuer that people can sign in to.
struct Provider {
    issuer: String,
    client_id: String,
    /// What begins a sign-in: the client, the scopes, and the policy's `sign_in_parameters`.
    parameters: Vec<(String, String)>,
    _place: SemaphorePermit<'static>,
}

impl Authenticator {
    pub(crate) fn providers(&self) -> Vec<String> {
        self.issuers().entries().filter(|entry| entry.client_id.is_some()).map(|entry| entry.name.clone()).collect()
    }

    pub(crate) async fn start_browser_sign_in(
        &self,
        request: pb::StartBrowserSignInRequest,
    ) -> Result<pb::StartBrowserSignInResponse, Status> {
        let provider = self.provider(&request.provider)?;
        let address = provider.endpoint("authorization_endpoint", "sign in with a token").await?;
        let mut url = Endpoint::parse(&address).map_err(|error| unavailable(error.to_string().into()))?.url().clone();
        url.query_pairs_mut().extend_pairs(&provider.parameters).extend_pairs([
            ("response_type", "code"),
            ("redirect_uri", &request.redirect_uri),
            ("state", &request.state),
            ("code_challenge", &request.code_challenge),
            ("code_challenge_method", "S256"),
        ]);
        Ok(pb::StartBrowserSignInResponse { url: url.into() })
    }

    pub(crate) async fn start_device_sign_in(
        &self,
        request: pb::StartDeviceSignInRequest,
    ) -> Result<pb::StartDeviceSignInResponse, Status> {
        let provider = self.provider(&request.provider)?;
        let url = provider.endpoint("device_authorization_endpoint", "turn on the provider's device flow").await?;
        let form = Vec::from_iter(provider.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let answer = post(&url, &form).await.map_err(unavailable)?;
        let seconds =
            |name, usual| time::duration(Duration::from_secs(answer[name].as_u64().unwrap_or(usual).min(3600)));
        let page = text(&answer, "verification_uri_complete").or_else(|| text(&answer, "verification_uri"));
        match (text(&answer, "device_code"), text(&answer, "user_code"), page) {
            (Some(device_code), Some(user_code), Some(url)) => Ok(pb::StartDeviceSignInResponse {
                device_code,
                user_code,
                url,
                interval: seconds("interval", 5).into(),
                expires_in: seconds("expires_in", 600).into(),
            }),
            _ => Err(refusal(&answer)),
        }
    }

    pub(crate) async fn get_token(&self, request: pb::GetTokenRequest) -> Result<pb::GetTokenResponse, Status> {
        let provider = self.provider(&request.provider)?;
        // A code that another issuer gave must not be sent to this one (RFC 9207).
        if !request.issuer.is_empty() && request.issuer != provider.issuer {
            return Err(Status::new(Code::Unauthenticated, "another provider answered than was asked; sign in again"));
        }
        let mut form = match &request {
            pb::GetTokenRequest { code, code_verifier, redirect_uri, .. } if !code.is_empty() => vec![
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", code_verifier),
                ("redirect_uri", redirect_uri),
            ],
            pb::GetTokenRequest { device_code, .. } if !device_code.is_empty() => {
                vec![("grant_type", DEVICE_GRANT), ("device_code", device_code)]
            }
            _ => vec![("grant_type", "refresh_token"), ("refresh_token", &request.refresh_token)],
        };
        form.push(("client_id", &provider.client_id));
        // RFC 8707 has this one repeated at the token endpoint.
        form.extend(
            provider.parameters.iter().filter(|(name, _)| name == "resource").map(|(_, it)| ("resource", &**it)),
        );
        let url = provider.endpoint("token_endpoint", "sign in with a token").await?;
        let answer = post(&url, &form).await.map_err(unavailable)?;
        match answer["error"].as_str() {
            Some("authorization_pending") => Ok(pb::GetTokenResponse::default()),
            Some("slow_down") => Ok(pb::GetTokenResponse { slow_down: true, ..Default::default() }),
            Some(_) => Err(refusal(&answer)),
            None => self.choose_token(&answer).await,
        }
    }

    /// The access token if the policy admits it, or else the ID token. Many providers' access tokens are not JWTs.
    async fn choose_token(&self, answer: &Value) -> Result<pb::GetTokenResponse, Status> {
        let mut reasons = Vec::new();
        for (kind, token) in ["access_token", "id_token"].into_iter().filter_map(|it| Some((it, text(answer, it)?))) {
            match self.verify(&token, Demands::default()).await {
                Ok(caller) => {
                    AuditLine::new("sign_in").by(&caller.identity).write();
                    let expires = Token::parse(&token).ok().and_then(|token| token.claims.get("exp")?.as_u64());
                    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
                    let life = Duration::from_secs(expires.unwrap_or(now).saturating_sub(now).min(u32::MAX.into()));
                    return Ok(pb::GetTokenResponse {
                        token,
                        refresh_token: text(answer, "refresh_token").unwrap_or_default(),
                        expires_in: time::duration(life).into(),
                        slow_down: false,
                        caller: signed_in(&caller).into(),
                    });
                }
                Err(Fault::Unchecked(cause)) => return Err(unavailable(cause.into())),
                Err(Fault::Refused(reason)) => reasons.push(format!("{kind}: {reason}")),
            }
        }
        let detail = reasons.join("; ");
        refusal_line("unauthenticated", &detail).write();
        let message =
            "the provider signed you in, but this server's auth policy does not admit you; its log has the reason";
        Err(Status::new(Code::Unauthenticated, message))
    }

    fn provider(&self, name: &str) -> Result<Provider, Status> {
        let issuers = self.issuers();
        let found = issuers.entries().find(|it| it.name == name).and_then(|it| Some((it, it.client_id.clone()?)));
        let (entry, client_id) = found.ok_or_else(|| {
            Status::new(
                Code::NotFound,
                format!("no issuer named {} has a `client_id` in the auth policy", quoted(name)),
            )
        })?;
        let busy = |_| Status::new(Code::Unavailable, "too many people are signing in; try again in a moment");
        let scope = if entry.scopes.is_empty() { USUAL_SCOPES.into() } else { entry.scopes.join(" ") };
        let mut parameters = vec![("client_id".into(), client_id.clone()), ("scope".into(), scope)];
        parameters.extend(entry.sign_in_parameters.clone());
        Ok(Provider {
            issuer: entry.issuer.clone(),
            client_id,
            parameters,
            _place: AT_ONCE.try_acquire().map_err(busy)?,
        })
    }
}

impl Provider {
    async fn endpoint(&self, key: &str, remedy: &str) -> Result<String, Status> {
        discover(&self.issuer, key, remedy).await.map_err(unavailable)
    }
}

pub(crate) fn signed_in(Caller { identity, role, .. }: &Caller) -> pb::SignedIn {
    pb::SignedIn { principal: identity.principal(), role: role.to_string(), tenant: identity.namespace.clone() }
}

fn text(answer: &Value, name: &str) -> Option<String> {
    answer[name].as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn unavailable(cause: Unavailable) -> Status {
    Status::new(Code::Unavailable, format!("the identity provider cannot be used: {}", cause.0))
}

fn refusal(answer: &Value) -> Status {
    let said = Vec::from_iter(["error", "error_description"].into_iter().filter_map(|name| text(answer, name)));
    let said = if said.is_empty() { "it gave no reason".into() } else { said.join(": ") };
    Status::new(Code::Unauthenticated, format!("the identity provider refused: {said}"))
}
