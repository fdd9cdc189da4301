//! The promises about compensation, judged by addresses and the Flowfile, with no help from the engine.

use std::collections::BTreeSet;

use flowstate_engine::{Address, Event, Run, Status, TaskRequest};

use super::Log;
use crate::simulation::{Verdict, ensure};

#[derive(Default)]
pub(super) struct Undos {
    succeeded: Vec<Address>,
    /// The steps whose `undo` has been started, in that order.
    undone: Vec<Address>,
}

impl Undos {
    pub(super) fn note(&mut self, event: &Event) {
        if let Event::TaskFinished { address, result: Ok(_), .. } = event
            && !address.is_undo()
        {
            self.succeeded.push(address.clone());
        }
    }

    pub(super) fn check_start(&mut self, request: &TaskRequest, others_are_in_flight: bool, log: &mut Log) -> Verdict {
        let Some(step) = request.address.as_str().strip_suffix("@undo").map(Address::from) else {
            ensure!(self.undone.is_empty(), "{} started after an undo", request.address);
            return Ok(());
        };
        ensure!(!others_are_in_flight, "{step} is undone while another task is in flight");
        ensure!(self.succeeded.contains(&step), "{step} is undone, and never succeeded");
        if request.attempt == 1 {
            if let Some(last) = self.undone.last() {
                log.tally.count("undos after another");
                ensure!(written_place(&step) < written_place(last), "undo out of order: {step} after {last}");
            }
            self.undone.push(step);
        }
        Ok(())
    }

    pub(super) fn check_end(&self, run: &Run, undoable: &BTreeSet<String>) -> Verdict {
        let has_undo = |step: &&Address| step.step_ids().next_back().is_some_and(|id| undoable.contains(id));
        let mut owed = Vec::from_iter(self.succeeded.iter().filter(has_undo).cloned());
        owed.sort_by_key(|step| std::cmp::Reverse(written_place(step)));
        let is_out_of_time = run.verdict().is_some_and(|verdict| verdict.message.contains("not attempted"));
        let is_right = match run.status() {
            Status::Completed => self.undone.is_empty(),
            Status::Terminated => owed.starts_with(&self.undone),
            Status::Canceled if is_out_of_time => owed.starts_with(&self.undone),
            _ => owed == self.undone,
        };
        ensure!(is_right, "it is {:?}, and undid {:?} of {owed:?}", run.status(), self.undone);
        Ok(())
    }
}

/// Generated steps are numbered as they are written, so the numbers in `s3[2]/s5#0/s7` give its place.
fn written_place(address: &Address) -> Vec<u32> {
    address.as_str().split(|letter: char| !letter.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}
