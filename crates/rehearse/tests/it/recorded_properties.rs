//! What holds of exporting and resuming any workflow, shown on generated ones. A failure names its seed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use flowstate_cel::Map;
use flowstate_engine::{ErrorKind, Event, Status, TaskError, TaskRequest, Unresumable};
use serde_json::{Value, json};

use crate::recorded_support::{Real, map, refused};

const SEEDS: u64 = 300;

pub(crate) fn generated(seed: u64, with_undo: bool) -> Real {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.remove("undo");
                members.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let file = |text: String| {
        let mut file = serde_json::from_str(&text).unwrap();
        strip(&mut file);
        if with_undo { text } else { file.to_string() }
    };
    let generated = flowstate_testkit::workflow(seed);
    let files = generated.files.into_iter().map(|(name, text)| (name, file(text))).collect();
    Real::new(file(generated.source), files, &json!({}))
}

/// Results differ in their number of outputs, which is what generated workflows compute with.
pub(crate) fn by_chance(_: &TaskRequest, rng: &mut Rng) -> Result<Map, TaskError> {
    match rng.u32(0..12) {
        0 => refused(),
        1 | 2 => Err(TaskError::new(ErrorKind::Upstream, "busy: try \"later\"")),
        3..=5 => Ok(map(&json!({}))),
        6..=8 => Ok(map(&json!({"n": rng.u32(0..3)}))),
        _ => Ok(map(&json!({"n": rng.f64(), "tags": ["${a}", "no", null]}))),
    }
}

#[test]
fn the_exported_test_passes_and_expects_what_the_run_did() {
    let mut endings = BTreeSet::new();
    let mut pinned = 0;
    let mut resumed = 0;
    for seed in 0..SEEDS {
        let mut real = generated(seed, seed % 2 == 0);
        let mut rng = Rng::with_seed(seed);
        loop {
            while !real.run.has_ended() {
                real.drift(&mut rng, true, by_chance);
            }
            let exported = real.export();
            assert_eq!(exported.caveats, [""; 0], "seed {seed}\n{}", exported.text);
            assert_eq!(exported.text.contains("failed: true"), real.run.status() == Status::Failed, "seed {seed}");
            endings.insert(format!("{:?}", real.run.status()));
            pinned += usize::from(exported.text.contains("gate: "));
            real.pass(Duration::from_hours(8));
            let Ok(next) = real.resume() else { break };
            (real, resumed) = (next, resumed + 1);
        }
    }
    assert!(endings.len() == 2 && pinned > 0 && resumed > 10, "{endings:?} {pinned} {resumed}");
}

#[test]
fn a_resumed_run_repeats_nothing_and_ends_as_one_that_never_stopped() {
    let mut resumes = 0;
    for seed in 0..SEEDS {
        let mut real = generated(seed, false);
        let mut rng = Rng::with_seed(seed);
        let mut results = BTreeMap::<String, Result<Map, TaskError>>::new();
        loop {
            while !real.run.has_ended() {
                if rng.u32(0..40) == 0 {
                    real.send(Event::Terminate(String::new()));
                    break;
                }
                real.drift(&mut rng, false, |request, rng| {
                    let result = by_chance(request, rng);
                    let earlier = results.insert(request.address.to_string(), result.clone());
                    assert!(
                        earlier.is_none_or(|earlier| earlier.is_err()),
                        "seed {seed}: {} ran again",
                        request.address
                    );
                    result
                });
            }
            match real.resume() {
                Ok(next) => (real, resumes) = (next, resumes + 1),
                Err(why) => {
                    break assert!(matches!(why, Unresumable::Completed | Unresumable::Unmendable), "seed {seed}");
                }
            }
        }
        let mut straight = generated(seed, false);
        while !straight.run.has_ended() {
            straight.drift(&mut rng, false, |request, _| results[request.address.as_str()].clone());
        }
        let ending = |real: &Real| (real.run.transcript(), real.run.outputs().cloned(), real.run.verdict().cloned());
        assert_eq!(ending(&real), ending(&straight), "seed {seed}");
    }
    assert!(resumes > SEEDS / 2, "{resumes}");
}
