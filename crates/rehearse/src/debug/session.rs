//! The state machine of a debugging session.

use flowstate_api::Refusal;
use flowstate_cel::Map;
use flowstate_engine::{Address, Frame, TraceKind};

use super::breakpoints::Breakpoints;
use super::command::{Command, Line};
use super::complete::Completer;
use super::debuggee::{Autopsy, Debuggee};
use super::describe::names_at;
use super::target::{Target, is_inside};
use super::verb::Verb;
use super::voice::{Fragment, SessionOutput, Tone};
use crate::testing::Advance;

/// What stands before a command, in a terminal and in the echo.
pub const PROMPT: &str = "debug> ";

pub(super) const NO_WAY_BACK: &str = "`back` would repeat the effects of a real run; debug a test case to step back";

/// Holds a run at step boundaries, and answers commands there.
///
/// A front end [polls](Self::poll) it, and gives it a [command](Self::command) whenever it is [`SessionPoll::Held`].
pub struct Session<D> {
    debuggee: D,
    /// A copy of the debuggee at its start. `back` replays from it, so no history of states has to be kept.
    start: Option<D>,
    state: State<D>,
    /// How many step boundaries the run has come to.
    boundaries: u64,
    breakpoints: Breakpoints,
    /// Whether more commands may come.
    attended: bool,
    voice: SessionOutput,
}

/// What a session has for its front end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionPoll {
    /// Something to show.
    Say(Fragment),
    /// Nothing yet. This is the time to check for cancellation.
    Working,
    /// It waits for [`Session::command`] or [`Session::end_input`].
    Held,
    /// It is over.
    Over,
}

enum State<D> {
    /// Silently running a copy to its end. A value may be shown long before a callee's input or a declared output
    /// marks it as sensitive, and this is how the session knows in time.
    Scouting(D),
    Running(Goal),
    /// Silently replaying from the start, up to the step boundary with this number.
    Rewinding(u64),
    Held(Frame),
    /// Held after the end.
    Autopsy(Autopsy),
    Over,
}

/// Where the run stops, if no breakpoint stops it sooner.
enum Goal {
    Anywhere,
    Outside(Address),
    At(Target),
    Nowhere,
}

impl Goal {
    fn is_met(&self, address: &Address) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Outside(container) => !is_inside(address, container),
            Self::At(target) => target.matches(address),
            Self::Nowhere => false,
        }
    }
}

impl<D: Debuggee> Session<D> {
    /// A session that will hold `debuggee` before its first step.
    pub fn new(debuggee: D) -> Self {
        let scout =
            debuggee.fork().filter(|scout| scout.run().plan().declares_sensitive() && scout.redaction().is_none());
        Self {
            start: debuggee.fork(),
            state: scout.map_or(State::Running(Goal::Anywhere), State::Scouting),
            boundaries: 0,
            breakpoints: Breakpoints::default(),
            attended: true,
            voice: SessionOutput::new(debuggee.redactor(), debuggee.redaction()),
            debuggee,
        }
    }

    /// Moves the session on a little.
    pub fn poll(&mut self) -> SessionPoll {
        if let Some(fragment) = self.voice.take() {
            return SessionPoll::Say(fragment);
        }
        match &mut self.state {
            State::Scouting(scout) => {
                if scout.advance() == Advance::Ended {
                    self.voice.redactor = scout.redactor();
                    self.state = State::Running(Goal::Anywhere);
                }
            }
            State::Running(_) | State::Rewinding(_) => self.advance(),
            State::Held(_) | State::Autopsy(_) => return SessionPoll::Held,
            State::Over => return SessionPoll::Over,
        }
        SessionPoll::Working
    }

    /// Echoes and obeys one line. If it was accepted, gives it back as a script keeps it.
    pub fn command(&mut self, text: &str) -> Option<String> {
        if !matches!(self.state, State::Held(_) | State::Autopsy(_)) {
            return None;
        }
        self.voice.say(Tone::Prompt, format_args!("{PROMPT}{text}"));
        let line = Line::split(text)?;
        self.accept(&line).map_err(|refusal| self.voice.say(Tone::Warning, refusal)).ok()
    }

    /// Says that no command will come. The run goes on to its end.
    pub fn end_input(&mut self) {
        self.attended = false;
        match self.state {
            State::Held(_) => {
                self.voice.say(Tone::Warning, "no more commands; the run goes on to its end");
                self.state = State::Running(Goal::Nowhere);
            }
            State::Autopsy(_) => self.state = State::Over,
            _ => {}
        }
    }

    /// Completes commands for where the session is held.
    pub fn completer(&self) -> Completer {
        Completer {
            verbs: self.verbs(),
            plan: self.debuggee.run().plan().clone(),
            breakpoints: self.breakpoints.names().cloned().collect(),
            names: self.names(),
            redactor: self.voice.redactor.clone(),
        }
    }

    /// Gives back what was debugged.
    pub fn into_debuggee(self) -> D {
        self.debuggee
    }

    fn advance(&mut self) {
        match self.debuggee.advance() {
            Advance::Trace(trace) if trace.kind == TraceKind::Entering => {
                self.arrive(Frame { address: trace.address, step: trace.step });
            }
            Advance::Trace(_) if matches!(self.state, State::Rewinding(_)) => {}
            Advance::Trace(trace) => self.voice.trace(self.debuggee.run().plan(), &trace),
            Advance::Working => {}
            Advance::Ended => self.conclude(),
        }
    }

    fn arrive(&mut self, frame: Frame) {
        self.boundaries += 1;
        let run = self.debuggee.run();
        let stops = match &self.state {
            State::Rewinding(boundary) => self.boundaries == *boundary,
            State::Running(goal) => goal.is_met(&frame.address) || self.breakpoints.hit(run, &frame, &mut self.voice),
            _ => false,
        };
        if stops {
            self.voice.stop(run.plan(), &frame);
            self.state = if self.attended { State::Held(frame) } else { State::Running(Goal::Nowhere) };
        }
    }

    fn conclude(&mut self) {
        self.voice.say(Tone::Info, self.debuggee.ending());
        self.state = State::Over;
        let Some(autopsy) = self.debuggee.autopsy() else { return };
        autopsy.account.iter().for_each(|(tone, line)| self.voice.say(*tone, line));
        if self.attended {
            self.state = State::Autopsy(autopsy);
        }
    }

    fn accept(&mut self, line: &Line<'_>) -> Result<String, Refusal> {
        if self.in_autopsy() && line.resumes() {
            self.quit();
            return Ok(Verb::Quit.name().to_owned());
        }
        let verb = line.verb(self.verbs()).map_err(|fault| fault.message)?;
        let command = line.command(verb, self.debuggee.run().plan()).map_err(|fault| fault.message)?;
        self.obey(command)?;
        Ok(line.spelled_out(verb))
    }

    fn obey(&mut self, command: Command<'_>) -> Result<(), Refusal> {
        match command {
            Command::Step => self.state = State::Running(Goal::Anywhere),
            Command::Next => self.state = State::Running(Goal::Outside(self.frame()?.address)),
            Command::Finish => {
                let container = self.debuggee.run().backtrace(&self.frame()?.address).into_iter().nth_back(1);
                self.state = State::Running(container.map_or(Goal::Nowhere, |frame| Goal::Outside(frame.address)));
            }
            Command::Continue => self.state = State::Running(Goal::Nowhere),
            Command::Until(target) => self.state = State::Running(Goal::At(target)),
            Command::Back => self.rewind()?,
            Command::Break(breakpoint) => self.breakpoints.set(breakpoint, &mut self.voice)?,
            Command::Delete(name) => self.breakpoints.delete(name, &mut self.voice),
            Command::Breakpoints => self.breakpoints.list(&mut self.voice),
            Command::Inspect(expression) => match expression.eval(&self.names()) {
                Ok(value) => self.voice.say(Tone::Info, self.voice.value(&value)),
                Err(error) => self.voice.say(Tone::Warning, format_args!("the expression failed: {error}")),
            },
            Command::Scope => match &self.state {
                State::Autopsy(autopsy) => self.voice.scope(&autopsy.scope, autopsy.vars_label),
                _ => self.voice.scope(&self.names(), "workflow vars"),
            },
            Command::Info => self.voice.info(self.debuggee.run().plan(), &self.frame()?),
            Command::Backtrace => self.voice.backtrace(self.debuggee.run(), &self.frame()?),
            Command::Complete(partial) => self.voice.completions(&self.completer().complete(partial).candidates),
            Command::Help => self.voice.help(self.verbs()),
            Command::Quit => self.quit(),
        }
        Ok(())
    }

    fn rewind(&mut self) -> Result<(), Refusal> {
        let fresh = self.start.as_ref().and_then(D::fork).ok_or(NO_WAY_BACK)?;
        let boundary = self.boundaries - u64::from(!self.in_autopsy());
        if boundary == 0 {
            return Err("no step came before this point".to_owned().into());
        }
        (self.debuggee, self.boundaries, self.state) = (fresh, 0, State::Rewinding(boundary));
        Ok(())
    }

    fn quit(&mut self) {
        if self.in_autopsy() {
            self.state = State::Over;
        } else {
            self.debuggee.abandon();
            self.breakpoints = Breakpoints::default();
            self.state = State::Running(Goal::Nowhere);
        }
    }

    fn in_autopsy(&self) -> bool {
        matches!(self.state, State::Autopsy(_))
    }

    fn verbs(&self) -> &'static [Verb] {
        if self.in_autopsy() { &Verb::AUTOPSY } else { &Verb::ALL }
    }

    fn frame(&self) -> Result<Frame, &'static str> {
        match &self.state {
            State::Held(frame) => Ok(frame.clone()),
            _ => Err("the run is not held at a step"),
        }
    }

    /// What expressions see where the session is held.
    fn names(&self) -> Map {
        match &self.state {
            State::Held(frame) => names_at(self.debuggee.run(), frame, self.voice.redaction.as_deref()),
            State::Autopsy(autopsy) => autopsy.scope.clone(),
            _ => Map::default(),
        }
    }
}
