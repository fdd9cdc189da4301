//! `--plugin-dir`: which plugins to start, or to check Flowfiles against.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_api::json;
use flowstate_engine::Catalog;
use flowstate_plugins::{PluginSettings, Plugins, catalog_of_plugins};
use flowstate_tasks::secrets::Providers;
use flowstate_tasks::{EgressPolicy, Tasks};

use super::servers::ServerFlags;
use super::{Settings, refuse_ignored, variable};
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit, absolute};
use crate::{runtime, terminal};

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
    /// Starts the plugins, if any were asked for. They run until the command ends.
    pub(crate) fn start(&self) -> Outcome<Option<Plugins>> {
        let directories = Vec::from_iter(self.directories().iter().map(|directory| absolute(directory).into()));
        if directories.is_empty() && self.plugin.is_empty() {
            let scheme = self.plugin_scheme.first().map(|_| "--plugin-scheme");
            let insecure = self.allow_insecure_plugin_dir.then_some("--allow-insecure-plugin-dir");
            refuse_ignored(scheme.or(insecure), "without plugins; also pass --plugin-dir")?;
            return Ok(None);
        }
        let settings = PluginSettings {
            only: self.plugin.clone(),
            schemes: self.plugin_scheme.clone(),
            allow_insecure: self.allow_insecure_plugin_dir,
            ..PluginSettings::new(directories, terminal::child_log()?)
        };
        let plugins = runtime::block_on(async { Plugins::start(&settings).await.map_err(Failure::new) })?;
        let running = plugins.clone();
        runtime::at_exit(async move { running.stop().await });
        Ok(Some(plugins))
    }

    /// Starts the plugins, and adds what they serve to `tasks` and `providers`.
    pub(super) fn load(&self, tasks: Tasks, providers: &mut Providers, settings: &mut Settings) -> Outcome<Tasks> {
        let Some(plugins) = self.start()? else { return Ok(tasks) };
        for (scheme, provider) in plugins.providers() {
            providers.add(scheme, provider).map_err(Failure::new)?;
        }
        let described = plugins.describe();
        // Not the version or the executable's digest: an upgrade must not strand runs. `plugins:` asks for that rigour.
        for plugin in &described.plugins {
            settings.note(format!("plugin: {}\n{}", plugin.path, plugin.secret_schemes.join("\n")));
        }
        for (flag, values) in [
            ("--plugin-dir", &described.search_path),
            ("--plugin", &self.plugin),
            ("--plugin-scheme", &self.plugin_scheme),
        ] {
            values.iter().for_each(|value| settings.repeat(&[flag, value]));
        }
        if self.allow_insecure_plugin_dir {
            settings.repeat(&["--allow-insecure-plugin-dir"]);
        }
        Ok(plugins.add_to(tasks))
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
}

impl CatalogFlags {
    pub(crate) fn catalog(&self) -> Outcome<Catalog> {
        self.servers.add_to(self.of_plugins()?)
    }

    fn of_plugins(&self) -> Outcome<Catalog> {
        if let Some(path) = &self.plugin_catalog {
            return read_saved(path);
        }
        Ok(match self.plugins.start()? {
            Some(plugins) => plugins.add_to(Tasks::new(EgressPolicy::deny_all())).catalog().clone(),
            None => Catalog::builtin(),
        })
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
