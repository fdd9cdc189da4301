//! Fills in `${NAME}` in the values of a configuration, as agent hosts do.

use flowstate_api::Refusal;

/// Gives the value of a variable of this process.
pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Far more than a system passes to a program in one argument.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// Reads `${NAME}`, `${env:NAME}` and `${NAME:-default}`. A `$${` is a plain `${`.
pub(super) fn expand(mut text: &str, lookup: Lookup<'_>) -> Result<String, Refusal> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let (inside, rest) = after.split_once('}').ok_or("a `${` is never closed; write `$${` for plain text")?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        let value = lookup(name).filter(|value| !value.is_empty() || default.is_none());
        expanded.push_str(value.as_deref().or(default).ok_or_else(|| {
            format!("the variable {name:?} is not set; set it, write `${{NAME:-default}}`, or `$${{` for plain text")
        })?);
        if expanded.len() > MAX_EXPANDED_BYTES {
            return Err(
                format!("with its variables filled in, this is over {MAX_EXPANDED_BYTES} bytes; shorten it").into()
            );
        }
        text = rest;
    }
    Ok(expanded + text)
}
