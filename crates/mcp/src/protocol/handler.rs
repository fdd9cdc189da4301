//! Answers the protocol's requests from the registered tools and resources.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelTaskParams, CreateTaskResult, GetTaskParams, GetTaskResult,
    Implementation, JsonObject, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, MetaObject,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities,
    ServerConfig, TASKS_EXTENSION_ID, UpdateTaskParams,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::ask::OpenQuestions;
use crate::protocol::registry::Registry;
use crate::protocol::runner::Runner;
use crate::settings::Surface;
use crate::tool::arguments::unknown;
use crate::tool::link::{Link, Links};
use crate::tools::workflow::task;
use crate::tools::{Audience, Tool};
use crate::{SignalsFrom, card, resources};

const NAME: &str = "flowstate";
const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// Tells the card whether it can send a signal.
const SIGNALS_FROM: &str = "picatz.github.io/flowstate.signalsFrom";
/// Tells the card what a `flow signal` command needs to reach this server's runs.
const COMMAND_FLAGS: &str = "picatz.github.io/flowstate.commandFlags";

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

/// A server, as rmcp serves it.
#[derive(Clone)]
pub struct Handler(Arc<Shared>);

struct Shared {
    version: String,
    registry: Registry,
    links: Links,
    runner: Runner,
    questions: OpenQuestions,
}

impl Handler {
    pub(crate) fn new(version: String, registry: Registry, links: Links, runner: Runner) -> Self {
        Self(Arc::new(Shared { version, registry, links, runner, questions: OpenQuestions::default() }))
    }

    /// Cancelling it cancels every call in flight, and all that follow.
    pub fn closing(&self) -> CancellationToken {
        self.0.runner.closing.clone()
    }

    /// In the protocol revisions that have no `initialize`, each result identifies the server in its `_meta`.
    fn meta(&self, context: &Context) -> Option<MetaObject> {
        let info = || (SERVER_INFO.to_owned(), json!({"name": NAME, "version": self.0.version}));
        let is_stateless = context.protocol_version().is_some_and(|version| !version.has_initialize());
        is_stateless.then(|| MetaObject([info()].into_iter().collect()))
    }

    /// The tools that this client may use. Both `tools/list` and `tools/call` use this, so they always agree.
    fn tools_for(&self, context: &Context) -> impl Iterator<Item = &Arc<Tool>> + Clone {
        let shows_views = shows_views(context);
        self.0.registry.tools.iter().filter(move |tool| tool.audience == Audience::All || shows_views)
    }

    /// Does `work` for a request about a task, as that request's caller.
    async fn about_task<T: Send + 'static>(
        &self,
        context: &Context,
        work: impl AsyncFnOnce(&Link, &Shared) -> Result<T, ErrorData> + Send + 'static,
    ) -> Result<T, ErrorData> {
        let link = self.0.links.for_request(&context.extensions);
        let shared = self.0.clone();
        let done = self.0.runner.in_turn("the task", &context.ct, async move || work(&link, &shared).await).await;
        done.map_err(|reason| ErrorData::internal_error(reason.0, None))?
    }

    fn tool(&self, name: &str, context: &Context) -> Result<&Arc<Tool>, ErrorData> {
        self.tools_for(context).find(|tool| tool.declaration.name == name).ok_or_else(|| {
            let reason = match self.0.registry.settings.signals_from().who_answers() {
                Some(who) if matches!(name, "flowstate_signal" | "flowstate_signal_with_start") => {
                    format!("the operator does not offer {name} to this client. {who}")
                }
                _ => {
                    let for_model = self.0.registry.tools.iter().filter(|tool| tool.audience == Audience::All);
                    unknown("tool", name, for_model.map(|tool| tool.declaration.name()))
                }
            };
            ErrorData::invalid_params(reason, None)
        })
    }
}

/// Whether the client has declared the Apps extension, at its handshake or on this request.
fn shows_views(context: &Context) -> bool {
    let apps = context.client_capabilities().and_then(|declared| declared.extensions?.remove(card::EXTENSION));
    apps.is_some_and(|apps| {
        let types = apps.get("mimeTypes");
        types.is_none_or(|types| types.as_array().into_iter().flatten().any(|it| it == card::MIME_TYPE))
    })
}

fn shows_forms(context: &Context) -> bool {
    context.client_capabilities().and_then(|declared| declared.elicitation).is_some_and(|modes| modes.supports_form())
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let Registry { resources, instructions, has_tasks, .. } = &self.0.registry;
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        capabilities.resources = (!resources.listing.is_empty()).then(Default::default);
        if resources.listing.iter().any(|resource| resource.uri == card::URI) {
            let apps = JsonObject::from_iter([("mimeTypes".to_owned(), json!([card::MIME_TYPE]))]);
            capabilities.extensions.get_or_insert_default().insert(card::EXTENSION.to_owned(), apps);
        }
        if *has_tasks {
            capabilities.extensions.get_or_insert_default().insert(TASKS_EXTENSION_ID.to_owned(), JsonObject::new());
        }
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new(NAME, &self.0.version))
            .with_instructions(instructions)
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        let mut result = ListToolsResult::with_all_items(self.tools_for(&context).map(|tool| tool.declare()).collect());
        result.meta = self.meta(&context);
        Ok(result)
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let tool = self.tool(&request.name, &context)?;
        let link = self.0.links.for_request(&context.extensions);
        let began = tokio::time::Instant::now();
        let reply = self.0.questions.take_reply(&request)?;
        let arguments = request.arguments.unwrap_or_default();
        // A form over HTTP could be answered by anybody who has the caller's token.
        let can_ask = self.0.registry.settings.surface != Surface::Shared && shows_forms(&context);
        let for_reply = if can_ask { arguments.clone() } else { JsonObject::new() };
        let mut answer = self.0.runner.call(tool, arguments, link.clone(), can_ask, reply, &context).await;
        let mut meta = self.meta(&context);
        if let Some(question) = answer.question.take() {
            if context.protocol_version().is_some_and(|version| !version.has_initialize()) {
                let mut result = self.0.questions.hand_over(&request.name, *question)?;
                result.meta = meta;
                return Ok(result.into());
            }
            let reply = question.ask_now(began, &context).await;
            answer = self.0.runner.call(tool, for_reply, link, can_ask, Some(reply), &context).await;
        }
        let signals_from = self.0.registry.settings.signals_from();
        if let Some(task) = answer.task.take() {
            return Ok(meta.into_iter().fold(CreateTaskResult::new(task), CreateTaskResult::with_meta).into());
        }
        if tool.view.is_some() && signals_from != SignalsFrom::Agent {
            meta.get_or_insert_default().0.insert(SIGNALS_FROM.to_owned(), signals_from.to_string().into());
        }
        if tool.view.is_some() && signals_from == SignalsFrom::Terminal {
            let flags = self.0.registry.settings.command_flags.as_str();
            meta.get_or_insert_default().0.insert(COMMAND_FLAGS.to_owned(), flags.into());
        }
        Ok(answer.into_result().with_meta(meta).into())
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Result<GetTaskResult, ErrorData> {
        let get = async move |link: &Link, shared: &Shared| {
            task::get(&request.task_id, link, &shared.registry.settings, shared.runner.bound).await
        };
        let mut result = GetTaskResult::new(self.about_task(&context, get).await?);
        result.meta = self.meta(&context);
        Ok(result)
    }

    /// Our MCP tasks never ask for input, so any that is sent is ignored. A gate is answered by a signal, under the
    /// operator's rules.
    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Result<(), ErrorData> {
        self.get_task(GetTaskParams::new(request.task_id), context).await.map(drop)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Result<(), ErrorData> {
        let cancel = async move |link: &Link, shared: &Shared| {
            task::cancel(&request.task_id, link, &shared.registry.settings).await
        };
        self.about_task(&context, cancel).await
    }

    async fn list_resources(&self, _: Page, context: Context) -> Result<ListResourcesResult, ErrorData> {
        let mut result = ListResourcesResult::with_all_items(self.0.registry.resources.listing.clone());
        result.meta = self.meta(&context);
        Ok(result)
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let mut result = ListResourceTemplatesResult::with_all_items(self.0.registry.resources.templates.clone());
        result.meta = self.meta(&context);
        Ok(result)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let resource = self.0.registry.resources.find(&request.uri)?;
        let reader = self.0.registry.reader.clone();
        let read = self.0.runner.in_turn(&resource.uri, &context.ct, async move || reader.run(request.uri).await);
        let text = read.await.flatten().map_err(|reason| ErrorData::internal_error(reason.0, None))?;
        let mut result = ReadResourceResult::new(vec![resources::contents(resource, text)]);
        result.meta = self.meta(&context);
        Ok(result.into())
    }
}
