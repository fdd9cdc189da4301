//! The webhooks that a server serves, with their workflows and keys.

mod receive;
mod respond;

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::{Code, Refusal, Status, pb};
use flowstate_backend::{Backend, Definition, Saver, Tenant, WorkflowRef};
use flowstate_engine::{Identity, SecretRef, WEBHOOK_ISSUER};
use flowstate_service::{Caller, CallerRole};
use flowstate_tasks::secrets::Providers;
use flowstate_tasks::webhook::Webhook;
use flowstate_tasks::{Secret, Unavailable};
use futures_util::future::BoxFuture;

use crate::Authenticator;

/// Webhooks by `<workflow>/<trigger>`, all of one tenant.
pub struct Webhooks {
    tenant: Tenant,
    deployment: String,
    by_name: BTreeMap<String, Arc<Hook>>,
    max_bytes: usize,
    /// Checks the tokens of the webhooks that have `jwt`.
    authenticator: Option<Authenticator>,
    /// Set if it serves those of saved workflows too.
    providers_of: Option<ProvidersOf>,
}

/// Gives the secret providers of a profile.
type ProvidersOf = Box<dyn Fn(String) -> BoxFuture<'static, Result<Providers, Unavailable>> + Send + Sync>;

struct Hook {
    webhook: Webhook,
    definition: Arc<Definition>,
    keys: BTreeMap<SecretRef, Secret>,
    /// Whom its runs are started as.
    caller: Caller,
    /// Whose rights its runs have, if it is a saved workflow's.
    saver: Option<Saver>,
}

impl Webhooks {
    /// The largest body of a delivery, unless it is [told otherwise](Self::with_max_bytes).
    pub const DEFAULT_MAX_BYTES: usize = 1 << 20;

    /// None yet. Their runs and keys will be those of `tenant`.
    pub fn new(tenant: Tenant, deployment: String) -> Self {
        Self {
            tenant,
            deployment,
            by_name: BTreeMap::new(),
            providers_of: None,
            authenticator: None,
            max_bytes: Self::DEFAULT_MAX_BYTES,
        }
    }

    /// Refuses a body that is larger, as sent or decompressed.
    pub fn with_max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// Has `authenticator` check tokens, unless some webhook so far names an issuer that it lacks.
    pub fn with_authenticator(self, authenticator: Authenticator) -> Result<Self, Refusal> {
        let mut issuers = self.by_name.iter().filter_map(|(name, hook)| Some((name, hook.webhook.issuer()?)));
        match issuers.find(|(_, issuer)| !authenticator.has_entry(issuer)) {
            Some((name, issuer)) => Err(format!(
                "the `jwt` of the webhook {name} names {issuer:?}; add an issuer of that name to the auth policy"
            )
            .into()),
            None => Ok(Self { authenticator: Some(authenticator), ..self }),
        }
    }

    /// Also serves the webhooks of the tenant's saved workflows, as they are at each delivery. Their runs have the saver's
    /// profile, and `providers_of` gives that profile's secrets for their keys.
    pub fn with_saved<F>(self, providers_of: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Providers, Unavailable>> + Send + 'static,
    {
        Self { providers_of: Some(Box::new(move |profile| Box::pin(providers_of(profile)))), ..self }
    }

    /// The webhook `<workflow>/<trigger>`, if there is one. An error may pass, so the sender should try again.
    async fn find(&self, name: &str, backend: &dyn Backend) -> Result<Option<Arc<Hook>>, Status> {
        let (Some(providers_of), Some((workflow, trigger))) = (&self.providers_of, name.split_once('/')) else {
            return Ok(self.by_name.get(name).cloned());
        };
        let saved = match backend
            .saved_version(&WorkflowRef { tenant: self.tenant.clone(), name: workflow.into() }, None)
            .await
        {
            Err(status) if status.code == Code::NotFound => return Ok(None),
            saved => saved?,
        };
        let Some(trigger) = saved.definition.workflow.triggers.webhooks.iter().find(|it| it.name == trigger) else {
            return Ok(None);
        };
        let unready = |why: String| Status::new(Code::Unavailable, why);
        let providers = providers_of(saved.saver.profile.clone()).await.map_err(|why| unready(why.0))?;
        let hook = self.hook(&saved.definition, trigger, &providers).await.map_err(|why| unready(why.0))?;
        Ok(Some(Hook { saver: Some(Saver { is_offered: true, ..saved.saver }), ..hook }.into()))
    }

    async fn hook(
        &self,
        definition: &Arc<Definition>,
        trigger: &pb::WebhookTrigger,
        providers: &Providers,
    ) -> Result<Hook, Refusal> {
        let webhook = Webhook::new(trigger)?;
        let caller = self.caller(&format!("{}/{}", definition.workflow.name, trigger.name));
        let mut keys = BTreeMap::new();
        for key in webhook.keys() {
            let unresolved = |error| format!("the key {key} of webhook {:?} cannot be read: {error}", trigger.name);
            keys.insert(key.clone(), providers.resolve(key, &caller.identity).await.map_err(unresolved)?);
        }
        Ok(Hook { webhook, definition: definition.clone(), keys, caller, saver: None })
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
            let hook = self.hook(&definition, trigger, providers).await?;
            let name = format!("{}/{}", workflow.name, trigger.name);
            tracing::info!(path = format!("/webhooks/{name}"), tenant = self.tenant.0, "serving a webhook");
            self.by_name.insert(name, hook.into());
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
            issuer: WEBHOOK_ISSUER.into(),
            namespace: self.tenant.0.clone(),
            deployment: self.deployment.clone(),
            ..Identity::default()
        };
        Caller { identity, local: false, has_other_issuers: false, role: CallerRole::Author }
    }
}
