//! Schedules, kept as Temporal Schedules.

use std::collections::BTreeMap;
use std::time::Duration;

use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_api::{Code, Status, pb, value};
use flowstate_backend::{NewSchedule, ScheduleChange, ScheduleRef, Tenant};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::history::computed;
use super::start::fitted;
use super::{CALLS_AT_ONCE, Cluster, cadence};
use crate::layout::{schedule_id, schedule_prefix};
use crate::memo::About;
use crate::payloads::{SegmentInput, Unreadable, first, one, pack, unpack};
use crate::protos::enums::ScheduleOverlapPolicy;
use crate::protos::rpc::{
    CreateScheduleRequest, DeleteScheduleRequest, DescribeScheduleRequest, DescribeScheduleResponse,
    ListSchedulesRequest, ListWorkflowExecutionsRequest, PatchScheduleRequest, UpdateScheduleRequest,
};
use crate::protos::schedule::schedule_action::Action;
use crate::protos::schedule::{
    Schedule, ScheduleAction, ScheduleActionResult, ScheduleListEntry, SchedulePatch, SchedulePolicies, ScheduleState,
    TriggerImmediatelyRequest,
};
use crate::protos::workflow::NewWorkflowExecutionInfo;
use crate::rpc::{self, call, found};
use crate::time;

const PAGE_SIZE: i32 = 1000;
/// How many pages of the namespace's schedules a listing looks through.
const MAX_PAGES: usize = 100;
/// The note of a schedule that was deleted while a run of it was open. It stays, with no times, so that a new schedule of
/// its name knows of that run. Temporal removes a schedule that has had no times for a week.
const DELETED: &str = "flowstate: deleted";

impl Cluster {
    /// Checks that Temporal can keep `new`. `is_trigger` says that saving its workflow makes it.
    pub(super) fn schedule_request(
        &self,
        new: &NewSchedule,
        is_trigger: bool,
    ) -> Result<CreateScheduleRequest, Status> {
        let ScheduleRef { tenant, name } = &new.id;
        let overlap = match new.cadence.overlap() {
            Overlap::OVERLAP_UNSPECIFIED => Some(Overlap::OVERLAP_SKIP as i32),
            other => Some(other as i32),
        };
        // A channel that takes `run.completed` may be added after the schedule.
        let input = fitted(SegmentInput {
            overlap,
            tells_completion: true,
            ..self.first_input(&new.definition.encoded, &new.definition.source, &new.template)
        })?;
        let mut about = About::new(&new.definition.workflow, &new.template, "", None);
        about.is_trigger = is_trigger;
        let start = NewWorkflowExecutionInfo {
            workflow_id: format!("flowstate-schedule-{}_{name}", tenant.0),
            workflow_type: rpc::workflow_type(tenant),
            task_queue: self.queue(tenant),
            input: one(pack(&input)),
            workflow_task_timeout: self.workflow_task_timeout(),
            memo: Some(about.memo()),
            priority: rpc::priority(tenant),
            ..Default::default()
        };
        let backfill_request = cadence::backfill(&new.cadence, &new.backfill);
        Ok(CreateScheduleRequest {
            namespace: self.namespace(tenant),
            schedule_id: schedule_id(&new.id),
            schedule: Some(Schedule {
                spec: Some(cadence::spec(&new.cadence)?),
                action: Some(ScheduleAction { action: Some(Action::StartWorkflow(start)) }),
                policies: Some(cadence::policies(&new.cadence)),
                state: Some(ScheduleState { paused: new.paused, notes: new.reason.clone(), ..Default::default() }),
            }),
            initial_patch: Some(SchedulePatch { backfill_request, ..Default::default() }),
            identity: self.identity(),
            request_id: rpc::request_id(),
            ..Default::default()
        })
    }

    pub(super) async fn create(&self, new: &NewSchedule, mut request: CreateScheduleRequest) -> Result<(), Status> {
        self.connection.objects.put_all(&mut request).await?;
        self.check_no_stray_run(new).await?;
        match call!(self.connection, create_schedule, request.clone()) {
            Err(status) if status.code == Code::AlreadyExists => {
                let old = self.describe_any(&new.id).await?.filter(|old| new.replaces || is_deleted(old));
                let old = old.ok_or_else(|| new.id.taken())?;
                let mut schedule = request.schedule;
                if let Some(schedule) = schedule.as_mut().filter(|_| !new.paused && !is_deleted(&old)) {
                    schedule.state = old.schedule.and_then(|old| old.state);
                }
                self.replace(&new.id, schedule, old.conflict_token).await?;
                if !new.backfill.is_empty() {
                    let CreateScheduleRequest { namespace, schedule_id, initial_patch: patch, identity, .. } = request;
                    let request_id = rpc::request_id();
                    call!(
                        self.connection,
                        patch_schedule,
                        PatchScheduleRequest { namespace, schedule_id, patch, identity, request_id }
                    )?;
                }
            }
            answer => drop(answer?),
        }
        self.memory.recent_schedules.note(&new.id.tenant, &new.id.name);
        Ok(())
    }

    async fn replace(
        &self,
        id: &ScheduleRef,
        schedule: Option<Schedule>,
        conflict_token: Vec<u8>,
    ) -> Result<(), Status> {
        let request = UpdateScheduleRequest {
            namespace: self.namespace(&id.tenant),
            schedule_id: schedule_id(id),
            schedule,
            conflict_token,
            identity: self.identity(),
            request_id: rpc::request_id(),
            ..Default::default()
        };
        call!(self.connection, update_schedule, request).map(drop)
    }

    /// Marks a schedule as deleted, and says whether that left it with no firings. Those of a backfill stay.
    async fn empty(&self, id: &ScheduleRef, schedule: Option<Schedule>) -> Result<bool, Status> {
        let emptied = Schedule {
            spec: Some(Default::default()),
            state: Some(ScheduleState { notes: DELETED.into(), limited_actions: true, ..Default::default() }),
            // This drops the firings that wait for the open run.
            policies: Some(SchedulePolicies {
                overlap_policy: ScheduleOverlapPolicy::Skip.into(),
                ..Default::default()
            }),
            ..schedule.unwrap_or_default()
        };
        self.replace(id, Some(emptied), Vec::new()).await?;
        Ok(self.describe_any(id).await?.and_then(|found| found.info).is_none_or(|info| info.buffer_size == 0))
    }

    /// Refuses a new schedule that would not know of an open run of a deleted one with its name.
    async fn check_no_stray_run(&self, new: &NewSchedule) -> Result<(), Status> {
        if new.cadence.overlap() == Overlap::OVERLAP_ALLOW_ALL || self.describe_any(&new.id).await?.is_some() {
            return Ok(());
        }
        let id = rpc::quoted(&schedule_id(&new.id));
        let request = ListWorkflowExecutionsRequest {
            namespace: self.namespace(&new.id.tenant),
            query: format!("TemporalScheduledById = {id} AND ExecutionStatus = 'Running'"),
            ..Default::default()
        };
        for row in call!(self.connection, list_workflow_executions, request)?.executions {
            let workflow_id = row.execution.unwrap_or_default().workflow_id;
            if self.describe(&new.id.tenant, &workflow_id, "").await?.is_some_and(|run| run.is_open()) {
                let message = format!(
                    "the run {workflow_id:?} of a deleted schedule named {:?} is still open, and a new one could overlap \
 it; wait for it to end, or cancel it",
                    new.id.name
                );
                return Err(Status::new(Code::FailedPrecondition, message));
            }
        }
        Ok(())
    }

    async fn look_up(&self, schedule: &ScheduleRef) -> Result<Option<DescribeScheduleResponse>, Status> {
        Ok(self.describe_any(schedule).await?.filter(|found| !is_deleted(found)))
    }

    pub(super) async fn describe_any(
        &self,
        schedule: &ScheduleRef,
    ) -> Result<Option<DescribeScheduleResponse>, Status> {
        let request =
            DescribeScheduleRequest { namespace: self.namespace(&schedule.tenant), schedule_id: schedule_id(schedule) };
        found(call!(self.connection, describe_schedule, request))
    }

    pub(super) async fn description(&self, schedule: &ScheduleRef) -> Result<pb::ScheduleDescription, Status> {
        let mut answer = self.look_up(schedule).await?.ok_or_else(|| schedule.missing())?;
        self.connection.objects.fetch_all(&mut answer).await?;
        let name = schedule.name.clone();
        let Schedule { action, state, .. } = answer.schedule.unwrap_or_default();
        let info = answer.info.unwrap_or_default();
        let state = state.unwrap_or_default();
        let submitted = computed(|| submitted(action)).await?;
        let last_run = self.last_run(&schedule.tenant, info.recent_actions.last()).await?.into();
        let last_missed_time = self.missed_times(&schedule.tenant).await?.remove(&name).into();
        let recent_runs = info.recent_actions.into_iter().map(|action| {
            let started = action.start_workflow_result.unwrap_or_default();
            pb::ScheduleActionResult {
                schedule_time: time::shown(action.schedule_time).into(),
                actual_time: time::shown(action.actual_time).into(),
                workflow_id: started.workflow_id,
                run_id: started.run_id,
            }
        });
        let unreadable = |cause| pb::ScheduleDescription {
            notice: format!("its workflow cannot be read: {cause}"),
            ..Default::default()
        };
        Ok(pb::ScheduleDescription {
            name,
            paused: state.paused,
            note: state.notes,
            num_actions: info.action_count,
            num_actions_missed_catchup_window: info.missed_catchup_window,
            num_actions_skipped_overlap: info.overlap_skipped,
            next_run_times: info.future_action_times.into_iter().filter_map(|at| time::shown(Some(at))).collect(),
            recent_runs: recent_runs.collect(),
            last_run,
            last_missed_time,
            ..submitted.unwrap_or_else(unreadable)
        })
    }

    /// The schedules of a namespace, whoever made them.
    pub(super) async fn all_schedules(&self, namespace: String) -> Result<Vec<ScheduleListEntry>, Status> {
        let mut request = ListSchedulesRequest { namespace, maximum_page_size: PAGE_SIZE, ..Default::default() };
        let mut all = Vec::new();
        for _ in 0..MAX_PAGES {
            let page = call!(self.connection, list_schedules, request.clone())?;
            all.extend(page.schedules);
            request.next_page_token = page.next_page_token;
            if request.next_page_token.is_empty() {
                break;
            }
        }
        Ok(all)
    }

    pub(super) async fn summaries(&self, tenant: &Tenant, count: usize) -> Result<Vec<pb::ScheduleSummary>, Status> {
        let mut all = BTreeMap::new();
        let prefix = schedule_prefix(tenant);
        for entry in self.all_schedules(self.namespace(tenant)).await? {
            let mut info = entry.info.unwrap_or_default();
            let is_deleted = info.notes == DELETED && info.future_action_times.is_empty();
            if let Some(name) = entry.schedule_id.strip_prefix(&prefix).filter(|_| !is_deleted) {
                let summary = summary(name, info.paused, info.notes, &info.future_action_times);
                all.insert(name.to_owned(), (summary, info.recent_actions.pop()));
            }
        }
        for name in self.memory.recent_schedules.of(tenant) {
            all.remove(&name);
            let fresh = self.look_up(&ScheduleRef { tenant: tenant.clone(), name: name.clone() }).await?;
            all.extend(fresh.map(|fresh| (name.clone(), summary_of(&name, fresh))));
        }
        let missed = &self.missed_times(tenant).await?;
        let complete = Vec::from_iter(all.into_values().take(count).map(|(summary, action)| async move {
            let last_run = self.last_run(tenant, action.as_ref()).await?.into();
            Ok(pb::ScheduleSummary { last_run, last_missed_time: missed.get(&summary.name).cloned().into(), ..summary })
        }));
        stream::iter(complete).buffered(CALLS_AT_ONCE).try_collect().await
    }

    /// The schedule of this name, if saving a workflow made it.
    pub(super) async fn trigger(&self, id: &ScheduleRef) -> Result<Option<pb::ScheduleSummary>, Status> {
        let is_trigger = |found: &DescribeScheduleResponse| {
            let action = found.schedule.as_ref().and_then(|schedule| schedule.action.as_ref()?.action.as_ref());
            action
                .and_then(|Action::StartWorkflow(start)| start.memo.as_ref())
                .is_some_and(|memo| About::in_fields(&memo.fields).is_trigger)
        };
        Ok(self.look_up(id).await?.filter(is_trigger).map(|found| summary_of(&id.name, found).0))
    }

    async fn last_run(
        &self,
        tenant: &Tenant,
        action: Option<&ScheduleActionResult>,
    ) -> Result<Option<pb::RunSummary>, Status> {
        let Some(started) = action.and_then(|action| action.start_workflow_result.as_ref()) else { return Ok(None) };
        Ok(self.describe(tenant, &started.workflow_id, "").await?.map(|run| run.summary))
    }

    pub(super) async fn change(&self, schedule: &ScheduleRef, change: ScheduleChange) -> Result<(), Status> {
        let namespace = self.namespace(&schedule.tenant);
        let schedule_id = schedule_id(schedule);
        let identity = self.identity();
        let current = self.look_up(schedule).await?.ok_or_else(|| schedule.missing())?;
        let info = current.info.unwrap_or_default();
        let is_deleting = change == ScheduleChange::Delete;
        if is_deleting && !info.running_workflows.is_empty() && self.empty(schedule, current.schedule).await? {
            self.memory.recent_schedules.note(&schedule.tenant, &schedule.name);
            return Ok(());
        }
        // To Temporal, an empty note asks for no change.
        let or = |note: String, usual: &str| if note.is_empty() { usual.into() } else { note };
        let patch = match change {
            ScheduleChange::Delete => None,
            ScheduleChange::Pause(note) => Some(SchedulePatch { pause: or(note, "paused"), ..Default::default() }),
            ScheduleChange::Resume(note) => Some(SchedulePatch { unpause: or(note, "resumed"), ..Default::default() }),
            ScheduleChange::Trigger(_) => {
                Some(SchedulePatch { trigger_immediately: Some(trigger().await), ..Default::default() })
            }
        };
        let answer = match patch {
            None => call!(self.connection, delete_schedule, DeleteScheduleRequest { namespace, schedule_id, identity })
                .map(drop),
            patch => {
                let request =
                    PatchScheduleRequest { namespace, schedule_id, patch, identity, request_id: rpc::request_id() };
                call!(self.connection, patch_schedule, request).map(drop)
            }
        };
        found(answer)?.ok_or_else(|| schedule.missing())?;
        if is_deleting {
            let _only_counts = self.note_dropped(schedule, "", 0, 0).await;
        }
        self.memory.recent_schedules.note(&schedule.tenant, &schedule.name);
        Ok(())
    }
}

fn summary(name: &str, paused: bool, note: String, times: &[prost_types::Timestamp]) -> pb::ScheduleSummary {
    let next_run_time = time::shown(times.first().copied()).into();
    pb::ScheduleSummary { name: name.into(), paused, note, next_run_time, ..Default::default() }
}

/// Also gives the schedule's latest firing.
fn summary_of(name: &str, found: DescribeScheduleResponse) -> (pb::ScheduleSummary, Option<ScheduleActionResult>) {
    let state = found.schedule.and_then(|schedule| schedule.state).unwrap_or_default();
    let mut info = found.info.unwrap_or_default();
    (summary(name, state.paused, state.notes, &info.future_action_times), info.recent_actions.pop())
}

fn is_deleted(found: &DescribeScheduleResponse) -> bool {
    let state = found.schedule.as_ref().and_then(|schedule| schedule.state.as_ref());
    state.is_some_and(|state| state.notes == DELETED && state.limited_actions)
}

/// A firing's workflow id ends in its time, to the second. Wait for the next second, so that two triggers in a row get
/// different ids.
async fn trigger() -> TriggerImmediatelyRequest {
    let now = time::write(time::now());
    tokio::time::sleep(Duration::from_secs(1) - Duration::from_nanos(now.nanos.unsigned_abs().into())).await;
    let scheduled_time = Some(prost_types::Timestamp { seconds: now.seconds + 1, nanos: 0 });
    TriggerImmediatelyRequest { scheduled_time, ..Default::default() }
}

/// The part of a description that was settled when the schedule was created.
fn submitted(action: Option<ScheduleAction>) -> Result<pb::ScheduleDescription, Unreadable> {
    let input = action.and_then(|action| action.action).and_then(|Action::StartWorkflow(start)| first(start.input));
    let input = unpack::<SegmentInput>(input.as_ref())?;
    let (workflow, template) = input.open()?;
    let inputs = template.shown_inputs();
    Ok(pb::ScheduleDescription {
        trigger: workflow.triggers.schedule.clone(),
        manual: workflow.triggers.manual.clone(),
        workflow_name: workflow.name,
        source: template.redactor().text(&input.source),
        inputs: value::named(&inputs),
        ..Default::default()
    })
}
