//! Resuming on a corrected workflow: what is kept, what is refused, and what is asked again.

use flowstate_engine::{Event, Identity, Reason, Rejection, Status, Unresumable};
use serde_json::json;

use crate::recorded_support::{Real, editor, map, refused};

const CALLEE: &str = "steps: [{id: inner, work: {}}]";

/// A run in which each task has given `{n: 1}`, but for `last`, which failed.
fn failed(body: &str) -> Real {
    let mut real = Real::of(body, CALLEE, &json!({}));
    work(&mut real, true);
    real
}

fn work(real: &mut Real, last_fails: bool) {
    while let Some(address) = real.flying().first() {
        real.answer(
            address,
            if last_fails && address.ends_with("last") { refused() } else { Ok(map(&json!({"n": 1}))) },
        );
    }
}

fn blockers(real: &Real, body: &str, rerun: &[&str]) -> Vec<(Reason, String)> {
    let resumption = real.edited(body, CALLEE).plan_resume(rerun).unwrap();
    resumption.blockers.into_iter().map(|blocker| (blocker.reason, blocker.address.to_string())).collect()
}

/// The run on `body`, once it has no more to do.
fn finished(real: &Real, body: &str, rerun: &[&str]) -> Real {
    let mut resumed = real.edited(body, CALLEE).resume_with(rerun);
    work(&mut resumed, false);
    resumed
}

#[test]
fn steps_come_and_go_around_a_result_and_values_are_computed_afresh() {
    let real = failed("steps: [{id: old, work: {k: 0}}, {id: pay, work: {cents: 5}}, {id: sum, value: steps.pay.m}]");
    assert_eq!(real.resume().err(), Some(Unresumable::Unmendable));
    let body = "vars: {cents: 5}
steps: [{id: new, work: {k: 1}}, {id: pay, work: {cents: '${vars.cents}'}, retry: {attempts: 2}}, {id: sum, value: steps.pay.n + 1}]
outputs: {sum: {value: steps.sum.value}}";
    let plan = real.edited(body, CALLEE).plan_resume(&[]).unwrap();
    assert_eq!((plan.kept, plan.first), (vec!["pay".into()], vec!["new".into()]));
    let resumed = finished(&real, body, &[]);
    assert_eq!((&resumed.started, resumed.run.outputs()), (&vec!["new".into()], Some(&map(&json!({"sum": 2})))));
}

#[test]
fn an_effect_is_repeated_only_when_it_is_named() {
    let each = |cents: &str| {
        format!(
            "steps: [{{id: each, for_each: {{items: [1, 2], steps: [{{id: pay, work: {{cents: '${{{cents}}}'}}}}]}}}}, {{id: last, work: {{}}}}]"
        )
    };
    let real = failed(&each("item"));
    let again = |address: &str| (Reason::WouldRunAgain, address.to_owned());
    assert_eq!(blockers(&real, &each("item * 100"), &[]), [again("each[0]/pay"), again("each[1]/pay")]);
    assert_eq!(blockers(&real, &each("item * item"), &[]), [again("each[1]/pay")]);
    for name in ["pay", "each"] {
        assert_eq!(finished(&real, &each("item * 100"), &[name]).started, ["each[0]/pay", "each[1]/pay", "last"]);
    }
    assert_eq!(finished(&real, &each("item"), &["each[1]"]).started, ["each[1]/pay", "last"]);
    let unknown = real.plan_resume(&["pya"]).unwrap_err().to_string();
    assert!(unknown.contains("did you mean \"pay\""), "{unknown}");
}

#[test]
fn a_read_runs_again_unasked_if_its_inputs_have_changed() {
    let body = |path: &str| {
        format!("steps: [{{id: get, http: {{url: 'https://example.com/{path}'}}}}, {{id: last, work: {{}}}}]")
    };
    assert_eq!(finished(&failed(&body("a")), &body("b"), &[]).started, ["get", "last"]);
}

#[test]
fn renaming_or_moving_a_step_does_not_repeat_it() {
    let real = failed("steps: [{id: pay, work: {cents: 5}}, {id: last, work: {}}]");
    for body in [
        "steps: [{id: charge, work: {cents: 5}}]",
        "steps: [{id: both, parallel: [{steps: [{id: pay, work: {cents: 5}}]}]}]",
    ] {
        assert_eq!(blockers(&real, body, &[]), [(Reason::Moved, "pay".into())]);
    }
    // What the renamed step sends is known only once `new` has run.
    let resumed =
        finished(&real, "steps: [{id: new, work: {}}, {id: charge, work: {cents: '${steps.new.n * 5}'}}]", &[]);
    assert_eq!(resumed.started, ["new"]);
    assert_eq!(resumed.run.verdict().unwrap().kind, Some("WouldRepeat".into()));
}

#[test]
fn a_run_stops_with_nothing_undone_if_a_new_result_changes_what_an_effect_was_given() {
    let body = "steps:
      - {id: book, work: {k: 1}, undo: {work: {}}}
      - {id: quote, http: {url: 'https://example.com'}}
      - {id: pay, work: {cents: '${dyn(steps.quote).n}'}, continue_on_error: true}
      - {id: nap, sleep: 1h}";
    let mut real = failed(body);
    real.send(Event::Terminate(String::new()));
    let mut resumed = real.resume_with(&["quote"]);
    resumed.succeed("quote", &json!({"n": 2}));
    assert_eq!((resumed.started.len(), resumed.run.status()), (1, Status::Failed));
    assert_eq!(resumed.plan_resume(&[]).unwrap().blockers[0].reason, Reason::WouldRunAgain);
    assert_eq!(resumed.resume_with(&["pay"]).flying(), ["pay"]);
}

#[test]
fn an_undo_is_never_lost() {
    let book = "{id: book, work: {k: 1}, undo: {work: {id: '${steps.book.n}'}}}";
    let mut real = failed(&format!("steps: [{book}, {{id: nap, sleep: 1h}}]"));
    real.send(Event::Terminate(String::new()));
    let skipped = book.replace("id: book,", "id: book, if: 1 > 2,");
    for step in ["{id: other, value: 1}", "{id: book, work: {k: 1}}", &skipped] {
        assert_eq!(blockers(&real, &format!("steps: [{step}]"), &[]), [(Reason::UndoIsGone, "book".into())], "{step}");
        assert_eq!(blockers(&real, &format!("steps: [{step}]"), &["book"]), []);
    }
    // The run fails before it comes to `book`, whose `undo` was edited too.
    let body = format!("steps: [{{id: last, work: {{}}}}, {}]", book.replace("book.n", "book.n + 1"));
    let mut resumed = real.edited(&body, CALLEE).resume_with(&[]);
    resumed.answer("last", refused());
    let undo = resumed.run.tasks_in_flight().next().unwrap();
    assert_eq!(
        (undo.address.as_str(), &undo.inputs["id"]),
        ("book@undo", &flowstate_engine::Input::Value(2_i64.into()))
    );
}

const APPROVED: &str = "vars: {cents: 5}
steps:
  - {id: before, work: {k: 1}}
  - {id: ask, wait_for_signal: {name: ok, prompt: 'Pay ${steps.before.n}?'}}
  - {id: pay, work: {k: 2}}
  - {id: amount, value: vars.cents}
  - {id: last, work: {cents: '${steps.amount.value}'}}
outputs: {done: {value: 'true'}}";

fn answered(body: &str, approved: bool) -> Real {
    let mut real = failed(body);
    real.signal("ok", &json!({"approved": approved}), None);
    work(&mut real, true);
    real
}

#[test]
fn an_approval_covers_the_workflow_that_was_approved() {
    let real = answered(APPROVED, true);
    let policy = "signals: {ok: {allow: [{subject: 'flowstate:local#approver'}]}}\nvars:";
    for (old, new, asks_again) in [
        ("value: 'true'", "value: 'false'", false),
        ("  - {id: ask", "  - {id: new, work: {k: 3}}\n  - {id: ask", false),
        ("{id: last,", "{id: last, retry: {attempts: 9},", false),
        ("{k: 2}", "{k: '${1 + 1}'}", false),
        ("  - {id: pay, work: {k: 2}}\n", "", false),
        ("Pay", "Refund", true),
        ("vars:", policy, true),
        ("{cents: 5}", "{cents: 5000}", true),
        ("value: vars.cents", "value: vars.cents * 2", true),
        ("{id: last,", "{id: last, if: 2 > 1,", true),
        ("outputs:", "  - {id: new, log: {message: hi}}\noutputs:", true),
    ] {
        let edited = real.edited(&APPROVED.replacen(old, new, 1), CALLEE);
        assert_eq!(edited.plan_resume(&[]).unwrap().asks_again.len(), usize::from(asks_again), "{new}");
        let mut resumed = edited.resume_with(&[]);
        work(&mut resumed, false);
        assert_eq!(resumed.run.has_open_gate("ok"), asks_again, "{new}");
        assert!(!resumed.started.contains(&"pay".into()));
    }
    assert!(real.resume_with(&["pay"]).run.has_open_gate("ok"));

    // The question differs only once `before` has run again.
    let mut resumed = real.resume_with(&["before"]);
    resumed.succeed("before", &json!({"n": 2}));
    assert!(resumed.run.has_open_gate("ok"));
}

#[test]
fn an_approval_that_was_still_queued_does_not_cover_an_edit() {
    let body =
        "steps: [{id: last, work: {}}, {id: ask, wait_for_signal: {name: ok, prompt: Go?}}, {id: pay, work: {k: 1}}]";
    let mut real = Real::of(body, CALLEE, &json!({}));
    real.signal("ok", &json!({"approved": true}), None);
    work(&mut real, true);
    assert!(finished(&real, &body.replace("k: 1", "k: 2"), &[]).run.has_open_gate("ok"));
}

#[test]
fn a_rejected_gate_can_only_be_asked_again() {
    let real = answered(APPROVED, false);
    let mut asked_again = real.resume().unwrap();
    assert!(asked_again.run.has_open_gate("ok"));
    asked_again.send(Event::Terminate(String::new()));
    for stopped in [&real, &asked_again] {
        for (old, new) in [
            ("wait_for_signal: {name: ok, prompt: 'Pay ${steps.before.n}?'}", "value: 1"),
            ("{id: ask,", "{id: ask, if: 1 > 2,"),
            ("{id: ask,", "{id: ask, continue_on_error: true,"),
            ("{id: ask,", "{id: other,"),
            ("Pay", "Look at"),
        ] {
            assert_eq!(
                blockers(stopped, &APPROVED.replace(old, new), &[]),
                [(Reason::Rejected, "ask".into())],
                "{new}"
            );
        }
        assert!(finished(stopped, &APPROVED.replace("k: 2", "k: 3"), &[]).run.has_open_gate("ok"));
    }
}

#[test]
fn an_answer_is_kept_when_the_outputs_of_its_gate_are_mended() {
    let body = |field: &str| {
        format!(
            "steps: [{{id: ask, wait_for_signal: {{name: ok, outputs: {{it: '${{payload.{field}}}'}}}}}}]\noutputs: {{it: {{value: steps.ask.it}}}}"
        )
    };
    let resumed = finished(&answered(&body("aproved"), true), &body("approved"), &[]);
    assert_eq!(resumed.run.outputs(), Some(&map(&json!({"it": true}))));
}

#[test]
fn neither_starter_can_approve_where_the_policy_excludes_the_starter() {
    let rules = "[{subject: 'flowstate:local#local-user'}, {subject: 'flowstate:local#editor'}, {subject: 'flowstate:local#third'}]";
    for policy in [
        format!("{{allow: {rules}, distinct_from_starter: true}}"),
        "{allow: '${sender.identity.principal != run.identity.principal}'}".into(),
    ] {
        let body = format!(
            "signals: {{ok: {policy}}}\nsteps: [{{id: last, work: {{k: 1}}}}, {{id: ask, wait_for_signal: ok}}]"
        );
        let resumed = finished(&failed(&body), &body.replace("k: 1", "k: 2"), &[]);
        assert_eq!(resumed.run.origin().identity, editor());
        for (subject, is_admitted) in [("local-user", false), ("editor", false), ("third", true)] {
            let sender = flowstate_engine::Sender::local(Identity { subject: subject.into(), ..Identity::local() });
            let verdict = resumed.run.admit(&flowstate_engine::Delivery::new("ok", Default::default(), sender), None);
            assert_eq!(!matches!(verdict, Err(Rejection::Denied { .. })), is_admitted, "{subject} under {policy}");
        }
    }
}

#[test]
fn a_workflow_that_the_run_does_not_fit_is_refused() {
    let real = failed("steps: [{id: last, work: {}}]");
    let edited = real.edited("inputs: {who: {type: string, required: true}}\nsteps: [{id: last, work: {}}]", CALLEE);
    assert!(matches!(edited.plan_resume(&[]), Err(Unresumable::Unfit(why)) if why.contains("who")));
}
