//! `wait_for_signals`: counts the votes of a quorum, and gives a batch its outputs.

use flowstate_cel::Value;

use super::gate::Decision;
use super::sleep::produced;
use crate::origin::record;
use crate::plan::{Batch, MAX_BATCH, Operand, Quorum};
use crate::run::Stepper;
use crate::run::failure::Failure;
use crate::run::state::{ActiveId, Ballot};
use crate::{Delivery, ErrorKind};

/// The most signals that a quorum takes without coming to a decision.
const MAX_BALLOTS: usize = 2 * MAX_BATCH;

impl Stepper<'_> {
    /// Adds a vote to `ballots`, and gives the decision if that settles it.
    pub(super) fn vote(
        &self,
        id: ActiveId,
        quorum: &Quorum,
        ballots: &mut Vec<Ballot>,
        delivery: Delivery,
    ) -> Result<Option<Decision>, Failure> {
        let names = [
            ("now", self.state.now.into()),
            ("payload", delivery.payload.clone().into()),
            ("sender", delivery.sender.to_value(self.plan)),
        ];
        let scope = self.scope(id).with(&names);
        let is_veto = match &quorum.veto {
            Some(veto) => self.evaluate_condition(veto, &scope).map_err(|failure| failure.within("evaluating veto"))?,
            None => delivery.approved() == Some(false),
        };
        let voter = &delivery.sender.identity;
        let has_voted = || {
            ballots
                .iter()
                .any(|ballot| ballot.counts && ballot.delivery.sender.identity.principal() == voter.principal())
        };
        let mut counts = !is_veto
            && delivery.approved() == Some(true)
            && !(quorum.distinct && (voter.subject.is_empty() || has_voted()));
        let is_excluded = |operand: &Operand| {
            let value = self.evaluate(operand, &scope).map_err(|failure| failure.within("evaluating exclude"))?;
            let listed = value.as_list().map_or_else(|| vec![value.clone()], |list| list.iter().cloned().collect());
            let names: Option<Vec<_>> = listed.iter().map(Value::as_str).collect();
            let names = names.ok_or_else(|| produced("exclude", &value, "a string, or a list of strings"))?;
            Ok::<_, Failure>(names.iter().any(|name| *name == voter.subject || *name == voter.principal()))
        };
        for operand in &quorum.exclude {
            counts = counts && !is_excluded(operand)?;
        }
        ballots.push(Ballot { delivery, counts });
        if is_veto {
            Ok(Some(Decision::Vetoed))
        } else if ballots.iter().filter(|ballot| ballot.counts).count() >= quorum.approve {
            Ok(Some(Decision::Answered))
        } else if ballots.len() >= MAX_BALLOTS {
            let cause = format!(
                "the quorum took {MAX_BALLOTS} signals and came to no decision; limit who may send them, under `signals`"
            );
            Err(Failure { kind: ErrorKind::LimitExceeded, ..Failure::internal(cause) })
        } else {
            Ok(None)
        }
    }

    /// The outputs of a batch, but for `timed_out`.
    pub(super) fn batch_outputs(
        &self,
        batch: &Batch,
        ballots: &[Ballot],
        decision: Decision,
    ) -> Vec<(&'static str, Value)> {
        let sender = |ballot: &Ballot| ballot.delivery.sender.to_value(self.plan);
        let entry =
            |ballot: &Ballot| record([("payload", ballot.delivery.payload.clone().into()), ("sender", sender(ballot))]);
        let mut outputs = vec![
            ("deliveries", Value::List(ballots.iter().map(entry).collect())),
            ("count", Value::Int(ballots.len() as i64)),
        ];
        if batch.quorum.is_some() {
            let word = match decision {
                Decision::Answered => "approved",
                Decision::Vetoed => "vetoed",
                Decision::TimedOut => "timed_out",
            };
            outputs.push(("decision", word.into()));
            outputs
                .push(("approvals", Value::List(ballots.iter().filter(|ballot| ballot.counts).map(entry).collect())));
            outputs.extend(
                ballots.last().filter(|_| decision == Decision::Vetoed).map(|veto| ("vetoed_by", sender(veto))),
            );
        }
        outputs
    }
}
