//! `flow setup`.

mod edit;

use std::env::home_dir;
use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};
use flowstate_runtime::{config_folder, replace_file};

use self::edit::Change;
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit, lasting_program_path, path_text};
use crate::flags::variable;
use crate::terminal::{self, ERROR, SUCCESS, Safe};

/// Claude Code keeps its history in the same file.
const SETTINGS: Limit = Limit { what: "a host's settings", mebibytes: 128 };

/// Add Flowstate to an agent host's settings
///
/// It shows the change and asks before it writes. The rest of the file is kept, with its comments, and so are any
/// arguments that Flowstate already has there.
#[derive(Args)]
pub(crate) struct Setup {
    /// The agent host
    host: Host,

    /// Write the change without asking
    #[arg(short, long)]
    yes: bool,

    /// Change this file, such as a project's, in place of the user's settings
    #[arg(long, value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Host {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    #[value(aliases = ["vs-code", "code"])]
    Vscode,
    Codex,
}

impl Host {
    fn file(self) -> Option<PathBuf> {
        let folder = |name| variable(name).map(PathBuf::from);
        Some(match self {
            Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR").or_else(home_dir)?.join(".claude.json"),
            Self::ClaudeDesktop => config_folder()?.join("Claude").join("claude_desktop_config.json"),
            Self::Cursor => home_dir()?.join(".cursor").join("mcp.json"),
            Self::Vscode => config_folder()?.join("Code").join("User").join("mcp.json"),
            Self::Codex => folder("CODEX_HOME").or_else(|| Some(home_dir()?.join(".codex")))?.join("config.toml"),
        })
    }
}

impl Setup {
    pub(crate) fn run(self) -> Outcome {
        let path = self.file.clone().or_else(|| self.host.file());
        let path = path.ok_or_else(|| Failure::new("you have no home folder; name the settings with --file"))?;
        let name = path.display().to_string();
        let program = path_text(&lasting_program_path()?)?;
        let plan = || -> Outcome<Change> {
            let text = if path.exists() { File::open(&path, SETTINGS)?.text()?.into_owned() } else { String::new() };
            let change = match self.host {
                Host::Codex => edit::toml(&text, &program),
                Host::Vscode => edit::json(&text, "servers", &program),
                _ => edit::json(&text, "mcpServers", &program),
            };
            change.map_err(|why| Failure::new(format!("{name} was not changed: {why}")))
        };

        let Change { before, after, .. } = plan()?;
        if before.as_ref() == Some(&after) {
            return terminal::answer(format_args!("{} already starts this flow", Safe(&name)));
        }
        terminal::answer(Safe(&name))?;
        before.iter().try_for_each(|line| terminal::answer(format_args!("{ERROR}- {}{ERROR:#}", Safe(line))))?;
        terminal::answer(format_args!("{SUCCESS}+ {}{SUCCESS:#}", Safe(&after)))?;
        if !self.yes {
            confirm()?;
        }
        // The host may have written the file while the question was open.
        replace_file(&path, plan()?.text)?;
        terminal::answer("written; restart the host, or start a new conversation in it")
    }
}

fn confirm() -> Outcome {
    if !terminal::can_ask() {
        return Err(Failure::new("nothing was written, since there is no terminal to ask on; pass --yes"));
    }
    terminal::ask("Write this? [y/N]");
    match terminal::read_reply().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::new("nothing was written")),
    }
}
