//! Keeps web pages from using a server through their visitor's browser.

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use flowstate_api::{Code, Status};
use http::request::Parts;
use http::uri::Authority;
use http::{StatusCode, header};
use url::Host;

use crate::HttpRefusal;

/// Which requests to refuse, with 403.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// Those that a page of another origin makes.
    SameOrigin,
    /// As `SameOrigin`, and also those whose `Host` is not this machine. That stops DNS rebinding.
    Loopback,
}

impl Guard {
    /// Puts every route of `router`, and its fallback, behind the guard.
    pub fn protect(self, router: Router) -> Router {
        router.layer(from_fn(move |request: Request, next: Next| async move {
            let (head, body) = request.into_parts();
            match self.check(&head) {
                Ok(()) => next.run(Request::from_parts(head, body)).await,
                Err(refusal) => refusal.answer(&head),
            }
        }))
    }

    fn check(self, head: &Parts) -> Result<(), HttpRefusal> {
        let text = |name| head.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let hosts = [head.uri.authority().map(Authority::as_str), text(header::HOST.as_str())];
        let hosts = Vec::from_iter(hosts.into_iter().flatten());
        if self == Self::Loopback && !hosts.iter().all(|host| is_loopback(host)) {
            let message = "this server answers only under the names localhost, 127.0.0.1 and [::1]; use one of them";
            return Err(forbidden("host", message, hosts.join(" ")));
        }
        // A browser says so itself, and a page cannot set this header. An older browser sends only `Origin`.
        let is_cross_site = text("sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
        let is_own = |origin: &str| {
            let authority = origin.strip_prefix("https://").or_else(|| origin.strip_prefix("http://"));
            authority.zip(hosts.first()).is_some_and(|(authority, host)| authority.eq_ignore_ascii_case(host))
        };
        let origin = text(header::ORIGIN.as_str());
        if is_cross_site || origin.is_some_and(|origin| !is_own(origin)) {
            let message = "this server takes no requests from web pages of another origin; call it from a program";
            return Err(forbidden("origin", message, origin.unwrap_or("another site").into()));
        }
        Ok(())
    }
}

fn is_loopback(authority: &str) -> bool {
    let authority = authority.parse::<Authority>().ok().filter(|_| !authority.contains('@'));
    authority.and_then(|authority| Host::parse(authority.host()).ok()).is_some_and(flowstate_tasks::is_loopback)
}

fn forbidden(reason: &'static str, message: &str, named: String) -> HttpRefusal {
    HttpRefusal::new(reason, StatusCode::FORBIDDEN, Status::new(Code::PermissionDenied, message)).with_detail(named)
}
