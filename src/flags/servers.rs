//! `--mcp-config`: the MCP servers whose tools are tasks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, ValueHint};
use flowstate_engine::Catalog;
use flowstate_plugins::mcp::{Config, Server};
use flowstate_tasks::{Catalogs, Family, Tasks};

use super::{Role, Settings, path_or};
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit, absolute};
use crate::{runtime, terminal};

const CONFIG_FILE: Limit = Limit { what: "an MCP configuration", mebibytes: 1 };

#[derive(Args)]
pub(super) struct ServerFlags {
    /// Make tasks of the tools of the servers in this `mcpServers` JSON file [env: FLOWSTATE_MCP_CONFIG]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "MCP servers")]
    mcp_config: Option<PathBuf>,
}

impl ServerFlags {
    pub(super) fn load(&self, tasks: Tasks, role: Role, settings: &mut Settings) -> Outcome<Tasks> {
        Ok(self.start(tasks.catalog(), role, settings)?.into_iter().fold(tasks, Tasks::with_family))
    }

    /// A command that goes on serving starts them all now, in the background. A person's starts those that it needs.
    fn start(&self, catalog: &Catalog, role: Role, settings: &mut Settings) -> Outcome<Vec<Arc<dyn Family>>> {
        let mut families = Vec::<Arc<dyn Family>>::new();
        let Some(path) = path_or(self.mcp_config.as_ref(), "FLOWSTATE_MCP_CONFIG") else { return Ok(families) };
        let (file, path) = (File::open(&path, CONFIG_FILE)?, absolute(&path));
        let folder = Path::new(&path).parent().unwrap_or(Path::new(""));
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
        let Config(servers) = file.parse(|bytes| Config::parse(bytes, &folder, &|name| std::env::var(name).ok()))?;
        settings.repeat(&["--mcp-config", &path]);
        let log = terminal::child_log()?;
        for config in servers {
            if catalog.plugins().is_some_and(|all| all.plugins.iter().any(|plugin| plugin.name == config.prefix)) {
                let clash = format!("the server {:?} has the name of a plugin; rename the server", config.prefix);
                return Err(Failure::new(format!("{}: {clash}", file.name)));
            }
            settings.note(format!("mcp: {}", config.fingerprint));
            let server = Arc::new(Server::new(config, log.clone()));
            let (starting, stopping) = (server.clone(), server.clone());
            if role != Role::Person {
                runtime::spawn(async move { drop(starting.members().await) })?;
            }
            runtime::at_exit(async move { stopping.stop().await });
            families.push(server);
        }
        Ok(families)
    }

    /// `catalog` with the tools of every server that starts.
    pub(super) fn add_to(&self, catalog: Catalog) -> Outcome<Catalog> {
        let servers = self.start(&catalog, Role::Person, &mut Settings::default())?;
        if servers.is_empty() {
            return Ok(catalog);
        }
        let catalogs = servers.into_iter().fold(Catalogs::from(catalog), Catalogs::with);
        runtime::block_on(async { Ok(catalogs.whole().await) })
    }
}
