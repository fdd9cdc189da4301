//! What a run is given after a time in which nothing moved it.

use flowstate_cel::Timestamp;
use flowstate_engine::{Arrival, Backlog, Delivery, Event, Identity, Sender};
use serde_json::json;

use crate::harness::{Sim, file, map, plan_of};

fn minute(count: u32) -> Timestamp {
    Timestamp::from_unix_nanos(i128::from(count) * 60_000_000_000).unwrap()
}

#[test]
fn signals_that_were_accepted_for_a_run_that_had_not_started_all_reach_it() {
    // The first signal ends the run, once it has rested. After minute 150 it does not rest.
    let body = "
steps:
  - {id: rest, wait_until: \"${now < timestamp('1970-01-01T02:30:00Z') ? now + duration('10m') : now}\"}
  - {id: gate, wait_for_signal: go}";
    let delivery = Delivery::new("go", map(json!({})), Sender::local(Identity::local()));
    let signal = Event::Accepted { delivery, gate: None };
    // With the clock set back; as the second signal was judged; and long after.
    for now in [30, 120, 180] {
        let Sim { mut run, mut timers, .. } = Sim::new(plan_of(&file("main", body), &[]), json!({}));
        let posted = [(0, Event::Started), (60, signal.clone()), (120, signal.clone())];
        let arrivals = posted.map(|(at, event)| Arrival::new(minute(at), event));
        let mut backlog: Backlog = Backlog::new(minute(now), arrivals, &run, &timers);
        let mut delivered = 0;
        while let Some(Ok(next)) = backlog.next(&run, &mut timers) {
            delivered += usize::from(next.is_signal());
            assert_eq!(run.apply(next.at, next.event), Ok(()), "at minute {now}");
            timers.drive(&mut run, |_, _| ());
        }
        assert_eq!(delivered, 2);
    }
}
