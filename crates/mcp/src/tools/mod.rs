//! What a tool is, and the one place that decides which of Flowstate's own a server has.

mod catalog;
mod debug;
mod docs;
mod durable_run;
mod rpc;
mod run_local;
mod saved;
mod test;
pub(crate) mod workflow;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::{MAX_SOURCE_FILES, Refusal};
use flowstate_cel::format_duration;
use flowstate_engine::Catalog;
use flowstate_flowfile::Files;
use flowstate_service::Service;
use flowstate_tasks::Catalogs;
use rmcp::model::{self, MetaObject};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::docs::manual::Manual;
use crate::docs::offer::Offer;
use crate::protocol::chain::Chain;
use crate::settings::{Surface, ToolSettings};
use crate::tool::link::Links;
use crate::{Answer, Call, Declaration, Rpc, SignalsFrom};

/// The names of Flowstate's own tools that the model sees.
pub(crate) fn offer(settings: &ToolSettings, links: &Links) -> Offer {
    let is_offered = |rpc: &Rpc| {
        let serving = &rpc.0.serving;
        (!serving.answers_gates || matches!(settings.signals_from(), SignalsFrom::Agent | SignalsFrom::Person))
            && (serving.follows_run || settings.surface != Surface::OnlyWorkflows)
            && (links.serves(rpc.name()) || (serving.local && settings.address.is_some()))
    };
    let run_local = (settings.surface == Surface::Personal).then_some(run_local::NAME);
    let others = [test::NAME, debug::NAME, docs::NAME].into_iter().chain(run_local);
    let others = others.filter(|_| settings.surface != Surface::OnlyWorkflows).map(String::from);
    let tools = Rpc::all().filter(is_offered).map(Rpc::tool_name).chain(others).collect();
    Offer { tools, has_resources: settings.has_resources }
}

/// The tools of `offer`, and those that only a view may call.
pub(crate) fn built_in(
    settings: &Arc<ToolSettings>,
    offer: &Offer,
    manual: &Arc<Manual>,
    local: &Service,
) -> Vec<Tool> {
    let others = [
        test::tool(settings, offer),
        debug::tool(settings, offer),
        run_local::tool(settings, offer),
        docs::tool(manual, offer),
    ];
    let card_signals = settings.signals_from() == SignalsFrom::Card && offer.has("flowstate_get");
    let admit = |mut tool: Tool| {
        tool.declaration.description = offer.tailor(&tool.declaration.description);
        match tool.declaration.name() {
            name if offer.has(name) => Some(tool),
            "flowstate_signal" if card_signals => Some(Tool { audience: Audience::Views, ..tool }),
            _ => None,
        }
    };
    let mut tools =
        Vec::from_iter(Rpc::all().map(|rpc| rpc::tool(rpc, settings, local)).chain(others).filter_map(admit));
    if settings.signals_from() == SignalsFrom::Person && settings.has_resources && offer.has("flowstate_get") {
        tools.extend(rpc::card_tool(settings));
    }
    tools
}

/// The `files` argument of a tool that takes a Flowfile.
fn submitted_files(files: BTreeMap<String, String>) -> Result<Files, Refusal> {
    if files.len() > MAX_SOURCE_FILES {
        return Err(format!(
            "`files` holds {} files, over the limit of {MAX_SOURCE_FILES}; send only those that are named",
            files.len()
        )
        .into());
    }
    Ok(files.into_iter().collect())
}

/// A catalog that is enough for a Flowfile and its `files`.
async fn catalog_for(catalogs: &Catalogs, source: &str, files: &BTreeMap<String, String>) -> Catalog {
    catalogs.for_files(&Vec::from_iter(files.values().map(String::as_bytes).chain([source.as_bytes()]))).await
}

/// An answer, or the reason for an error result.
pub(crate) type Outcome = Result<Answer, Refusal>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    All,
    /// Hidden from the model, and absent for a client that shows no views.
    Views,
}

pub(crate) struct Tool {
    pub(crate) declaration: Declaration,
    pub(crate) handler: Chain<Call, Answer>,
    pub(crate) audience: Audience,
    /// The URI of the view that shows its answer.
    pub(crate) view: Option<&'static str>,
    /// How long after its arrival a call is ended, and the error that it then gets.
    pub(crate) deadline: Option<(Duration, String)>,
}

impl Tool {
    /// `answer` gets only calls whose arguments fit the declaration, and has them as an `A`.
    pub(crate) fn new<A: DeserializeOwned>(
        declaration: Declaration,
        answer: impl AsyncFn(A, Call) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        let handler = Chain::new(async move |call: Call| match call.arguments() {
            Ok(arguments) => answer(arguments, call).await.unwrap_or_else(Answer::error),
            Err(error) => Answer::error(error),
        });
        Self { declaration, handler, audience: Audience::All, view: None, deadline: None }
    }

    /// Takes on the declaration and handler of `other`, and keeps what the operator decided for this name.
    pub(crate) fn replace(&mut self, other: Self) {
        (self.declaration, self.handler) = (other.declaration, other.handler);
    }

    pub(crate) fn declare(&self) -> model::Tool {
        let ui = match self.audience {
            Audience::All => self.view.map(|uri| json!({"resourceUri": uri})),
            Audience::Views => Some(json!({"visibility": ["app"]})),
        };
        let mut tool = self.declaration.to_model();
        tool.meta = ui.map(|ui| MetaObject([("ui".to_owned(), ui)].into_iter().collect()));
        tool
    }

    /// Waits for this tool's `test_timeout`, and returns the message for a call that ran out of time.
    pub(crate) async fn expiry(&self) -> String {
        let Some((timeout, reason)) = &self.deadline else { return std::future::pending().await };
        tokio::time::sleep(*timeout).await;
        reason.clone()
    }

    /// For a tool that runs tests.
    pub(crate) fn with_test_timeout(self, timeout: Duration) -> Self {
        let reason = format!(
            "no verdict: the call was still running after {}, the operator's limit for tests. Virtual waits take no \
             time, so look for a long loop, or send fewer cases",
            format_duration(timeout)
        );
        Self { deadline: Some((timeout, reason)), ..self }
    }
}
