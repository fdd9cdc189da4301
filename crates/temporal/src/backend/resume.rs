//! Starting the run that goes on from one that stopped.
//!
//! After a run that has closed, it is a new execution under the same id. A held run is sent its successor, and continues
//! as that. So it ends only if the successor starts.

use std::time::Duration;

use flowstate_api::pb::Message as _;
use flowstate_api::pb::concurrency::OnConflict;
use flowstate_api::{Code, Status, pb, wire};
use flowstate_backend::{ResumedRun, RunRef, ScheduleRef, Slot, Started, Until, timeline};
use flowstate_engine::{Event, Unresumable};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::Cluster;
use super::history::{Described, computed};
use super::lines::{Entry, LineRef, Place, Standing};
use super::start::fitted;
use crate::memo::About;
use crate::payloads::{MAX_INLINE_BYTES, SegmentInput, SignalInput, Successor, pack};
use crate::protos::enums::{ScheduleOverlapPolicy, WorkflowIdReusePolicy};
use crate::rpc::{self, call};
use crate::time;

/// How many of the runs before it a run's memo names.
const MAX_REMEMBERED: usize = 32;
/// How long to wait for a worker to hand a held run over.
const HANDOVER: Duration = Duration::from_secs(20);

/// A line that the resumed run needs a place in.
struct Claim {
    line: LineRef,
    on_conflict: OnConflict,
    /// Gives the error, from the stopped run and the workflow id of the run that is in the way.
    refusal: fn(&RunRef, &str) -> Status,
}

impl Cluster {
    pub(super) async fn resume_run(&self, resumed: &ResumedRun) -> Result<Started, Status> {
        let named = &resumed.stopped;
        let (stopped, input, about) = self.successor(resumed).await?;
        let stopped_id = stopped.summary.run_id.as_str();
        let claims = self.claims(resumed).await?;
        for claim in claims.iter().filter(|claim| claim.on_conflict == OnConflict::ON_CONFLICT_REJECT) {
            if let Some(other) = self.leave(&claim.line, None).await?.filter(|other| other.run_id != stopped_id) {
                return Err((claim.refusal)(named, &other.workflow_id));
            }
        }
        // A held run is open, and its successor takes its place.
        if !stopped.is_open() {
            self.check_room(&named.tenant).await?;
        }
        if resumed.is_dry_run {
            return Ok(Started::created(String::new()));
        }
        let place = Place::new(&input.ticket, &named.workflow_id, "");
        let starting = async {
            for Claim { line, on_conflict, refusal } in &claims {
                let entry = Entry { on_conflict: *on_conflict, follows: Some(stopped_id) };
                if let Standing::Refused(other) = self.enter(line, &place, entry).await? {
                    return Err(refusal(named, &other.workflow_id));
                }
            }
            self.start_successor(named, &stopped, input, &about).await
        };
        let run_id = starting.await;
        for Claim { line, .. } in &claims {
            let _else_the_reservation_runs_out = match &run_id {
                Ok(run_id) => self.confirm(line, &place, run_id).await,
                Err(status) if status.code == Code::FailedPrecondition => {
                    self.leave(line, Some(&place)).await.map(drop)
                }
                Err(_) => Ok(()),
            };
        }
        run_id.map(Started::created)
    }

    /// Checks that the stopped run can still be resumed. Gives it, and the input and the memo of the new one.
    async fn successor(&self, resumed: &ResumedRun) -> Result<(Described, SegmentInput, About), Status> {
        let ResumedRun { stopped: named, run, corrected, by, reason, .. } = resumed;
        let (stopped, reading) = self.examine_unless_closing(named).await?;
        let latest = self.locate(&RunRef { run_id: None, ..named.clone() }).await?;
        if latest.summary.run_id != stopped.summary.run_id {
            return Err(named.superseded());
        }
        let read = computed(move || Ok((reading.segment()?.carry.clone(), reading.caught_up()?))).await?;
        let (carry, caught_up) = read.map_err(|cause: crate::payloads::Unreadable| named.unresumable(cause))?;
        if !stopped.is_open() {
            Unresumable::check(stopped.summary.status.as_known().unwrap_or_default().into())
                .map_err(|why| named.unresumable(why))?;
        } else if caught_up.status() == flowstate_engine::Status::Failed {
            return Err(
                named.unresumable("it is being resumed already, or has yet to close; check that a worker is up")
            );
        } else if caught_up.held().is_none() {
            return Err(named.unresumable(Unresumable::Canceled));
        }
        let (encoded, source) = match corrected {
            Some(corrected) => (&corrected.definition.encoded, &corrected.definition.source),
            None => (&carry.workflow, &carry.source),
        };
        let workflow: pb::Workflow = wire::decode(encoded).map_err(|cause| named.unresumable(cause))?;
        let input = fitted(SegmentInput {
            resumption: Some(timeline::of_resume(time::now(), named, by).encode_to_vec()),
            ticket: rpc::request_id(),
            ..self.first_input(encoded, source, run)
        })?;
        let About { request, mut resumes, .. } = About::of(&stopped.info);
        resumes.push(stopped.summary.run_id.clone());
        resumes.drain(..resumes.len().saturating_sub(MAX_REMEMBERED));
        let mut about = About::new(&workflow, run, reason, None);
        about.request = request;
        about.resumes = resumes;
        about.resume_id.clone_from(&input.ticket);
        Ok((stopped, input, about))
    }

    /// The lines that the new run enters. A resumed run counts as one of its schedule's, so this also checks that it
    /// overlaps no other, unless they all may.
    async fn claims(&self, ResumedRun { stopped: named, run, .. }: &ResumedRun) -> Result<Vec<Claim>, Status> {
        let mut claims = Vec::from_iter(Slot::of(run).map(|slot| Claim {
            line: self.slot_line(&named.tenant, &hex::encode(slot.digest)),
            on_conflict: if slot.queues() { OnConflict::ON_CONFLICT_QUEUE } else { OnConflict::ON_CONFLICT_REJECT },
            refusal: RunRef::key_is_taken,
        }));
        let trigger = &run.origin().trigger;
        if trigger.kind != "schedule" {
            return Ok(claims);
        }
        let id = ScheduleRef { tenant: named.tenant.clone(), name: trigger.name.clone() };
        let Some(schedule) = self.describe_any(&id).await? else { return Ok(claims) };
        let policies = schedule.schedule.and_then(|schedule| schedule.policies).unwrap_or_default();
        if policies.overlap_policy() == ScheduleOverlapPolicy::AllowAll {
            return Ok(claims);
        }
        for other in schedule.info.unwrap_or_default().running_workflows {
            if other.workflow_id != named.workflow_id
                && self.describe(&named.tenant, &other.workflow_id, "").await?.is_some_and(|run| run.is_open())
            {
                return Err(named.would_overlap(&other.workflow_id));
            }
        }
        let line = self.schedule_line(&named.tenant, &id.name);
        claims.push(Claim { line, on_conflict: OnConflict::ON_CONFLICT_REJECT, refusal: RunRef::would_overlap });
        Ok(claims)
    }

    /// Gives the new run id.
    async fn start_successor(
        &self,
        named: &RunRef,
        stopped: &Described,
        input: SegmentInput,
        about: &About,
    ) -> Result<String, Status> {
        let stopped_id = &stopped.summary.run_id;
        if stopped.is_open() {
            let successor = Some(Successor { input, about: serde_json::to_vec(about).unwrap_or_default() });
            let mut letter =
                pack(&SignalInput { event: Event::Resumed.encode(), run_id: stopped_id.clone(), successor });
            self.connection.objects.put(&mut letter, MAX_INLINE_BYTES).await?;
            self.post(named, letter).await?;
            self.wait_for(named, Until::Ended, HANDOVER).await?;
        } else {
            let mut request = self.start_request(named, &input, about).await?;
            // Of two resumes at once, Temporal takes the second for a repeat of the first, even if that run has closed.
            request.request_id = Uuid::from_slice(&Sha256::digest(stopped_id)[..16]).unwrap_or_default().to_string();
            request.set_workflow_id_reuse_policy(WorkflowIdReusePolicy::AllowDuplicateFailedOnly);
            match call!(self.connection, start_workflow_execution, request) {
                Err(status) if status.code == Code::AlreadyExists => return Err(named.superseded()),
                answer => drop(answer?),
            }
        }
        let latest = self.locate(&RunRef { run_id: None, ..named.clone() }).await?;
        if About::of(&latest.info).resume_id == about.resume_id {
            Ok(latest.summary.run_id)
        } else if latest.summary.run_id != *stopped_id {
            Err(named.superseded())
        } else if latest.summary.held {
            let message =
                format!("the resume of run {:?} is accepted, and takes effect once a worker is up", named.workflow_id);
            Err(Status::new(Code::DeadlineExceeded, message))
        } else {
            Err(named.unresumable(Unresumable::Canceled))
        }
    }
}
