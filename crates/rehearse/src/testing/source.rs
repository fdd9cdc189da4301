//! Where the files that a test file names come from.

use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_flowfile::{Callee, Files, Resolver};

/// The name of a test file, and of its workflow, that came as text.
pub const SUBMITTED: &str = "<submitted>";

/// The surroundings of one test file: its workflows and their callees, deliveries and `testdefaults.yaml`.
pub trait Source: Resolver + Send + Sync {
    /// The one name of the file that the test file means by `path`, however it is spelled.
    fn locate(&self, path: &str) -> String;

    /// The bytes of a located file, or why they cannot be had and what to do about it.
    fn read(&self, name: &str) -> Result<Vec<u8>, Refusal>;

    /// The bytes of `name` in the test file's own directory, if it is there.
    fn neighbour(&self, name: &str) -> Result<Option<Vec<u8>>, Refusal>;

    /// The workflow that every case runs, whatever its `workflow` says.
    fn only_workflow(&self) -> Option<&[u8]> {
        None
    }
}

/// A workflow that came as text, with the files that came beside it.
#[derive(Debug)]
pub struct Submitted {
    workflow: Vec<u8>,
    files: Files,
}

impl Submitted {
    /// `files` holds callees and webhook deliveries.
    pub fn new(workflow: impl Into<Vec<u8>>, files: Files) -> Arc<Self> {
        Arc::new(Self { workflow: workflow.into(), files })
    }
}

impl Resolver for Submitted {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, Refusal> {
        self.files.resolve(caller, path)
    }
}

impl Source for Submitted {
    fn locate(&self, path: &str) -> String {
        path.to_owned()
    }

    fn read(&self, name: &str) -> Result<Vec<u8>, Refusal> {
        self.files.resolve(SUBMITTED, name).map(|file| file.source)
    }

    fn neighbour(&self, _name: &str) -> Result<Option<Vec<u8>>, Refusal> {
        Ok(None)
    }

    fn only_workflow(&self) -> Option<&[u8]> {
        Some(&self.workflow)
    }
}
