//! What the source tools do: `flow fmt`, `fix`, `lint`, `breaking`, `graph` and `schema`, and what editors ask.

pub(crate) mod breaking;
pub(crate) mod fix;
pub(crate) mod form;
pub(crate) mod format;
pub(crate) mod graph;
pub(crate) mod index;
pub(crate) mod lints;
pub(crate) mod schema;

pub use self::breaking::{breaking_changes, input_type};
pub use self::fix::{Fixed, Fixes, fix, fix_test_file};
pub use self::form::{Form, Key, Level, path_to, walk};
pub use self::format::format;
pub use self::graph::{call_graph, mermaid, step_graph};
pub use self::index::{Index, Inspection, Mention, Symbol, inspect, words};
pub use self::schema::json_schema;

/// `text` with the line ends that `original` has. The first one decides.
pub(crate) fn with_line_ends(text: &str, original: &str) -> String {
    let end = match original.find(['\r', '\n']).map(|at| &original[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) => &rest[..1],
        None => "\n",
    };
    with_line_feeds(text).replace('\n', end)
}

pub(crate) fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The part of its line that comes before `offset`.
pub fn line_before(text: &str, offset: usize) -> &str {
    text[..offset].rsplit(['\n', '\r']).next().unwrap_or_default()
}
