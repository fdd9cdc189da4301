//! An issuer's keys: finding them, keeping them, and noticing that they have changed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flowstate_tasks::Unavailable;
use tokio::time::Instant;

use super::discovery::{discover, document};
use super::jwk::Key;
use crate::lock::lock;
use crate::policy::Issuer;

/// A key that the issuer has withdrawn is trusted for no longer than this.
const KEYS_LIFE: Duration = Duration::from_mins(15);
/// The least time between fetches for an unknown key id. Anybody can send a token with one, so this is a rate limit.
const SEARCH_INTERVAL: Duration = Duration::from_mins(1);
/// While we have no keys, how long to wait after a failed fetch before trying again.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Keys {
    issuer: String,
    jwks_url: Option<String>,
    known: Mutex<Option<(Instant, Arc<[Key]>)>>,
    /// Held while fetching. A token whose key is known never waits for it.
    history: tokio::sync::Mutex<History>,
}

#[derive(Default)]
struct History {
    searched_at: Option<Instant>,
    failure: Option<(Instant, Unavailable)>,
}

impl Keys {
    pub(super) fn new(entry: &Issuer) -> Self {
        let issuer = entry.issuer.clone();
        let jwks_url = entry.jwks_url.clone();
        Self { issuer, jwks_url, known: Mutex::default(), history: tokio::sync::Mutex::default() }
    }

    /// The keys at `now`. It fetches them if there are none. It may also fetch them if none has the id `wanted`.
    pub(super) async fn get(self: &Arc<Self>, wanted: Option<&str>, now: Instant) -> Result<Arc<[Key]>, Unavailable> {
        if let Some(keys) = self.fresh(now).filter(|keys| has(keys, wanted)) {
            return Ok(keys);
        }
        // Fetch in a separate task. Fetches are rate-limited, so one caller's disconnecting must not cancel the fetch
        // that others need.
        let this = self.clone();
        let wanted = wanted.map(str::to_owned);
        tokio::spawn(async move { this.refresh(wanted.as_deref(), now).await })
            .await
            .map_err(|error| error.to_string())?
    }

    fn fresh(&self, now: Instant) -> Option<Arc<[Key]>> {
        lock(&self.known).clone().filter(|(fetched_at, _)| now < *fetched_at + KEYS_LIFE).map(|(_, keys)| keys)
    }

    async fn refresh(&self, wanted: Option<&str>, now: Instant) -> Result<Arc<[Key]>, Unavailable> {
        let mut history = self.history.lock().await;
        let known = self.fresh(now);
        let has_searched = history.searched_at.is_some_and(|at| now < at + SEARCH_INTERVAL);
        match (&known, &history.failure) {
            (Some(keys), _) if has_searched || has(keys, wanted) => return Ok(keys.clone()),
            (Some(_), _) => history.searched_at = Some(now),
            (None, Some((at, cause))) if now < *at + RETRY_INTERVAL => return Err(cause.clone()),
            (None, _) => {}
        }
        match self.fetch().await {
            Ok(keys) => Ok(lock(&self.known).insert((now, keys)).1.clone()),
            Err(cause) => {
                tracing::warn!(issuer = self.issuer, cause = cause.0, "cannot get an issuer's keys");
                // Record when the fetch ended, not when it began, so that callers who queued behind a slow failure do
                // not each repeat it.
                history.failure = Some((now.max(Instant::now()), cause.clone()));
                known.ok_or(cause)
            }
        }
    }

    async fn fetch(&self) -> Result<Arc<[Key]>, Unavailable> {
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => discover(&self.issuer, "jwks_uri", "set `jwks_url`").await?,
        };
        let set = document(&url).await?;
        let keys = set["keys"].as_array().ok_or_else(|| format!("{url} is not a key set: it has no `keys`"))?;
        Ok(keys.iter().filter_map(Key::read).collect())
    }
}

fn has(keys: &[Key], wanted: Option<&str>) -> bool {
    wanted.is_none() || keys.iter().any(|key| key.id.as_deref() == wanted)
}

#[cfg(test)]
mod tests {
    use flowstate_testkit::issuer::{self, Issuer};

    use super::*;
    use crate::AuthPolicy;

    /// The ids of the keys that are trusted after `seconds`, when a token names `wanted`.
    fn asker(issuer: &Issuer) -> impl AsyncFn(&str, u64) -> Result<String, Unavailable> + use<> {
        let policy = AuthPolicy::parse(issuer.policy().as_bytes()).unwrap();
        let keys = Arc::new(Keys::new(&policy.issuers[0]));
        let start = Instant::now() + Duration::from_hours(1);
        async move |wanted, seconds| {
            let found = keys.get(Some(wanted), start + Duration::from_secs(seconds)).await?;
            Ok(found.iter().filter_map(|key| key.id.as_deref()).collect())
        }
    }

    #[tokio::test]
    async fn an_unknown_key_is_searched_for_once_a_minute_and_known_ones_last_fifteen() {
        let issuer = Issuer::start();
        let ids = asker(&issuer);
        let steps = [("a", 0, "a"), ("b", 1, "b"), ("c", 60, "b"), ("c", 61, "c")];
        for (published, seconds, trusted) in steps {
            issuer.publish(&[&issuer::Key::new("ES256", published)]);
            assert_eq!(ids(published, seconds).await.unwrap(), trusted, "after {seconds}s");
        }
        issuer.publish(&[&issuer::Key::new("ES256", "d")]);
        assert_eq!(ids("c", 61 + 899).await.unwrap(), "c");
        assert_eq!(issuer.fetches(), 3);
        assert_eq!(ids("c", 61 + 900).await.unwrap(), "d");
    }

    #[tokio::test]
    async fn an_outage_spares_the_known_keys_until_they_are_old() {
        let issuer = Issuer::start();
        let ids = asker(&issuer);
        issuer.publish(&[&issuer::Key::new("ES256", "a")]);
        ids("a", 0).await.unwrap();
        issuer.answer_keys_with("<html>");
        assert_eq!(ids("other", 1).await.unwrap(), "a");
        assert!(ids("a", 900).await.unwrap_err().0.contains("it is not JSON"));
        issuer.publish(&[&issuer::Key::new("ES256", "a")]);
        assert!(ids("a", 904).await.is_err());
        assert_eq!(ids("a", 905).await.unwrap(), "a");
    }
}
