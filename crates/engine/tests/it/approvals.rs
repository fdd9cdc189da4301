//! Gates with a prompt: when a rejection or a time-out fails the step, and which answers are taken.

use flowstate_engine::{Event, Identity, Rejection, Status};
use serde_json::json;

use crate::harness::{Sim, file, plan_of, signal};

const ASK: &str = "{id: ask, wait_for_signal: {name: go, prompt: Delete prod?, timeout: 1h}}";

fn answer(approved: impl Into<serde_json::Value>) -> Event {
    signal("go", json!({"approved": approved.into()}), Identity::local())
}

/// Which of a rejection and a time-out the first gate lets the run go on from.
fn survives(body: &str) -> (bool, bool) {
    let callee = "inputs: {x: {type: struct}}\nsteps: [{id: ask, value: 1}, {id: b, value: steps}]";
    let start = || Sim::start_with(&body.replace("ASK", ASK), &[("child", callee)], json!({}));
    let gate_passed = |sim: Sim| {
        let sim = sim.finish();
        let kind = sim.run.verdict().and_then(|verdict| verdict.kind.as_ref()).map(ToString::to_string);
        !matches!(kind.as_deref(), Some("Rejected" | "Unanswered"))
    };
    let mut rejected = start();
    rejected.send(answer(false)).unwrap();
    (gate_passed(rejected), gate_passed(start()))
}

const NEITHER: (bool, bool) = (false, false);
const TIME_OUT: (bool, bool) = (false, true);
const BOTH: (bool, bool) = (true, true);

#[test]
fn an_expression_must_read_the_answer_itself() {
    let cases = [
        ("1", NEITHER),
        ("steps.ask.sender", NEITHER),
        ("steps['ask']['sender'].identity", NEITHER),
        ("steps.?ask.?sender.hasValue()", NEITHER),
        ("has(steps.ask)", NEITHER),
        ("has(steps.ask.payload)", NEITHER),
        ("'ask' in steps && size(steps) > 0", NEITHER),
        ("steps.map(id, id)", NEITHER),
        ("cel.bind(gate, steps.ask, gate.sender)", NEITHER),
        ("steps.?ask.optMap(gate, gate.sender).hasValue()", NEITHER),
        ("[{'ask': {'payload': 1}}].map(r, r.ask.payload)", NEITHER),
        ("steps.ask.payload.?comment.orValue('')", NEITHER),
        ("has(steps.ask.payload.comment) ? steps.ask['payload']['comment'] : ''", NEITHER),
        ("steps.ask.payload.?comment.hasValue() && steps.ask.payload.approved", BOTH),
        ("steps.ask.timed_out", TIME_OUT),
        ("[steps.ask].exists(gate, gate.timed_out)", TIME_OUT),
        ("steps.ask.payload", BOTH),
        ("has(steps.ask.payload.approved)", BOTH),
        ("steps.?ask.?payload.?approved.orValue(false)", BOTH),
        ("steps['a' + 'sk'].payload", BOTH),
        ("cel.bind(gate, steps.ask, gate.payload)", BOTH),
        ("steps.ask", BOTH),
        ("json.encode(steps.ask)", BOTH),
        ("steps", BOTH),
    ];
    for (read, expected) in cases {
        assert_eq!(survives(&format!("steps: [ASK, {{id: b, value: {read:?}}}]")), expected, "{read}");
    }
}

#[test]
fn a_read_counts_wherever_it_is_written() {
    let places = [
        "steps: [ASK, {id: b, if: 'size(READ) > 5', value: 1}]",
        "steps: [ASK, {id: b, vars: {v: '${READ}'}, value: 1}]",
        "steps: [ASK, {id: b, work: {key: {deep: ['${READ}']}}}]",
        "steps: [ASK, {id: b, work: {}, undo: {work: {key: '${READ}'}}}]",
        "steps: [ASK, {id: b, http: {url: 'https://example.com', expect: '${size(READ) > 0}'}}]",
        "steps: [ASK, {id: b, http: {url: 'https://example.com/${size(READ)}'}}]",
        "steps: [ASK, {id: b, switch: {value: 'size(READ)', cases: [{case: 1, steps: []}]}}]",
        "steps: [ASK, {id: b, call: child.yaml, with: {x: '${READ}'}}]",
        "steps: [ASK, {id: b, sleep: '${seconds(size(READ))}'}]",
        "steps: [ASK]\noutputs: {o: {value: READ}}",
        "steps: [{id: l, loop: {steps: [ASK], until: 'size(READ) >= 0'}}]",
        "steps: [{id: l, loop: {as: s, init: 0, steps: [ASK], until: 'true', update: '${READ}'}}]",
        "steps: [{id: p, parallel: [{steps: [ASK]}, {steps: [{id: c, value: 1}]}]}, {id: b, value: READ}]",
    ];
    for place in places {
        assert_eq!(survives(&place.replace("READ", "steps.ask.payload")), BOTH, "{place}");
        assert_eq!(survives(&place.replace("READ", "steps.ask.sender")), NEITHER, "{place}");
    }
}

#[test]
fn reads_are_followed_through_results_items_and_vars() {
    let each = "{id: each, for_each: {items: '[1]', steps: [ASK, {id: other, value: {payload: 1}}]}}";
    let cases = [
        ("value: size(steps.each.results)", NEITHER),
        ("value: 'steps.each.results.map(r, r.other.value.payload)'", NEITHER),
        ("value: 'steps.each.results.filter(r, has(r.ask)).map(r, r.ask.sender)'", NEITHER),
        ("value: 'steps.each.results.last().value().ask.timed_out'", TIME_OUT),
        ("value: 'steps.each.results.all(r, has(r.ask.payload.approved))'", BOTH),
        ("value: 'steps.each.results[0].ask.payload'", BOTH),
        ("value: steps.each.results", BOTH),
        ("vars: {all: '${steps.each.results}'}, value: 'all[0].ask.sender'", NEITHER),
        ("vars: {all: '${steps.each.results}'}, value: 'all[0].ask.payload'", BOTH),
        ("for_each: {items: steps.each.results, steps: [{id: c, value: item.ask.sender}]}", NEITHER),
        ("for_each: {items: steps.each.results, steps: [{id: c, value: item.ask.payload}]}", BOTH),
    ];
    for (reader, expected) in cases {
        assert_eq!(survives(&format!("steps: [{each}, {{id: b, {reader}}}]")), expected, "{reader}");
    }
}

#[test]
fn a_read_of_another_step_does_not_count() {
    let bodies = [
        "steps: [ASK, {id: b, wait_for_signal: {name: b, timeout: 1h}}, {id: c, value: steps.b.payload}]",
        "steps: [{id: a, value: steps}, ASK]",
        "steps: [ASK, {id: b, call: child.yaml}]",
        "steps: [{id: p, parallel: [{steps: [ASK]}, {steps: [{id: c, value: steps}]}]}]",
        "steps:
  - {id: one, for_each: {items: '[1]', steps: [ASK]}}
  - {id: two, for_each: {items: '[1]', steps: [ASK, {id: c, value: steps.ask.payload}]}}",
    ];
    for body in bodies {
        assert_eq!(survives(body), NEITHER, "{body}");
    }
}

#[test]
fn a_gates_own_output_counts_if_something_reads_it() {
    let gate = "{id: ask, wait_for_signal: {name: go, prompt: Sure?, timeout: 1h, outputs: {
      ok: '${payload.?approved.orValue(false)}', late: '${timed_out}', by: '${sender.identity.subject}'}}}";
    let cases = [
        ("1", NEITHER),
        ("steps.ask.by", NEITHER),
        ("steps.ask.late", TIME_OUT),
        ("steps.ask.ok", BOTH),
        ("steps.ask", BOTH),
    ];
    for (read, expected) in cases {
        assert_eq!(survives(&format!("steps: [{gate}, {{id: b, value: {read}}}]")), expected, "{read}");
    }
}

#[test]
fn a_gate_without_a_prompt_is_no_approval() {
    assert_eq!(survives("steps: [{id: ask, wait_for_signal: {name: go, timeout: 1h}}]"), BOTH);
    let mut sim = Sim::start("steps: [{id: ask, wait_for_signal: go}]");
    sim.send(answer("maybe")).unwrap();
    assert_eq!(sim.run.status(), Status::Completed);
}

#[test]
fn a_rejection_names_the_question_and_the_sender_and_compensates() {
    let body = format!("steps: [{{id: a, work: {{}}, undo: {{work: {{}}}}}}, {ASK}, {{id: delete, work: {{}}}}]");
    for is_early in [false, true] {
        let mut sim = Sim::start(&body);
        if !is_early {
            sim.succeed("a", json!({}));
        }
        sim.send(answer(false)).unwrap();
        let sim = sim.finish();
        let expected = r#"step "ask": the question "Delete prod?" was rejected by flowstate:local#local-user"#;
        assert!(sim.message().starts_with(expected), "{}", sim.message());
        assert!(sim.started.len() == 2 && !sim.started.contains(&"delete".into()), "{:?}", sim.started);
    }
}

#[test]
fn an_approved_that_is_no_bool_is_refused_whenever_it_comes() {
    let mut sim = Sim::start(&format!("steps: [{{id: a, work: {{}}}}, {ASK}]"));
    let refuses_all = |sim: &mut Sim| {
        for approved in [json!("false"), json!(0), json!(null), json!([true])] {
            assert!(matches!(sim.send(answer(approved)), Err(Rejection::ApprovedIsNoBool { .. })));
        }
    };
    refuses_all(&mut sim);
    sim.succeed("a", json!({}));
    refuses_all(&mut sim);
    sim.send(answer(true)).unwrap();
    assert_eq!(sim.run.status(), Status::Completed);
}

#[test]
fn a_prompt_leaves_a_queued_answer_that_is_no_bool_for_another_gate() {
    let mut sim = Sim::start(&format!("steps: [{{id: a, work: {{}}}}, {ASK}, {{id: data, wait_for_signal: go}}]"));
    sim.send(answer("no")).unwrap();
    sim.succeed("a", json!({}));
    assert!(sim.steps().get("ask").is_none());
    sim.send(answer(true)).unwrap();
    assert_eq!(sim.steps()["data"]["payload"], json!({"approved": "no"}));
}

#[test]
fn a_local_run_takes_its_scripted_answers_in_order() {
    let body = format!("steps: [{{id: each, for_each: {{items: '[1, 2]', steps: [{ASK}]}}}}]");
    let mut sim = Sim::new(plan_of(&file("main", &body), &[]), json!({}));
    for event in [answer(true), answer(true), Event::Started] {
        sim.send(event).unwrap();
    }
    assert_eq!(sim.run.status(), Status::Completed);
}

#[test]
fn every_callee_around_a_gate_guards_it() {
    let policy = |team: &str| format!("signals: {{go: {{allow: [{{claims: {{{team}: member}}}}]}}}}\n");
    let outer = policy("ops") + "steps: [{id: c, call: inner.yaml}, {id: own, wait_for_signal: go}]";
    let inner = policy("dba") + "steps: [{id: ask, wait_for_signal: go}]";
    let mut sim =
        Sim::start_with("steps: [{id: c, call: outer.yaml}]", &[("outer", &outer), ("inner", &inner)], json!({}));
    let from = |teams: &[&str]| {
        let claims = teams.iter().map(|team| (team.to_string(), "member".into())).collect();
        signal("go", json!({}), Identity { claims, ..Identity::local() })
    };
    for teams in [&[][..], &["ops"], &["dba"]] {
        assert!(matches!(sim.send(from(teams)), Err(Rejection::Denied { .. })), "{teams:?}");
    }
    sim.send(from(&["ops", "dba"])).unwrap();
    sim.send(from(&["ops"])).unwrap();
    assert_eq!(sim.run.status(), Status::Completed);
}

#[test]
fn what_is_only_recorded_decides_nothing() {
    let shaped = |output| {
        format!(
            "{{id: ask, wait_for_signal: {{name: go, prompt: Sure?, timeout: 1h, outputs: {{o: \"${{{output}}}\"}}}}}}"
        )
    };
    let cases = [
        ("steps: [ASK, {id: b, work: {}}]\noutputs: {o: {value: steps.ask}}".to_owned(), NEITHER),
        ("steps: [{id: b, work: {}}, ASK]\noutputs: {o: {value: steps.ask}}".to_owned(), BOTH),
        (format!("steps: [{}, {{id: b, value: steps.ask.o}}]", shaped("payload.?comment.orValue('')")), NEITHER),
        (
            format!("steps: [{}, {{id: b, value: steps.ask.o}}]", shaped("[payload.?comment.orValue(''), payload]")),
            BOTH,
        ),
    ];
    for (body, expected) in cases {
        assert_eq!(survives(&body), expected, "{body}");
    }
}

#[test]
fn a_misspelled_rejection_is_refused_unless_the_workflow_reads_it() {
    let misspelled = || signal("go", json!({"approve": false}), Identity::local());
    let mut unread = Sim::start_with(&format!("steps: [{ASK}]"), &[], json!({}));
    assert_eq!(unread.send(misspelled()), Err(Rejection::ApprovedIsMissing { name: "go".into() }));
    assert_eq!(unread.send(signal("go", json!({}), Identity::local())), Ok(()));
    let mut read =
        Sim::start_with(&format!("steps: [{ASK}, {{id: b, value: steps.ask.payload.approve}}]"), &[], json!({}));
    assert_eq!(read.send(misspelled()), Ok(()));
}
