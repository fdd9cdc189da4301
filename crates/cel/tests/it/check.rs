//! The checker, and the catalog that shares its table.

use flowstate_cel::{Checker, DURATION_UNITS, LIBRARIES, Library, Type, functions, parse};

use crate::eval;

fn check(checker: &Checker, source: &str) -> Result<String, String> {
    checker.check(&parse(source).unwrap().root).map(|ty| ty.to_string()).map_err(|error| error.message)
}

#[test]
fn types_are_inferred() {
    for (source, ty) in [
        ("a.b[0]", "dyn"),
        ("a + 1", "dyn"),
        ("size(a) + 1", "int"),
        ("size(a) * 0.5", "double"),
        ("a < 2.0 && 1 / 0 == 0", "bool"),
        ("[1, 'a']", "list(dyn)"),
        ("1e19 % 1e19", "uint"),
        ("{2.0: 'a'}", "map(dyn, string)"),
        ("{2.0: 'a'}.all(k, k % 2 == 0)", "bool"),
        ("[2.0].groupBy(n, n)", "map(dyn, list(double))"),
        ("{'k': [1]}.?k", "optional(list(int))"),
        ("{'k': {'n': 1}}.?k.n.orValue(0)", "int"),
        ("c ? [] : ['a']", "list(dyn)"),
        ("now - days(1)", "dyn"),
        ("timestamp(0) - timestamp(1)", "duration"),
        ("cel.bind(n, 1.5, math.ceil(n))", "double"),
        ("{'k': 1}.all(k, v, k.startsWith('a') && v > 0)", "bool"),
        ("type(x) == int && type.name == 'a'", "bool"),
        ("'%s has %d'.format([a, b])", "string"),
    ] {
        assert_eq!(check(&Checker::open(Library::Profile), source).as_deref(), Ok(ty), "{source}");
    }
}

#[test]
fn faults_come_with_a_remedy() {
    for (source, message) in [
        ("1 + 'a'", "no such overload: int + string; convert the int with string()"),
        ("1 % 2.5", "no such overload: int % double; `%` takes whole numbers"),
        ("string([1])", "json.encode(x)"),
        ("string(a.?b)", "orValue"),
        ("c ? 1 : 'a'", "both sides one type"),
        ("l.all(x, 1)", "must be a bool"),
        ("'abc'.size(1)", "there is size(string)"),
        ("fail('no')", "unknown function `fail`; write `fail: {error: NAME}`"),
        ("len(x)", "unknown function `len`; write `size(x)`"),
        ("'abc'.length", "write `size(x)`"),
        ("s.startswith('a')", "did you mean `startsWith`?"),
        ("abs(x)", "did you mean `math.abs`?"),
        ("math.flor(x)", "did you mean `math.floor`?"),
        ("l.filter(x > 1)", "as in `[1, 2].filter(n, n > 1)`"),
        ("[1].contains(1)", "x in collection"),
        ("'abc'.map(c, c)", "not string"),
        ("[?1]", "must be an optional"),
        ("'%s %s'.format([1])", "takes 2 values, but the list has 1"),
        ("'%d'.format(['a'])", "`%d` takes int or uint or double, not string"),
        ("'%5d'.format([1])", "without widths"),
    ] {
        let error = check(&Checker::open(Library::Profile), source).expect_err(source);
        assert!(error.contains(message), "{source}: {error}");
    }
}

#[test]
fn a_closed_checker_knows_only_its_names_and_library() {
    let claims = Type::Map(Box::new(Type::String), Box::new(Type::String));
    let checker = Checker::closed(Library::StandardAndStrings)
        .declare("port", Type::Int)
        .declare("identity.subject", Type::String)
        .declare("identity.claims", claims);
    for (source, outcome) in [
        ("identity.subject.lowerAscii() == identity.claims.team", Ok("bool")),
        ("has(identity.claims.team) && type(port) == int", Ok("bool")),
        ("[{'x': 1}].exists(identity, identity.x == port)", Ok("bool")),
        ("identity.subjet", Err("unknown name `identity.subjet`; did you mean `identity.subject`?")),
        ("region", Err("unknown name `region`; there is identity.claims, identity.subject, port")),
        ("port.number", Err("int has no field `number`: only a map has fields")),
        ("math.abs(port)", Err("`math.abs` is not available here")),
    ] {
        assert_eq!(check(&checker, source).as_deref().map_err(String::as_str), outcome, "{source}");
    }
    assert!(check(&Checker::open(Library::Standard), "s.trim()").is_err());
}

#[test]
fn the_catalog_is_sorted_and_its_macro_examples_run() {
    let docs = functions();
    assert!(docs.is_sorted_by_key(|doc| (&doc.library, &doc.name)));
    assert!(LIBRARIES.iter().all(|library| docs.iter().any(|doc| doc.library == *library)));
    assert!(DURATION_UNITS.iter().all(|unit| docs.iter().any(|doc| doc.name == *unit)));
    for doc in docs.iter().filter(|doc| doc.is_macro) {
        check(&Checker::closed(Library::Profile), &doc.example).unwrap();
        eval(&doc.example).unwrap();
    }
}

/// An expression of the type that `text` starts with, and the text after that type.
fn sample(text: &str) -> Option<(&'static str, &str)> {
    let samples = [
        ("list(optional(T))", "[optional.of(1)]"),
        ("list(list(T))", "[[1]]"),
        ("list(string)", "['1']"),
        ("list(dyn)", "[1]"),
        ("list(T)", "[1]"),
        ("map(K, V)", "{1: 1}"),
        ("optional(T)", "optional.of(1)"),
        ("timestamp", "timestamp(1)"),
        ("duration", "hours(1)"),
        ("string", "'1'"),
        ("bytes", "b'1'"),
        ("double", "1.0"),
        ("bool", "true"),
        ("uint", "1u"),
        ("int", "1"),
        ("dyn", "1"),
        ("T", "1"),
    ];
    samples.into_iter().find_map(|(ty, sample)| Some((sample, text.strip_prefix(ty)?)))
}

#[test]
fn every_published_signature_is_checked_and_evaluated() {
    for doc in functions() {
        for signature in &doc.signatures {
            let (call, _) = signature.split_once(" -> ").unwrap();
            let (receiver, mut params) = call.rsplit_once(&format!("{}(", doc.name)).unwrap();
            let receiver = match sample(receiver) {
                Some((sample, ".")) => format!("{sample}."),
                _ => receiver
                    .strip_prefix("list(")
                    .and_then(sample)
                    .map(|(it, _)| format!("[{it}]."))
                    .unwrap_or_default(),
            };
            let mut args = Vec::new();
            while let Some((arg, rest)) = sample(params.trim_start_matches(", ")) {
                args.push(arg);
                params = rest;
            }
            let source = format!("{receiver}{}({})", doc.name, args.join(", ")).replace("format([1])", "format([])");
            assert_eq!(check(&Checker::closed(Library::Profile), &source).err(), None, "{signature}");
            assert!(!eval(&source).is_err_and(|error| error.contains("no such overload")), "{source}");
        }
    }
}
