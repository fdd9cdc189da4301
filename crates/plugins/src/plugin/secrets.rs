//! A plugin as the provider of one secret scheme.

use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_api::pb::plugin::{ResolveRequest, ResolveResponse};
use flowstate_engine::Identity;
use flowstate_tasks::secrets::{Provider, Secret, SecretError};
use futures_util::future::BoxFuture;

use super::connect::CallError;
use super::supervise::Plugin;
use super::{request, response};

const RESOLVE_TIMEOUT: Duration = Duration::from_secs(30);

/// Asks a plugin for the secrets of one scheme. Which of them a tenant may have is the plugin's to decide.
pub struct PluginSecrets {
    scheme: String,
    plugin: Arc<Plugin>,
}

impl PluginSecrets {
    pub(super) fn new(scheme: &str, plugin: &Arc<Plugin>) -> Self {
        Self { scheme: scheme.into(), plugin: plugin.clone() }
    }

    async fn ask(&self, name: &str, identity: &Identity) -> Result<ResolveResponse, CallError> {
        let request = ResolveRequest {
            r#ref: pb::SecretRef { scheme: self.scheme.clone(), name: name.into() }.into(),
            namespace: identity.namespace.clone(),
            identity: request::identity(identity).into(),
        };
        let (endpoint, _lease) = self.plugin.endpoint(&identity.namespace).await?;
        endpoint.relay.mute();
        endpoint.ask("SecretService/Resolve", &request, RESOLVE_TIMEOUT).await
    }
}

impl Provider for PluginSecrets {
    fn resolve<'a>(&'a self, name: &'a str, identity: &'a Identity) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async move {
            let from = |cause: &dyn std::fmt::Display| format!("plugin {:?}: {cause}", self.plugin.name());
            let resolved = self.ask(name, identity).await.map_err(|error| match &error {
                CallError::Down(_) | CallError::Broken(_) => SecretError::Unavailable(from(&error)),
                CallError::Refused(it) if response::is_passing(it.code) => SecretError::Unavailable(from(&error)),
                CallError::Refused(_) | CallError::RequestTooLarge | CallError::AnswerTooLarge => {
                    SecretError::Denied(from(&error))
                }
            })?;
            let not_text = |_| SecretError::Denied(from(&"the secret is not text; store it as UTF-8, or in base64"));
            String::from_utf8(resolved.value).map(Secret::new).map_err(not_text)
        })
    }
}
