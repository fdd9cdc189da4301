//! CEL source: parsed, written out, sent over the wire, checked and evaluated.

use std::sync::LazyLock;

use flowstate_api::buffa::Message;
use flowstate_api::{expr, value, wire};
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{
    Ast, Budget, Checker, EvalError, Expr, Library, MAX_VALUE_DEPTH, Map, Program, Span, Type, Value, parse,
};

use crate::drive;

/// A fiftieth of the usual budget, so that fuzzing spends little time on spending it.
const UNITS: u64 = 20_000;
/// Written out, a tree may nest deeper than its source did, and a value may be long. Only small ones are read again.
const MAX_REREAD_DEPTH: usize = 24;
const MAX_REREAD_BYTES: u64 = 4096;

static SCOPE: LazyLock<Map> = LazyLock::new(|| {
    let list = Value::from(vec![Value::Int(2), Value::Int(-1), Value::Int(i64::MAX)]);
    Map::from_iter([("m", drive::data().into()), ("l", list), ("s", "añb 😀".into()), ("n", Value::Int(7))])
});

/// The input is an expression.
pub fn cel(input: &[u8]) {
    let source = String::from_utf8_lossy(input);
    let inside = |Span { start, end }| assert!(source.get(start as usize..end as usize).is_some(), "{start}..{end}");
    let ast = match parse(&source) {
        Ok(ast) => ast,
        Err(error) => return inside(error.span),
    };
    ast.root.walk(&mut |node| inside(node.span));
    ast.root.references().iter().for_each(|reference| inside(reference.span));

    let sent = wire::decode(&expr::to_pb(&ast).encode_to_vec()).expect("a tree decodes");
    assert!(expr::from_pb(&sent).expect("a tree is read").root.same_as(&ast.root), "the wire changed the tree");

    let outcome = evaluate(&ast);
    if depth(&ast.root) <= MAX_REREAD_DEPTH {
        let written = ast.to_string();
        let again = parse(&written).unwrap_or_else(|error| panic!("{written} does not parse: {error}"));
        // `&&` and `||` may be grouped anew, which decides which of two errors is reported.
        if let (Ok(first), Ok(second)) = (&outcome, evaluate(&again)) {
            assert_eq!(format!("{first:?}"), format!("{second:?}"), "{written} means something else");
        }
        assert_eq!(again.to_string(), written);
    }

    _ = Checker::closed(Library::Standard).check(&ast.root).map_err(|error| inside(error.span));
    let checked = Checker::open(Library::Profile).check(&ast.root).map_err(|error| inside(error.span));
    if let Ok(value) = outcome {
        assert!(checked.as_ref().ok().is_none_or(|ty| is_of(&value, ty)), "{value} is no {checked:?}");
        check_value(&value);
    }
}

fn depth(expr: &Expr) -> usize {
    1 + expr.children().map(depth).max().unwrap_or(0)
}

fn evaluate(ast: &Ast) -> Result<Value, EvalError> {
    Program::new(&ast.root)?.eval(&*SCOPE, &mut Budget::new(UNITS))
}

fn is_of(value: &Value, ty: &Type) -> bool {
    match (value, ty) {
        (Value::List(items), Type::List(ty)) => items.iter().take(100).all(|item| is_of(item, ty)),
        (Value::Map(map), Type::Map(keys, values)) => {
            map.iter().take(100).all(|(key, value)| is_of(&key.to_value(), keys) && is_of(value, values))
        }
        (Value::Optional(held), Type::Optional(ty)) => held.as_ref().is_none_or(|held| is_of(held, ty)),
        (_, Type::Dyn) | (Value::Timestamp(_), Type::Timestamp) | (Value::Duration(_), Type::Duration) => true,
        _ => value.type_name() == ty.to_string(),
    }
}

fn check_value(value: &Value) {
    let measure = value.measure();
    assert!(measure.depth <= MAX_VALUE_DEPTH, "it is {} deep", measure.depth);
    if measure.bytes > MAX_REREAD_BYTES {
        return;
    }
    _ = value.to_text();
    if !measure.optionals {
        let read = value::from_cel_pb(&value::to_cel_pb(value)).expect("a value is read");
        assert_eq!((read.to_string(), read.measure()), (value.to_string(), measure), "the wire changed the value");
    }
    if let Some(plain) = json::to_json(value).filter(|_| measure.depth as usize <= MAX_REREAD_DEPTH) {
        json::parse(plain.to_string().as_bytes(), Numbers::AsWritten).expect("its JSON parses");
    }
}
