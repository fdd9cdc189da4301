//! The text that the project already has: its examples, the code in its docs, and the strings in its tests.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;

use walkdir::WalkDir;

pub(crate) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A workflow, a test file for it, and the files that they name.
pub(crate) struct Example {
    pub(crate) workflow: String,
    pub(crate) tests: String,
    pub(crate) files: Vec<(String, String)>,
}

/// The examples that `flow mcp` serves.
pub(crate) fn examples() -> io::Result<Vec<Example>> {
    let example = |folder: &Path| {
        let mut example = Example { workflow: String::new(), tests: String::new(), files: Vec::new() };
        for file in fs::read_dir(folder)? {
            let file = file?;
            match (file.file_name().display().to_string(), fs::read_to_string(file.path())?) {
                (name, text) if name == "workflow.yaml" => example.workflow = text,
                (name, text) if name == "workflow.test.yaml" => example.tests = text,
                other => example.files.push(other),
            }
        }
        Ok(example)
    };
    fs::read_dir(Path::new(ROOT).join("crates/mcp/workflows"))?.map(|folder| example(&folder?.path())).collect()
}

/// Each piece of code in a page, and each string in a test.
pub(crate) fn snippets() -> io::Result<BTreeSet<String>> {
    let mut snippets = BTreeSet::new();
    for entry in ["crates", "docs", "tests"].into_iter().flat_map(|top| WalkDir::new(Path::new(ROOT).join(top))) {
        let path = entry?.into_path();
        let is_test = path.components().any(|part| part.as_os_str() == "it");
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("md") => snippets.extend(code(&fs::read_to_string(path)?)),
            Some("rs") if is_test => snippets.extend(strings(&fs::read_to_string(path)?)),
            _ => {}
        }
    }
    Ok(snippets)
}

fn code(page: &str) -> Vec<String> {
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1));
    let spans = page.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
    blocks.chain(spans).map(String::from).collect()
}

/// A rough reading of Rust's string literals. A wrong one only makes a poor seed.
fn strings(mut source: &str) -> Vec<String> {
    let mut strings = Vec::new();
    while let Some((before, inside)) = source.split_once('"') {
        let is_raw = before.ends_with("r#");
        let is_closing =
            |&at: &usize| if is_raw { inside[at..].starts_with("\"#") } else { !inside[..at].ends_with('\\') };
        let Some(end) = inside.match_indices('"').map(|(at, _)| at).find(is_closing) else { break };
        let text = &inside[..end];
        strings.push(if is_raw { text.into() } else { text.replace("\\n", "\n").replace("\\\"", "\"") });
        source = &inside[end + 1..];
    }
    strings
}
