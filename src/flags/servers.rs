//! `--mcp-config`: the MCP servers whose tools are tasks.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::{PolicyWords, path_or};

#[derive(Args)]
pub(super) struct ServerFlags {
    /// Make tasks of the tools of the servers in this `mcpServers` JSON file [env: FLOWSTATE_MCP_CONFIG]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "MCP servers")]
    mcp_config: Option<PathBuf>,
}

impl ServerFlags {
    pub(super) fn file(&self, words: &mut PolicyWords) -> Option<PathBuf> {
        path_or(self.mcp_config.as_ref(), "FLOWSTATE_MCP_CONFIG").map(|path| words.add_path("--mcp-config", &path))
    }
}
