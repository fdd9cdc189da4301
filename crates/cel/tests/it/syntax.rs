//! Parsing, macro expansion, and writing trees back as text.

use flowstate_cel::{Expr, ExprKind, functions, parse};

/// The tree with every node's id, and nothing turned back into macros or operators.
fn outline(expr: &Expr) -> String {
    let head = match &expr.kind {
        ExprKind::Const(value) => value.to_string(),
        ExprKind::Ident(name) => name.clone(),
        ExprKind::Select { field, test_only, .. } => {
            format!("{}{field}", if *test_only { "has." } else { "." })
        }
        ExprKind::Call { target, function, .. } => {
            format!("{}{function}", if target.is_some() { "." } else { "" })
        }
        ExprKind::List { .. } => "list".to_owned(),
        ExprKind::Map { .. } => "map".to_owned(),
        ExprKind::Comprehension(fold) => format!("fold<{} {}>", fold.iter_var, fold.accu_var),
        ExprKind::Unspecified => "macro".to_owned(),
    };
    let children: Vec<_> = expr.children().map(outline).collect();
    format!(
        "{head}#{}{}",
        expr.id,
        if children.is_empty() { String::new() } else { format!("({})", children.join(" ")) }
    )
}

#[test]
fn trees_have_the_shapes_and_ids_of_cel_go() {
    for (source, tree) in [
        ("has(a.b) && a.b", "_&&_#7(has.b#4(a#2) .b#6(a#5))"),
        ("a || b || c || d", "_||_#5(_||_#3(a#1 b#2) _||_#7(c#4 d#6))"),
        ("-1 - -x", "_-_#2(-1#1 -_#3(x#4))"),
        ("a.?b", "_?._#3(a#1 \"b\"#2)"),
        ("math.least(a, b, c)", "math.@min#7(list#6(a#3 b#4 c#5))"),
        (
            "l.all(x, p)",
            "fold<x @result>#11(l#1 true#5 @not_strictly_false#7(@result#6) _&&_#9(@result#8 p#4) @result#10)",
        ),
        (
            "l.filter(x, p)",
            "fold<x @result>#13(l#1 list#5 true#6 _?_:_#11(p#4 _+_#9(@result#7 list#8(x#3)) @result#10) @result#12)",
        ),
        ("cel.bind(x, a, b)", "fold<#unused x>#9(list#6 a#4 false#7 x#8 b#5)"),
        (
            "o.optFlatMap(x, y)",
            "_?_:_#13(.hasValue#5(o#1) fold<#unused x>#11(list#6 .value#8(o#7) false#9 x#10 y#4) optional.none#12)",
        ),
    ] {
        assert_eq!(outline(&parse(source).unwrap().root), tree);
    }
}

#[test]
fn source_info_counts_code_points_and_keeps_macro_calls() {
    let ast = parse("'é' +\nx").unwrap();
    assert_eq!(ast.positions, [(1, 0), (2, 4), (3, 6)]);
    assert_eq!(ast.line_offsets, [6, 8]);

    let calls = parse("l.map(x, has(x.a))").unwrap().macro_calls;
    let calls: Vec<_> = calls.iter().map(|(id, call)| (*id, outline(call))).collect();
    assert_eq!(calls, [(7, "has#0(.a#6(x#5))".to_owned()), (14, ".map#0(l#1 x#3 macro#7)".to_owned())]);
}

#[test]
fn canonical_text_is_written_back_unchanged() {
    for source in [
        "(a + b) * c - d / (e % f) - (g - h)",
        "(a ? b : c) ? (d ? e : f) : g ? h : i",
        "(a || b) && c && !(d in e) || !(!f)",
        "-(-x) + -(1) + (-2).f() - -3.5 + -(4.size())",
        r#"[?a, 1u, 2.0, 1e21, null, b"\x00\"", "é\n\u0007"]"#,
        r#"{?"k": a.?b[?0], 2: .c.`d-e`.`in`["f"]}"#,
        "has((a + b).c) && math.abs(x) > math.greatest(1, y)",
        "l.map(x, x > 1, x * 2).filter(y, y != 4).sortBy(z, -z)",
        "l.all(x, x.exists(k, v, v.exists_one(y, y)))",
        "m.transformMap(k, v, v > 0, k).transformMapEntry(k, v, {v: k}).transformList(k, v, k)",
        "cel.bind(n, o.optMap(x, x + 1).optFlatMap(y, y.?z), n.orValue(0))",
    ] {
        assert_eq!(parse(source).unwrap().to_string(), source);
    }
}

#[test]
fn any_text_survives_a_round_trip() {
    let examples = functions().into_iter().filter(|doc| doc.is_macro).map(|doc| doc.example);
    let others = ["((a))+ // note\r\n'''x\r\ny'''", r"r'\d' + '\x41\101\U0001F600'", "!!a || --b", "[1,2,]", "0xFFu"];
    for source in examples.chain(others.map(String::from)) {
        let ast = parse(&source).unwrap();
        assert!(parse(&ast.to_string()).unwrap().root.same_as(&ast.root), "{source} became {ast}");
    }
    assert!(!parse("a.b").unwrap().root.same_as(&parse("has(a.b)").unwrap().root));
}

#[test]
fn errors_point_at_the_token_and_give_the_cel_spelling() {
    for (source, culprit, advice) in [
        ("a and b", "and", "write `&&`"),
        ("(a or b)", "or", "write `||`"),
        ("not ready", "not", "write `!x`"),
        ("x not in l", "not", "`!(x in list)`"),
        ("a = 1", "=", "write `==`"),
        ("a === 1", "===", "write `==`"),
        ("a?.b", "?.", "write `a.?b`"),
        ("a ?? b", "??", "orValue"),
        ("a if c else b", "if", "condition ? a : b"),
        ("l.map(x => x)", "=>", "list.map(x, x + 1)"),
        ("l[1:2]", ":", "slice(i, j)"),
        ("now + 5m", "m", "duration('90s')"),
        ("1 + ${x}", "$", "without `${…}`"),
        ("\u{201c}a\u{201d}", "\u{201c}", "straight quotes"),
        ("a \u{1b} b", "\u{1b}", "`\\u{1b}`"),
        ("f(a b)", "b", "expected `,` or `)`"),
        ("a +", "+", "ends early: expected a value"),
        ("a ? b ? 1 : 2 : 3", "?", "needs parentheses"),
        ("x + 'open", "'open", "closing '"),
        (r"'\d'", r"\d", "raw string"),
        (r"'\ud800'", r"\u", "invalid escape"),
        ("9223372036854775808", "9223372036854775808", "out of range"),
        ("1e999", "1e999", "too large"),
        ("has(m['k'])", "m['k']", "`key in map`"),
        ("l.map(x.y, 1)", "x.y", "plain name"),
        ("m.all(k, k, true)", "k", "two different variables"),
        ("math.least('a')", "'a'", "takes numbers"),
        ("loop.index", "loop", "reserved word"),
        (" ", "", "empty"),
    ] {
        let error = parse(source).expect_err(source);
        assert_eq!(&source[error.span.start as usize..error.span.end as usize], culprit, "{source}: {error}");
        assert!(error.message.contains(advice), "{source}: {error}");
    }
}

#[test]
fn every_part_of_an_expression_parses_or_fails_with_a_span_inside_it() {
    let whole = r#"{?'é\u00e9\é': -0x1Fu, br'\': .5e-3}[?a.`b c`].map(x, !x ? -1 : """q""") // ü"#;
    let cuts: Vec<_> = (0..=whole.len()).filter(|at| whole.is_char_boundary(*at)).collect();
    for source in cuts.iter().flat_map(|from| cuts.iter().filter_map(|to| whole.get(*from..*to))) {
        let span = parse(source).map_or_else(|error| error.span, |ast| ast.root.span);
        assert!(source.get(span.start as usize..span.end as usize).is_some(), "{source}");
    }
}
