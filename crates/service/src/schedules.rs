//! The RPCs about schedules.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flowstate_api::Refusal;
use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_api::{Status, pb, time};
use flowstate_cel::{Timestamp, format_duration};
use flowstate_engine::Trigger;
use flowstate_schedule::ScheduleError;
use tokio::time::Instant;

use crate::durable::{Durable, invalid};
use crate::manual::Action;
use crate::submission::Submission;
use flowstate_backend::{Cadence, Definition, NewSchedule, ScheduleChange};
use flowstate_flowfile::check_schedule;

const MAX_LISTED: usize = 10_000;
const MAX_BACKFILL_SPAN: Duration = Duration::from_hours(31 * 24);
const MAX_BACKFILL_FIRINGS: usize = 100_000;

impl Durable {
    pub(crate) async fn create_schedule(
        &self,
        request: pb::CreateScheduleRequest,
    ) -> Result<pb::CreateScheduleResponse, Status> {
        let Submission { definition, as_submitted, saver } =
            self.submit(request.workflow.into_option(), request.source, request.files, &request.workflow_name).await?;
        let workflow = &definition.workflow;
        let Some(schedule) = self.new_schedule(&definition, &request.name, &request.inputs, &request.reason)? else {
            return Err(invalid(format_args!(
                "workflow {:?} has no schedule; add one, such as `triggers: {{schedule: {{cron: \"0 9 * * *\"}}}}`",
                workflow.name
            )));
        };
        if !request.backfill.is_empty() {
            self.check_manual_rules(
                &workflow.name,
                &workflow.triggers.manual,
                Action::Backfill,
                &request.reason,
                schedule.template.inputs(),
            )?;
        }
        let backfill = backfill(&schedule.cadence, &request.backfill)
            .map_err(|fault| invalid(format_args!("backfill: {fault}")))?;
        if backfill.is_empty() {
            check_fires_again(&schedule)?;
        }
        let id = schedule.id.clone();
        let needs = self.needs(workflow, &definition.plan, schedule.template.inputs(), saver.as_ref()).await;
        let schedule = NewSchedule { paused: request.paused, backfill, replaces: request.replace, saver, ..schedule };
        self.backend.create_schedule(schedule).await?;
        let description = self.backend.describe_schedule(&id).await?;
        Ok(pb::CreateScheduleResponse {
            schedule: pb::ScheduleDescription { source: String::new(), ..description }.into(),
            specification_as_submitted: Some(as_submitted),
            warnings: definition.warnings.clone(),
            needs,
            notice: self.backend.lasting_notice().await,
        })
    }

    /// The schedule of a workflow's trigger, if it has one. An empty `name` stands for the workflow's.
    pub(crate) fn new_schedule(
        &self,
        definition: &Arc<Definition>,
        name: &str,
        inputs: &BTreeMap<String, pb::Value>,
        reason: &str,
    ) -> Result<Option<NewSchedule>, Status> {
        let workflow = &definition.workflow;
        let Some(trigger) = workflow.triggers.schedule.as_option() else { return Ok(None) };

        let cadence = check_schedule(trigger).map_err(invalid)?;
        let id = self.schedule_ref(if name.is_empty() { &workflow.name } else { name });
        let trigger = Trigger { kind: "schedule".into(), name: id.name.clone(), ..Trigger::default() };
        let template = self.bind(definition, "", inputs, trigger)?;
        self.check_manual_rules(
            &workflow.name,
            &workflow.triggers.manual,
            Action::CreateSchedule,
            reason,
            template.inputs(),
        )?;
        Ok(Some(NewSchedule {
            template,
            id,
            definition: definition.clone(),
            cadence,
            paused: false,
            reason: reason.into(),
            backfill: Vec::new(),
            replaces: false,
            saver: None,
        }))
    }

    pub(crate) async fn list_schedules(&self) -> Result<pb::ListSchedulesResponse, Status> {
        let mut schedules = self.backend.list_schedules(&self.tenant(), MAX_LISTED + 1).await?;
        let truncated = schedules.len() > MAX_LISTED;
        schedules.truncate(MAX_LISTED);
        Ok(pb::ListSchedulesResponse { schedules, truncated })
    }

    pub(crate) async fn describe_schedule(
        &self,
        request: pb::DescribeScheduleRequest,
    ) -> Result<pb::DescribeScheduleResponse, Status> {
        let mut schedule = self.backend.describe_schedule(&self.schedule_ref(&request.name)).await?;
        if !request.include_source {
            schedule.source.clear();
        }
        Ok(pb::DescribeScheduleResponse { schedule: schedule.into() })
    }

    pub(crate) async fn trigger_schedule(
        &self,
        request: pb::TriggerScheduleRequest,
    ) -> Result<pb::TriggerScheduleResponse, Status> {
        let schedule = self.backend.describe_schedule(&self.schedule_ref(&request.name)).await?;
        let inputs = flowstate_api::value::from_named(&schedule.inputs).unwrap_or_default();
        self.check_manual_rules(
            &schedule.workflow_name,
            &schedule.manual,
            Action::TriggerSchedule,
            &request.reason,
            &inputs,
        )?;
        self.change_schedule::<()>(&request.name, ScheduleChange::Trigger(request.reason)).await?;
        Ok(match time::from_duration(&request.wait).filter(|_| request.wait.is_set()) {
            Some(limit) => self.await_firing(&request.name, &schedule, limit).await,
            None => pb::TriggerScheduleResponse::default(),
        })
    }

    /// Waits for the first run that a schedule starts after it stood as `before`. It never fails, since the caller
    /// might then fire it again.
    async fn await_firing(
        &self,
        name: &str,
        before: &pb::ScheduleDescription,
        limit: Duration,
    ) -> pb::TriggerScheduleResponse {
        let deadline = Instant::now() + limit;
        let mut pause = Duration::from_millis(10);
        loop {
            let now = self.backend.describe_schedule(&self.schedule_ref(name)).await.unwrap_or_default();
            let left = deadline.saturating_duration_since(Instant::now());
            if let Some(fired) =
                now.recent_runs.iter().find(|run| before.recent_runs.iter().all(|old| old.run_id != run.run_id))
            {
                let run = self.await_started(&fired.workflow_id, &fired.run_id, Some(time::duration(left))).await;
                return pb::TriggerScheduleResponse { run: run.into(), ..Default::default() };
            }
            let notice = if now.num_actions_skipped_overlap > before.num_actions_skipped_overlap {
                "no run started: the firing was skipped, because another run of the schedule is open".into()
            } else if left.is_zero() {
                format!(
                    "the firing is accepted, and has not started its run yet; describe the schedule to see it. {}",
                    now.notice
                )
            } else {
                tokio::time::sleep(pause.min(left)).await;
                pause = (pause * 2).min(Duration::from_millis(500));
                continue;
            };
            return pb::TriggerScheduleResponse {
                notice: notice.trim_end_matches(['.', ' ']).into(),
                ..Default::default()
            };
        }
    }

    /// Makes `change`, and gives the RPC's empty answer.
    pub(crate) async fn change_schedule<R: Default>(&self, name: &str, change: ScheduleChange) -> Result<R, Status> {
        self.backend.change_schedule(&self.schedule_ref(name), change).await.map(|()| R::default())
    }
}

pub(crate) fn check_fires_again(schedule: &NewSchedule) -> Result<(), Status> {
    match schedule.cadence.next_after(SystemTime::now().into()) {
        Some(_) => Ok(()),
        None => Err(invalid(format_args!("schedule: {}", ScheduleError::AllInThePast))),
    }
}

fn backfill(cadence: &Cadence, ranges: &[pb::ScheduleBackfill]) -> Result<Vec<(Timestamp, Overlap)>, Refusal> {
    let mut firings = Vec::new();
    let mut span = Duration::ZERO;
    let now = Timestamp::from(SystemTime::now());
    // All of a backfill's times are due at once, so any other policy would drop most of them.
    let usual = match cadence.overlap() {
        Overlap::OVERLAP_ALLOW_ALL => Overlap::OVERLAP_ALLOW_ALL,
        _ => Overlap::OVERLAP_BUFFER_ALL,
    };
    for range in ranges {
        let bounds = time::from_timestamp(&range.start_at).zip(time::from_timestamp(&range.end_at));
        let (start, end) = bounds.filter(|(start, end)| start < end).ok_or("each range must start before it ends")?;
        span += end.since(start);
        if span > MAX_BACKFILL_SPAN {
            return Err(format!("the ranges cover more than {} together", format_duration(MAX_BACKFILL_SPAN)).into());
        }
        let overlap = range.overlap.as_known().filter(|&overlap| overlap != Overlap::OVERLAP_UNSPECIFIED);
        if start >= now {
            return Err("a range starts in the future; the schedule fires for those times by itself".into());
        }
        let times = cadence.times_after(start).take_while(|&time| time <= end.min(now)).take(MAX_BACKFILL_FIRINGS + 1);
        firings.extend(times.map(|time| (time, overlap.unwrap_or(usual))));
        if firings.len() > MAX_BACKFILL_FIRINGS {
            return Err(format!("the ranges hold more than {MAX_BACKFILL_FIRINGS} firings; shorten them").into());
        }
    }
    firings.sort_by_key(|&(time, _)| time);
    firings.dedup_by_key(|&mut (time, _)| time);
    Ok(firings)
}
