//! Words the checker's errors, with the CEL spelling of what the author most likely meant.

use super::{Library, Type, overloads};
use crate::error::brief;
use crate::functions::{self, Resolved};
use crate::nearest;
use crate::syntax::operators::{self as op, describe_call};
use crate::syntax::{MACROS, Receiver};

/// More overloads than this are noise in a message.
const MAX_LISTED: usize = 8;

/// How CEL says what other languages say with a function or property of this name.
pub(super) fn cel_spelling(name: &str) -> Option<&'static str> {
    Some(match name {
        "len" | "length" | "count" | "size" => "size(x)",
        "not" => "!x",
        "fail" | "error" | "raise" | "throw" => "fail: {error: NAME}",
        "str" | "toString" => "string(x)",
        "float" | "parseFloat" | "Number" => "double(x)",
        "parseInt" => "int(x)",
        "lower" | "toLowerCase" | "toLower" => "s.lowerAscii()",
        "upper" | "toUpperCase" | "toUpper" => "s.upperAscii()",
        "strip" => "s.trim()",
        "includes" => "x in list",
        "any" | "some" => "list.exists(x, condition)",
        "every" => "list.all(x, condition)",
        "find" => "list.filter(x, condition).first()",
        "keys" => "m.map(k, k)",
        "values" => "m.map(k, m[k])",
        "get" | "default" | "coalesce" => "m.?key.orValue(fallback)",
        "append" | "push" | "concat" => "list + [x]",
        "unique" => "list.distinct()",
        "sorted" => "list.sort()",
        "isEmpty" | "empty" => "size(x) == 0",
        "min" | "math.min" => "math.least(a, b)",
        "max" | "math.max" => "math.greatest(a, b)",
        "toJSON" | "toJson" | "stringify" | "json.stringify" | "json.dumps" => "json.encode(x)",
        "fromJSON" | "fromJson" | "parse" | "json.parse" | "json.decode" | "json.loads" => "json_parse(text)",
        _ => return None,
    })
}

/// `declared` has the functions that are not the library's.
pub(super) fn unknown_function<'a>(name: &str, library: Library, declared: impl Iterator<Item = &'a String>) -> String {
    let macros = MACROS.iter().filter(|it| library.offers(it.library)).map(|it| match it.receiver {
        Receiver::Namespace(namespace) => (format!("{namespace}.{}", it.name), it.example),
        _ => (it.name.to_owned(), it.example),
    });
    let macros: Vec<_> = macros.collect();
    if let Some((_, example)) = macros.iter().find(|(known, _)| known == name) {
        return format!("`{name}` is a macro that takes other arguments: write it as in `{example}`");
    }
    if functions::named(name).next().is_some() {
        return format!("`{}` is not available here", op::written_name(name));
    }
    let callable = functions::all().filter(|it| it.is_callable() && library.offers(it.library)).map(|it| it.name);
    let mut known: Vec<&str> = callable.chain(macros.iter().map(|(known, _)| known.as_str())).collect();
    for name in declared {
        known.push(name);
    }
    let in_namespace = known.iter().copied().find(|known| known.split_once('.').is_some_and(|(_, last)| last == name));
    let advice = match (cel_spelling(name), in_namespace.or_else(|| nearest(name, known.iter().copied()))) {
        (Some(spelling), _) => format!("; write `{spelling}`"),
        (None, Some(near)) => format!("; did you mean `{near}`?"),
        (None, None) => String::new(),
    };
    format!("unknown function `{}`{advice}", brief(name.escape_debug()))
}

pub(super) fn no_overload(call: &Resolved, args: &[Type], library: Library) -> String {
    let types: Vec<_> = args.iter().map(Type::to_string).collect();

    let advice = match (&*call.name, args) {
        (op::CONDITIONAL, [Type::Bool | Type::Dyn, ..]) => "give both sides one type, or wrap one in dyn()".to_owned(),
        (op::CONDITIONAL | op::AND | op::OR | op::NOT, _) => {
            "a condition must be a bool, so compare it to something".to_owned()
        }
        (op::ADD, [Type::String, other] | [other, Type::String]) if other.is_number() || *other == Type::Bool => {
            format!("convert the {other} with string()")
        }
        ("_%_", [a, b]) if a.is_number() && b.is_number() => "`%` takes whole numbers".to_owned(),
        (op::EQUALS | "_!=_", _) => "both sides must have one type".to_owned(),
        ("string", [Type::List(_) | Type::Map(..) | Type::Record(_)]) => {
            "write json.encode(x), or x.join(', ') for strings".to_owned()
        }
        ("string", [Type::Optional(_)]) => "unwrap it with .orValue(fallback)".to_owned(),
        ("contains", [Type::List(_) | Type::Map(..) | Type::Record(_), _]) => "write `x in collection`".to_owned(),
        ("@in", [_, Type::String]) => "write `text.contains(part)`".to_owned(),
        (name, _) => {
            let known: Vec<_> = overloads::of(name, library).map(|overload| overload.describe(name)).collect();
            let more = if known.len() > MAX_LISTED { ", …" } else { "" };
            format!("there is {}{more}", known[..known.len().min(MAX_LISTED)].join(", "))
        }
    };
    format!("no such overload: {}; {advice}", brief(describe_call(&call.name, call.is_method, &types)))
}

pub(super) fn unknown_field(record: &super::Record, field: &str) -> String {
    const MAX_NAMED: usize = 24;
    let names = || record.fields().keys().map(String::as_str);
    let listed = Vec::from_iter(names().take(MAX_NAMED)).join(", ");
    let advice = match (nearest(field, names()), cel_spelling(field)) {
        (Some(near), _) => format!("did you mean `{near}`? It has {listed}"),
        (None, Some(spelling)) if !spelling.starts_with("fail") => format!("write `{spelling}`, or one of {listed}"),
        _ if listed.is_empty() => "it has none".into(),
        _ => format!("it has {listed}"),
    };
    format!("{} has no field `{}`; {advice}", record.name(), brief(field))
}

/// For `==`, `!=` or `in` between types that are never equal.
pub(super) fn never_equal(left: &Type, right: &Type) -> String {
    let advice =
        if *right == Type::Null { "to ask whether something was given, use has()" } else { "convert one side" };
    format!("{left} never equals {right}, so the answer is always the same; {advice}")
}
