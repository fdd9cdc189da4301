//! Every limit, at its edge, and input that is built to be slow or deep.

use std::cell::Cell;

use flowstate_engine::Catalog;
use flowstate_flowfile::{Callee, MAX_DIAGNOSTICS, Resolver, compile, outline};

use crate::fixture::{HEADER, compiled, refused};

/// The faults of a file, found on a thread with the stack that the product gives.
fn faults(body: String) -> String {
    let check =
        move || compiled(&(HEADER.to_owned() + &body), &[]).err().map(|found| found.lines("")).unwrap_or_default();
    std::thread::Builder::new().stack_size(flowstate_api::STACK_BYTES).spawn(check).unwrap().join().unwrap()
}

fn repeated(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}

fn wrapped(depth: usize, core: &str, wrap: impl Fn(usize, String) -> String) -> String {
    (0..depth).fold(core.into(), |inner, level| wrap(level, inner))
}

#[test]
fn each_limit_holds_at_its_edge() {
    let step = |kind: String| format!("steps: [{{id: a, {kind}}}]");
    type Body<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(usize, &str, Body); 8] = [
        (64, "over 64 `${...}`", &|n| step(format!("value: '{}'", "${1}".repeat(n)))),
        (63, "more than 64 deep", &|n| {
            step(format!("value: {}", wrapped(n, "'${1}'", |_, inner| format!("[{inner}]"))))
        }),
        (63, "more than 64 deep", &|n| {
            let nest = |level, inner| format!("{{id: s{level}, parallel: [{{steps: [{inner}]}}]}}");
            format!("steps: [{}]", wrapped(n, "{id: a, value: 1}", nest))
        }),
        (32, "nests over 32", &|n| {
            let json = wrapped(n, r#""${secret('env:K')}""#, |_, inner| format!("[{inner}]"));
            step(format!("http: {{url: 'https://a.example', json: {json}}}"))
        }),
        (100, "over 100 cases", &|n| {
            step(format!("switch: {{value: 1, cases: [{}]}}", repeated(n, |n| format!("{{case: {n}, steps: []}}"))))
        }),
        (64, "over 64 plugins", &|n| {
            format!("plugins: {{{}}}\n{}", repeated(n, |n| format!("p{n}: v1.0.0")), step("value: 1".into()))
        }),
        (64, "limit of 64", &|n| {
            format!(
                "inputs: {{a: {{type: enum, values: [{}]}}}}\n{}",
                repeated(n, |n| format!("v{n}")),
                step("value: 1".into())
            )
        }),
        (128, "not a signal name", &|n| step(format!("wait_for_signal: {}", "s".repeat(n)))),
    ];
    for (limit, words, body) in cases {
        assert_eq!(faults(body(limit)), "", "{words}");
        let over = faults(body(limit + 1));
        assert!(over.contains(words), "{words}: {over}");
    }
}

#[test]
fn oversized_input_gets_one_short_fault() {
    let step = |value: String| format!("steps: [{{id: a, value: {value}}}]");
    for (body, words) in [
        (step("(".repeat(20_000)), "syntax error"),
        (step("[".repeat(20_000)), "nesting"),
        (step("x".repeat(1 << 20)), "1 MiB"),
        (step(format!("'{}${{1}}'", "x".repeat(200_000))), "all of it is one expression"),
        (
            format!("steps: [{}]", repeated(3000, |n| format!("{{id: s{n}, value: '[{}]'}}", "1,".repeat(30)))),
            "compiled workflow",
        ),
    ] {
        let found = faults(body);
        assert!(found.contains(words) && found.lines().count() == 1 && found.len() < 500, "{words}: {found}");
    }
}

#[test]
fn the_list_of_faults_is_cut_and_says_so() {
    for step in ["value: steps.none.value", "bogus: 1"] {
        let count = |steps| refused(&format!("steps: [{}]", repeated(steps, |n| format!("{{id: s{n}, {step}}}"))));
        assert_eq!(count(MAX_DIAGNOSTICS).iter().count(), MAX_DIAGNOSTICS);
        let cut = count(2000);
        assert_eq!(cut.iter().count(), MAX_DIAGNOSTICS + 1);
        assert!(cut.iter().last().unwrap().message.contains("only the first 100"));
    }
}

/// The file `N` calls the file `N - 1` from each of `width` steps.
struct Ladder {
    width: usize,
    reads: Cell<usize>,
}

impl Ladder {
    fn source(&self, rung: usize) -> Vec<u8> {
        let step = |n| match rung {
            0 => format!("{{id: s{n}, value: 1}}"),
            _ => format!("{{id: s{n}, call: '{}'}}", rung - 1),
        };
        format!("{HEADER}steps: [{}]", repeated(self.width, step)).into()
    }
}

impl Resolver for Ladder {
    fn resolve(&self, _caller: &str, path: &str) -> Result<Callee, flowstate_api::Refusal> {
        self.reads.set(self.reads.get() + 1);
        Ok(Callee { name: path.into(), source: self.source(path.parse().unwrap()) })
    }
}

#[test]
fn calls_are_read_once_and_measured_before_they_are_expanded() {
    for (width, depth, words) in [
        (1, 8, ""),
        (1, 9, "calls nest more than 8 deep"),
        (500, 8, "over the limit of 100000"),
        (44, 2, "over the limit of 1 MiB"),
    ] {
        let ladder = Ladder { width, reads: Cell::new(0) };
        let source = ladder.source(depth);
        let catalog = Catalog::builtin();
        let found = compile("top", &source, &catalog, &ladder).err().map(|found| found.lines("")).unwrap_or_default();
        assert!(found.contains(words) && found.is_empty() == words.is_empty(), "{found}");
        assert_eq!(ladder.reads.get(), depth);
        assert_eq!(outline("top", &source, &catalog, &ladder).is_ok(), words.is_empty());
    }
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let source = crate::lowering::EVERYTHING;
    let damages = ["", "é", "${", "}", "'", "\"", ": ", " #", "\n", "\r", "- ", "[", "|", "\u{9b}"];
    for (at, damage) in (0..source.len()).step_by(3).zip(damages.iter().cycle()) {
        let damaged = [&source[..at], damage, &source[at + 1..]].concat();
        if let Err(found) = compiled(&damaged, &[]) {
            assert_eq!(found.lines("f").lines().count(), found.iter().count(), "{damaged}");
            assert!(found.render("f", false).starts_with("error"), "{damaged}");
        }
    }
}
