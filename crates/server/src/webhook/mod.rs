//! The webhooks that a server serves, with their workflows and keys.

mod receive;

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_backend::{Definition, Tenant};
use flowstate_engine::{Identity, SecretRef};
use flowstate_service::Caller;
use flowstate_tasks::Secret;
use flowstate_tasks::secrets::Providers;
use flowstate_tasks::webhook::Webhook;

/// The issuer in the identity of a run that a webhook started.
const ISSUER: &str = "flowstate://webhook";

/// Webhooks by `<workflow>/<trigger>`, all of one tenant.
pub struct Webhooks {
    tenant: Tenant,
    deployment: String,
    by_name: BTreeMap<String, Hook>,
}

struct Hook {
    webhook: Webhook,
    definition: Arc<Definition>,
    keys: BTreeMap<SecretRef, Secret>,
    /// Whom its runs are started as.
    caller: Caller,
}

impl Webhooks {
    /// None yet. Their runs and keys will be those of `tenant`.
    pub fn new(tenant: Tenant, deployment: String) -> Self {
        Self { tenant, deployment, by_name: BTreeMap::new() }
    }

    /// Adds every webhook of `definition`. Their keys are read now, once, and no access rule applies to that.
    pub async fn add(&mut self, definition: Arc<Definition>, providers: &Providers) -> Result<(), Refusal> {
        let workflow = &definition.workflow;
        if workflow.triggers.webhooks.is_empty() {
            return Err("it has no webhook to serve; declare one under `triggers:`".into());
        }
        if self.by_name.values().any(|hook| hook.definition.workflow.name == workflow.name) {
            return Err(
                format!("another workflow with webhooks also has the name {:?}; rename one", workflow.name).into()
            );
        }
        for trigger in &workflow.triggers.webhooks {
            let webhook = Webhook::new(trigger)?;
            let name = format!("{}/{}", workflow.name, trigger.name);
            let caller = self.caller(&name);
            let mut keys = BTreeMap::new();
            for key in webhook.keys() {
                let unresolved = |error| format!("the key {key} of webhook {:?} cannot be read: {error}", trigger.name);
                keys.insert(key.clone(), providers.resolve(key, &caller.identity).await.map_err(unresolved)?);
            }
            tracing::info!(path = format!("/webhooks/{name}"), tenant = self.tenant.0, "serving a webhook");
            self.by_name.insert(name, Hook { webhook, definition: definition.clone(), keys, caller });
        }
        for (signal, _) in workflow.signals.iter().filter(|(_, policy)| policy.distinct_from_starter) {
            tracing::warn!(
                workflow = workflow.name,
                signal,
                "`distinct_from_starter` keeps nobody from answering a run that a webhook started: its starter is the \
                 webhook, not the person behind the delivery. Narrow the signal's `allow:` rules instead"
            );
        }
        Ok(())
    }

    fn caller(&self, name: &str) -> Caller {
        let identity = Identity {
            subject: name.into(),
            issuer: ISSUER.into(),
            namespace: self.tenant.0.clone(),
            deployment: self.deployment.clone(),
            ..Identity::default()
        };
        Caller { identity, local: false, has_other_issuers: false }
    }
}
