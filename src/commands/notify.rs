//! `flow notify`.

use std::io::{self, IsTerminal};

use clap::{Args, Subcommand};
use flowstate_api::json::Document;
use flowstate_backend::Topic;
use flowstate_runtime::notify::{ChannelKind, NewChannel, PublicUrl};

use super::grants::read_value;
use crate::failure::{Failure, Outcome};
use crate::flags::{ConfigFlag, Format, Output};
use crate::runtime;
use crate::terminal::{self, Safe, table};

/// Be told when a run waits for you or fails
///
/// The service sends the notifications, so `flow up` is needed. A channel is yours and not a profile's: no workflow can
/// send to it or read its URL.
#[derive(Args)]
pub(crate) struct Notify {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Add(Add),
    /// List the channels, without their URLs
    List(List),
    /// Remove a channel, with all that it has yet to be sent
    Remove(Remove),
    /// Send a test message to every channel, or to one
    Test(Test),
    PublicUrl(SetPublicUrl),
}

/// Add a channel, or replace the one of that name
#[derive(Args)]
#[command(after_help = "Examples:
  flow notify add desktop
  flow notify add ntfy https://ntfy.sh/TOPIC
  flow notify add slack                    Asks for the incoming webhook's URL, or reads stdin
  flow notify add webhook https://ops.example.com/hook --on run.failed,run.completed")]
struct Add {
    /// desktop, slack, ntfy or webhook
    kind: ChannelKind,

    /// Where to send. It is kept as a secret; leave it out to keep it out of your shell's history too
    url: Option<String>,

    /// Its name, if you have several of one kind [default: the kind]
    #[arg(long)]
    name: Option<String>,

    /// Any of gate.opened, permission.requested, run.failed, run.held, run.stalled, schedule.missed and run.completed
    /// [default: all but the last]
    #[arg(long, value_name = "EVENT", value_delimiter = ',')]
    on: Vec<Topic>,

    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Args)]
struct List {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Args)]
struct Remove {
    /// Its name
    name: String,

    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Args)]
struct Test {
    /// The channel's name
    name: Option<String>,

    #[command(flatten)]
    config: ConfigFlag,
}

/// Show or set the address at which your phone reaches the service, through your tunnel or proxy
///
/// The links to gates then point there. Only those pages and webhooks answer under that name.
#[derive(Args)]
struct SetPublicUrl {
    #[arg(help = "Such as https://flow.example.com")]
    url: Option<PublicUrl>,

    /// Point links at this machine again
    #[arg(long, conflicts_with = "url")]
    unset: bool,

    #[command(flatten)]
    config: ConfigFlag,
}

impl Notify {
    pub(crate) fn run(self) -> Outcome {
        match self.action {
            Action::Add(command) => command.run(),
            Action::List(command) => command.run(),
            Action::Remove(Remove { name, config }) => {
                config.edit()?.remove_channel(&name)?;
                terminal::answer(Safe(&format!("removed {name}")))
            }
            Action::Test(command) => command.run(),
            Action::PublicUrl(command) => command.run(),
        }
    }
}

impl Add {
    fn run(self) -> Outcome {
        let Self { kind, url, name, on: topics, config } = self;
        let url = match url {
            Some(url) => url,
            None if kind == ChannelKind::Desktop => String::new(),
            None if io::stdin().is_terminal() => read_value("the URL")?,
            None => read_value("the URL").map_err(|failure| failure.and("a channel of this kind needs its URL"))?,
        };
        let shown = name.clone().unwrap_or_else(|| kind.as_str().into());
        let editor = config.edit()?;
        let signing_key = editor.add_channel(NewChannel { name, kind, url, topics })?;
        terminal::answer(format_args!("added {shown}; to try it: flow notify test {shown}"))?;
        signing_key
            .iter()
            .try_for_each(|key| terminal::answer(format_args!("verify its messages with the key {key}")))?;
        terminal::note("notifications are sent while the service is up; `flow status` says whether it is");
        if matches!(kind, ChannelKind::Slack | ChannelKind::Ntfy) && editor.config().public_url().is_none() {
            terminal::note(
                "links to gates will open only on this machine; for a phone, see `flow notify public-url --help`",
            );
        }
        Ok(())
    }
}

impl List {
    fn run(self) -> Outcome {
        let channels = self.config.read()?.channels()?.listed();
        let format = self.output.format;
        match format {
            Format::Json => format.print(&Vec::from_iter(channels.iter().map(Document::of))),
            Format::Jsonl => channels.iter().try_for_each(|channel| format.print(&Document::of(channel))),
            Format::Text if channels.is_empty() => {
                terminal::note(NO_CHANNEL);
                Ok(())
            }
            Format::Text => {
                let rows = channels.into_iter().map(|it| [it.name, it.kind, it.host, it.events.join(",")]);
                let head = ["NAME", "KIND", "HOST", "EVENTS"].map(String::from);
                terminal::answer(table("", &Vec::from_iter([head].into_iter().chain(rows))))
            }
        }
    }
}

const NO_CHANNEL: &str = "there is no channel; add one, as in `flow notify add desktop`";

impl Test {
    fn run(self) -> Outcome {
        let channels = self.config.read()?.channels()?;
        let names = self.name.map_or_else(|| channels.listed().into_iter().map(|it| it.name).collect(), |it| vec![it]);
        if names.is_empty() {
            return Err(Failure::new(NO_CHANNEL));
        }
        runtime::block_on(async {
            let mut failures = Vec::new();
            for name in names {
                match channels.get(&name)?.test().await {
                    Ok(()) => terminal::answer(Safe(&format!("sent a test to {name}")))?,
                    Err(why) => failures.push(format!("the test did not reach {name}: {why}")),
                }
            }
            if failures.is_empty() { Ok(()) } else { Err(Failure::Refused(failures)) }
        })
    }
}

impl SetPublicUrl {
    fn run(self) -> Outcome {
        if self.url.is_some() || self.unset {
            let mut editor = self.config.edit()?;
            editor.set_public_url(self.url.as_ref());
            editor.save()?;
        }
        match self.config.read()?.public_url() {
            Some(url) => terminal::answer(format_args!("links to gates start with {url}/gate/")),
            None => terminal::answer("links to gates point at this machine"),
        }
    }
}
