//! Binds the values given for a run to the inputs that its workflow declares.

mod declaration;
mod fitting;
mod must;
mod reading;
mod records;
mod value_type;

use std::collections::BTreeSet;

use flowstate_api::Refusal;
use flowstate_api::{nearest, quoted};
use flowstate_cel::{Expr, Key, Map, Value};

pub use self::declaration::Declaration;
pub use self::must::{Must, MustCost};
pub use self::reading::{from_json, from_text};
pub use self::records::Records;

/// The most list elements, at all depths together, in an input, a task's result or an output with `must`.
pub const MAX_ELEMENTS: u64 = 4_000_000;

/// How deep the same values may nest.
pub const MAX_DEPTH: u32 = 32;

/// The most characters of a value that a message repeats.
const MAX_SHOWN_CHARS: usize = 200;

/// Comes before the value that a refusal shows.
pub(crate) const GOT: &str = "; got ";

/// The inputs of a run: what was given, and the defaults of what was not. An optional input without either is absent.
///
/// A value is converted where that loses nothing: `12.0` and `"12"` suit an int, and null leaves an optional input out.
///
/// Undeclared names are checked first, then each declaration in order, and the first fault refuses the run. A refusal
/// never shows the value of a sensitive input.
pub fn bind(workflow_name: &str, declarations: &[Declaration], given: &Map, cost: &MustCost) -> Result<Map, Refusal> {
    let names = BTreeSet::from_iter(declarations.iter().map(Declaration::name));
    let is_declared = |key: &Key| key.as_str().is_some_and(|name| names.contains(name));
    if let Some((key, _)) = given.iter().find(|(key, _)| !is_declared(key)) {
        return Err(undeclared(workflow_name, declarations, key));
    }
    let mut bound = Vec::with_capacity(declarations.len());
    for input in declarations {
        if let Some(value) = input.bind("input", given.field(input.name()), cost)? {
            bound.push((input.name(), value));
        }
    }
    Ok(bound.into_iter().collect())
}

/// The inputs that `expr` reads, or none if it uses `inputs` other than to name one.
pub fn named_in(expr: &Expr) -> Option<Vec<String>> {
    let mut named = Vec::new();
    let mut unnamed = 0_usize;
    for reference in expr.references().into_iter().filter(|reference| reference.name == "inputs") {
        unnamed += usize::from(reference.path.is_empty());
        named.extend(reference.path.into_iter().next());
    }
    expr.walk(&mut |part| {
        let selected = ["_[_]", "_[?_]", "_?._"].into_iter().find_map(|operator| part.as_call(operator));
        if let (Some([root, key]), _) | (_, Some([key, root])) = (selected, part.as_call("@in"))
            && let (Some("inputs"), Some(name)) = (root.as_ident(), key.as_const().and_then(Value::as_str))
        {
            unnamed = unnamed.saturating_sub(1);
            named.push(name.into());
        }
    });
    (unnamed == 0).then_some(named)
}

fn undeclared(workflow_name: &str, declarations: &[Declaration], key: &Key) -> Refusal {
    let name = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
    let names: Vec<_> = declarations.iter().map(Declaration::name).collect();
    let remedy = match nearest(&name, names.iter().copied()) {
        Some(near) => format!("did you mean {near:?}?"),
        None if names.is_empty() => "it takes no inputs".to_owned(),
        None => format!("it declares {}", names.join(", ")),
    };
    Refusal(format!("input {} is not declared by workflow {workflow_name:?}; {remedy}", quoted(&name)))
}

/// Checks [`MAX_ELEMENTS`] and [`MAX_DEPTH`]. The caller puts the value's name before the error: `output "x" holds …`.
pub(crate) fn check_value_bound(value: &Value) -> Result<(), Refusal> {
    let measure = value.measure();
    if measure.elements > MAX_ELEMENTS {
        let elements = measure.elements;
        return Err(
            format!("holds {elements} list elements, over the limit of {MAX_ELEMENTS}; split it into batches").into()
        );
    }
    if measure.depth > MAX_DEPTH {
        return Err(
            format!("is nested {} levels deep, over the limit of {MAX_DEPTH}; flatten it", measure.depth).into()
        );
    }
    Ok(())
}

/// The end of a message about a value: `; got 3`, or nothing if the value is sensitive.
fn got(value: &Value, sensitive: bool) -> String {
    if sensitive {
        return String::new();
    }
    let text = if let Value::Timestamp(at) = value { at.to_string() } else { value.to_string() };
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => format!("{GOT}{}…", &text[..end]),
        None => format!("{GOT}{text}"),
    }
}
