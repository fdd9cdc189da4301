//! How saved workflows are named, written and read.

use std::sync::Arc;

use flowstate_api::{Code, Status, pb};

use crate::{Definition, NewSchedule, Tenant};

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
