//! Puts Flowstate's entry into the text of a host's settings.

use flowstate_api::Refusal;
use flowstate_runtime::toml_text;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, TableLike};

const NAME: &str = "flowstate";

pub(super) struct Change {
    /// The whole file afterwards.
    pub(super) text: String,
    /// What the entry starts, in one line. Its `env` may hold secrets, so it is not shown.
    pub(super) before: Option<String>,
    pub(super) after: String,
}

/// For JSON that may have comments, with its servers under `section`.
pub(super) fn json(text: &str, section: &str, program: &str) -> Result<Change, Refusal> {
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| format!("{error}; mend it first"))?;
    let settings = root.object_value_or_create().ok_or("it does not hold a JSON object; mend it first")?;
    let servers = settings.object_value_or_create(section).ok_or_else(|| not_a("an object", section))?;
    let is_new = servers.get(NAME).is_none();
    let entry = servers.object_value_or_create(NAME).ok_or_else(|| not_a("an object", NAME))?;
    let read = |key| entry.get(key).and_then(|it| it.value()?.to_serde_value()).unwrap_or_default();
    if !read("url").is_null() {
        return Err(is_remote());
    }

    let before = (!is_new).then(|| line(section, read("command"), read("args")));
    if is_new && section == "servers" {
        entry.append("type", "stdio".into());
    }
    set(&entry, "command", program.into());
    if read("args")[0] != "mcp" {
        set(&entry, "args", vec!["mcp"].into());
    }
    Ok(Change { text: root.to_string(), before, after: line(section, read("command"), read("args")) })
}

fn set(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(old) => old.set_value(value),
        None => drop(object.append(key, value)),
    }
}

/// For Codex's `config.toml`.
pub(super) fn toml(text: &str, program: &str) -> Result<Change, Refusal> {
    const SECTION: &str = "mcp_servers";
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let line = error.span().map_or(1, |span| text.as_bytes()[..span.start].split(|&byte| byte == b'\n').count());
        format!("{} on line {line}; mend it first", error.message().trim_end())
    })?;
    let servers = table(document.as_table_mut(), SECTION)?;
    let is_new = !servers.contains_key(NAME);
    let entry = table(servers, NAME)?;
    if entry.contains_key("url") {
        return Err(is_remote());
    }
    let arguments = |entry: &dyn TableLike| -> Value {
        entry.get("args").and_then(Item::as_array).into_iter().flatten().map(|it| it.as_str()).collect()
    };
    let describe =
        |entry: &dyn TableLike| line(SECTION, entry.get("command").and_then(Item::as_str).into(), arguments(entry));

    let before = (!is_new).then(|| describe(entry));
    toml_text::set(entry, "command", program.into());
    if arguments(entry)[0] != "mcp" {
        entry.insert("args", Array::from_iter(["mcp"]).into());
    }
    let after = describe(entry);
    Ok(Change { text: toml_text::written_like(&document, text), before, after })
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike, Refusal> {
    toml_text::table(parent, key).ok_or_else(|| not_a("a table", key))
}

fn line(section: &str, command: Value, args: Value) -> String {
    format!("{section}.{NAME} = {}", json!({"command": command, "args": args}))
}

fn not_a(kind: &str, key: &str) -> Refusal {
    format!("its `{key}` is not {kind}; mend it first").into()
}

fn is_remote() -> Refusal {
    format!("its `{NAME}` entry is a remote server; rename or remove that first").into()
}
