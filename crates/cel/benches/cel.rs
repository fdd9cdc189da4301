//! How long typical expressions take to parse, check and evaluate.

use divan::{Bencher, black_box};
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Budget, Checker, Library, Map, Program, Value};

const SOURCES: [&str; 5] = [
    "steps.a.value + 1",
    "has(steps.a.error) || steps.a.value > 9 ? 'stop' : 'go'",
    "'%s has %d'.format([steps.a.name, steps.a.value])",
    "steps.a.name.matches('^[a-z]+-[0-9]+$')",
    "rows.filter(r, r.n % 2 == 0).map(r, r.n * 2)",
];

fn scope() -> Map {
    let rows: Vec<_> = (0..1_000).map(|n| serde_json::json!({ "n": n })).collect();
    let scope = serde_json::json!({ "steps": { "a": { "value": 7, "name": "batch-12" } }, "rows": rows });
    json::from_json(&scope, Numbers::AsWritten).as_map().cloned().expect("the scope is an object")
}

#[divan::bench(args = SOURCES)]
fn parse(source: &str) -> flowstate_cel::Ast {
    flowstate_cel::parse(black_box(source)).expect("the source parses")
}

#[divan::bench(args = SOURCES)]
fn check(bencher: Bencher, source: &str) {
    let checker = Checker::open(Library::Profile);
    let ast = parse(source);
    bencher.bench(|| checker.check(black_box(&ast.root)).expect("the source checks"));
}

#[divan::bench(args = SOURCES)]
fn eval(bencher: Bencher, source: &str) {
    let program = Program::new(&parse(source).root).expect("the tree lowers");
    let scope = scope();
    let run = || -> Value { program.eval(black_box(&scope), &mut Budget::default()).expect("the program runs") };
    // The first run compiles any pattern.
    run();
    bencher.bench(run);
}

fn main() {
    divan::main();
}
