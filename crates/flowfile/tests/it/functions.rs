//! Functions and modules that are refused. Those that run are in the tests of `flow`.

use crate::fixture::{HEADER, compiled, with_codes};

const MONEY: &str = "functions: {gross: {params: {net: int}, returns: int, body: '${net * 2}'}}";

fn faults(keys: &str, expression: &str, module: &str) -> String {
    let source = format!("{HEADER}{keys}\nsteps: [{{id: a, value: \"${{{expression}}}\"}}]");
    let found = compiled(&source, &[("flows/money.yaml", format!("{HEADER}{module}"))]);
    found.err().map(|found| with_codes(&found)).unwrap_or_default()
}

#[test]
fn a_function_is_held_to_its_signature() {
    let function =
        |body: &str| format!("functions: {{f: {{params: {{n: int}}, returns: int, body: \"${{{body}}}\"}}}}");
    assert_eq!(faults(&function("n + 1"), "f(f(1))", ""), "");
    for (body, call, words) in [
        ("n", "f()", "1 argument"),
        ("n", "f('x')", "int"),
        ("n", "f(1) + 'x'", "type-mismatch"),
        ("'x'", "f(1)", "int"),
        ("f(n)", "f(1)", "itself"),
        ("inputs.n", "f(1)", "inputs"),
    ] {
        let found = faults(&function(body), call, "");
        assert!(found.contains(words), "{body}, {call}: {found}");
    }
}

#[test]
fn functions_that_multiply_are_refused_and_do_not_hang() {
    let level = |n: u32| format!("  f{n}: {{returns: int, body: '${{f{0}() + f{0}()}}'}}\n", n + 1);
    let keys = format!("functions:\n{}  f60: {{returns: int, body: '${{1}}'}}", String::from_iter((0..60).map(level)));
    let found = faults(&keys, "f0()", "");
    assert!(found.contains("100000") || found.contains("100,000"), "{found}");
}

#[test]
fn a_module_is_reached_only_by_its_alias_and_must_be_sound() {
    let using = "use: {money: {path: money.yaml}}";
    let pinned = format!("use: {{money: {{path: money.yaml, digest: 'sha256:{}'}}}}", "0".repeat(64));
    assert_eq!(faults(using, "money.gross(1)", MONEY), "");
    for (keys, call, module, words) in [
        (using, "gross(1)", MONEY, "gross"),
        (using, "money.net(1)", MONEY, "unresolved-reference"),
        (using, "1", "steps: [{id: a, value: 1}]", "module-refused"),
        (using, "1", "functions: {gross: {returns: int}}", "module-refused"),
        (using, "1", &format!("{MONEY}\nuse: {{again: {{path: money.yaml}}}}"), "module-refused"),
        (&pinned, "1", MONEY, "module-pin-mismatch"),
        ("use: {math: {path: money.yaml}}", "1", MONEY, "math"),
        ("use: {money: {path: ../../money.yaml}}", "1", MONEY, "module-refused"),
    ] {
        let found = faults(keys, call, module);
        assert!(found.contains(words), "{keys}, {call}, {module}: {found}");
    }
}
