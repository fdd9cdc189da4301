//! Faults that the seeds found, as scripts.

use std::time::Duration;

use flowstate_api::dispatch;
use serde_json::{Value, json};

use super::machine::Machine;
use crate::simulation::on_one_thread;

fn call(machine: &mut Machine, method: &str, request: Value) {
    machine.ask(0, async |_, service| dispatch(&service, method, request).await).unwrap().unwrap();
    machine.work_for(Duration::from_secs(2), Duration::from_secs(1));
}

fn prune(machine: &mut Machine) -> usize {
    machine.ask(0, async |store, _| store.prune(None, Duration::ZERO).await).unwrap().unwrap().runs
}

#[test]
fn a_prune_never_makes_an_earlier_run_the_latest_again() {
    on_one_thread(|| {
        let mut machine = Machine::new(0);
        let source = "edition: v2026.3\nname: sale\nsteps: [{id: total, value: 1}]";
        let request = json!({"source": source, "entityKey": "order"});
        call(&mut machine, "Run", request.clone());
        machine.outside().clock.jump_back(Duration::from_hours(1));
        call(&mut machine, "Run", request);
        assert_eq!(machine.number("SELECT count(*) FROM runs WHERE closed_at IS NOT NULL"), 2);

        assert_eq!(prune(&mut machine), 0, "only the later run looks old");
        machine.outside().clock.pass(Duration::from_hours(2));
        assert_eq!(prune(&mut machine), 2);
    });
}

#[test]
fn a_sleep_keeps_its_length_through_clock_errors_that_are_shorter() {
    // Minutes that the clock jumps: before the sleep of an hour, and after 10 and 20 minutes of it.
    on_one_thread(|| {
        for jumps in [[7, -7, 0], [0, -7, 0], [0, 7, -7], [0, -7, 7], [-7, 7, 0], [7, 0, -7], [90, -90, 0]] {
            let mut machine = Machine::new(0);
            let source = |length| format!("edition: v2026.3\nname: nap\nsteps: [{{id: a, sleep: {length}}}]");
            call(&mut machine, "Run", json!({"source": source("1s")}));
            for (nth, minutes) in jumps.into_iter().enumerate() {
                let length = Duration::from_mins(i64::unsigned_abs(minutes));
                match minutes < 0 {
                    true => machine.outside().clock.jump_back(length),
                    false => machine.outside().clock.jump_forward(length),
                }
                machine.work_for(Duration::from_secs(1), Duration::from_secs(1));
                if nth == 0 {
                    call(&mut machine, "Run", json!({"source": source("1h")}));
                }
                machine.work_for(Duration::from_mins(10), Duration::from_mins(1));
            }
            for (minutes, open) in [(29, 1), (2, 0)] {
                machine.work_for(Duration::from_mins(minutes), Duration::from_mins(1));
                assert_eq!(machine.number("SELECT count(*) FROM runs WHERE closed_at IS NULL"), open, "{jumps:?}");
            }
        }
    });
}
