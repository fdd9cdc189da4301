//! What a run shows of itself, redacted by what its workflow declares.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::pb::{get_response, run_response};
use flowstate_api::{pb, time, value};
use flowstate_cel::Map;

use super::Run;
use super::ledger::kept_size;
use super::state::{ActiveId, Phase, Progress, ROOT, Role, Stage, Wait};
use crate::plan::{Gate, Work};
use crate::{Address, Redactor, Status, Verdict};

/// The most open gates that a run or its summary lists.
pub const MAX_GATES_SHOWN: usize = 64;
/// The most of a run's outputs that is shown, and the most of its steps' values.
pub(super) const MAX_SHOWN_BYTES: u64 = 64 << 20;
/// The most of its steps' values that Get shows unless it is asked for them.
const MAX_UNASKED_BYTES: u64 = 16 << 20;
const MAX_PROMPT_BYTES: usize = 16 << 10;
const MAX_LOOP_STATES_SHOWN: usize = 64;
const MAX_ENTITY_STATE_BYTES: u64 = 256 << 10;

/// Whether sensitive values are shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Disclosure {
    /// They are withheld.
    #[default]
    Redacted,
    /// The operator asked to see them.
    Revealed,
}

impl Run {
    /// The run as Get answers it, without what only its driver knows: its ids and its starter.
    pub fn response(&self, disclosure: Disclosure) -> pb::GetResponse {
        self.response_within(disclosure, &[], MAX_SHOWN_BYTES)
    }

    /// The same, with only the values of the `named` steps, or with none, of those that are not too large.
    pub fn response_with_steps(&self, disclosure: Disclosure, named: &[String]) -> pb::GetResponse {
        self.response_within(disclosure, named, if named.is_empty() { MAX_UNASKED_BYTES } else { MAX_SHOWN_BYTES })
    }

    fn response_within(&self, disclosure: Disclosure, named: &[String], room: u64) -> pb::GetResponse {
        let view = View::new(self, disclosure);
        let state = &self.state;
        let mut response = pb::GetResponse {
            status: run_response::Status::from(self.status()).into(),
            start_time: state.started_at.map(time::timestamp).into(),
            close_time: self.has_ended().then(|| time::timestamp(state.now)).into(),
            redacted_by_declaration: disclosure == Disclosure::Redacted,
            usage: state.usage.map(Into::into).into(),
            ..Default::default()
        };
        let mut transcript = view.transcript(named, room, &mut response.omitted_steps);
        match &state.phase {
            Phase::Completed(outputs) => {
                response.run_outputs = outputs.as_ref().map(|outputs| view.outputs(outputs)).into();
                transcript.run_outputs = response.run_outputs.clone();
                response.kind = Some(get_response::Kind::Outputs(transcript.into()));
                return response;
            }
            Phase::Unsuccessful(verdict) => response.kind = Some(get_response::Kind::Error(view.error(verdict).into())),
            _ => {
                response.held = self.held().map(|verdict| view.error(verdict)).into();
                response.progress = view.progress().into();
                response.pending_activities = view.pending_activities();
                response.entity_state = view.entity_state().into();
                response.pending_permissions =
                    self.requests().take(MAX_GATES_SHOWN).map(|it| it.shown(&view.redactor)).collect();
            }
        }
        response.partial_outputs = transcript.into();
        response
    }

    /// The first 64 open gates, in the order entered.
    pub fn pending_waits(&self, disclosure: Disclosure) -> Vec<pb::PendingWait> {
        // Return early where possible. Gates and sleeps share one table, so looking for gates visits every sleep.
        if self.plan.awaited_signals().next().is_none() || self.state.gates(&self.plan).next().is_none() {
            return Vec::new();
        }
        View::new(self, disclosure).pending_waits()
    }

    /// The gate at `address`, if it is open.
    pub fn pending_wait(&self, address: &Address, disclosure: Disclosure) -> Option<pb::PendingWait> {
        let wait = self.state.waits.get(address)?;
        let Work::Gate(gate) = &self.plan[self.state.actives[wait.owner].step].work else { return None };
        Some(View::new(self, disclosure).pending_wait(address, wait, gate))
    }
}

struct View<'a> {
    run: &'a Run,
    redactor: Arc<Redactor>,
    /// Set if every step's value is withheld, and with them the outputs that are declared sensitive. It says why.
    withholds: Option<&'static str>,
}

impl<'a> View<'a> {
    fn new(run: &'a Run, disclosure: Disclosure) -> Self {
        match disclosure {
            Disclosure::Redacted => {
                Self { run, redactor: run.redactor().clone(), withholds: run.why_steps_are_hidden() }
            }
            Disclosure::Revealed => Self { run, redactor: Arc::default(), withholds: None },
        }
    }

    fn values(&self, values: &Map) -> BTreeMap<String, pb::Value> {
        let Some(why) = self.withholds else { return value::named(&self.redactor.fields(values)) };
        value::named(&values.iter().map(|(name, _)| (name.clone(), Redactor::marker(why).into())).collect())
    }

    /// The smallest steps are shown first, until there is no `room`. The sizes of the others go in `omitted`.
    fn transcript(
        &self,
        named: &[String],
        mut room: u64,
        omitted: &mut BTreeMap<String, u32>,
    ) -> pb::workflow::StepOutputs {
        let transcript = self.run.transcript();
        let steps = transcript.iter().filter_map(|(id, outputs)| Some((id.as_str()?, outputs.as_map()?)));
        let mut steps = Vec::from_iter(steps.filter(|(id, _)| named.is_empty() || named.iter().any(|name| name == id)));
        steps.sort_by_key(|(_, outputs)| kept_size(outputs.measure()));
        let mut shown = pb::workflow::StepOutputs::default();
        for (id, outputs) in steps {
            let size = kept_size(outputs.measure());
            if size <= room || self.withholds.is_some() {
                room = room.saturating_sub(size);
                shown.step_values.insert(id.into(), pb::node::Outputs { named_values: self.values(outputs) });
            } else {
                omitted.insert(id.into(), size.try_into().unwrap_or(u32::MAX));
            }
        }
        shown
    }

    fn outputs(&self, outputs: &Map) -> pb::RunOutputs {
        let mut shown = self.run.plan.redact_outputs(outputs, &self.redactor);
        for output in self.run.plan.root().outputs.iter().filter(|output| output.sensitive && self.withholds.is_some())
        {
            shown.insert(output.name.clone(), Redactor::marker(&output.name).into());
        }
        pb::RunOutputs { values: value::named(&shown) }
    }

    fn error(&self, verdict: &Verdict) -> run_response::Error {
        run_response::Error {
            message: self.redactor.text(&verdict.message),
            kind: verdict.kind.as_ref().map(ToString::to_string).unwrap_or_default(),
            address: verdict.address.as_ref().map(ToString::to_string).unwrap_or_default(),
        }
    }

    fn progress(&self) -> pb::RunProgress {
        let plan = &self.run.plan;
        let state = &self.run.state;
        pb::RunProgress {
            step_id: state.current_step(plan).map(|step| plan[step].id.to_string()).unwrap_or_default(),
            path: self.path().into_iter().skip(1).map(|id| self.id_of(id)).collect(),
            completed_steps: state.completed_steps.try_into().unwrap_or(i32::MAX),
            pending_waits: self.pending_waits(),
            pending_waits_truncated: state.gates(plan).nth(MAX_GATES_SHOWN).is_some(),
        }
    }

    /// The chain of steps under way, from the top level down. It skips async steps, and stops at a step that runs
    /// blocks concurrently.
    fn path(&self) -> Vec<ActiveId> {
        let plan = &self.run.plan;
        let state = &self.run.state;
        let mut path = Vec::new();
        let mut block = ROOT;
        // A child has a greater id than its parent, so one pass in id order visits each parent before its children.
        for (&id, active) in state.actives.rows.iter().filter(|(_, active)| !plan[active.step].is_async()) {
            if active.block != block && path.last().is_none_or(|&last| state.blocks[active.block].parent != Some(last))
            {
                continue;
            }
            block = active.block;
            path.push(id);
            match &plan[active.step].work {
                Work::Parallel(_) => break,
                Work::ForEach(each) if each.max_parallel > 1 => break,
                _ => {}
            }
        }
        path
    }

    fn pending_waits(&self) -> Vec<pb::PendingWait> {
        self.run
            .state
            .gates(&self.run.plan)
            .take(MAX_GATES_SHOWN)
            .map(|(address, wait, gate)| self.pending_wait(address, wait, gate))
            .collect()
    }

    fn pending_wait(&self, address: &Address, wait: &Wait, gate: &Gate) -> pb::PendingWait {
        let mut prompt = self.redactor.text(&wait.prompt);
        let prompt_truncated = prompt.len() > MAX_PROMPT_BYTES;
        if prompt_truncated {
            let note = format!("… [cut: the whole prompt has {} bytes]", prompt.len());
            prompt.truncate(prompt.floor_char_boundary(MAX_PROMPT_BYTES - note.len()));
            prompt += &note;
        }
        pb::PendingWait {
            step_id: self.id_of(wait.owner),
            path: self.run.state.enclosing(wait.owner).into_iter().map(|id| self.id_of(id)).collect(),
            signal_name: gate.signal.clone(),
            deadline: wait.deadline.map(time::timestamp).into(),
            policed: self.run.state.is_policed(&self.run.plan, wait.owner, gate),
            prompt,
            prompt_truncated,
            approvals: wait.ballots.iter().filter(|ballot| ballot.counts).count() as i32,
            approvals_needed: gate.quorum().map_or(0, |quorum| quorum.approve as i32),
            payload: gate.form.clone(),
            gathers: gate.batch.is_some() && gate.quorum().is_none(),
            address: address.to_string(),
        }
    }

    fn pending_activities(&self) -> Vec<pb::PendingActivity> {
        let calls = self
            .run
            .state
            .calls
            .iter()
            .filter(|(_, call)| call.need.is_none() && (call.stage != Stage::Queued || call.attempt > 1));
        let activities = calls.take(super::MAX_IN_FLIGHT as usize).map(|(address, call)| pb::PendingActivity {
            attempt: call.attempt.try_into().unwrap_or(i32::MAX),
            last_failure: self.redactor.text(&call.last_failure),
            next_attempt_scheduled_time: self.run.state.timer_due(address).map(time::timestamp).into(),
            address: address.to_string(),
            ..Default::default()
        });
        activities.collect()
    }

    fn entity_state(&self) -> pb::EntityState {
        let state = &self.run.state;
        let mut loop_states = state.blocks.rows.values().filter_map(|block| {
            let (Role::Iteration { binding: Some(value), .. }, Some(owner)) = (&block.role, block.parent) else {
                return None;
            };
            matches!(state.actives[owner].progress, Progress::Loop(_)).then(|| (self.id_of(owner), value.clone()))
        });
        let shown: Map = loop_states.by_ref().take(MAX_LOOP_STATES_SHOWN).collect();
        let vars = state.inputs_and_vars().1;
        if vars.measure().bytes.saturating_add(shown.measure().bytes) > MAX_ENTITY_STATE_BYTES {
            return pb::EntityState { truncated: true, ..Default::default() };
        }
        let truncated = loop_states.next().is_some();
        pb::EntityState { vars: self.values(vars), loop_state: self.values(&shown), truncated }
    }

    fn id_of(&self, active: ActiveId) -> String {
        self.run.plan[self.run.state.actives[active].step].id.to_string()
    }
}

impl From<Status> for run_response::Status {
    fn from(status: Status) -> Self {
        match status {
            Status::Running => Self::STATUS_RUNNING,
            Status::Completed => Self::STATUS_COMPLETED,
            Status::Failed => Self::STATUS_FAILED,
            Status::Canceled => Self::STATUS_CANCELED,
            Status::Terminated => Self::STATUS_TERMINATED,
            Status::TimedOut => Self::STATUS_TIMED_OUT,
        }
    }
}

impl From<run_response::Status> for Status {
    fn from(status: run_response::Status) -> Self {
        let ended = [Self::Completed, Self::Failed, Self::Canceled, Self::Terminated, Self::TimedOut];
        ended.into_iter().find(|&ended| run_response::Status::from(ended) == status).unwrap_or(Self::Running)
    }
}
