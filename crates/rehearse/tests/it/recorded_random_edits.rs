//! Generated workflows are stopped, edited at random and resumed. A failure names its seed.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use flowstate_engine::{Event, Reason, TaskRequest, Unresumable};
use serde_json::{Value, json};

use crate::recorded_properties::{by_chance, generated};
use crate::recorded_support::Real;

const SEEDS: u64 = 1500;

/// The outside world. It answers by what it is sent, and remembers what has succeeded.
#[derive(Default)]
struct World {
    done: BTreeSet<String>,
    /// What the caller has listed in `rerun`, and has not run again yet.
    listed: BTreeSet<String>,
    repeats: Vec<String>,
}

impl World {
    /// Moves the run to its end, or by chance terminates it before that.
    fn drive(&mut self, real: &mut Real, rng: &mut Rng, may_stop: bool) {
        while !real.run.has_ended() {
            if may_stop && rng.u32(0..10) == 0 {
                return real.send(Event::Terminate(String::new()));
            }
            real.drift(rng, false, |request, _| self.answer(request));
        }
    }

    fn answer(&mut self, request: &TaskRequest) -> Result<flowstate_cel::Map, flowstate_engine::TaskError> {
        let mut hasher = DefaultHasher::new();
        (&request.address, request.attempt, format!("{:?}", request.inputs)).hash(&mut hasher);
        let result = by_chance(request, &mut Rng::with_seed(hasher.finish()));
        let address = request.address.to_string();
        if self.done.contains(&address) && !self.listed.contains(&address) {
            self.repeats.push(address);
        } else if result.is_ok() {
            self.listed.remove(&address);
            self.done.insert(address);
        }
        result
    }
}

/// Applies `change` to the `nth` list of steps in `value`.
fn in_list(value: &mut Value, nth: &mut isize, change: &mut impl FnMut(&mut Vec<Value>)) {
    match value {
        Value::Object(members) => {
            if let Some(Value::Array(steps)) = members.get_mut("steps") {
                *nth -= 1;
                if *nth == -1 {
                    return change(steps);
                }
            }
            members.values_mut().for_each(|member| in_list(member, nth, change));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| in_list(item, nth, change)),
        _ => {}
    }
}

fn edit(text: &str, rng: &mut Rng) -> String {
    let mut file: Value = serde_json::from_str(text).unwrap();
    let id = format!("new{}", rng.u32(..));
    if rng.u32(0..10) == 0 {
        file["vars"]["base"] = rng.i64(0..4).into();
    }
    in_list(&mut file, &mut rng.isize(0..text.matches("\"steps\"").count().cast_signed()), &mut |steps| {
        let Some(at) = rng.choice(0..steps.len()) else { return };
        let step = &mut steps[at];
        match rng.u32(0..8) {
            0 => steps.insert(at, json!({"id": id, "value": "1"})),
            1 => steps.insert(at, json!({"id": id, "work": {"key": rng.u32(0..40)}})),
            2 => drop(steps.remove(at)),
            3 => step["id"] = id.as_str().into(),
            4 => step["if"] = json!(format!("inputs.n != {}", rng.u32(0..4))),
            5 => step["continue_on_error"] = rng.bool().into(),
            _ if step["work"].is_object() => step["work"]["key"] = rng.u32(0..4).into(),
            _ if step["value"].is_string() => step["value"] = rng.u32(0..4).to_string().into(),
            _ => steps.swap(0, at),
        }
    });
    file.to_string()
}

#[test]
fn an_edited_run_ends_as_a_clean_one_and_repeats_only_what_is_listed() {
    let mut seen = BTreeMap::<String, u32>::new();
    for seed in 0..SEEDS {
        let mut real = generated(seed, seed % 3 == 0);
        let mut rng = Rng::with_seed(seed);
        let mut world = World::default();
        world.drive(&mut real, &mut rng, true);
        for is_last in [false, true] {
            let mut files = real.texts();
            for _ in 0..rng.u32(1..4) {
                let file = rng.usize(0..files.len()).saturating_sub(rng.usize(0..3));
                files[file].1 = edit(&files[file].1, &mut rng);
            }
            let Some(edited) = real.with_texts(files) else { continue };
            let Some(resumed) = resume(edited, &mut world, &mut rng, !is_last, &mut seen) else { break };
            real = resumed;
            assert_eq!(world.repeats, [""; 0], "seed {seed}");
            if real.run.status() != flowstate_engine::Status::Terminated {
                let mut clean = real.afresh();
                World::default().drive(&mut clean, &mut rng, false);
                let ending = |real: &Real| {
                    let failure = real.run.verdict().map(|verdict| (verdict.address.clone(), verdict.kind.clone()));
                    (real.run.transcript(), real.run.outputs().cloned(), failure)
                };
                assert_eq!(ending(&real), ending(&clean), "seed {seed}");
                *seen.entry("compared".into()).or_default() += 1;
            }
        }
    }
    let enough =
        [("compared", 300), ("kept", 300), ("WouldRunAgain", 20), ("Moved", 3), ("UndoIsGone", 3), ("held", 1)];
    assert!(enough.iter().all(|(what, least)| seen.get(*what).is_some_and(|count| count >= least)), "{seen:?}");
}

/// Resumes as a caller would who lists each step that a refusal names.
fn resume(
    mut stopped: Real,
    world: &mut World,
    rng: &mut Rng,
    may_stop: bool,
    seen: &mut BTreeMap<String, u32>,
) -> Option<Real> {
    let mut rerun = Vec::<String>::new();
    loop {
        let names = Vec::from_iter(rerun.iter().map(String::as_str));
        let plan = match stopped.plan_resume(&names) {
            Err(Unresumable::Completed | Unresumable::Compensated) => return None,
            other => other.unwrap(),
        };
        if !plan.blockers.is_empty() {
            let listed = rerun.clone();
            for blocker in plan.blockers {
                assert!(
                    blocker.reason != Reason::Rejected && !listed.contains(&blocker.address.to_string()),
                    "{blocker:?}"
                );
                *seen.entry(format!("{:?}", blocker.reason)).or_default() += 1;
                world.listed.insert(blocker.address.to_string());
                rerun.push(blocker.address.to_string());
            }
            rerun.dedup();
            continue;
        }
        *seen.entry("kept".into()).or_default() += plan.kept.len() as u32;
        let mut resumed = stopped.resume_with(&names);
        world.drive(&mut resumed, rng, may_stop);
        if resumed.run.verdict().is_none_or(|verdict| verdict.kind != Some("WouldRepeat".into())) {
            return Some(resumed);
        }
        *seen.entry("held".into()).or_default() += 1;
        (stopped, rerun) = (resumed, Vec::new());
    }
}
