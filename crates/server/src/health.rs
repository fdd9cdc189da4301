//! `/healthz` and `/readyz`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use flowstate_backend::Backend;
use http::StatusCode;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

pub(crate) const LIVENESS_PATH: &str = "/healthz";

/// How long a probe waits for the store.
const CHECK_TIME: Duration = Duration::from_secs(2);
/// Anybody may probe, so the store is asked no more often than this.
const VERDICT_LIFE: Duration = Duration::from_secs(1);

struct Readiness {
    backend: Arc<dyn Backend>,
    latest: Mutex<Option<(Instant, bool)>>,
}

pub(crate) fn routes(backend: Arc<dyn Backend>) -> Router {
    let readiness = Arc::new(Readiness { backend, latest: Mutex::new(None) });
    let ready = move || async move {
        match readiness.is_ready().await {
            true => (StatusCode::OK, ""),
            false => (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be used; the server's log has the cause\n"),
        }
    };
    Router::new().route(LIVENESS_PATH, get(async || StatusCode::OK)).route("/readyz", get(ready))
}

impl Readiness {
    async fn is_ready(&self) -> bool {
        let mut latest = self.latest.lock().await;
        if let Some((_, verdict)) = latest.filter(|(at, _)| at.elapsed() < VERDICT_LIFE) {
            return verdict;
        }
        let fault = match timeout(CHECK_TIME, self.backend.ready()).await {
            Ok(checked) => checked.err().map(|status| status.message),
            Err(_) => Some("the store did not answer in time".into()),
        };
        if let Some(cause) = &fault {
            tracing::warn!(cause, "not ready");
        }
        latest.insert((Instant::now(), fault.is_none())).1
    }
}
