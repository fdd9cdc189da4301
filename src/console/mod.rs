//! The debugger's console: shows what a session says, and feeds it commands.

mod editor;
mod lines;

use std::io::{self, IsTerminal, Write};

use clap::builder::styling::Style;
use flowstate_engine::Run;
use flowstate_rehearse::debug::{DebuggedLocalRun, Debuggee, Fragment, PROMPT, Session, SessionPoll, Tone};
use flowstate_rehearse::{LocalRun, Progress};
use tokio::runtime::Handle;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use self::editor::Editor;
use self::lines::Lines;
use crate::failure::{Failure, Outcome};
use crate::terminal::{ERROR, FAINT, NOTE, WARNING};

/// Where a session's commands come from.
pub(crate) enum Commands {
    Stdin,
    /// The text of a script.
    Script(String),
}

/// Where a session's output goes.
#[derive(Clone, Copy)]
enum Stream {
    Stdout,
    Stderr,
}

/// The answer to a request for the next command.
enum Read {
    Line(String),
    Interrupted,
    End,
}

enum Source {
    Editor(Box<Editor>),
    Stdin(Lines),
    Script(std::vec::IntoIter<String>),
}

/// Debugs a real run, on stderr. It blocks, and must be called on a multi-threaded runtime.
pub(crate) fn debug_local(
    settings: LocalRun,
    run: Run,
    report: impl FnMut(Progress) + Send,
    commands: Commands,
) -> Outcome<Run> {
    let cancel = settings.cancel.clone();
    let run = DebuggedLocalRun::start(settings, run, Handle::current(), report).map_err(|refusal| {
        Failure::new(format!("{refusal}; add --reveal-sensitive, or debug a test case with `flow test --debug`"))
    })?;
    Ok(block_in_place(|| debug(run, commands, Stream::Stderr, &cancel)).into_run())
}

/// Debugs a test case or a replay, on stdin and stdout.
pub(crate) fn debug_on_stdin<D: Debuggee>(debuggee: D) -> D {
    debug(debuggee, Commands::Stdin, Stream::Stdout, &CancellationToken::new())
}

/// Debugs `debuggee` until the session is over. While it is held, `cancel` acts as `quit`.
fn debug<D: Debuggee>(debuggee: D, commands: Commands, stream: Stream, cancel: &CancellationToken) -> D {
    // A terminal shows what is typed, so an echo there would show it twice.
    let is_typed = matches!(commands, Commands::Stdin) && io::stdin().is_terminal() && stream.is_terminal();
    let mut source = match commands {
        Commands::Script(text) => Source::Script(Vec::from_iter(text.lines().map(str::to_owned)).into_iter()),
        Commands::Stdin => {
            Editor::open().map_or_else(|| Source::Stdin(Lines::open()), |editor| Source::Editor(editor.into()))
        }
    };
    let mut session = Session::new(debuggee);
    loop {
        match session.poll() {
            SessionPoll::Say(Fragment { tone: Tone::Prompt, .. }) if is_typed => {}
            SessionPoll::Say(Fragment { text, tone }) => {
                stream.write(&format!("{0}{1}{0:#}\n", style(tone), text.trim_end_matches('\n')))
            }
            SessionPoll::Working => {}
            SessionPoll::Held => {
                let read = match &mut source {
                    Source::Editor(editor) => editor.read(session.completer()),
                    Source::Stdin(lines) if is_typed => prompted(stream, || lines.read(cancel)),
                    Source::Stdin(lines) => lines.read(cancel),
                    Source::Script(lines) => Ok(lines.next().map_or(Read::End, Read::Line)),
                };
                obey(&mut session, read);
            }
            SessionPoll::Over => return session.into_debuggee(),
        }
    }
}

/// Prompts on a terminal that has no editor.
fn prompted(stream: Stream, read: impl FnOnce() -> io::Result<Read>) -> io::Result<Read> {
    stream.write(PROMPT);
    let read = read();
    if !matches!(read, Ok(Read::Line(_))) {
        stream.write("\n");
    }
    read
}

fn obey(session: &mut Session<impl Debuggee>, read: io::Result<Read>) {
    match read {
        Ok(Read::Line(line)) => drop(session.command(&line)),
        Ok(Read::End) => session.end_input(),
        Ok(Read::Interrupted) => drop(session.command("quit")),
        Err(error) => {
            Failure::new(format!("cannot read the next command: {error}")).report();
            session.command("quit");
        }
    }
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Break => NOTE,
        Tone::Prompt => FAINT,
        Tone::Info => Style::new(),
        Tone::Warning => WARNING,
        Tone::Danger => ERROR,
    }
}

impl Stream {
    fn is_terminal(self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Stderr => io::stderr().is_terminal(),
        }
    }

    /// A console that nobody reads must not stop a run half way, so a failure to write is passed over.
    fn write(self, text: &str) {
        let write = |stream: &mut dyn Write| stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
        let _ = match self {
            Self::Stdout => write(&mut anstream::stdout()),
            Self::Stderr => write(&mut anstream::stderr()),
        };
    }
}
