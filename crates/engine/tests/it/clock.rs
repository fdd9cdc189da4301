//! Waits under a clock that is set back.

use flowstate_cel::Timestamp;
use flowstate_engine::{Event, Run, Timers};
use serde_json::json;

use crate::harness::{Sim, file, plan_of};

fn second(count: i128) -> Timestamp {
    Timestamp::from_unix_nanos(count * 1_000_000_000).unwrap()
}

/// Applies each event at its second, and gives the second at which the run's timer is then due.
fn deadlines(wait: &str, events: [(i128, Event); 3]) -> [Option<Timestamp>; 3] {
    let mut run: Run = Sim::new(plan_of(&file("main", &format!("steps: [{{id: a, {wait}}}]")), &[]), json!({})).run;
    let mut timers = Timers::default();
    events.map(|(at, event)| {
        run.apply(second(at), event).unwrap();
        timers.drive(&mut run, |_, _| ());
        run.timers().next().map(|timer| timer.due)
    })
}

#[test]
fn a_wait_that_began_under_a_fast_clock_keeps_its_length() {
    for wait in ["sleep: 1m", "wait_for_signal: {name: go, timeout: 1m}"] {
        let events = [(9000, Event::Started), (1000, Event::Continue), (1060, Event::TimerFired("a".into()))];
        assert_eq!(deadlines(wait, events), [Some(second(9060)), Some(second(1060)), None], "{wait}");
    }
}

#[test]
fn a_clock_that_was_slow_for_a_moment_shortens_no_wait() {
    let events = [(9000, Event::Started), (1000, Event::Continue), (9005, Event::TimerFired("a".into()))];
    assert_eq!(deadlines("sleep: 1m", events), [9060, 1060, 9060].map(|at| Some(second(at))));
}

#[test]
fn a_time_of_day_stays_as_it_is() {
    let events = [(9000, Event::Started), (1000, Event::Continue), (1060, Event::Continue)];
    assert_eq!(deadlines("wait_until: timestamp(9060)", events), [Some(second(9060)); 3]);
}

#[test]
fn a_correction_that_was_seen_moves_only_the_waits_that_began_under_the_wrong_time() {
    let set = |since, from, to| (to, Event::ClockSet { since: second(since), from: second(from), to: second(to) });
    let cases = [
        ([(9000, Event::Started), set(8000, 9030, 9020), (9021, Event::Continue)], [9060, 9050, 9050]),
        ([(9000, Event::Started), set(9010, 9030, 9020), (9021, Event::Continue)], [9060, 9060, 9060]),
        ([(9000, Event::Started), set(8000, 9030, 9020), set(9020, 9025, 9035)], [9060, 9050, 9060]),
        ([(9000, Event::Started), set(8000, 9050, 1000), (1001, Event::Continue)], [9060, 1010, 1010]),
    ];
    for (events, expected) in cases {
        assert_eq!(deadlines("sleep: 1m", events.clone()), expected.map(|at| Some(second(at))), "{events:?}");
    }
}
