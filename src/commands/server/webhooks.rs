//! `--webhook`: the Flowfiles whose webhooks a server serves.

use std::fmt::Display;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_backend::Tenant;
use flowstate_server::Webhooks;
use flowstate_service::Service;

use crate::failure::{Failure, Outcome};
use crate::files::Bundle;
use crate::flags::{DeliveryLimit, tenant};
use crate::profile::Profile;

#[derive(Args)]
#[command(next_help_heading = "Webhooks", mut_arg("webhook_max_bytes", |flag| flag.requires("webhook")))]
pub(super) struct WebhookFlags {
    /// A Flowfile whose webhooks to serve, at /webhooks/WORKFLOW/TRIGGER; repeat for more
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    webhook: Vec<PathBuf>,

    /// The tenant of their runs and keys
    #[arg(long, value_name = "NAME", requires = "webhook", value_parser = tenant)]
    webhook_namespace: Option<Tenant>,

    #[command(flatten)]
    limit: DeliveryLimit,
}

impl WebhookFlags {
    pub(super) fn is_empty(&self) -> bool {
        self.webhook.is_empty()
    }

    /// The webhooks, and `service` holding their workflows.
    pub(super) async fn load(
        &self,
        mut service: Service,
        profile: &Profile,
        deployment: String,
    ) -> Outcome<(Service, Webhooks)> {
        let tenant = self.webhook_namespace.clone().unwrap_or_default();
        let mut webhooks = Webhooks::new(tenant.clone(), deployment).with_max_bytes(self.limit.webhook_max_bytes);
        for path in &self.webhook {
            let refuse = |fault: &dyn Display| Failure::new(format!("--webhook {}: {fault}", path.display()));
            let (_, Bundle { compiled, source, files }) =
                Bundle::read(path, &profile.tasks().get().catalogs().whole().await)?;
            let definition = service.define(compiled, source, files).await.map_err(|status| refuse(&status.message))?;
            webhooks
                .add(definition.clone(), &profile.runtime.secret_providers())
                .await
                .map_err(|fault| refuse(&fault))?;
            service = service.holding(tenant.clone(), definition);
        }
        Ok((service, webhooks))
    }
}
