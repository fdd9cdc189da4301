//! Answers the protocol's requests from the registered tools and resources.

use std::sync::Arc;

use flowstate_service::Service;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListResourceTemplatesResult, ListResourcesResult,
    ListToolsResult, MetaObject, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
    ReadResourceResult, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::arguments::unknown;
use crate::bound::Bound;
use crate::call::Runner;
use crate::tools::Tool;
use crate::{manual, resources};

const NAME: &str = "flowstate";
const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

pub(crate) struct Handler {
    version: String,
    tools: Vec<Arc<Tool>>,
    /// Describes this build's tasks, whatever service the tools use.
    local: Service,
    runner: Runner,
}

impl Handler {
    pub(crate) fn new(
        version: String,
        tools: Vec<Tool>,
        local: Service,
        bound: Bound,
        closing: CancellationToken,
    ) -> Self {
        Self { version, tools: tools.into_iter().map(Arc::new).collect(), local, runner: Runner::new(bound, closing) }
    }

    /// Without a handshake, each result says who is answering.
    fn meta(&self, context: &Context) -> Option<MetaObject> {
        let info = || (SERVER_INFO.to_owned(), json!({"name": NAME, "version": self.version}));
        let is_stateless = context.protocol_version().is_some_and(|version| !version.has_initialize());
        is_stateless.then(|| MetaObject([info()].into_iter().collect()))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
            .with_server_info(Implementation::new(NAME, &self.version))
            .with_instructions(manual::INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        let mut result = ListToolsResult::with_all_items(self.tools.iter().map(|tool| tool.declare()).collect());
        result.meta = self.meta(&context);
        Ok(result)
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools.iter().find(|tool| tool.name == request.name) else {
            let names = self.tools.iter().map(|tool| tool.name.as_str());
            return Err(ErrorData::invalid_params(unknown("tool", &request.name, names), None));
        };
        let result = self.runner.run(tool.clone(), request.arguments.unwrap_or_default(), &context).await;
        Ok(result.with_meta(self.meta(&context)).into())
    }

    async fn list_resources(&self, _: Page, context: Context) -> Result<ListResourcesResult, ErrorData> {
        let mut result = ListResourcesResult::with_all_items(resources::list());
        result.meta = self.meta(&context);
        Ok(result)
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let mut result = ListResourceTemplatesResult::with_all_items(resources::templates());
        result.meta = self.meta(&context);
        Ok(result)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let mut result = ReadResourceResult::new(vec![resources::read(&request.uri, &self.local).await?]);
        result.meta = self.meta(&context);
        Ok(result.into())
    }
}
