//! `results` that only `last()` reads.

use flowstate_engine::Status;
use serde_json::json;

use crate::harness::{Sim, plain};

/// 100 rounds of 3 MB, which is more than a run may keep.
fn run(step: &str, output: &str) -> Sim {
    let steps = "steps: [{id: big, value: inputs.text}, {id: at, value: n}]";
    let step = step.replace("STEPS", steps);
    let body = format!("inputs: {{text: {{type: string}}}}\nsteps: [{step}]\noutputs: {{it: {{value: '{output}'}}}}");
    Sim::start_with(&body, &[], json!({"text": "x".repeat(3_000_000)}))
}

const LOOP: &str = "{id: a, loop: {as: n, init: 0, update: '${n + 1}', until: n == 99, STEPS}}";
const FOR_EACH: &str = "{id: a, for_each: {as: n, items: lists.range(100), max_parallel: 3, STEPS}}";

#[test]
fn only_the_last_entry_is_kept() {
    for step in [LOOP, FOR_EACH] {
        let run = run(step, "steps.a.results.last().value().at.value").run;
        assert_eq!(plain(run.outputs().unwrap()), json!({"it": 99}), "{step}");
        assert_eq!(plain(&run.transcript())["a"]["results"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn any_other_reading_keeps_every_entry() {
    let readings = [
        "steps.a.results.first().value().at.value",
        "[steps.a.results.last().hasValue(), size(steps.a.results)]",
        "size([steps.a.results].last().value())",
    ];
    for reading in readings {
        let sim = run(LOOP, reading);
        assert_eq!(sim.run.status(), Status::Failed, "{reading}");
        assert!(sim.message().contains("over the limit"), "{reading}");
    }
}
