//! Commands that are all known beforehand: checking them, and playing them to a session.

use flowstate_engine::Plan;

use super::command::{Fault, Line};
use super::debuggee::Debuggee;
use super::session::{NO_WAY_BACK, Session, SessionPoll};
use super::transcript::Transcript;
use super::verb::Verb;
use super::voice::{Fragment, Tone};

/// A session that a script drove to its end.
pub struct Played<D> {
    /// What the session said.
    pub transcript: Transcript,
    /// The commands that it accepted, spelled out.
    pub script: Vec<String>,
    /// What was debugged, as the session left it.
    pub debuggee: D,
}

/// Drives a session with `commands`. Gives nothing if `is_cancelled` turns true before the session is over.
pub fn play<D: Debuggee>(
    debuggee: D,
    commands: &[impl AsRef<str>],
    mut transcript: Transcript,
    is_cancelled: impl Fn() -> bool,
) -> Option<Played<D>> {
    let mut session = Session::new(debuggee);
    let mut commands = commands.iter();
    let mut script = Vec::new();
    while !is_cancelled() {
        match session.poll() {
            SessionPoll::Say(fragment) => transcript.push(fragment),
            SessionPoll::Working => {}
            SessionPoll::Held => match commands.next() {
                Some(command) => script.extend(session.command(command.as_ref())),
                None => session.end_input(),
            },
            SessionPoll::Over => {
                if commands.len() > 0 {
                    let text = format!("the session ended with {} command(s) unread\n", commands.len());
                    transcript.push(Fragment { text, tone: Tone::Warning });
                }
                return Some(Played { transcript, script, debuggee: session.into_debuggee() });
            }
        }
    }
    None
}

/// Something in a script that a session would refuse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptFault {
    /// Its line, from 1.
    pub line: usize,
    /// Its column, from 1, in characters.
    pub column: usize,
    /// What is wrong, and what to do. It may quote the script, so it is not safe for a terminal as it is.
    pub message: String,
}

/// Finds the faults in a script for a real run of `plan`, before that run has had any effect.
pub fn check_script<'a>(script: &'a str, plan: &'a Plan) -> impl Iterator<Item = ScriptFault> + 'a {
    (1..).zip(script.lines()).filter_map(move |(line, text)| {
        let Fault { offset, message } = check_line(text, plan).err()?;
        Some(ScriptFault { line, column: text[..offset].chars().count() + 1, message })
    })
}

fn check_line(text: &str, plan: &Plan) -> Result<(), Fault> {
    let refuse = |message: &str| Err(Fault { offset: 0, message: message.to_owned() });
    if text.trim().is_empty() {
        return refuse("a blank line would step the run; write `step`, or `#` for a gap");
    }
    let Some(line) = Line::split(text) else { return Ok(()) };
    match line.verb(&Verb::ALL)? {
        Verb::Back => refuse(NO_WAY_BACK),
        Verb::Delete => line.command(Verb::Delete, plan).and_then(|_| line.command(Verb::Until, plan)).map(drop),
        verb => line.command(verb, plan).map(drop),
    }
}
