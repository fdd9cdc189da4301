//! What a request keeps and loses when it is redirected.

use flowstate_engine::TaskError;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, StatusCode};
use url::Url;

use super::encode::written_query;
use super::request::Outgoing;
use crate::Denial;
use crate::egress::{Origin, without_password};

/// The `Location` of a response to `method`, if it is to be followed.
pub(super) fn location(method: &Method, status: StatusCode, headers: &HeaderMap) -> Option<String> {
    let is_followed = match status.as_u16() {
        303 | 307 | 308 => true,
        // After a write, some servers mean "done, see here" by these, and others "not done, send it here". Following
        // with a GET could lose the write. Sending it again could repeat it, or apply it to another resource.
        301 | 302 => method.is_safe(),
        _ => false,
    };
    let location = headers.get(header::LOCATION).filter(|location| is_followed && !location.is_empty())?;
    Some(String::from_utf8_lossy(location.as_bytes()).into())
}

impl Outgoing {
    /// Makes this the request for `to`, which was written as `location`, in a chain that began at `first`.
    pub(super) fn redirect(
        &mut self,
        status: StatusCode,
        to: Url,
        location: &str,
        first: &Origin,
    ) -> Result<(), TaskError> {
        if !matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
            self.become_read();
        }
        let origin = Origin::of(&to);
        if origin != *first {
            if self.body_holds_secret {
                let reason = "redirect: a body that holds a secret does not follow a redirect to another origin";
                return Err(
                    Denial::new(without_password(&to), reason, "request that URL directly if you trust it").into()
                );
            }
            self.keep_headers(|value| !value.is_sensitive());
        }
        let subdomain = origin.bare_host().strip_suffix(first.bare_host());
        if !subdomain.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.')) {
            self.headers.remove(header::AUTHORIZATION);
            self.headers.remove(header::COOKIE);
        }
        self.query = written_query(location).or_else(|| to.query().map(String::from));
        self.url = to;
        Ok(())
    }

    fn become_read(&mut self) {
        if self.method != Method::HEAD {
            self.method = Method::GET;
        }
        self.body.clear();
        self.body_holds_secret = false;
        self.headers.remove(header::CONTENT_TYPE);
        self.headers.remove(header::CONTENT_ENCODING);
    }

    fn keep_headers(&mut self, keep: fn(&HeaderValue) -> bool) {
        let kept = self.headers.iter().filter(|(_, value)| keep(value));
        self.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    }
}
