//! One play of a scenario: a storm of random actions and faults, and then calm until every run has ended.

use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::client::Client;
use super::oracle::RunIndex;
use super::process::Process;
use super::scenario::Scenario;
use super::world::{Planned, Played, ProcessId, SharedWorld};
use crate::ExecutorMode;

/// Longer than a writer waits between patrols.
const ROUND: Duration = Duration::from_millis(500);
/// After this many rounds without a commit, the processes have done all that they are going to.
const IDLE_ROUNDS: usize = 3;
const MAX_CALM_ROUNDS: usize = 20_000;
const MAX_JUMP_SECONDS: u64 = 2 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Commit,
    Poll,
    Finish,
    Start,
    Signal,
    Cancel,
    Terminate,
    Get,
    AwaitEnd,
    Kill,
    Stop,
    Tick,
    AwaitTimer,
    JumpForward,
    JumpBack,
}

struct Driver<'a> {
    scenario: &'a Scenario,
    world: SharedWorld,
    path: PathBuf,
    /// One place for each of the scenario's modes. A place is empty from a crash until its next use.
    places: Vec<Option<Process>>,
    next_id: ProcessId,
}

pub(super) fn play(scenario: &Scenario, planned: Option<Planned>) -> Played {
    // In memory where the system has that, since every commit is synced.
    let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
    let path = folder.path().join("flowstate.db");
    let world = SharedWorld::new(scenario, &path, planned);
    let places = scenario.modes.iter().map(|_| None).collect();
    let mut driver = Driver { scenario, world: world.clone(), path, places, next_id: 0 };
    for &(action, place, run) in scenario.storm.iter().take_while(|_| world.lock().verdict.is_ok()) {
        driver.act(action, place, run);
    }
    driver.calm();
    let played = world.lock().played();
    driver.places.into_iter().flatten().for_each(Process::kill);
    played
}

impl Driver<'_> {
    fn act(&mut self, action: Action, place: usize, run: RunIndex) {
        match action {
            Action::Commit => {
                self.revive(place, self.scenario.modes[place]);
                let is_prompt = self.world.lock().chance(85);
                self.turn(place, is_prompt);
            }
            Action::Poll => self.places[place].iter().for_each(Process::poll),
            Action::Finish => {
                self.world.lock().finish_attempt(true);
                self.places.iter().flatten().for_each(Process::poll);
            }
            Action::Start | Action::Signal | Action::Cancel | Action::Terminate | Action::Get | Action::AwaitEnd => {
                self.revive(place, self.scenario.modes[place]);
                self.request(action, place, run);
            }
            Action::Kill => {
                let Some(process) = self.places[place].take() else { return };
                self.world.lock().oracle.log.count("kills between commits", format_args!("p{}", process.id));
                process.kill();
            }
            Action::Stop => {
                let Some(process) = &mut self.places[place] else { return };
                let grace = self.world.lock().rng.choice([0, 2, 100_000]).unwrap();
                self.world.lock().oracle.log.count("stops with grace", format_args!("p{}, {grace}s", process.id));
                process.stop(Duration::from_secs(grace));
            }
            Action::Tick | Action::AwaitTimer | Action::JumpForward | Action::JumpBack => self.move_clock(action),
        }
    }

    fn move_clock(&self, action: Action) {
        let world = &mut *self.world.lock();
        let jump = Duration::from_secs(world.rng.u64(1..MAX_JUMP_SECONDS));
        match action {
            Action::JumpForward => {
                world.oracle.log.count("clock jumps forward", format_args!("{jump:?}"));
                world.clock.jump_forward(jump);
            }
            Action::JumpBack => {
                world.oracle.log.count("clock jumps back", format_args!("{jump:?}"));
                world.clock.jump_back(jump);
            }
            Action::AwaitTimer => {
                let until_due = world.oracle.next_timer().map(|due| due.since(world.clock.now)).unwrap_or_default();
                // Just short of a deadline is where a signal races it.
                world.clock.pass(until_due.saturating_sub(Duration::from_nanos(world.rng.u64(..=1))));
            }
            _ => world.clock.pass(Duration::from_millis(world.rng.u64(..1000))),
        }
    }

    /// Sends a request. Until a start has been acknowledged nobody knows the run's id, so that is what is sent.
    fn request(&self, action: Action, place: usize, run: RunIndex) {
        let Some(process) = &self.places[place] else { return };
        let client = Client { world: &self.world, process, run };
        let known = self.world.lock().oracle.workflow_id(run);
        let has_ended = known.is_some() && self.world.lock().oracle.run(run).has_ended();
        match (action, known) {
            (Action::Start, None) => client.start(),
            (Action::Start, Some(_)) if self.world.lock().chance(90) => {}
            (Action::Start, Some(_)) => client.start(),
            // A run that has ended only refuses, so it gets fewer requests.
            (Action::Signal | Action::Cancel | Action::Terminate, Some(_))
                if has_ended && self.world.lock().chance(90) => {}
            (Action::Signal, Some(id)) => client.signal(id),
            (Action::Cancel, Some(id)) => client.cancel(id),
            (Action::Terminate, Some(id)) => client.terminate(id),
            (Action::Get, Some(id)) => client.get(id, false),
            (Action::AwaitEnd, Some(id)) => client.get(id, true),
            _ => {}
        }
    }

    fn revive(&mut self, place: usize, mode: ExecutorMode) {
        if self.places[place].is_none() {
            self.places[place] = Some(Process::start(&self.world, self.scenario, self.next_id, &self.path, mode));
            self.next_id += 1;
        }
    }

    fn turn(&mut self, place: usize, then_poll: bool) {
        self.places[place] = self.places[place].take().and_then(Process::turn);
        self.places[place].iter().filter(|_| then_poll).for_each(Process::poll);
    }

    /// The place of a process that executes every run. Live ones are left alone, as a restart would hide a stuck run.
    fn worker(&mut self) -> usize {
        let is_worker = |process: &Process| process.mode == ExecutorMode::All && process.stop_by.is_none();
        self.places.iter().position(|place| place.as_ref().is_some_and(is_worker)).unwrap_or_else(|| {
            self.places.push(None);
            self.revive(self.places.len() - 1, ExecutorMode::All);
            self.places.len() - 1
        })
    }

    fn calm(&mut self) {
        self.world.lock().bad_commits = 0;
        self.world.lock().oracle.log.note(format_args!("the storm is over"));
        for _ in 0..MAX_CALM_ROUNDS {
            if (0..IDLE_ROUNDS).any(|_| self.round()) {
                continue;
            }
            let mut world = self.world.lock();
            let now = world.clock.now;
            world.judge(|oracle| oracle.check_idle(now));
            match world.oracle.next_timer().filter(|_| world.verdict.is_ok()) {
                Some(due) => world.clock.pass(due.since(now)),
                None => {
                    drop(world);
                    return self.conclude();
                }
            }
        }
        self.world.lock().judge(|_| Err("the runs never ended".into()));
    }

    /// Lets everything move once, and says whether anything did.
    fn round(&mut self) -> bool {
        if self.world.lock().verdict.is_err() {
            return false;
        }
        let worker = self.worker();
        let commits = self.world.lock().commits;
        for run in (0..self.scenario.runs).filter(|&run| self.world.lock().oracle.workflow_id(run).is_none()) {
            self.request(Action::Start, worker, run);
        }
        self.world.lock().clock.pass(ROUND);
        (0..self.places.len()).for_each(|place| self.turn(place, true));
        let has_finished = self.world.lock().finish_attempt(false);
        self.places.iter().flatten().for_each(Process::poll);
        has_finished || self.world.lock().commits > commits
    }

    fn conclude(&mut self) {
        let worker = self.worker();
        (0..self.scenario.runs).for_each(|run| self.request(Action::AwaitEnd, worker, run));
        self.round();
        self.world.lock().judge(|oracle| oracle.check_end());
    }
}
