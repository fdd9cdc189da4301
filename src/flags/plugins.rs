//! `--plugin-dir`: which plugins to start, or to check Flowfiles against.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_api::json;
use flowstate_engine::Catalog;
use flowstate_plugins::catalog_of_plugins;
use flowstate_runtime::{Permissions, PluginConfig};

use super::profile::ProfileFlags;
use super::servers::ServerFlags;
use super::{PolicyWords, refuse_ignored, variable};
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit, absolute};
use crate::runtime;

const SAVED_CATALOG: Limit = Limit { what: "a plugin catalog", mebibytes: 32 };

#[derive(Args)]
pub(crate) struct PluginFlags {
    /// Start the flowstate-plugin-* programs here; repeat for more, and the first of a name wins [env: FLOWSTATE_PLUGIN_DIR]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Plugins")]
    plugin_dir: Vec<PathBuf>,

    /// Start only this plugin, which must exist; repeat for more
    #[arg(long, value_name = "NAME", help_heading = "Plugins")]
    plugin: Vec<String>,

    /// Let plugins claim only this secret scheme; repeat for more [default: any]
    #[arg(long, value_name = "SCHEME", help_heading = "Plugins")]
    plugin_scheme: Vec<String>,

    /// Accept plugins and directories that other users can write to
    #[arg(long, help_heading = "Plugins")]
    allow_insecure_plugin_dir: bool,
}

impl PluginFlags {
    pub(super) fn config(&self, words: &mut PolicyWords) -> Outcome<Option<PluginConfig>> {
        let directories = Vec::from_iter(self.directories().iter().map(|directory| absolute(directory)));
        let insecure = self.allow_insecure_plugin_dir.then_some("--allow-insecure-plugin-dir");
        if directories.is_empty() && self.plugin.is_empty() {
            let scheme = self.plugin_scheme.first().map(|_| "--plugin-scheme");
            return refuse_ignored(scheme.or(insecure), "without plugins; also pass --plugin-dir").map(|()| None);
        }
        for (flag, values) in
            [("--plugin-dir", &directories), ("--plugin", &self.plugin), ("--plugin-scheme", &self.plugin_scheme)]
        {
            values.iter().for_each(|value| words.add(&[flag, value]));
        }
        words.add(insecure.as_slice());
        let listed = |values: &[String]| (!values.is_empty()).then(|| values.to_vec());
        Ok(Some(PluginConfig {
            dirs: directories.into_iter().map(PathBuf::from).collect(),
            only: listed(&self.plugin),
            schemes: listed(&self.plugin_scheme),
            allow_insecure: self.allow_insecure_plugin_dir,
        }))
    }

    /// The built-in tasks, and those of the plugins that the flags or else the profile name.
    pub(crate) fn catalog(&self, profile: &ProfileFlags) -> Outcome<Catalog> {
        let mut words = PolicyWords::default();
        let permissions = Permissions { plugins: self.config(&mut words)?, ..Permissions::default() };
        Ok(profile.start_local(permissions, words)?.tasks().get().catalog().clone())
    }

    fn directories(&self) -> Vec<PathBuf> {
        match variable("FLOWSTATE_PLUGIN_DIR").filter(|_| self.plugin_dir.is_empty()) {
            // An empty entry is not the current directory, as it is in PATH: that would run whatever is there.
            Some(list) => std::env::split_paths(&list).filter(|entry| !entry.as_os_str().is_empty()).collect(),
            None => self.plugin_dir.clone(),
        }
    }
}

/// The tasks that a Flowfile may use, for a command that runs none.
#[derive(Args)]
pub(crate) struct CatalogFlags {
    #[command(flatten)]
    plugins: PluginFlags,

    /// Read the plugins from what `flow plugins -o json` printed, and start none
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Plugins")]
    #[arg(conflicts_with_all = ["plugin_dir", "plugin", "plugin_scheme", "allow_insecure_plugin_dir"])]
    plugin_catalog: Option<PathBuf>,

    #[command(flatten)]
    servers: ServerFlags,

    #[command(flatten)]
    profile: ProfileFlags,
}

impl CatalogFlags {
    /// It waits for every MCP server to start.
    pub(crate) fn catalog(&self) -> Outcome<Catalog> {
        let mut words = PolicyWords::default();
        let saved = self.plugin_catalog.as_ref().map(|path| read_saved(&words.add_path("--plugin-catalog", path)));
        let saved = saved.transpose()?;
        let plugins = if saved.is_some() { None } else { self.plugins.config(&mut words)? };
        let permissions = Permissions { plugins, mcp_config: self.servers.file(&mut words), ..Permissions::default() };
        let mut catalogs = self.profile.start_local(permissions, words)?.tasks().get().catalogs().clone();
        if let Some(saved) = saved {
            catalogs = catalogs.with_fixed(saved);
        }
        runtime::block_on(async { Ok(catalogs.whole().await) })
    }
}

fn read_saved(path: &Path) -> Outcome<Catalog> {
    let file = File::open(path, SAVED_CATALOG)?;
    let refuse = |fault: &dyn std::fmt::Display| {
        Failure::new(format!("{}: {fault}; save the catalog again with `flow plugins -o json`", file.name))
    };
    let saved = json::parse(file.text()?.as_bytes()).and_then(|document| json::from_json(&document));
    catalog_of_plugins(saved.map_err(|error| refuse(&error))?).map_err(|error| refuse(&error))
}
