//! Any expression ends, in bounded memory and stack; reasonable ones are not cut short.

use flowstate_cel::{Budget, Checker, Expr, ExprKind, Library, MAX_TREE_DEPTH, Program, parse};

use crate::{eval, fails, gives};

const OVER_BUDGET: &str = "operation cancelled: actual cost limit exceeded";

/// Runs on a stack of the size that Flowstate's threads have.
fn on_product_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(16 << 20).spawn(test).unwrap().join().unwrap();
}

/// `body`, with `v` bound to `seed` put through `double` so many times.
fn doubled(seed: &str, double: &str, times: usize, body: &str) -> String {
    format!("cel.bind(v, {seed}, {}{body}{})", format!("cel.bind(v, {double}, ").repeat(times), ")".repeat(times))
}

/// Runs with a tenth of the usual budget, to reach its end sooner.
#[track_caller]
fn runs_out(source: &str) {
    let outcome = Program::new(&parse(source).unwrap().root).unwrap().eval(&(), &mut Budget::new(100_000));
    assert_eq!(outcome.map(drop).map_err(|error| error.to_string()), Err(OVER_BUDGET.to_owned()), "{source:.300}");
}

#[test]
fn costs_follow_the_published_model() {
    for (source, units) in [
        ("1", 0),
        ("1 + 2", 1),
        ("[1, 2][0]", 11),
        ("{'a': 1}.a", 31),
        ("'0123456789' + '0123456789x'", 3),
        ("lists.range(100)", 101),
        ("[1, 2, 3].map(x, x)", 10 + 10 + 3 * 13 + 1),
        ("'a'.matches('a')", 66),
    ] {
        let program = Program::new(&parse(source).unwrap().root).unwrap();
        for _ in 0..2 {
            let mut budget = Budget::default();
            program.eval(&(), &mut budget).unwrap();
            assert_eq!(budget.spent(), units, "{source}");
        }
    }
}

#[test]
fn growth_is_stopped_before_it_is_allocated() {
    let long = |body| doubled("'aaaaaaaa'", "v + v", 14, body);
    for source in [
        "lists.range(9223372036854775807)".to_owned(),
        doubled("'ab'", "v + v", 60, "size(v)"),
        doubled("[1]", "v + v", 60, "size(v)"),
        long("v.replace('a', v)"),
        long("v.split('')"),
        long("lists.range(9000).map(i, '').join(v)"),
        long("regex.replace(v, '', v)"),
        format!("lists.range(5000).map(i, [i{}])", ", 0".repeat(20_000)),
    ] {
        runs_out(&source);
    }
}

#[test]
fn work_on_values_that_double_by_sharing_is_stopped() {
    for body in [
        "v == v",
        "v in [v]",
        "[v, v].distinct()",
        "sets.contains([v], [v])",
        "v.flatten(100)",
        "'%s'.format([v])",
        "json.encode(v)",
    ] {
        runs_out(&doubled("[]", "[v, v]", 70, body));
    }
    fails(&[(&doubled("1", "{'a': v, 'b': v}", 70, "v"), "the result is too large")]);
    assert!(Checker::open(Library::Profile).check(&parse(&doubled("1", "{v: v}", 100, "v")).unwrap().root).is_ok());
}

#[test]
fn repeated_work_that_allocates_nothing_is_stopped() {
    for test in ["!v.contains('b')", "size(v) > 0", "v == v", "v <= v", "[v, v].sort() != []", "!v.matches('[ab]c')"] {
        runs_out(&doubled("'aaaaaaaa'", "v + v", 14, &format!("lists.range(2000).all(i, {test})")));
    }
    runs_out("cel.bind(l, lists.range(9000), l.all(i, i in l))");
    runs_out(&format!("lists.range(9000).all(i, true{})", " && true".repeat(5_000)));
    runs_out("lists.range(9000).all(i, !'a'.matches('b' + string(i)))");
    runs_out("'a'.matches('((a{1000}){1000}){1000}')");
    runs_out(&doubled("'AAAAAAAA'", "v + v", 12, "regex.extractAll(v, '.*[^A-Z]|[A-Z]')"));
}

#[test]
fn nothing_absorbs_the_end_of_the_budget() {
    for source in ["OVER || true", "OVER && false", "[1, 2].exists(n, n == 2 || OVER)", "cel.bind(x, OVER, 1)"] {
        runs_out(&source.replace("OVER", "lists.range(9999999) == []"));
    }
}

#[test]
fn large_but_reasonable_expressions_fit_the_budget() {
    gives(&[
        ("size(lists.range(60000).map(n, n * 2))", "60000"),
        ("size(lists.range(40000).transformMap(i, n, n))", "40000"),
        ("size(lists.range(30000).map(n, n % 20000).distinct().sort())", "20000"),
        ("cel.bind(l, lists.range(3000), l.all(n, n in l))", "true"),
        (r"lists.range(10000).all(n, ('id-' + string(n)).matches(r'^[a-z]+-\d{1,8}$'))", "true"),
        (&doubled("'some words '", "v + v", 14, r"size(regex.extractAll(v, r'\w+'))"), "32768"),
    ]);
}

#[test]
fn text_that_is_too_deep_or_too_large_is_refused() {
    on_product_stack(|| {
        let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(20_000), close.repeat(20_000));
        for source in [
            nested("(", ")"),
            nested("[", "]"),
            nested("f(", ")"),
            nested("{1:", "}"),
            nested("a?b:", ""),
            nested("1+", ""),
            nested("", ".a"),
            nested("", "[0]"),
            nested("", ".f()"),
        ] {
            fails(&[(&source, "levels deep")]);
        }
        fails(&[
            (&format!("'{}'", "é".repeat(99_999)), "longer than 100000"),
            (&format!("[{}]", "o.optMap(x,x).optMap(x,x).optMap(x,x),".repeat(2_600)), "macros expanded"),
            (&doubled("1", "[[v]]", 70, "v"), "at most 128 levels"),
        ]);
    });
}

#[test]
fn the_deepest_and_longest_expressions_work_throughout() {
    on_product_stack(|| {
        for source in [
            format!("{}1{}", "(".repeat(249), ")".repeat(249)),
            format!("{}1{}", "int(".repeat(249), ")".repeat(249)),
            format!("{}true{}", "[1].all(x, ".repeat(120), ")".repeat(120)),
            format!("1{}", " + 1".repeat(MAX_TREE_DEPTH - 1)),
            format!("'-'{}", " + string(1) + '-'".repeat(64)),
            format!("true{}", " && true".repeat(12_000)),
            format!("{}true", "!".repeat(90_000)),
        ] {
            let ast = parse(&source).unwrap();
            Checker::open(Library::Profile).check(&ast.root).unwrap();
            assert_eq!(ast.root.references(), []);
            assert_eq!(eval(&ast.to_string()).unwrap(), eval(&source).unwrap());
        }
    });
}

#[test]
fn a_tree_from_elsewhere_is_held_to_the_same_depth() {
    let wrap = |inner: Expr, _| Expr {
        id: 0,
        span: inner.span,
        kind: ExprKind::Select { operand: Box::new(inner), field: "a".to_owned(), test_only: false },
    };
    let tree = (0..MAX_TREE_DEPTH).fold(parse("x").unwrap().root, wrap);
    assert!(Program::new(&tree).unwrap_err().to_string().contains("levels deep"));
    assert!(Checker::open(Library::Profile).check(&tree).unwrap_err().message.contains("levels deep"));
}

#[test]
fn a_chain_of_optional_macros_grows_by_its_length() {
    for (start, expected) in [("optional.of(0)", 40), ("optional.none()", -1)] {
        let links = ".optMap(x, x + 1).optFlatMap(y, optional.of(y + 1))".repeat(20);
        let root = flowstate_cel::parse(&format!("{start}{links}.orValue(-1)")).unwrap().root;
        let mut parts = 0;
        root.walk(&mut |_| parts += 1);
        assert!(parts < 1_000, "{parts}");
        let value = flowstate_cel::Program::new(&root).unwrap().eval(&(), &mut flowstate_cel::Budget::default());
        assert_eq!(value.unwrap(), flowstate_cel::Value::Int(expected));
    }
}
