//! Generates valid Flowfiles from a seed, for property tests. Internal to Flowstate, with no stable API.
//!
//! They use every kind of step. Their only task is [`TASK`], which takes `key` and may give anything. Their
//! only signal is [`SIGNAL`], and every wait for it has a timeout, so each run ends without help.

#[cfg(feature = "issuer")]
pub mod issuer;
pub mod temporal;

use fastrand::Rng;
use serde_json::{Value, json};

/// The task that generated workflows call, both in steps and in `undo`.
pub const TASK: &str = "work";
/// The signal that they wait for.
pub const SIGNAL: &str = "go";

/// A workflow and its callees.
#[derive(Clone, Debug)]
pub struct Generated {
    /// The Flowfile.
    pub source: String,
    /// The path and text of each callee.
    pub files: Vec<(String, String)>,
}

/// The workflow for `seed`.
pub fn workflow(seed: u64) -> Generated {
    let mut generator = Generator { rng: Rng::with_seed(seed), steps: 0, files: Vec::new() };
    let source = generator.file("generated", Context { depth: 3, ..Context::default() });
    Generated { source, files: generator.files }
}

struct Generator {
    rng: Rng,
    steps: u32,
    files: Vec<(String, String)>,
}

/// What a step may be and read, given where it stands.
#[derive(Clone, Default)]
struct Context {
    /// How many more levels of steps may nest.
    depth: u32,

    in_fan: bool,
    visible: Vec<String>,
    /// Bare names that hold an int.
    numbers: Vec<String>,
}

impl Generator {
    fn file(&mut self, name: &str, mut context: Context) -> String {
        let steps = self.list(&mut context, 6);
        let file = json!({
                    "edition": "v2026.4",
                    "name": name,
                    "types": {
        "Count": {"type": "int", "must": "this >= 0"},
        "Range": {"fields": {"most": {"type": "Count", "default": 3}}},
        },
        "functions": {"capped": {"params": {"n": "int", "range": "Range"}, "returns": "int", "body": "${math.least(n, range.most)}"}},
        "inputs": {"n": {"type": "Count", "default": self.rng.i64(0..4)}, "range": {"type": "Range", "default": {}}},
                    "vars": {"base": self.rng.i64(0..4)},
                    "errors": {"Refused": {}},
                    "steps": steps,
                    "outputs": {"out": {"type": "int", "value": self.number(&context)}, "all": {"value": "size(steps)"}},
                });
        // JSON is YAML.
        format!("{file:#}\n")
    }

    fn list(&mut self, context: &mut Context, most: usize) -> Vec<Value> {
        (0..self.rng.usize(1..=most)).map(|_| self.step(context)).collect()
    }

    fn step(&mut self, context: &mut Context) -> Value {
        self.steps += 1;
        let id = format!("s{}", self.steps);
        let mut step = json!({"id": id});
        let mut inside = Context { depth: context.depth.saturating_sub(1), ..context.clone() };
        if self.one_in(5) {
            step["if"] = json!(format!("{} % 3 != 0", self.number(context)));
        }
        if self.one_in(4) {
            let kinds = json!(["Refused", "Upstream", "Expression"]);
            step["continue_on_error"] = if self.steps.is_multiple_of(3) { kinds } else { json!(true) };
        }
        if self.one_in(6) {
            step["vars"] = json!({format!("v_{id}"): self.fenced(context)});
            inside.numbers.push(format!("v_{id}"));
        }
        let (kind, work) = match self.rng.u32(0..if context.depth == 0 { 9 } else { 15 }) {
            1 if self.steps.is_multiple_of(7) => {
                ("fail", json!({"error": "Refused", "message": format!("at {}", self.fenced(&inside))}))
            }
            0 | 1 => ("value", json!(self.number(&inside))),
            2 if self.one_in(3) => ("value", json!(format!("12 / ({} % 2)", self.number(&inside)))),
            2..=6 => (TASK, self.task(&mut step, &inside)),
            7 => ("sleep", json!(format!("{}m", self.rng.u32(1..90)))),
            8 if self.steps.is_multiple_of(2) => {
                // A vote that nobody takes part in would fail again after every resume.
                step["continue_on_error"] = json!(true);
                ("wait_for_signals", self.batch())
            }
            8 => ("wait_for_signal", json!({"name": SIGNAL, "timeout": format!("{}m", self.rng.u32(1..90))})),
            9 => ("switch", self.switch(&inside, context)),
            10 => ("parallel", self.parallel(inside, context)),
            11 => ("loop", self.looping(&id, inside)),
            12 | 13 => ("for_each", self.for_each(&id, inside)),
            _ => ("call", self.call(&mut step, &inside)),
        };
        step[kind] = work;
        if kind != "parallel" {
            context.visible.push(id);
        }
        step
    }

    fn task(&mut self, step: &mut Value, context: &Context) -> Value {
        if self.one_in(2) {
            step["retry"] = json!({"attempts": self.rng.u32(1..4), "interval": "5s"});
            if self.steps.is_multiple_of(4) {
                step["retry"]["only"] = json!(["Upstream"]);
                step["total_timeout"] = json!("30d");
            }
        }
        if self.one_in(2) {
            step["undo"] = json!({TASK: {"key": self.fenced(context)}});
        }
        if !context.in_fan && self.one_in(3) {
            step["async"] = json!(true);
        }
        json!({"key": self.fenced(context)})
    }

    /// A batch, or a vote that each signal with `approved: true` counts in.
    fn batch(&mut self) -> Value {
        let mut batch =
            json!({"name": SIGNAL, "timeout": format!("{}m", self.rng.u32(1..90)), "max_batch": self.rng.u32(2..4)});
        if self.one_in(2) {
            batch["quorum"] =
                json!({"approve": 2, "distinct": false, "veto": "${int(payload.?n.orValue(1)) % 5 == 4}"});
        }
        batch
    }

    fn switch(&mut self, inside: &Context, after: &mut Context) -> Value {
        let value = format!("{} % 3", self.number(inside));
        let first = self.merged_list(inside, after);
        let second = self.merged_list(inside, after);
        if self.one_in(2) {
            json!({"value": value, "cases": [{"case": 0, "steps": first}], "default": {"steps": second}})
        } else {
            json!({"value": value, "cases": [{"case": 0, "steps": first}, {"case": [1, 7], "steps": second}]})
        }
    }

    fn parallel(&mut self, inside: Context, after: &mut Context) -> Value {
        let inside = Context { in_fan: true, ..inside };
        (0..self.rng.usize(1..4)).map(|_| json!({"steps": self.merged_list(&inside, after)})).collect()
    }

    /// A list whose steps are visible `after` its block.
    fn merged_list(&mut self, inside: &Context, after: &mut Context) -> Vec<Value> {
        let mut own = inside.clone();
        let steps = self.list(&mut own, 3);
        after.visible.extend(own.visible.drain(inside.visible.len()..));
        steps
    }

    fn for_each(&mut self, id: &str, inside: Context) -> Value {
        let items: Vec<_> = (0..self.rng.usize(0..4)).map(|_| self.fenced(&inside)).collect();
        let mut inside = Context { in_fan: true, ..inside };
        let name = format!("i_{id}");
        inside.numbers.push(name.clone());
        json!({"items": items, "as": name, "max_parallel": self.rng.u32(0..4), "steps": self.list(&mut inside, 3)})
    }

    fn looping(&mut self, id: &str, mut inside: Context) -> Value {
        let name = format!("r_{id}");

        inside.numbers.push(name.clone());
        json!({
            "as": name,
            "init": 0,
            "update": format!("${{{name} + 1}}"),
            "until": format!("{name} >= {}", self.rng.u32(0..4)),
            "max_iterations": 3,
            "steps": self.list(&mut inside, 3),
        })
    }

    fn call(&mut self, step: &mut Value, inside: &Context) -> Value {
        step["with"] = json!({"n": self.fenced(inside)});
        let name = format!("callee{}", self.steps);
        let source = self.file(&name, Context { visible: Vec::new(), numbers: Vec::new(), ..inside.clone() });
        self.files.push((format!("{name}.yaml"), source));
        json!(format!("{name}.yaml"))
    }

    /// CEL that gives an int, and never fails.
    fn number(&mut self, context: &Context) -> String {
        match (self.rng.u32(0..6), self.rng.choice(&context.visible), self.rng.choice(&context.numbers)) {
            (0 | 1, Some(id), _) => format!("(has(steps.{id}) ? size(steps.{id}) : 5)"),
            (2 | 3, _, Some(name)) => name.clone(),
            (4, ..) if self.steps.is_multiple_of(2) => "capped(inputs.n + vars.base, inputs.range)".into(),
            (4, ..) => "(inputs.n + vars.base)".into(),
            _ => format!("dyn({})", self.rng.u32(0..6)),
        }
    }

    fn fenced(&mut self, context: &Context) -> String {
        format!("${{{}}}", self.number(context))
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(0..odds) == 0
    }
}
