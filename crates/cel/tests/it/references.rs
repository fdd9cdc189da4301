//! The names that an expression takes from its scope.

use flowstate_cel::{Budget, Map, Program, Reference, Value, parse};

fn dotted(references: Vec<Reference>) -> Vec<String> {
    references.into_iter().map(|it| [vec![it.name], it.path].concat().join(".")).collect()
}

#[test]
fn only_free_variables_are_references() {
    for (source, names) in [
        ("steps.a.value + vars.b[i].c", &["steps.a.value", "vars.b", "i"][..]),
        ("has(inputs.x.y) && inputs.?z.hasValue()", &["inputs.x.y", "inputs"]),
        ("x.map(x, x + y) + [x]", &["x", "y", "x"]),
        ("cel.bind(n, n, n + 1)", &["n"]),
        ("o.a.optMap(v, v + w)", &["o.a", "w"]),
        ("l.sortBy(e, e.k)", &["l"]),
        ("math.abs(n) + math.abz(1) + json.size() + regex.pattern", &["n", "json", "regex.pattern"]),
        ("type(t) == google.protobuf.Timestamp || type(t) == int", &["t", "t"]),
    ] {
        assert_eq!(dotted(parse(source).unwrap().root.references()), names, "{source}");
    }
}

#[test]
fn type_names_are_listed_apart() {
    let root = parse("1 + list.first_item + [1].map(map, map)[0]").unwrap().root;
    let type_names = Vec::from_iter(root.free_names().into_iter().filter(|name| name.is_type_name()));
    assert_eq!(type_names.iter().map(|it| (it.span.start, it.span.end)).collect::<Vec<_>>(), [(4, 19)]);
    assert_eq!(dotted(type_names), ["list.first_item"]);
}

#[test]
fn the_longest_dotted_name_wins_unless_a_macro_hides_it() {
    let scope: Map = [("a.b", Value::Null), ("a.b.c", Value::Int(1))].into_iter().collect();
    let mut root = parse("[a.b.c] + [{'b': 2}].map(a, a.b)").unwrap().root;
    root.qualify(&["a.b", "a.b.c"]);
    assert_eq!(Program::new(&root).unwrap().eval(&scope, &mut Budget::default()).unwrap().to_string(), "[1, 2]");
}
