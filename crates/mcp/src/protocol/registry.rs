//! Everything that one server has, put together once.

use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_service::Service;

use crate::docs::manual::{self, Manual};
use crate::protocol::chain::{Chain, Wrapper};
use crate::resources::Resources;
use crate::settings::{Surface, ToolSettings};
use crate::tool::link::Links;
use crate::tools::workflow::{self, Served};
use crate::tools::{self, Tool};
use crate::{Answer, Call};

/// A resource's text, or why it is not given.
pub(crate) type Reading = Result<String, Refusal>;

/// What an embedder adds to Flowstate's own tools and resources.
#[derive(Default)]
pub(crate) struct Additions {
    pub(crate) workflows: Vec<Served>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) tool_wrappers: Vec<Wrapper<Call, Answer>>,
    pub(crate) resource_wrappers: Vec<Wrapper<String, Reading>>,
}

pub(crate) struct Registry {
    pub(crate) settings: Arc<ToolSettings>,
    pub(crate) instructions: String,
    /// In the order of `tools/list`.
    pub(crate) tools: Vec<Arc<Tool>>,
    /// Some tool can answer with a task.
    pub(crate) has_tasks: bool,
    pub(crate) resources: Arc<Resources>,
    /// Reads a resource, by its URI.
    pub(crate) reader: Chain<String, Reading>,
}

impl Registry {
    pub(crate) fn new(settings: &Arc<ToolSettings>, links: &Links, local: Service, additions: Additions) -> Self {
        let offer = tools::offer(settings, links);
        let manual = Arc::new(Manual::new(&offer));
        let mut tools = tools::built_in(settings, &offer, &manual, &local);
        let has_tasks = !additions.workflows.is_empty();
        for added in additions.workflows.into_iter().map(|served| served.tool(settings)).chain(additions.tools) {
            match tools.iter_mut().find(|tool| tool.declaration.name == added.declaration.name) {
                Some(tool) => tool.replace(added),
                None => tools.push(added),
            }
        }
        let wrap = |tool: Tool| Arc::new(Tool { handler: tool.handler.inside(&additions.tool_wrappers), ..tool });
        let resources = Arc::new(Resources::new(&offer, manual, local));
        let read = resources.clone();
        let hint = settings.program.as_ref().map(|path| {
            format!(
                "\nIf the user has no `flow` command, give them commands with {} in its place.\n",
                flowstate_api::shell_word(path)
            )
        });
        Self {
            settings: settings.clone(),
            instructions: match settings.surface {
                Surface::OnlyWorkflows => workflow::INSTRUCTIONS.to_owned(),
                _ => manual::instructions(&offer) + &hint.unwrap_or_default(),
            },
            has_tasks,
            tools: tools.into_iter().map(wrap).collect(),
            resources,
            reader: Chain::new(async move |uri: String| read.text(&uri).await).inside(&additions.resource_wrappers),
        }
    }
}
