//! What a test file says about the workflow that it tests: its steps, inputs and outputs.

use std::collections::BTreeSet;

use flowstate_flowfile::tools::{Level, path_to, walk, words};
use flowstate_rehearse::testing::{SHARED_DEFAULTS, keys_under};
use flowstate_yaml::{Document, Node, Span};
use serde_json::Value;

use super::complete::{Item, Sort, declared};
use super::navigate::entry;
use super::rename::steps;
use super::workspace::{File, Kind, Query, Workspace};
use crate::files::is_test_file;

/// The keys from the case or the defaults down to the end of `path`.
fn within_case<'a>(path: &[Level<'a>]) -> Vec<&'a str> {
    let keys = path.iter().map(|level| level.key).filter(|key| !key.is_empty());
    keys.skip_while(|key| ["tests", "cases", "defaults"].contains(key)).collect()
}

fn names_step(keys: &[&str]) -> bool {
    matches!(
        keys,
        ["stubs" | "faults", "step"]
            | ["signals", "gate"]
            | ["expect", "ran" | "skipped" | "compensated"]
            | ["expect", "failed" | "invocations", "step" | "order"]
    )
}

/// The top-level key of the workflow whose entries are the keys of this mapping.
fn section_of(keys: &[&str]) -> Option<&'static str> {
    match keys {
        ["inputs"] | ["expect", "inputs"] => Some("inputs"),
        ["expect", "outputs"] => Some("outputs"),
        _ => None,
    }
}

/// The workflow of the case that `path` leads into.
fn workflow(workspace: &Workspace, tests: &File, path: &[Level<'_>]) -> Option<File> {
    let named = |node: &Node| Some(tests.path.with_file_name(node.get("workflow")?.as_str()?));
    let cases = path.windows(2).rev().filter(|pair| ["tests", "cases"].contains(&pair[0].key));
    let written = cases.map(|pair| pair[1].node).chain(path[0].node.get("defaults")).find_map(named).or_else(|| {
        let shared = workspace.file(&tests.path.with_file_name(SHARED_DEFAULTS))?;
        named(Document::parse(&shared.text.content).root.get("defaults")?)
    });
    workspace.file(&written?)
}

pub(super) fn keys(query: &Query<'_>, path: &[Level<'_>]) -> Vec<Item> {
    let key = |name: &str| Item::new(Sort::Key, name, "", "");
    let Some(section) = section_of(&within_case(path)) else {
        let keys = Vec::from_iter(path.iter().map(|level| level.key).filter(|key| !key.is_empty()));
        return keys_under(&keys).iter().copied().map(key).collect();
    };
    declared(workflow(query.workspace, query.file, path), section)
}

pub(super) fn values(&Query { workspace, file, .. }: &Query<'_>, path: &[Level<'_>]) -> Vec<Item> {
    match &within_case(path)[..] {
        ["stubs" | "faults", "task"] | ["expect", "invocations", "task"] => {
            workspace.catalog().tasks().map(|task| Item::value(&task.name)).collect()
        }
        keys if names_step(keys) => {
            let ids =
                |file: File| steps(&workspace.inspect(&file).index, &file).map(|(id, _)| Item::value(id)).collect();
            workflow(workspace, file, path).map(ids).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

pub(super) fn definition(&Query { workspace, file, offset, .. }: &Query<'_>) -> Option<Value> {
    let root = Document::parse(&file.text.content).root;
    let path = path_to(&root, offset);
    let tested = workflow(workspace, file, &path)?;
    let keys = within_case(&path);
    let (last, parents) = keys.split_last()?;
    if let Some(section) = section_of(parents) {
        return entry(&tested, section, last);
    }
    let word = &file.text.content[file.text.word(offset, "").range()];
    let step = || steps(&workspace.inspect(&tested).index, &tested).find(|(id, _)| *id == word).map(|(_, span)| span);
    Some(tested.location(if keys == ["workflow"] { Span::default() } else { step()? }))
}

/// The test files in the folder of `file`, and those that are open.
pub(super) fn beside(workspace: &Workspace, file: &File) -> Vec<File> {
    let entries =
        std::fs::read_dir(file.path.with_file_name("")).into_iter().flatten().flatten().map(|entry| entry.path());
    let saved = entries
        .filter(|path| is_test_file(path) || path.ends_with(SHARED_DEFAULTS))
        .filter_map(|path| workspace.file(&path));
    saved.chain(workspace.open.values().filter(|file| file.kind == Kind::Tests).cloned()).collect()
}

/// Where `tests` names the step `id` of `tested`, or `None` if that cannot be told.
pub(super) fn uses(workspace: &Workspace, tests: &File, tested: &File, id: &str) -> Option<Vec<Span>> {
    let text = &tests.text.content;
    let document = Document::parse(text);
    let has_id = |text: &str| words(text, "").any(|(_, word)| word == id);
    let (mut spans, mut is_sure) = (Vec::new(), document.errors.is_empty() || !has_id(text));
    // Defaults and allowances hold for every case, whichever workflow it runs.
    let mut all_tested = BTreeSet::new();
    let mut is_shared = false;
    walk(&document.root, &mut |path| {
        let (level, keys) = (&path[path.len() - 1], within_case(path));
        let own = || workflow(workspace, tests, path).map(|file| file.name);
        all_tested.extend((keys == ["workflow"]).then(own).flatten());
        let is_allowance = matches!(keys[..], ["coverage", "allow_unreached", _]);
        let span = if is_allowance { level.key_span } else { level.node.as_str().map(|_| level.node.span) };
        let Some(span) = span.filter(|span| has_id(&text[span.range()])) else { return };
        let is_id = is_allowance || names_step(&keys);
        let is_check = matches!(keys[..], ["expect", "check", ..] | ["check" | "invariants", ..] | ["stubs", "where"])
            && keys.last() != Some(&"because");
        let is_of_case = path[1].key == "tests";
        if !(is_id || is_check) || (is_of_case && own().is_some_and(|name| name != tested.name)) {
            return;
        }
        is_shared |= !is_of_case || own().is_none();
        let written = text[span.range()].trim_start_matches(['\'', '"']);
        for (at, word) in words(written, "").filter(|(_, word)| *word == id) {
            let start = span.end - written.len() + at;
            match text[..start].ends_with("steps.") || (is_id && at == 0) {
                true => spans.push(Span::from(start..start + word.len())),
                // In an address it may be a callee's step, and in a check a field of some `results`.
                false => is_sure &= !is_id && !written.contains("results") && !written.contains("steps["),
            }
        }
    });
    if !all_tested.is_empty() && !all_tested.contains(&tested.name) && document.errors.is_empty() {
        return Some(Vec::new());
    }
    (is_sure && !(is_shared && !spans.is_empty() && all_tested.len() > 1)).then_some(spans)
}
