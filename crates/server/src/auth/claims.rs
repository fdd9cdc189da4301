//! Finding a token's claims, in whatever shape its issuer gives them.

use flowstate_engine::Identity;
use serde_json::{Map, Value};

/// The claims that hold several scopes in one string.
const SCOPES: [&str; 2] = ["scope", "scp"];

/// The claim of this very name, or else the nested one that the dots lead to, as in `realm_access.roles`.
pub(super) fn find<'c>(claims: &'c Map<String, Value>, name: &str) -> Option<&'c Value> {
    claims.get(name).or_else(|| {
        let (outer, inner) = name.split_once('.')?;
        find(claims.get(outer)?.as_object()?, inner)
    })
}

/// What a claim is, or what it lists, as text.
pub(super) fn values(claims: &Map<String, Value>, name: &str) -> Vec<String> {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    };
    match find(claims, name) {
        Some(Value::Array(items)) => items.iter().filter_map(text).collect(),
        Some(Value::String(all)) if SCOPES.contains(&name) => {
            all.split_whitespace().chain([all.as_str()]).map(String::from).collect()
        }
        single => single.and_then(text).into_iter().collect(),
    }
}

/// Copies the claims `names` into `identity`. A nested one brings the claim that holds it.
pub(super) fn carry<'n>(claims: &Map<String, Value>, names: impl Iterator<Item = &'n str>, identity: &mut Identity) {
    let outermost = |name: &str| claims.get_key_value(name).or_else(|| claims.get_key_value(name.split_once('.')?.0));
    for (name, value) in names.filter_map(outermost) {
        match value {
            Value::String(text) => identity.claims.insert(name.clone(), text.clone()),
            other => identity.json_claims.insert(name.clone(), other.to_string()),
        };
    }
}
