//! Keeps a `url` that is a secret out of outputs and errors, in part as well as whole.

use flowstate_engine::TaskError;
use url::{Position, Url};

use crate::egress::without_password;
use crate::{Attempt, Scrubber, Secret};

/// A shorter path or query, such as `/v1/items`, is taken to hold no key. Scrubbing it would only damage responses.
const MIN_TARGET_BYTES: usize = 12;
/// The same for one segment of the path, or one value of the query.
const MIN_PIECE_BYTES: usize = 16;

/// Scrubs the parts of `url` that may hold its key. A server quotes them alone, as in `Cannot POST /hooks/KEY`.
pub(super) fn scrub_parts(url: &Url, attempt: &Attempt<'_>) {
    let query = url.query().unwrap_or_default();
    let targets = [&url[Position::BeforePath..Position::AfterQuery], url.path(), query];
    let targets = targets.into_iter().filter(|target| target.len() >= MIN_TARGET_BYTES);
    let pieces = url.path().split('/').chain(query.split(['&', '='])).chain([url.username()]);
    let pieces = pieces.filter(|piece| piece.len() >= MIN_PIECE_BYTES);
    for part in targets.chain(pieces).chain(url.password()).chain([url.as_str()]) {
        attempt.also_scrub(part);
        attempt.also_scrub(&percent_encoding::percent_decode_str(part).decode_utf8_lossy());
    }
}

/// `error` without `urls` or their hosts, which denials and connection failures name.
pub(crate) fn hide(error: TaskError, urls: &[Url]) -> TaskError {
    let mut scrubber = Scrubber::default();
    for url in urls {
        scrubber.add(&Secret::new(without_password(url).as_str()));
        scrubber.add(&Secret::new(url.host_str().unwrap_or_default().trim_matches(['[', ']'])));
    }
    // A request for the host would show it.
    TaskError { cause: scrubber.text(&error.cause), need: None, ..error }
}
