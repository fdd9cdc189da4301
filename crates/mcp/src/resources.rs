//! The `flowstate://` resources. They are read-only, and served whole, outside the size bound.

use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_api::{WorkflowService, json, pb};
use flowstate_service::Service;
use rmcp::ErrorData;
use rmcp::model::{MetaObject, Resource, ResourceContents, ResourceTemplate};
use serde_json::json;

use crate::card;
use crate::docs::manual::{EXAMPLE_FILES, ExampleFile, Manual};
use crate::docs::offer::Offer;
use crate::size::bound::cut;
use crate::tool::arguments::unknown;

/// The language manual.
pub const MANUAL_URI: &str = "flowstate://docs/dsl";
/// The media type of the manual.
pub const MANUAL_MIME_TYPE: &str = "text/markdown";
/// This process's tasks and functions, as `flowstate_get_catalog` writes them.
pub const CATALOG_URI: &str = "flowstate://catalog/tasks";
/// The media type of the catalog.
pub const CATALOG_MIME_TYPE: &str = JSON;
/// An example's URI is this and its name, such as `hello-world`.
pub const EXAMPLE_URI_PREFIX: &str = "flowstate://docs/examples/";
/// The media type of an example's Flowfile.
pub const EXAMPLE_MIME_TYPE: &str = "application/yaml";

const JSON: &str = "application/json";
/// An unknown URI is repeated in the error, up to this.
const MAX_ECHO_BYTES: usize = 2048;

/// The resources of one server.
pub(crate) struct Resources {
    pub(crate) listing: Vec<Resource>,
    pub(crate) templates: Vec<ResourceTemplate>,
    manual: Arc<Manual>,
    /// Describes this process's tasks, whatever service the tools use.
    local: Service,
}

impl Resources {
    pub(crate) fn new(offer: &Offer, manual: Arc<Manual>, local: Service) -> Self {
        let mut resources = Self { listing: Vec::new(), templates: Vec::new(), manual, local };
        if offer.has_resources && offer.has("flowstate_docs") {
            resources.add_for_authors(offer);
        }
        if offer.has_resources && offer.has("flowstate_get") {
            let card = Resource::new(card::URI, "approval-card")
                .with_description("The view in which a host shows the answer of flowstate_get. It is not for models.")
                .with_mime_type(card::MIME_TYPE)
                .with_size(card::html().len() as u64);
            resources.listing.push(card.with_meta(MetaObject(card::meta())));
        }
        resources
    }

    fn add_for_authors(&mut self, offer: &Offer) {
        let manual = Resource::new(MANUAL_URI, "flowfile-dsl-reference")
            .with_description("The Flowfile language: steps, expressions, tasks, and the traps that an author meets.")
            .with_mime_type(MANUAL_MIME_TYPE)
            .with_size(self.manual.text.len() as u64);
        let catalog = Resource::new(CATALOG_URI, "task-catalog")
            .with_description("Every task with its inputs and outputs, and every CEL function.")
            .with_mime_type(CATALOG_MIME_TYPE);
        self.listing.extend([manual, catalog]);
        self.listing.extend(EXAMPLE_FILES.iter().map(|file| example(file, offer)));
        let examples = ResourceTemplate::new(format!("{EXAMPLE_URI_PREFIX}{{name}}"), "flowfile-example")
            .with_description("A complete Flowfile, by name, such as `hello-world`.")
            .with_mime_type(EXAMPLE_MIME_TYPE);
        self.templates.push(examples);
    }

    /// Only what is listed can be read.
    pub(crate) fn find(&self, uri: &str) -> Result<&Resource, ErrorData> {
        self.listing.iter().find(|resource| resource.uri == uri).ok_or_else(|| {
            let known = self.listing.iter().map(|resource| resource.uri.as_str());
            ErrorData::resource_not_found(
                unknown("resource", uri, known),
                Some(json!({"uri": cut(uri, MAX_ECHO_BYTES)})),
            )
        })
    }

    /// The text of a resource that was found.
    pub(crate) async fn text(&self, uri: &str) -> Result<String, Refusal> {
        let label = uri.strip_prefix(EXAMPLE_URI_PREFIX);
        match (uri, EXAMPLE_FILES.iter().find(|file| Some(file.label().as_str()) == label)) {
            (_, Some(file)) => Ok(file.text.to_owned()),
            (MANUAL_URI, _) => Ok(self.manual.text.clone()),
            (card::URI, _) => Ok(card::html().to_owned()),
            _ => match self.local.get_catalog(pb::GetCatalogRequest::default()).await {
                Ok(catalog) => Ok(json::to_sparse_json(&catalog).to_string()),
                Err(status) => Err(status.to_string().into()),
            },
        }
    }
}

pub(crate) fn contents(resource: &Resource, text: String) -> ResourceContents {
    let contents = ResourceContents::text(text, &resource.uri);
    let contents = contents.with_mime_type(resource.mime_type.clone().unwrap_or_default());
    resource.meta.iter().cloned().fold(contents, ResourceContents::with_meta)
}

fn example(file: &ExampleFile, offer: &Offer) -> Resource {
    let usage = match (file.name, offer.has("flowstate_run_local")) {
        ("workflow.test.yaml", _) => "flowstate_test as `tests`",
        ("workflow.yaml", true) => "flowstate_run_local as `source`",
        ("workflow.yaml", false) => "flowstate_test as `workflow`",
        (_, true) => "flowstate_run_local or flowstate_test in `files`",
        (_, false) => "flowstate_test in `files`",
    };
    let description = format!("{} Pass it to {usage}.", file.description());
    Resource::new(format!("{EXAMPLE_URI_PREFIX}{}", file.label()), format!("example-{}", file.label()))
        .with_description(description.trim_start())
        .with_mime_type(if file.language() == "json" { JSON } else { EXAMPLE_MIME_TYPE })
        .with_size(file.text.len() as u64)
}
