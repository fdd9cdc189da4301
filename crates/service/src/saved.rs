//! The RPCs about saved workflows.

use flowstate_api::{Code, Status, pb, value};
use flowstate_backend::{NewSchedule, NewVersion, Version, WorkflowRef};
use flowstate_engine::Redactor;

use crate::durable::{Durable, invalid};
use crate::needs::default_of;
use crate::schedules::check_fires_again;
use crate::submission::Submission;

impl Durable {
    pub(crate) fn workflow_ref(&self, name: &str) -> WorkflowRef {
        WorkflowRef { tenant: self.tenant(), name: name.into() }
    }

    pub(crate) async fn save_workflow(
        &self,
        request: pb::SaveWorkflowRequest,
    ) -> Result<pb::SaveWorkflowResponse, Status> {
        let pb::SaveWorkflowRequest { source, files, mut tests, mut inputs, reason, offer } = request;
        let Submission { definition, .. } = self.submit(None, source, files.clone(), "").await?;
        let workflow = &definition.workflow;
        let id = self.workflow_ref(&workflow.name);
        let is_scheduled = workflow.triggers.schedule.is_set();
        if !is_scheduled && !inputs.is_empty() {
            return Err(invalid("`inputs` are for scheduled runs, and this workflow has no schedule; leave them out"));
        }
        // What another profile chose is never carried over, since it would then run with this one's rights.
        if let Some(last) = self.latest_version(&id).await?.filter(|last| last.is_own) {
            if tests.is_empty() {
                tests = last.attachments.tests;
            }
            if inputs.is_empty() && is_scheduled {
                inputs = last.attachments.inputs;
                inputs.retain(|name, _| workflow.declared_inputs.iter().any(|input| input.name == *name));
            }
        }
        let schedule = self.new_schedule(&definition, "", &inputs, &reason)?;
        schedule.as_ref().map(check_fires_again).transpose()?;
        let known = schedule.as_ref().map(|schedule| schedule.template.inputs().clone()).unwrap_or_default();
        let needs = self.needs(workflow, &definition.plan, &known, None).await;
        let version = NewVersion {
            id: id.clone(),
            definition: definition.clone(),
            attachments: pb::SaveWorkflowRequest { files, tests, inputs, ..Default::default() },
            is_offered: offer,
            schedule: schedule.map(|schedule| NewSchedule { replaces: true, ..schedule }),
        };
        let changed = self.backend.save_workflow(version).await?;
        let saved = self.summary(&id).await?;
        let notice = match () {
            () if !saved.webhooks.is_empty() && !self.caller.local => {
                "a server takes the webhooks of only the files that it was started with, so these are not live".into()
            }
            () if saved.schedule.paused => "its schedule is paused; resume it".into(),
            () if !saved.schedule.notice.is_empty() => saved.schedule.notice.clone(),
            () if is_scheduled || !saved.webhooks.is_empty() => self.backend.lasting_notice().await,
            () => String::new(),
        };
        Ok(pb::SaveWorkflowResponse {
            workflow: saved.into(),
            changed,
            needs,
            warnings: definition.warnings.clone(),
            notice,
        })
    }

    pub(crate) async fn get_workflow(
        &self,
        request: pb::GetWorkflowRequest,
    ) -> Result<pb::GetWorkflowResponse, Status> {
        let id = self.workflow_ref(&request.name);
        let version = self.backend.saved_version(&id, Some(request.version).filter(|&number| number > 0)).await?;
        // The saver gets its own text back as it is, or saving an edit of it would store the markers.
        let redactor = if version.is_own { Redactor::default() } else { redactor_of(&version) };
        let Version { number, definition, attachments, .. } = version;
        let mut inputs = value::from_named(&attachments.inputs).unwrap_or_default();
        let mut declared_inputs = definition.workflow.declared_inputs.clone();
        for input in declared_inputs.iter_mut().filter(|input| input.sensitive) {
            input.default.take();
            if inputs.field(&input.name).is_some() {
                inputs.insert(input.name.as_str(), Redactor::marker(&input.name).into());
            }
        }
        let text = |file: &pb::SourceFile| redactor.text(&flowstate_yaml::decode(&file.source).unwrap_or_default());
        Ok(pb::GetWorkflowResponse {
            workflow: self.summary(&id).await?.into(),
            version: number,
            source: redactor.text(&definition.source),
            files: attachments.files.iter().map(|file| (file.name.clone(), text(file))).collect(),
            tests: redactor.text(&attachments.tests),
            inputs: value::named(&inputs),
            declared_inputs,
        })
    }

    pub(crate) async fn list_workflows(&self) -> Result<pb::ListWorkflowsResponse, Status> {
        Ok(pb::ListWorkflowsResponse { workflows: self.backend.list_workflows(&self.tenant(), None).await? })
    }

    pub(crate) async fn delete_workflow(&self, name: &str) -> Result<pb::DeleteWorkflowResponse, Status> {
        self.backend.delete_workflow(&self.workflow_ref(name)).await.map(|()| pb::DeleteWorkflowResponse {})
    }

    async fn latest_version(&self, id: &WorkflowRef) -> Result<Option<Version>, Status> {
        match self.backend.saved_version(id, None).await {
            Err(status) if status.code == Code::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    async fn summary(&self, id: &WorkflowRef) -> Result<pb::SavedWorkflow, Status> {
        self.backend.list_workflows(&id.tenant, Some(&id.name)).await?.pop().ok_or_else(|| id.missing())
    }
}

/// Withholds the defaults and the scheduled values of a version's sensitive inputs.
pub(crate) fn redactor_of(version: &Version) -> Redactor {
    let inputs = value::from_named(&version.attachments.inputs).unwrap_or_default();
    let sensitive = version.definition.workflow.declared_inputs.iter().filter(|input| input.sensitive);
    Redactor::new(sensitive.flat_map(|input| {
        let values = inputs.field(&input.name).cloned().into_iter().chain(default_of(input));
        values.map(|value| (Redactor::marker(&input.name), value))
    }))
}
