//! The RPCs, each checked against its field rules and passed to the module that does its work.

use std::sync::Arc;

use flowstate_api::{Code, Reply, Status, WorkflowService, descriptor, pb, rules};
use flowstate_rehearse::debug::DebuggedRun;
use flowstate_tasks::webhook::Admitted;
use flowstate_tasks::{Catalogs, Live};

use crate::compiled::Compiled;
use crate::durable::Durable;
use crate::submission::{self, Held};
use crate::{Caller, Delivered, GateRef, authoring, catalog};
use flowstate_backend::{Backend, Definition, Saver, ScheduleChange, Tenant};

/// The service of a deployment that has the tasks of one catalog.
#[derive(Clone)]
pub struct Service {
    catalogs: Live<Catalogs>,
    held: Arc<Held>,
    compiled: Arc<Compiled>,
    durable: Option<Durable>,
}

impl Service {
    /// A service that checks and compiles Flowfiles against `catalogs`, and has no runs.
    pub fn new(catalogs: impl Into<Live<Catalogs>>) -> Self {
        Self { catalogs: catalogs.into(), held: Arc::default(), compiled: Arc::default(), durable: None }
    }

    /// Checks a workflow as a submission is checked: `compiled`, or else `source` with the callees in `files`.
    pub async fn define(
        &self,
        compiled: Option<pb::Workflow>,
        source: String,
        files: Vec<pb::SourceFile>,
    ) -> Result<Arc<Definition>, Status> {
        compiled.as_ref().map(rules::check).transpose()?;
        submission::define(&self.catalogs.get(), compiled, source, files).await
    }

    /// Runs `definition` in place of any workflow of its name that `tenant` submits. Call it before [`Self::durable`].
    pub fn holding(mut self, tenant: Tenant, definition: Arc<Definition>) -> Self {
        Arc::make_mut(&mut self.held).insert((tenant, definition.workflow.name.clone()), definition);
        self
    }

    /// Also serves the runs and schedules of `backend`, to `caller`.
    pub fn durable(self, backend: Arc<dyn Backend>, caller: Caller) -> Self {
        let Self { catalogs, held, compiled, .. } = self.clone();
        Self { durable: Some(Durable { backend, catalogs, held, compiled, caller }), ..self }
    }

    /// Starts the run for a verified delivery, as the caller, unless one with its key has started it.
    pub async fn deliver(
        &self,
        definition: Arc<Definition>,
        admitted: Admitted,
        saver: Option<Saver>,
    ) -> Result<Delivered, Status> {
        self.runs()?.deliver(definition, admitted, saver).await
    }

    /// A replay of a run, for a debugging session in this process. It shows sensitive values to no command.
    pub async fn replay(&self, workflow_id: &str, run_id: &str) -> Result<DebuggedRun, Status> {
        self.runs()?.replay(workflow_id, run_id).await
    }

    /// A gate if it is open, and else only why it is not.
    pub async fn gate(&self, gate: &GateRef) -> Result<pb::GetGateResponse, Status> {
        self.runs()?.gate(gate).await
    }

    /// What a run did after one of its gates.
    pub async fn after_gate(&self, gate: &GateRef) -> Result<pb::GetGateResponse, Status> {
        self.runs()?.after_gate(gate).await
    }

    fn runs(&self) -> Result<&Durable, Status> {
        self.durable.as_ref().ok_or_else(|| Status::new(Code::Unimplemented, "this service keeps no runs or schedules"))
    }
}

/// Methods that check their request, then leave it to the durable half of the service.
macro_rules! durable {
    ($($method:ident($request:ident: $asked:ident) -> $answer:ident = |$runs:ident| $work:expr;)*) => {$(
        fn $method(&self, $request: pb::$asked) -> Reply<'_, pb::$answer> {
            Box::pin(async move {
                let $runs = self.runs()?;
                rules::check(&$request)?;
                $work.await
            })
        }
    )*};
}

impl WorkflowService for Service {
    fn serves(&self, method: &str) -> bool {
        self.durable.is_some() || descriptor::method(method).is_some_and(|method| method.serving.local)
    }

    fn validate(&self, mut request: pb::ValidateRequest) -> Reply<'_, pb::ValidateResponse> {
        Box::pin(async move {
            let files = Vec::from_iter(request.files.iter().map(|file| file.source.as_slice()));
            let catalog = self.catalogs.get().for_files(&files).await;
            let fixed = authoring::fix(&catalog, &mut request)?;
            let (report, workflows) = authoring::validate(&catalog, &request)?;
            let needs = match &self.durable {
                Some(durable) => durable.needs_of_files(&workflows, &report, &catalog).await,
                None => Vec::new(),
            };
            Ok(pb::ValidateResponse { report: report.into(), needs, fixed })
        })
    }

    fn compile(&self, request: pb::CompileRequest) -> Reply<'_, pb::CompileResponse> {
        Box::pin(async move {
            let files = Vec::from_iter(request.files.iter().chain([&*request.file]).map(|file| file.source.as_slice()));
            authoring::compile(&self.catalogs.get().for_files(&files).await, &request)
        })
    }

    fn get_catalog(&self, request: pb::GetCatalogRequest) -> Reply<'_, pb::GetCatalogResponse> {
        Box::pin(async move { catalog::describe(&self.catalogs.get(), &request).await })
    }

    durable! {
        run(request: RunRequest) -> RunResponse = |runs| runs.run(request);
        get(request: GetRequest) -> GetResponse = |runs| runs.get(request);
        get_timeline(request: GetTimelineRequest) -> GetTimelineResponse = |runs| runs.get_timeline(request);
        signal(request: SignalRequest) -> SignalResponse = |runs| runs.signal(request);
        signal_with_start(request: SignalWithStartRequest) -> SignalWithStartResponse = |runs| runs.signal_with_start(request);
        list(request: ListRequest) -> ListResponse = |runs| runs.list(request);
        cancel(request: CancelRequest) -> CancelResponse = |runs| runs.cancel(request);
        terminate(request: TerminateRequest) -> TerminateResponse = |runs| runs.terminate(request);
        resume_run(request: ResumeRunRequest) -> RunResponse = |runs| runs.resume_run(request);
        export_test(request: ExportTestRequest) -> ExportTestResponse = |runs| runs.export_test(request);
        debug_run(request: DebugRunRequest) -> DebugRunResponse = |runs| runs.debug_run(request);
        create_schedule(request: CreateScheduleRequest) -> CreateScheduleResponse = |runs| runs.create_schedule(request);
        list_schedules(request: ListSchedulesRequest) -> ListSchedulesResponse = |runs| runs.list_schedules();
        describe_schedule(request: DescribeScheduleRequest) -> DescribeScheduleResponse =
            |runs| runs.describe_schedule(request);
        delete_schedule(request: DeleteScheduleRequest) -> DeleteScheduleResponse =
            |runs| runs.change_schedule(&request.name, ScheduleChange::Delete);
        pause_schedule(request: PauseScheduleRequest) -> PauseScheduleResponse =
            |runs| runs.change_schedule(&request.name, ScheduleChange::Pause(request.note));
        resume_schedule(request: ResumeScheduleRequest) -> ResumeScheduleResponse =
            |runs| runs.change_schedule(&request.name, ScheduleChange::Resume(request.note));
        trigger_schedule(request: TriggerScheduleRequest) -> TriggerScheduleResponse =
            |runs| runs.trigger_schedule(request);
        save_workflow(request: SaveWorkflowRequest) -> SaveWorkflowResponse = |runs| runs.save_workflow(request);
        get_workflow(request: GetWorkflowRequest) -> GetWorkflowResponse = |runs| runs.get_workflow(request);
        list_workflows(request: ListWorkflowsRequest) -> ListWorkflowsResponse = |runs| runs.list_workflows();
        delete_workflow(request: DeleteWorkflowRequest) -> DeleteWorkflowResponse =
            |runs| runs.delete_workflow(&request.name);
        get_status(request: GetStatusRequest) -> GetStatusResponse = |runs| runs.backend.overview(&runs.tenant());
        get_steps(request: GetStepsRequest) -> GetStepsResponse = |runs| runs.get_steps(request);
        get_step(request: GetStepRequest) -> GetStepResponse = |runs| runs.get_step(request);
        describe_workflow(request: DescribeWorkflowRequest) -> DescribeWorkflowResponse =
            |runs| runs.describe_workflow(request);
        get_change(request: GetChangeRequest) -> GetChangeResponse = |runs| runs.get_change(request);
    }
}
