//! Signing in with the device flow, and the file that keeps the token and renews it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flowstate_api::{Code, Status, pb, time};
use serde_json::{Value, json};

use super::Client;
use super::transport::Transport;

/// A token is renewed this long before it expires.
const MARGIN_SECONDS: u64 = 30;
/// What RFC 8628 adds to the interval when the provider asks.
const SLOWER: Duration = Duration::from_secs(5);

impl Client {
    /// The names of the issuers that a person can sign in to.
    pub async fn providers(&self) -> Result<Vec<String>, Status> {
        let answer: pb::GetSignInResponse =
            self.transport.sign_in("GetSignIn", &pb::GetSignInRequest::default()).await?;
        Ok(answer.providers)
    }

    /// Signs in, and keeps the token in `file`. `show` tells the person where to confirm it.
    pub async fn log_in(
        &self,
        provider: String,
        file: &Path,
        show: impl FnOnce(&pb::StartDeviceSignInResponse),
    ) -> Result<pb::SignedIn, Status> {
        let request = pb::StartDeviceSignInRequest { provider: provider.clone() };
        let started: pb::StartDeviceSignInResponse = self.transport.sign_in("StartDeviceSignIn", &request).await?;
        show(&started);
        let mut interval = length(started.interval.as_option()).max(Duration::from_secs(1));
        let life = length(started.expires_in.as_option());
        let request = pb::GetTokenRequest { provider, device_code: started.device_code, ..Default::default() };
        let poll = async {
            loop {
                tokio::time::sleep(interval).await;
                match self.transport.sign_in::<pb::GetTokenResponse>("GetToken", &request).await? {
                    answer if answer.slow_down => interval += SLOWER,
                    answer if answer.token.is_empty() => {}
                    answer => return Ok::<_, Status>(answer),
                }
            }
        };
        let late = |_| Status::new(Code::DeadlineExceeded, "the code expired before it was confirmed; sign in again");
        let answer = tokio::time::timeout(life, poll).await.map_err(late)??;
        keep(file, &request, &answer)?;
        Ok((*answer.caller).clone())
    }
}

/// The token in `file`, after renewing it if that is due.
pub(super) async fn current(file: &Path, transport: &Transport) -> Result<String, Status> {
    if let Some(token) = fresh(&read(file)?) {
        return Ok(token);
    }
    // A provider may take a refresh token only once, so one process renews and the others read what it got.
    let _lock = lock(file.with_extension("lock")).await.map_err(|error| unusable(file, &error))?;
    let kept = read(file)?;
    if let Some(token) = fresh(&kept) {
        return Ok(token);
    }
    let [provider, refresh_token] =
        ["provider", "refresh_token"].map(|key| kept[key].as_str().unwrap_or("").to_owned());
    let ended = || {
        let url = &transport.url;
        Status::new(Code::Unauthenticated, format!("your sign-in has ended; run `flow login --address {url}`"))
    };
    if refresh_token.is_empty() {
        return Err(ended());
    }
    let request = pb::GetTokenRequest { provider, refresh_token, ..Default::default() };
    let answer: pb::GetTokenResponse = transport.sign_in("GetToken", &request).await.map_err(|status| {
        if matches!(status.code, Code::Unauthenticated | Code::NotFound) { ended() } else { status }
    })?;
    keep(file, &request, &answer).map(|()| answer.token)
}

fn fresh(kept: &Value) -> Option<String> {
    let is_fresh = kept["expires"].as_u64()? > now() + MARGIN_SECONDS;
    kept["token"].as_str().filter(|_| is_fresh).map(String::from)
}

fn read(file: &Path) -> Result<Value, Status> {
    let bytes = std::fs::read(file).map_err(|error| unusable(file, &error))?;
    serde_json::from_slice(&bytes).map_err(|error| unusable(file, &error))
}

fn keep(file: &Path, request: &pb::GetTokenRequest, answer: &pb::GetTokenResponse) -> Result<(), Status> {
    let kept = json!({
        "provider": request.provider,
        "token": answer.token,
        "refresh_token": if answer.refresh_token.is_empty() { &request.refresh_token } else { &answer.refresh_token },
        "expires": now() + length(answer.expires_in.as_option()).as_secs(),
    });
    Ok(flowstate_runtime::replace_file(file, kept.to_string())?)
}

async fn lock(path: PathBuf) -> std::io::Result<File> {
    let lock = move || File::create(path).and_then(|file| file.lock().map(|()| file));
    tokio::task::spawn_blocking(lock).await?
}

fn unusable(file: &Path, cause: &dyn std::fmt::Display) -> Status {
    Status::new(Code::Unauthenticated, format!("cannot use {}: {cause}; run `flow login` again", file.display()))
}

fn length(duration: Option<&pb::Duration>) -> Duration {
    duration.and_then(time::from_duration).unwrap_or_default()
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
