//! A schedule through outages, wrong clocks, pauses, resumed runs and prunes.

use std::collections::BTreeSet;
use std::time::Duration;

use flowstate_api::{dispatch, pb, wire};
use serde_json::{Value, json};

use super::machine::Machine;
use crate::simulation::{Tally, Verdict, ensure};
use crate::tables::Moment;

const PERIOD: Duration = Duration::from_mins(1);
const SLEEP: Duration = Duration::from_secs(20);
const OPEN: &str = "SELECT id FROM runs WHERE closed_at IS NULL";
/// How many journal entries belong to no run.
const ORPHANS: &str = "WITH RECURSIVE kept(id) AS (SELECT head FROM runs UNION
                       SELECT previous FROM journal JOIN kept USING (id) WHERE previous IS NOT NULL)
                       SELECT count(*) FROM journal WHERE id NOT IN kept";

struct Play<'t> {
    machine: Machine,
    overlap: &'static str,
    tally: &'t mut Tally,
}

pub(super) fn play(seed: u64, tally: &mut Tally) -> Verdict {
    let overlap = ["skip", "buffer_all", "buffer_one", "allow_all"][seed as usize % 4];
    let mut play = Play { machine: Machine::new(seed), overlap, tally };
    play.create();
    let created = play.now();
    // With a right clock and no pause, every time that has come can be accounted for.
    let is_steady = seed.is_multiple_of(3);
    play.machine.outside().faults = 4;
    for _ in 0..40 {
        play.act(is_steady)?;
        play.check()?;
    }
    play.machine.outside().faults = 0;
    play.calm()?;
    play.check()?;
    if is_steady { play.check_counts(created) } else { Ok(()) }
}

impl Play<'_> {
    fn now(&self) -> i64 {
        Moment::from(self.machine.outside().clock.now).0
    }

    fn call(&mut self, method: &str, request: Value) -> bool {
        let place = self.machine.outside().rng.usize(..2);
        let answer = self.machine.ask(place, async |_, service| dispatch(&service, method, request).await);
        answer.is_some_and(|answer| answer.is_ok())
    }

    fn create(&mut self) {
        let step =
            |id| format!("{{id: {id}, http: {{method: POST, url: 'https://shop.test/{id}/${{run.workflow_id}}'}}}}");
        let source = format!(
            "edition: v2026.3\nname: tick\ntriggers: {{schedule: {{every: 1m, catchup_window: 3m, overlap: {}}}}}\n\
             steps: [{}, {{id: rest, sleep: 20s}}, {}]",
            self.overlap,
            step("before"),
            step("after")
        );
        self.call("CreateSchedule", json!({"source": source}));
    }

    fn act(&mut self, is_steady: bool) -> Verdict {
        let mut outside = self.machine.outside();
        let action = outside.rng.u8(..if is_steady { 11 } else { 16 });
        let place = outside.rng.usize(..2);
        let minutes = Duration::from_mins(outside.rng.u64(2..30));
        drop(outside);
        match action {
            0..6 => self.machine.work_for(Duration::from_secs(30), Duration::from_secs(10)),
            6 => self.machine.kill(place),
            7 => {
                self.tally.count("outages");
                self.machine.outside().clock.pass(minutes);
            }
            8 | 9 => {
                let failed: Vec<String> =
                    self.machine.query("SELECT workflow_id FROM runs WHERE status = 3 AND EXISTS (SELECT 1 FROM schedules) ORDER BY id DESC");
                if failed.first().is_some_and(|id| self.call("ResumeRun", json!({"workflowId": id}))) {
                    self.tally.count("resumed runs");
                }
            }
            10 => self.prune(place)?,
            11 => {
                self.tally.count("clock jumps forward");
                self.machine.outside().clock.jump_forward(minutes);
            }
            12 | 13 => {
                self.tally.count("clock jumps back");
                self.machine.outside().clock.jump_back(minutes);
            }
            14 => {
                self.call("PauseSchedule", json!({"name": "tick"}));
                self.machine.work_for(Duration::from_secs(30), Duration::from_secs(10));
                self.call("ResumeSchedule", json!({"name": "tick"}));
            }
            _ => {
                self.tally.count("schedules created again");
                self.call("DeleteSchedule", json!({"name": "tick"}));
                self.create();
            }
        }
        Ok(())
    }

    fn prune(&mut self, place: usize) -> Verdict {
        // A run is old once it, and every earlier run with its id, has ended in the past.
        let is_young = format!(
            "EXISTS (SELECT 1 FROM runs AS same WHERE same.workflow_id = runs.workflow_id AND same.id <= runs.id
                     AND (same.closed_at IS NULL OR same.closed_at >= {}))",
            self.now()
        );
        let old = format!("SELECT id FROM runs WHERE NOT {is_young}");
        let doomed: BTreeSet<i64> = self.machine.query(&old).into_iter().collect();
        let spared: Vec<i64> = self.machine.query(&format!("SELECT id FROM runs WHERE {is_young}"));
        let pruned = self.machine.ask(place, async |store, _| store.prune(None, Duration::ZERO).await);
        let left: BTreeSet<i64> = self.machine.query("SELECT id FROM runs").into_iter().collect();
        ensure!(spared.iter().all(|run| left.contains(run)), "a prune deleted a run that was not old enough");
        if let Some(Ok(pruned)) = pruned {
            self.tally.add("pruned runs", pruned.runs as u64);
            ensure!(left.is_disjoint(&doomed), "a prune left an old run");
            ensure!(self.machine.number(ORPHANS) == 0, "a prune left journal entries of its runs");
        }
        Ok(())
    }

    fn check(&self) -> Verdict {
        let mut seen = BTreeSet::new();
        let twice = self.machine.outside().effects.iter().find(|effect| !seen.insert(effect.to_string())).cloned();
        ensure!(twice.is_none(), "{twice:?} took effect twice");
        let open = self.machine.query::<i64>(OPEN).len();
        ensure!(self.overlap == "allow_all" || open <= 1, "{open} runs overlap under {}", self.overlap);
        ensure!(self.machine.number("SELECT count(*) FROM runs WHERE stalled IS NOT NULL") == 0, "a run is stalled");
        Ok(())
    }

    /// With no more faults, the open runs must end within their sleep, and the schedule must be about to fire.
    fn calm(&mut self) -> Verdict {
        self.create();
        self.call("ResumeSchedule", json!({"name": "tick"}));
        let open: Vec<i64> = self.machine.query(OPEN);
        self.machine.work_for(2 * SLEEP + Duration::from_secs(10), Duration::from_secs(2));
        let still_open: Vec<i64> = self.machine.query(OPEN);
        ensure!(!open.iter().any(|run| still_open.contains(run)), "a sleep was stretched");
        let ahead = self.machine.number("SELECT next_at FROM schedules") - self.now();
        ensure!(
            (1..=PERIOD.as_nanos() as i64).contains(&ahead),
            "the schedule is silent: its next time is {ahead}ns ahead"
        );
        Ok(())
    }

    fn check_counts(&mut self, created: i64) -> Verdict {
        let stored: Vec<Vec<u8>> = self.machine.query("SELECT description FROM schedules");
        let counts: pb::ScheduleDescription = wire::decode(&stored[0]).unwrap();
        self.tally.add("missed firings", counts.num_actions_missed_catchup_window as u64);
        self.tally.add("skipped firings", counts.num_actions_skipped_overlap as u64);
        let counted = counts.num_actions
            + counts.num_actions_missed_catchup_window
            + counts.num_actions_skipped_overlap
            + self.machine.number("SELECT count(*) FROM firings");
        let period = PERIOD.as_nanos() as i64;
        let due = self.now() / period - created / period;
        ensure!(counted == due, "{due} times have come, and {counted} are accounted for");
        Ok(())
    }
}
