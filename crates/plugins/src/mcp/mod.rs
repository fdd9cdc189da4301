//! The tools of MCP servers, as tasks: tool `t` of server `s` is `s.t`.

mod client;
mod config;
mod connection;
mod credentials;
mod env_file;
mod fault;
mod http;
mod jsonc;
mod keys;
mod link;
mod listing;
mod repair;
mod result;
mod schema;
mod sign_in;
mod tool;
mod variables;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use flowstate_tasks::Unavailable;
use flowstate_tasks::{TaskProvider, TaskSet};
use futures_util::future::BoxFuture;

pub use self::config::{Config, MAX_SERVERS, ServerConfig};
use self::connection::Connections;
use self::listing::Listing;
pub use self::sign_in::SignIn;
use self::tool::ToolTask;
use crate::Log;

/// The longest name of a task that a stored workflow can hold.
const MAX_TASK_NAME_BYTES: usize = 128;

/// One server. It is started when first needed, once more for each further tenant, and again after it has failed.
pub struct Server {
    connections: Arc<Connections>,
    /// As the server first listed them. Runs were checked against these, so a later list changes nothing.
    tasks: OnceLock<TaskSet>,
}

impl Server {
    /// Starts nothing yet.
    pub fn new(config: ServerConfig, log: Log) -> Self {
        Self { connections: Arc::new(Connections::new(config, log)), tasks: OnceLock::new() }
    }

    /// Stops the server's processes, or leaves its HTTP sessions, for good.
    pub async fn stop(&self) {
        self.connections.stop().await;
    }

    fn adopt(&self, Listing { tools, left_out }: &Listing) -> TaskSet {
        let config = &self.connections.first.config;
        for (name, why) in left_out.iter().filter(|(name, _)| config.offers(name)) {
            self.connections.first.remark(&format!("has the tool {name:?} left out: {why}"));
        }
        let listed = BTreeSet::from_iter(tools.iter().map(|tool| &*tool.name).chain(left_out.iter().map(|it| &*it.0)));
        for name in config.named_tools().filter(|name| !listed.contains(name.as_str())) {
            self.connections
                .first
                .remark(&format!("has no tool {name:?}, which its entry in the MCP configuration names"));
        }
        let mut offered = Vec::from_iter(tools.iter().filter(|tool| config.offers(&tool.name)));
        // If two tools map to the same task name, the tool whose name needed no rewriting gets it.
        offered.sort_by_key(|tool| (name_part(&tool.name) != tool.name, &tool.name));
        let mut tasks = TaskSet::default();
        let mut taken = BTreeSet::new();
        for tool in offered {
            let name = format!("{}.{}", config.prefix, name_part(&tool.name));
            if name.len() <= MAX_TASK_NAME_BYTES && taken.insert(name.clone()) {
                tasks.insert(ToolTask::new(name, tool, self.connections.clone()));
            } else {
                let why = "its task's name would be too long, or another tool's";
                self.connections.first.remark(&format!("has the tool {:?} left out: {why}", tool.name));
            }
        }
        tasks
    }
}

impl TaskProvider for Server {
    fn prefix(&self) -> &str {
        &self.connections.first.config.prefix
    }

    fn known(&self) -> Option<TaskSet> {
        self.tasks.get().cloned()
    }

    fn tasks(&self) -> BoxFuture<'_, Result<TaskSet, Unavailable>> {
        Box::pin(async {
            if let Some(tasks) = self.known() {
                return Ok(tasks);
            }
            let link = self.connections.first.link().await?;
            Ok(self.tasks.get_or_init(|| self.adopt(&link.listing)).clone())
        })
    }
}

/// `name` as one side of a task's name, which has letters, digits, `_` and `-`, and starts with a letter.
pub fn name_part(name: &str) -> String {
    let part = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if part.starts_with(|first: char| first.is_ascii_alphabetic()) { part } else { format!("x{part}") }
}
