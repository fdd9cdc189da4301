//! What the audit trail keeps of each kind of request. A new RPC does not compile until it is listed here.

use flowstate_api::pb;

/// What a request is about.
#[derive(Default)]
pub(crate) struct Subject {
    pub(crate) workflow_id: String,
    pub(crate) schedule: String,
    pub(crate) signal: String,
    /// Whether it asks for sensitive values.
    pub(crate) reveals: bool,
    /// What it evaluates over a run's values. No line holds it.
    pub(crate) expression: String,
}

pub(crate) trait About {
    fn subject(&self) -> Subject;
}

macro_rules! about {
    ($($request:ident { $($kept:ident: $field:ident),* })*) => {$(
        impl About for pb::$request {
            fn subject(&self) -> Subject {
                Subject { $($kept: self.$field.to_owned(),)* ..Subject::default() }
            }
        }
    )*};
}

about! {
    RunRequest {}
    GetRequest { workflow_id: workflow_id, reveals: reveal_sensitive }
    GetTimelineRequest { workflow_id: workflow_id, reveals: reveal_sensitive }
    SignalRequest { workflow_id: workflow_id, signal: name }
    SignalWithStartRequest { signal: name }
    ListRequest {}
    CancelRequest { workflow_id: workflow_id }
    TerminateRequest { workflow_id: workflow_id }
    ResumeRunRequest { workflow_id: workflow_id }
    ExportTestRequest { workflow_id: workflow_id }
    DebugRunRequest { workflow_id: workflow_id }
    ValidateRequest {}
    CompileRequest {}
    GetCatalogRequest {}
    CreateScheduleRequest { schedule: name }
    ListSchedulesRequest {}
    DescribeScheduleRequest { schedule: name }
    DeleteScheduleRequest { schedule: name }
    PauseScheduleRequest { schedule: name }
    ResumeScheduleRequest { schedule: name }
    TriggerScheduleRequest { schedule: name }
    SaveWorkflowRequest {}
    GetWorkflowRequest {}
    ListWorkflowsRequest {}
    DeleteWorkflowRequest {}
    GetStatusRequest {}
    GetStepsRequest { workflow_id: workflow_id }
    GetStepRequest { workflow_id: workflow_id, expression: expression }
    DescribeWorkflowRequest {}
    GetChangeRequest {}
}
