//! The files that the editor has open, over those on disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flowstate_api::Refusal;
use flowstate_engine::Catalog;
use flowstate_flowfile::Edited;
use flowstate_flowfile::tools::{Inspection, inspect};
use flowstate_rehearse::testing::SHARED_DEFAULTS;
use flowstate_yaml::{Span, decode, encode_like};
use serde_json::{Value, json};
use url::Url;

use super::text::Text;
use crate::files::{self, Disk, TEST_FILE, has_mark, is_named_workflow, is_test_file};

/// The result of a request, or why it is refused.
pub(super) type Answer = Result<Value, Refusal>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Or a module.
    Flowfile,
    /// Or the defaults that test files share.
    Tests,
    /// YAML that is not ours. An editor may send any.
    Other,
}

#[derive(Clone)]
pub(super) struct File {
    pub(super) uri: String,
    pub(super) path: PathBuf,
    /// What its callers' resolver names it.
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) text: Text,
    pub(super) version: Option<i64>,
}

impl File {
    fn new(uri: String, path: PathBuf, text: &str, was: Option<Kind>) -> Self {
        let text = Text::new(text);
        let kind = match was {
            _ if is_test_file(&path) || path.ends_with(SHARED_DEFAULTS) => Kind::Tests,
            Some(Kind::Flowfile) => Kind::Flowfile,
            _ if is_named_workflow(&path) || has_mark(&text.content) => Kind::Flowfile,
            _ => Kind::Other,
        };
        Self { uri, name: Disk::name(&path), path, kind, text, version: None }
    }

    pub(super) fn location(&self, span: Span) -> Value {
        json!({"uri": self.uri, "range": self.text.range(span)})
    }
}

#[derive(Default)]
pub(super) struct Workspace {
    /// By URI.
    pub(super) open: BTreeMap<String, File>,
    /// The bytes that each open file would have if it were saved, by [`File::name`].
    pub(super) unsaved: BTreeMap<String, Vec<u8>>,
    /// `None` while plugins and MCP servers are starting.
    pub(super) catalog: Option<Catalog>,
}

/// A request about an open file.
pub(super) struct Query<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) file: &'a File,
    pub(super) params: &'a Value,
    /// Where the cursor is, if the request has one.
    pub(super) offset: usize,
}

impl Workspace {
    pub(super) fn update(&mut self, uri: &str, text: &str, version: Option<i64>) {
        let path = Url::parse(uri).ok().and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| uri.into());
        let file = File { version, ..File::new(uri.into(), path, text, self.open.get(uri).map(|file| file.kind)) };
        // A digest is of the bytes, so the encoding counts.
        let before = self.unsaved.remove(&file.name).or_else(|| saved(&file.path)).unwrap_or_default();
        self.unsaved.insert(file.name.clone(), encode_like(&file.text.content, &before));
        self.open.insert(uri.into(), file);
    }

    pub(super) fn close(&mut self, uri: &str) {
        if let Some(file) = self.open.remove(uri) {
            self.unsaved.remove(&file.name);
        }
    }

    pub(super) fn query<'a>(&'a self, params: &'a Value) -> Option<Query<'a>> {
        let file = self.open.get(params["textDocument"]["uri"].as_str()?).filter(|file| file.kind != Kind::Other)?;
        Some(Query { workspace: self, file, params, offset: file.text.offset(&params["position"]) })
    }

    /// The file at `path`, as the editor has it or else as it is saved.
    pub(super) fn file(&self, path: &Path) -> Option<File> {
        let name = Disk::name(path);
        self.open.values().find(|file| file.name == name).cloned().or_else(|| {
            let path = PathBuf::from(files::absolute(path));
            let bytes = saved(&path)?;
            Some(File::new(Url::from_file_path(&path).ok()?.into(), path, &decode(&bytes).ok()?, None))
        })
    }

    pub(super) fn catalog(&self) -> Catalog {
        self.catalog.clone().unwrap_or_else(Catalog::builtin)
    }

    pub(super) fn resolver(&self) -> Edited<'_> {
        Edited { saved: &Disk, files: &self.unsaved }
    }

    /// Compiles `text` as if it were that of `file`.
    pub(super) fn inspect_as(&self, file: &File, text: &str, cursor: Option<usize>) -> Inspection {
        inspect(&file.name, text, &self.catalog(), &self.resolver(), cursor)
    }

    pub(super) fn inspect(&self, file: &File) -> Inspection {
        self.inspect_as(file, &file.text.content, None)
    }
}

fn saved(path: &Path) -> Option<Vec<u8>> {
    // Opening a FIFO would wait for a writer.
    Some(path.is_file().then(|| files::File::open(path, TEST_FILE))?.ok()?.bytes)
}
