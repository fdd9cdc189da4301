//! The plugins and MCP servers of a process. Each outlives an edit of the configuration that leaves it as it was.

use std::sync::Arc;

use flowstate_plugins::mcp::{Server, ServerConfig};
use flowstate_plugins::{Log, PluginSettings, Plugins};
use futures_util::future::{join, join_all};

use crate::{Error, PluginConfig, Setting};

pub(crate) struct Children {
    log: Log,
    plugins: Vec<(PluginConfig, Arc<Plugins>)>,
    /// By their fingerprints.
    servers: Vec<(String, Arc<Server>)>,
}

impl Children {
    pub(crate) fn new(log: Log) -> Self {
        Self { log, plugins: Vec::new(), servers: Vec::new() }
    }

    /// The plugins that `config` names, started unless they are running.
    pub(crate) async fn plugins(&mut self, config: PluginConfig) -> Result<Arc<Plugins>, Error> {
        if let Some((_, running)) = self.plugins.iter().find(|(other, _)| *other == config) {
            return Ok(running.clone());
        }
        let listed = |key: &str, list: &Option<Vec<String>>| match list.as_deref() {
            Some([]) => Err(Setting::Plugins.refused(format_args!("`{key}` is empty; list some, or leave it out"))),
            list => Ok(list.unwrap_or_default().to_vec()),
        };
        let settings = PluginSettings {
            only: listed("only", &config.only)?,
            schemes: listed("schemes", &config.schemes)?,
            allow_insecure: config.allow_insecure,
            ..PluginSettings::new(config.dirs.clone(), self.log.clone())
        };
        let plugins = Arc::new(Plugins::start(&settings).await?);
        self.plugins.push((config, plugins.clone()));
        Ok(plugins)
    }

    /// The server that `config` describes. A new one starts when it is first asked for its tools.
    pub(crate) fn server(&mut self, config: ServerConfig) -> Arc<Server> {
        if let Some((_, known)) = self.servers.iter().find(|(other, _)| *other == config.fingerprint) {
            return known.clone();
        }
        let fingerprint = config.fingerprint.clone();
        let server = Arc::new(Server::new(config, self.log.clone()));
        self.servers.push((fingerprint, server.clone()));
        server
    }

    /// Stops those that no profile has any longer, and no attempt is using.
    pub(crate) async fn stop_unused(&mut self) {
        self.stop_if(|users| users == 0).await;
    }

    pub(crate) async fn stop_all(&mut self) {
        self.stop_if(|_| true).await;
    }

    async fn stop_if(&mut self, is_done: impl Fn(usize) -> bool) {
        let plugins = self.plugins.extract_if(.., |(_, plugins)| is_done(Arc::strong_count(plugins) - 1));
        let plugins = join_all(plugins.map(async |(_, plugins)| plugins.stop().await));
        let servers = self.servers.extract_if(.., |(_, server)| is_done(Arc::strong_count(server) - 1));
        join(plugins, join_all(servers.map(async |(_, server)| server.stop().await))).await;
    }
}
