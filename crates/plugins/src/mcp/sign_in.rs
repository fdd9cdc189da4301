//! OAuth for an MCP server over HTTP: signing in once, and renewing the token from then on.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::Refusal;
use flowstate_tasks::Endpoint;
use http::StatusCode;
use http::header::{ACCEPT, WWW_AUTHENTICATE};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialRefreshGuard,
    CredentialStore, StoredCredentials,
};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::timeout;

/// How long a person has to sign in, and how long a server or a browser has for one request.
const SIGN_IN_TIME: Duration = Duration::from_mins(10);
const REQUEST_TIME: Duration = Duration::from_secs(30);
const MAX_CALLBACK_BYTES: u64 = 64 << 10;

/// The tokens for one server's URL. They are never sent to another.
pub struct SignIn {
    url: String,
    file: TokenFile,
    manager: OnceCell<AuthorizationManager>,
    /// Held while a token is got, so that many calls renew it once.
    turn: Mutex<()>,
}

impl SignIn {
    /// The sign-in to the server at `url`, whose tokens are kept in `folder`.
    pub fn new(folder: &Path, url: &str) -> Self {
        let url = reqwest::Url::parse(url).map_or(url.into(), String::from);
        let file = TokenFile(folder.join(hex::encode(&Sha256::digest(&url)[..16])).with_extension("json"));
        Self { url, file, manager: OnceCell::new(), turn: Mutex::default() }
    }

    /// Signs in, if the server asks for that, and says whether it did. `visit` has the person open a URL.
    pub async fn run(&self, client_id: Option<String>, visit: impl FnOnce(&str)) -> Result<bool, Refusal> {
        let Some(challenge) = self.challenge().await? else { return Ok(false) };
        let failed = |error: AuthError| Refusal(format!("cannot sign in: {error}"));
        let no_port = |error: io::Error| Refusal(format!("cannot listen for the browser on this machine: {error}"));
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(no_port)?;
        let origin = format!("http://{}", listener.local_addr().map_err(no_port)?);
        let mut manager = self.new_manager().await.map_err(failed)?;
        manager.set_metadata(manager.resolve_metadata_from_challenge(Some(&challenge)).await.map_err(failed)?.metadata);
        let mut request = AuthorizationRequest::new(format!("{origin}/callback"))
            .with_client_name("Flowstate")
            .with_initial_scope_selection();
        if let Some(client_id) = client_id {
            request = request.with_preregistered_client(client_id);
        }
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| {
            Refusal(format!(
                "{}; register a client with that service and give its id, or send a token in a header",
                failed(error)
            ))
        })?;
        visit(session.get_authorization_url());
        let (mut browser, target) = timeout(SIGN_IN_TIME, callback(&listener))
            .await
            .map_err(|_| "nobody signed in within ten minutes; try again")?
            .map_err(no_port)?;
        let outcome = session.handle_callback_url(&format!("{origin}{target}")).await;
        let text = if outcome.is_ok() {
            "Flowstate is signed in. You can close this tab."
        } else {
            "Signing in failed. The terminal says why."
        };
        reply(&mut browser, "200 OK", text).await;
        outcome.map(|_| true).map_err(failed)
    }

    /// Deletes the tokens.
    pub fn forget(&self) {
        let _there_were_none = std::fs::remove_file(&self.file.0);
    }

    /// The access token, renewed if it has lapsed or is `refused`. It is none if a person has to sign in.
    pub(super) async fn token(&self, refused: Option<&str>) -> Result<Option<String>, AuthError> {
        if !self.file.0.exists() {
            return Ok(None);
        }
        let _turn = self.turn.lock().await;
        let stored = self.file.load().await?.map(|stored| stored.client_id);
        let start = async {
            let mut manager = self.new_manager().await?;
            manager.initialize_from_store().await.map(|_| manager)
        };
        let kept = self.manager.get_or_try_init(|| start).await?;
        // Signing in again registers another client, which the kept manager does not know.
        let mut fresh = None;
        if kept.get_credentials().await.ok().map(|(client_id, _)| client_id) != stored {
            fresh.insert(self.new_manager().await?).initialize_from_store().await?;
        }
        let manager = fresh.as_ref().unwrap_or(kept);
        let mut token = manager.get_access_token().await;
        if token.as_deref().is_ok_and(|token| Some(token) == refused) {
            token = async {
                manager.refresh_token().await?;
                manager.get_access_token().await
            }
            .await;
        }
        match token {
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            token => token.map(Some),
        }
    }

    async fn new_manager(&self) -> Result<AuthorizationManager, AuthError> {
        let mut manager = AuthorizationManager::new(&self.url).await?;
        manager.set_credential_store(self.file.clone());
        Ok(manager)
    }

    /// The `WWW-Authenticate` with which the server refuses a stranger, if it does.
    async fn challenge(&self) -> Result<Option<String>, Refusal> {
        let endpoint = Endpoint::parse(&self.url).map_err(|why| format!("the URL cannot be used: {why}"))?;
        let client = endpoint.client().await.map_err(|why| why.to_string())?;
        let request =
            client.post(&self.url).header(ACCEPT, "application/json, text/event-stream").timeout(REQUEST_TIME);
        let response = request.json(&json!({"jsonrpc": "2.0", "id": 0, "method": "ping"})).send().await;
        let response = response.map_err(|error| {
            format!("the server cannot be reached: {}", flowstate_tasks::describe(&error.without_url()))
        })?;
        let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        Ok((response.status() == StatusCode::UNAUTHORIZED).then(|| challenge.unwrap_or("Bearer").into()))
    }
}

/// Waits for the browser to come back, and gives its connection and the target of its request.
async fn callback(listener: &TcpListener) -> io::Result<(TcpStream, String)> {
    // A browser also opens connections that it never uses, so each is read in a task of its own.
    let mut reading = tokio::task::JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(reading.spawn(timeout(REQUEST_TIME, read_target(accepted?.0)))),
            Some(Ok(Ok(Some(found)))) = reading.join_next() => return Ok(found),
            () = tokio::time::sleep(Duration::from_millis(100)) => {}
        }
    }
}

async fn read_target(mut stream: TcpStream) -> Option<(TcpStream, String)> {
    let mut lines = BufReader::new((&mut stream).take(MAX_CALLBACK_BYTES)).lines();
    let target = lines.next_line().await.ok()??.split(' ').nth(1)?.to_owned();
    while !lines.next_line().await.ok()??.is_empty() {}
    if target.starts_with("/callback?") {
        return Some((stream, target));
    }
    reply(&mut stream, "404 Not Found", "").await;
    None
}

async fn reply(stream: &mut TcpStream, status: &str, text: &str) {
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", text.len());
    let _browser_left = stream.write_all(format!("{head}\r\n\r\n{text}").as_bytes()).await;
}

/// A file that only its owner can read.
#[derive(Clone)]
struct TokenFile(PathBuf);

fn store_error(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        match std::fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => Ok(serde_json::from_slice(&bytes.map_err(store_error)?).ok()),
        }
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        flowstate_tasks::files::replace(&self.0, &serde_json::to_vec(&credentials).map_err(store_error)?)
            .map_err(store_error)
    }

    /// The library asks for this when it finds another issuer than before, as it also does while discovery fails. The
    /// tokens stay, since the library checks their issuer before each use.
    async fn clear(&self) -> Result<(), AuthError> {
        Err(store_error("the server now names another issuer"))
    }

    /// A refresh token may work only once, so two processes must not use it together.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.0.with_extension("lock");
        let lock = move || File::create(path).and_then(|file| file.lock().map(|()| file));
        let file = tokio::task::spawn_blocking(lock).await.map_err(store_error)?.map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(file)))
    }
}
