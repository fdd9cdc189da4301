//! Changes one node of a JSON document.

use fastrand::Rng;
use serde_json::{Value, json};

use super::Bytewise;

/// How many bytes one mutation may add to a string.
const GROWTH: usize = 64;

/// Adds, removes, replaces or rewords one node.
pub fn json(input: &[u8], rng: &mut Rng, bytewise: Bytewise) -> Option<Vec<u8>> {
    let mut document: Value = serde_json::from_slice(input).ok()?;
    let mut nodes = Vec::new();
    list(&document, String::new(), "", &mut nodes);
    let (pointer, field, _) = rng.choice(&nodes)?.clone();
    // What stands in a field of the same name most likely has the same type.
    let kin = Vec::from_iter(nodes.iter().filter(|(_, other, _)| *other == field));
    let sibling = rng.choice(kin)?.2.clone();
    let stranger = rng.choice(&nodes)?.2.clone();
    match (document.pointer_mut(&pointer)?, rng.u8(..10)) {
        (node, 0) => *node = stranger,
        (node, 1 | 2) => *node = sibling,
        (Value::Array(items), 3..6) if !items.is_empty() => _ = items.remove(rng.usize(..items.len())),
        (Value::Array(items), _) => items.push(rng.choice(sibling.as_array()?)?.clone()),
        (Value::Object(members), 3..6) => _ = members.remove(&rng.choice(members.keys())?.clone()),
        (Value::Object(members), _) => {
            let (key, value) = rng.choice(sibling.as_object()?)?;
            members.insert(if rng.u8(..4) == 0 { reworded(key, bytewise) } else { key.clone() }, value.clone());
        }
        (Value::String(text), 3..9) => *text = reworded(text, bytewise),
        (node, _) => *node = rng.choice(edges())?,
    }
    Some(document.to_string().into())
}

/// Lists each node with its pointer and the name of the field that holds it.
fn list<'a>(node: &'a Value, pointer: String, field: &'a str, nodes: &mut Vec<(String, &'a str, &'a Value)>) {
    for (index, item) in node.as_array().into_iter().flatten().enumerate() {
        list(item, format!("{pointer}/{index}"), field, nodes);
    }
    for (key, member) in node.as_object().into_iter().flatten() {
        list(member, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), key, nodes);
    }
    nodes.push((pointer, field, node));
}

fn reworded(text: &str, bytewise: Bytewise) -> String {
    let mut bytes = [text.as_bytes(), &[0; GROWTH]].concat();
    let size = bytewise(&mut bytes, text.len(), text.len() + GROWTH);
    String::from_utf8_lossy(&bytes[..size]).into_owned()
}

fn edges() -> Vec<Value> {
    let numbers = [0, 1, -1, 2, 100, i32::MAX.into(), u32::MAX.into(), i64::MAX, i64::MIN].map(Value::from);
    let texts = ["", "NaN", "0s", "-1s", "0.000000001s", "315576000000s", "9999-12-31T23:59:59Z"].map(Value::from);
    [&numbers[..], &texts, &[json!(true), json!(false), json!(null), json!(0.5), json!(1e308), json!({})]].concat()
}
