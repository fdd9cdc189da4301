//! `flow tools`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueHint};
use flowstate_plugins::mcp::{Server, ServerConfig, name_part};
use flowstate_runtime::{Config, literal, parse_server, read_servers};
use flowstate_tasks::TaskProvider;
use serde_json::{Map, Value, json};

use super::permissions::Listing;
use crate::failure::{Failure, Outcome};
use crate::flags::{Grantees, text_or};
use crate::runtime;
use crate::terminal::{self, Safe};

/// Let workflows call the tools of an MCP server
///
/// Tool `t` of server `s` is the task `s.t`. Every process follows within a second, with no restart.
#[derive(Args)]
pub(crate) struct Tools {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Add(Add),
    Import(Import),
    /// List the servers of each profile
    List(Listing),
    /// Take a server away, and forget its sign-in
    Remove(Remove),
}

/// Add a server, after checking that it answers. It signs in with OAuth if the server asks
#[derive(Args)]
#[command(after_help = "Examples:
  flow tools add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  flow tools add tracker https://mcp.example.com/mcp
  flow tools add tracker                  Sign in again, or give it to another --profile")]
struct Add {
    /// What comes before the dot in its tasks' names. Given a URL alone, it is taken from the domain
    name: String,

    /// Where it serves streamable HTTP
    url: Option<String>,

    /// The program that serves it on stdio, and its arguments
    #[arg(last = true, conflicts_with = "url")]
    command: Vec<String>,

    /// A variable for the program. With no value, it is copied from this shell; repeat for more
    #[arg(long, value_name = "NAME[=VALUE]", requires = "command")]
    env: Vec<String>,

    /// A header for each request; repeat for more
    #[arg(long, value_name = "NAME: VALUE", conflicts_with = "command")]
    header: Vec<String>,

    /// The OAuth client to sign in as, if the server does not register clients itself
    #[arg(long, value_name = "ID", conflicts_with = "command")]
    client_id: Option<String>,

    #[command(flatten)]
    grantees: Grantees,
}

/// Add the servers of an agent host's settings file, as they are now
#[derive(Args)]
struct Import {
    /// A JSON file with `mcpServers` or `servers`
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    #[command(flatten)]
    grantees: Grantees,
}

#[derive(Args)]
struct Remove {
    /// The server's name
    name: String,

    #[command(flatten)]
    grantees: Grantees,
}

impl Tools {
    pub(crate) fn run(self) -> Outcome {
        match self.action {
            Action::Add(command) => command.run(),
            Action::Import(command) => command.run(),
            Action::List(listing) => listing.run("tools"),
            Action::Remove(command) => command.run(),
        }
    }
}

impl Add {
    fn run(&self) -> Outcome {
        let config = self.grantees.config.edit()?.config().clone();
        let (name, entry) = self.entry(&config)?;
        let mut server = parse(&name, &entry)?;
        let entry = server.portable_entry().map_err(|why| Failure::new(format!("cannot add {name}: {why}")))?;
        server.use_sign_ins(&config.sign_ins());

        let tasks = runtime::block_on(async {
            let has_token = entry["headers"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys)
                .any(|it| it.eq_ignore_ascii_case("authorization"));
            if let Some(sign_in) = config.sign_in_of(&entry).filter(|_| !has_token) {
                sign_in.run(self.client_id.clone(), visit).await?;
            }
            let server = Server::new(server, terminal::child_log());
            let tasks = server.tasks().await;
            server.stop().await;
            tasks.map_err(|why| Failure::new(format!("{name} was not added: {why}")))
        })?;

        let mut editor = self.grantees.config.edit()?;
        editor.add_server(&self.grantees.profiles(), &name, with_shell_path(entry))?;
        editor.save()?;
        let count = terminal::count(tasks.names().count(), "tool");
        terminal::answer(format_args!(
            "added {name} with {count} for {}; `flow tasks` lists them",
            self.grantees.listed()
        ))
    }

    /// The server's name, and its entry as an `mcpServers` file would have it.
    fn entry(&self, config: &Config) -> Outcome<(String, Value)> {
        let (name, url) = match &self.url {
            None if self.name.contains("://") && self.command.is_empty() => (name_from(&self.name)?, Some(&self.name)),
            url => (name_part(&self.name), url.as_ref()),
        };
        let entry = match (url, self.command.split_first()) {
            (Some(url), _) => {
                json!({"url": literal(url), "headers": self.header.iter().map(|it| header(it)).collect::<Outcome<Map<_, _>>>()?})
            }
            (None, Some((program, arguments))) => json!({
                "command": literal(program),
                "args": Vec::from_iter(arguments.iter().map(|argument| literal(argument))),
                "env": self.env.iter().map(|it| variable(it)).collect::<Outcome<Map<_, _>>>()?,
            }),
            (None, None) if !self.header.is_empty() => {
                return Err(Failure::new("--header needs the server's URL; give that too"));
            }
            (None, None) => config.server_entries()?.remove(&name).ok_or_else(|| {
                Failure::new(format!("no MCP server was added as {name:?}; give its URL, or `--` and its command"))
            })?,
        };
        Ok((name, entry))
    }
}

impl Import {
    fn run(&self) -> Outcome {
        let servers = read_servers(&self.file)?;
        let mut editor = self.grantees.config.edit()?;
        let mut added = Vec::new();
        for server in servers {
            let name = &server.prefix;
            match server.portable_entry() {
                Ok(entry) if is_flow(&entry) => {}
                Ok(entry) => {
                    let may_need_sign_in = entry["headers"].as_object().is_some_and(Map::is_empty);
                    let advice = format!("; if it needs a sign-in, run `flow tools add {name}`");
                    added.push(format!(
                        "added {name} for {}{}",
                        self.grantees.listed(),
                        if may_need_sign_in { &advice } else { "" }
                    ));
                    editor.add_server(&self.grantees.profiles(), name, with_shell_path(entry))?;
                }
                Err(why) => terminal::warn(&format!("{name} was left out: {}:{why}", self.file.display())),
            }
        }
        if added.is_empty() {
            return Err(Failure::new(format!("{} names no other MCP server that can be used", self.file.display())));
        }
        editor.save()?;
        added.iter().try_for_each(terminal::answer)
    }
}

impl Remove {
    fn run(&self) -> Outcome {
        let name = name_part(&self.name);
        if !self.grantees.config.edit()?.drop_server(&self.grantees.profiles(), &name)? {
            let profiles = self.grantees.listed();
            return Err(Failure::new(format!("there is no MCP server {name:?} for {profiles}; see `flow tools list`")));
        }
        terminal::answer(format_args!("removed {name} for {}", self.grantees.listed()))
    }
}

fn parse(name: &str, entry: &Value) -> Outcome<ServerConfig> {
    let folder = std::env::current_dir().map_err(|error| Failure::new(format!("cannot use this folder: {error}")))?;
    parse_server(name, entry, &folder)
        .map_err(|problems| crate::files::invalid(name, problems))?
        .filter(|_| !is_flow(entry))
        .ok_or_else(|| Failure::new("that is Flowstate itself, which would start without end; name another server"))
}

fn is_flow(entry: &Value) -> bool {
    let program = entry["command"].as_str().and_then(|command| Path::new(command).file_stem());
    program.is_some_and(|program| program == "flow") && entry["args"][0] == "mcp"
}

fn visit(url: &str) {
    terminal::tell(format_args!("To sign in, open this address in a browser:\n{}", Safe(url)));
    // The server chose the URL, and another scheme could start any program.
    if io::stdin().is_terminal() && url.starts_with("https://") {
        let _the_address_is_shown = open::that_detached(url);
    }
}

/// `example` for `https://mcp.example.com/mcp`.
fn name_from(url: &str) -> Outcome<String> {
    let url = url::Url::parse(url).ok();
    let label = url.as_ref().and_then(|url| url.domain()?.rsplit('.').nth(1));
    label
        .map(name_part)
        .ok_or_else(|| Failure::new("this URL suggests no name for the server; write `flow tools add NAME URL`"))
}

fn header(text: &str) -> Outcome<(String, Value)> {
    let (name, value) =
        text.split_once(':').ok_or_else(|| Failure::new("--header needs a name, then `:`, then a value"))?;
    Ok((name.trim().into(), literal(value.trim())))
}

fn variable(text: &str) -> Outcome<(String, Value)> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.into(), literal(value))),
        None => match text_or(None, text)? {
            Some(value) => Ok((text.into(), literal(&value))),
            None => Err(Failure::new(format!(
                "--env {text}: this shell has no such variable; export it, or write {text}=VALUE"
            ))),
        },
    }
}

/// Gives a server that is a program this shell's `PATH`, unless its entry has one.
fn with_shell_path(mut entry: Value) -> Value {
    if let Some((env, path)) = entry.get_mut("env").and_then(Value::as_object_mut).zip(super::shell_path()) {
        env.entry("PATH").or_insert(literal(&path));
    }
    entry
}
