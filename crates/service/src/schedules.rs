//! The RPCs about schedules.

use std::time::{Duration, SystemTime};

use flowstate_api::Refusal;
use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_api::{Status, pb, time};
use flowstate_cel::{Timestamp, format_duration};
use flowstate_engine::Trigger;
use flowstate_schedule::ScheduleError;

use crate::definition::check_schedule;
use crate::durable::{Durable, invalid};
use crate::manual::Action;
use crate::submission::Submission;
use flowstate_backend::{Cadence, NewSchedule, ScheduleChange};

const MAX_LISTED: usize = 10_000;
const MAX_BACKFILL_SPAN: Duration = Duration::from_hours(31 * 24);
const MAX_BACKFILL_FIRINGS: usize = 100_000;

impl Durable {
    pub(crate) async fn create_schedule(
        &self,
        request: pb::CreateScheduleRequest,
    ) -> Result<pb::CreateScheduleResponse, Status> {
        let Submission { definition, as_submitted } =
            self.submit(request.workflow.into_option(), request.source, request.files).await?;
        let workflow = &definition.workflow;
        let Some(trigger) = workflow.triggers.schedule.as_option() else {
            return Err(invalid(format_args!(
                "workflow {:?} has no schedule; add one, such as `triggers: {{schedule: {{cron: \"0 9 * * *\"}}}}`",
                workflow.name
            )));
        };
        self.check_manual_rules(&workflow.name, &workflow.triggers.manual, Action::CreateSchedule, &request.reason)?;
        if !request.backfill.is_empty() {
            self.check_manual_rules(&workflow.name, &workflow.triggers.manual, Action::Backfill, &request.reason)?;
        }
        let cadence = check_schedule(trigger).map_err(invalid)?;
        let id = self.schedule_ref(if request.name.is_empty() { &workflow.name } else { &request.name });
        let trigger = Trigger { kind: "schedule".into(), name: id.name.clone(), ..Trigger::default() };
        let template = self.bind(&definition, "", &request.inputs, trigger)?;
        let backfill =
            backfill(&cadence, &request.backfill).map_err(|fault| invalid(format_args!("backfill: {fault}")))?;
        let warnings = definition.warnings.clone();
        if backfill.is_empty() && cadence.next_after(SystemTime::now().into()).is_none() {
            return Err(invalid(format_args!("schedule: {}", ScheduleError::AllInThePast)));
        }
        let paused = request.paused;
        let reason = request.reason;
        let schedule = NewSchedule { id: id.clone(), definition, template, cadence, paused, reason, backfill };
        self.backend.create_schedule(schedule).await?;
        let description = self.backend.describe_schedule(&id).await?;
        Ok(pb::CreateScheduleResponse {
            schedule: description.into(),
            specification_as_submitted: Some(as_submitted),
            warnings,
        })
    }

    pub(crate) async fn list_schedules(&self) -> Result<pb::ListSchedulesResponse, Status> {
        let mut schedules = self.backend.list_schedules(&self.tenant(), MAX_LISTED + 1).await?;
        let truncated = schedules.len() > MAX_LISTED;
        schedules.truncate(MAX_LISTED);
        Ok(pb::ListSchedulesResponse { schedules, truncated })
    }

    pub(crate) async fn describe_schedule(&self, name: &str) -> Result<pb::DescribeScheduleResponse, Status> {
        Ok(pb::DescribeScheduleResponse {
            schedule: self.backend.describe_schedule(&self.schedule_ref(name)).await?.into(),
        })
    }

    pub(crate) async fn trigger_schedule(
        &self,
        request: pb::TriggerScheduleRequest,
    ) -> Result<pb::TriggerScheduleResponse, Status> {
        let schedule = self.backend.describe_schedule(&self.schedule_ref(&request.name)).await?;
        self.check_manual_rules(&schedule.workflow_name, &schedule.manual, Action::TriggerSchedule, &request.reason)?;
        self.change_schedule(&request.name, ScheduleChange::Trigger(request.reason)).await
    }

    /// Makes `change`, and gives the RPC's empty answer.
    pub(crate) async fn change_schedule<R: Default>(&self, name: &str, change: ScheduleChange) -> Result<R, Status> {
        self.backend.change_schedule(&self.schedule_ref(name), change).await.map(|()| R::default())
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
