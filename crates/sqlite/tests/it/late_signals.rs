//! Signals that were accepted, and that the run or its gate closed ahead of.

use std::time::Duration;

use flowstate_backend::{Driver, Moved};
use flowstate_cel::{Map, Timestamp};
use flowstate_contract::file;
use flowstate_engine::{
    Address, Changes, Delivery, Edit, Event, Identity, Journal, JournalEntry, Origin, Review, Run, Sender, TaskFacts,
    TaskRequest,
};
use serde_json::json;

use crate::machine::Machine;

const PIN: &str = "open-sesame-4471";
const GATE: &str = "{id: gate, wait_for_signal: {name: go, payload: {pin: {type: string, sensitive: true}}}}";

struct NoTasks;

impl TaskFacts for NoTasks {
    fn has_effect(&self, _: &TaskRequest) -> bool {
        false
    }

    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        true
    }

    fn reread(&self, _: &TaskRequest, _: &TaskRequest, _: &Map) -> Option<Map> {
        None
    }
}

/// Starts a run, gives it `events`, and a minute later a signal for `gate`. Gives the replay of its journal.
async fn replayed(body: &str, events: &[Event], gate: Option<Address>) -> Review {
    let service = flowstate_service::Service::new(flowstate_contract::Work::default().tasks().catalog().clone());
    let definition = service.define(None, file("late", body), Vec::new()).await.unwrap();
    let durable = Origin { local: false, ..Origin::local(Identity::local()) };
    let start = Run::new(definition.plan.clone(), &Map::default(), durable).unwrap();
    let (mut driver, mut moved) = (Driver::new(start.clone()), Moved::<()>::default());
    for event in [Event::Started].iter().chain(events) {
        driver.apply(Timestamp::UNIX_EPOCH, event.clone(), &mut moved);
    }
    let delivery = Delivery::new("go", Map::from_iter([("pin", PIN.into())]), Sender::local(Identity::local()));
    let later = Timestamp::UNIX_EPOCH.saturating_add(Duration::from_secs(60));
    driver.apply(later, Event::Accepted { delivery, gate }, &mut moved);
    let entries = moved.applied.into_iter().map(|applied| JournalEntry {
        at: applied.at,
        event: applied.event.encode(),
        effects: applied.effects.finish(),
    });
    Review::of(Journal { start, entries: entries.collect(), status: driver.run.status() }, || false).unwrap().unwrap()
}

#[tokio::test]
async fn the_journal_keeps_a_late_signal_and_its_sensitive_fields_stay_hidden() {
    let steps = format!("steps: [{{id: a, work: {{key: a}}}}, {GATE}]");
    let a = Address::from("a");
    let lost = Event::TaskLost { address: a.clone(), attempt: 1, repeatable: false };
    let cases = [
        ("stopping", steps.clone(), vec![Event::Cancel], None),
        ("ended", steps.clone(), vec![lost.clone()], None),
        ("held", format!("on_failure: hold\n{steps}"), vec![lost], None),
        ("without that gate open", steps, Vec::new(), Some(a)),
    ];
    for (state, body, events, gate) in cases {
        let review = replayed(&body, &events, gate).await;
        let run = review.end();
        assert_eq!((run.unread_signals().count(), review.divergence()), (1, None), "{state}");
        assert_eq!(run.now(), Timestamp::UNIX_EPOCH, "{state}");
        assert!(!run.redactor().text(PIN).contains(PIN), "{state}");
    }
}

#[tokio::test]
async fn the_run_that_resumes_a_held_one_lists_its_late_signals() {
    let body = format!("on_failure: hold\nsteps: [{{id: a, work: {{key: a}}}}, {GATE}]");
    let lost = Event::TaskLost { address: "a".into(), attempt: 1, repeatable: false };
    let review = replayed(&body, &[lost], None).await;
    assert!(review.end().held().is_some());
    let edit = Edit { plan: review.end().plan().clone(), by: Identity::local() };
    let changes = Changes { edit: Some(edit), ..Changes::default() };
    let resumed = review.resume(&changes, &NoTasks, Timestamp::UNIX_EPOCH).unwrap().run;
    assert_eq!(resumed.unread_signals().count(), 1);
}

#[tokio::test]
async fn a_terminated_run_lists_the_signals_of_its_inbox_without_their_sensitive_fields() {
    // The second is a large run, which gets no snapshot when it is terminated.
    for pad in [1, 3_000_000] {
        let machine = Machine::new();
        let worker = machine.worker();
        let id = worker.start(&format!("steps: [{{id: text, work: {{key: a, pad: {pad}}}}}, {GATE}]")).await;
        worker.settled(&id).await;
        worker.stop().await;
        let terminal = machine.terminal();
        terminal.signal(&id, "go", json!({"pin": PIN})).await;
        terminal.call("Terminate", json!({"workflowId": id})).await;
        terminal.stop().await;

        let run = machine.terminal().get(&id).await;
        assert_eq!(run["unreadSignals"][0]["name"], "go", "{pad}");
        assert!(!run.to_string().contains(PIN), "{pad}: {}", run["unreadSignals"]);
    }
}
