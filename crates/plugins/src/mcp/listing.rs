//! Asks a server for its tools, page by page, and leaves out those that cannot be used.

use std::collections::BTreeSet;

use flowstate_engine::ErrorKind;
use flowstate_tasks::Unavailable;
use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams, Tool};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value as Json;

use super::{fault, repair};

const MAX_TOOLS: usize = 2000;
const MAX_TOOL_PAGES: usize = 200;

#[derive(Default)]
pub(super) struct Listing {
    pub(super) tools: Vec<Tool>,
    /// The name of each other tool, and why it cannot be used.
    pub(super) left_out: Vec<(String, String)>,
}

pub(super) async fn list_tools(peer: &Peer<RoleClient>) -> Result<Listing, Unavailable> {
    let mut listing = Listing::default();
    let mut seen = BTreeSet::new();
    let mut cursors = BTreeSet::new();
    let mut cursor: Option<String> = None;
    for _ in 0..MAX_TOOL_PAGES {
        // An empty cursor is a cursor, but some servers send one for none. They then refuse it, or start again.
        let follows_empty_cursor = cursor.as_deref() == Some("");
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let mut page = match peer.send_request(ClientRequest::ListToolsRequest(request)).await {
            Ok(page) => serde_json::to_value(page).unwrap_or_default(),
            Err(error) if follows_empty_cursor && is_refusal(&error) => return Ok(listing),
            Err(error) => return Err(format!("did not list its tools: {}", fault::of_call(&error).cause).into()),
        };
        let Some(Json::Array(tools)) = page.get_mut("tools").map(Json::take) else {
            return Err("did not list its tools: its answer has no list under `tools`".into());
        };
        let known = seen.len();
        for tool in tools.into_iter().filter(|tool| seen.insert(tool["name"].to_string())) {
            listing.add(tool);
        }
        cursor = page["nextCursor"].as_str().map(Into::into);
        let is_new_cursor = cursors.insert(cursor.clone());
        if seen.len() > MAX_TOOLS {
            break;
        }
        if cursor.is_none() || follows_empty_cursor && seen.len() == known && !is_new_cursor {
            return Ok(listing);
        }
    }
    Err(format!("lists over {MAX_TOOLS} tools, or over {MAX_TOOL_PAGES} pages of them; have it offer fewer").into())
}

impl Listing {
    fn add(&mut self, declared: Json) {
        let name = declared["name"].as_str().unwrap_or_default().to_owned();
        let why = match serde_json::from_value::<Tool>(declared) {
            Err(error) => format!("its declaration is malformed ({error})"),
            Ok(tool) if repair::needs_tasks(&tool) => "it can be called only as an MCP task".into(),
            Ok(tool) if !takes_an_object(&tool) => "its `inputSchema` is not that of an object".into(),
            Ok(tool) => return self.tools.push(tool),
        };
        self.left_out.push((name, why));
    }
}

fn is_refusal(error: &ServiceError) -> bool {
    matches!(error, ServiceError::McpError(_)) || fault::of_call(error).kind == Some(ErrorKind::InvalidInput)
}

fn takes_an_object(tool: &Tool) -> bool {
    match tool.input_schema.get("type") {
        Some(Json::String(name)) => name == "object",
        Some(Json::Array(names)) => names.iter().any(|name| name == "object"),
        _ => true,
    }
}
