//! Keeps web pages from using a server through their visitor's browser.

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use flowstate_api::{Code, Status};
use http::request::Parts;
use http::uri::Authority;
use http::{StatusCode, header};
use url::{Host, Url};

use crate::HttpRefusal;

/// Which requests to refuse, with 403.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// Those that a page of another origin makes.
    SameOrigin,
    /// As `SameOrigin`, and also those whose `Host` is not this machine. That stops DNS rebinding.
    Loopback,
    /// Only those whose `Host` is not this machine. It is for pages that hold no data, and that other sites link to.
    LoopbackHost,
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

    pub(crate) fn check(self, head: &Parts) -> Result<(), HttpRefusal> {
        if self != Self::SameOrigin {
            check_host(head, &[])?;
        }
        if self == Self::LoopbackHost { Ok(()) } else { check_origin(head, &[]) }
    }
}

/// As [`Guard::Loopback`], or without `checks_origin` as [`Guard::LoopbackHost`], for a server that is also at `known`.
pub(crate) fn check_origins(head: &Parts, known: &[Url], checks_origin: bool) -> Result<(), HttpRefusal> {
    check_host(head, known)?;
    if checks_origin { check_origin(head, known) } else { Ok(()) }
}

fn check_host(head: &Parts, known: &[Url]) -> Result<(), HttpRefusal> {
    let is_known = |authority: &str| {
        let named = |url: &Url| Url::parse(&format!("{}://{authority}", url.scheme())).ok();
        known.iter().any(|url| named(url).is_some_and(|named| named.host() == url.host()))
    };
    let hosts = hosts(head);
    if hosts.iter().all(|host| is_loopback(host) || is_known(host)) {
        return Ok(());
    }
    let message = "this server answers only under the names localhost, 127.0.0.1 and [::1]; use one of them";
    Err(forbidden("host", message, hosts.join(" ")))
}

pub(crate) fn check_origin(head: &Parts, known: &[Url]) -> Result<(), HttpRefusal> {
    // A browser says so itself, and a page cannot set this header. An older browser sends only `Origin`.
    let is_cross_site = text(head, "sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    let is_own = |origin: &str| {
        let authority = origin.strip_prefix("https://").or_else(|| origin.strip_prefix("http://"));
        authority.zip(hosts(head).first()).is_some_and(|(authority, host)| authority.eq_ignore_ascii_case(host))
            || known.iter().any(|url| url.origin().ascii_serialization() == origin)
    };
    let origin = text(head, header::ORIGIN.as_str());
    if is_cross_site || origin.is_some_and(|origin| !is_own(origin)) {
        let message = "this server takes no requests from web pages of another origin; call it from a program";
        return Err(forbidden("origin", message, origin.unwrap_or("another site").into()));
    }
    Ok(())
}

fn text<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn hosts(head: &Parts) -> Vec<&str> {
    [head.uri.authority().map(Authority::as_str), text(head, header::HOST.as_str())].into_iter().flatten().collect()
}

fn is_loopback(authority: &str) -> bool {
    let authority = authority.parse::<Authority>().ok().filter(|_| !authority.contains('@'));
    authority.and_then(|authority| Host::parse(authority.host()).ok()).is_some_and(flowstate_tasks::is_loopback)
}

fn forbidden(reason: &'static str, message: &str, named: String) -> HttpRefusal {
    HttpRefusal::new(reason, StatusCode::FORBIDDEN, Status::new(Code::PermissionDenied, message)).with_detail(named)
}
