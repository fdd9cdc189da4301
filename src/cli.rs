//! The command line as a whole: parsing it, and handing over to a command.

use anstream::ColorChoice;
use clap::builder::Styles;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    adopt, backup, compile, completion, control, debug, eval, get, grants, init, list, login, logs, mcp, notify,
    plugins, prune, resume, run, saved, schedule, server, service, setup, source, state, task, tasks, test, timeline,
    token, validate, version, watch, worker,
};
use crate::failure::{Failure, Outcome};
use crate::terminal::{self, NOTE, SUCCESS, Safe};
use crate::unsupported;

const STYLES: Styles = Styles::styled().header(SUCCESS).usage(SUCCESS).literal(NOTE);

/// Check and run workflows written as Flowfiles, from a terminal or from an AI agent
#[derive(Parser)]
#[command(name = "flow", version, styles = STYLES, max_term_width = 100)]
#[command(after_help = "\
Get started:
  flow init                       Write a workflow and its tests
  flow validate workflow.yaml     Find its faults, and run nothing
  flow test .                     Run its tests, with stubs and a virtual clock
  flow run local workflow.yaml    Run it here and now
  flow run workflow.yaml          Run it durably, through crashes and long waits
  flow setup claude-code          Let an agent do the same
  flow up                         Keep runs and schedules going, with nothing open
  flow open                       See them, and answer what waits for you

Exit codes: 0 success; 1 a fault, a refusal or a run that did not complete; 2 a bad command line.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Never use colour (also NO_COLOR=1)
    #[arg(long, global = true, help_heading = "Global options", display_order = 100)]
    no_color: bool,

    /// Say more: each task attempt, each file passed over, each test case's trace
    #[arg(short, long, global = true, help_heading = "Global options", display_order = 100)]
    verbose: bool,
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "a process has only one")]
enum Command {
    Setup(setup::Setup),
    Init(init::Init),
    Validate(validate::Validate),
    Test(test::Test),
    Debug(debug::Debug),
    Compile(compile::Compile),
    Fmt(source::Fmt),
    Fix(source::Fix),
    Lint(source::Lint),
    Breaking(source::Breaking),
    Graph(source::Graph),
    Lsp(source::Lsp),
    Schema(source::Schema),
    Run(run::Run),
    Get(get::Get),
    Watch(watch::Watch),
    List(list::List),
    Timeline(timeline::Timeline),
    Logs(logs::Logs),
    Signal(control::Signal),
    Cancel(control::Cancel),
    Terminate(control::Terminate),
    Resume(resume::Resume),
    Save(saved::Save),
    Workflows(saved::Workflows),
    Show(saved::Show),
    Unsave(saved::Unsave),
    Schedule(schedule::Schedule),
    State(state::State),
    Allow(grants::Allow),
    Deny(grants::Deny),
    Revoke(grants::Revoke),
    Permissions(grants::Permissions),
    Secret(grants::Secret),
    Tools(grants::Tools),
    Model(grants::Model),
    Up(service::Up),
    Down(service::Down),
    Status(service::Status),
    Open(service::Open),
    Notify(notify::Notify),
    Server(server::Server),
    Token(token::Token),
    Login(login::Login),
    Logout(login::Logout),
    Worker(worker::Worker),
    Adopt(adopt::Adopt),
    Prune(prune::Prune),
    Backup(backup::Backup),
    Restore(backup::Restore),
    Tasks(tasks::Tasks),
    Task(task::Task),
    Plugins(plugins::Plugins),
    Eval(eval::Eval),
    Mcp(mcp::Mcp),
    Completion(completion::Completion),
    Version(version::Version),
}

/// Does what the process's arguments ask.
pub(crate) fn run() -> Outcome {
    // Help and usage errors are printed before there is a parsed `no_color` to consult.
    if std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--no-color") {
        ColorChoice::Never.write_global();
    }
    let matches = test::yield_to_path(Cli::command()).try_get_matches();
    let Cli { command, verbose, .. } = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => return Err(Failure::Usage(explain(escape_usage_error(error)))),
        Err(help) => return terminal::answer(help.render().ansi().to_string().trim_end()),
    };
    match command {
        Command::Init(command) => command.run(),
        Command::Validate(command) => command.run(verbose),
        Command::Test(command) => command.run(verbose),
        Command::Debug(command) => command.run(verbose),
        Command::Compile(command) => command.run(),
        Command::Fmt(command) => command.run(verbose),
        Command::Fix(command) => command.run(verbose),
        Command::Lint(command) => command.run(verbose),
        Command::Breaking(command) => command.run(),
        Command::Graph(command) => command.run(verbose),
        Command::Lsp(command) => command.run(),
        Command::Schema(command) => command.run(),
        Command::Run(command) => command.run(verbose),
        Command::Get(command) => command.run(),
        Command::Watch(command) => command.run(),
        Command::List(command) => command.run(),
        Command::Timeline(command) => command.run(),
        Command::Logs(command) => command.run(),
        Command::Signal(command) => command.run(),
        Command::Cancel(command) => command.run(),
        Command::Terminate(command) => command.run(),
        Command::Resume(command) => command.run(),
        Command::Setup(command) => command.run(),
        Command::Save(command) => command.run(),
        Command::Workflows(command) => command.run(),
        Command::Show(command) => command.run(),
        Command::Unsave(command) => command.run(),
        Command::Allow(command) => command.run(),
        Command::Deny(command) => command.run(),
        Command::Revoke(command) => command.run(),
        Command::Permissions(command) => command.run(),
        Command::Secret(command) => command.run(),
        Command::Tools(command) => command.run(),
        Command::Model(command) => command.run(),
        Command::State(command) => command.run(),
        Command::Up(command) => command.run(verbose),
        Command::Down(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Open(command) => command.run(),
        Command::Notify(command) => command.run(),
        Command::Schedule(command) => command.run(),
        Command::Server(command) => command.run(verbose),
        Command::Token(command) => command.run(),
        Command::Login(command) => command.run(),
        Command::Logout(command) => command.run(),
        Command::Worker(command) => command.run(),
        Command::Adopt(command) => command.run(),
        Command::Prune(command) => command.run(),
        Command::Backup(command) => command.run(),
        Command::Restore(command) => command.run(),
        Command::Tasks(command) => command.run(),
        Command::Task(command) => command.run(verbose),
        Command::Plugins(command) => command.run(),
        Command::Eval(command) => command.run(),
        Command::Mcp(command) => command.run(verbose),
        Command::Completion(command) => command.run(),
        Command::Version(command) => command.run(),
    }
}

/// Escapes the arguments that a usage error quotes, and drops the tips that would repeat them.
fn escape_usage_error(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue] {
        let Some(ContextValue::String(written)) = error.get(kind) else { continue };
        let safe = Safe(written).to_string();
        if safe != *written {
            error.insert(kind, ContextValue::String(safe));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

/// Replaces clap's guess at a near name where the real cause is known.
fn explain(mut error: clap::Error) -> clap::Error {
    let written = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let cause = match error.kind() {
        ErrorKind::UnknownArgument => unsupported::explain_flag(&written(ContextKind::InvalidArg)),
        ErrorKind::InvalidSubcommand => unsupported::explain_command(&written(ContextKind::InvalidSubcommand)),
        _ => None,
    };
    if let Some(cause) = cause {
        error.remove(ContextKind::SuggestedArg);
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::Usage);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![cause.into()]));
    }
    error
}
