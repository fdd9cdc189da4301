//! `loop`: runs a body until a condition holds, carrying a state from round to round.

use flowstate_cel::Value;

use super::Begun;
use crate::plan::Loop;
use crate::run::Stepper;
use crate::run::failure::Failure;
use crate::run::state::{ActiveId, BlockId, Outcome, Progress, Results, Role};

enum AfterRound {
    Done,
    Exhausted,
    Again(Option<Value>),
}

impl Stepper<'_> {
    pub(super) fn begin_loop(&mut self, id: ActiveId, looping: &Loop) -> Begun {
        let initial = looping.state.as_ref().map(|state| self.evaluate(&state.init, &self.scope(id)));
        let initial = initial.transpose().map_err(|failure| failure.within("evaluating initial"))?;
        self.state.actives[id].progress = Progress::Loop(Results::default());
        self.open_round(id, looping, 0, initial);
        Ok(None)
    }

    fn open_round(&mut self, id: ActiveId, looping: &Loop, index: u32, state: Option<Value>) {
        let size = state.as_ref().map(Value::measure).unwrap_or_default();
        let lasting = self.state.blocks[self.state.actives[id].block].lasting;
        let round = self.open_block(id, looping.body, Role::Iteration { index, binding: state });
        self.charge_block(round, self.weigh(size, lasting));
    }

    pub(in crate::run) fn close_round(&mut self, id: ActiveId, round: BlockId, looping: &Loop) {
        let after = self.after_round(round, looping);
        let round = self.take_block(round);
        let index = round.role.index();
        let after = match after {
            Ok(after) => after,
            Err(failure) => return self.finish(id, Err(failure.within(format_args!("iteration {index}")))),
        };
        let state = match &round.role {
            Role::Iteration { binding, .. } => binding.clone(),
            _ => None,
        };
        self.add_result(id, round);
        match after {
            AfterRound::Again(next) => self.open_round(id, looping, index + 1, next),
            AfterRound::Done => {
                let mut outputs = self.take_results(id);
                if let Some(state) = state {
                    outputs.insert("state", state);
                }
                self.finish(id, Ok(outputs));
            }
            AfterRound::Exhausted => {
                let failure = Failure::internal(format!(
                    "loop ran its full budget of {} iterations without the `until:` condition becoming true; \
                     check the condition, or raise `max_iterations`",
                    looping.max_iterations
                ));
                let outputs = self.take_results(id);
                self.finish(id, Outcome { outputs, failure: Some(failure) });
            }
        }
    }

    fn after_round(&mut self, round: BlockId, looping: &Loop) -> Result<AfterRound, Failure> {
        if let Some(failure) = self.state.blocks[round].failure.take() {
            return Err(failure);
        }
        let scope = self.block_scope(round);
        if self.evaluate_condition(&looping.until, &scope).map_err(|failure| failure.within("evaluating until"))? {
            return Ok(AfterRound::Done);
        }
        let next = looping.state.as_ref().map(|state| self.evaluate(&state.update, &scope));
        let next = next.transpose().map_err(|failure| failure.within("evaluating update"))?;
        let is_last = self.state.blocks[round].role.index() >= looping.max_iterations - 1;
        Ok(if is_last { AfterRound::Exhausted } else { AfterRound::Again(next) })
    }
}
