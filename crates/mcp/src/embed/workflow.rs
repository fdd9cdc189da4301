//! A Flowfile that is ready to be run, or served as a tool.

use std::sync::Arc;
use std::{fmt, thread};

use flowstate_api::{Code, STACK_BYTES, Status, pb, value};
use flowstate_engine::inputs;
use flowstate_flowfile::{Files, compile};
use flowstate_service::SOURCE_NAME;
use flowstate_tasks::Tasks;
use serde_json::{Map, Value};

use crate::Error;

/// A valid Flowfile, with those that it calls. A clone shares it.
#[derive(Clone)]
pub struct Workflow(Arc<Parts>);

struct Parts {
    /// The workflow without its work: its name, inputs, outputs and triggers.
    interface: pb::Workflow,
    /// Starts a run of it, once it has inputs.
    request: pb::RunRequest,
}

impl Workflow {
    /// Checks the text of a Flowfile against the `tasks` that will run it.
    ///
    /// # Errors
    /// With one line for each fault, and its position.
    pub fn new(source: impl Into<String>, tasks: &Tasks) -> Result<Self, Error> {
        Self::with_callees(source, [("", ""); 0], tasks)
    }

    /// As [`new`](Self::new), for a Flowfile with `call:` steps. Each callee is its path from the first file's
    /// directory, and its text.
    ///
    /// # Errors
    /// With one line for each fault, and its position.
    pub fn with_callees(
        source: impl Into<String>,
        callees: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
        tasks: &Tasks,
    ) -> Result<Self, Error> {
        let file = |name: String, text: String| pb::SourceFile { name, source: text.into_bytes() };
        let files = callees.into_iter().map(|(name, text)| file(name.into(), text.into())).collect();
        let request = pb::RunRequest { source: source.into(), files, ..Default::default() };
        let check = || {
            flowstate_api::rules::check(&request).map_err(Error::invalid)?;
            let files: Files = request.files.iter().map(|file| (&file.name, file.source.as_slice())).collect();
            let compiled = compile(SOURCE_NAME, request.source.as_bytes(), tasks.catalog(), &files);
            let compiled = compiled.map_err(|faults| Error::invalid(faults.lines(SOURCE_NAME).trim_end()))?;
            Ok(Self::started_by(request, compiled))
        };
        // The caller's thread may not have the stack that compiling needs.
        thread::scope(|scope| {
            let compiling = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, check);
            let no_thread = |error| Error(Status::new(Code::Internal, format!("cannot start a thread: {error}")));
            compiling.map_err(no_thread)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// The workflow that `request` holds, of which `outline` has at least the declarations.
    #[doc(hidden)]
    pub fn started_by(request: pb::RunRequest, outline: pb::Workflow) -> Self {
        let interface = pb::Workflow { steps: Vec::new(), vars: Default::default(), ..outline };
        Self(Arc::new(Parts { interface, request }))
    }

    /// The `name` in its Flowfile.
    pub fn name(&self) -> &str {
        &self.0.interface.name
    }

    pub(crate) fn interface(&self) -> &pb::Workflow {
        &self.0.interface
    }

    /// The request that starts a run. `inputs` are always read as plain JSON, even if they look like tagged protobuf JSON.
    pub(crate) fn request(&self, inputs: &Map<String, Value>) -> pb::RunRequest {
        pb::RunRequest { inputs: value::named(&inputs::from_json(inputs)), ..self.0.request.clone() }
    }
}

impl fmt::Debug for Workflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workflow").field(&self.name()).finish()
    }
}
