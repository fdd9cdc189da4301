//! Measures compiling against the number of steps: ten times the steps should cost about ten times
//! as much.

use divan::Bencher;
use divan::counter::ItemsCount;
use flowstate_engine::Catalog;
use flowstate_flowfile::{NoCalls, compile};

fn main() {
    divan::main();
}

/// A file of `steps` steps after the first. `step` writes the body of one, given the reference to
/// its predecessor.
fn flowfile(steps: usize, step: fn(usize, String) -> String) -> String {
    let steps = (1..steps).map(|n| format!("  - id: s{n}\n    {}\n", step(n, format!("steps.s{}", n - 1))));
    format!(
        "edition: v2026.3\nname: bench\ninputs:\n  sku: {{type: string, required: true}}\nsteps:\n  - id: s0\n    value: 1\n{}",
        steps.collect::<String>()
    )
}

fn measure(bencher: Bencher, steps: usize, is_valid: bool, step: fn(usize, String) -> String) {
    let source = flowfile(steps, step);
    let catalog = Catalog::builtin();
    let run = || compile("bench.yaml", source.as_bytes(), &catalog, &NoCalls);
    assert_eq!(run().is_ok(), is_valid);
    bencher.counter(ItemsCount::new(steps)).bench(run);
}

/// Values, requests and logs in turn, with conditions and interpolation. 5,000 of these break the
/// size limit.
#[divan::bench(args = [100, 1000])]
fn mixed(bencher: Bencher, steps: usize) {
    measure(bencher, steps, true, |n, previous| match n % 3 {
        1 => format!(
            "http:\n      url: https://shop.example/${{inputs.sku}}/${{{previous}.value}}\n      parse_json: true"
        ),
        2 => format!("if: {previous}.json.left < 5\n    log:\n      message: ${{inputs.sku}} is running out"),
        _ => format!("value: ${{steps.s{}.json.left * 2}}", n - 2),
    });
}

#[divan::bench(args = [100, 1000, 5000])]
fn values(bencher: Bencher, steps: usize) {
    measure(bencher, steps, true, |_, previous| format!("value: {previous}.value + 1"));
}

/// Every step has a condition that another could nearly negate.
#[divan::bench(args = [100, 1000])]
fn negated_conditions(bencher: Bencher, steps: usize) {
    measure(bencher, steps, true, |n, _| {
        let not = if n % 2 == 0 { "" } else { "!" };
        format!("if: ${{{not}(inputs.sku != 'a{0}' && inputs.sku != 'b{0}')}}\n    value: 1", n / 2)
    });
}

/// Every step has a misspelt reference, for which the steps before it are searched.
#[divan::bench(args = [100, 1000, 5000])]
fn faulty(bencher: Bencher, steps: usize) {
    measure(bencher, steps, false, |_, previous| format!("value: {previous}x.value"));
}
