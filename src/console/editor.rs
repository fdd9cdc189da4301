//! Reading commands from a terminal, with editing, history and completion.

use std::io::{self, IsTerminal};

use flowstate_rehearse::debug::{Completer, Completions, PROMPT};
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{Behavior, CompletionType, Config, Context};

use super::Read;

/// On these rustyline does no editing, and prompts on stdout, which may be carrying a run's result.
const PLAIN_TERMINALS: [&str; 3] = ["dumb", "cons25", "emacs"];

/// Its history is never saved, as a command may quote a secret.
pub(super) struct Editor(rustyline::Editor<Helper, MemHistory>);

impl Editor {
    /// The editor, if stdin is a terminal that can have one.
    pub(super) fn open() -> Option<Self> {
        let term = std::env::var("TERM").unwrap_or_default();
        if !io::stdin().is_terminal() || PLAIN_TERMINALS.iter().any(|plain| plain.eq_ignore_ascii_case(&term)) {
            return None;
        }
        let config = Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
        // A bracketed paste would make one command of several lines.
        let config = config.auto_add_history(true).bracketed_paste(false).build();
        rustyline::Editor::with_history(config, MemHistory::new()).ok().map(Self)
    }

    pub(super) fn read(&mut self, completer: Completer) -> io::Result<Read> {
        self.0.set_helper(Some(Helper(completer)));
        match self.0.readline(PROMPT) {
            Ok(line) => Ok(Read::Line(line)),
            Err(ReadlineError::Interrupted) => Ok(Read::Interrupted),
            Err(ReadlineError::Eof) => Ok(Read::End),
            Err(error) => Err(io::Error::other(error)),
        }
    }
}

struct Helper(Completer);

impl rustyline::completion::Completer for Helper {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let Completions { start, candidates } = self.0.complete(&line[..cursor]);
        Ok((start, candidates))
    }
}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Helper {}
impl rustyline::validate::Validator for Helper {}
impl rustyline::Helper for Helper {}
