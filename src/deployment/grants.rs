//! Carrying out what a person chose when they were asked about a host.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use flowstate_api::{Refusal, WorkflowService, pb};
use flowstate_backend::{RunRef, Tenant};
use flowstate_engine::{Need, NeedKind};
use flowstate_mcp::internal::{Choice, Granter};
use flowstate_runtime::{Editor, HostEntry, Parsed, ProfileName, Store};
use flowstate_service::Service;
use flowstate_tasks::grants::HostPattern;

type Later<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The grants of a process that has a named profile.
pub(crate) struct Grants {
    pub(super) store: Arc<Store>,
    pub(super) service: Service,
    pub(super) tenant: Tenant,
    pub(super) profile: ProfileName,
    pub(super) config: Option<PathBuf>,
    /// Each host that the agent's user was asked about, with its run. Nobody is asked twice.
    pub(super) asked: Mutex<BTreeSet<(Option<String>, String)>>,
}

impl Grants {
    /// Carries out the choice of a person at a terminal, who may grant any host to any named profile.
    pub(crate) async fn decide(
        &self,
        workflow_id: &str,
        request: &pb::PendingPermission,
        choice: Choice,
    ) -> Result<(), Refusal> {
        if choice == Choice::Always {
            let profile = request.profile.parse::<ProfileName>().map_err(|error| error.to_string())?;
            return self.allow(profile, request.name.parse()?, request.method.clone(), request.private).await;
        }
        let need = Need {
            method: request.method.clone(),
            is_private: request.private,
            ..host(&request.name, &request.profile)
        };
        self.decide_for_run(workflow_id, vec![need], choice).await
    }

    async fn decide_for_run(&self, workflow_id: &str, needs: Vec<Need>, choice: Choice) -> Result<(), Refusal> {
        let run = RunRef { tenant: self.tenant.clone(), workflow_id: workflow_id.into(), run_id: None };
        let decided = self.store.decide(&run, Some(needs), choice == Choice::ThisRun).await;
        decided.map(drop).map_err(|status| status.message.into())
    }

    /// Adds to what `profile` may do at `host`. With no `method`, any limit on methods stays.
    async fn allow(
        &self,
        profile: ProfileName,
        host: HostPattern,
        method: String,
        private: bool,
    ) -> Result<(), Refusal> {
        let method = (!method.is_empty()).then(|| method.parse()).transpose()?.map(Parsed);
        let config = self.config.clone();
        let edit = move || {
            let mut editor = Editor::open(config.as_deref())?;
            match method {
                None => editor.ensure_allowed(&profile, &host, private)?,
                Some(method) => {
                    let granted =
                        editor.config().profile(&profile).hosts.into_iter().filter(|(it, _)| it.0.covers(&host));
                    let methods = granted.flat_map(|(_, entry)| entry.methods).flatten().chain([method]).collect();
                    editor.allow(&profile, &host, &HostEntry { methods: Some(methods), rate: None, private })?;
                }
            }
            editor.save()
        };
        let edited = tokio::task::spawn_blocking(edit).await.map_err(|error| error.to_string())?;
        edited.map_err(|error| error.to_string().into())
    }

    async fn is_own_run(&self, workflow_id: &str) -> bool {
        let filter = format!("workflow_id == {}", serde_json::Value::from(workflow_id));
        let listing = self.service.list(pb::ListRequest { filter, page_size: 1, ..Default::default() }).await;
        listing.is_ok_and(|listing| listing.runs.first().is_some_and(|run| run.profile == self.profile.to_string()))
    }
}

impl Granter for Grants {
    fn to_ask<'a>(&'a self, workflow_id: Option<&'a str>, mut needs: Vec<pb::Need>) -> Later<'a, Vec<String>> {
        Box::pin(async move {
            let profile = self.profile.to_string();
            needs.retain(|need| {
                need.kind == "host"
                    && need.profile == profile
                    && !need.private
                    && need.method.is_empty()
                    && !need.command.is_empty()
                    && need.name.parse::<HostPattern>().is_ok_and(|host| host.class().is_none())
            });
            if let Some(id) = workflow_id.filter(|_| !needs.is_empty())
                && !self.is_own_run(id).await
            {
                return Vec::new();
            }
            let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
            let hosts = needs.into_iter().map(|need| need.name);
            hosts.filter(|host| asked.insert((workflow_id.map(String::from), host.clone()))).collect()
        })
    }

    fn carry_out<'a>(
        &'a self,
        workflow_id: Option<&'a str>,
        hosts: &'a [String],
        choice: Choice,
    ) -> Later<'a, Result<(), Refusal>> {
        Box::pin(async move {
            match (choice, workflow_id) {
                (Choice::Always, _) => {
                    for host in hosts {
                        self.allow(self.profile.clone(), host.parse()?, String::new(), false).await?;
                    }
                    Ok(())
                }
                (_, Some(id)) => {
                    let needs = hosts.iter().map(|name| host(name, &self.profile.to_string()));
                    self.decide_for_run(id, needs.collect(), choice).await
                }
                (_, None) => Ok(()),
            }
        })
    }
}

fn host(name: &str, profile: &str) -> Need {
    let [name, profile, method, command] = [name, profile, "", ""].map(String::from);
    Need { kind: NeedKind::Host, name, profile, method, is_private: false, command, call: None }
}
