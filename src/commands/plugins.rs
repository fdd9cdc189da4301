//! `flow plugins`.

use clap::Args;
use flowstate_api::{json, pb};
use flowstate_engine::catalog::CLAIMS_SCHEMA_VERSION;

use crate::failure::Outcome;
use crate::flags::{Format, Output, PluginFlags, ProfileFlags};
use crate::terminal::{self, FAINT, STRONG, Safe, table};

/// Start the plugins, and list their tasks and secret schemes
///
/// A plugin is a program named flowstate-plugin-NAME in a plugin directory. Its task `t` is `NAME.t` in a Flowfile.
#[derive(Args)]
#[command(after_help = "\
Examples:
  flow plugins --plugin-dir plugins
  flow plugins --plugin-dir plugins -o json > plugins.json
  flow validate workflow.yaml --plugin-catalog plugins.json")]
pub(crate) struct Plugins {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    plugins: PluginFlags,

    #[command(flatten)]
    profile: ProfileFlags,
}

impl Plugins {
    pub(crate) fn run(self) -> Outcome {
        let none = || pb::PluginCatalog { claims_schema_version: CLAIMS_SCHEMA_VERSION, ..Default::default() };
        let catalog = self.plugins.catalog(&self.profile)?.plugins().cloned().unwrap_or_else(none);
        if catalog.search_path.is_empty() {
            terminal::note("no plugin directory is named; pass --plugin-dir, or set FLOWSTATE_PLUGIN_DIR");
        } else if catalog.plugins.is_empty() {
            terminal::note(&format!("there is no flowstate-plugin-* in {}", catalog.search_path.join(" or ")));
        }
        match self.output.format {
            Format::Text => catalog.plugins.iter().try_for_each(show),
            Format::Json => Format::Json.print(&json::Document::of(&catalog)),
            Format::Jsonl => {
                catalog.plugins.iter().try_for_each(|plugin| Format::Jsonl.print(&json::Document::of(plugin)))
            }
        }
    }
}

fn show(plugin: &pb::PluginDescription) -> Outcome {
    let [name, version, description, path] =
        [&plugin.name, &plugin.version, &plugin.description, &plugin.path].map(|text| Safe(text));
    let tasks = plugin.tasks.iter().map(|task| [task.name.clone(), task.summary.clone()]);
    let schemes = plugin.secret_schemes.iter().map(|scheme| [format!("{scheme}:"), "A secret scheme.".into()]);
    let rows = table("  ", &Vec::from_iter(tasks.chain(schemes)));
    terminal::answer(format_args!(
        "{STRONG}{name}{STRONG:#} {version}: {description}\n  {FAINT}{path}{FAINT:#}\n{rows}"
    ))
}
