//! Attempts, backoff and time budgets.

use std::time::Duration;

use flowstate_cel::Map;
use flowstate_engine::{ErrorKind, Event, Need, NeedKind, Rejection, Status, TaskError};

use crate::harness::Sim;

/// The seconds between attempts that all fail with `kind`.
fn delays(properties: &str, kind: &ErrorKind) -> (Vec<f64>, Sim) {
    let mut sim = Sim::start(&format!("steps: [{{id: a, work: {{}}, {properties}}}]"));
    let mut delays = Vec::new();
    loop {
        sim.fail("a", kind.clone());
        if sim.run.has_ended() {
            return (delays, sim);
        }
        delays.push(sim.tick().as_secs_f64());
    }
}

#[test]
fn delays_grow_up_to_their_limit() {
    let cases: [(&str, &[f64]); 4] = [
        ("description: no retry block", &[1.0, 2.0, 4.0, 8.0]),
        ("retry: {attempts: 1}", &[]),
        ("retry: {attempts: 8}", &[1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0]),
        ("retry: {attempts: 4, interval: 2s, backoff: 1.5, max_interval: 4s}", &[2.0, 3.0, 4.0]),
    ];
    for (properties, expected) in cases {
        assert_eq!(delays(properties, &ErrorKind::Upstream).0, expected, "{properties}");
    }
}

#[test]
fn only_transient_kinds_are_retried() {
    for kind in ErrorKind::KNOWN.into_iter().chain(["Homemade".into()]) {
        let retried =
            matches!(kind, ErrorKind::Upstream | ErrorKind::Timeout | ErrorKind::RateLimited | ErrorKind::Internal);
        let (delays, sim) = delays("retry: {attempts: 2}", &kind);
        assert_eq!((delays.len(), &sim.run.verdict().unwrap().kind), (usize::from(retried), &Some(kind)));
    }
}

#[test]
fn a_task_can_ask_for_its_own_delay() {
    let mut sim = Sim::start("steps: [{id: a, work: {}}]");
    let retry_after = Some(Duration::from_secs(45));
    sim.answer("a", Err(TaskError { retry_after, ..TaskError::new(ErrorKind::Upstream, "busy") }));
    assert_eq!(Some(sim.tick()), retry_after);
}

#[test]
fn a_long_delay_that_a_task_asks_for_is_not_charged_to_the_budget() {
    let busy = |hours| {
        let retry_after = Some(Duration::from_hours(hours));
        Err(TaskError { retry_after, ..TaskError::new(ErrorKind::Upstream, "busy") })
    };
    let mut sim = Sim::start("steps: [{id: a, work: {}}]");
    for hours in [1, 24] {
        sim.answer("a", busy(hours));
        assert_eq!(sim.tick(), Duration::from_hours(hours));
        assert_eq!(sim.in_flight[0].timeout, Duration::from_mins(2));
    }
    sim.answer("a", busy(25));
    assert!(sim.message().contains("busy; it asked for a wait of 25h, over the limit of 24h"), "{}", sim.message());
}

#[test]
fn attempts_and_delays_share_one_budget() {
    let (delays, sim) =
        delays("retry: {attempts: 9, interval: 4m, backoff: 1, max_interval: 4m}", &ErrorKind::Upstream);
    assert_eq!(delays, [240.0, 240.0]);
    assert!(sim.message().contains("timed out: every attempt together exceeded 10m"), "{}", sim.message());

    let mut sim = Sim::start("steps: [{id: a, timeout: 20m, retry: {attempts: 2}, work: {}}]");
    sim.spend(Duration::from_mins(20));
    sim.fail("a", ErrorKind::Upstream);
    sim.tick();
    assert_eq!(sim.in_flight[0].timeout, Duration::from_mins(20) - Duration::from_secs(1));
}

#[test]
fn a_lost_attempt_counts_but_its_downtime_does_not() {
    let lose = |repeatable| {
        let mut sim = Sim::start("steps: [{id: a, work: {}}]");
        sim.pass(Duration::from_hours(48));
        let request = sim.take("a");
        sim.send(Event::TaskLost { address: request.address, attempt: 1, repeatable }).unwrap();
        sim
    };
    let mut repeated = lose(true);
    repeated.pass(Duration::from_hours(48));
    repeated.tick();
    assert_eq!((repeated.in_flight[0].attempt, repeated.in_flight[0].timeout), (2, Duration::from_mins(2)));
    assert_eq!(lose(false).run.verdict().unwrap().kind, Some(ErrorKind::UpstreamUnknown));
}

#[test]
fn events_that_the_run_does_not_wait_for_change_nothing() {
    let mut sim = Sim::start("steps: [{id: a, work: {}}]");
    sim.fail("a", ErrorKind::Upstream);
    let before = sim.run.snapshot();
    let result = |attempt| Event::TaskFinished {
        address: "a".into(),
        attempt,
        took: Duration::ZERO,
        result: Ok(Map::default()),
    };
    for event in [Event::Started, result(1), result(2), Event::TimerFired("a".into()), Event::TimerFired("b".into())] {
        assert_eq!(sim.send(event), Err(Rejection::Stale));
    }
    assert_eq!(sim.run.snapshot(), before);
    let mut sim = sim.finish();
    assert_eq!((sim.run.status(), sim.send(Event::Cancel)), (Status::Completed, Err(Rejection::Ended)));
}

#[test]
fn an_attempt_that_never_began_is_not_counted() {
    let mut sim = Sim::start("steps: [{id: a, retry: {attempts: 1}, work: {}}]");
    for _ in 0..40 {
        sim.answer("a", Err(TaskError::deferred("no room", Duration::from_secs(30))));
        sim.tick();
        assert_eq!(sim.in_flight[0].attempt, 1);
    }
    assert_eq!(sim.finish().run.status(), Status::Completed);
}

#[test]
fn a_wait_for_a_grant_costs_no_attempt_and_ends_after_seven_days() {
    let [name, profile, method, command] = ["example.com", "agent", "", "flow allow example.com"].map(String::from);
    let need = Need { kind: NeedKind::Host, name, profile, method, is_private: false, command, call: None };
    let lacking = TaskError {
        is_deferred: true,
        need: Some(need.clone().into()),
        ..TaskError::new(ErrorKind::PolicyDenied, "no")
    };
    let mut sim = Sim::start("steps: [{id: a, work: {}, retry: {attempts: 1}, total_timeout: 1m}]");
    sim.answer("a", Err(lacking.clone()));
    sim.pass(Duration::from_hours(6 * 24));
    assert_eq!(Vec::from_iter(sim.run.requests().map(|request| request.need)), [&need]);
    sim.send(Event::Decided { need: need.into(), is_granted: true }).unwrap();

    sim.answer("a", Err(lacking));
    assert_eq!(sim.tick(), Duration::from_hours(7 * 24));
    assert_eq!(sim.run.verdict().unwrap().kind, Some(ErrorKind::PolicyDenied));
    assert!(sim.message().contains("within seven days; to grant it: flow allow example.com"), "{}", sim.message());
}
