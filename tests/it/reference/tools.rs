//! Writes the reference of the MCP tools.

use serde_json::{Value, json};

use super::prose;
use crate::support::{Agent, Project};

const OPENING: &str = "# Tool reference

The tools of `flow mcp`, each with the start of what an agent reads of it. [The MCP server](mcp.md) says how arguments are read and answers
are written. A bold argument is required.
";

const HINTS: [(&str, &str); 4] = [
    ("readOnlyHint", "read-only"),
    ("destructiveHint", "destructive"),
    ("idempotentHint", "idempotent"),
    ("openWorldHint", "open world"),
];

pub(super) fn page() -> String {
    let project = Project::new();
    let listed = Agent::connect(&mut project.command(&["mcp"])).request("tools/list", json!({}));
    OPENING.to_owned() + &String::from_iter(listed["tools"].as_array().unwrap().iter().map(tool))
}

fn tool(tool: &Value) -> String {
    let hints = HINTS.iter().filter(|(hint, _)| tool["annotations"][hint] == true).map(|(_, word)| format!(", {word}"));
    let name = text(&tool["name"]);
    let title = text(&tool["title"]);
    let description = opening(&tool["description"]);
    let rows = rows("", &tool["inputSchema"]);
    let header = if rows.is_empty() { "" } else { "\n| Argument | Type | Meaning |\n|---|---|---|\n" };
    format!("\n## {name}\n\n*{title}{}.* {description}\n{header}{rows}", String::from_iter(hints))
}

fn opening(description: &Value) -> String {
    prose(text(description).split("\n\n").next().unwrap())
}

/// A row for each property of `object`, and for the properties of those.
fn rows(path: &str, object: &Value) -> String {
    let row = |(name, property): (&String, &Value)| {
        let is_required = object["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let path = format!("{path}{name}");
        let mark = if is_required { "**" } else { "" };
        let own =
            format!("| {mark}`{path}`{mark} | {} | {} |\n", kind(property), prose(text(&property["description"])));
        own + &rows(&format!("{path}."), property) + &rows(&format!("{path}[]."), &property["items"])
    };
    object["properties"].as_object().into_iter().flatten().map(row).collect()
}

fn kind(schema: &Value) -> String {
    match (text(&schema["type"]), schema["enum"].as_array()) {
        (_, Some(choices)) => Vec::from_iter(choices.iter().map(|choice| format!("`{}`", text(choice)))).join(", "),
        ("array", _) => format!("{}[]", kind(&schema["items"])),
        (simple, _) => simple.into(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
