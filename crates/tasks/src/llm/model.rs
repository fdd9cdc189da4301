//! One model: where it is, its key, its limits, and what its server's refusals mean.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use flowstate_api::Refusal;
use flowstate_engine::{ErrorKind, SecretRef, TaskError, Usage};
use serde_json::Value as Json;
use url::Url;

use super::conversation::{Codec, Ending, Question, Reply};
use super::{anthropic, chat, responses};
use crate::grants::{DailyBudget, Grantee, HostGrant, HostGrants, HostPattern, Limiter, Rate, Reach};
use crate::http::Http;
use crate::task::invalid_input;
use crate::{Attempt, EgressPolicy, HttpResponse, ResponseBody, Tasks, is_loopback, parse_retry_after};

const MAX_RESPONSE_BYTES: u64 = 32 << 20;
/// How much of a refusal a failure quotes.
const MAX_QUOTED_CHARS: usize = 1000;
/// Roughly. It is used only if a server counts no tokens.
const BYTES_PER_TOKEN: usize = 4;

/// The protocol that a model's server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// Chat completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Anthropic,
}

impl Api {
    pub(super) fn codec(self) -> Codec {
        match self {
            Self::Chat => chat::CODEC,
            Self::Responses => responses::CODEC,
            Self::Anthropic => anthropic::CODEC,
        }
    }

    /// Its name in the configuration.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Anthropic => "anthropic",
        }
    }
}

impl FromStr for Api {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let known = [Self::Chat, Self::Responses, Self::Anthropic].into_iter().find(|api| api.as_str() == text);
        known.ok_or_else(|| format!("{text:?} is not one of chat, responses and anthropic").into())
    }
}

/// What `flow model add` was told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelSettings {
    /// The protocol.
    pub api: Api,
    /// What an SDK calls the base URL.
    pub url: Url,
    /// The server's own name for the model.
    pub id: String,
    /// The secret that holds its key.
    pub key: Option<SecretRef>,
    /// Whether its host's name may resolve to an address that is not public.
    pub is_private: bool,
    /// The most requests, across all runs.
    pub rate: Option<Rate>,
    /// The most tokens in one day, by UTC.
    pub daily_tokens: Option<u64>,
}

impl ModelSettings {
    /// Its host, unless the settings are unsafe.
    pub fn host(&self) -> Result<HostPattern, Refusal> {
        let url = &self.url;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("its URL holds a password; give that as its key".into());
        }
        if self.key.is_some() && url.scheme() != "https" && !url.host().is_some_and(is_loopback) {
            return Err("a key is sent only over https, unless the host is this machine".into());
        }
        let host = HostPattern::of_url(url.as_str()).filter(|_| matches!(url.scheme(), "http" | "https"));
        // Reading a pattern refuses the addresses that nothing may reach.
        host.ok_or("its URL must start with https:// or http://")?.to_string().parse()
    }

    fn endpoint(&self, api: Api) -> Url {
        let base = self.url.path().trim_end_matches('/');
        let path = |api| match api {
            Api::Chat => "/chat/completions",
            Api::Responses => "/responses",
            Api::Anthropic if base.ends_with("/v1") => "/messages",
            Api::Anthropic => "/v1/messages",
        };
        let mut url = self.url.clone();
        url.set_path(&format!("{}{}", base.trim_end_matches(path(self.api)), path(api)));
        url
    }
}

/// A model, ready to be asked.
pub struct Model {
    name: String,
    pub(crate) settings: ModelSettings,
    pub(crate) host: HostPattern,
    /// It reaches that host alone.
    http: Http,
    pub(crate) limiter: Option<Limiter>,
    budget: Option<DailyBudget>,
    /// Whether its server has asked for the other form of request that its API has.
    wants_variant: AtomicBool,
    /// Whether its server has turned out to be llama.cpp. The Responses API of that calls a cut answer complete, so it
    /// is asked through chat completions.
    needs_chat: AtomicBool,
}

impl Tasks {
    /// Adds a model. `guard` makes an egress policy of the grant of its host. Processes count its use in `folder`.
    #[doc(hidden)]
    pub fn with_model(
        mut self,
        name: &str,
        settings: ModelSettings,
        grantee: &Grantee,
        guard: impl FnOnce(HostGrants) -> EgressPolicy,
        folder: &Path,
    ) -> Result<Self, Refusal> {
        let host = settings.host()?;
        let grant = HostGrant {
            pattern: host.clone(),
            methods: Default::default(),
            is_private: settings.is_private,
            limiter: None,
        };
        let grantee = Grantee { waits: false, ..grantee.clone() }.into();
        let mut policy = guard(HostGrants { grantee, base: Reach::Nothing, granted: vec![grant], revoked: Vec::new() });
        policy.max_response_bytes = policy.max_response_bytes.max(MAX_RESPONSE_BYTES);
        let counter = format!("model {name}");
        let model = Model {
            name: name.into(),
            http: self.http.under(policy),
            limiter: settings.rate.map(|rate| Limiter::new(rate, &counter, folder)),
            budget: settings.daily_tokens.map(|tokens| DailyBudget::new(tokens, &counter, folder)),
            wants_variant: AtomicBool::new(false),
            needs_chat: AtomicBool::new(false),
            settings,
            host,
        };
        Arc::make_mut(&mut self.models).insert(name.into(), model.into());
        Ok(self)
    }

    /// The model `name`, if each of the run's profiles has it.
    pub(super) fn model(&self, name: &str) -> Result<&Model, TaskError> {
        let denied = |cause: String| TaskError::new(ErrorKind::PolicyDenied, cause);
        let model = self.models.get(name).ok_or_else(|| match &self.grants {
            Some((grantee, _)) => grantee.lacks(grantee.model(name), ""),
            None => denied(format!(
                "there is no model {name:?} under policy flags; use a named profile, and `flow model add`"
            )),
        })?;
        match self.limit.as_ref().map(|other| other.model(name)).transpose()? {
            Some(other) if other.settings != model.settings => Err(denied(format!(
                "the model {name:?} is not the same under the run's profile and under the saved workflow's"
            ))),
            _ => Ok(model),
        }
    }
}

impl Model {
    /// Sends one question. The first of an attempt has had its turn before that began.
    pub(super) async fn ask(
        &self,
        question: &Question<'_>,
        attempt: &Attempt<'_>,
        needs_turn: bool,
    ) -> Result<Reply, TaskError> {
        let mut api = if self.needs_chat.load(Ordering::Relaxed) { Api::Chat } else { self.settings.api };
        if let Some(budget) = &self.budget {
            budget.check(&self.name, attempt.context().local).await?;
        }
        let mut is_variant = self.wants_variant.load(Ordering::Relaxed);
        let mut needs_turn = needs_turn;
        let (sent, response, text) = loop {
            if let Some(limiter) = self.limiter.as_ref().filter(|_| needs_turn) {
                limiter.take_turn().await;
            }
            let body = (api.codec().request)(&self.settings.id, question, is_variant).to_string();
            let sent = body.len();
            let response = self.post(api, body, attempt).await?;
            let text = match &response.body {
                ResponseBody::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
                ResponseBody::Text(text) => text.clone(),
            };
            if api == Api::Responses && response.header("server").is_some_and(|name| name.starts_with("llama.cpp")) {
                self.needs_chat.store(true, Ordering::Relaxed);
                (api, is_variant, needs_turn) = (Api::Chat, false, true);
                continue;
            }
            if is_variant || response.status != 400 || !text.to_lowercase().contains(api.codec().asks_for_variant) {
                break (sent, response, text);
            }
            (is_variant, needs_turn) = (true, true);
        };
        let body = flowstate_cel::json::read(text.as_bytes()).unwrap_or_default();
        let mut reply = (api.codec().reply)(&body)
            .filter(|_| response.status == 200)
            .ok_or_else(|| self.failure(&response, &body, &text, attempt))?;
        self.wants_variant.store(is_variant, Ordering::Relaxed);
        // A proxy may hide that the server is llama.cpp.
        if api == Api::Responses
            && question.max_tokens.is_some_and(|most| reply.usage.output_tokens >= most.unsigned_abs())
        {
            reply.ending = Ending::Cut;
        }
        if reply.usage.total() == 0 {
            let tokens = |bytes: usize| (bytes / BYTES_PER_TOKEN) as u64;
            reply.usage = Usage { input_tokens: tokens(sent), output_tokens: tokens(text.len()) };
        }
        if let Some(budget) = &self.budget {
            budget.spend(reply.usage.total()).await;
        }
        Ok(reply)
    }

    async fn post(&self, api: Api, body: String, attempt: &Attempt<'_>) -> Result<HttpResponse, TaskError> {
        let url = self.settings.endpoint(api);
        let is_anthropic = self.settings.api == Api::Anthropic;
        let mut headers = Vec::from_iter(is_anthropic.then(|| ("anthropic-version", anthropic::VERSION.to_owned())));
        if let Some(reference) = &self.settings.key {
            let key = attempt
                .secret_for(reference, "key", Some(self.host.clone()))
                .await
                .map_err(|error| self.hidden(error))?;
            let key = key.expose().trim();
            headers.push(if is_anthropic {
                ("x-api-key", key.into())
            } else {
                ("authorization", format!("Bearer {key}"))
            });
            attempt.check_destination(&url).map_err(|error| self.hidden(error))?;
        }
        self.http.post_json(url, headers, body, format!("to the model {:?}", self.name), attempt).await
    }

    /// The error of a response that holds no answer. It is retried where the makers' SDKs would retry.
    fn failure(&self, response: &HttpResponse, body: &Json, text: &str, attempt: &Attempt<'_>) -> TaskError {
        let (name, status, error) = (&self.name, response.status, &body["error"]);
        let said = attempt.scrubber().text(error["message"].as_str().or(error.as_str()).unwrap_or(text));
        let said = String::from_iter(said.trim().chars().take(MAX_QUOTED_CHARS));
        let is_out_of_money = [&error["code"], &error["type"]].iter().any(|word| *word == "insufficient_quota");
        let may_pass = match response.header("x-should-retry") {
            _ if is_out_of_money => false,
            Some("true") => true,
            Some("false") => false,
            _ => {
                matches!(status, 408 | 409 | 429 | 500..)
                    || status == 200 && (!error.is_null() || body["choices"].is_array())
            }
        };
        let cause = match status {
            // Its text quotes a part of the key.
            401 => format!("the model {name:?} refused its key (401); a person must set that again"),
            200 | 404 if !may_pass => format!(
                "the model {name:?} answered {status} with no reply; a person must check its --api, --url and --id: {said}"
            ),
            _ => format!("the model {name:?} answered {status}: {said}"),
        };
        if !may_pass {
            return self.hidden(invalid_input(cause));
        }
        let millis = response
            .header("retry-after-ms")
            .and_then(|text| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? / 1000.0).ok());
        let delay =
            millis.or_else(|| parse_retry_after(response.header("retry-after")?.trim(), SystemTime::now().into()));
        let kind = if status == 429 { ErrorKind::RateLimited } else { ErrorKind::Upstream };
        self.hidden(TaskError { retry_after: delay.filter(|delay| !delay.is_zero()), ..TaskError::new(kind, cause) })
    }

    /// A workflow can read a failure, so that does not say where the model is.
    fn hidden(&self, error: TaskError) -> TaskError {
        TaskError {
            need: error.need.clone(),
            ..crate::http::hide_urls(
                error,
                &[
                    self.settings.endpoint(self.settings.api),
                    self.settings.endpoint(Api::Chat),
                    self.settings.url.clone(),
                ],
            )
        }
    }
}
