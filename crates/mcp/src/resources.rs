//! The `flowstate://` resources, which are served whole, outside the size bound.

use flowstate_api::{WorkflowService, json, pb};
use flowstate_service::Service;
use rmcp::ErrorData;
use rmcp::model::{Resource, ResourceContents, ResourceTemplate};

use crate::arguments::unknown;
use crate::manual::{EXAMPLE_FILES, ExampleFile, LANGUAGE};

pub(crate) const MANUAL: &str = "flowstate://docs/dsl";
const CATALOG: &str = "flowstate://catalog/tasks";
const EXAMPLES: &str = "flowstate://docs/examples/";

const MARKDOWN: &str = "text/markdown";
const JSON: &str = "application/json";
const YAML: &str = "application/yaml";

pub(crate) fn list() -> Vec<Resource> {
    let manual = Resource::new(MANUAL, "flowfile-dsl-reference")
        .with_description("The Flowfile language: steps, expressions, tasks, and the traps that an author meets.")
        .with_mime_type(MARKDOWN)
        .with_size(LANGUAGE.len() as u64);
    let catalog = Resource::new(CATALOG, "task-catalog")
        .with_description("Every task with its inputs and outputs, and every CEL function.")
        .with_mime_type(JSON);
    [manual, catalog].into_iter().chain(EXAMPLE_FILES.iter().map(example)).collect()
}

fn example(file: &ExampleFile) -> Resource {
    let usage = match file.name {
        "workflow.yaml" => "flowstate_run_local as `source`",
        "workflow.test.yaml" => "flowstate_test as `tests`",
        _ => "flowstate_run_local or flowstate_test in `files`",
    };
    let description = format!("{} Pass it to {usage}.", file.description());
    Resource::new(format!("{EXAMPLES}{}", file.label()), format!("example-{}", file.label()))
        .with_description(description.trim_start())
        .with_mime_type(mime_type(file))
        .with_size(file.text.len() as u64)
}

fn mime_type(file: &ExampleFile) -> &'static str {
    if file.language() == "json" { JSON } else { YAML }
}

pub(crate) fn templates() -> Vec<ResourceTemplate> {
    let examples = ResourceTemplate::new(format!("{EXAMPLES}{{name}}"), "flowfile-example")
        .with_description("A complete Flowfile, by name, such as `hello-world`.")
        .with_mime_type(YAML);
    vec![examples]
}

pub(crate) async fn read(uri: &str, local: &Service) -> Result<ResourceContents, ErrorData> {
    let label = uri.strip_prefix(EXAMPLES);
    let (text, mime_type) = match (uri, EXAMPLE_FILES.iter().find(|file| Some(file.label().as_str()) == label)) {
        (_, Some(file)) => (file.text.to_owned(), mime_type(file)),
        (MANUAL, _) => (LANGUAGE.to_owned(), MARKDOWN),
        (CATALOG, _) => (catalog(local).await?, JSON),
        _ => {
            let known = list();
            let reason = unknown("resource", uri, known.iter().map(|resource| resource.uri.as_str()));
            return Err(ErrorData::resource_not_found(reason, None));
        }
    };
    Ok(ResourceContents::text(text, uri).with_mime_type(mime_type))
}

async fn catalog(local: &Service) -> Result<String, ErrorData> {
    match local.get_catalog(pb::GetCatalogRequest::default()).await {
        Ok(catalog) => Ok(json::to_json(&catalog).to_string()),
        Err(status) => Err(ErrorData::internal_error(status.to_string(), None)),
    }
}
