//! What a test case costs once its workflow is compiled, and what loading and compiling add.

use divan::Bencher;
use flowstate_engine::Catalog;
use flowstate_flowfile::Files;
use flowstate_rehearse::testing::{SUBMITTED, Stories, Submitted, Suite, TestOptions};

/// Ten steps, of which one sleeps for a day.
const WORKFLOW: &str = "
edition: v2026.3
name: trial
inputs:
  account: {type: string}
steps:
  - {id: open, http: {url: 'https://shop.example.com/trials/${inputs.account}', parse_json: true}}
  - {id: seats, value: '${int(steps.open.json.seats)}'}
  - {id: welcome, log: {message: 'welcome, ${inputs.account}'}}
  - {id: day, sleep: 24h}
  - {id: usage, http: {url: 'https://shop.example.com/usage/${inputs.account}', parse_json: true}}
  - {id: spare, value: '${steps.seats.value - int(steps.usage.json.used)}'}
  - {id: nudge, if: '${steps.spare.value > 0}', log: {message: '${steps.spare.value} seats are free'}}
  - {id: offer, http: {url: 'https://shop.example.com/offers', method: POST, json: {spare: '${steps.spare.value}'}}}
  - {id: accepted, value: '${steps.offer.status_code == 201}'}
  - {id: done, log: {message: done}}
outputs:
  accepted: {value: '${steps.accepted.value}'}
";

const TESTS: &str = "
tests:
  - name: offers the spare seats
    inputs: {account: a1}
    stubs:
      - {task: log}
      - {step: open, response: {body: {seats: 5}}}
      - {step: usage, returns: {json: {used: 3}}}
      - {step: offer, where: inputs.json.spare == 2, returns: {status_code: 201}}
    expect: {ran: [day, nudge, done], outputs: {accepted: true}}
";

fn main() {
    divan::main();
}

fn load() -> Suite {
    let source = Submitted::new(WORKFLOW, Files::default());
    Suite::load(SUBMITTED, TESTS.as_bytes(), source, &Catalog::builtin()).expect("the test file is sound")
}

/// As `flow test` runs it: with a verdict, coverage, and a trace kept in case it fails.
fn run(suite: &Suite) {
    let results = suite.run(&TestOptions { stories: Stories::OfFailures, ..TestOptions::default() }, drop);
    assert!(results.report.cases[0].passed, "{results:?}");
}

#[divan::bench]
fn ten_steps_with_a_day_of_sleep(bencher: Bencher) {
    let suite = load();
    run(&suite);
    bencher.bench(|| run(&suite));
}

#[divan::bench]
fn the_same_from_text() {
    run(&load());
}
