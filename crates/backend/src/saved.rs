//! How saved workflows are named, written and read.

use std::sync::Arc;

use flowstate_api::{Code, Status, pb};

use crate::{Definition, NewSchedule, Tenant};

/// The most workflows that one tenant may have saved.
const MAX_SAVED: usize = 10_000;

/// Names a saved workflow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkflowRef {
    /// Whose it is.
    pub tenant: Tenant,
    /// Its name.
    pub name: String,
}

impl WorkflowRef {
    /// The error for a workflow that is not saved, or is another tenant's.
    pub fn missing(&self) -> Status {
        let message = format!("no workflow is saved as {:?}; list the saved workflows to see their names", self.name);
        Status::new(Code::NotFound, message)
    }

    /// The error for a version that the workflow does not have.
    pub fn lacks_version(&self, number: i32, latest: i32) -> Status {
        let message = format!("the saved workflow {:?} has no version {number}; its latest is {latest}", self.name);
        Status::new(Code::NotFound, message)
    }
}

/// A workflow that has passed every check of its saving.
#[derive(Clone, Debug)]
pub struct NewVersion {
    /// Its tenant and name.
    pub id: WorkflowRef,
    /// The workflow.
    pub definition: Arc<Definition>,
    /// Its callees, its tests and its schedule's inputs. The other fields are not kept.
    pub attachments: pb::SaveWorkflowRequest,
    /// Whether other profiles may run it with the saver's rights.
    pub is_offered: bool,
    /// The schedule of its trigger, if it has one.
    pub schedule: Option<NewSchedule>,
}

impl NewVersion {
    /// What a listing shows of it, as the version of this number.
    pub fn summary(&self, version: i32, now: pb::Timestamp) -> pb::SavedWorkflow {
        let workflow = &self.definition.workflow;
        let webhooks =
            workflow.triggers.webhooks.iter().map(|hook| format!("/webhooks/{}/{}", workflow.name, hook.name));
        pb::SavedWorkflow {
            description: workflow.description.clone().unwrap_or_default(),
            version,
            saved_at: now.into(),
            webhooks: webhooks.collect(),
            ..Default::default()
        }
    }

    /// Refuses a new name in a tenant that has saved `count` workflows, if that is the limit.
    pub fn check_room(count: usize) -> Result<(), Status> {
        if count < MAX_SAVED {
            return Ok(());
        }
        let message = format!("{MAX_SAVED} workflows are saved, which is the limit; delete some");
        Err(Status::new(Code::ResourceExhausted, message))
    }

    /// Refuses to replace the schedule `old`, if that runs another workflow.
    pub fn check_replaces(&self, old: &pb::ScheduleDescription) -> Result<(), Status> {
        let pb::ScheduleDescription { name, workflow_name, .. } = old;
        if *workflow_name == self.id.name {
            return Ok(());
        }
        let message =
            format!("the schedule {name:?} runs the workflow {workflow_name:?}; delete it, or rename this workflow");
        Err(Status::new(Code::AlreadyExists, message))
    }

    /// The error for an offer by anybody but a person.
    pub fn cannot_offer() -> Status {
        Status::new(Code::PermissionDenied, "only `flow save` under a named profile can offer a workflow")
    }
}

/// One version of a saved workflow. Nothing in it is redacted.
#[derive(Clone, Debug)]
pub struct Version {
    /// Its number.
    pub number: i32,
    /// The workflow.
    pub definition: Arc<Definition>,
    /// As in [`NewVersion`].
    pub attachments: pb::SaveWorkflowRequest,
    /// Who saved the latest version.
    pub saver: Saver,
    /// Whether that is the profile that this back end accepts work under.
    pub is_own: bool,
}

/// Whose workflow a run or a schedule is of, when it is started by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saver {
    /// The profile that saved it. Another profile that starts it gets only what both allow.
    pub profile: String,
    /// If set, that other profile gets the saver's rights instead.
    pub is_offered: bool,
}
