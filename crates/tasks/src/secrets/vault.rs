//! `vault:` secrets, from version 2 of Vault's key-value engine.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_engine::Identity;
use futures_util::future::BoxFuture;
use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::providers::or_default;
use super::{MAX_SECRET_BYTES, Provider, Secret, SecretError};
use crate::Endpoint;
use crate::describe;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Leaves room around the largest secret for JSON's escapes and Vault's metadata.
const MAX_ANSWER_BYTES: usize = 4 * MAX_SECRET_BYTES;

/// Where a vault is, and where in it the secrets are.
pub struct VaultSettings {
    /// The server.
    pub endpoint: Endpoint,
    /// Where the key-value engine is mounted.
    pub mount: String,
    /// What comes before the tenant in each path, or nothing.
    pub path_prefix: String,
    /// Vault's own kind of namespace, or nothing.
    pub namespace: String,
    /// How to be let in.
    pub login: VaultLogin,
}

/// How a process proves itself to a vault.
pub enum VaultLogin {
    /// A fixed token.
    Token(Secret),
    /// A token in a file that Vault Agent rewrites. It is read again whenever the vault refuses the token.
    TokenFile {
        /// What the file held at first.
        token: Secret,
        /// The file.
        path: PathBuf,
    },
    /// A Kubernetes service account, traded for a token when one is needed.
    Kubernetes {
        /// The role to log in as.
        role: String,
        /// Where the auth method is mounted.
        mount: String,
        /// The account's token, which Kubernetes replaces from time to time.
        account: PathBuf,
    },
}

/// Reads `vault:path[#field]` from beneath the tenant's own path.
pub struct Vault {
    settings: VaultSettings,
    /// The token of the last Kubernetes login, or of the last reading of the token file.
    leased: Mutex<Option<HeaderValue>>,
}

impl Vault {
    /// Checks the settings. The server is first asked when a secret is needed.
    pub fn new(settings: VaultSettings) -> Result<Self, Refusal> {
        let url = settings.endpoint.url();
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("the address cannot hold a user, a password or a query".into());
        }
        check_path("the mount", settings.mount.trim_matches('/'))?;
        if let prefix = settings.path_prefix.trim_matches('/')
            && !prefix.is_empty()
        {
            check_path("the path prefix", prefix)?;
        }
        header("the namespace", &settings.namespace)?;
        match &settings.login {
            VaultLogin::Token(token) | VaultLogin::TokenFile { token, .. } => {
                drop(header("the token", token.expose())?)
            }
            VaultLogin::Kubernetes { mount, .. } => check_path("the Kubernetes mount", mount.trim_matches('/'))?,
        }
        Ok(Self { settings, leased: Mutex::default() })
    }

    async fn fields(&self, tenant: &str, path: &str) -> Result<Value, SecretError> {
        let place = [&self.settings.mount, "data", &self.settings.path_prefix, or_default(tenant), path];
        let read = async |token| send(self.request(Method::GET, &place).await?.header("X-Vault-Token", token)).await;
        let token = self.token(None).await?;
        let mut answer = read(token.clone()).await?;
        if matches!(answer.0, StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED)
            && let renewed = self.token(Some(&token)).await?
            && renewed != token
        {
            answer = read(renewed).await?;
        }
        match answer {
            (StatusCode::OK, body) => Ok(body.pointer("/data/data").cloned().unwrap_or_default()),
            (StatusCode::NOT_FOUND, _) => {
                let path = Vec::from_iter(segments(&place)).join("/");
                Err(SecretError::denied(format!("the vault has nothing at {path}; check the name")))
            }
            (status, _) => Err(refusal(status, "the read")),
        }
    }

    /// A token, and if possible another than the one that was `refused`. Attempts that need a login at once share one.
    async fn token(&self, refused: Option<&HeaderValue>) -> Result<HeaderValue, SecretError> {
        let (role, mount, account) = match &self.settings.login {
            VaultLogin::Token(token) => return header("the token", token.expose()).map_err(SecretError::denied),
            VaultLogin::TokenFile { token, path } => return self.token_of_file(token, path, refused.is_some()).await,
            VaultLogin::Kubernetes { role, mount, account } => (role, mount, account),
        };
        let mut leased = self.leased.lock().await;
        if let Some(token) = leased.as_ref().filter(|token| Some(*token) != refused) {
            return Ok(token.clone());
        }
        let jwt = read_token(account).map_err(|error| {
            SecretError::denied(format!("cannot read {}: {error}; is this a Kubernetes pod?", account.display()))
        })?;
        let login = self.request(Method::POST, &["auth", mount, "login"]).await?;
        let (status, body) = send(login.json(&json!({"role": role, "jwt": jwt}))).await?;
        let token = body["auth"]["client_token"].as_str().filter(|_| status == StatusCode::OK);
        let token = header("the token", token.ok_or_else(|| refusal(status, "the login"))?);
        Ok(leased.insert(token.map_err(SecretError::denied)?).clone())
    }

    async fn token_of_file(&self, first: &Secret, path: &Path, was_refused: bool) -> Result<HeaderValue, SecretError> {
        let mut leased = self.leased.lock().await;
        if was_refused {
            // An agent may be half way through writing the file.
            let unavailable = |why: &dyn Display| {
                SecretError::Unavailable(format!("the vault refused the token, and {}: {why}", path.display()))
            };
            let token = read_token(path).map_err(|error| unavailable(&error))?;
            if token.is_empty() {
                return Err(unavailable(&"the file is empty"));
            }
            *leased = Some(header("the token", &token).map_err(SecretError::denied)?);
        }
        leased.clone().map_or_else(|| header("the token", first.expose()).map_err(SecretError::denied), Ok)
    }

    async fn request(&self, method: Method, place: &[&str]) -> Result<RequestBuilder, SecretError> {
        let VaultSettings { endpoint, namespace, .. } = &self.settings;
        let mut url = endpoint.url().clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("v1").extend(segments(place));
        }
        let request = endpoint
            .client()
            .await
            .map_err(|error| SecretError::Unavailable(error.to_string()))?
            .request(method, url)
            .timeout(TIMEOUT);
        Ok(if namespace.is_empty() { request } else { request.header("X-Vault-Namespace", namespace) })
    }
}

impl Provider for Vault {
    fn resolve<'a>(&'a self, name: &'a str, identity: &'a Identity) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async move {
            let (path, field) = name.split_once('#').map_or((name, None), |(path, field)| (path, Some(field)));
            check_path("the path", path).map_err(SecretError::denied)?;
            pick(&self.fields(&identity.namespace, path).await?, field).map_err(SecretError::denied)
        })
    }
}

fn read_token(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_SECRET_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(flowstate_yaml::decode(&bytes).map_err(|error| io::Error::other(error.message))?.trim().into())
}

/// Picks `field`, or else the only field. An error never lists the secret's fields, which the workflow has no right to see.
fn pick(fields: &Value, field: Option<&str>) -> Result<Secret, Refusal> {
    let fields = fields.as_object().ok_or("the vault's answer has no fields; is the mount a KV version 2 engine?")?;
    let value = match field {
        Some(field) => fields.get(field).ok_or(format!("the secret has no field {field:?}; check the name"))?,
        None => (fields.values().next().filter(|_| fields.len() == 1))
            .ok_or(format!("the secret has {} fields; name one, as `path#field`", fields.len()))?,
    };
    match value {
        Value::String(text) => Ok(Secret::new(text)),
        Value::Number(_) | Value::Bool(_) => Ok(Secret::new(value.to_string())),
        _ => Err("the field is not text, a number or a boolean; store it as text".into()),
    }
}

/// The status, and the body if it is JSON.
async fn send(request: RequestBuilder) -> Result<(StatusCode, Value), SecretError> {
    let broken = |error: reqwest::Error| {
        SecretError::Unavailable(format!("the vault cannot be reached: {}", describe(&error.without_url())))
    };
    let mut response = request.send().await.map_err(broken)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend(chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(SecretError::too_large());
        }
    }
    Ok((response.status(), serde_json::from_slice(&body).unwrap_or_default()))
}

fn refusal(status: StatusCode, what: &str) -> SecretError {
    let answer = format!("the vault answered {what} with status {}", status.as_u16());
    match status.as_u16() {
        408 | 412 | 429 | 500.. => SecretError::Unavailable(answer),
        300..400 => SecretError::denied(format!("{answer}, and no redirect is followed; name the active server")),
        _ => SecretError::denied(format!("{answer}; check the token or role, and its policy")),
    }
}

fn segments<'a>(place: &[&'a str]) -> impl Iterator<Item = &'a str> {
    place.iter().flat_map(|part| part.split('/')).filter(|segment| !segment.is_empty())
}

fn check_path(what: &str, path: &str) -> Result<(), Refusal> {
    let is_spelled = |part: &str| part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if path.split('/').all(|part| is_spelled(part) && !matches!(part, "" | "." | "..")) {
        return Ok(());
    }
    Err(format!("{what} must be parts of letters, digits and `._-` joined by `/`, and no part may be `.` or `..`")
        .into())
}

fn header(what: &str, text: &str) -> Result<HeaderValue, Refusal> {
    let mut value = HeaderValue::from_str(text).map_err(|_| format!("{what} must be one line of text"))?;
    value.set_sensitive(true);
    Ok(value)
}
