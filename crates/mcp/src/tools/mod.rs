//! What a tool is, and the one place where all are registered.

mod debug;
mod docs;
mod durable_run;
mod rpc;
mod run_local;
mod test;

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::{WorkflowService, descriptor, pb};
use flowstate_engine::{Catalog, Disclosure, Identity};
use flowstate_flowfile::Files;
use flowstate_tasks::{Catalogs, Tasks};
use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde::de::DeserializeOwned;

use crate::arguments::{self, Parameter};
use crate::bound::Answer;
use crate::call::Call;

/// What the operator decided, for the tools that run workflows or show runs.
pub(crate) struct Settings {
    pub(crate) tasks: Tasks,
    pub(crate) identity: Identity,
    pub(crate) run_local_timeout: Duration,
    pub(crate) test_timeout: Duration,
    pub(crate) disclosure: Disclosure,
}

/// Every tool, in the order of `tools/list`.
pub(crate) fn register(service: &Arc<dyn WorkflowService>, settings: Settings) -> Vec<Tool> {
    let served = descriptor::methods().iter().filter(|method| service.serves(&method.name));
    let mut tools: Vec<_> = served.map(|method| rpc::tool(method, service.clone(), settings.disclosure)).collect();
    tools.extend([
        test::tool(&settings),
        debug::tool(&settings),
        run_local::tool(settings, service.serves("Run")),
        docs::tool(),
    ]);
    tools
}

/// The `files` argument of a tool that takes a Flowfile.
fn submitted_files(files: BTreeMap<String, String>) -> Result<Files, String> {
    const MAX_FILES: usize = 64;
    if files.len() > MAX_FILES {
        return Err(format!(
            "`files` holds {} files, over the limit of {MAX_FILES}; send only those that are named",
            files.len()
        ));
    }
    Ok(files.into_iter().collect())
}

/// A catalog that is enough for a Flowfile and its `files`.
async fn catalog_for(catalogs: &Catalogs, source: &str, files: &BTreeMap<String, String>) -> Catalog {
    catalogs.for_files(&Vec::from_iter(files.values().map(String::as_bytes).chain([source.as_bytes()]))).await
}

/// An answer, or the reason for an error result.
type Outcome = Result<Answer, String>;
type Handler = Box<dyn Fn(serde_json::Value, Call) -> Pin<Box<dyn Future<Output = Outcome>>> + Send + Sync>;

pub(crate) struct Tool {
    pub(crate) name: String,
    description: String,
    /// Its title and annotations.
    manner: pb::Tool,
    parameters: Vec<Parameter>,
    handler: Handler,
}

impl Tool {
    pub(crate) fn declare(&self) -> model::Tool {
        let pb::Tool { title, read_only, destructive, idempotent, open_world } = &self.manner;
        let annotations = ToolAnnotations::with_title(title)
            .read_only(*read_only)
            .destructive(*destructive)
            .idempotent(*idempotent)
            .open_world(*open_world);
        model::Tool::new(self.name.clone(), self.description.clone(), arguments::schema(&self.parameters))
            .with_title(title)
            .with_annotations(annotations)
    }

    pub(crate) async fn answer(&self, arguments: JsonObject, call: Call) -> Outcome {
        (self.handler)(arguments::read(&self.parameters, arguments)?, call).await
    }
}

/// The handler that gives `answer` its arguments, once they have been read by the tool's parameters, as an `A`.
fn handler<A, F>(answer: impl Fn(A, Call) -> F + Send + Sync + 'static) -> Handler
where
    A: DeserializeOwned,
    F: Future<Output = Outcome> + 'static,
{
    Box::new(move |arguments, call| {
        let answering = serde_json::from_value(arguments).map(|arguments| answer(arguments, call));
        Box::pin(async move { answering.map_err(|error| format!("the arguments do not fit: {error}"))?.await })
    })
}
