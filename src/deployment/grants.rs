//! Carrying out what a person chose when they were asked about a host.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};

use flowstate_api::pb::decide_request_request::Choice as Decision;
use flowstate_api::{Refusal, WorkflowService, pb};
use flowstate_mcp::internal::{Choice, Granter};
use flowstate_runtime::{Operator, ProfileName};
use flowstate_service::Service;
use flowstate_tasks::grants::HostPattern;

type Later<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The grants of a process that has a named profile.
pub(crate) struct Grants {
    pub(super) operator: Operator,
    pub(super) service: Service,
    pub(super) profile: ProfileName,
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
        let choice = match choice {
            Choice::Always => Decision::CHOICE_ALWAYS,
            Choice::ThisRun => Decision::CHOICE_THIS_RUN,
            _ => Decision::CHOICE_NO,
        };
        let request = pb::DecideRequestRequest {
            workflow_id: workflow_id.into(),
            request: request.clone().into(),
            choice: choice.into(),
        };
        self.operator.decide_request(request).await.map(drop).map_err(|status| status.message.into())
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
            for host in hosts.iter().filter(|_| choice == Choice::Always || workflow_id.is_some()) {
                let request = pb::PendingPermission {
                    kind: "host".into(),
                    name: host.clone(),
                    profile: self.profile.to_string(),
                    ..Default::default()
                };
                self.decide(workflow_id.unwrap_or_default(), &request, choice).await?;
            }
            Ok(())
        })
    }
}
