//! What `flow fmt`, `fix`, `lint`, `breaking`, `graph` and the language server do with any text.

use std::sync::LazyLock;

use flowstate_engine::Catalog;
use flowstate_flowfile::tools::{
    Fixes, breaking_changes, fix, fix_test_file, format, inspect, mermaid, path_to, step_graph,
};
use flowstate_yaml::Document;

use crate::bundle::Bundle;
use crate::samples;

const NAME: &str = "workflow.yaml";

static CATALOG: LazyLock<Catalog> = LazyLock::new(samples::catalog);

/// The input is a [`Bundle`] whose main file is the Flowfile.
pub fn source_tools(input: &[u8]) {
    let bundle = Bundle::read(input);
    let Ok(text) = flowstate_yaml::decode(bundle.main) else { return };
    let files = bundle.files();

    let cursor = text.floor_char_boundary(crc32fast::hash(input) as usize % (text.len() + 1));
    path_to(&Document::parse(&text).root, cursor);
    let compiled = inspect(NAME, &text, &CATALOG, &files, Some(cursor)).analysis.result;

    fix_test_file(&text);
    let fixed = fix(NAME, &text, &CATALOG, &files, Fixes { rewrites: true, repin: false });
    assert!(fixed.refusals.is_empty() || fixed.text == text, "a file that was refused has changed");

    if let Ok(formatted) = format(NAME, &text, &files) {
        let again = format(NAME, &formatted, &files).expect("what was formatted can be formatted");
        assert_eq!(again, formatted, "a second run changed the layout");
    }
    if let Ok(workflow) = compiled {
        assert!(breaking_changes(&workflow, &workflow, &text).is_none(), "a file breaks itself");
        mermaid(&step_graph(&workflow));
        let after = flowstate_flowfile::compile(NAME, fixed.text.as_bytes(), &CATALOG, &files);
        after.expect("a valid file is still valid once it is fixed");
    }
}
