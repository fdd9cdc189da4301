//! Operators, errors, comprehensions and scopes.

use flowstate_cel::{Budget, ExprKind, Program, Scope, Value, parse};

use crate::{eval, eval_in, fails, gives};

#[test]
fn errors_have_the_texts_that_authors_know() {
    for (source, message) in [
        ("1 / 0", "division by zero"),
        ("1u % 0u", "modulus by zero"),
        ("9223372036854775807 + 1", "integer overflow"),
        ("{'a': 1}.b", "no such key: b"),
        ("{'a': 1}[7]", "no such key: 7"),
        ("[1][-1]", "index out of bounds: -1"),
        ("[1].length", "no such key: length; write `size(x)`"),
        ("optional.none().value()", "optional.none() dereference"),
        (
            "1 % 1.5",
            "no such overload: int % double; the number is not whole, so convert it with int() if that is what you mean",
        ),
        ("[1].trim()", "no such overload: list.trim()"),
        ("ghost", "no such attribute(s): ghost"),
    ] {
        assert_eq!(eval(source), Err(message.to_owned()));
    }
}

#[test]
fn a_deciding_operand_absorbs_an_error() {
    gives(&[
        ("1 / 0 == 1 || true", "true"),
        ("nothing() && false", "false"),
        ("[0, 1].exists(n, 1 / n == 1)", "true"),
        ("[0, 2].all(n, 2 / n == 2)", "false"),
        ("cel.bind(unused, 1 / 0, 5)", "5"),
        ("optional.of(1).orValue(1 / 0)", "1"),
    ]);
    fails(&[
        ("[0, 1].all(n, 1 / n == 1)", "division"),
        ("[0, 'a'].map(n, 1 / n)", "division"),
        ("1 || false", "int || bool"),
    ]);
}

#[test]
fn optional_access_passes_through_what_is_missing() {
    gives(&[
        ("{'a': null}.?a.?b.orValue(0)", "0"),
        ("has({'a': null}.a.b)", "false"),
        ("{'a': [5]}.?a[3]", "optional.none()"),
        ("[?[1].first(), ?[].last()]", "[1]"),
    ]);
}

#[test]
fn maps_iterate_in_key_order() {
    gives(&[
        ("{'b': 1, 'c': 2, 'a': 3}.map(k, k)", r#"["a", "b", "c"]"#),
        ("{'b': 1, 'a': 2}.transformMapEntry(k, v, {v: k})", r#"{1: "b", 2: "a"}"#),
        ("{'a': 1, 'a': 2}", r#"{"a": 2}"#),
        ("{1: 'x', 1u: 'x'} == {1: 'x', 2: 'y'}", "false"),
        ("{1: 'x', 2u: 'y'} == {1u: 'x', 2: 'y'}", "true"),
    ]);
    fails(&[("[7, 7].transformMapEntry(i, v, {v: i})", "key 7 already exists"), ("{1.5: 1}", "unsupported key type")]);
}

#[test]
fn nested_macros_keep_their_own_variables() {
    gives(&[
        ("[1, 2].map(x, [10, 20].map(y, x + y))", "[[11, 21], [12, 22]]"),
        ("[[1, 2], [3]].map(x, x.map(x, x * 2) + x)", "[[2, 4, 1, 2], [6, 3]]"),
        ("cel.bind(a, [1].map(x, x), cel.bind(b, a.map(x, x + 1), a + b))", "[1, 2]"),
    ]);
}

#[test]
fn any_accumulator_name_is_honoured() {
    let mut root = parse("[1, 2, 3].map(x, x)").unwrap().root;
    let ExprKind::Comprehension(fold) = &mut root.kind else { panic!("map is a comprehension") };
    fold.accu_var = "so_far".to_owned();
    fold.loop_step = parse("so_far + [so_far]").unwrap().root;
    fold.result = parse("so_far").unwrap().root;
    let value = Program::new(&root).unwrap().eval(&(), &mut Budget::default()).unwrap();
    assert_eq!(value.to_string(), "[[], [[]], [[], [[]]]]");
}

/// Has `steps.a`, and no `steps` as a whole.
struct Lazy;

impl Scope for Lazy {
    fn get(&self, name: &str) -> Option<Value> {
        (name == "list").then_some(Value::Int(9))
    }

    fn select(&self, name: &str, field: &str) -> Option<Option<Value>> {
        (name == "steps").then(|| (field == "a").then_some(Value::Int(1)))
    }
}

#[test]
fn a_scope_can_answer_selections_alone_and_hide_a_type_name() {
    let source = "[steps.a, steps['a'], steps['' + 'a'], steps.?b, has(steps.b), list, map]";
    assert_eq!(eval_in(source, &Lazy).unwrap().to_string(), "[1, 1, 1, optional.none(), false, 9, map]");
    assert_eq!(eval_in("steps.b", &Lazy), Err("no such key: b".to_owned()));
}
