//! One gate, for somebody who may see nothing else of its run.

use flowstate_api::pb::get_gate_response::State;
use flowstate_api::pb::step_run;
use flowstate_api::{Code, Status, pb};
use flowstate_backend::StoredRun;
use flowstate_engine::{Disclosure, MAX_GATES_SHOWN};

use crate::durable::Durable;

const MAX_STEPS_AFTERWARDS: usize = 50;
/// The kinds of step that do nothing outside the run.
const INNER_KINDS: [&str; 7] = ["value", "switch", "for_each", "loop", "parallel", "call", "agent"];

/// Names a gate.
#[derive(Clone, Debug)]
pub struct GateRef {
    /// Its run's id.
    pub workflow_id: String,
    /// Which of the runs under that id.
    pub run_id: String,
    /// The occurrence of its step.
    pub address: String,
}

impl Durable {
    /// The gate if it is open, and else only why it is not.
    pub(crate) async fn gate(&self, named: &GateRef) -> Result<pb::GetGateResponse, Status> {
        let only = |state: State| Ok(pb::GetGateResponse { state: state.into(), ..Default::default() });
        let StoredRun { summary, run, .. } =
            match self.backend.read(&self.run_ref(&named.workflow_id, &named.run_id)).await {
                Err(status) if status.code == Code::NotFound => return only(State::STATE_CLOSED),
                stored => stored?,
            };
        let Some(run) = run else { return only(State::STATE_CLOSED) };
        // The summary also knows of the answers that no executor has applied yet.
        let listed = summary.pending_waits.iter().find(|gate| gate.address == named.address);
        let gate = match run.pending_wait(&named.address.as_str().into(), Disclosure::Redacted) {
            Some(gate) if listed.is_some() || summary.pending_waits.len() == MAX_GATES_SHOWN => gate,
            Some(_) => return only(State::STATE_CLOSED),
            None => {
                return only(closed_state(self.steps_of(named).await?.iter().find(|it| it.address == named.address)));
            }
        };
        let approvals = listed.map_or(0, |listed| listed.approvals).max(gate.approvals);
        Ok(pb::GetGateResponse {
            state: State::STATE_OPEN.into(),
            // A link names nobody, so it can neither meet a policy nor count as one voter among several.
            needs_sign_in: gate.policed || gate.approvals_needed > 0,
            gate: pb::PendingWait { approvals, ..gate }.into(),
            workflow: summary.name,
            starter: summary.starter,
            trigger: run.origin().trigger.kind.clone(),
            start_time: summary.start_time,
            ..Default::default()
        })
    }

    /// What the run did after the gate, for whoever answered it.
    pub(crate) async fn after_gate(&self, named: &GateRef) -> Result<pb::GetGateResponse, Status> {
        let summary = self.backend.read(&self.run_ref(&named.workflow_id, &named.run_id)).await?.summary;
        let mut steps = self.steps_of(named).await?.into_iter().skip_while(|step| step.address != named.address);
        let closed_ms = steps.next().and_then(|gate| gate.end_ms).unwrap_or(f64::INFINITY);
        let afterwards =
            steps.filter(|step| step.start_ms >= closed_ms && !INNER_KINDS.contains(&step.kind.as_str())).map(|step| {
                pb::StepRun { address: step.address, kind: step.kind, state: step.state, ..Default::default() }
            });
        Ok(pb::GetGateResponse {
            state: State::STATE_ANSWERED.into(),
            workflow: summary.name,
            status: summary.status,
            held: summary.held,
            afterwards: afterwards.take(MAX_STEPS_AFTERWARDS).collect(),
            ..Default::default()
        })
    }

    async fn steps_of(&self, GateRef { workflow_id, run_id, .. }: &GateRef) -> Result<Vec<pb::StepRun>, Status> {
        Ok(self
            .get_steps(pb::GetStepsRequest { workflow_id: workflow_id.clone(), run_id: run_id.clone() })
            .await?
            .steps)
    }
}

fn closed_state(step: Option<&pb::StepRun>) -> State {
    match step {
        Some(step) if step.answered => State::STATE_ANSWERED,
        Some(step) if step.state != step_run::State::STATE_STOPPED => State::STATE_LAPSED,
        _ => State::STATE_CLOSED,
    }
}
